"""A training run's curves, finished or live."""

import io
import time

import numpy as np
from IPython.display import DisplayHandle, Image
from matplotlib.figure import Figure

from cracklib.training import Run
from cracklib.viz.style import BLUE, styled


def plot_run(run: Run) -> Figure:
    """The loss at every step, beside the validation scores so far."""
    with styled():
        figure = Figure(figsize=(9, 3))
        left, right = figure.subplots(1, 2, sharex=True)
        steps, window = np.arange(1, run.step + 1), max(1, run.steps // 20)
        left.plot(steps, run.losses, color=BLUE, alpha=0.3, label="each batch")
        if 1 < window <= run.step:
            means = np.convolve(run.losses, np.ones(window) / window, "valid")
            left.plot(steps[window - 1 :], means, color=BLUE, label=f"mean of the last {window}")
        left.set(xlabel="step", ylabel="training loss", ylim=(0, None))
        left.set_xlim(-0.04 * run.steps, 1.04 * run.steps)  # fine-tuning validates at step 0 too
        left.legend()

        checked = [scores["step"] for scores in run.validations]
        for name, line in (("F1", "o-"), ("precision", "^:"), ("recall", "v--")):
            right.plot(checked, [s[name.lower()] for s in run.validations], line, label=name)
        if run.validations:
            kept = run.best["step"], run.best["f1"]
            right.plot(*kept, "ko", markersize=13, fillstyle="none", label="weights kept")
        right.set(xlabel="step", ylabel="validation score", ylim=(-0.04, 1.04))
        right.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


class LiveCurves:
    """A callback for `train` that redraws one figure in a notebook, in a twentieth of the time."""

    def __init__(self) -> None:
        self._handle = DisplayHandle()
        self._show = self._handle.display
        self._due = 0.0

    def __call__(self, run: Run) -> None:
        if time.monotonic() >= self._due:
            self.draw(run)

    def draw(self, run: Run) -> None:
        """Draw now: after `train` returns, this shows the whole run."""
        started = time.monotonic()
        png = io.BytesIO()
        plot_run(run).savefig(png, format="png")
        self._show(Image(png.getvalue()))
        self._show = self._handle.update
        self._due = started + 20 * (time.monotonic() - started)
