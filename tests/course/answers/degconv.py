import math
from itertools import product

import numpy as np
import torch

from cracklib.blocks import EdgeConv
from cracklib.course.exercises.degconv import direction_gated_conv, magnitude_histogram


def histogram_by_numpy(dx, dy, bins):
    angles, lengths = np.arctan2(dy.numpy(), dx.numpy()) % np.pi, torch.hypot(dx, dy).numpy()
    totals, _ = np.histogram(angles, bins, (0, np.pi), weights=lengths)
    return torch.tensor(totals / totals.sum())


def weights_of_the_module(channels, k):
    layers = EdgeConv(channels)
    strips = layers.horizontal.weight.numel() + layers.vertical.weight.numel()
    return layers.reduce.weight.numel() + strips // 3 * k + layers.depthwise.weight.numel()


def corner_by_corner(x, embed, gate, value, blend, residual=1, squash=torch.sigmoid):
    y = residual * x
    for rows, columns in product(*((slice(n // 2), slice(n // 2, n)) for n in x.shape[2:])):
        view = x[..., rows, columns]
        y[..., rows, columns] += squash(gate(view + embed(view))) * value(view)
    return blend(y)


OTHER_WAYS = {
    "mean_orientation": lambda a: np.angle(np.exp(2j * a.numpy()).sum()) % (2 * math.pi) / 2,
    "magnitude_histogram": histogram_by_numpy,
    "edge_conv_weights": weights_of_the_module,
    "direction_gated_conv": corner_by_corner,
}
MISTAKES = {
    "mean_orientation": {
        "plain mean": lambda a: a.mean(),
        "Double": lambda a: torch.atan2(a.sin().sum(), a.cos().sum()),
        "Halve": lambda a: torch.atan2((2 * a).sin().sum(), (2 * a).cos().sum()),
        "negative": lambda a: torch.atan2((2 * a).sin().sum(), (2 * a).cos().sum()) / 2,
    },
    "magnitude_histogram": {
        "equal vote": lambda dx, dy, bins: (
            torch.histc(torch.atan2(dy, dx) % math.pi, bins, 0, math.pi) / dx.numel()
        ),
        "mirror": lambda dx, dy, bins: magnitude_histogram(dx, dy.abs(), bins),
        "dy first": lambda dx, dy, bins: magnitude_histogram(dy, dx, bins),
    },
    "edge_conv_weights": {
        "two strips": lambda c, k: c * c // 2 + c * c // 4 * k + 9 * c,
        "depth-wise": lambda c, k: c * c // 2 + c * c // 2 * k + 9 * c * c,
        "biases": lambda c, k: sum(p.numel() for p in EdgeConv(c).parameters()),
    },
    "direction_gated_conv": {
        "never sees ε": lambda x, embed, *rest: direction_gated_conv(x, lambda v: 0, *rest),
        "Add the input": lambda *given: corner_by_corner(*given, residual=0),
        "sigmoid": lambda *given: corner_by_corner(*given, squash=lambda g: g),
        "one view": lambda x, e, g, v, blend: blend(x + g(x + e(x)).sigmoid() * v(x)),
    },
}
