import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image

from cracklib import CracklibError
from cracklib.data import fingerprint, list_pictures, read_picture

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("name", "mode", "error"),
    [
        ("a.png", "RGB", 0),
        ("mur fissuré 1.2.PNG", "RGBA", 0),
        ("a.bmp", "RGB", 0),
        ("a.tiff", "CMYK", 0),
        ("a.png", "P", 2),
        ("a.JPG", "RGB", 3),
        ("a.jpeg", "CMYK", 3),
        ("a.webp", "RGB", 3),
    ],
)
def test_formats_give_the_same_pixels(tmp_path, crack, name, mode, error):
    image = Image.fromarray(crack[0]).convert(mode, palette=Image.Palette.ADAPTIVE)
    image.save(tmp_path / name, **({"quality": 95} if error == 3 else {}))
    for source in (tmp_path / name, str(tmp_path / name), (tmp_path / name).read_bytes(), image):
        pixels = read_picture(source)
        assert pixels.dtype == np.uint8 and pixels.flags.writeable
        assert np.abs(pixels.astype(int) - crack[0]).mean() <= error


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("dtype", ["u1", "<u2", ">u2"])
def test_grey_of_any_depth_is_scaled_not_clipped(tmp_path, crack, suffix, dtype):
    grey = crack[0][..., 1]
    stored = grey if dtype == "u1" else (grey * np.uint16(257)).astype(dtype)
    Image.fromarray(stored).save(tmp_path / f"a{suffix}")
    assert np.array_equal(read_picture(tmp_path / f"a{suffix}"), np.dstack([grey] * 3))


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
def test_exif_rotation_is_applied_once(tmp_path, crack, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    path = tmp_path / f"a{suffix}"
    Image.fromarray(np.rot90(crack[0])).save(path, exif=exif)
    with Image.open(path) as opened:
        for source in (path, opened):
            assert np.abs(read_picture(source).astype(int) - crack[0]).mean() < 6


def test_arrays(crack):
    image = crack[0]
    with_alpha = np.dstack([image, image[..., 0]])
    for array in (image / 255, image * np.uint16(257), image.astype(int), with_alpha):
        assert np.array_equal(read_picture(array), image)
    assert read_picture(np.ones((1, 1))).tolist() == [[[255, 255, 255]]]


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.full((4, 4), 200.0), "0 to 1"),
        (np.full((4, 4), np.nan), "nan"),
        (np.zeros((3, 8, 8), np.uint8), "shape"),
        (np.zeros((0, 8), np.uint8), "shape"),
    ],
)
def test_bad_arrays_say_why(array, cause):
    with pytest.raises(CracklibError, match=cause):
        read_picture(array)


def test_bad_files_are_named(tmp_path, crack):
    for name in ("cut.jpg", "cut.png", "cut.webp", "cut.bmp", "cut.heic"):
        Image.fromarray(crack[0]).save(tmp_path / name)
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:900])
    (tmp_path / "empty.png").touch()
    for path in [*tmp_path.iterdir(), tmp_path / "absent.png"]:
        with pytest.raises(CracklibError, match=path.name):
            read_picture(path)


def test_heic_is_read_upright(tmp_path, crack):
    upright, exif = crack[0][:96, :128], Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(upright)).save(tmp_path / "a.HEIC", quality=95, exif=exif.tobytes())
    for source in (tmp_path / "a.HEIC", (tmp_path / "a.HEIC").read_bytes()):
        assert np.abs(read_picture(source).astype(int) - upright).mean() < 3


@pytest.mark.parametrize("side", [13_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    Image.new("L", (1, 1)).save(tmp_path / "a.png")
    png = (tmp_path / "a.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    with pytest.raises(CracklibError, match="160 megapixels"):
        read_picture(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])


def test_a_hundred_megapixels_pass_silently(tmp_path):
    Image.new("1", (10_000, 10_000)).save(tmp_path / "a.png")
    assert read_picture(tmp_path / "a.png").shape == (10_000, 10_000, 3)


def test_listing_is_sorted_and_skips_junk(tmp_path):
    for name in ("b.PNG", "a.jpg", "._a.jpg", ".DS_Store", "Thumbs.db", "notes.txt"):
        (tmp_path / name).touch()
    (tmp_path / "folder.png").mkdir()
    assert [path.name for path in list_pictures(tmp_path)] == ["a.jpg", "b.PNG"]


def test_fingerprint_follows_pixels_and_shape(crack):
    image = crack[0]
    assert fingerprint(image) == fingerprint(np.asfortranarray(image))
    assert len({fingerprint(x) for x in (image, image ^ 1, image.reshape(128, 96, 3))}) == 3
