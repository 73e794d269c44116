"""Keeping a GPU busy. These networks are so small that it would mostly wait for Python."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import joblib
import torch
from torch import Tensor

LOADING_THREADS = 4  # few, since they share Python's lock with the training loop
WARM_UP_CALLS = 2  # these compile the kernels, which a recording cannot do


class ReadAhead:
    """`load(step)`, with the next steps' batches being cut on other threads meanwhile."""

    def __init__(self, load: Callable[[int], Sequence[Tensor]]) -> None:
        self._load, self._depth = load, min(LOADING_THREADS, joblib.cpu_count())
        self._threads = ThreadPoolExecutor(self._depth)
        self._coming: dict[int, Future[Sequence[Tensor]]] = {}

    def __call__(self, step: int) -> Sequence[Tensor]:
        self._coming = {
            each: self._coming.get(each) or self._threads.submit(self._load, each)
            for each in range(step, step + self._depth + 1)
        }
        return self._coming.pop(step).result()


class Replay:
    """Records a function's kernels as a CUDA graph, so that one launch replaces thousands.

    The inputs must keep their shapes, and the function may not read a value from the GPU. Its
    output, and whatever else it allocates, is overwritten by the next call.
    """

    def __init__(self, function: Callable[..., Tensor]) -> None:
        self._function, self._calls = function, 0
        self._graph, self._stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()

    def __call__(self, *inputs: Tensor) -> Tensor:
        self._calls += 1
        if self._calls <= WARM_UP_CALLS:
            return self._function(*inputs)
        if self._calls == WARM_UP_CALLS + 1:
            self._inputs = [x.clone() for x in inputs]
            # "thread_local" leaves the program's other threads free to use the GPU meanwhile.
            with torch.cuda.graph(self._graph, None, self._stream, "thread_local"):
                self._output = self._function(*self._inputs)
        for recorded, x in zip(self._inputs, inputs, strict=True):
            recorded.copy_(x)
        self._graph.replay()
        return self._output
