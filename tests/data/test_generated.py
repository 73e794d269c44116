import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cracklib import CracklibError
from cracklib.data import generate_crack


@given(st.integers(0, 10**9), st.integers(1, 70), st.integers(1, 70))
def test_any_size_and_one_picture_per_seed(seed, height, width):
    image, mask = generate_crack(seed, (height, width))
    assert (image.shape, image.dtype) == ((height, width, 3), np.uint8)
    assert (mask.shape, mask.dtype) == ((height, width), bool)
    assert np.array_equal(image, generate_crack(seed, (height, width))[0])


@pytest.mark.parametrize("surface", ["concrete", "asphalt", "plaster"])
@pytest.mark.parametrize("seed", range(4))
def test_the_mask_is_where_the_crack_darkens_the_surface(seed, surface):
    image, mask = generate_crack(seed, surface=surface)
    intact, empty = generate_crack(seed, surface=surface, cracked=False)
    kept = image.sum(axis=2) / intact.sum(axis=2)
    assert 0.003 < mask.mean() < 0.15 and not empty.any()
    assert np.median(kept[mask]) < 0.7 and np.median(kept[~mask]) == 1
    assert np.mean(kept[~mask] < 0.4) < 0.002


def test_width():
    thin, wide = (generate_crack(1, width=width)[1].sum() for width in (2, 8))
    assert 2 * thin < wide < 5 * thin


@pytest.mark.parametrize("options", [{"surface": "wood"}, {"size": 0}, {"width": 0}])
def test_bad_options(options):
    with pytest.raises(CracklibError):
        generate_crack(0, **options)
