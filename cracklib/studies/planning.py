"""From a study to its training plans. Within one seed, only what a row names may differ."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from inspect import signature
from os import PathLike
from typing import Any

from cracklib.errors import CracklibError, unknown
from cracklib.models import model_config
from cracklib.studies.design import Study
from cracklib.studies.scoring import MEASURES
from cracklib.training import Plan, Recipe, estimate_seconds, plan_training, preset_recipe
from cracklib.training.recipes import apply_settings

NOT_OPTIONS = signature(plan_training).parameters.keys()  # such as init and crack_value


@dataclass(frozen=True)
class Experiment:
    """A study with everything settled that a caller may choose. Making one checks every row."""

    design: Study
    preset: str
    dataset: str | PathLike
    seeds: int
    equal_time: bool
    settings: Mapping[str, Any]

    def __post_init__(self) -> None:
        design, rows = self.design, self.design.rows
        if len(rows) < 2:
            raise CracklibError("A study needs at least two rows to compare.")
        if self.seeds < 1:
            raise CracklibError(f"seeds is how many to run, at least 1, not {self.seeds}.")
        if design.best and design.best not in rows:
            raise unknown("row", design.best, rows)
        if design.measure not in MEASURES:
            raise unknown("measure", design.measure, MEASURES)
        varied = {option for row in rows.values() for option in row.settings}
        if clash := varied & {"seed", "dataset", "preset"}:
            raise CracklibError(f"A row cannot choose its {clash.pop()}: all rows share it.")
        if clash := self.settings.keys() & {"seed", "model", *varied}:
            raise CracklibError(f"This study varies {clash.pop()} itself.")
        for row in rows:
            options = {k: v for k, v in self._options(row).items() if k not in NOT_OPTIONS}
            apply_settings(model_config(self._model(row)), self._recipe, options)

    @property
    def first_row(self) -> str:
        return next(iter(self.design.rows))

    @property
    def seed_numbers(self) -> range:
        return range(self.design.first_seed, self.design.first_seed + self.seeds)

    def is_timed(self, row: str) -> bool:
        """Does the row train for as long as the first, in place of as many steps?"""
        return row != self.first_row and (self.equal_time or self.design.rows[row].equal_time)

    def plan(self, row: str, seed: int, steps: int | None = None) -> Plan:
        options = self._options(row)
        if steps:
            options |= {"steps": steps, "epochs": None}
        return plan_training(self._model(row), self.dataset, self._recipe, seed, **options)

    def steps_in_equal_time(self, row: str) -> int:
        """How many steps the row makes on this machine in the time of the first row."""
        plans = (self.plan(each, seed=0) for each in (self.first_row, row))
        first, other = (replace(plan, validation=[]) for plan in plans)  # only the steps count
        return max(1, round(other.steps * estimate_seconds(first) / estimate_seconds(other)))

    @property
    def _recipe(self) -> Recipe:
        """That of the study's own network, so that other networks get the same batches."""
        return preset_recipe(self.preset, self.design.model).replace(seed_by_layer=True)

    def _model(self, row: str) -> str:
        model = self.design.model
        if self.preset == "paper" and model == "hfr-mamba-tiny":
            model = "hfr-mamba"
        return self.design.rows[row].settings.get("model", model)

    def _options(self, row: str) -> dict[str, Any]:
        """An option of a network goes to the rows whose network has it."""
        budget = self.design.budget if self.preset == "study" else {}
        of_any_network = {key for each in self.design.rows for key in self._option_names(each)}
        foreign = of_any_network - self._option_names(row)
        shared = {k: v for k, v in {**budget, **self.settings}.items() if k not in foreign}
        return shared | {k: v for k, v in self.design.rows[row].settings.items() if k != "model"}

    def _option_names(self, row: str) -> set[str]:
        return set(dict(model_config(self._model(row))))
