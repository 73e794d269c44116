"""Scoring a model on a dataset's list."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import starmap
from os import PathLike

import numpy as np
from PIL import Image
from scipy.special import expit
from tqdm.auto import tqdm

from cracklib.data import PAPER_SIZE, CrackValue, Sample, fingerprint, load_dataset, resize_mask
from cracklib.errors import CracklibError, unknown
from cracklib.inference.scales import check_scale, zoomed
from cracklib.inference.tiling import logits_as_seen, pixels_per_batch, resize_map
from cracklib.metrics import PROTOCOLS, paper_scale, paper_scores, strict_scores
from cracklib.models import Segmenter

Pair = tuple[np.ndarray, np.ndarray]
BATCHES_IN_MEMORY = 16  # pictures wait until this many are filled, so that equal shapes meet


def _predicted(model: Segmenter, pairs: Iterable[Pair]) -> Iterator[Pair]:
    """(picture, mask) → (logits at the size that the model sees, mask)."""
    remaining = iter(pairs)
    while True:
        images, masks, room = [], [], BATCHES_IN_MEMORY * pixels_per_batch(model)
        while room > 0 and (pair := next(remaining, None)):
            images.append(pair[0])
            masks.append(pair[1])
            room -= max(pair[0].size // 3, (model.usage.resize or 0) ** 2)
        if not images:
            return
        yield from zip(logits_as_seen(model, images), masks, strict=True)


def _for_strict(logits: np.ndarray, mask: np.ndarray) -> Pair:
    return expit(resize_map(logits, mask.shape)), mask


def _for_paper(logits: np.ndarray, mask: np.ndarray) -> Pair:
    return paper_scale(resize_map(logits, (PAPER_SIZE, PAPER_SIZE))), resize_mask(mask)


def probabilities(model: Segmenter, samples: Iterable[Sample]) -> Iterator[Pair]:
    """(probability, mask) for each sample, at the picture's own size and scale."""
    return starmap(_for_strict, _predicted(model, (sample.load() for sample in samples)))


def _load(model: Segmenter, samples: Sequence[Sample], split: str) -> Iterator[Pair]:
    """Stops at the first photo of a test list that the model knows."""
    seen = set(model.usage.seen if split in ("test", "all") else ())
    for sample in samples:
        image, mask = sample.load()
        if seen and fingerprint(image) in seen:
            known = sum(fingerprint(each.load()[0]) in seen for each in samples)
            raise CracklibError(
                f"This would be no test: {known} of the {len(samples)} pictures in the {split!r} "
                f"list, such as {sample.name}, trained or selected this model."
            )
        yield image, mask


def evaluate(
    model: Segmenter,
    dataset: str | PathLike,
    split: str = "test",
    protocol: str = "strict",
    crack_value: CrackValue = None,
    scale: float = 1.0,
    progress: bool = False,
) -> dict[str, float]:
    """The protocol's scores. A test list that holds photos the model has seen is refused.

    The model is shown the photos resized by `scale`; the scores stay at the labels' size.
    """
    if protocol not in PROTOCOLS:
        raise unknown("protocol", protocol, PROTOCOLS)
    check_scale(scale)
    data = load_dataset(dataset, crack_value)
    if data.unpaired:
        raise CracklibError("\n".join([f"{data.name} has unpaired files:", *data.unpaired]))
    samples = data.split(split)
    pairs = _load(model, samples, split)
    if scale != 1:
        pairs = ((zoomed(Image.fromarray(image), scale), mask) for image, mask in pairs)
    hidden = None if progress else True
    with tqdm(
        _predicted(model, pairs), "Scoring", len(samples), False, unit="picture", disable=hidden
    ) as predicted:
        if protocol == "paper":
            return paper_scores(starmap(_for_paper, predicted))
        return strict_scores(starmap(_for_strict, predicted), model.usage.threshold)


def both_protocols(
    model: Segmenter, samples: Sequence[Sample], split: str
) -> dict[str, dict[str, float]]:
    """The scores that come from counts, by protocol, from one pass of the model."""
    for_paper = []

    def for_both(logits: np.ndarray, mask: np.ndarray) -> Pair:
        for_paper.append(_for_paper(logits, mask))
        return _for_strict(logits, mask)

    pairs = starmap(for_both, _predicted(model, _load(model, samples, split)))
    strict = strict_scores(pairs, model.usage.threshold, shape_scores=False)
    return {"strict": strict, "paper": paper_scores(for_paper)}
