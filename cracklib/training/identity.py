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


def departures(settings: dict[str, Any], recipe: Recipe | None = None) -> dict[str, Any]:
    """A run's settings, flat, without those that its model and `recipe` would have anyway."""
    defaults = model_config(settings["model"]).model_dump(mode="json")
    defaults = _flat(defaults | (recipe or Recipe()).model_dump(mode="json"))
    return {k: v for k, v in _flat(settings).items() if k not in defaults or defaults[k] != v}


def differing_settings(one: dict[str, Any], other: dict[str, Any]) -> list[str]:
    one, other = departures(one), departures(other)
    return [name for name in one | other if one.get(name, ...) != other.get(name, ...)]


def run_name(settings: dict[str, Any]) -> str:
    text = json.dumps(departures(settings), sort_keys=True)
    return f"{settings['model']}-{digest([text.encode()])}"


def _flat(settings: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in settings.items() if k != "augmentation"} | settings["augmentation"]
