import torch
import torch.nn.functional as F
from torch import nn

from cracklib.analysis import count_cost
from cracklib.blocks import SRF
from cracklib.blocks.layers import upsample


def count_a_real_convolution(side, inputs, outputs, kernel, stride, groups):
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups)
    return count_cost(conv, torch.zeros(1, inputs, side, side), repeats=0).multiply_adds


def fuse_with_the_module(levels, score, squash=torch.sigmoid):
    srf = SRF([1] * 4, 1, "group")
    srf.narrow = nn.ModuleList([nn.Identity()] * 4)
    srf.attention.forward = lambda finest: squash(score(finest))
    return srf(levels)


def stretch(level, factor, size):
    return F.interpolate(level, size, mode="bilinear")


def fuse_by_stretching(levels, score):
    coarse = torch.cat([stretch(x, None, levels[0].shape[2:]) for x in levels[1:]], dim=1)
    return torch.cat([levels[0], score(levels[0]).sigmoid() * coarse], dim=1)


OTHER_WAYS = {
    "enlarge_level": upsample,
    "conv_multiply_adds": count_a_real_convolution,
    "break_even_side": lambda side, rest, attention: (
        (rest / side**2 / (attention / side**4)) ** 0.5
    ),
    "refine_and_fuse": fuse_with_the_module,
}
MISTAKES = {
    "enlarge_level": {
        "slides": stretch,
        "repeats each token": lambda x, factor, size: F.interpolate(x, scale_factor=factor)[
            ..., : size[0], : size[1]
        ],
        "Now cut": lambda x, factor, size: F.interpolate(x, scale_factor=factor, mode="bilinear"),
    },
    "conv_multiply_adds": {
        "mind the stride": lambda side, i, o, k, stride, groups: side**2 * i * o * k**2 // groups,
        "With groups": lambda side, i, o, k, stride, groups: (side // stride) ** 2 * i * o * k**2,
        "the weights": lambda side, i, o, k, stride, groups: i * o * k**2 // groups,
    },
    "break_even_side": {
        "its root": lambda side, rest, attention: side * rest / attention,
        "upside down": lambda side, rest, attention: side * (attention / rest) ** 0.5,
        "grows too": lambda side, rest, attention: side * (rest / attention) ** 0.25,
    },
    "refine_and_fuse": {
        "sigmoid": lambda levels, score: fuse_with_the_module(levels, score, lambda x: x),
        "SegFormer": lambda levels, score: fuse_with_the_module(levels, score, torch.ones_like),
        "slides": fuse_by_stretching,
    },
}
