import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close

from cracklib import blocks, ops
from cracklib.blocks import DEGConvOptions, TransMixerOptions
from cracklib.blocks.degconv import join_views, split_views
from cracklib.blocks.layers import upsample


def test_mamba_block_is_causal_and_remembers():
    tokens = torch.randn(2, 20, 8, requires_grad=True)
    blocks.MambaBlock(8)(tokens)[0, 12].sum().backward()
    reached = tokens.grad.abs().sum(-1) > 0
    assert reached[0].tolist() == [True] * 13 + [False] * 7
    assert not reached[1].any()


def test_ss2d_equals_four_copies_through_the_public_scan():
    block, x = blocks.SS2D(8, state_size=4), torch.randn(2, 8, 5, 7)
    selection = block.selection
    u = ops.cross_scan(block.prepare(x))
    weights = selection.x_proj.weight[:, :, 0, 0].split(selection.sizes)
    rank, B, C = (torch.einsum("gnd,bgdl->bgnl", w.unflatten(0, (4, -1)), u) for w in weights)
    delta = torch.einsum("gdr,bgrl->bgdl", selection.delta_proj.weight.view(4, 16, -1), rank)
    y = ops.selective_scan(
        u.flatten(1, 2), delta.flatten(1, 2), -selection.A_log.exp().flatten(0, 1), B, C,
        selection.D.flatten(), None, selection.delta_bias.flatten(), True, backend="reference",
    )  # fmt: skip
    y = ops.cross_merge(y.unflatten(1, (4, -1)), 5, 7)
    assert_close(block(x), block.out_proj(block.norm(y) * F.silu(block.gate_proj(x))))


def test_psi_is_the_share_of_high_frequencies():
    block, x, high = blocks.HFSS2D(4, psi=0.6), torch.randn(1, 4, 5, 5), torch.randn(1, 8, 5, 5)
    assert_close(block.prepare(x, high), 0.6 * high + 0.4 * block.prepare(x))


def test_the_wavelet_branch_ignores_brightness():
    branch, x = blocks.WaveletBranch([4] * 4), torch.rand(1, 3, 100, 50)
    assert [m.shape[2:] for m in branch(x)] == [(25, 13), (13, 7), (7, 4), (4, 2)]
    assert_close(branch(x + 0.5), branch(x))


def test_spa_leaves_a_channel_alone_whose_maximum_is_negative():
    x = torch.randn(1, 2, 6, 6)
    x[:, 0] -= 10
    assert (blocks.SPA(2)(x) == x).flatten(2).all(2).tolist() == [[True, False]]


@pytest.mark.parametrize(
    ("rule", "want"), [("top", [[1, 2], [0, 3]]), ("bottom", [[0, 3], [1, 2]])]
)
def test_each_picture_ranks_its_own_channels(rule, want):
    delta = torch.tensor([[1.0, 4, 3, 2], [4, 1, 2, 3]]).view(2, 4, 1, 1)
    is_global = blocks.ChannelSplit(4, 2, TransMixerOptions(split_rule=rule))(delta)
    assert [row.flatten().nonzero().flatten().tolist() for row in is_global] == want


class Times(nn.Module):
    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def forward(self, x):
        return x * self.factor


@pytest.mark.parametrize("routing", ["gather", "mask"])
def test_transmixer_sends_large_steps_to_attention_and_back_to_their_place(routing):
    block = blocks.TransMixer(8, options=TransMixerOptions(gamma=0.25, routing=routing))
    block.attention, block.refinement = Times(10), Times(-1)
    inputs, y = block.selection(torch.randn(2, 16, 3, 5)), torch.randn(2, 4, 16, 15)
    mean = inputs.step_sizes().mean(-1, keepdim=True)
    cut = mean.flatten(1).topk(16).values[:, -1].view(2, 1, 1, 1)
    want = torch.where(mean >= cut, 10 * y, -y).sum(1).view(2, 16, 3, 5)
    assert_close(block.merge(y, inputs, 3, 5), want)


def test_attention_equals_torchs():
    ours, theirs = blocks.SelfAttention(8, heads=2), nn.MultiheadAttention(8, 2, batch_first=True)
    weights = [layer.weight.flatten(1) for layer in (ours.query, ours.key, ours.value)]
    theirs.load_state_dict({
        "in_proj_weight": torch.cat(weights),
        "in_proj_bias": torch.cat([ours.query.bias, torch.zeros(8), ours.value.bias]),
        "out_proj.weight": ours.out_proj.weight.flatten(1),
        "out_proj.bias": ours.out_proj.bias,
    })  # fmt: skip
    x = torch.randn(2, 8, 3, 5)
    assert_close(ours(x).flatten(2).mT, theirs(*[x.flatten(2).mT] * 3)[0])


def test_epsilon_follows_orientation_and_not_contrast():
    embedding = blocks.DirectionEmbedding(8, DEGConvOptions())
    ramp = torch.arange(16.0).expand(1, 8, 16, 16)
    slanted, mirrored = embedding(2 * ramp + ramp.mT), embedding(2 * ramp - ramp.mT)
    assert (slanted - mirrored).abs().max() > 0.05
    assert_close(embedding(8 * ramp + 4 * ramp.mT), slanted)


def test_views_of_odd_sides_join_again():
    x = torch.randn(2, 3, 5, 7)
    views = split_views(x, 2)
    assert torch.equal(views[4], x[1, :, :3, :4])
    assert torch.equal(join_views(views, 2, (5, 7)), x)


def test_srf_gates_only_the_coarse_levels():
    srf = blocks.SRF([4] * 4, 2, "channel")
    features = [torch.randn(1, 4, side, side) for side in (25, 13, 7, 4)]
    finest, *coarse = srf.levels(features)
    assert_close(
        srf(features), torch.cat([finest, *(srf.attention(finest) * x for x in coarse)], 1)
    )


def test_upsampling_to_an_odd_side_does_not_slide():
    ramp = 2 * torch.arange(13.0).expand(1, 1, 1, 13) + 0.5  # each pixel's centre, at full size
    assert_close(upsample(ramp, 2, (1, 25))[0, 0, 0, 1:], torch.arange(1.0, 25))
