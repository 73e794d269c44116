import numpy as np
import torch

from cracklib.analysis import attention_row
from cracklib.course.exercises.hidden_attention import (
    attend_within,
    elapsed_between,
    last_attention_row,
    reach_of_map,
    share_truly_global,
)
from cracklib.ops import ScanInputs, selective_scan


def differences(delta):
    return delta.cumsum(0)[:, None] - delta.cumsum(0)


def row_by_package(delta, A, B, C):
    delta, A, B, C = (x[None, None] for x in (delta[None], A, B, C))
    zero = torch.zeros(1, 1)
    inputs = ScanInputs(delta, delta, A, B, C, zero, zero, delta_softplus=False)
    return attention_row(inputs, delta.shape[-1] - 1)[0, 0]


def row_by_subtraction(delta, A, B, C):
    return (C[:, -1:] * (A[:, None] * differences(delta)[-1]).exp() * B).sum(0) * delta


def reach_by_numpy(alpha, row, column):
    rows, columns = np.indices(alpha.shape)
    return np.average(np.hypot(rows - row, columns - column), weights=alpha.abs().numpy())


def rescan_each_window(x, delta, A, B, C, D, window):
    def output(part):
        sequences = x[None, None, part], delta[None, None, part]
        return selective_scan(*sequences, A[None], B[None, :, part], C[None, :, part], D[None])

    return torch.stack([output(slice(max(0, i + 1 - window), i + 1))[0, 0, -1] for i in range(8)])


def without_causal_mask(x, delta, A, B, C, D, window):
    alpha = torch.einsum("ni,nij,nj->ij", C, (A[:, None, None] * elapsed_between(delta)).exp(), B)
    return (alpha * delta).triu(1 - window) @ x + D * x


OTHER_WAYS = {
    "elapsed_between": lambda delta: differences(delta).tril(),
    "last_attention_row": row_by_package,
    "reach_of_map": reach_by_numpy,
    "share_truly_global": lambda delta, reach: (
        (reach > reach.median())[delta > delta.median()].float().mean().item()
    ),
    "attend_within": rescan_each_window,
}
MISTAKES = {
    "elapsed_between": {
        "above the diagonal": differences,
        "transposed": lambda delta: elapsed_between(delta).T,
        "Leave Δ[j] out": lambda delta: (differences(delta) + delta).tril(),
    },
    "last_attention_row": {
        "Sum backwards": row_by_subtraction,
        "Δ[j] is missing": lambda delta, *rest: last_attention_row(delta, *rest) / delta,
        "backwards. Flip": lambda *given: last_attention_row(*given).flip(0),
    },
    "reach_of_map": {
        "swapped": lambda alpha, row, column: reach_of_map(alpha, column, row),
        "Divide": lambda alpha, *query: reach_of_map(alpha, *query) * alpha.abs().sum(),
    },
    "share_truly_global": {
        "upside down": lambda delta, reach: share_truly_global(-delta, reach),
        "not by all": lambda delta, reach: (
            ((reach > reach.median()) & (delta > delta.median())).float().mean()
        ),
        "by rank": lambda delta, reach: (reach > reach.mean())[delta > delta.mean()].float().mean(),
    },
    "attend_within": {
        "later ones": without_causal_mask,
        "shortcut": lambda *given: attend_within(*given[:5], 0, given[6]),
        "no effect": lambda *given: attend_within(*given[:6], 100),
        "too long": lambda *given: attend_within(*given[:6], given[6] + 1),
    },
}
