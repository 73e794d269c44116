"""One SS2D scan of one picture, and what it attends to."""

from dataclasses import dataclass
from itertools import product
from typing import Literal

import torch
from torch import Tensor

from cracklib.analysis.alpha import MATRIX_LIMIT, attention_matrix, attention_row
from cracklib.analysis.grid import Grid, Point
from cracklib.errors import CracklibError, unknown
from cracklib.ops import DIRECTIONS, ScanInputs


def select(direction: str | None, channel: int | None, channels: int) -> tuple[slice, slice]:
    """Slices of the (4, d) axes. None keeps a whole axis."""
    if direction not in (None, *DIRECTIONS):
        raise unknown("direction", direction, DIRECTIONS)
    if channel is not None and channel not in range(channels):
        raise CracklibError(f"This scan has channels 0 to {channels - 1}, not {channel!r}.")
    group = None if direction is None else DIRECTIONS.index(direction)
    rows, columns = (slice(None) if i is None else slice(i, i + 1) for i in (group, channel))
    return rows, columns


@dataclass(frozen=True, eq=False, repr=False)
class HiddenAttention:
    alpha: Tensor
    """(4, d, h, w), signed: direction, channel, and the token attended to."""
    token: Point
    """The token that holds the query."""
    scan: "RecordedScan"

    def map(self, direction: str | None = None, channel: int | None = None) -> Tensor:
        """(h, w). Unless one is named, directions are added, as in SS2D, and channels averaged."""
        return self.alpha[select(direction, channel, self.alpha.shape[1])].mean(1).sum(0)

    def picture(self, direction: str | None = None, channel: int | None = None) -> Tensor:
        """`map` at the picture's size, (H, W)."""
        return self.scan.grid.to_picture(self.map(direction, channel))

    def output(self) -> Tensor:
        """α·x + D·x, (4, d): the scan's output at the query, rebuilt from α."""
        x = self.scan.x
        return (self.alpha * x).sum((2, 3)) + self.scan.inputs.D * x[..., *self.token]

    def reach(self, unit: Literal["pixels", "steps"] = "pixels") -> Tensor:
        """(4, d): the distance to the query, averaged by α's size; straight, or along the scan."""
        (height, width), (row, column) = self.alpha.shape[2:], self.token
        if unit == "pixels":
            down, across = self.scan.grid.stride
            rows, columns = torch.arange(height) - row, torch.arange(width) - column
            distance = torch.hypot(rows[:, None] * float(down), columns * float(across))
            distance = distance.flatten().expand(4, -1)
        elif unit == "steps":
            assert self.scan.inputs.order is not None
            step = self.scan.inputs.order.argsort()
            distance = (step[:, row * width + column, None] - step).float()
        else:
            raise unknown("unit", unit, ["pixels", "steps"])
        weight = self.alpha.flatten(2).mT.abs()
        return (distance[:, None] @ weight)[:, 0] / weight.sum(1).clamp(min=1e-30)

    def __repr__(self) -> str:
        return f"HiddenAttention(token={self.token}, alpha={tuple(self.alpha.shape)})"


@dataclass(frozen=True, eq=False, repr=False)
class RecordedScan:
    inputs: ScanInputs
    grid: Grid

    @property
    def x(self) -> Tensor:
        """What was scanned, (4, d, h, w)."""
        return self.inputs.u[0].unflatten(-1, self.grid.tokens)

    @property
    def delta(self) -> Tensor:
        """Δ, (4, d, h, w)."""
        return self.inputs.step_sizes()[0].unflatten(-1, self.grid.tokens)

    def attention(self, query: Point) -> HiddenAttention:
        """What the pixel (y, x) attends to."""
        row, column = token = self.grid.token(query)
        alpha = attention_row(self.inputs, row * self.grid.tokens[1] + column)
        return HiddenAttention(alpha.unflatten(-1, self.grid.tokens), token, self)

    def matrix(
        self, direction: str | None = None, channel: int | None = None, limit: int = MATRIX_LIMIT
    ) -> Tensor:
        """α (4, d, l, l) in scan order. Naming a direction or a channel drops that axis."""
        g, d = select(direction, channel, self.x.shape[1])
        u, delta, A, B, C, D, bias, softplus, order = self.inputs
        assert order is not None
        sequences = u[:, g, d], delta[:, g, d], A[g, d], B[:, g], C[:, g]
        part = ScanInputs(*sequences, D[g, d], bias[g, d], softplus, order[g])
        alpha = attention_matrix(part, limit)[0]
        return alpha[g if direction is None else 0, d if channel is None else 0]

    def reach(self, unit: Literal["pixels", "steps"] = "pixels", lattice: int = 4) -> Tensor:
        """(4, d): each channel's reach, averaged over lattice² evenly spread queries."""
        if lattice < 1:
            raise CracklibError(f"The lattice needs a side of at least 1, not {lattice}.")
        ys, xs = ([int((i + 0.5) * n / lattice) for i in range(lattice)] for n in self.grid.picture)
        return torch.stack([self.attention(query).reach(unit) for query in product(ys, xs)]).mean(0)
