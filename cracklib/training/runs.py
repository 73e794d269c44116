"""A run's folder: whose it is, and the state from which it resumes."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from torch import Tensor, nn

from cracklib.errors import CracklibError
from cracklib.files import write_atomically
from cracklib.models import Segmenter, load_model
from cracklib.models.checkpoints import (
    BEST,
    FORMAT,
    fill_weights,
    read_tensors,
    require_known_format,
    write_tensors,
)
from cracklib.training.identity import DIGESTS, Settings, differing_settings, run_name, same_run
from cracklib.training.trainer import Trainer

RECORD, STATE, LOCK = "run.json", "resume.safetensors", ".lock"
START_AGAIN = "Put the right file back, or train anew into another folder."
_IN_WORDS = {
    "pictures": "the photos have changed",
    "masks": "the masks or their split have changed",
    "network": "the network's code has changed",
    "start": "the tile or the threshold",
}


@dataclass
class Run:
    """What `train` returns, and what its callback sees on the way."""

    folder: Path
    settings: Settings
    """All that decides the result. A folder is resumed only by equal settings."""
    steps: int
    losses: list[float] = field(default_factory=list, repr=False)
    """One for each step so far."""
    validations: list[dict[str, float]] = field(default_factory=list, repr=False)
    """`step` and the `strict` scores of each validation."""
    seconds: float = 0.0
    origin: dict[str, Any] = field(default_factory=dict)
    """The hardware and the code, as of the latest start."""

    @property
    def step(self) -> int:
        return len(self.losses)

    @property
    def best(self) -> dict[str, float]:
        """The validation with the highest F1 (of equals, the last): its weights are kept."""
        if self.settings.get("keep") == "last":
            return self.validations[-1]
        return max(reversed(self.validations), key=lambda scores: scores["f1"])

    def summary(self) -> dict[str, Any]:
        """What checkpoints and recorded results say about the run."""
        return {
            "settings": self.settings,
            "origin": self.origin,
            "steps": self.step,
            "seconds": round(self.seconds),
            "validation": self.best,
        }

    def load_model(self) -> Segmenter:
        return load_model(self.folder)

    def __repr__(self) -> str:
        best = f", best validation F1 {self.best['f1']:.3f}" if self.validations else ""
        if self.validations and self.best["step"] == 0:
            best += ", that of the starting weights"
        return f"Run({self.folder}, step {self.step} of {self.steps}{best})"

    def _record(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "folder"}

    def write_record(self) -> None:
        text = json.dumps({"format": FORMAT, **self._record()})
        write_atomically(self.folder / RECORD, text.encode())

    def save_state(self, trainer: Trainer) -> None:
        """Weights, optimiser and progress in one file, so that they cannot fall out of step."""
        moments = {
            f"optimizer.{index}.{name}": value
            for index, state in trainer.optimizer.state_dict()["state"].items()
            for name, value in state.items()
        }
        tensors = _both_models(trainer).state_dict() | moments
        write_tensors(self.folder / STATE, tensors, {"run": self._record()})
        self.write_record()

    def restore_state(self, trainer: Trainer) -> None:
        """Go on from what the folder holds, if it holds anything."""
        path = self.folder / STATE
        if path.exists():
            tensors, header = read_tensors(path)
            if "run" not in header or not same_run(header["run"]["settings"], self.settings):
                raise CracklibError(f"{path} is not this run's own. {START_AGAIN}")
            moments = {k: tensors.pop(k) for k in list(tensors) if k.startswith("optimizer.")}
            fill_weights(_both_models(trainer), tensors, path, header)
            _restore_moments(trainer.optimizer, moments)
            self._go_on_from(Run(self.folder, **header["run"]))
        elif (self.folder / BEST).exists():
            recorded = load_run(self.folder)
            if recorded.step == recorded.steps:  # a finished run no longer needs its state
                self._go_on_from(recorded)

    def _go_on_from(self, saved: "Run") -> None:
        self.losses, self.validations = saved.losses, saved.validations
        self.seconds, self.origin = saved.seconds, saved.origin
        if "masks" in self.settings and "masks" not in load_run(self.folder).settings:
            logging.getLogger("cracklib").warning(
                "The run in %s was started by a version that kept no record of the masks. If you "
                "have changed them since, train into another folder.",
                self.folder,
            )


def _both_models(trainer: Trainer) -> nn.Module:
    return nn.ModuleDict({"latest": trainer.model, "average": trainer.average})


def _restore_moments(optimizer: torch.optim.Optimizer, moments: dict[str, Tensor]) -> None:
    parameters = [p for group in optimizer.param_groups for p in group["params"]]
    state: dict[int, dict[str, Tensor]] = {}
    for key, value in moments.items():
        _, index, name = key.split(".")
        if name != "step":  # the fused optimiser walks raw memory, so it needs the weight's layout
            value = torch.empty_like(parameters[int(index)]).copy_(value)
        state.setdefault(int(index), {})[name] = value
    optimizer.load_state_dict({**optimizer.state_dict(), "state": state})


def load_run(folder: str | Path) -> Run:
    """The settings and the curves in a run's folder."""
    path = Path(folder) / RECORD
    try:
        record = dict(json.loads(path.read_bytes()))
        require_known_format(path, record.pop("format"))
        return Run(Path(folder), **record)
    except CracklibError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise CracklibError(f"{path} is not the record of a training run ({error}).") from None


def find_run_folder(parent: Path, settings: Settings) -> Path:
    """The folder in `parent` that holds this run, or else a new one that is named after it."""
    stated = {name: value for name, value in settings.items() if name not in DIGESTS}
    older = parent / run_name(stated)  # its name, if it was started without the digests
    if (older / RECORD).exists() and same_run(settings, load_run(older).settings):
        return older
    return parent / run_name(settings)


def _obstacle(folder: Path, settings: Settings) -> str | None:
    if (folder / RECORD).exists():
        recorded = load_run(folder)
        differing = differing_settings(settings, recorded.settings)
        # A run that failed at its first step has nothing to lose, and is about to be corrected.
        if not differing or not (recorded.step or any(folder.glob("*.safetensors"))):
            return None
        reasons = ", ".join(_IN_WORDS.get(name, name) for name in differing)
        return f"holds a run with other settings ({reasons})"
    in_use = folder.is_file() or any(folder.glob("[!.]*"))
    return "exists, and is not a training run" if in_use else None


@contextmanager
def claim_folder(out: Path, settings: Settings, numbered: bool) -> Iterator[Path]:
    """Hold `out` if it is new or this run's own. Else fail, or with `numbered` try out-2, out-3…"""
    for number in count(1):
        folder = out if number == 1 else out.with_name(f"{out.name}-{number}")
        obstacle = _obstacle(folder, settings)
        if obstacle is None:
            folder.mkdir(parents=True, exist_ok=True)
            try:
                held = FileLock(folder / LOCK).acquire(timeout=0)
            except Timeout:
                obstacle = "is being written by another training process"
            else:
                with held:
                    yield folder
                return
        if not numbered:
            raise CracklibError(f"{folder} {obstacle}. Choose another output folder.")
