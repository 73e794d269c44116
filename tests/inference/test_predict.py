"""Users' photos, with the default model."""

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image

from cracklib import predict


def iou(a, b):
    assert a.any()
    return (a & b).sum() / (a | b).sum()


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


def test_a_tensor_gives_the_arrays_mask(model, photo):
    tensor = torch.from_numpy(np.array(photo)).permute(2, 0, 1) / 255
    assert np.array_equal(predict(model, tensor).mask, predict(model, photo).mask)


def test_a_transparent_border_is_not_picture(model, photo):
    y, x = np.mgrid[: photo.height, : photo.width]
    outside = (x + y < 120) | (abs(x - 300) < 3)  # a corner, and a seam between two flights
    pixels = np.array(photo.convert("RGBA"))
    pixels[outside] = 0
    result, whole = predict(model, pixels), predict(model, photo).mask
    assert not result.mask[outside].any() and (result.overlay()[outside] == 255).all()
    assert iou(result.mask, whole & ~outside) > 0.85


def test_a_notebook_shows_the_result(model, photo):
    assert predict(model, photo)._repr_jpeg_().startswith(b"\xff\xd8")
