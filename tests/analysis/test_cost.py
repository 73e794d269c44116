import time

import pytest
import torch
from torch import nn

from cracklib import CracklibError, build_model
from cracklib.analysis import count_cost
from cracklib.blocks import SS2D, MambaBlock, SelfAttention, SnakeConv
from cracklib.ops import BACKENDS, backend_fault, use_backend


def test_convolutions_and_linear_layers_by_hand():
    model = nn.Sequential(
        nn.Conv2d(3, 8, 3, stride=2, padding=1),
        nn.Conv2d(8, 8, 3, padding=1, groups=8, bias=False),
        nn.Flatten(),
        nn.Linear(8 * 5 * 5, 7),
    )
    cost = count_cost(model, size=10, repeats=0)
    assert [part.layers for _, part in cost.rows()] == [25 * 8 * 27, 25 * 8 * 9, 0, 200 * 7]
    assert [part.parameters for _, part in cost.rows()] == [8 * 28, 8 * 9, 0, 201 * 7]
    assert cost.multiply_adds == 25 * 8 * 36 + 1400
    assert cost.memory == 4 * (200 + 200 + 7)
    assert cost.seconds is None


@pytest.mark.parametrize(("key_grid", "keys"), [(None, 24), (2, 4)])
def test_attention_by_hand(key_grid, keys):
    cost = count_cost(SelfAttention(8, 2, key_grid), torch.rand(3, 8, 4, 6), repeats=0)
    assert cost.attention == 3 * 2 * 24 * keys * 8
    assert cost.layers == 3 * 8 * 8 * (2 * 24 + 2 * keys)


def test_scan_by_hand():
    cost = count_cost(SS2D(8, state_size=5), torch.rand(2, 8, 3, 4), repeats=0)
    assert cost.scan == cost["scan"].multiply_adds == 2 * 4 * 16 * 12 * (4 * 5 + 2)


def test_mamba_block_by_hand():
    cost = count_cost(MambaBlock(8, state_size=5), torch.rand(1, 9, 8), repeats=0)
    assert cost.layers == 9 * (8 * 32 + 16 * 4 + 16 * 11 + 16 + 16 * 8)
    assert cost.scan == 9 * 16 * 22


def test_snake_by_hand():
    cost = count_cost(SnakeConv(16, "vertical", taps=5), torch.rand(1, 16, 6, 7), repeats=0)
    assert cost.layers == 42 * (16 * 4 * 9 + 16 * 16 * 5)


@pytest.mark.parametrize("name", ["mixercseg-fast", "hfr-mamba-tiny"])
def test_every_backend_costs_the_same(name):
    model, tables = build_model(name), []
    for backend in BACKENDS:
        if backend_fault(backend, torch.device("cpu")) is None:
            with use_backend(backend):
                cost = count_cost(model, size=24, repeats=0)
            tables.append([(at, x.layers, x.scan, x.attention, x.memory) for at, x in cost.rows(9)])
    assert len(tables) >= 2 and all(table == tables[0] for table in tables)
    assert cost.multiply_adds == sum(part.multiply_adds for _, part in cost.rows())
    assert cost["stages"].scan == cost.scan > 0


def test_time_goes_to_the_module_that_spends_it():
    class Slow(nn.Module):
        def forward(self, x):
            time.sleep(0.02)
            return x

    cost = count_cost(nn.Sequential(nn.Sequential(Slow()), nn.ReLU()), size=2, repeats=1)
    assert cost.seconds >= cost["0"].seconds >= cost["0.0"].seconds >= 0.02
    assert cost.seconds >= cost["0"].seconds + cost["1"].seconds


def test_table_and_unknown_module():
    cost = count_cost(build_model("unet"), size=16, repeats=0)
    assert f"{cost.parameters:,}" in repr(cost).splitlines()[-1]
    assert "encoder.0 " in cost.table(depth=2)
    with pytest.raises(CracklibError, match="encoder, decoder, classify"):
        cost["stem"]
