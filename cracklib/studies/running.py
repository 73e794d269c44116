"""Running a study. Processes that share a folder divide its runs among themselves."""

import os
import sys
from os import PathLike
from typing import Any

from filelock import Timeout

from cracklib.errors import CracklibError
from cracklib.studies.catalogue import find_study
from cracklib.studies.design import Results, Study
from cracklib.studies.folders import StudyFolder
from cracklib.studies.planning import Experiment
from cracklib.training import estimate_seconds


def ablate(
    study: str | Study,
    preset: str = "smoke",
    *,
    out: str | PathLike,
    dataset: str | PathLike | None = None,
    seeds: int | None = None,
    equal_time: bool = False,
    progress: bool = True,
    **settings: Any,
) -> Results:
    """Train and score each row of a study: a name in `STUDIES`, or your own.

    `settings` apply to every row. With `equal_time`, each row trains for as long as the first.
    A run is named by a digest of its settings. So the same call resumes, a second process helps
    the first, and a row that several studies share is trained once: give them the same `out`.
    """
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise CracklibError("Start each process of a study by itself, with the same output folder.")
    experiment = _experiment(study, preset, dataset, seeds, equal_time, settings)
    rows, folder = experiment.design.rows, StudyFolder(out, experiment.design.split, progress)
    steps = {row: folder.timed_steps(experiment, row) for row in filter(experiment.is_timed, rows)}

    done, taken = {}, {}
    for seed in experiment.seed_numbers:  # so that a whole table comes early
        plans = {row: experiment.plan(row, seed, steps.get(row)) for row in rows}
        unpaired = folder.unpaired_results(plans)
        for row in rows:
            plan = plans.pop(row)  # a trained plan holds its pictures, so none is kept
            try:
                done[row, seed] = unpaired.get(row) or folder.result(plan, wait=False)
            except Timeout:
                taken[row, seed] = plan
    # A lock ends with its process, so waiting either brings the result or hands us the run.
    for row, seed in list(taken):
        if progress:
            print(f"Waiting for the process that trains {row!r} with seed {seed}.", file=sys.stderr)
        done[row, seed] = folder.result(taken.pop((row, seed)), wait=True)
    return {row: [done[row, seed] for seed in experiment.seed_numbers] for row in rows}


def estimate_study_seconds(
    study: str | Study,
    preset: str = "smoke",
    *,
    dataset: str | PathLike | None = None,
    seeds: int | None = None,
    equal_time: bool = False,
    **settings: Any,
) -> float:
    """Roughly how long one process trains from nothing, from a few timed steps of each row."""
    experiment = _experiment(study, preset, dataset, seeds, equal_time, settings)
    rows, first = experiment.design.rows, experiment.first_row
    seconds = {
        row: estimate_seconds(experiment.plan(row, seed=0))
        for row in rows
        if not experiment.is_timed(row)
    }
    return experiment.seeds * sum(seconds.get(row, seconds[first]) for row in rows)


def _experiment(
    study: str | Study,
    preset: str,
    dataset: str | PathLike | None,
    seeds: int | None,
    equal_time: bool,
    settings: dict[str, Any],
) -> Experiment:
    design = find_study(study)
    seeds = design.seeds if seeds is None else seeds
    return Experiment(design, preset, dataset or design.dataset, seeds, equal_time, settings)
