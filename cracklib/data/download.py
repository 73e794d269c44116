"""Downloading a dataset. It gets its real folder name only once every pair has been read."""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

from cracklib import paths
from cracklib.data.catalogue import CATALOGUE, Source
from cracklib.data.datasets import available, how_to_get, load_dataset, published_pairs
from cracklib.data.samples import Dataset, FileSample
from cracklib.errors import CracklibError


def fetch(name: str, say: Callable[[str], object] = print) -> Dataset:
    """Show a dataset's terms, and download it unless all of it is on disk."""
    from filelock import FileLock

    if not _is_complete(name) and not CATALOGUE[name].downloadable:
        raise CracklibError(f"{name} cannot be downloaded by a program. {how_to_get(name)}")
    if name in CATALOGUE:
        say(f"{name} belongs to its publisher. Terms: {CATALOGUE[name].terms}")
    if not _is_complete(name):
        source = CATALOGUE[name]
        try:
            paths.DOWNLOADS.mkdir(parents=True, exist_ok=True)
            with FileLock(paths.DOWNLOADS / f".{source.folder}.lock"):
                if not _is_complete(name):  # another notebook may have fetched it meanwhile
                    say(f"Downloading {source.address}")
                    _download(source, paths.DOWNLOADS / source.folder)
        except (OSError, EOFError, zipfile.BadZipFile, zlib.error, CracklibError) as error:
            cause = str(error).rstrip(".")
            raise CracklibError(f"Could not fetch {name}: {cause}. {how_to_get(name)}") from error
    return load_dataset(name)


def _is_complete(name: str) -> bool:
    return available(name) and not load_dataset(name).is_part


def _download(source: Source, home: Path) -> None:
    import pooch

    if home.exists() and any(home.iterdir()):
        raise CracklibError(f"{home} holds an incomplete copy; move it away first")
    with tempfile.TemporaryDirectory(dir=home.parent, prefix=".partial-") as scratch:
        archive, unpacked = Path(scratch, "archive.zip"), Path(scratch, "unpacked")
        # The publishers give no checksums, so the pairs are counted and decoded instead.
        pooch.HTTPDownloader(progressbar=True, timeout=30)(source.address, str(archive), None)
        with zipfile.ZipFile(archive) as files:
            files.extractall(unpacked)  # drops "..", drives and leading slashes; makes no links
        pairs = published_pairs(source, unpacked)
        if len(pairs) < (source.pairs or 1):
            raise CracklibError(f"the archive holds {len(pairs)} pairs, not {source.pairs}")
        checked = Path(scratch, "checked")
        for pair in pairs:
            FileSample("", "", pair.picture, pair.mask, source.crack_value).load()
            for path in (pair.picture, pair.mask):  # a repository's code and weights stay behind
                target = checked / path.relative_to(unpacked)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(path, target)
        if home.exists():
            home.rmdir()
        checked.rename(home)
