"""Scoring a model on a dataset's list."""

from collections.abc import Iterable, Iterator
from os import PathLike

import numpy as np
from scipy.special import expit
from tqdm.auto import tqdm

from cracklib.data import (
    PAPER_SIZE,
    CrackValue,
    Sample,
    fingerprint,
    load_dataset,
    resize_mask,
)
from cracklib.errors import CracklibError, unknown
from cracklib.inference.tiling import picture_logits
from cracklib.metrics import PROTOCOLS, paper_scale, paper_scores, strict_scores
from cracklib.models import Segmenter


def probabilities(
    model: Segmenter, samples: Iterable[Sample]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """(probability, mask) for each sample, at the picture's own size and scale."""
    for sample in samples:
        image, mask = sample.load()
        yield expit(picture_logits(model, image)), mask


def _paper_pairs(
    model: Segmenter, samples: Iterable[Sample]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """A model sees the picture as it was trained to; its logits are then scored at 512²."""
    for sample in samples:
        image, mask = sample.load()
        logits = picture_logits(model, image, size=(PAPER_SIZE, PAPER_SIZE))
        yield paper_scale(logits), resize_mask(mask)


def evaluate(
    model: Segmenter,
    dataset: str | PathLike,
    split: str = "test",
    protocol: str = "strict",
    crack_value: CrackValue = None,
    progress: bool = False,
) -> dict[str, float]:
    """The protocol's scores. A test list that holds photos the model has seen is refused."""
    if protocol not in PROTOCOLS:
        raise unknown("protocol", protocol, PROTOCOLS)
    data = load_dataset(dataset, crack_value)
    if data.unpaired:
        raise CracklibError("\n".join([f"{data.name} has unpaired files:", *data.unpaired]))
    samples = data.split(split)
    if split in ("test", "all") and (seen := set(model.usage.seen)):
        known = [sample.name for sample in samples if fingerprint(sample.load()[0]) in seen]
        if known:
            raise CracklibError(
                f"This would be no test: {len(known)} of the {len(samples)} pictures in "
                f"{data.name}'s {split!r} list, such as {known[0]}, trained or selected this model."
            )
    shown = tqdm(
        samples, "Scoring", unit="picture", leave=False, disable=None if progress else True
    )
    if protocol == "paper":
        return paper_scores(_paper_pairs(model, shown))
    return strict_scores(probabilities(model, shown), model.usage.threshold)
