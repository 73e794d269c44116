"""One level of the two-dimensional discrete wavelet transform, differentiable."""

from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from cracklib.errors import unknown

Mode = Literal["symmetric", "periodization"]


def filter_bank(wavelet: str) -> tuple[list[float], list[float]]:
    """The low-pass and high-pass analysis filters of a PyWavelets wavelet."""
    if wavelet == "haar":  # the models' default then runs where PyWavelets is missing
        return [0.5**0.5, 0.5**0.5], [-(0.5**0.5), 0.5**0.5]
    import pywt

    if wavelet not in (names := pywt.wavelist(kind="discrete")):
        raise unknown("wavelet", wavelet, names)
    bank = pywt.Wavelet(wavelet)
    return bank.dec_lo, bank.dec_hi


def _extend(x: Tensor, dim: int, taps: int, mode: Mode) -> Tensor:
    """Continue the signal past both ends, as PyWavelets does."""
    size = x.shape[dim]
    if mode == "symmetric":
        index = np.pad(np.arange(size), (taps - 2, taps - 2 + size % 2), "symmetric")
    elif mode == "periodization":
        index = np.pad(np.pad(np.arange(size), (0, size % 2), "edge"), taps // 2 - 1, "wrap")
    else:
        raise unknown("wavelet mode", mode, ["symmetric", "periodization"])
    return x if len(index) == size else x.index_select(dim, torch.from_numpy(index).to(x.device))


def dwt2(
    x: Tensor, wavelet: str = "haar", mode: Mode = "symmetric"
) -> tuple[Tensor, tuple[Tensor, Tensor, Tensor]]:
    """(..., h, w) → low, (horizontal, vertical, diagonal), equal to `pywt.dwt2`.

    The bands are (..., ⌈h/2⌉, ⌈w/2⌉) for Haar, and for any wavelet under "periodization".
    """
    # Flipped, because conv2d correlates.
    low, high = x.new_tensor(filter_bank(wavelet)).flip(1)
    pairs = [(low, low), (high, low), (low, high), (high, high)]
    filters = torch.stack([torch.outer(down, across) for down, across in pairs])
    extended = _extend(_extend(x, -2, len(low), mode), -1, len(low), mode)
    bands = F.conv2d(extended.reshape(-1, 1, *extended.shape[-2:]), filters[:, None], stride=2)
    approximation, horizontal, vertical, diagonal = (
        band.reshape(*x.shape[:-2], *band.shape[-2:]) for band in bands.unbind(1)
    )
    return approximation, (horizontal, vertical, diagonal)
