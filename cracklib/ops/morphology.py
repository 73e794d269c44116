"""Grey dilation and erosion: the extreme value in a square around each pixel."""

import torch.nn.functional as F
from torch import Tensor


def highest_nearby(x: Tensor, reach: int) -> Tensor:
    """(…, c, h, w) → the same shape. Two strips cost less than the square that they make up."""
    side = 2 * reach + 1
    along_rows = F.max_pool2d(x, (1, side), 1, (0, reach))
    return F.max_pool2d(along_rows, (side, 1), 1, (reach, 0))


def lowest_nearby(x: Tensor, reach: int) -> Tensor:
    return -highest_nearby(-x, reach)
