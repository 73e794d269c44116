"""Weights on disk: one safetensors file, which runs no code, with its settings in the header."""

import json
from os import PathLike
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from cracklib import paths
from cracklib.errors import CracklibError, unknown
from cracklib.files import write_atomically
from cracklib.models.registry import build_model, model_config
from cracklib.models.segmenter import Segmenter, Usage

FORMAT = 1
DEFAULT_MODEL = "mixercseg-fast"
BEST = "best.safetensors"  # a run folder's weights


def write_tensors(path: Path, tensors: dict[str, Tensor], header: dict[str, Any]) -> None:
    dense = {name: x.detach().cpu().contiguous().clone() for name, x in tensors.items()}
    metadata = {"cracklib": json.dumps({"format": FORMAT, **header})}
    write_atomically(path, safetensors.torch.save(dense, metadata))


def require_known_format(path: Path, version: int) -> None:
    if version > FORMAT:
        raise CracklibError(
            f"{path} has the newer format {version}; this cracklib reads {FORMAT}. Upgrade it."
        )


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads(file.metadata()["cracklib"])
            version = int(header["format"])
            # Copies, so that nothing keeps the file mapped while a run replaces it.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, OSError) as error:
        raise CracklibError(f"{path} is truncated, or is no safetensors file ({error}).") from None
    except (KeyError, TypeError, ValueError):
        raise CracklibError(f"{path} is a safetensors file, but not one of cracklib's.") from None
    require_known_format(path, version)
    return tensors, header


def save_model(model: Segmenter, path: str | PathLike, half: bool = False) -> None:
    """Write weights, configuration and usage. `half` stores the weights as float16."""
    tensors = model.state_dict()
    if half:  # running variances stay as they are: they can pass float16's range at both ends
        tensors |= {name: x.half() for name, x in model.named_parameters()}
    header = {
        "model": model.name,
        "options": model.config.model_dump(),
        "usage": model.usage.model_dump(),
    }
    write_tensors(Path(path), tensors, header)


def shipped_models() -> list[str]:
    return sorted(path.stem for path in paths.WEIGHTS.glob("*.safetensors"))


def _locate(name_or_path: str | PathLike) -> Path:
    if name_or_path in shipped_models():
        return paths.WEIGHTS / f"{name_or_path}.safetensors"
    path = Path(name_or_path).expanduser()
    if path.is_file():
        return path
    if (path / BEST).is_file():
        return path / BEST
    if path.is_dir():
        raise CracklibError(f"{path} holds no {BEST}. Is it the output folder of a training run?")
    raise unknown("shipped model or run folder", name_or_path, shipped_models())


def load_model(name_or_path: str | PathLike = DEFAULT_MODEL) -> Segmenter:
    """A trained network on the CPU, in eval mode: a shipped name, a run's folder or a file."""
    path = _locate(name_or_path)
    tensors, header = read_tensors(path)
    try:
        # An option that the file lacks takes the class's default, not the named variant's.
        config = type(model_config(header["model"]))(**header["options"])
        with torch.random.fork_rng(devices=[]):  # loading must not use up the caller's seed
            model = build_model(header["model"], **dict(config))
        model.usage = Usage(**header["usage"])
        model.load_state_dict(tensors)
    except (KeyError, RuntimeError, CracklibError) as error:
        reason = str(error).splitlines()[0]
        raise CracklibError(f"{path} does not hold a model's weights ({reason}).") from None
    return model.eval()
