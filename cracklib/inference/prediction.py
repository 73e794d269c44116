"""One picture in, one mask out."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from cracklib.data import Photo, PictureSource, read_photo
from cracklib.inference.cracks import Crack, list_cracks
from cracklib.inference.overlays import numbered
from cracklib.inference.scales import fused_probability, logits_by_scale
from cracklib.models import Segmenter

CRACK_COLOUR = np.array([255, 96, 0])
PREVIEW_SIDE = 640


@dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    image: np.ndarray
    """The picture as a viewer shows it, uint8 (H, W, 3)."""
    probability: np.ndarray
    """Of a crack at each pixel, float32 (H, W)."""
    threshold: float
    scale: float = 1.0
    """The size of the largest copy that the model saw, over the picture's own."""
    transparent: np.ndarray | None = None
    """True where the file has no picture, (H, W). None if it has no such pixel."""

    @cached_property
    def mask(self) -> np.ndarray:
        """True on cracks, (H, W)."""
        return self.probability > self.threshold

    def cracks(self, mm_per_pixel: float | None = None) -> list[Crack]:
        """Each crack with its sizes, longest first: in pixels, or in millimetres given a scale."""
        return list_cracks(Photo(self.image), self.mask, mm_per_pixel)

    def overlay(self, cracks: Sequence[Crack] = ()) -> np.ndarray:
        """The picture with its cracks painted orange, and with the numbers of any `cracks`."""
        painted = self.image.copy()
        pixels, marked = painted.reshape(-1, 3), np.flatnonzero(self.mask)
        pixels[marked] = 0.3 * pixels[marked] + 0.7 * CRACK_COLOUR
        if self.transparent is not None:
            painted[self.transparent] = 255
        return numbered(painted, cracks) if cracks else painted

    def __repr__(self) -> str:
        height, width = self.mask.shape
        scale = "" if self.scale == 1 else f", found at scale {self.scale:.3g}"
        return f"Prediction({width}×{height}, {self.mask.mean():.1%} crack{scale})"

    def _repr_jpeg_(self) -> bytes:
        """A notebook shows the picture beside its overlay."""
        pair = Image.fromarray(np.hstack([self.image, self.overlay()]))
        pair.thumbnail((2 * PREVIEW_SIDE, PREVIEW_SIDE))
        file = io.BytesIO()
        pair.save(file, "JPEG", quality=90)
        return file.getvalue()


def predict(
    model: Segmenter,
    image: PictureSource,
    scale: float | None = None,
    advance: Callable[[float], object] | None = None,
) -> Prediction:
    """Segment a picture of any size, given as a path, a PIL image, an array or a tensor.

    Args:
        scale: the model sees the picture resized by this factor, and smaller copies of that. By
            default only a photo with no fine detail is shrunk. The result always has the
            picture's own size.
        advance: is told each further share of the work that is done.
    """
    photo = read_photo(image)
    by_scale = logits_by_scale(model, photo.pixels, scale, advance)
    probability, scale = fused_probability(by_scale, photo.pixels.shape[:2]), max(by_scale)
    if photo.transparent is not None:
        probability[photo.transparent] = 0
    return Prediction(photo.pixels, probability, model.usage.threshold, scale, photo.transparent)
