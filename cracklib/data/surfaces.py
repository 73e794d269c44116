"""Concrete, asphalt and plaster, with the marks that a segmenter must not take for cracks.

A surface is a colour (3, H, W) and a relief (H, W), which the light turns into shading.
"""

import numpy as np
from PIL import Image

Shape = tuple[int, int]
Surface = tuple[np.ndarray, np.ndarray]


def noise(rng: np.random.Generator, shape: Shape, grain: float) -> np.ndarray:
    """Smooth noise of about unit spread, with features `grain` pixels across."""
    height, width = shape[0] / grain, shape[1] / grain
    knots = rng.standard_normal((int(height) + 5, int(width) + 5), np.float32)
    top, left = rng.uniform(1, 2, 2)
    box = (left, top, left + width, top + height)
    return 1.2 * np.asarray(
        Image.fromarray(knots).resize(shape[::-1], Image.Resampling.BICUBIC, box)
    )


def clouds(rng: np.random.Generator, shape: Shape, grain: float) -> np.ndarray:
    """Noise with ever finer detail, so that its contours are ragged like a stain's."""
    return sum(
        (0.8 * 0.55**n * noise(rng, shape, grain / 2.7**n) for n in (1, 2, 3)),
        0.8 * noise(rng, shape, grain),
    )


def ramp(field: np.ndarray, start: float, width: float) -> np.ndarray:
    """0 below `start`, rising to 1 over `width`."""
    return ((field - start) / width).clip(0, 1)


def _paint(rng: np.random.Generator, grey: float, warmth: float) -> np.ndarray:
    rgb = grey * (1 + warmth * np.array([1, 0.15, -1.3]) + rng.normal(0, 0.004, 3))
    return rgb.astype(np.float32)[:, None, None]


def _stones(rng: np.random.Generator, shape: Shape, size: float, share: float) -> Surface:
    """Angular stones on a `share` of the cells of a Voronoi diagram: their tones and cover."""
    from scipy import ndimage

    count = max(2, int(shape[0] * shape[1] / size**2))
    seeds = np.zeros(shape, np.int32)
    seeds[rng.integers(shape[0], size=count), rng.integers(shape[1], size=count)] = (
        np.arange(count) + 1
    )
    y, x = ndimage.distance_transform_edt(seeds == 0, return_distances=False, return_indices=True)
    cell = seeds[y, x]
    inside = (cell == np.roll(cell, 1, 0)) & (cell == np.roll(cell, 1, 1))
    inside &= (rng.random(count + 1) < share)[cell]
    # Blurring and cutting again rounds the corners, and lets mortar in between the stones.
    blurred = ndimage.gaussian_filter(inside.astype(np.float32), 0.14 * size, truncate=2)
    cover = ramp(blurred + 0.1 * noise(rng, shape, 0.4 * size), 0.55, 0.2)
    warmth = rng.normal(0.015, 0.02, count + 1) * np.array([[1], [0.1], [-1.2]])
    tones = np.exp(rng.normal(0.08, 0.21, count + 1) + warmth).astype(np.float32)
    return tones.take(cell, axis=1), cover


def concrete(rng: np.random.Generator, shape: Shape) -> Surface:
    sand = noise(rng, shape, rng.uniform(1.2, 2.2))
    mottle = clouds(rng, shape, rng.uniform(20, 70))
    tone = 1 + rng.uniform(0.03, 0.075) * sand + rng.uniform(0.02, 0.06) * mottle
    colour = _paint(rng, rng.uniform(0.5, 0.74), rng.uniform(-0.015, 0.09)) * tone
    pores = ramp(
        noise(rng, shape, rng.uniform(2.5, 6)) + 0.3 * sand + 0.2 * mottle, rng.uniform(2.2, 3), 0.5
    )
    relief = 0.08 * sand + rng.uniform(0.04, 0.2) * noise(rng, shape, 4) * (1 + 0.5 * mottle)
    relief -= 0.9 * pores
    if rng.random() < 0.5:  # worn down to its aggregate in places
        tones, cover = _stones(rng, shape, rng.uniform(4, 9), rng.uniform(0.15, 0.6))
        cover *= ramp(mottle, -1.5, 2)
        colour, relief = colour * (1 + cover * (0.9 * tones - 1)), relief + 0.3 * cover
    return colour * (1 - 0.5 * pores), relief


def asphalt(rng: np.random.Generator, shape: Shape) -> Surface:
    grit = noise(rng, shape, rng.uniform(1.3, 2.2))
    tones, cover = _stones(rng, shape, rng.uniform(3.5, 8), rng.uniform(0.5, 0.95))
    wear = clouds(rng, shape, 60)
    tone = (1 + 0.05 * wear) * (1 + grit * (0.15 - 0.09 * cover))
    colour = _paint(rng, rng.uniform(0.34, 0.52), rng.uniform(-0.025, 0.03)) * tone
    exposed = cover * ramp(wear, rng.uniform(-5, -2), 4)
    relief = rng.uniform(0.3, 0.7) * cover + 0.1 * grit + 0.25 * noise(rng, shape, 5)
    return colour * (1 + exposed * (1.15 * tones - 1)), relief


def plaster(rng: np.random.Generator, shape: Shape) -> Surface:
    tone = 1 + 0.02 * clouds(rng, shape, 70) + 0.015 * noise(rng, shape, 1.5)
    colour = _paint(rng, rng.uniform(0.62, 0.82), rng.uniform(-0.03, 0.13)) * tone
    trowelled = ramp(clouds(rng, shape, rng.uniform(8, 24)), -0.4, rng.uniform(0.8, 2))
    return colour, rng.uniform(0.15, 0.7) * trowelled + rng.uniform(0.05, 0.14) * noise(
        rng, shape, 2.8
    )


SURFACES = {"concrete": concrete, "asphalt": asphalt, "plaster": plaster}


def add_distractors(rng: np.random.Generator, surface: Surface, kind: str) -> Surface:
    """Stains, a straight joint and road paint, each on some pictures."""
    colour, relief = surface
    shape, rough = relief.shape, noise(rng, relief.shape, 2.5)
    if rng.random() < 0.6:
        stain = ramp(
            clouds(rng, shape, rng.uniform(50, 120)) + 0.15 * rough, 0.4, rng.uniform(0.9, 2.2)
        )
        colour = colour * (
            1 - stain * (1 - _paint(rng, rng.uniform(0.66, 0.9), rng.uniform(0, 0.05)))
        )
    if kind == "concrete" and rng.random() < 0.3:
        half_width = rng.uniform(1.5, 4)
        groove = ramp(half_width - np.abs(_across_line(rng, shape) + 0.3 * rough), -1, 2)
        colour, relief = colour * (1 - rng.uniform(0.2, 0.45) * groove), relief - 1.2 * groove
    if kind == "asphalt" and rng.random() < 0.2:
        stripe = ramp(rng.uniform(10, 24) - np.abs(_across_line(rng, shape) + rough), 0, 2)
        stripe *= 0.85 * ramp(clouds(rng, shape, 20) + relief + 0.5 * rough, -1.2, 1.2)
        colour = colour + stripe * (_paint(rng, 0.76, float(rng.choice([0.02, 0.25]))) - colour)
    return colour, relief


def shadow(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    """How much of the sun a wall or some leaves take away, from 0 to 1."""
    if rng.random() < 0.6:
        return ramp(_across_line(rng, shape) + 3 * noise(rng, shape, 50), 0, rng.uniform(4, 25))
    return ramp(noise(rng, shape, 90) + 0.4 * noise(rng, shape, 30), 0.1, 1.1)


def _across_line(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    """Each pixel's signed distance from a random straight line."""
    angle = rng.integers(4) * np.pi / 2 + rng.normal(0, 0.25)
    y, x = (np.arange(side) - side * rng.uniform(0.15, 0.85) for side in shape)
    return (y[:, None] * np.cos(angle) + x * np.sin(angle)).astype(np.float32)
