"""A study's output folder, which several processes may share."""

from functools import cache
from os import PathLike
from pathlib import Path

from filelock import FileLock

from cracklib.data import Sample
from cracklib.runtime import default_device
from cracklib.studies.design import Result
from cracklib.studies.planning import Experiment
from cracklib.studies.results import load_result, load_results, save_result
from cracklib.studies.scoring import score_model
from cracklib.training import Plan
from cracklib.training.identity import Settings, digest, run_name, same_run
from cracklib.training.loop import run_plan
from cracklib.training.runs import find_run_folder


class StudyFolder:
    """runs/ has the weights, results/ the scores, timings/ the steps of equal time, and locks/."""

    def __init__(self, out: str | PathLike, split: str, progress: bool) -> None:
        self.root, self.split, self.progress = Path(out).expanduser(), split, progress
        stored = load_results(self.root / "results").values()
        self.earlier = [result for result in stored if result["split"] == split]
        self._digest = cache(_digest_of_pixels)

    def result(self, plan: Plan, wait: bool) -> Result:
        """Stored, or else made now. Without `wait`, another process's run raises `Timeout`."""
        samples = tuple(plan.dataset.split(self.split))  # a bad list fails before the training
        scored_on = self._digest(samples)
        if earlier := self._find(plan.settings, plan):
            return earlier
        folder = find_run_folder(self.root / "runs", plan.settings)
        path = self.root / "results" / f"{folder.name}-{self.split}.json"
        with self._lock(folder.name).acquire(blocking=wait):
            if not (path.exists() and self._is_of_todays_list(load_result(path), plan)):
                run = run_plan(plan, folder, progress=self.progress)  # no work if it has finished
                scores = score_model(run.load_model().to(default_device()), samples, self.split)
                save_result(path, {**run.summary(), **scores, "scored_on": scored_on})
        return load_result(path)

    def unpaired_results(self, plans: dict[str, Plan]) -> dict[str, Result]:
        """One seed's stored runs that were not seeded by layer, as version 0.1 made them.

        All rows or none, so that no gap is taken between an old kind of run and a new one.
        """
        found = {}
        for row, plan in plans.items():
            result = self._find(plan.settings | {"seed_by_layer": False}, plan)
            if result is None:
                return {}
            found[row] = result
        return found

    def timed_steps(self, experiment: Experiment, row: str) -> int:
        """Timed once and stored, since a second timing would give other runs."""
        plans = (experiment.plan(each, seed=0) for each in (row, experiment.first_row))
        name = "-as-".join(run_name(plan.settings) for plan in plans)
        path = self.root / "timings" / f"{name}.json"
        with self._lock("timing"):  # one timing at a time, so that none slows another
            if not path.exists():
                save_result(path, {"steps": experiment.steps_in_equal_time(row)})
        return load_result(path)["steps"]

    def _find(self, settings: Settings, plan: Plan) -> Result | None:
        """By settings, since a file's name depends on the version that wrote it."""
        for result in self.earlier:
            if same_run(settings, result["settings"]) and self._is_of_todays_list(result, plan):
                return result
        return None

    def _is_of_todays_list(self, result: Result, plan: Plan) -> bool:
        """A run's settings do not cover the test list, whose photos or labels may have changed."""
        samples = tuple(plan.dataset.split(self.split))
        if "scored_on" in result:
            return result["scored_on"] == self._digest(samples)
        return result["scores"]["strict"]["pictures"] == len(samples)

    def _lock(self, name: str) -> FileLock:
        return FileLock(self.root / "locks" / name)


def _digest_of_pixels(samples: tuple[Sample, ...]) -> str:
    """Of each picture, its mask, and the name of its source photo."""
    each = (
        digest([sample.photo.encode(errors="replace"), *(x.tobytes() for x in sample.load())])
        for sample in samples
    )
    return digest(map(str.encode, each))
