"""The speed of the scan, training and hfr-mamba on a GPU: python -m benchmarks.gpu [SECTION…]"""

import argparse
import statistics
import time
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from itertools import count, product

import torch
from torch import Tensor

import cracklib
from benchmarks.measuring import print_header, print_row
from cracklib.ops import (
    ScanInputs,
    backend_fault,
    choose_backend,
    run_scan,
    scan_orders,
    use_backend,
)
from cracklib.ops.scan.backends import BACKENDS
from cracklib.training import Trainer, plan_training

# Side of the square picture, channels of a group, state size.
SHAPES = [(128, 32, 8), (64, 64, 8), (32, 128, 16), (16, 256, 16), (100, 128, 16)]
GROUPS = 4
WANTED_PICTURES = 560  # a second, for hfr-mamba at 400²
SECTIONS = ("scan", "models", "steps", "compiled")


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
    """Seconds on each backend, and infinity where it runs out of memory."""
    times = []
    for name in backends:
        try:
            with use_backend(name):
                times.append(seconds(work, device, budget))
        except torch.OutOfMemoryError:
            times.append(float("inf"))
    return times


def compare_scans(backends: Sequence[str], device: torch.device, toy: bool) -> None:
    ratios = [f"{name} / {backends[0]}" for name in backends[1:]]
    title = "Scan forward + backward, 4 groups, float32, milliseconds"
    print_header(title, "layout", "batch", "L, d, N", *backends, *ratios)
    as_pictures = []
    for layout, batch in [("picture", 1), ("picture", 8), ("dense", 1), ("dense", 8)]:
        for side, d, n in [(3, 4, 2)] if toy else SHAPES:
            with device:
                inputs = scan_inputs(batch, side, d, n, layout)
            work = partial(scan_both_ways, inputs, torch.randn_like(inputs.delta))
            times = time_backends(work, backends, device, 0 if toy else 0.3)
            cells = [f"{t * 1e3:.3f}" for t in times] + [f"{t / times[0]:.2f}×" for t in times[1:]]
            print_row(layout, batch, f"{side * side}, {d}, {n}", *cells)
            if layout == "picture":
                as_pictures.append(times)
    means = [statistics.geometric_mean(column) for column in zip(*as_pictures, strict=True)]
    fastest = backends[means.index(min(means))]
    print(
        f"\nIn the models' layout, {fastest} is the fastest in geometric mean. "
        f"The default here is {choose_backend(device)}."
    )


def compare_models(
    backends: Sequence[str], device: torch.device, toy: bool, compiled: bool
) -> None:
    name, side, batches = ("hfr-mamba-tiny", 16, [1]) if toy else ("hfr-mamba", 400, [1, 16])
    model = cracklib.build_model(name).to(device).eval()
    emulated = device.type == "cuda" and not torch.cuda.is_bf16_supported(False)
    dtypes = [torch.float32, torch.float16 if emulated else torch.bfloat16]
    if compiled:  # each case takes minutes to compile, so only the most promising one is timed
        backends, batches, dtypes = backends[:1], batches[-1:], dtypes[-1:]
        model.compile(fullgraph=True, backend="eager" if toy else "inductor")
    title = f"{name} at {side}²{', compiled' if compiled else ''}, pictures a second"
    print_header(title, "batch", "precision", *backends)
    best = 0.0
    for batch, dtype in product(batches, dtypes):
        work = partial(model, torch.rand(batch, 3, side, side, device=device))
        with torch.no_grad(), torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
            rates = [batch / t for t in time_backends(work, backends, device, 0 if toy else 1)]
        print_row(batch, str(dtype).removeprefix("torch."), *(f"{rate:.1f}" for rate in rates))
        best = max(best, *rates)
    print(f"\nThe best is {best:.0f}. The target for hfr-mamba at 400² is {WANTED_PICTURES}.")


def step_seconds(trainer: Trainer, budget: float) -> float:
    steps = count()
    trainer.step(
        next(steps)
    )  # with the two that `seconds` leaves out, this gets past the recording
    return seconds(lambda: trainer.step(next(steps)), trainer.device, budget)


def compare_steps(toy: bool) -> None:
    title = "A training step of the laptop preset, loading included, milliseconds"
    print_header(title, "model", "launched one by one", "replayed", "ratio")
    for name in ["unet"] if toy else ["mixercseg-fast", "mixercseg", "hfr-mamba-tiny", "hfr-mamba"]:
        plan = plan_training(name, "generated", "smoke" if toy else "laptop")
        plan.batches.sources = [(plan.dataset.split("train")[:8], Fraction(1))]  # drawn only once
        times = [step_seconds(Trainer(plan, replay), 0 if toy else 0.5) for replay in (False, True)]
        print_row(name, *(f"{t * 1e3:.1f}" for t in times), f"{times[0] / times[1]:.1f}×")


def describe(device: torch.device) -> str:
    parts = [torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"]
    for package in ("torch", "triton", "mamba-ssm", "causal-conv1d"):
        try:
            parts.append(f"{package} {version(package)}")
        except PackageNotFoundError:
            parts.append(f"no {package}")
    return ", ".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)} (default: all)")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument(
        "--backends", nargs="+", choices=BACKENDS, default=["triton", "mamba-ssm", "portable"]
    )
    parser.add_argument("--toy", action="store_true", help="tiny sizes, to try this script")
    options = parser.parse_args()
    device, sections = torch.device(options.device), options.sections or SECTIONS
    if unknown := set(sections) - set(SECTIONS):
        parser.error(f"unknown section {unknown.pop()}")
    if device.type == "cuda" and not torch.cuda.is_available():
        parser.error("torch finds no CUDA device; see docs/gpu.md")

    print(describe(device), flush=True)
    backends = []
    for name in options.backends:
        if fault := backend_fault(name, device):
            print(f"Without {name}: {fault}")
        else:
            backends.append(name)
    if not backends:
        parser.error("none of these backends works here")
    torch.manual_seed(0)
    if "scan" in sections:
        compare_scans(backends, device, options.toy)
    if "steps" in sections:
        compare_steps(options.toy)
    torch.backends.cudnn.benchmark = True  # only here: training does not switch it on
    if "models" in sections:
        compare_models(backends, device, options.toy, compiled=False)
    if "compiled" in sections:
        compare_models(backends, device, options.toy, compiled=True)


if __name__ == "__main__":
    main()
