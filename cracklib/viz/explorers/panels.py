"""What an explorer shows, as plain data.

Maps are painted with Pillow, and the browser sets their titles and legends: a whole matplotlib
figure takes longer to draw than a click should.
"""

import io
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import matplotlib as mpl
import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import AsinhNorm, Normalize, to_hex
from matplotlib.figure import Figure
from PIL import Image, ImageDraw

from cracklib.analysis import Grid
from cracklib.data import PictureSource, read_picture
from cracklib.viz.style import DIVERGING, SEQUENTIAL, YELLOW, styled

WORKING_SIDE = 512
PANEL_SIDE = 512
Place = tuple[float, float]  # (y, x) in the picture's pixels, from its corner


def workable(image: PictureSource) -> np.ndarray:
    """The picture, reduced if its longer side passes WORKING_SIDE."""
    picture = Image.fromarray(read_picture(image))
    picture.thumbnail((WORKING_SIDE, WORKING_SIDE))
    return np.array(picture)


def resized(values: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """A map (H, W) at another size, each pixel the mean of those that it covers."""
    image = Image.fromarray(values.astype(np.float32))
    return np.array(image.resize((size[1], size[0]), Image.Resampling.BOX))


def jpeg(image: Image.Image, quality: int = 92) -> bytes:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality, subsampling=0)
    return file.getvalue()


@dataclass
class Panel:
    title: str
    image: Image.Image
    zoom: float = 0
    """Panel pixels to a picture pixel. Zero where the panel is no map of the picture."""
    colours: str | None = None
    ticks: list[str] = field(default_factory=list)
    """Evenly spaced labels of the colour bar."""
    key: dict[str, str] = field(default_factory=dict)
    """Label: colour."""
    markers: list[tuple[float, float, str]] = field(default_factory=list)
    """Each ring's place, as shares of the height and the width, and its colour."""
    unmarked: Image.Image | None = None
    """The picture before its rings, which an offline page can store once for all clicks."""

    def legend(self) -> dict[str, Any]:
        """What the browser sets around the picture."""
        shades: Any = mpl.colormaps[self.colours](np.linspace(0, 1, 17)) if self.colours else []
        return {
            "title": self.title,
            "shades": [to_hex(shade) for shade in shades],
            "ticks": self.ticks,
            "key": list(self.key.items()),
        }

    def lines(self, paths: Iterable[Iterable[Place]], colour: str, width: int = 2) -> Self:
        pen, self.unmarked, self.markers = ImageDraw.Draw(self.image), None, []
        for path in paths:
            pen.line([(x * self.zoom, y * self.zoom) for y, x in path], colour, width)
        return self

    def ring(self, place: Place, colour: str = YELLOW, radius: int = 11) -> Self:
        """Edged in black, so that it shows on any colour."""
        pen, centre = ImageDraw.Draw(self.image), (place[1] * self.zoom, place[0] * self.zoom)
        self.unmarked = self.unmarked or self.image.copy()
        self.markers.append((centre[1] / self.image.height, centre[0] / self.image.width, colour))
        pen.circle(centre, radius + 2, outline="black", width=7)
        pen.circle(centre, radius, outline=colour, width=3)
        return self


def photo(title: str, pixels: np.ndarray, key: Mapping[str, str] | None = None) -> Panel:
    """uint8 (H, W, 3), enlarged without smoothing."""
    zoom = PANEL_SIDE / max(pixels.shape[:2])
    height, width = (max(1, round(side * zoom)) for side in pixels.shape[:2])
    method = Image.Resampling.NEAREST if zoom >= 1 else Image.Resampling.BOX
    image = Image.fromarray(pixels).resize((width, height), method)
    return Panel(title, image, zoom, key=dict(key or {}))


def heat(
    title: str,
    values: Any,
    size: tuple[int, ...],
    *,
    top: float | None = None,
    signed: bool = False,
    log: bool = False,
    colours: str | None = None,
) -> Panel:
    """A map of tokens (h, w) laid over a picture of `size`.

    Colours span the values' own range; with `top`, 0 to top. Signed ones are centred on zero.
    """
    values = np.asarray(values)
    bottom = float(values.min()) if top is None and np.ptp(values) else 0
    top = float(np.abs(values).max() if top is None else top) or 1.0
    bottom = -top if signed else bottom
    norm = AsinhNorm(top / 1000, bottom, top) if log else Normalize(bottom, top)
    colours = colours or (DIVERGING if signed else SEQUENTIAL)
    rgb = mpl.colormaps[colours](norm(values), bytes=True).reshape(-1, 4)
    token = Grid(size[:2], values.shape).to_picture(torch.arange(values.size).view(values.shape))
    title = f"{title} (logarithmic)" if log else title
    panel = photo(title, rgb.take(token.numpy(), axis=0)[..., :3])
    ticks = norm.inverse(np.linspace(0, 1, 5 if log else 3))
    panel.colours = colours
    ticks[abs(ticks) < top * 1e-6] = 0  # the middle of a signed scale, but for rounding
    digits = 2 if log else 3
    panel.ticks = [f"{tick:.{digits}g}".replace("-", "−") for tick in ticks]
    if np.abs(values).max() > 1.001 * top:
        panel.ticks[-1] = f"≥ {panel.ticks[-1]}"
    return panel


def chart(
    title: str,
    x_label: str,
    y_label: str,
    plot: Callable[[Axes], object],
    key: Mapping[str, str] | None = None,
) -> Panel:
    with styled():
        figure = Figure((3.2, 3.2), PANEL_SIDE / 3.2)
        figure.set_layout_engine("none")
        ax = figure.add_axes((0.22, 0.16, 0.73, 0.79), xlabel=x_label, ylabel=y_label)
        ax.locator_params(nbins=4)  # ticks are most of the drawing time
        plot(ax)
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    return Panel(title, image, key=dict(key or {}))


def bars(ax: Axes, heights: Any, left: float, width: float, colour: str) -> None:
    """As one polygon: `ax.bar` and `ax.stairs` run Python code for every bar."""
    edges = left + width * np.arange(len(heights) + 1)
    ax.fill_between(edges, np.append(heights, 0), step="post", color=colour, linewidth=0)
    ax.set_ylim(bottom=0)


@dataclass
class View:
    panels: list[Panel]
    facts: dict[str, str] = field(default_factory=dict)
    note: str = ""
