# %% [markdown]
# # 04 · Hidden attention
#
# **About 70 minutes.** You need the scan of [lesson 02](02_mamba.ipynb) and the four directions of
# [lesson 03](03_scanning_pictures.ipynb).
#
# A Transformer can show you where it looked. Each token's output is a weighted sum of all tokens,
# and those weights, its **attention**, can be drawn as a map. A scan seems to offer nothing of the
# kind: the past goes into a state and is stirred. Yet the weights are there, and they can be
# recovered exactly.
#
# MixerCSeg is built on two claims about them: that some of a scan's channels are *global* and
# others *local*, and that **the global ones are those with a large Δ**.
#
# In this lesson you will
#
# - derive the hidden weights, and check that they reproduce the scan,
# - see what a pixel on a crack attends to in a trained network,
# - put both claims to the test.

# %% tags=["nbval-ignore-output"]
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import torch
from matplotlib.colors import SymLogNorm

import cracklib
from cracklib import analysis, blocks, course, ops
from cracklib.course.exercises import hidden_attention as exercises
from cracklib.course.windows import crack_window
from cracklib.viz import explorers, style
from cracklib.viz.diagrams import show_diagram

style.use_style()

# %% [markdown]
# ## 1. Unroll the loop
#
# Start from the recurrence $h_t = \bar A_t h_{t-1} + \bar B_t x_t$, with $\bar A_t = e^{A\Delta_t}$
# and $\bar B_t = \Delta_t B_t$ (Eq. 10), and substitute each state into the next:
#
# $$\begin{aligned}
# h_1 &= \bar B_1 x_1 \\
# h_2 &= \bar A_2 \bar B_1 x_1 + \bar B_2 x_2 \\
# h_3 &= \bar A_3 \bar A_2 \bar B_1 x_1 + \bar A_3 \bar B_2 x_2 + \bar B_3 x_3
# \end{aligned}$$
#
# Nothing was stirred after all. Each token has a term of its own: it is written once, and then
# multiplied by the decay of every *later* step (Eq. 7). Read the state out with $C_i$, add the
# shortcut that the paper leaves out, and the output is a weighted sum of the inputs (Eq. 8 and 9):
#
# $$y_i = \sum_{j \le i} \alpha_{ij}\,x_j + D\,x_i$$
#
# We call token $i$ the **query** and token $j$ the **source**. A product of exponentials is the
# exponential of a sum, so the weight is
#
# $$\alpha_{ij} = \sum_{n=1}^{N} \underbrace{C_{ni}\,B_{nj}}_{\text{match}}\;
# \underbrace{e^{A_n (\Delta_{j+1} + \dots + \Delta_i)}}_{\text{survival}}\;
# \underbrace{\Delta_j}_{\text{write}}$$
#
# In the water tanks of lesson 02: how long the source held the tap, how much of that water has not
# yet leaked away, and whether the query reads the tanks that the source filled.

# %%
boxes = {
    "delta": (0, 0, "Δ of the source j\n(l)"),
    "between": (0, 1, "Δ between j and i, A\n(l), (N)"),
    "BC": (0, 2, "B of j, C of i\n(N, l) each"),
    "write": (1.3, 0, "write\n(l)"),
    "survival": (1.3, 1, "survival\n(N, l, l)"),
    "match": (1.3, 2, "match\n(N, l, l)"),
    "alpha": (2.5, 1, "multiply, sum\nover N: α\n(l, l)"),
    "x": (3.6, 0, "x\n(l)"),
    "y": (3.6, 1, "y = α x + D x\n(l)"),
}
paths = "delta write alpha y", "between survival alpha", "BC match alpha", "x y"
show_diagram(boxes, *paths, highlight="alpha")

# %% [markdown]
# That is for one channel; every channel has an α of its own. Here is the formula as it stands, with
# no thought for speed, on four tokens and a single tank. We choose $A$ so that one unit of Δ halves
# the state, and set $B$ and $C$ to 1.


# %%
def hidden_matrix(delta, A, B, C):
    """delta is (l,), A is (N,), and B and C are (N, l)."""
    alpha = torch.zeros(len(delta), len(delta))
    for i in range(len(delta)):
        for j in range(i + 1):
            survival = torch.exp(A * delta[j + 1 : i + 1].sum())
            alpha[i, j] = (C[:, i] * B[:, j] * survival).sum() * delta[j]
    return alpha


halving, ones = torch.tensor([0.5]).log(), torch.ones(1, 4)
hidden_matrix(torch.tensor([1.0, 1.0, 0.0, 2.0]), halving, ones, ones)

# %% [markdown]
# Read down the first column: token 0 is written with weight 1, halved by token 1, left alone by
# token 2, whose Δ is zero, and quartered by token 3. Token 2's own column is empty, because a token
# that takes no time writes nothing.
#
# Now a longer sequence, with a small Δ everywhere except at two tokens, and random $B$ and $C$.
# With one tank, α is simply the product of the three factors, and we can draw them side by side.

# %%
torch.manual_seed(3)
delta, A = torch.full((16,), 0.15), -torch.ones(1)
delta[[4, 11]] = 1.5
B, C, ones = torch.randn(1, 16).sign(), torch.rand(1, 16) / 2 + 0.5, torch.ones(1, 16)
factors = {
    "match": (C.T @ B).tril(),
    "× survival": hidden_matrix(delta, A, ones, ones) / delta,
    "× write": delta.expand(16, 16).tril(),
    "= α": hidden_matrix(delta, A, B, C),
}
figure, axes = plt.subplots(1, 4, figsize=(11, 3), sharey=True)
for ax, (name, matrix) in zip(axes, factors.items(), strict=True):
    shown = ax.imshow(matrix, cmap=style.DIVERGING, vmin=-1.5, vmax=1.5)
    ax.set(title=name, xlabel="source $j$", xticks=[0, 4, 11, 15], yticks=[0, 4, 11, 15])
axes[0].set_ylabel("query $i$")
figure.colorbar(shown, ax=axes, label="value", shrink=0.8)
plt.show()

# %% [markdown]
# Tokens 4 and 11 show up twice. In *write* they are loud columns. In *survival* they are walls:
# little that came before them gets past. **A large Δ makes a token heard, and silences those before
# it.** Keep both halves of that in mind for section 5.
#
# The match is the same product of a query and a key that a Transformer uses, with $C$ as the query
# and $B$ as the key. But there is no softmax. So α can be negative, its rows do not add up to 1,
# and it is no probability.
#
# It is also no approximation. With several tanks and random everything, one matrix product gives
# what the scan gives.

# %%
x, delta, D = torch.randn(30), torch.rand(30), torch.randn(1)
A, B, C = -torch.rand(4), torch.randn(4, 30), torch.randn(4, 30)

by_attention = hidden_matrix(delta, A, B, C) @ x + D * x
by_scan = ops.selective_scan(x[None, None], delta[None, None], A[None], B[None], C[None], D)[0, 0]
torch.testing.assert_close(by_attention, by_scan, atol=1e-4, rtol=1e-4)
print("α·x + D·x equals the scan.")

# %% [markdown]
# ### Exercise 1: all the elapsed times at once (6 minutes)
#
# The double loop is there only for the sum $\Delta_{j+1} + \dots + \Delta_i$, the time that has
# *elapsed* between source and query. Make the whole matrix of those sums without a loop. It is zero
# on and above the diagonal.
#
# <details><summary>Hint</summary>
#
# With `total = delta.cumsum(0)`, the sum is `total[i] - total[j]`. Broadcast a column against a
# row, and `.tril()` keeps the lower triangle.
#
# </details>


# %% tags=["exercise"]
def elapsed_between(delta):
    """delta is (l,). Return (l, l), with the query i as the row and the source j as the column."""
    raise NotImplementedError


exercises.elapsed.check(elapsed_between)

# %%
# exercises.elapsed.show_solution()  # remove the first # to see it

# %% [markdown]
# ## 2. One row is enough
#
# The matrix is hidden for a good reason. The first stage of a 512×512 photo has 16,384 tokens, so α
# would take 1 GiB for each channel of each direction. The scan applies that matrix without ever
# making it, and that is Mamba's whole advantage.
#
# But "what does *this* pixel attend to?" asks for one row, which is no longer than the sequence.
# There is one trap. A difference of two running sums is fine for short sequences. On long ones both
# sums are large, a 32-bit float has only seven digits, and the small difference is lost in their
# rounding. Adding up *backwards from the query* avoids that. Compare both with a 64-bit result.

# %% tags=["nbval-ignore-output"]
delta = torch.rand(16_384)
exact = delta.double().flip(0).cumsum(0)[:1000]  # elapsed since 1, 2, 3, … steps before the last
total = delta.cumsum(0)
ways = {
    "difference of running sums": (total[-1] - total[:-1]).flip(0)[:1000],
    "summed from the query": delta.flip(0).cumsum(0)[:1000],
}
print("relative error, for a source this many steps back:  1       10      100     1000")
for name, elapsed in ways.items():
    error = ((elapsed - exact) / exact).abs()
    print(f"{name:49}", *(f"{error[back - 1]:7.0e}" for back in (1, 10, 100, 1000)))

# %% [markdown]
# The subtraction does most harm to near sources, which are the ones that count most.
#
# ### Exercise 2: the last token's row (10 minutes)
#
# Compute $\alpha_{ij}$ for the last token $i$ and every $j$, without making an $l \times l$ matrix.
# That is all one ever needs: for an earlier query, cut the sequence off there.
#
# <details><summary>Hint</summary>
#
# `v.flip(0).cumsum(0).flip(0)` gives `v[j] + … + v[-1]`. You want that sum to start at `j + 1`, so
# first drop the first Δ and append a zero. The survival is then `(A[:, None] * elapsed).exp()`, of
# shape (N, l), and the query's $C$ is `C[:, -1:]`.
#
# </details>


# %% tags=["exercise"]
def last_attention_row(delta, A, B, C):
    """delta is (l,), A is (N,), and B and C are (N, l). Return (l,)."""
    raise NotImplementedError


exercises.last_row.check(last_attention_row)

# %%
# exercises.last_row.show_solution()

# %% [markdown]
# ## 3. What a crack pixel attends to
#
# The paper's Fig. 1 looks inside a plain VMamba, and so will we. `vmamba-baseline` has one SS2D in
# each of four stages, whose tokens are 4, 8, 16 and 32 pixels wide. To keep things quick, we cut
# tiles of 128×128 from four pictures, and take a crack pixel in one of them as our query.

# %%
pairs = course.examples(course.lesson_dataset(), 8)[::2]
tiles = [crack_window(*pair, side=128) for pair in pairs]
tile, label = tiles[2]
query = min(np.argwhere(label).tolist(), key=lambda pixel: np.hypot(pixel[0] - 64, pixel[1] - 64))

model = cracklib.load_model("vmamba-baseline")
trace = analysis.Trace(model, tile)  # one forward pass, which records every scan's Δ, A, B and C

# %% [markdown]
# Stage 3 has only 64 tokens, few enough for our double loop. First we check that the package's α is
# the one we derived. Then comes the real test. In every stage, direction and channel, rebuild the
# query's output from its row of α, and set it against what the network computed.

# %%
scan = trace.scan(stage=3)
walk = scan.inputs.in_scan_order()
ours = hidden_matrix(walk.step_sizes()[0, 0, 0], walk.A[0, 0], walk.B[0, 0], walk.C[0, 0])
assert (ours - scan.matrix("right", channel=0)).abs().max() < 1e-3 * ours.abs().max()

# %% tags=["nbval-ignore-output"]
figure, (without, whole) = plt.subplots(1, 2, figsize=(7, 2.9), sharex=True, sharey=True)
for stage, marker in zip((4, 3, 2, 1), "x+^o", strict=True):
    scan = trace.scan(stage)
    attention = scan.attention(query)  # .alpha is (4 directions, channels, h, w)
    terms, shortcut = attention.alpha * scan.x, scan.inputs.D * scan.x[..., *attention.token]
    rebuilt = terms.sum((2, 3)) + shortcut
    actual = trace.get("scan output", stage)[..., *attention.token]
    error = ((rebuilt - actual).abs() / (terms.abs().sum((2, 3)) + shortcut.abs() + 1e-4)).max()
    assert error < 1e-3
    print(f"stage {stage}: {actual.numel():4} outputs, largest relative error {error:.0e}")
    for ax, y in ((without, shortcut), (whole, rebuilt)):
        ax.loglog(actual.abs().flatten(), y.abs().flatten(), marker, ms=2, label=f"stage {stage}")
without.set(title="D·x alone", xlabel="|the scan's output|", ylabel="|rebuilt output|")
whole.set(title="α·x + D·x", xlabel="|the scan's output|", xlim=(1e-4, None), ylim=(1e-4, None))
whole.legend(markerscale=3, reverse=True)
plt.show()

# %% [markdown]
# With α, every point lies on the diagonal, up to rounding. The left panel leaves α out: the further
# a point strays there, the more that channel takes from its tanks.
#
# Every entry of a row belongs to a token, and every token has a place in the picture. So a row can
# be folded back into a map. Here is one channel's, in each direction, and their sum as SS2D forms
# it. Red sources are added to the query's output and blue ones subtracted. The colour scale is
# logarithmic on both sides of zero, so that you can see weights a thousandth of the largest.


# %%
def draw_map(ax, pixels, title, largest=None):
    """The photo, or a signed map as a share of its largest weight; the query has a ring."""
    if pixels.ndim == 3:
        shown = ax.imshow(pixels)
    else:
        share = pixels / (largest or pixels.abs().max())
        shown = ax.imshow(share, cmap=style.DIVERGING, norm=SymLogNorm(1e-3, 0.3, -1, 1))
    ax.plot(query[1], query[0], "o", ms=9, mfc="none", mec=style.GREEN, mew=2)
    ax.set(title=title, xlabel="x (pixels)")
    return shown


def add_scale(figure, shown):
    ticks = [-1, -0.1, -0.01, 0, 0.01, 0.1, 1]
    figure.colorbar(shown, ax=figure.axes, ticks=ticks, format="%g", label="α / largest |α|")


# %%
attention = trace.scan(stage=1).attention(query)
channel = int(attention.alpha.abs().sum((0, 2, 3)).argmax())  # the one with the most weight
maps = {name: attention.picture(name, channel) for name in ops.DIRECTIONS}
maps["all four, added"] = sum(maps.values())
largest = max(alpha.abs().max() for alpha in maps.values())

figure, axes = plt.subplots(2, 3, figsize=(6.6, 4.1), sharex=True, sharey=True)
for ax, (name, pixels) in zip(axes.flat, {"photo": tile, **maps}.items(), strict=True):
    shown = draw_map(ax, pixels, name, largest)
    ax.set_ylabel("y (pixels)")
    ax.label_outer()
add_scale(figure, shown)
plt.show()

# %% [markdown]
# A scan that travels *right* has read the rows above the query and the tokens to its left, so that
# is where it can attend. Each direction leaves the rest blank, and only their sum can look all
# round.
#
# Now ask your own questions. Click on the crack and then on plain surface: does the map follow the
# crack, or only the rows and columns through the query? Choose one direction and step through the
# channels. Switch the colours to "linear" to see how much of the weight is really close by.

# %% tags=["nbval-ignore-output"]
explorers.attention(model, tile).set(query=tuple(query))

# %% [markdown]
# ## 4. First claim: local and global channels
#
# To compare hundreds of maps we need one number for each. A map's **reach** is the mean distance
# from the query to its sources, where each source counts by the size of its weight:
#
# $$\text{reach} = \frac{\sum_j |\alpha_{ij}| \cdot \text{distance}(i, j)}{\sum_j |\alpha_{ij}|}$$
#
# ### Exercise 3: reach (5 minutes)
#
# Write it for one map, with distances in tokens and in a straight line. (The package multiplies by
# a token's width, to get pixels.)
#
# <details><summary>Hint</summary>
#
# `torch.arange(h)[:, None] - row` and `torch.arange(w) - column` broadcast to the map's shape.
# Pythagoras does the rest.
#
# </details>


# %% tags=["exercise"]
def reach_of_map(alpha, row, column):
    """alpha is (h, w) and signed; the query is the token (row, column). Return one number."""
    raise NotImplementedError


exercises.reach.check(reach_of_map)

# %%
# exercises.reach.show_solution()

# %% [markdown]
# Here is our version of the paper's Fig. 1. In two stages, we sort the channels by their reach from
# our query, and draw the shortest, the middle and the longest.

# %%
figure, axes = plt.subplots(2, 3, figsize=(7, 4.3), sharex=True, sharey=True)
for stage, row in zip((1, 2), axes, strict=True):
    attention = trace.scan(stage).attention(query)
    weight = attention.alpha.abs().sum((2, 3))
    reach = (attention.reach() * weight).sum(0) / weight.sum(0)  # over all four directions
    ranked = reach.argsort().tolist()
    for ax, channel in zip(row, (ranked[0], ranked[len(ranked) // 2], ranked[-1]), strict=True):
        title = f"channel {channel}: {reach[channel]:.0f} px"
        shown = draw_map(ax, attention.picture(channel=channel), title)
        ax.set_ylabel(f"stage {stage}\ny (pixels)")
        ax.label_outer()
add_scale(figure, shown)
plt.show()

# %% [markdown]
# Channels of one layer do differ. But hand-picked extremes would look like two kinds even if there
# were a smooth range between them, so count them all. From here on, a "channel" is one channel in
# one direction, since each has its own Δ. We average over nine queries in each of our four tiles,
# and note two other numbers that we will need in a moment.

# %%
lattice = [(y, x) for y in (21, 64, 107) for x in (21, 64, 107)]


def survey(network):
    """{stage: {measure: one value for each direction and channel}}."""
    found = {stage: [] for stage in (1, 2, 3, 4)}
    for picture, _ in tiles:
        recorded = analysis.Trace(network, picture)
        for stage, rows in found.items():
            scan = recorded.scan(stage)
            delta = scan.delta.mean((2, 3))
            for pixel in lattice:
                attention = scan.attention(pixel)
                weight = attention.alpha.abs()
                others = weight.sum((2, 3)) - weight[..., *attention.token]
                rows.append(torch.stack([delta, attention.reach(), others]).flatten(1))
    means = {stage: torch.stack(rows).mean(0) for stage, rows in found.items()}
    return {s: dict(zip(("Δ", "reach", "volume"), m, strict=True)) for s, m in means.items()}


# %%
trained = survey(model)
ys, xs = np.indices((128, 128))
even = np.mean([np.hypot(ys - y, xs - x)[:y].mean() for y, x in lattice])  # over the rows above

figure, axes = plt.subplots(1, 4, figsize=(11, 2.6), sharex=True)
for ax, (stage, channels) in zip(axes, trained.items(), strict=True):
    ax.hist(channels["reach"], bins=np.arange(0, 80, 2.5))
    ax.axvline(even, color="black", linestyle="--")
    ax.set(title=f"Stage {stage}", xlabel="reach (pixels)")
axes[0].set_ylabel("channels")
plt.show()

# %% [markdown]
# The dashed line is the reach of a channel that gives the same weight to all that it has read. Two
# kinds of channel would make two humps, one near zero and one near that line. A single heap with a
# tail means that "local" and "global" are the ends of a range, and that any cut through it is a
# choice. The paper reports about as many of each kind in its last layer, and so cuts in the middle.
# Bear in mind that our last stage has only 4×4 tokens on a tile: there, a memory of 16 steps covers
# everything.
#
# ## 5. Second claim: a large Δ means global
#
# Computing α in every forward pass would cost too much, so MixerCSeg sorts its channels by Δ, which
# is already there. The half with the largest Δ is called global (Eq. 14), on the ground that Δ
# decides how much a token influences later ones.
#
# Make a prediction before we measure. In section 1 a large Δ did two things. Take the simplest
# channel, with one tank, $A = -1$, $B = C = 1$ and the same Δ at every token. A source $k$ steps
# back then has the weight $\Delta\,e^{-k\Delta}$.

# %%
back = np.arange(1000)
for step, line in ((0.5, "-"), (0.1, "--"), (0.02, ":")):
    alpha = step * np.exp(-step * back)
    reach = (alpha * back).sum() / alpha.sum()
    plt.semilogy(back, alpha, line, label=f"Δ = {step}: reach {reach:.1f} steps")
plt.gca().set(xlabel="steps back, $k$", ylabel="α (log scale)", xlim=(0, 80), ylim=(1e-4, 1))
plt.legend(loc="upper left", bbox_to_anchor=(1, 1))
plt.show()

# %% [markdown]
# The large Δ starts highest and falls fastest. Its reach is the *shortest*, roughly $1/\Delta$
# steps. On this evidence the paper has the rule backwards.
#
# That does not settle it. A trained channel might pair a large Δ with an $A$ close to zero, or keep
# Δ tiny on the background and huge on the few crack tokens. So we measure. The **rank correlation**
# is +1 if sorting the channels by Δ also sorts them by reach, −1 if it sorts them in reverse, and
# near 0 if it tells us nothing.


# %%
def rank_correlation(first, second):
    ranks = torch.stack([first.argsort().argsort(), second.argsort().argsort()])
    return torch.corrcoef(ranks.float())[0, 1].item()


figure, axes = plt.subplots(1, 4, figsize=(10, 2.8), sharey=True)
for ax, (stage, channels) in zip(axes, trained.items(), strict=True):
    delta, reach = channels["Δ"], channels["reach"]
    large = delta > delta.median()
    ax.semilogx(delta[~large], reach[~large], "o", ms=2.5, label="called local")
    ax.semilogx(delta[large], reach[large], "^", ms=2.5, label="called global")
    title = f"Stage {stage}: {rank_correlation(delta, reach):+.2f}"
    ax.set(title=title, xlabel="mean Δ (log scale)")
axes[0].set_ylabel("reach (pixels)")
figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=2, markerscale=3)
plt.show()

# %% [markdown]
# The titles give the correlation. The paper's rule needs clouds that rise to the right, with the
# triangles on top. A cloud that falls says that the channels called global are the near-sighted
# ones.
#
# ### Exercise 4: how often is the rule right? (5 minutes)
#
# Of the half of the channels with the largest Δ, what share is also in the half with the longest
# reach? A perfect rule scores 1, and tossing a coin 0.5. When it passes, try it on
# `trained[1]["Δ"]` and `trained[1]["reach"]`.
#
# <details><summary>Hint</summary>
#
# `delta.topk(half).indices` lists a half, and `torch.isin` tells which of one list are in another.
#
# </details>


# %% tags=["exercise"]
def share_truly_global(delta, reach):
    """Both are (channels,), an even number of them. Return a number from 0 to 1."""
    raise NotImplementedError


exercises.truly_global.check(share_truly_global)

# %%
# exercises.truly_global.show_solution()

# %% [markdown]
# Before passing judgement we owe the paper two checks. Perhaps by "global" it means *loud* and not
# *far*: reach divides by the total weight, and so cannot see that a large Δ writes more. The survey
# therefore also kept each channel's **volume**, the sum of $|\alpha|$ over all sources but the
# query itself. And perhaps what we see owes nothing to training, so we also survey an untrained
# network.

# %% tags=["nbval-ignore-output"]
torch.manual_seed(0)
untrained = survey(type(model)(model.config))

figure, axes = plt.subplots(1, 2, figsize=(10, 3), sharey=True)
for ax, measure in zip(axes, ("reach", "volume"), strict=True):
    for name, stages, shift in (("trained", trained, -0.2), ("untrained", untrained, 0.2)):
        values = [rank_correlation(found["Δ"], found[measure]) for found in stages.values()]
        ax.bar_label(ax.bar(np.arange(1, 5) + shift, values, 0.4, label=name), fmt="%+.2f", size=8)
    ax.axhline(0, color="black", lw=0.8)
    ax.set(title=f"Δ against {measure}", xlabel="stage", xticks=range(1, 5), ylim=(-1.2, 1.2))
axes[0].set_ylabel("rank correlation")
axes[0].legend()
plt.show()

for measure, word in (("reach", "further"), ("volume", "more loudly")):
    agreeing = [
        s for s, found in trained.items() if rank_correlation(found["Δ"], found[measure]) > 0
    ]
    print(f"Trained channels with a larger Δ attend {word} in {len(agreeing)} of 4 stages.")

# %% [markdown]
# Bars above zero are on the paper's side. If the left ones point down and the right ones up, then a
# large Δ picks out channels that are *loud and near*, as our one-tank channel predicted.
#
# Where the trained and untrained bars are alike, the relation comes from the formula and from how
# Mamba starts: every channel with the same $A$, and Δ spread over a factor of a hundred. Training
# would have to work against that start to reverse it.
#
# Be careful about what this shows. It is one small network, from one seed, on four small tiles.
# And it tests the paper's *explanation*, not its network. MixerCSeg gives self-attention to the
# channels with a large Δ. If those are the near-sighted ones, they may be just the ones that need
# it. Only training with the rule reversed can tell, and [lesson 12](12_ablations.ipynb) does that.
#
# ## 6. What α does not show
#
# α is exact, but about a small thing: one scan, with its Δ, $B$ and $C$ held fixed. A pixel can
# also matter by *changing* those, as a wall that silences others. It can act through the
# convolutions, the norms and the other stages. The **effective receptive field** counts all routes:
# it is the gradient of the query's final logit with respect to each pixel of the photo.

# %%
views = {
    "mean |α| of stage 1": trace.scan(1).attention(query).alpha.abs().mean(1).sum(0),
    "effective receptive field": analysis.receptive_field(model, tile, query),
}
figure, axes = plt.subplots(1, 3, figsize=(8, 2.6), sharey=True)
draw_map(axes[0], tile, "photo")
for ax, (title, size) in zip(axes[1:], views.items(), strict=True):
    shown = ax.imshow(size / size.max(), norm="log", vmin=1e-4, extent=(-0.5, 127.5, 127.5, -0.5))
    ax.set(title=title, xlabel="x (pixels)")
axes[0].set_ylabel("y (pixels)")
figure.colorbar(shown, ax=axes, label="share of the largest value")
plt.show()

# %% [markdown]
# The two maps answer different questions. Use α to learn what a scan does, and do not offer it as
# the reason for a prediction.
#
# ### Exercise 5: a network that runs on attention (12 minutes)
#
# If α is the scan, the network should work with no recurrence at all. Write one channel's output as
# $\alpha x + D x$, with the whole matrix. Having the matrix also lets you do what a scan cannot:
# cut the past off sharply. Keep $\alpha_{ij}$ only where $0 \le i - j <$ `window`.
#
# <details><summary>Hint</summary>
#
# With exercise 1, the survival is `(A[:, None, None] * elapsed).exp()`, of shape (N, l, l).
# Multiply by `C[:, :, None]` and `B[:, None, :]`, sum over N, and multiply by `delta`. Then
# `.tril()` removes the future, and `.triu(1 - window)` the distant past.
#
# </details>
#
# `install` calls your function for every channel of every scan, nearly two thousand times, so use
# no Python loop over the tokens. Stage 1's matrices have a million entries each, so the cell takes
# a few seconds.


# %%
def install(network, attend, window=10_000):
    def forward(inputs):
        walk = inputs.in_scan_order()
        x, delta, B, C = walk.u[0], walk.step_sizes()[0], walk.B[0], walk.C[0]
        y = torch.empty(x.shape)
        for k, d in np.ndindex(x.shape[:2]):  # direction and channel
            y[k, d] = attend(x[k, d], delta[k, d], walk.A[k, d], B[k], C[k], walk.D[k, d], window)
        return inputs.restore_order(y[None])

    for module in network.modules():
        if isinstance(module, blocks.Scan):
            module.forward = forward


# %% tags=["exercise"]
def attend_within(x, delta, A, B, C, D, window):
    """x and delta are (l,), A is (N,), B and C are (N, l), and D is one number. Return (l,)."""
    raise NotImplementedError


course.try_in_network(exercises.within, attend_within, install, model, tile)

# %%
# exercises.within.show_solution()

# %% [markdown]
# With a window longer than the sequence, the masks agree. Now shrink it to 1, so that every token
# attends to itself alone and no scan remembers anything.

# %%
course.try_in_network(exercises.within, attend_within, partial(install, window=1), model, tile)

# %% [markdown]
# The last panel shows the pixels whose verdict hangs on the scans' memory, for better or worse. If
# they are few, the convolutions found this crack by themselves. If they are many, try windows of 4
# and 16, to see how much past it takes to get the mask back. Either way we have tampered with a
# finished network, which is not the same as training one that never had a memory.
#
# ## Recap
#
# - A scan's output is exactly $\alpha x + D x$. Each weight is a match, times a survival, times a
#   write. It is signed, causal, and different in every channel.
# - The matrix is too large to make, but one row is cheap. Add up Δ backwards from the query.
# - Reach says how far a channel looks. Look at all channels before you believe in two kinds.
# - A large Δ writes more *and* forgets faster. Other things being equal it shortens the reach, so
#   "large Δ is global" is a rule to test, and you now have the means.
# - α describes one scan. It does not explain a prediction.
#
# [Lesson 08](08_transmixer.ipynb) builds MixerCSeg's block on this split. Before that, we turn to
# the other paper, and to [the fine detail that a scan misses](05_wavelets.ipynb).
