import os
import shutil

import numpy as np
import pytest
from PIL import Image

from cracklib import CracklibError
from cracklib.data import check_dataset, load_dataset, verify_for_scoring, verify_for_training
from cracklib.data.samples import FileSample


@pytest.fixture
def folder(tmp_path, write_pair):
    for split in ("train", "val", "test"):
        write_pair(tmp_path / split / "images/é.png", tmp_path / split / "masks/é.png")
    return tmp_path


def refusal(folder):
    with pytest.raises(CracklibError) as error:
        verify_for_training(load_dataset(folder))
    return str(error.value)


def test_a_clean_folder(folder):
    (report,) = verify_for_training(load_dataset(folder))
    assert "1 pairs   8.33% crack" in str(report) and "No problems" in str(report)
    assert (np.asarray(report.contact_sheet()) == (255, 0, 0)).all(axis=2).any()


def test_a_second_check_decodes_only_what_changed(folder, monkeypatch):
    mask = folder / "val/masks/é.png"
    before, saved = check_dataset(folder), mask.stat()
    Image.open(mask).point(lambda value: 0).save(mask)
    os.utime(mask, ns=(saved.st_atime_ns, saved.st_mtime_ns))  # as a restored backup would have

    decoded, load = [], FileSample.load_with_guess
    monkeypatch.setattr(FileSample, "load_with_guess", lambda x: decoded.append(x) or load(x))
    after = check_dataset(folder)
    assert [sample.mask_path for sample in decoded] == [mask]
    assert before.crack_share["val"] > 0
    assert after.crack_share == before.crack_share | {"val": 0}


def test_every_fault_is_named_at_once(folder, write_pair):
    write_pair(folder / "train/images/lonely.png", folder / "train/masks/orphan.png")
    write_pair(folder / "train/images/twice.png", folder / "train/masks/twice.png")
    write_pair(folder / "train/images/twice.jpg", folder / "train/masks/twice.png")
    Image.new("L", (12, 16)).save(folder / "val/masks/é.png")
    (folder / "test/images/é.png").write_bytes(b"?")
    message = refusal(folder)
    for cause in (
        "lonely.png has no mask",
        "orphan.png has no photo",
        "twice.jpg",
        "rotated",
        "damaged",
    ):
        assert cause in message
    assert check_dataset(folder).contact_sheet().width > 0


def test_duplicates_across_splits(folder):
    shutil.copy(folder / "train/images/é.png", folder / "test/images/é.png")
    expected = [["train/images/é.png (train)", "test/images/é.png (test)"]]
    assert check_dataset(folder).duplicates == expected


def test_training_needs_a_crack_in_some_source(folder):
    Image.new("L", (16, 12)).save(folder / "train/masks/é.png")
    assert "No training mask has a crack pixel" in refusal(folder)
    assert verify_for_training(load_dataset(folder), load_dataset("generated"))[0].warnings


def test_two_classes_that_never_meet_in_one_mask(folder, write_pair):
    write_pair(folder / "train/images/a.png", folder / "train/masks/a.png", value=1)
    assert not check_dataset(folder).problems
    write_pair(folder / "train/images/a.png", folder / "train/masks/a.png", value=204)
    assert "204 in train/images/a.png" in refusal(folder)
    assert check_dataset(folder, crack_value=255).crack_share["train"] == 1 / 24


def test_a_half_turn_is_noticed_although_sizes_agree(folder, crack):
    photo, mask = folder / "train/images/a.jpg", folder / "train/masks/a.png"
    exif = Image.Exif()
    exif[0x0112] = 3
    Image.fromarray(np.rot90(crack[0], 2)).save(photo, exif=exif)
    Image.fromarray(crack[1]).save(mask)
    assert not check_dataset(folder).problems
    Image.fromarray(np.rot90(crack[1], 2)).save(mask)
    assert "EXIF" in refusal(folder)
    Image.fromarray(crack[0]).save(photo)
    assert "looks rotated" in check_dataset(folder).warnings[0]


def test_a_corrected_mask_changes_only_its_own_fingerprint(folder):
    before = check_dataset(folder)
    Image.fromarray(np.eye(12, 16, dtype=bool)).save(folder / "val/masks/é.png")
    after = check_dataset(folder)
    changed = before.mask_fingerprints.items() - after.mask_fingerprints.items()
    assert [sample.name for sample, _ in changed] == ["val/images/é.png"]
    assert before.fingerprints == after.fingerprints


def test_scoring_is_refused_where_training_is(folder, write_pair):
    assert not verify_for_scoring(load_dataset(folder), "test").problems
    with pytest.raises(CracklibError, match="No mask holds the crack value 7"):
        verify_for_scoring(load_dataset(folder, 7), "test")
    with pytest.raises(CracklibError, match="No mask holds the crack value 7"):
        verify_for_training(load_dataset(folder, 7), load_dataset("generated"))
    write_pair(folder / "test/images/é.png", folder / "test/masks/é.png", value=204)
    with pytest.raises(CracklibError, match="different values"):
        verify_for_scoring(load_dataset(folder), "test")


def test_crack_free_photos_can_be_scored(tmp_path, write_pair):
    write_pair(tmp_path / "test/images/a.png", tmp_path / "test/masks/a.png", value=0)
    assert verify_for_scoring(load_dataset(tmp_path), "test").crack_share["test"] == 0
