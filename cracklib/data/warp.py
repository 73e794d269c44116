"""Cutting a rotated, scaled and bent window out of a picture and its mask. Points are (y, x)."""

import math

import numpy as np

NEIGHBOURS = np.array([(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1)])


def window(array: np.ndarray, corner: np.ndarray, size: np.ndarray) -> np.ndarray:
    """An upright window. Past its edges the picture is mirrored: a flat fill would draw a line."""
    for axis in (0, 1):
        start, stop, length = corner[axis], corner[axis] + size[axis], array.shape[axis]
        if start >= 0 and stop <= length:
            array = array[:, start:stop] if axis else array[start:stop]
        else:
            folded = np.arange(start, stop) % (2 * length)
            array = array.take(np.minimum(folded, 2 * length - 1 - folded), axis)
    return array


def warp(
    image: np.ndarray,
    mask: np.ndarray,
    centre: np.ndarray,
    size: np.ndarray,
    angle: float,
    scale: float,
    elastic: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """The window of `size` around `centre`, sampled bilinearly: float32 in [0, 255], and bool."""
    import torch
    from torch.nn import functional as F

    cos, sin = math.cos(angle), math.sin(angle)
    to_source = np.array([[cos, -sin], [sin, cos]]) / scale
    offsets = np.indices(size.tolist(), np.float32)
    offsets -= (size.astype(np.float32)[:, None, None] - 1) / 2
    bend = np.zeros_like(offsets)
    if elastic:  # random displacements about 64 pixels apart, smoothly joined
        knots = torch.from_numpy(rng.normal(0, elastic, (1, 2, *(size // 64 + 2)))).float()
        bend = F.interpolate(knots, size.tolist(), mode="bicubic", align_corners=True)[0].numpy()

    # Only the part of the picture under the window is converted to floats.
    reach = np.abs(to_source) @ (size / 2 + np.abs(bend).max()) + 2
    corner, extent = np.floor(centre - reach).astype(int), np.ceil(2 * reach).astype(int) + 1
    image, mask, centre = (
        window(image, corner, extent),
        window(mask, corner, extent),
        centre - corner,
    )
    planes = np.empty((4, *extent), np.float32)
    planes[:3], planes[3] = image.transpose(2, 0, 1), mask

    # grid_sample wants (x, y), from −1 to 1 across its input.
    unit = 2 / (extent[:, None] - 1)
    matrix = (to_source * unit)[::-1].astype(np.float32)
    grid = np.einsum("ij,jn->in", matrix, (offsets + bend).reshape(2, -1))
    grid += (centre[:, None] * unit - 1)[::-1].astype(np.float32)
    grid = torch.from_numpy(grid).T.reshape(1, *size, 2)
    sampled = F.grid_sample(torch.from_numpy(planes)[None], grid, align_corners=True)[0].numpy()
    warped_mask = sampled[3] > 0.5

    # Sampling steps over parts of a hairline, so those are also carried forward, point by point.
    straight = (_hairlines(mask, scale) - centre) @ np.linalg.inv(to_source).T + (size - 1) / 2
    points = straight
    for _ in range(4 if elastic else 0):  # solve point + bend(point) = straight
        y, x = np.rint(points).astype(int).clip(0, size - 1).T
        points = straight - bend[:, y, x].T
    points = np.rint(points).astype(int)
    warped_mask[*points[((points >= 0) & (points < size)).all(axis=1)].T] = True
    return sampled[:3].transpose(1, 2, 0), warped_mask


def _hairlines(mask: np.ndarray, scale: float) -> np.ndarray:
    """Closely spaced points along the parts of a mask that are too thin to survive sampling."""
    width = max(2, math.ceil(math.sqrt(2) / scale))
    axes = [0, 1] * (width - 1)
    wide = mask  # a morphological opening: erode, then dilate
    for axis in axes:
        wide = wide & np.roll(wide, 1, axis)
    for axis in axes:
        wide = wide | np.roll(wide, -1, axis)
    thin = np.stack(np.divmod(np.flatnonzero(mask & ~wide), mask.shape[1]), axis=1)
    around = (thin[:, None] + NEIGHBOURS).clip(0, np.array(mask.shape) - 1)
    pixel, neighbour = np.nonzero(mask[around[..., 0], around[..., 1]])
    along = np.linspace(0, 1, math.ceil(1.7 * scale) + 1)[:, None, None]
    return (thin[pixel] + along * NEIGHBOURS[neighbour]).reshape(-1, 2)
