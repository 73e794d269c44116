"""Both papers' losses, as one function with different weights."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from cracklib.errors import CracklibError
from cracklib.metrics.strict import TOLERANCE, thinned
from cracklib.ops.morphology import highest_nearby, lowest_nearby
from cracklib.runtime.processes import sum_over_processes


def _checked(masks: Tensor, logits: Tensor) -> Tensor:
    """The masks as floats. Any other shape or range would give a loss too, but a wrong one."""
    if masks.shape != logits.shape:
        raise CracklibError(
            f"The masks need the logits' shape {tuple(logits.shape)}, not {tuple(masks.shape)}."
        )
    is_recording = masks.is_cuda and torch.cuda.is_current_stream_capturing()  # it cannot look
    if not is_recording and not ((masks >= 0) & (masks <= 1)).all():
        raise CracklibError(
            f"Masks hold 0 to 1, but these hold {masks.min():g} to {masks.max():g}. "
            "If 255 marks the cracks, pass `masks == 255`."
        )
    return masks.to(torch.promote_types(logits.dtype, torch.float32))


def _sizes(predicted: Tensor, labelled: Tensor, misses: float) -> Tensor:
    return 2 * (1 - misses) * predicted + 2 * misses * labelled


def dice_loss(logits: Tensor, masks: Tensor, squared: bool = False, misses: float = 0.5) -> Tensor:
    """1 - Dice over the whole batch. `squared` is HFR-Mamba's Eq. 10.

    One pixel of smoothing makes a correct empty prediction cost nothing. `misses` above 0.5 makes
    a missed pixel dearer than a false alarm, which is Tversky's loss.
    """
    p, masks = logits.sigmoid(), _checked(masks, logits)
    sums = torch.stack([(p * masks).sum(), (p.square() if squared else p).sum(), masks.sum()])
    overlap, predicted, labelled = sum_over_processes(sums)
    return 1 - (2 * overlap + 1) / (_sizes(predicted, labelled, misses) + 1)


def crop_dice_loss(logits: Tensor, masks: Tensor, misses: float = 0.5) -> Tensor:
    """The mean of each crop's own 1 - Dice, in which a hairline counts as much as a wide crack.

    The smoothing is a hairline's worth of pixels, so that a speck in an empty crop costs little.
    """
    p, smoothing = logits.sigmoid(), masks.shape[-1]
    overlap, total = (x.sum((1, 2, 3)) for x in (p * masks, _sizes(p, masks, misses)))
    return 1 - ((2 * overlap + smoothing) / (total + smoothing)).mean()


def centre_lines(masks: Tensor) -> Tensor:
    """(b, 1, h, w) on the CPU → the same shape, with each label thinned to one pixel."""
    lines = [torch.from_numpy(thinned(mask[0].numpy() > 0.5)) for mask in masks]
    return torch.stack(lines)[:, None]


def centre_line_loss(logits: Tensor, lines: Tensor) -> Tensor:
    """The share of the cracks' length that has nothing marked near it.

    To Dice, a faint crack is a few pixels of doubtful place, and it is safest to leave them out.
    This makes leaving them out dear. It is Kirchhoff et al.'s skeleton recall (ECCV 2024) with a
    tolerance, without which a fatter mask would pay.
    """
    found = highest_nearby(logits.float(), TOLERANCE).sigmoid()
    return ((1 - found) * lines).sum() / (lines.sum() + 1)


def forgive_brush(logits: Tensor, masks: Tensor, slack: int) -> Tensor:
    """Judge each pixel near a label by the best logit within `slack` pixels of it.

    Labellers use brushes of different widths. A labelled pixel is content if a crack is found
    nearby, and its unlabelled neighbour if background is. So such labels teach where cracks are,
    and leave it to exact labels to teach how wide they are.
    """
    is_near_label = highest_nearby(masks, slack) > 0.5
    beside_label = torch.where(is_near_label, lowest_nearby(logits, slack), logits)
    return torch.where(masks > 0.5, highest_nearby(logits, slack), beside_label)


def side_loss(logits: Tensor, masks: Tensor) -> Tensor:
    """HFR-Mamba's Eq. 8. The mask shrinks by averaging: picking pixels would drop thin cracks."""
    factor = 1
    while any(side * factor < full for side, full in zip(logits.shape, masks.shape, strict=True)):
        factor *= 2
    return F.binary_cross_entropy_with_logits(logits, F.avg_pool2d(masks, factor, ceil_mode=True))


def segmentation_loss(
    outputs: Tensor | Sequence[Tensor],
    masks: Tensor,
    bce: float = 1.0,
    dice: float = 1.0,
    sides: float = 0.4,
    squared_dice: bool = False,
    crop_dice: float = 0.0,
    misses: float = 0.5,
) -> Tensor:
    """The weighted sum, for `outputs = model(images, side_outputs=True)`.

    MixerCSeg uses bce = 1 and dice = 5. HFR-Mamba's Eq. 9 is bce = 0, dice = 1, sides = λ = 0.4.
    """
    if isinstance(outputs, Tensor):  # the logits alone
        outputs = [outputs]
    logits, *side_logits = (x.float() for x in outputs)
    masks = _checked(masks, logits)
    loss = bce * F.binary_cross_entropy_with_logits(logits, masks)
    loss = loss + dice * dice_loss(logits, masks, squared_dice, misses)
    if crop_dice > 0:
        loss = loss + crop_dice * crop_dice_loss(logits, masks, misses)
    return loss + sides * sum(side_loss(x, masks) for x in side_logits)
