"""Deciding which pixels of a mask file mean "crack", and refusing to guess."""

import os
import re
from pathlib import Path

import numpy as np
from PIL import Image

from cracklib.data.pictures import decode, has_deep_levels
from cracklib.errors import CracklibError

CrackValue = int | str | None  # a grey level, a palette index, or a colour such as "#800000"

HOW_TO_STATE = "State the crack's value: --crack-value VALUE, or crack_value=VALUE in Python."
JPEG_NOISE = 24  # grey levels by which compression may move a flat area
MOST_LABELS = 8  # more values than this are blurred edges, not classes


def read_mask(path: str | os.PathLike, crack_value: CrackValue = None) -> np.ndarray:
    """True where the file marks a crack, shape (H, W).

    Unless `crack_value` is given, a mask must be black with one other value on at most half of it.
    """
    return read_mask_and_value(path, crack_value)[0]


def read_mask_and_value(
    path: str | os.PathLike, crack_value: CrackValue = None
) -> tuple[np.ndarray, str | None]:
    """The mask, and the value taken for crack if that was a guess, to compare across a dataset."""
    if Path(path).suffix.lower() == ".mat":
        return _crackforest_labels(path) == _as_number(crack_value or 2), None
    image = decode(path)
    labels, is_colour = _labels(image)
    values = np.union1d(labels[labels != 0], labels.min())
    is_blurred = image.format == "JPEG" or (len(values) > MOST_LABELS and values[-1] > JPEG_NOISE)
    if is_blurred:
        labels, values = _sharpen(_brightness(labels) if is_colour else labels)

    if crack_value is not None:
        value, stated_colour = _as_number(crack_value), str(crack_value).startswith("#")
        if image.mode == "P" and is_colour and not stated_colour:
            return np.asarray(image) == value, None
        if is_colour and not is_blurred:
            return labels == (value if stated_colour else value * 0x010101), None
        level = _brightness(np.array(value)) if stated_colour else value
        if is_blurred and 0 < level <= JPEG_NOISE:
            raise CracklibError(f"{path} is too blurred to hold the value {value}. Save it as PNG.")
        return np.abs(labels - level) <= (JPEG_NOISE if is_blurred else 0), None

    mask = labels != 0
    names = [f"#{v:06x}" if is_colour and not is_blurred else f"{v:g}" for v in values]
    if len(values) > 2 or mask.mean() > 0.5:
        shares = (f"{n} ({np.mean(labels == v):.1%})" for n, v in zip(names, values, strict=True))
        raise CracklibError(
            f"Cannot tell the cracks in {path}: it holds {', '.join(shares)}, "
            f"not one value on a black background. {HOW_TO_STATE}"
        )
    return mask, names[1] if len(names) == 2 and not is_blurred else None


def _labels(image: Image.Image) -> tuple[np.ndarray, bool]:
    """One number per pixel: its grey level or, if the mask has colour, 0xRRGGBB."""
    if has_deep_levels(image):
        return np.asarray(image).astype(np.float32), False
    if image.mode in ("1", "L"):
        return np.asarray(image.convert("L")).astype(np.int32), False
    pixels = np.asarray(image.convert("RGBA")).astype(np.int32)
    colour, alpha = pixels[..., :3], pixels[..., 3:]
    # Strokes on a transparent layer, which may be black ones, or a layer with nothing on it.
    if np.ptp(alpha) > 0 or not (alpha.any() or np.ptp(colour, axis=(0, 1)).any()):
        colour = colour * (alpha > alpha.max() / 2)
        colour = colour if colour.any() else np.repeat(alpha, 3, axis=2)
    red, green, blue = np.moveaxis(colour, 2, 0)
    if np.array_equal(red, green) and np.array_equal(red, blue):
        return red, False
    return red << 16 | green << 8 | blue, True


def _brightness(colours: np.ndarray) -> np.ndarray:
    return np.rint(0.299 * (colours >> 16) + 0.587 * (colours >> 8 & 255) + 0.114 * (colours & 255))


def _sharpen(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Undo JPEG ringing and soft edges: move each pixel to the nearest level that was painted."""
    from scipy import ndimage

    peak = float(grey.max())
    if peak <= JPEG_NOISE:
        return np.zeros_like(grey), np.zeros(1)
    levels = [0.0, peak]
    # Edges and ringing are thin. A grey area with a flat inside is a third class.
    between = (grey > 0.25 * peak) & (grey < peak - 1.5 * JPEG_NOISE)
    if between.sum() > 0.1 * (marked := np.count_nonzero(grey > 0.25 * peak)):
        flat = ndimage.morphological_gradient(grey, size=3) < JPEG_NOISE
        if (between & flat).sum() > 0.1 * marked:
            levels.insert(1, float(np.median(grey[between & flat])))
    painted = np.array(levels)
    return painted[np.digitize(grey, (painted[1:] + painted[:-1]) / 2)], painted


def _crackforest_labels(path: str | os.PathLike) -> np.ndarray:
    """CrackForest keeps its labels in a MATLAB struct: 1 is road and 2 is crack."""
    from scipy.io import loadmat, matlab

    try:
        return loadmat(path, simplify_cells=True)["groundTruth"]["Segmentation"]
    except (OSError, ValueError, LookupError, NotImplementedError, matlab.MatReadError) as error:
        raise CracklibError(f"Cannot read groundTruth.Segmentation from {path}.") from error


def _as_number(crack_value: int | str) -> int:
    text = str(crack_value)
    if not re.fullmatch(r"\d+|#[0-9a-fA-F]{6}", text):
        raise CracklibError(
            f"A crack value is a whole number or a colour like #800000, not {text!r}."
        )
    return int(text[1:], 16) if text.startswith("#") else int(text)
