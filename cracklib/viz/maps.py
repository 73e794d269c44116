"""Feature maps of any size, laid over the pixels of the picture that they came from."""

from collections.abc import Collection, Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np

from cracklib.viz.pictures import WIDTH
from cracklib.viz.style import VERMILION, styled


def show_maps(
    *rows: Mapping[str, Any],
    side: int,
    mark: tuple[int, int] | None = None,
    angles: Collection[str] = (),
) -> None:
    """Rows of {title: photo, mask or map} of one square picture. Each map has its own colour bar.

    `mark` is a pixel (y, x) to circle. `angles` names the maps in degrees, where 180 is 0 again.
    """
    columns = max(map(len, rows))
    width = min(WIDTH / columns, 2.6)
    size = width * columns, len(rows) * (width - 0.4) + 0.45
    with styled():
        figure, grid = plt.subplots(len(rows), columns, figsize=size, squeeze=False)
        for axes, row in zip(grid, rows, strict=True):
            for ax, (title, values) in zip(axes, row.items(), strict=False):
                pixels = np.asarray(values)
                shown = ax.imshow(pixels, extent=(0, side, side, 0))
                if pixels.dtype == bool:
                    shown.set(cmap="gray", clim=(0, 1))
                elif pixels.ndim == 2:
                    if title in angles:
                        shown.set(cmap="twilight", clim=(0, 180))
                    bar = figure.colorbar(shown, ax.inset_axes((1.03, 0, 0.05, 1)))
                    bar.ax.tick_params(labelsize=8)
                if mark:
                    ax.plot(mark[1], mark[0], "o", mfc="none", mec=VERMILION, mew=1.5, ms=11)
                ax.set_title(title, size=10)
                ax.tick_params(labelsize=8, labelleft=ax is axes[0])
            for ax in axes[len(row) :]:
                ax.set_axis_off()
            axes[0].set_ylabel("y (pixels)")
        for ax in grid[-1]:
            ax.set_xlabel("x (pixels)")
        plt.show()
