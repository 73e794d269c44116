"""Keeping a GPU busy. These networks are so small that it would mostly wait for Python."""

import gc
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import count

import joblib
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from cracklib.data import Batches
from cracklib.errors import CracklibError

MOST_LOADERS = 8  # each process keeps its own decoded pictures, up to 1 GB of them
WARM_UP_CALLS = 2  # these compile the kernels, which a recording cannot do


def loading_processes(device: torch.device) -> int:
    """A CPU needs its cores for training. Only on Linux can a notebook start processes safely."""
    if device.type != "cuda" or sys.platform != "linux":
        return 0
    return min(joblib.cpu_count() - 1, MOST_LOADERS)


class _Steps(Dataset):
    def __init__(self, batches: Batches, rank: int, world: int) -> None:
        self.batches, self.share = batches, (rank, world)

    def __getitem__(self, step: int) -> Sequence[Tensor] | CracklibError:
        try:
            is_mixed_in = torch.tensor(self.batches.sources_of(step, *self.share)) > 0
            return *self.batches.batch(step, *self.share), is_mixed_in
        except CracklibError as error:  # a DataLoader would bury its words in a traceback
            return error


class Loader:
    """A step → its images, its masks, and which crops come from the datasets in `mix`.

    Other processes cut the next steps' batches meanwhile. The last batch is kept, so runs that
    take their steps together can share one loader.
    """

    def __init__(self, batches: Batches, processes: int, rank: int = 0, world: int = 1) -> None:
        self._steps, self._processes = _Steps(batches, rank, world), processes
        self._step: int | None = None

    def __call__(self, step: int) -> Sequence[Tensor]:
        if step != self._step:
            if step - 1 != self._step:
                self._coming = self._read_from(step)
            self._step = None  # until the batch has arrived
            self._batch = next(self._coming)
            self._step = step
        if isinstance(self._batch, CracklibError):
            raise self._batch
        return self._batch

    def _read_from(self, step: int) -> Iterator[Sequence[Tensor] | CracklibError]:
        if not self._processes:
            return map(self._steps.__getitem__, count(step))
        gc.collect()  # a forked process fails if it has to free what an earlier run left on a GPU
        loader = DataLoader(
            self._steps, batch_size=None, sampler=count(step), num_workers=self._processes,
            multiprocessing_context="fork", worker_init_fn=_ignore_interrupts,
            pin_memory=torch.cuda.is_available(), generator=torch.Generator(),
        )  # fmt: skip
        return iter(loader)


def _ignore_interrupts(_: int) -> None:
    """Ctrl-C reaches every process, but the training loop must first finish its step."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


class Replay:
    """Records a function's kernels as a CUDA graph, so that one launch replaces thousands.

    Call it on a CUDA stream other than the default one. The inputs must keep their shapes, and the
    function may not read a value from the GPU. Its output, and whatever else it allocates, is
    overwritten by the next call.
    """

    def __init__(self, function: Callable[..., Tensor]) -> None:
        self._function, self._calls = function, 0
        self._graph = torch.cuda.CUDAGraph()

    def __call__(self, *inputs: Tensor) -> Tensor:
        self._calls += 1
        if self._calls <= WARM_UP_CALLS:
            return self._function(*inputs)
        if self._calls == WARM_UP_CALLS + 1:
            self._inputs = [x.clone() for x in inputs]
            # "thread_local" leaves the program's other threads free to use the GPU meanwhile.
            with torch.cuda.graph(self._graph, None, torch.cuda.current_stream(), "thread_local"):
                self._output = self._function(*self._inputs)
        for recorded, x in zip(self._inputs, inputs, strict=True):
            recorded.copy_(x)
        self._graph.replay()
        return self._output
