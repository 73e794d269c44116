"""What augmentation paints, and whether its labels are true."""

import numpy as np
import pytest
from scipy import ndimage

from cracklib.data.effects import add_crack, dapple, lay_joints
from cracklib.data.strokes import draw_cracks
from cracklib.metrics.strict import thinned

GREY, EMPTY = np.full((160, 160, 3), 0.6, np.float32), np.zeros((160, 160), bool)


@pytest.mark.parametrize("width", [2, 6, 20, 40])
def test_a_drawn_crack_is_as_wide_as_asked(width):
    masks = [
        draw_cracks(np.random.default_rng(n), (300, 300), width, ragged=0) > 0.5 for n in range(7)
    ]
    widths = [mask.sum() / thinned(mask).sum() for mask in masks]
    assert np.median(widths) == pytest.approx(width, rel=0.3)


@pytest.mark.parametrize("course", ["wandering", "stairs", "straight"])
def test_the_label_is_where_the_picture_got_darker(course):
    for seed in range(6):
        pixels, mask = add_crack(GREY, EMPTY, np.random.default_rng(seed), course=course)
        assert mask.any()
        assert (pixels[mask] < 0.56).all()
        assert (pixels[~mask] > 0.35).all()


def test_stairs_run_level_and_upright():
    def diagonal_share(course):
        covers = [draw_cracks(np.random.default_rng(n), (200, 200), 5, course) for n in range(6)]
        down, across = (
            abs(ndimage.gaussian_filter(np.stack(covers), (0, 2, 2), order))
            for order in ((0, 1, 0), (0, 0, 1))
        )
        return np.minimum(down, across).sum() / np.maximum(down, across).sum()

    assert diagonal_share("stairs") < 0.6 * diagonal_share("wandering")


def test_a_straight_crack_strays_less_from_a_line():
    def stray(course):
        covers = (
            draw_cracks(np.random.default_rng(n), (200, 200), 3, course, 0) for n in range(15)
        )
        return np.median(
            [np.linalg.eigvalsh(np.cov(np.nonzero(each)))[0] ** 0.5 for each in covers]
        )

    assert stray("straight") < 0.6 * stray("wandering")


def test_joints_show_and_never_paint_over_a_crack():
    for seed in range(6):
        sound, cracked = (lay_joints(GREY, m, np.random.default_rng(seed)) for m in (EMPTY, ~EMPTY))
        assert 0.005 < np.mean(sound != cracked) < 0.5
        # Where all is crack, only the slabs' tones are left, and those come from a table of 256.
        assert len(np.unique(cracked)) <= 256 < len(np.unique(sound))


def test_dappled_light_only_darkens_and_has_hard_edges():
    lights = np.stack([dapple((160, 160), np.random.default_rng(seed)) for seed in range(8)])
    assert lights.min() > 0.2 and lights.max() == 1
    assert 0.15 < np.mean(lights < 0.8) < 0.6
    assert np.median(abs(np.diff(lights, axis=2)).max((1, 2, 3))) > 0.25
