"""Two passes at once."""

import threading

import numpy as np
import pytest
import torch
from PIL import Image

from cracklib import build_model, load_model, predict
from cracklib.data import generate_crack
from cracklib.inference import predict_files
from cracklib.inference.lanes import two_lanes
from cracklib.ops import use_backend
from cracklib.ops.scan.backends import choose_backend


@pytest.fixture(autouse=True)
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    after = torch.get_num_threads()
    torch.set_num_threads(before)
    assert after == 2


@pytest.fixture
def meeting_model():
    """A network whose passes only end in pairs."""
    model, meeting = build_model("unet", widths=(4,)), threading.Barrier(2, timeout=20)

    def segment(x):
        meeting.wait()
        assert torch.get_num_threads() == 1
        assert not (torch.is_grad_enabled() or model.training)
        return [-x[:, :1]]

    model.segment = segment
    return model


def test_the_tiles_of_a_large_photo_go_two_at_a_time(meeting_model):
    image = np.random.default_rng(0).integers(256, size=(380, 900, 3), dtype=np.uint8)
    assert np.array_equal(predict(meeting_model, image).mask, image[..., 0] < 128)
    assert meeting_model.training


def test_small_photos_go_two_at_a_time_and_keep_their_order(meeting_model, tmp_path):
    images = np.random.default_rng(0).integers(256, size=(6, 40, 60, 3), dtype=np.uint8)
    paths, outcomes = [tmp_path / f"{number}.png" for number in range(6)], []
    for image, path in zip(images, paths, strict=True):
        Image.fromarray(image).save(path)
    predict_files(meeting_model, paths, tmp_path / "out", progress=False, report=outcomes.append)
    assert [outcome[:2] for outcome in outcomes] == [(path, "done") for path in paths]
    for number, image in enumerate(images):
        mask = np.asarray(Image.open(tmp_path / f"out/{number}_mask.png")) > 0
        assert np.array_equal(mask, image[..., 0] < 128)
    assert meeting_model.training


@pytest.mark.slow
def test_lanes_give_the_result_of_one_thread():
    model, (image, _) = load_model(), generate_crack(0, (360, 1400))
    shared = predict(model, image).probability
    torch.set_num_threads(1)
    alone = predict(model, image).probability
    torch.set_num_threads(2)
    np.testing.assert_allclose(shared, alone, atol=1e-3)


def test_a_lane_uses_the_backend_that_was_asked_for(meeting_model):
    with use_backend("reference"), two_lanes(meeting_model) as map_in_lanes:
        assert set(map_in_lanes(choose_backend, [torch.device("cpu")] * 3)) == {"reference"}


def test_an_interrupt_drops_the_work_that_has_not_begun(meeting_model):
    done = []
    with pytest.raises(KeyboardInterrupt), two_lanes(meeting_model) as map_in_lanes:
        for _ in map_in_lanes(done.append, range(100)):
            raise KeyboardInterrupt
    assert 1 <= len(done) <= 3


def test_a_lane_opens_no_lanes_of_its_own(meeting_model):
    def opens_lanes(_):
        with two_lanes(meeting_model) as inner_map:
            return inner_map is not map

    torch.set_num_threads(4)
    with two_lanes(meeting_model) as map_in_lanes:
        nested = list(map_in_lanes(opens_lanes, range(3)))
    torch.set_num_threads(2)
    assert nested == [False] * 3


def test_half_precision_stays_in_the_callers_thread(meeting_model):
    with two_lanes(meeting_model.half()) as map_in_lanes:
        threads = set(map_in_lanes(lambda _: threading.current_thread(), range(4)))
    assert threads == {threading.current_thread()}
