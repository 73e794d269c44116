import numpy as np
import pytest
from pytest import approx
from scipy import ndimage

from cracklib.data import generate_crack
from cracklib.errors import CracklibError
from cracklib.inference import measure_cracks

Y, X = np.mgrid[:260, :260]
Z = X - 130.21 + 1j * (Y - 130.37)  # off the grid, so that no edge runs through pixel centres


def bar(length, width, degrees=0, centre=0):
    z = (Z - centre) * np.exp(-1j * np.radians(degrees))
    return (abs(z.real) < length / 2) & (abs(z.imag) < width / 2)


@pytest.mark.parametrize("width", [2, 3, 4, 7, 12, 20])
def test_a_bar_at_every_angle(width):
    for degrees in np.arange(0, 180, 7.5):
        mask = bar(200, width, degrees)
        found = measure_cracks(mask)
        drawn = mask.sum() / 200  # at 45°, the grid allows only multiples of 0.71 pixels
        assert found.length == approx(200, rel=0.02), degrees
        assert found.mean_width == approx(drawn, rel=0.02), degrees
        assert found.max_width == approx(drawn, abs=min(1.5, 0.4 * width)), degrees


@pytest.mark.parametrize("slope", [0, 0.1, 0.414, 0.7, 1])
def test_a_line_of_single_pixels(slope):
    mask = np.zeros((210, 210), bool)
    mask[np.rint(slope * np.arange(200)).astype(int) + 5, np.arange(200) + 5] = True
    found = measure_cracks(mask)
    assert found.length == approx(200 * np.hypot(1, slope), rel=0.01)
    assert found.pieces == 1


@pytest.mark.parametrize("radius, width", [(20, 3), (60, 2), (100, 9)])
def test_rings_and_arcs(radius, width):
    ring = abs(abs(Z) - radius) < width / 2
    for mask, turn in ((ring, 2 * np.pi), (ring & (Z.imag > 0), np.pi)):
        found = measure_cracks(mask)
        assert found.length == approx(turn * radius, rel=0.02)
        assert found.mean_width == approx(width, rel=0.04)


def test_a_wave():
    x = np.linspace(-110, 110, 4001)
    curve = x + 25j * np.sin(x / 12)
    drawn = np.zeros(Z.shape, bool)
    drawn[np.rint(curve.imag + 130).astype(int), np.rint(x + 130).astype(int)] = True
    found = measure_cracks(ndimage.distance_transform_edt(~drawn) <= 2)
    assert found.length == approx(abs(np.diff(curve)).sum() + 5, rel=0.03)  # with its round tips


@pytest.mark.parametrize("arms", [(0, 90, 180), (10, 130, 250), (20, 110, 200, 290), (0, 180, 50)])
@pytest.mark.parametrize("width", [3, 8])
def test_branches_add_up(arms, width):
    mask = np.any([bar(100, width, a, 50 * np.exp(1j * np.radians(a))) for a in arms], axis=0)
    found = measure_cracks(mask)
    assert found.length == approx(100 * len(arms), rel=0.03)
    assert found.mean_width == approx(width, rel=0.05)
    assert found.max_width < 1.25 * width


def test_width_follows_a_taper():
    found = measure_cracks((abs(Z.real) < 100) & (abs(Z.imag) < (8 + 0.06 * Z.real) / 2))
    x = found.points[:, 1] - 130.21
    assert found.widths == approx(8 + 0.06 * x, abs=1)
    assert found.points[:, 0] == approx(130.37, abs=1.5)


def test_a_hairline_takes_no_width_from_its_neighbour():
    found = measure_cracks(bar(200, 20) | bar(100, 1, centre=12j))
    assert (found.pieces, found.length) == (2, approx(300, rel=0.01))
    assert found.widths[found.points[:, 0] > 141] == approx(1, abs=0.3)


def test_a_rough_rim_and_pinholes_add_no_length():
    mask = bar(200, 14)
    mask[122:124, 40:220:15] = True
    mask[128, 50:220:20] = False
    assert measure_cracks(mask).length == approx(200, rel=0.02)


def test_a_crack_that_leaves_the_picture():
    found = measure_cracks(bar(999, 10))
    assert (found.length, found.mean_width) == approx((260, 10), rel=0.01)
    assert measure_cracks(bar(999, 10, 30)).length == approx(260 / np.cos(np.pi / 6), rel=0.02)


def test_millimetres():
    mask = bar(200, 6, 20)
    pixels, mm = measure_cracks(mask), measure_cracks(mask, mm_per_pixel=0.25)
    assert (mm.length, mm.mean_width, mm.area) == approx((50, 1.5, 75), rel=0.02)
    assert mm.widths == approx(pixels.widths / 4) and (mm.points == pixels.points).all()
    assert " mm" in repr(mm) and " px" in repr(pixels)


def test_no_crack():
    found = measure_cracks(np.zeros((5, 7), bool), 0.1)
    assert found.length == found.area == found.mean_width == found.max_width == found.pieces == 0
    assert found.points.shape == (0, 2)


@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (2, 2), (9, 1), (3, 3), (30, 30), (10, 40)])
def test_a_full_mask(shape):
    found = measure_cracks(np.ones(shape, bool))
    assert (found.length, found.mean_width) == approx((max(shape), min(shape)), rel=0.1)


def test_any_mask_gives_finite_numbers():
    rng = np.random.default_rng(0)
    noise = [rng.random((24, 24)) < share for share in np.linspace(0.05, 0.95, 40)]
    for mask in [*noise, *(generate_crack(seed, 96)[1] for seed in range(8))]:
        found = measure_cracks(mask)
        assert found.length > 0 and found.area == mask.sum()
        assert np.isfinite(found.widths).all() and len(found.widths) == len(found.points)


@pytest.mark.parametrize(
    "mask", [np.zeros((4, 4)), np.zeros((4, 4, 3), bool), np.zeros((0, 4), bool), "mask.png"]
)
def test_only_masks_are_measured(mask):
    with pytest.raises(CracklibError, match="boolean mask"):
        measure_cracks(mask)


@pytest.mark.parametrize("scale", [0, -1, np.nan, np.inf, "0.2"])
def test_a_scale_is_a_positive_number(scale):
    with pytest.raises(CracklibError, match="mm_per_pixel"):
        measure_cracks(bar(20, 3), scale)
