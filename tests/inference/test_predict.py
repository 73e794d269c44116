"""Users' photos, with the default model."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageFilter

from cracklib import CracklibError, build_model, load_model, predict
from cracklib.data import generate_crack, load_dataset
from cracklib.inference import picture_logits, predict_files
from cracklib.inference.scales import empty_magnification
from cracklib.inference.tiling import spans
from cracklib.models import Usage


@pytest.fixture(scope="module")
def model():
    return load_model()


@pytest.fixture(scope="module")
def photo():
    return Image.fromarray(generate_crack(3, (256, 384), width=8)[0])


def iou(a, b):
    assert a.any()
    return (a & b).sum() / (a | b).sum()


def enlarged(mask, factor):
    return mask.repeat(factor, 0).repeat(factor, 1)


@given(length=st.integers(1, 5000), tile=st.sampled_from([1, 3, 32, 128, 400, 768]))
def test_tiles_cover_every_pixel_once_in_all(length, tile):
    total = np.zeros(length)
    for window, weights in spans(length, tile):
        assert len(weights) == len(total[window]) <= tile
        total[window] += weights
    np.testing.assert_allclose(total, 1, atol=1e-5)


def test_tiles_land_where_they_came_from():
    model = build_model("unet")
    model.segment, model.usage = lambda x: [x[:, :1]], Usage(tile=32)
    image = np.random.default_rng(0).integers(256, size=(75, 131, 3), dtype=np.uint8)
    np.testing.assert_allclose(picture_logits(model, image), image[..., 0] / 255 * 4 - 2, atol=1e-5)
    assert model.training


def test_full_attention_never_meets_more_than_a_tile():
    model, sides = load_model("mixercseg"), []
    model.register_forward_pre_hook(lambda _, inputs: sides.extend(inputs[0].shape[2:]))
    predict(model, generate_crack(0, (300, 700))[0])
    assert max(sides) <= model.usage.tile <= 512


def test_no_seams(model):
    image, _ = generate_crack(5, (700, 700))
    assert model.usage.tile < 700
    tiled = predict(model, image, scale=1).mask
    with torch.no_grad():
        whole = model(torch.from_numpy(image).permute(2, 0, 1)[None] / 255)[0, 0].numpy() > 0
    assert iou(tiled, whole) > 0.85


@pytest.mark.parametrize("size", [(1, 1), (1, 900), (33, 47), (350, 525), (600, 900)])
@pytest.mark.parametrize("colour", [0, 60, 128, 255, (200, 30, 30)])
def test_a_blank_picture_of_any_size_gives_an_empty_mask(model, size, colour):
    result = predict(model, np.full((*size, 3), colour, np.uint8))
    assert result.mask.shape == result.probability.shape == size
    assert not result.mask.any()


@pytest.mark.parametrize("size", [(33, 47), (350, 525)])
def test_borders_are_no_cracks(model, size):
    for seed in range(4):
        image, _ = generate_crack(seed, 544, cracked=False, distractors=False)
        mask = predict(model, image[: size[0], : size[1]]).mask
        mask[4:-4, 4:-4] = False
        assert not mask.any()


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("a.png", "RGB"), ("a.PNG", "RGBA"), ("é 1.2.tif", "RGB"), ("a.tiff", "CMYK"),
        ("a.bmp", "RGB"), ("a.JPG", "RGB"), ("a.jpeg", "CMYK"), ("a.webp", "RGB"),
        ("a.png", "P"), ("a.png", "L"), ("a.png", "I;16"), ("a.tif", "I;16"),
    ],
)  # fmt: skip
def test_every_format_gives_the_clean_mask(model, photo, tmp_path, name, mode):
    if mode == "I;16":
        saved = Image.fromarray(np.asarray(photo.convert("L")).astype(np.uint16) * 257)
    else:
        saved = photo.quantize() if mode == "P" else photo.convert(mode)
    saved.save(tmp_path / name, quality=90) if "tif" not in name else saved.save(tmp_path / name)
    lossless = mode in ("RGB", "RGBA", "CMYK") and name.lower().endswith(
        ("png", "tif", "tiff", "bmp")
    )
    assert iou(predict(model, tmp_path / name).mask, predict(model, photo).mask) >= (
        1 if lossless else 0.95
    )


def test_the_mask_lines_up_with_what_a_viewer_shows(model, photo, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    photo.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "a.png", exif=exif)
    assert np.array_equal(predict(model, tmp_path / "a.png").mask, predict(model, photo).mask)


def test_a_photo_enlarged_six_times_gives_much_the_same_mask(model, photo):
    result = predict(model, photo.resize((6 * photo.width, 6 * photo.height)))
    assert result.scale == 1 / 6
    assert iou(result.mask, enlarged(predict(model, photo).mask, 6)) > 0.85


def test_real_photos_enlarged_six_times(model, real_data):
    agreements = []
    for sample in load_dataset("deepcrack").split("val")[::6]:
        photo = Image.fromarray(sample.load()[0])
        large = predict(model, photo.resize((6 * photo.width, 6 * photo.height))).mask
        agreements.append(iou(large, enlarged(predict(model, photo).mask, 6)))
    assert np.mean(agreements) > 0.8


def test_wide_cracks_in_a_sharp_photo_are_found_by_shrinking_it(model):
    image, mask = generate_crack(3, 384, width=14)
    large = np.asarray(Image.fromarray(image).resize((1536, 1536)))
    grainy = (
        (large + np.random.default_rng(0).normal(0, 12, (1536, 1536, 1)))
        .clip(0, 255)
        .astype(np.uint8)
    )
    assert empty_magnification(Image.fromarray(grainy)) == 1
    result = predict(model, grainy)
    assert result.scale < 1
    assert iou(result.mask, enlarged(mask, 4)) > 0.7


def test_hairlines_in_a_large_photo_are_not_shrunk_away(model):
    image, mask = generate_crack(2, 1200, width=3, distractors=False)
    result = predict(model, image)
    assert result.scale == 1
    assert iou(result.mask, mask) > 0.5


def test_a_hairline_among_soft_shadows_counts_as_detail():
    blobs = Image.fromarray(np.random.default_rng(0).integers(100, 200, (16, 16), np.uint8))
    wall = np.array(blobs.resize((2048, 2048)).filter(ImageFilter.GaussianBlur(8)))
    wall[:, 1000:1002] -= 60
    assert empty_magnification(Image.fromarray(wall)) == 1


@pytest.mark.parametrize("scale", [0, -1, 5, float("nan")])
def test_a_senseless_scale_is_refused(model, photo, scale):
    with pytest.raises(CracklibError, match="scale must be"):
        predict(model, photo, scale)


def test_a_folder_with_namesakes_and_a_corrupt_file(model, photo, tmp_path):
    photo.save(tmp_path / "a.jpg")
    photo.rotate(180).save(tmp_path / "a.png")
    photo.save(tmp_path / "b.png")
    photo.save(tmp_path / "b_mask.png")  # the user's own, with the name of b's result
    (tmp_path / "broken.jpg").write_bytes((tmp_path / "a.jpg").read_bytes()[:900])
    (tmp_path / ".DS_Store").touch()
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
    assert sorted(p.name for p in (tmp_path / "out").glob("*.png")) == [
        "a.png_mask.png",
        "a_mask.png",
    ]


def test_missing_inputs_are_named(model, tmp_path):
    failures = predict_files(
        model, [tmp_path, tmp_path / "no.jpg"], tmp_path / "out", progress=False
    )
    assert "holds no pictures" in failures[0]
    assert "no.jpg" in failures[1]


def test_a_notebook_shows_the_result(model, photo):
    assert predict(model, photo)._repr_jpeg_().startswith(b"\xff\xd8")
