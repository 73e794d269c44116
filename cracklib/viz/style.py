"""One look for every figure, in Okabe and Ito's colours, which colour-blind readers tell apart."""

from contextlib import AbstractContextManager
from typing import Any

import matplotlib as mpl
from cycler import cycler

BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
VERMILION = "#D55E00"
SKY = "#56B4E9"
PURPLE = "#CC79A7"
YELLOW = "#F0E442"
GREY = "#767676"

# A predicted mask against its label.
FOUND, MISSED, FALSE_ALARM = YELLOW, BLUE, VERMILION
SEQUENTIAL, DIVERGING = "viridis", "RdBu_r"

STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=[BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, GREY]),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 11,
    "figure.constrained_layout.use": True,
    "figure.dpi": 90,
    "figure.facecolor": "white",  # black labels stay readable in a dark theme
    "figure.figsize": (7, 3),
    "font.size": 10,
    "image.cmap": SEQUENTIAL,
    "legend.frameon": False,
}


def use_style() -> None:
    """Give every later figure the style."""
    mpl.rcParams.update(STYLE)


def styled() -> AbstractContextManager[None]:
    """The style inside a `with` block only."""
    return mpl.rc_context(STYLE)
