"""Finding photos and their masks in a folder.

One rule covers every layout: take the words for "photo" and "mask" out of the paths, and pair
the files whose paths are then equal. `train_img/7.jpg` and `train_lab/7.png` both become `train/7`.
"""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from cracklib.data.pictures import JPEG_SUFFIXES, PICTURE_SUFFIXES, is_junk

Key = tuple[str, ...]  # folders, then a file name

MASK_MARKS = ("_lab", "_label", "_gt", "_mask", "-mask")
_ROLE = re.compile(
    r"(?:^|[-_ ]|(?<=cropped)|(?<=\d))"  # as in `images`, `val_img`, `croppedimg`, `tree200rgb`
    r"(?:(?P<photo>image|img|photo|picture|rgb)|mask|lab|label|annotation|seg_gt|gt|ground_?truth)s?$"
)
_SPLIT = re.compile(r"(?:^|[-_ ])(train|val|test)(?:ing|id|idation|crop)?(?:$|[-_ ])")


class Pair(NamedTuple):
    picture: Path
    mask: Path
    split: str | None  # what its folders say, if they do


def find_pairs(folder: Path) -> tuple[list[Pair], list[str]]:
    """The pairs at any depth under `folder`, sorted, and a line for each file left over."""
    photos: dict[Key, list[Path]] = defaultdict(list)
    masks: dict[Key, list[Path]] = defaultdict(list)
    for path in _files(folder):
        key, is_mask = _key_and_role(path.relative_to(folder))
        (masks if is_mask else photos)[key].append(path)

    pairs, problems = [], []
    for key in sorted(photos.keys() | masks.keys()):
        its_photos, its_masks = photos[key], masks[key]
        if not its_masks and _is_jpeg_beside_png(its_photos):
            its_masks = [its_photos.pop()]
        if len(its_photos) == len(its_masks) == 1:
            splits = _SPLIT.findall("_".join(key[:-1]))
            pairs.append(Pair(its_photos[0], its_masks[0], splits[-1] if splits else None))
        elif its_photos and its_masks:
            names = ", ".join(map(str, its_photos + its_masks))
            problems.append(f"Cannot tell which mask goes with which photo: {names}.")
        else:
            problems += [f"{path} has no mask." for path in its_photos]
            problems += [f"{path} has no photo." for path in its_masks]

    # Some sets hold each pair twice: once in a pool, and once under train/ or test/.
    placed = {pair.picture.name: pair.picture for pair in pairs if pair.split}

    def is_spare(pair: Pair) -> bool:
        twin = None if pair.split else placed.get(pair.picture.name)
        return twin is not None and twin.stat().st_size == pair.picture.stat().st_size

    return [pair for pair in pairs if not is_spare(pair)], problems


def plain_stem(path: Path) -> str:
    """The name without picture suffixes (`a.jpg.png`), spelt alike on every file system."""
    stem = Path(path.stem).stem if Path(path.stem).suffix.lower() in PICTURE_SUFFIXES else path.stem
    return unicodedata.normalize("NFC", stem).lower()


def _files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = sorted(name for name in folders if not is_junk(name))
        paths = (Path(parent, name) for name in sorted(names) if not is_junk(name))
        yield from (path for path in paths if path.suffix.lower() in {".mat", *PICTURE_SUFFIXES})


def _key_and_role(path: Path) -> tuple[Key, bool]:
    """What a photo's path shares with its mask's, and whether this one is the mask's."""
    folders, is_mask = [part.lower() for part in path.parent.parts], False
    for depth in reversed(range(len(folders))):
        if role := _ROLE.search(folders[depth]):
            folders[depth], is_mask = folders[depth][: role.start()], not role["photo"]
            break
    stem = re.sub(r"^(image|target)-(?=\d)", "", plain_stem(path))  # CamCrack789's names
    mark = next((mark for mark in MASK_MARKS if stem.endswith(mark)), "")
    return (*filter(None, folders), stem.removesuffix(mark)), is_mask or bool(mark)


def _is_jpeg_beside_png(paths: list[Path]) -> bool:
    suffixes = [path.suffix.lower() for path in paths]
    return len(paths) == 2 and suffixes[0] in JPEG_SUFFIXES and suffixes[1] == ".png"
