"""What `cracklib predict` leaves in its folder, and how it avoids replacing anything else."""

import csv
import hashlib
import io
import os
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from cracklib import data
from cracklib.data.pictures import MASK_ENDING, OVERLAY_ENDING, SIGNATURE, signature_in
from cracklib.errors import CracklibError
from cracklib.files import write_atomically
from cracklib.inference.cracks import Crack
from cracklib.inference.inputs import ONE_PICTURES_TROUBLE, Outcome, Page
from cracklib.inference.prediction import Prediction
from cracklib.spreadsheets import ENCODING, as_text, write_csv

LONGEST_JPEG_SIDE = 65_500
COLUMNS = ["photo", "number", "length", "mean_width", "max_width", "unit", "direction", "x", "y",
           "note", "overlay"]  # fmt: skip


def signature_of(picture: Path) -> str:
    """Goes into a result's header. A file is replaced only by a result of the same picture."""
    return f"{SIGNATURE} {hashlib.sha256(os.fsencode(picture.resolve())).hexdigest()[:12]}"


def free_stem(picture: Path, page: int | None, folder: Path, has_namesake: bool) -> str:
    """`a` for a.jpg. Where that is taken or ambiguous, `a.jpg`, then `a.jpg-2` and so on."""

    def is_free(stem: str) -> bool:
        targets = (folder / f"{stem}{ending}" for ending in (MASK_ENDING, OVERLAY_ENDING))
        return all(
            not path.exists() or signature_in(path) == signature_of(picture) for path in targets
        )

    first = [picture.name] if has_namesake else [picture.stem, picture.name]
    stems = chain(first, (f"{picture.name}-{n}" for n in count(2)))
    return next(filter(is_free, (f"{stem}_page{page}" if page else stem for stem in stems)))


def write_mask(path: Path, mask: np.ndarray, signature: str) -> None:
    file, text = io.BytesIO(), PngInfo()
    text.add_text("comment", signature)
    Image.fromarray(mask * np.uint8(255)).save(file, "PNG", pnginfo=text, compress_level=1)
    write_atomically(path, file.getvalue())


def write_overlay(path: Path, overlay: np.ndarray, signature: str) -> None:
    file, picture = io.BytesIO(), Image.fromarray(overlay)
    picture.thumbnail((LONGEST_JPEG_SIDE, LONGEST_JPEG_SIDE))  # a road scanner's strip is longer
    picture.save(file, "JPEG", comment=signature, quality=90)
    write_atomically(path, file.getvalue())


class CrackTable:
    """cracks.csv. Like the masks, the rows of photos from earlier runs are kept."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "cracks.csv"
        self.rows: dict[str, list[list]] = {}  # by overlay, which belongs to one picture
        if not self.path.exists():
            return
        try:
            with self.path.open(encoding=ENCODING, newline="") as file:
                header, *rows = csv.reader(file, quoting=csv.QUOTE_NONNUMERIC)
            is_ours = header == COLUMNS and all(len(row) == len(COLUMNS) for row in rows)
        except (ValueError, csv.Error):
            is_ours = False
        if not is_ours:
            raise CracklibError(f"{self.path} is not as cracklib wrote it. Move or rename it.")
        for row in rows:
            cells = [_rounded(cell, 9) if isinstance(cell, float) else cell for cell in row]
            self.rows.setdefault(row[-1], []).append(cells)

    def enter(self, photo: str, overlay: Path, cracks: Sequence[Crack]) -> None:
        name = as_text(overlay.relative_to(self.path.parent).as_posix())
        self.rows[name] = [
            [
                photo,
                crack.number,
                _rounded(crack.length, 4),
                _rounded(crack.mean_width, 3),
                _rounded(crack.max_width, 3),
                crack.unit,
                round(crack.direction) % 180,
                round(crack.x),
                round(crack.y),
                crack.note,
                name,
            ]
            for crack in cracks
        ]

    def save(self) -> None:
        write_csv(self.path, chain([COLUMNS], *self.rows.values()))


def _rounded(value: float, digits: int) -> float:
    rounded = float(f"{value:.{digits}g}")
    return int(rounded) if rounded.is_integer() else rounded


@dataclass
class Writer:
    folder: Path
    pictures: dict[Path, Path]
    table: CrackTable | None
    mm_per_pixel: float | None
    labelme: bool

    def __post_init__(self) -> None:
        self.names = Counter(self.pictures.values())
        self.stems = Counter(map(_plain_stem, self.pictures.values()))

    def write(self, page: Page, result: Prediction) -> Outcome:
        try:
            self._write(page, result)
        except ONE_PICTURES_TROUBLE as error:
            return page.failure(error)
        return Outcome(page.path, "done")

    def _write(self, page: Page, result: Prediction) -> None:
        folder, signature = self.folder / page.name.parent, signature_of(page.path)
        folder.mkdir(parents=True, exist_ok=True)
        has_namesake = self.stems[_plain_stem(page.name)] > 1
        stem = free_stem(page.path, page.number, folder, has_namesake)
        overlay = folder / f"{stem}{OVERLAY_ENDING}"
        with ThreadPoolExecutor(1) as beside:  # after the last picture, a second core is idle
            mask = folder / f"{stem}{MASK_ENDING}"
            saved = beside.submit(write_mask, mask, result.mask, signature)
            cracks = result.cracks(self.mm_per_pixel) if self.table else []
            write_overlay(overlay, result.overlay(cracks), signature)
            saved.result()
        if self.table:
            name = page.name if self.names[page.name] == 1 else page.path
            self.table.enter(page.called(name), overlay, cracks)
        if self.labelme:
            photo = result.image if page.number else page.path
            data.write_labelme(folder / f"{stem}.json", photo, result.mask)


def _plain_stem(name: Path) -> str:
    return str(name.parent / name.stem).casefold()  # Windows and macOS ignore case
