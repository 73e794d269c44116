"""From probabilities to a mask, and from a mask to its scores."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex

from cracklib.data import PictureSource, read_picture
from cracklib.errors import CracklibError
from cracklib.inference import Prediction, predict
from cracklib.inference.prediction import CRACK_COLOUR
from cracklib.metrics import picture_counts, strict_scores
from cracklib.models import Segmenter
from cracklib.viz.explorers.panels import Panel, View, chart, heat, photo, resized, workable
from cracklib.viz.explorers.shell import Explorer, Upload, share
from cracklib.viz.pictures import OUTCOMES, paint_outcomes
from cracklib.viz.style import GREEN, ORANGE, PURPLE

UPLOAD_SIDE = 1024  # thin cracks vanish when a photo is reduced much further
SCORES = {
    "iou": "IoU",
    "miou": "mIoU",
    "f1": "F1",
    "precision": "precision",
    "recall": "recall",
    "accuracy": "accuracy",
    "cldice": "clDice",
    "f1_tolerant": "F1 within 2 px",
}
CURVES = {"precision": PURPLE, "recall": GREEN, "f1": ORANGE}


def fitted(values: np.ndarray, name: str, before: tuple[int, ...], image: np.ndarray) -> np.ndarray:
    """A map that came with a picture of shape `before`, reduced as that picture was."""
    if np.shape(values) != before[:2]:
        raise CracklibError(f"The {name} should be {before[:2]}, not {np.shape(values)}.")
    return resized(np.asarray(values), image.shape[:2])


def upload(model: Segmenter, image: PictureSource) -> Explorer:
    """Upload a photo and see its mask. `image` is shown until then."""
    first = workable(image, UPLOAD_SIDE)

    @lru_cache(maxsize=1)
    def segment(file: bytes | None) -> tuple[Prediction, Panel, Panel]:
        result = predict(model, first if file is None else workable(file, UPLOAD_SIDE))
        small = workable(result.image)
        chance = resized(result.probability, small.shape[:2])
        return (
            result,
            photo("Photo", small),
            heat("Probability of a crack", chance, small.shape, top=1),
        )

    def draw(file: bytes | None, threshold: float) -> View:
        result, picture, probability = segment(file)
        result = replace(result, threshold=threshold)
        mask = photo("Mask", result.overlay(), {"crack": to_hex(CRACK_COLOUR / 255)})
        height, width = result.mask.shape
        return View(
            [picture, probability, mask],
            {"size": f"{width}×{height}", "crack": f"{result.mask.mean():.1%} of the pixels"},
            "A pixel is crack where its probability is above the threshold. "
            f"Photos longer than {UPLOAD_SIDE} pixels are reduced first.",
        )

    return Explorer(
        draw, {"file": Upload(), "threshold": share("threshold", model.usage.threshold)}
    )


def threshold(source: Segmenter | np.ndarray, image: PictureSource, mask: np.ndarray) -> Explorer:
    """Mistakes and scores at any threshold. `source` is a model, or its map (H, W) in [0, 1]."""
    whole = read_picture(image)
    picture = workable(whole)
    label = fitted(np.asarray(mask) > 0, "mask", whole.shape, picture) >= 0.5
    if isinstance(source, Segmenter):
        probability = predict(source, picture).probability
    else:
        probability = fitted(source, "probability map", whole.shape, picture)
    cuts = np.linspace(0, 1, 101)
    counts = picture_counts(probability, label, cuts)
    chance = heat("Probability of a crack", probability, picture.shape, top=1)

    def draw(threshold: float) -> View:
        def plot(ax: Axes) -> None:
            for name, colour in CURVES.items():
                ax.plot(cuts, getattr(counts, name), color=colour)
            ax.axvline(threshold, color="black", linestyle=":")
            ax.set(xlim=(-0.01, 1.01), ylim=(0, 1.02))

        scores = strict_scores([(probability, label)], threshold)
        painted = paint_outcomes(picture, probability > threshold, label)
        key = {SCORES[name]: colour for name, colour in CURVES.items()}
        return View(
            [
                chance,
                photo("The mask against the label", (255 * painted).astype(np.uint8), OUTCOMES),
                chart("Scores at every threshold", "threshold", "score", plot, key),
            ],
            {title: f"{scores[name]:.3f}" for name, title in SCORES.items()},
            "" if whole.shape == picture.shape else "Scored on a reduced copy of the picture.",
        )

    return Explorer(draw, {"threshold": share("threshold", 0.5)})
