"""`hdfs://` over WebHDFS, which reads ranges and starts no JVM."""

import getpass
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from itertools import count
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import requests
from fsspec.implementations.webhdfs import WebHDFS
from requests.adapters import HTTPAdapter

from skyjoin.io.storage import addresses, hadoop_settings
from skyjoin.io.storage.contract import Entry

Value = TypeVar("Value")
_ATTEMPTS = 16
_CONNECT_AND_READ_LIMITS_S = (5, 60)
# A NameNode says these when it is not the active one, or not yet ready.
_PASSING_FAULTS = (
    "state standby",
    "state observer",
    "Observer Node",
    "Zero blocklocations",
    "in safe mode",
    "in startup mode",
    "still not started",
    "Failed to find datanode",
)


class _PassingError(OSError):
    """Another attempt may succeed, on another DataNode or NameNode."""


class _NameNode(WebHDFS):  # type: ignore[misc]
    """fsspec's client. Its own files take a DataNode's error page for data, so they are not used."""

    cachable = False

    def _connect(self) -> None:
        super()._connect()
        # Like Hadoop's own client, this one goes through no web proxy.
        self.session.trust_env = False
        self.session.mount(self.url.partition("//")[0] + "//", HTTPAdapter(pool_maxsize=32))
        self.session.request = partial(self.session.request, timeout=_CONNECT_AND_READ_LIMITS_S)

    def replace(self, path: str, new_path: str) -> None:
        self._call("RENAME", "put", path, destination=new_path, renameoptions="OVERWRITE")

    def transfer(self, method: str, path: str, lost: set[str], data: object = None, **query: object) -> bytes:
        """Read or write through the DataNode that the NameNode names. One that fails is added to `lost`."""
        avoided = {"excludedatanodes": ",".join(lost)} if lost else {}
        operation = {"get": "OPEN", "put": "CREATE"}[method]
        url = self._call(operation, method, path, redirect=False, **query, **avoided).headers.get("Location")
        if url is None:
            raise OSError("WebHDFS named no DataNode. To go round it, set SKYJOIN_HADOOP_BIN=hadoop")
        try:
            answer = self.session.request(method, url, data=data)
            if answer.ok:
                return bytes(answer.content)
            said = answer.json()["RemoteException"]
            if said["exception"] in ("IOException", "RemoteException", "BlockMissingException"):
                raise _PassingError(said["message"])
        except (requests.RequestException, _PassingError):
            lost.add(urlsplit(url).hostname or "")
            raise
        raise OSError(said["message"])


class _HdfsFile:
    def __init__(self, system: "WebHdfs", uri: str) -> None:
        self._system, self._uri = system, addresses.unpinned(uri)
        version = addresses.version_of(uri)
        self._size_bytes = version.size_bytes if version else -1

    def size_bytes(self) -> int:
        if self._size_bytes < 0:
            self._size_bytes = self._system.ask(self._uri, lambda node, path, _: node.info(path))["length"]
        return self._size_bytes

    def fetch(self, start: int, stop: int) -> bytes:
        length = min(stop, self.size_bytes()) - start

        def whole_range(node: _NameNode, path: str, lost: set[str]) -> bytes:
            content = node.transfer("get", path, lost, offset=start, length=length)
            if len(content) != length:
                raise _PassingError(f"{len(content)} of {length} bytes came")
            return content

        return self._system.ask(self._uri, whole_range) if length > 0 else b""


class WebHdfs:
    def __init__(self, namenodes: list[_NameNode]) -> None:
        self._namenodes, self._active = namenodes, 0

    def ask(self, uri: str, request: Callable[[_NameNode, str, set[str]], Value]) -> Value:
        lost: set[str] = set()
        with _naming(uri):
            for attempt in count(1):
                active = self._active
                try:
                    return request(self._namenodes[active], _path_of(uri), lost)
                except (requests.RequestException, _PassingError, RuntimeError) as error:
                    if attempt == _ATTEMPTS or not _may_pass(error):
                        raise
                    # Every copy has been tried, so start again.
                    if "Failed to find datanode" in str(error):
                        lost.clear()
                self._active = (active + 1) % len(self._namenodes)
                time.sleep(min(0.02 * 2**attempt, 3))
        raise AssertionError

    def files_under(self, uri: str) -> list[Entry]:
        uri = uri if _path_of(uri) == "/" else uri.rstrip("/")
        try:
            listed = self.ask(uri, lambda node, path, _: node.ls(path, detail=True))
        except FileNotFoundError:
            return []
        entries = []
        for found in listed:
            inner = f"{uri.removesuffix('/')}/{found['pathSuffix']}" if found["pathSuffix"] else uri
            if found["type"] == "directory":
                entries += self.files_under(inner)
            else:
                entries.append(Entry(inner, found["length"], found["modificationTime"] * 10**6))
        return entries

    def ranges(self, uri: str) -> _HdfsFile:
        return _HdfsFile(self, uri)

    def stream(self, uri: str) -> None:
        return None

    def put(self, source: Path, uri: str) -> None:
        def upload(node: _NameNode, path: str, lost: set[str]) -> None:
            temporary = f"{path.rpartition('/')[0]}/.{os.urandom(8).hex()}.partial"
            try:
                with source.open("rb") as file:
                    node.transfer("put", temporary, lost, file if source.stat().st_size else b"")
                node.replace(temporary, path)
            except BaseException:
                with suppress(OSError, RuntimeError, ValueError):
                    node.rm(temporary)
                raise

        self.ask(uri, upload)

    def remove(self, uris: Sequence[str]) -> None:
        for uri in uris:
            self.ask(uri, lambda node, path, _: node.rm(path))

    def remove_folder(self, uri: str) -> None:
        self.ask(uri, lambda node, path, _: node.rm(path, recursive=True))


def connected(uri: str) -> WebHdfs | None:
    """None where WebHDFS is off, out of reach or behind Kerberos."""
    user = os.environ.get("HADOOP_USER_NAME") or getpass.getuser()
    authority = uri.partition("://")[2].partition("/")[0]
    return _connected(hadoop_settings.folder(), authority, user, os.getpid())


@lru_cache
def _connected(conf: Path | None, authority: str, user: str, process_id: int) -> WebHdfs | None:
    """A forked worker must not share its parent's connections."""
    urls = map(urlsplit, hadoop_settings.web_addresses(conf, authority) if conf else ())
    namenodes = [
        _NameNode(url.hostname, url.port, user=user, use_https=url.scheme == "https") for url in urls
    ]
    for number, namenode in enumerate(namenodes):
        with suppress(OSError, RuntimeError, ValueError):
            namenode.info("/")
            return WebHdfs([*namenodes[number:], *namenodes[:number]])
    return None


def _path_of(uri: str) -> str:
    return "/" + uri.partition("://")[2].partition("/")[2]


def _may_pass(error: Exception) -> bool:
    if isinstance(error, requests.HTTPError):
        return error.response is not None and error.response.status_code >= 500
    return not isinstance(error, RuntimeError) or any(fault in str(error) for fault in _PASSING_FAULTS)


@contextmanager
def _naming(uri: str) -> Iterator[None]:
    try:
        yield
    # fsspec turns what the NameNode refuses into errors of these classes.
    except (OSError, RuntimeError, ValueError) as error:
        kind: Any = type(error) if isinstance(error, FileNotFoundError | PermissionError) else OSError
        # A Java stack follows the first line.
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise kind(f"{uri}: {reason}") from error
