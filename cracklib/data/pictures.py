"""Reading photos as a viewer shows them."""

import hashlib
import io
import os
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from pillow_heif import register_heif_opener

from cracklib.errors import CracklibError

register_heif_opener()  # what an iPhone saves

MAX_PIXELS = 160_000_000
JPEG_SUFFIXES = {".jpg", ".jpeg"}
PICTURE_SUFFIXES = {".png", ".tif", ".tiff", ".bmp", ".webp", ".heic", ".heif", *JPEG_SUFFIXES}

PictureSource = str | os.PathLike | bytes | Image.Image | np.ndarray


def read_picture(source: PictureSource) -> np.ndarray:
    """A path, a file's bytes, a PIL image or an array, as upright uint8 RGB of shape (H, W, 3)."""
    if isinstance(source, np.ndarray):
        return _array_to_rgb(source)
    image = ImageOps.exif_transpose(source) if isinstance(source, Image.Image) else decode(source)
    if has_deep_levels(image):
        levels = np.asarray(image)
        if image.mode == "I" and levels.max() > 255:  # 16 bits, held as 32-bit integers
            levels = levels.clip(0, 65535).astype(np.uint16)
        return _array_to_rgb(levels, source if isinstance(source, str | os.PathLike) else "It")
    if image.mode == "P":
        image = image.convert("RGBA")  # straight to RGB warns if the palette has transparency
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def decode(source: str | os.PathLike | bytes) -> Image.Image:
    """Decode a file in its own colour mode, and apply its EXIF rotation."""
    name = "the picture" if isinstance(source, bytes) else os.fspath(source)
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file,
        ):
            image = Image.open(file)
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
            return image
    except Image.DecompressionBombError:
        cause = f"it is over the limit of {MAX_PIXELS // 10**6} megapixels. Cut it into parts"
    except Image.UnidentifiedImageError:
        cause = "it is damaged, or not a JPEG, PNG, TIFF, BMP, WebP or HEIC picture"
    except (OSError, EOFError, RuntimeError, SyntaxError, ValueError) as error:  # by decoder
        cause = getattr(error, "strerror", None) or f"it is damaged ({error})"
    raise CracklibError(f"Cannot read {name}: {cause}.")


def has_deep_levels(image: Image.Image) -> bool:
    """Is it grey with more than 8 bits? Pillow's `convert` would clip those, not scale them."""
    return image.mode.startswith(("I", "F"))


def _array_to_rgb(array: np.ndarray, name: object = "It") -> np.ndarray:
    pixels = array[..., None] if array.ndim == 2 else array
    if pixels.ndim != 3 or pixels.shape[2] > 4 or pixels.size == 0:
        raise CracklibError(f"A picture's shape is (H, W) or (H, W, 3), not {array.shape}.")
    pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., :1]  # drop alpha
    if pixels.dtype != np.uint8:
        is_16_bit = pixels.dtype.kind == "u" and pixels.itemsize == 2
        white = 1 if pixels.dtype.kind in "fb" else 65535 if is_16_bit else 255
        low, high = float(pixels.min()), float(pixels.max())
        if not (low > -1e-3 and high < white + 1e-3):
            raise CracklibError(
                f"A {array.dtype} picture runs from 0 to {white}. {name} has {low:g} to {high:g}."
            )
        pixels = np.rint(pixels * np.float32(255 / white)).astype(np.uint8)
    return np.broadcast_to(pixels, (*pixels.shape[:2], 3)).copy()


def is_junk(name: str) -> bool:
    """Hidden files, and what macOS adds to an archive."""
    return name.startswith(".") or name == "__MACOSX"


def list_pictures(folder: str | os.PathLike) -> list[Path]:
    """The pictures directly inside `folder`, sorted by name."""
    if not Path(folder).is_dir():
        raise CracklibError(f"{folder} is not a folder.")
    files = (path for path in Path(folder).iterdir() if path.is_file() and not is_junk(path.name))
    return sorted((path for path in files if path.suffix.lower() in PICTURE_SUFFIXES), key=str)


def fingerprint(image: np.ndarray) -> str:
    """Recognises the same decoded pixels under another file name."""
    return hashlib.sha256(repr(image.shape).encode() + image.tobytes()).hexdigest()[:12]
