# %% [markdown]
# # 11 · Training
#
# **About 60 minutes,** with three exercises. You need [lesson 00](00_tour.ipynb), and nothing about
# the inside of the networks: here a network is a box that turns pictures into
# [logits](../docs/glossary.md#logit).
#
# You have probably written a training loop before: forward, loss, backward, step. Cracks add one
# difficulty to it. Nearly every pixel is background, so a network can be nearly always right by
# learning nothing. The batches, the loss and the score each need a defence against that.
#
# In this lesson you will
#
# - build the loop piece by piece, and prove that it is the one the package uses,
# - train a network while its curves are drawn,
# - score it honestly, and look at its worst pictures,
# - run this same notebook with the papers' full recipes.

# %% tags=["nbval-ignore-output"]
import copy
import math
from datetime import timedelta

import matplotlib.pyplot as plt
import numpy as np
import torch
import torch.nn.functional as F

import cracklib
from cracklib import course, metrics, training
from cracklib.course.exercises import training as exercises
from cracklib.course.windows import crack_window
from cracklib.data import NO_AUGMENTATION, Augmentation, Batches
from cracklib.studies import load_results
from cracklib.viz import style
from cracklib.viz.curves import LiveCurves
from cracklib.viz.pictures import paint_outcomes, show_pictures

cracklib.runtime.tune_process()
style.use_style()

# %% [markdown]
# ## 1. Three lists
#
# A dataset comes as three lists, and each has one job. The **training** list makes the gradients.
# The [**validation** list](../docs/glossary.md#validation-list) makes the decisions: which learning
# rate, which model, when to stop. The **test** list makes one number, at the very end. Once a test
# score has changed your mind about anything, it is no longer a fair guess at how you will do on new
# photos.

# %%
data = course.lesson_dataset()
data

# %% [markdown]
# ## 2. Batches worth learning from
#
# We train on small square **crops** instead of whole photos. They are cheaper, and one batch can
# hold pieces of several photos. But a crop cut at random often misses the crack altogether, so we
# place half of them on a crack on purpose. Of 200 crops, that leaves fewer empty.

# %% tags=["nbval-ignore-output"]
some_photos = [(data.split("train")[::10], 1)]  # a list of samples, and its weight in the mix
empty_shares = []
for near_crack in (0.0, 0.5):
    cutter = Batches(some_photos, 200, crop=96, augmentation=Augmentation(near_crack=near_crack))
    _, masks = cutter.batch(step=0)
    empty = (masks.sum(dim=(1, 2, 3)) == 0).float().mean()
    print(f"{near_crack = }: {empty:.0%} of crops are empty, {masks.mean():.1%} of pixels crack")
    empty_shares.append(empty)
assert empty_shares[1] < empty_shares[0]

# %% [markdown]
# We leave the other half to chance because the network must also learn what is *not* a crack.
#
# A few hundred photos are few enough to learn by heart.
# [**Augmentation**](../docs/glossary.md#augmentation) prevents that by never showing the same crop
# twice: it flips, turns, rescales and recolours each one. Now and then it paints a flat band over a
# crop, to teach that dark alone is not crack. Whatever moves or hides the picture has to do the
# same to its mask. These five crops all come from one photo.

# %%
one_photo = [(data.split("train")[:1], 1)]
cutter = Batches(one_photo, 5, crop=96, augmentation=Augmentation(near_crack=1))
images, masks = cutter.batch(step=1)
show_pictures(
    {f"crop {i}": image.permute(1, 2, 0).numpy() for i, image in enumerate(images)},
    {f"mask {i}": mask[0].bool().numpy() for i, mask in enumerate(masks)},
)

# %% [markdown]
# Notice that we asked for the batch by its step number. A batch here depends on the seed and the
# step and on nothing else, so a run that stops at step 700 can go on later with the very batches
# that it would have had.
#
# ## 3. A loss that cares about the crack
#
# The usual loss for a yes-or-no question is **binary cross-entropy** (BCE). Each pixel pays
# $-\log$ of the probability that it gave to the right answer, and we take the mean. With $p_i$ for
# the predicted probability of a crack and $g_i$ for the label, 0 or 1:
#
# $$\text{BCE} = -\frac{1}{N}\sum_i \big[\, g_i \log p_i + (1 - g_i)\log(1 - p_i) \,\big]$$
#
# The trouble is the $1/N$. Take a strip of 100 pixels, two of them crack, and two predictions. The
# *lazy* one says "2% chance" everywhere. The *keen* one finds the crack, and is a little unsure
# about the background.

# %%
strip = torch.zeros(100)
strip[49:51] = 1
lazy = torch.full((100,), 0.02).logit()
keen = torch.where(strip == 1, 0.9, 0.1).logit()

bce = F.binary_cross_entropy_with_logits
print(f"BCE   lazy {bce(lazy, strip):.3f}   keen {bce(keen, strip):.3f}")
assert bce(lazy, strip) < bce(keen, strip)

# %% [markdown]
# Cut at 0.5, the keen prediction is a perfect mask and the lazy one is blank. Yet BCE prefers the
# lazy one, because 98 small savings outweigh two large fines.
#
# We would rather optimise [F1](../docs/glossary.md#f1-score), which gives nothing for background.
# But F1 counts pixels after a threshold, and a threshold has no gradient. So count with the
# probabilities themselves: a crack pixel with $p = 0.9$ is nine tenths found. That gives the
# [**Dice loss**](../docs/glossary.md#dice-loss), one minus a soft F1:
#
# $$\text{Dice loss} = 1 - \frac{2\sum_i p_i g_i + 1}{\sum_i p_i + \sum_i g_i + 1}$$
#
# The two 1s avoid 0/0 when there is no crack and none is predicted. The sums run over the whole
# batch, so that one empty crop cannot swing the loss.


# %%
def dice_loss(logits, masks):
    p = logits.sigmoid()
    overlap, predicted, labelled = (p * masks).sum(), p.sum(), masks.sum()
    return 1 - (2 * overlap + 1) / (predicted + labelled + 1)


print(f"Dice  lazy {dice_loss(lazy, strip):.3f}   keen {dice_loss(keen, strip):.3f}")
assert dice_loss(keen, strip) < dice_loss(lazy, strip)

# %% [markdown]
# Now the keen prediction wins. To see how general that is, make the crack rarer and rarer, and
# charge the best lazy prediction, the one that gives every pixel the crack's share as its chance.

# %%
cracks = [20, 50, 100, 200, 500, 1000, 2000, 5000]  # crack pixels out of 10,000
labels = [(torch.arange(10_000) < count).float() for count in cracks]
costs = {}
for name, loss in (("BCE", bce), ("Dice loss", dice_loss)):
    costs[name] = [loss(g.mean().logit().expand_as(g), g) for g in labels]
    plt.semilogx(np.divide(cracks, 100), costs[name], "o-", label=name)
assert costs["BCE"][0] < 0.02 and costs["Dice loss"][0] > 0.95
plt.gca().set(xlabel="share of crack pixels (%)", ylabel="loss for ignoring the picture")
plt.xticks([0.2, 1, 5, 20, 50], ["0.2", "1", "5", "20", "50"])
plt.legend(loc="center left")
plt.show()

# %% [markdown]
# The rarer the crack, the less BCE minds that you ignore it, while Dice charges nearly its full
# price. BCE still has its use: it pushes hardest on pixels that are confidently wrong, just where
# the sigmoid is flat and Dice's gradient fades. So we add the two. MixerCSeg does too, with five
# parts of Dice to one of BCE (its section 3.6).


# %%
def loss_function(logits, masks):
    return bce(logits, masks) + dice_loss(logits, masks)


torch.testing.assert_close(loss_function(keen, strip), training.segmentation_loss([keen], strip))

# %% [markdown]
# ### Exercise 1: when a miss is worse than a false alarm (8 minutes)
#
# Dice charges the same for both mistakes. A bridge inspector would not. The **Tversky loss** has a
# dial $\beta$ for that:
#
# $$1 - \frac{\text{found} + 0.5}
# {\text{found} + (1-\beta)\cdot\text{false alarms} + \beta\cdot\text{missed} + 0.5}$$
#
# Write it, with all three counts soft and summed over the batch. At $\beta = 0.5$ it is our Dice
# loss. Run the cell to have your answer checked.
#
# <details><summary>Hint</summary>
#
# *Found* is `(p * masks).sum()`: how much "crack" was said where there is crack. For the other two,
# `1 - p` is how much "background" was said, and `1 - masks` is where the background is.
#
# </details>


# %% tags=["exercise"]
def tversky_loss(logits, masks, beta):
    """logits and masks are (batch, 1, H, W). Return one number, as a tensor."""
    raise NotImplementedError


exercises.tversky.check(tversky_loss)

# %%
# exercises.tversky.show_solution()  # remove the first # to see it

# %% [markdown]
# ## 4. How far to step
#
# Our optimiser is **AdamW**. It divides each weight's gradient by that gradient's recent size, so
# the **learning rate** is roughly how far a weight can move in one step. No single rate suits a
# whole run. In the first steps the "recent size" rests on a batch or two, so we **warm up** from a
# small rate. In the last steps we want to settle instead of hopping about, so we come down to zero
# along half a cosine.


# %%
def rate_at(step, steps, peak):
    cosine = (1 + math.cos(math.pi * (step / steps))) / 2
    warmup = min(1, (step + 1) / max(0.05 * steps, 1))
    return peak * cosine * warmup


plt.plot([rate_at(step, 1000, peak=3e-3) for step in range(1000)])
plt.gca().set(xlabel="step", ylabel="learning rate")
plt.show()

# %% [markdown]
# ### Exercise 2: MixerCSeg's schedule (4 minutes)
#
# MixerCSeg's released code lowers the rate *polynomially*. Write that schedule, with no warm-up:
# the peak rate, times the share of the run that is still left raised to the power 0.9.
#
# <details><summary>Hint</summary>
#
# Steps count from 0. At step 0 all of the run is left, and at step 250 of 1000, three quarters.
#
# </details>


# %% tags=["exercise"]
def polynomial_rate(step, steps, peak):
    """The learning rate at `step`, which runs from 0 to steps - 1."""
    raise NotImplementedError


exercises.polynomial.check(polynomial_rate)

# %%
# exercises.polynomial.show_solution()

# %% [markdown]
# ## 5. The loop
#
# Time to put it together. `plan_training` gives us an untrained network and its batches. We take a
# copy of the network, so that the package can start from the same weights afterwards.

# %%
STEPS = 30
plain = {"steps": STEPS, "batch_size": 4, "precision": "float32", "gentle_rate": 1}
plan = training.plan_training("mixercseg-fast", data.name, **plain)
device = cracklib.runtime.default_device()
network = copy.deepcopy(plan.model).to(device).train()

# %% [markdown]
# The W in AdamW is **weight decay**: every step shrinks the weights a little, so that only those
# which the loss keeps asking for stay large. That is right for kernels and matrices. It is wrong
# for biases, norms and the scan's own $A$ and $\Delta$ parameters, where zero is nothing special:
# shrinking $A$, for one, would only change how long the scan remembers.

# %%
decayed, spared = [], []
for name, parameter in network.named_parameters():
    is_matrix = name.endswith("weight") and parameter.ndim > 1
    (decayed if is_matrix else spared).append(parameter)

groups = [{"params": decayed, "weight_decay": 0.05}, {"params": spared, "weight_decay": 0.0}]
optimizer = torch.optim.AdamW(groups, fused=True)  # fused: all the updates in one call

# %% [markdown]
# One step is the four calls that you know, and two more. We **clip** the gradient to a length of at
# most 1, so that one strange batch cannot undo hours of work, and we set this step's rate.


# %%
def train_step(step):
    images, masks = (x.to(device) for x in plan.batches.batch(step))
    loss = loss_function(network(images), masks)
    optimizer.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(network.parameters(), max_norm=1.0)
    for group in optimizer.param_groups:
        group["lr"] = rate_at(step, STEPS, peak=3e-3)
    optimizer.step()
    return loss.item()


# %% [markdown]
# Each batch pulls the weights its own way, so they jitter around the place we want. A **moving
# average** of the weights sits nearer the middle, and it is the average that we validate and keep.
# The line that updates it is a [scan](../docs/glossary.md#scan), run over training steps. Its
# memory starts short, to forget the random first weights quickly.

# %%
average = copy.deepcopy(network)


def update_average(step):
    keep = min(0.995, step / (step + 9))
    for old, new in zip(average.state_dict().values(), network.state_dict().values(), strict=True):
        if old.is_floating_point():  # not the norms' batch counters
            old.lerp_(new, 1 - keep)  # old = keep * old + (1 - keep) * new


# %% [markdown]
# Run it, and take a snapshot now and then of what the network makes of a crop that it never trains
# on. (To run it a second time, start again from the top of this section.)

# %%
crop, crack = crack_window(*course.examples(data, 1)[0], side=128)

losses, snapshots = [], {"validation crop": crop}
for step in range(STEPS):
    losses.append(train_step(step))
    update_average(step)
    if (step + 1) % 10 == 0:
        snapshots[f"after step {step + 1}"] = cracklib.predict(average, crop).probability
show_pictures(snapshots)

last = snapshots[f"after step {STEPS}"]
assert last[crack].mean() > 1.5 * last[~crack].mean()

# %% [markdown]
# The colour is the probability of a crack. The network starts out lazy, with a small chance
# everywhere. So few steps do not make a good mask, but the crack already stands out.
#
# Is this really the package's loop? Give its `Trainer` the same plan, and compare the loss at every
# step and, at the end, every averaged weight.

# %% tags=["nbval-ignore-output"]
trainer = training.Trainer(plan)
their_losses = [trainer.step(step) for step in range(STEPS)]

if device.type == "cpu":
    torch.testing.assert_close(losses, their_losses)
    torch.testing.assert_close(average.state_dict(), trainer.average.state_dict())
else:  # a GPU adds numbers up in no fixed order, so two runs soon drift apart
    torch.testing.assert_close(losses[:2], their_losses[:2], atol=0.02, rtol=0)
print("Our loop and the package's agree.")

# %% [markdown]
# Here is the package's step, in two halves: the gradients, then the update. You have written all of
# it, except for six things.
#
# - It can compute in the faster bfloat16 format.
# - It can share a batch among several GPUs.
# - It seeds each step, so that layers which draw random numbers survive an interruption too.
# - It stops if the loss is no longer a number.
# - It can forgive labels that were drawn too wide or too narrow (`slack`), and add a loss on their
#   centre lines. Section 9 says why.
# - It can give a layer only a share of the learning rate, which we switched off with `gentle_rate`.
#   A scan multiplies four learnt numbers, Δ, B, C and its input, so in a long run at the full rate
#   its output can grow a thousandfold.
#
# Why two halves? The first is thousands of tiny operations, and a GPU does each one faster than
# Python can ask for the next. So on a GPU the package records that half once and then replays it.

# %%
course.show_source(training.trainer.compute_gradients)

# %%
course.show_source(training.Trainer.step)

# %% [markdown]
# ## 6. Which weights to keep
#
# The training loss cannot tell learning from learning by heart. So several times in a run we stop,
# segment the validation pictures, and save the weights if their F1 is the best so far.
#
# There are two ways to get one F1 from many pictures. Suppose that we find a large crack perfectly
# and miss a tiny one completely.

# %%
found = np.array([1000, 0])
wrong = np.array([0, 10])  # missed pixels and false alarms

print(f"mean of each picture's F1: {np.mean(2 * found / (2 * found + wrong)):.3f}")
print(f"F1 of the pooled counts:   {2 * found.sum() / (2 * found.sum() + wrong.sum()):.3f}")

# %% [markdown]
# The same masks get both scores. The mean gives each picture one vote, and **pooling** gives each
# pixel one. Neither is wrong, but you cannot compare one with the other, so check which a paper
# reports. We pool, because that stays steady when a picture has little or no crack. It can hide a
# small picture that went badly, which is why we will also look at the worst ones.
#
# ### Exercise 3: the score that picks the checkpoint (8 minutes)
#
# Write pooled F1 for a list of pictures of different sizes. A pixel is marked as crack where its
# probability is above 0.5. If nothing is labelled and nothing is marked, the score is 1.
#
# <details><summary>Hint</summary>
#
# Keep running totals in a loop, and divide once, after it. `(predicted & mask).sum()` counts the
# found pixels, and `(predicted != mask).sum()` the wrong ones.
#
# </details>


# %% tags=["exercise"]
def pooled_f1(pairs):
    """pairs is a list of (probability, mask): NumPy arrays (H, W), of floats and of booleans."""
    raise NotImplementedError


exercises.pooled.check(pooled_f1)

# %%
# exercises.pooled.show_solution()

# %% [markdown]
# ## 7. A whole run
#
# `cracklib.train` is our loop, with validation and saving around it. A **preset** chooses the
# numbers:
#
# | Preset | For | Takes |
# |---|---|---|
# | `smoke` | seeing that everything works | seconds |
# | `laptop` | a network that you can use | minutes, on a CPU |
# | `study` | one row of an ablation ([lesson 12](12_ablations.ipynb)) | minutes, on a CPU |
# | `paper` | the recipe that each paper published | a GPU |
#
# Everything from here on follows the next cell. Run it as it is first.

# %% tags=["parameters"]
model = "mixercseg-fast"  # or "hfr-mamba-tiny", "mixercseg", "hfr-mamba", "unet"
dataset = None  # the pictures above; or a name from `cracklib data list`, or your own folder
preset = "smoke"
seed = 0
settings = {}  # changes to the preset, such as {"steps": 300, "learning_rate": 0.001}
out = "runs/lesson-11"
split = "val"  # the list to score. Use "test" once, when every choice is made.
protocol = "strict"  # or "paper"; see section 9

# %% [markdown]
# Before starting something that may take all night, time a few steps of it. This also reads every
# picture and mask, so that a broken file stops us now instead of at three in the morning.

# %% tags=["long", "nbval-ignore-output"]
chosen = dataset or data.name
plan = training.plan_training(model, chosen, preset, seed=seed, **settings)
duration = timedelta(seconds=round(training.estimate_seconds(plan)))
print(f"{model} on {chosen}: {plan.steps:,} steps of {plan.recipe.batch_size} pictures.")
print(f"On this machine ({device}) that will take about {duration} (hours:minutes:seconds).")

# %% [markdown]
# The curves are redrawn as it trains. You can interrupt the cell whenever you like: running it
# again goes on from the step that it had reached. If you change a parameter, a photo or a mask,
# `numbered=True` starts a new folder (`lesson-11-2`, `lesson-11-3`…) and leaves the old run alone.

# %% tags=["long", "nbval-ignore-output"]
curves, run = LiveCurves(), None  # if this cell is interrupted, no earlier run is left in `run`
run = cracklib.train(
    model, chosen, preset, seed=seed, out=out, numbered=True, callback=curves, **settings
)
curves.draw(run)
print(run)

# %% [markdown]
# The pale line is ragged because every batch is different, and some are simply harder. Read the
# trend from the dark one. On the right, [**precision**](../docs/glossary.md#precision) is the share
# of marked pixels that really are crack, and [**recall**](../docs/glossary.md#recall) is the share
# of crack pixels that got marked. F1 lies between the two.
#
# | If you see | It suggests | Try |
# |---|---|---|
# | loss still falling, F1 still rising | the run was too short | more `steps` |
# | loss falling, F1 falling | learning by heart | more photos, more augmentation |
# | recall far below precision | faint cracks are missed | `misses` above 0.5, Tversky's β |
# | loss jumping up and staying there | steps too large | a lower `learning_rate` |
#
# ## 8. Scores, and the worst pictures
#
# The run's folder holds the weights with the best validation F1. Load those and score them.

# %% tags=["long", "nbval-ignore-output"]
is_current = run and not training.differing_settings(plan.settings, run.settings)
assert is_current, "Run section 7 from its parameters to its end first."
trained = run.load_model().to(device)
scores = training.evaluate(trained, chosen, split, protocol)
print(f"{run.folder} on {chosen}, {split} list, {protocol} protocol")
for name, value in scores.items():
    print(f"  {name:12} {round(value, 3):g}")

# %% [markdown]
# You know `f1`, `precision` and `recall`. `iou` is found ÷ (found + missed + false alarms), and
# `miou` averages that with the same score for the background, which is always near 1. Under the
# `strict` protocol you also get `f1_tolerant`, which forgives mistakes within two pixels, and
# `cldice`, which compares centre lines and so cares little about width. If those two are well above
# `f1`, the network finds the cracks and mostly disagrees about their rims.
#
# A validation score is a little optimistic, since we kept the weights that did best on that list.
# It may also differ from the curve's, because `smoke` saves time by validating on only a few of the
# pictures. And a score on generated pictures says nothing about real ones.
#
# An average tells you how much is wrong. To learn *what* is wrong, sort the pictures by their score
# and look at the bottom of the pile. We use validation pictures for this, because what we see will
# give us ideas.

# %%
cases = []
for image, label in course.examples(cracklib.data.load_dataset(chosen), 12):
    result = cracklib.predict(trained, image)
    score = metrics.picture_counts(result.probability, label).f1
    cases.append((score, image, paint_outcomes(image, result.mask, label)))

worst = sorted(cases, key=lambda case: case[0])[:3]
show_pictures(
    {f"worst of {len(cases)}: no. {i}": image for i, (_, image, _) in enumerate(worst, 1)},
    {f"no. {i}: F1 {score:.2f}": painted for i, (score, _, painted) in enumerate(worst, 1)},
    outcomes=True,
)

# %% [markdown]
# Give each failure a name, because each has its own cure. A thin branch that is missed wants longer
# training or finer features. A joint or a stain that is marked wants more such things in the
# training list. A fringe of colour along a crack that was found is a quarrel about width, and on
# real photos the label may be the one that is wrong.
#
# Now go back to the parameters, set `preset = "laptop"`, and run from there. Which of the three
# kinds of failure does longer training cure?
#
# ## 9. The papers' recipes
#
# This is what `preset = "paper"` means for each network, beside our own recipe.

# %%
recipes = {
    "laptop": training.preset_recipe("laptop", "mixercseg-fast"),
    "MixerCSeg": training.preset_recipe("paper", "mixercseg"),
    "HFR-Mamba": training.preset_recipe("paper", "hfr-mamba"),
}
fields = "batch_size resize crop learning_rate schedule weight_decay average bce dice squared_dice"
rows = {name: [getattr(recipe, name) for recipe in recipes.values()] for name in fields.split()}
rows["augmented"] = [recipe.augmentation != NO_AUGMENTATION for recipe in recipes.values()]
rows["length"] = [
    f"{r.epochs} epochs" if r.epochs else f"{r.steps} steps" for r in recipes.values()
]
for name, values in {"": recipes, **rows}.items():
    print(f"{name:14}", *(f"{value!s:>12}" for value in values))

# %% [markdown]
# An [**epoch**](../docs/glossary.md#epoch) is one pass over the training list. HFR-Mamba squares
# the terms under Dice's fraction line (its Eq. 10). It uses cross-entropy only for **deep
# supervision**: three coarser layers of its decoder each predict a small mask of their own, and
# their losses are added with a weight of 0.4 (its Eq. 9).
#
# The papers leave some things unsaid, and they matter when you compare numbers.
#
# - MixerCSeg's paper gives no schedule and no weight decay, so we took those from its released
#   code. That code mixes BCE and Dice as 0.87 : 0.13, where the paper says 1 : 5. We follow the
#   paper.
# - HFR-Mamba names flips, crops and deformation, but not how strong they are. The strengths are
#   ours.
# - MixerCSeg's evaluator tries a hundred thresholds on the *test* list and reports the best mIoU
#   and the best mean F1 (called ODS). `protocol = "paper"` does the same, so that you can compare
#   with its tables. Its code also picks the checkpoint on the test list, which we never do.
#
# ### Where the default weights come from
#
# The network that `load_model()` gives you came from two runs of `cracklib.train`, on twelve
# datasets at once. The first took two hours, and differs from your run in five more ways.
#
# - It did not start from random weights. Its [stem](../docs/glossary.md#stem) and downsampling
#   layers are MobileNetV4's, which had already learnt edges and textures from ImageNet's photos.
#   This is called [**pretraining**](../docs/glossary.md#pretraining).
# - Its scans have [norms](../docs/models.md), which let them learn at the full
#   rate.
# - Each dataset was labelled with a brush of its own width. So the loss forgives an error of two
#   pixels at a label's edge (`slack`), except in DeepCrack, which alone teaches how wide to mark.
#   The network finds a loophole in that loss, since a dotted line is also within two pixels of
#   every labelled pixel. So the last quarter of the run has the ordinary loss, and joins the dots.
# - That last quarter also has larger crops (`last_crop`). Small crops are cheap, but all their
#   pixels are near a border, and most pixels of a whole photo are not.
# - Its convolutions were trained by the Muon optimiser instead of AdamW.
#
# That network missed faint cracks, because to Dice it is safest to leave them out. So a second,
# shorter run added a loss for the *length* of crack that is missed (`centre_line`). It then found
# more cracks, and marked more stains too. The shipped weights lie halfway between the two
# (`keep_start`), a trick that [lesson 13](13_lab.ipynb) lets you try.
#
# A checkpoint remembers its runs, and `data/weights/mixercseg-fast.md` gives both commands.

# %%
shipped, second = (each["settings"] for each in cracklib.load_model().usage.runs)
assert second["centre_line"] > 0 and second["keep_start"] == 0.5
assert len([shipped["dataset"], *shipped["mix"]]) == 12
assert shipped["pretrained"] and shipped["selection_norm"] and shipped["optimizer"] == "muon"
{name: shipped[name] for name in ("backbone", "selection_norm", "slack", "last_crop", "optimizer")}

# %% [markdown]
# What is the pretraining worth? We trained that network twice for 1,000 steps, on the same batches,
# once from ImageNet weights and once from random ones. These are its validation scores on several
# kinds of picture.

# %%
recorded = load_results()
pretrained, scratch = (
    recorded[f"runs/short-{start}"]["kinds"]["val"] for start in ("pretrained", "from-scratch")
)
print(f"{'':42}ImageNet  random")
for kind, meaning in {
    "DeepCrack": "F1",
    "DeepCrack, poor light": "F1",
    "CrackMap": "F1, a set it never saw",
    "road": "F1",
    "drawn, stairs": "recall",
    "sound walls": "share wrongly marked",
    "drawn joints": "share wrongly marked",
}.items():
    print(f"{f'{kind} ({meaning})':42}{pretrained[kind]:8.4f}{scratch[kind]:8.4f}")
assert scratch["drawn joints"] > 10 * pretrained["drawn joints"]
assert scratch["drawn, stairs"] > pretrained["drawn, stairs"]

# %% [markdown]
# The largest gain is in knowing what is *not* a crack. The network that started from nothing marks
# over ten times as much of the joints between tiles. It marks dark lines more readily altogether,
# so it also finds more of the faint cracks in roads and of those that run in steps. This is one
# seed and a short run, so trust only the large differences.
#
# To start from ImageNet yourself, put `"backbone": "mobilenet", "pretrained": True` in `settings`.
# That downloads 15 MB once.

# %% [markdown]
# ### Running without a browser
#
# A long run should not depend on a browser tab. This command runs the whole notebook without one,
# with the parameters replaced, and saves it with its curves and pictures in `runs/lessons`. It
# prints the time it will take before it starts to train.
#
# ```sh
# cracklib run 11 -p model mixercseg -p dataset deepcrack-712 -p preset paper -p split test
# ```
#
# `deepcrack-712` is DeepCrack, split 7 : 1 : 2 as for MixerCSeg's tables. Before you believe a
# small gap between two runs, repeat one of them with another `seed` and see how large a gap chance
# makes.
#
# ## Recap
#
# - Gradients come from the training list, decisions from the validation list, and the final number
#   from the test list.
# - Rare cracks need defending three times: crops placed on them, Dice in the loss, and F1 instead
#   of accuracy.
# - A step is forward, loss, backward, clip, set the rate, update, and then the moving average.
# - A score means little without its list, its protocol and a look at the worst pictures.
#
# To use the network that you have just trained on a folder of your own photos, run this command
# from the notebook's folder. Then [find out whether one network really beats
# another](12_ablations.ipynb).

# %% tags=["nbval-ignore-output"]
print(f'cracklib predict photos --out masks --model "{run.folder}"')

# %% [markdown]
# ## Sources and further reading
#
# The recipes of section 9 are from [MixerCSeg](https://arxiv.org/abs/2603.01361) (sections 3.6 and
# 4.2) and HFR-Mamba (section 4.3). The Dice loss is from [V-Net](https://arxiv.org/abs/1606.04797),
# the Tversky loss from [Salehi et al.](https://arxiv.org/abs/1706.05721), the loss on centre lines
# from [Kirchhoff et al.](https://arxiv.org/abs/2404.03010), and the cosine schedule from
# [SGDR](https://arxiv.org/abs/1608.03983). The [references](../docs/references.md) list them all.
#
# - Karpathy's [recipe for training neural networks](https://karpathy.github.io/2019/04/25/recipe/)
#   says what to check, and in which order, when a run does not learn.
# - [Decoupled Weight Decay Regularization](https://arxiv.org/abs/1711.05101) explains the W in
#   AdamW.
# - [MobileNetV4](https://arxiv.org/abs/2404.10518) describes the default network's pretrained
#   layers.
