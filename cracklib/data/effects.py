"""What augmentation paints onto a crop: cracks, things that only look like cracks, and light.

`pixels` is float32 (H, W, 3) in [0, 1], and `mask` is bool (H, W).
"""

import math
from typing import get_args

import numpy as np

from cracklib.data.strokes import Course, draw_cracks
from cracklib.data.surfaces import Shape, clouds, noise, ramp


def add_crack(
    pixels: np.ndarray,
    mask: np.ndarray,
    rng: np.random.Generator,
    width: float | None = None,
    course: Course | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """A crack with an exact label. The datasets have few that are wide, straight or in steps."""
    course = course or rng.choice(get_args(Course))
    width = width or (1.2 * 58 ** rng.random() if course == "wandering" else 2 * 10 ** rng.random())
    cover = draw_cracks(rng, mask.shape, width, course, ragged=rng.uniform(0.1, 1.2))
    # A hairline is blurred into its surroundings; a wide crack has only a little light inside.
    lightest = 0.6 if width < 3 else 0.4
    floor = rng.uniform(0.04, lightest) * np.exp(rng.uniform(0, 0.4) * clouds(rng, mask.shape, 30))
    inside = floor.clip(0, 0.7)[..., None] * pixels[::4, ::4].mean((0, 1))
    return pixels + cover[..., None] * np.minimum(inside - pixels, 0), mask | (cover > 0.4)


def lay_joints(pixels: np.ndarray, mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Cut the surface into slabs, with joints between them. Only its regularity tells a joint."""
    rows, columns = np.mgrid[: mask.shape[0], : mask.shape[1]].astype(np.float32)
    angle = rng.uniform(0, math.pi) if rng.random() < 0.5 else rng.normal(0, 0.03)
    depth = 1 + rng.uniform(-0.4, 0.4) * rows / len(rows)  # seen at a slant
    down = (rows * math.cos(angle) + columns * math.sin(angle)) / depth
    along = (columns * math.cos(angle) - rows * math.sin(angle)) / depth
    height = 22 * 7 ** rng.random()
    length = height * rng.choice([1, 1, 1.5, 2, 3])
    row, in_row = np.divmod(down + height * rng.random(), height)
    column, in_column = np.divmod(
        along + length * (rng.random() + rng.choice([0, 0.5]) * row), length
    )
    from_joint = np.minimum(
        height / 2 - abs(in_row - height / 2), length / 2 - abs(in_column - length / 2)
    )
    half_width = 0.6 + 0.07 * height * rng.random() ** 2
    from_joint += rng.uniform(0, 0.25) * half_width * noise(rng, mask.shape, rng.uniform(3, 12))
    joint = ramp(half_width - from_joint, -0.5, rng.uniform(1, 1 + half_width)) * ~mask
    tones = np.exp(rng.uniform(0, 0.15) * rng.standard_normal((16, 16)))
    mortar = rng.uniform(0.15, 0.75) if rng.random() < 0.8 else rng.uniform(1.1, 1.5)
    mortar *= 1 + rng.uniform(0, 0.25) * clouds(rng, mask.shape, 25)
    light = tones[row.astype(int) % 16, column.astype(int) % 16] * (1 + joint * (mortar - 1))
    return (pixels * light[..., None]).clip(0, 1).astype(np.float32)


def _across_line(shape: Shape, rng: np.random.Generator) -> np.ndarray:
    """Each pixel's signed distance from a random straight line, upright half of the time."""
    angle = rng.uniform(0, math.pi) if rng.random() < 0.5 else rng.integers(2) * math.pi / 2
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    row, column = rng.random(2) * shape
    return (rows - row) * math.cos(angle) + (columns - column) * math.sin(angle)


def decoy(shape: Shape, rng: np.random.Generator) -> np.ndarray:
    """A shading to multiply by. The datasets show too few dark things that are not cracks."""
    if rng.random() < 0.25:
        cover = ramp(clouds(rng, shape, rng.uniform(40, 110)), 1.1, rng.uniform(0.15, 0.8))
    else:
        half_width = 0.8 * 18 ** rng.random()
        across = _across_line(shape, rng) + rng.uniform(0, 0.12) * half_width * noise(rng, shape, 5)
        across = across / half_width
        cover = ramp(1.2 - abs(across), 0, rng.uniform(0.2, 1))
        cover *= 1 - rng.random() * ramp(across, -0.5, 1)  # the sun lights one of its walls
    mottle = 1 + rng.uniform(0.03, 0.25) * noise(rng, shape, rng.uniform(3, 30))
    return (1 - rng.uniform(0.25, 0.8) * cover * mottle).clip(0.05, 1)


def shadow(shape: Shape, rng: np.random.Generator) -> np.ndarray:
    """The light (H, W, 3) under a wall's straight shadow, or a tree's ragged one."""
    if rng.random() < 0.4:
        edge = _across_line(shape, rng) + rng.uniform(0, 6) * noise(rng, shape, 40)
    else:
        grain = rng.uniform(70, 260)
        edge = 0.4 * grain * (noise(rng, shape, grain) + 0.15 * noise(rng, shape, grain / 5))
    depth = rng.uniform(0.2, 0.7) * (1 + rng.uniform(0, 0.1) * np.array([1, 0, -1.5]))  # skylight
    return 1 - ramp(edge, 0, 2 * 20 ** rng.random())[..., None] * depth.astype(np.float32)


def dapple(shape: Shape, rng: np.random.Generator) -> np.ndarray:
    """The light (H, W, 3) under leaves, or on a damp patch. Its edge is as ragged as a crack's."""
    field = clouds(rng, shape, 25 * 12 ** rng.random())
    cover = ramp(field, rng.uniform(-0.4, 0.9), 0.03 * 12 ** rng.random())
    depth = rng.uniform(0.3, 0.72) * (1 + rng.uniform(-0.03, 0.1) * np.array([1, 0, -1.5]))
    return 1 - cover[..., None] * depth.astype(np.float32)


def roughen(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Exposed aggregate, and a camera's sharpening, which turns every pit black."""
    from scipy import ndimage

    shape = pixels.shape[:2]
    speckle = noise(rng, shape, 2 * 6 ** rng.random()) + noise(rng, shape, rng.uniform(1.5, 4))
    pixels = pixels * np.exp(rng.uniform(0, 0.14) * speckle)[..., None]
    side = int(rng.integers(3, 14)) | 1
    detail = pixels - ndimage.uniform_filter(pixels, (side, side, 1))
    return (pixels + rng.uniform(0, 1.5) * detail).clip(0, 1)


def fill_with_debris(pixels: np.ndarray, mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Lighten patches inside the cracks, but not their rims. Most labelled cracks are black."""
    from scipy import ndimage

    shape = mask.shape
    depth = ndimage.distance_transform_edt(mask)[mask]
    rim = rng.uniform(0.5, 2.5) + noise(rng, shape, rng.uniform(5, 25))[mask]
    cover = ramp(depth - rim.clip(0.3), 0, rng.uniform(1, 3))
    cover *= ramp(clouds(rng, shape, rng.uniform(8, 70))[mask], rng.uniform(-1.5, 0.5), 0.4)
    # The grit is the surface from elsewhere in the crop: darker, lumpier and earthier.
    surface = np.where(mask[..., None], pixels[::4, ::4].mean((0, 1)), pixels)
    grit = rng.uniform(0.45, 1.1) * np.roll(surface, rng.integers(shape), (0, 1))[mask]
    grit *= 1 + rng.uniform(0.05, 0.35) * clouds(rng, shape, rng.uniform(3, 20))[mask, None]
    grit *= 1 + rng.uniform(-0.03, 0.16) * np.array([1, 0.1, -1.2])
    pixels[mask] += cover[:, None] * (grit.clip(0, 1) - pixels[mask])
    return pixels


def occlude(
    pixels: np.ndarray, mask: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Hide a straight band, or everything. Without this, a model takes any black for crack."""
    hidden = abs(_across_line(mask.shape, rng)) < 5 * 40 ** rng.random()
    pixels[hidden] = (rng.random() ** 3 * rng.uniform(0.8, 1.2, 3)).clip(0, 1)
    return pixels, mask & ~hidden
