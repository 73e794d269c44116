"""What a study is: rows that differ in a few options, and the claims to be tested on them."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NamedTuple

Result = dict[str, Any]  # one run's settings, scores and counts
Results = dict[str, list[Result]]  # for each row, its results in the order of the seeds

MEASURE_NAMES = {"iou": "IoU", "miou": "mIoU", "f1": "F1"}


class Row(NamedTuple):
    settings: dict[str, Any]
    """Options of the network or the recipe. "model" names another network."""
    published: float | None = None
    equal_time: bool = False
    """Train for as long as the study's first row, and not for as many steps."""


class Study(NamedTuple):
    model: str
    """The network of every row that names no other. All rows are trained by its recipe."""
    source: str
    """The question, or where the published figures stand."""
    rows: dict[str, Row]
    best: str | None = None
    """The row that is claimed to beat all others. Without one, each row beats the one before."""
    seeds: int = 5
    """One seed is a screening: it gets no verdict."""
    split: str = "test"
    """Studies that guide our own choices are read on "val"."""
    dataset: str = "deepcrack-712"
    measure: tuple[str, str] = ("paper", "miou")
    """The protocol and the score that the claims are judged by."""
    comparable: bool = True
    """The published figures are in this measure, and on this dataset."""
    budget: Mapping[str, Any] = {}
    """Settings for every row under the `study` preset, fixed before any score was seen."""
    first_seed: int = 0
    """A study that follows up another starts where that one ended, so as to share no luck."""

    @property
    def claims(self) -> list[tuple[str, str]]:
        """(better, worse) rows."""
        if self.best:
            return [(self.best, row) for row in self.rows if row != self.best]
        return [(later, earlier) for earlier, later in pairwise(self.rows)]

    @property
    def measure_name(self) -> str:
        return name_measure(self.measure)


def name_measure(measure: tuple[str, str]) -> str:
    protocol, key = measure
    return f"{protocol} {MEASURE_NAMES.get(key, key)}"
