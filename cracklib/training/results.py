"""Recorded results: one small JSON file for each scored run."""

import json
import platform
import shutil
import subprocess
from pathlib import Path
from typing import Any

import torch

from cracklib import __version__, paths
from cracklib.files import write_atomically
from cracklib.models.checkpoints import FORMAT, require_known_format


def describe_origin(device: torch.device, processes: int) -> dict[str, Any]:
    """The hardware and the code that a run is using."""
    cpu = f"{platform.machine()} CPU ({torch.backends.cpu.get_cpu_capability()})"
    return {
        "hardware": torch.cuda.get_device_name(device) if device.type == "cuda" else cpu,
        "threads": torch.get_num_threads(),
        "processes": processes,
        "torch": str(torch.__version__),
        "cracklib": __version__,
        "commit": _commit(),
    }


def _commit() -> str | None:
    checkout = Path(__file__).parents[2]
    if not ((checkout / ".git").exists() and shutil.which("git")):
        return None
    describe = ["git", "describe", "--always", "--dirty"]
    found = subprocess.run(describe, cwd=checkout, capture_output=True, text=True)
    return found.stdout.strip() or None


def save_result(path: Path, result: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, (json.dumps({"format": FORMAT, **result}) + "\n").encode())


def load_results(folder: str | Path = paths.RESULTS) -> dict[str, dict[str, Any]]:
    """Every result under `folder`, by its path without the suffix. By default, the course's own."""
    results = {}
    for path in sorted(Path(folder).rglob("*.json")):
        result = json.loads(path.read_bytes())
        require_known_format(path, result.pop("format"))
        results[path.relative_to(folder).with_suffix("").as_posix()] = result
    return results
