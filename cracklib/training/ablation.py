"""Running a study: every row, for every seed, at one budget."""

from os import PathLike
from pathlib import Path
from statistics import mean, stdev
from typing import Any

from cracklib.errors import CracklibError, unknown
from cracklib.inference import default_device
from cracklib.training.evaluation import both_protocols
from cracklib.training.loop import run_plan
from cracklib.training.plan import Plan, plan_training
from cracklib.training.results import load_results, save_result
from cracklib.training.studies import STUDIES

Results = dict[str, list[dict[str, Any]]]  # for each row, one result for each seed


def ablate(
    study: str,
    preset: str = "smoke",
    *,
    out: str | PathLike,
    dataset: str | PathLike | None = None,
    seeds: int | None = None,
    progress: bool = True,
    **settings: Any,
) -> Results:
    """Train and score each row of a study in `STUDIES`. `settings` apply to every row.

    A run is named by a digest of its settings. So the same call resumes, and a row that several
    studies share is trained once: give them the same `out`.
    """
    if study not in STUDIES:
        raise unknown("study", study, STUDIES)
    design, folder = STUDIES[study], Path(out).expanduser()
    if clash := settings.keys() & {
        "seed",
        *(k for row in design.rows.values() for k in row.settings),
    }:
        raise CracklibError(f"The study {study} varies {clash.pop()} itself.")
    if seeds is not None and seeds < 1:
        raise CracklibError(f"seeds is how many to run, at least 1, not {seeds}.")
    model = design.model.removesuffix("-tiny") if preset == "paper" else design.model
    results, finished = Results(), load_results(folder / "results")
    for seed in range(seeds or design.seeds):  # outermost, so that a whole table comes early
        for label, row in design.rows.items():
            plan = plan_training(
                model, dataset or design.dataset, preset, seed, **settings, **row.settings
            )
            key = f"{plan.name}-{design.split}"
            if key not in finished:
                finished[key] = run_row(plan, design.split, folder / "runs" / plan.name, progress)
                save_result(folder / "results" / f"{key}.json", finished[key])
            results.setdefault(label, []).append(finished[key])
    return results


def run_row(plan: Plan, split: str, folder: Path, progress: bool = True) -> dict[str, Any]:
    """Train, and score the chosen weights on one list."""
    samples = plan.dataset.split(split)  # an empty list should fail before the training
    run = run_plan(plan, folder, progress=progress)
    scores = both_protocols(run.load_model().to(default_device()), samples, split)
    return {**run.summary(), "split": split, "scores": scores}


def study_table(study: str, results: Results) -> str:
    """Markdown: each row's mean over its seeds, with their standard deviation."""

    def spread(values: list[float]) -> str:
        return f"{mean(values):.4f}" + (f" ± {stdev(values):.4f}" if len(values) > 1 else "")

    design = STUDIES[study]
    lines = [
        f"{study}, on the {design.split} list ({design.source})\n",
        "| Row | Seeds | strict F1 | strict IoU | paper mIoU | Published |",
        "|---|---|---|---|---|---|",
    ]
    for label, runs in results.items():
        columns = [("strict", "f1"), ("strict", "iou"), ("paper", "miou")]
        cells = [
            spread([run["scores"][protocol][key] for run in runs]) for protocol, key in columns
        ]
        published = design.rows[label].published or ""
        lines.append(f"| {label} | {len(runs)} | {' | '.join(cells)} | {published} |")
    return "\n".join(lines)
