"""A study's results and verdicts as Markdown."""

import math
import re
from itertools import compress
from statistics import mean, stdev

from cracklib.markdown import table
from cracklib.studies.catalogue import find_study
from cracklib.studies.design import Results, Study, name_measure
from cracklib.studies.verdicts import MOST_SEEDS, Claim, judge

USUAL_MEASURES = [("strict", "f1"), ("strict", "iou"), ("paper", "miou")]


def study_table(study: str | Study, results: Results) -> str:
    """Each row's mean and standard deviation over its seeds, then the claims and their verdicts."""
    design, claims = find_study(study), judge(study, results)
    source = _as_text(design.source) + ("" if design.source.endswith((".", "?")) else ".")
    title = f"{source} Scored on {_scored_pictures(design, results)}."
    parts = [title, _rows_table(design, results)]
    if all(claim.verdict == "no verdict" for claim in claims):
        return "\n\n".join([*parts, "One seed for each row is a screening, and gets no verdict."])
    header = ["Claim", f"Gap in {design.measure_name}", "Margin", "From seeds", "From photos"]
    header += ["Published", "Verdict"]
    parts.append(_table_of_filled_columns(header, list(map(_claim_cells, claims))))
    if any(claim.photo_margin is None for claim in claims):
        parts.append(
            "Some runs hold no counts for each photo, so the margins cover the seeds only."
        )
    return "\n\n".join(parts)


def claim_in_words(claim: Claim) -> str:
    return f"*{_as_text(claim.better)}* beats *{_as_text(claim.worse)}*"


def verdict_in_words(claim: Claim) -> str:
    """The verdict, and for an undecided claim what would decide it."""
    if claim.verdict == "supported" and claim.below_published:
        return "supported, but smaller than published"
    if claim.verdict != "undecided":
        return claim.verdict
    if claim.seeds_needed:
        return f"undecided; about {claim.seeds_needed} seeds would decide"
    if (claim.photo_margin or 0) > abs(claim.gap):
        return "undecided; it needs more test photos"
    return f"undecided; {MOST_SEEDS:,} seeds would not decide"


def _scored_pictures(design: Study, results: Results) -> str:
    settings = next(iter(results.values()))[0].get("settings", {})
    if design.split == "test" and settings.get("resplit") == "fold":
        return "the test list, and on a fifth of the other pictures that each seed holds out"
    return f"the {design.split} list"


def _rows_table(design: Study, results: Results) -> str:
    protocols = next(iter(results.values()))[0]["scores"]
    measures = [m for m in dict.fromkeys([design.measure, *USUAL_MEASURES]) if m[0] in protocols]
    rows = []
    for label, runs in results.items():
        cells = [_as_text(label), str(len(runs))]
        cells += [f"{mean(run[key] for run in runs):,.0f}" for key in ("steps", "seconds")]
        cells += [_mean_and_spread([run["scores"][p][key] for run in runs]) for p, key in measures]
        published = design.rows[label].published
        rows.append([*cells, "" if published is None else f"{published:.4f}"])
    header = ["Row", "Seeds", "Steps", "Seconds", *map(name_measure, measures), "Published"]
    return _table_of_filled_columns(header, rows)


def _mean_and_spread(scores: list[float]) -> str:
    return f"{mean(scores):.4f}" + (f" ± {stdev(scores):.4f}" if len(scores) > 1 else "")


def _table_of_filled_columns(header: list[str], rows: list[list[str]]) -> str:
    filled = [any(column) for column in zip(*rows, strict=True)]
    return table(list(compress(header, filled)), [list(compress(row, filled)) for row in rows])


def _claim_cells(claim: Claim) -> list[str]:
    margins = [_margin(claim.margin), "", ""]
    if claim.photo_margin is not None:
        margins[1:] = _margin(claim.seed_margin), _margin(claim.photo_margin)
    published = "" if claim.published_gap is None else f"{claim.published_gap:+.4f}"
    verdict = verdict_in_words(claim)
    return [claim_in_words(claim), f"{claim.gap:+.4f}", *margins, published, verdict]


def _margin(margin: float) -> str:
    return f"± {margin:.4f}" if math.isfinite(margin) else "unbounded"


def _as_text(words: str) -> str:
    """A row may be called `a|b` or `<b>`."""
    return re.sub(r"([\\|<*`$&\[])", r"\\\1", " ".join(words.split()))
