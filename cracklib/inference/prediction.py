"""One picture in, one mask out."""

import io
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from PIL import Image

from cracklib.data import PictureSource, read_picture
from cracklib.inference.tiling import picture_logits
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
        return f"Prediction({width}×{height}, {self.mask.mean():.1%} crack)"

    def _repr_jpeg_(self) -> bytes:
        """A notebook shows the picture beside its overlay."""
        pair = Image.fromarray(np.hstack([self.image, self.overlay()]))
        pair.thumbnail((2 * PREVIEW_SIDE, PREVIEW_SIDE))
        pair.save(file := io.BytesIO(), "JPEG", quality=90)
        return file.getvalue()


def predict(
    model: Segmenter, image: PictureSource, scale: float | None = None, advance=None
) -> Prediction:
    """Segment a picture of any size, given as a path, a PIL image or an array."""
    picture = read_picture(image)
    probability = (
        torch.from_numpy(picture_logits(model, picture, advance=advance)).sigmoid_().numpy()
    )
    return Prediction(picture, probability, model.usage.threshold)
