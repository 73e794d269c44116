import torch
import torch.nn.functional as F

from cracklib.blocks import ChannelSplit, TransMixerOptions
from cracklib.course.exercises.transmixer import attend_to_regions, split_and_mix, split_each_token


def fused_regions(x, grid, pool=F.adaptive_avg_pool2d, scale=None):
    regions = pool(x, grid).flatten(2).mT
    y = F.scaled_dot_product_attention(x.flatten(2).mT, regions, regions, scale=scale)
    return y.mT.unflatten(2, x.shape[2:])


def mix_by_gathering(y, delta, count, attend, refine, channel_order=True, put_back=True):
    order = delta.mean((2, 3)).argsort(dim=1, descending=True)
    sets = order[:, :count], order[:, count:]
    if channel_order:
        sets = [channels.sort().values for channels in sets]
    pictures = torch.arange(len(y))[:, None]
    mixed = torch.cat([attend(y[pictures, sets[0]]), refine(y[pictures, sets[1]])], dim=1)
    return mixed[pictures, torch.cat(sets, dim=1).argsort()] if put_back else mixed


OTHER_WAYS = {
    "split_each_token": lambda delta, count: ChannelSplit(
        delta.shape[1], count, TransMixerOptions(ranking="token")
    )(delta),
    "attend_to_regions": fused_regions,
    "attention_multiply_adds": lambda side, stride, c: 8 * (side / stride) ** 4 * (c / 8 + c / 8),
    "split_and_mix": mix_by_gathering,
}
MISTAKES = {
    "split_each_token": {
        "smallest": lambda delta, count: delta.argsort(1).argsort(1) < count,
        "A second": lambda delta, count: delta.argsort(1, descending=True) < count,
        "dim=1": lambda delta, count: delta.argsort(descending=True).argsort() < count,
        "shape": lambda delta, count: split_each_token(delta.mean((2, 3)), count),
    },
    "attend_to_regions": {
        "square root": lambda x, grid: fused_regions(x, grid, scale=1),
        "maximum": lambda x, grid: fused_regions(x, grid, pool=F.adaptive_max_pool2d),
        "every token": lambda x, grid: attend_to_regions(x, x.shape[2:]),
        "`return` missing": lambda x, grid: None,
    },
    "attention_multiply_adds": {
        "one of the two": lambda side, stride, c: (side // stride) ** 4 * c,
        "pairs of tokens": lambda side, stride, c: 2 * (side // stride) ** 2 * c,
        "paired pixels": lambda side, stride, c: 2 * side**4 * c,
    },
    "split_and_mix": {
        "order of rank": lambda *given: mix_by_gathering(*given, channel_order=False),
        "still packed": lambda *given: mix_by_gathering(*given, put_back=False),
        "share one split": lambda y, delta, *rest: split_and_mix(y, delta[[0] * len(y)], *rest),
        "smallest": lambda y, delta, *rest: split_and_mix(y, -delta, *rest),
        "`refine` takes": lambda y, delta, count, a, b: split_and_mix(y, delta, count, b, a),
    },
}
