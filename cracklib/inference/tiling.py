"""Logits for a picture of any size, at a cost that grows only with its area."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import product

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from cracklib.data import resize_picture
from cracklib.models import Segmenter

PIXELS_PER_BATCH = 512 * 512  # small tiles go through the model together
NO_CRACK = -10.0


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Eval mode without gradients; afterwards the model is as it was."""
    modes = [(module, module.training) for module in model.modules()]
    try:
        model.eval()
        with torch.no_grad():
            yield
    finally:
        for module, training in modes:
            module.training = training


def to_batch(model: nn.Module, pictures: np.ndarray) -> torch.Tensor:
    """uint8 (H, W, 3) or (b, H, W, 3) → what `model` takes, on its device."""
    weight = next(model.parameters())
    batch = torch.from_numpy(np.array(pictures, ndmin=4, order="C")).to(weight.device)
    return batch.permute(0, 3, 1, 2).to(weight.dtype) / 255


def spans(length: int, tile: int) -> list[tuple[slice, np.ndarray]]:
    """Overlapping tiles along one side, with blending weights that add up to 1 everywhere."""
    overlap = min(tile // 4, 96)
    count = max(1, math.ceil((length - overlap) / (tile - overlap)))
    side = math.ceil((length + (count - 1) * overlap) / count)
    starts = np.linspace(0, length - side, count).round().astype(int)
    # A tile sees least at its rim, so its say fades to almost nothing there.
    rim = np.minimum(np.arange(side), np.arange(side)[::-1]) + 0.5
    fade = (np.minimum(rim / max(overlap, 1), 1) ** 2).astype(np.float32)
    windows, total = [slice(start, start + side) for start in starts], np.zeros(length, np.float32)
    for window in windows:
        total[window] += fade
    return [(window, fade / total[window]) for window in windows]


def resize_map(values: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """float32 (H, W) → `size`, bilinearly."""
    if values.shape == size:
        return values
    return F.interpolate(torch.from_numpy(values)[None, None], size, mode="bilinear")[0, 0].numpy()


def _is_blank(pixels: np.ndarray) -> bool:
    return bool((pixels[0] == pixels[0, 0]).all() and (pixels == pixels[0]).all())


def picture_logits(
    model: Segmenter,
    image: np.ndarray,
    size: tuple[int, ...] | None = None,
    advance: Callable[[float], object] | None = None,
    share: float = 1.0,
) -> np.ndarray:
    """uint8 (H, W, 3) → logits (H, W), or of `size`, the way `model.usage` says.

    `advance` is told of each step forward; the steps add up to `share`.
    """
    size, usage = size or image.shape[:2], model.usage
    if usage.resize:
        image = resize_picture(image, usage.resize)
    logits = np.zeros(image.shape[:2], np.float32)
    tiles = list(product(spans(image.shape[0], usage.tile), spans(image.shape[1], usage.tile)))
    together = max(1, PIXELS_PER_BATCH // usage.tile**2)
    with evaluating(model):
        for first in range(0, len(tiles), together):
            batch = tiles[first : first + together]
            crops = np.stack([image[rows, columns] for (rows, _), (columns, _) in batch])
            results = model(to_batch(model, crops))[:, 0].float().cpu().numpy()
            for ((rows, down), (columns, across)), result in zip(batch, results, strict=True):
                if _is_blank(image[rows, columns]):  # a model has no contrast to judge black by
                    result = np.full_like(result, NO_CRACK)
                logits[rows, columns] += result * down[:, None] * across
            if advance:
                advance(share * len(batch) / len(tiles))
    return resize_map(logits, size)
