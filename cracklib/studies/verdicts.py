"""Reading a study: is a gap between two rows more than the luck of the seeds and the photos?

docs/studies.md explains the method.
"""

import math
from itertools import permutations
from statistics import mean, stdev
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from cracklib.studies.catalogue import find_study
from cracklib.studies.design import Result, Results, Study
from cracklib.studies.scoring import MEASURES, scores_without

RISK = 0.05  # that any interval of a study misses its true gap
POWER = 0.8  # the chance of a verdict that `seeds_needed` asks for
MOST_SEEDS = 1000


class Claim(NamedTuple):
    """That the row `better` beats the row `worse`."""

    better: str
    worse: str
    gaps: tuple[float, ...]
    """Seed by seed."""
    risk: float = RISK
    """This claim's share of the study's."""
    photo_margin: float | None = None
    """What other test photos could change. None if the results hold no counts to tell by."""
    published_gap: float | None = None
    comparable: bool = False
    """Whether the published gap is in our measure, and on our dataset."""

    @property
    def gap(self) -> float:
        return mean(self.gaps)

    @property
    def seed_margin(self) -> float:
        """What other seeds could change."""
        return self._seed_margin(len(self.gaps))

    @property
    def margin(self) -> float:
        """Half the interval. The two kinds of luck are independent, so their squares add."""
        return math.hypot(self.seed_margin, self.photo_margin or 0)

    @property
    def interval(self) -> tuple[float, float]:
        return self.gap - self.margin, self.gap + self.margin

    @property
    def below_published(self) -> bool:
        return self.interval[1] < self._gap_to_rule_out

    @property
    def verdict(self) -> str:
        if len(self.gaps) < 2:
            return "no verdict"
        low, high = self.interval
        if low > 0:
            return "supported"
        if high < 0:
            return "contradicted"
        return "smaller than published" if self.below_published else "undecided"

    @property
    def seeds_needed(self) -> int | None:
        """How many seeds would probably decide, if the gap and its spread are as we saw them.

        None if one seed has shown no spread, or if not even MOST_SEEDS would do.
        """
        if len(self.gaps) < 2:
            return None
        distance = max(abs(self.gap), self._gap_to_rule_out - self.gap)
        for seeds in range(2, MOST_SEEDS + 1):
            margin = math.hypot(self._seed_margin(seeds), self.photo_margin or 0)
            if distance > margin + ndtri(POWER) * stdev(self.gaps) / math.sqrt(seeds):
                return seeds
        return None

    @property
    def _gap_to_rule_out(self) -> float:
        if self.comparable and self.published_gap is not None:
            return self.published_gap
        return -math.inf

    def _seed_margin(self, seeds: int) -> float:
        if len(self.gaps) < 2:
            return math.inf
        return _students_t(seeds, self.risk) * stdev(self.gaps) / math.sqrt(seeds)


def judge(study: str | Study, results: Results) -> list[Claim]:
    """Each of the study's claims, from the seeds that both of its rows have."""
    design, scores = find_study(study), row_scores(study, results)
    used = [run["settings"] for runs in results.values() for run in runs if "settings" in run]
    comparable = design.comparable and all(each["dataset"] == design.dataset for each in used)
    claims = []
    for better, worse in design.claims:
        risk = RISK / len(design.claims)  # Bonferroni's rule
        gaps = tuple(a - b for a, b in zip(scores[better], scores[worse], strict=False))
        pairs = list(zip(results[better], results[worse], strict=False))
        of_photos = _photo_margin(pairs, design.measure, risk)
        high, low = design.rows[better].published, design.rows[worse].published
        published = None if high is None or low is None else high - low
        claims.append(Claim(better, worse, gaps, risk, of_photos, published, comparable))
    return claims


def row_scores(study: str | Study, results: Results) -> dict[str, list[float]]:
    """Each row's scores, seed by seed, in the study's measure."""
    protocol, key = find_study(study).measure
    return {row: [run["scores"][protocol][key] for run in runs] for row, runs in results.items()}


def _photo_margin(
    pairs: list[tuple[Result, Result]], measure: tuple[str, str], risk: float
) -> float | None:
    """By the jackknife: leave out one source photo at a time, and see how far the gap moves."""
    runs = [run for pair in pairs for run in pair]
    if len(pairs) < 2 or measure not in MEASURES or not all("counts" in run for run in runs):
        return None
    lists = [set(run["counts"]["photos"]) for run in runs]
    if min(map(len, lists)) < 2:
        return math.inf
    photos = sorted(set().union(*lists))
    gaps = np.array(
        [scores_without(photos, a, measure) - scores_without(photos, b, measure) for a, b in pairs]
    )  # (seeds, photos)
    moves = gaps - gaps.mean(axis=1, keepdims=True)
    # Only what two seeds agree on is the photos' doing. The rest is in the seeds' margin already.
    shared = mean(float(one @ other) for one, other in permutations(moves, 2))
    variance = max(shared, 0) * (len(photos) - 1) / len(photos)
    return _students_t(len(photos), risk) * math.sqrt(variance)


def _students_t(count: int, risk: float) -> float:
    """How many standard errors the mean of `count` values may be off, but for this risk."""
    return float(stdtrit(count - 1, 1 - risk / 2))
