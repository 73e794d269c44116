"""Box-and-arrow diagrams of modules."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.colors import to_rgba

from cracklib.viz.style import BLUE, GREY, ORANGE, styled


def show_diagram(
    boxes: Mapping[str, tuple[float, float, str]], *paths: str, highlight: str = ""
) -> None:
    """Draw `boxes`, {key: (column, row, text)}, and arrows along each path of keys, as in "x a y".

    Row 0 is on top. Put a tensor's shape on a box's last line. `highlight` lists keys to stress.
    """
    columns, rows, _ = zip(*boxes.values(), strict=True)
    across, down = max(columns) - min(columns) + 1, max(rows) - min(rows) + 1
    with styled():
        figure, ax = plt.subplots(figsize=(min(1.75 * across, 11), 0.95 * down))
        ax.set(
            xlim=(min(columns) - 0.5, max(columns) + 0.5), ylim=(max(rows) + 0.5, min(rows) - 0.5)
        )
        ax.set_axis_off()
        frames: dict[str, Any] = {}
        for key, (column, row, text) in boxes.items():
            colour = ORANGE if key in highlight.split() else BLUE
            frame = {"boxstyle": "round,pad=0.45", "fc": to_rgba(colour, 0.14), "ec": colour}
            label = ax.text(column, row, text, size=9, ha="center", va="center", bbox=frame)
            frames[key] = label.get_bbox_patch()
        figure.draw_without_rendering()  # an arrow can stop at a frame only once that has a size
        for start, end in (pair for path in paths for pair in pairwise(path.split())):
            arrow = {
                "arrowstyle": "-|>",
                "color": GREY,
                "patchA": frames[start],
                "patchB": frames[end],
            }
            ax.annotate("", boxes[end][:2], boxes[start][:2], arrowprops=arrow, zorder=4)
        plt.show()
