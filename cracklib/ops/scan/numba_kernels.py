"""The fused scan's two compiled loops.

A vector holds sixteen channels (a block). One task is one picture, one group and up to
BLOCKS_PER_TASK blocks, so no two threads write the same number and the result does not depend on
how many threads there are. Layouts:

    sequences        (b, g, l, d) and (b, g, l, n), the last axis dense
    rates            (g, blocks, n, LANES), A · log₂e
    states           (b, g, blocks, n, LANES)
    checkpoints      (b, g, blocks, chunks, n, LANES), the state before each chunk of steps
"""

import numpy as np
from numba import boolean, float32, int64, njit, void
from numpy.typing import NDArray

from cracklib.ops.scan.simd import (
    LANES,
    LN_2,
    LOG2_E,
    broadcast,
    exp2,
    load,
    prefetch,
    softplus,
    store,
    sum_lanes,
)

CHUNK = 32  # the backward pass recomputes this many states at a time, inside the cache
BLOCKS_PER_TASK = 4

Array = NDArray[np.float32]
_sequence = float32[:, :, :, :]
_dense = {
    rank: float32[(slice(None),) * (rank - 1) + (slice(None, None, 1),)] for rank in range(2, 7)
}
_shared = (int64, int64, *[_sequence] * 4, _dense[4], _dense[2], _dense[2], boolean, int64[:, ::1])


@njit
def _aligned_zeros(count: int) -> Array:
    """Vectors that straddle two cache lines load at half the speed."""
    memory = np.zeros(count + LANES, np.float32)
    offset = -np.int64(memory.ctypes.data) % 64 // 4
    return memory[offset : offset + count]


@njit
def _locate(task: int, groups: int, blocks: int) -> tuple[int, int, int, int, int]:
    """A task's picture, group, part, and the range of its blocks."""
    parts = -(-blocks // BLOCKS_PER_TASK)
    part = task % parts
    first = part * BLOCKS_PER_TASK
    return (
        task // parts // groups,
        task // parts % groups,
        part,
        first,
        min(first + BLOCKS_PER_TASK, blocks),
    )


@njit(void(*_shared, _sequence, _dense[5], _dense[6]), nogil=True, cache=True)
def forward(
    first_task: int, stop_task: int,
    u: Array, delta: Array, B: Array, C: Array, rates: Array, D: Array, bias: Array,
    use_softplus: bool, order: NDArray[np.int64],
    y: Array, states: Array, checkpoints: Array,
) -> None:  # fmt: skip
    groups, blocks, size, _ = rates.shape
    length = order.shape[1]
    step_sizes = _aligned_zeros(CHUNK * LANES).reshape((CHUNK, LANES))
    for task in range(first_task, stop_task):
        b, g, _, first_block, stop_block = _locate(task, groups, blocks)
        for start in range(0, length, CHUNK):
            steps = min(CHUNK, length - start)
            for block in range(first_block, stop_block):
                d = block * LANES
                if checkpoints.shape[3]:
                    for n in range(size):
                        h = load(states, (b, g, block, n, 0))
                        store(checkpoints, (b, g, block, start // CHUNK, n, 0), h)
                # In a loop of their own, the softplus's long chains overlap each other.
                for i in range(steps):
                    raw = load(delta, (b, g, order[g, start + i], d)) + load(bias, (g, d))
                    store(step_sizes, (i, 0), softplus(raw) if use_softplus else raw)
                for i in range(steps):
                    # A column scan jumps a row at each step, which no hardware prefetcher follows.
                    token, ahead = order[g, start + i], order[g, min(start + i + CHUNK, length - 1)]
                    prefetch(u, (b, g, ahead, d))
                    prefetch(delta, (b, g, ahead, d))
                    prefetch(y, (b, g, ahead, d))
                    prefetch(B, (b, g, ahead, 0))
                    prefetch(C, (b, g, ahead, 0))
                    step, x = load(step_sizes, (i, 0)), load(u, (b, g, token, d))
                    drive, out = step * x, load(D, (g, d)) * x
                    for n in range(size):
                        decay = exp2(step * load(rates, (g, block, n, 0)))
                        h = decay * load(states, (b, g, block, n, 0))
                        h += drive * broadcast(B, (b, g, token, n))
                        store(states, (b, g, block, n, 0), h)
                        out += h * broadcast(C, (b, g, token, n))
                    store(y, (b, g, token, d), out)


@njit(
    void(*_shared, _dense[6], *[_sequence] * 3, _dense[6], _dense[5], _dense[4], _dense[5]),
    nogil=True,
    cache=True,
)
def backward(
    first_task: int, stop_task: int,
    u: Array, delta: Array, B: Array, C: Array, rates: Array, D: Array, bias: Array,
    use_softplus: bool, order: NDArray[np.int64],
    checkpoints: Array, grad_y: Array, grad_u: Array, grad_delta: Array,
    grad_BC: Array,  # (parts, 2, b, l, g, n), to be summed over the parts
    grad_A: Array,  # like states, to be summed over the batch
    grad_D_bias: Array,  # (2, b, g, d), likewise
    grad_states: Array,  # like states; zero on entry
) -> None:  # fmt: skip
    groups, blocks, size, _ = rates.shape
    length = order.shape[1]
    shape = (CHUNK + 1, size + 1, 4, LANES)  # one chunk of one block
    scratch = _aligned_zeros(shape[0] * shape[1] * 4 * LANES).reshape(shape)
    STATE, DECAY, SUM_B, SUM_C = 0, 1, 2, 3  # in the rows n < size
    STEP, INPUT, SLOPE = 0, 1, 2  # in the last row

    for task in range(first_task, stop_task):
        b, g, part, first_block, stop_block = _locate(task, groups, blocks)
        for chunk in range(checkpoints.shape[3] - 1, -1, -1):
            start = chunk * CHUNK
            steps = min(CHUNK, length - start)
            for block in range(first_block, stop_block):
                d = block * LANES

                # Replay the forward pass from the checkpoint.
                for n in range(size):
                    store(scratch, (0, n, STATE, 0), load(checkpoints, (b, g, block, chunk, n, 0)))
                for i in range(steps):
                    raw = load(delta, (b, g, order[g, start + i], d)) + load(bias, (g, d))
                    step = softplus(raw) if use_softplus else raw
                    store(scratch, (i, size, STEP, 0), step)
                    # The softplus's slope is exp(raw - step), which is also 1 when there is none.
                    store(scratch, (i, size, SLOPE, 0), exp2((raw - step) * LOG2_E))
                for i in range(steps):
                    token, ahead = order[g, start + i], order[g, max(start + i - CHUNK, 0)]
                    prefetch(u, (b, g, ahead, d))
                    prefetch(delta, (b, g, ahead, d))
                    prefetch(B, (b, g, ahead, 0))
                    prefetch(C, (b, g, token, 0))
                    prefetch(grad_y, (b, g, token, d))
                    prefetch(grad_u, (b, g, token, d))
                    prefetch(grad_delta, (b, g, token, d))
                    step, x = load(scratch, (i, size, STEP, 0)), load(u, (b, g, token, d))
                    store(scratch, (i, size, INPUT, 0), x)
                    drive = step * x
                    for n in range(size):
                        decay = exp2(step * load(rates, (g, block, n, 0)))
                        h = decay * load(scratch, (i, n, STATE, 0))
                        h += drive * broadcast(B, (b, g, token, n))
                        store(scratch, (i, n, DECAY, 0), decay)
                        store(scratch, (i + 1, n, STATE, 0), h)

                # Walk back through it.
                sum_D = sum_bias = load(D, (g, d)) * 0
                for i in range(steps - 1, -1, -1):
                    token = order[g, start + i]
                    step, x = load(scratch, (i, size, STEP, 0)), load(scratch, (i, size, INPUT, 0))
                    dy, drive = load(grad_y, (b, g, token, d)), step * x
                    d_drive = d_exponent = x * 0
                    for n in range(size):
                        here = (b, g, block, n, 0)
                        dh = load(grad_states, here) + dy * broadcast(C, (b, g, token, n))
                        d_drive += dh * broadcast(B, (b, g, token, n))
                        dB, dC = dh * drive, dy * load(scratch, (i + 1, n, STATE, 0))
                        if block > first_block:
                            dB += load(scratch, (i, n, SUM_B, 0))
                            dC += load(scratch, (i, n, SUM_C, 0))
                        store(scratch, (i, n, SUM_B, 0), dB)
                        store(scratch, (i, n, SUM_C, 0), dC)
                        dh = dh * load(scratch, (i, n, DECAY, 0))
                        store(grad_states, here, dh)
                        through_decay = dh * load(scratch, (i, n, STATE, 0))
                        store(grad_A, here, load(grad_A, here) + through_decay * step)
                        d_exponent += through_decay * load(rates, (g, block, n, 0))
                    d_raw = (d_drive * x + d_exponent * LN_2) * load(scratch, (i, size, SLOPE, 0))
                    store(grad_delta, (b, g, token, d), d_raw)
                    store(grad_u, (b, g, token, d), d_drive * step + dy * load(D, (g, d)))
                    sum_D += dy * x
                    sum_bias += d_raw
                store(grad_D_bias, (0, b, g, d), load(grad_D_bias, (0, b, g, d)) + sum_D)
                store(grad_D_bias, (1, b, g, d), load(grad_D_bias, (1, b, g, d)) + sum_bias)

            # Summing across lanes is slow, so it waits until all the task's blocks are added up.
            for i in range(steps):
                token = order[g, start + i]
                for n in range(size):
                    grad_BC[part, 0, b, token, g, n] = sum_lanes(load(scratch, (i, n, SUM_B, 0)))
                    grad_BC[part, 1, b, token, g, n] = sum_lanes(load(scratch, (i, n, SUM_C, 0)))
