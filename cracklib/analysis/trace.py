"""One forward pass, with every named intermediate kept for questions."""

import re
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from cracklib import blocks
from cracklib.analysis.grid import Grid, Point
from cracklib.analysis.scans import HiddenAttention, RecordedScan
from cracklib.blocks.degconv import join_views
from cracklib.data import PictureSource, read_picture
from cracklib.errors import CracklibError, unknown
from cracklib.inference import evaluating, to_batch
from cracklib.ops import ScanInputs

# Name: the kind of block, and a pattern for the submodule of it that puts the result out.
INTERMEDIATES: dict[str, tuple[type[nn.Module], str]] = {
    "scan inputs": (blocks.Selection, ""),
    "scan output": (blocks.SS2D, "scan"),
    "split delta": (blocks.TransMixer, "delta"),
    "global channels": (blocks.TransMixer, "split"),
    "local gate": (blocks.LocalRefinement, "gate"),
    "queries": (blocks.SelfAttention, "queries"),
    "keys": (blocks.SelfAttention, "keys"),
    "wavelet bands": (blocks.WaveletBranch, r"bands\.\d+"),
    "horizontal offsets": (blocks.SnakeConv, "offsets"),
    "vertical offsets": (blocks.SnakeConv, "offsets"),
    "spa gate": (blocks.SPA, "gate"),
    "angles": (blocks.DEGConv, r"embedding\.angles"),
    "orientation histograms": (blocks.DEGConv, r"embedding\.histogram"),
    "degconv gate": (blocks.DEGConv, "gate"),
    "srf finest": (blocks.SRF, r"narrow\.0"),
    "srf map": (blocks.SRF, "attention"),
    "before srf": (blocks.SRF, "before"),
    "after srf": (blocks.SRF, "after"),
}
_STAGE_IN_PATH = re.compile(r"\b(?:stages|skips|degconvs|bands)\.(\d+)")


class _Record(NamedTuple):
    value: Any
    path: str
    owner: Any
    size: tuple[int, ...]  # of the feature map that the block works on


class Trace:
    """Runs `model` once on the whole picture. Stages and blocks are numbered from 1."""

    def __init__(self, model: nn.Module, image: PictureSource) -> None:
        self.image = read_picture(image)
        self._records: dict[str, list[_Record]] = defaultdict(list)
        self._sizes: dict[nn.Module, tuple[int, ...]] = {}
        with ExitStack() as hooks, evaluating(model):
            for prefix, owner in model.named_modules():
                for name, (kind, pattern) in INTERMEDIATES.items():
                    other_axis = "offsets" in name and str(getattr(owner, "axis", "")) not in name
                    if not isinstance(owner, kind) or other_axis:
                        continue
                    hooks.enter_context(owner.register_forward_pre_hook(self._note_size))
                    for path, module in owner.named_modules():
                        if re.fullmatch(pattern, path):
                            keep = partial(self._keep, name, f"{prefix}.{path}", owner)
                            hooks.enter_context(module.register_forward_hook(keep))
            model(to_batch(model, self.image))

    def _note_size(self, owner: nn.Module, arguments: tuple[Any, ...]) -> None:
        # These two span the stages, so their input says nothing of a result's size.
        if arguments and not isinstance(owner, blocks.WaveletBranch | blocks.SRF):
            self._sizes[owner] = tuple(arguments[0].shape[2:])

    def _keep(self, name: str, path: str, owner: nn.Module, _: Any, __: Any, value: Any) -> None:
        size = self._sizes.get(owner) or tuple(value.shape[2:])
        if isinstance(value, ScanInputs):
            order = None if value.order is None else value.order.cpu()
            tensors = (x.detach().float().cpu() for x in value.tensors)
            value = value.with_tensors(*tensors)._replace(order=order)
        else:
            if isinstance(owner, blocks.DEGConv):  # histograms have cells, and nothing to trim
                whole = tuple(owner.views * side for side in value.shape[2:])
                value = join_views(value, owner.views, whole if "histogram" in name else size)
            if name == "scan output":
                value = value.unflatten(-1, size)
            if name == "split delta" and value.shape[2:] != size:  # Δ was only sampled
                value = Grid(size, value.shape[2:]).to_picture(value)
            value = value[0].cpu().to(torch.float32 if value.is_floating_point() else value.dtype)
        self._records[name].append(_Record(value, path, owner, size))

    @property
    def names(self) -> list[str]:
        """The intermediates that this model has."""
        return [name for name in INTERMEDIATES if name in self._records]

    def _by_place(self, name: str) -> dict[tuple[int, int], _Record]:
        if name in INTERMEDIATES and name not in self._records:
            raise CracklibError(
                f"This model has no {name!r}, which a {INTERMEDIATES[name][0].__name__} block "
                f"gives. It has: {', '.join(self.names) or 'no named intermediates'}."
            )
        if name not in self._records:
            raise unknown("intermediate", name, self.names)
        # Our models name their stages. In any other, each smaller feature map starts one.
        sizes = sorted({record.size for record in self._records[name]}, reverse=True)
        places: dict[tuple[int, int], _Record] = {}
        for record in self._records[name]:
            named = _STAGE_IN_PATH.search(record.path)
            stage = 1 + (int(named[1]) if named else sizes.index(record.size))
            blocks_so_far = [earlier for earlier, _ in places].count(stage)
            places[stage, blocks_so_far + 1] = record
        return places

    def places(self, name: str = "scan inputs") -> list[tuple[int, int]]:
        """Every (stage, block) that has this intermediate."""
        return sorted(self._by_place(name))

    def _find(self, name: str, stage: int, block: int) -> _Record:
        places = self._by_place(name)
        if stage not in (stages := sorted({stage for stage, _ in places})):
            raise CracklibError(f"{name!r} exists in stages {stages}, not in stage {stage!r}.")
        if (stage, block) not in places:
            valid = [number for at, number in places if at == stage]
            raise CracklibError(f"Stage {stage} has {name!r} in blocks {valid}, not {block!r}.")
        return places[stage, block]

    def get(self, name: str, stage: int = 1, block: int = 1) -> Tensor:
        """An intermediate without its batch axis; see docs/analysis.md for the shapes."""
        return self._find(name, stage, block).value

    def grid(self, name: str, stage: int = 1, block: int = 1) -> Grid:
        """How the tokens of an intermediate's block lie on the picture."""
        return Grid(self.image.shape[:2], self._find(name, stage, block).size)

    def scan(self, stage: int = 1, block: int = 1) -> RecordedScan:
        record = self._find("scan inputs", stage, block)
        return RecordedScan(record.value, self.grid("scan inputs", stage, block))

    def self_attention(self, query: Point, stage: int = 1, block: int = 1) -> Tensor:
        """The softmax weights of the pixel (y, x) on every key, (heads, key rows, key columns)."""
        queries, keys = self._find("queries", stage, block), self.get("keys", stage, block)
        row, column = self.grid("queries", stage, block).token(query)
        q = queries.value[:, row, column].view(queries.owner.heads, 1, -1)
        scores = q @ keys.reshape(len(q), q.shape[2], -1) / q.shape[2] ** 0.5
        return scores.softmax(-1).view(-1, *keys.shape[1:])


def hidden_attention(
    model: nn.Module, image: PictureSource, query: Point, stage: int = 1, block: int = 1
) -> HiddenAttention:
    """What the pixel `query` = (y, x) attends to. For many queries, keep one `Trace`."""
    return Trace(model, image).scan(stage, block).attention(query)
