import numpy as np
import pytest
import torch

from cracklib.errors import CracklibError
from cracklib.ops.causal_conv import causal_conv1d, causal_conv_fault


def test_matches_the_reference_function_on_outputs_and_gradients(reference):
    saved = np.load(reference / "scan" / "causal_conv1d.npz")
    inputs = {name: torch.tensor(saved[name]).requires_grad_() for name in ("x", "weight", "bias")}
    y = causal_conv1d(**inputs, activation=str(saved["activation"]))
    y.backward(torch.tensor(saved["grad_out"]))
    torch.testing.assert_close(y, torch.tensor(saved["out"]))
    for name, tensor in inputs.items():
        torch.testing.assert_close(tensor.grad, torch.tensor(saved[f"grad_{name}"]))


@pytest.mark.parametrize(("width", "length"), [(1, 5), (4, 1), (4, 9), (7, 3)])
def test_each_token_is_a_weighted_sum_of_the_latest_ones(width, length):
    x, weight, bias = torch.randn(2, length, 3).mT, torch.randn(3, width), torch.randn(3)
    y = causal_conv1d(x, weight, bias)
    assert y.shape == x.shape
    for t in range(length):
        terms = (weight[:, -1 - age] * x[..., t - age] for age in range(min(width, t + 1)))
        torch.testing.assert_close(y[..., t], bias + sum(terms))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64])
def test_result_has_the_dtype_and_precision_of_x(dtype):
    x, weight = torch.randn(1, 3, 6).to(dtype), torch.randn(3, 2)
    expected = causal_conv1d(x.double(), weight.double()).to(dtype)
    torch.testing.assert_close(causal_conv1d(x, weight), expected, rtol=1e-12, atol=0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"activation": "relu"}, "Unknown activation 'relu'"),
        ({"weight": torch.ones(3, 1, 4)}, r"weight \(dim, width\)"),
        ({"x": torch.ones(1, 5, 3)}, r"not \(1, 5, 3\)"),
        ({"bias": torch.ones(4)}, r"bias should be \(3,\)"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(CracklibError, match=message):
        causal_conv1d(**{"x": torch.ones(1, 3, 5), "weight": torch.ones(3, 4)} | change)


def test_the_kernel_needs_cuda():
    assert causal_conv_fault(torch.device("cpu")) == "needs a cuda device"
