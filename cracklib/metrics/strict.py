"""The `strict` protocol: a threshold fixed in advance, native size, pooled counts."""

from collections.abc import Iterable

import numpy as np

from cracklib.metrics.counts import Counts, picture_counts

TOLERANCE = 2  # pixels
COUNT_SCORES = ("iou", "miou", "f1", "precision", "recall", "accuracy")


def strict_scores(
    pairs: Iterable[tuple[np.ndarray, np.ndarray]],
    threshold: float = 0.5,
    *,
    shape_scores: bool = True,
) -> dict[str, float]:
    """Scores of (probability, mask) pairs. `shape_scores=False` skips the two slow ones."""
    threshold = round(threshold, 3)  # as the counts do
    pictures, on_centre, tolerant = [], np.zeros(4), np.zeros(4)
    for probability, mask in pairs:
        probability, mask = np.asarray(probability), np.asarray(mask)
        pictures.append(picture_counts(probability, mask, threshold))
        if shape_scores:
            predicted = probability > threshold
            on_centre += _hits(thinned(predicted), mask) + _hits(thinned(mask), predicted)
            tolerant += tolerant_hits(predicted, mask)
    counts = Counts.stack(pictures).pooled()
    scores = {name: float(getattr(counts, name)) for name in COUNT_SCORES}
    if shape_scores:
        scores |= {"cldice": f_score(*on_centre), "f1_tolerant": f_score(*tolerant)}
    return scores | {"threshold": threshold, "pictures": len(pictures)}


def tolerant_hits(predicted: np.ndarray, mask: np.ndarray) -> tuple[int, int, int, int]:
    """One picture's four counts for `f_score`, where a pixel within the tolerance is a hit."""
    return _hits(predicted, _widened(mask)) + _hits(mask, _widened(predicted))


def _hits(pixels: np.ndarray, target: np.ndarray) -> tuple[int, int]:
    """How many of `pixels` lie on `target`, and how many there are."""
    return int(np.count_nonzero(pixels & target)), int(np.count_nonzero(pixels))


def f_score(right: float, predicted: float, found: float, labelled: float) -> float:
    """The harmonic mean of a precision and a recall that count different pixels."""
    if not (right and found):
        return float(predicted == labelled == 0)
    return float(2 / (predicted / right + labelled / found))


def thinned(mask: np.ndarray) -> np.ndarray:
    """The centre lines, one pixel wide."""
    from skimage.morphology import skeletonize

    return skeletonize(mask, method="lee")  # the default can shrink a 45° bar to one pixel


def _widened(mask: np.ndarray) -> np.ndarray:
    from scipy.ndimage import binary_dilation
    from skimage.morphology import disk

    return binary_dilation(mask, disk(TOLERANCE))
