import pytest
import torch

from cracklib.ops import ScanInputs
from cracklib.ops.scan import reference as reference_scan


@pytest.fixture
def make_inputs():
    def make(b, g, d, n, length, layout="picture", softplus=True):
        """As a `picture`: channels last, one u for all groups, any order. Else as in mamba-ssm."""

        def sequence(groups, rows):
            if layout == "picture":
                return torch.randn(b, length, groups, rows).permute(0, 2, 3, 1)
            return torch.randn(b, groups, rows, length)

        u, order = sequence(g, d), None
        if layout == "picture":
            u = sequence(1, d).expand(-1, g, -1, -1)
            order = torch.stack([torch.randperm(length) for _ in range(g)])
        # Δ is small, so that states live through several chunks and segments.
        delta, bias = sequence(g, d), torch.randn(g, d) - 3
        if not softplus:
            delta, bias = delta.abs() / 30, bias.abs() / 300
        A = -torch.randn(n, d, g).exp().permute(2, 1, 0)
        B, C, D = sequence(g, n), sequence(g, n), torch.randn(d, g).T
        return ScanInputs(u, delta, A, B, C, D, bias, softplus, order)

    return make


@pytest.fixture
def check_scan():
    def results(scan, inputs, grad_y, device, dtype):
        tensors = [x.to(device, dtype).detach().requires_grad_() for x in inputs.tensors]
        if inputs.u.stride(1) == 0:  # `to` has filled the expanded axis in
            tensors[0] = tensors[0][:, :1].expand_as(inputs.u)
        order = None if inputs.order is None else inputs.order.to(device)
        y, state = scan(inputs.with_tensors(*tensors)._replace(order=order))
        gradients = torch.autograd.grad(y, tensors, grad_y.to(device, dtype))
        return [x.detach().cpu().double() for x in (y, state, *gradients)]

    def check(scan, inputs, device="cpu", oracle=reference_scan.scan, oracle_device="cpu"):
        """Outputs and every gradient, against float64."""
        grad_y = torch.randn_like(inputs.delta)
        actual = results(scan, inputs, grad_y, device, torch.float32)
        expected = results(oracle, inputs, grad_y, oracle_device, torch.float64)
        names = ["y", "last state", *(f"gradient of {name}" for name in inputs._fields[:7])]
        for name, got, want in zip(names, actual, expected, strict=True):
            assert got.shape == want.shape, name
            assert (got - want).abs().max() <= 1e-4 * want.abs().max() + 1e-7, name

    return check
