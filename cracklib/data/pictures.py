"""Reading photos as a viewer shows them, and finding them in folders."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from cracklib.data.decoding import (
    PictureFile,
    decode_levels,
    name_of,
    picture_suffixes,
    read_comment,
    turn_upright,
)
from cracklib.errors import CracklibError

if TYPE_CHECKING:
    from torch import Tensor

MASK_ENDING, OVERLAY_ENDING = "_mask.png", "_overlay.jpg"
SIGNATURE = "cracklib result"  # starts the comment in the header of each
BIT_DEPTHS = (8, 10, 12, 14, 16)
FRINGE = 2  # pixels beside a transparent area, where resampling may have mixed in its black


@dataclass(frozen=True, eq=False)
class Photo:
    pixels: np.ndarray
    """Upright uint8 RGB, (H, W, 3). Transparent areas are filled in from their surroundings."""
    transparent: np.ndarray | None = None
    """True where the file has no picture, (H, W). None if it has no such pixel."""


type PictureSource = PictureFile | Image.Image | np.ndarray | Tensor | Photo


def read_picture(source: PictureSource) -> np.ndarray:
    """A path, a file's bytes, a PIL image, an array or a tensor, as uint8 RGB (H, W, 3)."""
    return read_photo(source).pixels


def read_photo(source: PictureSource, page: int | None = None) -> Photo:
    """Like `read_picture`, but it says what was transparent, and takes a file's page, from 1."""
    if isinstance(source, Photo):
        return source
    if isinstance(source, PictureFile):
        return _from_image(*decode_levels(source, page), name_of(source))
    if isinstance(source, Image.Image):
        image = turn_upright(source.copy())
        return _from_image(image, np.asarray(image), "It")
    return _from_array(source if isinstance(source, np.ndarray) else _tensor_to_array(source), "It")


def has_deep_levels(image: Image.Image) -> bool:
    """Is it grey with more than 8 bits? Pillow's `convert` would clip those, not scale them."""
    return image.mode.startswith(("I", "F"))


def _from_image(image: Image.Image, levels: np.ndarray, name: str) -> Photo:
    is_deep = has_deep_levels(image) or levels.dtype == np.uint16
    mode = "RGBA" if image.has_transparency_data else "RGB"
    if not is_deep and image.mode != mode:
        levels = np.asarray(image.convert(mode))
    return _from_array(levels, name)


def _tensor_to_array(tensor: object) -> np.ndarray:
    import torch

    if not isinstance(tensor, torch.Tensor):
        raise CracklibError(
            "A picture is a path, a file's bytes, a PIL image, an array or a tensor, "
            f"not {type(tensor).__name__}."
        )
    pixels = tensor.detach().cpu()
    if pixels.ndim == 4 and len(pixels) == 1:
        pixels = pixels[0]
    if pixels.ndim == 4:
        raise CracklibError(f"Give one picture at a time, not a batch of {len(pixels)}.")
    if pixels.ndim == 3 and len(pixels) <= 4:  # torch puts the channels first
        pixels = pixels.permute(1, 2, 0)
    return (pixels.float() if pixels.is_floating_point() else pixels).numpy()


def _from_array(array: np.ndarray, name: str) -> Photo:
    """Grey or RGB, either with alpha or without."""
    pixels = array[..., None] if array.ndim == 2 else array
    if pixels.ndim != 3 or pixels.shape[2] > 4 or pixels.size == 0:
        raise CracklibError(f"A picture's shape is (H, W) or (H, W, 3), not {array.shape}.")
    if array.dtype.kind not in "buif":
        raise CracklibError(f"A picture holds real numbers, not {array.dtype}.")
    colour = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., :1]
    transparent = _transparent(pixels[..., -1]) if pixels.shape[2] in (2, 4) else None
    rgb = np.broadcast_to(_to_8_bits(colour, name), (*pixels.shape[:2], 3)).copy()
    if transparent is None:
        return Photo(rgb)
    cut_out = Image.fromarray(np.dstack([rgb, ~transparent * np.uint8(255)]))
    return Photo(np.array(_filled_in(cut_out)), transparent)


def _to_8_bits(levels: np.ndarray, name: str) -> np.ndarray:
    if levels.dtype == np.uint8:
        return levels
    white = 1 if levels.dtype.kind in "fb" else 65535
    low, high = float(levels.min()), float(levels.max())
    if not (low > -1e-3 and high < white + 1e-3):
        raise CracklibError(
            f"A {levels.dtype} picture runs from 0 to {white}. {name} has {low:g} to {high:g}."
        )
    if white == 1:
        return np.rint(levels * np.float32(255)).astype(np.uint8)
    # Cameras put 10, 12 or 14 bits into 16-bit files. 65535 may mark a dead pixel in any of them.
    is_level = levels < white
    brightest = int(levels.max(where=is_level, initial=0)) if is_level.mean() > 0.5 else white
    bits = next(bits for bits in BIT_DEPTHS if brightest < 2**bits)
    return (levels.astype(np.uint16) >> (bits - 8)).clip(max=255).astype(np.uint8)


def _transparent(alpha: np.ndarray) -> np.ndarray | None:
    """None if nothing is transparent, or everything: some programs leave alpha at zero."""
    if alpha.all() or not alpha.any():
        return None
    from scipy.ndimage import maximum_filter

    return maximum_filter(alpha == 0, 2 * FRINGE + 1) & (alpha < alpha.max())


def _filled_in(cut_out: Image.Image) -> Image.Image:
    """RGBA → RGB, with each transparent pixel taken from a blurrier copy.

    Whatever colour was stored there would meet the photo in an edge, which can pass for a crack.
    """
    alpha = cut_out.getchannel("A")
    if alpha.getextrema()[0] == 255:
        return cut_out.convert("RGB")
    smaller = cut_out.reduce(2)  # Pillow averages only what is opaque
    smaller.putalpha(smaller.getchannel("A").point(lambda level: 255 if level else 0))
    backdrop = _filled_in(smaller).resize(cut_out.size, Image.Resampling.BILINEAR)
    backdrop.paste(cut_out, mask=alpha)
    return backdrop


def is_junk(name: str) -> bool:
    """Hidden files, and what macOS adds to an archive."""
    return name.startswith(".") or name == "__MACOSX"


def is_picture(path: Path) -> bool:
    """Judged by its suffix."""
    return path.suffix.lower() in picture_suffixes()


def signature_in(path: Path) -> str:
    try:
        return read_comment(path)
    except CracklibError:
        return ""


def is_result(path: Path) -> bool:
    """Is it a mask or an overlay that `cracklib predict` wrote?"""
    is_named_so = path.name.endswith((MASK_ENDING, OVERLAY_ENDING))
    return is_named_so and signature_in(path).startswith(SIGNATURE)


def list_pictures(folder: str | os.PathLike) -> list[Path]:
    """The pictures directly inside `folder`, sorted by name."""
    if not Path(folder).is_dir():
        raise CracklibError(f"{folder} is not a folder.")
    files = (path for path in Path(folder).iterdir() if path.is_file() and not is_junk(path.name))
    return sorted(filter(is_picture, files), key=str)


def walk_files(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """The files in a folder, then those in its subfolders, sorted by name and without junk.

    Links are followed, but not to a folder that holds the link. A subfolder that cannot be listed
    is yielded itself, so that the caller can name it.
    """
    above = (*above, folder.resolve())
    paths = sorted((path for path in folder.iterdir() if not is_junk(path.name)), key=str)
    yield from (path for path in paths if not path.is_dir())
    for inner in filter(Path.is_dir, paths):
        if not os.access(inner, os.R_OK | os.X_OK):
            yield inner
        elif not any(visited.is_relative_to(inner.resolve()) for visited in above):
            yield from walk_files(inner, above)


def fingerprint(image: np.ndarray) -> str:
    """Recognises the same decoded pixels under another file name."""
    return hashlib.sha256(repr(image.shape).encode() + image.tobytes()).hexdigest()[:12]
