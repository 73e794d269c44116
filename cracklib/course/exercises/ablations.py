"""Lesson 12: the noise between seeds, a verdict, and the price of a sure one."""

import math
from itertools import chain
from statistics import mean, pvariance, stdev, variance

from cracklib.course.exercises import Answer, Exercise, require
from cracklib.course.exercises.number_checks import as_number, require_count, same_number


def pooled_spread(rows: list[list[float]]) -> float:
    squares = sum((score - mean(row)) ** 2 for row in rows for score in row)
    return math.sqrt(squares / sum(len(row) - 1 for row in rows))


def _examine_spread(answer: Answer) -> str:
    rows = [[0.80, 0.82, 0.87], [0.61, 0.62], [0.70, 0.74, 0.71, 0.73]]
    right = pooled_spread(rows)
    slips = {
        "You measure from the mean of all rows, which counts their real gaps as noise.": (
            stdev(chain(*rows))
        ),
        "That is the variance. Take its square root.": right**2,
        "Each row spends one run on its own mean, so divide by the runs minus the rows.": (
            math.sqrt(sum(len(row) * pvariance(row) for row in rows) / sum(map(len, rows)))
        ),
        "Add up the squares first, and take one root at the end.": mean(map(stdev, rows)),
        "A row with more seeds should count for more. Add up squares, not variances.": (
            math.sqrt(mean(map(variance, rows)))
        ),
    }
    spread = as_number(answer(rows))
    for advice, slip in slips.items():
        require(not same_number(spread, slip), advice)
    require(same_number(spread, right), f"You get {spread:.4f}, not {right:.4f}.")
    require(
        same_number(answer([*rows, [0.5]]), right),
        "A row with one seed says nothing about noise, and should change nothing.",
    )
    return "Right on rows of two, three and four seeds, and a lone seed changes nothing."


def verdict(better: list[float], worse: list[float], spread: float, t: float) -> str:
    gap = mean(better) - mean(worse)
    margin = t * spread * math.sqrt(1 / len(better) + 1 / len(worse))
    if abs(gap) <= margin:
        return "within noise"
    return "supported" if gap > 0 else "contradicted"


def _examine_verdict(answer: Answer) -> str:
    cases = [
        ([9.0], [1.0], "The gap is the mean of `better` minus the mean of `worse`."),
        ([1.0], [9.0], "A gap far below zero is evidence too, against the claim."),
        ([2.5], [0.0], "Both rows are noisy. The margin has a 1/n for each of them."),
        ([2.0] * 4, [0.0] * 4, "More seeds narrow the margin. Do you use the rows' lengths?"),
        ([1.2] * 4, [0.0] * 4, "The margin needs its square root, and its t."),
        ([2.1] * 4, [0.0], "The two rows can have different numbers of seeds."),
        ([0.0], [1.0], "A small gap below zero is as much noise as one above."),
        ([0.0, 4.0, 5.0], [0.0] * 3, "Use the mean of all of a row's seeds."),
    ]
    for scale in (1, 0.003):
        for *rows, advice in cases:
            better, worse = ([scale * score for score in row] for row in rows)
            said, right = answer(better, worse, scale, 2), verdict(better, worse, scale, 2)
            require(
                said == right,
                f"For {better} against {worse}, with a spread of {scale} and t = 2, you say "
                f"{said!r}, not {right!r}. {advice}",
            )
    return "All sixteen cases get the right verdict."


def seeds_needed(gap: float, spread: float) -> int:
    return math.ceil(2 * (2.8 * spread / gap) ** 2)


def _examine_seeds(answer: Answer) -> str:
    for gap, spread in ((0.002, 0.003), (0.01, 0.006), (0.05, 0.001)):
        exact = 2 * (2.8 * spread / gap) ** 2
        slips = {
            "Both rows are noisy: the root holds 2/n, not 1/n.": math.ceil(exact / 2),
            "n stands under a root, so square both sides.": math.ceil(math.sqrt(exact)),
            "Round up: one seed too few is not enough.": math.floor(exact),
        }
        case = f"a gap of {gap} and a spread of {spread}"
        require_count(answer(gap, spread), seeds_needed(gap, spread), slips, case)
    return "Right for a small, a fair and a huge gap."


spread = Exercise(pooled_spread, _examine_spread)
judgement = Exercise(verdict, _examine_verdict)
seeds = Exercise(seeds_needed, _examine_seeds)
