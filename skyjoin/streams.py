"""A run as a Python caller takes it: an Arrow stream or an iterator, and warnings for its summary."""

import io
import sys
import warnings
import weakref
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any

import pyarrow as pa

from skyjoin import commands
from skyjoin.commands import Running
from skyjoin.engine import progress
from skyjoin.errors import SkyjoinWarning, UsageError
from skyjoin.io import arrow_stream
from skyjoin.io.sinks.contract import typed_batches
from skyjoin.operations.explanation import Summary
from skyjoin.settings import Settings
from skyjoin.settings.spelling import for_python, in_keywords


def check_destination(settings: Settings) -> None:
    """Refuse keywords that disagree about where the result goes."""
    if settings.format and settings.output is None:
        raise UsageError("format= is for a file. Give output= too.")
    if settings.into and settings.output is not None:
        raise UsageError("Give either into= or output=.")


def report(summary: Summary, shows: bool) -> None:
    """Warn of what may be a mistake. The whole summary is printed only if it `shows`."""
    if shows:
        print(summary.text, file=sys.stderr)
    for warning in summary.warnings:
        warnings.warn(in_keywords(warning), SkyjoinWarning, stacklevel=_frames_to_caller())


def _frames_to_caller() -> int:
    """Python shows a warning once for each line, so it must name the caller's and not skyjoin's."""
    frame, count = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in ("skyjoin", "contextlib"):
        frame, count = frame.f_back, count + 1
    return count


def items(
    settings: Settings, inputs: Sequence[object], items_of: Callable[[Running], Iterator[Any]], shows: bool
) -> Generator[Any, None, None]:
    """What `items_of` makes of a run. Closing or dropping the iterator ends the run.

    The run is planned, and a mistake is raised, now and not at the first item.
    """

    def taken() -> Generator[Any, None, None]:
        with for_python(), progress.bars(shows) as bars, commands.running(settings, inputs, bars) as run:
            yield
            yield from items_of(run)
        report(run.summary(), shows)

    started = taken()
    next(started)
    return started


def arrow_reader(settings: Settings, inputs: Sequence[object], shows: bool) -> pa.RecordBatchReader:
    """The rows of a run as they are ready."""

    def pieces(run: Running) -> Iterator[memoryview]:
        # A mark of the end would keep the reader from asking for more, and so the run from finishing.
        return arrow_stream.messages(run.schema, typed_batches(run.schema, run.batches))

    return ResultStream(_PieceReader(items(settings, inputs, pieces, shows)))


class _PieceReader(io.RawIOBase):
    """Pieces of bytes as a file. Their generator is closed with it, or when it is dropped, or at exit."""

    def __init__(self, pieces: Generator[memoryview, None, None]) -> None:
        self._pieces, self._rest = pieces, memoryview(b"")
        self._failure: BaseException | None = None
        self._has_ended = False
        self._end_run = weakref.finalize(self, pieces.close)

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> Any:
        if self._failure:
            # A failed run must not look like one that has come to its end.
            raise self._failure
        if self.closed and not self._has_ended:
            raise UsageError(
                "The stream was closed before its last row. Run the command again for a new one."
            )
        parts = []
        while size and self._has_more():
            parts.append(self._rest[:size])
            self._rest, size = self._rest[size:], size - len(parts[-1])
        return parts[0] if len(parts) == 1 else b"".join(parts)

    def _has_more(self) -> bool:
        try:
            if not self._rest:
                self._rest = next(self._pieces, self._rest)
        except BaseException as error:
            self._failure = error
            raise
        self._has_ended = not self._rest
        return not self._has_ended

    def close(self) -> None:
        self._end_run()
        super().close()


class ResultStream(pa.ipc.RecordBatchStreamReader):  # type: ignore[misc]
    """A `pyarrow.RecordBatchReader` of a run's rows. Closing it ends the run.

    It reads Arrow's stream format from a Python file, since only that kind of reader both can be subclassed
    and passes Python's exceptions through.
    """

    def __init__(self, source: _PieceReader) -> None:
        self._source = source
        super().__init__(source)

    def close(self) -> None:
        self._source.close()
        super().close()
