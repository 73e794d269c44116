"""Write docs/study-results.md: python -m scripts.write_studies"""

from collections import Counter
from pathlib import Path

from cracklib import paths
from cracklib.course.groove_study import GROOVE_STUDY
from cracklib.markdown import table
from cracklib.studies import (
    STUDIES,
    Results,
    Study,
    judge,
    load_results,
    recorded_studies,
    study_table,
    verdict_in_words,
)
from cracklib.studies.tables import claim_in_words
from scripts.describe import budget
from scripts.record_studies import GROOVES, MAIN

PAGE = Path(__file__).parents[1] / "docs" / "study-results.md"
OPENING = """# Study results

This page is written from `data/results/studies` by `python -m scripts.write_studies`.
[Studies](studies.md) explains the method, and how these runs were made. A budget is steps ×
pictures a step × crop size. A row's ± is the standard deviation over its seeds. The seconds come
from busy machines, so they are rough.
"""


def summary() -> str:
    """The three main studies in brief, for docs/results.md."""
    recorded = recorded_studies()
    claims = [(name, claim) for name in MAIN for claim in judge(name, recorded[name])]
    rows = [
        [
            f"[{name}](study-results.md#{name})",
            claim_in_words(claim),
            "" if claim.published_gap is None else f"{claim.published_gap:+.3f}",
            f"{claim.gap:+.4f} ± {claim.margin:.4f}",
            verdict_in_words(claim),
        ]
        for name, claim in claims
    ]
    verdicts = Counter(claim.verdict for _, claim in claims).most_common()
    tally = ", ".join(f"{count} {verdict}" for verdict, count in verdicts)
    seeds = " or ".join(map(str, sorted({len(claim.gaps) for _, claim in claims})))
    steps = min(runs[0]["steps"] for name in MAIN for runs in recorded[name].values())
    return (
        f"Each row of these ablations was trained with {seeds} seeds for {steps:,} steps, on a "
        "lighter network and for far less time than in its paper. The verdicts on the "
        f"{len(claims)} claims are: {tally}. An undecided claim is one that our runs can neither "
        "confirm nor refute.\n\n"
        f"{table(['Study', 'Claim', 'Published gap', 'Our gap', 'Verdict'], rows)}\n\n"
        "Our gaps are in mIoU. HFR-Mamba's published ones are in crack IoU, on other data. A "
        "[fourth study](study-results.md#scan) trains a network with and without its scan's state, "
        "and finds no gain from it. [Studies](studies.md) has the method and its limits.\n"
    )


def page() -> str:
    recorded = recorded_studies()
    grooves = load_results(paths.RESULTS / "studies")[GROOVES]["rows"]
    sections = {name: _section(name, design, recorded[name]) for name, design in STUDIES.items()}
    screenings = [name for name, design in STUDIES.items() if design.seeds == 1]
    parts = [
        OPENING,
        "## Studies\n",
        *(text for name, text in sections.items() if name not in screenings),
        f"### {GROOVES}\n\nLesson 03's network and puzzle; {_hardware(grooves)}.\n"
        f"{study_table(GROOVE_STUDY, grooves)}\n",
        "## Screenings\n",
        *(sections[name] for name in screenings),
    ]
    return "\n".join(parts)


def _section(name: str, design: Study, results: Results) -> str:
    heading = f"### {name}\n\n`{design.model}` on {design.dataset}"
    budgets = " and ".join(dict.fromkeys(budget(runs[0]) for runs in results.values()))
    return f"{heading}; {budgets}; {_hardware(results)}.\n{study_table(name, results)}\n"


def _hardware(results: Results) -> str:
    names = {run["origin"]["hardware"] for runs in results.values() for run in runs}
    return " and ".join(sorted(names))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
