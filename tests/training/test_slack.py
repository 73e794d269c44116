"""The loss that forgives other labellers' brushes."""

import pytest
import torch

from cracklib.data import Batches, GeneratedSample
from cracklib.training import Recipe, plan_training, segmentation_loss
from cracklib.training.losses import forgive_brush
from cracklib.training.trainer import Trainer, compute_gradients


def stripe(left, right):
    mask = torch.zeros(1, 1, 16, 32)
    mask[..., left:right] = 1
    return mask


LABEL = stripe(12, 19)


@pytest.mark.parametrize(
    ("left", "right", "wrong_columns"),
    [(12, 19, 0), (14, 17, 0), (10, 21, 0), (14, 21, 0), (15, 16, 2), (9, 22, 4), (0, 0, 7)],
)
def test_only_errors_beyond_the_slack_remain(left, right, wrong_columns):
    forgiven = forgive_brush(20 * stripe(left, right) - 10, LABEL, 2)
    assert ((forgiven > 0) != LABEL.bool()).sum() == 16 * wrong_columns


def test_a_false_crack_elsewhere_is_not_forgiven():
    logits = 20 * (LABEL + stripe(3, 4)) - 10
    assert torch.equal(forgive_brush(logits, LABEL, 2), logits)


def test_the_main_datasets_labels_stay_exact():
    class TooThin(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.logits = torch.nn.Parameter(20 * stripe(14, 17) - 10)

        def forward(self, images, side_outputs):
            return [self.logits]

    def loss(mixed_in, slack=2):
        recipe, flags = Recipe(slack=slack, precision="float32"), torch.tensor([mixed_in])
        return compute_gradients(TooThin(), recipe, LABEL, LABEL, flags)[0]

    assert loss(False) == loss(True, slack=0) == segmentation_loss(TooThin().logits, LABEL) > 1
    assert loss(True) < 0.01


def test_the_last_quarter_of_a_run_has_no_slack():
    """Otherwise a network would end by drawing dotted lines, which slack forgives."""

    def loss(step, slack):
        settings = {"steps": 8, "crop": 48, "widths": (4,), "mix": {"generated": 1}}
        return Trainer(plan_training("unet", slack=slack, **settings)).step(step)

    assert loss(5, slack=2) != loss(5, slack=0)
    assert loss(6, slack=2) == loss(6, slack=0)


def test_each_crop_is_traced_to_its_source():
    sources = [([GeneratedSample(str(n), str(n), n)], weight) for n, weight in enumerate((2, 1, 1))]
    batches = Batches(sources, 8)
    for rank in (0, 1):
        names = [batches.sample_at(3 * 8 + 4 * rank + place).name for place in range(4)]
        assert batches.sources_of(3, rank, world=2) == list(map(int, names))
