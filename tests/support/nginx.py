"""Debian's nginx on 127.0.0.1, serving one folder, with a log of what each request fetched.

    def test_something(web):  # the fixture of tests/conftest.py
        url = web.put("stars.parquet", path_or_bytes)
        ...
        assert sum(request.body_bytes for request in web.requests()) < 1000

Outside pytest, use `with serving(folder) as server`. The same files are served in several ways, which
`url(name, way)` chooses.
"""

import getpass
import http.client
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

HOST = "127.0.0.1"
USER, PASSWORD, TOKEN = "ann", "pass-8d1f", "token=sig-4c7e"
_MARK = "/end-of-log"
_LOG_LINE = (
    '{"method": "$request_method", "path": "$request_uri", "status": $status, '
    '"body_bytes": $body_bytes_sent, "byte_range": "$http_range", "connection": $connection, '
    '"port": $server_port, "authorization": "$http_authorization"}'
)
_CONFIGURATION = """
daemon off; master_process off; pid {home}/pid; user {user};
events {{}}
http {{
    log_format lines escape=json '{log_line}';
    access_log {home}/access.log lines;
    client_body_temp_path {home}; proxy_temp_path {home}; fastcgi_temp_path {home};
    uwsgi_temp_path {home}; scgi_temp_path {home};
    types {{ text/html html; text/csv csv; application/json json; }}
    default_type application/octet-stream;
    keepalive_requests 1000000;
    server {{
        listen {host}:{port}; listen {host}:{other_port};
        root {root};
        location /whole/ {{ alias {root}/; max_ranges 0; }}
        location /indexed/ {{ alias {root}/; autoindex on; }}
        location /password/ {{ alias {root}/; auth_basic tables; auth_basic_user_file {home}/users; }}
        location /token/ {{ alias {root}/; if ($args != "{token}") {{ return 403; }} }}
        location ~ ^/moved/(.*) {{ return 302 /$1$is_args$args; }}
        location ~ ^/elsewhere/(.*) {{ return 307 http://{host}:{other_port}/$1; }}
        {more}
    }}
}}
"""


class Request(NamedTuple):
    method: str
    path: str
    status: int
    body_bytes: int
    byte_range: str
    connection: int
    port: int
    authorization: str


class WebServer:
    def __init__(self, root, port, other_port, log):
        self.root, self.port, self.other_port, self._log = root, port, other_port, log

    def url(self, name, way=None):
        """The ways are `whole` (no ranges), `indexed` (folders have pages), `password` and `token` (which
        the URL then has), `moved` (a redirect) and `elsewhere` (a redirect to another port).
        """
        credentials = f"{USER}:{PASSWORD}@" if way == "password" else ""
        query = f"?{TOKEN}" if way == "token" else ""
        return f"http://{credentials}{HOST}:{self.port}/{f'{way}/' if way else ''}{name}{query}"

    def put(self, name, content):
        """Serve bytes, or a copy of a file or folder, and give the URL."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            path.write_bytes(content)
        elif Path(content).is_dir():
            shutil.copytree(content, path)
        else:
            shutil.copyfile(content, path)
        return self.url(name)

    def requests(self):
        """Those that were answered since the last call."""
        # nginx has one thread, so once it has answered this it has logged all that came before.
        with closing(http.client.HTTPConnection(HOST, self.port)) as connection:
            connection.request("HEAD", _MARK)
            connection.getresponse()
        logged = [Request(**json.loads(line)) for line in self._log.read_text().splitlines()]
        os.truncate(self._log, 0)
        return [request for request in logged if request.path != _MARK]


def program():
    return shutil.which("nginx", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")


@contextmanager
def serving(root, more=""):
    """A running server of the folder. `more` has further directives for its `server` block."""
    with tempfile.TemporaryDirectory(prefix="nginx-") as name:
        home, (port, other_port) = Path(name), free_ports()
        (home / "users").write_text(f"{USER}:{{PLAIN}}{PASSWORD}\n")
        places = {"home": home, "root": root, "host": HOST, "port": port, "other_port": other_port}
        (home / "nginx.conf").write_text(
            _CONFIGURATION.format(
                **places, user=getpass.getuser(), log_line=_LOG_LINE, token=TOKEN, more=more
            )
        )
        errors = home / "error.log"
        command = [program(), "-p", home, "-c", home / "nginx.conf", "-e", errors]
        with subprocess.Popen(command) as process:
            try:
                # It writes this file once it listens.
                while not (home / "pid").exists():
                    assert process.poll() is None, errors.read_text()
                    time.sleep(0.01)
                yield WebServer(Path(root), port, other_port, home / "access.log")
            finally:
                process.terminate()


def free_ports():
    with socket.socket() as first, socket.socket() as second:
        first.bind((HOST, 0))
        second.bind((HOST, 0))
        return first.getsockname()[1], second.getsockname()[1]
