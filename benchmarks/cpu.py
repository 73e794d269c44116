"""Every CPU figure of docs/performance.md: python -m benchmarks.cpu [SECTION…]"""

import argparse
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

import cracklib
from benchmarks import peers
from benchmarks.measuring import ms, peak_memory, print_header, print_row, side_by_side, tensor_peak
from cracklib.blocks import SnakeConv
from cracklib.data import available, generate_crack
from cracklib.metrics import paper_scores
from cracklib.models import MODELS
from cracklib.ops import BACKENDS, ScanInputs, selective_scan, use_backend
from cracklib.ops.scan.backends import Backend
from cracklib.training import Trainer, plan_training

Work = Callable[[], object]
SCAN_SHAPES = [(16384, 32, 8), (4096, 64, 8), (1024, 128, 16), (256, 256, 16), (10000, 128, 16)]


def scan_work(who: str, length: int, d: int, n: int) -> Callable[[], tuple[Tensor, ...]]:
    """Ours gets mamba-ssm's layout and must transpose; a peer gets the layout that it likes."""
    torch.manual_seed(0)
    shapes = [(1, 4, d, length)] * 2 + [(1, 4, n, length)] * 2 + [(1, 4, d, length)]
    sequences = [torch.randn(shape) for shape in shapes]
    if who != "ours":
        sequences = [x.movedim(-1, 1).contiguous().movedim(1, -1) for x in sequences]
    u, delta, B, C, grad_y = sequences
    A, D = -torch.arange(1.0, n + 1).repeat(4, d, 1), torch.ones(4, d)
    inputs = ScanInputs(*(x.requires_grad_() for x in (u, delta, A, B, C, D, -4 * D.detach())))

    def work() -> tuple[Tensor, ...]:
        if who == "ours":
            y = selective_scan(
                u.flatten(1, 2), delta.flatten(1, 2), A.flatten(0, 1), B, C, D.flatten(),
                delta_bias=inputs.delta_bias.flatten(), delta_softplus=True,
            ).unflatten(1, (4, d))  # fmt: skip
        else:
            y = peers.scan_with(peers.RECURRENCES[who], inputs)[0]
        return torch.autograd.grad(y, inputs.tensors, grad_y)

    return work


def scan() -> None:
    names, ratios = ["ours", *peers.RECURRENCES], []
    print_header("Scan forward + backward", "L, d, N", *names, "speed-up", "our MiB", "their least")
    for shape in [*SCAN_SHAPES, (777, 24, 4)]:  # the last is one that nothing was tuned to
        works = [scan_work(name, *shape) for name in names]
        for gradients in zip(*(work() for work in works), strict=True):
            assert all((x - gradients[0]).abs().max() < 1e-3 * x.abs().max() for x in gradients)
        times = side_by_side(*works, rounds=3)
        ratios.append(min(times[1:]) / times[0])
        ours, *theirs = (peak_memory(warm_scan_work, name, *shape)[1] for name in names)
        print_row(
            str(shape)[1:-1],
            *map(ms, times),
            f"{ratios[-1]:.0f}×",
            f"{ours:.0f}",
            f"{min(theirs):.0f}",
        )
    print(f"\nGeometric mean of the first five: {statistics.geometric_mean(ratios[:5]):.0f}×")


def warm_scan_work(who: str, *shape: int) -> Work:
    scan_work(who, 8, 16, 2)()  # loading code is no part of a scan's memory
    return scan_work(who, *shape)


def forward_work(name: str, side: int) -> Work:
    model = cracklib.build_model(name).eval().requires_grad_(False)
    model(torch.rand(1, 3, 64, 64))
    return partial(model, torch.rand(1, 3, side, side))


def step_work(name: str, side: int) -> Work:
    """All of a step on one picture: loading, loss, clipping, AdamW and the moving average."""
    plan = plan_training(
        name, "generated", "laptop", batch_size=1, resize=side, crop=None, precision="float32"
    )
    return partial(Trainer(plan).step, 0)


def predict() -> None:
    """What users call, with all its scales. The U-Net was trained as the default model was."""
    print_header(
        "predict on a sharp picture", "model", "size", "time", "yardstick", "ratio at 512²"
    )
    names = ("mixercseg-fast", "hfr-mamba-tiny", "unet")
    models = {name: cracklib.load_model(name) for name in names}
    for size in [(512, 512), (731, 1283)]:
        picture = generate_crack(1, size)[0]
        works = [partial(cracklib.predict, model, picture) for model in models.values()]
        stick, *times = side_by_side(peers.yardstick(False), *works, rounds=9)
        for name, ours in zip(models, times, strict=True):
            ratio = f"{stick / ours:.1f}×" if size == (512, 512) else ""
            print_row(name, f"{size[1]}×{size[0]}", ms(ours), ms(stick), ratio)


def mixercseg() -> None:
    print_header("One 512² picture", "work", "ours", "yardstick", "yardstick / ours")
    names = ["mixercseg-fast", "mixercseg"]
    stick, *times = side_by_side(peers.yardstick(False), *(forward_work(n, 512) for n in names))
    for name, ours in zip(names, times, strict=True):
        print_row(f"{name}, forward", ms(ours), ms(stick), f"{stick / ours:.2f}×")
    stick, ours = side_by_side(peers.yardstick(True), step_work(names[0], 512), rounds=3)
    print_row(f"{names[0]}, training step", ms(ours), ms(stick), f"{stick / ours:.1f}×")
    print(f"\nThe training process peaks at {peak_memory(step_work, names[0], 512)[0]:,.0f} MiB.")


def hfr_mamba() -> None:
    BACKENDS["mambapy"] = Backend("benchmarks.peers")
    print_header("hfr-mamba, one 400² picture", "work", "ours", "on mambapy's scan", "speed-up")
    for label, prepare in {"forward": forward_work, "training step": step_work}.items():
        work = prepare("hfr-mamba", 400)
        ours, theirs = side_by_side(work, use_backend("mambapy")(work), rounds=2)
        print_row(label, ms(ours), ms(theirs), f"{theirs / ours:.1f}×")


def snake() -> None:
    print_header("Snake, K = 3, forward + backward", "input", "snake", "3×3 convolution", "ratio")

    def both_ways(layer: nn.Module, x: Tensor) -> Work:
        leaves = [x, *layer.to(memory_format=torch.channels_last).parameters()]
        grad = torch.randn_like(x)
        return lambda: torch.autograd.grad(layer(x), leaves, grad)

    for shape in [(1, 32, 128, 128), (4, 96, 25, 25)]:
        x = torch.randn(shape).contiguous(memory_format=torch.channels_last).requires_grad_()
        layers = SnakeConv(shape[1], "horizontal"), nn.Conv2d(shape[1], shape[1], 3, padding=1)
        layers[0].steps.reset_parameters()  # a new snake is straight, which is less work
        ours, plain = side_by_side(*(both_ways(layer, x) for layer in layers))
        print_row(shape, ms(ours), ms(plain), f"{ours / plain:.2f}×")


def scores() -> None:
    _, mask = generate_crack(0, 512)
    scaled = np.random.default_rng(0).normal(250 * mask - 60, 60).clip(0, 255).astype(np.uint8)
    works = partial(paper_scores, [(scaled, mask)]), partial(peers.miou_by_looping, scaled, mask)
    assert abs(works[0]()["miou"] - works[1]()) < 1e-9
    ours, loop = side_by_side(*works)
    print_header("The paper scores of one 512² picture", "ours", "NumPy loop", "speed-up")
    print_row(ms(ours), ms(loop), f"{loop / ours:.0f}×")


def step_after_step(work: Callable[[int], object]) -> Work:
    steps = count()
    return lambda: work(next(steps))


def training() -> None:
    dataset = "deepcrack" if available("deepcrack") else "generated"
    title = f"A step of the laptop preset on {dataset}"
    print_header(title, "model", "float32", "auto precision", "loading", "share of the faster")
    for name in MODELS:
        plans = [plan_training(name, dataset, "laptop", precision=p) for p in ("float32", "auto")]
        for step in range(100):  # past the first epoch, pictures are cached
            plans[0].batches.batch(step)
        trainers = [Trainer(replace(plan, batches=plans[0].batches)) for plan in plans]
        works = [*(trainer.step for trainer in trainers), plans[0].batches.batch]
        *steps, loading = side_by_side(*map(step_after_step, works))
        print_row(name, *map(ms, [*steps, loading]), f"{loading / min(steps):.1%}")


def growth() -> None:
    sides = (512, 1600)
    title = f"One forward pass, untiled; the pixels grow {(sides[1] / sides[0]) ** 2:.2f}×"
    print_header(title, "model", "measure", "512²", "1600²", "growth")
    for name in ("mixercseg-fast", "hfr-mamba"):
        times = side_by_side(*(forward_work(name, side) for side in sides), rounds=3)
        whole, added = zip(*(peak_memory(forward_work, name, side) for side in sides), strict=True)
        rows = {
            "ms": [1e3 * seconds for seconds in times],
            "MiB, the whole process": whole,
            "MiB that the pass adds to it": added,
            "MiB of live tensors": [tensor_peak(forward_work(name, side)) for side in sides],
        }
        for label, (small, large) in rows.items():
            print_row(name, label, f"{small:,.0f}", f"{large:,.0f}", f"{large / small:.2f}×")


def command_work(*arguments: str) -> Work:
    from cracklib.cli import main

    return partial(main, list(arguments))


def commands() -> None:
    print_header("Whole commands, start-up included", "command", "seconds", "peak MiB")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "empty cache")}

        def timed(label: str, *arguments: str) -> None:
            start = time.perf_counter()
            subprocess.run(
                [sys.executable, "-m", "cracklib", *arguments],
                env=environment,
                check=True,
                capture_output=True,
            )
            seconds = time.perf_counter() - start
            memory = (
                f"{peak_memory(command_work, *arguments)[0]:,.0f}" if "megapixels" in label else ""
            )
            print_row(label, f"{seconds:.2f}", memory)

        timed("--help", "--help")
        timed("run 00, all of it, compiling the kernels", "run", "00", "--out", name)
        timed("run 00 again", "run", "00", "--out", name)
        timed(
            "train --preset smoke",
            "train",
            "--model",
            "mixercseg-fast",
            "--dataset",
            "generated",
            "--preset",
            "smoke",
            "--out",
            str(folder / "run"),
        )
        # Sharp at full size, so that no scale is skipped.
        patch = generate_crack(1, (1000, 1000))[0]
        for rows, columns in [(1, 1), (3, 4), (10, 10)]:
            Image.fromarray(np.tile(patch, (rows, columns, 1))).save(
                photo := folder / "photo.jpg", quality=95
            )
            timed(f"predict, {rows * columns} megapixels", "predict", str(photo), "--out", name)


SECTIONS = {
    section.__name__: section
    for section in (scan, predict, mixercseg, hfr_mamba, snake, scores, training, growth, commands)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    chosen = parser.parse_args().sections or SECTIONS
    if unknown := set(chosen) - SECTIONS.keys():
        parser.error(f"no section {unknown.pop()}; choose from {', '.join(SECTIONS)}")
    os.environ["CRACKLIB_DEVICE"] = "cpu"
    cracklib.runtime.tune_process()
    capability = torch.backends.cpu.get_cpu_capability()
    print(
        f"{platform.machine()} {capability}, {torch.get_num_threads()} threads, "
        f"torch {torch.__version__}"
    )
    for section in chosen:
        SECTIONS[section]()
