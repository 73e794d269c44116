"""Masks that JPEG, resizing or a soft brush has blurred: getting back what was painted."""

import numpy as np
import scipy  # loads ndimage when it is first used

NOISE = 24  # grey levels by which compression may move a flat area
RINGING = 8  # pixels beside an edge within which JPEG leaves ripples
SPECK = 4  # a faint mark of this many pixels is no line


def has_soft_edges(labels: np.ndarray) -> bool:
    """Do most values lie against other values, as the steps of a slope do? Classes lie apart."""
    marked = labels != 0
    highest = scipy.ndimage.maximum_filter(labels, 3)
    lowest = scipy.ndimage.minimum_filter(np.where(marked, labels, labels.max()), 3)
    _, which, pixels = np.unique(labels[marked], return_inverse=True, return_counts=True)
    on_slope = np.bincount(which, (highest != lowest)[marked])
    steps = np.count_nonzero(on_slope > pixels / 2)
    return bool(steps >= max(3, len(pixels) / 2))


def sharpen(grey: np.ndarray) -> np.ndarray:
    """Move each pixel to the nearest level that was painted: black, the peak, or one between."""
    peak = float(grey.max())
    if peak <= NOISE:
        return np.zeros_like(grey)
    levels = [0.0, peak]
    # Edges and ringing are thin. A grey area with a flat inside is a third class.
    between = (grey > 0.25 * peak) & (grey < peak - 1.5 * NOISE)
    marked = np.count_nonzero(grey > 0.25 * peak)
    if between.sum() > 0.1 * marked:
        flat = scipy.ndimage.morphological_gradient(grey, size=3) < NOISE
        if (between & flat).sum() > 0.1 * marked:
            levels.insert(1, float(np.median(grey[between & flat])))
    painted = np.array(levels)
    return painted[np.digitize(grey, (painted[1:] + painted[:-1]) / 2)]


def sharpen_keeping_faint_lines(grey: np.ndarray) -> np.ndarray:
    """Blurring dims a thin line below half the peak, so it is cut at half its own brightness."""
    sharp = sharpen(grey)
    if grey.max() < 4 * NOISE:  # under half of so low a peak, all is noise
        return sharp
    bright = sharp > 0
    # JPEG's ripples are as faint, but end near the edge that caused them.
    far = ~scipy.ndimage.maximum_filter(bright, 2 * RINGING + 1) & (grey > NOISE / 2)
    if not far.any():
        return sharp
    ridges = ~bright & (grey > NOISE / 2) & (2 * grey > scipy.ndimage.maximum_filter(grey, 3))
    lines, count = scipy.ndimage.label(ridges, np.ones((3, 3)))
    faint = ridges & (np.bincount(lines[far], minlength=count + 1) > SPECK)[lines]
    flat = faint & (scipy.ndimage.morphological_gradient(grey, size=3) < grey / 4)
    is_another_class = flat.sum() > 0.1 * faint.sum()
    return np.where(faint, np.median(grey[flat]) if is_another_class else sharp.max(), sharp)
