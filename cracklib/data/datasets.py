"""Loading a dataset by name or from a user's folder."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Literal

from cracklib import paths
from cracklib.data.catalogue import CATALOGUE
from cracklib.data.layouts import Pair, find_pairs, plain_stem
from cracklib.data.masks import CrackValue
from cracklib.data.samples import Dataset, FileSample, GeneratedSample, Sample
from cracklib.data.splits import (
    SPLIT_NAMES,
    USUAL_SHARES,
    guess_photos,
    listed_splits,
    split_by_lot,
    split_photos,
)
from cracklib.errors import CracklibError, unknown

DATASET_NAMES = ("generated", *CATALOGUE)
GENERATED_SEEDS = {
    "train": range(1_000_000, 1_000_400),  # far from the small seeds that lessons show
    "val": range(2_000_000, 2_000_016),
    "test": range(3_000_000, 3_000_032),
}


def load_dataset(name_or_folder: str | os.PathLike, crack_value: CrackValue = None) -> Dataset:
    """A dataset of DATASET_NAMES, or the pairs in a folder. `./deepcrack` means the folder."""
    if name_or_folder == "generated":
        return _generated()
    if isinstance(name_or_folder, str) and name_or_folder in CATALOGUE:
        if dataset := _find_on_disk(name_or_folder, crack_value):
            return dataset
        raise CracklibError(f"{name_or_folder} is not on disk. {how_to_get(name_or_folder)}")
    folder = Path(name_or_folder).expanduser()
    if folder.is_dir():
        return _users_dataset(folder.resolve(), crack_value)
    raise unknown("dataset or folder", name_or_folder, DATASET_NAMES)


def resplit(dataset: Dataset, by: Literal["crop", "photo"], seed: int) -> Dataset:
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
    return replace(dataset, splits=splits, full_size=None)


def available(name: str) -> bool:
    """Can this named dataset be loaded without a download?"""
    if name not in DATASET_NAMES:
        raise unknown("dataset", name, DATASET_NAMES)
    return name == "generated" or len(_find_on_disk(name)) > 0


def how_to_get(name: str) -> str:
    source = CATALOGUE[name]
    by_hand = (
        f"{source.address} and unpack it into {paths.DOWNLOADS / source.folder}, or into "
        f"a folder {source.folder!r} under CRACKLIB_DATA. Terms: {source.terms}"
    )
    if source.downloadable:
        return f"Run `cracklib data fetch {name}`, or get {by_hand}"
    return f"Get it from {by_hand}"


def describe_datasets() -> str:
    """A table of the named datasets, and how much of each is on disk."""
    lines = [str(_generated())]
    for name, source in CATALOGUE.items():
        how = "can be fetched" if source.downloadable else "download it by hand"
        lines.append(str(_find_on_disk(name) or f"{name} (not on disk; {how})"))
    width = max(map(len, DATASET_NAMES))
    rows = (line.removesuffix(")").split(" (", 1) for line in lines)
    return "\n".join(f"{name:{width}}  {state}" for name, state in rows)


def published_dataset(name: str, folder: Path, crack_value: CrackValue = None) -> Dataset:
    """What `folder` holds of a named set. Its publisher's unlabelled photos are no fault."""
    source = CATALOGUE[name]
    pairs = [
        p
        for p in find_pairs(folder)[0]
        if source.only in p.picture.relative_to(folder).as_posix().lower()
    ]
    stems = [plain_stem(pair.picture) for pair in pairs]
    photos = [found[1] if (found := re.search(source.photo, stem)) else stem for stem in stems]
    if source.split == "list":
        listed = listed_splits(name)
        splits = [listed.get("/".join(pair.picture.parts[-2:])) for pair in pairs]
    elif source.split == "folders":
        given = [pair.split for pair in pairs]
        photos = [f"{split}/{photo}" for split, photo in zip(given, photos, strict=True)]
        if "test" not in given:  # the publisher's only held-out folder is the test
            given = ["test" if split == "val" else split for split in given]
        splits = _fill_splits(given, photos)
    else:
        splits = [split_by_lot(photo, source.split) for photo in photos]
    # An archive may wrap the set in folders of its own, which are no part of a sample's name.
    root = Path(os.path.commonpath([pair.picture.parent.parent for pair in pairs] or [folder]))
    value = source.crack_value if crack_value is None else crack_value
    samples = _samples(root, pairs, photos, splits, value)
    return Dataset(name, source.terms, samples, source.pairs, crack_free=source.crack_free)


def _find_on_disk(name: str, crack_value: CrackValue = None) -> Dataset:
    """The fuller of the copies under CRACKLIB_DATA and in the downloads folder; it may be empty."""
    roots = [root for root in (os.getenv("CRACKLIB_DATA"), str(paths.DOWNLOADS)) if root]
    folders = (Path(root).expanduser().resolve() / CATALOGUE[name].folder for root in roots)
    return max((published_dataset(name, folder, crack_value) for folder in folders), key=len)


def _users_dataset(folder: Path, crack_value: CrackValue) -> Dataset:
    pairs, unpaired = find_pairs(folder)
    if not pairs:
        raise CracklibError(
            f"No photo with a mask in {folder}. Put photos in images/ and masks of the same names "
            f"in masks/, or name the mask of X.jpg X_mask.png."
        )
    photos = guess_photos([plain_stem(pair.picture) for pair in pairs])
    splits = _fill_splits([pair.split for pair in pairs], photos)
    samples = _samples(folder, pairs, photos, splits, crack_value)
    return Dataset(str(folder), "Those of the folder's owner.", samples, unpaired=tuple(unpaired))


def _fill_splits(from_folders: list[str | None], photos: list[str]) -> list[str | None]:
    """Follow the split folders, and cut what they lack out of the training photos."""
    given = [split or "train" for split in from_folders]
    if "val" in given:
        return list(given)
    training = {photo for photo, split in zip(photos, given, strict=True) if split == "train"}
    cut = split_photos(training, (0.88, 0.12, 0) if "test" in given else USUAL_SHARES)
    return [cut[p] if split == "train" else split for p, split in zip(photos, given, strict=True)]


def _samples(
    root: Path, pairs: list[Pair], photos: list[str], splits: list[str | None], value: CrackValue
) -> dict[str, list[Sample]]:
    samples: dict[str, list[Sample]] = {split: [] for split in SPLIT_NAMES}
    for pair, photo, split in zip(pairs, photos, splits, strict=True):
        if split:
            name = pair.picture.relative_to(root).as_posix()
            samples[split].append(FileSample(name, photo, pair.picture, pair.mask, value))
    return samples


def _generated() -> Dataset:
    splits: dict[str, list[Sample]] = {
        split: [GeneratedSample(f"{split}/{n}", str(n), n, cracked=n % 10 != 9) for n in seeds]
        for split, seeds in GENERATED_SEEDS.items()
    }
    return Dataset("generated", "MIT, like the code that draws them.", splits)
