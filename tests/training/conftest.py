import pytest
from PIL import Image

from cracklib.data import generate_crack


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    root = tmp_path_factory.mktemp("photos")
    for split, seeds in {"train": range(6), "val": range(6, 8), "test": range(8, 10)}.items():
        for seed in seeds:
            for kind, pixels in zip(("images", "masks"), generate_crack(seed, 96), strict=True):
                (root / split / kind).mkdir(parents=True, exist_ok=True)
                Image.fromarray(pixels).save(root / split / kind / f"{seed}.png")
    return root
