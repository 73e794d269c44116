"""Lesson 06: sampling between pixels, summed offsets, the channel gate and a whole snake."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from cracklib.course.exercises import Answer, Exercise, require
from cracklib.course.exercises.tensor_checks import expect, noise
from cracklib.ops import snake_conv2d


def read_bilinear(picture: Tensor, y: float, x: float) -> Tensor:
    top, left = math.floor(y), math.floor(x)
    down, right = y - top, x - left
    upper = (1 - right) * picture[top, left] + right * picture[top, left + 1]
    lower = (1 - right) * picture[top + 1, left] + right * picture[top + 1, left + 1]
    return (1 - down) * upper + down * lower


def _examine_bilinear(answer: Answer) -> str:
    picture = noise(5, 5)
    for y, x in ((1.25, 2.6), (0.9, 3.3), (2.0, 1.0), (3.5, 0.0)):
        slips = {
            "That is the nearest pixel. Blend the four around it.": picture[round(y), round(x)],
            "You swapped the axes: y is the row, and comes first.": read_bilinear(picture, x, y),
            "Your weights are reversed. The nearer pixel gets the larger one.": read_bilinear(
                picture, y // 1 + (1 - y % 1) % 1, x // 1 + (1 - x % 1) % 1
            ),
        }
        right = read_bilinear(picture, y, x)
        otherwise = f"At y = {y}, x = {x} the value is {right:.4f}. Do your four weights add to 1?"
        expect(answer(picture, y, x), right, slips, otherwise)
    return "Right between pixels, and on them."


def summed_offsets(steps: Tensor) -> Tensor:
    before, after = steps.chunk(2, dim=1)
    centre = torch.zeros_like(steps[:, :1])
    return torch.cat([before.flip(1).cumsum(1).flip(1), centre, after.cumsum(1)], dim=1)


def _examine_summed(answer: Answer) -> str:
    for taps in (7, 3, 9):
        steps = noise(2, taps - 1, 3, 4).tanh()
        (before, after), centre = steps.chunk(2, dim=1), torch.zeros(2, 1, 3, 4)
        right, plain = summed_offsets(steps), torch.cat([before, centre, after], dim=1)
        slips = {
            "Your offsets are not summed. A tap moves by all the steps out to it.": plain,
            "The first half is summed from the far end. Start at the centre.": torch.cat(
                [before.cumsum(1), centre, after.cumsum(1)], dim=1
            ),
            "You sum from the first tap on, so the centre moves. It must stay.": plain.cumsum(1),
            "Each sum stops one step early. A tap's own step counts too.": right - plain,
        }
        otherwise = f"With {taps} taps the offsets are wrong. Try the five-tap example by hand."
        expect(answer(steps), right, slips, otherwise)
    return "Right for 3, 7 and 9 taps."


def vertical_tap_places(y: int, x: int, offsets: list[float]) -> list[tuple[float, float]]:
    half = len(offsets) // 2
    return [(y + tap - half, x + offset) for tap, offset in enumerate(offsets)]


def _examine_places(answer: Answer) -> str:
    for y, x, offsets in ((10, 20, [0.75, 0.5, 0, -0.25, -1]), (4, 3, [-0.5, 0, 0.25])):
        right = torch.tensor(vertical_tap_places(y, x, offsets))
        slips = {
            "That is the horizontal snake, as Eq. 5 is printed. Step along y and bend in x.": (
                torch.tensor(vertical_tap_places(x, y, offsets)).flip(1)
            ),
            "Return each place as (y, x), not (x, y).": right.flip(1),
            "Your snake starts at (y, x). Its middle tap belongs there.": (
                right + torch.tensor([len(offsets) // 2, 0])
            ),
        }
        otherwise = "Go from top to bottom, and add each offset as it is: they are already summed."
        expect(answer(y, x, offsets), right, slips, otherwise)
    return "Both snakes step down and bend sideways."


def spa_channel_gate(x: Tensor) -> Tensor:
    return x.amax(dim=(2, 3), keepdim=True).relu()


def _examine_gate(answer: Answer) -> str:
    x = noise(2, 3, 4, 5) - torch.tensor([0, 6, -0.5]).view(3, 1, 1)
    right, peak = spa_channel_gate(x), x.amax((2, 3), keepdim=True)
    slips = {
        "The ReLU is missing. A channel that is negative everywhere gets 0.": peak,
        "That is the mean. Take the largest value.": x.mean((2, 3), keepdim=True).relu(),
        "Eq. 3 has a ReLU where other gates have a sigmoid.": peak.sigmoid(),
        "You pooled over the channels. Pool over the positions.": x.amax(1, keepdim=True).relu(),
    }
    expect(answer(x), right, slips, "Take one maximum for each picture and each channel.")
    return "One gate for each channel of each picture, and 0 for a negative channel."


def snake_by_grid_sample(x: Tensor, offsets: Tensor, weight: Tensor) -> Tensor:
    (height, width), taps = x.shape[2:], weight.shape[2]
    seen = []
    for tap in range(taps):
        rows = torch.arange(height)[:, None] + offsets[:, tap]
        columns = (torch.arange(width) + tap - taps // 2).expand_as(rows)
        grid = torch.stack([(2 * columns + 1) / width - 1, (2 * rows + 1) / height - 1], dim=-1)
        seen.append(F.grid_sample(x, grid, align_corners=False))
    return torch.einsum("oik,kbihw->bohw", weight, torch.stack(seen))


@torch.enable_grad()
def _examine_snake(answer: Answer) -> str:
    for taps in (3, 5):
        x, weight = noise(2, 3, 6, 8), noise(4, 3, taps, seed=1)
        offsets = noise(2, taps, 6, 8, seed=2)
        offsets[:, taps // 2] = 0
        slips = {
            "Your snake is straight. Add the offsets to the rows.": (x, 0 * offsets, weight),
            "Your taps bend up. A positive offset moves a tap down.": (x, -offsets, weight),
            "Your taps snap to the nearest pixel. Blend.": (x, offsets.round(), weight),
            "Every picture of the batch reads from the first one.": (x[[0, 0]], offsets, weight),
            "That is the vertical snake.": (x, offsets, weight, None, "vertical"),
        }
        result = answer(x, offsets.requires_grad_(), weight)
        expect(
            result,
            snake_conv2d(x, offsets, weight),
            {advice: snake_conv2d(*slip) for advice, slip in slips.items()},  # type: ignore[arg-type]
            "The values are wrong. The grid holds (x, y), in that order, each from −1 to 1, and "
            "a tap outside the picture sees 0.",
        )
        require(
            getattr(result, "requires_grad", False),
            "The values are right, but no gradient reaches the offsets, so they could not learn.",
        )
    return "Right for 3 and 5 taps, and the offsets get a gradient."


bilinear = Exercise(read_bilinear, _examine_bilinear)
summed = Exercise(summed_offsets, _examine_summed)
places = Exercise(vertical_tap_places, _examine_places)
gate = Exercise(spa_channel_gate, _examine_gate)
snake = Exercise(snake_by_grid_sample, _examine_snake)
