"""The pictures that lessons show: real ones where the learner has them, else generated ones."""

import os
from itertools import islice

import numpy as np

from cracklib.data import Dataset, available, load_dataset
from cracklib.errors import unknown

CHOICES = ("auto", "generated")


def lesson_dataset() -> Dataset:
    """DeepCrack if all of it is on disk, unless CRACKLIB_PICTURES=generated. Prints which."""
    choice = os.environ.get("CRACKLIB_PICTURES") or "auto"
    if choice not in CHOICES:
        raise unknown("CRACKLIB_PICTURES", choice, CHOICES)
    if choice == "auto" and available("deepcrack"):
        real = load_dataset("deepcrack")
        if not real.is_part:
            print(f"Pictures: real photos from DeepCrack. {real.terms}")
            return real
    print("Pictures: generated. For real photos, run `cracklib data fetch deepcrack`.")
    return load_dataset("generated")


def examples(dataset: Dataset, count: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Up to `count` (picture, mask) pairs with a crack, from all over the validation list.

    No model was fitted to these, and showing them leaves the test list unseen.
    """
    samples = dataset.split("val")
    stride = max(1, len(samples) // count)
    spread = (sample for start in range(stride) for sample in samples[start::stride])
    cracked = (pair for sample in spread if (pair := sample.load())[1].any())
    return list(islice(cracked, count))
