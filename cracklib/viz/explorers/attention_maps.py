"""What a scan's channels attend to, and how TransMixer sorts them."""

from functools import cache

import torch
from matplotlib.axes import Axes
from torch import Tensor, nn

from cracklib.analysis import Trace
from cracklib.analysis.scans import select
from cracklib.data import PictureSource
from cracklib.ops import DIRECTIONS
from cracklib.viz.explorers.panels import View, chart, heat, photo, workable
from cracklib.viz.explorers.shell import Explorer, menu, on_a_crack, place_menus, share, steps
from cracklib.viz.style import BLUE, VERMILION, YELLOW

ALL = "all"


def attention(model: nn.Module, image: PictureSource) -> Explorer:
    """Click a pixel, and see its hidden attention α by stage, direction and channel."""
    trace = Trace(model, workable(image))
    size = trace.image.shape[:2]
    step_sizes = cache(lambda stage, block: trace.scan(stage, block).delta)

    def draw(
        stage: int,
        block: int,
        direction: str,
        channel: int | str,
        scale: str,
        query: tuple[int, int],
    ) -> View:
        scan = trace.scan(stage, block)
        result = scan.attention(query)
        way, index = (
            None if direction == ALL else direction,
            None if channel == ALL else int(channel),
        )
        part = select(way, index, scan.x.shape[1])
        delta = step_sizes(stage, block)[part].mean(1).mean(0)
        panels = [
            photo("Click or drag to move the query", trace.image, {"query": YELLOW}),
            heat(
                "α: what the query attends to",
                result.map(way, index),
                size,
                signed=True,
                log=scale == "log",
            ),
            heat("Δ: how much each token writes", delta, size),
        ]
        return View(
            [panel.ring(scan.grid.centre(*result.token)) for panel in panels],
            {
                "query (y, x)": f"{query[0]}, {query[1]}",
                "tokens": "{1}×{0}".format(*scan.grid.tokens),
                "reach": f"{result.reach()[part].mean():.1f} px",
                "mean Δ": f"{delta.mean():.3g}",
            },
            "Red tokens are added to the query's output, blue ones subtracted; those that a scan "
            "meets later count for nothing. “All” adds the directions and averages the "
            "channels. Reach is the mean distance to the query, weighted by |α|.",
        )

    controls, choices = place_menus(trace, "scan inputs")
    controls |= {
        "direction": menu("direction", [ALL, *DIRECTIONS], 140),
        "channel": steps("channel"),
        "scale": menu("colours", ["log", "linear"], 140),
    }
    choices["channel"] = lambda at: [ALL, *range(trace.scan(at["stage"], at["block"]).x.shape[1])]
    return Explorer(draw, controls, choices, on_a_crack(trace.image))


def channel_split(model: nn.Module, image: PictureSource) -> Explorer:
    """Move γ, and see which channels Δ makes global, how far they reach and what they hold."""
    trace = Trace(model, workable(image))
    size = trace.image.shape[:2]
    has_split = trace.places("global channels") if "global channels" in trace.names else []

    @cache
    def channels(stage: int, block: int) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
        """Each channel's mean Δ, reach and squared output, and whether the model made it global."""
        scan, y = trace.scan(stage, block), trace.get("scan output", stage, block)
        delta, reach, own = scan.delta.mean((2, 3)), scan.reach(lattice=3), None
        if (stage, block) in has_split:
            own = trace.get("global channels", stage, block).float().mean((1, 2)) > 0.5
            if len(own) == y.shape[1]:  # the directions are merged before the split
                delta, reach, y = delta.mean(0), reach.mean(0), y.sum(0)
        return delta.flatten(), reach.flatten(), y.flatten(0, -3).square(), own

    def draw(stage: int, block: int, gamma: float) -> View:
        delta, reach, power, own = channels(stage, block)
        count = round(gamma * len(delta))
        is_global = delta.argsort(descending=True).argsort() < count
        sets = {"global": (is_global, VERMILION, "^"), "local": (~is_global, BLUE, "o")}

        def plot(ax: Axes) -> None:
            for members, colour, marker in sets.values():
                ax.plot(delta[members].log10(), reach[members], marker, color=colour, markersize=3)
            ax.xaxis.set_major_formatter(lambda exponent, _: f"{10**exponent:.2g}")

        key = {name: colour for name, (_, colour, _) in sets.items()}
        panels = [
            chart(
                f"The channels, split at γ = {gamma:.2f}",
                "mean Δ (log scale)",
                "reach (pixels)",
                plot,
                key,
            )
        ]
        facts = {}
        for name, (members, _, _) in sets.items():
            weights = members / members.sum().clamp(min=1)
            activity = torch.tensordot(weights, power, 1).sqrt()
            panels.append(heat(f"Output of the {name} channels", activity, size))
            mean = f", reaching {weights @ reach:.0f} px" if members.any() else ""
            facts[name] = f"{members.sum()} channels{mean}"
        if own is not None:
            facts["the model's own split agrees on"] = f"{(own == is_global).sum()} of {len(own)}"
        return View(
            panels,
            facts,
            "The share γ of channels with the largest Δ is called global (Eq. 14). Do they reach "
            "further? The maps show the root mean square of the scan's output over each set.",
        )

    controls, choices = place_menus(trace, "scan output")
    own = trace.get("global channels", *has_split[0]).float().mean() if has_split else 0.5
    return Explorer(draw, controls | {"gamma": share("γ", float(own))}, choices)
