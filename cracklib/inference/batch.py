"""Many picture files in, a mask and an overlay for each out.

While the network works on one picture, other threads read the next and write the last.
"""

import os
import warnings
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Literal, NamedTuple

from tqdm import tqdm

from cracklib import data
from cracklib.data.decoding import count_pages
from cracklib.data.pictures import MASK_ENDING, OVERLAY_ENDING, is_picture, is_result, walk_files
from cracklib.errors import CracklibError
from cracklib.inference import outputs
from cracklib.inference.lanes import two_lanes
from cracklib.inference.measurements import scale_and_unit
from cracklib.inference.prediction import Prediction, predict
from cracklib.inference.scales import check_scale
from cracklib.inference.tiling import evaluating
from cracklib.models import Segmenter

ONE_PICTURES_TROUBLE = (CracklibError, OSError, MemoryError)
SMALL_PHOTO = 600_000  # pixels; two such photos are predicted at once, or two tiles of a larger one


class Outcome(NamedTuple):
    """What became of a file, or of one of its pages."""

    path: Path
    status: Literal["done", "failed", "skipped"]
    message: str = ""


class _Page(NamedTuple):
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


_Arrival = tuple[_Page, data.Photo | Exception]


def predict_files(
    model: Segmenter,
    inputs: Iterable[str | os.PathLike],
    out: str | os.PathLike,
    scale: float | None = None,
    progress: bool = True,
    *,
    measure: bool = False,
    mm_per_pixel: float | None = None,
    labelme: bool = False,
    report: Callable[[Outcome], object] | None = None,
) -> list[str]:
    """Write <stem>_mask.png and <stem>_overlay.jpg into `out` for each picture or folder of them.

    A picture that cannot be done does not stop the rest: the result names every file left undone.

    Args:
        measure: also write cracks.csv, and number the overlays. `mm_per_pixel` implies it.
        labelme: also write <stem>.json and a copy of the photo, to be corrected in LabelMe.
        report: is told each outcome as soon as it is known.
    """
    check_scale(scale)
    scale_and_unit(mm_per_pixel)
    folder, undone = Path(out).expanduser(), []

    def tell(outcome: Outcome) -> None:
        if outcome.message:
            undone.append(outcome.message)
        if report:
            report(outcome)

    table = outputs.CrackTable(folder) if measure or mm_per_pixel else None
    pictures = _find_pictures([inputs] if isinstance(inputs, str | Path) else inputs, folder, tell)
    folder.mkdir(parents=True, exist_ok=True)
    writer = _Writer(folder, pictures, table, mm_per_pixel, labelme)
    shape = "{l_bar}{bar}| [{elapsed}<{remaining}]"  # no count, since tiles advance it by fractions
    try:
        with (
            tqdm(total=len(pictures), bar_format=shape, disable=not (progress and pictures)) as bar,
            warnings.catch_warnings(),  # the threads' own filters must not outlast them
            closing(_outcomes(model, pictures, scale, writer, bar)) as outcomes,
        ):
            for outcome in outcomes:
                tell(outcome)
    finally:
        if table:
            table.save()
    return undone


def _find_pictures(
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


def _read(pictures: dict[Path, Path]) -> Iterator[_Arrival]:
    for path, name in pictures.items():
        try:
            pages = count_pages(path)
        except CracklibError:
            pages = 1  # reading it says why
        for number in range(1, pages + 1):
            page = _Page(path, name, number if pages > 1 else None, 1 / pages)
            try:
                yield page, data.read_photo(path, page.number)
            except ONE_PICTURES_TROUBLE as error:
                yield page, error


@dataclass
class _Writer:
    folder: Path
    pictures: dict[Path, Path]
    table: outputs.CrackTable | None
    mm_per_pixel: float | None
    labelme: bool

    def __post_init__(self) -> None:
        self.names = Counter(self.pictures.values())
        self.stems = Counter(map(_plain_stem, self.pictures.values()))

    def write(self, page: _Page, result: Prediction) -> Outcome:
        try:
            self._write(page, result)
        except ONE_PICTURES_TROUBLE as error:
            return page.failure(error)
        return Outcome(page.path, "done")

    def _write(self, page: _Page, result: Prediction) -> None:
        folder, signature = self.folder / page.name.parent, outputs.signature_of(page.path)
        folder.mkdir(parents=True, exist_ok=True)
        has_namesake = self.stems[_plain_stem(page.name)] > 1
        stem = outputs.free_stem(page.path, page.number, folder, has_namesake)
        overlay = folder / f"{stem}{OVERLAY_ENDING}"
        with ThreadPoolExecutor(1) as beside:  # after the last picture, a second core is idle
            mask = folder / f"{stem}{MASK_ENDING}"
            saved = beside.submit(outputs.write_mask, mask, result.mask, signature)
            cracks = result.cracks(self.mm_per_pixel) if self.table else []
            outputs.write_overlay(overlay, result.overlay(cracks), signature)
            saved.result()
        if self.table:
            name = page.name if self.names[page.name] == 1 else page.path
            self.table.enter(page.called(name), overlay, cracks)
        if self.labelme:
            photo = result.image if page.number else page.path
            data.write_labelme(folder / f"{stem}.json", photo, result.mask)


def _plain_stem(name: Path) -> str:
    return str(name.parent / name.stem).casefold()  # Windows and macOS ignore case


def _read_ahead(pictures: dict[Path, Path], reading: ThreadPoolExecutor) -> Iterator[_Arrival]:
    pages = _read(pictures)
    coming = reading.submit(next, pages, None)
    while arrived := coming.result():
        coming = reading.submit(next, pages, None)
        yield arrived


def _is_large(arrived: _Arrival) -> bool:
    _, photo = arrived
    return isinstance(photo, data.Photo) and photo.pixels[..., 0].size > SMALL_PHOTO


def _outcomes(
    model: Segmenter, pictures: dict[Path, Path], scale: float | None, writer: _Writer, bar: tqdm
) -> Generator[Outcome, None, None]:
    """At most three large pictures are in memory: one being read, one predicted and one written."""

    def advance(page: _Page, share: float) -> None:
        bar.update(0.99 * page.share * share)  # rounding must not carry the bar past its end

    def attempt(arrived: _Arrival) -> tuple[_Page, Prediction | Exception]:
        page, photo = arrived
        if isinstance(photo, Exception):
            return page, photo
        by_tiles = partial(advance, page) if _is_large(arrived) else None
        try:
            return page, predict(model, photo, scale, by_tiles)
        except ONE_PICTURES_TROUBLE as error:
            return page, error

    finished = 0.0
    last: Future[Outcome] | None = None
    with ThreadPoolExecutor(1) as reading, ThreadPoolExecutor(1) as writing, evaluating(model):
        for is_large, arrivals in groupby(_read_ahead(pictures, reading), _is_large):
            with two_lanes(model, not is_large and len(pictures) > 1) as map_in_lanes:
                for page, result in map_in_lanes(attempt, arrivals):
                    if isinstance(result, Exception):
                        yield page.failure(result)
                    else:
                        if last:
                            yield last.result()
                        last = writing.submit(writer.write, page, result)
                    del result
                    finished += page.share
                    bar.update(min(finished, bar.total) - bar.n)
        if last:
            yield last.result()
