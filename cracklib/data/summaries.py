"""What a check needs to know of one pair. A study checks the same files before each of its runs."""

import hashlib
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cracklib.data.orientation import fits_better_turned
from cracklib.data.pictures import fingerprint
from cracklib.data.samples import FileSample, Sample


class Summary(NamedTuple):
    fingerprint: str
    mask_fingerprint: str
    cracks: int
    pixels: int
    guessed_value: str | None  # what was taken for crack, where nobody stated it
    looks_turned: bool


def summarise(sample: Sample) -> Summary:
    """A photo and a mask file are decoded again only if their bytes have changed."""
    if type(sample) is not FileSample:  # drawn labels can depend on further files
        return _decode(sample)
    try:
        content = hashlib.sha256()
        for path in (sample.picture_path, sample.mask_path):
            with path.open("rb") as file:
                content.update(hashlib.file_digest(file, "sha256").digest())
    except OSError:
        return _decode(sample)  # which names the fault
    return _remembered(sample, content.digest())


@lru_cache(maxsize=2**16)
def _remembered(sample: Sample, content: bytes) -> Summary:
    return _decode(sample)


def _decode(sample: Sample) -> Summary:
    if isinstance(sample, FileSample):
        image, mask, value = sample.load_with_guess()
        looks_turned = fits_better_turned(image, mask)
    else:
        (image, mask), value, looks_turned = sample.load(), None, False
    cracks = int(np.count_nonzero(mask))
    return Summary(fingerprint(image), fingerprint(mask), cracks, mask.size, value, looks_turned)
