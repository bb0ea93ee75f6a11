"""`hdfs://` through the `hadoop fs` command, for a cluster whose WebHDFS is out of reach.

Each call starts a JVM, so an operation makes as few as it can.
"""

import hashlib
import io
import os
import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, NamedTuple

from skyjoin.errors import UsageError
from skyjoin.io.storage import addresses, hadoop_settings
from skyjoin.io.storage.contract import Entry

_GLOB_CHARACTER = re.compile(r"[\\*?\[\]{}]")
_SHELL_MESSAGE = re.compile(r"^-?(?:cat|find|ls|mkdir|mv|put|rm|stat): .*", re.MULTILINE)
_MISSING = "No such file or directory"
# What `-rm` says of a file that went between its looking and its deleting, and of one that stays.
_NOT_DELETED = "Input/output error"
_PATHS_PER_COMMAND = 1000
# In a task, the addresses that this JVM reserves count towards YARN's limit on virtual memory.
_JAVA_OPTIONS = "-Xmx256m -XX:CompressedClassSpaceSize=64m -XX:ReservedCodeCacheSize=64m"


class _Status(NamedTuple):
    is_folder: bool
    entry: Entry


class HadoopFs:
    def files_under(self, uri: str) -> list[Entry]:
        uri = uri.rstrip("/") if uri.rstrip("/").count("/") > 2 else uri
        # A listing's times are in whole minutes, which would hide a quick change, so it gives only names.
        names = _run("-ls", "-C", "-R", _literal(uri), tolerating=(_MISSING,)).stdout.split("\n")[:-1]
        found = (status for some in _batches(names) for status in _statuses(some))
        return [status.entry for status in found if status and not status.is_folder]

    def ranges(self, uri: str) -> "_Copy":
        return _Copy(uri)

    def stream(self, uri: str) -> IO[bytes]:
        return io.BufferedReader(_Download(uri))

    def put(self, source: Path, uri: str) -> None:
        folder = uri.rpartition("/")[0] + "/"
        folder_status, old = _statuses([folder, uri])
        if old and old.is_folder:
            raise IsADirectoryError(f"{uri} is a folder")
        # Replacing takes two commands. A spare attempt that is killed between them must not cost the file.
        if old and old.entry.size_bytes == source.stat().st_size and _has_content_of(uri, source):
            return
        if not (folder_status and folder_status.is_folder):
            _run("-mkdir", "-p", _literal(folder))
        # `-put -f` will not do: every attempt would write to the same temporary name.
        temporary = _literal(f"{folder}.{os.urandom(8).hex()}.partial")
        try:
            with source.open("rb") as file:
                _run("-put", "-d", "-", temporary, stdin=file)
            # This command renames onto no existing file.
            if old:
                _try_to_delete([uri])
            _run("-mv", temporary, _literal(uri))
        except BaseException as error:
            with suppress(OSError):
                _run("-rm", "-f", "-skipTrash", temporary)
            could_not_move = isinstance(error, OSError) and "mv: " in str(error)
            another_came_first = could_not_move and _statuses([uri])[0] not in (None, old)
            if not another_came_first:
                raise

    def remove(self, uris: Sequence[str]) -> None:
        for some in _batches(uris):
            if (done := _try_to_delete(some)).returncode and any(_statuses(some)):
                raise _failure(some[-1], done.stderr)


def _try_to_delete(uris: Sequence[str]) -> subprocess.CompletedProcess[str]:
    """Another attempt may be deleting them too, so a failure need not mean that one is left."""
    return _run("-rm", "-f", "-skipTrash", *map(_literal, uris), tolerating=(_MISSING, _NOT_DELETED))


def _batches(uris: Sequence[str]) -> Iterator[Sequence[str]]:
    return (uris[start : start + _PATHS_PER_COMMAND] for start in range(0, len(uris), _PATHS_PER_COMMAND))


def _has_content_of(uri: str, source: Path) -> bool:
    # A file that another attempt deletes in mid-read fails in several ways.
    with suppress(OSError), _Download(uri) as remote, source.open("rb") as local:
        return hashlib.file_digest(remote, "sha256").digest() == hashlib.file_digest(local, "sha256").digest()
    return False


class _Copy:
    """The command reads no range, so ranges come from a local copy."""

    def __init__(self, uri: str) -> None:
        self._uri = addresses.unpinned(uri)
        self._file: IO[bytes] | None = None
        self._copying = threading.Lock()

    def size_bytes(self) -> int:
        return os.fstat(self._descriptor()).st_size

    def fetch(self, start: int, stop: int) -> bytes:
        return os.pread(self._descriptor(), stop - start, start)

    def _descriptor(self) -> int:
        with self._copying:
            self._file = self._file or _copy_of(self._uri, _statuses([self._uri])[0])
        return self._file.fileno()


@lru_cache(maxsize=1)
def _copy_of(uri: str, status: _Status | None) -> IO[bytes]:
    """The latest copy is kept, since a file is opened again for each range that is read of it."""
    # The copy has no name, so it goes away however the process ends.
    copy = tempfile.TemporaryFile()  # noqa: SIM115
    with _Download(uri) as download:
        shutil.copyfileobj(download, copy)
    copy.flush()
    return copy


class _Download(io.RawIOBase):
    """The output of `hadoop fs -cat`. A failure is raised at its end, never taken for the file's end."""

    def __init__(self, uri: str) -> None:
        self._uri = uri
        self._process: subprocess.Popen[bytes] | None = None
        # A pipe that nobody reads could fill up and stall the command.
        self._messages = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self._process = subprocess.Popen(
            _command("-cat", _literal(uri)),
            bufsize=0,
            env=_environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=self._messages,
        )

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        assert self._process and self._process.stdout
        count = os.readv(self._process.stdout.fileno(), [buffer])
        if count == 0 and len(buffer) and self._process.wait():
            self._messages.seek(0)
            raise _failure(self._uri, self._messages.read())
        return count

    def close(self) -> None:
        if self._process and not self.closed:
            # Leaving the block closes the pipe and waits for the command.
            with self._process:
                self._process.kill()
        self._messages.close()
        super().close()


def _statuses(uris: Sequence[str]) -> list[_Status | None]:
    """None for each that is missing."""
    done = _run("-stat", "%F,%b,%Y", *map(_literal, uris), tolerating=(_MISSING,))
    answers = iter(done.stdout.splitlines())

    def status(uri: str) -> _Status:
        kind, size_bytes, modified_ms = next(answers).split(",")
        return _Status(kind == "directory", Entry(uri, int(size_bytes), int(modified_ms) * 10**6))

    return [None if f"`{uri}': {_MISSING}" in done.stderr else status(uri) for uri in uris]


def _run(
    *arguments: str, stdin: IO[bytes] | int = subprocess.DEVNULL, tolerating: tuple[str, ...] = ()
) -> subprocess.CompletedProcess[str]:
    """Run a `hadoop fs` command. It may fail only with messages that end in one of `tolerating`."""
    done = subprocess.run(
        _command(*arguments),
        env=_environment(),
        stdin=stdin,
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
    )
    messages = _SHELL_MESSAGE.findall(done.stderr)
    if done.returncode and not (messages and all(m.endswith(tolerating) for m in messages)):
        raise _failure(arguments[-1], done.stderr)
    return done


def _failure(uri: str, stderr: str) -> OSError:
    reason = " ".join(_SHELL_MESSAGE.findall(stderr)) or stderr.strip()[-500:] or "the command stopped early"
    return (FileNotFoundError if reason.endswith(_MISSING) else OSError)(f"{uri}: hadoop fs failed: {reason}")


def _literal(uri: str) -> str:
    """Hadoop expands globs in every path. The host is left alone, since an IPv6 address has brackets."""
    scheme, _, rest = uri.partition("://")
    host, slash, path = rest.partition("/")
    return f"{scheme}://{host}{slash}" + _GLOB_CHARACTER.sub(r"\\\g<0>", path)


def _environment() -> dict[str, str]:
    """Of two equal options Java takes the later, so the user's own still hold."""
    options = f"{_JAVA_OPTIONS} {os.environ.get('HADOOP_CLIENT_OPTS', '')}"
    return {"MALLOC_ARENA_MAX": "2", **os.environ, "HADOOP_CLIENT_OPTS": options}


def _command(*arguments: str) -> list[str]:
    if not (program := shutil.which(wanted := hadoop_settings.command())):
        raise UsageError(
            f"hdfs:// needs a cluster's settings or the command {wanted!r}, and neither was found. "
            "Put hadoop on the PATH, or set HADOOP_CONF_DIR, HADOOP_HOME or SKYJOIN_HADOOP_BIN."
        )
    return [program, "fs", *arguments]
