"""What each kind of remote storage provides."""

from collections.abc import Sequence
from pathlib import Path
from typing import IO, NamedTuple, Protocol


class Entry(NamedTuple):
    uri: str
    size_bytes: int
    modified_ns: int


class Ranges(Protocol):
    """One remote file."""

    def size_bytes(self) -> int: ...

    def fetch(self, start: int, stop: int) -> bytes:
        """One request. The answer is shorter only where the file ends."""


class Remote(Protocol):
    """Every failure is an `OSError` that names the URI."""

    def files_under(self, uri: str) -> list[Entry]: ...

    def ranges(self, uri: str) -> Ranges: ...

    def stream(self, uri: str) -> IO[bytes] | None:
        """The file from its start, if that costs less than its ranges."""

    def put(self, source: Path, uri: str) -> None:
        """The file appears whole or not at all, even if several attempts write it at once."""

    def remove(self, uris: Sequence[str]) -> None:
        """A missing file is no error."""
