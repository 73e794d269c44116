"""A lesson as slides: one web page that needs no network."""

from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template

import nbformat
from nbconvert import HTMLExporter
from pygments.formatters import HtmlFormatter

from cracklib.course.runner import read_notebook
from cracklib.errors import CracklibError


def slides(lesson: Path) -> str:
    """Each text cell begins a slide, and each figure ends one."""
    try:
        mathjax = files("sphinx-mathjax-offline") / "static" / "mathjax" / "tex-svg-full.js"
    except ModuleNotFoundError:
        raise CracklibError("Slides need MathJax: pip install sphinx-mathjax-offline") from None
    groups: list[list[nbformat.NotebookNode]] = [[]]
    for cell in read_notebook(lesson).cells:
        if cell.cell_type == "markdown":
            groups.append([cell])
        elif "show_solution()" not in cell.source:
            kinds = (kind for output in cell.get("outputs", []) for kind in output.get("data", {}))
            if any(kind.startswith("image/") for kind in kinds):
                groups += [[cell], []]
            else:
                groups[-1].append(cell)
    exporter = HTMLExporter(
        template_name="basic",
        exclude_input_prompt=True,
        exclude_output_prompt=True,
        exclude_anchor_links=True,
    )
    exporter.log.setLevel("ERROR")  # it would remark on every figure that it has no alt text
    pages = (
        exporter.from_notebook_node(nbformat.v4.new_notebook(cells=cells))[0]
        for cells in groups
        if cells
    )
    parts = {
        "title": escape(lesson.stem),
        "colours": HtmlFormatter().get_style_defs(".highlight"),
        "slides": "".join(f"<section>{page}</section>" for page in pages),
        "mathjax": mathjax.read_text(encoding="utf-8"),
    }
    return Template(Path(__file__).with_suffix(".html").read_text(encoding="utf-8")).substitute(
        parts
    )
