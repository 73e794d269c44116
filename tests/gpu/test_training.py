"""Training and scoring on a card."""

import pytest
import torch

import cracklib
from cracklib.data import load_dataset
from cracklib.models.registry import MODELS
from cracklib.training import Trainer, evaluate, plan_training

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("name", MODELS)
def test_replayed_steps_equal_plain_ones(name):
    def losses(replay):
        settings = {"precision": "float32", "learning_rate": 1e-4, "steps": 8}
        trainer = Trainer(plan_training(name, "generated", "smoke", **settings), replay)
        before = [weight.detach().clone() for weight in trainer.model.parameters()]
        result = [trainer.step(step) for step in range(8)]
        assert not all(map(torch.equal, before, trainer.model.parameters()))
        return result

    assert losses(replay=True) == pytest.approx(losses(replay=False), rel=5e-3)


def test_an_interrupted_run_resumes_and_learns(tmp_path):
    def interrupt(run):
        if run.step == 100:
            raise KeyboardInterrupt

    settings = {"out": tmp_path, "steps": 200, "progress": False}
    with pytest.raises(KeyboardInterrupt):
        cracklib.train(**settings, callback=interrupt)
    steps = []
    run = cracklib.train(**settings, callback=lambda run: steps.append(run.step))
    assert steps == list(range(101, 201))
    assert run.best["f1"] > 0.5


@pytest.mark.parametrize("name", ["mixercseg-fast", "hfr-mamba-tiny"])
def test_shipped_weights_score_as_on_the_cpu(name):
    model = cracklib.load_model(name)
    expected = evaluate(model, "generated", "val")
    assert expected["pictures"] == len(load_dataset("generated").split("val"))
    assert evaluate(model.cuda(), "generated", "val") == pytest.approx(expected, abs=2e-3)
