"""The length and width of the cracks in a mask.

Counting a skeleton's pixels makes a diagonal crack 29 % too short, and adding up its steps makes
some slopes 8 % too long. So the skeleton is cleared of spurs, smoothed, and carried on to the
crack's tips. Width is area per length, which unlike a distance to the rim is not tied to the grid.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product
from numbers import Real

import numpy as np

from cracklib.errors import CracklibError
from cracklib.metrics.strict import thinned

Pixel = tuple[int, int]
Graph = dict[Pixel, list[Pixel]]

PINHOLE = 8  # pixels: the centre line goes through a hole this small, not round both its sides
SMOOTHING = 2.0  # pixels along the line: the least that removes the grid's staircase


@dataclass(frozen=True, eq=False, repr=False)
class Measurements:
    length: float
    """Of all centre lines, branches included, in `unit`."""
    area: float
    """In `unit` squared."""
    pieces: int
    """How many parts of the mask do not touch, even at a corner."""
    points: np.ndarray
    """(n, 2): (y, x) along the centre lines, about a pixel apart. Always in pixels."""
    widths: np.ndarray
    """(n,): the width at each point, in `unit`."""
    unit: str

    @property
    def mean_width(self) -> float:
        return self.area / self.length if self.length else 0.0

    @property
    def max_width(self) -> float:
        return float(self.widths.max(initial=0))

    def __repr__(self) -> str:
        return (
            f"Measurements(length {self.length:.1f} {self.unit}, "
            f"mean width {self.mean_width:.2f} {self.unit}, "
            f"max width {self.max_width:.2f} {self.unit}, pieces {self.pieces})"
        )


def measure_cracks(mask: np.ndarray, mm_per_pixel: float | None = None) -> Measurements:
    """Measure a boolean mask (H, W), in pixels, or in millimetres if given a scale."""
    from scipy import ndimage

    mask = np.asarray(mask)
    if mask.ndim != 2 or mask.dtype != bool or not mask.size:
        raise CracklibError(
            f"Measuring needs a boolean mask of shape (H, W), not {mask.dtype} {mask.shape}. "
            "Use a prediction's .mask, or cracklib.data.read_mask for a file."
        )
    scale = 1.0 if mm_per_pixel is None else mm_per_pixel
    if not (isinstance(scale, Real) and 0 < float(scale) < math.inf):
        raise CracklibError(f"mm_per_pixel must be a number above 0, not {mm_per_pixel!r}.")

    labels, pieces = ndimage.label(mask, np.ones((3, 3)))
    length, points, widths = 0.0, [np.empty((0, 2))], [np.empty(0)]
    for number, box in enumerate(ndimage.find_objects(labels), 1):
        for line, shares, across in _measure_piece(np.pad(labels[box] == number, 1)):
            length += shares.sum()
            points.append(line + np.array([box[0].start, box[1].start]) - 1)
            widths.append(across)
    return Measurements(
        length=float(length * scale),
        area=float(np.count_nonzero(mask) * scale**2),
        pieces=pieces,
        points=np.concatenate(points),
        widths=np.concatenate(widths) * scale,
        unit="px" if mm_per_pixel is None else "mm",
    )


def _measure_piece(piece: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each branch of one connected piece: its points, their shares of the length, widths."""
    from scipy import ndimage
    from scipy.spatial import KDTree

    gaps, _ = ndimage.label(~piece)
    outside = gaps[0, 0]
    solid = piece | ((np.bincount(gaps.ravel()) <= PINHOLE)[gaps] & (gaps != outside))
    skeleton = thinned(solid)
    if not skeleton.any():  # Lee's method can erase a small blob
        skeleton.flat[ndimage.distance_transform_edt(solid).argmax()] = True
    graph = _link(skeleton)
    rim = KDTree(np.argwhere(ndimage.binary_dilation(solid) & ~solid))
    radius = dict(zip(graph, rim.query(list(graph))[0], strict=True))
    _prune(graph, radius)

    lines, blurs = [], []
    for branch in _branches(graph):
        typical = float(np.median([radius[pixel] for pixel in branch]))
        blurs.append(max(SMOOTHING, typical / 2))
        free = [len(graph[end]) <= 1 for end in (branch[0], branch[-1])]
        lines.append(_centre_line(np.array(branch, float), free, typical, blurs[-1], solid))

    # Each pixel's area goes to the nearest point of a centre line.
    points = np.concatenate(lines)
    areas = np.bincount(KDTree(points).query(np.argwhere(piece))[1], minlength=len(points))
    starts = np.cumsum([len(line) for line in lines])[:-1]
    for line, area, blur in zip(lines, np.split(areas.astype(float), starts), blurs, strict=True):
        shares = np.convolve(np.hypot(*np.diff(line, axis=0).T), [0.5, 0.5])
        near_area, near_length = ndimage.gaussian_filter1d([area, shares], 1.5 * blur)
        yield line, shares, near_area / near_length


def _link(skeleton: np.ndarray) -> Graph:
    """Each pixel's neighbours. A diagonal link that only cuts a corner is left out."""
    pixels = {(y, x) for y, x in np.argwhere(skeleton).tolist()}
    return {
        (y, x): [
            (v, u)
            for v, u in product((y - 1, y, y + 1), (x - 1, x, x + 1))
            if (v, u) in pixels
            and (v, u) != (y, x)
            and (v == y or u == x or not ((y, u) in pixels or (v, x) in pixels))
        ]
        for y, x in sorted(pixels)
    }


def _branches(graph: Graph) -> Iterator[list[Pixel]]:
    """The runs of pixels between tips and forks; or the one ring, or the one pixel."""
    nodes = [pixel for pixel, near in graph.items() if len(near) != 2] or [next(iter(graph))]
    walked = set()
    for node in nodes:
        if not graph[node]:
            yield [node]
        for first in graph[node]:
            if (node, first) in walked:
                continue
            branch = [node, first]
            while len(graph[branch[-1]]) == 2 and branch[-1] != node:
                branch.append(next(p for p in graph[branch[-1]] if p != branch[-2]))
            walked.add((branch[-1], branch[-2]))
            yield branch


def _prune(graph: Graph, radius: dict[Pixel, float]) -> None:
    """Remove the spurs of a rough rim: branches that stick out by under half the crack's width."""
    spurs = []
    for branch in _branches(graph):
        if len(graph[branch[0]]) != 1:
            branch.reverse()
        tip, fork = branch[0], branch[-1]
        reach = sum(math.dist(*step) for step in pairwise(branch)) + radius[tip] - 1
        if len(graph[tip]) == 1 and len(graph[fork]) > 2 and reach < 2 * radius[fork]:
            spurs.append(branch)
    for *spur, fork in spurs:
        graph[fork].remove(spur[-1])
        for pixel in spur:
            del graph[pixel]


def _centre_line(
    path: np.ndarray, free: list[bool], radius: float, blur: float, solid: np.ndarray
) -> np.ndarray:
    """A branch without its staircase. Thinning bends and shortens `free` ends: redraw those."""
    from scipy.ndimage import gaussian_filter1d

    trim = min(int(1.5 * (radius - 1)), (len(path) - 1) // 3)
    path = path[trim * free[0] : len(path) - trim * free[1]]
    margin = int(4 * blur) + 1  # mirrored through each end, so that the ends stay put
    padded = np.pad(path, ((margin, margin), (0, 0)), "reflect", reflect_type="odd")
    line = gaussian_filter1d(padded, blur, axis=0)[margin:-margin]
    for is_free in free:
        line = line[::-1]
        if is_free:
            heading = line[-1] - line[max(0, len(line) - 3 - int(3 * radius))]
            line = np.concatenate([line, _to_the_rim(line[-1], heading, solid)])
    return line


def _to_the_rim(start: np.ndarray, heading: np.ndarray, solid: np.ndarray) -> np.ndarray:
    """Points straight ahead of `start`, the last of them on the edge of the mask."""
    size, step = np.hypot(*heading), 0.25
    heading = heading / size if size > 1e-6 else np.array([0.0, 1.0])
    distance = 0.5
    while solid[tuple(np.rint(start + (distance + step / 2) * heading).astype(int))]:
        distance += step
    return start + np.linspace(0, distance, math.ceil(distance) + 1)[1:, None] * heading
