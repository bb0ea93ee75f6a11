"""The first look at one file of an input: where tasks will read it, its version, and how it starts."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import xxhash

from skyjoin.errors import InputError
from skyjoin.io import registry, storage
from skyjoin.io.sources import sidecars, spooling
from skyjoin.io.storage import Entry, addresses
from skyjoin.io.workspace import Workspace

_PARQUET = registry.FORMATS["parquet"]
_PARQUET_SUFFIXES = (*_PARQUET.suffixes, *registry.FORMATS["geoparquet"].suffixes)


class FirstLook(NamedTuple):
    uri: str
    """The file itself or a local copy. A remote one is pinned, so that all tasks read one version."""
    size_bytes: int
    version: str
    first_bytes: bytes
    """Once decompressed. Of remote Parquet they are only its signature."""
    compression: str | None


@contextmanager
def first_look(entry: Entry, workspace: Workspace) -> Iterator[FirstLook]:
    """In the block, what has been fetched of a remote file is not fetched again."""
    is_named_parquet = entry.uri.lower().endswith(_PARQUET_SUFFIXES)
    with ExitStack() as block:
        try:
            entry, has_ranges = block.enter_context(storage.kept_open(entry, from_end=is_named_parquet))
            if storage.is_remote(entry.uri) and entry.uri.lower().endswith(".shp"):
                entry = _downloaded_shapefile(entry, workspace)
            elif not has_ranges or (addresses.has_secret(entry.uri) and not workspace.tasks_know_secrets):
                entry = _downloaded(entry, workspace)
            look = _look_at(entry, is_named_parquet)
        except OSError as error:
            reason = str(error).removeprefix(f"{storage.printable(entry.uri)}: ")
            if storage.is_web(entry.uri):
                raise InputError(f"{reason}.") from None
            raise InputError(f"cannot be read, or is cut short ({reason})") from None
        yield look


def _downloaded(entry: Entry, workspace: Workspace) -> Entry:
    path = workspace.spool(None, partial(storage.download, entry.uri, seen=entry.version))
    return Entry(str(path), path.stat().st_size)


def _downloaded_shapefile(entry: Entry, workspace: Workspace) -> Entry:
    """GDAL needs the files that go with it, under their own suffixes."""
    files = [entry, *sidecars.of_remote_shapefile(entry.uri)]

    def download(folder: Path) -> None:
        folder.mkdir()
        for file in files:
            name = f"{stem}{PurePosixPath(file.uri).suffix.lower()}"
            storage.download(file.uri, folder / name, file.version)

    stem = PurePosixPath(entry.uri).stem
    path = workspace.spool(files, download) / f"{stem}.shp"
    return Entry(str(path), path.stat().st_size)


def _look_at(entry: Entry, is_named_parquet: bool) -> FirstLook:
    version = f"{entry.size_bytes}-{entry.modified_ns}"
    if not storage.is_remote(entry.uri):
        uri = str(storage.local_path(entry.uri).absolute())
        return FirstLook(uri, entry.size_bytes, version, *_start_of(uri))
    uri = addresses.pinned(entry.uri, entry.version)
    # Parquet is read from its end, so a look at its start would cost a request.
    last_bytes = _last_bytes_of(uri, entry.size_bytes) if is_named_parquet else b""
    if last_bytes.endswith(_PARQUET.magic):
        first_bytes, compression = _PARQUET.magic[0], None
    else:
        first_bytes, compression = _start_of(uri)
    # A query string is no part of the address, and a tag tells apart only the versions of one file.
    digest = xxhash.xxh3_64_hexdigest(entry.tag.encode() + first_bytes + last_bytes)
    return FirstLook(uri, entry.size_bytes, f"{version}-{digest}", first_bytes, compression)


def _start_of(uri: str) -> tuple[bytes, str | None]:
    first_bytes = storage.first_bytes_of(uri, spooling.SIGNATURE_BYTES)
    if compression := spooling.compression_of(first_bytes):
        first_bytes = storage.first_bytes_of(uri, spooling.SIGNATURE_BYTES, compression)
    return first_bytes, compression


def _last_bytes_of(uri: str, size_bytes: int) -> bytes:
    count = min(size_bytes, spooling.SIGNATURE_BYTES)
    with storage.open_file(uri) as file:
        return bytes(file.read_at(count, size_bytes - count))
