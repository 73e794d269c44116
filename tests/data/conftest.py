import numpy as np
import pytest
from PIL import Image

from cracklib import paths
from cracklib.data import generate_crack


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty CRACKLIB_DATA, and an empty downloads folder beside it."""
    monkeypatch.setenv("CRACKLIB_DATA", str(tmp_path / "data"))
    monkeypatch.setattr(paths, "DOWNLOADS", tmp_path / "downloads")
    return tmp_path / "data"


@pytest.fixture(scope="session")
def crack():
    return generate_crack(3, (96, 128), surface="concrete", width=6, distractors=False)


@pytest.fixture
def write_pair():
    """Writes a small photo, different each time, and a mask with one row of `value`."""
    rng = np.random.default_rng(0)

    def write(photo, mask, value=255, background=0):
        labels = np.full((12, 16), background, np.uint8)
        labels[5] = value
        for path, pixels in (
            (photo, rng.integers(256, size=(12, 16, 3), dtype=np.uint8)),
            (mask, labels),
        ):
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(path)

    return write
