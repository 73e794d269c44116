import numpy as np
import torch
import torch.nn.functional as F
from scipy.ndimage import map_coordinates

from cracklib.course.exercises.snakes import read_bilinear
from cracklib.ops import snake_conv2d, snake_offsets


def with_centre(steps):
    before, after = steps.chunk(2, dim=1)
    return torch.cat([before, 0 * steps[:, :1], after], dim=1)


def places_as_array(y, x, offsets):
    half = len(offsets) // 2
    return np.stack([np.arange(y - half, y + half + 1), np.add(x, offsets)], axis=1)


OTHER_WAYS = {
    "read_bilinear": lambda picture, y, x: float(
        map_coordinates(picture.numpy(), [[y], [x]], order=1)[0]
    ),
    "summed_offsets": snake_offsets,
    "vertical_tap_places": places_as_array,
    "spa_channel_gate": lambda x: F.adaptive_max_pool2d(F.relu(x), 1),
    "snake_by_grid_sample": snake_conv2d,
}
MISTAKES = {
    "read_bilinear": {
        "nearest": lambda picture, y, x: picture[round(y), round(x)],
        "swapped": lambda picture, y, x: read_bilinear(picture.T, y, x),
        "four weights": lambda picture, y, x: picture[int(y) :, int(x) :][:2, :2].mean(),
    },
    "summed_offsets": {
        "not summed": with_centre,
        "centre moves": lambda steps: with_centre(steps).cumsum(1),
        "one step early": lambda steps: snake_offsets(steps) - with_centre(steps),
        "shape": lambda steps: steps.cumsum(1),
    },
    "vertical_tap_places": {
        "horizontal snake": lambda y, x, offsets: [
            (y + offset, x + tap - len(offsets) // 2) for tap, offset in enumerate(offsets)
        ],
        "middle tap": lambda y, x, offsets: [(y + i, x + o) for i, o in enumerate(offsets)],
        "already summed": lambda y, x, offsets: places_as_array(y, x, np.cumsum(offsets)),
    },
    "spa_channel_gate": {
        "ReLU is missing": lambda x: F.adaptive_max_pool2d(x, 1),
        "the mean": lambda x: F.adaptive_avg_pool2d(x, 1).relu(),
        "over the channels": lambda x: x.amax(1, keepdim=True).relu(),
    },
    "snake_by_grid_sample": {
        "straight": lambda x, offsets, w: F.conv2d(x, w[:, :, None], padding="same"),
        "first one": lambda x, offsets, w: snake_conv2d(x[:1].expand_as(x), offsets, w),
        "no gradient": lambda x, offsets, w: snake_conv2d(x, offsets.detach(), w),
    },
}
