# %% [markdown]
# # 05 · The wavelet branch
#
# **About 60 minutes,** with four exercises. You need [SS2D](../docs/glossary.md#ss2d) from [lesson
# 03](03_scanning_pictures.ipynb), and nothing about wavelets.
#
# A [scan](../docs/glossary.md#scan) is cheap, but not so cheap that we can run it on every pixel.
# Both networks of this course shrink the picture four times before the first scan, and thirty-two
# times before the last. A crack may be two pixels wide. The answer of HFR-Mamba (*High-Frequency
# Refined Mamba*) is to write down what each shrinking throws away, and to hand those notes to the
# scan.
#
# In this lesson you will
#
# - invent the Haar [wavelet transform](../docs/glossary.md#wavelet-transform), and check it against
#   PyWavelets,
# - find the crack that it cannot see,
# - build the wavelet branch and the RVSS block that it feeds,
# - find out what the paper's mixing weight ψ does, and what it does not.
#
# **We found no released code for HFR-Mamba,** and the paper leaves a good deal open. Wherever we
# had to choose, the text says **our reading**. The trained network is `hfr-mamba-tiny`, our
# laptop-sized version, so what you measure here is about that network and not the authors'.

# %% tags=["nbval-ignore-output"]
import copy

import matplotlib.pyplot as plt
import numpy as np
import pywt
import torch
import torch.nn.functional as F

import cracklib
from cracklib import course, metrics
from cracklib.course.exercises import wavelets as exercises
from cracklib.course.windows import crack_window
from cracklib.viz import explorers, style
from cracklib.viz.diagrams import show_diagram

torch.set_grad_enabled(False)  # off, except where a cell asks for gradients
cracklib.runtime.tune_process()
style.use_style()

# %% [markdown]
# ## 1. What shrinking costs
#
# Take a window on a crack, and shrink it the simplest way, by averaging blocks of pixels.

# %%
data = course.lesson_dataset()
pairs = [crack_window(*pair, 128) for pair in course.examples(data, 8)]
image, label = pairs[4]
grey = torch.tensor(image).float().mean(2) / 255


def show_row(maps, **options):
    """A row of {title: map}, each stretched over the 128×128 window, on one colour scale."""
    options = {"vmin": 0, "vmax": max(m.max() for m in maps.values())} | options
    figure, axes = plt.subplots(1, len(maps), figsize=(10, 2.7), sharey=True)
    for ax, (title, values) in zip(axes, maps.items(), strict=True):
        shown = ax.imshow(values, extent=(0, 128, 128, 0), **options)
        ax.set(title=title, xlabel="x (pixels)")
    axes[0].set_ylabel("y (pixels)")
    figure.colorbar(shown, ax=axes, shrink=0.8)
    plt.show()


# %%
shrunk = {f"{k}×{k} blocks": F.avg_pool2d(grey[None], k)[0] for k in (4, 8, 32)}
show_row({"the photo": grey} | shrunk, cmap="gray")

# %% [markdown]
# A crack one pixel wide fills a quarter of a 4×4 block, so it keeps a quarter of its contrast. In a
# 32×32 block it keeps 3%. Worse, an average cannot say *why* a block is a little dark: a sharp line
# and a soft stain give the same number. The network shrinks with learned convolutions, which can do
# better than an average, but nothing obliges them to.
#
# ## 2. Keep the difference too
#
# If I tell you the sum of two numbers, you have lost something. If I also tell you their
# difference, you have lost nothing. That is the whole **Haar transform**. Cut a row into pairs
# $(a, b)$, and replace each pair with
#
# $$\text{low} = \frac{a + b}{\sqrt 2}, \qquad \text{detail} = \frac{a - b}{\sqrt 2}.$$
#
# Try it on eight pixels, leaving out the $\sqrt 2$: a bright wall, a crack in the fourth place, and
# a shadow at the end.

# %%
row = torch.tensor([8.0, 8, 8, 2, 8, 8, 5, 5])
a, b = row[0::2], row[1::2]
print("sums:       ", (a + b).tolist())
print("differences:", (a - b).tolist())

# %% [markdown]
# The crack's pair and the shadow's pair have the same sum, 10. Only the difference tells them
# apart, and it is zero everywhere else. The sums change slowly and are called the **low
# frequencies**; the differences react to quick changes and are the **high frequencies** of the
# paper's title. Dividing by $\sqrt 2$ keeps the sum of squares as it was, so the transform makes
# nothing louder or quieter.
#
# For a picture, do this along the rows and then down the columns. A 2×2 block with $a, b$ on top
# and $c, d$ below turns into four numbers, each a sum with its own pattern of signs. The two
# divisions by $\sqrt 2$ make one division by 2.


# %%
def haar(x):
    """(..., h, w) → four bands of (..., h/2, w/2)."""
    a, b = x[..., 0::2, 0::2], x[..., 0::2, 1::2]
    c, d = x[..., 1::2, 0::2], x[..., 1::2, 1::2]
    low = (a + b + c + d) / 2
    horizontal = (a + b - c - d) / 2  # top minus bottom
    vertical = (a - b + c - d) / 2  # left minus right
    diagonal = (a - b - c + d) / 2
    return low, (horizontal, vertical, diagonal)


# %%
NAMES = ("low", "horizontal", "vertical", "diagonal")
low, details = haar(torch.eye(4).view(4, 2, 2))  # four blocks, each with one pixel lit
_, axes = plt.subplots(1, 4, figsize=(8, 2.3), sharey=True)
for ax, name, band in zip(axes, NAMES, (low, *details), strict=True):
    ax.imshow(band.view(2, 2), style.DIVERGING, vmin=-1, vmax=1)
    for i, weight in enumerate(band.flatten()):
        ax.text(i % 2, i // 2, f"{'+' if weight > 0 else '−'}{'abcd'[i]}/2", ha="center")
    ax.set(title=name, xticks=[0, 1], yticks=[0, 1], xlabel="column")
axes[0].set_ylabel("row")
plt.show()

# %% [markdown]
# So this **discrete wavelet transform** (DWT) is a convolution with four fixed 2×2 kernels and a
# [stride](../docs/glossary.md#stride) of 2. Each output is called a **band**. A band is named after
# the edges that it *finds*: top minus bottom finds horizontal ones. Libraries differ on names and
# signs, so check ours against PyWavelets, and against the operator that the network uses.

# %%
low, details = haar(grey)
torch.testing.assert_close((low, details), cracklib.ops.dwt2(grey))
their_low, their_details = pywt.dwt2(grey.numpy(), "haar")
np.testing.assert_allclose(torch.stack([low, *details]), [their_low, *their_details], atol=1e-5)
print("Our four bands are PyWavelets' and the package's.")

# %%
top = torch.stack(details).abs().quantile(0.995)
bands = dict(zip(NAMES[1:], details, strict=True))
show_row(bands, cmap=style.DIVERGING, vmin=-top, vmax=top)

# %% [markdown]
# These are the three detail bands of our window; the low band is just the photo at half the size.
# Shading and brightness are gone. Follow the crack, and see it show most in the first band where it
# runs across, and in the second where it runs down. It comes in both colours, since one rim goes
# from light to dark and the other from dark to light. The speckle around it is the surface's grain,
# which is high frequency too.
#
# ### Exercise 1: nothing was lost (7 minutes)
#
# Prove it by rebuilding the picture from its four bands.
#
# <details><summary>Hint</summary>
#
# Add the four formulas in `haar`: $b$, $c$ and $d$ cancel, and $2a$ is left. For each other pixel,
# give every band the sign that the pixel has in that band's pattern. Make an empty picture and fill
# `picture[0::2, 0::2]` and its three neighbours.
#
# </details>


# %% tags=["exercise"]
def undo_haar(low, horizontal, vertical, diagonal):
    """Four bands of (h, w). Return the picture, (2h, 2w)."""
    raise NotImplementedError


exercises.undo.check(undo_haar)

# %%
# exercises.undo.show_solution()  # remove the first # to see it

# %% [markdown]
# ## 3. Again, and again
#
# The low band is a picture, so it can be transformed in its turn. Each round is a **level**, with
# half the size of the last and detail twice as coarse. The low band holds *twice* each block's
# mean, so we halve it before going on. Otherwise level 5 would come out sixteen times louder than
# level 1.


# %%
def cascade(x, levels=5):
    """{level: its three detail bands}."""
    found = {}
    for level in range(1, levels + 1):
        low, found[level] = haar(x)
        x = low / 2
    return found


def strength(details):
    """All three bands as one map: the root of their summed squares."""
    return torch.stack(details).norm(dim=0)


show_row({f"level {n}": strength(bands) for n, bands in cascade(grey, 4).items()})

# %% [markdown]
# Is detail a good sign of a crack? We have labels, so we can ask. At each level, divide the mean
# strength of the blocks that the crack touches by that of the blocks that it does not. A ratio of 1
# would mean that the level knows nothing about cracks.

# %%
ratios = np.zeros((len(pairs), 5))
for i, (photo, mask) in enumerate(pairs):
    for level, bands in cascade(torch.tensor(photo).float().mean(2)).items():
        touched = F.max_pool2d(torch.tensor(mask)[None].float(), 2**level)[0] > 0
        ratios[i, level - 1] = strength(bands)[touched].mean() / strength(bands)[~touched].mean()

lines = plt.plot(range(1, 6), ratios.T, color=style.GREY, alpha=0.5)
lines += plt.plot(range(1, 6), np.nanmedian(ratios, axis=0), "o-", color=style.BLUE, linewidth=3)
plt.axhline(1, color="black", linestyle=":")
plt.gca().set(xlabel="level", ylabel="strength on the crack ÷ off it", xticks=range(1, 6))
plt.legend(lines[-2:], ["one picture", "median"], loc="upper left", bbox_to_anchor=(1, 1))
plt.show()
assert np.nanmedian(ratios, axis=0).argmax() > 0  # level 1 is not the best

# %% [markdown]
# You might expect level 1 to win, but the median peaks at a coarser level, because the finest is
# full of grain. Averaging wears the grain down faster than it wears down the crack, though in large
# blocks stains and shadows begin to count too. The best level depends on the picture, which is a
# good reason to use several. And even a ratio of 5 is only a hint, far from a mask.
#
# ### The crack that Haar cannot see
#
# In the maps above the crack is strong in one place and weak in the next. Part of that is the
# transform's doing. Draw a perfect crack two pixels wide, and slide it across the picture one pixel
# at a time.

# %%
response = torch.zeros(16, 3)
for left in range(16):
    wall = torch.ones(32, 32)
    wall[:, left : left + 2] = 0
    response[left] = torch.stack([strength(bands).max() for bands in cascade(wall, 3).values()])

_, axes = plt.subplots(1, 3, figsize=(10, 2.4), sharey=True)
for level, ax in enumerate(axes, 1):
    ax.stem(response[:, level - 1], basefmt=" ")
    ax.set(title=f"level {level}", xlabel="the crack's left column", xticks=range(0, 16, 2))
axes[0].set_ylabel("largest strength")
plt.show()

# %% [markdown]
# At every other position, level 1 sees *nothing*. The crack fills its blocks exactly, each block is
# uniform, and all differences are zero. The information is not lost: it went into the low band, and
# level 2 finds it. But each level has blind spots of its own, and moving the camera by one pixel
# changes which level gets the news.
#
# ### Exercise 2: a detector with no blind spot (6 minutes)
#
# The culprit is the stride. Compute level 1's strength for *every* 2×2 block, overlapping ones
# included. (The network does not: it needs the stride, to make maps as small as its own.)
#
# <details><summary>Hint</summary>
#
# Only the slices change. The top left pixels of all blocks are `x[:-1, :-1]`, and the top right
# ones are `x[:-1, 1:]`.
#
# </details>


# %% tags=["exercise"]
def sliding_detail(x):
    """x is (h, w). Return the strength of the three detail bands, (h - 1, w - 1)."""
    raise NotImplementedError


exercises.sliding.check(sliding_detail)

# %%
# exercises.sliding.show_solution()

# %% [markdown]
# ## 4. The branch
#
# The network has four **[stages](../docs/glossary.md#stage)**, which work at 1/4, 1/8, 1/16 and
# 1/32 of the picture's size. Those are the sizes of levels 2 to 5. Each stage gets one map from the
# wavelet branch, by the paper's Eq. 1:
#
# $$X^f = \text{Conv}(\text{Merge}(\text{DWT}(X)))$$
#
# The paper says that the convolution is 3×3, that the first stage takes two transforms in a row and
# each later stage one more, and that only high frequencies are passed to the scan. It does not name
# the wavelet, say which band is transformed again, or define Merge. **Our reading:** Haar; the low
# band, halved; and Merge stacks the three detail bands as [channels](../docs/glossary.md#channel).
# Three bands of three colours make nine.

# %%
model = cracklib.load_model("hfr-mamba-tiny")
boxes = {"x": (0, 0, "picture\n3 × 128²"), "1": (1, 0, "DWT, level 1\nlow: 3 × 64²")}
boxes["unused"] = (1, 1, "details\nnot used")
for n, conv in enumerate(model.wavelet_branch.convs, 2):
    side = 128 // 2**n
    boxes[f"{n}"] = (n, 0, f"DWT, level {n}\nlow: 3 × {side}²")
    boxes[f"m{n}"] = (n, 1, f"Merge details\n9 × {side}²")
    boxes[f"c{n}"] = (n, 2, f"3×3, to stage {n - 1}\n{conv.out_channels} × {side}²")
paths = [f"{n} m{n} c{n}" for n in range(2, 6)]
show_diagram(boxes, "x 1 2 3 4 5", "1 unused", *paths, highlight="c2 c3 c4 c5")

# %% [markdown]
# Notice the price of this reading: the details of level 1, the finest of all, go nowhere. The
# authors may have kept them, by transforming all four bands again; the text allows both.
#
# The four convolutions are the branch's only weights. Borrow them from the trained network, and the
# rest is code that we already have. The network first moves its pixels from 0…1 to −2…2, so we do
# the same.


# %%
def wavelet_branch(x, convs):
    levels = cascade(x)
    return [conv(torch.cat(levels[n], dim=1)) for n, conv in enumerate(convs, 2)]


x = (torch.tensor(image).permute(2, 0, 1)[None] / 255 - 0.5) * 4
highs = wavelet_branch(x, model.wavelet_branch.convs)
torch.testing.assert_close(highs, model.wavelet_branch(x), atol=1e-4, rtol=1e-4)
print("Equal to the package's branch:", [tuple(high.shape[1:]) for high in highs])

# %% [markdown]
# There is no ReLU anywhere in it. Sums and differences followed by a convolution are still linear,
# so stage 1's whole branch is *one* convolution of the picture, with a 12×12 kernel and a stride of
# four. We can see that kernel: light one pixel at a time, and note how the middle output moves.

# %%
dots = torch.eye(144).view(144, 1, 12, 12).expand(-1, 3, -1, -1)
conv = model.wavelet_branch.convs[0]
kernels = F.conv2d(torch.cat(cascade(dots, 2)[2], dim=1), conv.weight).view(12, 12, -1)

figure, axes = plt.subplots(1, 6, figsize=(10, 2.1), sharey=True)
top = kernels.abs().max()
for ax, channel in zip(axes, kernels.norm(dim=(0, 1)).topk(6).indices, strict=True):
    shown = ax.imshow(kernels[..., channel], style.DIVERGING, vmin=-top, vmax=top)
    ax.set(title=f"channel {channel}", xlabel="x (pixels)")
    for edge in (3.5, 7.5):
        ax.plot([edge, edge], [-0.5, 11.5], "k", [-0.5, 11.5], [edge, edge], "k", linewidth=1)
axes[0].set_ylabel("y (pixels)")
figure.colorbar(shown, ax=axes, shrink=0.8, label="weight")
plt.show()

# %% [markdown]
# These are the six strongest channels, with the three colours added. Each is built of 2×2 squares,
# because level 1's details were dropped, and each of its nine 4×4 blocks adds up to zero, because
# the low band was. So the wavelet gives the network nothing that a convolution could not learn.
# What it gives is a *restriction*: here is a short path into every stage that cannot carry
# brightness, only change.
#
# ## 5. Into the scan
#
# Eq. 2 says that each stage shrinks its input and passes it, with the branch's map, through a
# *Refined Visual State Space* block:
#
# $$X^s = \text{RVSS}(\text{Down}(X),\ X^f)$$
#
# RVSS consists of [layer normalisation](../docs/glossary.md#norm), a feed-forward network, and
# **HF-SS2D**, which is SS2D with the high frequencies fused in. The fusion is a weighted sum that
# gives them the weight ψ = 0.6. The text does not say *where* in SS2D it happens. **Our reading:**
# just before the scan,
#
# $$u = \psi \cdot \text{high} + (1 - \psi) \cdot \text{spatial}.$$
#
# Δ, B and C are computed from $u$. In this place, then, an edge can do more than be remembered: it
# can tell the scan when to remember.

# %%
boxes = {
    "x": (0, 1, "Down(X)\n32 × 32²"),
    "norm": (1, 1, "LayerNorm"),
    "spatial": (2, 1, "1×1, 3×3, SiLU\nspatial: 32 × 32²"),
    "high": (3, 0, "wavelet branch\nhigh: 32 × 32²"),
    "u": (3, 1, "blend by ψ\nu: 32 × 32²"),
    "scan": (4, 1, "four scans, added\nLayerNorm"),
    "gate": (2, 2, "1×1, SiLU\ngate: 32 × 32²"),
    "out": (4, 2, "× gate, 1×1\n32 × 32²"),
    "add": (4, 3, "+"),
    "same": (0, 3, "unchanged"),
    "mlp": (5, 3, "+ feed-forward\n32 × 32²"),
}
paths = "x norm spatial u scan out add mlp", "high u", "norm gate out", "x same add"
show_diagram(boxes, *paths, highlight="high u")

# %% [markdown]
# The shapes are stage 1's, as channels × [tokens](../docs/glossary.md#token); a **token** is one
# position of a shrunken map. Everything blue is a plain VMamba block, whose last box normalises,
# applies two 1×1 convolutions with a GELU between them, and adds the result. Build it with the
# trained layers, first up to the blend.

# %%
block = model.stages[0][0]
mixer, psi = block.mixer, block.mixer.psi

tokens = model.downsampling[0](x)
normed = block.mixer_norm(tokens)
spatial = F.silu(mixer.conv(mixer.in_proj(normed)))
u = psi * highs[0] + (1 - psi) * spatial

# %% [markdown]
# Then scan in four directions, add the four results, gate them, and make the two
# [residual](../docs/glossary.md#residual) sums.

# %%
scanned = mixer.scan(mixer.selection(u))  # (batch, 4 directions, channels, tokens)
y = scanned.sum(1).unflatten(-1, u.shape[2:])
mixed = tokens + mixer.out_proj(mixer.norm(y) * F.silu(mixer.gate_proj(normed)))
ours = mixed + block.mlp(block.mlp_norm(mixed))

torch.testing.assert_close(ours, block(tokens, highs[0]), atol=1e-3, rtol=1e-3)
print("Equal to the package's RVSS block:", tuple(ours.shape))

# %% [markdown]
# ### Exercise 3: the paper's three fusions (3 minutes)
#
# The paper's Table 6 tries the weighted sum against plain addition and plain multiplication. Write
# all three. Then think about the middle of a wide, black crack, where all the detail bands are
# zero. Which fusion could hide it from the scan?
#
# <details><summary>Hint</summary>
#
# All three work element by element, and only one uses ψ. Where there is no detail, `high` is just
# the convolution's bias. A sum still lets `spatial` through; a product with a small bias wipes it
# out.
#
# </details>


# %% tags=["exercise"]
def fuse_branches(spatial, high, fusion, psi):
    """Two maps of one shape. `fusion` is "weighted", "add" or "multiply"."""
    raise NotImplementedError


exercises.fuse.check(fuse_branches)

# %%
# exercises.fuse.show_solution()

# %% [markdown]
# ## 6. What ψ does
#
# It is tempting to read ψ = 0.6 as "the scan gets 60% wavelet". Look at the two terms in the
# trained network. We take away each channel's mean, since a constant says nothing about where the
# crack is, and show the root mean square over the channels.

# %% tags=["nbval-ignore-output"]
terms = {"(1 − ψ) · spatial": (1 - psi) * spatial, "ψ · high": psi * highs[0], "their sum, u": u}
varying = {name: term[0] - term[0].mean((1, 2), keepdim=True) for name, term in terms.items()}
show_row({name: term.square().mean(0).sqrt() for name, term in varying.items()})

of_spatial, of_high, _ = (term.norm() for term in varying.values())
print(f"ψ = {psi}. The wavelet term's measured share: {of_high / (of_high + of_spatial):.0%}")
assert of_high > 2 * of_spatial

# %% [markdown]
# The wavelet term supplies over two thirds of what varies, not 60%. Nothing ties that
# share to ψ, because both terms come out of learned layers that can be as loud as they like.
# We can go further. Here is a network with ψ = 0.2 that computes *the same function* as ours.
#
# The new ψ makes the spatial term $k$ times larger. Rescale the branch's convolution to match, and
# all of $u$ is $k$ times larger. Divide the layer that makes Δ, B and C by $k$, and they are as
# before. The scan's output is then $k$ times larger, which the LayerNorm after it removes.

# %%
twin, new_psi = copy.deepcopy(model), 0.2
k = (1 - new_psi) / (1 - psi)
for conv, blocks in zip(twin.wavelet_branch.convs, twin.stages, strict=True):
    for weights in conv.parameters():
        weights *= k * psi / new_psi
    for each in blocks:
        each.mixer.psi = new_psi
        each.mixer.selection.x_proj.weight /= k
        each.mixer.norm.eps *= k**2  # the small number that keeps it from dividing by zero

torch.testing.assert_close(twin.segment(x)[0], model.segment(x)[0], atol=1e-2, rtol=1e-3)
print(f"ψ = {new_psi} and ψ = {psi} give the same logits.")

# %% [markdown]
# So in our reading, any ψ strictly between 0 and 1 can express the same networks. It sets how loud
# each branch is when training *starts*, and how fast each one learns. That may well matter, and the
# paper reports that 0.6 trained best, but it is no measure of how much cracks depend on high
# frequencies.
#
# Changing ψ *without* adjusting the weights asks something else: does this trained network lean on
# the branch? At ψ = 0 the scan hears nothing from the wavelets, and at ψ = 1 nothing else. As a
# cleaner test, we also keep ψ and feed the branch a blank picture.


# %% tags=["nbval-ignore-output"]
def f1(network):
    found = [(cracklib.predict(network, photo).probability, mask) for photo, mask in pairs]
    return metrics.strict_scores(found, shape_scores=False)["f1"]


turned, dial, scores = copy.deepcopy(model), np.linspace(0, 1, 6), []
for value in dial:
    for blocks in turned.stages:
        for each in blocks:
            each.mixer.psi = float(value)
    scores.append(f1(turned))

deaf = copy.deepcopy(model)
deaf.wavelet_branch.register_forward_pre_hook(lambda _, inputs: torch.zeros_like(inputs[0]))
blank = f1(deaf)
trained = f1(model)
assert np.ptp(scores[2:]) < 0.05
assert abs(trained - blank) < 0.08
print(f"F1 as trained: {trained:.3f}. With a blank picture in the branch: {blank:.3f}.")

# %%
plt.plot(dial, scores, "o-", label="ψ changed after training")
plt.plot(psi, blank, "X", markersize=10, label="blank picture in the branch")
plt.axvline(psi, color="black", linestyle=":", label="the ψ of training")
plt.gca().set(xlabel="ψ", ylabel=f"F1 on {len(pairs)} windows", ylim=(0, 1))
plt.legend(loc="upper left", bbox_to_anchor=(1, 1))
plt.show()

# %% [markdown]
# The curve is flat from ψ = 0.4 to 1, so the scan does not miss its spatial input. The cross shows
# the network without its wavelets, and its F1 moves by only a few hundredths. Loud as the branch is
# inside the scan, the residual path around the scan is enough to find most of a crack. Even a large
# fall would not have shown that the network is *better* for having the branch, since one trained
# without it would have learned to manage.
# [Lesson 07](07_hfr_mamba.ipynb) meets such a network.
#
# ## 7. Other wavelets
#
# Haar is the shortest of a large family. The others replace the pair with longer filters that
# overlap their neighbours, so their detail bands ignore ramps as well as constants, and an edge is
# spread over more outputs. Compare `haar` with `db4` at level 2, then find the level at which the
# crack stands out best. The ψ panel only illustrates the blend: no network runs here.

# %% tags=["nbval-ignore-output"]
explorers.wavelet(image)

# %% [markdown]
# ### Exercise 4: your wavelets in the trained network (10 minutes)
#
# With Haar, the cascade is not needed. A halved low band is a block average, and an average of
# averages is an average over a larger block. Use that to jump straight to any level, and return
# Merge's nine channels: the horizontal band's three colours, then the vertical band's, then the
# diagonal's.
#
# <details><summary>Hint</summary>
#
# Level 3 is one Haar step on the picture averaged over 4×4 blocks. `F.avg_pool2d(images, n)`
# averages n×n blocks, and you may call `haar`.
#
# </details>


# %% tags=["exercise"]
def merged_details(images, level):
    """images is (b, 3, H, W), in multiples of 32. Return (b, 9, H / 2**level, W / 2**level)."""
    raise NotImplementedError


exercises.merged.check(merged_details)

# %%
# exercises.merged.show_solution()

# %% [markdown]
# The next cell takes the package's transform out of the network and puts yours in. Once the masks
# agree, break yours on purpose: swap two bands, or flip a sign, and see how much the mask cares.


# %% tags=["nbval-ignore-output"]
def install(network, details):
    convs = list(enumerate(network.wavelet_branch.convs, 2))
    network.wavelet_branch.forward = lambda x: [conv(details(x, n)) for n, conv in convs]


course.try_in_network(exercises.merged, merged_details, install, model, image)

# %% [markdown]
# ## 8. The paper's, and ours
#
# | Point | The paper's text | Our reading |
# |---|---|---|
# | The wavelet | not named | Haar |
# | What is transformed again | not said | the low band, halved |
# | Merge | fuses the high frequencies | stacks three bands as nine channels |
# | Where the branches meet | inside HF-SS2D | before the scan, and before Δ, B and C |
# | ψ | 0.6, for the high frequencies | the same, with 1 − ψ for the rest |
# | Down(X) | printed with 3 channels | as wide as the stage, so that the two can be added |
#
# The single 12×12 kernel and the network with another ψ both follow from the last column. With a
# ReLU after the branch's convolution, for one, the first would no longer hold.
#
# ## Recap
#
# - The Haar transform shrinks a picture and loses nothing, by keeping three differences beside each
#   block's sum. Repeating it on the low band gives detail at every stage's size.
# - Detail marks change of any kind, grain included, and depends on where the crack falls on the
#   grid.
# - The branch is a linear path from the picture into each scan, which cannot carry brightness.
# - RVSS is a VMamba block whose scan reads a blend of two branches. The learned weights, and not ψ
#   alone, decide how much of each.
#
# Next, [a convolution that bends](06_snakes.ipynb).

# %% [markdown]
# ## Sources and further reading
#
# The branch and RVSS are from [the HFR-Mamba paper](../docs/references.md), and the
# block around them is from [VMamba](https://arxiv.org/abs/2401.10166).
#
# - [Mallat](https://doi.org/10.1109/34.192463) gives the theory of the cascade, for wavelets of any
#   length.
# - [Zhang](https://arxiv.org/abs/1904.11486) shows that strides make ordinary networks sensitive to
#   a small shift too, and what to do about it.
#
# [The references](../docs/references.md) give the full titles.
