"""The scan as its equations, one token at a time. Every other backend is tested against it."""

import torch
from torch import Tensor

from cracklib.ops.scan.inputs import ScanInputs, on_ordered_copies


@on_ordered_copies
def scan(inputs: ScanInputs) -> tuple[Tensor, Tensor]:
    u, _, A, B, C, D, *_ = inputs
    state = u.new_zeros(len(u), *A.shape)  # (b, g, d, n)
    outputs = []
    sequences = (inputs.step_sizes(), u, B, C)
    for delta_t, u_t, B_t, C_t in zip(*(x.unbind(-1) for x in sequences), strict=True):
        decay = torch.exp(delta_t[..., None] * A)
        drive = (delta_t * u_t)[..., None] * B_t[:, :, None]
        state = decay * state + drive
        outputs.append((state * C_t[:, :, None]).sum(-1) + D * u_t)
    return torch.stack(outputs, dim=-1), state
