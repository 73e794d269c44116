"""Random crops of a picture and its mask."""

import math
from dataclasses import dataclass, fields

import numpy as np

from cracklib.data import effects
from cracklib.data.warp import warp, window
from cracklib.errors import CracklibError

LUMA = np.array([0.299, 0.587, 0.114])


@dataclass(frozen=True)
class Augmentation:
    """How crops vary. Zero or False turns a field off."""

    near_crack: float = 0.5  # share of crops that are placed over a crack pixel
    flip: bool = True
    quarter_turns: bool = True
    warp: float = 0.5  # share of crops that get the next three; the rest keep exact pixels
    rotation: float = 45.0  # degrees, either way
    scale: tuple[float, float] = (0.7, 1.5)  # above 1 enlarges
    elastic: float = 0.0  # typical displacement in pixels
    brightness: float = 0.25  # this and the next four multiply by exp(±value) at most
    contrast: float = 0.3
    midtones: float = 0.25  # the power that brightness is raised to; `gamma` is TransMixer's
    saturation: float = 0.5
    tint: float = 0.04
    occlude: float = 0.12  # share of crops that get a flat band, such as a caption or a dark edge
    decoys: float = 0.0  # share of crops that get a straight joint or a dark stain
    joints: float = 0.0  # share of crops that get the joints of tiles, bricks or paving
    drawn: float = 0.0  # share of crops that get a further crack, from a hairline to 70 pixels
    debris: float = 0.0  # share of crops whose wider cracks are partly filled with grit
    shadows: float = 0.0  # share of crops that lie partly in shade
    dapple: float = 0.0  # share of crops that get dark patches with hard, ragged edges
    roughen: float = 0.0  # share of crops whose surface is made coarser, and then sharpened
    blur: float = 0.15  # share of crops
    noise: float = 0.15  # share of crops

    def __post_init__(self) -> None:
        if np.shape(self.scale) != (2,) or not 0.1 <= self.scale[0] <= self.scale[1] <= 10:
            raise CracklibError(f"scale is (low, high) between 0.1 and 10, not {self.scale!r}.")
        object.__setattr__(self, "scale", tuple(self.scale))  # JSON gives a list
        for name in (field.name for field in fields(self) if field.name != "scale"):
            value, most = getattr(self, name), {"rotation": 180, "elastic": 8}.get(name, 1)
            if not isinstance(value, int | float) or not 0 <= value <= most:
                raise CracklibError(f"{name} must be between 0 and {most}, not {value!r}.")

    def apply(
        self, image: np.ndarray, mask: np.ndarray, crop: int | None, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """One crop (None: the whole picture) as float32 (S, S, 3) in [0, 1], with its mask."""
        size = np.array((crop, crop) if crop else mask.shape)
        image, mask = self._cut(image, mask, size, rng)
        if self.flip and rng.random() < 0.5:
            image, mask = image[:, ::-1], mask[:, ::-1]
        if self.quarter_turns:
            turns = int(rng.integers(4) if size[0] == size[1] else 2 * rng.integers(2))
            image, mask = np.rot90(image, turns), np.rot90(mask, turns)
        pixels = np.ascontiguousarray(image, np.float32) / 255
        if self.joints and rng.random() < self.joints:
            pixels = effects.lay_joints(pixels, mask, rng)
        if self.drawn and rng.random() < self.drawn:
            pixels, mask = effects.add_crack(pixels, mask, rng)
        if self.debris and rng.random() < self.debris and mask.any():
            pixels = effects.fill_with_debris(pixels, mask, rng)
        if self.decoys and rng.random() < self.decoys:
            pixels *= effects.decoy(mask.shape, rng)[..., None]
        if self.shadows and rng.random() < self.shadows:
            pixels *= effects.shadow(mask.shape, rng)
        if self.dapple and rng.random() < self.dapple:
            pixels *= effects.dapple(mask.shape, rng)
        if self.roughen and rng.random() < self.roughen:
            pixels = effects.roughen(pixels, rng)
        if self.occlude and rng.random() < self.occlude:
            pixels, mask = effects.occlude(pixels, mask, rng)
        return self._degrade(self._recolour(pixels, rng), rng), mask

    def _cut(
        self, image: np.ndarray, mask: np.ndarray, size: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        is_warped = rng.random() < self.warp and (
            self.rotation or self.elastic or self.scale != (1, 1)
        )
        scale = math.exp(rng.uniform(*np.log(self.scale))) if is_warped else 1.0
        span = size / scale  # what the crop covers of the picture
        slack = mask.shape - span  # negative where the picture is the smaller
        corner = rng.random(2) * (slack + 1) - 0.5
        if rng.random() < self.near_crack and len(cracks := np.flatnonzero(mask)):
            crack = np.unravel_index(rng.choice(cracks), mask.shape)
            corner = crack - span * rng.uniform(0.2, 0.8, 2)
        corner = corner.clip(np.minimum(slack, 0), np.maximum(slack, 0))
        if not is_warped:
            corner = np.rint(corner).astype(int)
            return window(image, corner, size), window(mask, corner, size)
        angle = math.radians(rng.uniform(-self.rotation, self.rotation))
        return warp(image, mask, corner + (span - 1) / 2, size, angle, scale, self.elastic, rng)

    def _recolour(self, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        spreads = [self.brightness, self.contrast, self.midtones, self.saturation] + [self.tint] * 3
        if not any(spreads):
            return pixels
        brightness, contrast, power, saturation, *tint = np.exp(rng.uniform(-1, 1, 7) * spreads)
        # All but the power are linear in the colour: one 3×3 matrix and an offset do them at once.
        mix = (saturation * np.eye(3) + (1 - saturation) * LUMA[:, None]) * tint
        offset = float(brightness * (1 - contrast) * pixels[::4, ::4].mean())
        # Row by row: one large product would wake BLAS threads, which then compete with torch's.
        mixed = pixels @ (brightness * contrast * mix).astype(np.float32) + offset
        return np.exp(np.log(mixed.clip(1e-6, 1)) * float(power))

    def _degrade(self, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if rng.random() < self.blur:
            side = rng.uniform(0.1, 0.33)  # the kernel is (side, 1 − 2·side, side), along each axis
            pixels[1:-1] += side * (pixels[2:] + pixels[:-2] - 2 * pixels[1:-1])
            pixels[:, 1:-1] += side * (pixels[:, 2:] + pixels[:, :-2] - 2 * pixels[:, 1:-1])
        if rng.random() < self.noise:
            grain = rng.random(pixels.shape, np.float32) - 0.5
            pixels = (pixels + rng.uniform(0.02, 0.12) * grain).clip(0, 1)
        return pixels


NO_AUGMENTATION = Augmentation(
    near_crack=0, flip=False, quarter_turns=False, rotation=0, scale=(1, 1),
    brightness=0, contrast=0, midtones=0, saturation=0, tint=0, occlude=0, blur=0, noise=0,
)  # fmt: skip
