import math
from itertools import pairwise

import numpy as np
from scipy import ndimage
from skimage.measure import label, regionprops

from cracklib.course.exercises.lab import blend_weights, drop_specks, length_in_strides


def turned(segment, image, back):
    return [np.rot90(segment(np.rot90(image, k)), back * k) for k in (1, 2, 3, 4)]


def large_regions(mask, smallest, connectivity=2):
    pieces = label(mask, connectivity=connectivity)
    return np.isin(pieces, [r.label for r in regionprops(pieces) if r.area >= smallest])


def with_background(mask, smallest):
    pieces, _ = ndimage.label(mask, np.ones((3, 3)))
    return np.bincount(pieces.ravel())[pieces] >= smallest


def blend_in_place(old, new, share):
    old["weight"].lerp_(new["weight"], share)
    return old


OTHER_WAYS = {
    "average_over_turns": lambda segment, image: sum(turned(segment, image, 3)) / 4,
    "drop_specks": large_regions,
    "blend_weights": lambda old, new, share: (
        new | {k: v + share * (new[k] - v) for k, v in old.items() if v.is_floating_point()}
    ),
    "length_in_strides": lambda points, stride: sum(
        math.dist(points[i], points[j]) for i, j in pairwise([*range(0, len(points), stride), -1])
    ),
    "scale_from_ruler": lambda a, b, mm: mm / np.hypot(*np.subtract(a, b)),
}
MISTAKES = {
    "average_over_turns": {
        "turn each map back": lambda segment, image: np.mean(turned(segment, image, 1), axis=0),
        "Take their mean": lambda segment, image: sum(turned(segment, image, -1)),
        "axis 0": lambda segment, image: np.mean(turned(segment, image, -1)),
    },
    "drop_specks": {
        "diagonal hairline": lambda mask, smallest: large_regions(mask, smallest, 1),
        "exactly": lambda mask, smallest: drop_specks(mask, smallest + 1),
        "background": with_background,
    },
    "blend_weights": {
        "backwards": lambda old, new, share: blend_weights(old, new, 1 - share),
        "counters": lambda old, new, s: {k: (1 - s) * old[k] + s * new[k] for k in new},
        "changed the given": blend_in_place,
    },
    "length_in_strides": {
        "last stretch": lambda points, stride: length_in_strides(points[::stride], 1),
        "staircase": lambda points, stride: length_in_strides(points, 1),
        "√": lambda points, stride: abs(np.diff(points[::stride], axis=0)).sum(),
    },
    "scale_from_ruler": {
        "Turn it over": lambda a, b, mm: math.dist(a, b) / mm,
        "slant": lambda a, b, mm: mm / abs(a[1] - b[1]),
    },
}
