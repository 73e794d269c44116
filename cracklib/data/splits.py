"""Splitting by source photo. Two crops of one photo look alike, so they must stay together."""

import hashlib
import json
import re
from collections import Counter

from cracklib import paths

SPLIT_NAMES = ("train", "val", "test")
Shares = tuple[float, float, float]
USUAL_SHARES: Shares = (0.7, 0.1, 0.2)
SALT = 492  # gives the small sets near-even shares; changing it changes every split by lot


def listed_splits(name: str) -> dict[str, str]:
    """A shipped list, as the split of each picture's path."""
    lists = json.loads((paths.SPLITS / f"{name}.json").read_text(encoding="utf-8"))
    return {path: split for split in SPLIT_NAMES for path in lists[split]}


def lot(photo: str) -> float:
    """A number in [0, 1) drawn from the name alone, the same on every machine."""
    digest = hashlib.sha256(f"{SALT}/{photo}".encode(errors="replace")).digest()
    return int.from_bytes(digest[:4]) / 2**32


def split_by_lot(photo: str, shares: Shares) -> str:
    """A photo's split, whatever other photos are on disk."""
    train, val, _ = shares
    return "train" if lot(photo) < train else "val" if lot(photo) < train + val else "test"


def split_photos(photos: set[str], shares: Shares) -> dict[str, str]:
    """By lot; but where that leaves a split empty, the held-out ones get one photo each."""
    splits = {photo: split_by_lot(photo, shares) for photo in photos}
    wanted = [split for split, share in zip(SPLIT_NAMES, shares, strict=True) if share]
    if set(splits.values()) == set(wanted):
        return splits
    ranked = sorted(photos, key=lot)
    in_order = ["train"] * max(len(ranked) - len(wanted), 0) + wanted
    return dict(zip(ranked, in_order, strict=False))


def guess_photos(stems: list[str]) -> list[str]:
    """Take `wall-3`, `wall (3)` and `wall_640_360` for crops of `wall`.

    A name shared by over a fifth of the files is mere numbering (`img-1`, `img-2`), not a photo.
    """
    guesses = [re.sub(r"(-\d+| \(\d+\)|_\d+_\d+)$", "", stem) for stem in stems]
    crops = Counter(guesses)
    return [
        guess if crops[guess] <= len(stems) / 5 else stem
        for guess, stem in zip(guesses, stems, strict=True)
    ]
