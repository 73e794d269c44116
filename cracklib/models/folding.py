"""Merging each BatchNorm into the convolution before it, for a model that will only predict."""

from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from cracklib.blocks.layers import BatchNorm


def fold_norms(model: nn.Module) -> None:
    """In eval mode a BatchNorm only scales and shifts, which a convolution's weights can do too.

    The model is changed in place. It gives the same logits, but can no longer be trained or saved.
    """
    for layers in [each for each in model.eval().modules() if type(each) is nn.Sequential]:
        for place in range(len(layers) - 1):
            conv, norm = layers[place], layers[place + 1]
            if type(conv) is nn.Conv2d and type(norm) is BatchNorm:
                layers[place], layers[place + 1] = fuse_conv_bn_eval(conv, norm), nn.Identity()
