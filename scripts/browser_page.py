"""The default model in one HTML file that needs nothing else: python -m scripts.browser_page [FILE]

The file holds onnxruntime-web, the model as an ONNX graph, and the scripts of scripts/browser.
"""

import base64
import gzip
import hashlib
import html
import io
import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from contextlib import ExitStack
from pathlib import Path
from string import Template
from typing import NamedTuple

import torch
from PIL import Image
from torch import Tensor, nn

from cracklib import CracklibError, load_model
from cracklib.analysis import Trace
from cracklib.blocks import Selection
from cracklib.data import generate_crack
from cracklib.files import write_atomically
from cracklib.inference import scales
from cracklib.models import Segmenter
from cracklib.models.export import check_against_torch, describe_use
from cracklib.models.onnx_graph import open_session, to_graph
from cracklib.ops import DIRECTIONS, ScanInputs

SOURCES = Path(__file__).with_name("browser")
RUNTIME_VERSION = "1.31.1"
# As `npm view onnxruntime-web@VERSION dist.integrity` gives it.
RUNTIME_SHA512 = (
    "5GeH+bWQ+HxM10z7erGlsWqryrwMbSvm/1tkIsKTT48g0fI19VXVVC435t4t7VsPdSQeS7NmuZPXrQ73k82URw=="
)
LONGEST_SIDE = 1024  # a larger photo is shrunk, which keeps a phone's time and memory in bounds
# Odd at every level, so that the trace holds each padding and trimming that any size may need,
# and so large that no map has a side of 1, which torch would take for a constant.
TRACED_SIZE = (577, 1089)
CHECKED_SIZES = [(256, 256), (90, 203), (LONGEST_SIDE, 64)]
SCALE_CONSTANTS = (
    "FACTORS", "SHORTEST_SIDE", "SMOOTH_EXPONENT", "STEP", "SMALLEST_COPY", "WIDE", "HANDICAP",
)  # fmt: skip


class Runtime(NamedTuple):
    """The files of onnxruntime-web that the page needs."""

    library: bytes
    loader: bytes
    wasm: bytes


def fetch_runtime() -> Runtime:
    """Through npm, which keeps a copy: only the first build needs a network."""
    package = f"onnxruntime-web@{RUNTIME_VERSION}"
    if not (npm := shutil.which("npm")):
        raise CracklibError(f"The browser page needs npm, part of Node.js, to fetch {package}.")
    with tempfile.TemporaryDirectory() as folder:
        command = [npm, "pack", package, "--prefer-offline", "--ignore-scripts", "--loglevel=error"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise CracklibError(f"npm could not fetch {package}:\n{done.stderr.strip()}")
        archive = next(Path(folder).glob("*.tgz")).read_bytes()
    if _base64(hashlib.sha512(archive).digest()) != RUNTIME_SHA512:
        raise CracklibError(f"What npm gave for {package} does not have the pinned checksum.")
    names = ["ort.wasm.min.js", "ort-wasm-simd-threaded.mjs", "ort-wasm-simd-threaded.wasm"]
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        return Runtime(*(files.extractfile(f"package/dist/{name}").read() for name in names))


class WithScans(nn.Module):
    """Returns the logits, then what attention.js needs of each stage's first scan."""

    def __init__(self, model: Segmenter) -> None:
        super().__init__()
        self.model = model

    def output_names(self) -> list[str]:
        stages = range(1, len(self.model.stages) + 1)
        names = ("delta", "A", "B", "C", "order")
        return ["logits", *(f"{name} {stage}" for stage in stages for name in names)]

    def forward(self, images: Tensor) -> list[Tensor]:
        scans = []

        def keep(_: nn.Module, arguments: tuple[Tensor], inputs: ScanInputs) -> None:
            delta, B, C = (x[0].movedim(-1, 0) for x in (inputs.step_sizes(), inputs.B, inputs.C))
            delta = delta.unflatten(0, arguments[0].shape[2:])
            scans.extend([delta, inputs.A, B, C, inputs.order.int()])

        with ExitStack() as hooks:
            for stage in self.model.stages:
                first = next(layer for layer in stage.modules() if isinstance(layer, Selection))
                hooks.enter_context(first.register_forward_hook(keep))
            return [self.model(images), *scans]


def export_for_any_size(model: Segmenter) -> bytes:
    module, example = WithScans(model).eval(), torch.zeros(1, 3, *TRACED_SIZE)
    graph = to_graph(module, example, module.output_names(), describe_use(model), free_size=True)
    session = open_session(graph)
    for size in CHECKED_SIZES:
        check_against_torch(session, model, size)
    return graph


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _source(*names: str) -> str:
    return "\n".join((SOURCES / name).read_text(encoding="utf-8") for name in names)


def page_text(model: Segmenter, graph: bytes, runtime: Runtime) -> str:
    sample, _ = generate_crack(0, (512, 512))
    Image.fromarray(sample).save(jpeg := io.BytesIO(), "JPEG", quality=92)
    trace = Trace(model, sample)
    stages = range(1, len(model.stages) + 1)
    scripts = _source("scales.js", "attention.js", "worker.js")
    bundle = {
        "worker": f"{runtime.library.decode()}\n{scripts}",
        "loader": _base64(runtime.loader),
        "wasm": _base64(gzip.compress(runtime.wasm, compresslevel=6, mtime=0)),
        "model": _base64(gzip.compress(graph, compresslevel=6, mtime=0)),
        "sample": _base64(jpeg.getvalue()),
        "threshold": model.usage.threshold,
        "longestSide": LONGEST_SIDE,
        "scales": {name: getattr(scales, name) for name in SCALE_CONSTANTS},
        "strides": [trace.grid("scan inputs", stage).stride[0] for stage in stages],
        "directions": DIRECTIONS,
    }
    return Template(_source("page.html")).substitute(
        style=_source("page.css"),
        script=_source("page.js"),
        bundle=json.dumps(bundle).replace("<", r"\u003c"),  # or its text could end the element
        terms=html.escape(describe_use(model)["terms"]),
        version=RUNTIME_VERSION,
    )


def build_page(path: Path) -> None:
    runtime, model = fetch_runtime(), load_model()
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, page_text(model, export_for_any_size(model), runtime).encode())


if __name__ == "__main__":
    file = Path(sys.argv[1] if sys.argv[1:] else "build/try.html")
    try:
        build_page(file)
    except CracklibError as error:
        sys.exit(str(error))
    print(f"Open {file}")
