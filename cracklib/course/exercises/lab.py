"""Lesson 13: steadier masks, blended weights, and measurements."""

import math
from collections.abc import Callable

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from cracklib.course.exercises import Answer, Exercise, require
from cracklib.course.exercises.number_checks import as_number, same_number

Weights = dict[str, Tensor]
Point = tuple[float, float]


def average_over_turns(
    segment: Callable[[np.ndarray], np.ndarray], image: np.ndarray
) -> np.ndarray:
    maps = [np.rot90(segment(np.rot90(image, turns)), -turns) for turns in range(4)]
    return np.mean(maps, axis=0)


def _examine_turns(answer: Answer) -> str:
    def segment(image: np.ndarray) -> np.ndarray:  # like a scan, it depends on the direction
        return image[..., 0].cumsum(axis=1) / (255 * image.shape[1])

    for shape in ((6, 6, 3), (5, 8, 3)):
        image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
        result, right = answer(segment, image), average_over_turns(segment, image)
        require(np.shape(result) == shape[:2], "Return one map (H, W): average over axis 0 only.")
        require(not np.allclose(result, 4 * right), "That is the sum of the maps. Take their mean.")
        require(
            not np.allclose(result, segment(image)),
            "That is the plain prediction. Turn the picture before you call `segment`.",
        )
        require(
            np.allclose(result, right, atol=1e-5),
            "The maps do not line up. Use 0, 1, 2 and 3 quarter turns, and turn each map back.",
        )
    return "Right on a square picture and on an oblong one."


def drop_specks(mask: np.ndarray, smallest: int) -> np.ndarray:
    pieces, _ = ndimage.label(mask, structure=np.ones((3, 3)))
    sizes = np.bincount(pieces.ravel())
    return mask & (sizes[pieces] >= smallest)


def _examine_specks(answer: Answer) -> str:
    hairline, block, speck = np.zeros((3, 12, 16), bool)
    hairline[range(9), range(9)] = block[1:3, 10:13] = speck[9:11, 13:15] = True
    mask = hairline | block | speck
    given = mask.copy()
    result = np.asarray(answer(given, 6))
    require(result.shape == mask.shape and result.dtype == bool, "Return a boolean mask (H, W).")
    require((given == mask).all(), "You changed the caller's mask. Make a new one.")
    require(not result[~mask].any(), "Piece 0 is the background. It must stay False.")
    require(result[hairline].all(), "A diagonal hairline is lost. Corners count as touching.")
    require(result[block].all(), "A piece of exactly `smallest` pixels should stay.")
    require(not result[speck].any(), "A speck of 4 pixels is still there, with smallest = 6.")
    require(
        np.array_equal(answer(mask.copy(), 7), hairline),
        "With smallest = 7, only the piece of 9 pixels should stay.",
    )
    return "The specks go, and the diagonal hairline stays."


def blend_weights(old: Weights, new: Weights, share: float) -> Weights:
    return {
        name: torch.lerp(old[name], value, share) if value.is_floating_point() else value
        for name, value in new.items()
    }


def _examine_blend(answer: Answer) -> str:
    def weights(start: float, batches: int) -> Weights:
        return {"weight": torch.arange(3.0) + start, "batches": torch.tensor(batches)}

    for share in (0.25, 0.9):
        old, new = weights(1, 100), weights(5, 131)
        result = answer(old, new, share)
        require(
            isinstance(result, dict) and result.keys() == new.keys(),
            "Return a dictionary with every name of `new`, the counters included.",
        )
        require(
            old["weight"][0] == 1 and new["weight"][0] == 5,
            "You changed the given tensors, which are a live network's. Make new ones.",
        )
        blended, right = result["weight"], blend_weights(old, new, share)["weight"]
        require(
            not torch.allclose(blended, torch.lerp(new["weight"], old["weight"], share)),
            "That is backwards: `share` is the share of the new weights.",
        )
        require(torch.allclose(blended, right), "Each weight is (1 − share) · old + share · new.")
        require(result["batches"] == 131, "Integer tensors are counters. Take them from `new`.")
    return "The weights are blended, the counter is copied, and both networks are untouched."


def length_in_strides(points: np.ndarray, stride: int) -> float:
    corners = np.vstack([points[::stride], points[-1]])
    return np.linalg.norm(np.diff(corners, axis=0), axis=1).sum()


def _examine_strides(answer: Answer) -> str:
    x = np.arange(24)
    points = np.stack([np.rint(6 * np.sin(x / 7)).astype(int), x], axis=1)
    for stride in (5, 4, 1):
        length, right = as_number(answer(points, stride)), length_in_strides(points, stride)
        slips = {
            "You drop the last stretch. End at the last point, wherever the strides stop.": (
                length_in_strides(points[::stride], 1)
            ),
            "That is the whole staircase. Keep only every `stride`-th point.": (
                length_in_strides(points, 1)
            ),
            "That is the straight line from end to end. Add up the strides.": (
                math.dist(points[0], points[-1])
            ),
        }
        for advice, slip in slips.items():
            require(same_number(length, right) or not same_number(length, slip), advice)
        require(
            same_number(length, right),
            f"With stride {stride} you get {length:.2f}, not {right:.2f}. A stride is "
            "√(dy² + dx²) long.",
        )
    return "Right on a bent line, with three different strides."


def scale_from_ruler(first: Point, second: Point, millimetres: float) -> float:
    return millimetres / math.dist(first, second)


def _examine_ruler(answer: Answer) -> str:
    for ruler in (((10, 20), (130, 180), 50), ((300, 40), (250, 160), 85.6)):
        scale, right = as_number(answer(*ruler)), scale_from_ruler(*ruler)
        require(not same_number(scale, 1 / right), "That is pixels per millimetre. Turn it over.")
        require(
            same_number(scale, right),
            f"You get {scale:.4f}, not {right:.4f}. The ruler may lie at a slant: use y and x.",
        )
    return "Right for two rulers that lie at a slant."


turns = Exercise(average_over_turns, _examine_turns)
specks = Exercise(drop_specks, _examine_specks)
blend = Exercise(blend_weights, _examine_blend)
strides = Exercise(length_in_strides, _examine_strides)
ruler = Exercise(scale_from_ruler, _examine_ruler)
