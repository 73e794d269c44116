# %% [markdown]
# # 07 · HFR-Mamba
#
# **About 70 minutes,** with four exercises. You need the [wavelet branch and
# RVSS](05_wavelets.ipynb), [SPA](06_snakes.ipynb), and the [F1
# score](../docs/glossary.md#f1-score).
#
# We have the parts. What is missing is a way back: after four [stages](../docs/glossary.md#stage),
# a 128×128 picture has become 4×4 [tokens](../docs/glossary.md#token), and the answer may be a line
# two pixels wide. This lesson is about that round trip, down to where the network sees much and up
# to where it can draw finely.
#
# In this lesson you will
#
# - join the parts into an [encoder](../docs/glossary.md#encoder) and a
#   [decoder](../docs/glossary.md#decoder), and prove that they are the package's network,
# - give the decoder's inner stages a loss of their own,
# - see how we sized a network whose sizes were never published,
# - redo the paper's heatmap comparison, with numbers beside the colours.
#
# We found no released code for HFR-Mamba, so this is **our reading** of the paper, and the last
# section lists every choice. The trained weights are those of `hfr-mamba-tiny`: the same design,
# much narrower and shallower, trained on other pictures by our own recipe.

# %% tags=["nbval-ignore-output"]
import matplotlib.pyplot as plt
import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage

import cracklib
from cracklib import analysis, course, metrics, training
from cracklib.course.exercises import hfr_mamba as exercises
from cracklib.course.windows import crack_window
from cracklib.viz import explorers, style
from cracklib.viz.diagrams import show_diagram
from cracklib.viz.pictures import paint_outcomes, show_pictures

torch.set_grad_enabled(False)  # off, except where a cell asks for gradients
cracklib.runtime.tune_process()
style.use_style()

# %% [markdown]
# ## 1. Why there must be a way back
#
# Suppose that a stage were perfect, and each of its tokens knew exactly what share of its pixels is
# crack. Could we just enlarge that map? We can try it without any network: shrink the label,
# enlarge it again, and mark the highest pixels, as many as the label has.

# %%
pairs = [crack_window(*pair, 192) for pair in course.examples(course.lesson_dataset(), 8)]
image, label = crack_window(*pairs[4], 128)
masks = torch.tensor(label).float()[None, None]


def f1(*predictions_and_labels):
    return metrics.strict_scores(predictions_and_labels, shape_scores=False)["f1"]


panels = {}
for stride in (4, 8, 16, 32):
    back = F.interpolate(F.avg_pool2d(masks, stride), scale_factor=stride, mode="bilinear")[0, 0]
    mask = (back >= back.flatten().topk(label.sum()).values[-1]).numpy()
    title = f"from 1/{stride}: F1 {f1((mask.astype(float), label)):.2f}"
    panels[title] = paint_outcomes(image, mask, label)
show_pictures(panels, outcomes=True)

# %% [markdown]
# A coarse token can say *that* a crack passes through, and hardly *where*. The fine stages have the
# opposite trouble: they know where a dark line is, but have had few layers in which to decide
# whether it is a crack. So the network goes down through an **encoder**, and comes back up through
# a **decoder** that picks up the encoder's map of each size on the way. Drawn, it makes a U.

# %%
model = cracklib.load_model("hfr-mamba-tiny")
boxes = {"x": (1, 0, "picture\n3 × 128²"), "head": (3, 0, "head, ×4: logits\n1 × 128²")}
paths = ["x w1 w2 w3 w4", "x e1 e2 e3 e4 d3 d2 d1 head"]
for n, width in enumerate(model.config.widths, 1):
    side = 64 // 2**n
    shape = f"\n{width} × {side}²"
    boxes |= {f"w{n}": (0, n, "wavelets" + shape), f"e{n}": (1, n, "Down, RVSS" + shape)}
    paths.append(f"w{n} e{n}")
    if n < 4:
        boxes |= {f"s{n}": (2, n, "SPA" + shape), f"d{n}": (3, n, "×2, add, convs" + shape)}
        boxes[f"o{n}"] = (4, n, f"side output\n1 × {side}²")
        paths.append(f"e{n} s{n} d{n} o{n}")
boxes["turn"] = (3, 4, "stage 4's map" + shape)
paths[1] = paths[1].replace("e4", "e4 turn")
show_diagram(boxes, *paths, highlight="d1 d2 d3 o1 o2 o3 head")

# %% [markdown]
# You built the wavelets, RVSS and SPA in the last two lessons. Orange is new.
#
# ## 2. Down
#
# The paper says only that *Down* shrinks four times in stage 1 and twice in each later stage. **Our
# reading** is a 3×3 convolution with a [stride](../docs/glossary.md#stride) of 2 and a
# [BatchNorm](../docs/glossary.md#norm), and two of them for stage 1, which are called the
# **[stem](../docs/glossary.md#stem)**. With that, the encoder is Eq. 2 in a loop.


# %%
def encode(network, x):
    highs, features = network.wavelet_branch(x), []
    for down, blocks, high in zip(network.downsampling, network.stages, highs, strict=True):
        x = down(x)
        for block in blocks:
            x = block(x, high)
        features.append(x)
    return features


pixels = torch.tensor(image).permute(2, 0, 1)[None] / 255
features = encode(model, (pixels - 0.5) * 4)  # the network works on −2…2
[tuple(feature.shape[1:]) for feature in features]

# %% [markdown]
# ### Exercise 1: the paper's awkward size (4 minutes)
#
# The paper trains on pictures of 400×400, and 400 is no multiple of 32. Work out the side of each
# stage's map, for any picture. A 3×3 convolution with a stride of 2 and a padding of 1 puts an
# output on rows 0, 2, 4 and so on, for as long as there are rows.
#
# <details><summary>Hint</summary>
#
# Five rows give outputs on rows 0, 2 and 4, which makes three. There are five halvings, and the
# first one does not end a stage.
#
# </details>


# %% tags=["exercise"]
def stage_sides(side):
    """The side of the picture. Return a list with the sides of the four stages."""
    raise NotImplementedError


exercises.sides.check(stage_sides)

# %%
# exercises.sides.show_solution()  # remove the first # to see it

# %% [markdown]
# ## 3. Up
#
# Here is the paper's Eq. 7, for the decoder's first step. $X_3$ and $X_4$ are the maps of stages 3
# and 4.
#
#
# $$U_3 = \text{BN}(\text{ReLU}(\text{Conv}(\text{Up}(X_4 + \text{SPA}(X_3)))))$$
#
# Take it at its word.

# %% tags=["nbval-ignore-output"]
decoder = model.decoder
try:
    features[3] + decoder.skips[2](features[2])
except RuntimeError as error:
    print(error)

# %% [markdown]
# The two maps differ in size, and in our network in [channels](../docs/glossary.md#channel) too.
# **Our reading** moves one bracket, so that the deep map is enlarged *before* the sum, and gives it
# a 1×1 convolution to match the channels:
#
# $$U_3 = \text{Convs}\big(\text{Up}(\text{Narrow}(X_4)) + \text{SPA}(X_3)\big)$$
#
# *Up* is bilinear enlargement by 2. The paper's text asks for two 3×3 convolutions, so *Convs* is
# convolution, ReLU and BatchNorm, twice.
#
# One trap remains. At 400 pixels, stage 3 has 25 rows and stage 4 has 13, and twice 13 is 26. The
# easy way out is to stretch 13 straight to 25. But the thirteenth token is half outside the
# picture, so stretching squeezes everything a little towards the top. To see it, give each token
# its own position as its value, enlarge, and compare with the middle of the block that each new
# token stands for.

# %%
coarse, fine = (torch.arange(13.0) + 0.5) * 32, (torch.arange(25.0) + 0.5) * 16  # in pixels
stretched = F.interpolate(coarse[None, None], size=25, mode="linear")[0, 0]
trimmed = F.interpolate(coarse[None, None], scale_factor=2, mode="linear")[0, 0, :25]

plt.plot(fine, stretched - fine, "s-", label="stretch 13 → 25")
plt.plot(fine, trimmed - fine, "o-", label="double to 26, trim to 25")
plt.gca().set(xlabel="a token's place in the picture (pixels)", ylabel="misplaced by (pixels)")
plt.legend(loc="upper left", bbox_to_anchor=(1, 1))
plt.show()

# %% [markdown]
# Both are off at the very first token, which has no neighbour to blend with. After that, doubling
# and trimming is exact, while stretching drifts by up to fifteen pixels: several widths of a crack,
# and no error message. So we double and trim.


# %%
def enlarge(x, factor, size):
    return F.interpolate(x, scale_factor=factor, mode="bilinear")[..., : size[0], : size[1]]


def decode(decoder, features):
    """The decoder's three maps, finest first."""
    x, decoded = features[3], []
    for i in (2, 1, 0):
        stage, skip = decoder.stages[i], decoder.skips[i](features[i])
        x = stage.convs(enlarge(stage.narrow(x), 2, skip.shape[2:]) + skip)
        decoded.insert(0, x)
    return decoded


# %% [markdown]
# The last map is still a quarter of the picture's size. The paper enlarges it four times and gives
# no more detail. Our **head** enlarges sixteen channels, and only then applies a ReLU and reduces
# them to one [logit](../docs/glossary.md#logit). That order matters: a single enlarged channel
# could only ramp from one token to the next, whereas several, bent by a ReLU, can draw a line
# *between* two tokens.
#
# That is the whole network. Check it on a picture with odd sides, where a slip would show.


# %%
def draw(head, x, size):
    return head.classify(enlarge(head.hidden(head.fuse(x)), 4, size).relu())


odd = pixels[..., :100, :77]
ours = draw(decoder.head, decode(decoder, encode(model, (odd - 0.5) * 4))[0], odd.shape[2:])
torch.testing.assert_close(ours, model(odd), atol=1e-2, rtol=1e-3)
print("Equal to the package's HFR-Mamba:", tuple(ours.shape))

# %% [markdown]
# Does each of the four roads into the decoder carry something? Close one at a time, by replacing a
# stage's map with its mean, so that it no longer says where anything is. The deeper stages still
# get their true input.


# %% tags=["nbval-ignore-output"]
def mask_from(features):
    return draw(decoder.head, decode(decoder, features)[0], label.shape)[0, 0].numpy() > 0


panels, without = {}, []
for closed in range(4):
    kept = list(features)
    kept[closed] = kept[closed].mean((2, 3), keepdim=True).expand_as(kept[closed])
    mask = mask_from(kept)
    without.append(f1((mask.astype(float), label)))
    panels[f"no stage {closed + 1}: F1 {without[-1]:.2f}"] = paint_outcomes(image, mask, label)
show_pictures(panels, outcomes=True)

whole = f1((mask_from(features).astype(float), label))
print(f"With all four: F1 {whole:.2f}")
assert np.argmin(without) == 0 and abs(whole - without[3]) < 0.05

# %% [markdown]
# Closing stage 1 does the most damage: the crack is still found, but its outline is lost. Closing
# stage 4 changes almost nothing. This window did not need it, since a plain dark crack can be
# recognised from close up.
#
# ## 4. A loss for every stage
#
# If only the final mask is judged, the deep stages hear of their mistakes through every layer above
# them, and the short road through stage 1 may do all the learning. **Deep supervision** gives each
# decoder stage a 1×1 convolution that makes a small mask of its own, a **side output**, and judges
# that as well (Eq. 8):
#
#
# $$L_t = \text{CrossEntropy}(\text{side}_t,\ \text{Down}(\text{label})), \qquad t = 1, 2, 3$$
#
# The paper does not say how to shrink the label. For a fat object it would hardly matter. For a
# crack, compare three ways.

# %%
ways = {
    "pick one pixel in 8×8": masks[..., ::8, ::8],
    "take the maximum": F.max_pool2d(masks, 8),
    "take the mean": F.avg_pool2d(masks, 8),
}
big = {name: F.interpolate(x, scale_factor=8)[0, 0].numpy() for name, x in ways.items()}
show_pictures({"label": label} | big)

# %% [markdown]
# Picking, which is what nearest-neighbour resizing does, keeps a thin crack only where it happens
# to cross a picked pixel. The maximum keeps it whole, and makes it at least eight pixels wide. The
# mean keeps both its course and its amount, so the mean is **our reading**. Cross-entropy is
# content with a target of 0.25: it is lowest when the prediction is 0.25 too.
#
# ### Exercise 2: shrink a label of any size (4 minutes)
#
# Side outputs round their sizes up, as you found in exercise 1, so the label must too. A block that
# hangs over the edge should average the pixels that it has.
#
# <details><summary>Hint</summary>
#
# Read about `ceil_mode` in the help of `F.avg_pool2d`.
#
# </details>


# %% tags=["exercise"]
def shrink_label(masks, factor):
    """masks is (b, 1, H, W), of 0s and 1s. Return (b, 1, ⌈H / factor⌉, ⌈W / factor⌉)."""
    raise NotImplementedError


exercises.shrink.check(shrink_label)

# %%
# exercises.shrink.show_solution()

# %% [markdown]
# Side outputs are ignored when the network predicts, but they give us a window into it. Read from
# left to right, this is the decoder making up its mind. Dim coarse maps are no sign of doubt: they
# were trained to give the *share* of crack in a token.

# %%
outputs = model(pixels, side_outputs=True)  # the logits, then the sides at 1/4, 1/8 and 1/16
names = "final", "side output at 1/4", "side output at 1/8", "side output at 1/16"
maps = [F.interpolate(logits.sigmoid(), size=128)[0, 0].numpy() for logits in outputs]
show_pictures(dict(zip(names[::-1], maps[::-1], strict=True)))

# %% [markdown]
# ## 5. The loss
#
# The final output is judged by the **[Dice loss](../docs/glossary.md#dice-loss)**, which is one
# minus an F1 score made of probabilities $p$ instead of yes and no. With the label $g$, Eq. 9 and
# 10 are
#
# $$L = L_\text{Dice} + \lambda\,(L_1 + L_2 + L_3), \qquad
# L_\text{Dice} = 1 - \frac{2 \sum p\,g}{\sum p^2 + \sum g^2}, \qquad \lambda = 0.4.$$
#
# Eq. 11 spells out the cross-entropy, and lacks a pair of brackets: its minus sign and its mean
# must cover both terms, $-\text{mean}\big(g \log p + (1-g) \log (1-p)\big)$.
#
# Many papers write Dice without the squares. To see what they change, take a prediction that is
# perfect on the crack and has a faint haze everywhere else.

# %%
haze = torch.linspace(0, 0.5, 51)
hazy = torch.maximum(masks.flatten(), haze[:, None])  # one prediction in each row
overlap, area = hazy @ masks.flatten(), masks.sum()

plt.plot(haze, 1 - 2 * overlap / (hazy.sum(1) + area), "--", label="without squares")
plt.plot(haze, 1 - 2 * overlap / (hazy.square().sum(1) + area), label="with squares (Eq. 10)")
plt.gca().set(xlabel="probability given to every background pixel", ylabel="Dice loss")
plt.legend(loc="upper left", bbox_to_anchor=(1, 1))
plt.show()

# %% [markdown]
# Every one of these predictions gives a perfect mask. Plain Dice punishes the haze at once, because
# there is so much background. With squares, a haze of 0.02 counts as 0.0004, and the loss saves its
# effort for the pixels that are really in doubt.
#
# ### Exercise 3: Eq. 9 (8 minutes)
#
# Write the whole loss. Sum Dice's three terms over the whole batch, and add 1 above and below the
# line, so that a batch with no crack does not divide by zero.
#
# <details><summary>Hint</summary>
#
# All four outputs are logits. Dice needs the sigmoid of the first.
# `F.binary_cross_entropy_with_logits` takes each of the others as it is, with the label shrunk 4, 8
# or 16 times.
#
# </details>


# %% tags=["exercise"]
def hfr_total_loss(outputs, masks, weight):
    """outputs: logits at 1/1, 1/4, 1/8 and 1/16 of the masks' size. `weight` is λ."""
    raise NotImplementedError


exercises.loss.check(hfr_total_loss)

# %%
# exercises.loss.show_solution()

# %% [markdown]
# Here are the terms for our window, added up and compared with the package's loss. Its `paper`
# preset trains with exactly this. The shipped weights had a form of the `laptop` recipe of
# [lesson 11](11_training.ipynb), which keeps the side losses but judges the final output by plain
# Dice and cross-entropy.

# %% tags=["nbval-ignore-output"]
terms = {"Dice": training.dice_loss(outputs[0], masks, squared=True)}
for logits, factor in zip(outputs[1:], (4, 8, 16), strict=True):
    p, g = logits.sigmoid().clamp(1e-7, 1 - 1e-7), F.avg_pool2d(masks, factor)
    terms[f"λ · side at 1/{factor}"] = -0.4 * (g * p.log() + (1 - g) * (1 - p).log()).mean()

theirs = training.segmentation_loss(outputs, masks, bce=0, sides=0.4, squared_dice=True)
torch.testing.assert_close(sum(terms.values()), theirs, atol=1e-3, rtol=0)
print(" + ".join(f"{value:.3f} ({name})" for name, value in terms.items()), f"= {theirs:.3f}")

# %% [markdown]
# ## 6. How big is it?
#
# The paper gives no widths and no depths. It gives two totals, in its Table 4: 22.1 million
# parameters and 21.9 G operations, which we take to be
# [multiply-adds](../docs/glossary.md#multiply-add) at 400×400. We chose the sizes of `hfr-mamba` to
# meet both. The work grows with the number of pixels, so to save time we count it on a small
# picture and scale up. That comes out a little low, since it misses the rounding of 12.5 rows to
# 13.

# %%
full = cracklib.build_model("hfr-mamba")
cost, scale = analysis.count_cost(full, size=64, repeats=0), (400 / 64) ** 2
print("widths", full.config.widths, "and depths", full.config.depths)
print(f"{cost.parameters / 1e6:.1f} M parameters, about {cost.multiply_adds * scale / 1e9:.1f} G")

# %%
parts = {"wavelet branch": ["wavelet_branch"], "Down": ["downsampling"]}
parts |= {f"RVSS, stage {i + 1}": [f"stages.{i}"] for i in range(4)}
parts |= {"SPA": ["decoder.skips"], "decoder": ["decoder.stages", "decoder.sides", "decoder.head"]}
_, (left, right) = plt.subplots(1, 2, figsize=(10, 2.8), sharey=True)
for name, keys in parts.items():
    left.barh(name, sum(cost[key].parameters for key in keys) / 1e6, color=style.BLUE)
    right.barh(name, sum(cost[key].multiply_adds for key in keys) * scale / 1e9, color=style.BLUE)
left.set_xlabel("parameters (millions)")
right.set_xlabel("multiply-adds at 400×400 (G)")
left.invert_yaxis()
plt.show()

# %% [markdown]
# The weights sit in the deep stages, while the work is spread out: each stage has twice the width
# of the last, which makes four times the weights in a block, but a quarter of the tokens. The
# paper's two ideas, the wavelet branch and SPA, are cheap beside the backbone. And two totals
# cannot fix eight numbers. Many other networks would fit, so meeting them is no evidence that we
# found the authors'.
#
# ## 7. With and without the wavelets
#
# The paper's Fig. 7 shows heatmaps of the network with and without its wavelet branch, and the
# authors read two things in them: the branch picks up fine side cracks, and it makes cracks more
# continuous. We have such a pair, `hfr-mamba-tiny` and a twin trained without the branch.
#
# The paper's text does not say which layer it shows, or what kind of heatmap. We use
# **[Grad-CAM](../docs/glossary.md#grad-cam)**: weigh each channel of a layer by how much raising it
# would raise the logits on the labelled crack, add the channels up, and keep what is positive. For
# the last decoder stage, that is:

# %%
with torch.enable_grad():
    layer = decode(decoder, features)[0].detach().requires_grad_()
    logits = draw(decoder.head, layer, label.shape)[0, 0]
    (gradient,) = torch.autograd.grad(logits[torch.tensor(label)].sum(), layer)
cam = (gradient.mean((2, 3), keepdim=True) * layer).sum(1)[0].relu()

theirs = analysis.layer_heatmaps(model, image, ["decoder.stages.0"], region=label)
torch.testing.assert_close(cam / cam.max(), theirs["decoder.stages.0"].grad_cam, atol=1e-2, rtol=0)
print("Equal to the package's Grad-CAM.")

# %% [markdown]
# A simpler heatmap is a layer's **activity**, the root mean square over its channels. We use that
# for stage 1, since Grad-CAM is often blank so early in a network.

# %%
twins = {"with": model, "without": cracklib.load_model("hfr-mamba-tiny-no-wavelet")}
layers = "stages.0.0", "stages.1.0", "decoder.stages.0"
figure, grid = plt.subplots(2, 3, figsize=(7.5, 4.4), sharex=True, sharey=True, dpi=80)
for axes, (name, network) in zip(grid, twins.items(), strict=True):
    first, second, last = analysis.layer_heatmaps(network, image, layers, region=label).values()
    heats = first.activity / first.activity.max(), second.grad_cam, last.grad_cam
    for ax, heat in zip(axes, heats, strict=True):
        shown = ax.imshow(heat, vmin=0, vmax=1, extent=(0, 128, 128, 0))
    axes[0].set_ylabel(f"{name} the branch\ny (pixels)")
for i, title in enumerate(("stage 1, activity", "stage 2, Grad-CAM", "decoder, Grad-CAM")):
    grid[0, i].set_title(title)
    grid[1, i].set_xlabel("x (pixels)")
figure.colorbar(shown, ax=grid, shrink=0.7, label="share of the map's peak")
plt.show()

# %% [markdown]
# You can probably tell a story about these two rows. Be careful with it. Each map is scaled to its
# own peak, two networks differ in their heatmaps even when they differ only in their
# [seed](../docs/glossary.md#seed), and with several layers and pictures to choose from, some pair
# will support any story.
#
# The paper's two claims are about the cracks that get found, so we can test them on the masks. For
# **fine cracks**, take the parts of the label that are under five pixels wide, and count the share
# found. For **continuity**, count the separate pieces that the mask leaves of the labelled crack,
# beyond those that the label has itself.


# %% tags=["nbval-ignore-output"]
def judge(network, photo, truth):
    result, square = cracklib.predict(network, photo), np.ones((3, 3))
    thin = truth & ~ndimage.binary_opening(truth, np.ones((5, 5)))  # no 5×5 square fits here
    pieces, of_label = (ndimage.label(x, square)[1] for x in (result.mask & truth, truth))
    return f1((result.probability, truth)), result.mask[thin].mean(), pieces - of_label


scores = {name: np.array([judge(net, *pair) for pair in pairs]) for name, net in twins.items()}
for name, network in twins.items():  # a comparison is fair only if these agree
    print(f"Trained for {sum(run['steps'] for run in network.usage.runs)} steps {name} the branch.")

# %% tags=["nbval-ignore-output"]
measures = {"F1": 1, "share of thin crack found": 1, "extra pieces": -1}  # −1: fewer is better
_, axes = plt.subplots(1, 3, figsize=(10, 3.2))
for i, (ax, (measure, sign)) in enumerate(zip(axes, measures.items(), strict=True)):
    without, with_ = scores["without"][:, i], scores["with"][:, i]
    ax.plot(without, with_, "o", alpha=0.6)
    span = min(*without, *with_), max(*without, *with_)
    ax.plot(span, span, "k:")
    ax.set(title=measure, xlabel="without the branch", ylabel="with the branch")
    lead = sign * (with_ - without)
    print(
        f"{measure:26} mean {with_.mean():5.2f} with, {without.mean():5.2f} without. "
        f"Pictures won: {(lead > 0).sum()}, lost: {(lead < 0).sum()}."
    )
plt.show()
assert abs(scores["with"][:, 0].mean() - scores["without"][:, 0].mean()) < 0.04

# %% [markdown]
# Each dot is a picture, and the dotted line is a tie. The paper's claims predict dots above the
# line in the first two panels, and below it in the third. Our twins show no such clear lead: their
# mean F1 is the same to within a few hundredths. Read the three panels together, since a network
# can find more thin crack just by marking more, and can have few pieces by missing a crack
# altogether.
#
# This does not refute the paper. The dots compare two sets of weights, one seed each, on windows
# from the [validation list](../docs/glossary.md#validation-list). The paper's own gain from the
# branch is about one point of IoU (76.74 to 77.82, in its Table 5), with no spread over seeds
# beside it. To credit a gap of that size to the wavelets, you would train both networks several
# times and see whether the gap outgrows the scatter. [Lesson 12](12_ablations.ipynb) makes that
# test.
#
# Try the storytelling yourself. Find one layer that flatters the branch, and one that flatters its
# absence. Layers count from 0 here, so `stages.0.0` is stage 1's first block.

# %% tags=["nbval-ignore-output"]
both = [f"stages.{i}.0" for i in range(4)] + [f"decoder.stages.{i}" for i in (2, 1, 0)]
explorers.heatmaps(*twins.values(), image, names=("with", "without"), layers=both)

# %% [markdown]
# ### Exercise 4: the whole network (12 minutes)
#
# Wire HFR-Mamba from the diagram in section 1, without looking at `encode` and `decode`. These are
# your parts, with `i` counting from 0 at the finest stage:
#
# | Call | Gives |
# |---|---|
# | `network.wavelet_branch(x)` | a list of four maps |
# | `network.downsampling[i](x)` | Down |
# | `block(x, high)`, for each `block` in `network.stages[i]` | RVSS |
# | `network.decoder.skips[i](x)` | SPA |
# | `network.decoder.stages[i](deep, skip)` | one whole step up, to stage `i`'s size |
# | `network.decoder.head(x, (H, W))` | the logits |
#
# <details><summary>Hint</summary>
#
# Note the picture's size before you overwrite `x`. Go down with `i` = 0, 1, 2, 3 and keep each
# stage's result. Come up with `i` = 2, 1, 0. The deepest map has no SPA.
#
# </details>


# %% tags=["exercise"]
def hfr_forward(network, x):
    """x is (b, 3, H, W), already moved to −2…2. Return the logits, (b, 1, H, W)."""
    raise NotImplementedError


exercises.forward.check(hfr_forward)

# %%
# exercises.forward.show_solution()

# %% [markdown]
# Now the trained weights run through your wiring.


# %% tags=["nbval-ignore-output"]
def install(network, forward):
    network.segment = lambda x: [forward(network, x)]


course.try_in_network(exercises.forward, hfr_forward, install, model, image)

# %% [markdown]
# ## 8. The paper's, and ours
#
# Lessons 05 and 06 list the choices inside their modules. These are the rest.
#
# | Point | The paper's text | Our reading |
# |---|---|---|
# | Widths and depths | not given | chosen to meet Table 4's totals |
# | Down | by 4, then by 2 | strided 3×3 convolutions with BatchNorm |
# | Eq. 7 | adds maps of two sizes | narrow and enlarge the deep one, then add |
# | Odd sides | not mentioned | round up going down; double and trim coming up |
# | The head | enlarges by 4 | sixteen channels enlarged, a ReLU, then one logit |
# | Down(label) | not defined | each block's mean |
# | Eq. 10 and 11 | can give 0/0; lacks brackets | + 1 above and below; brackets added |
# | Fig. 7 | heatmaps | Grad-CAM at layers of our choice |
#
# ## Recap
#
# - Coarse stages cannot place a thin line, so a decoder climbs back and adds each finer map.
# - Sizes that do not divide need care: a stretch that looks harmless moves features off their
#   pixels.
# - Deep supervision judges each decoder stage against a shrunken label, and how you shrink it
#   matters for cracks.
# - A heatmap suggests a claim. Testing it takes a measure, many pictures and more than one seed.
#
# Next, the other network, starting with [TransMixer](08_transmixer.ipynb).

# %% [markdown]
# ## Sources and further reading
#
# The network is from [the HFR-Mamba paper](../docs/references.md). The heatmap is
# [Grad-CAM](https://arxiv.org/abs/1610.02391), by Selvaraju and others.
#
# - [U-Net](https://arxiv.org/abs/1505.04597), by Ronneberger, Fischer and Brox, is the best-known
#   network of this shape.
# - [V-Net](https://arxiv.org/abs/1606.04797) introduced the Dice loss with squares.
# - [Sanity Checks for Saliency Maps](https://arxiv.org/abs/1810.03292) shows how convincing a
#   heatmap of random weights can look.
#
# [The references](../docs/references.md) give the full titles.
