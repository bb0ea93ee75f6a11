"""Any other scheme, such as `gs://`, `az://` or `hf://`, through fsspec and the package that serves it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import fsspec

from skyjoin.errors import UsageError
from skyjoin.io.storage import addresses
from skyjoin.io.storage.contract import CHANGED, Entry

# Each package has its own names for what changes with a file's content.
_VERSION_KEYS = ("generation", "etag", "blob_id", "sha", "mtime", "modify", "last_modified", "created")


class _File:
    def __init__(self, uri: str) -> None:
        self._uri = uri
        version = addresses.version_of(uri)
        self._size_bytes = version.size_bytes if version else None

    def size_bytes(self) -> int:
        if self._size_bytes is None:
            with _file_system(self._uri) as (system, path):
                self._size_bytes = int(system.size(path))
        return self._size_bytes

    def fetch(self, start: int, stop: int) -> bytes:
        stop = min(stop, self.size_bytes())
        if start >= stop:
            return b""
        with _file_system(self._uri) as (system, path):
            content = bytes(system.cat_file(path, start=start, end=stop))
            if len(content) != stop - start:
                raise OSError(f"{len(content)} of {stop - start} bytes came, so perhaps {CHANGED}")
        return content


class OtherScheme:
    def files_under(self, uri: str) -> list[Entry]:
        uri = uri.rstrip("/")
        with _file_system(uri) as (system, path):
            # A listing that the package has kept would hide a change.
            system.invalidate_cache()
            try:
                details = system.info(path)
            except FileNotFoundError:
                return []
            if details["type"] != "directory":
                return [_entry(uri, details)]
            folder = path.strip("/")
            return [
                _entry(f"{uri}/{inner.lstrip('/').removeprefix(folder).lstrip('/')}", details)
                for inner, details in system.find(path, detail=True).items()
                if not inner.endswith("/")
            ]

    def ranges(self, uri: str) -> _File:
        return _File(uri)

    def stream(self, uri: str) -> None:
        return None

    def put(self, source: Path, uri: str) -> None:
        raise _read_only(uri)

    def remove(self, uris: Sequence[str]) -> None:
        raise _read_only(uris[0])


def _entry(uri: str, details: dict[str, Any]) -> Entry:
    tag = " ".join(str(details[key]) for key in _VERSION_KEYS if details.get(key))
    return Entry(uri, int(details["size"]), 0, tag)


def _read_only(uri: str) -> OSError:
    """Not every file system makes a file appear whole or not at all."""
    return PermissionError(f"{addresses.printable(uri)}: skyjoin only reads {addresses.scheme_of(uri)}://")


@contextmanager
def _file_system(uri: str) -> Iterator[tuple[Any, str]]:
    """The file system and the path in it. Its errors are those of any other file, and hold no secret."""
    name, scheme = addresses.printable(uri), addresses.scheme_of(uri)
    try:
        fsspec.get_filesystem_class(scheme)
    except ImportError as error:
        raise UsageError(f"{name}: {scheme}:// needs another package. {error}") from None
    except ValueError:
        raise UsageError(
            f"{name}: {scheme}:// is not supported. Use a local path, https://, s3://, hdfs:// or a scheme "
            "that fsspec knows."
        ) from None
    url, secret = addresses.revealed(uri)
    if secret.credentials:
        url = url.replace("://", f"://{secret.credentials}@", 1)
    try:
        yield fsspec.core.url_to_fs(f"{url}?{secret.query}" if secret.query else url)
    # Each package has errors of its own classes.
    except Exception as error:
        kind = type(error) if type(error) in (FileNotFoundError, PermissionError) else OSError
        raise kind(f"{name}: {addresses.printable_text(str(error) or type(error).__name__)}") from None
