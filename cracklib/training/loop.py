"""The training loop."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from accelerate.utils import broadcast_object_list
from tqdm.auto import tqdm

from cracklib.data import Dataset
from cracklib.errors import CracklibError
from cracklib.metrics import strict_scores
from cracklib.models import Segmenter, save_model
from cracklib.models.checkpoints import BEST
from cracklib.runtime.interrupts import Interrupted, interrupts_deferred
from cracklib.training.evaluation import probabilities
from cracklib.training.identity import same_run
from cracklib.training.origin import describe_origin
from cracklib.training.plan import Plan, plan_training
from cracklib.training.runs import START_AGAIN, Run, claim_folder, load_run
from cracklib.training.trainer import Trainer

SAVE_EVERY = 60  # seconds: the most that a crash can cost


def train(
    model: str | None = None,
    dataset: str | PathLike = "generated",
    preset: str = "smoke",
    *,
    out: str | PathLike,
    numbered: bool = False,
    callback: Callable[[Run], object] | None = None,
    progress: bool = True,
    **settings: Any,
) -> Run:
    """Train into the folder `out`, and keep the weights that do best on the validation list.

    An interrupt saves the step that was reached. The same call again resumes, and ends with the
    weights of an unbroken run.

    Args:
        model: a name that `build_model` knows. By default that of `init`, or "mixercseg-fast".
        dataset: a dataset's name, or a folder of photos and masks.
        preset: "smoke", "laptop", "study" or "paper".
        numbered: if `out` belongs to another run, use out-2, out-3… instead of failing.
        callback: called with the run after every step.
        settings: `seed`; `init`, trained weights to start from; `crack_value`, `photo` and
            `line_width`, as for `load_dataset`; and any option of the model, the `Recipe` or its
            `Augmentation`.
    """
    plan = plan_training(model, dataset, preset, **settings)
    return run_plan(plan, Path(out).expanduser(), numbered, callback, progress)


def run_plan(
    plan: Plan,
    out: Path,
    numbered: bool = False,
    callback: Callable[[Run], object] | None = None,
    progress: bool = True,
) -> Run:
    trainer = Trainer(plan)
    leads = trainer.processes.is_main_process  # only one process validates and writes
    with ExitStack() as stack:
        claim = claim_folder(out, plan.settings, numbered)
        [folder] = broadcast_object_list([stack.enter_context(claim) if leads else None])
        run = Run(folder, plan.settings, plan.steps)
        run.restore_state(trainer)
        trainer.processes.wait_for_everyone()
        if leads:
            _require_best(trainer, run)
            if run.step < run.steps:
                run.origin = describe_origin(trainer.device, trainer.processes.num_processes)
            run.write_record()
            if progress:
                _say_how_read(plan.dataset)
            _lead(trainer, run, callback, progress)
        else:
            while run.step < run.steps:
                run.losses.append(trainer.step(run.step))
        trainer.processes.wait_for_everyone()
    if leads and run.best["step"] == 0:
        logging.getLogger("cracklib").warning(
            "Nothing beat the starting weights (validation F1 %.3f), so those were kept. "
            "Try a lower learning_rate, more steps or more photos.",
            run.best["f1"],
        )
    return run


def _say_how_read(dataset: Dataset) -> None:
    """A user's folder can be understood in more than one way, so say which was taken."""
    for sentence in (dataset.how_labelled, dataset.how_split):
        if sentence:
            print(sentence, file=sys.stderr)


def _lead(
    trainer: Trainer, run: Run, callback: Callable[[Run], object] | None, progress: bool
) -> None:
    """Take the steps that are left, and validate and save on the way."""
    bar = tqdm(
        desc="Training", total=run.steps, initial=run.step, unit="step", mininterval=1,
        disable=not progress,
    )  # fmt: skip
    saved = time.monotonic()
    started = saved - run.seconds
    is_between_steps = True
    try:
        if _validate_if_due(trainer, run):  # the start, or one that an interrupt cut short
            run.save_state(trainer)
        while run.step < run.steps:
            with interrupts_deferred():
                is_between_steps = False
                run.losses.append(trainer.step(run.step))
                is_between_steps = True
            if validated := _validate_if_due(trainer, run):
                bar.set_postfix_str(f"validation F1 {run.validations[-1]['f1']:.3f}", refresh=False)
            run.seconds = time.monotonic() - started
            if validated or time.monotonic() > saved + SAVE_EVERY:
                run.save_state(trainer)
                saved = time.monotonic()
            bar.update()
            if callback:
                callback(run)
    except KeyboardInterrupt:
        if is_between_steps:  # a second interrupt may have left half of the weights updated
            with interrupts_deferred():
                run.save_state(trainer)
        raise Interrupted(
            f"Training was interrupted. Step {load_run(run.folder).step} of {run.steps} is saved "
            f"in {run.folder}. To go on, run the same command or cell again."
        ) from None
    finally:
        bar.close()


def _validate_if_due(trainer: Trainer, run: Run) -> bool:
    is_done = any(scores["step"] == run.step for scores in run.validations[-1:])
    if is_done or not trainer.plan.validates_at(run.step):
        return False
    with _candidate(trainer, run) as model:
        predicted = probabilities(model, trainer.plan.validation)
        scores = strict_scores(predicted, model.usage.threshold, shape_scores=False)
    with interrupts_deferred():
        run.validations.append({"step": run.step, **scores})
        if run.best["step"] == run.step:
            _keep_as_best(trainer, run)
    return True


@contextmanager
def _candidate(trainer: Trainer, run: Run) -> Iterator[Segmenter]:
    """The weights to judge. Before the first step they are the start, and are run as it was."""
    model = trainer.candidate()
    usage = model.usage
    if run.step == 0 and trainer.plan.start:
        model.usage = trainer.plan.start
    try:
        yield model
    finally:
        model.usage = usage


def _keep_as_best(trainer: Trainer, run: Run) -> None:
    with _candidate(trainer, run) as model:
        model.usage = model.usage.replace(runs=(*model.usage.runs, run.summary()))
        save_model(model, run.folder / BEST)


def _require_best(trainer: Trainer, run: Run) -> None:
    """A run that has been validated must still have its best weights, or be able to write them."""
    if not run.validations:
        return
    if (run.folder / BEST).exists():
        history = run.load_model().usage.runs
        if not history or not same_run(history[-1]["settings"], run.settings):
            raise CracklibError(f"{run.folder / BEST} is from another run. {START_AGAIN}")
    elif run.best["step"] == run.step:
        _keep_as_best(trainer, run)
    else:
        raise CracklibError(
            f"{run.folder / BEST} is missing, and with it the weights of step "
            f"{run.best['step']}, which were the best. {START_AGAIN}"
        )
