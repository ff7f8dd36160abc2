"""Downloading, against a server on the loopback interface."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from selectbench.datasets.download import MAX_RETRIES, RemoteFile, fetch_file
from selectbench.errors import InputError

CONTENT = np.random.default_rng(0).bytes(200_000)


class Handler(BaseHTTPRequestHandler):
    """Responds with the next of ``server.actions``: an HTTP error status, or a named behaviour."""

    def do_GET(self):
        offset = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.server.offsets.append(offset)
        action = self.server.actions.pop(0) if self.server.actions else "serve"
        if isinstance(action, int):
            self.send_response(action)
            self.send_header("Content-Length", "0")
            if self.server.retry_after:
                self.send_header("Retry-After", self.server.retry_after)
            self.end_headers()
            return
        if action == "disconnect":
            return
        offset = 0 if action == "ignore range" else offset
        body = CONTENT[offset:][:: -1 if action == "corrupt" else 1]
        self.send_response(206 if offset else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:70_000] if action == "truncate" else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.delenv("SELECTBENCH_MIRROR", raising=False)
    monkeypatch.setenv("SELECTBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("selectbench.datasets.download.BACKOFF_FACTOR", 0)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.actions, server.offsets, server.retry_after = [], [], None
        checksum = "sha256:" + hashlib.sha256(CONTENT).hexdigest()
        url = f"http://127.0.0.1:{server.server_port}/table.csv"
        server.remote = RemoteFile("cohort/table.csv", checksum, url)
        server.target = tmp_path / "cache/cohort/table.csv"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_download_is_cached_until_checksum_differs(server):
    assert fetch_file(server.remote) == fetch_file(server.remote) == server.target
    assert (server.target.read_bytes(), server.offsets) == (CONTENT, [0])
    server.target.write_bytes(b"damaged")
    assert fetch_file(server.remote).read_bytes() == CONTENT
    assert list(server.target.parent.iterdir()) == [server.target]


@pytest.mark.parametrize("second_action", ["truncate", "ignore range"])
def test_truncated_download_is_resumed(server, second_action):
    server.actions = ["truncate", second_action]
    assert fetch_file(server.remote).read_bytes() == CONTENT
    assert 60_000 < server.offsets[1] <= 70_000


def test_exhausted_retries_report_paths_and_keep_partial_file(server):
    server.actions = ["truncate", *[503] * (MAX_RETRIES + 1)]
    with pytest.raises(InputError, match="503") as raised:
        fetch_file(server.remote)
    assert all(str(part) in str(raised.value) for part in (*server.remote, server.target))
    assert not server.target.exists()
    assert fetch_file(server.remote).read_bytes() == CONTENT
    assert server.offsets[1] > 0
    assert server.offsets[1:] == [server.offsets[1]] * (MAX_RETRIES + 2)
    assert list(server.target.parent.iterdir()) == [server.target]


@pytest.mark.parametrize("failure", [429, 500, 502, 503, 504, "disconnect"])
def test_transient_failure_is_retried(server, failure):
    server.actions = [failure, failure]
    assert fetch_file(server.remote).read_bytes() == CONTENT
    assert server.offsets == [0, 0, 0]


def test_client_error_is_not_retried(server):
    server.actions = [404]
    with pytest.raises(InputError, match="404"):
        fetch_file(server.remote)
    assert server.offsets == [0]


@pytest.mark.parametrize(("retry_after", "expected_delay"), [("7", 7), ("86400", 60)])
def test_retry_after_is_honoured_up_to_limit(server, monkeypatch, retry_after, expected_delay):
    delays = []
    monkeypatch.setattr("time.sleep", delays.append)
    server.actions, server.retry_after = [429], retry_after
    assert fetch_file(server.remote).read_bytes() == CONTENT
    assert delays == [expected_delay]


def test_corrupt_download_is_discarded(server):
    server.actions = ["corrupt"]
    with pytest.raises(InputError, match=r"wrong checksum.*put it at"):
        fetch_file(server.remote)
    assert list(server.target.parent.iterdir()) == []


def test_mirror_is_tried_first_and_never_written(server, monkeypatch, tmp_path):
    mirrored_path = tmp_path / "mirror/cohort/table.csv"
    monkeypatch.setenv("SELECTBENCH_MIRROR", str(tmp_path / "mirror"))
    with pytest.raises(InputError, match="not a directory"):
        fetch_file(server.remote)
    mirrored_path.parent.mkdir(parents=True)
    mirrored_path.write_bytes(CONTENT)
    assert (fetch_file(server.remote), server.offsets) == (mirrored_path, [])
    mirrored_path.write_bytes(b"damaged")
    with pytest.raises(InputError, match=r"table\.csv has the wrong checksum"):
        fetch_file(server.remote)
    assert mirrored_path.read_bytes() == b"damaged"
    mirrored_path.unlink()
    assert fetch_file(server.remote) == server.target
    assert list(mirrored_path.parent.iterdir()) == []
