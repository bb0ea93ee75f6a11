"""What each kind of remote storage provides."""

from collections.abc import Sequence
from pathlib import Path
from typing import IO, NamedTuple, Protocol

from skyjoin.io.storage.addresses import Version

UNKNOWN_SIZE = -1
CHANGED = "it changed while it was read"


class WebPageError(OSError):
    """A web server sent a page for people to read, such as an error or a folder's index."""


class Entry(NamedTuple):
    uri: str
    size_bytes: int = UNKNOWN_SIZE
    """It is unknown for a file on a web server that has not yet been asked for it."""
    modified_ns: int = 0
    tag: str = ""
    """What the storage calls this version of the file, such as an ETag."""

    @property
    def version(self) -> Version:
        return Version(self.size_bytes, self.modified_ns, self.tag)


class Ranges(Protocol):
    """One remote file."""

    def size_bytes(self) -> int: ...

    def fetch(self, start: int, stop: int) -> bytes:
        """One request. The answer is shorter only where the file ends."""


class Remote(Protocol):
    """Every failure is an `OSError` that names the URI."""

    def files_under(self, uri: str) -> list[Entry]: ...

    def ranges(self, uri: str) -> Ranges:
        """The URI may be pinned. A storage that can tell then refuses any other version."""

    def stream(self, uri: str) -> IO[bytes] | None:
        """The file from its start, if that costs less than its ranges."""

    def put(self, source: Path, uri: str) -> None:
        """The file appears whole or not at all, even if several attempts write it at once."""

    def remove(self, uris: Sequence[str]) -> None:
        """A missing file is no error."""
