"""What each command does. Each imports what it needs, so that `--help` does not wait for torch."""

import atexit
import gc
import json
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cracklib
from cracklib.errors import CracklibError

if TYPE_CHECKING:
    from cracklib.inference import Outcome
    from cracklib.models import Segmenter


def lab(folder: Path, port: int, browser: bool) -> None:
    """Open your own copy of the course in JupyterLab."""
    from cracklib.course.lab import open_lab

    open_lab(folder, port, browser)


def run(
    lessons: list[str], parameters: list[tuple[str, Any]], out: Path, timeout: float | None
) -> None:
    """Execute lessons without a browser."""
    from cracklib.course.runner import run_lessons

    run_lessons(lessons, {str(name): value for name, value in parameters}, out, timeout)


def predict(model: str | None, out: Path, **arguments: Any) -> int:
    """Save a crack mask and an overlay for each picture, and if asked a table of its cracks."""
    from tqdm import tqdm

    statuses: dict[Path, str] = {}

    def report(outcome: "Outcome") -> None:
        if outcome.message:
            tqdm.write(f"cracklib: {outcome.message}", sys.stderr)
        if statuses.get(outcome.path) != "failed":  # as a file has if any of its pages has
            statuses[outcome.path] = outcome.status
        if outcome.status != "skipped":
            _collect_only_new_garbage()

    # Importing torch and Numba makes a great many objects that live as long as the process.
    # Searching them for garbage, then and at the exit, would cost about a second.
    gc.disable()
    try:
        network = _load(model)
        cracklib.models.fold_norms(network)
        cracklib.inference.predict_files(network, out=out, report=report, **arguments)
    finally:
        _collect_only_new_garbage()
    counts = Counter(statuses.values())
    summary = f"{counts['done']} done, {counts['failed']} failed, {counts['skipped']} skipped"
    print(f"Files: {summary}. The results are in {out}")
    return 1 if counts["failed"] else 0


def export(model: str | None, size: tuple[int, int], out: Path) -> None:
    """Write a trained model as an ONNX file, and check it against torch."""
    print(cracklib.models.export_onnx(_load(model).cpu(), out, size))


def train(settings: list[tuple[str, Any]], **arguments: Any) -> None:
    """Train a network. The same command again resumes."""
    cracklib.runtime.tune_process()
    if ":" in (arguments["model"] or ""):
        arguments["model"] = cracklib.models.import_model(arguments["model"])
    result = cracklib.train(**_with_settings(arguments, settings))
    if os.environ.get("RANK", "0") == "0":  # of several processes, only the first validates
        best = result.best
        print(f"Best validation F1 {best['f1']:.3f}, at step {best['step']} of {result.steps}.")
        name = result.settings["model"]
        own = f" --network {name}" if ":" in name else ""
        print(f"Use it with --model {result.folder}{own}")


def ablate(settings: list[tuple[str, Any]], **arguments: Any) -> None:
    """Run an ablation study. Finished runs are reused, and several processes share the work."""
    cracklib.runtime.tune_process()
    results = cracklib.studies.ablate(**_with_settings(arguments, settings))
    print(cracklib.studies.study_table(arguments["study"], results))


def evaluate(model: str | None, as_json: bool, **arguments: Any) -> None:
    """Score a trained model on a dataset."""
    _report(lambda: cracklib.training.evaluate(_load(model), **arguments, progress=True), as_json)


def score(as_json: bool, **arguments: Any) -> None:
    """Score saved predictions against saved masks."""
    _report(lambda: cracklib.metrics.score_folders(**arguments), as_json)


def list_datasets() -> None:
    """List the named datasets, and how much of each is on disk."""
    print(cracklib.data.describe_datasets())


def fetch_dataset(name: str) -> None:
    """Show a dataset's terms, and download it."""
    print(cracklib.data.fetch(name))


def check_dataset(dataset: str, sheet: Path | None, **reading: Any) -> None:
    """Read every photo and mask, and report what would spoil a training run."""
    if sheet and sheet.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        raise CracklibError(f"The contact sheet is a .jpg or a .png, which {sheet} is not.")
    report = cracklib.data.check_dataset(dataset, **reading)
    print(report)
    # Not the current folder: that may be the dataset, where it would be a photo without a mask.
    sheet = sheet or Path(tempfile.mkdtemp(prefix="cracklib-"), "contact-sheet.jpg")
    report.contact_sheet().save(sheet)
    print(f"Contact sheet: {sheet}")
    if report.problems:
        raise CracklibError(f"Put the problems right before training on {dataset}.")


def solutions(folder: Path) -> None:
    """Write the course with every exercise solved."""
    from cracklib.course.teaching import write_solutions

    print(f"Wrote {len(write_solutions(folder))} notebooks to {folder}. None was replaced.")


def slides(lessons: list[str], out: Path) -> None:
    """Write lessons as slides, each in one HTML file."""
    from cracklib.course.slides import write_slides

    for deck in write_slides(lessons, out):
        print(f"Open {deck}")


def report(hand_ins: list[Path], run: bool, csv: Path | None) -> None:
    """Show in one table which exercises each learner's notebook passes."""
    from cracklib.course.reports import print_report

    print_report(hand_ins, run, csv)


def doctor() -> None:
    """Show what works on this machine, and why the rest does not."""
    from cracklib.doctor import diagnose

    for line in diagnose():
        print(line, flush=True)


def import_networks(networks: list[str]) -> None:
    for network in networks:
        cracklib.models.import_model(network)


def _with_settings(arguments: dict[str, Any], settings: list[tuple[str, Any]]) -> dict[str, Any]:
    for key in dict(settings).keys() & {*arguments, "model", "numbered", "callback", "progress"}:
        raise CracklibError(f"{key} is not for --set. See the command's --help.")
    return arguments | dict(settings)


def _collect_only_new_garbage() -> None:
    if not gc.isenabled():
        gc.freeze()
        gc.enable()
        if "triton" in sys.modules:  # it reports as leaks whatever is not collected at the exit
            atexit.register(gc.unfreeze)


def _load(model: str | None) -> "Segmenter":
    cracklib.runtime.tune_process()
    network = cracklib.load_model() if model is None else cracklib.load_model(model)
    return network.to(cracklib.runtime.default_device())


def _report(compute: Callable[[], dict[str, float]], as_json: bool) -> None:
    with redirect_stdout(sys.stderr):  # whatever a library prints must not end up in the JSON
        scores = compute()
    rows = (f"{name:15} {round(value, 4):g}" for name, value in scores.items())
    print(json.dumps(scores) if as_json else "\n".join(rows))
