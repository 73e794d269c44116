"""A recorded run in words: its commands, its budget and its scores."""

import json
import shlex
from typing import Any

from cracklib.training import PRESETS, preset_recipe
from cracklib.training.identity import changed_options

Result = dict[str, Any]
SCORES = {
    "f1": "F1", "precision": "Precision", "recall": "Recall", "miou": "mIoU",
    "f1_tolerant": "F1, 2 px",
}  # fmt: skip


def _changes(settings: dict[str, Any], preset: str) -> list[str]:
    changed = changed_options(settings, preset_recipe(preset, settings["model"]))
    return [
        f"{key}={value if isinstance(value, str) else json.dumps(value, separators=(',', ':'))}"
        for key, value in changed.items()
    ]


def stages(result: Result) -> list[Result]:
    """The runs behind the weights, oldest first."""
    return [*result.get("earlier", ()), result]


def commands(result: Result, name: str) -> str:
    """A `cracklib train` command for each stage: the nearest preset, and what differs from it."""
    runs, lines = stages(result), []
    folders = [*(f"runs/stage-{number}" for number in range(1, len(runs))), f"runs/{name}"]
    for run, start, folder in zip(runs, [None, *folders], folders, strict=False):
        settings, origin = run["settings"], run["origin"]
        by_preset = {each: _changes(settings, each) for each in PRESETS if each != "smoke"}
        preset, changes = min(by_preset.items(), key=lambda item: len(item[1]))
        words = ["cracklib", "train", "--model", settings["model"], "--preset", preset]
        words += ["--dataset", settings["dataset"], "--seed", str(settings["seed"])]
        words += ["--init", start, "--out", folder] if start else ["--out", folder]
        words += ["--set", *changes] if changes else []
        cost = f"{run['seconds'] / 60:.0f} minutes on {origin['hardware']}"
        cost += f"; threads: {origin['threads']}"
        kept = f"weights of step {run['validation']['step']:,}"
        lines += [f"# {cost}; {kept}; commit {origin['commit']}", shlex.join(words)]
    return "\n".join(lines)


def budget(result: Result) -> str:
    def one(steps: int, settings: dict[str, Any]) -> str:
        size = f"{settings['crop'] or settings['resize']}²"
        if last := settings.get("last_crop"):
            size += f" to {last}²"
        return f"{steps:,} × {settings['batch_size']} × {size}"

    return ", then ".join(one(run["steps"], run["settings"]) for run in stages(result))


def datasets(result: Result) -> list[str]:
    used = (run["settings"] for run in stages(result))
    return list(dict.fromkeys(name for each in used for name in (each["dataset"], *each["mix"])))


def score_cells(test: Result) -> list[str]:
    return [f"{test['scores'][key]:.4f}" if key in test["scores"] else "" for key in SCORES]
