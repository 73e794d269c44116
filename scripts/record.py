"""Score a finished run on test lists, and record it in data/results. With --ship, ship it too.

python -m scripts.record mixercseg-fast --run runs/default --ship --test deepcrack generated
python -m scripts.record hfr-mamba-tiny      (scores a shipped model again, as it was recorded)
"""

import argparse
from typing import Any

from cracklib import load_model, paths, runtime
from cracklib.data import load_dataset
from cracklib.models import Segmenter, save_model
from cracklib.studies import load_results
from cracklib.studies.results import save_result
from cracklib.training import evaluate, load_run
from scripts.scan_use import scan_use
from scripts.validate import validate

REQUEST = "DATASET[:SPLIT[:PROTOCOL[:SCALE]]]"


def score(
    model: Segmenter,
    dataset: str,
    split: str = "test",
    protocol: str = "strict",
    scale: str | float = 1,
) -> dict[str, Any]:
    """Scale 1 stands for `predict`'s own choice."""
    return {
        "dataset": dataset,
        "part": load_dataset(dataset).is_part,
        "split": split,
        "protocol": protocol,
        "scale": float(scale),
        "scores": evaluate(
            model, dataset, split, protocol, scale=None if float(scale) == 1 else float(scale)
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("--run", help="the run's folder")
    parser.add_argument("--test", nargs="+", default=[], metavar=REQUEST)
    parser.add_argument("--ship", action="store_true", help="store float16 weights in data/weights")
    parser.add_argument("--kinds", nargs="+", metavar="SPLIT", help="add scripts.validate's scores")
    parser.add_argument("--scan", action="store_true", help="add those of scripts.scan_use")
    options = parser.parse_args()
    runtime.tune_process()

    requests = [request.split(":") for request in options.test]
    if options.run:
        run, model = load_run(options.run), load_model(options.run)
        if run.step < run.steps:
            parser.error(f"{run} is not finished")
        result = {**run.summary(), "earlier": model.usage.runs[:-1]}
        if options.ship:
            save_model(model, paths.WEIGHTS / f"{options.name}.safetensors", half=True)
    else:
        result = load_results()[f"shipped/{options.name}"]
        keys = ("dataset", "split", "protocol", "scale")
        requests = requests or [[test[key] for key in keys] for test in result["tests"]]
    is_shipped = options.ship or not options.run
    if is_shipped:  # the scores are those of the rounded weights
        model = load_model(options.name)
    model.to(runtime.default_device())

    result["tests"] = [score(model, *request) for request in requests]
    print(*result["tests"], sep="\n")
    if options.kinds:
        result["kinds"] = {split: validate(model, split) for split in options.kinds}
    if options.scan:
        result["scan"] = scan_use(model, "test")
    folder = paths.RESULTS / ("shipped" if is_shipped else "runs")
    save_result(folder / f"{options.name}.json", result)


if __name__ == "__main__":
    main()
