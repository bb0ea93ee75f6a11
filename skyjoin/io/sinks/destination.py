"""The sink that `-o` names, and the checks that an output is safe to write."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from skyjoin.errors import UsageError
from skyjoin.io import registry, storage
from skyjoin.io.sinks.file import FileSink
from skyjoin.io.sinks.folder import FolderSink, compression_suffix, writing
from skyjoin.io.sources.source import Source
from skyjoin.io.storage import addresses

_PART_FORMATS = ("tsv", "csv", "parquet", "geoparquet")
# A commit removes unfinished files, so a new folder may hold none but those with skyjoin's own names.
_LEFT_BY_A_KILLED_RUN = re.compile(r"/\.(trial|[0-9a-f]{16}|[^/]+\.[0-9a-f]{12}\.partial/[^/]+)\.partial$")


def sink_for(uri: str | None, format_name: str | None) -> FileSink | FolderSink:
    """A URI, or a path that ends in a slash, is a new folder of parts."""
    uri = None if uri == "-" else uri
    _refuse_read_only(uri, "-o")
    format = registry.for_output(uri and uri.rstrip("/"), format_name)
    if not (uri and (storage.scheme_of(uri) or uri.endswith("/"))):
        check_writable(uri, "-o")
        return FileSink(uri, format)
    if format.name not in _PART_FORMATS:
        raise UsageError(f"A folder of parts can be {', '.join(_PART_FORMATS)}. Write {uri} to a local file.")
    if (suffix := compression_suffix(uri)) and not format.delimiter:
        raise UsageError(f"Parquet is compressed already. Leave {suffix} out of {uri}.")
    with writing():
        if any(not _LEFT_BY_A_KILLED_RUN.search(entry.uri) for entry in storage.files_under(uri)):
            raise UsageError(f"{uri} exists. A folder of parts must be new.")
    return FolderSink(uri, format)


def check_writable(path: str | None, option: str) -> None:
    if not path:
        return
    _refuse_read_only(path, option)
    if os.path.isdir(path):
        raise UsageError(f"{option} {path} is a folder. Name a file.")
    if not storage.is_remote(path) and not storage.local_path(path).absolute().parent.is_dir():
        raise UsageError(f"{option} {path}: there is no folder {Path(path).parent}.")


def _refuse_read_only(uri: str | None, option: str) -> None:
    if not (uri and storage.is_remote(uri)):
        return
    if (scheme := storage.scheme_of(uri)) not in (*addresses.S3_SCHEMES, "hdfs"):
        raise UsageError(
            f"{option} {storage.printable(uri)}: skyjoin does not write to {scheme}://. Write to a local "
            "path, s3:// or hdfs://."
        )
    # It refuses keys in the URL, which any later message would print.
    addresses.concealed(uri)


def refuse_overwriting(
    outputs: Sequence[str | None], sources: Sequence[Source], other_inputs: Sequence[str] = ()
) -> None:
    """Refuse an output that is also another output, a file of a source, or one of `other_inputs`."""
    if not any(outputs):
        return
    inputs = [*other_inputs, *(name for source in sources for name in source.file_names)]
    taken = {_identity(uri): "an input" for uri in inputs}
    for uri in filter(None, outputs):
        if _identity(uri) in taken:
            raise UsageError(
                f"{uri} is also {taken[_identity(uri)]}, and would be overwritten. Write to another name."
            )
        taken[_identity(uri)] = "another output"


def _identity(uri: str) -> object:
    """What all the names of one file have in common."""
    if storage.is_remote(uri):
        return re.sub(r"(?i)^s3[an]?:", "s3:", uri)
    path = storage.local_path(uri)
    return (path.stat().st_dev, path.stat().st_ino) if path.is_file() else path.resolve()
