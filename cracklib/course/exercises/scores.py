"""Lesson 01: scores, thresholds and splits."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import distance_transform_edt

from cracklib.course.exercises import Answer, Exercise, require
from cracklib.course.exercises.number_checks import as_number, same_number
from cracklib.metrics import picture_counts


def two_class_miou(predicted: np.ndarray, label: np.ndarray) -> float:
    crack = (predicted & label).sum() / (predicted | label).sum()
    background = (~predicted & ~label).sum() / (~predicted | ~label).sum()
    return (crack + background) / 2


def _examine_miou(answer: Answer) -> str:
    rng = np.random.default_rng(0)
    for shape in ((6, 8), (20, 15)):
        label = rng.random(shape) < 0.25
        predicted = label ^ (rng.random(shape) < 0.2)
        counts, score = picture_counts(predicted, label), as_number(answer(predicted, label))
        slips = {
            "That is the crack's IoU alone. Average it with the background's.": counts.iou,
            "That is the sum of the two IoUs. Take their mean.": 2 * counts.miou,
            "The background's IoU is not the accuracy: it leaves out the found crack pixels.": (
                (counts.iou + counts.accuracy) / 2
            ),
        }
        for advice, slip in slips.items():
            require(not same_number(score, slip), advice)
        require(
            same_number(score, counts.miou),
            f"You get {score:.4f}, not {counts.miou:.4f}. Each IoU divides the pixels that both "
            "masks give to the class by those that either does.",
        )
    return "It equals the package's mIoU on two pairs of masks."


def _near_shares(predicted: np.ndarray, label: np.ndarray, distance: float) -> tuple[float, float]:
    return (
        (distance_transform_edt(~label)[predicted] <= distance).mean(),
        (distance_transform_edt(~predicted)[label] <= distance).mean(),
    )


def f1_within(predicted: np.ndarray, label: np.ndarray, distance: float) -> float:
    precision = (distance_transform_edt(~label)[predicted] <= distance).mean()
    recall = (distance_transform_edt(~predicted)[label] <= distance).mean()
    return 2 * precision * recall / (precision + recall)


def _examine_tolerant(answer: Answer) -> str:
    y, x = np.mgrid[:24, :40]
    label, predicted = (abs(y - 8) <= 1) & (x > 2), (y == 8 + x // 4) & (x < 30)
    for distance in (2, 3):
        score = as_number(answer(predicted, label, distance))
        precision, recall = _near_shares(predicted, label, distance)
        right = f1_within(predicted, label, distance)
        slips = {
            "That is the precision alone. Recall needs the distances to the prediction.": precision,
            "That is the plain mean of precision and recall. F1 is 2PR / (P + R).": (
                (precision + recall) / 2
            ),
            "A pixel exactly `distance` away still counts: use <=.": (
                f1_within(predicted, label, distance - 0.01)
            ),
        }
        for advice, slip in slips.items():
            require(not same_number(score, slip), advice)
        require(
            same_number(score, right),
            f"Within {distance} pixels you get {score:.4f}, not {right:.4f}. The distance to a "
            "mask is distance_transform_edt(~mask), with the ~.",
        )
    return "Right within 2 and within 3 pixels, on a line that drifts off its label."


def f1_from_iou(iou: float) -> float:
    return 2 * iou / (1 + iou)


def _examine_conversion(answer: Answer) -> str:
    for found, wrong in ((30, 70), (8, 2), (5, 0), (0, 4)):
        iou, f1 = found / (found + wrong), 2 * found / (2 * found + wrong)
        score = as_number(answer(iou))
        require(
            same_number(score, f1) or not same_number(score, iou / (2 - iou)),
            "That turns F1 into IoU. Go the other way: F1 is the larger of the two.",
        )
        require(
            same_number(score, f1),
            f"{found} found and {wrong} wrong pixels give IoU {iou:.3f} and F1 {f1:.3f}, but you "
            f"return {score:.3f}.",
        )
    return f"By your formula, an IoU of 0.7934 means an F1 of {as_number(answer(0.7934)):.4f}."


def ods_and_ois(table: np.ndarray) -> tuple[float, float]:
    ods = table.mean(axis=0).max()  # one threshold, the best for the whole set
    ois = table.max(axis=1).mean()  # each picture at its own best threshold
    return ods, ois


def _examine_peeking(answer: Answer) -> str:
    table = np.random.default_rng(0).random((4, 7))
    result, right = answer(table), ods_and_ois(table)
    require(np.shape(result) == (2,), "Return two numbers: ODS, then OIS.")
    require(not np.allclose(result, right[::-1]), "You have them swapped. OIS is the larger.")
    require(
        not np.allclose(result, ods_and_ois(table.T)),
        "Check your axes. Axis 0 runs over the pictures, and axis 1 over the thresholds.",
    )
    require(
        same_number(result[0], right[0]), "For ODS, average over pictures first, then take the max."
    )
    require(
        same_number(result[1], right[1]), "For OIS, take each picture's max first, then average."
    )
    return "Both are right on a table of four pictures and seven thresholds."


def hold_out_photos(names: Sequence[str], count: int) -> tuple[list[str], list[str]]:
    photos = [name.split("-")[0] for name in names]
    held_out = sorted(set(photos))[:count]
    train = [name for name, photo in zip(names, photos, strict=True) if photo not in held_out]
    test = [name for name, photo in zip(names, photos, strict=True) if photo in held_out]
    return train, test


def _examine_split(answer: Answer) -> str:
    names = [f"{photo}-{crop}" for crop in (1, 2, 10) for photo in (7, 71, 712, 8, 80)][:-2]
    for count in (1, 2, 3):
        result = answer(list(names), count)
        require(result is not None and len(result) == 2, "Return two lists: train, then test.")
        train, test = map(list, result)
        require(sorted(train + test) == sorted(names), "Every name belongs in exactly one list.")
        trained, tested = ({name.split("-")[0] for name in part} for part in (train, test))
        both = ", ".join(sorted(trained & tested))
        require(not both, f"There are crops on both sides from these photos: {both}.")
        require(
            len(tested) == count,
            f"The test list should hold {count} of the photos, not {len(tested)}. It comes "
            "second, and photo 71 is not photo 7.",
        )
    return "No photo is on both sides, and no crop is lost."


miou = Exercise(two_class_miou, _examine_miou)
tolerant = Exercise(f1_within, _examine_tolerant)
conversion = Exercise(f1_from_iou, _examine_conversion)
peeking = Exercise(ods_and_ois, _examine_peeking)
split = Exercise(hold_out_photos, _examine_split)
