"""The fused GPU scan's four kernels.

A program is one warp. It keeps a tile of states (n, d) in registers and walks one segment of one
sequence, token by token. When there are too few tiles to fill the card, sequences are cut into
several segments: `summarise` finds what each one does to a state, `chain` turns that into the
state each one ends with, and then `forward` or `backward` runs them all at once.

A `tl.tuple` is a sequence (b, g, d or n, l): a pointer and its four strides. Every loop asks for
the next token before it works on the current one, so that arithmetic hides the wait for memory.
"""

import triton
import triton.language as tl
from triton.language import constexpr, tensor

LOG2_E, LN_2 = constexpr(1.4426950408889634), constexpr(0.6931471805599453)
_SIZES = ["groups", "length", "span"]  # no new compilation when these change


@triton.jit
def _locate(
    groups: tensor, channels: tensor, SIZE: constexpr, TILE_N: constexpr, TILE_D: constexpr
) -> tuple:
    """This program's tile, picture and group, and its d and n with the masks of their padding."""
    tile = tl.program_id(0).to(tl.int64)  # so that every offset made from it has 64 bits
    blocks = tl.cdiv(channels, TILE_D)
    d, n = tile % blocks * TILE_D + tl.arange(0, TILE_D), tl.arange(0, TILE_N).to(tl.int64)
    return tile, tile // blocks // groups, tile // blocks % groups, d, d < channels, n, n < SIZE


@triton.jit
def _tile_at(tiles: tensor, index: tensor, TILE_N: constexpr, TILE_D: constexpr) -> tensor:
    cells = tl.arange(0, TILE_N)[:, None] + tl.arange(0, TILE_D)[None, :] * TILE_N
    return tiles + index * (TILE_N * TILE_D) + cells


@triton.jit
def _entering(ends: tensor, tile: tensor, TILE_N: constexpr, TILE_D: constexpr) -> tensor:
    """What the previous segment ends with."""
    h = tl.zeros((TILE_N, TILE_D), tl.float32)
    if ends is not None:
        segment = tl.program_id(1)
        if segment > 0:
            h = tl.load(_tile_at(ends, tile * tl.num_programs(1) + segment - 1, TILE_N, TILE_D))
    return h


@triton.jit
def _token(order: tensor, g: tensor, t: tensor, length: tensor) -> tensor:
    """The token of step t. Reading ahead passes both ends of the sequence, hence the clamp."""
    t = tl.minimum(tl.maximum(t, 0), length - 1).to(tl.int64)
    if order is not None:
        t = tl.load(order + g * length + t)
    return t


@triton.jit
def _at(x: tl.tuple, rows: tl.tuple, token: tensor) -> tensor:
    """`rows` is (b, g, d or n, its mask)."""
    return x[0] + rows[0] * x[1] + rows[1] * x[2] + rows[2] * x[3] + token * x[4]


@triton.jit
def _read(x: tl.tuple, rows: tl.tuple, token: tensor) -> tensor:
    return tl.load(_at(x, rows, token), rows[3], 0.0)


@triton.jit
def _step_size(raw: tensor, SOFTPLUS: constexpr) -> tensor:
    """The softplus is max(x, 0) + log(1 + e) with e = exp(-|x|).

    The series, 2·atanh(e / (2 + e)), keeps the digits of a small Δ that 1 + e would round away.
    """
    if SOFTPLUS:
        e = tl.exp2(-tl.abs(raw) * LOG2_E)
        s = e / (2 + e)
        q = s * s
        tail = 2 / 7 + q * (2 / 9 + q * (2 / 11 + q * (2 / 13)))
        raw = tl.maximum(raw, 0.0) + s * (2 + q * (2 / 3 + q * (2 / 5 + q * tail)))
    return raw


@triton.jit(do_not_specialize=_SIZES)
def summarise(
    x: tl.tuple, delta: tl.tuple, weights: tl.tuple, decays: tensor, ends: tensor,
    REVERSE: constexpr,
    A: tensor, bias: tensor, order: tensor,
    groups: tensor, channels: tensor, length: tensor, span: tensor,
    SIZE: constexpr, TILE_N: constexpr, TILE_D: constexpr, SOFTPLUS: constexpr,
) -> None:  # fmt: skip
    """A whole segment as one step h ← decay·h + end, for x = u and weights = B.

    In REVERSE, the same for the states' gradient, with x = dy and weights = C. Segments are then
    counted from the last one.
    """
    tile, b, g, d, is_d, n, is_n = _locate(groups, channels, SIZE, TILE_N, TILE_D)
    by_d, by_n, channel = (b, g, d, is_d), (b, g, n, is_n), g * channels + d
    valid = is_n[:, None] & is_d[None, :]
    rates = tl.load(A + channel[None, :] * SIZE + n[:, None], valid, 0.0) * LOG2_E
    shift = tl.load(bias + channel, is_d, 0.0)
    segment, segments = tl.program_id(1), tl.num_programs(1)
    first = (segments - 1 - segment if REVERSE else segment) * span
    steps = tl.minimum(span, length - first)
    if REVERSE:
        first += steps - 1

    h, elapsed = tl.zeros_like(rates), tl.zeros_like(shift)
    token = _token(order, g, first, length)
    ahead = _read(x, by_d, token), _read(delta, by_d, token), _read(weights, by_n, token)
    for i in range(1, steps + 1):
        x_t, delta_t, weights_t = ahead
        token = _token(order, g, first - i if REVERSE else first + i, length)
        ahead = _read(x, by_d, token), _read(delta, by_d, token), _read(weights, by_n, token)

        step = _step_size(delta_t + shift, SOFTPLUS)
        decay = tl.exp2(rates * step[None, :])
        if REVERSE:
            h = decay * (h + weights_t[:, None] * x_t[None, :])
        else:
            h = decay * h + weights_t[:, None] * (step * x_t)[None, :]
        elapsed += step
    index = tile * segments + segment
    tl.store(_tile_at(decays, index, TILE_N, TILE_D), tl.exp2(rates * elapsed[None, :]))
    tl.store(_tile_at(ends, index, TILE_N, TILE_D), h)


@triton.jit
def _compose(decay_1: tensor, end_1: tensor, decay_2: tensor, end_2: tensor) -> tuple:
    return decay_1 * decay_2, decay_2 * end_1 + end_2


@triton.jit(do_not_specialize=["segments"])
def chain(
    decays: tensor, ends: tensor, segments: tensor,
    CELLS: constexpr, ROWS: constexpr, COLUMNS: constexpr,
) -> None:  # fmt: skip
    """Add to each end (tile, segment, cell) what is left of the earlier segments' ends."""
    rows = tl.arange(0, ROWS)[:, None]
    cells = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    cells += tl.program_id(0).to(tl.int64) * segments * CELLS
    h = tl.zeros((1, COLUMNS), tl.float32)
    for first in range(0, segments, ROWS):
        at, valid = cells + (first + rows) * CELLS, first + rows < segments
        steps = tl.load(decays + at, valid, 1.0), tl.load(ends + at, valid, 0.0)
        decay, end = tl.associative_scan(steps, 0, _compose)
        end += decay * h
        tl.store(ends + at, end, valid)
        h = tl.sum(tl.where(rows == ROWS - 1, end, 0.0), 0, keep_dims=True)


@triton.jit(do_not_specialize=_SIZES)
def forward(
    u: tl.tuple, delta: tl.tuple, B: tl.tuple, C: tl.tuple, D: tensor, ends: tensor,
    y: tl.tuple, last_state: tensor, checkpoints: tensor, CHUNK: constexpr,
    A: tensor, bias: tensor, order: tensor,
    groups: tensor, channels: tensor, length: tensor, span: tensor,
    SIZE: constexpr, TILE_N: constexpr, TILE_D: constexpr, SOFTPLUS: constexpr,
) -> None:  # fmt: skip
    """Write y and the last state, and the state before every CHUNK steps if there is a place."""
    tile, b, g, d, is_d, n, is_n = _locate(groups, channels, SIZE, TILE_N, TILE_D)
    by_d, by_n, channel = (b, g, d, is_d), (b, g, n, is_n), g * channels + d
    cells, valid = channel[None, :] * SIZE + n[:, None], is_n[:, None] & is_d[None, :]
    rates = tl.load(A + cells, valid, 0.0) * LOG2_E
    shift, skip = tl.load(bias + channel, is_d, 0.0), tl.load(D + channel, is_d, 0.0)
    first = tl.program_id(1) * span
    stop = tl.minimum(first + span, length)

    h = _entering(ends, tile, TILE_N, TILE_D)
    token = _token(order, g, first, length)
    ahead = (
        token, _read(u, by_d, token), _read(delta, by_d, token),
        _read(B, by_n, token), _read(C, by_n, token),
    )  # fmt: skip
    for start in range(first, stop, CHUNK):
        if checkpoints is not None:
            index = tile * tl.cdiv(length, CHUNK) + start // CHUNK
            tl.store(_tile_at(checkpoints, index, TILE_N, TILE_D), h)
        for t in range(start, tl.minimum(start + CHUNK, stop)):
            here, u_t, delta_t, B_t, C_t = ahead
            token = _token(order, g, t + 1, length)
            ahead = (
                token, _read(u, by_d, token), _read(delta, by_d, token),
                _read(B, by_n, token), _read(C, by_n, token),
            )  # fmt: skip

            step = _step_size(delta_t + shift, SOFTPLUS)
            h = tl.exp2(rates * step[None, :]) * h + B_t[:, None] * (step * u_t)[None, :]
            tl.store(_at(y, by_d, here), tl.sum(C_t[:, None] * h, 0) + skip * u_t, is_d)
    if stop == length:
        tl.store(last_state + b * groups * channels * SIZE + cells, h, valid)


@triton.jit(do_not_specialize=_SIZES)
def backward(
    u: tl.tuple, delta: tl.tuple, B: tl.tuple, C: tl.tuple, D: tensor, dy: tl.tuple,
    ends: tensor, checkpoints: tensor, CHUNK: constexpr,
    grad_u: tl.tuple, grad_delta: tl.tuple,
    grad_B: tl.tuple, grad_C: tl.tuple,  # zero on entry: all the tiles of a group add to them,
    block_stride: tensor,  # unless this is not 0, which gives each tile a copy of its own
    grad_parameters: tensor,  # (b, segment, g, d, n + 2): A's, then D's and the bias's
    A: tensor, bias: tensor, order: tensor,
    groups: tensor, channels: tensor, length: tensor, span: tensor,
    SIZE: constexpr, TILE_N: constexpr, TILE_D: constexpr, SOFTPLUS: constexpr,
) -> None:  # fmt: skip
    """Every gradient, from one walk up each chunk for h and one walk down for its gradient dh.

    No step's state is stored. A's gradient comes from ∂h/∂A, which is carried up beside h. Δ's
    needs Σₙ A·e, where e = dh·decay·h[t-1] is the gradient of the exponent ΔA. That seems to need
    h and dh at once, but e[t] = e[t+1] + read[t] - written[t], where

        read = C·dy · decay·h[t-1]             is known on the way up, and
        written = decay[t+1]·dh[t+1] · Δ·B·u   on the way down.

    So one number per channel and step is handed from walk to walk, in grad_delta's own memory.
    Each chunk starts from an exact e, which keeps the rounding of this running sum small.
    """
    tile, b, g, d, is_d, n, is_n = _locate(groups, channels, SIZE, TILE_N, TILE_D)
    by_d, by_n, channel = (b, g, d, is_d), (b, g, n, is_n), g * channels + d
    valid = is_n[:, None] & is_d[None, :]
    rates = tl.load(A + channel[None, :] * SIZE + n[:, None], valid, 0.0) * LOG2_E
    shift, skip = tl.load(bias + channel, is_d, 0.0), tl.load(D + channel, is_d, 0.0)
    own_copy = tile % tl.cdiv(channels, TILE_D) * block_stride
    segment, segments = tl.program_id(1), tl.num_programs(1)
    first = (segments - 1 - segment) * span
    chunks = tl.cdiv(tl.minimum(span, length - first), CHUNK)

    dh = _entering(ends, tile, TILE_N, TILE_D)
    grad_A, grad_D, grad_bias = tl.zeros_like(rates), tl.zeros_like(skip), tl.zeros_like(shift)
    for done in range(chunks):
        start = first + (chunks - 1 - done) * CHUNK
        stop = tl.minimum(start + CHUNK, length)
        index = tile * tl.cdiv(length, CHUNK) + start // CHUNK
        h, h_by_A = tl.load(_tile_at(checkpoints, index, TILE_N, TILE_D)), tl.zeros_like(rates)

        token = _token(order, g, start, length)
        ahead = (
            token, _read(u, by_d, token), _read(delta, by_d, token), _read(dy, by_d, token),
            _read(B, by_n, token), _read(C, by_n, token),
        )  # fmt: skip
        for t in range(start, stop):
            here, u_t, delta_t, dy_t, B_t, C_t = ahead
            token = _token(order, g, tl.minimum(t + 1, stop - 1), length)
            ahead = (
                token, _read(u, by_d, token), _read(delta, by_d, token), _read(dy, by_d, token),
                _read(B, by_n, token), _read(C, by_n, token),
            )  # fmt: skip

            step = _step_size(delta_t + shift, SOFTPLUS)
            decay = tl.exp2(rates * step[None, :])
            h_by_A = decay * (h_by_A + step[None, :] * h)
            grad_A += h_by_A * C_t[:, None] * dy_t[None, :]
            h *= decay
            tl.store(_at(grad_delta, by_d, here), tl.sum(rates * h * C_t[:, None], 0) * dy_t, is_d)
            h += B_t[:, None] * (step * u_t)[None, :]
            grad_C_t = tl.sum(h * dy_t[None, :], 1)
            tl.atomic_add(_at(grad_C, by_n, here) + own_copy, grad_C_t, is_n, sem="relaxed")

        grad_A += dh * h_by_A
        through_decay = tl.sum(rates * dh * h, 0)
        tl.debug_barrier()  # a thread may now read what another one left in grad_delta
        handed = _read(grad_delta, by_d, token)  # `ahead` still holds the chunk's last token
        for i in range(stop - start):
            here, u_t, delta_t, dy_t, B_t, C_t = ahead
            through_decay += handed
            token = _token(order, g, tl.maximum(stop - 2 - i, start), length)
            handed = _read(grad_delta, by_d, token)
            ahead = (
                token, _read(u, by_d, token), _read(delta, by_d, token), _read(dy, by_d, token),
                _read(B, by_n, token), _read(C, by_n, token),
            )  # fmt: skip

            raw = delta_t + shift
            step = _step_size(raw, SOFTPLUS)
            drive = step * u_t
            through_decay -= tl.sum(rates * dh * B_t[:, None], 0) * drive
            dh += C_t[:, None] * dy_t[None, :]
            grad_B_t, grad_drive = tl.sum(dh * drive[None, :], 1), tl.sum(dh * B_t[:, None], 0)
            dh *= tl.exp2(rates * step[None, :])

            grad_raw = grad_drive * u_t + through_decay * LN_2
            if SOFTPLUS:
                grad_raw *= tl.exp2((raw - step) * LOG2_E)  # its slope, the sigmoid
            tl.store(_at(grad_delta, by_d, here), grad_raw, is_d)
            tl.store(_at(grad_u, by_d, here), grad_drive * step + dy_t * skip, is_d)
            tl.atomic_add(_at(grad_B, by_n, here) + own_copy, grad_B_t, is_n, sem="relaxed")
            grad_D += dy_t * u_t
            grad_bias += grad_raw

    row = grad_parameters + ((b * segments + segment) * groups * channels + channel) * (SIZE + 2)
    tl.store(row[None, :] + n[:, None], grad_A, valid)
    tl.store(row + SIZE, grad_D, is_d)
    tl.store(row + SIZE + 1, grad_bias, is_d)
