"""A run that ends on larger crops."""

import pytest
import torch

import cracklib
from cracklib import CracklibError
from cracklib.training import Trainer, estimate_seconds, plan_training, trainer
from scripts.describe import budget

SMALL = {"steps": 8, "batch_size": 2, "widths": (4, 8), "validations": 1, "crop": 32}


def test_three_quarters_are_a_run_on_the_first_crop_and_the_rest_one_on_the_last():
    def shown(**settings):
        plan, images = plan_training("unet", **SMALL | settings), []
        plan.model.register_forward_pre_hook(lambda _, given: images.append(given[0]))
        steps = Trainer(plan, replay=False)
        for step in range(8):
            steps.step(step)
        return images

    expected = shown()[:6] + shown(crop=48)[6:]
    torch.testing.assert_close(shown(last_crop=48), expected, atol=0, rtol=0)


def test_a_run_resumed_in_its_last_quarter_equals_an_unbroken_one(tmp_path):
    def train(folder, callback=None):
        settings = SMALL | {"last_crop": 48, "validation_pictures": 1, "progress": False}
        return cracklib.train("unet", out=tmp_path / folder, callback=callback, **settings)

    def interrupt(run):
        if run.step == 7:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train("broken", interrupt)
    whole = train("whole")
    assert train("broken").losses == pytest.approx(whole.losses, rel=1e-4)
    assert budget(whole.summary()) == "8 × 2 × 32² to 48²"


def test_a_last_crop_that_cannot_fit_is_refused_before_the_first_step():
    with pytest.raises(CracklibError, match="4096 pictures of 4096×4096 needs over"):
        Trainer(plan_training("unet", batch_size=4096, crop=4, last_crop=4096))


def test_the_estimate_counts_the_dearer_steps(monkeypatch):
    clock = []

    def repeat(work, number, repeat):
        """A step takes one second for each pixel along its crop's side, and validating none."""
        clock.clear()
        work()
        return [sum(clock)] * repeat

    def compute_gradients(model, recipe, images, *_):
        clock.append(images.shape[-1])
        return torch.zeros(2)

    monkeypatch.setattr(trainer.timeit, "repeat", repeat)
    monkeypatch.setattr(trainer, "compute_gradients", compute_gradients)
    assert estimate_seconds(plan_training("unet", **SMALL, last_crop=48)) == 6 * 32 + 2 * 48
