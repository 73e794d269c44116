"""Tiles, and the pyramid of scales."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFilter
from scipy.ndimage import grey_opening

from cracklib import CracklibError, build_model, load_model, predict
from cracklib.data import generate_crack, load_dataset
from cracklib.data.effects import add_crack
from cracklib.inference.scales import WIDE, empty_magnification, fused_probability, wide_parts
from cracklib.inference.tiling import logits_as_seen, spans
from cracklib.metrics import strict_scores
from cracklib.models import Usage
from cracklib.training import evaluate


def recall(found, mask):
    return (found & mask).sum() / mask.sum()


def with_cracks(seed, size, *cracks):
    """A sound surface with cracks drawn on it, and each crack's own mask."""
    image, empty = generate_crack(seed, size, cracked=False, surface="concrete", distractors=False)
    pixels, rng, masks = image / 255, np.random.default_rng(seed), []
    for width, course in cracks:
        pixels, mask = add_crack(pixels, empty, rng, width, course)
        masks.append(mask)
    return (255 * pixels).astype(np.uint8), masks


def iou(a, b):
    assert a.any()
    return (a & b).sum() / (a | b).sum()


def enlarged(mask, factor):
    return mask.repeat(factor, 0).repeat(factor, 1)


@given(length=st.integers(1, 5000), tile=st.sampled_from([1, 3, 32, 128, 400, 768]))
def test_tiles_cover_every_pixel_once_in_all(length, tile):
    total = np.zeros(length)
    for window, weights in spans(length, tile):
        assert len(weights) == len(total[window]) <= tile
        total[window] += weights
    np.testing.assert_allclose(total, 1, atol=1e-5)


def test_tiles_land_where_they_came_from():
    model = build_model("unet")
    model.segment, model.usage = lambda x: [x[:, :1]], Usage(tile=32)
    image = np.random.default_rng(0).integers(256, size=(75, 131, 3), dtype=np.uint8)
    np.testing.assert_allclose(
        logits_as_seen(model, [image])[0], image[..., 0] / 255 * 4 - 2, atol=1e-5
    )
    assert model.training


def test_full_attention_never_meets_more_than_a_tile():
    model, sides = load_model("mixercseg"), []
    model.register_forward_pre_hook(lambda _, inputs: sides.extend(inputs[0].shape[2:]))
    predict(model, generate_crack(0, (300, 700))[0])
    assert max(sides) <= model.usage.tile <= 512


@pytest.mark.parametrize("size", [(1, 1), (1, 900), (33, 47), (350, 525), (600, 900)])
@pytest.mark.parametrize("colour", [0, 60, 128, 255, (200, 30, 30)])
def test_a_blank_picture_of_any_size_gives_an_empty_mask(model, size, colour):
    result = predict(model, np.full((*size, 3), colour, np.uint8))
    assert result.mask.shape == result.probability.shape == size
    assert not result.mask.any()


@pytest.mark.parametrize("size", [(33, 47), (350, 525)])
def test_borders_are_no_cracks(model, size):
    for seed in range(4):
        image, _ = generate_crack(seed, 544, cracked=False, distractors=False)
        mask = predict(model, image[: size[0], : size[1]]).mask
        rim = np.ones_like(mask)
        rim[4:-4, 4:-4] = False
        assert mask[rim].mean() < 0.001  # the bound for a sound wall as a whole


def test_a_photo_enlarged_six_times_gives_much_the_same_mask(model, photo):
    result = predict(model, photo.resize((6 * photo.width, 6 * photo.height)))
    assert result.scale == 1 / 6
    assert iou(result.mask, enlarged(predict(model, photo).mask, 6)) > 0.85


@pytest.mark.slow
def test_real_photos_enlarged_six_times(model, real_data):
    agreements = []
    for sample in load_dataset("deepcrack").split("val")[::6]:
        photo = Image.fromarray(sample.load()[0])
        large = predict(model, photo.resize((6 * photo.width, 6 * photo.height))).mask
        agreements.append(iou(large, enlarged(predict(model, photo).mask, 6)))
    assert np.mean(agreements) > 0.8


@pytest.mark.slow
def test_hairlines_in_a_large_photo_are_not_shrunk_away(model):
    image, mask = generate_crack(2, 1200, width=3, distractors=False)
    result = predict(model, image)
    assert result.scale == 1
    assert iou(result.mask, mask) > 0.5


def test_a_hairline_among_soft_shadows_counts_as_detail():
    blobs = Image.fromarray(np.random.default_rng(0).integers(100, 200, (16, 16), np.uint8))
    wall = np.array(blobs.resize((2048, 2048)).filter(ImageFilter.GaussianBlur(8)))
    wall[:, 1000:1002] -= 60
    assert empty_magnification(Image.fromarray(wall)) == 1


@pytest.mark.parametrize("scale", [0, -1, 5, float("nan")])
def test_a_senseless_scale_is_refused(model, photo, scale):
    with pytest.raises(CracklibError, match="scale must be"):
        predict(model, photo, scale)


def test_no_seams():
    image, _ = generate_crack(5, (700, 700), width=5)
    model = load_model()
    assert model.usage.tile >= 700
    whole = logits_as_seen(model, [image])[0] > 0
    model.usage = model.usage.replace(tile=400)
    assert iou(logits_as_seen(model, [image])[0] > 0, whole) > 0.85


def test_wide_parts_are_a_grey_opening():
    logits = torch.randn(37, 50).numpy()
    assert np.array_equal(wide_parts(logits), grey_opening(logits, WIDE, mode="nearest"))


@pytest.mark.parametrize(
    ("finest", "coarse", "is_marked"), [(0.1, -9, True), (-9, 1.9, False), (-9, 2.1, True)]
)
def test_a_small_copy_must_be_surer_than_the_finest(finest, coarse, is_marked):
    by_scale = {1: np.full((32, 32), finest, "f4"), 0.25: np.full((8, 8), coarse, "f4")}
    assert ((fused_probability(by_scale, (32, 32)) > 0.5) == is_marked).all()


@pytest.mark.slow
@pytest.mark.parametrize("width", [40, 150])
def test_a_wide_crack_and_a_hairline_beside_it_are_both_found(model, width):
    image, (wide, hairline) = with_cracks(0, (900, 1200), (width, "wandering"), (2, "wandering"))
    found = predict(model, image).mask
    assert iou(found, wide | hairline) > 0.75
    assert min(recall(found, wide), recall(found, hairline & ~wide)) > 0.85


@pytest.mark.parametrize("seed", range(3))
def test_a_crack_in_stair_steps_is_found(model, seed):
    image, [stairs] = with_cracks(seed, 400, (5, "stairs"))
    assert recall(predict(model, image).mask, stairs) > 0.85


@pytest.mark.slow
def test_evaluate_scores_the_mask_that_predict_gives(model, photo, tmp_path):
    label = enlarged(generate_crack(3, (256, 384), width=8)[1], 5)
    large = photo.resize(label.shape[::-1])
    large.save(tmp_path / "a.png", compress_level=0)
    Image.fromarray(label).save(tmp_path / "a_mask.png")
    result = predict(model, large)
    assert result.scale < 1
    assert evaluate(model, tmp_path, "all") == strict_scores([(result.probability, label)])
