"""Local files on their way to executors that cannot see them.

They go as broadcasts, which a session can take back, unlike the files that it is told to add.
"""

import os
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import msgspec

from skyjoin.engine.plan import Plan
from skyjoin.io import storage

_CHUNK_BYTES = 1 << 24
_COPIES: WeakValueDictionary[str, Any] = WeakValueDictionary()


class _Chunk(NamedTuple):
    file: str
    offset: int
    content: bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return _written, tuple(self)


def _written(file: str, offset: int, content: bytes) -> Any:
    """A worker keeps a broadcast's value, so that is the copy, which goes when the broadcast does."""
    from pyspark import SparkFiles

    copy = _COPIES.get(file) or tempfile.NamedTemporaryFile(dir=SparkFiles.getRootDirectory())  # noqa: SIM115
    copy.seek(offset)
    copy.write(content)
    copy.flush()
    return _COPIES.setdefault(file, copy)


def sent(context: Any, uri: str) -> list[Any]:
    name, path = os.urandom(8).hex(), storage.local_path(uri)
    with path.open("rb") as file:
        offsets = range(0, path.stat().st_size + 1, _CHUNK_BYTES)
        return [context.broadcast(_Chunk(name, offset, file.read(_CHUNK_BYTES))) for offset in offsets]


def received(plan: Plan, broadcasts: Mapping[str, Sequence[Any]]) -> Plan:
    copies = {uri: chunk.value.name for uri, chunks in broadcasts.items() for chunk in chunks}
    but = msgspec.structs.replace
    sources = (
        but(source, parts=tuple(but(part, uri=copies.get(part.uri, part.uri)) for part in source.parts))
        for source in plan.sources
    )
    return plan.but(sources=tuple(sources))
