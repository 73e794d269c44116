import math

import numpy as np
import torch
import torch.nn.functional as F

from cracklib.course.exercises.mamba import causal_by_shifting, scan_one_token
from cracklib.ops import causal_conv1d


def tank_by_matrix_exponential(delta, A, B):
    step = torch.linalg.matrix_exp(delta[:, None, None] * torch.tensor([[A, B], [0, 0]]))
    return step[:, 0, 0], step[:, 0, 1]


def token_in_place(h, x, delta, A, B, C, D):
    h *= torch.einsum("d,dn->dn", delta, A).exp()
    h += torch.outer(x * delta, B)
    return h, (h * C).sum(1) + x * D


def centred(x, weight):
    return causal_by_shifting(F.pad(x, (0, 1)), weight)[:, 1:]


OTHER_WAYS = {
    "steps_to_halve": lambda keep: -1 / np.log2(keep),
    "exact_tank_step": tank_by_matrix_exponential,
    "causal_by_shifting": lambda x, weight: causal_conv1d(x[None], weight)[0],
    "scan_one_token": token_in_place,
}
MISTAKES = {
    "steps_to_halve": {
        "1/e": lambda keep: 1 / (1 - keep),
        "upside down": lambda keep: math.log(keep) / math.log(0.5),
        "round": lambda keep: math.ceil(math.log(0.5, keep)),
        "`return` missing": lambda keep: None,
    },
    "exact_tank_step": {
        "shortcut": lambda delta, A, B: ((delta * A).exp(), delta * B),
        "Euler": lambda delta, A, B: (1 + delta * A, delta * B),
        "wrong sign": lambda delta, A, B: ((delta * A).exp(), -(delta * A).expm1() * B / A),
        "two things": lambda delta, A, B: (delta * A).exp(),
    },
    "causal_by_shifting": {
        "future": centred,
        "wrap round": lambda x, w: sum(w[:, -1 - k, None] * x.roll(k, 1) for k in range(3)),
        "reversed": lambda x, weight: causal_by_shifting(x, weight.flip(1)),
        "each token": lambda x, w: F.conv1d(x, w[:, None], groups=len(w)),
    },
    "scan_one_token": {
        "what you write": lambda h, x, delta, *rest: scan_one_token(h, x / delta, delta, *rest),
        "shortcut D·x": lambda *given: scan_one_token(*given[:-1], 0),
        "old state": lambda h, x, delta, A, B, C, D: (
            scan_one_token(h, x, delta, A, B, C, D)[0],
            h @ C + D * x,
        ),
        "shape": lambda *given: scan_one_token(*given)[::-1],
    },
}
