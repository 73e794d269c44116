# %% [markdown]
# # 06 · Snakes and SPA
#
# **About 70 minutes,** with five exercises. You need to know what a convolution does. No scan
# appears in this lesson.
#
# A convolution reads its input at a few fixed places, its **taps**. They form a square, and a crack
# is anything but square. A **snake convolution** lays its taps in a line and lets the line bend,
# differently at every position. The picture that goes with it is irresistible: a little snake that
# lies down along the crack. But nothing in the loss asks it to. So this lesson has two halves: we
# build a kernel that *can* follow a crack, and then measure whether a trained one *does*.
#
# In this lesson you will
#
# - read a picture between its pixels, in a way that has a gradient,
# - build the snake convolution, and HFR-Mamba's Snake Perception Attention (SPA) around it,
# - test the trained snakes against a straight kernel, against chance and against a simple rule.
#
# We found no released code for HFR-Mamba. The equations are the paper's, the gaps are filled by
# **our reading**, marked as such, and the trained network is our small `hfr-mamba-tiny`.

# %% tags=["nbval-ignore-output"]
import copy

import matplotlib.pyplot as plt
import numpy as np
import torch
import torch.nn.functional as F
from scipy.ndimage import gaussian_filter
from skimage.morphology import skeletonize

import cracklib
from cracklib import analysis, course, metrics
from cracklib.course.exercises import snakes as exercises
from cracklib.course.windows import crack_window
from cracklib.inference import to_batch
from cracklib.viz import explorers, style
from cracklib.viz.diagrams import show_diagram

torch.set_grad_enabled(False)  # off, except where a cell asks for gradients
cracklib.runtime.tune_process()
style.use_style()

# %% [markdown]
# ## 1. Nine taps, three ways
#
# To be sure of a faint crack, you would add up evidence *along* it: the grain averages out and the
# crack does not. Every tap that lands beside the crack only adds noise. Here is a small crack,
# drawn so that we know its exact course, and three ways to spend nine taps on it.

# %%
rows, columns = torch.arange(13.0)[:, None], torch.arange(17.0)
course_of_crack = 6 + 2.6 * torch.sin((columns - 8) / 3)
darkness = torch.exp(-((rows - course_of_crack) ** 2) / 1.5)
along = torch.arange(4.0, 13)  # the columns of nine taps around the pixel (6, 8)


def draw_taps(ax, title, y, x=along, line="o-"):
    ax.imshow(darkness, "gray_r", vmax=1.3)
    ax.plot(x, y, line, color=style.ORANGE, markeredgecolor="black")
    ax.set(title=title, xlabel="x (pixels)", ylabel="y (pixels)", xticks=range(0, 17, 4))


_, axes = plt.subplots(1, 3, figsize=(10, 2.8))
draw_taps(axes[0], "a square", [5, 6, 7] * 3, np.repeat([7, 8, 9], 3), "o")
draw_taps(axes[1], "a straight strip", [6] * 9)
draw_taps(axes[2], "a snake, bent by hand", course_of_crack[4:13])
plt.show()

# %% [markdown]
# The square sees only three pixels of the crack's length. The strip reaches further, and falls off
# at the first bend. The snake keeps the strip's columns and moves each tap up or down. That raises
# two questions: what does a tap read at row 7.6, and who decides how far it moves?
#
# ## 2. Between the pixels
#
# Rounding 7.6 to 8 would answer the first question and ruin the second. A network learns by asking
# what a *small* change would do, and a small change to a rounded position does nothing. So blend
# instead: 0.4 of row 7 and 0.6 of row 8. In general a row counts fully at distance 0, not at all
# from distance 1 on, and linearly in between.


# %%
def tent(distance):
    return (1 - distance.abs()).clamp(min=0)


def read(column, y):
    """The values of a column (h,) at the positions y (n,)."""
    return tent(y[:, None] - torch.arange(len(column))) @ column


read(torch.tensor([0.0, 10, 30, 0]), y=torch.tensor([1, 1.25, 1.5, 2, 3.5, 9]))

# %% [markdown]
# A quarter of the way from 10 to 30 is 15, and far outside the column a tap reads 0. Now move a tap
# down one column of our crack, and ask autograd for the slope at each position.

# %%
column, y = darkness[:, 10], torch.linspace(3.01, 11.99, 300, requires_grad=True)
with torch.enable_grad():
    readings = {"blended": read(column, y), "rounded": read(column, y.round())}
    slopes = {name: torch.autograd.grad(value.sum(), y)[0] for name, value in readings.items()}

_, (left, right) = plt.subplots(1, 2, figsize=(10, 2.7))
for name, line in (("blended", "-"), ("rounded", "--")):
    left.plot(y.detach(), readings[name].detach(), line, label=name)
    right.plot(y.detach(), slopes[name], line)
left.plot(range(3, 13), column[3:], "ko", label="the pixels")
left.set(xlabel="the tap's position y", ylabel="darkness read")
right.set(xlabel="the tap's position y", ylabel="gradient with respect to y")
left.legend()
plt.show()

# %% [markdown]
# The rounded reading is a staircase, with no gradient anywhere. The blended one has a gradient that
# points towards the crack from both sides. It is simply the difference between the two neighbouring
# pixels, so it is short-sighted: a tap a few pixels from the crack feels nothing.
#
# ### Exercise 1: between rows *and* columns (6 minutes)
#
# Blending in both directions is **bilinear sampling**, which also enlarges the maps in the next
# lesson. Write it for one point inside the picture.
#
# <details><summary>Hint</summary>
#
# Four pixels surround the point, and the top left one is `picture[int(y), int(x)]`. Blend the upper
# two by the fractional part of x, and the lower two likewise. Then blend those results by the
# fractional part of y.
#
# </details>


# %% tags=["exercise"]
def read_bilinear(picture, y, x):
    """picture is (h, w); y and x are floats, with y < h - 1 and x < w - 1. Return one number."""
    raise NotImplementedError


exercises.bilinear.check(read_bilinear)

# %%
# exercises.bilinear.show_solution()  # remove the first # to see it

# %% [markdown]
# ## 3. Keeping the snake in one piece
#
# If every tap could go where it liked, the line would fall apart into a cloud. A snake's tap
# chooses only a **step**, between −1 and 1, *from its inner neighbour*. Its **offset** from the
# straight strip is the sum of the steps out to it. That is the paper's Eq. 4, which we write for
# the tap $c$ places from the centre $(y, x)$:
#
# $$\text{tap}_{\pm c} = \Big(y + \sum_{j=1}^{c} \text{step}_{\pm j},\ \ x \pm c\Big)$$
#
# The paper calls the steps Δy. They have nothing to do with Mamba's Δ. Five taps have four steps,
# since the centre stays put:


# %%
def offsets_of(steps):
    """Steps and offsets both run from the leftmost tap to the rightmost."""
    half = len(steps) // 2
    left = [steps[tap:half].sum() for tap in range(half)]
    right = [steps[half : tap + 1].sum() for tap in range(half, len(steps))]
    return torch.stack([*left, torch.tensor(0.0), *right])


steps = torch.tensor([-0.25, -1, 0.5, 1])
torch.testing.assert_close(offsets_of(steps), cracklib.ops.snake_offsets(steps[None])[0])
offsets_of(steps)

# %% [markdown]
# Read it from the middle outwards: on the right 0.5, then 0.5 + 1; on the left −1, then −1 − 0.25.
# Compare random snakes with taps that are free to roam just as far.

# %%
random_steps = torch.rand(12, 8, generator=torch.Generator().manual_seed(0)) * 2 - 1
_, (free, summed) = plt.subplots(1, 2, figsize=(10, 2.8), sharey=True)
taps = torch.arange(-4, 5)
for steps in random_steps:
    free.plot(taps, torch.cat([steps[:4], torch.zeros(1), steps[4:]]) * taps.abs(), ".-", lw=1)
    summed.plot(taps, offsets_of(steps), ".-", lw=1)
for ax, title in ((free, "each tap on its own"), (summed, "summed steps")):
    ax.fill_between(taps, -taps.abs(), taps.abs(), color=style.GREY, alpha=0.15)
    ax.set(title=title, xlabel="tap, counted from the centre")
free.set_ylabel("offset (pixels)")
plt.show()

# %% [markdown]
# Both stay in the grey bow tie, but only the summed ones are paths. The bow tie also shows a limit:
# this snake can never be steeper than 45°. Steeper cracks need a second, **vertical** snake.
#
# ### Exercise 2: a snake at every pixel (7 minutes)
#
# In the network each position has its own steps, stored along the
# [channel](../docs/glossary.md#channel) axis. Turn them into offsets, for all positions at once.
#
# <details><summary>Hint</summary>
#
# Split the steps into two halves along dimension 1. The second half is a `cumsum`. The first runs
# towards the centre, so `flip` it, sum it, and flip it back. Put zeros in between.
#
# </details>


# %% tags=["exercise"]
def summed_offsets(steps):
    """steps is (b, K - 1, h, w) for an odd K. Return the offsets, (b, K, h, w)."""
    raise NotImplementedError


exercises.summed.check(summed_offsets)

# %%
# exercises.summed.show_solution()

# %% [markdown]
# ### Exercise 3: repair Eq. 5 (4 minutes)
#
# The paper's Eq. 5 is meant to be the vertical snake, but as printed it repeats Eq. 4: it still
# walks along x and bends in y. **Our reading** is that the axes change places. List the taps of
# that snake, from top to bottom. A positive offset moves a tap to the right.
#
# <details><summary>Hint</summary>
#
# With three taps around (4, 3) the rows are 3, 4 and 5, whatever the offsets.
#
# </details>


# %% tags=["exercise"]
def vertical_tap_places(y, x, offsets):
    """The centre (y, x), and a list of K offsets, already summed. Return K pairs (y, x)."""
    raise NotImplementedError


exercises.places.check(vertical_tap_places)

# %%
# exercises.places.show_solution()

# %% [markdown]
# ### Can gradients bend it?
#
# Start with a straight snake and reward it for the darkness under its taps. A `tanh` keeps each
# step between −1 and 1.

# %%
raw = torch.zeros(8, requires_grad=True)
_, axes = plt.subplots(1, 3, figsize=(10, 2.8))
panels = dict(zip((0, 2, 40), axes, strict=True))
for update in range(41):
    with torch.enable_grad():
        y = 6 + offsets_of(raw.tanh())
        reward = (tent(y - rows) * darkness[:, 4:13]).sum(0).mean()
    if update in panels:
        draw_taps(panels[update], f"{update} updates: darkness {reward:.2f}", y.detach())
    raw += 0.6 * torch.autograd.grad(reward, raw)[0]
plt.show()

# %% [markdown]
# It finds the crack. The outer taps start too far away to feel much, and the inner ones carry them
# there, because an inner step moves every tap beyond it. Keep in mind, though, that *we* paid this
# snake to lie on the crack. The network's snakes are paid only for a good mask.
#
# ## 4. The snake convolution
#
# A network cannot run forty updates at each pixel. It *predicts* the steps, with a small
# convolution. The paper does not say how; a 3×3 convolution and a `tanh` are **our reading**. After
# that, a snake is an ordinary convolution: multiply what each tap sees by that tap's weights, and
# add.


# %%
def horizontal_snake(x, offsets, weight):
    """x (b, inputs, h, w), offsets (b, K, h, w), weight (outputs, inputs, K)."""
    (height, width), taps = x.shape[2:], weight.shape[2]
    padded, row, total = F.pad(x, (taps // 2, taps // 2)), torch.arange(height), 0
    for tap in range(taps):
        shifted = padded[..., tap : tap + width]  # this tap's column, for every position
        y = row[:, None] + offsets[:, tap]  # and its row
        seen = torch.einsum("bhwr,birw->bihw", tent(y[..., None] - row), shifted)  # over rows r
        total = total + torch.einsum("oi,bihw->bohw", weight[..., tap], seen)
    return total


def snake(layer, x):
    """A trained snake. The vertical one is the horizontal one with the map transposed."""
    offsets = cracklib.ops.snake_offsets(layer.steps(x).tanh())
    turn = torch.clone if layer.axis == "horizontal" else lambda t: t.transpose(2, 3)
    bent = turn(horizontal_snake(turn(x), turn(offsets), layer.strip.weight))
    return bent + layer.strip.bias[:, None, None]


# %% [markdown]
# Test it on real features. The network's first [stage](../docs/glossary.md#stage) turns each 4×4
# block of pixels into one **[token](../docs/glossary.md#token)** with 32 channels, and from here on
# offsets count in tokens. With zero offsets we must get a plain strip convolution, and with the
# predicted ones, the package's layer.

# %%
pairs = [crack_window(*pair, 192) for pair in course.examples(course.lesson_dataset(), 12)]
image, label = crack_window(*pairs[6], 128)
model = cracklib.load_model("hfr-mamba-tiny")
spa = model.decoder.skips[0]

caught = []
with spa.register_forward_pre_hook(lambda _, inputs: caught.append(inputs[0])):
    model(to_batch(model, image))
x, weight = caught[0], spa.horizontal.strip.weight

# %%
close = {"atol": 1e-3, "rtol": 1e-3}
straight = horizontal_snake(x, torch.zeros(1, 3, *x.shape[2:]), weight)
torch.testing.assert_close(straight, F.conv2d(x, weight[:, :, None], padding=(0, 1)), **close)
for layer in (spa.horizontal, spa.vertical):
    torch.testing.assert_close(snake(layer, x), layer(x), **close)
print(f"Both snakes equal the package's, on {tuple(x.shape)} with {weight.shape[2]} taps.")

# %% [markdown]
# Only three taps? The paper gives its snakes a 3×3 [receptive
# field](../docs/glossary.md#receptive-field), and three taps that move by at most 1 cover exactly
# that, so three is **our reading**. It is a very short snake: a centre and two ends, with nothing
# to sum. The option `snake_taps` builds longer ones.
#
# ## 5. Snake Perception Attention
#
# SPA sits on the **[skip connections](../docs/glossary.md#skip-connection)**, which carry the fine
# maps of the first three stages across to the part of the network that draws the mask. Its job is
# to bring out the crack in them. It adds the two snakes, scales each channel by a
# [gate](../docs/glossary.md#gate), and adds the result to its input (Eq. 3 and 6):
#
# $$g = \text{ReLU}\big(\max_{y, x} X\big), \qquad
# \text{SPA}(X) = X + \big(\text{Snake}_h(X) + \text{Snake}_v(X)\big) \odot g$$

# %%
boxes = {
    "x": (0, 1.5, "X\n32 × 32²"),
    "h": (1.3, 1, "horizontal snake\n32 × 32²"),
    "v": (1.3, 2, "vertical snake\n32 × 32²"),
    "g": (1.3, 0, "maximum, ReLU\ng: 32 × 1²"),
    "sum": (2.4, 1.5, "+"),
    "times": (3.1, 1.5, "× g"),
    "same": (1.3, 3, "unchanged"),
    "out": (4, 2.3, "+\n32 × 32²"),
}
show_diagram(boxes, "x h sum times out", "x v sum", "x g times", "x same out", highlight="h v")

# %% [markdown]
# ### Exercise 4: the gate (3 minutes)
#
# Write $g$ before you read on. It has no weights.
#
# <details><summary>Hint</summary>
#
# `amax` takes several dimensions at once, and `keepdim=True` lets the result multiply a map.
#
# </details>


# %% tags=["exercise"]
def spa_channel_gate(x):
    """x is (b, c, h, w). Return (b, c, 1, 1)."""
    raise NotImplementedError


exercises.gate.check(spa_channel_gate)

# %%
# exercises.gate.show_solution()

# %% [markdown]
# With the gate, SPA is two lines. Check them, and look at what they do to stage 1's map.

# %%
gate = F.adaptive_max_pool2d(x, 1).relu()
added = (snake(spa.horizontal, x) + snake(spa.vertical, x)) * gate
torch.testing.assert_close(x + added, spa(x), atol=1e-2, rtol=1e-3)
print("Equal to the package's SPA.")

# %%
figure, axes = plt.subplots(1, 4, figsize=(10, 2.6), width_ratios=(1, 1, 1, 1.3))
axes[0].imshow(image)
axes[0].set(title="photo", xlabel="x (pixels)", ylabel="y (pixels)")
for ax, title, maps in zip(axes[1:], ("X", "what SPA adds"), (x, added), strict=False):
    figure.colorbar(ax.imshow(maps[0].square().mean(0).sqrt()), shrink=0.7)
    ax.set(title=title, xlabel="x (tokens)")
axes[3].bar(range(gate.numel()), gate.flatten())
axes[3].axhline(1, color="black", linestyle=":")
axes[3].set(title="the gate", xlabel="channel", ylabel="g")
plt.show()
assert added.norm() > 2 * x.norm()

# %% [markdown]
# The two maps show the root mean square over the channels. As the colour bars show, what SPA adds
# is several times larger than the map that it is added to. A maximum suits cracks: a mean over the
# picture would hardly notice a line that covers a few percent of it, while one strong token is
# enough for a maximum. But this is no gate in the usual sense. It is not limited to 1 (the dotted
# line), and it shuts only if a channel is negative *everywhere*. Think of it as a volume knob that
# the loudest token turns. It also means that one bright object in a corner can change the result
# all over the picture.
#
# ## 6. Do the trained snakes follow the crack?
#
# First look. At tokens on the [label](../docs/glossary.md#label)'s centre line we draw the snake
# whose direction suits the crack there: horizontal where it runs flatter than 45°, vertical
# elsewhere. The crack's own slope comes from the label. A label changes across its line and not
# along it, so the ratio of its two gradients gives the slope. The next cell is only this
# bookkeeping, and you may skim it.


# %%
def to_tokens(pixels, stride):
    return F.avg_pool2d(torch.tensor(pixels.copy()).float()[None], stride)[0]


def crack_tokens(mask, stride):
    """Rows, columns and slopes of the centre-line tokens where the crack is flatter than 45°."""
    cover = to_tokens(mask, stride).numpy()
    dy, dx = (gaussian_filter(cover, 0.8, order) for order in ((1, 0), (0, 1)))
    yy, xx, xy = (gaussian_filter(product, 0.8) for product in (dy * dy, dx * dx, dx * dy))
    on_line = to_tokens(skeletonize(mask), stride).numpy() >= 0.5 / stride
    i, j = np.array((on_line & (yy > xx))[1:-1, 1:-1].nonzero()) + 1  # not on the border
    return i, j, -xy[i, j] / yy[i, j]


def views(trace, mask, stage):
    """(axis, grey picture, label, offsets), transposed so that each snake lies horizontally."""
    grey = trace.image.mean(axis=2)
    yield "horizontal", grey, mask, trace.get("horizontal offsets", stage)
    yield "vertical", grey.T, mask.T, trace.get("vertical offsets", stage).mT


# %%
traces = [(analysis.Trace(model, photo), mask) for photo, mask in pairs]
figure, axes = plt.subplots(1, 3, figsize=(10, 3.7))
for ax, (trace, mask) in zip(axes, traces[::4], strict=True):
    ax.imshow(trace.image, extent=(0, 192, 192, 0))
    for axis, _, turned, offsets in views(trace, mask, stage=1):
        for i, j, _ in zip(*crack_tokens(turned, 4), strict=True):
            xy = 4 * np.array([j + np.arange(-1, 2), i + offsets[:, i, j].numpy()]) + 2
            xy, colour = (xy, style.ORANGE) if axis == "horizontal" else (xy[::-1], style.SKY)
            if j % 3 == 0:  # every third, so that they do not overlap
                ax.plot(*xy, "o-", color=colour, markersize=3.5, markeredgecolor="black", mew=0.5)
    pixels = np.argwhere(mask)
    middle = pixels[np.abs(pixels - 96).sum(axis=1).argmin()].clip(36, 156)
    ax.set(xlim=middle[1] + [-36, 36], ylim=middle[0] + [36, -36], xlabel="x (pixels)")
axes[0].set_ylabel("y (pixels)")
figure.suptitle("Stage 1's trained snakes: horizontal in orange, vertical in blue", size=11)
plt.show()

# %% [markdown]
# Among dozens of snakes you can always find one that hugs the crack, and one that does not. So we
# count, over twelve pictures and all three SPA modules, with two tests.
#
# For each chosen token we keep the crack's slope and the offsets of the snake's two ends. We also
# keep what each end *could* land on: the three tokens one up, straight on and one down, with the
# share of each that is labelled crack, and its grey level. (We treat a token as its own block of
# pixels, though its features also depend on the pixels around that.)


# %%
def survey(stage):
    """A table as {column: tensor}, with one row for each snake on a crack."""
    stride, found = 2 ** (stage + 1), []
    for picture, (trace, mask) in enumerate(traces):
        for axis, grey, turned, offsets in views(trace, mask, stage):
            i, j, slope = crack_tokens(turned, stride)
            # (snakes, 2 ends, 3 choices): the rows above, at and below, in both end columns
            around = i[:, None, None] + [-1, 0, 1], j[:, None, None] + [[-1], [1]]
            cover, shade = (to_tokens(pixels, stride)[around] for pixels in (turned, grey))
            tags = [torch.full([len(i)], tag) for tag in (picture, axis == "vertical")]
            found.append((torch.tensor(slope), offsets[[0, 2]][:, i, j].T, cover, shade, *tags))
    names = "slope", "ends", "cover", "shade", "picture", "vertical"
    return dict(zip(names, map(torch.cat, zip(*found, strict=True)), strict=True))


surveys = {stage: survey(stage) for stage in (1, 2, 3)}

# %% [markdown]
# **Test 1: does the snake tilt as the crack does?** A snake's slope is half the difference between
# the offsets of its two ends. If it follows the crack, the points lie along the diagonal, and the
# correlation $r$ is near 1.
#
# A test is only worth something if it can be passed. So we also enter a rule with no learning in
# it: *each end goes to the darkest of its three tokens.*

# %% tags=["nbval-ignore-output"]
_, axes = plt.subplots(1, 3, figsize=(10, 3.4), sharey=True)
for ax, (stage, s) in zip(axes, surveys.items(), strict=True):
    s["darkest"] = s["shade"].argmin(2) - 1.0
    tilt, rule = (s[key].diff()[:, 0] / 2 for key in ("ends", "darkest"))
    r = {"the darkest-token rule": np.corrcoef(s["slope"], rule)[0, 1]}
    for axis, marker, colour in (("horizontal", ".", style.ORANGE), ("vertical", "+", style.BLUE)):
        keep = s["vertical"] == (axis == "vertical")
        ax.plot(s["slope"][keep], tilt[keep], marker, color=colour, markersize=4, label=axis)
        r[axis] = np.corrcoef(s["slope"][keep], tilt[keep])[0, 1]
    assert r["the darkest-token rule"] > 0.3
    assert max(r["horizontal"], r["vertical"]) < r["the darkest-token rule"]
    assert (s["ends"].abs() > 0.9).float().mean() > 0.5
    ax.plot([-1, 1], [-1, 1], "k:", label="following")
    ax.set(title=f"stage {stage}: {len(tilt)} snakes", xlabel="the crack's slope")
    print(f"stage {stage}, r of", ",  ".join(f"{name} {value:+.2f}" for name, value in r.items()))
axes[0].set_ylabel("the snake's slope")
axes[2].legend(loc="upper left", bbox_to_anchor=(1, 1))
plt.show()

# %% [markdown]
# The simple rule passes in every stage. Some of the trained snakes lean the crack's way too, but
# less clearly, and an $r$ near 0 means that the crack's slope makes no difference to them. Notice
# the rows of dots at −1, 0 and 1. Most ends have run to their limit of one token, where tanh is
# flat and passes hardly any gradient. Such a snake is a diagonal or a V, with little in between.
#
# **Test 2: do its ends land on crack?** Read the label where the two ends are, with the same
# blending as the network. We compare with a straight strip, with the darkest-token rule, and with
# the best that any snake could do. *Shuffled* gives each token the trained offsets of some other
# token: the same poses, with no knowledge of the place.


# %%
def on_crack(s, ends):
    """The share of crack under the two ends, for each snake."""
    return (tent(ends[..., None] - torch.arange(-1, 2)) * s["cover"]).sum(2).mean(1)


generator, landed = torch.Generator().manual_seed(0), {}
for stage, s in surveys.items():
    shuffled = s["ends"].clone()
    for keep in (s["vertical"], ~s["vertical"]):
        shuffled[keep] = shuffled[keep][torch.randperm(keep.sum(), generator=generator)]
    poses = {"straight": 0 * shuffled, "trained": s["ends"], "shuffled": shuffled}
    poses |= {"darkest token": s["darkest"], "best possible": s["cover"].argmax(2) - 1.0}
    landed[stage] = {name: on_crack(s, ends) for name, ends in poses.items()}

# %%
_, axes = plt.subplots(1, 3, figsize=(10, 2.5), sharey=True)
assert all(landed[s]["trained"].mean() < landed[s]["straight"].mean() for s in (1, 2))
colours = [style.GREY, style.VERMILION, style.GREY, style.BLUE, style.BLUE]
for ax, (stage, shares) in zip(axes, landed.items(), strict=True):
    bars = ax.barh(list(shares), [share.mean() for share in shares.values()], color=colours)
    ax.bar_label(bars, fmt="%.2f", padding=2)
    ax.set(title=f"stage {stage}", xlabel="share of crack under the ends", xlim=(0, 1))
axes[0].invert_yaxis()
plt.show()

# %% [markdown]
# In the two fine stages, the trained snakes land on less crack than a straight strip would. But
# tokens of one picture are much alike, so hundreds of them are not hundreds of witnesses. Let each
# *picture* vote. We say that a stage's snakes follow the crack if they beat both the straight strip
# and their own shuffled poses in at least ten pictures of the twelve. Tossing a coin reaches ten of
# twelve about 2% of the time. By the same standard, they *stray* from the crack if the straight
# strip wins ten, which aimless wobbling is enough for. A vote gives only the direction of an
# effect; the bars above give its size.


# %% tags=["nbval-ignore-output"]
def wins(stage, pose, rival):
    """In how many pictures does `pose` put more crack under the ends than `rival`?"""
    lead = landed[stage][pose] - landed[stage][rival]
    return (torch.bincount(surveys[stage]["picture"], lead) > 0).sum().item()


for stage in landed:
    for pose in ("trained", "darkest token"):
        beats = [wins(stage, pose, rival) for rival in ("straight", "shuffled")]
        verdict = "strays" if wins(stage, "straight", pose) >= 10 else "undecided"
        verdict = "follows" if min(beats) >= 10 else verdict
        votes = f"beats straight in {beats[0]:2}, shuffled in {beats[1]:2}"
        print(f"stage {stage}, {pose:13} {votes}: {verdict}")
        assert (verdict == "follows") == (pose == "darkest token")

# %% [markdown]
# The darkest-token rule follows the crack in all three stages. **The trained snakes follow it in
# none.** That is no bug. A snake's centre is on the crack already, and "darker than the wall beside
# me" is fine evidence too. The loss rewards whatever helps the mask. So ask one last thing: does
# the bending matter to the mask? We overwrite the offsets in the trained network, and score it.

# %% tags=["nbval-ignore-output"]
changes = {
    "as trained": lambda offsets: offsets,
    "one mean pose per picture": lambda offsets: offsets.mean((2, 3), True).expand_as(offsets),
    "straightened": torch.zeros_like,
    "mirrored": torch.neg,
}
f1 = {}
for name, change in changes.items():
    network = copy.deepcopy(model)
    for module in network.decoder.skips:
        module.horizontal.offsets.forward = module.vertical.offsets.forward = change
    found = [(cracklib.predict(network, photo).probability, mask) for photo, mask in pairs]
    f1[name] = metrics.strict_scores(found, shape_scores=False)["f1"]
    print(f"{name:26} F1 = {f1[name]:.3f}")
assert max(f1.values()) - min(f1.values()) < 0.06

# %% [markdown]
# All four scores lie within a few hundredths of each other, even with every snake bent the wrong
# way. The bending hardly matters to this network's masks. That does not say whether a network
# *trained* with straight strips would be worse. And this is one small network, from one
# [seed](../docs/glossary.md#seed), with three taps: the paper reports scores for SPA, but no
# measurement of its taps to compare with.
#
# Now go hunting yourself. Click on the crack, on its rim and on bare wall, in each stage.

# %% tags=["nbval-ignore-output"]
explorers.snake(model, image)

# %% [markdown]
# ### Exercise 5: your snake in the trained network (15 minutes)
#
# Our `horizontal_snake` weighs *every* row for each tap, though only two count. PyTorch's
# `F.grid_sample(x, grid, align_corners=False)` does bilinear sampling without that waste. Rewrite
# the snake with it.
#
# `grid` is (b, h, w, 2), and says where each output position reads. Its last axis holds **x first,
# then y**, scaled so that the map's edges are −1 and 1: position $p$ on a side of length $n$
# becomes $(2p + 1)/n - 1$.
#
# <details><summary>Hint</summary>
#
# Keep the loop over the taps, the line for `y` and the last `einsum`. A tap's columns are
# `torch.arange(width) + tap - taps // 2`; `expand_as(y)` gives them the rows' shape. Scale both,
# and `torch.stack` them along a new last axis. No padding is needed.
#
# </details>


# %% tags=["exercise"]
def snake_by_grid_sample(x, offsets, weight):
    """The arguments of `horizontal_snake`. Return (b, outputs, h, w)."""
    raise NotImplementedError


exercises.snake.check(snake_by_grid_sample)

# %%
# exercises.snake.show_solution()

# %% [markdown]
# All six snakes of the network now run your code, the vertical ones on a transposed map.


# %% tags=["nbval-ignore-output"]
def install(network, convolve):
    def run(layer, x):
        offsets, weight = cracklib.ops.snake_offsets(layer.steps(x).tanh()), layer.strip.weight
        if layer.axis == "horizontal":
            return convolve(x, offsets, weight) + layer.strip.bias[:, None, None]
        return convolve(x.mT, offsets.mT, weight).mT + layer.strip.bias[:, None, None]

    for module in network.decoder.skips:
        for layer in (module.horizontal, module.vertical):
            layer.forward = lambda x, layer=layer: run(layer, x)


course.try_in_network(exercises.snake, snake_by_grid_sample, install, model, image)

# %% [markdown]
# ## 7. The paper's, and ours
#
# | Point | The paper's text | Our reading |
# |---|---|---|
# | Offsets | summed steps between −1 and 1 (Eq. 4) | the same, with the centre fixed |
# | The vertical snake | Eq. 5 repeats Eq. 4 | walks along y, bends in x |
# | Where steps come from | not said | a 3×3 convolution and `tanh` |
# | Reading between pixels | not said | blending, with 0 outside the map |
# | Length | a 3×3 receptive field | three taps |
# | Norm or activation after a snake | none in Eq. 6 | none |
#
# ## Recap
#
# - Blending between pixels gives a tap's position a gradient, though a short-sighted one.
# - Summing bounded steps keeps the taps on a path no steeper than 45°, so SPA has two snakes.
# - SPA scales their sum by each channel's maximum, and adds it to the skip connection.
# - "Can follow a crack" is a fact about the design. "Does follow it" is a claim about weights, and
#   takes a measurement, with one rival that should fail and one that should pass. Our trained
#   snakes do not follow it.
#
# Next, [the whole of HFR-Mamba](07_hfr_mamba.ipynb).

# %% [markdown]
# ## Sources and further reading
#
# SPA is from [the HFR-Mamba paper](../docs/references.md). The snake convolution is
# from [Qi and others](https://arxiv.org/abs/2307.08388), who made it for blood vessels and roads.
#
# - [Deformable Convolutional Networks](https://arxiv.org/abs/1703.06211), by Dai and others, lets
#   every tap move on its own.
# - [Lipton and Steinhardt](https://arxiv.org/abs/1807.03341) discuss how a guess about why a module
#   works comes to be read as an explanation.
#
# [The references](../docs/references.md) give the full titles.
