# %% [markdown]
# # 04 · Hidden attention
#
# **About 70 minutes.** You need the [scan](../docs/glossary.md#scan) of [lesson 02](02_mamba.ipynb)
# and the four directions of [lesson 03](03_scanning_pictures.ipynb).
#
# A Transformer can show you where it looked. Each [token](../docs/glossary.md#token)'s output is a
# weighted sum of all tokens, and those weights, its **attention**, can be drawn as a map. A scan
# seems to offer nothing of the kind: the past goes into a [state](../docs/glossary.md#state) and is
# stirred. Yet the weights are there, and they can be recovered exactly.
#
# MixerCSeg is built on two claims about them: that some of a scan's
# [channels](../docs/glossary.md#channel) are *global* and others *local*, and that **the global
# ones are those with a large Δ**. That is the second of the tour's three questions.
#
# In this lesson you will
#
# - derive the hidden weights, and check that they reproduce the scan,
# - use them to find out how lesson 03's network solved its puzzle,
# - put both claims to the test in a crack network,
# - see how close this brings us to Mamba-2 and to linear attention.

# %% tags=["nbval-ignore-output"]
import matplotlib.pyplot as plt
import numpy as np
import torch
from matplotlib.colors import SymLogNorm

import cracklib
from cracklib import analysis, blocks, course, metrics, ops
from cracklib.course import grooves
from cracklib.course.exercises import hidden_attention as exercises
from cracklib.course.transplant import without_memory
from cracklib.course.windows import crack_window
from cracklib.inference import to_batch
from cracklib.viz import explorers, style
from cracklib.viz.diagrams import show_diagram
from cracklib.viz.pictures import paint_outcomes, show_pictures

cracklib.runtime.tune_process()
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
# it.** Keep both halves of that in mind for section 6.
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
# The matrix is hidden for a good reason. The first [stage](../docs/glossary.md#stage) of a 512×512
# photo has 16,384 tokens, so α would take 1 GiB for each channel of each direction. The scan
# applies that matrix without ever making it, and that is Mamba's whole advantage.
#
# But "what does *this* pixel attend to?" asks for one row, which is no longer than the sequence.
# There is one trap. On a long sequence, exercise 1's two running sums are both large, and their
# small difference is lost in rounding. So add Δ up *backwards from the query*.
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
# ## 3. A network whose reasons we know
#
# Try a new instrument on a case where you know the answer. In lesson 03's puzzle, a pixel can learn
# that its groove is broken in only one way: by hearing from the gap. If α is worth anything, it
# must point there. We train that network again, and draw pictures with a gap in a place of our
# choosing.

# %%
torch.manual_seed(0)
groove_network = grooves.GrooveNetwork()
grooves.train_on_grooves(groove_network)


def with_gap(row, column):
    """Four grooves that run across, and a gap of three pixels around (row, column)."""
    grey = np.full((32, 32), grooves.WALL)
    grey[[4, 12, 19, 28]] = grooves.GROOVE
    grey[row, column - 1 : column + 2] = grooves.WALL
    return (255 * np.dstack([grey] * 3)).astype(np.uint8)


# %% [markdown]
# Our query is a pixel in the middle of the second groove, drawn with a ring. Every entry of its row
# of α belongs to a token, and every token has a place in the picture, so the row can be folded back
# into a map. We add up $|\alpha|$ over all channels and all four directions.

# %%
gaps = {"gap on the left": (12, 4), "on the right": (12, 27), "in another groove": (19, 4)}
scans = [analysis.Trace(groove_network, with_gap(*gap)).scan() for gap in gaps.values()]
heard = [scan.attention((12, 16)).alpha.abs().sum((0, 1)) for scan in scans]
loudest = torch.stack(heard).max()

figure, axes = plt.subplots(2, 3, figsize=(7.5, 4.4), sharex=True, sharey=True)
for (above, below), title, weight in zip(axes.T, gaps, heard, strict=True):
    above.imshow(with_gap(*gaps[title]))
    shown = below.imshow((weight / loudest).clamp(min=1e-4), norm="log", vmin=1e-4, vmax=1)
    above.set(title=title)
    below.set(xlabel="x (pixels)")
for ax in axes.flat:
    ax.plot(16, 12, "o", ms=9, mfc="none", mec=style.ORANGE, mew=2)
axes[0, 0].set_ylabel("the picture\ny (pixels)")
axes[1, 0].set_ylabel("what the query hears\ny (pixels)")
figure.colorbar(shown, ax=axes[1], label="share of the largest weight")
plt.show()

for weight, (row, column) in zip(heard[:2], gaps.values(), strict=False):
    assert weight[row - 2 : row + 3, column - 3 : column + 4].max() == weight.max()
assert heard[2][17:22, :8].max() < 0.1 * heard[0].max()

# %% [markdown]
# The scale is logarithmic. The query hears the gap, a dozen pixels away, far more loudly than its
# own neighbours. Move the gap, and the attention moves with it. A gap in another groove is none of
# this pixel's business, and is hardly heard. Nobody told the network where to look.
#
# How does it do that? Find the largest weight of the first picture, and follow its channel's Δ
# along the groove.

# %% tags=["nbval-ignore-output"]
alpha = scans[0].attention((12, 16)).alpha
k, channel, row, column = np.unravel_index(alpha.abs().argmax().item(), alpha.shape)
along = scans[0].delta[k, channel, row]
assert along[column] > 10 * along.median()
print(f"The scan going {ops.DIRECTIONS[k]}, channel {channel}:", end=" ")
print(f"Δ is {along[column]:.2f} at the gap, and {along.median():.3f} along the groove.")

# %% [markdown]
# It is the rule that lesson 02's toy memory found. The gap gets a large Δ, and is written into the
# state. The groove gets a tiny Δ, so the state travels along it almost untouched.

# %% [markdown]
# ## 4. What a crack pixel attends to
#
# Now for cracks, where nobody knows the answer. MixerCSeg's Fig. 1 looks inside a plain VMamba, and
# so will we. `vmamba-baseline` has one [SS2D](../docs/glossary.md#ss2d) in each of four stages,
# whose tokens are 4, 8, 16 and 32 pixels wide. To keep things quick, we cut tiles of 128×128 from
# four pictures, and take a crack pixel in one of them as our query.

# %%
pairs = course.examples(course.lesson_dataset(), 8)[::2]
tiles = [crack_window(*pair, side=128) for pair in pairs]
tile, label = tiles[2]
query = min(np.argwhere(label).tolist(), key=lambda pixel: np.hypot(pixel[0] - 64, pixel[1] - 64))

model = cracklib.load_model("vmamba-baseline")
trace = analysis.Trace(model, tile)  # one forward pass, which records every scan's Δ, A, B and C

# %% [markdown]
# Stage 3 has only 64 tokens, few enough for our double loop. First we check that the package's α is
# the one we derived. Then, in every stage, direction and channel, we rebuild the query's output
# from its row of α, and compare it with what the network computed.

# %%
scan = trace.scan(stage=3)
walk = scan.inputs.in_scan_order()
ours = hidden_matrix(walk.step_sizes()[0, 0, 0], walk.A[0, 0], walk.B[0, 0], walk.C[0, 0])
assert (ours - scan.matrix("right", channel=0)).abs().max() < 1e-3 * ours.abs().max()

for stage in (1, 2, 3, 4):
    scan = trace.scan(stage)
    attention = scan.attention(query)  # .alpha is (4 directions, channels, h, w)
    rebuilt = (attention.alpha * scan.x).sum((2, 3)) + scan.inputs.D * scan.x[..., *attention.token]
    actual = trace.get("scan output", stage)[..., *attention.token]
    torch.testing.assert_close(rebuilt, actual, atol=1e-3, rtol=1e-3)
print("In all four stages, α·x + D·x is what the network computed.")

# %% [markdown]
# Here is one channel's map in each direction, and their sum as SS2D forms it. Red sources are added
# to the query's output and blue ones subtracted. The colour scale is logarithmic on both sides of
# zero, so that you can see weights a thousandth of the largest.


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
ticks = [-1, -0.1, -0.01, 0, 0.01, 0.1, 1]
figure.colorbar(shown, ax=axes, ticks=ticks, format="%g", label="α / largest |α|")
plt.show()

deltas = trace.scan(stage=1).delta
assert (deltas.amax((2, 3)) / deltas.amin((2, 3))).median() > 3

# %% [markdown]
# A scan that travels *right* has read the rows above the query and the tokens to its left, so that
# is where it can attend. Each direction leaves the rest blank, and only their sum can look all
# round.
#
# This is nothing like the groove network's single bright spot. The weight lies in bands along the
# query's own row and column, and fades with distance, whichever way the crack runs. Click on the
# crack and then on plain surface, and the cross moves with you. Switch the colours to "linear" to
# see how much of the weight is close by. Then choose one direction and one channel, and read the
# colour bar of Δ. In most channels it changes severalfold across the tile, so this scan does
# select. The mean of all channels hides that, since some rise where others fall.

# %% tags=["nbval-ignore-output"]
explorers.attention(model, tile).set(query=tuple(query))

# %% [markdown]
# ## 5. First claim: local and global channels
#
# To compare hundreds of maps we need one number for each. A map's
# **[reach](../docs/glossary.md#reach)** is the mean distance from the query to its sources, where
# each source counts by the size of its weight:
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
# The paper's Fig. 1 shows a few channels of each kind. But chosen extremes would look like two
# kinds even if there were a smooth range between them, so we count them all. From here on, a
# "channel" is one channel in one direction, since each has its own Δ. We average over nine queries
# in each of our four tiles, and note two other numbers that we will need in a moment.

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
    low, high = channels["reach"].aminmax()
    middle = (channels["reach"] - (low + high) / 2).abs() < (high - low) / 6
    assert middle.float().mean() > 0.2  # two humps would leave the middle third empty
    ax.axvline(even, color="black", linestyle="--")
    ax.set(title=f"Stage {stage}", xlabel="reach (pixels)")
axes[0].set_ylabel("channels")
plt.show()

# %% [markdown]
# The dashed line is the reach of a channel that gives the same weight to all that it has read. Two
# kinds of channel would make two humps, one near zero and one near that line. Instead, every stage
# has a broad spread with no gap in it. So channels do differ, but "local" and "global" are the
# ends of a range, and any cut through it is a choice. The paper reports about as many of each kind
# in its last layer, and so cuts in the middle. Bear in mind that our last stage has only 4×4 tokens
# on a tile: there, a memory of 16 steps covers everything.
#
# ## 6. Second claim: a large Δ means global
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
# Δ tiny on the background and huge on a few tokens, as the groove network does. So we measure. The
# **rank correlation** is +1 if sorting the channels by Δ also sorts them by reach, −1 if it sorts
# them in reverse, and near 0 if it tells us nothing.


# %%
def rank_correlation(first, second):
    ranks = torch.stack([first.argsort().argsort(), second.argsort().argsort()])
    return torch.corrcoef(ranks.float())[0, 1].item()


figure, axes = plt.subplots(1, 4, figsize=(10, 2.8), sharey=True)
for ax, (stage, channels) in zip(axes, trained.items(), strict=True):
    delta, reach = channels["Δ"], channels["reach"]
    assert rank_correlation(delta, reach) < -0.4
    large = delta > delta.median()
    ax.semilogx(delta[~large], reach[~large], "o", ms=2.5, label="called local")
    ax.semilogx(delta[large], reach[large], "^", ms=2.5, label="called global")
    title = f"Stage {stage}: {rank_correlation(delta, reach):+.2f}"
    ax.set(title=title, xlabel="mean Δ (log scale)")
axes[0].set_ylabel("reach (pixels)")
figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=2, markerscale=3)
plt.show()

# %% [markdown]
# The titles give the correlation. The paper's rule needs clouds that rise to the right, and all
# four of them fall. In this network, **the channels that the rule calls global are the near-sighted
# ones**.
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

# %%
torch.manual_seed(0)
untrained = survey(type(model)(model.config))

figure, axes = plt.subplots(1, 2, figsize=(10, 3), sharey=True)
for ax, measure in zip(axes, ("reach", "volume"), strict=True):
    for name, stages, shift in (("trained", trained, -0.2), ("untrained", untrained, 0.2)):
        values = [rank_correlation(found["Δ"], found[measure]) for found in stages.values()]
        assert max(values) < -0.7 if measure == "reach" else min(values) < 0 < max(values) < 0.7
        ax.bar_label(ax.bar(np.arange(1, 5) + shift, values, 0.4, label=name), fmt="%+.2f", size=8)
    ax.axhline(0, color="black", lw=0.8)
    ax.set(title=f"Δ against {measure}", xlabel="stage", xticks=range(1, 5), ylim=(-1.2, 1.2))
axes[0].set_ylabel("rank correlation")
axes[0].legend()
plt.show()

# %% [markdown]
# Bars above zero are on the paper's side. The right ones point both ways, so a large Δ does not
# reliably mean loud either. Our one-tank channel shows why: its weights $\Delta\,e^{-k\Delta}$ add
# up to about 1 whatever Δ is. A large Δ only moves that weight to the nearest tokens.
#
# The left bars all point far down, in the untrained network too. That comes from the formula and
# from how a scan starts, with the same $A$ in every channel and Δ spread over a factor of a
# hundred. Training has not reversed it.
#
# So the answer to *does a large Δ mean global?* is no, as far as we can see. This is one small
# network, from one [seed](../docs/glossary.md#seed), on four small tiles. And we have tested the
# paper's *explanation*, not its network. MixerCSeg gives
# [self-attention](../docs/glossary.md#self-attention) to the channels with a large Δ, and
# near-sighted channels may be just the ones that need it. [Lesson 12](12_ablations.ipynb) trains
# with the rule reversed.
#
# ## 7. What α does not show
#
# α is exact, but about a small thing: one scan, with its Δ, $B$ and $C$ held fixed. A pixel can
# also matter by *changing* those, as a wall that silences others. It can act through the
# convolutions, the norms and the other stages. The **effective [receptive
# field](../docs/glossary.md#receptive-field)** counts all routes: it is the gradient of the query's
# final [logit](../docs/glossary.md#logit) with respect to each pixel of the photo.

# %%
views = {
    "mean |α| of stage 1": trace.scan(1).attention(query).alpha.abs().mean(1).sum(0),
    "effective receptive field": analysis.receptive_field(model, tile, query),
}
figure, axes = plt.subplots(1, 3, figsize=(8, 2.6), sharey=True)
draw_map(axes[0], tile, "photo")
for ax, (title, size) in zip(axes[1:], views.items(), strict=True):
    share = (size / size.max()).clamp(min=1e-4)  # a log scale has no colour for 0
    shown = ax.imshow(share, norm="log", vmin=1e-4, extent=(-0.5, 127.5, 127.5, -0.5))
    ax.set(title=title, xlabel="x (pixels)")
axes[0].set_ylabel("y (pixels)")
figure.colorbar(shown, ax=axes, label="share of the largest value")
plt.show()

# %% [markdown]
# The two maps answer different questions. The scan draws its cross, while the prediction depends
# most on a patch around the query. Use α to learn what a scan does, and do not offer it as the
# reason for a prediction.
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
# With a window longer than the sequence, the masks agree. To see how much of the past this mask
# needs, change `install`'s window to 4, run both cells again, and then try a window of 1.
#
# ## 8. Does long range help with cracks?
#
# The groove network lives on its memory. Do crack networks? We empty every scan's state, which
# leaves only $D\,x$, and score what remains. Beside `vmamba-baseline` we try the course's default
# network.


# %% tags=["nbval-ignore-output"]
def crack_f1(network):
    found = [(cracklib.predict(network, photo).probability, mask) for photo, mask in pairs]
    return metrics.strict_scores(found, shape_scores=False)["f1"]


for name in ("vmamba-baseline", "mixercseg-fast"):
    network = cracklib.load_model(name)
    whole, forgetful = crack_f1(network), crack_f1(without_memory(network))
    print(f"{name:16} F1 {whole:.2f} as trained, and {forgetful:.2f} with no memory")
    assert forgetful > 0.7 * whole

# %% [markdown]
# Both networks keep most of their score. It can even rise, because the tampering also changes how
# broadly a mask is drawn. Most crack pixels can be told from close by.
#
# The middle of a *wide* crack should be the exception. From close by it is only a dark patch, and
# what makes it a crack is its banks. We draw one, and look at the network's own output, since the
# smaller copies that `predict` adds would make the crack narrow again.

# %% tags=["nbval-ignore-output"]
photo, truth = cracklib.data.generate_crack(0, 256, width=40, distractors=False)
panels, recalls = {"photo": photo}, []
for title, network in {"as trained": model, "no memory": without_memory(model)}.items():
    with torch.no_grad():
        found = network(to_batch(network, photo))[0, 0].numpy() > 0
    recalls.append(found[truth].mean())
    panels[f"{title}: {recalls[-1]:.0%} found"] = paint_outcomes(photo, found, truth)
show_pictures(panels, outcomes=True)
assert min(recalls) > 0.9

# %% [markdown]
# Even here, this network finds nearly all of the crack without its memory. It has another way to
# look around: each stage works on a smaller map than the last, so a 3×3 convolution in stage 4
# spans about a hundred pixels. So a scan *can* use long range, but on these pictures it is not what
# finds most of the crack. Whether it adds the last few hundredths is a question for networks
# *trained* with and without it, which [lesson 12](12_ablations.ipynb) takes up.
#
# ## 9. A bridge to Mamba-2 and linear attention
#
# Two simplifications turn our α into two other well-known layers. First, let all the tanks leak at
# one rate $a$, and let a group of channels, called a *head*, share that rate and their Δ. The
# survival then comes out of the sum over the tanks, and one matrix serves the whole head:
#
# $$Y = \big((C^\top B) \odot M\big)\,X, \qquad
# M_{ij} = e^{a(\Delta_{j+1} + \dots + \Delta_i)}\,\Delta_j \ \text{ for } j \le i$$
#
# Here $\odot$ multiplies element by element, and $X$ has a row for each token. This is the matrix
# form of **Mamba-2**. It gives up a leak for each tank, and gains the matrix products that GPUs do
# fastest. Mamba-2 uses it inside short chunks of the sequence, and passes a state from chunk to
# chunk.

# %%
torch.manual_seed(0)
X, B, C = torch.randn(30, 5), torch.randn(4, 30), torch.randn(4, 30)  # 5 channels, 4 tanks
delta, a, ones = torch.rand(30), torch.tensor([-0.7]), torch.ones(1, 30)


def scan_head(delta, a):
    shared_delta, shared_A = delta.repeat(1, 5, 1), a.repeat(5, 4)
    return ops.selective_scan(X.T[None], shared_delta, shared_A, B[None], C[None])[0].T


M = hidden_matrix(delta, a, ones, ones)  # survival × write
torch.testing.assert_close(((C.T @ B) * M) @ X, scan_head(delta, a), atol=1e-4, rtol=1e-4)
print("With one leak for a whole head, the scan is Mamba-2's matrix form.")

# %% [markdown]
# Second, stop the leak altogether, and give every token Δ = 1. Then $M$ only hides the future. What
# is left is **linear attention**: a Transformer's attention without its softmax, in which $C$, $B$
# and $X$ are the queries, keys and values. Its state is a running sum of keys times values. (The
# original also makes its queries and keys positive, and divides by the sum of the weights.)

# %%
as_attention = (C.T @ B).tril() @ X
states = torch.einsum("nl,ld->lnd", B, X).cumsum(0)
as_running_sum = torch.einsum("nl,lnd->ld", C, states)
for result in (as_attention, as_running_sum):
    torch.testing.assert_close(result, scan_head(ones, 0 * a), atol=1e-4, rtol=1e-4)
print("With no leak and Δ = 1, the scan is linear attention.")

# %% [markdown]
# We are back at the running sum with which lesson 02 began. Mamba is linear attention that can
# forget, and each token decides how much.
#
# ## Recap
#
# - A scan's output is exactly $\alpha x + D x$. Each weight is a match, times a survival, times a
#   write. It is signed, causal, and different in every channel.
# - The matrix is too large to make, but one row is cheap. In the groove network it points at the
#   gap.
# - Reach says how far a channel looks. Our crack network has a range of reaches, and not two kinds.
# - A large Δ writes more *and* forgets faster. Its channels are near-sighted, not global.
# - α describes one scan. It does not explain a prediction.
# - Without their memory, our crack networks still find most of a crack.
# - With one leak for a whole head the scan is Mamba-2's, and with no leak it is linear attention.
#
# [Lesson 08](08_transmixer.ipynb) builds MixerCSeg's block on this split. Before that, we turn to
# the other paper, and to [the fine detail that a scan misses](05_wavelets.ipynb).

# %% [markdown]
# ## Sources and further reading
#
# The matrix α is from [The Hidden Attention of Mamba Models](https://arxiv.org/abs/2403.01590), by
# Ali, Zimerman and Wolf. The two claims and the equation numbers are
# [MixerCSeg](https://arxiv.org/abs/2603.01361)'s. The effective receptive field is from [Luo and
# others](https://arxiv.org/abs/1701.04128).
#
# - [Transformers are SSMs](https://arxiv.org/abs/2405.21060), by Dao and Gu, builds Mamba-2 on the
#   matrix form.
# - [Transformers are RNNs](https://arxiv.org/abs/2006.16236), by Katharopoulos and others, crosses
#   the same bridge from the side of attention.
# - [LongMamba](https://arxiv.org/abs/2504.16053) finds local and global channels in language
#   models.
#
# [The references](../docs/references.md) give the full titles.
