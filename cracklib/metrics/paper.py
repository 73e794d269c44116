"""The `paper` protocol of MixerCSeg and SCSegamba. It picks its thresholds on the test set."""

from collections.abc import Iterable

import numpy as np

from cracklib.errors import CracklibError
from cracklib.metrics.counts import Counts, counts_above, histogram

PAPER_THRESHOLDS = np.arange(0, 1, 0.01)
# The highest 8-bit level that is still background at each threshold.
_LEVELS = np.searchsorted(np.arange(256) / 255, PAPER_THRESHOLDS, side="right") - 1


def paper_scale(logits: np.ndarray) -> np.ndarray:
    """One picture's logits as uint8, 255 at the largest. With none positive, it is empty."""
    logits = np.asarray(logits, np.float32)
    if not np.isfinite(logits).all():
        raise CracklibError("Cannot score logits that hold NaN or infinity.")
    if logits.max() <= 0:
        return np.zeros(logits.shape, np.uint8)
    return np.rint(255 * (logits.clip(min=0) / logits.max())).astype(np.uint8)


def paper_counts(scaled: np.ndarray, mask: np.ndarray) -> Counts:
    """One picture's counts at each of PAPER_THRESHOLDS."""
    if scaled.dtype != np.uint8:
        raise CracklibError(
            f"The paper protocol scores uint8 from paper_scale, not {scaled.dtype}."
        )
    return counts_above(histogram(scaled, np.asarray(mask), 255), _LEVELS)


def paper_scores(pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> dict[str, float]:
    """Scores of (scaled prediction, mask) pairs, which the protocol wants at 512 × 512."""
    counts = Counts.stack(paper_counts(*pair) for pair in pairs)  # (pictures, thresholds)
    # This evaluator gives 0 to a picture with nothing labelled and nothing predicted.
    has_crack = counts.tp + counts.fp + counts.fn > 0
    miou, f1 = counts.miou * has_crack, counts.f1 * has_crack
    pooled, any_crack = counts.pooled(), has_crack[:, 0].any()
    return {
        "miou": float(miou.mean(axis=0).max()),
        "ods": float(f1.mean(axis=0).max()),  # the best threshold for the whole set
        "ois": float(f1.max(axis=1).mean()),  # the best threshold for each picture
        "f1": float(pooled.f1[0] * any_crack),
        "precision": float(pooled.precision[0] * any_crack),
        "recall": float(pooled.recall[0] * any_crack),
        "pictures": len(f1),
    }
