import subprocess
import sys

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from cracklib import CracklibError, analysis, blocks, build_model
from cracklib.analysis import Grid, Trace
from cracklib.data import generate_crack
from cracklib.inference import to_batch

IMAGE = generate_crack(0)[0][:50, :70]
VARIANTS = [
    ("mixercseg", {}),
    ("mixercseg", {"mixer": "parallel", "depth": 2, "views": 3, "directions": "learned"}),
    ("mixercseg", {"mixer": "sequential", "degconv": False, "decoder": "segformer"}),
    ("mixercseg-fast", {"ranking": "token", "gating": False}),
    ("hfr-mamba-tiny", {"widths": (12, 12, 12, 12), "depths": (2, 1, 1, 1), "snake_taps": 5}),
    ("hfr-mamba-tiny", {"wavelet_branch": False, "skip": "self-attention"}),
]


def own_model():
    return nn.Sequential(
        nn.Conv2d(3, 8, 3, stride=3),
        blocks.SS2D(8, 4),
        blocks.ResidualBlock(8, blocks.TransMixer(8, 4), 2),
        nn.MaxPool2d(2),
        blocks.SS2D(8, 4),
        blocks.SnakeConv(8, "vertical"),
        nn.Conv2d(8, 1, 1),
    )


def assert_alpha_rebuilds_every_scan(trace, query):
    for place in trace.places():
        attention = trace.scan(*place).attention(query)
        expected = trace.get("scan output", *place)[..., *attention.token]
        torch.testing.assert_close(attention.output(), expected, atol=1e-5, rtol=1e-4)
        assert attention.picture().shape == trace.image.shape[:2]


@pytest.mark.parametrize("size", [(1, 1), (50, 70)])
@pytest.mark.parametrize(("name", "options"), VARIANTS)
def test_every_variant_at_any_size(name, options, size):
    trace = Trace(build_model(name, **options), IMAGE[: size[0], : size[1]])
    assert {stage for stage, _ in trace.places()} == {1, 2, 3, 4}
    assert_alpha_rebuilds_every_scan(trace, (size[0] - 1, size[1] // 2))


def test_a_learners_model_gets_stages_by_size():
    trace = Trace(own_model(), IMAGE)
    assert trace.places() == [(1, 1), (1, 2), (2, 1)]
    assert "vertical offsets" in trace.names and "horizontal offsets" not in trace.names
    assert_alpha_rebuilds_every_scan(trace, (49, 69))


def test_directions_look_back_along_their_scan():
    attention = analysis.hidden_attention(build_model("mixercseg"), IMAGE, query=(21, 30))
    assert attention.token == (5, 7)
    right, down, left, up = map(attention.map, ("right", "down", "left", "up"))
    assert not right[6:].any() and not right[5, 8:].any() and right[:5].all()
    assert not down[:, 8:].any() and not left[:5].any() and not up[:, :7].any()
    torch.testing.assert_close(attention.map(), right + down + left + up)
    assert attention.map("up", 3).equal(attention.alpha[3, 3])
    assert attention.alpha.min() < 0 < attention.alpha.max()


def test_the_matrix_holds_the_rows():
    scan = Trace(build_model("mixercseg"), IMAGE).scan(stage=2)
    attention = scan.attention((20, 30))
    row, column = attention.token
    in_columns = attention.map("down", 5).T.flatten()
    torch.testing.assert_close(scan.matrix("down", 5)[column * 7 + row], in_columns)
    assert scan.matrix(channel=0).shape == (4, 63, 63)


def test_reach_follows_the_decay():
    """With constant Δ, B and C and one state, α is geometric, and its mean lag is known."""
    scan = Trace(build_model("mixercseg", state_sizes=(1, 1, 1, 1)), IMAGE).scan()
    ones = {key: torch.ones_like(getattr(scan.inputs, key)) for key in ("delta", "B", "C")}
    rate = torch.linspace(1.5, 3, 32).expand(4, -1)
    inputs = scan.inputs._replace(
        **ones, A=-rate[..., None], delta_bias=0 * rate, delta_softplus=False
    )
    steady = analysis.RecordedScan(inputs, scan.grid)
    torch.testing.assert_close(steady.reach("steps", 2), 1 / rate.expm1())
    pixels = steady.attention((25, 35)).reach()
    torch.testing.assert_close(pixels, 4 / rate.expm1(), atol=1e-3, rtol=0)
    assert steady.delta.shape == (4, 32, 13, 18)


@pytest.mark.parametrize("key_grid", [None, 3])
def test_self_attention_rebuilds_the_branch(key_grid):
    model, seen = build_model("mixercseg", key_grid=key_grid), {}
    branch = model.stages[1][0].mixer.attention
    branch.value.register_forward_hook(lambda _, x, y: seen.update(value=y[0]))
    branch.out_proj.register_forward_hook(lambda _, x, y: seen.update(mixed=x[0][0]))
    weights = Trace(model, IMAGE).self_attention((20, 30), stage=2)
    rebuilt = (seen["value"].unflatten(0, (8, -1)) * weights[:, None]).sum((2, 3))
    torch.testing.assert_close(rebuilt.flatten(), seen["mixed"][:, 2, 3])


def test_named_intermediates():
    mixer = Trace(build_model("mixercseg", bins=6), IMAGE)
    model = build_model("hfr-mamba-tiny")
    model.decoder.skips[0].vertical.steps.reset_parameters()  # a new snake is straight
    hfr = Trace(model, IMAGE)
    assert mixer.get("degconv gate").shape == (16, 13, 18)
    assert mixer.get("angles", stage=2).shape == (1, 7, 9)
    assert mixer.get("orientation histograms").shape == (6, 2, 4)
    assert mixer.get("after srf").equal(mixer.get("srf map") * mixer.get("before srf"))
    is_global, delta = mixer.get("global channels").flatten(), mixer.scan().delta.mean((2, 3))
    assert delta.flatten()[is_global].min() > delta.flatten()[~is_global].max()
    assert hfr.get("wavelet bands", stage=3).shape == (9, 4, 5)
    assert hfr.get("horizontal offsets", stage=2).shape == (3, 7, 9)
    assert not hfr.get("horizontal offsets").equal(hfr.get("vertical offsets"))
    assert hfr.get("spa gate", stage=3).shape == (64, 1, 1)


def test_grad_cam_by_hand():
    model = nn.Sequential(nn.Conv2d(3, 4, 1), nn.ReLU(inplace=True), nn.Conv2d(4, 1, 1))
    model.requires_grad_(False)[2].weight.abs_()
    model[0].bias.copy_(torch.tensor([0.0, 0.5, 1.0, -3.0]))
    x, region = model[0](to_batch(model, IMAGE))[0], np.tri(50, 70, dtype=bool)
    gradients = model[2].weight[0] * (x > 0) * torch.tensor(region)
    expected = (gradients.mean((1, 2), keepdim=True) * x).sum(0).relu()
    cam = analysis.grad_cam(model, IMAGE, "0", region)
    torch.testing.assert_close(cam, expected / expected.max())
    activity = analysis.layer_heatmaps(model, IMAGE)["0"].activity  # from before the ReLU
    torch.testing.assert_close(activity, x.square().mean(0).sqrt())


@pytest.mark.parametrize(("name", "options"), [*VARIANTS[::2], ("unet", {})])
def test_heatmaps_at_every_layer(name, options):
    model = build_model(name, **options)
    with torch.no_grad():
        heatmaps = analysis.layer_heatmaps(model, IMAGE, analysis.layer_names(model))
    assert all(each.grad_cam.isfinite().all() for each in heatmaps.values())
    assert any(each.grad_cam.max() == 1 for each in heatmaps.values())


def test_receptive_fields():
    conv = nn.Sequential(nn.Conv2d(3, 1, 3, padding=1))
    expected = F.pad(conv[0].weight[0].detach().abs().sum(0), (29, 38, 19, 28))
    torch.testing.assert_close(analysis.receptive_field(conv, IMAGE, (20, 30)), expected)
    model = build_model("hfr-mamba-tiny")
    assert analysis.receptive_field(model, IMAGE, (9, 9), "downsampling.0")[40:, 60:].max() == 0
    assert analysis.receptive_field(model, IMAGE, (9, 9), "stages.0.0")[40:, 60:].max() > 0


@given(st.integers(1, 90), st.integers(1, 90), st.sampled_from([1, 3, 4, 32]))
def test_a_pixel_takes_its_own_tokens_value(height, width, stride):
    grid = Grid((height, width), (-(-height // stride), -(-width // stride)))
    values = torch.rand(grid.tokens)
    for pixel in [(0, 0), (height // 2, width // 3), (height - 1, width - 1)]:
        assert grid.to_picture(values)[pixel] == values[grid.token(pixel)]
        assert stride == 3 or grid.token(pixel) == (pixel[0] // stride, pixel[1] // stride)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda m, t: t.scan(stage=0), r"stages \[1, 2, 3, 4\]"),
        (lambda m, t: t.scan(block=2), r"blocks \[1\]"),
        (lambda m, t: t.get("srf mop"), "Did you mean 'srf map'"),
        (lambda m, t: t.get("spa gate"), "SPA block.*degconv gate"),
        (lambda m, t: t.scan().attention((50, 0)), r"to \(49, 69\)"),
        (lambda m, t: t.scan().attention(3), r"pixel \(y, x\)"),
        (lambda m, t: t.scan().attention((0, 0)).map("north"), "right, down, left, up"),
        (lambda m, t: t.scan().matrix(channel=32), "0 to 31"),
        (lambda m, t: t.scan().matrix(limit=2**20), "27 MiB"),
        (lambda m, t: t.scan().reach("metres"), "pixels, steps"),
        (lambda m, t: analysis.grad_cam(m, IMAGE, "stages.7"), r"stages\.3"),
        (lambda m, t: analysis.grad_cam(m, IMAGE, "head", IMAGE), r"\(50, 70\)"),
        (lambda m, t: Trace(build_model("unet"), IMAGE).scan(), "no named intermediates"),
    ],
)
def test_errors_name_the_choices(ask, message):
    model = build_model("mixercseg-fast")
    with pytest.raises(CracklibError, match=message):
        ask(model, Trace(model, IMAGE))


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize(
    "call",
    [
        lambda model: Trace(model, IMAGE),
        lambda model: analysis.layer_heatmaps(model, IMAGE),
        lambda model: analysis.receptive_field(model, IMAGE, (0, 0)),
        lambda model: analysis.count_cost(model, size=16, repeats=1),
    ],
)
def test_the_model_is_left_as_it_was(call, fails):
    model = build_model("mixercseg-fast")
    model.stem.eval()
    state = {name: x.clone() for name, x in model.state_dict().items()}
    modes, seed = [module.training for module in model.modules()], torch.get_rng_state()
    if fails:
        model.head.forward = lambda *_: 1 / 0
        with pytest.raises(ZeroDivisionError):
            call(model)
    else:
        call(model)
    assert modes == [module.training for module in model.modules()]
    assert not any(m._forward_hooks or m._forward_pre_hooks for m in model.modules())
    assert all(x.equal(state[name]) for name, x in model.state_dict().items())
    assert all(x.grad is None for x in model.parameters()) and seed.equal(torch.get_rng_state())


def test_analysis_imports_no_plotting():
    code = (
        "import sys, cracklib.analysis; sys.exit(bool({'matplotlib', 'IPython'} & {*sys.modules}))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_sampled_delta_is_traced_at_the_full_size():
    model = build_model("mixercseg-fast", ranking="sample", selection_norm=True)
    trace = analysis.Trace(model, generate_crack(0, (70, 90))[0])
    sampled, whole = trace.get("split delta"), trace.scan().delta.mean(0)
    assert sampled.shape == whole.shape
    torch.testing.assert_close(sampled[:, ::4, ::4], whole[:, ::4, ::4])
    assert torch.equal(sampled[:, 4, 8], sampled[:, 7, 11])
