from itertools import groupby

import torch

from cracklib.course.exercises.scanning import collapse_steps, scan_four_ways, serpentine_order
from cracklib.ops import cross_merge, cross_scan
from cracklib.ops.scan.portable import linear_recurrence


def one_at_a_time(decay, drive):
    for t in range(1, len(drive)):
        drive[t] += decay[t] * drive[t - 1]
    return drive


def doubling_in_place(a, b, decays_first=False):
    gap = 1
    while gap < len(b):
        joined = a[gap:] * a[:-gap]
        b[gap:] = (joined if decays_first else a[gap:]) * b[:-gap] + b[gap:]
        a[gap:] = joined
        gap *= 2
    return b


def four_results(x, scan):
    return torch.stack([scan(sequence, k) for k, sequence in enumerate(cross_scan(x).unbind(1))], 1)


def runs(tokens):
    return sum(crack for crack, _ in groupby(tokens.tolist()))


OTHER_WAYS = {
    "collapse_steps": lambda a, b: (a.prod().item(), linear_recurrence(a, b)[-1].item()),
    "doubling_scan": doubling_in_place,
    "count_torn_pieces": lambda mask: runs(mask.flatten()),
    "serpentine_order": lambda h, w: [
        y * w + (w - 1 - x if y % 2 else x) for y in range(h) for x in range(w)
    ],
    "scan_four_ways": lambda x, scan: cross_merge(four_results(x, scan), *x.shape[2:]),
}
MISTAKES = {
    "collapse_steps": {
        "plain sum": lambda a, b: (a.prod(), b.sum()),
        "in reverse": lambda a, b: collapse_steps(a.flip(0), b.flip(0)),
        "multiply": lambda a, b: (a.sum(), b.sum()),
    },
    "doubling_scan": {
        "tensor operations": one_at_a_time,
        "a before b": lambda a, b: doubling_in_place(a, b, decays_first=True),
        "Do not divide": lambda a, b: a.cumprod(0) * (b / a.cumprod(0)).cumsum(0),
    },
    "count_torn_pieces": {
        "counts crack tokens": lambda mask: mask.sum(),
        "both ends": lambda mask: mask.flatten().diff().sum(),
        "very first": lambda mask: (mask.flatten().int().diff() == 1).sum(),
        "Flatten first": lambda mask: sum(map(runs, mask)),
    },
    "serpentine_order": {
        "plain order": lambda h, w: torch.arange(h * w),
        "Row 0": lambda h, w: serpentine_order(h, w).view(h, w).flip(1).flatten(),
        "swapped": lambda h, w: serpentine_order(w, h),
    },
    "scan_four_ways": {
        "average": lambda x, scan: scan_four_ways(x, scan) / 4,
        "still in their scan orders": lambda x, scan: four_results(x, scan).sum(1).view_as(x),
        "row by row": lambda x, scan: scan_four_ways(x.mT, scan).mT,
        "each of k": lambda x, scan: scan(x.flatten(2), 0).view_as(x),
    },
}
