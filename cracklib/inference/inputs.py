"""What `cracklib predict` is given: the pictures among files and folders, and their pages."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal, NamedTuple

from cracklib import data
from cracklib.data.decoding import count_pages
from cracklib.data.pictures import is_picture, is_result, walk_files
from cracklib.errors import CracklibError

ONE_PICTURES_TROUBLE = (CracklibError, OSError, MemoryError)


class Outcome(NamedTuple):
    """What became of a file, or of one of its pages."""

    path: Path
    status: Literal["done", "failed", "skipped"]
    message: str = ""


class Page(NamedTuple):
    path: Path
    name: Path  # inside the folder that was given; its results lie in the same subfolder
    number: int | None  # None if the file has only one
    share: float  # of its file

    def called(self, path: Path) -> str:
        return f"{path.as_posix()}, page {self.number}" if self.number else path.as_posix()

    def failure(self, error: Exception) -> Outcome:
        reason = str(error) or "it does not fit in memory."
        is_named = str(self.path) in reason and not self.number
        message = reason if is_named else f"{self.called(self.path)}: {reason}"
        return Outcome(self.path, "failed", message)


Arrival = tuple[Page, data.Photo | Exception]


def find_pictures(
    inputs: Iterable[str | os.PathLike], out: Path, tell: Callable[[Outcome], None]
) -> dict[Path, Path]:
    """Each picture's path, and its name inside the folder that was given."""
    found: dict[Path, tuple[Path, Path]] = {}  # a picture named twice is done once
    for given in (Path(each).expanduser() for each in inputs):
        if not given.is_dir():
            found.setdefault(given.resolve(), (given, Path(given.name)))
            continue
        has_pictures, holds_out = False, given.resolve() in out.resolve().parents
        for path in walk_files(given):
            if is_result(path):
                continue
            if holds_out and out.resolve() in path.resolve().parents:
                if is_picture(path):  # such as the copies for LabelMe
                    tell(Outcome(path, "skipped", f"Skipped {path}: it is among the results."))
            elif path.is_dir():
                tell(Outcome(path, "failed", f"Cannot look into {path}."))
            elif not is_picture(path) or (path.exists() and not path.is_file()):
                tell(Outcome(path, "skipped", f"Skipped {path}: not a known picture format."))
            else:
                found.setdefault(path.resolve(), (path, path.relative_to(given)))
                has_pictures = True
        if not has_pictures:
            tell(Outcome(given, "failed", f"{given} holds no pictures."))
    return dict(found.values())


def _read(pictures: dict[Path, Path]) -> Iterator[Arrival]:
    for path, name in pictures.items():
        try:
            pages = count_pages(path)
        except CracklibError:
            pages = 1  # reading it says why
        for number in range(1, pages + 1):
            page = Page(path, name, number if pages > 1 else None, 1 / pages)
            try:
                yield page, data.read_photo(path, page.number)
            except ONE_PICTURES_TROUBLE as error:
                yield page, error


def read_ahead(pictures: dict[Path, Path], reading: ThreadPoolExecutor) -> Iterator[Arrival]:
    pages = _read(pictures)
    coming = reading.submit(next, pages, None)
    while arrived := coming.result():
        coming = reading.submit(next, pages, None)
        yield arrived
