"""The loss for the length of crack that is missed."""

import pytest
import torch

from cracklib.training import plan_training
from cracklib.training.losses import centre_line_loss, centre_lines
from cracklib.training.trainer import Trainer


def columns(*spans):
    mask = torch.zeros(1, 1, 200, 48)
    for left, right in spans:
        mask[..., left:right] = 1
    return mask


WIDE, HAIRLINE = (8, 17), (35, 36)


@pytest.mark.parametrize(
    ("marked", "missed"),
    [
        ([WIDE, HAIRLINE], 0),
        ([(12, 13), HAIRLINE], 0),  # too thin
        ([WIDE, (37, 38)], 0),  # two pixels off
        ([WIDE, (38, 39)], 0.5),
        ([WIDE], 0.5),  # a hairline counts as much as a wide crack
        ([HAIRLINE], 0.5),
        ([], 1),
    ],
)
def test_the_loss_is_the_share_of_the_length_that_is_missed(marked, missed):
    loss = centre_line_loss(40 * columns(*marked) - 20, centre_lines(columns(WIDE, HAIRLINE)))
    assert loss.item() == pytest.approx(missed, abs=0.02)


def test_a_batch_without_cracks_costs_nothing():
    assert centre_line_loss(columns(WIDE), centre_lines(columns())) == 0


def test_only_the_mixed_in_datasets_pay():
    def added(**settings):
        plans = (
            plan_training("unet", crop=48, widths=(4,), near_crack=1, centre_line=w, **settings)
            for w in (0, 1, 3)
        )
        without, once, thrice = (Trainer(plan).step(0) for plan in plans)
        assert thrice - without == pytest.approx(3 * (once - without), abs=1e-5)
        return once - without

    assert added() == 0
    assert added(mix={"generated": 1}) > 0.5
