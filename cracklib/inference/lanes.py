"""Two passes of a network at once, each on half of torch's threads.

These networks are hundreds of small operations, which threads share badly: two threads on one
pass are about 1.4 times as fast as one. Each further pass would add its own memory, so two it is.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import torch

from cracklib.models import OwnNetwork, Segmenter
from cracklib.ops.scan.backends import choose_backend, use_backend

LANES = 2
THREAD_NAME = "cracklib-lane"
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]


def _can_be_shared(model: Segmenter) -> bool:
    """A user's network may keep state, and a half-precision one swaps its weights as it runs."""
    weight = next(model.parameters())
    is_plain = weight.is_cpu and weight.dtype == torch.float32
    return is_plain and not isinstance(model, OwnNetwork) and not torch.is_autocast_enabled("cpu")


@contextmanager
def two_lanes(model: Segmenter, wanted: bool = True) -> Iterator[Map]:
    """Gives a `map` for work that runs `model`. It keeps the order, and reads one item ahead."""
    threads = torch.get_num_threads()
    is_in_lane = threading.current_thread().name.startswith(THREAD_NAME)
    if is_in_lane or not (wanted and threads >= LANES and _can_be_shared(model)):
        yield map
        return
    backend = choose_backend(torch.device("cpu"), training=False)  # new threads would not know it
    pool = ThreadPoolExecutor(LANES, THREAD_NAME)

    def map_in_lanes(work: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        begun: deque[Future[Any]] = deque()
        for item in items:
            begun.append(pool.submit(use_backend(backend)(work), item))
            if len(begun) > LANES:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()

    torch.set_num_threads(threads // LANES)  # a new thread starts with the latest setting
    try:
        yield map_in_lanes
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        torch.set_num_threads(threads)
        pool.shutdown()  # this waits for the passes under way, and may itself be interrupted
