"""One picture in, one mask out."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from PIL import Image

from cracklib.data import PictureSource, read_picture
from cracklib.inference.scales import logits_at_a_good_scale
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
    """The factor by which the picture was resized for the model."""

    @cached_property
    def mask(self) -> np.ndarray:
        """True on cracks, (H, W)."""
        return self.probability > self.threshold

    def overlay(self) -> np.ndarray:
        """The picture with its cracks painted orange."""
        painted = self.image.copy()
        painted[self.mask] = 0.3 * painted[self.mask] + 0.7 * CRACK_COLOUR
        return painted

    def __repr__(self) -> str:
        height, width = self.mask.shape
        scale = "" if self.scale == 1 else f", found at scale {self.scale:.3g}"
        return f"Prediction({width}×{height}, {self.mask.mean():.1%} crack{scale})"

    def _repr_jpeg_(self) -> bytes:
        """A notebook shows the picture beside its overlay."""
        pair = Image.fromarray(np.hstack([self.image, self.overlay()]))
        pair.thumbnail((2 * PREVIEW_SIDE, PREVIEW_SIDE))
        pair.save(file := io.BytesIO(), "JPEG", quality=90)
        return file.getvalue()


def predict(
    model: Segmenter,
    image: PictureSource,
    scale: float | None = None,
    advance: Callable[[float], object] | None = None,
) -> Prediction:
    """Segment a picture of any size, given as a path, a PIL image or an array.

    Args:
        scale: the model sees the picture resized by this factor. By default a large photo is
            shrunk as far as its cracks allow. The result always has the picture's own size.
        advance: is told each further share of the work that is done.
    """
    picture = read_picture(image)
    logits, scale = logits_at_a_good_scale(model, picture, scale, advance)
    probability = torch.from_numpy(logits).sigmoid_().numpy()
    return Prediction(picture, probability, model.usage.threshold, scale)
