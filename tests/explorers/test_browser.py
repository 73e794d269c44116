import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

pytestmark = pytest.mark.browser
driver = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "explorers.py"))
jupyterlab, new_picture = driver["jupyterlab"], driver["new_picture"]

PIXELS = """image => {
    const canvas = Object.assign(document.createElement("canvas"), {width: 512, height: 512});
    canvas.getContext("2d").drawImage(image, 0, 0);
    return canvas.toDataURL();
}"""
CELLS = [
    """
import cracklib
from cracklib.viz import explorers
model, image = cracklib.build_model("hfr-mamba-tiny"), cracklib.data.generate_crack(0, (64, 128))[0]
explorers.attention(model, image)""",
    "explorers.upload(model, image)",
    "explorers.heatmaps(model, model, image, names=('<i>mine</i>', 'ours'))",
]


def test_click_slide_and_upload_in_jupyterlab(tmp_path):
    # Noise does not compress, so this file is over Jupyter's limit for one message.
    noise = np.random.default_rng(0).integers(0, 256, (400, 10_240, 3), np.uint8)
    Image.fromarray(noise).save(tmp_path / "large.bmp")
    (tmp_path / "broken.jpg").write_text("no picture")

    with jupyterlab(CELLS, tmp_path) as page:
        attention, upload, heatmaps = (page.locator(".jp-Cell").nth(i) for i in range(3))

        def changes(cell, action):
            panel = cell.locator(".crack-image").nth(1)
            before = panel.evaluate(PIXELS)
            with new_picture(cell):
                action()
            return panel.evaluate(PIXELS) != before

        photo = attention.locator(".crack-image").first
        box = photo.bounding_box()
        spot = {"x": box["width"] * 100.5 / 128, "y": box["height"] * 10.5 / 64}
        assert changes(attention, lambda: photo.click(position=spot))
        assert "query (y, x) 10, 100" in attention.inner_text()
        assert changes(attention, lambda: attention.locator(".noUi-handle").press("ArrowRight"))

        file = upload.locator("input[type=file]")
        file.set_input_files(tmp_path / "broken.jpg")
        upload.get_by_role("alert").get_by_text("Cannot read the picture").wait_for()
        assert changes(upload, lambda: file.set_input_files(tmp_path / "large.bmp"))
        assert "1024×40" in upload.inner_text()
        upload.locator(".crack-error").wait_for(state="hidden")

        assert heatmaps.locator(".crack-title").nth(1).inner_text().startswith("<i>mine</i>")
        local = ("http://127.0.0.1:", "blob:", "data:")
        assert page.requested and [url for url in page.requested if not url.startswith(local)] == []
