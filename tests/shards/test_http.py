import re
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from edu_dist.common.errors import UserError
from edu_dist.shards import storage
from edu_dist.shards.store import ShardSet
from tests.support.harness import assert_same_metrics


@pytest.fixture
def server(shards, monkeypatch):
    """Serves the shards on loopback, and cuts off each file's first `drops` responses half way."""
    monkeypatch.setattr(storage, "FIRST_WAIT_SECONDS", 0.001)

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            path = shards / self.path.lstrip("/")
            if not path.is_file():
                self.send_error(404)
                return b""
            data, asked = path.read_bytes(), re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
            partial = asked and self.server.ranges
            data = data[int(asked[1]) : int(asked[2]) + 1] if partial else data
            self.send_response(206 if partial else 200)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            return data

        def do_GET(self):
            self.server.requests[self.path] += 1
            data = self.do_HEAD()
            self.wfile.write(data[: len(data) // 2] if self.server.requests[self.path] <= self.server.drops else data)

        def do_CONNECT(self):
            self.server.requests[f"CONNECT {self.path}"] += 1
            self.send_error(403)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.drops, server.ranges, server.requests = 0, True, Counter()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("ranges", [True, False])
def test_training_over_dropping_connections_equals_training_from_disk(
    server, train, small, reference, tmp_path, ranges
):
    server.drops, server.ranges = 2, ranges
    assert_same_metrics(train(tmp_path, *small, f"data.shards={server.url}"), reference)


def test_retries_are_bounded_and_the_error_names_the_file(server):
    server.drops = 1000
    with pytest.raises(UserError, match=f"cannot read {server.url}/manifest.json after {storage.ATTEMPTS} attempts"):
        ShardSet(server.url)
    assert server.requests["/manifest.json"] == storage.ATTEMPTS


def test_a_missing_file_is_not_retried(server):
    with pytest.raises(UserError, match="no shards in"):
        ShardSet(f"{server.url}/elsewhere")
    assert server.requests.total() == 1


def test_https_goes_through_the_proxy_that_the_environment_names(server, monkeypatch):
    for name in ("no_proxy", "NO_PROXY", "https_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HTTPS_PROXY", server.url)
    address = f"127.0.0.1:{server.server_port}"
    with pytest.raises(UserError, match=r"cannot read .*403"):
        ShardSet(f"https://{address}")
    assert server.requests.keys() == {f"CONNECT {address}"}
