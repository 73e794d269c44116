"""How a model is trained: the typed recipe and its presets."""

import math
from dataclasses import asdict, replace
from typing import Annotated, Any, Literal

import torch
from pydantic import Field

from cracklib.data import NO_AUGMENTATION, Augmentation
from cracklib.errors import CracklibError, unknown
from cracklib.models import MODELS, Segmenter, build_model, unwrapped
from cracklib.models.own import OpenOptions
from cracklib.options import Count, Fraction, Options, Weight

PRESETS = ("smoke", "laptop", "study", "paper")
LATE_SHARE = 0.25  # of a run's steps, which have no `slack` and take `last_crop`
Side = Annotated[int, Field(gt=0, le=4096)]


class Recipe(Options):
    steps: Count = 1000
    epochs: Count | None = None
    """Passes over the training list. If given, it decides the steps."""
    batch_size: Annotated[int, Field(gt=0, le=4096)] = 8
    """Over all processes together."""
    resize: Side | None = None
    """Resize every picture to this square first, in training and ever after."""
    crop: Side | None = 160
    last_crop: Side | None = None
    """The crop in the last quarter of the steps. Small crops are cheap, but all their pixels are
    near a border, unlike those of a whole photo."""
    tile: Annotated[Count, Field(ge=16)] = 768
    """The side of the tiles that the trained model predicts on."""
    augmentation: Augmentation = Augmentation()
    mix: dict[str, Annotated[float, Field(gt=0)]] = Field(default_factory=dict)
    """Further datasets to train on, each with a weight. The main one weighs 1."""
    even_photos: bool = False
    """Draw each source photo equally often, however many pictures were cut from it."""
    resplit: Literal["crop", "photo", "fold"] | None = None
    """Draw the main dataset's lists anew from the seed: "fold" to test on more pictures, and
    the other two to measure what a leaky split is worth."""

    optimizer: Literal["adamw", "muon"] = "adamw"
    learning_rate: Annotated[Weight, Field(gt=0)] = 3e-3
    gentle_rate: Annotated[float, Field(gt=0, le=1)] = 0.2
    """The share of the learning rate for the mixers, DEGConv and the skips; snakes' steps get its
    square. No norm follows these layers: at the full rate their outputs grow without bound."""
    pretrained: bool = False
    """Start a `backbone="mobilenet"` from ImageNet weights, which are downloaded once."""
    pretrained_rate: Annotated[float, Field(gt=0, le=1)] = 0.2
    """The share of the learning rate for those layers, so that they keep what they know."""
    schedule: Literal["cosine", "polynomial", "constant"] = "cosine"
    warmup: Fraction = 0.05
    """The share of the steps over which the learning rate rises."""
    weight_decay: Weight = 0.05
    decay_everything: bool = False
    """Also decay norms, biases and the scan's A, D and Δ bias."""
    clip: Annotated[float, Field(gt=0)] | None = 1.0
    """The largest gradient norm."""
    average: Annotated[float, Field(ge=0, lt=1)] = 0.995
    """The decay of a moving average of the weights, which is what is validated. 0 is none."""
    keep_start: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """When fine-tuning, the share of the starting weights in those that are validated and kept."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    compile: bool = Field(default=False, exclude=True)
    """Train through `torch.compile`. It changes only rounding, so a run does not record it."""
    seed_by_layer: bool = False
    """Draw each layer's first weights from the seed and the layer's name, so that networks start
    alike in the layers that they share. Studies do this."""

    bce: Weight = 1.0
    dice: Weight = 1.0
    sides: Weight = 0.4
    """λ, the weight of deep supervision."""
    squared_dice: bool = False
    crop_dice: Weight = 0.0
    """The weight of a Dice loss taken crop by crop, where `dice` pools the batch."""
    misses: Annotated[float, Field(gt=0, lt=1)] = 0.5
    """In both Dice losses, the cost of a missed pixel; a false alarm costs 1 minus this."""
    centre_line: Weight = 0.0
    """The weight of a loss for the length of crack that is missed in the datasets of `mix`."""
    slack: Annotated[int, Field(ge=0, le=8)] = 0
    """The pixels by which the labels of the datasets in `mix` may be too wide or too narrow."""

    validations: Count = 10
    """How many times the model is validated, evenly spread."""
    keep: Literal["best", "last"] = "best"
    """Which weights the run keeps: those of the highest validation F1, or the latest validated."""
    validation_pictures: Count | None = None
    """Validate on no more than these."""

    def total_steps(self, pictures: int) -> int:
        return math.ceil(self.epochs * pictures / self.batch_size) if self.epochs else self.steps

    def has_slack_at(self, step: int, steps: int) -> bool:
        """Slack forgives a dotted line too. The last quarter of a run joins the dots without it."""
        return self.slack > 0 and not _is_late(step, steps)

    def crop_at(self, step: int, steps: int) -> int | None:
        return self.last_crop if self.last_crop and _is_late(step, steps) else self.crop

    def rate_at(self, step: int, steps: int) -> float:
        done = min(step / steps, 1)  # timing a very short plan runs past its end
        decay = {
            "cosine": (1 + math.cos(math.pi * done)) / 2,
            "polynomial": (1 - done) ** 0.9,
            "constant": 1.0,
        }
        warmup_steps = max(self.warmup * steps, 1)
        return self.learning_rate * decay[self.schedule] * min(1, (step + 1) / warmup_steps)


def _is_late(step: int, steps: int) -> bool:
    return step >= (1 - LATE_SHARE) * steps


_AS_PUBLISHED = Recipe(
    gentle_rate=1,
    warmup=0,
    clip=None,
    average=0,
    precision="float32",
    decay_everything=True,
    validations=50,
)
# Sections 3.6 and 4.2; the schedule and the weight decay are from the released code.
_MIXERCSEG = _AS_PUBLISHED.replace(
    epochs=50, batch_size=1, resize=512, crop=None, tile=512, augmentation=NO_AUGMENTATION,
    learning_rate=5e-4, schedule="polynomial", weight_decay=0.01, bce=1, dice=5,
)  # fmt: skip
# Section 4.3. It names flips, crops and deformation; their strengths are ours.
_HFR_MAMBA = _AS_PUBLISHED.replace(
    steps=80_000, batch_size=4, resize=400, crop=400, tile=400,
    augmentation=replace(NO_AUGMENTATION, flip=True, scale=(1, 1.4), elastic=3),
    learning_rate=1e-4, schedule="constant", weight_decay=0, bce=0, dice=1, squared_dice=True,
)  # fmt: skip

# Steps, not minutes, so that a seed gives one result however fast the machine is.
_LAPTOP: dict[str, dict[str, Any]] = {
    "mixercseg-fast": {"steps": 4000, "tile": 256},
    "hfr-mamba-tiny": {"steps": 4500},
    "unet": {"steps": 2500},
    "mixercseg": {"steps": 2500, "batch_size": 4, "crop": 128, "tile": 128, "learning_rate": 2e-3},
    "hfr-mamba": {"steps": 900, "batch_size": 4, "crop": 128, "learning_rate": 1e-3},
}


def _presets_owner(model: str, options: dict[str, Any]) -> str:
    """A user's network borrows presets: from the network it was made from, or else the U-Net."""
    if model in MODELS:
        return model
    with torch.random.fork_rng(devices=[]):
        network = unwrapped(build_model(model, **options))
    return network.name if isinstance(network, Segmenter) and network.name in MODELS else "unet"


def preset_recipe(preset: str, model: str, options: dict[str, Any] | None = None) -> Recipe:
    """The recipe that a preset gives a network. `options` are needed only to build a user's own."""
    model = _presets_owner(model, options or {})
    if preset == "paper":
        return _HFR_MAMBA if model.startswith("hfr-mamba") else _MIXERCSEG
    laptop = Recipe(**_LAPTOP[model])
    if preset == "laptop":
        return laptop
    if preset == "study":  # equal steps for every network, and no choice of checkpoint
        batch_size, crop = (6, 128) if model == "mixercseg-fast" else (8, 160)
        return laptop.replace(
            steps=1500, batch_size=batch_size, crop=crop, tile=max(laptop.tile, crop), validations=1
        )
    if preset == "smoke":
        steps = 20 if model == "hfr-mamba" else 80
        return laptop.replace(
            steps=steps, batch_size=4, crop=96, validations=2, validation_pictures=4
        )
    raise unknown("preset", preset, PRESETS)


AUGMENTATION_OPTIONS = [*asdict(Augmentation())]
RECIPE_OPTIONS = [*Recipe.model_fields, *AUGMENTATION_OPTIONS]


def model_options(config: Options, settings: dict[str, Any]) -> dict[str, Any]:
    """The model's options, as changed by those settings that are not the recipe's."""
    changes = {name: value for name, value in settings.items() if name not in RECIPE_OPTIONS}
    for name in changes:
        if name not in dict(config) and not isinstance(config, OpenOptions):
            raise unknown("option", name, [*dict(config), *RECIPE_OPTIONS])
    return dict(config) | changes


def apply_settings(
    model: Options, recipe: Recipe, settings: dict[str, Any]
) -> tuple[Options, Recipe]:
    """Send each setting to whichever has it: the model, the recipe or its augmentation."""
    model = model.replace(**model_options(model, settings))
    of_recipe = {name: value for name, value in settings.items() if name in Recipe.model_fields}
    if "steps" in of_recipe:
        of_recipe.setdefault("epochs", None)
    recipe = recipe.replace(**of_recipe)
    changes = {name: value for name, value in settings.items() if name in AUGMENTATION_OPTIONS}
    try:
        augmentation = replace(recipe.augmentation, **changes)
    except TypeError:
        raise CracklibError(f"The augmentation's options are numbers, unlike {changes}.") from None
    return model, recipe.replace(augmentation=augmentation)
