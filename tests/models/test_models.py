"""One contract for every network, and every option."""

import pytest
import torch
from torch.testing import assert_close

from cracklib import CracklibError, build_model
from cracklib.blocks import mobilenet
from cracklib.models import MODELS, model_config
from cracklib.ops import use_backend
from cracklib.training import segmentation_loss

every_model = pytest.mark.parametrize("name", MODELS)


def step(model, batch=2, size=(64, 80)):
    generator = torch.Generator().manual_seed(1)
    images = torch.rand(batch, 3, *size, generator=generator)
    loss = segmentation_loss(model(images, side_outputs=True), (images[:, :1] > 0.8).float())
    loss.backward()
    return loss.item()


def without_gradient(model):
    return [name for name, p in model.named_parameters() if p.grad is None or not p.grad.any()]


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        ("hfr-mamba", 0.95 * 22.1, 1.05 * 22.1),
        ("mixercseg", 0.95 * 2.54, 1.05 * 2.54),
        ("mixercseg-fast", 0, 2.6),
    ],
)
def test_parameter_counts(name, low, high):
    assert low < sum(p.numel() for p in build_model(name).parameters()) / 1e6 < high


@every_model
def test_any_size_alone_in_training_and_in_use(name):
    model = build_model(name)
    for size in [(1, 1), (1, 40), (33, 47), (100, 3)]:
        assert 0 < step(model.train(), 1, size) < 100
        logits = model.eval()(torch.rand(1, 3, *size))
        assert logits.shape == (1, 1, *size)
        assert logits.isfinite().all()


@every_model
@pytest.mark.parametrize("bfloat16", [False, True])
def test_every_parameter_gets_a_gradient(name, bfloat16):
    if bfloat16 and name == "hfr-mamba":
        pytest.skip("the tiny one has the same code, and emulated bfloat16 is slow")
    model = build_model(name)
    with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
        step(model, 1, (96, 128))
    assert without_gradient(model) == []


@every_model
@torch.no_grad()
def test_companions_and_backends_do_not_matter(name):
    model, images = build_model(name).eval(), torch.rand(3, 3, 40, 50)
    images[0] *= 0.1
    alone = model(images[1:2])
    assert_close(model(images)[1:2], alone, atol=1e-4, rtol=0)
    with use_backend("portable"):
        assert_close(model(images[1:2]), alone, atol=1e-4, rtol=0)


VARIANTS = {
    "mixercseg": {
        "gamma": [0.0, 0.3, 1.0], "split_rule": ["bottom", "random"],
        "ranking": ["token", "sample"], "routing": ["mask"],
        "merge_first": [True], "global_branch": [False],
        "local_branch": [False], "branch_residual": [True], "heads": [2], "key_grid": [4],
        "local_pool": ["average"], "local_norm": ["channel"], "views": [1, 3],
        "directions": ["learned", "none"], "cell": [2], "bins": [9], "edge_conv": [False],
        "gating": [False], "widths": [(16, 16, 32, 32)], "state_sizes": [(4, 4, 4, 4)],
        "depth": [2], "expand": [1], "mixer": ["vmamba", "sequential", "parallel"],
        "degconv": [False], "decoder": ["segformer"], "decoder_width": [4],
        "stem_widths": [(8, 8, 8)], "downsampling": ["conv"], "detail_path": [True],
        "norm": ["batch", "channel"], "selection_norm": [True], "input_norm": [True],
        "scan": ["stateless", "convolution"], "backbone": ["mobilenet"],
    },
    "hfr-mamba-tiny": {
        "widths": [(8, 12, 16, 20)], "depths": [(2, 1, 1, 1)], "state_size": [4], "expand": [2],
        "mlp_expand": [1], "wavelet_branch": [False], "wavelet": ["db2"],
        "fusion": ["add", "multiply"], "psi": [0.2], "decoder": ["direct"],
        "skip": ["none", "squeeze-excitation", "strip-pooling", "self-attention"],
        "snake_taps": [5], "deep_supervision": [False], "selection_norm": [True],
    },
    "unet": {"widths": [(8, 16)], "norm": ["group"], "backbone": ["mobilenet"]},
}  # fmt: skip


@pytest.mark.slow
@pytest.mark.parametrize("name", VARIANTS)
def test_every_option_trains_and_changes_the_computation(name):
    assert VARIANTS[name].keys() == dict(model_config(name)).keys()
    losses = {}
    changes = [{key: value} for key, values in VARIANTS[name].items() for value in values]
    for change in [{}, *changes]:
        torch.manual_seed(0)
        fitting = {"widths": mobilenet.WIDTHS} if "backbone" in change and name != "unet" else {}
        model = build_model(name, **change, **fitting)
        losses[str(change)] = step(model, 1, (96, 72))
        idle = without_gradient(model)
        if "scan" in change:  # without a state, Δ only ranks the channels, and A, B and C rest
            idle = [each for each in idle if ".selection." not in each]
        assert idle == [], change
    assert len(set(losses.values())) == len(losses), losses


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("mixerseg", {}, "Did you mean 'mixercseg'.*unet"),
        ("mixercseg", {"gama": 0.3}, "Did you mean 'gamma'.*bins"),
        ("mixercseg", {"gamma": 2}, "gamma=2.*less than or equal to 1"),
        ("mixercseg", {"mixer": "mamba"}, "'transmixer', 'vmamba'"),
        ("mixercseg", {"widths": (10, 20, 30, 40)}, "multiples of twice the heads"),
        ("hfr-mamba", {"wavelet": "har"}, "Did you mean 'haar'"),
    ],
)
def test_bad_options_name_the_good_ones(name, options, message):
    with pytest.raises(CracklibError, match=message):
        build_model(name, **options)


@pytest.mark.parametrize("images", [torch.zeros(3, 8, 8), torch.zeros(1, 3, 8, 8).byte()])
def test_wrong_input_is_explained(images):
    with pytest.raises(CracklibError, match=r"floats in \[0, 1\] of shape"):
        build_model("unet")(images)
