"""A loopback HTTP server with fault injection."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest

from ganline.io import downloads


class Request(NamedTuple):
    method: str
    path: str
    query: dict
    headers: dict
    body: bytes


class Response(NamedTuple):
    body: bytes | dict = b""
    status: int = 200
    headers: dict | None = None
    cut_at: int | None = None  # close the connection after this many bytes


def make_file_response(request, content, headers=None):
    """A file, or the part of it that a Range header requests."""
    start = int(request.headers.get("range", "bytes=0-").removeprefix("bytes=").partition("-")[0])
    headers = {"Accept-Ranges": "bytes"} | (headers or {})
    if not start:
        return Response(content, 200, headers)
    span = {"Content-Range": f"bytes {start}-{len(content) - 1}/{len(content)}"}
    return Response(content[start:], 206, headers | span) if start < len(content) else Response(status=416)


class Handler(BaseHTTPRequestHandler):
    def serve(self):
        url_parts, headers = urlsplit(self.path), {key.lower(): value for key, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        request = Request(self.command, unquote(url_parts.path), dict(parse_qsl(url_parts.query)), headers, body)
        response = self.server.create_response(request)
        is_json = isinstance(response.body, dict)
        body = json.dumps(response.body).encode() if is_json else response.body
        self.send_response(response.status)
        kind = "application/json" if is_json else "application/octet-stream"
        for key, value in ({"Content-Type": kind, "Content-Length": len(body)} | (response.headers or {})).items():
            self.send_header(key, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[: response.cut_at])

    do_GET = do_HEAD = do_POST = serve

    def log_message(self, *args):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.respond = lambda request: Response(status=404)
        self.requests, self.faults, self.delays = [], [], []
        self.lock = threading.Lock()

    def fail(self, pattern, *faults):
        """Inject a fault into each next request whose "METHOD path" contains `pattern`.

        A fault is a response, or a function that modifies one.
        """
        self.faults += [(pattern, fault) for fault in faults]

    def create_response(self, request):
        with self.lock:
            self.requests.append(request)
            response = self.respond(request)
            for index, (pattern, fault) in enumerate(self.faults):
                if pattern in f"{request.method} {request.path}":
                    del self.faults[index]
                    return fault if isinstance(fault, Response) else fault(response)
            return response


def truncate_body(at):
    return lambda response: response._replace(cut_at=at)


def reverse_body(response):
    return response._replace(body=response.body[::-1])


WEB_PAGE = Response(b"<html>Please log in</html>", 200, {"Content-Type": "text/html"})
TRANSIENT_FAULTS = {
    "429": Response(status=429),
    "500": Response(status=500),
    "503": Response(status=503),
    "cut": truncate_body(10),
}


@pytest.fixture
def server(monkeypatch, tmp_path):
    """With an empty download cache. Calls of `time.sleep` are recorded in `server.delays` and return at once."""
    server = Server()
    monkeypatch.setenv("GANLINE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(downloads.time, "sleep", server.delays.append)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()
    assert not server.faults, "an injected fault was never triggered"
