"""Pictures, masks and mistakes, side by side."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch

from cracklib.viz.style import FALSE_ALARM, FOUND, MISSED, styled

OUTCOMES = {"found": FOUND, "missed": MISSED, "false alarm": FALSE_ALARM}
WIDTH = 10  # inches


def paint_outcomes(image: np.ndarray, predicted: np.ndarray, label: np.ndarray) -> np.ndarray:
    """A pale copy of the picture, with a prediction's hits and mistakes in OUTCOMES' colours."""
    painted = 0.45 + 0.45 * image.mean(axis=2, keepdims=True).repeat(3, axis=2) / 255
    places = (predicted & label, ~predicted & label, predicted & ~label)
    for place, colour in zip(places, OUTCOMES.values(), strict=True):
        painted[place] = to_rgb(colour)
    return painted


def show_pictures(*rows: Mapping[str, np.ndarray], outcomes: bool = False) -> None:
    """Rows of {title: photo, boolean mask or probabilities}. `outcomes` adds their legend."""
    columns, (height, width) = max(map(len, rows)), next(iter(rows[0].values())).shape[:2]
    side = min(WIDTH / columns, 3.4)
    size = side * columns, len(rows) * (0.92 * side * min(height / width, 1.5) + 0.55) + 0.6
    with styled():
        figure, grid = plt.subplots(len(rows), columns, figsize=size, squeeze=False)
        for axes, row in zip(grid, rows, strict=True):
            for ax, (title, pixels) in zip(axes, row.items(), strict=False):
                shown = ax.imshow(pixels, "gray" if pixels.dtype == bool else None, vmin=0, vmax=1)
                ax.set_title(title)
                ax.tick_params(labelsize=8, labelleft=ax is axes[0])
                if pixels.ndim == 2 and pixels.dtype != bool:
                    figure.colorbar(shown, ax.inset_axes((1.03, 0, 0.05, 1)))
            for ax in axes[len(row) :]:
                ax.set_axis_off()
            axes[0].set_ylabel("y (pixels)")
        for ax in grid[-1]:
            ax.set_xlabel("x (pixels)")
        if outcomes:
            keys = [Patch(color=colour, label=name) for name, colour in OUTCOMES.items()]
            figure.legend(handles=keys, loc="outside upper center", ncols=len(keys))
        plt.show()
