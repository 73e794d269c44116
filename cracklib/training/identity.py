"""When two runs are the same run.

An option at its default counts as absent. A stored run therefore still resumes after a release adds
an option, as long as that option's default is the earlier behaviour.
"""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

from cracklib.models import model_config
from cracklib.training.recipes import Recipe


def digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:16]


def departures(settings: dict[str, Any]) -> dict[str, Any]:
    """A run's settings, flat, without those that its model and a recipe have by default."""
    defaults = _defaults(settings["model"], Recipe())
    return {k: v for k, v in _flat(settings).items() if k not in defaults or defaults[k] != v}


def changed_options(settings: dict[str, Any], recipe: Recipe) -> dict[str, Any]:
    """What `--set` must add to `recipe`: never the model, the data, the seed or the start."""
    options = _defaults(settings["model"], recipe)
    return {k: v for k, v in _flat(settings).items() if k in options and options[k] != v}


def differing_settings(one: dict[str, Any], other: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    """Each setting in which two runs differ, with its two values."""
    one, other = (_defaults(each["model"], Recipe()) | _flat(each) for each in (one, other))
    pairs = {name: (one.get(name), other.get(name)) for name in one | other}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}


def run_name(settings: dict[str, Any]) -> str:
    text = json.dumps(departures(settings), sort_keys=True)
    return f"{settings['model']}-{digest([text.encode()])}"


def _defaults(model: str, recipe: Recipe) -> dict[str, Any]:
    return _flat(model_config(model).model_dump(mode="json") | recipe.model_dump(mode="json"))


def _flat(settings: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in settings.items() if k != "augmentation"} | settings["augmentation"]
