"""Refusing a column of times in an unknown zone, which Arrow notices only once it prints or compares them."""

from collections.abc import Iterator
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from skyjoin.errors import InputError, excerpt


def check(schema: pa.Schema) -> None:
    for field in schema:
        for zone in _zones_in(field.type):
            # A machine with no database of zones knows none, and can still pass such times through.
            if not _is_known(zone) and _is_known("Etc/UTC"):
                raise InputError(
                    f"column {field.name!r} has the unknown time zone {excerpt(zone)}. If that is a real "
                    "zone, install the system's tzdata, or tzdata-legacy for an old name."
                )


def _zones_in(kind: pa.DataType) -> Iterator[str]:
    if pa.types.is_timestamp(kind) and kind.tz:
        yield kind.tz
    for place in range(kind.num_fields):
        yield from _zones_in(kind.field(place).type)


@lru_cache(maxsize=64)
def _is_known(zone: str) -> bool:
    try:
        pc.hour(pa.nulls(1, pa.timestamp("s", zone)))
    except pa.ArrowInvalid:
        return False
    return True
