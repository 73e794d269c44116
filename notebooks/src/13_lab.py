# %% [markdown]
# # 13 · The lab
#
# **About 80 minutes,** with five exercises. You need [lesson 01](01_cracks_and_scores.ipynb) and
# [lesson 11](11_training.ipynb). Bring a photo of a crack if you can.
#
# Nobody who owns a wall wants an F1 score. They want a sentence such as "this crack is 1.2 metres
# long and up to 2 millimetres wide", and they want to know how far to trust it. Today we go all the
# way from a photo to that sentence. You will
#
# - judge a mask when there is no label, with a second network and a look inside both,
# - find the cause of a failure by experiment,
# - teach a network a new kind of crack from six pictures, and see what it forgets,
# - measure length and width, and find out how many digits are real.

# %% tags=["nbval-ignore-output"]
import copy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.morphology import skeletonize

import cracklib
from cracklib import analysis, course, metrics
from cracklib.course.exercises import lab as exercises
from cracklib.inference import measure_cracks
from cracklib.viz import explorers, style
from cracklib.viz.curves import LiveCurves
from cracklib.viz.diagrams import show_diagram
from cracklib.viz.pictures import paint_outcomes, show_pictures

style.use_style()

# %% [markdown]
# ## 1. Your photo
#
# Everything in the lab follows the next cell. Run the lesson once as it is, with our stand-ins, and
# then come back with your own material. To get a photo into JupyterLab, drag it onto the file list.
#
# If you are about to take one: face the wall squarely, get the crack in focus, and hold a ruler
# flat against the wall near the edge of the frame.

# %% tags=["parameters"]
photo = None  # a file, such as "wall.jpg"
mm_per_pixel = None  # that photo's scale, if you know it (section 5)
dataset = None  # a folder of your own photos and masks (section 4)
steps = 80  # of fine-tuning; a few hundred for real work
crop = 64  # the side of its training crops; 160 for real work
learning_rate = 0.003
out = "runs/lesson-13"

# %% [markdown]
# Your photo has no label, so there is no score to compute. The next best thing is a second opinion.
# We have two networks of different design, and we show both the photo at the same scale. (`predict`
# may shrink a large photo for the network. The mask always comes back at full size.)

# %%
pairs = course.examples(course.lesson_dataset(), 8)
image = cracklib.data.read_picture(photo) if photo else pairs[2][0]

networks = {name: cracklib.load_model(name) for name in ("mixercseg-fast", "hfr-mamba-tiny")}
mixer, hfr = networks.values()
first = cracklib.predict(mixer, image)
second = cracklib.predict(hfr, image, scale=first.scale)

# %%
shrink = max(1, max(image.shape) // 800)  # for drawing only
doubt = abs(first.probability - second.probability)
panels = {
    "mixercseg-fast": first.overlay(),
    "hfr-mamba-tiny": second.overlay(),
    "difference in probability": doubt,
}
show_pictures({title: pixels[::shrink, ::shrink] for title, pixels in panels.items()})

# %% [markdown]
# A thin outline on the right is the usual quarrel about the rim. A whole branch or blob means that
# one of the two is wrong there, and that is where to look with your own eyes. Agreement is weaker
# evidence: both networks learnt from much the same photos, and can share a blind spot.
#
# ### Exercise 1: a second opinion from one network (8 minutes)
#
# A crack is still a crack when you turn the photo, but a scan meets its pixels in another order. So
# one network can give four opinions. Predict on the picture turned by 0, 1, 2 and 3 quarter turns,
# and return the mean map. This is called **test-time augmentation**.
#
# <details><summary>Hint</summary>
#
# `np.rot90(x, k)` turns a picture or a map by `k` quarters, and `k` may be negative. Each map has
# to be turned back before you average.
#
# </details>


# %% tags=["exercise"]
def average_over_turns(segment, image):
    """segment(picture) gives a map (H, W) for a picture (H, W, 3). Return a map for `image`."""
    raise NotImplementedError


exercises.turns.check(average_over_turns)

# %%
# exercises.turns.show_solution()  # remove the first # to see it

# %% [markdown]
# ## 2. Layer by layer
#
# Take the 128×128 window in which the two disagree most, and follow it through both networks. Each
# has four stages, on grids that are 4, 8, 16 and 32 times coarser than the picture, and then a
# decoder. We draw each layer's **activity**: the root mean square over its channels.


# %%
def busiest(values, side=128):
    """The slices of the square in which `values` add up to most."""
    density = ndimage.uniform_filter(values.astype(np.float32), side, mode="constant")
    centre = np.array(np.unravel_index(density.argmax(), density.shape))
    top, left = np.minimum(centre - side // 2, np.subtract(values.shape, side)).clip(0)
    return np.s_[top : top + side, left : left + side]


size = [max(1, round(side * first.scale)) for side in image.shape[1::-1]]  # as the networks saw it
seen, seen_doubt = (np.array(Image.fromarray(x).resize(size)) for x in (image, doubt))
window = seen[busiest(seen_doubt)]

# %%
layers = {
    "mixercseg-fast": ["stages.0", "stages.1", "stages.2", "stages.3", "decoder"],
    "hfr-mamba-tiny": ["stages.0.0", "stages.1.0", "stages.2.0", "stages.3.0", "decoder.stages.0"],
}
titles = ["window", "stage 1", "stage 2", "stage 3", "stage 4", "decoder", "probability"]
figure, grid = plt.subplots(2, 7, figsize=(11, 3.7), dpi=72, sharex=True, sharey=True)
for axes, (name, network) in zip(grid, networks.items(), strict=True):
    maps = [x.activity for x in analysis.layer_heatmaps(network, window, layers[name]).values()]
    maps = [window, *maps, cracklib.predict(network, window).probability]
    for ax, title, values in zip(axes, titles, maps, strict=True):
        shown = ax.imshow(values, extent=(0, window.shape[1], window.shape[0], 0))
        ax.set_title(title)
    shown.set_clim(0, 1)
    axes[0].set_ylabel(f"{name}\ny (pixels)")
figure.supxlabel("x (pixels). Yellow is high; each layer has its own colour scale.", size=10)
plt.show()

# %% [markdown]
# Read each row from the left, and ask where you can still make out the crack. It may be brighter or
# darker than its surroundings; either way the layer tells them apart. By stage 4 the whole window
# is 4×4 cells, which can say *what* is here but hardly *where*. The sharp line in the decoder has
# to come from the early stages.
#
# If a missed branch shows in stage 1 and is gone at the end, the network noticed it and decided
# against it, which more examples can change. If it shows nowhere, suspect the photo first. Treat
# both as leads, since one map that sums up dozens of channels can hide a lot. The explorer has the
# other layers, and Grad-CAM, which weighs each channel by its effect on the predicted crack.

# %% tags=["nbval-ignore-output"]
explorers.heatmaps(mixer, hfr, window)

# %% [markdown]
# ## 3. Diagnosing a failure
#
# Suppose that the mask is bad and you have a suspect: the photo is blurred, or grainy, or washed
# out. You cannot take the blur out of your photo to check. But you can *put it into* pictures that
# have labels, a little at a time, and see whether the same failure appears.


# %%
def as_picture(values):
    return values.clip(0, 255).astype(np.uint8)


def grain(shape):
    return np.random.default_rng(0).normal(size=(*shape[:2], 1))


suspects = {  # each takes a picture and a dose from 0 to 1
    "blur": lambda x, dose: ndimage.gaussian_filter(x, (4 * dose, 4 * dose, 0)),
    "grain": lambda x, dose: as_picture(x + 50 * dose * grain(x.shape)),
    "haze": lambda x, dose: as_picture(x + 0.9 * dose * (200.0 - x)),
}
known = [(x[place], label[place]) for x, label in pairs[::2] for place in [busiest(label)]]
sample = known[2][0]

spoilt = {"untouched": sample} | {name: spoil(sample, 1) for name, spoil in suspects.items()}
show_pictures({name: cracklib.predict(mixer, x).overlay() for name, x in spoilt.items()})

# %% [markdown]
# The orange is what `mixercseg-fast` still finds at the full dose, on one picture. Compare it with
# the untouched copy, since in so small a window it can lose a wide crack even there. Now raise the
# dose in steps, for both networks, over four pictures.


# %%
def score(network, pairs):
    predicted = [(cracklib.predict(network, x, scale=1).probability, label) for x, label in pairs]
    return metrics.strict_scores(predicted, shape_scores=False)


doses = [0, 0.33, 0.67, 1]
figure, axes = plt.subplots(1, 3, figsize=(10, 3), dpi=72, sharey=True)
for (name, network), colour in zip(networks.items(), (style.BLUE, style.VERMILION), strict=True):
    untouched = score(network, known)
    for ax, (suspect, spoil) in zip(axes, suspects.items(), strict=True):
        results = [untouched]
        results += [score(network, [(spoil(x, d), y) for x, y in known]) for d in doses[1:]]
        for key, line in (("recall", "o-"), ("precision", "^:")):
            ax.plot(doses, [r[key] for r in results], line, color=colour, label=f"{name}, {key}")
        ax.set(xlabel=f"dose of {suspect}", ylim=(-0.03, 1.03))
axes[0].set_ylabel("score")
figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
plt.show()

# %% [markdown]
# We plot precision and recall apart because they name the symptom. Falling recall means that cracks
# vanish. Falling precision means that the mask swells or finds things that are not there. (An empty
# mask counts as 0 for both.) If the curves are still flat at a dose that looks like your photo, the
# suspect is cleared. To try another, add a line to `suspects` and a panel to the plot.
#
# | The symptom | A likely cause | The cheapest thing to try |
# |---|---|---|
# | A wide crack comes out hollow | It is wider than any in training | `predict(…, scale=0.5)` |
# | Hairlines vanish in a large photo | The photo was shrunk | `predict(…, scale=1)` |
# | Faint cracks fade in and out | Blur or haze | A better photo; a lower threshold |
# | Specks all over | Grain, or a rough surface | Exercise 2 |
# | Joints or cables are marked | Training showed too few | Fine-tune on pictures of them |
# | A plain crack is ignored | It is of a new kind | Section 4 |
#
# ### Exercise 2: sweep up the specks (8 minutes)
#
# Remove every connected piece of a mask that has fewer than `smallest` pixels. Pixels that touch
# only at a corner are connected, or a diagonal hairline would be nothing but specks.
#
# <details><summary>Hint</summary>
#
# `pieces, count = ndimage.label(mask, structure=np.ones((3, 3)))` numbers the pieces from 1, and
# gives the background 0. `np.bincount(pieces.ravel())` is then the size of each.
#
# </details>


# %% tags=["exercise"]
def drop_specks(mask, smallest):
    """Return a new boolean mask (H, W)."""
    raise NotImplementedError


exercises.specks.check(drop_specks)

# %%
# exercises.specks.show_solution()

# %% [markdown]
# ## 4. Six pictures of a new kind of crack
#
# Where water seeps through concrete it leaves lime behind, and the crack turns *white*. Our
# networks learnt from dark cracks. Unless you named a `dataset`, we invent such a site: ten
# generated pictures with their cracks filled in, saved just as you would save your own.


# %%
def save_limed_crack(seed, folder):
    picture, mask = cracklib.data.generate_crack(seed, 128, surface="concrete", width=4)
    lime = (1.6 * ndimage.gaussian_filter(mask.astype(float), 0.8)).clip(0, 1)[..., None]
    picture = as_picture(0.75 * picture * (1 - lime) + (215 + 10 * grain(mask.shape)) * lime)
    for kind, pixels in (("images", picture), ("masks", mask)):
        (folder / kind).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / kind / f"wall{seed}.png")


folder = Path(dataset or f"{out}/limed-wall")
if not dataset:
    for seed in range(10):
        save_limed_crack(seed, folder / ("train" if seed < 6 else "val"))

site = cracklib.data.load_dataset(folder)
held_out = [sample.load() for sample in site.split("val")[:4]]
print(len(site.split("train")), "pictures to train on,", len(site.split("val")), "to validate")

# %% [markdown]
# For your own site, put photos in `train/images` and `val/images`, and masks of the same names in
# `train/masks` and `val/masks`. A mask is a PNG, white on black. The quickest way to one is to
# correct the network's own, from `cracklib predict`, in a paint program. Keep each wall on one side
# of the split, and include some sound wall with the joints and cables that caused false alarms.
# Training does not shrink photos, so resize them until cracks are a few pixels to a few dozen wide.
#
# **Fine-tuning** is the training loop of lesson 11, started from trained weights (`init`). The
# usual advice is to lower the learning rate, so as to adjust what the network knows without erasing
# it, and for a site that is only a little different you should: try 0.001. White for black is a
# large change and we have only seconds, so we keep the full rate.

# %% tags=["long", "nbval-ignore-output"]
curves = LiveCurves()
run = cracklib.train(
    dataset=folder,
    init="mixercseg-fast",
    steps=steps,
    crop=crop,
    learning_rate=learning_rate,
    validations=4,
    validation_pictures=None,  # all of them
    out=f"{out}/tuned",
    numbered=True,
    progress=False,
    callback=curves,
)
curves.draw(run)
tuned = run.load_model()

# %%
picture, label = held_out[-1]
place = busiest(label)
panels = {"a validation picture": picture[place]}
for when, network in {"before": mixer, "after": tuned}.items():
    mask = cracklib.predict(network, picture, scale=1).mask
    panels[when] = paint_outcomes(picture[place], mask[place], label[place])
show_pictures(panels, outcomes=True)

# %% [markdown]
# The network never trained on this picture. Compare before and after, and look at what is still
# marked wrongly: a dark joint, say, tells you what to photograph and label next. Our invented
# lime is very regular, so expect a real site to need more pictures and more steps.
#
# There is a price. Nothing in those steps rewarded the network for remembering dark cracks, and
# losing an old skill this way is called **catastrophic forgetting**. Always score the old pictures
# again. And since the tuned weights grew out of the old ones, we can try something odd: the
# networks that lie on the straight line between the two.
#
# ### Exercise 3: between two networks (6 minutes)
#
# Blend two state dictionaries: each weight becomes (1 − share) · old + share · new. Integer tensors
# are the norms' batch counters; take those from `new`. Leave `old` and `new` as they are.
#
# <details><summary>Hint</summary>
#
# A dictionary comprehension over `new.items()` will do. `value.is_floating_point()` tells a weight
# from a counter.
#
# </details>


# %% tags=["exercise"]
def blend_weights(old, new, share):
    """old and new are {name: tensor}, with the same names. Return a third such dictionary."""
    raise NotImplementedError


exercises.blend.check(blend_weights)

# %%
# exercises.blend.show_solution()

# %% [markdown]
# Walk along that line and score both sets of pictures. Until your function passes, ours stands in.

# %%
blend = blend_weights if exercises.blend.check(blend_weights) else exercises.blend.solution
between, shares = copy.deepcopy(mixer), [0, 0.25, 0.5, 0.75, 1]
f1s = {"the old pictures": [], "the new site": []}
for share in shares:
    between.load_state_dict(blend(mixer.state_dict(), tuned.state_dict(), share))
    f1s["the old pictures"].append(score(between, known)["f1"])
    f1s["the new site"].append(score(between, held_out)["f1"])

for (name, values), line in zip(f1s.items(), ("o-", "s--"), strict=True):
    plt.plot(shares, values, line, label=name)
plt.gca().set(xlabel="share of the tuned weights", ylabel="F1", ylim=(-0.03, 1), xticks=shares)
plt.legend(loc="upper left", bbox_to_anchor=(1, 1))
plt.show()

# %% [markdown]
# The left end is the shipped network and the right end the tuned one. The rise of the dashed line
# is what we learnt, and any fall of the solid one is what we forgot. If both are high somewhere in
# between, you have a compromise that cost no training. If not, keep old pictures in the batches:
# add `mix={"generated": 1}` to the call above, or `"deepcrack"` if you have it, and more steps.
#
# Remember lesson 01 before you quote any of this. Four pictures are very few, and they helped to
# choose the checkpoint. A score for the site needs walls that had no say in anything.
#
# ## 5. From a mask to millimetres
#
# A crack's length is the length of its centre line. We get that line by **thinning**: peel pixels
# off the mask, without ever breaking it, until a **skeleton** one pixel wide is left. The mean
# width then comes free, since a ribbon's area is its length times its width.

# %%
show_diagram(
    {
        "mask": (0, 0.5, "mask\n(H, W)"),
        "skeleton": (1, 0, "thin it\n(H, W)"),
        "line": (2, 0, "smooth the line\n(points, 2)"),
        "length": (3, 0, "length\npixels"),
        "area": (2, 1, "count the pixels\narea"),
        "width": (4, 0.5, "area ÷ length\nmean width"),
    },
    "mask skeleton line length width",
    "mask area width",
    highlight="line",
)

# %% [markdown]
# Why smooth? Never trust a measuring tool before it has measured something that you know. Here is a
# bar 40 pixels long and 5 wide, at three angles, with its skeleton.


# %%
def bar(length, width, degrees):
    y, x = np.mgrid[: length + 10, : length + 10] - (length + 9.4) / 2
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return (abs(x * cos + y * sin) < length / 2) & (abs(y * cos - x * sin) < width / 2)


figure, axes = plt.subplots(1, 3, figsize=(9, 3.2), sharey=True)
for ax, degrees in zip(axes, (0, 22, 45), strict=True):
    skeleton = skeletonize(shape := bar(40, 5, degrees), method="lee")
    ax.imshow(1 * shape + skeleton)
    ax.set(title=f"{degrees}°: {skeleton.sum()} skeleton pixels", xlabel="x (pixels)")
axes[0].set_ylabel("y (pixels)")
plt.show()

# %% [markdown]
# One bar, three counts. A diagonal step covers √2 pixels of length, so counting pixels comes out
# short. The obvious repair is to add up the steps, 1 or √2 each. But at 22° the skeleton is a
# staircase, and walking the stairs is longer than the slope. Thinning also eats into both tips. Try
# both methods at every angle, on a bar of 200 pixels, beside the package's `measure_cracks`.

# %%
angles = np.arange(0, 46, 3)
lengths = {"count the pixels": [], "add up the steps": [], "measure_cracks": []}
for degrees in angles:
    shape = bar(200, 5, degrees)
    points = np.argwhere(skeletonize(shape, method="lee"))
    points = points[points.sum(axis=1).argsort()]  # in order along the bar
    lengths["count the pixels"].append(len(points))
    lengths["add up the steps"].append(np.hypot(*np.diff(points, axis=0).T).sum())
    lengths["measure_cracks"].append(measure_cracks(shape).length)
np.testing.assert_allclose(lengths["measure_cracks"], 200, rtol=0.02)

plt.axhline(200, color="black", linewidth=0.8, label="the true length")
for (name, values), line in zip(lengths.items(), ("v:", "^--", "o-"), strict=True):
    plt.plot(angles, values, line, label=name)
plt.gca().set(xlabel="the bar's angle (degrees)", ylabel="measured length (pixels)")
plt.legend(loc="upper left", bbox_to_anchor=(1, 1))
plt.show()

# %% [markdown]
# With either simple method, a crack would grow or shrink when you tilt the camera. `measure_cracks`
# smooths the staircase away and carries the line on to the tips. It also follows branches, and
# drops the little spurs that a rough rim leaves on a skeleton.
#
# ### Exercise 4: take longer strides (7 minutes)
#
# There is a simpler cure for the staircase: step over it. Keep points 0, `stride`, 2 · `stride`…
# and also the last one, and add up the straight distances between them. What would go wrong on a
# winding crack if the stride were very long?
#
# <details><summary>Hint</summary>
#
# `np.vstack([points[::stride], points[-1]])` are the points to keep. If the last one is there
# twice, it only adds a step of length 0.
#
# </details>


# %% tags=["exercise"]
def length_in_strides(points, stride):
    """points is an array (n, 2) of (y, x), in order along one line. Return its length."""
    raise NotImplementedError


exercises.strides.check(length_in_strides)

# %%
# exercises.strides.show_solution()

# %% [markdown]
# ### Exercise 5: read the ruler (3 minutes)
#
# A photo does not know how large things are. Find two marks on your ruler in the full-size photo
# (a paint program shows the pointer's position), and work out the millimetres per pixel. That is
# the value for `mm_per_pixel` at the top. It holds for the whole photo only if the wall is flat and
# you faced it squarely.
#
# <details><summary>Hint</summary>
#
# The distance between the marks is √(dy² + dx²) pixels.
#
# </details>


# %% tags=["exercise"]
def scale_from_ruler(first, second, millimetres):
    """Two pixels (y, x) that are `millimetres` apart on the wall. Return mm per pixel."""
    raise NotImplementedError


exercises.ruler.check(scale_from_ruler)

# %%
# exercises.ruler.show_solution()

# %% [markdown]
# Now measure the photo from section 1. If you brought a dataset and tuning helped on it, the tuned
# network makes the mask. The width *at a point* is again area over length, for a short stretch of
# the line around that point. Everything in the mask gets measured: specks add length (your
# `drop_specks` removes them), and so does a ruler's edge that was taken for a crack (crop it off).

# %% tags=["nbval-ignore-output"]
helped = dataset and f1s["the new site"][-1] > f1s["the new site"][0]
result = cracklib.predict(tuned, image) if helped else first
crack = measure_cracks(result.mask, mm_per_pixel)
print(crack)

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.2))
left.imshow(image[::shrink, ::shrink], extent=(0, image.shape[1], image.shape[0], 0))
dots = left.scatter(*crack.points.T[::-1], c=crack.widths, s=4, vmin=0)
figure.colorbar(dots, label=f"width ({crack.unit})")
left.set(xlabel="x (pixels)", ylabel="y (pixels)")
right.hist(crack.widths, bins=30)
right.set(xlabel=f"width ({crack.unit})", ylabel="points on the centre line")
plt.show()

# %% [markdown]
# ### How many digits are real?
#
# The tool is good to about 2% on a bar, but it measures the mask, and the mask is an opinion. Two
# checks show how firm a one. First, move the threshold: a measurement that follows it closely says
# as much about our choice as about the wall. Second, on pictures that have labels, compare the
# width of the network's mask with the width of the label.

# %%
thresholds = [0.1, 0.3, 0.5, 0.7, 0.9]
versions = [measure_cracks(result.probability > cut, mm_per_pixel) for cut in thresholds]
labelled = [(x[place], label[place]) for x, label in pairs for place in [busiest(label)]]
by_label = [measure_cracks(label).mean_width for _, label in labelled]
by_network = [measure_cracks(cracklib.predict(mixer, x).mask).mean_width for x, _ in labelled]

figure, axes = plt.subplots(1, 3, figsize=(10, 3.2), dpi=72)
for ax, name in zip(axes, ("length", "mean_width"), strict=False):
    ax.plot(thresholds, [getattr(version, name) for version in versions], "o-")
    ax.set(title="the photo", xlabel="threshold", ylabel=f"{name} ({crack.unit})".replace("_", " "))
    ax.update_datalim([(0.5, 0)])  # show the size of the change, from zero
axes[2].plot(by_label, by_network, "o")
axes[2].axline((0, 0), slope=1, color=style.GREY, linestyle="--")
axes[2].set(title="labelled pictures", xlabel="label's width (px)", ylabel="network's width (px)")
plt.show()

# %% [markdown]
# Dots that sit mostly on one side of the dashed line show a bias, which no averaging will remove.
# A dot far from the rest is usually a mask that failed, so look at a mask before you measure it.
#
# Length changes when a faint branch comes or goes. Width changes with the rim, and half a pixel on
# each side is a whole pixel of width: a quarter of a crack that is four pixels wide. No mask can be
# thinner than one pixel either, so a finer hairline is measured too wide or not at all. The cure is
# a closer photo. To tell 0.3 mm from 0.4 mm you want several pixels in that difference, so about
# 0.03 mm per pixel.
#
# So report a range, and say where it comes from.

# %% tags=["nbval-ignore-output"]
if crack.pieces:
    for name in ("length", "mean_width", "max_width"):
        values = [getattr(version, name) for version in versions[1:4]]
        low, high = (float(f"{value:.3g}") for value in (min(values), max(values)))
        print(f"{name:11} {low:g} to {high:g} {crack.unit}")
    print("for thresholds from 0.3 to 0.7")
else:
    print("No crack was found in this photo.")

# %% [markdown]
# That range leaves out any error in the scale, and any bias that the network shares with its
# labels. Before a decision rests on these numbers, check a few places on the wall with a crack
# gauge. Whether a crack is dangerous is a question for an engineer, which no mask answers.
#
# To run the whole lab on your own material without opening it:
#
# ```sh
# cracklib run 13 -p photo wall.jpg -p mm_per_pixel 0.2 -p dataset walls -p steps 300 -p crop 160
# ```
#
# ## Recap
#
# - Without a label, look where two networks disagree. Where they agree, both can still be wrong.
# - To test a suspected cause, add it to labelled pictures and watch precision and recall.
# - Fine-tuning can teach a new kind of crack from a few pictures. Score the old kind afterwards.
# - Length comes from a smoothed centre line, width from area over length, and millimetres from a
#   ruler in the photo. Try the tool on a known shape, and give the result as a range.
#
# That is the end of the course. Every part of the networks that you used today is one that you have
# built, so when they fail on your wall, you know where to open them.
