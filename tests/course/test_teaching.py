import ast
import shutil
from pathlib import Path

import nbformat
import pytest

from cracklib.cli import main
from cracklib.course.exercises import all_exercises
from cracklib.course.lessons import find_lessons
from cracklib.course.runner import read_notebook
from cracklib.course.teaching import report, with_solutions


def exercise_cells(notebook):
    return [cell for cell in notebook.cells if "exercise" in cell.metadata.get("tags", [])]


@pytest.mark.parametrize("lesson", find_lessons()[1:], ids=lambda path: path.stem)
def test_solutions_pass_with_only_the_lessons_imports(lesson):
    notebook, names = with_solutions(lesson), {}
    first = ast.parse(next(cell.source for cell in notebook.cells if cell.cell_type == "code"))
    imports = [node for node in first.body if isinstance(node, ast.Import | ast.ImportFrom)]
    exec(ast.unparse(ast.Module(imports, [])), names)
    assert len(exercise_cells(notebook)) >= 3
    for cell in exercise_cells(notebook):
        *definitions, _ = ast.parse(cell.source).body
        exec(ast.unparse(ast.Module(definitions, [])), names)
        assert all_exercises()[definitions[-1].name].check(names[definitions[-1].name])


def test_solutions_never_replace_a_notebook():
    Path("solved").mkdir()
    Path("solved/11_training.ipynb").write_text("mine")
    assert main(["teach", "solutions", "solved"]) == 0
    assert Path("solved/11_training.ipynb").read_text() == "mine"
    assert len(list(Path("solved").iterdir())) == len(find_lessons())


def test_a_report_reads_saved_outputs_and_lists_a_deleted_exercise():
    notebook = read_notebook(find_lessons(["11"])[0])
    notebook.cells.remove(exercise_cells(notebook)[0])
    nbformat.write(notebook, "renamed.ipynb")
    statuses = {name: status for name, (status, _) in report(Path("renamed.ipynb")).items()}
    assert statuses == {
        "tversky_loss": "Not run",
        "polynomial_rate": "Not tried",
        "pooled_f1": "Not tried",
    }


def test_a_report_can_run_the_notebook_past_an_error(capsys):
    _, rate, pooled = exercise_cells(with_solutions(find_lessons(["11"])[0]))
    rate.source = rate.source.replace("0.9", "1.0")
    setup = "import numpy as np\nfrom cracklib.course.exercises import training as exercises\n1 / 0"
    cells = [nbformat.v4.new_code_cell(setup), rate, pooled]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), "mine.ipynb")
    Path("broken.ipynb").write_text("{")
    assert main(["teach", "report", "broken.ipynb", "mine.ipynb", "--run"]) == 1
    printed = capsys.readouterr()
    assert "1 of 2 passed" in printed.out and "straight line" in printed.out
    assert "broken.ipynb is not a notebook" in printed.err


@pytest.fixture
def page():
    """Chromium, in which any request that is not for a local file fails the test."""
    from playwright.sync_api import sync_playwright

    outside = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.route("http*://**", lambda route: (outside.append(route.request.url), route.abort()))
        page.on("pageerror", lambda error: outside.append(str(error)))
        yield page
    assert outside == []


def click_changes_the_answer(screen):
    from playwright.sync_api import expect

    facts = screen.locator(".crack-facts")
    for act in (
        lambda: screen.locator(".crack-image").first.click(position={"x": 9, "y": 9}),
        lambda: screen.locator("select").select_option(label="2"),
    ):
        before = facts.text_content()
        act()
        expect(facts).not_to_have_text(before)


@pytest.mark.browser
def test_a_saved_explorer_answers_clicks(page):
    from cracklib import load_model
    from cracklib.data import generate_crack
    from cracklib.viz import explorers

    explorers.attention(load_model(), generate_crack(3, (96, 160))[0]).save("x.html")
    assert Path("x.html").stat().st_size <= 3_000_000
    page.goto(Path("x.html").resolve().as_uri())
    click_changes_the_answer(page)


@pytest.mark.browser
@pytest.mark.site
def test_slides_typeset_and_turn(page):
    assert main(["teach", "slides", "11"]) == 0
    page.goto(Path("slides/11_training.slides.html").resolve().as_uri())
    page.locator("mjx-container svg").first.wait_for(state="attached")
    assert page.locator("section:has(img)").count() >= 5
    page.keyboard.press("ArrowRight")
    page.wait_for_function("scrollY > innerHeight / 2")


@pytest.mark.browser
@pytest.mark.site
def test_the_site_works_offline(page):
    from scripts.site import build_site

    site = Path("site").resolve()
    assert build_site(site) == 0
    for file in site.rglob("*.html"):
        if "_static" not in file.parts:
            page.goto(file.as_uri())
    page.goto((site / "search.html").as_uri() + "?q=snake_conv2d")
    page.get_by_role("link", name="cracklib.ops.snake_conv2d").wait_for()
    page.locator(".sidebar-tree").get_by_text("Hidden attention").click()
    page.locator("mjx-container").first.wait_for()
    click_changes_the_answer(page.frame_locator("iframe").first)
