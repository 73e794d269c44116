"""Keeping a blend of the starting weights and the tuned ones."""

import pytest
import torch

from cracklib import CracklibError, train

SMALL = {"steps": 4, "crop": 32, "validation_pictures": 1, "keep": "last", "progress": False}


def test_the_kept_weights_lie_between_the_start_and_the_tuned_even_after_an_interrupt(tmp_path):
    start = train("unet", out=tmp_path / "start", widths=(4,), **SMALL)
    tuned = train(init=start.folder, out=tmp_path / "tuned", **SMALL)

    def interrupt(run):
        if run.step == 3:
            raise KeyboardInterrupt

    settings = {"init": start.folder, "out": tmp_path / "blend", "keep_start": 0.25, **SMALL}
    with pytest.raises(KeyboardInterrupt):
        train(callback=interrupt, **settings)
    blend = train(**settings)

    assert blend.losses == tuned.losses
    old, new, kept = (run.load_model().state_dict() for run in (start, tuned, blend))
    for name in (name for name in kept if kept[name].is_floating_point()):
        torch.testing.assert_close(kept[name], 0.25 * old[name] + 0.75 * new[name])
    assert not all(torch.allclose(kept[name], new[name]) for name in kept)


def test_there_must_be_a_start(tmp_path):
    with pytest.raises(CracklibError, match="Give them as init"):
        train("unet", out=tmp_path, keep_start=0.5, **SMALL)
