"""Where a model runs, in which precision, and with which random numbers."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from cracklib.errors import CracklibError, unknown


def default_device() -> torch.device:
    """CRACKLIB_DEVICE, else a CUDA GPU, else the CPU.

    Apple's MPS has given wrong losses in other courses, so it is used only when asked for.
    """
    present = {"cpu": True, "cuda": torch.cuda.is_available(), "mps": torch.mps.is_available()}
    name = os.environ.get("CRACKLIB_DEVICE") or ("cuda" if present["cuda"] else "cpu")
    if name not in present:
        raise unknown("CRACKLIB_DEVICE", name, present)
    if not present[name]:
        raise CracklibError(f"CRACKLIB_DEVICE is {name}, but torch finds no such device.")
    return torch.device(name)


def gains_from_bfloat16(device: torch.device) -> bool:
    """Only with instructions for it: emulated bfloat16 is many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Random numbers on the CPU or a CUDA GPU follow `seed`. Afterwards the caller's go on."""
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            torch.cuda.manual_seed(seed)
        yield
