"""Lesson 11: a loss, a schedule and a score."""

import math

import numpy as np
import torch
from torch import Tensor

from cracklib.course.exercises import Answer, Exercise, require
from cracklib.course.exercises.number_checks import as_number, same_number

Pairs = list[tuple[np.ndarray, np.ndarray]]


def tversky_loss(logits: Tensor, masks: Tensor, beta: float) -> Tensor:
    p = logits.sigmoid()
    found = (p * masks).sum()
    false_alarms = (p * (1 - masks)).sum()
    missed = ((1 - p) * masks).sum()
    return 1 - (found + 0.5) / (found + (1 - beta) * false_alarms + beta * missed + 0.5)


def _examine_tversky(answer: Answer) -> str:
    logits = torch.linspace(-3, 2, 24).reshape(2, 1, 3, 4).requires_grad_()
    masks = (torch.arange(24) % 5 == 1).float().reshape(2, 1, 3, 4)
    for beta in (0.8, 0.3):
        loss, right = answer(logits, masks, beta), tversky_loss(logits, masks, beta)
        slips = {
            "β weighs the missed pixels, and 1 − β the false alarms. You have them swapped.": (
                tversky_loss(logits, masks, 1 - beta)
            ),
            "That is the score, which grows as the mask improves. Return 1 minus it.": 1 - right,
        }
        for advice, slip in slips.items():
            require(not same_number(loss, slip), advice)
        require(
            getattr(loss, "requires_grad", False),
            "No gradient reaches the logits. Count with probabilities: no threshold, no .item().",
        )
        require(
            same_number(loss, right),
            f"With β = {beta} you get {as_number(loss):.4f}, not {right:.4f}. Take the sigmoid, "
            "sum over the whole batch, and add 0.5 above and below the line.",
        )
        require(
            torch.autograd.grad(loss - right, logits)[0].abs().max() < 1e-6,
            "The value is right but the gradient is not. Is one of the three counts detached?",
        )
    return "The value and the gradient are right for β = 0.8 and β = 0.3."


def polynomial_rate(step: int, steps: int, peak: float) -> float:
    return peak * (1 - step / steps) ** 0.9


def _examine_polynomial(answer: Answer) -> str:
    for steps, peak in ((10, 0.5), (250, 3e-3)):
        first = as_number(answer(0, steps, peak))
        require(
            same_number(first, peak), f"Step 0 should get the peak rate, {peak}, not {first:.4g}."
        )
        for step in range(1, steps):
            rate, right = as_number(answer(step, steps, peak)), polynomial_rate(step, steps, peak)
            require(
                not same_number(rate, peak * (1 - (step / steps) ** 0.9)),
                "The power belongs on the share of the run that is left, not the share done.",
            )
            require(
                not same_number(rate, peak * (1 - step / steps)),
                "That is a straight line. Raise the share that is left to the power 0.9.",
            )
            require(
                same_number(rate, right), f"Step {step} of {steps}: {rate:.4g}, not {right:.4g}."
            )
    return "Every step of two runs gets the right rate."


def pooled_f1(pairs: Pairs) -> float:
    found = marked = labelled = 0
    for probability, mask in pairs:
        predicted = probability > 0.5
        found += int((predicted & mask).sum())
        marked += int(predicted.sum())
        labelled += int(mask.sum())
    return 2 * found / (marked + labelled) if marked + labelled else 1.0


def _examine_pooled(answer: Answer) -> str:
    rng = np.random.default_rng(0)
    masks = [rng.random(shape) < 0.3 for shape in ((4, 5), (12, 9), (6, 6))]
    pairs = [(0.7 * rng.random(mask.shape) + 0.2 * mask, mask) for mask in masks]
    each, right = [pooled_f1([pair]) for pair in pairs], pooled_f1(pairs)
    score = as_number(answer(pairs))
    require(
        not same_number(score, np.mean(each)),
        "That is the mean of each picture's F1. Add up the counts first, then divide once.",
    )
    require(not same_number(score, each[-1]), "Only the last picture counts. Add to your totals.")
    require(
        not same_number(score, right / (2 - right)), "That is IoU. F1 counts found pixels twice."
    )
    require(same_number(score, right), f"You get {score:.4f}, not {right:.4f}. Do you cut at 0.5?")
    try:
        with np.errstate(all="ignore"):
            blank = answer([(np.zeros((3, 3)), np.zeros((3, 3), bool))])
    except ZeroDivisionError:
        blank = math.nan
    require(same_number(blank, 1), "Nearly. With nothing labelled and nothing marked, return 1.")
    return "Right on three pictures of different sizes, and on a wall with no crack."


tversky = Exercise(tversky_loss, _examine_tversky)
polynomial = Exercise(polynomial_rate, _examine_polynomial)
pooled = Exercise(pooled_f1, _examine_pooled)
