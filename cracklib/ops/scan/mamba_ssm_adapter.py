"""The scan on mamba-ssm's CUDA kernel, which walks first to last over dense sequences."""

import torch
from mamba_ssm.ops.selective_scan_interface import selective_scan_fn
from torch import Tensor

from cracklib.ops.scan.inputs import ScanInputs, on_ordered_copies

LARGEST_STATE = 256


@on_ordered_copies
def scan(inputs: ScanInputs) -> tuple[Tensor, Tensor]:
    # It has one axis for g and d, in which each group is a block of neighbouring channels.
    u, delta = (x.flatten(1, 2).contiguous() for x in (inputs.u, inputs.delta))
    A, D, bias = (x.flatten(0, 1).contiguous() for x in (inputs.A, inputs.D, inputs.delta_bias))
    outputs, states = [], []
    # States do not interact, so a larger state is several scans whose outputs add up.
    for first in range(0, A.shape[1], LARGEST_STATE):
        part = slice(first, first + LARGEST_STATE)
        B, C = (x[:, :, part].contiguous() for x in (inputs.B, inputs.C))
        y, state = selective_scan_fn(
            u, delta, A[:, part].contiguous(), B, C, D=None if first else D,
            delta_bias=bias, delta_softplus=inputs.delta_softplus, return_last_state=True,
        )  # fmt: skip
        outputs.append(y)
        states.append(state)
    y, state = sum(outputs[1:], outputs[0]), torch.cat(states, dim=-1)
    return y.unflatten(1, inputs.D.shape), state.unflatten(1, inputs.D.shape)
