"""Files by path or URI: local, `file://`, `http(s)://`, `s3://`, `hdfs://` and the schemes of fsspec."""

import fnmatch
import glob
import io
import os
import re
import shutil
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple, TypeVar

import pyarrow as pa

from skyjoin.io.storage import addresses, remote_file
from skyjoin.io.storage.addresses import S3_SCHEMES, is_web, printable, printable_text, scheme_of
from skyjoin.io.storage.contract import Entry, Remote
from skyjoin.io.storage.remote_file import Buffered, RemoteFile
from skyjoin.io.storage.temporary import replacing

__all__ = ["Entry", "is_web", "printable", "printable_text", "replacing", "scheme_of"]

Item = TypeVar("Item")
Value = TypeVar("Value")
_REQUESTS_AT_ONCE = 16
_KEPT_OPEN: ContextVar[tuple[str, Buffered] | None] = ContextVar("kept_open", default=None)


class KeptOpen(NamedTuple):
    entry: Entry
    """With its size and version."""
    has_ranges: bool = True
    """If not, the file can only be had by `download`."""


def is_remote(uri: str) -> bool:
    return scheme_of(uri) not in (None, "file")


def is_seekable(uri: str) -> bool:
    """Whether reading from the middle costs no more than reading from the start."""
    if scheme_of(uri) != "hdfs":
        return True
    from skyjoin.io.storage import webhdfs

    return webhdfs.connected(uri) is not None


def local_path(uri: str) -> Path:
    return Path(uri.removeprefix("file://"))


def child(folder: str, name: str) -> str:
    return f"{folder.rstrip('/')}/{name}"


def open_file(uri: str) -> pa.NativeFile:
    """Open for reading anywhere, without decompressing."""
    if not is_remote(uri):
        return pa.OSFile(str(local_path(uri)))
    return remote_file.opened(_buffered(uri), reads_ahead=False)


def open_stream(uri: str, compression: str | None = None) -> pa.NativeFile:
    """Open for reading from the start."""
    if not is_remote(uri):
        return pa.input_stream(str(local_path(uri)), compression=compression)
    stream = _remote(uri).stream(addresses.unpinned(uri)) or remote_file.opened(
        _buffered(uri), reads_ahead=True
    )
    return pa.input_stream(stream, compression=compression)


def prefetch(file: pa.NativeFile, spans: Iterable[tuple[int, int]]) -> None:
    """Say which bytes will be read next, from start to stop, so that near ones come in one request."""
    if isinstance(file, RemoteFile):
        file.reader.prefetch(spans)


@contextmanager
def kept_open(entry: Entry, from_end: bool = False) -> Iterator[KeptOpen]:
    """In this block, opening the file again asks for neither its size nor the bytes that were just read.

    On a web server one request brings the size and the first bytes, or the last if those are read first.
    """
    if not is_remote(entry.uri):
        yield KeptOpen(entry)
        return
    kept, start, content = KeptOpen(entry), 0, b""
    if is_web(entry.uri):
        from skyjoin.io.storage import web

        entry, has_ranges, start, content = web.probe(entry.uri, from_end)
        kept = KeptOpen(entry, has_ranges)
    ranges = _remote(entry.uri).ranges(addresses.pinned(entry.uri, entry.version))
    token = _KEPT_OPEN.set((entry.uri, Buffered(ranges, entry.size_bytes, start, content)))
    try:
        yield kept
    finally:
        _KEPT_OPEN.reset(token)


def each(read: Callable[[Item], Value], items: Iterable[Item], uri: str) -> Generator[Value, None, None]:
    """`map`, with several requests under way if the files are remote, as `uri` is."""
    if not (is_remote(uri) and is_seekable(uri)):
        yield from map(read, items)
        return
    pending: deque[Future[Value]] = deque()
    # Threads that silence warnings at the same time could leave them silenced.
    with warnings.catch_warnings(), ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        for item in items:
            pending.append(pool.submit(read, item))
            if len(pending) == _REQUESTS_AT_ONCE:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def first_bytes_of(uri: str, size: int, compression: str | None = None) -> bytes:
    with open_stream(uri, compression) as stream:
        return bytes(stream.read(size))


def read_bytes(uri: str) -> bytes:
    if is_web(uri):
        from skyjoin.io.storage import web

        web.download(uri, content := io.BytesIO())
        return content.getvalue()
    with open_stream(uri) as stream:
        return b"".join(iter(lambda: stream.read(1 << 20), b""))


def download(uri: str, path: Path, seen: addresses.Version | None = None) -> None:
    """Copy a file to a local one, also from a web server that sends no ranges. `seen` is as it was listed."""
    with path.open("wb") as file:
        if is_web(uri) and not addresses.version_of(uri):
            from skyjoin.io.storage import web

            web.download(uri, file, seen=seen)
            return
        with open_stream(uri) as stream:
            shutil.copyfileobj(stream, file, 1 << 20)


def files_under(uri: str) -> list[Entry]:
    """The file itself, or all files below the folder, in order of name. Empty if there is nothing."""
    if is_remote(uri):
        return sorted(_remote(uri).files_under(uri))
    path = local_path(uri)
    if not path.exists():
        return []
    walked = (Path(folder, name) for folder, _, names in os.walk(path, followlinks=True) for name in names)
    paths = sorted(walked) if path.is_dir() else [path]
    return [Entry(str(found), (stat := found.stat()).st_size, stat.st_mtime_ns) for found in paths]


def matches_of(pattern: str) -> dict[str, list[Entry]]:
    """The files and folders that a glob names, each with its `files_under`."""
    if not is_remote(pattern):
        return {
            path: files_under(path) for path in sorted(glob.glob(str(local_path(pattern)), recursive=True))
        }
    folder = re.split(r"[*?\[]", pattern)[0].rpartition("/")[0]
    wanted = pattern.rstrip("/").split("/")
    matches: dict[str, list[Entry]] = {}
    for entry in files_under(f"{folder}/"):
        parts = entry.uri.split("/")
        if (depth := _depth_matched(parts, wanted)) is not None:
            matches.setdefault("/".join(parts[:depth]), []).append(entry)
    return dict(sorted(matches.items()))


def _depth_matched(parts: Sequence[str], wanted: Sequence[str]) -> int | None:
    """How many of a path's first parts the pattern's match. `**` stands for any number."""
    if not wanted:
        return 0
    if wanted[0] == "**":
        skips = list(range(len(parts) + 1))
    elif parts and fnmatch.fnmatchcase(parts[0], wanted[0]):
        skips = [1]
    else:
        return None
    rests = ((skip, _depth_matched(parts[skip:], wanted[1:])) for skip in skips)
    return next((skip + rest for skip, rest in rests if rest is not None), None)


def is_pipe_or_device(path: Path) -> bool:
    """Such a one must be written into, since a rename would put a plain file in its place."""
    return path.exists() and not path.is_file()


def put(source: Path, uri: str) -> None:
    """Copy a local file to `uri`, where it appears whole or not at all."""
    if is_remote(uri):
        _remote(uri).put(source, uri)
        return
    if is_pipe_or_device(path := local_path(uri)):
        with source.open("rb") as finished, path.open("wb") as stream:
            shutil.copyfileobj(finished, stream)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path.resolve()) as temporary:
        shutil.copyfile(source, temporary)


def put_folder(source: Path, uri: str) -> None:
    def put_file(entry: Entry) -> None:
        put(Path(entry.uri), child(uri, Path(entry.uri).relative_to(source).as_posix()))

    deque(each(put_file, files_under(str(source)), uri), maxlen=0)


def remove(uris: Sequence[str]) -> None:
    """Remove files that are all in one kind of storage."""
    if uris and is_remote(uris[0]):
        _remote(uris[0]).remove(uris)
        return
    for uri in uris:
        local_path(uri).unlink(missing_ok=True)


def environment_for(uris: Iterable[str]) -> dict[str, str]:
    """The variables with which a task on another machine finds these files."""
    if not any(scheme_of(uri) in S3_SCHEMES for uri in uris):
        return {}
    from skyjoin.io.storage import s3

    return s3.environment()


def _buffered(uri: str) -> Buffered:
    kept = _KEPT_OPEN.get()
    if kept and kept[0] == addresses.unpinned(uri):
        return kept[1]
    version = addresses.version_of(uri)
    return Buffered(_remote(uri).ranges(uri), version.size_bytes if version else None)


def _remote(uri: str) -> Remote:
    if (scheme := scheme_of(uri)) in S3_SCHEMES:
        from skyjoin.io.storage.s3 import S3

        return S3()
    if scheme == "hdfs":
        from skyjoin.io.storage import hadoop_fs, webhdfs

        return webhdfs.connected(uri) or hadoop_fs.HadoopFs()
    if is_web(uri):
        from skyjoin.io.storage.web import Web

        return Web()
    from skyjoin.io.storage.other_schemes import OtherScheme

    return OtherScheme()
