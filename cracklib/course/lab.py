"""The learner's own copy of the course, in JupyterLab."""

from pathlib import Path

from cracklib.course.lessons import find_lessons, prepare_kernel
from cracklib.files import write_atomically


def copy_lessons(folder: Path) -> list[Path]:
    """Add the lessons that `folder` lacks. One that is there is the learner's, and stays."""
    folder.mkdir(parents=True, exist_ok=True)
    copies = {folder / lesson.name: lesson for lesson in find_lessons()}
    for copy, lesson in copies.items():
        if not copy.exists():
            write_atomically(copy, lesson.read_bytes())
    return list(copies)


def open_lab(folder: Path, port: int, browser: bool) -> None:
    """Serve `folder` to this machine only, behind Jupyter's token, until Ctrl-C."""
    from jupyterlab.labapp import LabApp

    first = copy_lessons(folder)[0]
    prepare_kernel()
    LabApp.launch_instance(
        [
            "--ip=127.0.0.1",
            f"--port={port}",
            f"--ServerApp.root_dir={folder.resolve()}",
            f"--LabApp.default_url=/lab/tree/{first.name}",
            "--allow-root",  # containers often have no other user
            *([] if browser else ["--no-browser"]),
        ]
    )
