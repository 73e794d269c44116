import errno
import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import numpy as np
import pytest
import torch

from cracklib import CracklibError, load_model, train
from cracklib.data import Augmentation
from cracklib.models import MODELS, model_config
from cracklib.models.checkpoints import read_tensors
from cracklib.training import (
    PRESETS,
    Recipe,
    Trainer,
    dice_loss,
    estimate_seconds,
    evaluate,
    load_run,
    loop,
    plan_training,
    preset_recipe,
    segmentation_loss,
    trainer,
)

QUICK = {"steps": 6, "validations": 3, "batch_size": 2, "crop": 64, "precision": "float32"}
NARROW = {"widths": (8, 8, 8, 8), "stem_widths": (8, 8, 8), "decoder_width": 4, "views": 1}


@pytest.fixture(scope="module")
def quick(photos):
    def run(out, model="mixercseg-fast", **settings):
        options = NARROW if model == "mixercseg-fast" else {}
        return train(model, photos, out=out, progress=False, **QUICK | options | settings)

    return run


@pytest.fixture(scope="module")
def unbroken(quick, tmp_path_factory):
    return quick(tmp_path_factory.mktemp("unbroken"))


def assert_same_weights(one, other, atol=0.0):
    for file in ("best.safetensors", "resume.safetensors"):
        got, want = (read_tensors(folder / file)[0] for folder in (one, other))
        torch.testing.assert_close(got, want, atol=atol, rtol=0)


def test_losses_by_hand():
    logits, masks = torch.zeros(1, 1, 4, 4), torch.zeros(1, 1, 4, 4)
    masks[..., 0] = 1
    assert dice_loss(logits, masks) == pytest.approx(1 - 5 / 13)
    assert dice_loss(logits, masks, squared=True) == pytest.approx(1 - 5 / 9)
    # 2 found, 2 missed and 6 false alarms, all counted softly
    assert dice_loss(logits, masks, misses=0.75) == pytest.approx(1 - 2.5 / (2.5 + 1.5 + 1.5))
    assert dice_loss(logits - 50, masks * 0) == pytest.approx(0)
    assert segmentation_loss([logits], masks, 1, 5) == pytest.approx(np.log(2) + 5 * 8 / 13)
    quarter = torch.tensor(1 / 3).log().view(1, 1, 1, 1)  # the logit of the mask's mean
    entropy = -(np.log(0.25) + 3 * np.log(0.75)) / 4
    assert segmentation_loss([logits, quarter], masks, 0, 0, 0.4) == pytest.approx(0.4 * entropy)


@pytest.mark.parametrize("loss", [dice_loss, segmentation_loss])
def test_masks_of_another_range_or_shape_are_refused(loss):
    logits, masks = torch.randn(2, 1, 4, 4), torch.rand(2, 1, 4, 4) > 0.5
    assert loss(logits, masks) == loss(logits, masks.byte()) == loss(logits, masks.float())
    for wrong in (masks * 255.0, masks.byte() * 255, masks * 2.0 - 1, masks * torch.nan):
        with pytest.raises(CracklibError, match="Masks hold 0 to 1"):
            loss(logits, wrong)
    with pytest.raises(CracklibError, match=r"not \(2, 4, 4\)"):
        loss(logits, masks[:, 0])


def test_crop_dice_gives_each_crop_one_vote():
    masks = torch.zeros(2, 1, 4, 4)
    masks[0], masks[1, 0, 0, 0] = 1, 1
    finds_the_wide_one = torch.tensor([50.0, -50]).view(2, 1, 1, 1).expand_as(masks)
    loss = segmentation_loss([finds_the_wide_one], masks, bce=0, dice=0, crop_dice=3)
    assert loss == pytest.approx(3 * (0 + 1 / 5) / 2)


@pytest.mark.parametrize("name", MODELS)
def test_a_setting_has_one_home(name):
    homes = [*dict(model_config(name)), *Recipe.model_fields, *asdict(Augmentation())]
    assert len(set(homes)) == len(homes)


def test_a_schedule_stays_at_zero_past_its_end():
    assert [Recipe(schedule=name).rate_at(3, 2) for name in ("cosine", "polynomial")] == [0, 0]


def test_the_paper_presets_are_the_papers():
    mixer, hfr = preset_recipe("paper", "mixercseg"), preset_recipe("paper", "hfr-mamba")
    assert (mixer.total_steps(368), mixer.resize, mixer.rate_at(0, 100)) == (50 * 368, 512, 5e-4)
    assert (mixer.bce, mixer.dice, mixer.weight_decay, mixer.augmentation.flip) == (
        1,
        5,
        0.01,
        False,
    )
    assert (hfr.total_steps(1), hfr.batch_size, hfr.resize) == (80_000, 4, 400)
    assert (hfr.rate_at(99, 100), hfr.bce, hfr.sides, hfr.weight_decay) == (1e-4, 0, 0.4, 0)


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("model", [name for name in MODELS if name != "hfr-mamba"])
def test_every_preset_takes_a_step(photos, model, preset):
    plan = plan_training(model, photos, preset, resize=64, crop=64, batch_size=2)
    assert 0 < Trainer(plan).step(0) < 10


@pytest.mark.slow
def test_training_learns(quick, tmp_path, photos):
    run = quick(tmp_path, "hfr-mamba-tiny", steps=60, batch_size=4)
    assert np.mean(run.losses[-10:]) < 0.7 * np.mean(run.losses[:10])
    assert evaluate(run.load_model(), photos, "val")["f1"] == pytest.approx(run.best["f1"])
    assert run.best["f1"] > 0.4


def test_the_best_validation_is_kept_and_the_test_list_is_not_seen(quick, tmp_path, monkeypatch):
    scores = iter([0.2, 0.9, 0.5])
    monkeypatch.setattr(loop, "strict_scores", lambda *_, **__: {"f1": next(scores)})
    usage = quick(tmp_path).load_model().usage
    assert usage.runs[-1]["validation"] == {"step": 4, "f1": 0.9}
    assert len(usage.seen) == 8


def test_the_last_weights_can_be_kept_instead(quick, tmp_path, monkeypatch):
    scores = iter([0.2, 0.9, 0.5])
    monkeypatch.setattr(loop, "strict_scores", lambda *_, **__: {"f1": next(scores)})
    usage = quick(tmp_path, keep="last").load_model().usage
    assert usage.runs[-1]["validation"] == {"step": 6, "f1": 0.5}


def test_one_seed_gives_one_result(quick, unbroken, tmp_path):
    torch.manual_seed(99)
    assert_same_weights(quick(tmp_path / "same").folder, unbroken.folder)
    assert quick(tmp_path / "other", seed=1).losses != unbroken.losses


@pytest.mark.parametrize("stop", [1, 4])
def test_an_interrupted_run_resumes_to_the_same_weights(quick, unbroken, tmp_path, stop):
    def interrupt(run):
        if run.step == stop:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        quick(tmp_path, callback=interrupt)
    assert (tmp_path / "best.safetensors").exists() == (stop >= 2)
    steps = []
    assert quick(tmp_path, callback=lambda run: steps.append(run.step)).losses == unbroken.losses
    assert steps[0] == stop + 1
    assert_same_weights(tmp_path, unbroken.folder)


def command(photos, out, **settings):
    pairs = [f"{key}={json.dumps(value)}" for key, value in (QUICK | NARROW | settings).items()]
    names = ["--model", "mixercseg-fast", "--dataset", str(photos), "--preset", "smoke"]
    return ["-m", "cracklib", "train", *names, "--out", str(out), "--set", *pairs]


@pytest.mark.slow
def test_a_killed_process_resumes_to_the_same_weights(quick, photos, tmp_path):
    settings = {"steps": 12, "validations": 12, "validation_pictures": 1}
    with subprocess.Popen(
        [sys.executable, *command(photos, tmp_path / "killed", **settings)]
    ) as child:
        while child.poll() is None and not (tmp_path / "killed" / "resume.safetensors").exists():
            time.sleep(0.01)
        time.sleep(0.05)
        child.kill()
    assert load_run(tmp_path / "killed").step < 12
    assert_same_weights(
        *(quick(tmp_path / name, **settings).folder for name in ("killed", "whole"))
    )


@pytest.mark.slow
def test_two_processes_match_one(quick, photos, tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    launch = [
        sys.executable,
        "-m",
        "accelerate.commands.launch",
        "--multi_gpu",
        "--num_processes=2",
    ]
    launch += ["--main_process_ip=127.0.0.1", f"--main_process_port={port}"]
    # Adam turns a gradient that is only rounding into a full step, so keep the steps tiny.
    settings = {"steps": 3, "validations": 1, "batch_size": 4, "learning_rate": 1e-7}
    environment = os.environ | {"CRACKLIB_DEVICE": "cpu", "OMP_NUM_THREADS": "1"}
    subprocess.run(
        [*launch, *command(photos, tmp_path / "two", **settings)],
        env=environment,
        check=True,
        timeout=300,
    )
    one, two = quick(tmp_path / "one", **settings), load_run(tmp_path / "two")
    assert (one.origin["processes"], two.origin["processes"]) == (1, 2)
    assert two.losses == pytest.approx(one.losses, abs=1e-4)
    # Adam's first moments are averaged gradients, so these show that the gradients agree.
    got, want = (read_tensors(run.folder / "resume.safetensors")[0] for run in (two, one))
    for ending in ("exp_avg", "running_var"):
        a, b = (
            torch.cat([x[k].flatten() for k in want if k.endswith(ending)]) for x in (got, want)
        )
        assert (a - b).norm() < 0.005 * b.norm()


@pytest.mark.parametrize("fault", ["disk", "nan"])
def test_a_fault_keeps_the_last_good_checkpoint(quick, unbroken, tmp_path, monkeypatch, fault):
    def no_space(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def break_down(run):
        if run.step == 3 and fault == "disk":
            monkeypatch.setattr(os, "fsync", no_space)
        elif run.step == 3:
            monkeypatch.setattr(trainer, "segmentation_loss", lambda y, *_: y[0].sum() * torch.nan)

    with pytest.raises(
        CracklibError, match="No space left" if fault == "disk" else "not finite at step 4"
    ):
        quick(tmp_path, callback=break_down)
    monkeypatch.undo()
    assert load_model(tmp_path).usage.runs[-1]["validation"]["step"] == 2
    assert_same_weights(quick(tmp_path).folder, unbroken.folder)


def test_a_folder_is_never_taken_from_its_owner(quick, unbroken, tmp_path):
    before = (unbroken.folder / "best.safetensors").read_bytes()
    with pytest.raises(CracklibError, match=r"other settings \(seed\)"):
        quick(unbroken.folder, seed=1)
    assert quick(unbroken.folder, seed=1, numbered=True).folder.name == f"{unbroken.folder.name}-2"
    assert quick(unbroken.folder, callback=pytest.fail).step == 6
    assert (unbroken.folder / "best.safetensors").read_bytes() == before
    (tmp_path / "notes.txt").touch()
    with pytest.raises(CracklibError, match="is not a training run"):
        quick(tmp_path)


def test_a_run_from_before_an_option_existed_is_still_its_folders_owner(quick, tmp_path):
    record = quick(tmp_path, steps=2).folder / "run.json"
    older = json.loads(record.read_bytes())
    del older["settings"]["misses"], older["settings"]["augmentation"]["debris"]
    record.write_text(json.dumps(older))
    with pytest.raises(CracklibError, match=r"other settings \(debris\)"):
        quick(tmp_path, steps=2, debris=0.5)
    assert quick(tmp_path, steps=2, callback=pytest.fail).step == 2


@pytest.mark.slow
def test_crack_free_walls_are_mixed_in_without_a_warning(real_data, caplog):
    plan = plan_training("unet", "generated", mix={"walls": 0.1})
    assert len(plan.batches.sources) == 2 and not caplog.records


def test_two_runs_cannot_share_a_folder(quick, tmp_path):
    def start_another(_):
        with ThreadPoolExecutor(1) as thread:
            thread.submit(quick, tmp_path).result()

    with pytest.raises(CracklibError, match="another training process"):
        quick(tmp_path, callback=start_another)


def test_fine_tuning_starts_from_the_weights_and_remembers_their_photos(unbroken, photos, tmp_path):
    run = train(
        init=unbroken.folder,
        out=tmp_path,
        progress=False,
        **QUICK,
        learning_rate=1e-9,
        validation_pictures=1,
    )
    before, after = unbroken.load_model(), run.load_model()
    torch.testing.assert_close(list(after.parameters()), list(before.parameters()))
    assert (after.usage.seen, len(after.usage.runs)) == (before.usage.seen, 2)
    with pytest.raises(CracklibError, match="cannot start a unet"):
        plan_training("unet", photos, init=unbroken.folder)


def test_evaluation_refuses_photos_that_the_model_has_seen(unbroken, photos):
    model = unbroken.load_model()
    assert (
        evaluate(model, photos)["pictures"]
        == evaluate(model, photos, protocol="paper")["pictures"]
        == 2
    )
    with pytest.raises(CracklibError, match="no test: 8 of the 10"):
        evaluate(model, photos, "all")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"learningrate": 1}, "Did you mean 'learning_rate'"),
        ({"preset": "fast"}, "smoke, laptop, study, paper"),
        ({"steps": 0}, "steps=0"),
        ({"rotation": 999}, "rotation must be"),
        ({"mix": {"nowhere": 1}}, "Unknown dataset"),
        ({"scale": ["a", "b"]}, "options are numbers"),
        ({"seed": 2**64}, "fits in 64 bits"),
        ({"seed": 1.5}, "whole number"),
        ({"steps": 10**30}, "steps=1000"),
        ({"learning_rate": 1e300}, "learning_rate=1e"),
        ({"crop": 10**6}, "crop=1000000"),
        ({"resize": 10**6}, "resize=1000000"),
        ({"tile": 1}, "tile=1"),
        ({"batch_size": 10**6}, "batch_size=1000000"),
        ({"batch_size": 4096, "crop": 4096}, r"4096 pictures of 4096×4096 needs over [\d,]+ GB"),
        ({"depth": 10**6}, "depth=1000000: the limit is 4096"),
        ({"widths": (32, 64, 96, 10**6)}, "the limit is 4096"),
        ({"views": 1000}, "the limit is 16"),
        ({"expand": 4096, "state_sizes": (4096,) * 4}, "too large"),
    ],
)
def test_bad_settings_stop_before_a_folder_is_made(quick, tmp_path, settings, message):
    with pytest.raises(CracklibError, match=message):
        quick(tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()


def test_a_record_of_a_newer_format_says_so(unbroken, tmp_path):
    record = json.loads((unbroken.folder / "run.json").read_bytes())
    (tmp_path / "run.json").write_text(json.dumps(record | {"format": 99}))
    with pytest.raises(CracklibError, match="newer format 99"):
        load_run(tmp_path)


def test_estimating_the_time_does_not_train(photos):
    plan = plan_training("unet", photos, **QUICK)
    before = [p.clone() for p in plan.model.parameters()]
    assert estimate_seconds(plan) > 0
    torch.testing.assert_close(list(plan.model.parameters()), before, atol=0, rtol=0)
