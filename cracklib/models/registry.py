"""The named networks. A variant is a configuration, never a second copy of the code."""

from typing import Any

import torch

from cracklib.errors import unknown
from cracklib.models.hfr_mamba import HFRMamba, HFRMambaConfig
from cracklib.models.mixercseg import MixerCSeg, MixerCSegConfig
from cracklib.models.segmenter import Segmenter
from cracklib.models.unet import UNet, UNetConfig
from cracklib.options import Options

MODELS: dict[str, tuple[type[Segmenter], Options]] = {
    "mixercseg": (MixerCSeg, MixerCSegConfig()),
    "mixercseg-fast": (
        MixerCSeg,
        MixerCSegConfig(
            # Attention of linear cost, on a quarter of the channels, with a steady split.
            key_grid=8,
            heads=1,
            merge_first=True,
            routing="mask",
            branch_residual=True,
            # The time saved goes into the fine levels, where cracks are.
            stem_widths=(32, 32, 48),
            widths=(32, 64, 96, 128),
            state_sizes=(8, 8, 8, 8),
            expand=1,
            downsampling="conv",
            decoder_width=32,
            detail_path=True,
            bins=36,
            # Norms that do not depend on the picture's size, so that crops can train it.
            norm="batch",
            local_norm="channel",
        ),
    ),
    "hfr-mamba": (HFRMamba, HFRMambaConfig()),
    "hfr-mamba-tiny": (
        HFRMamba,
        HFRMambaConfig(
            widths=(32, 48, 64, 96), depths=(1, 1, 1, 1), state_size=8, expand=1, mlp_expand=2
        ),
    ),
    "unet": (UNet, UNetConfig()),
}


def model_config(name: str, **options: Any) -> Options:
    if name not in MODELS:
        raise unknown("model", name, MODELS)
    return MODELS[name][1].replace(**options)


def build_model(name: str, **options: Any) -> Segmenter:
    """An untrained network. `options` change fields of its configuration; see docs/models.md."""
    config = model_config(name, **options)
    model = MODELS[name][0](config)
    model.name = name
    return model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
