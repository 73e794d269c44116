import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from cracklib import CracklibError
from cracklib.data import read_mask


def paint(mask, on, off=0, dtype=np.uint8):
    where = mask[..., None] if np.ndim(on) else mask
    return Image.fromarray(np.where(where, on, off).astype(dtype))


def palette(indices, colours):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(colours)
    return image


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


STYLES = {
    "0/1": lambda m: paint(m, 1),
    "0/255": lambda m: paint(m, 255),
    "1-bit": Image.fromarray,
    "16-bit": lambda m: paint(m, 65535, dtype=np.uint16),
    "16-bit 0/1": lambda m: paint(m, 1, dtype=np.uint16),
    "rgb": lambda m: paint(m, [255, 255, 255]),
    "blue": lambda m: paint(m, [0, 0, 1]),
    "rgba": lambda m: paint(m, [255] * 4, [0, 0, 0, 255]),
    "red on transparent white": lambda m: paint(m, [255, 0, 0, 255], [255, 255, 255, 0]),
    "translucent red": lambda m: paint(m, [255, 0, 0, 100], [0, 0, 0, 0]),
    "black on transparent": lambda m: paint(m, [0, 0, 0, 255], [0, 0, 0, 0]),
    "white on transparent": lambda m: paint(m, [255] * 4, [255, 255, 255, 0]),
    "dark red index 1": lambda m: palette(m, [0, 0, 0, 128, 0, 0]),
    "white index 0": lambda m: palette(~m, [255, 255, 255, 0, 0, 0]),
}


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_styles_mean_the_same(tmp_path, crack, style, suffix):
    for mask in (crack[1], np.zeros_like(crack[1])):
        STYLES[style](mask).save(tmp_path / f"m{suffix}")
        assert np.array_equal(read_mask(tmp_path / f"m{suffix}"), mask)


@pytest.mark.parametrize("quality", [50, 75, 95])
@pytest.mark.parametrize("on", [255, [255, 0, 0], [128, 0, 0]])
def test_jpeg_ringing_is_not_crack(tmp_path, crack, quality, on):
    paint(crack[1], on).save(tmp_path / "m.jpg", quality=quality)
    assert iou(read_mask(tmp_path / "m.jpg"), crack[1]) > (0.99 if on == 255 else 0.85)


def test_jpeg_ringing_survives_saving_as_png(tmp_path, crack):
    paint(crack[1], 255).save(tmp_path / "m.jpg")
    with Image.open(tmp_path / "m.jpg") as image:
        image.save(tmp_path / "m.png")
    assert iou(read_mask(tmp_path / "m.png"), crack[1]) > 0.99


def test_a_black_jpeg_stays_empty(tmp_path):
    specks = np.random.default_rng(0).integers(6, size=(32, 32), dtype=np.uint8)
    Image.fromarray(specks).save(tmp_path / "m.jpg", quality=100)
    assert not read_mask(tmp_path / "m.jpg").any()
    with pytest.raises(CracklibError, match="PNG"):
        read_mask(tmp_path / "m.jpg", crack_value=1)


@pytest.mark.parametrize(
    ("name", "background", "other", "value"),
    [
        ("m.png", 255, 255, 0),
        ("m.jpg", 255, 255, 0),
        ("m.png", 1, 1, 2),
        ("m.png", 0, 204, 255),
        ("m.jpg", 0, 204, 255),
        ("m.jpg", 0, 128, 255),
    ],
)
def test_ambiguous_masks_ask_for_the_value(tmp_path, crack, name, background, other, value):
    levels = np.full(crack[1].shape, background, np.uint8)
    levels[:8] = other
    levels[crack[1]] = value
    Image.fromarray(levels).save(tmp_path / name, quality=95)
    with pytest.raises(CracklibError, match=rf"{name}: it holds .*{value} \(.*crack-value"):
        read_mask(tmp_path / name)
    for stated in (value, str(value)):
        assert iou(read_mask(tmp_path / name, stated), crack[1]) > 0.99


def test_a_mask_of_only_ones_is_not_all_crack(tmp_path):
    Image.new("L", (8, 8), 1).save(tmp_path / "m.png")
    with pytest.raises(CracklibError, match=r"1 \(100.0%\)"):
        read_mask(tmp_path / "m.png")
    assert not read_mask(tmp_path / "m.png", 2).any()


def test_many_small_labels_are_not_taken_for_noise(tmp_path):
    Image.fromarray(np.diag(np.arange(12, dtype=np.uint8))).save(tmp_path / "m.png")
    with pytest.raises(CracklibError, match="crack-value"):
        read_mask(tmp_path / "m.png")


def test_colour_classes_are_picked_by_colour_or_index(tmp_path, crack):
    indices = np.where(crack[1], 2, np.arange(128) < 9)
    palette(indices, [0, 0, 0, 128, 0, 0, 0, 128, 0]).save(tmp_path / "m.png")
    with pytest.raises(CracklibError, match=r"#008000.*#800000"):
        read_mask(tmp_path / "m.png")
    for stated in (2, "#008000"):
        assert np.array_equal(read_mask(tmp_path / "m.png", stated), crack[1])
    with pytest.raises(CracklibError, match="whole number or a colour"):
        read_mask(tmp_path / "m.png", "green")


def test_crackforest_labels(tmp_path):
    savemat(tmp_path / "m.mat", {"groundTruth": {"Segmentation": np.uint8([[1, 2], [3, 4]])}})
    assert read_mask(tmp_path / "m.mat").tolist() == [[False, True], [False, False]]
    (tmp_path / "m.mat").write_bytes(b"broken")
    with pytest.raises(CracklibError, match=r"m\.mat"):
        read_mask(tmp_path / "m.mat")
