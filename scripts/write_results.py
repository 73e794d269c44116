"""Write docs/results.md and the model cards from data/results: python -m scripts.write_results"""

import json
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cracklib import paths
from cracklib.data.catalogue import CATALOGUE
from cracklib.models import model_config
from cracklib.training import load_results, preset_recipe

ROOT = Path(__file__).parents[1]
Result = dict[str, Any]

INTRODUCTION = """# Results

Generated from `data/results/` by `python -m scripts.write_results`. Every evaluation of these runs
on a test list is here. Each is one seed, with the checkpoint chosen on the validation list and no
test-time augmentation. [Metrics](metrics.md) defines the scores.

Only parts of some sets were at hand: 60 of CrackForest's 118 photos, 250 crops of Crack500, 76 of
GAPS384, 30 of CrackTree200 and 50 crack-free walls.

None of the ablation studies has a recorded result yet, and the papers' networks have not been
trained with the `paper` preset. So nothing here confirms or contradicts either paper.
"""
FAILURES = """Grooves, joints and dark stains can be marked as cracks, and faint hairlines can be
missed. A mask follows the widths of the training labels, which are no measurement. Do not use it
to judge whether a structure is safe.
"""


def command(result: Result) -> str:
    """The `cracklib train` line for a result: the laptop preset, and whatever differs from it."""
    settings = result["settings"] | result["settings"]["augmentation"]
    model, recipe = settings["model"], preset_recipe("laptop", settings["model"])
    defaults = model_config(model).model_dump() | recipe.model_dump(exclude={"augmentation"})
    defaults = json.loads(json.dumps(defaults | asdict(recipe.augmentation)))
    changes = [
        f"{key}={value if isinstance(value, str) else json.dumps(value, separators=(',', ':'))}"
        for key, value in settings.items()
        if defaults.get(key, value) != value
    ]
    words = ["cracklib", "train", "--model", model, "--dataset", settings["dataset"]]
    words += ["--preset", "laptop", "--seed", str(settings["seed"]), "--out", "runs/again"]
    return shlex.join(words + ["--set"] * bool(changes) + changes)


def cost(result: Result) -> str:
    settings, origin = result["settings"], result["origin"]
    return (
        f"{result['steps']:,} steps of {settings['batch_size']} × {settings['crop']}², in "
        f"{result['seconds'] / 60:.0f} minutes; threads: {origin['threads']}; {origin['hardware']}"
    )


def datasets(result: Result) -> list[str]:
    return [result["settings"]["dataset"], *result["settings"]["mix"]]


def score_table(result: Result) -> str:
    lines = [
        "| Dataset | List | Protocol | Pictures | F1 | Precision | Recall | mIoU | F1, 2 px |",
        "|---|---|---|---|---|---|---|---|---|",
    ]
    notes = []
    for test in result["tests"]:
        scores, name = test["scores"], test["dataset"] + " (a part)" * test["part"]
        if test["dataset"] == "walls":
            notes.append(
                f"\nOn {scores['pictures']} unseen crack-free walls it marks "
                f"{1 - scores['accuracy']:.3%} of the pixels."
            )
            continue
        keys = ("f1", "precision", "recall", "miou", "f1_tolerant")
        cells = [name, test["split"], test["protocol"], str(scores["pictures"])]
        cells += [f"{scores[key]:.3f}" if key in scores else "" for key in keys]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines + notes)


def card(name: str, result: Result) -> str:
    terms = "\n".join(
        f"| `{each}` | {CATALOGUE[each].terms if each in CATALOGUE else 'MIT'} |"
        for each in datasets(result)
    )
    return f"""# {name}

A `{result["settings"]["model"]}` network in float16: `cracklib.load_model("{name}")`.

## Data and terms

Trained on the training lists below, with every choice made on validation lists. **The weights
carry these terms**, not the code's MIT licence. Crack500, GAPS384, CrackTree200 and the walls,
where listed, were only the [parts](../../docs/results.md) that were at hand.

| Dataset | Terms |
|---|---|
{terms}

## Training

```sh
{command(result)}
```

{cost(result)}; commit {result["origin"]["commit"]}.

## Scores

`cracklib evaluate --model {name} --dataset DATASET --split LIST` gives each row.
The score on generated pictures says only that the lessons work offline.

{score_table(result)}

## Failures

{FAILURES}"""


def pages() -> dict[Path, str]:
    cards, sections = {}, [INTRODUCTION]
    for key, result in sorted(
        load_results().items(), key=lambda item: not item[0].startswith("shipped")
    ):
        kind, name = key.split("/")
        title = name
        if kind == "shipped":
            cards[paths.WEIGHTS / f"{name}.md"] = card(name, result)
            title = f"[{name}](../data/weights/{name}.md), shipped"
        real = result | {
            "tests": [test for test in result["tests"] if test["dataset"] != "generated"]
        }
        how = "" if kind == "shipped" else f"```sh\n{command(result)}\n```\n\n"
        sections.append(
            f"## {title}\n\nTrained on {', '.join(datasets(result))}: {cost(result)}.\n\n"
            f"{how}{score_table(real)}\n"
        )
    return {ROOT / "docs" / "results.md": "\n".join(sections), **cards}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
