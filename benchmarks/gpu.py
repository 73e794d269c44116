"""The GPU tests, then the speed of the scan, hfr-mamba and training: python -m benchmarks.gpu"""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from itertools import count
from pathlib import Path

import torch
from torch import Tensor

import cracklib
from benchmarks.measuring import print_header, print_row
from cracklib.ops import ScanInputs, backend_fault, run_scan, scan_orders, use_backend
from cracklib.ops.scan.backends import BACKENDS
from cracklib.training import Trainer, plan_training

# Side of the square picture, channels of a group, state size.
SHAPES = [(128, 32, 8), (64, 64, 8), (32, 128, 16), (16, 256, 16), (100, 128, 16)]
GROUPS = 4
TEST_SECONDS = 300


def seconds(work: Callable[[], object], device: torch.device, budget: float) -> float:
    """The median wall time of a call, launches included, after two calls that compile and tune."""
    synchronize = torch.get_device_module(device).synchronize
    times: list[float] = []
    while len(times) < 5 or sum(times[2:]) < budget:
        start = time.perf_counter()
        work()
        synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[2:])


def scan_inputs(batch: int, side: int, d: int, n: int, layout: str) -> ScanInputs:
    """A `picture` as the models pass it; `dense` as mamba-ssm likes it, already in order."""

    def sequence(groups: int, rows: int) -> Tensor:
        x = torch.randn(batch, side * side, groups, rows).permute(0, 2, 3, 1)
        x = x.expand(-1, GROUPS, -1, -1)
        return x if layout == "picture" else x.contiguous()

    A = -torch.arange(1.0, n + 1).repeat(GROUPS, d, 1)
    B, C, D = sequence(GROUPS, n), sequence(GROUPS, n), torch.ones(GROUPS, d)
    order = scan_orders(side, side) if layout == "picture" else None
    inputs = ScanInputs(sequence(1, d), sequence(GROUPS, d), A, B, C, D, -4 * D, True, order)
    return inputs.with_tensors(*(x.requires_grad_() for x in inputs.tensors))


def scan_both_ways(inputs: ScanInputs, grad_y: Tensor) -> None:
    torch.autograd.grad(run_scan(inputs)[0], inputs.tensors, grad_y)


def time_backends(
    work: Callable[[], object], backends: Sequence[str], device: torch.device, budget: float
) -> list[float]:
    """Seconds on each backend, and NaN where it runs out of memory."""
    times = []
    for name in backends:
        try:
            with use_backend(name):
                times.append(seconds(work, device, budget))
        except torch.OutOfMemoryError:
            times.append(float("nan"))
    return times


def compare_scans(backends: Sequence[str], device: torch.device, toy: bool) -> None:
    ratios = [f"{name} / {backends[0]}" for name in backends[1:]]
    title = "Scan forward + backward, 4 groups, float32, milliseconds"
    print_header(title, "layout", "batch", "L, d, N", *backends, *ratios)
    for layout, batch in [("picture", 1), ("picture", 8), ("dense", 1), ("dense", 8)]:
        for side, d, n in [(3, 4, 2)] if toy else SHAPES:
            with device:
                inputs = scan_inputs(batch, side, d, n, layout)
            work = partial(scan_both_ways, inputs, torch.randn_like(inputs.delta))
            times = time_backends(work, backends, device, 0 if toy else 0.3)
            cells = [f"{t * 1e3:.3f}" for t in times] + [f"{t / times[0]:.2f}×" for t in times[1:]]
            print_row(layout, batch, f"{side * side}, {d}, {n}", *cells)


def compare_models(backends: Sequence[str], device: torch.device, toy: bool) -> None:
    name, side, batches = ("hfr-mamba-tiny", 16, [1]) if toy else ("hfr-mamba", 400, [1, 16])
    model = cracklib.build_model(name).to(device).eval()
    emulated = device.type == "cuda" and not torch.cuda.is_bf16_supported(False)
    print_header(f"{name} at {side}², pictures a second", "batch", "precision", *backends)
    for batch in batches:
        work = partial(model, torch.rand(batch, 3, side, side, device=device))
        for dtype in (torch.float32, torch.float16 if emulated else torch.bfloat16):
            mixed = dtype != torch.float32
            with torch.inference_mode(), torch.autocast(device.type, dtype, enabled=mixed):
                times = time_backends(work, backends, device, 0 if toy else 1)
            print_row(
                batch, str(dtype).removeprefix("torch."), *(f"{batch / t:.1f}" for t in times)
            )


def compare_steps(device: torch.device, toy: bool) -> None:
    title = "A training step of the laptop preset, loading included, milliseconds"
    print_header(title, "model", "launched one by one", "replayed", "ratio")
    for name in ["unet"] if toy else ["mixercseg-fast", "mixercseg", "hfr-mamba-tiny", "hfr-mamba"]:
        plan = plan_training(name, "generated", "smoke" if toy else "laptop")
        plan.batches.sources = [(plan.dataset.split("train")[:8], Fraction(1))]  # drawn only once
        times = []
        for replay in (False, True):
            step = map(Trainer(plan, replay).step, count()).__next__
            step()  # with the two that `seconds` leaves out, this one gets past the recording
            times.append(seconds(step, device, 0 if toy else 0.5))
        print_row(name, *(f"{t * 1e3:.1f}" for t in times), f"{times[0] / times[1]:.1f}×")


def tests_pass() -> bool:
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-m", "gpu", "tests/gpu"]
    command.append("--continue-on-collection-errors")
    try:
        run = subprocess.run(command, cwd=Path(__file__).parents[1], timeout=TEST_SECONDS)
    except subprocess.TimeoutExpired:
        print(f"\nThe tests did not end within {TEST_SECONDS} s.")
        return False
    return run.returncode == 0


def describe(device: torch.device) -> str:
    parts = [torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"]
    for package in ("torch", "triton", "mamba-ssm", "causal-conv1d"):
        try:
            parts.append(f"{package} {version(package)}")
        except PackageNotFoundError:
            parts.append(f"no {package}")
    return ", ".join(parts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument(
        "--backends", nargs="+", choices=BACKENDS, default=["triton", "mamba-ssm", "portable"]
    )
    parser.add_argument("--no-tests", action="store_true", help="only measure")
    parser.add_argument("--toy", action="store_true", help="tiny sizes, to try this script")
    options = parser.parse_args()
    device = torch.device(options.device)
    if device.type == "cuda" and not torch.cuda.is_available():
        parser.error("torch finds no CUDA device; see docs/gpu.md")

    print(describe(device), flush=True)
    passed = options.no_tests or tests_pass()
    backends = []
    for name in options.backends:
        if fault := backend_fault(name, device):
            print(f"Without {name}: {fault}")
        else:
            backends.append(name)
    if not backends:
        parser.error("none of these backends works here")
    torch.manual_seed(0)
    compare_scans(backends, device, options.toy)
    compare_steps(device, options.toy)
    torch.backends.cudnn.benchmark = True  # only here: training does not switch it on
    compare_models(backends, device, options.toy)
    if not passed:
        print("\nThe tests FAILED, so these may be the speeds of wrong results.")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
