# %% [markdown]
# # 12 · Ablations
#
# **About 60 minutes,** with three exercises. You need [lesson 11](11_training.ipynb). The modules
# that we test come from lessons 05 to 10, but you can read the results without having built them.
#
# You have been told that the wavelet branch helps, that snakes help, that TransMixer helps. How
# would anyone know? The usual answer is an [**ablation**](../docs/glossary.md#ablation): take the
# part out, train again, and see how far the score falls. We did that for both papers' main tables.

# %% tags=["nbval-ignore-output"]
from datetime import timedelta

import matplotlib.pyplot as plt
import numpy as np
import torch
from IPython.display import Markdown
from scipy import stats

import cracklib
from cracklib import analysis, course, studies, training
from cracklib.course.exercises import ablations as exercises
from cracklib.course.groove_study import GROOVE_STUDY
from cracklib.metrics import Counts
from cracklib.studies import STUDIES, Row, Study
from cracklib.viz import style
from cracklib.viz.diagrams import show_diagram
from cracklib.viz.studies import show_claims, show_screening, show_study

cracklib.runtime.tune_process()
style.use_style()
data = course.lesson_dataset()

# %%
recorded = studies.recorded_studies()
titles = {
    "hfr-components": "HFR-Mamba's parts",
    "mixer-components": "MixerCSeg's parts",
    "delta-split": "Who gets attention",
}
main = {name: studies.judge(name, recorded[name]) for name in titles}
show_claims({titles[name]: claims for name, claims in main.items()}, measure="mIoU")

# %% [markdown]
# This is a **forest plot**. Each line is a **claim** that one network beats another. The diamond is
# the gap in the paper, the dot is the gap that we measured, and the bar holds the gaps that our
# runs cannot rule out. The last two lines are questions of our own, so they have no diamond.
#
# **Four of the nine claims are decided.** HFR-Mamba's decoder helps, and so does its deep
# supervision. TransMixer and SRF gain less here than MixerCSeg's paper reports, and may gain
# nothing: their diamonds lie to the right of their bars.
#
# The other five are undecided. The wavelet branch and DEGConv each gained with most of their ten
# seeds, but their bars still reach zero.
#
# The bars are what the papers' tables leave out. In this lesson you will learn to draw them:
#
# - run a small study whose rows differ in one thing and share all their luck,
# - turn its gaps into an interval, and the interval into one of four verdicts,
# - work out how many runs a verdict would take,
# - collect the answers to the three questions of [lesson 00](00_tour.ipynb).
#
# ## 1. Change one thing
#
# A **study** is a list of **rows**, and a row is the few options in which it differs from the
# others. Everything else stays fixed: the pictures, the number of steps, the list that we score.
# Each row is trained with several [**seeds**](../docs/glossary.md#seed). A seed draws the first
# weights and the crops of every batch, which are things that nobody means to matter.

# %%
show_diagram(
    {
        "seed": (0, 0.5, "one seed:\nfirst weights\nand batches"),
        "a": (1, 0, "row A\nwithout the part"),
        "b": (1, 1, "row B\nwith it"),
        "gap": (2, 0.5, "this seed's gap\nB − A"),
        "interval": (3, 0.5, "all seeds' gaps:\nmean ± margin"),
        "verdict": (4, 0.5, "a verdict"),
    },
    *("seed a gap interval verdict", "seed b gap"),
    highlight="gap",
)

# %% [markdown]
# Lesson 11 argued that Dice belongs in the loss. Let us check, on generated pictures and a U-Net
# small enough to train in seconds. The rows go from the one that we expect to be worst to the one
# that we expect to be best, so the study states its claim before it is run. We read it on the
# [validation list](../docs/glossary.md#validation-list), since we might act on what we see.

# %%
mine = Study(
    "unet",
    "Does Dice help?",
    rows={"BCE alone": Row({"dice": 0}), "BCE + Dice": Row({"dice": 1})},
    seeds=3,
    split="val",
    dataset="generated",
    measure=("strict", "f1"),
)
tiny_budget = {"widths": (8, 16), "steps": 60, "batch_size": 2, "crop": 64}
tiny_budget |= {"learning_rate": 0.02, "validations": 1, "validation_pictures": 1}

# %% [markdown]
# Leave the next cell alone for now. Section 8 uses it to run any of the papers' studies instead.

# %% tags=["parameters"]
study = None  # the study above; or a name, such as "mixer-components"
preset = "smoke"  # "study" is a budget for a laptop, and "paper" the papers' own
dataset = None  # the study's own; or a name from `cracklib data list`, or your own folder
seeds = None  # the study's own; or how many for every row
settings = {}  # changes for every row, such as {"steps": 300}
out = "runs/lesson-12"

# %% tags=["long", "nbval-ignore-output"]
chosen, common = (study, settings) if study else (mine, tiny_budget | settings)
request = {"dataset": dataset, "seeds": seeds, **common}
duration = timedelta(seconds=round(studies.estimate_study_seconds(chosen, preset, **request)))
print(f"Training will take about {duration} (hours:minutes:seconds), and scoring a little more.")

# %% tags=["long", "nbval-ignore-output"]
results = studies.ablate(chosen, preset, out=out, progress=bool(study), **request)
show_study(chosen, results)
Markdown(studies.study_table(chosen, results))

# %% [markdown]
# Look at the dots before the means. Dots in one column are the *same experiment*, and they do not
# coincide. If you had run each row once, you would have drawn one of these lines, and reported its
# slope as the worth of Dice. The next sections explain the second table, column by column.
#
# Remember too what was asked. Sixty steps show which loss *starts* faster. They do not show where
# each would end.
#
# ## 2. Pair the rows
#
# Here are the recorded runs behind the last two lines of the forest plot. They send different
# channels to TransMixer's attention: those with the largest Δ, as the paper says, those with the
# smallest, or a random half. A row like the last is a
# [**control**](../docs/glossary.md#control). It has all of a module's cost and none of its idea,
# and it is the most telling row that you can add to a table.

# %%
show_study("delta-split", recorded["delta-split"])
scores = studies.row_scores("delta-split", recorded["delta-split"])
largest, smallest = np.array(scores["largest Δ"]), np.array(scores["smallest Δ"])
gaps = largest - smallest
unpaired = np.hypot(largest.std(ddof=1), smallest.std(ddof=1))
print(f"Standard deviation of the gap, if each row had luck of its own: {unpaired:.4f}")
print(f"Standard deviation of the gap, seed by seed:                    {gaps.std(ddof=1):.4f}")

# %% [markdown]
# A seed that is lucky for one row tends to be lucky for the next, not least because here it also
# picks some of the pictures that are scored. So subtract *within* each seed, and the shared luck
# cancels. The **standard deviation**, the typical distance of a value from the mean, falls by
# nearly half. Rows that share their luck are **paired**.
#
# Sharing batches is easy, since ours depend on nothing but the seed and the step. First weights
# take more care. Layers draw them one after another from one stream of random numbers, so a row
# with one more layer shifts the numbers of all later ones. A study therefore gives each layer a
# stream of its own, which starts from the seed and the layer's name.


# %%
def decoder_start(network):
    return next(network.decoder.parameters())


plain, plans = [], []
for degconv in (False, True):
    torch.manual_seed(0)
    plain.append(cracklib.build_model("mixercseg", degconv=degconv))
    plans.append(
        training.plan_training("mixercseg", data.name, degconv=degconv, seed_by_layer=True)
    )

assert torch.equal(*(plan.batches.batch(step=7)[0] for plan in plans))
print("Without DEGConv and with it, do the decoders start alike?")
print("one stream for all layers:", torch.equal(*map(decoder_start, plain)))
print("a stream for each layer:  ", torch.equal(*(decoder_start(plan.model) for plan in plans)))

# %% [markdown]
# The recorded runs were all made this way. Pairing cannot cancel everything, though. A row with a
# new module learns along a path of its own from the first step, and in the two tables of parts
# little of the training's luck was shared.
#
# ## 3. From gaps to an interval
#
# With $n$ seeds we have $n$ gaps, with a mean $\bar d$ and a standard deviation $s$. A mean is
# steadier than one value: it strays from the true gap by about $s/\sqrt n$, its **standard error**.
# The [**confidence interval**](../docs/glossary.md#confidence-interval) reaches one **margin** to
# either side of the mean:
#
# $$\text{margin} = t \cdot \frac{s}{\sqrt n}$$
#
# If we knew the true spread, $t = 1.96$ would catch the true gap 19 times in 20. But $s$ comes from
# the same few gaps, which can lie close together by luck. **Student's t** pays for that.
#
# ### Exercise 1: the margin of a paired gap (8 minutes)
#
# <details><summary>Hint</summary>
#
# Subtract the two lists seed by seed first. `np.std(gaps, ddof=1)` is the standard deviation of a
# sample.
#
# </details>


# %% tags=["exercise"]
def paired_margin(better, worse, t):
    """Two rows' scores, as lists in the order of their seeds. Return the margin of their gap."""
    raise NotImplementedError


exercises.margin.check(paired_margin)

# %%
# exercises.margin.show_solution()

# %% [markdown]
# ### Many claims, many chances to be wrong
#
# One interval misses 1 time in 20, but a table makes several claims, and its reader will notice
# whichever one stands out. **Bonferroni's rule** shares the risk: with four claims, each interval
# may miss only 1 time in 80. We can test all this without training anything. Here are ten thousand
# tables of four useless modules, with three seeds each.

# %%
rng = np.random.default_rng(0)
luck = rng.normal(0, 0.005, (10_000, 4, 3))  # tables, claims, seeds
choices = {
    "as if we knew the spread": 1.96,
    "Student's t": stats.t.ppf(1 - 0.05 / 2, df=3 - 1),
    "and Bonferroni's rule": stats.t.ppf(1 - 0.05 / 4 / 2, df=3 - 1),
}
for name, t in choices.items():
    stands_out = abs(luck.mean(axis=2)) > t * stats.sem(luck, axis=2)
    print(
        f"{name:25} t = {t:.2f}: a false finding in {stands_out.any(axis=1).mean():.0%} of tables"
    )

# %% [markdown]
# Only the last keeps the promise of 1 in 20, and with three seeds it is dear. The package does the
# same. The Δ study makes two claims:

# %%
by_hand = stats.t.ppf(1 - 0.05 / 2 / 2, df=len(gaps) - 1) * stats.sem(gaps)
assert np.isclose(by_hand, main["delta-split"][0].seed_margin)
print(f"largest Δ over smallest Δ: {gaps.mean():+.4f} ± {by_hand:.4f}")

# %% [markdown]
# ### The test photos are luck too
#
# More seeds cannot help if a row's lead rests on two photos that happen to suit it. To find out,
# leave out one photo at a time and take the gap again, which is called the **jackknife**. Crops of
# one photo look alike, so they leave together. Each run of your study kept its counts for this.


# %% tags=["long", "nbval-ignore-output"]
def f1_without(photo, run):
    kept = np.array(run["counts"]["photos"]) != photo
    found, false_alarms, missed, _ = np.array(run["counts"]["strict"])[kept].sum(axis=0)
    return 2 * found / (2 * found + false_alarms + missed)


claim = studies.judge(chosen, results)[0]
for seed, (a, b) in enumerate(zip(results[claim.better], results[claim.worse], strict=True)):
    photos = sorted(set(a["counts"]["photos"]))
    without = np.array([f1_without(photo, a) - f1_without(photo, b) for photo in photos])
    plt.plot(without - without.mean(), ".-", label=f"seed {seed}")
plt.gca().set(xlabel="the photo that is left out", ylabel="change in the gap (F1)")
plt.figlegend(loc="outside right center")
plt.show()

# %% [markdown]
# Where the lines jump *together*, that photo favours one row whatever the seed. The package turns
# those shared jumps into a second margin, "From photos" in your table. The two kinds of luck are
# independent, so their squares add up to the square of the whole margin.
#
# ### More photos, for no more runs
#
# We first ran each of the three studies as a **pilot**, with five seeds and DeepCrack's test list.
# Its pictures were cut from only 48 photos, and for some claims the photos left more doubt than the
# seeds. Yet four fifths of the dataset were never scored at all.
#
# So in the forest plot the studies have ten seeds, and borrow from
# [**cross-validation**](../docs/glossary.md#cross-validation). Each seed keeps another fifth of
# those pictures, a **fold**, out of training, and is scored on it as well as on the test list. All
# rows of a seed share its fold, so a hard fold cancels in the gap.

# %%
print(f"{'':38}{'pilot':>18}{'ten seeds, with folds':>26}")
for pilot, claims in zip(("hfr-pilot", "mixer-pilot", "delta-pilot"), main.values(), strict=True):
    for before, after in zip(studies.judge(pilot, recorded[pilot]), claims, strict=True):
        both = (f"{claim.gap:+.4f} ± {claim.margin:.4f}" for claim in (before, after))
        print("{:38}{:>18}{:>26}".format(f"{after.better} over {after.worse}", *both))

# %% [markdown]
# Six of the nine margins are shorter. Those of the Δ study grew, since its pilot's five gaps lay
# closer together than the next ten did. So did that of SPA, which the pilot had found to help. Each
# run lists the test list's 106 pictures first, so we can take the two kinds of picture apart.

# %%
for row in ("+ decoder", "+ SPA"):
    runs = recorded["hfr-components"][row]
    mious = [Counts(*np.transpose(run["counts"]["paper"])).miou for run in runs]
    on_list, on_folds = np.mean([(each[:106].mean(), each[106:].mean()) for each in mious], axis=0)
    print(f"{row:10} {on_list:.3f} mIoU on the test list, and {on_folds:.3f} on the folds")

# %% [markdown]
# **The test list is much easier than the rest of the dataset,** by more than 0.1 mIoU. SPA gains a
# little on the easy pictures and loses on the others. The jackknife could not have warned us: it
# tells what other photos *of the same kind* would change, and knows nothing of kinds that the list
# lacks.
#
# ## 4. Four verdicts
#
# Go down this table, and stop at the first line that fits.
#
# | The interval | Verdict | It means |
# |---|---|---|
# | lies above zero | supported | luck is an unlikely explanation |
# | lies below zero | contradicted | the other row is better here |
# | ends below the published gap | smaller than published | any gain is less than the paper's |
# | none of these | undecided | **we could not tell** |
#
# The last is the one that people misread. It does not say that the module is useless. And the third
# needs a published gap in our measure and on our dataset. MixerCSeg's are. HFR-Mamba's come from a
# far larger network on another dataset, which is why their diamonds are hollow.
#
# ### Exercise 2: the verdict (6 minutes)
#
# <details><summary>Hint</summary>
#
# The interval runs from `gap - margin` to `gap + margin`. Write one `if` for each line of the
# table.
#
# </details>


# %% tags=["exercise"]
def verdict(gap, margin, published):
    """`published` is the paper's gap, or None. Return one of the table's four verdicts."""
    raise NotImplementedError


exercises.judgement.check(verdict)

# %%
# exercises.judgement.show_solution()

# %% [markdown]
# ## 5. What would it take?
#
# "Undecided" should come with a price. To *see* a gap reliably, it is not enough that it equals the
# margin: then luck would hide it half of the time. For one claim and many seeds, four chances in
# five take a gap of 2.8 standard errors:
#
# $$\text{gap} \ge 2.8\,\frac{s}{\sqrt n}$$
#
# ### Exercise 3: the price of an answer (5 minutes)
#
# Solve this for $n$, the number of seeds.
#
# <details><summary>Hint</summary>
#
# Bring $\sqrt n$ to one side, and square. `math.ceil`, from the `math` module, rounds up.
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
# The package also pays for Student's t and for the number of claims, and it counts ruling out the
# published gap as a decision too.


# %%
def print_claims(claims):
    for claim in claims:
        words, found = f"{claim.better} over {claim.worse}", studies.verdict_in_words(claim)
        print(f"{words:44} {claim.gap:+.4f} ± {claim.margin:.4f}  {found}")


print_claims(claim for claims in main.values() for claim in claims)

# %% [markdown]
# These prices rest on few gaps, so they are rough. The wavelet branch would take about 18 seeds,
# and DEGConv about 27. Half the gap costs four times the runs, so the reversed Δ rule would take
# over a thousand. And no number of seeds would settle SPA, whose gain depends on which photos are
# tested.
#
# Use such a price to plan a *new* study. If you add seeds one by one and stop as soon as you like
# the verdict, you give luck many chances again. Here is what we could have told you about DEGConv:

# %%
for count in range(7, 11):
    so_far = {row: runs[:count] for row, runs in recorded["mixer-components"].items()}
    print(f"after {count:2} seeds: {studies.judge('mixer-components', so_far)[1].verdict}")

# %% [markdown]
# Stopping after eight seeds would have given us a finding. We had fixed ten beforehand.
#
# For the wavelet branch we did plan a new study. It has those two rows alone, so one claim gets the
# whole risk, and fifteen seeds that the table had not used.

# %%
print_claims(studies.judge("wavelet-follow-up", recorded["wavelet-follow-up"]))

# %% [markdown]
# The branch is ahead again, and again just short of a verdict: its gap came out smaller, and its
# spread larger, than the price had assumed. Expect that, since the claims that look worth a second
# study tend to be those that were lucky in the first.
#
# ## 6. Three ways to fool yourself
#
# ### Believing one seed
#
# One seed has no spread, so it gets no verdict. It is a **screening**, good for finding large
# effects that deserve a study. We screened all the other tables of both papers, and each way in
# which `mixercseg-fast` departs from its paper.


# %%
def screened(*starts):
    names = [name for name in recorded if name.startswith(starts) and STUDIES[name].seeds == 1]
    return {name: studies.judge(name, recorded[name]) for name in names}


show_screening(screened("mixer-"), screened("hfr-", "fast-"), measure="mIoU (IoU for hfr-)")

# %% [markdown]
# Each published diamond lies just right of zero, for in every table the authors' choice comes
# first. Our dots fall on both sides, and most are within 0.01 of zero, as the single seeds' gaps in
# the forest plot are. The largest suggests that HFR-Mamba suffers from very small pictures.
#
# Beware of picking the winner of a screening. Among five settings that make no difference one still
# comes first, and its score includes its luck. Choose on the validation list, and then run the
# winner again with fresh seeds.
#
# ### A leak in the split
#
# Lesson 01 warned that two crops of one photo look alike. We split DeepCrack twice, once photo by
# photo and once crop by crop at random, and scored both networks on the crops that *both* splits
# held out. Here the seed draws the split too.

# %%
show_study("leaky-split", recorded["leaky-split"])
[leak] = studies.judge("leaky-split", recorded["leaky-split"])
print(f"The leak adds {leak.gap:+.3f} ± {leak.margin:.3f} F1: {leak.verdict}.")

# %% [markdown]
# This claim is supported: **the leak adds about 0.02 F1**, with no change to the network at all.
#
# ### Changing two things
#
# An option can reach further than you think, and the table will not tell you. Every run keeps all
# of its settings, so you can ask what *really* differs between two rows.

# %%
small, large = (recorded["hfr-resolution"][row][0] for row in ("128² pixels", "400² pixels"))
print(training.differing_settings(small["settings"], large["settings"]))

# %% [markdown]
# That looks clean, since `tile` only follows the size. But at equal steps the larger row has seen
# ten times as many pixels. Is it the resolution that helps, or the work? Equal steps and equal time
# are both fair budgets, and they can give different winners. `ablate(…, equal_time=True)` uses the
# second. Say which one you used.
#
# ## 7. The three questions
#
# ### Does long range help with cracks?
#
# The test is to train one network with its scan, with a scan that has no state, and with a
# convolution of about equal cost in the scan's place, and to give a U-Net the same time. On the
# groove puzzle of [lesson 03](03_scanning_pictures.ipynb) that takes minutes, and we recorded five
# paired seeds.

# %%
everything = studies.load_results()
grooves = everything["studies/scan-grooves"]["rows"]
show_study(GROOVE_STUDY, grooves)
print_claims(studies.judge(GROOVE_STUDY, grooves))

# %% [markdown]
# **On the puzzle, all three claims are supported.** The scan solves it with every seed, and without
# its state it is little better than a coin. The convolution, which reaches only part of the way,
# and the U-Net both stop near 0.85, though the convolution's verdict is a close one. Mind that the
# puzzle and its recipe were made for the scan.
#
# Here is the same study on real cracks.

# %%
show_study("scan", recorded["scan"])
print_claims(studies.judge("scan", recorded["scan"]))

# %% [markdown]
# **On cracks the scan has the lowest mean of the four.** None of the gaps is decided, so we cannot
# say that it does harm. But an interval also sets a limit: at this budget, the state is worth less
# than 0.005 mIoU. Three longer runs, of one seed each, agree. Here they are beside the published
# figures.

# %%
longer = {
    "U-Net, ours": everything["runs/unet-deepcrack-712"],
    "mixercseg-fast, ours": everything["shipped/mixercseg-fast-deepcrack-712"],
    "mixercseg, ours, shorter run": everything["runs/mixercseg-deepcrack-712"],
}
mious = {name: run["tests"][0]["scores"]["miou"] for name, run in longer.items()}
mious |= {"MixerCSeg, published": 0.9151, "U-Net, published beside it": 0.8987}
for name, score in mious.items():
    print(f"{name:30} {score:.4f} mIoU on deepcrack-712's test list")

# %% [markdown]
# Our U-Net, which has no scan, is within 0.01 of `mixercseg-fast`, and it beats the published
# MixerCSeg. The two U-Nets lie further apart than MixerCSeg and the U-Net that it was compared
# with, so tune your baseline as hard as your idea. **We have not shown that long range helps with
# cracks.**
#
# ### Does a large Δ mean global?
#
# [Lesson 04](04_hidden_attention.ipynb) found that a large Δ makes a channel near-sighted. Section
# 2 turned the paper's rule upside down, and **the score moved by less than 0.002 mIoU**. That is
# undecided, but its interval is short: at this budget the rule is worth less than 0.007 over its
# opposite, where the paper credits TransMixer as a whole with 0.019. A random half had the highest
# mean, in the pilot too, though neither gap is decided. Nothing that we measured supports reading a
# large Δ as global.
#
# ### Is the quoted cost true?
#
# This one needs no seeds. As in [lesson 10](10_mixercseg.ipynb), we count at 128² and scale up:
# attention grows with the square of the pixels, and the rest in proportion.

# %%
cost = analysis.count_cost(cracklib.build_model("mixercseg"), size=128, repeats=0)
layers, whole = 16 * cost.layers, 16 * (cost.layers + cost.scan) + 16**2 * cost.attention
print(f"At 512²: {layers / 1e9:.1f} G multiply-adds in layers, and {whole / 1e9:.0f} G in all")
assert 0.85 < layers / 2.05e9 < 1.15 and 19 < whole / 2.05e9 < 21

# %% [markdown]
# **No.** The quoted 2.05 G fits the layers alone. With attention, the network costs about twenty
# times as much.
#
# ## 8. Run a study in full
#
# A run of the forest plot has 1,000 steps on small crops, which takes two to four minutes on one
# core. Its networks are lighter than the papers', too. Would longer training tell another story? We
# trained the first and the last row of each pilot three times as long, with one seed.

# %%
for table in ("hfr", "mixer"):
    for steps, name in (("1,000", f"{table}-pilot"), ("3,000", f"longer-{table}")):
        first, *_, last = (row[0] for row in studies.row_scores(name, recorded[name]).values())
        print(f"{table:6}{steps} steps: from {first:.3f} to {last:.3f}, {last - first:+.3f} mIoU")

# %% [markdown]
# Every row is still learning, and HFR-Mamba's backbone catches up by about a third. So a part of
# what we measured is who starts fastest. MixerCSeg's three parts gain nothing at either length. Its
# paper starts from a VMamba of 0.883, and ours is far better, which leaves them less to mend.
#
# Any study starts from section 1's parameters, on your own photos too:
#
# ```sh
# cracklib data fetch deepcrack-712
# cracklib run 12 -p study scan -p preset study
# ```
#
# It says how long it will take before it starts, which is hours on a laptop. With `-p preset paper`
# each row gets its paper's full recipe and network, which takes a GPU. You can stop it and start it
# again, since finished runs are kept in `out`. `cracklib ablate` does the same without the
# notebook, and several of those can share the work. [Studies](../docs/studies.md) lists every study
# and shows how to compare a network of your own, and [Projects](../docs/projects.md) has questions
# to start from.
#
# ## Recap
#
# - Fix the claims, the seeds and the budget before you look at a score.
# - Pair the rows, and take the gap seed by seed.
# - A gap means something only beside its margin, which pays for the seeds, the test photos and the
#   number of claims. One seed gets no verdict.
# - Score as many photos as you can, and check that your test list is like the rest.
# - "Undecided" means that you could not tell. Say how many seeds it would take.
# - A verdict holds for its network, its data and its budget.
#
# Next, [take the networks to your own photos](13_lab.ipynb).

# %% [markdown]
# ## Sources and further reading
#
# - The claims are those of [MixerCSeg](https://arxiv.org/abs/2603.01361)'s Tables 3 to 11, and of
#   HFR-Mamba's Tables 5 to 8. [References](../docs/references.md) has both in full.
# - Bouthillier et al.,
#   [Accounting for Variance in Machine Learning Benchmarks](https://arxiv.org/abs/2103.03098), asks
#   how many runs a comparison needs.
# - Picard, [Torch.manual_seed(3407) is all you need](https://arxiv.org/abs/2109.08203), shows how
#   far the seed alone moves a score.
# - Yu and Wang, [MambaOut](https://arxiv.org/abs/2405.07992), takes the scan out of large vision
#   networks.
