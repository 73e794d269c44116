"""A recorded run in words: its command, its cost and its scores."""

import json
import shlex
from dataclasses import asdict
from typing import Any

from cracklib.models import model_config
from cracklib.training import PRESETS, preset_recipe

Result = dict[str, Any]
SCORES = {
    "f1": "F1", "precision": "Precision", "recall": "Recall", "miou": "mIoU",
    "f1_tolerant": "F1, 2 px",
}  # fmt: skip


def _changes(settings: dict[str, Any], preset: str) -> list[str]:
    recipe = preset_recipe(preset, settings["model"])
    defaults = model_config(settings["model"]).model_dump() | asdict(recipe.augmentation)
    defaults = json.loads(json.dumps(defaults | recipe.model_dump(exclude={"augmentation"})))
    return [
        f"{key}={value if isinstance(value, str) else json.dumps(value, separators=(',', ':'))}"
        for key, value in (settings | settings["augmentation"]).items()
        if defaults.get(key, value) != value
    ]


def command(result: Result) -> str:
    """The `cracklib train` line for a result: the nearest preset, and what differs from it."""
    settings = result["settings"]
    preset = min(PRESETS[1:], key=lambda name: len(_changes(settings, name)))
    changes = _changes(settings, preset)
    words = ["cracklib", "train", "--model", settings["model"], "--dataset", settings["dataset"]]
    words += ["--preset", preset, "--seed", str(settings["seed"]), "--out", "runs/again"]
    return shlex.join(words + ["--set"] * bool(changes) + changes)


def budget(result: Result) -> str:
    settings = result["settings"]
    side = settings["crop"] or settings["resize"]
    return f"{result['steps']:,} × {settings['batch_size']} × {side}²"


def cost(result: Result) -> str:
    origin = result["origin"]
    return (
        f"{result['seconds'] / 60:.1f} minutes on {origin['hardware']}; commit {origin['commit']}"
    )


def datasets(result: Result) -> list[str]:
    return [result["settings"]["dataset"], *result["settings"]["mix"]]


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def score_cells(test: Result) -> list[str]:
    return [f"{test['scores'][key]:.4f}" if key in test["scores"] else "" for key in SCORES]


def marked_share(test: Result) -> str:
    """On pictures without a crack, every marked pixel is a mistake."""
    return f"{1 - test['scores']['accuracy']:.3%}"
