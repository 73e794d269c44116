"""Many picture files in, a mask and an overlay for each out.

While the network works on one picture, other threads read the next and write the last. So at most
three large pictures are in memory.
"""

import os
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import groupby
from pathlib import Path

from tqdm import tqdm

from cracklib import data
from cracklib.inference.inputs import (
    ONE_PICTURES_TROUBLE,
    Arrival,
    Outcome,
    Page,
    find_pictures,
    read_ahead,
)
from cracklib.inference.lanes import two_lanes
from cracklib.inference.measurements import scale_and_unit
from cracklib.inference.outputs import CrackTable, Writer
from cracklib.inference.prediction import Prediction, predict
from cracklib.inference.scales import check_scale
from cracklib.inference.tiling import evaluating
from cracklib.models import Segmenter

SMALL_PHOTO = 600_000  # pixels; two such photos are predicted at once, or two tiles of a larger one

Attempt = tuple[Page, Prediction | Exception]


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

    table = CrackTable(folder) if measure or mm_per_pixel else None
    pictures = find_pictures([inputs] if isinstance(inputs, str | Path) else inputs, folder, tell)
    folder.mkdir(parents=True, exist_ok=True)
    writer = Writer(folder, pictures, table, mm_per_pixel, labelme)
    shape = "{l_bar}{bar}| [{elapsed}<{remaining}]"  # no count, since tiles advance it by fractions
    try:
        with (
            tqdm(total=len(pictures), bar_format=shape, disable=not (progress and pictures)) as bar,
            warnings.catch_warnings(),  # the threads' own filters must not outlast them
            closing(_predicted(model, pictures, scale, bar)) as attempts,
            closing(_written(attempts, writer, bar)) as outcomes,
        ):
            for outcome in outcomes:
                tell(outcome)
    finally:
        if table:
            table.save()
    return undone


def _is_large(arrived: Arrival) -> bool:
    _, photo = arrived
    return isinstance(photo, data.Photo) and photo.pixels[..., 0].size > SMALL_PHOTO


def _predicted(
    model: Segmenter, pictures: dict[Path, Path], scale: float | None, bar: tqdm
) -> Generator[Attempt, None, None]:
    def advance(page: Page, share: float) -> None:
        bar.update(0.99 * page.share * share)  # rounding must not carry the bar past its end

    def attempt(arrived: Arrival) -> Attempt:
        page, photo = arrived
        if isinstance(photo, Exception):
            return page, photo
        by_tiles = partial(advance, page) if _is_large(arrived) else None
        try:
            return page, predict(model, photo, scale, by_tiles)
        except ONE_PICTURES_TROUBLE as error:
            return page, error

    with ThreadPoolExecutor(1) as reading, evaluating(model):
        for is_large, arrivals in groupby(read_ahead(pictures, reading), _is_large):
            with two_lanes(model, not is_large and len(pictures) > 1) as map_in_lanes:
                yield from map_in_lanes(attempt, arrivals)


def _written(
    attempts: Iterator[Attempt], writer: Writer, bar: tqdm
) -> Generator[Outcome, None, None]:
    finished = 0.0
    last: Future[Outcome] | None = None
    with ThreadPoolExecutor(1) as writing:
        for page, result in attempts:
            if isinstance(result, Exception):
                yield page.failure(result)
            else:
                if last:
                    yield last.result()
                last = writing.submit(writer.write, page, result)
            del result  # or it would stay in memory while the next is predicted
            finished += page.share
            bar.update(min(finished, bar.total) - bar.n)
        if last:
            yield last.result()
