import pytest
from PIL import Image

from cracklib import load_model
from cracklib.data import generate_crack


@pytest.fixture(scope="module")
def model():
    return load_model()


@pytest.fixture(scope="module")
def photo():
    return Image.fromarray(generate_crack(3, (256, 384), width=8)[0])
