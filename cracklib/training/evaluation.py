"""Scoring a model on a dataset's list."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from os import PathLike

import numpy as np
from PIL import Image
from tqdm.auto import tqdm

from cracklib.data import (
    PAPER_SIZE,
    CrackValue,
    Sample,
    fingerprint,
    load_dataset,
    resize_mask,
    verify_for_scoring,
)
from cracklib.errors import CracklibError, unknown
from cracklib.inference import predict
from cracklib.inference.scales import check_scale, fused_probability, logits_by_scale, zoomed
from cracklib.inference.tiling import logits_as_seen, resize_map
from cracklib.metrics import PROTOCOLS, paper_scale, paper_scores, strict_scores
from cracklib.models import Segmenter

Pair = tuple[np.ndarray, np.ndarray]


def _for_strict(model: Segmenter, pair: Pair, scale: float | None = None) -> Pair:
    image, mask = pair
    return predict(model, image, scale).probability, mask


def _for_paper(model: Segmenter, pair: Pair, scale: float | None = None) -> Pair:
    """One pass at one scale, resized as the papers' evaluator does."""
    image, mask = pair
    [logits] = logits_as_seen(model, [zoomed(Image.fromarray(image), scale) if scale else image])
    return _at_paper_size(logits, mask)


def _at_paper_size(logits: np.ndarray, mask: np.ndarray) -> Pair:
    return paper_scale(resize_map(logits, (PAPER_SIZE, PAPER_SIZE))), resize_mask(mask)


def probabilities(model: Segmenter, samples: Iterable[Sample]) -> Iterator[Pair]:
    """(probability, mask) for each sample. The probability is the one that `predict` gives."""
    return (_for_strict(model, sample.load()) for sample in samples)


def _require_unseen(model: Segmenter, fingerprints: dict[Sample, str], split: str) -> None:
    seen = set(model.usage.seen if split in ("test", "all") else ())
    if known := [sample for sample, photo in fingerprints.items() if photo in seen]:
        raise CracklibError(
            f"This would be no test: {len(known)} of the {len(fingerprints)} pictures in the "
            f"{split!r} list, such as {known[0].name}, trained or selected this model."
        )


def evaluate(
    model: Segmenter,
    dataset: str | PathLike,
    split: str = "test",
    protocol: str = "strict",
    crack_value: CrackValue = None,
    scale: float | None = None,
    progress: bool = False,
    photo: str | None = None,
    line_width: int | None = None,
) -> dict[str, float]:
    """The protocol's scores. A test list that holds photos the model has seen is refused.

    `strict` scores what `predict(model, photo, scale)` gives, at the labels' size. `crack_value`,
    `photo` and `line_width` are `load_dataset`'s.
    """
    if protocol not in PROTOCOLS:
        raise unknown("protocol", protocol, PROTOCOLS)
    check_scale(scale)
    data = load_dataset(dataset, crack_value, photo, line_width)
    samples = data.split(split)
    report = verify_for_scoring(data, split)
    for remark in (data.how_split, data.how_labelled, *report.warnings):
        if remark:
            logging.getLogger("cracklib").warning("%s: %s", data.name, remark)
    if report.fingerprints:  # generated pictures have none
        _require_unseen(model, {each: report.fingerprints[each] for each in samples}, split)
    hidden = None if progress else True
    with tqdm(samples, "Scoring", leave=False, unit="picture", disable=hidden) as bar:
        pairs = (sample.load() for sample in bar)
        if protocol == "paper":
            return paper_scores(_for_paper(model, pair, scale) for pair in pairs)
        predicted = (_for_strict(model, pair, scale) for pair in pairs)
        return strict_scores(predicted, model.usage.threshold)


def both_predictions(
    model: Segmenter, samples: Sequence[Sample], split: str
) -> Iterator[tuple[Pair, Pair]]:
    """For each sample, what the `strict` protocol scores and what the `paper` one does."""
    _require_unseen(model, {each: fingerprint(each.load()[0]) for each in samples}, split)
    for image, mask in (sample.load() for sample in samples):
        by_scale = logits_by_scale(model, image)
        if 1 in by_scale:  # the pyramid has made the paper's one pass already
            for_paper = _at_paper_size(by_scale[1], mask)
        else:
            for_paper = _for_paper(model, (image, mask))
        yield (fused_probability(by_scale, mask.shape), mask), for_paper
