# %% [markdown]
# # 03 · Scanning fast, scanning pictures
#
# **About 70 minutes.** You need the [selective scan](../docs/glossary.md#scan) of [lesson
# 02](02_mamba.ipynb).
#
# We have a scan that reads one row of pixels in a Python loop. Two things stand between that and a
# network for photos, and both come from the same fact: a scan takes its
# [tokens](../docs/glossary.md#token) *one after another*. That makes it slow, because step 1000
# seems to have to wait for step 999. And it makes it awkward, because a picture has no "after".
#
# In this lesson you will
#
# - scan a thousand tokens in ten rounds, and then beat that with a plain loop,
# - measure what flattening a picture does to a crack,
# - build [SS2D](../docs/glossary.md#ss2d), the four-way scan inside both of the course's networks,
# - watch one SS2D block learn a puzzle that its convolutions cannot solve.

# %% tags=["nbval-ignore-output"]
import timeit
from functools import partial

import matplotlib.pyplot as plt
import numba
import numpy as np
import torch
import torch.nn.functional as F

import cracklib
from cracklib import blocks, course, ops
from cracklib.course import grooves
from cracklib.course.exercises import scanning as exercises
from cracklib.course.transplant import without_memory
from cracklib.course.windows import crack_window
from cracklib.viz import explorers, style
from cracklib.viz.diagrams import show_diagram
from cracklib.viz.pictures import paint_outcomes, show_pictures

cracklib.runtime.tune_process()
style.use_style()

# %% [markdown]
# ## 1. Two steps make one step
#
# The networks' first [stage](../docs/glossary.md#stage) has one token for every 4×4 pixels, so a
# photo of 512×512 is a sequence of 16,384. A GPU could work on all of them at once, if only they
# did not wait for each other.
#
# Strip the scan down to its loop. With the decay $a_t = e^{\Delta_t A}$ and the drive
# $b_t = \Delta_t B_t x_t$, MixerCSeg's Eq. 10 is
#
# $$h_t = a_t\,h_{t-1} + b_t.$$
#
# No $a$ or $b$ depends on the [state](../docs/glossary.md#state), so all of them can be computed
# beforehand. In this half of the lesson the tokens run along the *first* axis.


# %%
def loop_scan(a, b):
    h, states = 0, []
    for a_t, b_t in zip(a, b, strict=True):
        h = a_t * h + b_t
        states.append(h)
    return torch.stack(states)


a, b = torch.tensor([0.5, 0.5, 0.25, 0.5]), torch.tensor([8.0, 4.0, 2.0, 1.0])
loop_scan(a, b)

# %% [markdown]
# Now write out two steps in a row:
#
# $$h_2 = a_2\,(a_1 h_0 + b_1) + b_2 = \underbrace{a_2 a_1}_{\text{a decay}}\,h_0 +
# \underbrace{a_2 b_1 + b_2}_{\text{a drive}}$$
#
# The result is again "multiply, then add". Two steps can be **joined** into one step of the same
# kind, and we can join them *without knowing the state*. So one worker can join steps 3 and 4 while
# another is still busy with 1 and 2.


# %%
def join(earlier, later):
    (a1, b1), (a2, b2) = earlier, later
    return a2 * a1, a2 * b1 + b2


s1, s2, s3, s4 = zip(a.tolist(), b.tolist(), strict=True)
print("one by one:  ", join(join(join(s1, s2), s3), s4))
print("in two pairs:", join(join(s1, s2), join(s3, s4)))
print("pairs swapped:", join(join(s3, s4), join(s1, s2)))

# %% [markdown]
# The first two agree, and their drive is the loop's last state. You may put the brackets wherever
# you like: joining is **associative**. You may not change the order, as the third line shows.
#
# This works only because the state enters linearly. A classic recurrent network passes its state
# through a tanh at each step, and two such steps do not make one.
#
# ### Exercise 1: a whole run as one step (4 minutes)
#
# Return the one pair $(a, b)$ that does the work of a whole run of steps: for any state $h$ before
# the run, $a h + b$ is the state after it.
#
# <details><summary>Hint</summary>
#
# Start with the first step, and `join` the others on, one at a time. Or think: what is left of $h$
# if all drives are zero? And where does the run end if $h$ is zero?
#
# </details>


# %% tags=["exercise"]
def collapse_steps(decay, drive):
    """decay and drive are (length,). Return two numbers, a and b."""
    raise NotImplementedError


exercises.collapse.check(collapse_steps)

# %%
# exercises.collapse.show_solution()  # remove the first # to see it

# %% [markdown]
# ## 2. The associative scan
#
# We need every state, not just the last. Here are three ways to get them for eight tokens. Time
# runs downwards. An arrow joins what its tail holds onto what its head holds, and all the arrows of
# a round can happen at once.

# %%
halving = [[(t - gap, t) for t in range(2 * gap - 1, 8, 2 * gap)] for gap in (1, 2, 4)]
filling = [[(t - gap, t) for t in range(3 * gap - 1, 8, 2 * gap)] for gap in (2, 1)]
plans = {
    "Loop": [[(t, t + 1)] for t in range(7)],
    "Tree": halving + filling,
    "Doubling": [[(t - gap, t) for t in range(gap, 8)] for gap in (1, 2, 4)],
}
figure, axes = plt.subplots(1, 3, figsize=(10, 3.4), sharey=True)
for ax, (name, rounds) in zip(axes, plans.items(), strict=True):
    ax.vlines(range(8), 0, len(rounds), color=style.GREY, lw=0.6)
    for done, joins in enumerate(rounds):
        for source, to in joins:
            arrow = {"arrowstyle": "-|>", "color": style.BLUE, "shrinkA": 0, "shrinkB": 0}
            ax.annotate("", (to, done + 1), (source, done), arrowprops=arrow)
    title = f"{name}: {len(rounds)} rounds, {sum(map(len, rounds))} joins"
    ax.set(title=title, xlabel="token", xticks=range(8), ylim=(7.2, -0.2))
axes[0].set_ylabel("rounds done")
plt.show()

# %% [markdown]
# The tree joins neighbours in pairs, which leaves a sequence half as long. It scans that in the
# same way, and so learns the state at every second token. Each token in between is then one
# ordinary step from a known state. Twice the length costs only two more rounds, and the total is
# under two joins a token.


# %%
def tree_scan(a, b):
    if len(b) == 1:
        return b
    pairs = join((a[:-1:2], b[:-1:2]), (a[1::2], b[1::2]))
    h = torch.empty_like(b)
    h[0], h[1::2] = b[0], tree_scan(*pairs)  # tokens 1, 3, 5, …
    h[2::2] = a[2::2] * h[1:-1:2] + b[2::2]  # tokens 2, 4, 6, …
    return h


torch.manual_seed(0)
a, b = torch.rand(301), torch.randn(301)
torch.testing.assert_close(tree_scan(a, b), loop_scan(a, b))

# %% [markdown]
# You may have spotted a shortcut. With $p_t = a_1 a_2 \cdots a_t$, the state is
# $h_t = p_t \sum_{j \le t} b_j / p_j$, and torch has `cumprod` and `cumsum` built in. On paper that
# is exact. Try it.

# %% tags=["nbval-ignore-output"]
product = a.cumprod(0)
shortcut = product * (b / product).cumsum(0)
assert not shortcut[-1].isfinite()
print(f"The shortcut gives inf or nan from step {shortcut.isfinite().sum()} on.")

# %% [markdown]
# The product of a hundred decays is too small for a 32-bit float, and dividing by it gives
# infinity. The tree meets the same tiny products, but only ever multiplies by them. For the tree,
# a product that rounds to zero just means "forgotten", which is true.
#
# ### Exercise 2: the doubling scan (12 minutes)
#
# Write the third plan of the figure. In the first round, every position joins the step 1 before it
# onto its own. In the next it joins what stands 2 before it, then 4, and so on. Positions with
# nothing that far back stay as they are. When the gap reaches the length, the drives have become
# the states. A thousand tokens take ten rounds; loop over those, and never over the tokens.
#
# <details><summary>Hint</summary>
#
# `join((a[:-gap], b[:-gap]), (a[gap:], b[gap:]))` is one whole round, for the positions from `gap`
# on. Put `a[:gap]` and `b[:gap]` back in front with `torch.cat`.
#
# </details>


# %% tags=["exercise"]
def doubling_scan(decay, drive):
    """decay and drive are (length, channels), of any length. Return the states, the same shape."""
    raise NotImplementedError


exercises.doubling.check(doubling_scan)

# %%
# exercises.doubling.show_solution()

# %% [markdown]
# ## 3. Why fusing wins
#
# Few rounds are not the same as little time. Look at what a whole selective scan has to store, if
# it is built from tensor operations. Its input and output have $d$ numbers a token. But the decays,
# the drives and the states have $d \times N$ each.


# %%
def unfused(scan, x, delta, A, B, C):
    """x and delta are (l, d), A is (d, N), and B and C are (l, N)."""
    decay = torch.exp(delta[:, :, None] * A)  # (l, d, N)
    drive = (delta * x)[:, :, None] * B[:, None]  # (l, d, N)
    states = scan(decay, drive)  # (l, d, N)
    return (states * C[:, None]).sum(-1)


# %%
length, d, N = 128 * 128, 128, 8  # MixerCSeg's first stage at 512×512, all directions together
needed = {"x": d, "Δ": d, "B and C": 2 * N, "y": d}
scratch = {"decays": d * N, "drives": d * N, "states": d * N}
for name, sizes in (("must be read or written", needed), ("used once, then thrown away", scratch)):
    bars = plt.barh(list(sizes), [4 * length * size / 2**20 for size in sizes.values()], label=name)
    plt.bar_label(bars, fmt="%.0f", padding=3)
plt.gca().set(xlabel="MiB, for one scan of one picture", ylabel="tensor")
plt.gca().invert_yaxis()
plt.legend(loc="upper left", bbox_to_anchor=(1, 1))
plt.show()

# %% [markdown]
# A processor has a small, fast memory beside it, the **cache**, and a large, slow one further off.
# Those long bars do not fit in the fast one. Each is written out and fetched back, for the sake of
# a multiplication or two, and the processor spends its time waiting for the delivery.
#
# **Fusing** means doing all the operations on one token before moving on to the next. A decay is
# computed, used and dropped. Only the current state is kept, and its $d \times N$ numbers stay in
# the cache. That is a plain loop again, so it must not run in Python: `numba.njit` compiles it to
# machine code.


# %%
@numba.njit(fastmath=True)
def fused_kernel(x, delta, A, B, C, h, y):
    for t in range(x.shape[0]):
        for d in range(A.shape[0]):
            for n in range(A.shape[1]):
                h[d, n] = np.exp(delta[t, d] * A[d, n]) * h[d, n] + delta[t, d] * B[t, n] * x[t, d]
                y[t, d] += C[t, n] * h[d, n]


def fused(x, delta, A, B, C):
    h, y = torch.zeros_like(A), torch.zeros_like(x)
    fused_kernel(*(tensor.numpy() for tensor in (x, delta, A, B, C, h, y)))
    return y


# %% [markdown]
# Now a race on your own processor, with the package's scan as a fourth runner. First we check that
# all four compute the same thing, which also gets the compiling out of the way.


# %%
def packaged(x, delta, A, B, C):
    return ops.selective_scan(x.T[None], delta.T[None], A, B.T[None], C.T[None])[0].T


def random_inputs(length):
    x, B, C = torch.randn(length, d), torch.randn(length, N), torch.randn(length, N)
    return x, 0.1 * torch.rand(length, d), -torch.arange(1.0, N + 1).repeat(d, 1), B, C


runners = {
    "Python loop": partial(unfused, loop_scan),
    "tree": partial(unfused, tree_scan),
    "our fused loop": fused,
    "the package's fused loop": packaged,
}
given = random_inputs(50)
for run in runners.values():
    torch.testing.assert_close(run(*given), packaged(*given), atol=1e-4, rtol=1e-4)

# %% tags=["nbval-ignore-output"]
lengths = [64, 256, 1024, 4096]
for (name, run), marker in zip(runners.items(), "os^D", strict=True):
    races = [partial(run, *random_inputs(length)) for length in lengths]
    times = [1000 * min(timeit.repeat(race, number=1, repeat=5)) for race in races]
    plt.loglog(lengths, times, marker + "-", label=name)
    print(f"{name:25} {times[-1]:6.1f} ms for {lengths[-1]} tokens")
plt.gca().set(xlabel="tokens (log scale)", ylabel="milliseconds (log scale)")
plt.xticks(lengths, lengths)
plt.legend(loc="upper left", bbox_to_anchor=(1, 1))
plt.show()

# %% [markdown]
# Past the fixed cost of a call, every line climbs. The tree's few rounds do not flatten it: on a
# few cores, time follows the amount of work, and there are no idle workers to share a round. The
# tree saves Python's overhead, and pays with more trips to memory.
#
# Our fused loop saves those trips, but takes its exponentials one at a time, where torch takes many
# in one instruction. How those two effects balance depends on your processor. The package's loop
# has both advantages: it is fused, and it handles a whole group of
# [channels](../docs/glossary.md#channel) at once. The gap between the tree and the bottom line is
# why this course runs on a laptop.
#
# Mamba's GPU kernel uses both ideas of this lesson, an associative scan *inside* a fused kernel.
# Training adds one more. The backward pass needs the states that fusing threw away, and it is
# cheaper to compute them again than to have stored them. The package keeps a state only every so
# many steps, and recomputes the others from those.
#
# ## 4. A picture is not a line
#
# Now for the second problem. The obvious way to make a sequence of a picture is to read it like a
# page, row by row. Here is what that does to a crack, on a coarse grid of 16×16 tokens.

# %%
crop, mask = crack_window(*course.examples(course.lesson_dataset(), 8)[2], side=128)
cracked = F.max_pool2d(torch.tensor(mask).float()[None], 8)[0] > 0  # tokens that hold any crack

# %%
figure, axes = plt.subplot_mosaic("ptr;ptc", figsize=(11, 3), width_ratios=(1, 1, 2.2))
axes["p"].imshow(crop)
axes["p"].set(xlabel="x (pixels)", ylabel="y (pixels)", title="The photo")
axes["t"].imshow(cracked, cmap="gray_r")
axes["t"].set(xlabel="column", ylabel="row", title="Its crack tokens")
for key, grid, title in (("r", cracked, "row by row"), ("c", cracked.T, "column by column")):
    axes[key].imshow(grid.reshape(1, -1), cmap="gray_r", aspect="auto", interpolation="nearest")
    axes[key].set(yticks=[], xlabel="step", title=f"The same tokens, read {title}")
plt.show()

# %% [markdown]
# In the picture the crack hangs together. In the sequence it is a bar code. Two tokens side by side
# stay neighbours in the row order, but two tokens one above the other end up a whole row apart: 16
# steps here, and 128 in the first stage at 512×512. To link them, the scan has to hold the first in
# memory across all the background in between. A tiny Δ on the background can do that, but it has to
# be learned, whereas a 3×3 convolution gets the same link for nothing.
#
# Click on the crack below, and compare the step of your token with that of the token above it. Then
# change the direction, and raise the number of tokens.

# %% tags=["nbval-ignore-output"]
explorers.scan_order(crop, mask)

# %% [markdown]
# ### Exercise 3: count the pieces (5 minutes)
#
# Read a mask row by row, as one long sequence. Into how many unbroken runs of crack tokens does it
# fall? When it passes, try it on `cracked` and on `cracked.T`.
#
# <details><summary>Hint</summary>
#
# Count the places where a piece starts: a crack token that follows a background token, or that is
# the first of all. `~` is "not" for boolean tensors.
#
# </details>


# %% tags=["exercise"]
def count_torn_pieces(mask):
    """mask is a boolean tensor (h, w). Return a whole number."""
    raise NotImplementedError


exercises.pieces.check(count_torn_pieces)

# %%
# exercises.pieces.show_solution()

# %% [markdown]
# Rows suit a crack that runs across, and columns suit one that runs down. A thin crack at 45° has
# no two tokens in one row or in one column, so both orders cut every link in it. This is the
# complaint that HFR-Mamba starts from: flattening breaks up exactly the thin, connected shape that
# we are looking for. It is also why both papers surround their scans with modules that see the
# picture in two dimensions.
#
# ### Exercise 4: another order (5 minutes)
#
# The row order has a second flaw: it jumps from the right edge to the left, and makes neighbours of
# two tokens that are far apart. Some crack networks therefore scan as a plough goes: row 0 to the
# right, row 1 to the left, and so on. Number the tokens row by row, and return their numbers in
# that order. Then think about the token below. Is it any nearer than before, on average?
#
# <details><summary>Hint</summary>
#
# Start from `torch.arange(height * width).view(height, width)`, and `flip` the rows `[1::2]`. As
# for the question: the token below is now 1 step away at the turn, and almost two rows away at the
# other edge. The average is still one row.
#
# </details>


# %% tags=["exercise"]
def serpentine_order(height, width):
    """For 2 rows of 3 tokens, return the tensor [0, 1, 2, 5, 4, 3]."""
    raise NotImplementedError


exercises.serpentine.check(serpentine_order)

# %%
# exercises.serpentine.show_solution()

# %% [markdown]
# ## 5. Four directions
#
# No single order keeps all neighbours together. And any single order is
# [causal](../docs/glossary.md#causal): the first token hears nobody. VMamba's answer, which both
# papers adopt, is to scan four times, by rows, by columns and both again from the end, and to add
# the results. An order is just a list of token numbers.


# %%
def four_orders(height, width):
    numbers = torch.arange(height * width).view(height, width)
    right, down = numbers.flatten(), numbers.T.flatten()
    return torch.stack([right, down, right.flip(0), down.flip(0)])


assert torch.equal(four_orders(3, 4), ops.scan_orders(3, 4))
figure, axes = plt.subplots(1, 4, figsize=(10, 2.5), sharey=True)
for k, (ax, order) in enumerate(zip(axes, four_orders(3, 4), strict=True)):
    ax.plot(order % 4, order // 4, color=style.SKY)
    for step, token in enumerate(order.tolist()):
        disc = {"boxstyle": "circle", "fc": "white" if step else style.YELLOW, "ec": style.BLUE}
        ax.text(token % 4, token // 4, f"{token:2}", ha="center", va="center", bbox=disc)
    ax.set(title=f"k = {k}: {ops.DIRECTIONS[k]}", xlabel="column", xlim=(-0.5, 3.5))
axes[0].set(ylabel="row", ylim=(2.5, -0.5), yticks=range(3))
plt.show()

# %% [markdown]
# Each walk starts at its yellow token. Indexing with an order takes the tokens out, and indexing
# with its `argsort` puts the results back where they belong. Forgetting the way back is the classic
# bug here: all shapes still fit, and each pixel is handed some other pixel's result.


# %%
def each_direction(x, scan):
    """x is (batch, d, h, w); scan(sequence, k) works on (batch, d, h·w). Returns four maps."""
    results = []
    for k, order in enumerate(four_orders(*x.shape[2:])):
        y = scan(x.flatten(2)[..., order], k)
        results.append(y[..., order.argsort()].view(x.shape))
    return results


# %% [markdown]
# To see the shape of this memory, light a single token, and scan with a fixed decay.


# %%
def fading(sequence, k):
    drive = sequence.movedim(2, 0)
    return tree_scan(torch.full_like(drive, 0.85), drive).movedim(0, 2)


spot = torch.zeros(1, 1, 15, 15)
spot[..., 7, 7] = 1
heard = dict(zip(ops.DIRECTIONS, each_direction(spot, fading), strict=True))
heard["all four, added"] = sum(heard.values())
assert heard["all four, added"].min() > 0  # the news reaches every token

figure, axes = plt.subplots(1, 5, figsize=(11, 2.6), sharey=True)
for ax, (name, y) in zip(axes, heard.items(), strict=True):
    shown = ax.imshow(y[0, 0], norm="log", vmin=1e-4, vmax=1)
    ax.set(title=name, xlabel="column")
axes[0].set(ylabel="row", yticks=range(0, 15, 5))
figure.colorbar(shown, ax=axes, label="state (white is 0)", shrink=0.8)
plt.show()

# %% [markdown]
# Each direction tells half of the picture, and together they tell all of it. But look at the shape.
# It is a cross and not a disc: the far end of the same row hears more than the diagonal neighbour
# does. You can also see each trail leave at one edge and come back in at the other. "Every token
# hears every token" is true, and says nothing of how loudly.
#
# ## 6. SS2D
#
# Put the four scans where the Mamba block had one, and you have **SS2D**, the two-dimensional
# selective scan. Three details change.
#
# - The causal convolution becomes an ordinary 3×3 on each channel. A picture has no future to hide,
#   and this hands every token its eight true neighbours before the flattening parts them.
# - Each direction has its own $A$ and $D$, and its own layers for Δ, $B$ and $C$.
# - A [LayerNorm](../docs/glossary.md#norm) over each token's channels follows the sum, whose size
#   has no natural bound.

# %%
boxes = {
    "in": (0, 1.5, "input\n(width, h, w)"),
    "conv": (1, 1.5, "Linear, 3×3,\nSiLU\n(d, h, w)"),
    **{name: (2.2, k, f"scan {name}\n(d, h·w)") for k, name in enumerate(ops.DIRECTIONS)},
    "add": (3.4, 1.5, "put back, add,\nLayerNorm\n(d, h, w)"),
    "gate": (1, 4, "Linear, SiLU\n(d, h, w)"),
    "times": (3.4, 4, "multiply\n(d, h, w)"),
    "out": (4.5, 4, "Linear\n(width, h, w)"),
}
paths = [f"conv {name} add" for name in ops.DIRECTIONS]
paths += ["in conv", "in gate times out", "add times"]
show_diagram(boxes, *paths, highlight=" ".join(ops.DIRECTIONS))

# %% [markdown]
# We build it on trained weights, those of `vmamba-baseline`: a crack segmenter whose four stages
# are plain SS2D blocks. One layer computes Δ, $B$ and $C$ for all four directions, so direction `k`
# takes its quarter of each. These weights also have a norm before that layer and one after it. Both
# are our own additions, which keep the scan steady in training. The rest is lesson 02.


# %%
def scan_direction(block, x, k):
    """Direction k's selective scan of a sequence x, (batch, d, l)."""
    own = block.selection
    chosen = own.norm(own.x_proj(x[..., None]))[..., 0]  # the layers expect a height and a width
    low_rank, B, C = (part.chunk(4, dim=1)[k] for part in chosen.split(own.sizes, dim=1))
    delta = own.delta_proj.weight.flatten(1).chunk(4)[k] @ low_rank
    delta = F.softplus(delta + own.delta_bias[k, :, None])
    return ops.selective_scan(x, delta, -own.A_log[k].exp(), B, C, own.D[k])


def our_ss2d(block, four_ways, x):
    inner = F.silu(block.conv(block.in_proj(x)))  # a 1×1 convolution is a Linear on each token
    y = four_ways(block.input_norm(inner), partial(scan_direction, block))
    return block.out_proj(block.norm(y) * F.silu(block.gate_proj(x)))


# %%
model = cracklib.load_model("vmamba-baseline").requires_grad_(False)
block = model.stages[0][0].mixer
x = torch.randn(2, model.config.widths[0], 9, 14)  # not square, so that swapped axes would show

ours = our_ss2d(block, lambda x, scan: sum(each_direction(x, scan)), x)
torch.testing.assert_close(ours, block(x), atol=1e-3, rtol=1e-3)
print(f"Ours equals the package's {type(block).__name__}.")

# %% [markdown]
# The package saves itself the four reordered copies: it hands the orders to the fused loop, which
# fetches each token from where it lies.
#
# ### Exercise 5: your four directions in the network (12 minutes)
#
# Write the heart of SS2D without index lists, from `flatten`, `flip` and transposes alone. Make the
# four sequences, call `scan(sequence, k)` on each with `k` as in the figure of section 5, put each
# result back, and add them. Your function then runs in all four stages of the trained network.
#
# When the masks agree, leave out one of the flips on the way back, and see what that bug costs.
#
# <details><summary>Hint</summary>
#
# The rows are `x.flatten(2)` and the columns `x.mT.flatten(2)`. A backward scan is
# `scan(rows.flip(2), 2).flip(2)`. The columns' result unflattens to `(w, h)`, not `(h, w)`, and
# then needs `.mT` again.
#
# </details>


# %%
def install(network, four_ways):
    for module in network.modules():
        if isinstance(module, blocks.SS2D):
            module.forward = partial(our_ss2d, module, four_ways)


# %% tags=["exercise"]
def scan_four_ways(x, scan):
    """x is (batch, d, h, w). scan(sequence, k) takes and returns (batch, d, h·w).

    k is 0 for right, 1 for down, 2 for left and 3 for up. Return the sum, (batch, d, h, w).
    """
    raise NotImplementedError


course.try_in_network(exercises.four_ways, scan_four_ways, install, model, crop)

# %%
# exercises.four_ways.show_solution()

# %% [markdown]
# ## 7. What a convolution cannot do
#
# Was all this worth it? Here is a puzzle that no close look can solve. Each picture has four dark
# grooves, and some of them have a small gap. The task is to **mark the grooves that run unbroken
# from edge to edge**. Ten pixels from its gap, a broken groove looks exactly like a whole one.

# %%
puzzle = grooves.make_grooves(64, seed=1000)  # training never uses this seed
photos = (255 * puzzle.pictures).byte().permute(0, 2, 3, 1).numpy()
answers = puzzle.unbroken.numpy()
two = {"across": 2, "down": 1}  # two of the 64 pictures
panels = {}
for way, i in two.items():
    panels |= {f"grooves {way}": photos[i], f"the answer, {way}": answers[i]}
show_pictures(panels)

# %% [markdown]
# Our network is one 3×3 convolution, one SS2D block and a last layer that gives each pixel a
# [logit](../docs/glossary.md#logit). Its twin is the [control](../docs/glossary.md#control). It has
# the same layers and the same first weights, but its scans have no state and give only the shortcut
# $D\,x$. That leaves it two 3×3 convolutions, which together see 5×5 pixels.
#
# We train both on the same pictures, which takes a few seconds. The first hundred steps use
# pictures of 16×16, where a gap is never far away, and the rest use 32×32.

# %%
torch.manual_seed(0)
network = grooves.GrooveNetwork()
twins = {"with a state": network, "without": without_memory(network)}
for (name, twin), line in zip(twins.items(), ("-", ":"), strict=True):
    plt.plot(grooves.train_on_grooves(twin), line, label=name)
plt.gca().set(xlabel="training step", ylabel="share of groove pixels right", ylim=(0.3, 1.02))
plt.legend(loc="upper left", bbox_to_anchor=(1, 1))
plt.show()

# %% tags=["nbval-ignore-output"]
panels, right = {}, {}
for name, twin in twins.items():
    marked = (twin(puzzle.pictures) > 0) & puzzle.groove
    right[name] = (marked == puzzle.unbroken)[puzzle.groove].float().mean()
    for way, i in two.items():
        panels[f"{name}: {way}"] = paint_outcomes(photos[i], marked[i].numpy(), answers[i])
    print(f"{name:13} {right[name]:.0%} of the groove pixels right, in 64 new pictures")
assert right["with a state"] > 0.95 and right["without"] < 0.7
show_pictures(panels, outcomes=True)

# %% [markdown]
# The network with a state gets nearly every pixel right. Its twin stays close to tossing a coin: it
# can reject the few pixels beside a gap, and has to guess all the others. More training could not
# help it, because the answer is not in the pixels that it sees. Convolutions of 3×3 would need
# about thirty layers to see from one edge to the other, or would have to shrink the picture, as a
# U-Net does. One scan gets there in a single layer, at full detail.
#
# That is the first half of an answer to the tour's question, *does long range help with cracks?* A
# scan can learn to use evidence from far away. But we built this puzzle to need it, with straight
# grooves that lie along the scans. Whether real cracks need it is another matter, to which lessons
# 04 and 12 return. (Try other [seeds](../docs/glossary.md#seed), too. Now and then a run stalls at
# about 78%.)

# %% [markdown]
# ## Where the papers are brief
#
# MixerCSeg's Eq. 1 to 3 describe the one-dimensional block, with a Conv1D and a single scan. Its
# released code has the 3×3, the four directions and the LayerNorm that you built here. HFR-Mamba
# draws the four directions and refers to VMamba for the rest.
#
# Neither discusses a consequence of flattening: the token below is one *row* away, so its distance
# in steps grows with the picture's width. A memory tuned on narrow pictures falls short on wide
# ones. That is one reason why our [checkpoints](../docs/glossary.md#checkpoint) record the tile
# size at which they work.
#
# ## Recap
#
# - Two steps of a linear recurrence join into one, so a scan can run in about $\log_2 L$ rounds.
# - Rounds are not time. An unfused scan moves $N$ times more numbers through memory than it reads,
#   and a fused one keeps them in the cache.
# - Flattening keeps neighbours along one axis, and parts them along the other. A diagonal crack is
#   torn in every order.
# - SS2D scans in four directions, puts the results back and adds them. Every token then hears every
#   other, though far from equally.
# - One SS2D block can carry the news of a gap across a whole picture. Without its state it cannot.
#
# How did the groove network do it? That can be computed exactly, because [the scan has an attention
# map hidden in it](04_hidden_attention.ipynb).

# %% [markdown]
# ## Sources and further reading
#
# Fusing and recomputing are from [Mamba](https://arxiv.org/abs/2312.00752), and SS2D is from
# [VMamba](https://arxiv.org/abs/2401.10166). The tree is described in Blelloch's [Prefix Sums and
# Their Applications](https://www.cs.cmu.edu/~guyb/papers/Ble93.pdf).
#
# - [Linsley and others](https://arxiv.org/abs/1805.08315) made Pathfinder, a harder puzzle in which
#   the paths bend.
# - [SCSegamba](https://arxiv.org/abs/2503.01113) scans cracks in serpentine and diagonal orders.
# - [MambaOut](https://arxiv.org/abs/2405.07992) takes the scan out of vision networks, and sees
#   which tasks miss it.
#
# [The references](../docs/references.md) give the full titles.
