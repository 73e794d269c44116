"""Feature maps: two models layer by layer, and one decoder before and after SRF."""

import ipywidgets
from torch import nn

from cracklib.analysis import Trace, layer_heatmaps
from cracklib.data import PictureSource
from cracklib.viz.explorers.panels import View, heat, photo, workable
from cracklib.viz.explorers.shell import Explorer, menu, steps

KINDS = {
    "activity": "Activity is the root mean square over a layer's channels.",
    "Grad-CAM": "Grad-CAM shows where a layer raises the logits of the predicted crack.",
}


def heatmaps(
    left: nn.Module,
    right: nn.Module,
    image: PictureSource,
    names: tuple[str, str] | None = None,
    layers: list[str] | None = None,
) -> Explorer:
    """Two models side by side, at `layers` or at their outermost ones."""
    picture = workable(image)
    maps = [layer_heatmaps(model, picture, layers) for model in (left, right)]
    titles = names or [
        getattr(model, "name", "") or type(model).__name__ for model in (left, right)
    ]

    def draw(left: str, right: str, kind: str) -> View:
        panels, facts = [photo("Photo", picture)], {}
        for side, title, found, layer in zip(
            ("left", "right"), titles, maps, (left, right), strict=True
        ):
            values = found[layer].activity if kind == "activity" else found[layer].grad_cam
            panels.append(heat(f"{title}: {layer}", values, picture.shape))
            empty = "" if values.any() else ", zero throughout"
            facts[f"{side} map"] = f"{values.shape[1]}×{values.shape[0]}{empty}"
        return View(panels, facts, f"{KINDS[kind]} Each map has its own scale.")

    first, second = menu("left layer", maps[0], 260), menu("right layer", maps[1], 260)
    for control in (first, second):
        control.value = next((x for x in control.options if x.startswith("stages")), control.value)
    # The right model follows the left one wherever it has a layer of that name.
    ipywidgets.dlink(
        (first, "value"), (second, "value"), lambda x: x if x in maps[1] else second.value
    )
    return Explorer(draw, {"left": first, "right": second, "kind": menu("show", KINDS)})


def srf(model: nn.Module, image: PictureSource) -> Explorer:
    """The coarse levels before and after the finest one gates them."""
    trace = Trace(model, workable(image))
    size, alpha = trace.image.shape[:2], trace.get("srf map")[0]
    width = len(trace.get("srf finest"))
    before, after = (trace.get(name).split(width) for name in ("before srf", "after srf"))

    def draw(level: int, channel: int | str) -> View:
        part = slice(None) if channel == "all" else [int(channel)]
        old, new = (x[level - 2][part].square().mean(0).sqrt() for x in (before, after))
        return View(
            [
                photo("Photo", trace.image),
                heat(f"Level {level} before", old, size),
                heat("× α, from level 1", alpha, size),
                heat(f"= Level {level} after", new, size),
            ],
            {"mean α": f"{alpha.mean():.2f}"},
            "α lends the coarse level the finest one's edges. “All” is the root mean square over "
            "the channels, and each map has its own scale. A cross is the seam of DEGConv's views.",
        )

    controls = {
        "level": steps("level", range(2, 2 + len(before))),
        "channel": steps("channel", ["all", *range(width)]),
    }
    return Explorer(draw, controls)
