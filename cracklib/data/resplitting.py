"""Drawing a dataset's lists anew from a seed, for studies."""

from dataclasses import replace
from typing import Literal

from cracklib.data.samples import Dataset, Sample
from cracklib.data.splits import SPLIT_NAMES, lot, split_by_lot
from cracklib.errors import CracklibError

FOLDS = 5


def resplit(dataset: Dataset, by: Literal["crop", "photo", "fold"], seed: int) -> Dataset:
    """The dataset with the lists that the recipe's option `resplit` gives it."""
    splits = _hold_out_a_fold(dataset, seed) if by == "fold" else _draw_lots(dataset, by, seed)
    return replace(dataset, splits=splits, full_size=None)


def _hold_out_a_fold(dataset: Dataset, seed: int) -> dict[str, list[Sample]]:
    """Add a fifth of the other pictures to the test list, as cross-validation holds them out.

    Seeds 0 to 4 each take another fifth, and seeds 5 to 9 cut the fifths anew. A photo's crops stay
    together, unless the dataset's own lists part them: a fold is to be the same kind of test.
    """
    training, test = dataset.split("train"), dataset.splits["test"]
    pool = training + dataset.split("val")
    by_crop = not {sample.photo for sample in test}.isdisjoint(sample.photo for sample in training)
    units = [sample.name if by_crop else sample.photo for sample in pool]
    if len(set(units)) < FOLDS:
        raise CracklibError(
            f"{FOLDS} folds need {FOLDS} source photos outside the test list, and {dataset.name} "
            f"has {len(set(units))}. Set resplit=None to keep its own lists."
        )
    cut, fold = divmod(seed, FOLDS)
    shuffled = sorted(set(units), key=lambda unit: (lot(f"{cut}/{unit}"), unit))
    held_out = dict.fromkeys(shuffled[fold::FOLDS], "test")
    held_out |= dict.fromkeys([unit for unit in shuffled if unit not in held_out][::20], "val")
    splits: dict[str, list[Sample]] = {"train": [], "val": [], "test": list(test)}
    for sample, unit in zip(pool, units, strict=True):
        splits[held_out.get(unit, "train")].append(sample)
    return splits


def _draw_lots(dataset: Dataset, by: str, seed: int) -> dict[str, list[Sample]]:
    """Pool the lists and split them anew, crop by crop or photo by photo.

    The test list is the crops that both ways hold out, so the two scores differ only in whether
    training saw other crops of the same photos.
    """
    splits: dict[str, list[Sample]] = {split: [] for split in SPLIT_NAMES}
    for sample in dataset.split("all"):
        drawn = {
            unit: split_by_lot(f"{seed}/{unit}/{name}", (0.55, 0.05, 0.4))
            for unit, name in (("crop", sample.name), ("photo", sample.photo))
        }
        if drawn[by] != "test" or drawn["crop"] == drawn["photo"]:
            splits[drawn[by]].append(sample)
    return splits
