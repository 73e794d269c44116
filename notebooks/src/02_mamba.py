# %% [markdown]
# # 02 · From a running sum to Mamba
#
# **About 60 minutes.** You need [the tour](00_tour.ipynb), and no knowledge of state spaces.
#
# Mamba's equations look like control theory, but they are a running sum that has been repaired a
# few times. We start with the sum, find out what is wrong with it, mend that one thing, and repeat.
# Each repair adds one letter to the formula, so by the end you will know why every letter is there.
#
# In this lesson you will
#
# - see what $A$, $B$, $C$, $D$ and above all $\Delta$ do,
# - train three tiny memories, of which only one can solve a simple task,
# - build the Mamba block, and run a trained crack network on a [scan](../docs/glossary.md#scan)
#   that you wrote.
#
# Equation numbers are those of the MixerCSeg paper.

# %% tags=["nbval-ignore-output"]
import matplotlib.pyplot as plt
import numpy as np
import torch
import torch.nn.functional as F
from einops import einsum
from torch import nn

import cracklib
from cracklib import analysis, blocks, course, ops
from cracklib.course.exercises import mamba as exercises
from cracklib.course.windows import crack_window
from cracklib.viz import explorers, style
from cracklib.viz.diagrams import show_diagram

cracklib.runtime.tune_process()
style.use_style()

# %% [markdown]
# ## 1. A memory that keeps everything
#
# Mamba reads a **sequence**: items in a row, called **[tokens](../docs/glossary.md#token)**. Ours
# will be one row of pixels that crosses a crack, and each token will be one number, the pixel's
# darkness.

# %%
crop, label = crack_window(*course.examples(course.lesson_dataset(), 8)[4], side=128)
if label.any(0).sum() > label.any(1).sum():  # stand the crack upright, so that rows cross it
    crop, label = crop.swapaxes(0, 1).copy(), label.T
row = min(label.any(1).nonzero()[0], key=lambda y: abs(y - 64))

grey = torch.tensor(crop[row]).float().mean(1)
darkness = (grey.median() - grey).clamp(min=0) / (grey.median() - grey.min())

# %% [markdown]
# We want each pixel to know what came before it, without going back to look. So we carry a number
# along, the **[state](../docs/glossary.md#state)** $h$. The simplest thing to do with it is to add:
# $h_t = h_{t-1} + x_t$.


# %%
def shade_crack(ax):
    band = {"transform": ax.get_xaxis_transform(), "color": style.YELLOW, "alpha": 0.6, "lw": 0}
    ax.fill_between(range(128), 0, 1, where=label[row], step="mid", **band)


figure, axes = plt.subplot_mosaic("px;ph", figsize=(10, 3.4), width_ratios=(1, 2))
axes["p"].imshow(crop)
axes["p"].axhline(row, color=style.SKY)
axes["p"].set(xlabel="x (pixels)", ylabel="y (pixels)", title="The row that we read")
axes["x"].plot(darkness, color=style.GREY)
axes["x"].set(ylabel="darkness $x_t$", title="The labelled crack is in yellow")
axes["h"].plot(darkness.cumsum(0))
axes["h"].set(xlabel="step $t$", ylabel="running sum $h_t$")
for key in "xh":
    shade_crack(axes[key])
plt.show()

# %% [markdown]
# The sum climbs steeply at the crack, and every later pixel inherits the climb. But it also creeps
# up at each speck of grit, and it never comes down. From its last value you cannot tell a crack two
# pixels back from a long stretch of rough surface. A memory has to forget.
#
# ## 2. A memory that fades
#
# Keep only a share of the state at each step, and scale what is written into it:
#
# $$h_t = \text{keep} \cdot h_{t-1} + \text{write} \cdot x_t$$
#
# A rule that makes each value from the one before is a **recurrence**, and running it along a
# sequence is a **scan**. The next function is the only scan in this lesson. Everything that follows
# is a better way to choose its two arguments.


# %%
def recur(decay, drive):
    """h[t] = decay[t] * h[t - 1] + drive[t] along the last axis, starting from zero."""
    h, states = 0, []
    for decay_t, drive_t in zip(decay.unbind(-1), drive.unbind(-1), strict=True):
        h = decay_t * h + drive_t
        states.append(h)
    return torch.stack(states, dim=-1)


recur(torch.full((5,), 0.5), torch.tensor([8.0, 0, 0, 4, 0]))

# %% [markdown]
# The 8 halves at every step, and the 4 lands on top of what is left of it. To get to know a memory,
# feed it a single 1 followed by zeros. What comes out is its **impulse response**.

# %%
impulse = (torch.arange(128) == 0).float()
figure, (first, second) = plt.subplots(1, 2, figsize=(10, 3), width_ratios=(1, 2))
for keep, line in ((0.5, ":"), (0.9, "--"), (0.99, "-")):
    decay = torch.full((128,), keep)
    first.plot(recur(decay, impulse), line)
    second.plot(recur(decay, (1 - keep) * darkness), line, label=f"keep {keep}")
shade_crack(second)
first.set(xlabel="steps since the impulse", ylabel="what is left", title="Impulse response")
second.set(xlabel="step $t$", ylabel="state $h_t$", title="Our row, with write = 1 − keep")
second.legend()
plt.show()

# %% [markdown]
# A short memory is sharp and a long one is faint. Note also that a token $k$ steps back always
# counts $\text{keep}^k$, wherever it is and whatever it shows. A weight that depends on distance
# alone is what a convolution has. So this scan *is* a convolution, whose kernel is the impulse
# response and is as long as the sequence. Remember that: it will be its downfall in section 5.

# %%
kernel = 0.9 ** torch.arange(128.0)
convolved = torch.tensor(np.convolve(darkness, kernel)[:128])
torch.testing.assert_close(recur(torch.full((128,), 0.9), darkness), convolved, atol=1e-4, rtol=0)

# %% [markdown]
# ### Exercise 1: how long is a memory? (3 minutes)
#
# After how many steps is half of a token forgotten? The answer need not be a whole number. Then use
# your function: is `keep = 0.99` enough to cross a photo 500 pixels wide?
#
# <details><summary>Hint</summary>
#
# Take the logarithm of both sides of `keep ** steps = 0.5`. `np.log` will do.
#
# </details>


# %% tags=["exercise"]
def steps_to_halve(keep):
    """keep is a number between 0 and 1. Return a number."""
    raise NotImplementedError


exercises.half_life.check(steps_to_halve)

# %%
# exercises.half_life.show_solution()  # remove the first # to see it

# %% [markdown]
# ## 3. One dial for keeping and writing: Δ
#
# *keep* is an awkward thing to learn. All the long memories are squeezed between 0.99 and 1, and
# one gradient step past 1 makes the state explode. Mamba gets it from a picture instead.
#
# Think of $h$ as the level in a leaking water tank. Water runs in at the rate $Bx$, and leaks out
# in proportion to the level. With a negative number $A$ for the leak,
#
# $$\frac{dh}{dt} = A\,h + B\,x.$$
#
# This is a **state space model**. Its time flows smoothly, but tokens come one by one. So we
# let each token hold the tap for a time $\Delta$, and ask where the level is afterwards. That is
# called **discretisation**.
#
# Take the leak alone. The obvious answer, Euler's, pretends that the level goes on falling at the
# speed it started with, which gives $\text{keep} = 1 + \Delta A$. Really the leak slows as the tank
# empties, and the exact answer is $\text{keep} = e^{\Delta A}$.

# %%
A, time = -1.0, np.linspace(0, 7.5, 100)
figure, axes = plt.subplots(1, 3, figsize=(10, 2.8), sharey=True)
for ax, delta in zip(axes, (0.25, 1.5, 2.5), strict=True):
    steps = np.arange(int(7.5 / delta) + 1)
    ax.plot(time, np.exp(A * time), color=style.GREY, label="the tank")
    ax.plot(steps * delta, np.exp(delta * A) ** steps, "o", ms=4, label="keep = exp(ΔA)")
    ax.plot(steps * delta, (1 + delta * A) ** steps, "x--", ms=4, label="keep = 1 + ΔA")
    ax.set(xlabel="time", title=f"Δ = {delta}")
axes[0].set_ylabel("level $h$")
axes[0].legend(loc="lower left")
plt.show()

# %% [markdown]
# With long steps Euler's tank drains below empty, and then swings ever wider. The exponential stays
# on the curve, and lies between 0 and 1 for *every* positive $\Delta$ and negative $A$. Training
# cannot break it. For the inflow Mamba is content with the simple answer, rate times time. The
# paper writes *keep* as $\bar A$ and *write* as $\bar B$:
#
# $$\bar A = e^{\Delta A}, \qquad \bar B = \Delta B \qquad \text{(Eq. 6)}$$
#
# So one number moves both, in opposite directions.

# %%
delta = np.geomspace(0.01, 10, 100)
plt.semilogx(delta, np.exp(-delta), label="keep = exp(ΔA)")
plt.semilogx(delta, delta, "--", label="write = ΔB")
plt.text(0.011, 0.45, "small Δ: hold the state,\nignore the token")
plt.text(1.7, 0.45, "large Δ: drop the state,\ntake the token")
plt.gca().set(xlabel="Δ (log scale), with A = −1 and B = 1", ylabel="factor", ylim=(0, 1.6))
plt.legend(loc="upper left")
plt.show()

# %% [markdown]
# This is the figure to take away. **Δ is how much time a token is given.** In no time, nothing
# leaks and nothing enters, and it is as if the token had not been there. In a long time, the old
# water is gone and the tank holds this token alone.
#
# Try it below, where $B = 1$. Leave *step* on "constant" and look for a Δ that responds
# strongly to the crack *and* still holds it at the end of the row. Move $A$ towards zero, and watch
# the grit pile up as it did in the running sum. Then switch to "selective", where dark pixels are
# given more time.

# %% tags=["nbval-ignore-output"]
explorers.recurrence(crop)

# %% [markdown]
# ### Exercise 2: the exact tank (6 minutes)
#
# $\Delta B$ forgets that some of the new water leaks out during the same step. Find the exact
# *write*. If the tap stayed at $x$ for ever, the level would settle where inflow and leak cancel,
# at $-Bx/A$. In one step it covers the share $1 - \text{keep}$ of the way there. (Books call this
# the *zero-order hold*.) Afterwards, compare your *write* with $\Delta B$ at Δ = 0.01 and Δ = 10.
#
# <details><summary>Hint</summary>
#
# The new level is `keep * h + (1 - keep) * settled`. *write* is whatever multiplies $x$ in that.
#
# </details>


# %% tags=["exercise"]
def exact_tank_step(delta, A, B):
    """delta is a tensor; A < 0 and B are numbers. Return keep and write, shaped like delta."""
    raise NotImplementedError


exercises.tank.check(exact_tank_step)

# %%
# exercises.tank.show_solution()

# %% [markdown]
# ## 4. Several tanks, and a way to read them
#
# One tank can only say "there was something, and the more recent the louder". So give the token $N$
# tanks with different leaks; $N$ is the **state size**. $A$ and $B$ now have one entry for each
# tank, and a third list, $C$, says how much of each level goes into the output:
#
# $$h_t = \bar A\,h_{t-1} + \bar B\,x_t, \qquad y_t = C \cdot h_t \qquad \text{(Eq. 4)}$$
#
# $C$ may be negative, and differences of fading curves can have quite new shapes.

# %%
A, delta = -torch.arange(1.0, 5), 0.05
tanks = recur(torch.exp(delta * A)[:, None].expand(4, 128), impulse.expand(4, 128))
readings = {"a while ago": [4.0, -4, 0, 0], "now, against before": [-1.0, 0, 0, 2]}

figure, (first, second) = plt.subplots(1, 2, figsize=(10, 3), sharey=True)
first.plot(tanks.T, label=[f"A = {leak:.0f}" for leak in A])
for (name, C), line in zip(readings.items(), ("-", "--"), strict=True):
    second.plot(torch.tensor(C) @ tanks, line, color="black", label=f"{name}: C = {C}")
first.set(ylabel="impulse response", title="Four tanks")
second.set(title="Two ways to read them")
for ax in (first, second):
    ax.axhline(0, color=style.GREY, lw=0.5)
    ax.set(xlabel="steps since the impulse", ylim=(-0.4, 1.45))
    ax.legend()
plt.show()

# %% [markdown]
# One reading ignores the present and answers "was there a crack some fifteen pixels back?". The
# other subtracts the past from the present, as an edge detector does.
#
# In a network a token is not one number but $d$ of them, its
# **[channels](../docs/glossary.md#channel)**. Each channel gets its own $N$ tanks and its own Δ,
# and all channels share $B$ and $C$. Mamba also adds $D\,x_t$ to the output, a shortcut past the
# tanks that Eq. 4 leaves out. We will allow Δ, $B$ and $C$ to be different at every token; the next
# section shows why.
#
# | | Shape | Its job |
# |---|---|---|
# | $x$, $y$ | (batch, $d$, length) | input and output |
# | Δ | (batch, $d$, length) | how much time this token gets |
# | $B$, $C$ | (batch, $N$, length) | which tanks it fills, and which it reads |
# | $A$ | ($d$, $N$) | how fast each tank leaks |
# | $D$ | ($d$) | how much goes straight through |
#
# `einsum` multiplies tensors whose axes you name, and sums over any name missing after the arrow.


# %%
def our_scan(x, delta, A, B, C, D):
    decay = einsum(delta, A, "b d l, d n -> b d n l").exp()  # Eq. 6
    drive = einsum(delta, B, x, "b d l, b n l, b d l -> b d n l")
    h = recur(decay, drive)  # Eq. 4
    return einsum(C, h, "b n l, b d n l -> b d l") + D[:, None] * x


torch.manual_seed(0)
x, delta = torch.randn(2, 3, 20), torch.rand(2, 3, 20)
A, B, C, D = -torch.rand(3, 4), torch.randn(2, 4, 20), torch.randn(2, 4, 20), torch.randn(3)
given = x, delta, A, B, C, D
torch.testing.assert_close(our_scan(*given), ops.selective_scan(*given), atol=1e-4, rtol=1e-4)
print("Four lines, and they equal the package's selective scan.")

# %% [markdown]
# From here on we can use the package's version, which is faster.
#
# ## 5. Letting the token choose
#
# Here is a crack's problem in miniature. Tokens carry random values. Now and then one is *marked*,
# as a crack pixel is among grit. The task is to report, at every step, **the value of the last
# marked token**.


# %%
def make_task(count, length=64):
    value, mark = torch.randn(count, length), (torch.rand(count, length) < 0.1).float()
    mark[:, 0] = 1
    last_marked = (mark * torch.arange(length)).cummax(1).values.long()
    return torch.stack([value, mark], dim=-1), value.gather(1, last_marked)


def draw_task(ax, tokens, target):
    value, mark = tokens.T
    ax.plot(value, ".", color=style.GREY, label="token")
    ax.plot(mark.nonzero()[:, 0], value[mark > 0], "D", color="black", label="marked token")
    ax.plot(target, drawstyle="steps-mid", color=style.YELLOW, lw=5, zorder=0, label="target")
    ax.set_ylabel("value")


torch.manual_seed(1)
tokens, target = make_task(1)
draw_task(plt.gca(), tokens[0], target[0])
plt.xlabel("step $t$")
plt.legend(loc="upper left", bbox_to_anchor=(1, 1))
plt.show()

# %% [markdown]
# A convolution cannot do this. The right token is sometimes one step back and sometimes twenty, and
# a kernel has to fix its weights before it sees which. The way out is to compute the scan's
# settings from the token itself, with a linear layer. That makes the scan **selective**:
#
# $$\Delta_t = \text{softplus}(\text{Linear}(x_t)), \qquad B_t, C_t = \text{Linear}(x_t)
# \qquad \text{(after Eq. 5)}$$
#
# Softplus, $\log(1 + e^z)$, is a smooth ReLU that keeps Δ positive. In the same spirit we store
# $\log(-A)$, so that $A$ stays negative. $A$ itself is the same at every token.
#
# Which choice matters? We train three memories of one channel and four tanks. In the first the
# token chooses nothing, in the second it chooses $B$, and in the third Δ. Before you run them,
# make a guess: is choosing $B$ enough? It can shut out every unmarked token, after all.


# %%
class Memory(nn.Module):
    def __init__(self, chooses):
        super().__init__()
        self.chooses = chooses
        self.to_delta, self.to_B = nn.Linear(2, 1), nn.Linear(2, 4)
        self.A_log = nn.Parameter(torch.tensor([[0.1, 0.3, 1.0, 3.0]]).log())
        self.C = nn.Parameter(torch.full((1, 4), 0.25))

    def delta(self, tokens):  # a layer that is shown zeros puts out its bias, a constant
        return F.softplus(self.to_delta(tokens * (self.chooses == "Δ"))).mT

    def forward(self, tokens):
        x, B = tokens[:, None, :, 0], self.to_B(tokens * (self.chooses == "B")).mT
        return ops.selective_scan(x, self.delta(tokens), -self.A_log.exp(), B, self.C)[:, 0]


# %%
def train(memory, steps=300):
    optimiser, losses = torch.optim.Adam(memory.parameters(), lr=0.05, betas=(0.9, 0.95)), []
    for _ in range(steps):
        tokens, target = make_task(32)  # new sequences every time, so none can be learnt by heart
        loss = F.mse_loss(memory(tokens), target)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return losses


# %% tags=["nbval-ignore-output"]
torch.manual_seed(0)
memories = {chooses: Memory(chooses) for chooses in ("nothing", "B", "Δ")}
errors = {}
for chooses, memory in memories.items():
    losses = train(memory)
    errors[chooses] = np.mean(losses[-30:])
    plt.semilogy(losses, label=f"chooses {chooses}: {errors[chooses]:.3f}")
plt.gca().set(xlabel="training step", ylabel="mean squared error (log scale)")
plt.legend(loc="upper left", bbox_to_anchor=(1, 1), title="error at the end")
plt.show()
assert 5 * errors["Δ"] < errors["B"] < errors["nothing"]

# %% [markdown]
# Always answering zero would score about 1, and the memory that chooses nothing is little better.
# Choosing $B$ helps, and then stalls. To see why, give all three the sequence from above.

# %%
figure, (above, below) = plt.subplots(2, figsize=(10, 4.6), sharex=True, height_ratios=(2, 1))
draw_task(above, tokens[0], target[0])
with torch.no_grad():
    for (chooses, memory), line in zip(memories.items(), (":", "--", "-"), strict=True):
        above.plot(memory(tokens)[0], line, drawstyle="steps-mid", label=f"chooses {chooses}")
    below.semilogy(memories["Δ"].delta(tokens)[0, 0], ".-", color=style.GREEN)
above.legend(loc="upper left", bbox_to_anchor=(1, 1))
below.set(xlabel="step $t$", ylabel="chosen Δ (log scale)")
plt.show()

# %% [markdown]
# The memory that chooses $B$ does shut out the noise. But its leak is fixed. It must leak, to be
# rid of the previous marked value, and so it also loses the one it should hold. Only Δ reaches the
# leak. The third memory gives unmarked tokens almost no time and marked ones a lot, so it holds,
# and then erases and writes in a single step. Nobody told it that rule.
#
# ## 6. A look at the neighbours first
#
# Our marks were a gift. No single pixel says "I am a crack": a dark pixel means something else
# after a bright one than in the middle of a shadow. So before the tokens choose anything, Mamba
# runs a short convolution over each channel, usually four tokens wide.
#
# Mamba was made to predict text, where looking at the next token would be cheating. The convolution
# is therefore **[causal](../docs/glossary.md#causal)**: all its padding goes on the left, and no
# output sees a later input.


# %%
def causal_conv(x, weight, bias=None):
    """x is (batch, d, length) and weight (d, width): each channel has its own kernel."""
    padded = F.pad(x, (weight.shape[1] - 1, 0))
    return F.conv1d(padded, weight[:, None], bias, groups=len(weight))


x = torch.tensor([[[0.0, 0, 0, 5, 5, 5, 0, 0]]])
change = torch.tensor([[-1.0, 1.0]])  # this token minus the one before
print("in: ", x[0, 0].tolist())
print("out:", causal_conv(x, change)[0, 0].tolist())

# %% [markdown]
# With two weights, a token now knows whether it is entering a dark band or leaving one.
#
# ### Exercise 3: the same without `conv1d` (7 minutes)
#
# Write the causal convolution as a sum of shifted copies of `x`. The last column of `weight`
# multiplies the current token, the column before it the previous token, and so on. Tokens before
# the start are zero.
#
# <details><summary>Hint</summary>
#
# Pad as above. Then tap `k` sees `padded[:, k : k + length]`, and its weights are
# `weight[:, k, None]`.
#
# </details>


# %% tags=["exercise"]
def causal_by_shifting(x, weight):
    """x is (d, length) and weight (d, width). Return (d, length)."""
    raise NotImplementedError


exercises.causal.check(causal_by_shifting)

# %%
# exercises.causal.show_solution()

# %% [markdown]
# ## 7. The Mamba block
#
# The scan moves news along the sequence, but never from one channel's tanks into another's. So the
# block puts a linear layer on each side of it, and usually doubles the width in between. It also
# adds a **[gate](../docs/glossary.md#gate)**: a second branch $Z$, computed from the current token
# alone, that multiplies the scan's output. Δ decides what is remembered, and the gate decides
# whether this token wants to hear it. SiLU, $z \cdot \text{sigmoid}(z)$, is another smooth ReLU.
#
# $$Z = \text{SiLU}(\text{Linear}(I)), \quad X = \text{Conv1D}(\text{Linear}(I)), \quad
# Y = \text{scan}(X), \quad O = \text{Linear}(Y \odot Z) \qquad \text{(Eq. 1 to 3)}$$

# %%
boxes = {
    "in": (0, 1, "tokens I\n(l, width)"),
    "widen": (1, 1, "Linear\n(l, d)"),
    "conv": (2, 1, "causal conv,\nSiLU: X\n(l, d)"),
    "choose": (2.5, 0, "Linear: Δ (l, d),\nB and C (l, N)"),
    "scan": (3, 1, "scan: Y\n(l, d)"),
    "gate": (2.5, 2, "Linear, SiLU: Z\n(l, d)"),
    "times": (4, 1, "Y ⊙ Z\n(l, d)"),
    "out": (5, 1, "Linear: O\n(l, width)"),
}
paths = "in widen conv scan times out", "conv choose scan", "in gate times"
show_diagram(boxes, *paths, highlight="choose scan")

# %% [markdown]
# We borrow the weights of the package's block and do the arithmetic ourselves. One economy is new:
# Δ is made in two steps, through a few numbers (`low_rank`), which spares a $d \times d$ layer.


# %%
def our_block(block, tokens):
    x, z = block.in_proj(tokens).chunk(2, dim=-1)  # both branches' layers in one
    x = F.silu(causal_conv(x.mT, block.conv.weight[:, 0], block.conv.bias))  # Eq. 1
    low_rank, B, C = block.x_proj(x.mT).split(block.sizes, dim=-1)
    delta = F.softplus(block.delta_proj(low_rank) + block.delta_bias)  # Eq. 5
    y = our_scan(x, delta.mT, -block.A_log.exp(), B.mT, C.mT, block.D)  # Eq. 2
    return block.out_proj(y.mT * F.silu(z))  # Eq. 3


torch.manual_seed(0)
block, sequence = blocks.MambaBlock(width=8), torch.randn(1, 24, 8)
torch.testing.assert_close(our_block(block, sequence), block(sequence), atol=1e-5, rtol=1e-4)
print("Our block equals the package's:", tuple(block(sequence).shape))

# %% [markdown]
# (`.mT` swaps the last two axes. Linear layers want the channels last, and the scan wants the
# tokens last.) Who can hear whom in this block? Nudge one input token at a time, and record how far
# each output moves. For comparison, do it again with $B$ and $C$ set to zero, which shuts off the
# tanks.

# %%
without_tanks = blocks.MambaBlock(width=8)
without_tanks.load_state_dict(block.state_dict())
without_tanks.x_proj.weight.data.zero_()
nudged = sequence + torch.eye(24)[:, :, None]  # 24 sequences, each with one token moved

figure, axes = plt.subplots(1, 2, figsize=(8, 3.5), sharey=True)
for ax, title, module in zip(axes, ("No tanks", "The block"), (without_tanks, block), strict=True):
    moved = (module(nudged) - module(sequence.expand(24, -1, -1))).detach().norm(dim=-1).T
    assert moved.triu(1).max() < 1e-6  # no output hears a later token
    shown = ax.imshow(moved.where(moved > 1e-6, torch.nan), norm="log", vmin=1e-6, vmax=1)
    ax.set(xlabel="input token that was nudged", title=title)
axes[0].set_ylabel("output token")
figure.colorbar(shown, ax=axes, label="change (white is none)")
plt.show()

# %% [markdown]
# The convolution gives a band four tokens wide. The tanks fill in the whole past, faintly as yet,
# because this block is untrained. The upper triangle is empty: a scan knows nothing of what lies
# ahead. For a picture that is a real defect, and the next lesson deals with it.
#
# ## 8. In a trained network
#
# Does a real network use Δ as our toy did? Take the first scan of a trained crack segmenter, whose
# tokens are 4×4 pixels each, and follow it along our row. We draw the three channels whose Δ varies
# most there.

# %%
model = cracklib.load_model("hfr-mamba-tiny")
chosen = analysis.Trace(model, crop).scan(stage=1).delta[0, :, row // 4]  # (channels, 32 tokens)

for channel, marker in zip(chosen.log().std(1).topk(3).indices, "os^", strict=True):
    plt.semilogy(np.arange(32) * 4 + 1.5, chosen[channel], marker + "-", ms=4, label=f"{channel}")
shade_crack(plt.gca())
plt.gca().set(xlabel="x (pixels)", ylabel="Δ (log scale)")
plt.legend(loc="upper left", bbox_to_anchor=(1, 1), title="channel")
plt.show()
assert 10 < (chosen.amax(1) / chosen.amin(1)).max() < 100

# %% [markdown]
# A flat line would be a fixed leak, as in section 2. These lines are not flat, so the trained
# network does let its tokens choose. A peak at the yellow band is our toy's rule: make room, and
# write the crack down. A dip is the opposite rule, which carries the memory of the surface across
# the crack. Read the axis, too. Our toy's Δ jumped a hundredfold, and the liveliest of these
# channels changes more than tenfold.
#
# ### Exercise 4: your scan in the network (12 minutes)
#
# `our_scan` holds the states of all steps at once. It need not: everything that a scan knows of the
# past is in the current $h$, which has $d \times N$ numbers however long the sequence is. Write the
# step that takes $h$ and one token, and returns the new $h$ and that token's output:
#
# $$h \leftarrow e^{\Delta A}\,h + \Delta\,B\,x, \qquad y = C \cdot h + D\,x$$
#
# If you are right, the trained network's [mask](../docs/glossary.md#mask) will not change when your
# function replaces its scans. Once the masks agree, break it on purpose: leave out $D\,x$, or
# forget the old state, and see which of the two the network misses more.
#
# <details><summary>Hint</summary>
#
# `h` has a row for each channel and a column for each tank. `delta[:, None]` and `x[:, None]` are
# columns that broadcast across the tanks, and `B` broadcasts down the channels as it is. `h @ C`
# sums over the tanks.
#
# </details>
#
# `install` does the replacing. The network reads the picture in four orders, hence the outer loop.


# %%
def install(network, step):
    def forward(inputs):
        walk = inputs.in_scan_order()
        x, delta, B, C = (part[0].mT for part in (walk.u, walk.step_sizes(), walk.B, walk.C))
        y = torch.empty_like(x)
        for k, (A, D) in enumerate(zip(walk.A, walk.D, strict=True)):
            h = torch.zeros_like(A)
            for t in range(x.shape[1]):
                h, y[k, t] = step(h, x[k, t], delta[k, t], A, B[k, t], C[k, t], D)
        return inputs.restore_order(y.mT[None])

    for module in network.modules():
        if isinstance(module, blocks.Scan):
            module.forward = forward


# %% tags=["exercise"]
def scan_one_token(h, x, delta, A, B, C, D):
    """h and A are (d, N); x, delta and D are (d,); B and C are (N,). delta is already positive.

    Return the new h, (d, N), and y, (d,).
    """
    raise NotImplementedError


course.try_in_network(exercises.one_token, scan_one_token, install, model, crop)

# %%
# exercises.one_token.show_solution()

# %% [markdown]
# ## Where the paper is brief
#
# - Eq. 5 reads $\Delta_t = \text{softplus}(x_t)$. Taken literally, a channel could only give time
#   to its own large values. Mamba, MixerCSeg's released code and our package all put the low-rank
#   layer and a bias first.
# - Eq. 1 leaves out the SiLU after the convolution, and Eq. 4 the shortcut $D$.
# - Eq. 6 is exact for $A$ and approximate for $B$, as you saw in exercise 2. The two versions of
#   $\bar B$ agree for small Δ. For large Δ the exact one levels off and Mamba's keeps growing.
#
# ## Recap
#
# | What was wrong | The repair |
# |---|---|
# | A running sum never forgets | keep only a share at each step |
# | That share is hard to learn safely | make it $e^{\Delta A}$, with Δ > 0 and $A$ < 0 |
# | One state can only fade | $N$ states, written through $B$ and read through $C$ |
# | Fixed settings make a mere convolution | each token chooses Δ, $B$ and $C$ |
# | One token is too little to choose by | a short causal convolution first |
# | The channels' states never mix | linear layers around the scan, and a gate |
#
# A small Δ holds the state and skips the token. A large Δ drops the state and takes the token.
#
# Our scan is still a Python loop over a single row. Next,
# [make it fast, and make it read a whole picture](03_scanning_pictures.ipynb).

# %% [markdown]
# ## Sources and further reading
#
# The scan and the block are from [Mamba](https://arxiv.org/abs/2312.00752), by Gu and Dao, in the
# notation of [MixerCSeg](https://arxiv.org/abs/2603.01361). Our task with marked tokens is a small
# relative of Mamba's *selective copying*.
#
# - [S4](https://arxiv.org/abs/2111.00396), by Gu, Goel and Ré, is the state space model before
#   selection, and runs as a convolution.
# - [Mamba: The Hard Way](https://srush.github.io/annotated-mamba/hard.html), by Rush, also starts
#   from a running sum, and ends at a GPU kernel.
#
# [The references](../docs/references.md) give the full titles.
