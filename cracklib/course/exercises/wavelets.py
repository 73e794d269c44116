"""Lesson 05: the Haar transform undone, steadied and cascaded, and the fusion of two branches."""

import torch
import torch.nn.functional as F
from torch import Tensor

from cracklib.course.exercises import Answer, Exercise
from cracklib.course.exercises.tensor_checks import expect, noise
from cracklib.ops import dwt2


def undo_haar(low: Tensor, horizontal: Tensor, vertical: Tensor, diagonal: Tensor) -> Tensor:
    picture = torch.empty(2 * low.shape[0], 2 * low.shape[1])
    picture[0::2, 0::2] = (low + horizontal + vertical + diagonal) / 2
    picture[0::2, 1::2] = (low + horizontal - vertical - diagonal) / 2
    picture[1::2, 0::2] = (low - horizontal + vertical - diagonal) / 2
    picture[1::2, 1::2] = (low - horizontal - vertical + diagonal) / 2
    return picture


def _examine_undo(answer: Answer) -> str:
    for shape in ((4, 4), (6, 10)):
        picture = noise(*shape)
        low, (horizontal, vertical, diagonal) = dwt2(picture)
        slips = {
            "Every pixel is twice too large. Divide by 2 on the way back as well.": 2 * picture,
            "Every pixel is half of what it was. Divide by 2, not by 4.": picture / 2,
            "Pixels b and c are swapped. `horizontal` is top minus bottom, so b gets it with a "
            "plus.": undo_haar(low, vertical, horizontal, diagonal),
        }
        result = answer(low, horizontal, vertical, diagonal)
        expect(result, picture, slips, "Give each band the sign that the pixel has in its pattern.")
    return "Two pictures come back whole, so the four bands lose nothing."


def sliding_detail(x: Tensor) -> Tensor:
    a, b, c, d = x[:-1, :-1], x[:-1, 1:], x[1:, :-1], x[1:, 1:]
    bands = torch.stack([a + b - c - d, a - b + c - d, a - b - c + d]) / 2
    return bands.square().sum(0).sqrt()


def _examine_sliding(answer: Answer) -> str:
    x = noise(6, 9)
    right = sliding_detail(x)
    low = 2 * F.avg_pool2d(x[None], 2, stride=1)[0]
    slips = {
        "That is the squared strength. Take the square root.": right.square(),
        "That is twice too large. Each band is divided by 2.": 2 * right,
        "You have counted the low band too. Leave it out.": right.hypot(low),
    }
    expect(answer(x), right, slips, "Square the three detail bands, add them, and take the root.")
    return "Right for every block. A crack now shows the same strength wherever it lies."


def fuse_branches(spatial: Tensor, high: Tensor, fusion: str, psi: float) -> Tensor:
    if fusion == "add":
        return spatial + high
    if fusion == "multiply":
        return spatial * high
    return psi * high + (1 - psi) * spatial


def _examine_fuse(answer: Answer) -> str:
    for fusion, psi in (("weighted", 0.6), ("weighted", 0.1), ("add", 0.6), ("multiply", 0.6)):
        spatial, high = noise(2, 3, 4, 5), noise(2, 3, 4, 5, seed=1)
        slips = {
            "ψ is the weight of `high`. You gave it to `spatial`.": high.lerp(spatial, psi),
            "`spatial` needs its weight too: 1 − ψ.": spatial + psi * high,
        }
        right = fuse_branches(spatial, high, fusion, psi)
        otherwise = f'The result for "{fusion}" is wrong. Only "weighted" uses ψ.'
        expect(answer(spatial, high, fusion, psi), right, slips, otherwise)
    return "All three fusions are right."


def merged_details(images: Tensor, level: int) -> Tensor:
    x = F.avg_pool2d(images, 2 ** (level - 1))
    a, b, c, d = x[..., 0::2, 0::2], x[..., 0::2, 1::2], x[..., 1::2, 0::2], x[..., 1::2, 1::2]
    return torch.cat([a + b - c - d, a - b + c - d, a - b - c + d], dim=1) / 2


def _examine_merged(answer: Answer) -> str:
    images = noise(2, 3, 32, 64)
    for level in (2, 3, 5):
        right = merged_details(images, level)
        bands = right.unflatten(1, (3, 3))
        slips = {
            "You went one level too far. The Haar step halves the picture too.": merged_details(
                images, min(level + 1, 5)
            ),
            "The values have grown with the level. Halve each low band, which is to average.": (
                right * 2 ** (level - 1)
            ),
            "Your channels go colour by colour. The weights expect them band by band.": (
                bands.transpose(1, 2).flatten(1, 2)
            ),
            "Horizontal and vertical are swapped.": bands[:, [1, 0, 2]].flatten(1, 2),
            "The signs are reversed. Take top minus bottom, and left minus right.": (
                torch.cat([-right[:, :6], right[:, 6:]], dim=1)
            ),
        }
        otherwise = f"Level {level} is wrong. Average blocks, then take one Haar step."
        expect(answer(images, level), right, slips, otherwise)
    return "Levels 2, 3 and 5 match the cascade."


undo = Exercise(undo_haar, _examine_undo)
sliding = Exercise(sliding_detail, _examine_sliding)
fuse = Exercise(fuse_branches, _examine_fuse)
merged = Exercise(merged_details, _examine_merged)
