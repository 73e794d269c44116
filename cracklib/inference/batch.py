"""Many picture files in, a mask and an overlay for each out."""

import io
from collections import Counter
from collections.abc import Iterable
from itertools import count
from os import PathLike
from pathlib import Path

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from tqdm.auto import tqdm

from cracklib.data import list_pictures
from cracklib.errors import CracklibError
from cracklib.files import write_atomically
from cracklib.inference.prediction import predict
from cracklib.inference.scales import check_scale
from cracklib.models import Segmenter

MASK, OVERLAY = "_mask.png", "_overlay.jpg"
SIGNATURE = "made by cracklib"  # in each result's header: only such files are ever replaced


def _is_result(path: Path) -> bool:
    if not path.name.endswith((MASK, OVERLAY)):
        return False
    try:
        with Image.open(path) as picture:
            return picture.info.get("comment") in (SIGNATURE, SIGNATURE.encode())
    except (OSError, Image.DecompressionBombError):
        return False


def _write(path: Path, pixels: np.ndarray) -> None:
    text = PngInfo()
    text.add_text("comment", SIGNATURE)
    file, picture = io.BytesIO(), Image.fromarray(pixels)
    if path.suffix == ".png":
        picture.save(file, "PNG", pnginfo=text, compress_level=1)
    else:
        picture.save(file, "JPEG", comment=SIGNATURE, quality=90)
    write_atomically(path, file.getvalue())


def _output_stems(pictures: list[Path], out: Path) -> list[str]:
    """`a` for a.jpg, but `a.jpg` where there is also an a.png, and then `a.jpg-2` and so on."""
    # Compared without case, as Windows and macOS do.
    shared = Counter(path.stem.casefold() for path in pictures)
    inputs, taken, stems = {path.resolve() for path in pictures}, set(), []

    def is_free(stem: str) -> bool:
        targets = (out / f"{stem}{ending}" for ending in (MASK, OVERLAY))
        return stem.casefold() not in taken and all(
            not path.exists() or (_is_result(path) and path.resolve() not in inputs)
            for path in targets
        )

    for path in pictures:
        stem = path.stem
        if shared[stem.casefold()] > 1 or not is_free(stem):
            stem = next(filter(is_free, (path.name + f"-{n}" * (n > 1) for n in count(1))))
        taken.add(stem.casefold())
        stems.append(stem)
    return stems


def predict_files(
    model: Segmenter,
    inputs: Iterable[str | PathLike],
    out: str | PathLike,
    scale: float | None = None,
    progress: bool = True,
) -> list[str]:
    """Write <stem>_mask.png and <stem>_overlay.jpg into `out` for each picture or folder of them.

    A picture that cannot be done does not stop the rest: the result lists what went wrong.
    """
    check_scale(scale)
    found, failures, folder = {}, [], Path(out).expanduser()
    for path in (Path(each).expanduser() for each in inputs):
        inside = [p for p in list_pictures(path) if not _is_result(p)] if path.is_dir() else [path]
        if not inside:
            failures.append(f"{path} holds no pictures.")
        found |= {picture.resolve(): picture for picture in inside}
    pictures = list(found.values())
    folder.mkdir(parents=True, exist_ok=True)

    shape = "{l_bar}{bar}| {n:.1f}/{total} pictures [{elapsed}<{remaining}]"
    with tqdm(total=len(pictures), bar_format=shape, disable=not (progress and pictures)) as bar:
        for done, (path, stem) in enumerate(
            zip(pictures, _output_stems(pictures, folder), strict=True), 1
        ):
            try:
                result = predict(model, path, scale, lambda share: bar.update(0.99 * share))
            except CracklibError as error:
                failures.append(str(error))
            else:
                _write(folder / f"{stem}{MASK}", result.mask * np.uint8(255))
                _write(folder / f"{stem}{OVERLAY}", result.overlay())
            bar.n = done
            bar.update(0)
    return failures
