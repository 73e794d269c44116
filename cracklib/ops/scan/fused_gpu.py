"""The fused GPU scan: divides the work among the Triton kernels and ties them into autograd."""

from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from cracklib.ops.scan import triton_kernels as kernels
from cracklib.ops.scan.inputs import ScanInputs

TILE_CELLS = 512  # sixteen states a thread; with 32, the backward pass runs out of registers
BACKWARD_REGISTERS = 168  # the most with which twelve warps share a multiprocessor
WIDEST_TILE = 64
SHORTEST_CHUNK = 32
CHAIN_BLOCK = 32
# Warps for each multiprocessor. Cutting sequences costs a second walk, so it starts only below
# the first figure; then it makes enough segments that the last wave of them hardly counts.
ENOUGH_WARPS, WANTED_WARPS = 8, 32


class Plan(NamedTuple):
    tile_n: int
    tile_d: int
    blocks: int  # tiles side by side in one group
    tiles: int
    chunk: int  # steps between checkpoints
    span: int  # steps in a segment: whole chunks
    segments: int


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


def plan_scan(b: int, g: int, d: int, n: int, length: int, multiprocessors: int) -> Plan:
    """How to cut a scan into programs."""
    tile_n = _power_of_two(n)
    tile_d = min(_power_of_two(d), WIDEST_TILE, max(1, TILE_CELLS // tile_n))
    blocks = -(-d // tile_d)
    tiles = b * g * blocks
    chunk = max(SHORTEST_CHUNK, 2 * tile_n)  # so checkpoints take half the room of y
    is_enough = tiles >= ENOUGH_WARPS * multiprocessors
    wanted = 1 if is_enough else WANTED_WARPS * multiprocessors // tiles
    span = -(-length // (wanted * chunk)) * chunk
    return Plan(tile_n, tile_d, blocks, tiles, chunk, span, -(-length // span))


@cache
def _multiprocessors(device: torch.device) -> int:
    """On a CPU the kernels run in Triton's interpreter, one program at a time."""
    is_gpu = device.type == "cuda"
    return torch.cuda.get_device_properties(device).multi_processor_count if is_gpu else 1


def _strided(*sequences: Tensor) -> list[tuple[Any, ...]]:
    return [(x, *x.stride()) for x in sequences]


def _new_sequence(like: Tensor) -> Tensor:
    """An empty (b, g, d, l) whose memory is a channels-last feature map."""
    _, g, d, length = like.shape
    return like.new_empty_strided(like.shape, (length * g * d, d, 1, g * d))


def _walk(kernel: Any, plan: Plan, inputs: ScanInputs, *arguments: Any, **options: Any) -> None:
    """Launch one warp for each tile and segment."""
    _, groups, channels, length = inputs.u.shape
    kernel[plan.tiles, plan.segments](
        *arguments, inputs.A, inputs.delta_bias, inputs.order, groups, channels, length, plan.span,
        inputs.A.shape[2], plan.tile_n, plan.tile_d, inputs.delta_softplus,
        num_warps=1, num_stages=1, enable_fp_fusion=True, **options,
    )  # fmt: skip


def _segment_ends(
    plan: Plan, inputs: ScanInputs, x: Tensor, weights: Tensor, reverse: bool
) -> Tensor | None:
    if plan.segments == 1:
        return None
    cells = plan.tile_n * plan.tile_d
    decays, ends = x.new_empty(2, plan.tiles, plan.segments, cells)
    sequences = _strided(x, inputs.delta, weights)
    _walk(kernels.summarise, plan, inputs, *sequences, decays, ends, reverse)
    rows, columns = (min(_power_of_two(size), CHAIN_BLOCK) for size in (plan.segments, cells))
    kernels.chain[plan.tiles, cells // columns](
        decays, ends, plan.segments, cells, rows, columns, enable_fp_fusion=True
    )
    return ends


class _FusedScan(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, keep_checkpoints: bool, *fields: Any) -> tuple[Tensor, Tensor]:
        inputs = ScanInputs(*fields)
        u, delta, A, B, C, D, *_ = inputs
        b, g, d, length = u.shape
        plan = plan_scan(b, g, d, A.shape[2], length, _multiprocessors(u.device))
        y, last_state, checkpoints = _new_sequence(u), u.new_empty(b, *A.shape), None
        if keep_checkpoints:
            chunks = -(-length // plan.chunk)
            checkpoints = u.new_empty(plan.tiles, chunks, plan.tile_d, plan.tile_n)
        with torch.cuda.device_of(u):
            ends = _segment_ends(plan, inputs, u, B, reverse=False)
            _walk(
                kernels.forward, plan, inputs, *_strided(u, delta, B, C), D, ends,
                *_strided(y), last_state, checkpoints, plan.chunk,
            )  # fmt: skip

        ctx.save_for_backward(*inputs.tensors, inputs.order, checkpoints)
        ctx.plan, ctx.use_softplus = plan, inputs.delta_softplus
        ctx.mark_non_differentiable(last_state)
        return y, last_state

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_y: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        u, delta, A, B, C, D, bias, order, checkpoints = ctx.saved_tensors
        inputs, plan = ScanInputs(u, delta, A, B, C, D, bias, ctx.use_softplus, order), ctx.plan
        b, g, n, length = B.shape
        grad_u, grad_delta = _new_sequence(u), _new_sequence(u)
        # Tiles add to one gradient in whatever order they finish, unless each has its own copy.
        copies = plan.blocks if torch.are_deterministic_algorithms_enabled() else 1
        grad_BC = u.new_zeros(copies, 2, b, length, g, n).movedim(3, 5)
        grad_parameters = u.new_empty(b * plan.segments, *D.shape, n + 2)
        with torch.cuda.device_of(u):
            ends = _segment_ends(plan, inputs, grad_y, C, reverse=True)
            _walk(
                kernels.backward, plan, inputs, *_strided(u, delta, B, C), D, *_strided(grad_y),
                ends, checkpoints, plan.chunk, *_strided(grad_u, grad_delta, *grad_BC[0]),
                grad_BC.stride(0) if copies > 1 else 0, grad_parameters, maxnreg=BACKWARD_REGISTERS,
            )  # fmt: skip
        grad_B, grad_C = grad_BC.sum(0) if copies > 1 else grad_BC[0]
        total = grad_parameters.sum(0)
        grad_A, grad_D, grad_bias = total[..., :n], total[..., n], total[..., n + 1]
        return None, grad_u, grad_delta, grad_A, grad_B, grad_C, grad_D, grad_bias, None, None


def scan(inputs: ScanInputs) -> tuple[Tensor, Tensor]:
    u, delta, A, B, C, D, bias, use_softplus, order = inputs
    training = torch.is_grad_enabled() and any(x.requires_grad for x in inputs.tensors)
    order = None if order is None else order.contiguous()
    A, D, bias = A.contiguous(), D.contiguous(), bias.contiguous()
    return _FusedScan.apply(training, u, delta, A, B, C, D, bias, use_softplus, order)
