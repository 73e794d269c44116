"""Which way the edges run: Sobel angles and their histogram in cells (MixerCSeg Eq. 17 to 19)."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

# A gradient this small is rounding noise, and would land in another bin on another backend.
FLAT = 1e-4


def sobel_angles(x: Tensor) -> Tensor:
    """(b, 1, h, w) → the gradient's angle in [0, π), with y pointing down; 0 where x is flat."""
    x = F.pad(x, (1, 1, 1, 1), mode="replicate")
    across, down = x[..., 2:] - x[..., :-2], x[..., 2:, :] - x[..., :-2, :]
    dx = across[..., :-2, :] + 2 * across[..., 1:-1, :] + across[..., 2:, :]
    dy = down[..., :-2] + 2 * down[..., 1:-1] + down[..., 2:]
    return torch.atan2(F.hardshrink(dy, FLAT), F.hardshrink(dx, FLAT)).remainder(math.pi)


def bin_centres(bins: int, device: torch.device | None = None) -> Tensor:
    """c_k of Eq. 19."""
    return (torch.arange(bins, device=device) + 0.5) * math.pi / bins


def orientation_histogram(
    angles: Tensor, cell: int = 8, bins: int = 180, soft: bool = False
) -> Tensor:
    """(b, 1, h, w) angles → p (b, bins, ⌈h/cell⌉, ⌈w/cell⌉).

    p is each bin's share of a cell's pixels times the bin's central angle. A partial cell counts
    its own pixels. With `soft`, a pixel shares its vote between the two nearest bins, which gives
    the angles a gradient.
    """
    b, _, h, w = angles.shape
    rows, columns = (torch.arange(size, device=angles.device) // cell for size in (h, w))
    grid = (math.ceil(h / cell), math.ceil(w / cell))
    first_slot = (rows[:, None] * grid[1] + columns) * bins

    position = angles[:, 0] * (bins / math.pi) - (0.5 if soft else 0)
    lower = position.detach().floor()
    upper_share = position - lower
    votes = (
        [(lower, 1 - upper_share), (lower + 1, upper_share)]
        if soft
        else [(lower, torch.ones_like(lower))]
    )
    counts = angles.new_zeros(b, grid[0] * grid[1] * bins)
    for index, vote in votes:
        slots = first_slot + index.long() % bins
        counts = counts.scatter_add(1, slots.flatten(1), vote.flatten(1))
    counts = counts.view(b, *grid, bins)
    shares = counts / counts.sum(-1, keepdim=True)
    return (shares * bin_centres(bins, angles.device)).permute(0, 3, 1, 2)
