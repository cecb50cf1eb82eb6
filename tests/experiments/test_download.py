import hashlib
import http.server
import io
import threading
import zipfile

import pytest

from experiments import download
from lmcore.errors import UserError

FILES = {"set/a.txt": b"alpha\n", "set/b.txt": b"beta\n"}


@pytest.fixture
def server(monkeypatch):
    """A loopback HTTP server with FILES as the data sets `plain` (separate files) and `zipped` (one archive)."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            if self.path not in server.responses:
                self.send_error(404)
                return
            self.send_response(200)
            self.send_header("Content-Length", len(server.responses[self.path]) + server.missing_bytes)
            self.end_headers()
            self.wfile.write(server.responses[self.path])

    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zipped:
        for name, content in (FILES | {"../stray.txt": b""}).items():
            zipped.writestr(name, content)
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.responses = {f"/{name}": content for name, content in FILES.items()} | {"/set.zip": archive.getvalue()}
        server.requests, server.missing_bytes = [], 0
        digests = {name: hashlib.sha256(content).hexdigest() for name, content in FILES.items()}
        url = f"http://127.0.0.1:{server.server_port}/set"
        sources = {"plain": download.Source(url, digests, ""), "zipped": download.Source(f"{url}.zip", digests, "")}
        monkeypatch.setattr(download, "SOURCES", sources)
        treebank_url = download.TREEBANK_URL.replace("https://github.com", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(download, "TREEBANK_URL", treebank_url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def read_files(directory):
    return {str(path.relative_to(directory)): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize(("name", "expected_request"), [("plain", "/set/b.txt"), ("zipped", "/set.zip")])
def test_fetch_dataset_downloads_only_missing_files(server, tmp_path, name, expected_request):
    download.fetch_dataset(name, tmp_path)
    assert read_files(tmp_path) == FILES
    server.requests.clear()
    download.fetch_dataset(name, tmp_path)
    (tmp_path / "set/b.txt").unlink()
    download.fetch_dataset(name, tmp_path)
    assert server.requests == [expected_request] and read_files(tmp_path) == FILES


@pytest.mark.parametrize(
    ("name", "responses", "missing_bytes", "message"),
    [
        ("plain", {"/set/a.txt": b"something else"}, 0, "SHA-256 is .*, expected"),
        ("plain", {"/set/a.txt": b"alp"}, 3, "could not download"),
        ("plain", {}, 0, "404"),
        ("zipped", {"/set.zip": b"<html>Please log in</html>"}, 0, "not a zip file"),
    ],
)
def test_fetch_dataset_discards_invalid_download(server, tmp_path, name, responses, missing_bytes, message):
    server.responses, server.missing_bytes = responses, missing_bytes
    with pytest.raises(UserError, match=message):
        download.fetch_dataset(name, tmp_path)
    assert read_files(tmp_path) == {}


def test_fetch_dataset_rejects_modified_file_without_overwriting(server, tmp_path):
    download.fetch_dataset("plain", tmp_path)
    (tmp_path / "set/a.txt").write_text("my edit")
    with pytest.raises(UserError, match=r"a\.txt: SHA-256 is"):
        download.fetch_dataset("plain", tmp_path)
    assert (tmp_path / "set/a.txt").read_text() == "my edit"


def test_sources_list_every_file():
    counts = {name: len(source.files) for name, source in download.SOURCES.items()}
    corpora = {"wikitext-2-raw": 3, "ud-english-ewt": 3, "ptb": 3, "nltk_data": 4}
    assert counts == corpora | {"blimp": 67, "syntaxgym": 34, "natural-stories": 2}


@pytest.fixture
def treebank_files(server, treebank_directory):
    """The files of the treebank UD_Toy-Demo, whose repository `server` serves as an archive."""
    files, archive = read_files(treebank_directory) | {"LICENSE.txt": b"CC0"}, io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zipped:
        for name, content in (files | {"not-to-release/old-train.conllu": b"draft"}).items():
            zipped.writestr(f"UD_Toy-Demo-r2.16/{name}", content)
    server.responses["/UniversalDependencies/UD_Toy-Demo/archive/refs/tags/r2.16.zip"] = archive.getvalue()
    return files


def test_treebank_function_downloads_name_once(server, harness, treebank_files):
    harness.env["no_proxy"] = "127.0.0.1"
    harness.write_recipe('treebank UD_Toy-Demo; stage copy --stdout "$OUT/dev" -- cat "${TREEBANK_FILES[1]}"')
    for _ in range(2):
        harness.run_in_process()
    assert read_files(harness.directory / "data/UD_Toy-Demo") == treebank_files
    assert (harness.output_directory / "dev").read_bytes() == treebank_files["demo-dev.conllu"]
    assert len(server.requests) == 1


def test_own_recipe_plans_download_only_without_directory(server, harness, treebank_directory):
    harness.env["no_proxy"] = "127.0.0.1"
    arguments = "--treebank", "UD_Toy-Demo", "--dry-run"
    assert "would download UD_Toy-Demo" in harness.run_in_process(*arguments, recipe="own").stderr
    treebank_directory.copy(harness.directory / "UD_Toy-Demo")
    assert "--train UD_Toy-Demo/demo-train.conllu" in harness.run_in_process(*arguments, recipe="own").stdout
    assert server.requests == []


def test_fetch_dataset_rejects_unknown_treebank(server, tmp_path):
    with pytest.raises(UserError, match=r"UD_Toy-Typo.*404.*check the treebank's name"):
        download.fetch_dataset("UD_Toy-Typo", tmp_path)
    assert not list(tmp_path.iterdir())
