"""Choosing the scale at which a photo is shown to the model."""

from cracklib.errors import CracklibError


def check_scale(scale: float | None) -> None:
    if scale is not None and not 0 < scale <= 4:
        raise CracklibError(f"scale must be above 0 and at most 4, not {scale}.")
