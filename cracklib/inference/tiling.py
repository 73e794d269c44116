"""Logits for a picture of any size, at a cost that grows only with its area."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from cracklib.data import resize_picture
from cracklib.inference.lanes import two_lanes
from cracklib.models import Segmenter

NO_CRACK = -10.0


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Eval mode without gradients; afterwards the model is as it was."""
    in_training = [module for module in model.modules() if module.training]
    try:
        if in_training:
            model.eval()
        with torch.no_grad():
            yield
    finally:
        for module in in_training:
            module.training = True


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


class _Tile(NamedTuple):
    pixels: np.ndarray
    logits: np.ndarray  # a view of its picture's
    down: np.ndarray
    across: np.ndarray


def pixels_per_batch(model: nn.Module) -> int:
    """Small tiles go through the model together. A GPU needs many more to be kept busy."""
    return 512 * 512 * (16 if next(model.parameters()).is_cuda else 1)


def logits_as_seen(
    model: Segmenter,
    images: Sequence[np.ndarray],
    advance: Callable[[float], object] | None = None,
) -> list[np.ndarray]:
    """uint8 (H, W, 3) each → their logits, the way `model.usage` says and at the size it sees.

    `advance` is told of each step forward; the steps add up to 1.
    """
    usage = model.usage
    if usage.resize:
        images = [resize_picture(image, usage.resize) for image in images]
    maps = [np.zeros(image.shape[:2], np.float32) for image in images]
    tiles = [
        _Tile(image[rows, columns], logits[rows, columns], down, across)
        for image, logits in zip(images, maps, strict=True)
        for rows, down in spans(image.shape[0], usage.tile)
        for columns, across in spans(image.shape[1], usage.tile)
    ]

    area = sum(tile.logits.size for tile in tiles)

    def blend(tile: _Tile, result: np.ndarray | float) -> None:
        tile.logits[:] += result * tile.down[:, None] * tile.across
        if advance:
            advance(tile.logits.size / area)

    by_shape = defaultdict(list)
    for tile in tiles:
        if _is_blank(tile.pixels):  # a model has no contrast to judge black by
            blend(tile, NO_CRACK)
        else:
            by_shape[tile.logits.shape].append(tile)
    batches = []
    for shape, alike in by_shape.items():
        together = max(1, pixels_per_batch(model) // math.prod(shape))
        batches += [alike[first : first + together] for first in range(0, len(alike), together)]

    @torch.no_grad()  # again, since a lane's thread has a setting of its own
    def run(batch: list[_Tile]) -> np.ndarray:
        pictures = to_batch(model, np.stack([tile.pixels for tile in batch]))
        return model(pictures)[:, 0].float().cpu().numpy()

    sizes = [len(batch) * batch[0].logits.size for batch in batches]
    divides_well = 2 * max(sizes, default=1) <= sum(sizes)
    with evaluating(model), two_lanes(model, divides_well) as map_in_lanes:
        for batch, results in zip(batches, map_in_lanes(run, batches), strict=True):
            for tile, result in zip(batch, results, strict=True):
                blend(tile, result)
    return maps
