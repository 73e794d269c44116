"""Plots of ablation studies."""

import math
from collections.abc import Mapping, Sequence
from statistics import mean
from textwrap import fill

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from cracklib.studies import Claim, Results, Study, row_scores
from cracklib.studies.catalogue import find_study
from cracklib.viz.style import BLUE, GREY, ORANGE, PURPLE, VERMILION, styled

Groups = Mapping[str, Sequence[Claim]]  # claims under their headings

VERDICT_COLOURS = {"supported": BLUE, "contradicted": VERMILION, "smaller than published": PURPLE}
MARKS: dict[str, dict] = {
    "our gap": {"marker": "o", "color": "black", "markersize": 5},
    "one seed's gap": {"marker": "|", "color": GREY, "markersize": 9},
    "published": {"marker": "D", "color": ORANGE, "markersize": 5},
    "published, on other data": {"marker": "D", "color": ORANGE, "markersize": 5, "mfc": "none"},
}


def show_study(study: str | Study, results: Results) -> None:
    """Every run's score. A line joins the runs of one seed, so its slope is that seed's gap."""
    design, scores = find_study(study), row_scores(study, results)
    with styled():
        _, ax = plt.subplots(figsize=(max(5.5, 1.7 * len(scores)), 3))
        for seed in range(max(map(len, scores.values()))):
            line = [values[seed] if seed < len(values) else math.nan for values in scores.values()]
            marker = "o" if seed < len(plt.rcParams["axes.prop_cycle"]) else "s"  # colours repeat
            ax.plot(line, marker=marker, alpha=0.8, label=f"seed {design.first_seed + seed}")
        means = [mean(values) for values in scores.values()]
        ax.plot(means, "_", color="black", markersize=28, label="mean")
        labels = [fill(row, width=16) for row in scores]
        ax.set_xticks(range(len(scores)), labels, parse_math=False)
        ax.set(xlim=(-0.4, len(scores) - 0.6), ylabel=design.measure_name)
        plt.figlegend(loc="outside right center", markerscale=0.7)
        plt.show()


def show_claims(studies: Groups, measure: str = "score") -> None:
    """A forest plot: each claim's gap, its interval and its verdict, and the published gap."""
    with styled():
        _, ax = plt.subplots(figsize=(9.5, 1.1 + 0.28 * _lines(studies)))
        for y, claim in _draw_gaps(ax, studies, measure, text_size=9.5):
            colour = VERDICT_COLOURS.get(claim.verdict, "black")
            if math.isfinite(claim.margin):
                ax.plot(claim.interval, (y, y), color=colour, linewidth=1.5)
            _mark(ax, "one seed's gap", claim.gaps, y)
            where = ax.get_yaxis_transform()
            ax.text(1.02, y, claim.verdict, color=colour, va="center", size=9.5, transform=where)
        _legend([ax], Line2D([], [], color="black", label="its interval"))
        plt.show()


def show_screening(*columns: Groups, measure: str = "score") -> None:
    """Gaps with no interval and no verdict, for studies of one seed. The columns share a scale."""
    height = max(map(_lines, columns))
    with styled():
        size = (5.5 * len(columns), 1 + 0.18 * height)
        _, [axes] = plt.subplots(1, len(columns), figsize=size, sharex=True, squeeze=False)
        for ax, studies in zip(axes, columns, strict=True):
            _draw_gaps(ax, studies, measure, text_size=8.5)
            ax.set_ylim(height - 0.4, -0.6)
        _legend(axes)
        plt.show()


def _lines(studies: Groups) -> int:
    return sum(1 + len(claims) for claims in studies.values())


def _draw_gaps(
    ax: Axes, studies: Groups, measure: str, text_size: float
) -> list[tuple[int, Claim]]:
    """A line for each heading and for each claim. Returns the claims with their lines."""
    labels: list[str] = []
    placed, headings = [], []
    for heading, claims in studies.items():
        headings.append(len(labels))
        labels.append(heading)
        for claim in claims:
            placed.append((len(labels), claim))
            labels.append(f"{claim.better}  over  {claim.worse}")
    for y, claim in placed:
        ax.axhline(y, color=GREY, linewidth=0.5, alpha=0.25)
        _mark(ax, "our gap", [claim.gap], y)
        if claim.published_gap is not None:
            kind = "published" if claim.comparable else "published, on other data"
            _mark(ax, kind, [claim.published_gap], y)
    ax.set_yticks(range(len(labels)), labels, size=text_size, parse_math=False)
    for y in headings:
        ax.get_yticklabels()[y].set_fontweight("bold")
    ax.axvline(0, color="black", linewidth=0.8)
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="y", length=0)
    ax.locator_params(axis="x", nbins=6)
    ax.set(xlabel=f"gap in {measure}", ylim=(len(labels) - 0.4, -0.6))
    return placed


def _mark(ax: Axes, kind: str, gaps: Sequence[float], y: int) -> None:
    ax.plot(gaps, [y] * len(gaps), linestyle="", label=kind, zorder=3, **MARKS[kind])


def _legend(axes: Sequence[Axes], *more: Line2D) -> None:
    """One entry for each kind of mark that was drawn."""
    drawn = {line.get_label(): line for ax in axes for line in ax.lines}
    ours, *others = [drawn[kind] for kind in MARKS if kind in drawn]
    plt.figlegend(handles=[ours, *more, *others], loc="outside upper center", ncols=5)
