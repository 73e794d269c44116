import os
from unittest.mock import patch

import nbformat
import pytest


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CRACKLIB_PICTURES", raising=False)
    with patch.dict(os.environ):  # the runner sets JUPYTER_PATH
        yield


@pytest.fixture
def notebook(tmp_path):
    """Writes a notebook of code cells. The first holds its parameters."""

    def write(*sources, name="sample.ipynb", tags=()):
        cells = [nbformat.v4.new_code_cell(source) for source in sources]
        cells[0].metadata.tags = ["parameters"]
        cells[-1].metadata.setdefault("tags", []).extend(tags)
        nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / name)
        return name

    return write


@pytest.fixture
def foreign_kernel(tmp_path, monkeypatch):
    """A user's own "python3" kernel, which cannot run a lesson."""
    spec = tmp_path / "jupyter/kernels/python3/kernel.json"
    spec.parent.mkdir(parents=True)
    spec.write_text('{"argv": ["no-such-python"], "display_name": "Other", "language": "python"}')
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
