"""An HTTP relay in front of a server on this machine, which counts, delays and spoils requests."""

import http.client
import re
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from minicluster.layout import HOST

CUT = 0
"""As a fault, an answer that breaks off half way."""


class Exchange(NamedTuple):
    method: str
    path: str
    answer_bytes: int


@dataclass
class Relay:
    server_port: int
    delay_s: float
    port: int = 0
    seen: list[Exchange] = field(default_factory=list)
    faults: list[int] = field(default_factory=list)
    """What the next requests for a range get: an HTTP status, or `CUT`."""

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"


class _Server(ThreadingHTTPServer):
    relay: Relay
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def _pass_on(self) -> None:
        relay = self.server.relay
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        time.sleep(relay.delay_s)
        # A redirect comes back here, with the port that it named in front of its path.
        redirected = re.fullmatch(r"/port/(\d+)(/.*)", self.path)
        port, path = (int(redirected[1]), redirected[2]) if redirected else (relay.server_port, self.path)
        is_range = "Range" in self.headers or (bool(redirected) and "op=OPEN" in path)
        fault = relay.faults.pop(0) if is_range and relay.faults else None
        with closing(http.client.HTTPConnection(HOST, port)) as connection:
            connection.request(self.command, path, body, dict(self.headers))
            answer = connection.getresponse()
            content = answer.read()
        relay.seen.append(Exchange(self.command, path, len(content)))
        if fault:
            self.send_error(fault)
            return
        self.send_response_only(answer.status)
        for name, value in answer.getheaders():
            if name.lower() == "location":
                self.send_header(name, re.sub(r"^http://[^:]+:", f"{relay.url}/port/", value))
            elif name.lower() not in ("transfer-encoding", "content-length", "connection"):
                self.send_header(name, value)
        length = answer.getheader("Content-Length", "0") if self.command == "HEAD" else len(content)
        self.send_header("Content-Length", str(length))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if fault == CUT else content)
        self.close_connection = fault == CUT

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = _pass_on

    def log_message(self, format: str, *arguments: object) -> None:
        pass


@contextmanager
def relaying(server_port: int, delay_s: float = 0) -> Iterator[Relay]:
    with _Server((HOST, 0), _Handler) as server:
        server.relay = Relay(server_port, delay_s, server.server_port)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.relay
        finally:
            server.shutdown()
