"""One level of the two-dimensional discrete wavelet transform, differentiable."""

from functools import cache
from typing import Literal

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


@cache  # a copy to the GPU at every call would stall it
@torch.inference_mode(False)  # or the kept tensor could never be trained through
def _filters(wavelet: str, dtype: torch.dtype, device: torch.device) -> Tensor:
    """The four bands' kernels, (4, 1, taps, taps). Flipped, because conv2d correlates."""
    low, high = torch.tensor(filter_bank(wavelet), dtype=dtype, device=device).flip(1)
    pairs = [(low, low), (high, low), (low, high), (high, high)]
    return torch.stack([torch.outer(down, across) for down, across in pairs])[:, None]


def _extend(x: Tensor, dim: int, taps: int, mode: Mode) -> Tensor:
    """Continue the signal past both ends, as PyWavelets does."""
    if mode not in ("symmetric", "periodization"):
        raise unknown("wavelet mode", mode, ["symmetric", "periodization"])
    size = x.shape[dim]
    even, margin = size + size % 2, taps - 2 if mode == "symmetric" else taps // 2 - 1
    if even + margin == size:
        return x
    index = torch.arange(-margin, even + margin, device=x.device)
    if mode == "symmetric":
        index = torch.minimum(index % (2 * size), (-1 - index) % (2 * size))
    else:
        index = (index % even).clamp(max=size - 1)
    return x.index_select(dim, index)


def dwt2(
    x: Tensor, wavelet: str = "haar", mode: Mode = "symmetric"
) -> tuple[Tensor, tuple[Tensor, Tensor, Tensor]]:
    """(..., h, w) → low, (horizontal, vertical, diagonal), equal to `pywt.dwt2`.

    The bands are (..., ⌈h/2⌉, ⌈w/2⌉) for Haar, and for any wavelet under "periodization".
    """
    filters = _filters(wavelet, x.dtype, x.device)
    taps = filters.shape[-1]
    extended = _extend(_extend(x, -2, taps, mode), -1, taps, mode)
    bands = F.conv2d(extended.reshape(-1, 1, *extended.shape[-2:]), filters, stride=2)
    approximation, horizontal, vertical, diagonal = (
        band.reshape(*x.shape[:-2], *band.shape[-2:]) for band in bands.unbind(1)
    )
    return approximation, (horizontal, vertical, diagonal)
