"""Lesson 03: joining steps, a parallel scan, and the orders in which a picture is read."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from cracklib.course.exercises import Answer, Exercise, require
from cracklib.course.exercises.tensor_checks import ask, ask_for_two, expect, noises
from cracklib.ops import DIRECTIONS, cross_merge, cross_scan
from cracklib.ops.scan.portable import linear_recurrence


def collapse_steps(decay: Tensor, drive: Tensor) -> tuple[Tensor, Tensor]:
    a, b = decay[0], drive[0]
    for a_next, b_next in zip(decay[1:], drive[1:], strict=True):
        a, b = a_next * a, a_next * b + b_next
    return a, b


def _examine_collapse(answer: Answer) -> str:
    for length in (5, 2, 1):
        decay, drive = noises((length,), (length,))
        decay = (decay + 1).sigmoid()
        a, b = ask_for_two(answer, "a and b", decay, drive)
        right_a, right_b = collapse_steps(decay, drive)
        a_slips = {
            "Decays multiply: half of a half is a quarter.": decay.sum(),
            "The first decay counts too. The state before the run need not be zero.": (
                decay[1:].prod()
            ),
        }
        expect(a, right_a, a_slips, "a is what is left of the old state after every decay.")
        b_slips = {
            "Each drive fades in the steps that follow it, so a plain sum is too much.": (
                drive.sum()
            ),
            "You joined the steps in reverse. The last drive is the one that does not fade.": (
                collapse_steps(decay.flip(0), drive.flip(0))[1]
            ),
            "A drive is added after its own step's decay, and fades only in later steps.": (
                collapse_steps(decay, decay * drive)[1]
            ),
        }
        expect(b, right_b, b_slips, "a is right. b is where the run ends if it starts from zero.")
    return "Right for runs of five steps, two and one."


def doubling_scan(decay: Tensor, drive: Tensor) -> Tensor:
    a, b, gap = decay, drive, 1
    while gap < len(b):
        b = torch.cat([b[:gap], a[gap:] * b[:-gap] + b[gap:]])
        a = torch.cat([a[:gap], a[gap:] * a[:-gap]])
        gap *= 2
    return b


class _CountCalls(TorchFunctionMode):
    calls = 0

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.calls += 1
        return func(*args, **(kwargs or {}))


def _doubling_with_stale_or_early_decays(decay: Tensor, drive: Tensor, early: bool) -> Tensor:
    a, b = decay, drive
    for gap in (2**power for power in range((len(b) - 1).bit_length())):
        a = torch.cat([a[:gap], a[gap:] * a[:-gap]]) if early else a
        b = torch.cat([b[:gap], a[gap:] * b[:-gap] + b[gap:]])
    return b


def _examine_doubling(answer: Answer) -> str:
    for length in (8, 13, 1, 2048):
        decay, drive = noises((length, 3), (length, 3))
        decay = (decay + 1).sigmoid()
        with _CountCalls() as counter:
            states = ask(answer, decay, drive)
        require(
            torch.as_tensor(states).isfinite().all(),
            f"On {length} steps you get inf or nan. Do not divide by a product of decays.",
        )
        slips = {
            "The decays must be joined as well, or each round uses those of single steps.": (
                _doubling_with_stale_or_early_decays(decay, drive, early=False)
            ),
            "You update a before b. The new b needs the a of the round before.": (
                _doubling_with_stale_or_early_decays(decay, drive, early=True)
            ),
        }
        advice = f"Wrong states on {length} steps. Double the gap while it is below the length."
        expect(states, linear_recurrence(decay, drive), slips, advice)
        require(
            counter.calls < 1000,
            f"The states are right, but {length} steps took {counter.calls} tensor operations. "
            "Join all positions at once with slices, and loop over the rounds only.",
        )
    return f"The right states, with {counter.calls} tensor operations for {length} steps."


def count_torn_pieces(mask: Tensor) -> int:
    sequence = mask.flatten()
    starts = sequence[1:] & ~sequence[:-1]
    return int(sequence[0]) + int(starts.sum())


def _examine_pieces(answer: Answer) -> str:
    cases = (
        ("01100", "00110", "00100", "01010"),
        ("110", "010"),
        ("00011", "11010"),
        ("000", "011"),
        ("00", "00"),
    )
    for rows in cases:
        mask = torch.tensor([[digit == "1" for digit in row] for row in rows])
        right, sequence = count_torn_pieces(mask), mask.flatten()
        slips = {
            "That counts crack tokens. A run of them is one piece.": int(mask.sum()),
            "You count both ends of each piece. Count only where one starts.": 2 * right,
            "A piece may start at the very first token.": right - int(sequence[0]),
            "A piece may end at the very last token.": right - int(sequence[-1]),
            "A scan runs on from the end of a row into the next. Flatten first.": sum(
                map(count_torn_pieces, mask)
            ),
        }
        advice = f"The rows {' '.join(rows)} make {right} piece(s)."
        expect(ask(answer, mask), right, slips, advice)
    return "Right, also at the ends of the rows and with no crack at all."


def serpentine_order(height: int, width: int) -> Tensor:
    pixels = torch.arange(height * width).view(height, width)
    pixels[1::2] = pixels[1::2].flip(1)
    return pixels.flatten()


def _examine_serpentine(answer: Answer) -> str:
    for height, width in ((3, 4), (4, 3), (1, 5)):
        right, plain = serpentine_order(height, width), torch.arange(height * width)
        slips = {
            "That is the plain order. Reverse every second row.": plain,
            "Row 0 should run to the right. Reverse rows 1, 3, 5 and so on.": (
                right.view(height, width).flip(1).flatten()
            ),
            "Height and width are swapped.": serpentine_order(width, height),
        }
        advice = f"For {height} rows of {width}, the order is {right.tolist()}."
        expect(ask(answer, height, width), right, slips, advice)
    return "Every step goes to a neighbouring token."


def scan_four_ways(x: Tensor, scan: Callable[[Tensor, int], Tensor]) -> Tensor:
    height, width = x.shape[2:]
    rows, columns = x.flatten(2), x.mT.flatten(2)
    along_rows = scan(rows, 0) + scan(rows.flip(2), 2).flip(2)
    along_columns = scan(columns, 1) + scan(columns.flip(2), 3).flip(2)
    return along_rows.unflatten(2, (height, width)) + along_columns.unflatten(2, (width, height)).mT


def _examine_four_ways(answer: Answer) -> str:
    (x,), seen = noises((2, 5, 3, 4)), {}

    def scan(sequence: Tensor, k: int) -> Tensor:
        require(sequence.shape == (2, 5, 12), "Give `scan` a sequence, (batch, d, h·w).")
        seen[int(k)] = sequence.clone()
        return (k + 1) * sequence.cumsum(2)

    result, sequences = ask(answer, x, scan), cross_scan(x)
    require(seen.keys() == {0, 1, 2, 3}, "Call `scan` for each of k = 0, 1, 2 and 3.")
    ways = "row by row", "column by column", "as k = 0, but backwards", "as k = 1, but backwards"
    for k, (name, way) in enumerate(zip(DIRECTIONS, ways, strict=True)):
        expect(seen[k], sequences[:, k], {}, f"For k = {k} ({name}), read the picture {way}.")
    y = torch.stack([scan(sequences[:, k], k) for k in range(4)], dim=1)
    right = cross_merge(y, 3, 4)
    rows, columns = y[:, 0] + y[:, 2].flip(2), y[:, 1] + y[:, 3].flip(2)
    slips = {
        "Add the four results; do not average them.": right / 4,
        "The results are still in their scan orders. Put each back first.": y.sum(1).view_as(x),
        "Flip the results of the two backward scans back again.": (
            cross_merge(torch.cat([y[:, :2], y[:, 2:].flip(3)], dim=1), 3, 4)
        ),
        "The column scans' results need transposing back.": (rows + columns).view_as(x),
    }
    advice = "The four sequences are right, but not the way back. Columns unflatten to (w, h)."
    expect(result, right, slips, advice)
    return "All four directions are read in order and put back in place."


collapse = Exercise(collapse_steps, _examine_collapse)
doubling = Exercise(doubling_scan, _examine_doubling)
pieces = Exercise(count_torn_pieces, _examine_pieces)
serpentine = Exercise(serpentine_order, _examine_serpentine)
four_ways = Exercise(scan_four_ways, _examine_four_ways)
