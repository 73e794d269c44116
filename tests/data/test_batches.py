import json
from collections import Counter
from dataclasses import asdict, replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.draw import line

from cracklib import CracklibError
from cracklib.data import (
    NO_AUGMENTATION,
    Augmentation,
    Batches,
    GeneratedSample,
    even_photos,
    resize_mask,
    resize_picture,
)
from cracklib.data.warp import warp

SAMPLES = [GeneratedSample(str(seed), str(seed), seed) for seed in range(7)]
WARPED = replace(
    NO_AUGMENTATION, warp=1, rotation=180, scale=(0.5, 2), elastic=3, flip=True, quarter_turns=True
)
seeds = st.integers(0, 10**6)


def test_a_batch_depends_only_on_seed_and_step():
    def batches(seed=1, **options):
        return Batches([(SAMPLES[:3], 1)], 4, 48, None, Augmentation(elastic=2), seed, **options)

    running = batches()
    images, masks = [running.batch(step) for step in range(4)][-1]
    assert images.shape == (4, 3, 48, 48) and masks.shape == (4, 1, 48, 48)
    assert images.dtype == masks.dtype == torch.float32
    assert images.is_contiguous(memory_format=torch.channels_last)
    assert images.min() >= 0 and images.max() <= 1 and masks.unique().tolist() == [0, 1]
    halves = [batches(cache_bytes=0).batch(3, rank, world=2) for rank in range(2)]
    for whole, parts in zip((images, masks), zip(*halves, strict=True), strict=True):
        assert torch.equal(whole, torch.cat(parts))
    assert not torch.equal(images, batches(seed=2).batch(3)[0])
    with pytest.raises(CracklibError, match="3 processes"):
        running.batch(0, world=3)


@given(st.lists(st.floats(0.2, 1), min_size=3, max_size=3))
def test_sources_follow_their_weights_in_shuffled_passes(weights):
    lists = [SAMPLES[:4], SAMPLES[4:6], SAMPLES[6:]]
    drawn = list(map(Batches(list(zip(lists, weights, strict=True)), 1).sample_at, range(200)))
    for samples, weight in zip(lists, weights, strict=True):
        assert abs(sum(each in samples for each in drawn) - 200 * weight / sum(weights)) <= 2
    first = [each for each in drawn if each in lists[0]]
    passes = [tuple(first[n : n + 4]) for n in range(0, 16, 4)]
    assert all(set(each) == set(lists[0]) for each in passes) and len(set(passes)) > 1


def test_a_much_cut_photo_is_drawn_no_more_often_than_another():
    cuts = {"a": 6, "b": 3, "c": 1}
    samples = [GeneratedSample(f"{p}-{n}", p, n) for p, count in cuts.items() for n in range(count)]
    drawn = list(map(Batches([(even_photos(samples), 1)], 1).sample_at, range(36)))
    assert Counter(sample.photo for sample in drawn) == dict.fromkeys(cuts, 12)
    assert set(drawn) == set(samples)


def test_the_cache_is_bounded(monkeypatch, crack):
    loads = Counter()
    monkeypatch.setattr(GeneratedSample, "load", lambda self: loads.update([self]) or crack)
    Batches([(SAMPLES, 1)], 21, 8, cache_bytes=2 * 4 * crack[1].size).batch(0)
    assert sorted(loads.values()) == [1, 1, 3, 3, 3, 3, 3]


def test_resizing_is_the_protocols():
    image, mask = SAMPLES[0].load()
    images, masks = Batches([(SAMPLES[:1], 1)], 1, resize=100).batch(0)
    assert np.array_equal((images[0].permute(1, 2, 0) * 255).round(), resize_picture(image, 100))
    assert np.array_equal(masks[0, 0], resize_mask(mask, 100))


def test_resizing_uses_opencvs_cubic_kernel():
    impulse = np.full((8, 8), 100, np.uint8)
    impulse[:, 3] = 200
    # Halfway between pixels, the kernel with a = −0.75 weighs (−3, 19, 19, −3)/32.
    assert resize_picture(impulse, 4)[0].tolist() == [100, 159, 91, 100]


@given(seeds, st.integers(1, 40), st.integers(1, 40), st.sampled_from([None, 16]))
def test_unwarped_crops_are_exact_pixels_even_of_small_pictures(seed, height, width, crop):
    rng = np.random.default_rng(seed)
    image = rng.integers(256, size=(height, width, 3), dtype=np.uint8)
    turning = replace(NO_AUGMENTATION, flip=True, quarter_turns=True, near_crack=0.5)
    pixels, mask = turning.apply(image, image[..., 0] > 200, crop, rng)
    assert mask.shape == ((crop, crop) if crop else (height, width))
    assert set(map(tuple, pixels.reshape(-1, 3))) <= set(
        map(tuple, image.reshape(-1, 3) / np.float32(255))
    )
    assert np.array_equal(mask, pixels[..., 0] > 200.5 / 255)


@given(seed=seeds)
def test_warped_masks_stay_on_their_cracks(crack, seed):
    image = np.dstack([crack[1] * np.uint8(255)] * 3)
    pixels, mask = replace(WARPED, near_crack=1).apply(
        image, crack[1], 96, np.random.default_rng(seed)
    )
    bright = pixels[..., 0] > 0.5
    assert (bright & mask).sum() / (bright | mask).sum() > 0.85


@given(seeds, st.integers(-20, 20), st.floats(0, 3.2), st.floats(0.4, 2.5), st.sampled_from([0, 3]))
def test_a_hairline_stays_in_one_piece(seed, slope, angle, scale, elastic):
    mask = np.zeros((400, 400), bool)
    mask[line(200 - slope, 180, 200 + slope, 220)] = True
    image, centre, size = (
        np.zeros((400, 400, 3), np.uint8),
        np.array([200.3, 199.9]),
        np.array([176, 176]),
    )
    _, warped = warp(image, mask, centre, size, angle, scale, elastic, np.random.default_rng(seed))
    assert ndimage.label(warped, np.ones((3, 3)))[1] == 1
    assert warped.sum() < 2.2 * mask.sum() * max(scale, scale**2)


def test_crops_near_a_crack_hold_it_and_others_reach_every_corner():
    image, mask = np.zeros((200, 200, 3), np.uint8), np.zeros((200, 200), bool)
    mask[199, 0] = True
    rng = np.random.default_rng(0)
    near = replace(NO_AUGMENTATION, near_crack=1)
    assert all(near.apply(image, mask, 32, rng)[1].any() for _ in range(20))
    assert 10 < sum(NO_AUGMENTATION.apply(image, mask, 199, rng)[1].any() for _ in range(100)) < 40


@pytest.mark.parametrize(
    "change",
    [
        *(
            {name: 1}
            for name in (
                "brightness",
                "contrast",
                "midtones",
                "saturation",
                "tint",
                "blur",
                "noise",
            )
        ),
        {"decoys": 1},
        {"debris": 1},
        {"shadows": 1},
        {"roughen": 1},
        {"rotation": 30},
        {"scale": (1.5, 2)},
        {"elastic": 3},
    ],
)
def test_each_field_changes_the_picture(crack, change):
    plain = replace(NO_AUGMENTATION, warp=1)
    before, after = (
        each.apply(*crack, None, np.random.default_rng(0))[0]
        for each in (plain, replace(plain, **change))
    )
    assert after.dtype == np.float32 and np.abs(after - before).mean() > 1e-3


def test_debris_lightens_the_inside_of_a_wide_crack_and_nothing_else():
    mask = np.zeros((96, 96), bool)
    mask[30:60] = True
    image = np.where(mask[..., None], 0, 160).astype(np.uint8).repeat(3, 2)
    filling = replace(NO_AUGMENTATION, debris=1)
    inside = []
    for seed in range(8):
        pixels, after = filling.apply(image, mask, None, np.random.default_rng(seed))
        assert (after == mask).all() and np.allclose(pixels[~mask], 160 / 255)
        inside.append(pixels[mask].mean())
    assert min(inside) > 0 and max(inside) < 160 / 255


@given(seeds)
def test_shadows_only_darken_and_leave_the_mask(seed):
    image, mask = np.full((48, 64, 3), 200, np.uint8), np.eye(48, 64, dtype=bool)
    shading = replace(NO_AUGMENTATION, shadows=1)
    pixels, after = shading.apply(image, mask, None, np.random.default_rng(seed))
    assert (after == mask).all() and 0.2 * 200 < 255 * pixels.min() <= 255 * pixels.max() < 200.01


def test_augmentation_survives_json_and_refuses_nonsense():
    assert Augmentation(**json.loads(json.dumps(asdict(WARPED)))) == WARPED
    for options in ({"scale": 2}, {"scale": (2, 1)}, {"blur": 3}, {"flip": "no"}):
        with pytest.raises(CracklibError, match=next(iter(options))):
            Augmentation(**options)
