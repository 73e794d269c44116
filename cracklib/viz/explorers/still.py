"""A whole view as one picture, for where no kernel runs."""

import math
import textwrap
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from cracklib.viz.explorers.panels import Panel, View, jpeg
from cracklib.viz.style import GREY

REVIVE = "This is a still picture. To use the explorer, run the notebook down to this cell."
WIDTH, LARGEST_PANEL, GAP, LINE = 1000, 330, 14, 18  # pixels
LETTER = 7  # pixels: a little more than the mean width of one


@cache
def _font() -> ImageFont.FreeTypeFont:
    """Matplotlib's, since Pillow's own has no Greek."""
    return ImageFont.truetype(Path(mpl.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), 13)


def _wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, width // LETTER)


def _colour_bar(pen: ImageDraw.ImageDraw, panel: Panel, left: int, top: int, width: int) -> None:
    shades = mpl.colormaps[str(panel.colours)](np.linspace(0, 1, width), bytes=True)
    for x, shade in enumerate(shades.tolist(), left):
        pen.line([(x, top), (x, top + 8)], tuple(shade[:3]))
    ticks = panel.ticks
    if 1.5 * max(map(_font().getlength, ticks)) + 4 > width / (len(ticks) - 1):
        ticks = [ticks[0], ticks[len(ticks) // 2], ticks[-1]]  # all of them would overlap
    for share, tick in zip(np.linspace(0, 1, len(ticks)), ticks, strict=True):
        anchor = {0.0: "la", 1.0: "ra"}.get(share, "ma")
        pen.text((left + share * width, top + 11), tick, "black", _font(), anchor)


def _key(pen: ImageDraw.ImageDraw, panel: Panel, left: int, top: int, width: int) -> None:
    x = left
    for label, colour in panel.key.items():
        length = 15 + round(_font().getlength(label))
        if x > left and x + length > left + width:
            x, top = left, top + LINE
        pen.rectangle((x, top + 2, x + 10, top + 12), colour, GREY)
        pen.text((x + 15, top), label, "black", _font())
        x += length + GAP


def still(view: View, settings: Mapping[str, Any]) -> bytes:
    """A JPEG of the panels with their legends, above the settings, the facts and the note."""
    columns = max(1, len(view.panels)) if len(view.panels) <= 4 else 3
    side = min(LARGEST_PANEL, (WIDTH - GAP) // columns - GAP)
    width = GAP + max(columns, 2) * (side + GAP)
    pictures = [panel.image.copy() for panel in view.panels]
    for picture in pictures:
        picture.thumbnail((side, side), Image.Resampling.BOX)
    titles = [_wrapped(panel.title, side) for panel in view.panels]
    title_height = LINE * max(map(len, titles), default=0)
    row_height = title_height + max((x.height for x in pictures), default=0) + 2 * LINE + GAP
    text_top = GAP + math.ceil(len(pictures) / columns) * row_height

    pairs = {**settings, **view.facts}.items()
    facts = "     ".join(f"{name}: {value}".replace(" ", "\xa0") for name, value in pairs)
    lines = [line for text in (facts, view.note, REVIVE) for line in _wrapped(text, width - GAP)]
    sheet = Image.new("RGB", (width, text_top + LINE * len(lines) + GAP), "white")
    pen = ImageDraw.Draw(sheet)
    for number, (panel, picture) in enumerate(zip(view.panels, pictures, strict=True)):
        row, column = divmod(number, columns)
        left, top = GAP + column * (side + GAP), GAP + row * row_height + title_height
        pen.text((left, top - 4), "\n".join(titles[number]), "black", _font(), "ld")
        sheet.paste(picture, (left, top))
        legend = _colour_bar if panel.colours else _key
        legend(pen, panel, left, top + picture.height + 5, side)
    for number, line in enumerate(lines):
        pen.text((GAP, text_top + number * LINE), line, "black", _font())
    return jpeg(sheet, 85)
