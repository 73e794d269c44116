"""Score models on DeepCrack's validation photos as other light and other cameras would give them.

python -m scripts.stress mixercseg-fast runs/candidate

The clean list alone hides that a model leans on the training photos' exposure.
"""

import argparse
import io
from collections.abc import Callable
from statistics import mean

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter
from scipy.special import expit

from cracklib import load_model
from cracklib.data import load_dataset
from cracklib.data.surfaces import clouds, ramp
from cracklib.inference.tiling import picture_logits
from cracklib.markdown import table
from cracklib.metrics import strict_scores
from cracklib.models import Segmenter


def _compressed(photo: Image.Image) -> Image.Image:
    file = io.BytesIO()
    photo.save(file, "JPEG", quality=12)
    return Image.open(file)


def _sharpened(photo: Image.Image) -> Image.Image:
    return ImageEnhance.Contrast(photo.filter(ImageFilter.UnsharpMask(4, 150, 0))).enhance(1.5)


def _shaded(photo: Image.Image) -> Image.Image:
    pixels = np.asarray(photo)
    rng = np.random.default_rng(pixels[0, :8].ravel())  # each photo has its own shadow
    light = 1 - 0.55 * ramp(clouds(rng, (photo.height, photo.width), 120), 0.3, 0.15)
    return Image.fromarray((pixels * light[..., None]).astype(np.uint8))


CONDITIONS: dict[str, Callable[[Image.Image], Image.Image]] = {
    "clean": lambda photo: photo,
    "blurred": lambda photo: photo.filter(ImageFilter.GaussianBlur(2)),
    "compressed": _compressed,
    "dark": lambda photo: photo.point(lambda value: 0.4 * value),
    "hazy": lambda photo: photo.point(lambda value: 0.4 * value + 130),
    "sharpened": _sharpened,
    "lamplit": lambda photo: photo.convert("RGB", (1.2, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0.7, 0)),
    "shaded": _shaded,
}


def stress(model: Segmenter) -> dict[str, float]:
    """Pooled F1 in each condition."""
    pairs = [sample.load() for sample in load_dataset("deepcrack").split("val")]

    def f1(change: Callable[[Image.Image], Image.Image]) -> float:
        changed = ((np.asarray(change(Image.fromarray(image))), mask) for image, mask in pairs)
        predicted = ((expit(picture_logits(model, image)), mask) for image, mask in changed)
        return strict_scores(predicted, model.usage.threshold, shape_scores=False)["f1"]

    return {name: f1(change) for name, change in CONDITIONS.items()}


def stress_table(scores: dict[str, dict[str, float]]) -> str:
    rows = [
        [name, *(f"{f1:.3f}" for f1 in (mean(each.values()), *each.values()))]
        for name, each in scores.items()
    ]
    return table(["Model", "mean", *CONDITIONS], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", help="shipped names or run folders")
    print(stress_table({name: stress(load_model(name)) for name in parser.parse_args().models}))
