"""Training and scoring on a card."""

import pytest
import torch

import cracklib
from cracklib.data import load_dataset
from cracklib.models.registry import MODELS
from cracklib.studies import Row, Study, ablate
from cracklib.training import Trainer, evaluate, load_run, plan_training

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("optimizer", ["adamw", "muon"])
@pytest.mark.parametrize("name", MODELS)
def test_replayed_steps_equal_plain_ones(name, optimizer):
    def trained(replay):
        settings = {"precision": "float32", "learning_rate": 1e-4, "steps": 8, "slack": 1}
        plan = plan_training(name, "generated", "smoke", optimizer=optimizer, **settings)
        trainer = Trainer(plan, replay)
        before = torch.cat([x.detach().flatten() for x in trainer.model.parameters()])
        losses = [trainer.step(step) for step in range(8)]
        after = torch.cat([x.detach().flatten() for x in trainer.model.parameters()])
        return losses, (after - before).norm().item()

    (losses, moved), (plain_losses, plain_moved) = trained(replay=True), trained(replay=False)
    assert losses == pytest.approx(plain_losses, rel=5e-3)
    assert moved == pytest.approx(plain_moved, rel=0.05)  # so the recorded rate does fall


def test_a_study_trains_its_rows_side_by_side_as_they_would_alone(tmp_path):
    rows = {f"{width} wide": Row({"decoder_width": width}) for width in (8, 16, 24)}
    settings = {"precision": "float32", "learning_rate": 1e-4, "steps": 30, "optimizer": "muon"}
    study = Study("mixercseg-fast", "A test", rows, seeds=1)
    ablate(study, out=tmp_path, dataset="generated", progress=False, **settings)
    runs = [load_run(folder) for folder in (tmp_path / "runs").iterdir()]
    assert len(runs) == len(rows)
    assert max(run.seconds for run in runs) == pytest.approx(min(run.seconds for run in runs))
    for run in runs:
        width = run.settings["decoder_width"]
        trainer = Trainer(plan_training(decoder_width=width, seed_by_layer=True, **settings))
        assert run.losses == pytest.approx([trainer.step(step) for step in range(30)], rel=1e-2)


@pytest.mark.parametrize("optimizer", ["adamw", "muon"])
def test_an_interrupted_run_resumes_and_learns(tmp_path, optimizer):
    def interrupt(run):
        if run.step == 100:
            raise KeyboardInterrupt

    settings = {"out": tmp_path, "steps": 200, "optimizer": optimizer, "progress": False}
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
