"""Everything that needs a GPU, within half an hour: python -m scripts.gpu_check [STEP…]

Each step has a time limit, can be run alone, and writes its results as it goes. Nothing here uses
the network. docs/gpu.md says what to bring to the GPU machine.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import torch

ROOT = Path(__file__).resolve().parents[1]
# Their source archives, and the variable that keeps each installer from looking for a download.
KERNEL_PACKAGES = {"mamba_ssm": "MAMBA_FORCE_BUILD", "causal_conv1d": "CAUSAL_CONV1D_FORCE_BUILD"}
GRACE_SECONDS = 15  # for a step that was interrupted to save its work
Command = list[str | Path]


class Step(NamedTuple):
    title: str
    seconds: int
    commands: list[Command]  # arguments of `python`
    attempts: int = 1  # more than one, if it goes on from where the time limit stopped it
    needs: str | None = None  # a step that must have passed


def plan_steps(sources: Path, work: Path, toy: bool) -> dict[str, Step]:
    """The limits, with every attempt, add up to 28 minutes."""
    cracklib: Command = ["-m", "cracklib"]
    build: Command = ["-m", "scripts.gpu_check", "--build", "--sources", sources, "--work", work]
    tests: Command = ["-m", "pytest", "-v", "--tb=short", "-m", "gpu", "tests/gpu"]
    benchmark: Command = ["-m", "benchmarks.gpu"]
    model, dataset, preset = "mixercseg", "deepcrack-712", "paper"
    if toy:
        benchmark += ["--device=cpu", "--toy", "--backends=numba"]
        model, dataset, preset = "unet", "generated", "smoke"

    run = work / "lesson-11"
    lesson: Command = [*cracklib, "run", "11", "--out", work]
    for name, value in {"model": model, "dataset": dataset, "preset": preset, "out": run}.items():
        lesson += ["-p", name, str(value)]
    score: Command = [*cracklib, "evaluate", "--model", run, "--dataset", dataset]
    score += ["--split=test", "--protocol=paper", "--json"]
    return {
        "build": Step("Build mamba-ssm and causal-conv1d", 270, [build, [*cracklib, "doctor"]]),
        "tests": Step("The tests marked gpu, on every backend", 240, [tests]),
        "speed": Step("The scans, and hfr-mamba", 150, [[*benchmark, "scan", "models"]]),
        "lesson": Step(f"{model}, {preset} preset, {dataset}", 390, [lesson], attempts=2),
        "score": Step("Its test score; the published miou is 0.9151", 40, [score], needs="lesson"),
        "compiled": Step("hfr-mamba under torch.compile", 200, [[*benchmark, "compiled"]]),
    }


def install(package: Path, work: Path, variables: dict[str, str]) -> None:
    command: Command = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade"]
    command += ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
    command += ["--target", work / "site", package]
    subprocess.run(command, env=os.environ | variables, check=True)


def unpack_for_one_card(archive: Path, work: Path, capability: tuple[int, int]) -> Path:
    """As published, each package compiles for about nine kinds of card, and in too old a C++."""
    folder = work / archive.name.removesuffix(".tar.gz")
    shutil.rmtree(folder, ignore_errors=True)
    with tarfile.open(archive) as opened:
        opened.extractall(work, filter="data")
    setup, card = folder / "setup.py", f"{capability[0]}{capability[1]}"
    text = setup.read_text(encoding="utf-8")
    if "+ cc_flag" not in text:
        raise SystemExit(f"{archive.name} lists its cards in a way that this script does not know.")
    flags = ["-gencode", f"arch=compute_{card},code=sm_{card}"]
    text = text.replace("+ cc_flag", f"+ {flags}").replace("-std=c++17", "-std=c++20")
    setup.write_text(text, encoding="utf-8")
    return folder


def build_packages(sources: Path, work: Path) -> None:
    """Install any wheels in `sources` into work/site, and then the two packages of kernels."""
    for wheel in sorted(sources.glob("*.whl")):
        install(wheel, work, {})

    def build(name: str) -> None:
        archives = list(sources.glob(f"{name}-*.tar.gz"))
        if len(archives) != 1:
            raise SystemExit(f"{sources} must hold one {name}-*.tar.gz; see docs/gpu.md.")
        folder = unpack_for_one_card(archives[0], work, torch.cuda.get_device_capability())
        install(folder, work, {KERNEL_PACKAGES[name]: "TRUE"})
        print(f"Built {folder.name}.")

    with ThreadPoolExecutor() as both_at_once:
        list(both_at_once.map(build, KERNEL_PACKAGES))


def say(text: str, out: Path) -> None:
    print(text, end="", flush=True)
    with (out / "report.txt").open("a", encoding="utf-8") as report:
        report.write(text)


def run_python(command: Command, seconds: float, variables: dict[str, str], out: Path) -> str:
    """Copy its output into the report, line by line. Returns how it ended."""
    process = subprocess.Popen(
        [sys.executable, "-u", "-X", "utf8", *command], cwd=ROOT, env=os.environ | variables,
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8", errors="replace",
        start_new_session=True,  # so that its compilers and workers can be stopped with it
    )  # fmt: skip

    def copy_output() -> None:
        for line in process.stdout or ():
            say(line, out)

    copier = threading.Thread(target=copy_output, daemon=True)
    copier.start()
    try:
        return "passed" if process.wait(seconds) == 0 else "failed"
    except subprocess.TimeoutExpired:
        return "out of time"
    finally:
        for stop in (signal.SIGINT, signal.SIGKILL):
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, stop)
                process.wait(GRACE_SECONDS)
        copier.join(GRACE_SECONDS)


def run_step(name: str, step: Step, variables: dict[str, str], out: Path) -> str:
    say(f"\n## {name}: {step.title}\n\n", out)
    started = time.monotonic()
    for command in step.commands:
        outcome = run_python(command, started + step.seconds - time.monotonic(), variables, out)
        if outcome != "passed":
            break
    seconds = round(time.monotonic() - started)
    say(f"\n{name}: {outcome} after {seconds} s\n", out)
    with (out / "steps.jsonl").open("a", encoding="utf-8") as steps:
        print(json.dumps({"step": name, "outcome": outcome, "seconds": seconds}), file=steps)
    return outcome


def run_steps(steps: dict[str, Step], variables: dict[str, str], work: Path, out: Path) -> bool:
    """True if all passed. A step that fails stops only the steps that need it."""
    for name, step in steps.items():
        passed = work / f"{name}.passed"
        passed.unlink(missing_ok=True)
        if step.needs and not (work / f"{step.needs}.passed").exists():
            say(f"\n{name}: not run, because {step.needs} has not passed\n", out)
            continue
        for _ in range(step.attempts):
            outcome = run_step(name, step, variables, out)
            if outcome != "out of time":
                break
        if outcome == "passed":
            passed.touch()
    return all((work / f"{name}.passed").exists() for name in steps)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    runs = ROOT / "runs"
    parser.add_argument(
        "steps", nargs="*", help="any of " + ", ".join(plan_steps(runs, runs, False))
    )
    parser.add_argument("--sources", type=Path, default=runs / "gpu-sources", help="what to build")
    parser.add_argument("--work", type=Path, default=runs / "gpu-work", help="builds and weights")
    parser.add_argument("--out", type=Path, default=runs / "gpu-check", help="the results")
    parser.add_argument(
        "--toy", action="store_true", help="tiny sizes on a CPU, to try this script"
    )
    parser.add_argument("--build", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    sources, work, out = options.sources.resolve(), options.work.resolve(), options.out.resolve()
    if not torch.cuda.is_available() and not options.toy:
        parser.error("torch finds no CUDA device; see docs/gpu.md")
    if options.build:  # the build step, in the process that has its time limit
        build_packages(sources, work)
        return 0

    steps = plan_steps(sources, work, options.toy)
    if options.toy:
        del steps["build"]  # there is no card to build for
    if unknown := set(options.steps) - set(steps):
        parser.error(f"unknown step {unknown.pop()}; choose from {', '.join(steps)}")
    if options.steps:  # one attempt each, so that a single step ends within ten minutes
        steps = {name: steps[name]._replace(attempts=1) for name in options.steps}
    for folder in (work / "site", out):
        folder.mkdir(parents=True, exist_ok=True)
    paths = [str(ROOT), str(work / "site"), *filter(None, [os.environ.get("PYTHONPATH")])]
    variables = {
        "PYTHONPATH": os.pathsep.join(paths),
        "CRACKLIB_DEVICE": "cpu" if options.toy else "cuda",  # never a CPU's figures by mistake
    }
    return 0 if run_steps(steps, variables, work, out) else 1


if __name__ == "__main__":
    sys.exit(main())
