"""Downloads, from a server on this machine. No real address is ever called."""

import hashlib
import struct
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from pyconv import data
from pyconv.data.builtin import downloads

FILES = {
    "train-images-idx3-ubyte": struct.pack(">4I", 0x803, 2, 2, 2) + bytes(range(8)),
    "train-labels-idx1-ubyte": struct.pack(">2I", 0x801, 2) + bytes([7, 1]),
}


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        _, behaviour, name = self.path.split("/")
        content = FILES[name]
        self.send_response(404 if behaviour == "missing" else 200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write({"cut": content[:5], "wrong": content[::-1]}.get(behaviour, content))

    def log_message(self, *_):
        pass


@pytest.fixture
def mirrors(tmp_path, monkeypatch):
    """Gives "mnist" mirrors that behave as named, and returns the list of their requests."""
    server = HTTPServer(("127.0.0.1", 0), Mirror)
    server.requests = []
    thread = threading.Thread(target=server.serve_forever, args=[0.01])
    thread.start()
    monkeypatch.setenv("PYCONV_CACHE", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def serve(*behaviours):
        local = downloads.SETS["mnist"]._replace(
            mirrors=[f"http://127.0.0.1:{server.server_port}/{name}/" for name in behaviours],
            checksums={
                name: hashlib.sha256(content).hexdigest() for name, content in FILES.items()
            },
        )
        monkeypatch.setattr(downloads, "SETS", {"mnist": local})
        return server.requests

    yield serve
    server.shutdown()
    server.server_close()
    thread.join()


def test_the_next_mirror_takes_over_and_the_files_are_kept(mirrors):
    requests = mirrors("missing", "cut", "wrong", "good")
    for _ in range(2):
        loaded = data.load("mnist")
        assert (loaded.labels.tolist(), loaded.class_names[7], len(requests)) == ([7, 1], "7", 8)


def test_a_failure_keeps_nothing_and_says_how_to_supply_the_files(mirrors, tmp_path):
    requests = mirrors("missing", "cut", "wrong")
    with pytest.raises(OSError, match=r"(?s)404.*connection failed.*checksum.*mnist' by hand"):
        data.load("mnist")
    assert not list((tmp_path / "mnist").iterdir())
    for name, content in FILES.items():
        (tmp_path / "mnist" / name).write_bytes(content)
    assert (len(data.load("mnist")), len(requests)) == (2, 3)


def test_a_damaged_copy_is_fetched_again(mirrors, tmp_path):
    requests = mirrors("good")
    data.load("mnist")
    (tmp_path / "mnist/train-labels-idx1-ubyte").write_bytes(b"damaged")
    assert (data.load("mnist").labels.tolist(), len(requests)) == ([7, 1], 3)


def test_cancelling_tries_no_other_mirror(mirrors, tmp_path):
    requests = mirrors("good", "good")

    def cancel(done, total):
        raise ValueError("Cancelled")

    with pytest.raises(ValueError, match="Cancelled"):
        data.load("mnist", progress=cancel)
    assert (len(requests), list((tmp_path / "mnist").iterdir())) == (1, [])
