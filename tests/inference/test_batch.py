"""Folders of files, with a stand-in network that marks whatever is dark."""

import csv
import threading

import numpy as np
import pytest
from PIL import Image

from cracklib import CracklibError, build_model, predict
from cracklib.cli import main
from cracklib.data import load_dataset
from cracklib.inference import batch, inputs, outputs, predict_files


@pytest.fixture(scope="module")
def model():
    model = build_model("unet", widths=(4, 4, 4, 4))
    model.segment = lambda x: [-8 * x[:, :1] - 4]
    return model


@pytest.fixture
def photo():
    pixels = np.full((64, 96, 3), 180, np.uint8)
    pixels[20:26, 8:88] = 30
    return Image.fromarray(pixels)


@pytest.fixture
def run(model, tmp_path, monkeypatch, capsys):
    """`cracklib predict` in tmp_path → its status, its last line and its messages."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("cracklib.commands._load", lambda name: model)
    (tmp_path / "in/sub").mkdir(parents=True)

    def run(line):
        status, printed = main(["predict", *line.split()]), capsys.readouterr()
        return status, printed.out, printed.err

    return run


def masks(folder):
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*_mask.png"))
    return {name.removesuffix("_mask.png") for name in names}


def table(folder):
    with (folder / "cracks.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_every_file_is_done_or_named(run, photo, tmp_path):
    for name in ("a.avif", "b.jfif", "c.gif", "sub/a.png"):
        photo.save(f"in/{name}")
    photo.save("in/d.tif", save_all=True, append_images=[photo.rotate(180)])
    for name in ("notes.txt", "sub/raw.cr2", "sub/bad.jpg", ".DS_Store"):
        (tmp_path / "in" / name).write_text("no picture")
    (tmp_path / "in/gone.png").symlink_to("nowhere")
    (tmp_path / "in/sub/up").symlink_to("..")
    status, last_line, messages = run("in --out out")
    assert status == 1 and "5 done, 2 failed, 2 skipped" in last_line
    assert all(name in messages for name in ("notes.txt", "raw.cr2", "bad.jpg", "gone.png"))
    assert masks(tmp_path / "out") == {"a", "b", "c", "d_page1", "d_page2", "sub/a"}
    first, second = (np.asarray(Image.open(f"out/d_page{n}_mask.png")) for n in (1, 2))
    assert first.sum() == 255 * 6 * 80 and np.array_equal(second, first[::-1, ::-1])


def test_results_inside_the_input_are_not_photos(run, photo, tmp_path):
    photo.save("in/a.png")
    (tmp_path / "in/notes.txt").touch()
    for _ in range(2):
        status, last_line, _ = run("in --out in/results --measure")
        assert status == 0 and "1 done, 0 failed, 1 skipped" in last_line
    assert masks(tmp_path / "in") == {"results/a"}


def test_a_folder_with_namesakes_and_a_corrupt_file(model, photo, tmp_path):
    photo.save(tmp_path / "a.jpg")
    photo.rotate(180).save(tmp_path / "a.png")
    photo.save(tmp_path / "b.png")
    photo.save(tmp_path / "b_mask.png")  # the user's own, with the name of b's result
    (tmp_path / "broken.jpg").write_bytes((tmp_path / "a.jpg").read_bytes()[:700])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    for _ in range(2):  # a second run neither reads the first's results nor piles up more
        [failure] = predict_files(model, [tmp_path], tmp_path, progress=False)
        assert "broken.jpg" in failure
        assert {path.name for path in tmp_path.iterdir() if path not in before} == {
            stem + ending
            for stem in ("a.jpg", "a.png", "b.png", "b_mask")
            for ending in ("_mask.png", "_overlay.jpg")
        }
    assert all(path.read_bytes() == content for path, content in before.items())
    saved = np.asarray(Image.open(tmp_path / "a.png_mask.png"))
    assert np.array_equal(saved, 255 * predict(model, tmp_path / "a.png").mask)


def test_a_namesake_from_an_earlier_run_keeps_its_results(model, photo, tmp_path):
    for folder in ("north", "south"):
        (tmp_path / folder).mkdir()
        photo.save(tmp_path / folder / "a.png")
        assert predict_files(model, [tmp_path / folder], tmp_path / "out", progress=False) == []
    assert masks(tmp_path / "out") == {"a", "a.png"}


def test_missing_inputs_are_named(model, tmp_path):
    inputs = [tmp_path, tmp_path / "no.jpg"]
    failures = predict_files(model, inputs, tmp_path / "out", progress=False)
    assert "holds no pictures" in failures[0] and "no.jpg" in failures[1]


def test_a_result_that_cannot_be_written_fails_alone(run, photo, tmp_path):
    photo.save("in/sub/a.png")
    photo.save("in/b.png")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/sub").write_text("a file in the subfolder's place")
    status, last_line, messages = run("in --out out")
    assert status == 1 and "1 done, 1 failed" in last_line and "a.png" in messages


def test_reading_and_writing_overlap_the_network(run, photo, monkeypatch):
    """The third read, the second prediction and the first write must all be under way at once."""
    meeting = threading.Barrier(3, timeout=20)

    def meet_at_call(owner, name, number):
        work, calls = getattr(owner, name), []

        def waiting(*arguments):
            calls.append(name)
            if len(calls) == number:
                meeting.wait()
            return work(*arguments)

        monkeypatch.setattr(owner, name, waiting)

    meet_at_call(inputs, "count_pages", 3)
    meet_at_call(batch, "predict", 2)
    meet_at_call(outputs, "write_overlay", 1)
    for name in "abc":
        photo.save(f"in/{name}.png")
    assert "3 done" in run("in --out out")[1]


def test_the_table_opens_safely_in_a_spreadsheet(run, photo, tmp_path):
    for name in ("=a.png", 'é, "b";=1.png'):
        photo.save(f"in/{name}")
    Image.new("RGB", (50, 50), "grey").save("in/sound.png")
    assert run("in --out out --mm-per-pixel 0.2")[0] == 0
    assert (tmp_path / "out/cracks.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    first, second = table(tmp_path / "out")
    assert (first["photo"], first["overlay"]) == ("'=a.png", "'=a_overlay.jpg")
    assert second["photo"] == 'é, "b";=1.png'
    sizes = [float(first[name]) for name in ("number", "length", "mean_width", "direction")]
    assert sizes == pytest.approx([1, 16, 1.2, 0], abs=0.1) and first["unit"] == "mm"


def test_a_second_run_keeps_other_photos_rows(run, photo, tmp_path):
    for name in ("=a", "b"):
        photo.save(f"in/{name}.png")
    run("in --out out --measure")
    kept = table(tmp_path / "out")[1]
    run("in/=a.png --out out --mm-per-pixel 2")
    redone, other = table(tmp_path / "out")
    assert (redone["unit"], kept["unit"]) == ("mm", "px") and other == kept


def test_namesakes_are_told_apart_in_the_table(run, photo, tmp_path):
    photo.save("in/a.png")
    photo.save("in/sub/a.png")
    run("in/a.png in/sub/a.png --out out --measure")
    assert [row["photo"] for row in table(tmp_path / "out")] == ["in/a.png", "in/sub/a.png"]


@pytest.mark.parametrize("content", [b"", b"wall,remark\n1,ok\n", b"\xff\xfe\0"])
def test_someone_elses_table_is_not_replaced(run, photo, tmp_path, content):
    photo.save("a.png")
    (tmp_path / "cracks.csv").write_bytes(content)
    status, _, messages = run("a.png --out . --measure")
    assert status == 1 and "cracks.csv" in messages
    assert (tmp_path / "cracks.csv").read_bytes() == content


def test_a_bad_scale_is_refused_before_any_work(model, tmp_path):
    with pytest.raises(CracklibError, match="mm_per_pixel"):
        predict_files(model, [tmp_path], tmp_path / "out", mm_per_pixel=0)
    assert not (tmp_path / "out").exists()


def test_labelme_files_are_a_dataset_and_corrections_are_kept(run, photo, tmp_path):
    photo.save("in/a.jpg")
    photo.save("in/b.tif", save_all=True, append_images=[photo.rotate(180)])
    assert run("in --out out --labelme")[0] == 0
    samples = load_dataset("./out").split("all")
    assert [sample.load()[1].sum() for sample in samples] == pytest.approx([480] * 3, rel=0.03)
    labels = tmp_path / "out/a.json"
    labels.write_text(corrected := labels.read_text().replace('"crack"', '"joint"'))
    status, _, messages = run("in --out out --labelme")
    assert status == 1 and "a.json" in messages and labels.read_text() == corrected
