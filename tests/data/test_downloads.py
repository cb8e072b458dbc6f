import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from keras_nmt.data import downloads
from keras_nmt.data.downloads import resolve_corpus
from keras_nmt.data.readers import read_corpora
from keras_nmt.errors import UserError


def make_moses_zip():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("README", "About this corpus")
        archive.writestr("Tatoeba.cmn-en.cmn", "灯还亮着。\n")
        archive.writestr("Tatoeba.cmn-en.en", "The lamp is still on.\n")
    return buffer.getvalue()


ARCHIVE = make_moses_zip()
COMPLETE_RESPONSE = (200, len(ARCHIVE), ARCHIVE)


class CorpusRequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.request_count += 1
        status, length, body = self.server.response
        self.send_response(status)
        if length:
            self.send_header("Content-Length", length)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """Serve every named corpus from a local server, so that no test uses the network."""
    with HTTPServer(("127.0.0.1", 0), CorpusRequestHandler) as server:
        server.response, server.request_count = COMPLETE_RESPONSE, 0
        for name in downloads.DOWNLOADS:
            monkeypatch.setitem(downloads.DOWNLOADS, name, f"http://127.0.0.1:{server.server_port}/{name}.zip")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("KERAS_NMT_CACHE", str(tmp_path / "cache"))
        monkeypatch.chdir(tmp_path)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("name", ["tatoeba", "ted", "news-commentary", "iwslt2017"])
def test_resolve_corpus_downloads_once(server, capsys, caplog, name):
    caplog.set_level("INFO", "keras_nmt")
    path = resolve_corpus(name)
    assert resolve_corpus(name) == path and server.request_count == 1
    assert [pair[:2] for pair in read_corpora([path])] == [("灯还亮着。", "The lamp is still on.")]
    assert not capsys.readouterr().out and "Downloading" in caplog.text


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        ((200, len(ARCHIVE), ARCHIVE[:100]), "stopped after 100"),
        ((200, None, ARCHIVE[:100]), "not a complete zip"),
        ((200, 14, b"<p>Sign in</p>"), "not a complete zip"),
        ((404, None, b""), "Not Found"),
    ],
)
def test_failed_download_leaves_no_files(server, response, cause):
    server.response = response
    with pytest.raises(UserError, match=cause):
        resolve_corpus("ted")
    assert not list(Path("cache/corpora").iterdir())
    server.response = COMPLETE_RESPONSE
    assert resolve_corpus("ted").read_bytes() == ARCHIVE


def test_resolve_corpus_uses_cache_when_offline(server):
    cached_path = resolve_corpus("ted")
    server.shutdown()
    server.server_close()
    assert resolve_corpus("ted") == cached_path
    with pytest.raises(UserError, match=r"Could not download tatoeba.*\n.*tatoeba\.zip"):
        resolve_corpus("tatoeba")


@pytest.mark.parametrize("damaged", [ARCHIVE[:100], ARCHIVE[:40] + bytes(40) + ARCHIVE[80:]], ids=["cut", "zeroed"])
def test_resolve_corpus_replaces_corrupt_archive(damaged):
    resolve_corpus("ted").write_bytes(damaged)
    assert resolve_corpus("ted").read_bytes() == ARCHIVE


def test_resolve_corpus_prefers_existing_file(server):
    Path("ted").touch()
    assert resolve_corpus("ted") == Path("ted") and server.request_count == 0


@pytest.mark.parametrize(("name", "cause"), [("tatoba", "does not exist"), (".", "directory")])
def test_resolve_corpus_lists_choices_for_unknown_name(name, cause):
    with pytest.raises(UserError, match=f"{cause}.*tatoeba, ted"):
        resolve_corpus(name)
