"""One training step: forward, loss, backward, update, and the moving average of the weights."""

import copy
import math
import timeit
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

import torch
from accelerate import PartialState
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from cracklib.blocks import SPA, DEGConv, ResidualBlock, SnakeConv
from cracklib.errors import CracklibError
from cracklib.models import OwnNetwork, Segmenter, unwrapped
from cracklib.runtime import default_device, gains_from_bfloat16
from cracklib.runtime.devices import seeded
from cracklib.runtime.memory import total_memory
from cracklib.runtime.processes import sum_over_processes
from cracklib.training.evaluation import probabilities
from cracklib.training.feeding import ReadAhead, Replay
from cracklib.training.identity import digest
from cracklib.training.losses import (
    centre_line_loss,
    centre_lines,
    forgive_brush,
    segmentation_loss,
)
from cracklib.training.muon import Muon
from cracklib.training.plan import Plan
from cracklib.training.pretrained import backbone
from cracklib.training.recipes import LATE_SHARE, Recipe
from cracklib.training.rehearsal import bytes_per_pixel

MODEST_BATCH = 2**18  # pixels: one 512² picture, or any batch of the laptop presets


def rate_shares(model: nn.Module, recipe: Recipe) -> dict[nn.Parameter, float]:
    """The weights that learn at only a share of the learning rate.

    The gentle rate is for 2-D convolutions. Norms, biases, the scan's own parameters and a snake's
    taps, which are a 1-D convolution, learn at the full rate.
    """
    shares: dict[nn.Parameter, float] = {}
    for block in model.modules():  # outer ones first, so a snake overrules its SPA
        if isinstance(block, ResidualBlock | DEGConv | SPA):
            kernels = [layer.weight for layer in block.modules() if isinstance(layer, nn.Conv2d)]
            shares |= dict.fromkeys(kernels, recipe.gentle_rate)  # type: ignore[arg-type]
        elif isinstance(block, SnakeConv):
            shares |= dict.fromkeys(block.steps.parameters(), recipe.gentle_rate**2)
    if recipe.pretrained:
        shares |= dict.fromkeys(backbone(unwrapped(model)).parameters(), recipe.pretrained_rate)
    return shares


def make_optimizer(model: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    """AdamW (with no weight decay, Adam) or Muon. Each group has a `share` of the learning rate."""
    shares, groups = rate_shares(model, recipe), defaultdict(list)
    for name, parameter in model.named_parameters():
        is_kernel = name.endswith("weight") and parameter.ndim > 1
        decay = recipe.weight_decay if is_kernel or recipe.decay_everything else 0.0
        groups[shares.get(parameter, 1.0), decay].append(parameter)
    optimizer = Muon if recipe.optimizer == "muon" else torch.optim.AdamW
    return optimizer(
        [
            {"params": parameters, "share": share, "weight_decay": decay}
            for (share, decay), parameters in groups.items()
        ],
        fused=True,
    )


@torch.enable_grad()  # a notebook may have switched gradients off
def compute_gradients(
    model: nn.Module,
    recipe: Recipe,
    images: Tensor,
    masks: Tensor,
    has_slack: Tensor | None = None,
    lines: Tensor | None = None,
) -> Tensor:
    """Leave clipped gradients in the weights. Returns the loss, and their norm before clipping.

    `has_slack` (b,) is True for the crops whose labels may be off by `recipe.slack` pixels, and
    `lines` are the masks' centre lines.
    """
    device = images.device
    bfloat16 = recipe.precision == "bfloat16" or (
        recipe.precision == "auto" and gains_from_bfloat16(device)
    )
    with torch.autocast(device.type, torch.bfloat16, enabled=bfloat16):
        outputs = model(images, side_outputs=True)
    if recipe.slack and has_slack is not None:
        forgiven = forgive_brush(outputs[0], masks, recipe.slack)
        outputs[0] = torch.where(has_slack[:, None, None, None], forgiven, outputs[0])
    loss = segmentation_loss(
        outputs, masks, recipe.bce, recipe.dice, recipe.sides,
        recipe.squared_dice, recipe.crop_dice, recipe.misses,
    )  # fmt: skip
    if lines is not None:
        loss = loss + recipe.centre_line * centre_line_loss(outputs[0], lines)
    weights = list(model.parameters())
    for weight in weights:
        weight.grad = None
    loss.backward()
    norm = nn.utils.clip_grad_norm_(weights, recipe.clip or math.inf, foreach=device.type != "mps")
    return torch.stack([loss.detach(), norm])


def _require_room(model: nn.Module, plan: Plan, processes: int, device: torch.device) -> None:
    """Refuse a batch that cannot fit. The system would end the process without a word."""
    recipe = plan.recipe
    side = recipe.crop or recipe.resize
    height, width = (side, side) if side else plan.batches.sample_at(0).load()[1].shape
    if recipe.last_crop and recipe.last_crop**2 > height * width:
        height = width = recipe.last_crop
    pixels = recipe.batch_size // processes * height * width
    if pixels > MODEST_BATCH:
        each = bytes_per_pixel(model, lambda trial, *data: compute_gradients(trial, recipe, *data))
        if pixels * each > total_memory(device):
            raise CracklibError(
                f"A batch of {recipe.batch_size} pictures of {width}×{height} needs over "
                f"{pixels * each / 1e9:,.0f} GB, and there are {total_memory(device) / 1e9:.0f}. "
                "Lower batch_size or crop."
            )


class Trainer:
    def __init__(self, plan: Plan, replay: bool = True) -> None:
        """`replay=False` keeps a GPU from recording the step, so that hooks run every time."""
        self.plan, recipe = plan, plan.recipe
        # Accelerate only connects the processes. An `Accelerator` would also apply the precision
        # and the compiler of the user's Accelerate settings, in place of the recipe's.
        self.processes = PartialState(cpu=default_device().type == "cpu")
        rank, world = self.processes.process_index, self.processes.num_processes
        self.device = self.processes.device if world > 1 else default_device()
        self.model = plan.model.to(self.device).train()
        _require_room(self.model, plan, world, self.device)

        is_own = isinstance(self.model, OwnNetwork)
        network: Any = self.model
        if world > 1:  # this comes before the copy, since it can replace the buffers
            network = DistributedDataParallel(network, find_unused_parameters=is_own)
        if recipe.compile:
            network = torch.compile(network)
        self.average = copy.deepcopy(self.model) if recipe.average else self.model
        self.optimizer = make_optimizer(self.model, recipe)
        self._averaged, self._latest = _floats(self.average), _floats(self.model)
        self._start = [x.clone() for x in self._latest] if recipe.keep_start else []

        def load(step: int) -> Sequence[Tensor]:
            mixed_in = torch.tensor(plan.batches.sources_of(step, rank, world)) > 0
            has_slack = mixed_in & recipe.has_slack_at(step, plan.steps)
            crop = recipe.crop_at(step, plan.steps)
            images, masks = plan.batches.batch(step, rank, world, crop)
            if not recipe.centre_line:
                return images, masks, has_slack
            return images, masks, has_slack, centre_lines(masks * mixed_in[:, None, None, None])

        self._load: Callable[[int], Sequence[Tensor]] = load
        self._gradients: Callable[..., Tensor] = partial(compute_gradients, network, recipe)
        if self.device.type == "cuda":
            self._load = ReadAhead(self._load)
            # A recording needs fixed shapes, and code that is known never to wait for the GPU.
            has_one_shape = (recipe.crop or recipe.resize) and not recipe.last_crop
            if replay and world == 1 and has_one_shape and not (is_own or recipe.compile):
                self._gradients = Replay(self._gradients)

    def step(self, step: int) -> float:
        """Train on the batch of this step, and return its loss."""
        recipe = self.plan.recipe
        batch = [x.to(self.device, non_blocking=True) for x in self._load(step)]
        with seeded(self._seed_at(step), self.device):
            loss_and_norm = self._gradients(*batch)
        for group in self.optimizer.param_groups:
            group["lr"] = group["share"] * recipe.rate_at(step, self.plan.steps)
        self.optimizer.step()
        if recipe.average:
            # A short memory at first, so that the random start is soon forgotten.
            decay = min(recipe.average, step / (step + 9))
            torch._foreach_lerp_(self._averaged, self._latest, 1 - decay)
        # Reading a value waits for the GPU, so it comes last.
        loss, norm = sum_over_processes(loss_and_norm).tolist()
        if not math.isfinite(loss + norm):
            raise CracklibError(
                f"The loss or its gradient is not finite at step {step + 1}. The last checkpoint "
                "is intact. Try a lower learning_rate, or precision=float32."
            )
        return loss / self.processes.num_processes

    def candidate(self) -> Segmenter:
        """The averaged weights, taken back towards the start if the recipe says so."""
        if not self._start:
            return self.average
        blend = copy.deepcopy(self.average)
        torch._foreach_lerp_(_floats(blend), self._start, self.plan.recipe.keep_start)
        return blend

    def _seed_at(self, step: int) -> int:
        """For dropout and the like, so that a resumed run draws what an unbroken one would."""
        key = f"{self.plan.batches.seed}/{step}/{self.processes.process_index}"
        return int(digest([key.encode()]), 16)


def _floats(model: nn.Module) -> list[Tensor]:
    """The weights and running statistics that are averaged. A shared one counts once."""
    saved = dict.fromkeys(model.state_dict(keep_vars=True).values())
    return [x.detach() for x in saved if x.is_floating_point()]


def estimate_seconds(plan: Plan) -> float:
    """How long the plan takes on this machine, from a few timed steps on a copy of its model."""
    trainer = Trainer(replace(plan, model=copy.deepcopy(plan.model)))
    steps = count()

    def fastest(work: Callable[[], object]) -> float:
        """The first calls compile, fill caches and record; slow work on a CPU gets only two."""
        times = timeit.repeat(work, number=1, repeat=2)
        if times[1] < 0.5 or trainer.device.type == "cuda":
            times += timeit.repeat(work, number=1, repeat=4)
        return min(times)

    step = fastest(lambda: trainer.step(next(steps)))
    picture = fastest(lambda: list(probabilities(trainer.model, plan.validation[:1])))
    validations = min(plan.recipe.validations, plan.steps)
    if plan.recipe.last_crop:
        step += LATE_SHARE * (fastest(lambda: trainer.step(plan.steps)) - step)
    return plan.steps * step + validations * len(plan.validation) * picture
