"""Small windows on a crack, which keep a lesson quick and its figures legible."""

import numpy as np


def crack_window(image: np.ndarray, label: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """A square of both, around the crack pixel nearest to the crack's centre of mass."""
    pixels = np.argwhere(label)
    centre = pixels[np.linalg.norm(pixels - pixels.mean(axis=0), axis=1).argmin()]
    top, left = np.clip(centre - side // 2, 0, np.maximum(np.subtract(label.shape, side), 0))
    window = np.s_[top : top + side, left : left + side]
    return image[window].copy(), label[window].copy()
