"""The scale at which a photo is shown to the model.

A phone makes a crack ten times wider, in pixels, than the training photos do. Shrinking every
photo would lose the hairlines, so a photo is shrunk only as far as one of two things allows: it
has no finer detail to lose, or its cracks are still comfortably wide.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from PIL import Image

from cracklib.data import MAX_PIXELS
from cracklib.errors import CracklibError
from cracklib.inference.tiling import picture_logits, resize_map
from cracklib.metrics.strict import thinned
from cracklib.models import Segmenter

FACTORS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
SHORTEST_SIDE = 256  # nothing is shrunk below this
USUAL_SIDE = 384  # that of the training photos: the search for wide cracks starts no smaller
WIDE = 4  # pixels
# Shrinking a picture k times multiplies its roughness by up to k⁴ if it is smooth, by k if it has
# sharp edges, and by about 1 if it has texture.
SMOOTH_EXPONENT = 2.2


def check_scale(scale: float | None) -> None:
    if scale is not None and not 0 < scale <= 4:
        raise CracklibError(f"scale must be above 0 and at most 4, not {scale}.")


def zoomed(photo: Image.Image, factor: float) -> np.ndarray:
    if photo.width * photo.height * factor**2 > MAX_PIXELS:
        raise CracklibError(
            f"At scale {factor} the picture is over {MAX_PIXELS // 10**6} megapixels."
        )
    width, height = (max(1, round(side * factor)) for side in photo.size)
    return np.asarray(photo.resize((width, height)))


def _roughness(grey: Image.Image) -> float:
    """The mean squared Laplacian, on at most about 500 of the rows."""
    pixels = np.asarray(grey)[:-1, :-1]  # `reduce` leaves partial blocks at the far edges
    rows = np.arange(1, len(pixels) - 1, 1 + 2 * (len(pixels) // 1000))
    above, row, below = (pixels[rows + shift].astype(np.float32) for shift in (-1, 0, 1))
    return float(np.mean(((above + below - 4 * row)[:, 1:-1] + row[:, 2:] + row[:, :-2]) ** 2))


def empty_magnification(photo: Image.Image) -> int:
    """How many times the photo can be shrunk with nothing lost: above 1 if enlarged or blurred."""
    factors = [k for k in FACTORS if min(photo.size) >= k * SHORTEST_SIDE]
    if len(factors) < 2:
        return 1
    grey = photo.convert("L")
    roughness = {k: _roughness(grey.reduce(k)) for k in factors}
    found = 1
    for fine, coarse in pairwise(factors):
        smooth = roughness[coarse] > roughness[fine] * (coarse / fine) ** SMOOTH_EXPONENT
        # Soft shadows are smooth too, but a hairline among them makes a finer level the roughest.
        if smooth and all(roughness[k] < roughness[coarse] for k in factors if k < coarse):
            found = coarse
    return found


def cracks_are_wide(mask: np.ndarray) -> bool:
    """Is there a good length of crack, three quarters of it at least WIDE pixels across?"""
    from scipy.ndimage import grey_opening

    centre = thinned(mask)
    if np.count_nonzero(centre) < min(mask.shape) / 2:
        return False
    return bool(grey_opening(mask, size=WIDE)[centre].mean() >= 0.75)


def _scales_to_try(model: Segmenter, photo: Image.Image) -> list[float]:
    """From coarse to fine."""
    if model.usage.resize:  # it sees every picture whole; shrinking first only prevents aliasing
        return [1 / max(1, min(photo.size) // model.usage.resize)]
    factors = [empty_magnification(photo)]
    while min(photo.size) >= 2 * factors[0] * USUAL_SIDE:
        factors.insert(0, 2 * factors[0])
    return [1 / factor for factor in factors]


def logits_at_a_good_scale(
    model: Segmenter,
    image: np.ndarray,
    scale: float | None = None,
    advance: Callable[[float], object] | None = None,
) -> tuple[np.ndarray, float]:
    """uint8 (H, W, 3) → logits (H, W), and the scale that they were found at."""
    check_scale(scale)
    photo = Image.fromarray(image)
    scales = [scale] if scale else _scales_to_try(model, photo)
    work = sum(each**2 for each in scales)
    for tried in scales:
        shown = image if tried == 1 else zoomed(photo, tried)
        logits = picture_logits(model, shown, advance, tried**2 / work)
        if tried == scales[-1] or cracks_are_wide(logits > 0):
            break
    return resize_map(logits, image.shape[:2]), tried
