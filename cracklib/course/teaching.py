"""For teachers: the edition with solutions, and a report on a learner's notebook."""

import ast
import inspect
import re
import tempfile
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import Any

import nbformat
from nbclient import NotebookClient

from cracklib.course.exercises import COLOURS, all_exercises
from cracklib.course.lessons import find_lessons, prepare_kernel
from cracklib.course.runner import CELL_SECONDS, read_notebook
from cracklib.errors import CracklibError
from cracklib.files import write_atomically

_VERDICT = re.compile(rf"({'|'.join(COLOURS)}): (\w+)\. (.*)", re.S)


def _stubs(notebook: nbformat.NotebookNode) -> dict[str, nbformat.NotebookNode]:
    """Each exercise's cell, by the name of its function."""
    cells = (cell for cell in notebook.cells if "exercise" in cell.metadata.get("tags", []))
    found = ((re.findall(r"^def (\w+)", cell.source, re.M), cell) for cell in cells)
    return {name: cell for names, cell in found for name in names if name in all_exercises()}


def _solved(solution: Callable[..., Any], imported: set[str]) -> str:
    """The solution's source, with an import of whatever else it uses from its own module."""
    source = inspect.getsource(solution)
    used = {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}
    own = {solution.__name__, *solution.__code__.co_varnames}
    needed = ", ".join(sorted(used & solution.__globals__.keys() - imported - own))
    return f"from {solution.__module__} import {needed}\n\n\n" * bool(needed) + source


def with_solutions(lesson: Path) -> nbformat.NotebookNode:
    notebook = read_notebook(lesson)
    first = ast.parse(next(cell.source for cell in notebook.cells if cell.cell_type == "code"))
    imported = {node.asname or node.name for node in ast.walk(first) if isinstance(node, ast.alias)}
    for name, cell in _stubs(notebook).items():
        check = ast.get_source_segment(cell.source, ast.parse(cell.source).body[-1])
        cell.source = f"{_solved(all_exercises()[name].solution, imported)}\n\n{check}"
        cell.outputs, cell.execution_count = [], None
    return notebook


def write_solutions(folder: Path) -> list[Path]:
    """Every lesson with its exercises solved. A notebook that is already there stays."""
    folder.mkdir(parents=True, exist_ok=True)
    new = [lesson for lesson in find_lessons() if not (folder / lesson.name).exists()]
    for lesson in new:
        write_atomically(folder / lesson.name, nbformat.writes(with_solutions(lesson)).encode())
    return [folder / lesson.name for lesson in new]


def report(path: Path, run: bool = False) -> dict[str, tuple[str, str]]:
    """Each exercise's status and advice, from the saved outputs or, with `run`, from fresh ones."""
    notebook = read_notebook(path)
    # By the lesson's own cell ids too, so that a deleted or renamed stub is still listed.
    ids = {cell.get("id") for cell in notebook.cells}
    names: dict[str, nbformat.NotebookNode] = {}
    for lesson in map(read_notebook, find_lessons()):
        if sum(cell.id in ids for cell in lesson.cells) > len(lesson.cells) / 2:
            names |= _stubs(lesson)
    verdicts = dict.fromkeys(names | _stubs(notebook), ("Not run", ""))
    if not verdicts:
        raise CracklibError(f"{path} holds none of the course's exercises.")
    if run:
        prepare_kernel()
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            NotebookClient(
                notebook, kernel_name="python3", allow_errors=True, timeout=CELL_SECONDS,
                interrupt_on_timeout=True, extra_arguments=["--log-level=ERROR"],
            ).execute()  # fmt: skip
    for output in (output for cell in notebook.cells for output in cell.get("outputs", [])):
        found = _VERDICT.fullmatch(output.get("data", {}).get("text/plain", ""))
        if found and found[2] in verdicts:
            verdicts[found[2]] = found[1], found[3]
    return verdicts
