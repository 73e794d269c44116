"""Changing a part of a trained network: putting a learner's code in, or taking the memory out."""

import copy
from collections.abc import Callable

import numpy as np
from torch import nn

from cracklib.blocks import SS2D, StatelessScan
from cracklib.course.exercises import Answer, Exercise, Verdict
from cracklib.inference import predict
from cracklib.models import Segmenter
from cracklib.viz.pictures import show_pictures


def try_in_network(
    exercise: Exercise,
    answer: Answer,
    install: Callable[[Segmenter, Answer], object],
    model: Segmenter,
    image: np.ndarray,
) -> Verdict:
    """Show the mask of a copy of `model` that `install(copy, answer)` has changed, beside ours.

    Until the exercise is tried, its solution stands in. A wrong answer is shown as it is, since
    what it does to the mask is worth seeing.
    """
    verdict = exercise.check(answer)
    tried = verdict.status != "Not tried"
    changed, calls = copy.deepcopy(model), 0

    def counted(*arguments: object, **options: object) -> object:
        nonlocal calls
        calls += 1
        return (answer if tried else exercise.solution)(*arguments, **options)

    install(changed, counted)
    try:
        theirs = predict(changed, image).mask
    except Exception as error:
        if not tried:
            raise
        reason = f"Inside the network it raised {type(error).__name__}: {error}"
        return Verdict(verdict.exercise, "Not yet", reason) if verdict else verdict
    assert calls, "`install` left the answer out of the network"
    ours = predict(model, image).mask
    title = "with your code" if tried else "with the solution (until you try)"
    differing = f"{np.count_nonzero(ours != theirs)} pixels differ"
    show_pictures({"photo": image, "our network": ours, title: theirs, differing: ours != theirs})
    return verdict


def without_memory[Network: nn.Module](network: Network) -> Network:
    """A copy with the same weights, in which every scan gives only its shortcut, D·u."""
    twin = copy.deepcopy(network)
    for block in [module for module in twin.modules() if isinstance(module, SS2D)]:
        block.scan = StatelessScan()
    return twin
