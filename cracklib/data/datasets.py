"""Loading a dataset by name or from a user's folder."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from cracklib import paths
from cracklib.data.catalogue import CATALOGUE
from cracklib.data.finding import find_labels
from cracklib.data.folders import read_folder
from cracklib.data.layouts import find_pairs, plain_stem
from cracklib.data.masks import CrackValue
from cracklib.data.samples import Dataset, FileSample, GeneratedSample, Sample
from cracklib.data.splits import (
    SPLIT_NAMES,
    fill_splits,
    listed_splits,
    split_by_lot,
    split_folder,
    split_named,
    stated_photos,
)
from cracklib.errors import CracklibError, unknown

DATASET_NAMES = ("generated", *CATALOGUE)
GENERATED_SEEDS = {
    "train": range(1_000_000, 1_000_400),  # far from the small seeds that lessons show
    "val": range(2_000_000, 2_000_016),
    "test": range(3_000_000, 3_000_032),
}


def load_dataset(
    name_or_folder: str | os.PathLike,
    crack_value: CrackValue = None,
    photo: str | None = None,
    line_width: int | None = None,
) -> Dataset:
    """A dataset of DATASET_NAMES, or the labelled photos in a folder such as `./deepcrack`.

    Args:
        crack_value: the crack's class name, or its grey level, index or colour in the masks.
        photo: a regular expression for the part of a file name that names the source photo.
        line_width: how many pixels wide LabelMe's lines are drawn.
    """
    folder = Path(name_or_folder).expanduser()
    if isinstance(name_or_folder, str) and name_or_folder in DATASET_NAMES:
        if not _means_the_folder(name_or_folder):
            return named_dataset(name_or_folder, crack_value, photo)
    elif not folder.is_dir():
        raise unknown("dataset or folder", name_or_folder, DATASET_NAMES)
    return read_folder(folder.resolve(), crack_value, photo, line_width)


def named_dataset(name: str, crack_value: CrackValue = None, photo: str | None = None) -> Dataset:
    if name == "generated":
        return _generated()
    if dataset := _find_on_disk(name, crack_value, photo):
        return dataset
    raise CracklibError(f"{name} is not on disk. {how_to_get(name)}")


def _means_the_folder(name: str) -> bool:
    """Is there a user's dataset in a folder of this name? If the named set is there too, ask."""
    folder = Path(name).resolve()
    if not folder.is_dir() or folder in _homes(name) or not find_labels(folder).pairs:
        return False
    if available(name):
        raise CracklibError(
            f"{name} is both a named dataset and the folder {folder}. Write ./{name} for the "
            "folder. For the named dataset, rename the folder or work in another one."
        )
    return True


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


def published_dataset(
    name: str, folder: Path, crack_value: CrackValue = None, photo: str | None = None
) -> Dataset:
    """What `folder` holds of a named set. Its publisher's unlabelled photos are no fault."""
    source = CATALOGUE[name]
    pairs = [
        pair
        for pair in find_pairs(folder)
        if source.only in pair.picture.relative_to(folder).as_posix().lower()
    ]
    # An archive may wrap the set in folders of its own, which are no part of a sample's name.
    root = Path(os.path.commonpath([pair.picture.parent.parent for pair in pairs] or [folder]))
    names = [pair.picture.relative_to(root) for pair in pairs]
    if photo is None:
        stems = map(plain_stem, names)
        photos = [found[1] if (found := re.search(source.photo, stem)) else stem for stem in stems]
    else:
        photos = stated_photos(names, photo)

    splits: Sequence[str | None]
    if source.split == "list":
        listed = listed_splits(name)
        splits = [listed.get("/".join(pair.picture.parts[-2:])) for pair in pairs]
    elif source.split == "folders":
        given = [split_named(split_folder(pair.picture.relative_to(folder))) for pair in pairs]
        photos = [f"{split}/{each}" for split, each in zip(given, photos, strict=True)]
        if "test" not in given:  # the publisher's only held-out folder is the test
            given = ["test" if split == "val" else split for split in given]
        splits = fill_splits(given, photos)
    else:
        splits = [split_by_lot(each, source.split) for each in photos]

    value = source.crack_value if crack_value is None else crack_value
    samples: dict[str, list[Sample]] = {split: [] for split in SPLIT_NAMES}
    for pair, path, its_photo, split in zip(pairs, names, photos, splits, strict=True):
        if split:
            samples[split].append(FileSample(path.as_posix(), its_photo, *pair, value))
    return Dataset(name, source.terms, samples, source.pairs, crack_free=source.crack_free)


def _homes(name: str) -> list[Path]:
    """Where a named set is looked for: under CRACKLIB_DATA, and in the downloads folder."""
    if name == "generated":
        return []
    roots = [root for root in (os.getenv("CRACKLIB_DATA"), str(paths.DOWNLOADS)) if root]
    return [Path(root, CATALOGUE[name].folder).expanduser().resolve() for root in roots]


def _find_on_disk(name: str, crack_value: CrackValue = None, photo: str | None = None) -> Dataset:
    """The fuller of the copies; it may be empty."""
    return max(
        (published_dataset(name, home, crack_value, photo) for home in _homes(name)), key=len
    )


def _generated() -> Dataset:
    splits: dict[str, list[Sample]] = {
        split: [GeneratedSample(f"{split}/{n}", str(n), n, cracked=n % 10 != 9) for n in seeds]
        for split, seeds in GENERATED_SEEDS.items()
    }
    return Dataset("generated", "MIT, like the code that draws them.", splits)
