import io
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from cracklib import CracklibError, paths
from cracklib.data import available, fetch
from cracklib.data.catalogue import CATALOGUE


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.fixture
def site(home, tmp_path, write_pair, monkeypatch):
    """A loopback server in the place of DeepCrack's publisher, with a set of two pairs."""
    root = tmp_path / "published"
    for split, name in (("train", "11111"), ("test", "11129")):
        write_pair(root / f"top/{split}_img/{name}.jpg", root / f"top/{split}_lab/{name}.png")
    files = {path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*.*")}
    site = SimpleNamespace(files=files, body=zipped(files), status=200, unsent=0, requests=0)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            site.requests += 1
            self.send_response(site.status)
            self.send_header("Content-Length", str(len(site.body) + site.unsent))
            self.end_headers()
            self.wfile.write(site.body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        address = f"http://127.0.0.1:{server.server_port}/set.zip"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for name in ("deepcrack", "deepcrack-712"):
            monkeypatch.setitem(CATALOGUE, name, replace(CATALOGUE[name], address=address, pairs=2))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield site
        server.shutdown()


def test_fetch_shows_the_terms_and_downloads_once(site, home, capsys):
    assert fetch("deepcrack").split("test")[0].name == "test_img/11129.jpg"
    assert "Non-commercial" in capsys.readouterr().out
    assert len(fetch("deepcrack-712")) == 2
    assert site.requests == 1 and not home.exists()


@pytest.mark.parametrize(
    "fault",
    [
        lambda site: {"status": 404},
        lambda site: {"body": site.body[:500], "unsent": 500},
        lambda site: {"body": b"<html>Sign in</html>"},
        lambda site: {"body": site.body[:100] + bytes(50) + site.body[150:]},
        lambda site: {"body": zipped({k: v for k, v in site.files.items() if "test" in k})},
        lambda site: {"body": zipped(site.files | {"top/test_img/11129.jpg": b"?"})},
    ],
    ids=["not found", "cut short", "a web page", "bad bytes", "too few", "bad picture"],
)
def test_a_broken_download_leaves_nothing_and_can_be_retried(site, fault):
    healthy = dict(vars(site))
    vars(site).update(fault(site))
    with pytest.raises(CracklibError, match="Could not fetch deepcrack"):
        fetch("deepcrack")
    assert not available("deepcrack")
    assert not [path for path in paths.DOWNLOADS.iterdir() if path.is_dir()]
    vars(site).update(healthy)
    assert len(fetch("deepcrack")) == 2


def test_an_archive_cannot_write_outside_its_folder(site, tmp_path):
    site.body = zipped(
        site.files | {"../../../out.txt": b"", (tmp_path / "out.txt").as_posix(): b""}
    )
    fetch("deepcrack")
    assert {path.relative_to(tmp_path).parts[:2] for path in tmp_path.rglob("out.txt")} == {
        ("downloads", "deepcrack")
    }


def test_a_users_files_are_not_replaced(site):
    (paths.DOWNLOADS / "deepcrack").mkdir(parents=True)
    (paths.DOWNLOADS / "deepcrack/notes.txt").touch()
    with pytest.raises(CracklibError, match="move it away"):
        fetch("deepcrack")
    assert site.requests == 0


def test_other_sets_say_where_to_get_them(home):
    with pytest.raises(CracklibError, match=r"drive\.google\.com.*khanh11k"):
        fetch("rissbilder")
    with pytest.raises(CracklibError, match="Did you mean 'crackmap'"):
        fetch("crackmp")
