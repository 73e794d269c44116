"""Runs that share their batches and their time end as they would alone."""

import sys

import pytest
import torch

from cracklib import CracklibError
from cracklib.data import Batches
from cracklib.training import plan_training
from cracklib.training.feeding import Loader
from cracklib.training.loop import run_plan, run_plans

TINY = {"widths": (4, 8), "steps": 5, "validations": 1, "batch_size": 2, "crop": 32}
ROWS = {"a": {}, "b": {"dice": 0}, "longer": {"steps": 7}, "other-batches": {"seed": 1}}


def test_runs_side_by_side_equal_runs_alone_and_cut_each_batch_once(photos, tmp_path, monkeypatch):
    def plan(row):
        return plan_training("unet", photos, **TINY | ROWS[row])

    def stop_at_two(run):
        if run.step == 2:
            raise KeyboardInterrupt

    alone = [run_plan(plan(row), tmp_path / "alone" / row, progress=False) for row in ROWS]
    with pytest.raises(KeyboardInterrupt):  # so that one of them starts ahead of the others
        run_plan(plan("b"), tmp_path / "b", callback=stop_at_two, progress=False)

    cut, batch = [], Batches.batch
    monkeypatch.setattr(Batches, "batch", lambda *given: cut.append(given[1]) or batch(*given))
    together = run_plans({tmp_path / row: plan(row) for row in ROWS}, progress=False)
    assert sorted(cut) == sorted([*range(7), *range(5)])
    for one, other in zip(alone, together, strict=True):
        assert one.losses == other.losses
        weights = (run.load_model().state_dict() for run in (one, other))
        torch.testing.assert_close(*weights, atol=0, rtol=0)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux loads in processes")
def test_other_processes_cut_the_same_batches_in_any_order(photos):
    batches = plan_training("unet", photos, **TINY, mix={"generated": 1}).batches
    here, elsewhere = Loader(batches, processes=0), Loader(batches, processes=2)
    for step in (3, 4, 4, 5, 0, 1):
        torch.testing.assert_close(list(elsewhere(step)), list(here(step)), atol=0, rtol=0)
        assert torch.equal(here(step)[0], batches.batch(step)[0])

    with pytest.raises(CracklibError, match=r"^3 processes cannot share a batch of 2\.$"):
        Loader(batches, processes=1, world=3)(0)
