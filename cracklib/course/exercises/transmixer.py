"""Lesson 08: the Δ split, attention and its cost."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from cracklib.course.exercises import Answer, Exercise, require
from cracklib.course.exercises.number_checks import require_count
from cracklib.course.exercises.tensor_checks import expect, noise

Branch = Callable[[Tensor], Tensor]


def split_each_token(delta: Tensor, count: int) -> Tensor:
    rank = delta.argsort(dim=1, descending=True).argsort(dim=1)
    return rank < count


def _examine_token_split(answer: Answer) -> str:
    delta = noise(2, 7, 3, 4).exp()
    for count in (2, 5):
        by_picture = split_each_token(delta.mean((2, 3), keepdim=True), count).expand_as(delta)
        slips = {
            "Every token has the same split. Rank Δ itself, without a mean.": by_picture,
            "You chose the smallest Δ. Global channels have the largest.": (
                split_each_token(-delta, count)
            ),
            "One argsort lists the channels by rank. A second gives each channel its rank.": (
                delta.argsort(dim=1, descending=True) < count
            ),
        }
        otherwise = f"At each token, mark the {count} largest values along the channel axis, dim=1."
        expect(answer(delta.clone(), count), split_each_token(delta, count), slips, otherwise)
    return "Every token of two pictures has the right channels."


def attend_to_regions(x: Tensor, grid: int) -> Tensor:
    queries = x.flatten(2).mT  # (b, h·w, c)
    regions = F.adaptive_avg_pool2d(x, grid).flatten(2).mT  # (b, grid², c)
    weights = (queries @ regions.mT / x.shape[1] ** 0.5).softmax(dim=-1)
    return (weights @ regions).mT.reshape(x.shape)


def _attend(x: Tensor, regions: Tensor, divisor: float, axis: int = -1) -> Tensor:
    values = regions.flatten(2).mT
    weights = (x.flatten(2).mT @ values.mT / divisor).softmax(axis)
    return (weights @ values).mT.reshape(x.shape)


def _examine_regions(answer: Answer) -> str:
    for channels, grid in ((5, 2), (6, 3)):
        x, root = 2 * noise(2, channels, 6, 12), channels**0.5
        means, right = F.adaptive_avg_pool2d(x, grid), attend_to_regions(x, grid)
        slips = {
            "Divide the scores by the square root of the channels.": _attend(x, means, 1),
            "The softmax runs over the queries. Each query's weights must add up to 1.": (
                _attend(x, means, root, axis=1)
            ),
            "That attends to every token. Pool the keys and the values.": _attend(x, x, root),
            "A region is the mean of its tokens, not their maximum.": (
                _attend(x, F.adaptive_max_pool2d(x, grid), root)
            ),
            "The numbers are right but scrambled. Put the channels first before you reshape.": (
                right.flatten(2).mT.reshape(x.shape)
            ),
        }
        otherwise = "Compute softmax(tokens · regionsᵀ / √c) · regions, for each picture."
        expect(answer(x.clone(), grid), right, slips, otherwise)
    return "Right for 2×2 and 3×3 regions."


def attention_multiply_adds(side: int, stride: int, channels: int) -> int:
    tokens = (side // stride) ** 2
    return 2 * tokens**2 * channels  # each pair meets twice: for its score, and for its value


def _examine_attention_cost(answer: Answer) -> str:
    for side, stride, channels in ((48, 4, 24), (512, 4, 64), (256, 8, 128)):
        right, tokens = attention_multiply_adds(side, stride, channels), (side // stride) ** 2
        slips = {
            "That is one of the two products. The other costs as much again.": right // 2,
            "Twice too many. A multiplication and its addition count as one.": 2 * right,
            "Count pairs of tokens. There are (side / stride)² tokens, and each meets them all.": (
                right // tokens
            ),
            "You paired pixels. A token stands for stride × stride of them.": right * stride**4,
        }
        case = f"side {side}, stride {stride} and {channels} channels"
        require_count(answer(side, stride, channels), right, slips, case)
    return f"At the paper's setting that is {answer(512, 4, 64) / 1e9:.1f} billion, in one layer."


def split_and_mix(y: Tensor, delta: Tensor, count: int, attend: Branch, refine: Branch) -> Tensor:
    mixed = torch.empty_like(y)
    for i in range(len(y)):
        rank = delta[i].mean((1, 2)).argsort(descending=True).argsort()
        chosen = rank < count  # Eq. 14
        mixed[i, chosen] = attend(y[i, chosen][None])[0]  # Eq. 15 and 16
        mixed[i, ~chosen] = refine(y[i, ~chosen][None])[0]
    return mixed


def _branch(name: str, channels: int, y: Tensor) -> Tensor:
    """A stand-in that, like a trained branch, treats each of its slots differently."""
    require(
        y.ndim == 4 and y.shape[1] == channels,
        f"`{name}` takes (pictures, {channels}, h, w) here, but you gave it {tuple(y.shape)}.",
    )
    return y.cumsum(1) + channels


def _examine_mix(answer: Answer) -> str:
    y, delta = noise(2, 3, 8, 4, 5)
    delta, count = delta.exp(), 3
    branches = partial(_branch, "attend", count), partial(_branch, "refine", 8 - count)
    right = split_and_mix(y, delta, count, *branches)
    by_rank = delta.mean((2, 3), keepdim=True).argsort(dim=1, descending=True).expand_as(y)
    packed = torch.cat([by_rank[:, :count].sort(1).values, by_rank[:, count:].sort(1).values], 1)
    ranked = split_and_mix(y.gather(1, by_rank), delta.gather(1, by_rank), count, *branches)
    shared = "All pictures share one split. Each needs its own."
    slips = {
        "You chose the smallest Δ. Global channels have the largest.": (
            split_and_mix(y, -delta, count, *branches)
        ),
        f"{shared} Do not average over the batch.": (
            split_and_mix(y, delta.mean(0).expand_as(y), count, *branches)
        ),
        f"{shared} You use the first one's.": split_and_mix(y, delta[[0] * 3], count, *branches),
        "The two sets are still packed side by side. Put each channel back where it was.": (
            right.gather(1, packed)
        ),
        "Your sets are in order of rank. The weights expect them in channel order.": (
            ranked.gather(1, by_rank.argsort(1))
        ),
        "Eq. 16 replaces the channels. Do not add y to the results.": right + y,
    }
    otherwise = "Rank each picture's mean Δ, run each set through its branch, and put both back."
    expect(answer(y.clone(), delta.clone(), count, *branches), right, slips, otherwise)
    return "Three pictures with three different splits all come out right."


token_split = Exercise(split_each_token, _examine_token_split)
regions = Exercise(attend_to_regions, _examine_regions)
attention_cost = Exercise(attention_multiply_adds, _examine_attention_cost)
mix = Exercise(split_and_mix, _examine_mix)
