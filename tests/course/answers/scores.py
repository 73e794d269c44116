import numpy as np
from scipy.ndimage import binary_dilation
from skimage.morphology import disk

from cracklib.course.exercises.scores import f1_within, hold_out_photos, ods_and_ois
from cracklib.metrics import picture_counts


def shares(predicted, label, distance):
    pairs = ((predicted, label), (label, predicted))
    return np.array([binary_dilation(b, disk(distance))[a].mean() for a, b in pairs])


def last_photos(names, count):
    chosen = tuple(sorted({name.split("-")[0] + "-" for name in names})[-count:])
    test = {name for name in names if name.startswith(chosen)}
    return set(names) - test, test


def by_prefix(names, count):
    chosen = tuple(sorted({name.split("-")[0] for name in names})[:count])
    test = [name for name in names if name.startswith(chosen)]
    return [name for name in names if name not in test], test


OTHER_WAYS = {
    "two_class_miou": lambda predicted, label: picture_counts(predicted, label).miou,
    "f1_within": lambda *given: 2 / (1 / shares(*given)).sum(),
    "f1_from_iou": lambda iou: 1 - (1 - iou) / (1 + iou),
    "ods_and_ois": lambda t: [max(map(np.mean, t.T)), sum(map(max, t)) / len(t)],
    "hold_out_photos": last_photos,
}
MISTAKES = {
    "two_class_miou": {
        "alone": lambda p, g: picture_counts(p, g).iou,
        "not the accuracy": lambda p, g: (picture_counts(p, g).iou + (p == g).mean()) / 2,
        "Take their mean": lambda p, g: picture_counts(p, g).iou + picture_counts(~p, ~g).iou,
    },
    "f1_within": {
        "precision alone": lambda *given: shares(*given)[0],
        "plain mean": lambda *given: shares(*given).mean(),
        "use <=": lambda p, g, distance: f1_within(p, g, distance - 1e-6),
        "with the ~": lambda p, g, distance: f1_within(~p, ~g, distance),
    },
    "f1_from_iou": {
        "other way": lambda iou: iou / (2 - iou),
        "30 found and 70 wrong": lambda iou: iou / (1 + iou),
    },
    "ods_and_ois": {
        "swapped": lambda table: ods_and_ois(table)[::-1],
        "axes": lambda table: ods_and_ois(table.T),
        "For OIS": lambda table: (table.mean(0).max(), table.max()),
        "two numbers": lambda table: table.mean(0).max(),
    },
    "hold_out_photos": {
        "both sides": lambda names, count: (names[count:], names[:count]),
        "71 is not photo 7": by_prefix,
        "exactly one list": lambda names, count: (names, hold_out_photos(names, count)[1]),
    },
}
