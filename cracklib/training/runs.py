"""A run's folder: whose it is, and the state from which it resumes."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout
from torch import nn

from cracklib.errors import CracklibError
from cracklib.files import write_atomically
from cracklib.models import Segmenter, load_model
from cracklib.models.checkpoints import FORMAT, read_tensors, require_known_format, write_tensors
from cracklib.training.identity import differing_settings

RECORD, STATE, LOCK = "run.json", "resume.safetensors", ".lock"


@dataclass
class Run:
    """What `train` returns, and what its callback sees on the way."""

    folder: Path
    settings: dict[str, Any]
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
        return f"Run({self.folder}, step {self.step} of {self.steps}{best})"

    def _record(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "folder"}

    def write_record(self) -> None:
        text = json.dumps({"format": FORMAT, **self._record()})
        write_atomically(self.folder / RECORD, text.encode())

    def save_state(self, models: nn.Module, optimizer: torch.optim.Optimizer) -> None:
        """Weights, optimiser and progress in one file, so that they cannot fall out of step."""
        moments = {
            f"optimizer.{index}.{name}": value
            for index, state in optimizer.state_dict()["state"].items()
            for name, value in state.items()
        }
        write_tensors(self.folder / STATE, models.state_dict() | moments, {"run": self._record()})
        self.write_record()

    def restore_state(self, models: nn.Module, optimizer: torch.optim.Optimizer) -> None:
        if not (self.folder / STATE).exists():
            return
        tensors, header = read_tensors(self.folder / STATE)
        vars(self).update(header["run"])
        models.load_state_dict({name: tensors.pop(name) for name in models.state_dict()})
        parameters = [p for group in optimizer.param_groups for p in group["params"]]
        state: dict[int, dict[str, torch.Tensor]] = {}
        for key, value in tensors.items():
            _, index, name = key.split(".")
            # The fused optimiser walks raw memory, so a moment needs its weight's layout.
            like = parameters[int(index)]
            value = torch.empty_like(like).copy_(value) if name != "step" else value
            state.setdefault(int(index), {})[name] = value
        optimizer.load_state_dict({**optimizer.state_dict(), "state": state})


def load_run(folder: str | Path) -> Run:
    """The settings and the curves in a run's folder."""
    path = Path(folder) / RECORD
    try:
        record = json.loads(path.read_bytes())
        require_known_format(path, record.pop("format"))
        return Run(Path(folder), **record)
    except (OSError, json.JSONDecodeError, KeyError, TypeError) as error:
        raise CracklibError(f"{path} is not the record of a training run ({error}).") from None


def _obstacle(folder: Path, settings: dict[str, Any]) -> str | None:
    if (folder / RECORD).exists():
        differing = differing_settings(settings, load_run(folder).settings)
        return f"holds a run with other settings ({', '.join(differing)})" if differing else None
    in_use = folder.is_file() or any(folder.glob("[!.]*"))
    return "exists, and is not a training run" if in_use else None


@contextmanager
def claim_folder(out: Path, settings: dict[str, Any], numbered: bool) -> Iterator[Path]:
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
