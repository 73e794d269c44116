"""The trained weights, and what their cards say."""

import numpy as np
import pytest
from scipy import ndimage

from cracklib import CracklibError, load_model, predict
from cracklib.blocks.layers import BatchNorm
from cracklib.data import generate_crack, load_dataset
from cracklib.models import fold_norms, shipped_models
from cracklib.ops import use_backend
from cracklib.studies import load_results
from cracklib.training import evaluate
from scripts.validate import validate
from scripts.write_results import pages

every_model = pytest.mark.parametrize("name", shipped_models())


def recorded(name, dataset):
    tests = load_results()[f"shipped/{name}"]["tests"]
    return next(test["scores"] for test in tests if test["dataset"] == dataset)


def test_the_results_page_and_the_cards_are_up_to_date():
    written = pages()
    assert sorted(path.stem for path in written) == sorted([*shipped_models(), "results"])
    for path, text in written.items():
        assert path.read_text(encoding="utf-8") == text, "run python -m scripts.write_results"


@every_model
@pytest.mark.slow
def test_segments_the_lessons_pictures_as_its_card_says(name):
    scores = evaluate(load_model(name), "generated")
    assert scores["f1"] >= 0.7
    assert scores == pytest.approx(recorded(name, "generated"), abs=2e-3)


@pytest.mark.parametrize("name", ["mixercseg-fast", "hfr-mamba-tiny"])
@pytest.mark.slow
def test_segments_real_cracks_as_its_card_says(name, real_data):
    scores = evaluate(load_model(name), "deepcrack")
    assert scores["f1"] >= 0.8
    assert scores == pytest.approx(recorded(name, "deepcrack"), abs=1e-3)


@pytest.mark.slow
def test_the_headline_is_reproduced(real_data):
    name = "mixercseg-fast-deepcrack-712"
    scores = evaluate(load_model(name), "deepcrack-712", protocol="paper")
    assert scores["miou"] >= 0.92
    assert scores == pytest.approx(recorded(name, "deepcrack-712"), abs=1e-3)


@pytest.mark.slow
def test_the_default_model_finds_cracks_of_a_set_that_it_never_saw(real_data):
    half, whole, double = (
        evaluate(load_model(), "crackforest", "all", scale=scale)["f1_tolerant"]
        for scale in (0.5, None, 2)
    )
    assert min(half, whole, double) >= 0.8
    assert [half, double] == pytest.approx([whole, whole], abs=0.1)


def test_the_default_model_leaves_sound_walls_alone(real_data):
    assert 1 - evaluate(load_model(), "walls")["accuracy"] < 0.001


@pytest.mark.slow
def test_the_default_model_scores_each_kind_as_recorded(real_data):
    scores = validate(load_model())
    recorded = load_results()["shipped/mixercseg-fast"]["kinds"]["val"]
    assert scores == pytest.approx(recorded, abs=5e-3)
    assert scores["six surfaces"] > 0.72
    assert scores["DeepCrack, poor light"] > 0.9 * scores["DeepCrack"]
    assert min(score for kind, score in scores.items() if kind.startswith("drawn, ")) >= 0.85
    assert scores["drawn joints"] < 0.02


def test_the_overlapping_split_is_refused(real_data):
    with pytest.raises(CracklibError, match="would be no test"):
        evaluate(load_model(), "deepcrack-712")


@every_model
@pytest.mark.slow
def test_one_grey_level_or_another_backend_leaves_the_mask_alone(name):
    model, rng = load_model(name), np.random.default_rng(0)
    for seed in range(4):
        image, _ = generate_crack(seed, 192)
        noisy = (image + rng.integers(-1, 2, image.shape)).clip(0, 255).astype(np.uint8)
        mask = predict(model, image).mask
        assert (predict(model, noisy).mask != mask).sum() < 0.03 * mask.sum()
        with use_backend("portable"):
            assert (predict(model, image).mask != mask).sum() < 0.005 * mask.sum()


@pytest.mark.parametrize("name", ["mixercseg-fast", "hfr-mamba-tiny"])
def test_folding_the_norms_leaves_the_prediction_alone(name):
    model, (image, _) = load_model(name), generate_crack(0, 128)
    before = predict(model, image).probability
    fold_norms(model)
    assert not any(isinstance(module, BatchNorm) for module in model.downsampling.modules())
    np.testing.assert_allclose(predict(model, image).probability, before, atol=1e-3)


@every_model
@pytest.mark.slow
def test_masks_are_lines_and_not_dots(name, real_data):
    """Scores with a tolerance cannot tell the two apart."""
    model, samples = load_model(name), load_dataset("masonry").split("val")[::3]
    masks = [predict(model, sample.load()[0]).mask for sample in samples]
    pieces = [ndimage.label(mask, np.ones((3, 3)))[1] for mask in masks]
    assert 0 < np.mean(pieces) < 60
