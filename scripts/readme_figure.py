"""Draw the README's figure from a generated picture: python -m scripts.readme_figure"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import AsinhNorm

import cracklib
from cracklib.viz import style

style.use_style()
image, mask = cracklib.data.generate_crack(3, 320, width=7)
model = cracklib.load_model()
on_crack = np.argwhere(mask)
y, x = on_crack[np.linalg.norm(on_crack - 160, axis=1).argmin()]
attention = np.asarray(cracklib.analysis.hidden_attention(model, image, (y, x), stage=2).picture())
deltas = cracklib.analysis.Trace(model, image).scan(stage=1).delta.log().flatten(0, 1).numpy()
# The channels' mean shows nothing, since some rise on a crack and others fall.
delta = max(deltas, key=lambda each: np.corrcoef(each.ravel(), mask[2::4, 2::4].ravel())[0, 1])
top = abs(attention).max()

figure, axes = plt.subplots(1, 4, figsize=(12, 3.35))
axes[0].imshow(image)
axes[1].imshow(delta)
axes[2].imshow(attention, style.DIVERGING, AsinhNorm(top / 300, -top, top))
axes[2].contour(mask, [0.5], colors="black", linewidths=0.4)
axes[2].plot(x, y, "o", color=style.YELLOW, markeredgecolor="black")
axes[3].imshow(cracklib.predict(model, image).overlay())
titles = (
    "A generated crack",
    "Δ of a channel that selects cracks",
    "What one pixel attends to",
    "The network's mask",
)
for ax, title in zip(axes, titles, strict=True):
    ax.set_title(title, size=13)
    ax.set_axis_off()
figure.savefig(
    Path(__file__).parents[1] / "docs" / "overview.jpg", dpi=120, pil_kwargs={"quality": 88}
)
