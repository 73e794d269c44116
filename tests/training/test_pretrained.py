"""Starting from ImageNet weights, and the optimiser that the default model is trained with."""

import copy
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch import nn

from cracklib import CracklibError, build_model
from cracklib.training import plan_training, pretrained
from cracklib.training.muon import Muon, orthogonalised


def test_only_the_mobilenet_backbone_can_be_pretrained():
    with pytest.raises(CracklibError, match="backbone=mobilenet"):
        plan_training("unet", pretrained=True)


TIMM_FEATURES = """
import sys, torch
from benchmarks.smp_networks import unet
encoder = unet("tu-" + sys.argv[1].removeprefix("timm/"), imagenet=True).encoder.model.eval()
x, features = encoder.bn1(encoder.conv_stem(torch.load(sys.argv[2]))).relu(), []
for stage in encoder.blocks[:4]:
    features.append(x := stage(x))
torch.save(features, sys.argv[2])
"""


@pytest.mark.slow
@pytest.mark.smp
def test_the_backbone_computes_what_timms_own_does(tmp_path):
    """timm runs in a process of its own, since other packages act otherwise beside torchvision."""
    centred, file = torch.rand(1, 3, 64, 96) - 0.5, tmp_path / "tensors.pt"
    torch.save(centred / pretrained.SPREAD[:, None, None], file)
    command = [sys.executable, "-c", TIMM_FEATURES, pretrained.REPOSITORY, file]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True)
    model = build_model("mixercseg-fast", backbone="mobilenet").eval()
    pretrained.load_pretrained(model)
    x = model.stem(4 * centred)
    sizes = (1, 1, pretrained.BOTTLENECK_SIZE, pretrained.BOTTLENECK_SIZE)
    for step, size, expected in zip(model.downsampling, sizes, torch.load(file), strict=True):
        x = step(x)
        # The norms' ε counts for a little more beside the smaller values.
        assert (size * x - expected).norm() < (1e-4 if size == 1 else 0.02) * expected.norm()


@pytest.mark.slow
@pytest.mark.smp
def test_the_unet_gets_the_same_start():
    names = ("mixercseg-fast", "unet")
    models = [plan_training(name, backbone="mobilenet", pretrained=True).model for name in names]
    ours, unets = (list(pretrained.backbone(model).state_dict().values()) for model in models)
    torch.testing.assert_close(ours, unets, atol=0, rtol=0)


@pytest.mark.parametrize("shape", [(8, 40), (40, 8)])
def test_a_step_has_about_one_length_in_every_direction(shape):
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    matrix = left * torch.logspace(0, -2, 8) @ right
    step, _ = orthogonalised(torch.stack([matrix, 1000 * matrix.flip(0)]))
    lengths = (left.T @ step @ right.T).diagonal()
    assert lengths.min() > 0.6
    assert lengths.max() < 1.3


def test_muon_moves_matrices_and_biases_to_their_target():
    layer, target = nn.Conv2d(8, 8, 1), nn.Conv2d(8, 8, 1).requires_grad_(False)
    optimizer, x = Muon(layer.parameters(), lr=0.02, weight_decay=0), torch.randn(4, 8, 8, 8)
    for _ in range(150):
        optimizer.zero_grad()
        (layer(x) - target(x)).square().mean().backward()
        optimizer.step()
    torch.testing.assert_close(layer.state_dict(), target.state_dict(), atol=0.03, rtol=0)


def test_muon_moves_each_of_several_alike_matrices_as_it_would_alone():
    def moved(layers):
        optimizer = Muon(nn.ModuleList(layers).parameters(), lr=0.02, weight_decay=0.1)
        for _ in range(3):
            for layer in layers:
                layer.weight.grad = layer.weight.detach().sin() * layer.bias[0].item()
            optimizer.step()
        return [layer.weight for layer in layers]

    layers = [nn.Conv2d(8, 16, 3).to(memory_format=torch.channels_last) for _ in range(3)]
    alone = [moved([copy.deepcopy(layer)])[0] for layer in layers]
    torch.testing.assert_close(moved(layers), alone)
