"""The scales at which a photo is shown to the model.

A phone makes a crack ten times wider, in pixels, than the training photos do, and a hairline may
run beside it. So the model sees a pyramid of copies. The largest finds the hairlines; each smaller
one adds only what is wide in it, since its thin lines would come back too fat.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from PIL import Image

from cracklib.data import MAX_PIXELS
from cracklib.errors import CracklibError
from cracklib.inference.tiling import logits_as_seen, resize_map
from cracklib.models import Segmenter
from cracklib.ops.morphology import highest_nearby, lowest_nearby

FACTORS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
SHORTEST_SIDE = 256  # the finest copy is not shrunk below this
STEP = 4  # from one copy to the next; halving gains little on validation, for a quarter more work
SMALLEST_COPY = 96  # its shorter side
WIDE = 5  # pixels of a small copy
# A small copy's edges are blurred outwards, and a stain looks like a crack in it. So it must be
# surer than the finest: this is taken off its logits.
HANDICAP = 2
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


def pyramid(model: Segmenter, photo: Image.Image, scale: float | None = None) -> list[float]:
    """The scales to use, from the finest down. `scale` sets the finest."""
    if model.usage.resize:  # it sees every picture whole; shrinking first only prevents aliasing
        return [scale or 1 / max(1, min(photo.size) // model.usage.resize)]
    scales = [scale or 1 / empty_magnification(photo)]
    while min(photo.size) * scales[-1] / STEP >= SMALLEST_COPY:
        scales.append(scales[-1] / STEP)
    return scales


def wide_parts(logits: np.ndarray) -> np.ndarray:
    """A grey opening: a pixel keeps its logit only if a whole square around or beside it agrees."""
    lowest = lowest_nearby(torch.from_numpy(logits)[None], WIDE // 2)
    return highest_nearby(lowest, WIDE // 2)[0].numpy()


def logits_by_scale(
    model: Segmenter,
    image: np.ndarray,
    scale: float | None = None,
    advance: Callable[[float], object] | None = None,
) -> dict[float, np.ndarray]:
    """uint8 (H, W, 3) → the logits of each copy in its pyramid, from the finest down."""
    check_scale(scale)
    photo = Image.fromarray(image)
    scales = pyramid(model, photo, scale)
    copies = [image if each == 1 else zoomed(photo, each) for each in scales]
    del photo  # a large one is worth freeing
    return dict(zip(scales, logits_as_seen(model, copies, advance), strict=True))


def fused_probability(by_scale: dict[float, np.ndarray], size: tuple[int, ...]) -> np.ndarray:
    """One map of that size. To save memory, it is made in the place of the finest logits."""
    finest, *coarser = by_scale.values()
    for logits in coarser:
        np.maximum(finest, resize_map(wide_parts(logits) - HANDICAP, finest.shape), out=finest)
    return torch.from_numpy(resize_map(finest, size)).sigmoid_().numpy()
