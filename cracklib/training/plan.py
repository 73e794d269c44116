"""Everything that is settled and checked before the first training step."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from os import PathLike
from typing import Any

from cracklib.data import (
    Batches,
    CrackValue,
    Dataset,
    Sample,
    even_photos,
    load_dataset,
    resplit,
    verify_for_training,
)
from cracklib.errors import CracklibError
from cracklib.models import (
    DEFAULT_MODEL,
    OwnNetwork,
    Segmenter,
    Usage,
    build_model,
    load_model,
    model_config,
    unwrapped,
)
from cracklib.options import Options
from cracklib.training.identity import DIGESTS, Settings, digest
from cracklib.training.pretrained import load_pretrained
from cracklib.training.recipes import (
    RECIPE_OPTIONS,
    Recipe,
    apply_settings,
    model_options,
    preset_recipe,
)
from cracklib.training.rehearsal import code_fingerprint
from cracklib.training.seeding import build_seeded

# Names that `train` or a run's record uses, and that a network's option therefore cannot have.
TAKEN_NAMES = {
    "model", "dataset", "preset", "out", "numbered", "callback", "progress", "seed", "init",
    "crack_value", "photo", "line_width", "pictures", *DIGESTS, *RECIPE_OPTIONS,
}  # fmt: skip


@dataclass(frozen=True)
class Plan:
    model: Segmenter
    recipe: Recipe
    dataset: Dataset
    batches: Batches
    validation: list[Sample]
    steps: int
    settings: Settings
    start: Usage | None = None
    """When fine-tuning, how the starting weights are run."""

    def validates_at(self, step: int) -> bool:
        """The validations are evenly spread. Trained starting weights have to compete too."""
        if step == 0:
            return self.start is not None
        due_before, due_now = (n * self.recipe.validations // self.steps for n in (step - 1, step))
        return due_now > due_before


def plan_training(
    model: str | None = None,
    dataset: str | PathLike = "generated",
    preset: str | Recipe = "smoke",
    seed: int = 0,
    init: str | PathLike | None = None,
    crack_value: CrackValue = None,
    photo: str | None = None,
    line_width: int | None = None,
    **settings: Any,
) -> Plan:
    """Build the model and the batches, and refuse what could only fail later. See `train`."""
    if not isinstance(seed, Integral) or not -(2**63) <= seed < 2**64:
        raise CracklibError(f"A seed is a whole number that fits in 64 bits, not {seed!r}.")
    seed = int(seed)
    start = None if init is None else load_model(init)
    name = model or (start.name if start else DEFAULT_MODEL)
    if start and start.name != name:
        raise CracklibError(f"{init} holds a {start.name} model, which cannot start a {name}.")
    config, recipe = _settle(name, start.config if start else model_config(name), preset, settings)

    if recipe.keep_start and not start:
        raise CracklibError("keep_start needs trained weights to start from. Give them as init.")
    network = build_seeded(lambda: build_model(name, **dict(config)), seed, recipe.seed_by_layer)
    if start:
        try:
            network.load_state_dict(start.state_dict())
        except RuntimeError:
            raise CracklibError(f"The weights of {init} do not fit these model options.") from None
    elif recipe.pretrained:
        load_pretrained(unwrapped(network))
    identity: Settings = {
        "model": name,
        "seed": seed,
        "init": digest(x.numpy().tobytes() for x in start.state_dict().values()) if start else None,
        "crack_value": None if crack_value is None else str(crack_value),
        **network.config.model_dump(mode="json"),
        **recipe.model_dump(mode="json"),
    }
    if isinstance(network, OwnNetwork):
        identity["network"] = code_fingerprint(network, recipe.batch_size)

    datasets = [load_dataset(dataset, crack_value, photo, line_width)]
    datasets += map(load_dataset, recipe.mix)
    if recipe.resplit:
        datasets[0] = resplit(datasets[0], recipe.resplit, seed)
    photos, masks = _verify(datasets)
    training = [data.split("train") for data in datasets]
    drawn = [even_photos(samples) for samples in training] if recipe.even_photos else training
    validation = _spread(datasets[0].split("val"), recipe.validation_pictures)
    # Generated pictures are told apart by their seeds, and have no fingerprint.
    seen = [photos[x] for samples in (*training, validation) for x in samples if x in photos]
    identity |= {"dataset": datasets[0].name, "pictures": digest(map(str.encode, seen))}
    if masks:  # list by list, so that moving a picture from one to another shows too
        lists = (" ".join(masks.get(x, x.name) for x in each) for each in (*drawn, validation))
        identity["masks"] = digest(f"{line}\n".encode() for line in lists)

    before = start.usage if start else network.usage
    before = before.replace(seen=tuple(sorted({*before.seen, *seen})))
    tile = recipe.tile
    if start or before.runs:  # a user's factory may have begun from trained weights too
        if not ("tile" in settings or recipe.resize):  # the start's own tiles suit it best
            tile = before.tile
        identity["start"] = digest([f"{before.threshold} {before.resize} {tile}".encode()])
    network.usage = Usage(tile=tile, resize=recipe.resize, seen=before.seen, runs=before.runs)
    sources = list(zip(drawn, [1.0, *recipe.mix.values()], strict=True))
    batches = Batches(
        sources, recipe.batch_size, recipe.crop, recipe.resize, recipe.augmentation, seed
    )
    steps = recipe.total_steps(len(training[0]))
    return Plan(
        network, recipe, datasets[0], batches, validation, steps, identity,
        start=before if start else None,
    )  # fmt: skip


def _settle(
    name: str, config: Options, preset: str | Recipe, settings: dict[str, Any]
) -> tuple[Options, Recipe]:
    """The model's options and the recipe, after the user's settings."""
    options = model_options(config, settings)
    if taken := sorted(options.keys() & TAKEN_NAMES):
        raise CracklibError(
            f"Training has a setting {taken[0]!r} of its own. Rename that argument of {name}."
        )
    recipe = preset if isinstance(preset, Recipe) else preset_recipe(preset, name, options)
    return apply_settings(config, recipe, settings)


def _verify(datasets: Sequence[Dataset]) -> tuple[dict[Sample, str], dict[Sample, str]]:
    """Read every pair on disk, and return the fingerprints of the photos and of the masks."""
    photos: dict[Sample, str] = {}
    masks: dict[Sample, str] = {}
    for report in verify_for_training(*datasets):
        photos |= report.fingerprints
        masks |= report.mask_fingerprints
        for warning in report.warnings:
            logging.getLogger("cracklib").warning("%s: %s", report.dataset.name, warning)
    return photos, masks


def _spread(samples: list[Sample], most: int | None) -> list[Sample]:
    """No more than `most` samples, from all along the list."""
    if most is None:
        return samples
    stride = max(1, len(samples) // most)
    return samples[::stride][:most]
