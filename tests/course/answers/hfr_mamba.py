import math

import torch
import torch.nn.functional as F

from cracklib.course.exercises.hfr_mamba import hfr_total_loss
from cracklib.training import segmentation_loss


def shrink_by_loops(masks, factor):
    rows = [
        torch.stack([block.mean((2, 3)) for block in strip.split(factor, 3)], dim=2)
        for strip in masks.split(factor, 2)
    ]
    return torch.stack(rows, dim=2)


def wired(network, x, wavelets=True, spa=True, blocks=None, spa_in_encoder=False):
    highs, size, skips = network.wavelet_branch(x), x.shape[2:], []
    for i in range(4):
        x = network.downsampling[i](x)
        for block in network.stages[i][:blocks]:
            x = block(x, highs[i]) if wavelets else block(x)
        if i < 3:
            skips.append(network.decoder.skips[i](x) if spa else x)
            x = skips[-1] if spa_in_encoder else x
    for stage in network.decoder.stages[::-1]:
        x = stage(x, skips.pop())
    return network.decoder.head(x, size)


OTHER_WAYS = {
    "stage_sides": lambda side: tuple(math.ceil(side / k) for k in (4, 8, 16, 32)),
    "shrink_label": shrink_by_loops,
    "hfr_total_loss": lambda outputs, masks, weight: segmentation_loss(
        outputs, masks, bce=0, sides=weight, squared_dice=True
    ),
    "hfr_forward": wired,
}
MISTAKES = {
    "stage_sides": {
        "round down": lambda side: [side // k for k in (4, 8, 16, 32)],
        "halves twice": lambda side: [math.ceil(side / k) for k in (2, 4, 8, 16)],
        "should give": lambda side: [side // k + 1 for k in (4, 8, 16, 32)],
    },
    "shrink_label": {
        "Picking": lambda masks, factor: F.interpolate(masks, scale_factor=1 / factor),
        "fat": F.max_pool2d,
        "are missing": F.avg_pool2d,
    },
    "hfr_total_loss": {
        "squares": lambda outputs, masks, w: segmentation_loss(outputs, masks, bce=0, sides=w),
        "their mean": lambda outputs, masks, w: hfr_total_loss(outputs, masks, w / 3),
        "no gradient": lambda outputs, masks, w: hfr_total_loss(outputs, masks, w).item(),
    },
    "hfr_forward": {
        "never get": lambda network, x: wired(network, x, wavelets=False),
        "misses its SPA": lambda network, x: wired(network, x, spa=False),
        "left out": lambda network, x: wired(network, x, blocks=1),
        "wiring differs": lambda network, x: wired(network, x, spa_in_encoder=True),
    },
}
