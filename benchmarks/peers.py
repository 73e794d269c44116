"""What we are measured against: ready-made scans, the paper's attention, a loop over thresholds."""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from mambapy.pscan import pscan
from torch import Tensor
from torch._higher_order_ops.associative_scan import associative_scan

from cracklib.ops.scan.inputs import ScanInputs, on_ordered_copies

ATTENTION_SHAPES = [(16384, 8), (4096, 16), (1024, 32), (256, 64)]


def torch_recurrence(decay: Tensor, drive: Tensor) -> Tensor:
    def combine(first: tuple[Tensor, Tensor], then: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        return first[0] * then[0], then[0] * first[1] + then[1]

    return associative_scan(combine, (decay, drive), dim=1, combine_mode="generic")[1]


RECURRENCES = {"mambapy": pscan, "associative_scan": torch_recurrence}


def scan_with(
    recurrence: Callable[[Tensor, Tensor], Tensor], inputs: ScanInputs
) -> tuple[Tensor, Tensor]:
    """Discretise, run a peer's recurrence on (b, l, g·d, n), and read out."""
    delta, u, B, C = (
        x.movedim(-1, 1).contiguous() for x in (inputs.step_sizes(), inputs.u, inputs.B, inputs.C)
    )
    decay = torch.exp(delta[..., None] * inputs.A)
    drive = (delta * u)[..., None] * B[..., None, :]
    states = recurrence(decay.flatten(2, 3), drive.flatten(2, 3)).unflatten(2, u.shape[2:])
    y = (states @ C[..., None])[..., 0] + inputs.D * u
    return y.movedim(1, -1), states[:, -1]


# With this name, the module is a scan backend.
scan = on_ordered_copies(lambda inputs: scan_with(pscan, inputs))


def yardstick(backward: bool) -> Callable[[], None]:
    """The four attention calls of the paper's MixerCSeg at 512², and nothing else."""
    stages = [
        [torch.randn(1, 8, *shape, requires_grad=backward) for _ in "qkv"]
        for shape in ATTENTION_SHAPES
    ]

    def work() -> None:
        for qkv in stages:
            y = F.scaled_dot_product_attention(*qkv)
            if backward:
                torch.autograd.grad(y, qkv, torch.ones_like(y))

    return work


def miou_by_looping(scaled: np.ndarray, mask: np.ndarray) -> float:
    """One pass over the picture for each threshold, which gives every count once."""
    values, scores = scaled / 255, []
    for threshold in np.arange(0, 1, 0.01):
        predicted = values > threshold
        tp, fp, fn = np.sum(predicted & mask), np.sum(predicted & ~mask), np.sum(~predicted & mask)
        tn = mask.size - tp - fp - fn
        scores.append((tp / (tp + fp + fn) + tn / (tn + fp + fn)) / 2)
    return max(scores)
