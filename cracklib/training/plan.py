"""Everything that is settled and checked before the first training step."""

import logging
from dataclasses import dataclass
from os import PathLike
from typing import Any

import torch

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
from cracklib.models import DEFAULT_MODEL, Segmenter, Usage, build_model, load_model, model_config
from cracklib.training.identity import digest
from cracklib.training.recipes import Recipe, apply_settings, preset_recipe


@dataclass(frozen=True)
class Plan:
    model: Segmenter
    recipe: Recipe
    dataset: Dataset
    batches: Batches
    validation: list[Sample]
    steps: int
    settings: dict[str, Any]


def plan_training(
    model: str | None = None,
    dataset: str | PathLike = "generated",
    preset: str = "smoke",
    seed: int = 0,
    init: str | PathLike | None = None,
    crack_value: CrackValue = None,
    **settings: Any,
) -> Plan:
    """Build the model and the batches, and refuse what could only fail later. See `train`."""
    start = None if init is None else load_model(init)
    name = model or (start.name if start else DEFAULT_MODEL)
    if start and start.name != name:
        raise CracklibError(f"{init} holds a {start.name} model, which cannot start a {name}.")
    config = start.config if start else model_config(name)
    config, recipe = apply_settings(config, preset_recipe(preset, name), settings)

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = build_model(name, **dict(config))
    if start:
        try:
            network.load_state_dict(start.state_dict())
        except RuntimeError:
            raise CracklibError(f"The weights of {init} do not fit these model options.") from None

    datasets = [load_dataset(dataset, crack_value), *map(load_dataset, recipe.mix)]
    if recipe.resplit:
        datasets[0] = resplit(datasets[0], recipe.resplit, seed)
    known: dict[Sample, str] = {}
    for report in verify_for_training(*datasets):
        known |= report.fingerprints
        for warning in report.warnings:
            logging.getLogger("cracklib").warning("%s: %s", report.dataset.name, warning)
    training = [data.split("train") for data in datasets]
    validation = datasets[0].split("val")
    if recipe.validation_pictures:
        validation = validation[:: max(1, len(validation) // recipe.validation_pictures)]
        validation = validation[: recipe.validation_pictures]
    # Generated pictures are told apart by their seeds, and have no fingerprint.
    used = [sample for samples in (*training, validation) for sample in samples]
    seen = [known[sample] for sample in used if sample in known]

    identity = {
        "model": name,
        "dataset": datasets[0].name,
        "seed": seed,
        "init": start and digest(x.numpy().tobytes() for x in start.state_dict().values()),
        "pictures": digest(map(str.encode, seen)),
        "crack_value": None if crack_value is None else str(crack_value),
        **config.model_dump(mode="json"),
        **recipe.model_dump(mode="json"),
    }
    before = start.usage if start else Usage()
    network.usage = Usage(
        tile=recipe.tile,
        resize=recipe.resize,
        seen=tuple(sorted({*before.seen, *seen})),
        runs=before.runs,
    )
    drawn = map(even_photos, training) if recipe.even_photos else training
    sources = list(zip(drawn, [1.0, *recipe.mix.values()], strict=True))
    batches = Batches(
        sources, recipe.batch_size, recipe.crop, recipe.resize, recipe.augmentation, seed
    )
    steps = recipe.total_steps(len(training[0]))
    return Plan(network, recipe, datasets[0], batches, validation, steps, identity)
