import json
import re
import shutil
import subprocess
import sys
import time
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

import cracklib
from cracklib import CracklibError
from cracklib.cli import main
from cracklib.data import load_dataset
from cracklib.studies import (
    STUDIES,
    Row,
    Study,
    ablate,
    folders,
    judge,
    load_results,
    planning,
    study_table,
)
from cracklib.studies.planning import Experiment
from cracklib.studies.scoring import score_model, scores_without
from cracklib.training import Trainer, evaluate, plan_training, preset_recipe
from cracklib.training.identity import changed_options
from cracklib.training.seeding import build_seeded

TINY = {"steps": 2, "validations": 1, "batch_size": 1, "crop": 32, "precision": "float32"}
DICE = Study("unet", "Does Dice help?", {"BCE": Row({"dice": 0}), "both": Row({})}, seeds=2)
RELEASED = Path(__file__).parents[1] / "released" / "study"
PAGE = Path(__file__).parents[2] / "docs" / "studies.md"


@pytest.fixture
def small(photos, tmp_path):
    return {"out": tmp_path, "dataset": photos, "progress": False, "widths": (4,), **TINY}


@pytest.fixture
def trained(monkeypatch):
    """The settings of every run that is trained."""
    seen, run_plan = [], folders.run_plan

    def counted(plan, *arguments, **options):
        seen.append(plan.settings)
        return run_plan(plan, *arguments, **options)

    monkeypatch.setattr(folders, "run_plan", counted)
    return seen


def plans(study, photos, seed=0, preset="smoke", **settings):
    experiment = Experiment(study, preset, photos, 1, False, settings)
    return [experiment.plan(row, seed) for row in study.rows]


def layers(network):
    """Each layer's own weights, by its name and their shapes."""
    own = {name: list(layer.parameters(recurse=False)) for name, layer in network.named_modules()}
    return {
        (name, *(w.shape for w in weights)): weights for name, weights in own.items() if weights
    }


def test_a_follow_up_trains_on_seeds_of_its_own(small, trained):
    results = ablate(DICE._replace(first_seed=10), **small)
    assert [settings["seed"] for settings in trained] == [10, 10, 11, 11]
    assert [run["settings"]["seed"] for run in results["both"]] == [10, 11]


@pytest.mark.parametrize("name", STUDIES)
def test_every_row_is_a_valid_choice_of_its_own(name):
    study = STUDIES[name]
    for preset in ("study", "paper"):
        Experiment(study, preset, study.dataset, study.seeds, False, {})
    assert len({json.dumps(row.settings) for row in study.rows.values()}) == len(study.rows)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["hfr-components", "mixer-components", "delta-split", "scan"])
def test_the_main_studies_rows_start_alike_and_then_differ(photos, name):
    rows = plans(STUDIES[name], photos, preset="study", **TINY)
    for one, other in combinations(rows, 2):
        assert all(map(torch.equal, one.batches.batch(1), other.batches.batch(1)))
        ours, theirs = layers(one.model), layers(other.model)
        shared = ours.keys() & theirs.keys()
        assert len(shared) > 30 or other.model.name == "unet"
        assert all(all(map(torch.equal, ours[key], theirs[key])) for key in shared)
    assert len({Trainer(plan).step(0) for plan in rows}) == len(rows)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, study in STUDIES.items() if study.seeds == 1])
def test_every_screened_row_steps_and_differs_from_the_others(photos, name):
    study = STUDIES[name]
    rows = [
        plan_training(study.model, photos, **TINY | {"crop": 96} | row.settings)
        for row in study.rows.values()
    ]
    assert len({Trainer(plan).step(0) for plan in rows}) == len(rows)


def test_seeding_by_layer_keeps_a_networks_own_way_to_start():
    def build():
        network = nn.Sequential(*(nn.Linear(4, 4) for _ in range(3)))
        nn.init.zeros_(network[2].weight)
        return network

    before = torch.get_rng_state()
    one, other = (build_seeded(build, seed, by_layer=True) for seed in (0, 1))
    assert torch.equal(torch.get_rng_state(), before)
    assert not one[2].weight.any()
    assert not torch.equal(one[0].weight, one[1].weight)
    assert not torch.equal(one[0].weight, other[0].weight)


def test_a_network_with_a_swapped_block_is_paired_with_the_original(photos):
    def swapped():
        network = cracklib.build_model("unet", widths=(4, 8))
        network.encoder[0] = nn.Conv2d(3, 4, 1)
        return network

    cracklib.register_model("swapped-unet", swapped)
    rows = {"ours": Row({}), "mine": Row({"model": "swapped-unet"})}
    ours, mine = plans(DICE._replace(rows=rows), photos, widths=(4, 8))
    assert mine.recipe == ours.recipe
    assert torch.equal(mine.model.network.decoder[0][0].weight, ours.model.decoder[0][0].weight)


def test_finished_runs_are_reused_across_studies(small, trained):
    first = ablate(DICE, **small)
    assert [settings["seed"] for settings in trained] == [0, 0, 1, 1]
    assert ablate(DICE, **small) == first
    other = DICE._replace(rows={"Dice": Row({"bce": 0}), "both": Row({})}, seeds=1)
    assert ablate(other, **small)["both"] == first["both"][:1]
    assert len(trained) == 5
    assert judge(DICE, first)[0].photo_margin is not None
    assert "| both | 2 | 2 |" in study_table(DICE, first)


def test_a_corrected_test_label_is_scored_again_but_not_trained_again(small, tmp_path, monkeypatch):
    small["dataset"] = shutil.copytree(small["dataset"], tmp_path / "photos")
    before = ablate(DICE, seeds=1, **small)["both"][0]["counts"]["strict"]
    Image.new("L", (96, 96)).save(small["dataset"] / "test" / "masks" / "8.png")
    monkeypatch.setattr(Trainer, "step", None)
    after = ablate(DICE, seeds=1, **small)["both"][0]["counts"]["strict"]
    assert after[0] != before[0] and after[1:] == before[1:]


def test_the_released_versions_results_are_reused(tmp_path, trained):
    stored = load_results(shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True) / "results")
    runs = {name: run["settings"] for name, run in stored.items()}
    rows = {
        name: Row(changed_options(run, preset_recipe("smoke", "unet")))
        for name, run in runs.items()
    }
    study = Study("unet", "Ours", rows, seeds=1, split="val", dataset="generated")
    assert ablate(study, out=tmp_path) == {name: [run] for name, run in stored.items()}
    assert not trained


def test_unpaired_results_are_reused_but_never_set_against_paired_ones(small, trained, tmp_path):
    old = ablate(DICE, seed_by_layer=False, **small)
    for path in list((tmp_path / "results").iterdir()):
        result = json.loads(path.read_bytes())
        path.unlink()
        del result["settings"]["seed_by_layer"], result["counts"], result["scored_on"]
        if (result["settings"]["seed"], result["settings"]["dice"]) != (1, 0):
            path.with_stem(f"older-{path.stem}").write_text(json.dumps(result))
    trained.clear()
    results = ablate(DICE, **small)
    assert [settings["seed"] for settings in trained] == [1, 1]
    assert results["both"][0]["scores"] == old["both"][0]["scores"]
    assert "cover the seeds only" in study_table(DICE, results)


def test_the_counts_give_the_scores_of_evaluate(photos):
    model, samples = cracklib.load_model("hfr-mamba-tiny"), load_dataset(photos).split("test")
    run, rest = (score_model(model, each, "test") for each in (samples, samples[1:]))
    for protocol, key in [("strict", "f1"), ("paper", "miou")]:
        assert run["scores"][protocol].items() <= evaluate(model, photos, "test", protocol).items()
        whole, without = scores_without(["none", samples[0].photo], run, (protocol, key))
        assert whole == pytest.approx(run["scores"][protocol][key]) != without
        if protocol == "strict":  # the other would choose its threshold anew
            assert without == pytest.approx(rest["scores"][protocol][key])


def test_equal_time_is_measured_once(small, monkeypatch):
    monkeypatch.setattr(planning, "estimate_seconds", lambda plan: 3 / (1 + 2 * plan.recipe.dice))
    results = ablate(DICE, equal_time=True, **small)
    assert [run["steps"] for runs in results.values() for run in runs] == [2, 2, 6, 6]
    monkeypatch.setattr(planning, "estimate_seconds", None)
    assert ablate(DICE, equal_time=True, **small) == results


@pytest.mark.parametrize(
    ("study", "options", "words"),
    [
        ("mixer-gama", {}, "Did you mean 'mixer-gamma'"),
        ("mixer-gamma", {"gamma": 0.1}, "varies gamma itself"),
        ("math:pi", {}, "not a Study"),
        (DICE, {"seeds": 0}, "at least 1"),
        (DICE._replace(best="bothh"), {}, "Did you mean 'both'"),
        (DICE._replace(measure=("strict", "F1")), {}, "Unknown measure"),
        (DICE._replace(rows={"a": Row({})}), {}, "two rows"),
        (DICE._replace(rows={"a": Row({}), "b": Row({"dyce": 1})}), {}, "Did you mean 'dice'"),
        (DICE._replace(rows={"a": Row({}), "b": Row({"model": "nyne"})}), {}, "nyne"),
        (DICE._replace(rows={"a": Row({}), "b": Row({"seed": 1})}), {}, "cannot choose its seed"),
    ],
)
def test_a_bad_request_is_refused_before_anything_is_trained(tmp_path, study, options, words):
    with pytest.raises(CracklibError, match=words):
        ablate(study, out=tmp_path, **options)
    assert not any(tmp_path.iterdir())


@pytest.mark.slow
def test_the_manuals_own_study_runs_from_the_command_line(photos, tmp_path, monkeypatch, capsys):
    page = PAGE.read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("my_study.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    command = re.search("cracklib (ablate my_study.*)", page)[1].split()
    assert main([*command, "crop=32", "--dataset", str(photos)]) == 0
    assert "*U-Net* beats *two layers*" in capsys.readouterr().out
    [two_layers, _] = Path("runs/studies/runs").glob("two-layers-*")
    assert cracklib.load_model(two_layers).network[0].out_channels == 6


STUCK = """
import sys, time
from pathlib import Path
from cracklib.studies import Row, Study, ablate, folders
def stick(run):
    Path(sys.argv[1], "stuck").touch()
    time.sleep(600)
run_plan = folders.run_plan
folders.run_plan = lambda plan, folder, progress: run_plan(plan, folder, callback=stick)
ablate({study}, out=sys.argv[1], dataset=sys.argv[2], widths=(4,), **{settings})
"""


@pytest.mark.slow
def test_processes_divide_the_runs_and_take_over_a_killed_ones(small, trained, monkeypatch):
    code = STUCK.format(study=DICE, settings=TINY)
    other = subprocess.Popen([sys.executable, "-c", code, small["out"], small["dataset"]])
    try:
        while not (small["out"] / "stuck").exists():
            assert other.poll() is None
            time.sleep(0.1)
        save = folders.save_result

        def kill_after_the_rest(path, result):
            save(path, result)
            if len(trained) == 3:
                other.kill()

        monkeypatch.setattr(folders, "save_result", kill_after_the_rest)
        results = ablate(DICE, **small)
    finally:
        other.kill()
        other.wait()
    assert [(each["seed"], each["dice"]) for each in trained] == [(0, 1), (1, 0), (1, 1), (0, 0)]
    alone = ablate(DICE, **small | {"out": small["out"] / "alone", "seeds": 1})
    assert np.array_equal(alone["BCE"][0]["counts"]["paper"], results["BCE"][0]["counts"]["paper"])
