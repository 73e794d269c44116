# %% [markdown]
# # 10 · SRF and MixerCSeg
#
# **About 70 minutes,** with four exercises. This lesson uses [TransMixer](08_transmixer.ipynb) and
# [DEGConv](09_degconv.ipynb) as finished parts, so it is enough to know what they are for.
#
# One piece of MixerCSeg is missing: the [decoder](../docs/glossary.md#decoder), which turns four
# [feature maps](../docs/glossary.md#feature-map) of four sizes into one mask. It is the smallest
# module in the paper, and we will have built it within a few cells. That leaves time for something
# that is just as much a part of reading a paper. It makes two striking claims, a figure in which
# the decoder sharpens blurry features and a cost of 2.05 GFLOPs, and with the network in our hands
# we can examine both.
#
# In this lesson you will
#
# - build SRF, and run the whole network by hand from photo to mask,
# - redraw the paper's Fig. 6, and add the [control](../docs/glossary.md#control) that it lacks,
# - count the network's operations in two ways that differ by a factor of about twenty,
# - see what `mixercseg-fast` changes, and what each change saves.

# %% tags=["nbval-ignore-output"]
import timeit
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import torch
import torch.nn.functional as F

import cracklib
from cracklib import analysis, course
from cracklib.blocks.srf import SRF, LevelFusion
from cracklib.course.exercises import mixercseg as exercises
from cracklib.course.windows import crack_window
from cracklib.inference import to_batch
from cracklib.viz import explorers, style
from cracklib.viz.diagrams import show_diagram
from cracklib.viz.maps import show_maps
from cracklib.viz.pictures import paint_outcomes, show_pictures

torch.set_grad_enabled(False)  # nothing is trained here
cracklib.runtime.tune_process()
style.use_style()

# %% [markdown]
# ## 1. Four maps of one crack
#
# Here is the whole network, with shapes for a 128×128 picture. A *[stem](../docs/glossary.md#stem)*
# of four convolutions shrinks the picture to a quarter of its side. Four
# [stages](../docs/glossary.md#stage) follow, each a TransMixer block with a small feed-forward
# network, and between them the map is halved and its [channels](../docs/glossary.md#channel)
# doubled. Each stage's output also leaves through a DEGConv. The orange boxes are what we have yet
# to build.

# %%
boxes = {"photo": (0, 1, "photo\n3×128×128"), "stem": (0, 0, "stem\n16×32×32")}
for i in (1, 2, 3, 4):
    shape = f"{8 * 2**i}×{64 // 2**i}×{64 // 2**i}"
    boxes[f"t{i}"] = (i, 0, f"{'halve, ' * (i > 1)}TransMixer\n{shape}")
    boxes[f"d{i}"] = (i, 1, f"DEGConv\n{shape}")
boxes["srf"] = (2.5, 2.2, "SRF, Eq. 24 to 26\n32×32×32")
boxes["head"] = (4, 2.2, "head, Eq. 27\n1×128×128")
down = [f"t{i} d{i} srf" for i in (1, 2, 3, 4)]
show_diagram(boxes, "photo stem t1 t2 t3 t4", *down, "srf head", highlight="srf head")

# %% [markdown]
# The blue part is a loop. Note that the next stage gets `x` itself, not what DEGConv made of it.

# %%
pairs = [crack_window(*pair, 128) for pair in course.examples(course.lesson_dataset(), 8)]
image, label = pairs[7]
model = cracklib.load_model("mixercseg")


def encode(photo):
    x = model.stem((to_batch(model, photo) - 0.5) * 4)  # centre and spread the pixel values
    features = []
    for halve, stage, degconv in zip(model.downsampling, model.stages, model.degconvs, strict=True):
        x = stage(halve(x))
        features.append(degconv(x))
    return features


features = encode(image)
print(*(tuple(level.shape) for level in features))

# %% [markdown]
# We call the four results **levels**, and each of their positions a
# *[token](../docs/glossary.md#token)*. To draw a level, we take the root mean square over its
# channels and call that its *activity*.


# %%
def activity(level):
    return level[0].square().mean(0).sqrt()


maps = {f"level {i}": activity(level) for i, level in enumerate(features, start=1)}
show_maps({"photo": image} | maps, side=128)

# %% [markdown]
# There is the decoder's problem. Level 4 has passed through the most layers and had the best chance
# to tell a crack from a stain, but its tokens are 32 pixels wide. Level 1 can draw the crack's
# outline, and has had the least processing. We want the judgement of one and the pen of the other.
# (If level 4 looks like a mere blob, remember that 12 of its 16 tokens lie on the rim and feel the
# convolutions' zero padding. The paper's 512×512 pictures give it more room.)
#
# ## 2. SRF
#
# The simplest decoder, SegFormer's, enlarges every level to the size of the finest and stacks them.
# But enlarging invents no detail: a coarse "crack somewhere here" becomes a wide smear. **Spatial
# Refinement multi-level Fusion** adds one step. The finest level $F_1'$ makes a stencil α, with one
# number between 0 and 1 for each token, and the other levels are sprayed through it.
#
# $$\alpha = \sigma(\text{Conv}_{1\times1}(F_1')) \quad (24) \qquad
# F_i^{up} = \text{Upsample}(F_i') \quad (25) \qquad F_i'' = \alpha \odot F_i^{up} \quad (26)$$
#
# The paper prints $F_i'$ in Eq. 24, but its text and its code use $F_1'$. This α has nothing to do
# with the [hidden attention](../docs/glossary.md#hidden-attention) of lesson 04.
#
# Try it on one row of 16 tokens. The fine level responds to two thin dark things: a crack at token
# 5, and a scratch at token 13. The coarse level has four tokens, and believes only in the crack.

# %%
fine = torch.zeros(16).index_fill(0, torch.tensor([5, 13]), 1)
coarse = torch.tensor([0.0, 1.0, 0.0, 0.0])

alpha = torch.sigmoid(6 * fine - 3)  # Eq. 24, with a weight of 6 and a bias of −3
enlarged = F.interpolate(coarse[None, None], scale_factor=4, mode="linear")[0, 0]  # Eq. 25
steps = {"α: sharp, but fooled": alpha, "enlarged: right, but vague": enlarged}
steps["their product"] = alpha * enlarged  # Eq. 26

figure, axes = plt.subplots(1, 3, figsize=(9, 2.2), sharey=True)
for ax, (title, values) in zip(axes, steps.items(), strict=True):
    ax.bar(range(16), values)
    ax.set(title=title, xlabel="token", xticks=[0, 5, 13])
axes[0].set_ylabel("response")
plt.show()

# %% [markdown]
# A product is large only where both factors are, so it acts as an *and*: on a thin line, and in a
# region that looks cracked. Stacking and adding cannot say that without further layers.
#
# The real module first narrows every level to eight channels, a size that we take from the released
# code. Level 1 goes on unchanged, beside the three that it has refined.

# %%
boxes = {
    "f1": (0, 0, "level 1\n16×32×32"),
    "n1": (1, 0, "narrow\n8×32×32"),
    "a": (2.5, 0.75, "α, Eq. 24\n1×32×32"),
    "f": (0, 1.7, "levels 2 to 4\n32×16×16 …\n128×4×4"),
    "n": (1.1, 1.7, "narrow, enlarge\nEq. 25\n8×32×32 each"),
    "x": (2.5, 1.7, "multiply, Eq. 26\n24×32×32"),
    "out": (4, 0, "stack\n32×32×32"),
}
show_diagram(boxes, "f1 n1 out", "n1 a x", "f n x out", highlight="a x")

# %%
decoder = model.decoder


def enlarge_all(features):
    narrow = [layer(level) for layer, level in zip(decoder.narrow, features, strict=True)]
    return [F.interpolate(level, size=(32, 32), mode="bilinear") for level in narrow]  # Eq. 25


finest, *before = enlarge_all(features)
alpha = decoder.attention[0](finest).sigmoid()  # Eq. 24
after = [alpha * level for level in before]  # Eq. 26
fused = torch.cat([finest, *after], dim=1)

torch.testing.assert_close(fused, decoder(features), atol=1e-4, rtol=1e-4)
print("Our steps and the package's SRF agree.")

# %% [markdown]
# ### Exercise 1: enlarging without sliding (6 minutes)
#
# `size=(32, 32)` worked because our sides halve evenly. A side of 25 tokens halves to 13, the last
# of which half hangs over the edge. Stretch those 13 straight back to 25, and the features slide by
# up to a token, which is more than the width of many cracks. Write the safe version: enlarge
# bilinearly by exactly `factor`, then cut off what hangs over at the bottom and on the right.
#
# <details><summary>Hint</summary>
#
# Give `F.interpolate` a `scale_factor` in place of a `size`, and slice the result.
#
# </details>


# %% tags=["exercise"]
def enlarge_level(level, factor, size):
    """level is (b, c, h, w), and size is the (height, width) to return."""
    raise NotImplementedError


exercises.enlarge.check(enlarge_level)

# %%
# exercises.enlarge.show_solution()  # remove the first # to see it

# %% [markdown]
# ## 3. The head, and the whole network
#
# $$r = \mu\big([F_1^{up}; F_2^{up}; F_3^{up}; F_4^{up}]\big) \quad (27)$$
#
# The head $\mu$ is a 1×1 convolution and a two-layer network that looks at one pixel at a time. The
# paper enlarges the stack to the picture's size first. We enlarge just before the ReLU: mixing
# channels and interpolating between tokens are both linear, so their order does not matter, and the
# small map has a sixteenth of the positions. (The norm inside `fuse` takes its statistics from the
# small map, which is a slight difference.)

# %%
hidden = model.head.hidden(model.head.fuse(fused))
hidden = F.interpolate(hidden, scale_factor=4, mode="bilinear")
logits = model.head.classify(F.relu(hidden))

torch.testing.assert_close(logits, model(to_batch(model, image)), atol=1e-2, rtol=1e-3)
print("From photo to logits, our steps and the package's MixerCSeg agree.")

probability = logits[0, 0].sigmoid().numpy()
outcome = paint_outcomes(image, probability > 0.5, label)
show_pictures({"photo": image, "probability": probability, "mask": outcome}, outcomes=True)

# %% [markdown]
# That is MixerCSeg, complete. The paper trains it with binary cross-entropy and [Dice
# loss](../docs/glossary.md#dice-loss) in the ratio 1 : 5, where the released code uses 0.87 : 0.13;
# [lesson 11](11_training.ipynb) explains both losses. Our weights come from the course's own short
# training on 256×256 crops, not from the authors.
#
# ## 4. The first claim: SRF sharpens the features
#
# The paper's Fig. 6 shows the levels before and after SRF. The crack stands out much better
# afterwards, above all in level 4, and the paper reads this as features that separate crack from
# background better. Here is the same figure for levels 2 and 4 of our network.
#
# We add a third row as a **control**. It takes the coarse levels of *a different photo*, which have
# never seen our crack, and multiplies them by our α.

# %%
_, *foreign = enlarge_all(encode(pairs[1][0]))
control = [alpha * level for level in foreign]

firsts = {"photo": image}, {"α": alpha[0, 0]}, {"the other photo": pairs[1][0]}
versions = {"before": before, "after": after, "control": control}
rows = [
    first | {f"level {i}, {name}": activity(levels[i - 2]) for i in (2, 4)}
    for first, (name, levels) in zip(firsts, versions.items(), strict=True)
]
show_maps(*rows, side=128)

# %% [markdown]
# α draws the crack, as bright and dark lines along it. Training is free to choose which, since the
# head can read either. That drawing is stamped on the second row, and just as clearly on the third,
# whose features come from another photo.
#
# One picture could mislead, so measure it on all eight. For each map we take the correlation of its
# activity with the label: 1 or −1 if it is a perfect drawing of the crack, and 0 if it is
# unrelated. We drop the sign. Every close-up has its crack near the middle, which could flatter the
# control, so we also score α with no level at all.

# %%
levels = [enlarge_all(encode(photo)) for photo, _ in pairs]
likeness = {"before": [], "after": [], "control": [], "α alone": []}
for n, (_, mask) in enumerate(pairs):
    share = F.avg_pool2d(torch.tensor(mask).float()[None], 4).flatten()
    stencil, own, other = decoder.attention(levels[n][0]), levels[n][3], levels[n - 1][3]
    for name, level in zip(likeness, (own, stencil * own, stencil * other, stencil), strict=True):
        likeness[name].append(abs(np.corrcoef(activity(level).flatten(), share)[0, 1]))

plt.plot(list(likeness), list(likeness.values()), "o-", color=style.GREY, alpha=0.4)
plt.plot(list(likeness), np.mean(list(likeness.values()), axis=1), "s-", lw=3, label="mean")
plt.gca().set(xlabel="level 4 (one grey line for each picture)", ylim=(0, 1))
plt.ylabel("|correlation| with the label")
plt.legend()
plt.show()
mean = {name: np.mean(values) for name, values in likeness.items()}
assert min(mean["after"], mean["control"]) > mean["before"] + 0.05
assert mean["α alone"] > 0.75 * mean["after"]

# %% [markdown]
# The rise from *before* to *after* is the paper's Fig. 6 as a number, and we do reproduce it. But
# the control rises too, with the wrong photo's features, and α alone scores about as well with no
# features at all. The sharp crack in the figure is α's own drawing, and almost any map would have
# shown it.
#
# This does not say that SRF is useless. The toy row showed a real use for the product. It says that
# such a figure cannot be the evidence. That has to come from training with and without, and there
# the paper reports an mIoU on DeepCrack of 0.9151 against 0.9097 (Table 3), with no spread over
# [seeds](../docs/glossary.md#seed).
#
# Activity hides what single channels do. In the explorer, step through the channels of level 4. Can
# you find one that outlines the crack *before* α reaches it?

# %% tags=["nbval-ignore-output"]
explorers.srf(model, image)

# %% [markdown]
# ## 5. The second claim: 2.05 GFLOPs
#
# The paper's headline is efficiency: 2.05 GFLOPs for a 512×512 picture, against 18.16 for the next
# cheapest network in its Table 2. FLOPs are floating-point operations, but in this field the word
# usually means **[multiply-adds](../docs/glossary.md#multiply-add)**, each one multiplication and
# its addition. We count those, in billions (G).
#
# ### Exercise 2: count a convolution (6 minutes)
#
# Each number that a convolution puts out is a dot product of a kernel with the input under it. With
# `groups`, an output channel reads only `inputs / groups` of the input channels. Count the
# multiply-adds for a square map, padded so that the output's side is `side / stride`. Ignore
# biases.
#
# <details><summary>Hint</summary>
#
# Multiply the number of output values by the length of one dot product.
#
# </details>


# %% tags=["exercise"]
def conv_multiply_adds(side, inputs, outputs, kernel, stride, groups):
    """The kernel is kernel × kernel, and stride divides side. Return a whole number."""
    raise NotImplementedError


exercises.convolution.check(conv_multiply_adds)

# %%
# exercises.convolution.show_solution()

# %% [markdown]
# Many counting tools are that formula and little more. They attach a
# *[hook](../docs/glossary.md#hook)*, a function that is called after a module runs, to every kind
# of layer that they know. Our linear layers are all written as 1×1 convolutions, so one kind is
# enough.


# %%
def count_with_hooks(network, side):
    counts = []

    def count(conv, inputs, output):
        counts.append(output.numel() * conv.weight[0].numel())

    convs = [module for module in network.modules() if isinstance(module, torch.nn.Conv2d)]
    hooks = [conv.register_forward_hook(count) for conv in convs]
    network(torch.rand(1, 3, side, side))
    for hook in hooks:
        hook.remove()
    return sum(counts)


print(f"hooks, 128² scaled up to 512²: {16 * count_with_hooks(model, 128) / 1e9:.2f} G")

# %% [markdown]
# That is close to the paper's figure. But a hook sees only modules. The scan is a function, and so
# are attention's two matrix products, which have no weights at all. The counter passes over them
# without a warning.
#
# `analysis.count_cost` watches the operations themselves, and keeps three accounts. Running the
# network at 512² would be slow, and we do not need to. Layers and scan grow with the number of
# pixels, and attention with its square. We check that rule by predicting the count at 256² from the
# count at 128², and then use it.


# %%
def scaled(cost, factor):
    """Layers, scan and attention in G, for a picture with `factor` times the pixels."""
    return np.array([cost.layers * factor, cost.scan * factor, cost.attention * factor**2]) / 1e9


small, medium = (analysis.count_cost(model, size=side, repeats=0) for side in (128, 256))
assert small.layers == count_with_hooks(model, 128)
np.testing.assert_allclose(scaled(small, 4), scaled(medium, 1), rtol=0.02)

kinds = "layers", "scan", "attention"
for kind, count in zip(kinds, scaled(medium, 4), strict=True):
    print(f"{kind:10} {count:6.2f} G")
print(f"{'total':10} {scaled(medium, 4).sum():6.2f} G at 512², with {medium.parameters:,} weights")
assert 19 < scaled(medium, 4).sum() / 2.05 < 21

# %% [markdown]
# The weights match the paper's 2.54 million to within a few percent, and the operations are twenty
# times its figure. That answers the tour's question, *is the quoted cost true?* It is about right
# for the layers with weights, and those do a twentieth of the work. Where is the rest? Put each
# part's share of the weights beside its share of the work.

# %%
parts = {"stem": "stem", **{f"stage {i + 1}": f"stages.{i}" for i in range(4)}}
parts |= {"halving": "downsampling", "DEGConv": "degconvs", "SRF": "decoder", "head": "head"}
work = np.array([scaled(medium[path], 4) for path in parts.values()])

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.2), sharey=True)
left.barh(list(parts), [medium[path].parameters / 1e6 for path in parts.values()], fc=style.GREY)
for n, colour in enumerate((style.BLUE, style.GREEN, style.VERMILION)):
    bars = right.barh(list(parts), work[:, n], left=work[:, :n].sum(1), fc=colour, label=kinds[n])
right.bar_label(bars, [f"{total:.2f}" for total in work.sum(1)], padding=3)
left.set(xlabel="weights (millions)", ylim=(8.6, -0.6))
right.set(xlabel="multiply-adds at 512² (G)", xlim=(0, 40))
right.legend()
plt.show()

# %% [markdown]
# The two charts run in opposite directions. Stage 4 has most of the weights and few tokens. Stage 1
# has about one percent of the weights and 16,384 tokens, every one of which attends to every other.
# A parameter count says little about how long a network takes.
#
# This is no quirk of our version. At 512², the released code has 2.3 G in its
# convolutions and linear layers and the same 39.3 G in attention. We cannot know how the authors
# counted, but their figure is about what you get when attention is left out. The other networks in
# their table may have uncounted operations too, so our total cannot simply be dropped into it.
#
# Table 3 holds a smaller puzzle. Replacing SegFormer's decoder with SRF takes the cost from 19.18 G
# to 2.05 G. Yet SRF *is* that decoder, plus a stencil. Count both at the same width:

# %%
for kind in (LevelFusion, SRF):
    cost = analysis.count_cost(kind((16, 32, 64, 128), 8, "group"), features, repeats=0)
    print(f"{kind.__name__:12} {scaled(cost, 16).sum():.4f} G at 512²")

# %% [markdown]
# The stencil can only add work. The saving must come from something else that changed with it, such
# as the number of channels in the decoder. So that row of the table changes more than one thing,
# which is worth remembering when you read its gain in mIoU.
#
# ### Exercise 3: when does attention take over? (6 minutes)
#
# At some picture size, attention costs as much as all the rest together. Given both counts at one
# side, find that side. Then try it on our network:
# `break_even_side(128, small.layers + small.scan, small.attention)`.
#
# <details><summary>Hint</summary>
#
# Multiply the side by $s$. The rest grows by $s^2$, and attention by $s^4$. Set the two equal.
#
# </details>


# %% tags=["exercise"]
def break_even_side(side, rest, attention):
    """`rest` and `attention` were counted on a side × side picture. Do not round the result."""
    raise NotImplementedError


exercises.break_even.check(break_even_side)

# %%
# exercises.break_even.show_solution()

# %% [markdown]
# ## 6. A much cheaper MixerCSeg
#
# The course's default network, `mixercseg-fast`, is the same class with other options. Its changes
# fall into five groups, which we apply one after another.
#
# 1. **Regions.** Tokens attend to 8×8 regional means, with one head. That removes the square.
# 2. **A leaner block.** The four directions are added before the split, the scan is not widened and
#    keeps eight states throughout, and one convolution does the halving. The split zeroes channels
#    instead of packing them, and the branches add to their input instead of replacing it.
# 3. **Width where the cracks are.** The original stem starts by squeezing the photo into two
#    channels. We spend some of the savings on the stem, the early stages and the decoder.
# 4. **A detail path.** The head also sees the stem's features at half size, so the crack's rim need
#    not be guessed from tokens four pixels wide.
# 5. **A pretrained backbone.** The stem and the halving layers are those of MobileNetV4, a small
#    network that was first trained on a million everyday photos. To pay for them, the head and the
#    decoder are lighter, the first two scans keep four states, and Δ is ranked on a sample of the
#    tokens. Two [norms](../docs/models.md) keep the scans steady in training.

# %%
fast = cracklib.load_model("mixercseg-fast")
groups = {
    "mixercseg": "",
    "+ regions": "key_grid heads",
    "+ a leaner block": "merge_first expand state_sizes downsampling routing branch_residual",
    "+ width": "stem_widths widths decoder_width",
    "+ detail path": "detail_path bins norm local_norm",
    "+ pretrained backbone": "backbone state_sizes decoder_width ranking selection_norm input_norm",
}
from_nothing, options, totals = cracklib.models.model_config("mixercseg-fast"), {}, []
for names in groups.values():
    source = fast.config if "backbone" in names else from_nothing
    options |= {name: getattr(source, name) for name in names.split()}
    network = cracklib.build_model("mixercseg", **options)
    cost = analysis.count_cost(network, size=256, repeats=0) if options else medium
    totals.append(4 * cost.multiply_adds / 1e9 if options else scaled(cost, 4).sum())
assert network.config == fast.config  # no difference is left out
assert max(totals[1:]) < totals[0] / 8

# %%
plt.bar_label(plt.barh(list(groups), totals), fmt="%.2f", padding=3)
plt.gca().set(xlabel="multiply-adds at 512² (G)", xlim=(0, 46), ylim=(5.6, -0.6))
plt.show()

# %% [markdown]
# The first step does nearly all of the saving, and the others decide where the remaining work goes.
# The fourth also lowers DEGConv's bins to 36, and takes norms that do not depend on the picture's
# size, so that a network trained on crops can run on whole photos. The last bar is the network that
# `load_model()` gives you. `build_model("mixercseg-fast")`, which is for training from nothing,
# stops at the bar before it.
#
# Now a stopwatch, on your machine, at sizes small enough to be quick.

# %%
sides = [64, 128, 192, 256]
networks = {"mixercseg": model, "mixercseg-fast": fast}
for (name, network), marker in zip(networks.items(), ("o-", "s--"), strict=True):
    times = []
    for side in sides:
        batch = torch.rand(1, 3, side, side)
        times.append(1000 * min(timeit.repeat(partial(network, batch), number=1, repeat=2)))
    plt.plot(sides, times, marker, label=name)
plt.gca().set(xlabel="side of the picture (pixels)", ylabel="milliseconds", xticks=sides, ylim=0)
plt.legend()
plt.show()

# %% [markdown]
# The gap is smaller than the counts at 512² suggest, for two reasons. Attention is only beginning
# to dominate at these sizes. And time also goes into norms, activations and moving memory, which no
# count of multiply-adds includes.
#
# These options were chosen for speed and for training on crops. Our two networks were trained once
# each, for different lengths of time and on different mixtures of pictures, so a difference between
# their masks is no verdict on any one option. [Lesson 12](12_ablations.ipynb) shows how to test
# one.
#
# ## 7. Your decoder in the network
#
# ### Exercise 4: SRF for any picture (10 minutes)
#
# Write Eq. 24 to 26 for maps of any size. `levels` is a list of four maps that are already
# narrowed, finest first, each with half the side of the one before, rounded up. `score` is the 1×1
# convolution of Eq. 24, without its sigmoid. Return all four levels, stacked along the channels in
# that order.
#
# <details><summary>Hint</summary>
#
# The factors are 2, 4 and 8, and exercise 1 does the enlarging. The finest level is not multiplied
# by α.
#
# </details>


# %% tags=["exercise"]
def refine_and_fuse(levels, score):
    """levels[0] is (b, c, h, w). Return (b, 4·c, h, w)."""
    raise NotImplementedError


exercises.fuse.check(refine_and_fuse)

# %%
# exercises.fuse.show_solution()

# %% [markdown]
# The trained network now decodes with your function, on a picture cut to an awkward 100×116. When
# the masks agree, try an experiment of your own: return zeros in place of level 4, and then in
# place of all three coarse levels. How much of this mask does level 1 draw by itself?


# %% tags=["nbval-ignore-output"]
def install(network, answer):
    def forward(features, srf=network.decoder):
        levels = [layer(level) for layer, level in zip(srf.narrow, features, strict=True)]
        return answer(levels, srf.attention[0])

    network.decoder.forward = forward


course.try_in_network(exercises.fuse, refine_and_fuse, install, model, image[14:114, 6:122])

# %% [markdown]
# ## 8. What came from where
#
# | | The paper | Its released code | Our `mixercseg` |
# |---|---|---|---|
# | Widths, stem, halving | not given | 16 to 128 channels | as the code |
# | α | from $F_i'$ in Eq. 24, from $F_1'$ in the text | from $F_1'$ | from $F_1'$ |
# | Norm after convolutions | not mentioned | a frozen batch norm | group norm |
# | Picture size | 512² | fails at 256² | any |
# | Weights | 2.54 M | 2.51 M | counted in section 5 |
# | Multiply-adds at 512² | 2.05 G | 2.3 G, and 39.3 G in attention | counted in section 5 |
#
# ## Recap
#
# - MixerCSeg is a stem, four TransMixer stages, a DEGConv on each, SRF and a small head.
# - SRF multiplies the enlarged coarse levels by a stencil made from the finest. The product is an
#   *and* of "thin line here" and "crack nearby".
# - Whatever you multiply by a drawing of a crack will show that crack. A before-and-after figure
#   needs a control.
# - A counter reports only the operations that it knows. With attention included, MixerCSeg costs
#   about twenty times its published figure, most of it in stage 1.
# - `mixercseg-fast` attends to regions, which makes its cost grow only with the pixels.
#
# You have now built both of the course's networks. Next, [train one](11_training.ipynb).

# %% [markdown]
# ## Sources and further reading
#
# SRF and the reported costs are from [MixerCSeg](https://arxiv.org/abs/2603.01361), and the sizes
# are from [its released code](https://github.com/spiderforest/MixerCSeg). The plain decoder is
# [SegFormer](https://arxiv.org/abs/2105.15203)'s, and the pretrained layers are
# [MobileNetV4](https://arxiv.org/abs/2404.10518)'s.
#
# - [The Efficiency Misnomer](https://arxiv.org/abs/2110.12894) shows how weights, operations and
#   seconds rank the same networks differently.
# - [Sanity Checks for Saliency Maps](https://arxiv.org/abs/1810.03292) gives more controls for a
#   convincing picture.
#
# [The references](../docs/references.md) give the full titles.
