"""The shapes of cracks. A point is the complex number x + iy, and a path is an array of them."""

from typing import Literal

import numpy as np
from PIL import Image, ImageDraw

from cracklib.data.surfaces import Shape

Course = Literal["wandering", "stairs", "straight"]
OVERSAMPLING = 3  # cracks are drawn this much larger, so that a hairline can cover part of a pixel


def draw_cracks(
    rng: np.random.Generator,
    shape: Shape,
    width: float,
    course: Course = "wandering",
    ragged: float = 1.0,
) -> np.ndarray:
    """How much of each pixel is open crack, from 0 to 1. `ragged` = 0 gives smooth lips."""
    canvas = Image.new("L", (shape[1] * OVERSAMPLING, shape[0] * OVERSAMPLING))
    pen = ImageDraw.Draw(canvas)

    def draw(path: np.ndarray, width: float, tapers: bool, forks: tuple[float, ...]) -> None:
        steps = len(path)
        widths = width * np.exp(ragged * 0.28 * _wobble(rng, steps, 45 + 2 * width))
        if tapers:
            widths *= np.linspace(1, 0, steps) ** 0.5
        _open_crack(pen, rng, path, widths, ragged)
        for _ in range(rng.poisson(forks[0]) if forks else 0):
            fork = rng.integers(steps // 5, 4 * steps // 5)
            heading = np.angle(path[-1] - path[0]) + rng.choice([-1, 1]) * rng.uniform(0.55, 1.4)
            branch = path[fork] + _wander(rng, steps * rng.uniform(0.06, 0.3), heading)
            draw(branch, widths[fork] * rng.uniform(0.25, 0.6), True, forks[1:])

    length = 2.6 * max(shape)
    for share in (1, 0.6) if rng.random() < 0.15 else (1,):
        if course == "stairs":
            path = _stairs(rng, length, width)
        else:
            stride = max(1, width / 6)  # a wide crack is a thin one seen from closer
            heading, sway = rng.uniform(0, 2 * np.pi), 1.0
            if course == "straight":
                sway = rng.uniform(0.15, 0.5)
                if rng.random() < 0.5:  # level or upright, as joints are
                    heading = rng.integers(4) * np.pi / 2
            path = stride * _wander(rng, length / stride, heading, sway)
        through = complex(shape[1] * rng.uniform(0.25, 0.75), shape[0] * rng.uniform(0.25, 0.75))
        path += through - path[len(path) // 2]
        forks = (2 * ragged, 0.4) if course == "wandering" else ()
        if rng.random() < 0.25:  # it dies out inside the picture
            draw(path[: int(len(path) * 0.62)], 1.7 * width * share, True, forks)
        else:
            draw(path, width * share, False, forks)
    return np.asarray(canvas.reduce(OVERSAMPLING), np.float32) / 255


def _open_crack(
    pen: ImageDraw.ImageDraw,
    rng: np.random.Generator,
    path: np.ndarray,
    widths: np.ndarray,
    ragged: float,
) -> None:
    """Pull the two sides apart. Their kinks match, except where a chip has broken off."""
    steps, along = len(path), np.arange(len(path))
    reach = 8 if widths.max() > 4 else 4
    run = path[np.minimum(along + reach, steps - 1)] - path[np.maximum(along - reach, 0)]
    across = 1j * np.exp(1j * np.angle(run))
    lips = []
    for side in (-1, 1):
        chips = 0.2 * _wobble(rng, steps, 9) + 0.12 * _wobble(rng, steps, 2.5)
        opening = np.maximum(widths * np.exp(ragged * chips) - 0.4, 0.6)
        lips.append(OVERSAMPLING * (path + side * across * opening / 2))
    corners = np.stack([lips[0][:-1], lips[0][1:], lips[1][1:], lips[1][:-1]], axis=1)
    for slab in corners.view(np.float64).tolist():
        pen.polygon(slab, fill=255)
    pen.line((OVERSAMPLING * path).view(np.float64).tolist(), 255, OVERSAMPLING)


def _wander(rng: np.random.Generator, length: float, heading: float, sway: float = 1) -> np.ndarray:
    """Steps of one pixel: slow bends, and straight runs between sharp kinks."""
    steps = max(int(length), 12)
    turn = 0.3 * _wobble(rng, steps, 90)
    for run, spread in ((24, 0.35), (6, rng.uniform(0.25, 0.55))):
        turn += rng.normal(0, spread, steps + 1)[np.cumsum(rng.random(steps) < 1 / run)]
    return np.cumsum(np.exp(1j * (heading + sway * turn)))


def _stairs(rng: np.random.Generator, length: float, width: float) -> np.ndarray:
    """Level and upright runs, as along the mortar of a brick wall."""
    steps = max(int(length), 12)
    run = 2 * width + 25 * 10 ** rng.random()
    corners = np.cumsum(run * rng.uniform(0.5, 1.3, int(2 * steps / run) + 2)) - run * rng.random()
    upright = np.searchsorted(corners, np.arange(steps)) % 2
    heading = upright * rng.choice([-1, 1]) * np.pi / 2 + rng.integers(2) * np.pi / 2
    tremor = _wobble(rng, steps, rng.uniform(4, 16)) + 1j * _wobble(rng, steps, rng.uniform(4, 16))
    return np.cumsum(np.exp(1j * (heading + rng.normal(0, 0.04)))) + rng.uniform(0.4, 1.6) * tremor


def _wobble(rng: np.random.Generator, steps: int, period: float) -> np.ndarray:
    knots = rng.standard_normal(int(steps / period) + 2)
    return np.interp(np.arange(steps) / period, np.arange(len(knots)), knots)
