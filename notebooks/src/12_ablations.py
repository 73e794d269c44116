# %% [markdown]
# # 12 · Ablations
#
# **About 60 minutes,** with three exercises. You need [lesson 11](11_training.ipynb). The modules
# that we test come from lessons 05 to 10, but you can read the tables without having built them.
#
# You have been told that the wavelet branch helps, that snakes help, that TransMixer helps. How
# would anyone know? The usual answer is an **ablation**: take the part out, train again, and see
# how far the score falls. Both papers have pages of these, and in every table the authors' choice
# comes first, often by a few thousandths.
#
# A few thousandths may be a discovery, or it may be what you get from running the same thing twice.
# In this lesson you will
#
# - run a small study, and measure how much a score moves when *nothing* changes,
# - turn a gap and that noise into one of three verdicts,
# - put every ablation of both papers through it, from runs that we recorded,
# - work out how many runs a convincing table would take.

# %% tags=["nbval-ignore-output"]
import math
from collections import Counter
from datetime import timedelta
from statistics import mean, stdev

import matplotlib.pyplot as plt
import numpy as np
from IPython.display import Markdown
from scipy import stats

from cracklib import course, training
from cracklib.course.exercises import ablations as exercises
from cracklib.training import STUDIES, Row, Study
from cracklib.viz import style
from cracklib.viz.diagrams import show_diagram
from cracklib.viz.studies import show_claims, show_study

style.use_style()
data = course.lesson_dataset()

# %% [markdown]
# ## 1. Change one thing
#
# A **study** is a list of **rows**, and a row is the few options in which it differs from the
# others. Everything else stays fixed: the pictures, the number of steps, the list that we score.
# Each row is trained several times with different **seeds**. The seed draws the first weights and
# the order of the crops, which are things that nobody means to matter.

# %%
show_diagram(
    {
        "fixed": (0, 0.5, "one network,\ndataset and\nbudget"),
        "a": (1, 0, "row A\nwithout the part"),
        "b": (1, 1, "row B\nwith it"),
        "as": (2, 0, "seeds 0, 1, 2\nthree scores"),
        "bs": (2, 1, "seeds 0, 1, 2\nthree scores"),
        "gap": (3.1, 0, "the gap\nbetween rows"),
        "noise": (3.1, 1, "the noise\nwithin rows"),
        "verdict": (4.1, 0.5, "a verdict"),
    },
    *("fixed a as gap verdict", "fixed b bs noise verdict", "as noise", "bs gap"),
    highlight="noise",
)

# %% [markdown]
# Lesson 11 argued that Dice belongs in the loss. Let us check, on a U-Net small enough to train in
# seconds. The rows go from the one that we expect to be worst to the one that we expect to be best,
# so the study states its claim before it is run. We read it on the validation list, since we might
# act on what we see.

# %%
mine = Study(
    "unet",
    "Ours: whether Dice helps",
    rows={"BCE alone": Row({"dice": 0}), "BCE + Dice": Row({"dice": 1})},
    seeds=3,
    split="val",
    dataset=data.name,
    measure=("strict", "f1"),
)
tiny_budget = {"widths": (8, 16), "steps": 60, "crop": 64, "learning_rate": 0.02, "validations": 1}

# %% [markdown]
# Leave the next cell alone for now. Section 8 uses it to run any of the papers' studies instead.

# %% tags=["parameters"]
study = None  # the study above; or a name, such as "mixer-components"
preset = "smoke"  # "study" is the budget of our recorded runs, and "paper" the papers' own
dataset = None  # the study's own; or a name from `cracklib data list`, or your own folder
seeds = None  # the study's own; or how many for every row
settings = {}  # changes for every row, such as {"steps": 300}
out = "runs/lesson-12"

# %% tags=["long", "nbval-ignore-output"]
chosen, common = (study, settings) if study else (mine, tiny_budget | settings)
request = {"dataset": dataset, "seeds": seeds, **common}
duration = timedelta(seconds=round(training.estimate_study_seconds(chosen, preset, **request)))
print(f"Training will take about {duration} (hours:minutes:seconds), and scoring a little more.")

# %% tags=["long", "nbval-ignore-output"]
results = training.ablate(chosen, preset, out=out, progress=bool(study), **request)
show_study(chosen, results)
Markdown(training.study_table(chosen, results))

# %% [markdown]
# Look at the dots before the means. Dots in one row are the *same experiment*, and they do not
# coincide. If you had run each row once, you would have drawn one dot from each, and reported the
# distance between them as the worth of Dice. Pick the pair that flatters Dice most, and the pair
# that flatters it least: both are tables that an honest person could have published.
#
# Remember too what was asked. Sixty steps show which loss *starts* faster. They do not show where
# each would end.
#
# ## 2. The noise
#
# Longer runs are steadier, but not still. The package comes with the results of every study, at a
# budget of a few minutes a row. Here is MixerCSeg's main ablation, its Table 3: start from plain
# VMamba, and add the three modules one by one.

# %%
recorded = training.recorded_studies()
one_run = recorded["mixer-components"]["VMamba"][0]
used = one_run["settings"]
print(f"{one_run['steps']} steps of {used['batch_size']} × {used['crop']}², on {used['dataset']}")
show_study("mixer-components", recorded["mixer-components"])

# %% [markdown]
# The two panels have the same scale, so you can compare distances between them. Do not compare
# positions: the paper trains on about fifteen times as many pixels. Its scores climb a neat
# staircase, with one run on each step. Ours overlap so much that the order of the rows depends on
# which seed you look at.
#
# To say "so much" with a number, take each row's **standard deviation**: the typical distance of a
# run from its row's mean.

# %%
components = training.row_scores("mixer-components", recorded["mixer-components"])
for row, scores in components.items():
    print(f"{row:13} mean {mean(scores):.4f}   standard deviation {stdev(scores):.4f}")

# %% [markdown]
# Three runs make a poor estimate: by luck they can lie close together, and then a row looks far
# steadier than it is. If we assume that all rows are equally noisy, they can **pool** their
# evidence. With $x_{rs}$ for row $r$'s score on seed $s$, and $n_r$ for its number of seeds:
#
# $$\sigma = \sqrt{\frac{\sum_r \sum_s (x_{rs} - \bar x_r)^2}{\sum_r (n_r - 1)}}$$
#
# Each run is measured from its *own* row's mean, so real gaps between the rows do not count as
# noise. The sum under the line is called the **degrees of freedom**. It is one less than the runs
# for each row, since a single run is always exactly at its own mean and tells us nothing.
#
# ### Exercise 1: pool the noise (8 minutes)
#
# <details><summary>Hint</summary>
#
# Keep two totals while you loop over the rows: the squared distances from `sum(row) / len(row)`,
# and `len(row) - 1`. Divide, and take the root, once at the end.
#
# </details>


# %% tags=["exercise"]
def pooled_spread(rows):
    """rows is a list of lists of scores, which may differ in length. Return σ."""
    raise NotImplementedError


exercises.spread.check(pooled_spread)

# %%
# exercises.spread.show_solution()

# %% [markdown]
# The package pools over every recorded study of the same network on the same list.

# %%
noise = training.recorded_noise("mixer-components", recorded)
print(f"σ = {noise.spread:.4f} mIoU, with {noise.freedom} degrees of freedom")

# %% [markdown]
# ## 3. A gap, a margin and a verdict
#
# Suppose that a module does nothing at all. How large a gap will we see anyway? We can play that
# game ten thousand times without training anything: draw both rows' scores from one bell curve with
# our σ, and subtract their means.

# %%
rng = np.random.default_rng(0)
for count in (1, 3, 10):
    with_it, without = rng.normal(0, noise.spread, (2, 10_000, count))
    gaps = with_it.mean(axis=1) - without.mean(axis=1)
    plt.hist(gaps, bins=60, density=True, histtype="step", label=f"{count} for each row")
rows = STUDIES["mixer-components"].rows
srf_gap = rows["+ SRF"].published - rows["+ DEGConv"].published
plt.axvline(srf_gap, color="black", linestyle=":", label="SRF's published gap")
plt.gca().set(xlabel="gap in mIoU between two identical rows", ylabel="density")
plt.legend(title="seeds")
plt.show()

# %% [markdown]
# With one seed a row, a useless module often beats SRF's published gain. More seeds narrow the
# curve, but slowly: its width is $\sigma\sqrt{1/n_A + 1/n_B}$, so four times the runs buy half the
# width. Nineteen times in twenty, luck stays within about two of those widths. That is the
# **margin**:
#
# $$\text{margin} = t \cdot \sigma \sqrt{\frac{1}{n_A} + \frac{1}{n_B}}$$
#
# The factor $t$ would be 1.96 if we knew σ exactly. We only estimated it, so $t$ is larger, and
# the fewer the degrees of freedom, the larger it is. This is **Student's t-test**.

# %%
for freedom in (2, 4, noise.freedom, 1000):
    print(f"{freedom:5} degrees of freedom: t = {stats.t.ppf(0.975, freedom):.2f}")

by_hand = stats.t.ppf(0.975, noise.freedom) * noise.spread * math.sqrt(1 / 3 + 1 / 3)
assert math.isclose(by_hand, noise.margin(3, 3))
print(f"With three seeds a row, the margin is {by_hand:.4f} mIoU.")

# %% [markdown]
# A **claim** says that one row beats another. It gets one of three verdicts.
#
# | The gap is | Verdict | It means |
# |---|---|---|
# | above the margin | supported | luck is an unlikely explanation |
# | below minus the margin | contradicted | the other row is better here |
# | in between | within noise | **we could not tell** |
#
# The third is the one that people misread. It does not say that the module is useless. It says that
# any effect is smaller than this experiment can see.
#
# ### Exercise 2: the verdict (8 minutes)
#
# <details><summary>Hint</summary>
#
# Compute the gap and the margin first. Ask whether `abs(gap)` is within the margin, and only then
# look at the gap's sign.
#
# </details>


# %% tags=["exercise"]
def verdict(better, worse, spread, t):
    """Two lists of scores, of which `better` is claimed to be higher, with σ and t.

    Return "supported", "contradicted" or "within noise".
    """
    raise NotImplementedError


exercises.judgement.check(verdict)

# %%
# exercises.judgement.show_solution()

# %% [markdown]
# ## 4. MixerCSeg's claims
#
# Now its tables all at once. Each line below is one claim, with the gap that we measured and a bar
# as long as the margin on either side. A bar that crosses zero is within noise. The small diamond
# is the gap in the paper, which scores the same test list with the same protocol.


# %%
def claims_of(*names):
    return {n: training.judge(n, recorded[n], training.recorded_noise(n, recorded)) for n in names}


def tally(studies):
    counts = Counter(claim.verdict for claims in studies.values() for claim in claims)
    print(", ".join(f"{count} {verdict}" for verdict, count in counts.most_common()))


mixer = claims_of(*(name for name in recorded if name.startswith("mixer-")))
show_claims(mixer, "mIoU")
tally(mixer)

# %% [markdown]
# We can support none of them, and contradict none. Before you hold that against the paper, look at
# the diamonds. Nearly all lie inside our bars too: if those gaps are exactly right, this is just
# the picture that we should expect. Our experiment is too coarse for effects of that size. The
# exception is the first line. TransMixer's published gain is large enough for us to see, and at
# our budget we do not see it.
#
# What it does show is how large a gap needs to be before one run can prove it. The paper reports
# one run for each row and no spread. Its longer training is probably steadier than ours, but the
# reader cannot know by how much.
#
# ### The central claim
#
# TransMixer sends the channels with a large Δ to attention, because those are said to be the
# "global" ones. The paper compares TransMixer with no TransMixer, but that changes two things: the
# split, and the extra layers behind it. To test the *split*, keep the layers and spoil only the
# choice. Send the channels with the smallest Δ instead, or a random half.

# %%
show_study("delta-split", recorded["delta-split"])
for claim in claims_of("delta-split")["delta-split"]:
    print(f"{claim.better} over {claim.worse}: {claim.gap:+.4f} ± {claim.margin:.4f}")

# %% [markdown]
# Turning the rule upside down costs nothing that we can measure, and nor does ignoring Δ. That fits
# [lesson 04](04_hidden_attention.ipynb), where a large Δ did not mean a long reach. A network
# trains its channels to suit whichever branch they are sent to.
#
# A row like "random" is called a **control**. It has all of a module's cost and none of its idea,
# and it is the most telling row that you can add to a table of your own.
#
# ## 5. HFR-Mamba's claims
#
# These runs use `hfr-mamba-tiny` on DeepCrack, where the paper has a network fifty times the size
# on CrackTree200. So here we ask whether its ideas *carry over*, which is more than it claims. We
# score crack IoU, as it does.

# %%
show_study("hfr-components", recorded["hfr-components"])

# %%
hfr = claims_of(*(name for name in recorded if name.startswith("hfr-")))
show_claims(hfr, "IoU")
tally(hfr)

# %% [markdown]
# Here there is a staircase, and it climbs in the paper's order. The decoder's gain is supported,
# and so is the harm of very small pictures. The wavelet branch and SPA point the right way without
# clearing the margin. Look at the dots of the first figure, though. The backbone's lie far apart
# and the full network's almost coincide, so "all rows are equally noisy" is plainly untrue here.
# Pooling then makes the margin too wide for the steady rows, and too narrow for the backbone.
# Always plot the runs.
#
# ## 6. Three ways to fool yourself
#
# ### Picking the best of many
#
# Try five values of a setting that makes no difference, and one of them will still come first. If
# you report that winner's score, you report its luck as well.

# %%
tried = [1, 2, 3, 5, 10, 20, 40]
bonus = [rng.normal(0, noise.spread, (10_000, count)).max(axis=1).mean() for count in tried]
plt.semilogx(tried, bonus, "o-")
plt.xticks(tried, tried)
plt.minorticks_off()
plt.gca().set(xlabel="identical rows tried", ylabel="the winner's luck (mIoU)")
plt.show()

# %% [markdown]
# The same goes for verdicts. Each has one chance in twenty of being a false alarm, so among the
# fifty or so claims above, two or three could leave their margins by luck alone. The cure is to
# choose on the validation list, and then to run the winner again with fresh seeds.
#
# ### A leak in the split
#
# Lesson 01 warned that two crops of one photo look alike. Here is what that is worth to a real
# network. We split DeepCrack twice, once photo by photo and once crop by crop at random, and score
# both networks on the crops that *both* splits held out. The seed draws the split too, so some
# seeds get harder test pictures than others.

# %%
leak = training.row_scores("leaky-split", recorded["leaky-split"])
for seed, pair in enumerate(zip(*leak.values(), strict=True)):
    plt.plot(list(leak), pair, "o-", label=f"seed {seed}")
plt.gca().set(xlabel="how the lists were split", ylabel="F1 on the same crops", xlim=(-0.5, 1.5))
plt.legend()
plt.show()
[claim] = training.judge("leaky-split", recorded["leaky-split"])
print(f"The leak adds {claim.gap:+.3f} ± {claim.margin:.3f} F1: {claim.verdict}.")

# %% [markdown]
# Read along each line, and not down the columns: only the two ends of one line share their test
# crops. So this margin comes from the spread of the three slopes, which is called a **paired**
# test. With two degrees of freedom it is wide. And mind the distance *between* the lines. It shows
# how far a score moves with the mere draw of the test pictures, which is why scores from different
# splits cannot be compared.
#
# ### Changing two things
#
# An option can reach further than you think, and the table will not tell you. Every recorded run
# keeps all of its settings, so you can ask what *really* differs between two rows.


# %%
def differences(study, row, other_row):
    first, second = (recorded[study][name][0]["settings"] for name in (row, other_row))
    return training.differing_settings(first, second)


print(differences("mixer-pooling", "local_pool average", "local_pool max"))
print(differences("hfr-resolution", "128²", "400²"))

# %% [markdown]
# The first is clean. The second looks clean, since `tile` only follows the size. But at equal steps
# the larger row has seen ten times as many pixels, and cost ten times as much. Is it the resolution
# that helps, or the work? Equal steps and equal seconds are both fair budgets, and they can give
# different winners. Say which one you used.
#
# ## 7. What would it take?
#
# To *see* a gap reliably, it is not enough that it equals the margin: then luck would hide it half
# of the time. For four chances in five, the gap must be about 2.8 widths:
#
# $$\text{gap} \ge 2.8\,\sigma\sqrt{2/n}$$
#
# ### Exercise 3: the price of an answer (5 minutes)
#
# Solve this for $n$, the number of seeds in each row.
#
# <details><summary>Hint</summary>
#
# Divide by $2.8\,\sigma$, square, and turn the fraction over. `math.ceil` rounds up.
#
# </details>


# %% tags=["exercise"]
def seeds_needed(gap, spread):
    """The smallest whole n for which a true gap of this size shows four times in five."""
    raise NotImplementedError


exercises.seeds.check(seeds_needed)

# %%
# exercises.seeds.show_solution()

# %% [markdown]
# Here is that price for each gap in MixerCSeg's tables, at our noise and at a third of it.

# %%
published = sorted(c.published_gap for each in mixer.values() for c in each if c.published_gap)
for name, spread in (("our σ", noise.spread), ("a third of it", noise.spread / 3)):
    needed = [exercises.seeds_needed(gap, spread) for gap in published]
    plt.loglog(published, needed, "o", label=name)
    print(f"At {name}, the median claim needs {np.median(needed):.0f} seeds a row.")
plt.gca().set(xlabel="published gap in mIoU", ylabel="seeds needed for each row")
plt.legend()
plt.show()

# %% [markdown]
# Half the gap costs four times the runs. So spend your runs on a few large questions, and treat the
# third decimal of a one-seed table as decoration.
#
# Our own choices deserve the same suspicion. `mixercseg-fast` departs from the paper in a dozen
# ways, and this study undoes them one at a time. It guides what we build, so it is read on the
# validation list.

# %%
ours = claims_of("fast-departures")
show_claims(ours, "mIoU")
tally(ours)

# %% [markdown]
# Only one departure shows a gain, and among twelve comparisons one could be luck. The useful news
# is that attending to regions, which is where the speed comes from, costs no accuracy that we can
# see. The other eleven are not backed by this study, and we should not say that they are.
#
# ### The row that is missing
#
# An ablation compares a network with its own relatives. It cannot tell you whether the whole family
# was needed. For that you need a plain rival, given the same recipe and the same steps. Ours is a
# U-Net, which is nothing but convolutions.

# %%
runs = training.load_results()
longer = {
    "U-Net, ours": runs["runs/unet-deepcrack-712"],
    "mixercseg-fast, ours": runs["shipped/mixercseg-fast-deepcrack-712"],
    "mixercseg, ours, shorter run": runs["runs/mixercseg-deepcrack-712"],
}
scores = {name: run["tests"][0]["scores"]["miou"] for name, run in longer.items()}
scores |= {"MixerCSeg, published": 0.9151, "U-Net, published beside it": 0.8987}
for name, score in scores.items():
    ours = "ours" in name
    plt.plot(score, name, "o" if ours else "D", color=style.BLUE if ours else style.ORANGE)
    plt.annotate(f"{score:.4f}", (score, name), (8, -3), textcoords="offset points")
plt.gca().set(xlabel="paper mIoU on deepcrack-712's test list", xlim=(0.895, 0.935))
plt.gca().invert_yaxis()
plt.show()

# %% [markdown]
# `mixercseg-fast` beats the published MixerCSeg, and **our U-Net beats them both**. Its lead over
# ours is one seed and far inside any margin of this lesson, so call that a tie. The larger news is
# that the two U-Nets, ours with augmentation and a long run, lie further apart than MixerCSeg and
# the U-Net that it was compared with. Tune your baseline as hard as your idea.
#
# ## 8. Run a study in full
#
# Any recorded study can be run again from section 1's parameters, on your own photos too. These are
# the names, with the runs that each takes.

# %%
for name, design in STUDIES.items():
    print(f"{name:20} {sum(map(design.seeds_of, design.rows)):3} runs of {design.model}")

# %% [markdown]
# This command repeats our Δ study without a browser, with more seeds than we had. It says how long
# it will take before it starts.
#
# ```sh
# cracklib data fetch deepcrack-712
# cracklib run 12 -p study delta-split -p preset study -p seeds 10
# ```
#
# With `-p preset paper` each row gets its paper's full recipe and network, which takes a GPU.
# Either way you can stop it and start it again: finished runs are kept in `out`, and a row that two
# studies share is trained once. `cracklib ablate` does the same without the notebook.
#
# ## Recap
#
# - Run the same thing twice before you compare two different things.
# - A gap means something only beside its margin, $t\,\sigma\sqrt{1/n_A + 1/n_B}$.
# - "Within noise" means that you could not tell. It does not mean that there is nothing there.
# - A control has the cost of a module without its idea.
# - A verdict holds for its network, its data and its budget.
#
# Next, [take the networks to your own photos](13_lab.ipynb).
