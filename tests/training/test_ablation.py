import pytest

from cracklib import CracklibError
from cracklib.training import STUDIES, Trainer, ablate, ablation, plan_training, study_table

TINY = {"steps": 2, "validations": 1, "batch_size": 1, "precision": "float32"}


@pytest.mark.parametrize("name", STUDIES)
def test_every_row_steps_and_differs_from_the_others(photos, name):
    study, losses = STUDIES[name], []
    for row in study.rows.values():
        plan = plan_training(study.model, photos, "smoke", **TINY | row.settings)
        losses.append(Trainer(plan).step(0))
    assert len(set(losses)) == len(study.rows) > 1


def test_finished_runs_are_reused_across_studies(photos, tmp_path, monkeypatch):
    trained, run_plan = [], ablation.run_plan

    def counted(plan, *arguments, **options):
        trained.append(plan.settings["seed"])
        return run_plan(plan, *arguments, **options)

    monkeypatch.setattr(ablation, "run_plan", counted)
    common = {"out": tmp_path, "dataset": photos, "progress": False, **TINY}
    pooling = ablate("mixer-pooling", seeds=2, **common)
    assert trained == [0, 0, 1, 1]
    assert ablate("mixer-pooling", seeds=2, **common) == pooling
    assert ablate("mixer-directions", **common)["directions sobel"] == pooling["local_pool max"][:1]
    assert len(trained) == 5
    assert (
        study_table("mixer-pooling", pooling).splitlines()[-1].startswith("| local_pool max | 2 |")
    )


def test_bad_requests(tmp_path):
    with pytest.raises(CracklibError, match="Did you mean 'mixer-gamma'"):
        ablate("mixer-gama", out=tmp_path)
    with pytest.raises(CracklibError, match="varies gamma itself"):
        ablate("mixer-gamma", out=tmp_path, gamma=0.1)
