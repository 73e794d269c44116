"""Starting a network's MobileNet layers from ImageNet weights."""

from collections.abc import Iterator

import safetensors.torch
import torch
from torch import Tensor, nn

from cracklib.blocks import SS2D, ResidualBlock
from cracklib.blocks.mobilenet import Bottleneck
from cracklib.errors import CracklibError
from cracklib.models import MixerCSeg, UNet

REPOSITORY = "timm/mobilenetv4_conv_small.e2400_r224_in1k"  # Apache-2.0; 15 MB
# ImageNet's spread of red, green and blue. Its mean is absorbed by the first BatchNorm.
SPREAD = torch.tensor([0.229, 0.224, 0.225])
# The maps between its bottlenecks are about this large. Our blocks add values of size 1 at most.
BOTTLENECK_SIZE = 8


def backbone(model: nn.Module) -> nn.ModuleList:
    """The layers that ImageNet weights exist for."""
    if not isinstance(model, MixerCSeg | UNet) or model.config.backbone != "mobilenet":
        raise CracklibError(
            "pretrained=true needs a MixerCSeg or a U-Net with the option backbone=mobilenet."
        )
    if isinstance(model, UNet):
        return model.encoder
    return nn.ModuleList([model.stem, model.downsampling])


@torch.no_grad()
def load_pretrained(model: nn.Module) -> None:
    """Fill the backbone, and quieten the blocks between its steps so that they start as a no-op."""
    ours = [m for m in backbone(model).modules() if isinstance(m, nn.Conv2d | nn.BatchNorm2d)]
    weights = _download()
    for layer, name in zip(ours, _layer_names(weights), strict=True):
        layer.load_state_dict({key: weights[f"{name}.{key}"] for key in layer.state_dict()})
    ours[0].weight.div_(4 * SPREAD[:, None, None])  # `Segmenter` has multiplied the picture by 4
    _shrink_between_bottlenecks(model)
    for module in model.modules():
        if isinstance(module, SS2D):
            module.out_proj.weight.mul_(0.1)
        elif isinstance(module, ResidualBlock):
            for parameter in module.mlp[-1].parameters():
                parameter.mul_(0.1)


def _shrink_between_bottlenecks(model: nn.Module) -> None:
    """Each one's last norm writes smaller values, and the next one's first norm expects them."""
    blocks = [module for module in model.modules() if isinstance(module, Bottleneck)]
    for writer in (block.layers[-1] for block in blocks):
        for parameter in writer.parameters():
            parameter.div_(BOTTLENECK_SIZE)
    for reader in (block.layers[1] for block in blocks[1:]):
        reader.get_buffer("running_mean").div_(BOTTLENECK_SIZE)
        reader.get_buffer("running_var").div_(BOTTLENECK_SIZE**2)


def _download() -> dict[str, Tensor]:
    try:
        from huggingface_hub import hf_hub_download
    except ImportError:
        raise CracklibError("pretrained=true needs an extra: pip install '.[pretrained]'") from None
    try:
        return safetensors.torch.load_file(hf_hub_download(REPOSITORY, "model.safetensors"))
    except OSError as error:
        raise CracklibError(f"Cannot get {REPOSITORY} from huggingface.co: {error}") from error


def _layer_names(weights: dict[str, Tensor]) -> Iterator[str]:
    """The checkpoint's convolutions and norms, in the order in which a picture meets them."""
    yield from ("conv_stem", "bn1")
    parts = [
        f"{part}.{kind}"
        for part in ("dw_start", "pw_exp", "dw_mid", "pw_proj")
        for kind in ("conv", "bn")
    ]
    for stage, blocks in enumerate((2, 2, 6, 6)):
        for block in range(blocks):
            names = (f"blocks.{stage}.{block}.{part}" for part in ("conv", "bn1", *parts))
            yield from (name for name in names if f"{name}.weight" in weights)
