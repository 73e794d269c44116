"""Confusion counts. One histogram of a picture gives them at every threshold."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from cracklib.errors import CracklibError

PROBABILITY_STEPS = 1000


@dataclass(frozen=True)
class Counts:
    """Pixels by outcome. The arrays share one shape: a number, or pictures, thresholds or both.

    A score of 0/0 is 1 where prediction and mask agree entirely, and otherwise 0.
    """

    tp: np.ndarray  # crack, found
    fp: np.ndarray  # background, taken for crack
    fn: np.ndarray  # crack, missed
    tn: np.ndarray  # background, left alone

    @classmethod
    def stack(cls, pictures: Iterable["Counts"]) -> "Counts":
        """The counts of several pictures, along a new first axis."""
        table = [(each.tp, each.fp, each.fn, each.tn) for each in pictures]
        if not table:
            raise CracklibError("There are no pictures to score.")
        return cls(*np.array(table).swapaxes(0, 1))

    def pooled(self) -> "Counts":
        """Sum over the first axis, as if the pictures were one."""
        return Counts(self.tp.sum(0), self.fp.sum(0), self.fn.sum(0), self.tn.sum(0))

    def _ratio(self, right: np.ndarray, wrong: np.ndarray) -> np.ndarray:
        return np.where(self.fp + self.fn == 0, 1.0, right / np.maximum(right + wrong, 1))[()]

    @property
    def precision(self) -> np.ndarray:
        return self._ratio(self.tp, self.fp)

    @property
    def recall(self) -> np.ndarray:
        return self._ratio(self.tp, self.fn)

    @property
    def f1(self) -> np.ndarray:
        """Also called Dice or DSC."""
        return self._ratio(2 * self.tp, self.fp + self.fn)

    @property
    def iou(self) -> np.ndarray:
        return self._ratio(self.tp, self.fp + self.fn)

    @property
    def miou(self) -> np.ndarray:
        """The mean of the crack's IoU and the background's."""
        return (self.iou + self._ratio(self.tn, self.fp + self.fn)) / 2

    @property
    def accuracy(self) -> np.ndarray:
        return self._ratio(self.tp + self.tn, self.fp + self.fn)


def histogram(levels: np.ndarray, mask: np.ndarray, top: int) -> np.ndarray:
    """Shape (2, top + 1): how many background pixels (row 0) and crack pixels have each level."""
    if levels.shape != mask.shape or mask.dtype != bool:
        raise CracklibError(
            f"A prediction of shape {levels.shape} needs a boolean mask of that shape, "
            f"not {mask.dtype} {mask.shape}."
        )
    bins = levels + mask * np.int16(top + 1)  # crack pixels go to a second set of bins
    return np.bincount(bins.ravel(), minlength=2 * (top + 1)).reshape(2, top + 1)


def counts_above(histogram: np.ndarray, level: int | np.ndarray) -> Counts:
    """The counts when every pixel above `level` is called crack."""
    tn, fn = histogram.cumsum(axis=1)[:, level]
    background, crack = histogram.sum(axis=1)
    return Counts(tp=crack - fn, fp=background - tn, fn=fn, tn=tn)


def picture_counts(
    probability: np.ndarray, mask: np.ndarray, threshold: float | np.ndarray = 0.5
) -> Counts:
    """One picture's counts for probability > threshold, at one threshold or an array of them.

    Thresholds are taken to the nearest 0.001.
    """
    for name, values in (("Probabilities", probability), ("Thresholds", threshold)):
        if not (np.min(values) >= 0 and np.max(values) <= 1):  # NaN fails too
            raise CracklibError(
                f"{name} run from 0 to 1, not from {np.min(values):g} to {np.max(values):g}."
            )
    levels = np.ceil(np.asarray(probability, np.float64) * PROBABILITY_STEPS).astype(np.int16)
    cut = np.rint(np.multiply(threshold, PROBABILITY_STEPS)).astype(int)
    return counts_above(histogram(levels, np.asarray(mask), PROBABILITY_STEPS), cut)
