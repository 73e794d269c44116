"""Many picture files in, a mask and an overlay for each out."""

import hashlib
import io
import os
import warnings
from collections import Counter
from collections.abc import Iterable
from itertools import chain, count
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
SIGNATURE = "cracklib result"


def _signature(picture: Path) -> str:
    """Goes into a result's header. A file is replaced only by a result of the same picture."""
    return f"{SIGNATURE} {hashlib.sha256(os.fsencode(picture.resolve())).hexdigest()[:12]}"


def _signature_in(path: Path) -> str:
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as picture:  # header only
            return os.fsdecode(picture.info.get("comment", ""))
    except (OSError, Image.DecompressionBombError):
        return ""


def _is_result(path: Path) -> bool:
    return path.name.endswith((MASK, OVERLAY)) and _signature_in(path).startswith(SIGNATURE)


def _write(path: Path, pixels: np.ndarray, signature: str) -> None:
    file, picture = io.BytesIO(), Image.fromarray(pixels)
    if path.suffix == ".png":
        text = PngInfo()
        text.add_text("comment", signature)
        picture.save(file, "PNG", pnginfo=text, compress_level=1)
    else:
        picture.save(file, "JPEG", comment=signature, quality=90)
    write_atomically(path, file.getvalue())


def _output_stem(picture: Path, out: Path, has_namesake: bool) -> str:
    """`a` for a.jpg. Where that is taken or ambiguous, `a.jpg`, then `a.jpg-2` and so on."""

    def is_free(stem: str) -> bool:
        targets = (out / f"{stem}{ending}" for ending in (MASK, OVERLAY))
        return all(
            not path.exists() or _signature_in(path) == _signature(picture) for path in targets
        )

    first = [picture.name] if has_namesake else [picture.stem, picture.name]
    return next(filter(is_free, chain(first, (f"{picture.name}-{n}" for n in count(2)))))


def predict_files(
    model: Segmenter,
    inputs: Iterable[str | os.PathLike],
    out: str | os.PathLike,
    scale: float | None = None,
    progress: bool = True,
) -> list[str]:
    """Write <stem>_mask.png and <stem>_overlay.jpg into `out` for each picture or folder of them.

    A picture that cannot be done does not stop the rest: the result lists what went wrong.
    """
    check_scale(scale)
    found: dict[Path, Path] = {}  # a picture named twice is done once
    failures, folder = [], Path(out).expanduser()
    for path in (Path(each).expanduser() for each in inputs):
        inside = [p for p in list_pictures(path) if not _is_result(p)] if path.is_dir() else [path]
        if not inside:
            failures.append(f"{path} holds no pictures.")
        found |= {picture.resolve(): picture for picture in inside}
    pictures = list(found.values())
    stems = Counter(path.stem.casefold() for path in pictures)  # Windows and macOS ignore case
    folder.mkdir(parents=True, exist_ok=True)

    shape = "{l_bar}{bar}| [{elapsed}<{remaining}]"  # no count, since tiles advance it by fractions
    with tqdm(total=len(pictures), bar_format=shape, disable=not (progress and pictures)) as bar:
        for done, path in enumerate(pictures, 1):
            try:
                result = predict(model, path, scale, lambda share: bar.update(0.99 * share))
                stem = _output_stem(path, folder, stems[path.stem.casefold()] > 1)
                _write(folder / f"{stem}{MASK}", result.mask * np.uint8(255), _signature(path))
                _write(folder / f"{stem}{OVERLAY}", result.overlay(), _signature(path))
            except (CracklibError, OSError) as error:
                failures.append(str(error))
            bar.update(done - bar.n)
    return failures
