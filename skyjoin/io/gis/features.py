"""What GDAL would lose of a GeoJSON file, found in a pass of our own over its features.

GDAL renumbers features' ids, mixes them into a property called `id`, rounds integers beyond 64 bits, and
drops a geometry, ring or part that it cannot parse.
"""

import codecs
import json
import re
import shutil
from collections.abc import Collection, Iterable, Iterator
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import pyarrow as pa

from skyjoin.errors import InputError

DRIVERS = ("GeoJSON", "GeoJSONSeq")
_FEATURES_AT_ONCE = 1 << 16
_QUOTED_CHARACTERS = 200
_LIST_DEPTHS = {
    "point": 0,
    "multipoint": 1,
    "linestring": 1,
    "multilinestring": 2,
    "polygon": 2,
    "multipolygon": 3,
}
"""How many levels of lists hold a geometry's positions."""
_NUMBERS = {int, float, Decimal}
_INT64 = range(-(1 << 63), 1 << 63)


class Corrections(NamedTuple):
    rows: int | None = None
    feature_ids: pa.Array | None = None
    properties: dict[str, pa.Array] = {}  # noqa: RUF012
    """The columns that replace GDAL's."""
    bad_geometries: dict[int, bytes] = {}  # noqa: RUF012
    """By row, the start of the JSON of each geometry that is not well formed."""


def as_collection(path: Path, scratch: Path) -> Path:
    """The file that GDAL is to read: a bare list of features is wrapped in a FeatureCollection."""
    with path.open("rb") as file:
        start = _skip_byte_order_mark(file)
        if not file.read(1000).lstrip().startswith(b"["):
            return path
        file.seek(start)
        wrapped = scratch / "features.geojson"
        with wrapped.open("wb") as collection:
            collection.write(b'{"type":"FeatureCollection","features":')
            shutil.copyfileobj(file, collection)
            collection.write(b"}")
    return wrapped


def corrections(path: Path, altered: Collection[str] = ()) -> Corrections:
    """`altered` are properties whose values GDAL is known not to give as they are in this file."""
    import ijson

    try:
        return _corrections(path, altered, lenient=False)
    except (ijson.JSONError, UnicodeDecodeError):
        return _corrections(path, altered, lenient=True)


def _corrections(path: Path, altered: Collection[str], lenient: bool) -> Corrections:
    bad_geometries: dict[int, bytes] = {}
    altered_names = set(altered)
    property_names: set[str] = set()

    def checked_ids() -> Iterator[object]:
        for row, feature in enumerate(_features(path, lenient)):
            geometry = feature.get("geometry")
            if not (_is_blank(geometry) or _is_well_formed(geometry)):
                bad_geometries[row] = _as_text(geometry)[:_QUOTED_CHARACTERS].encode()
            properties = _properties(feature)
            property_names.update(properties)
            altered_names.update(
                name for name, value in properties.items() if type(value) is int and value not in _INT64
            )
            yield feature.get("id")

    ids = _column(checked_ids())
    has_ids = ids.null_count < len(ids)
    if has_ids and "id" in property_names:
        altered_names.add("id")
    properties = {
        name: _column(_properties(feature).get(name) for feature in _features(path, lenient))
        for name in altered_names
    }
    return Corrections(len(ids), ids if has_ids else None, properties, bad_geometries)


def _features(path: Path, lenient: bool) -> Iterator[dict[str, Any]]:
    """Those of a FeatureCollection, or else the file's own features or bare geometries."""
    import ijson

    for prefix in ("features.item", ""):
        is_found = False
        with path.open("rb") as file:
            _skip_byte_order_mark(file)
            source = _Lenient(file) if lenient else file
            for item in ijson.items(source, prefix, multiple_values=True, allow_comments=lenient):
                is_found = True
                if not isinstance(item, dict):
                    raise InputError(f"{_as_text(item)[:_QUOTED_CHARACTERS]} is not a GeoJSON feature.")
                if "geometry" in item or "properties" in item or item.get("type") == "Feature":
                    yield item
                elif "features" not in item:
                    yield {"geometry": item}
        if is_found:
            return


class _Lenient:
    """A file's JSON without what GDAL forgives: NaN, trailing commas, record separators and bad UTF-8."""

    _TOKENS = re.compile(
        rb'("(?:[^"\\]|\\.)*+")|("(?:[^"\\]|\\.)*+\\?\Z)|(-?(?:NaN|Infinity))|,(?=\s*[\]}])|\x1e', re.DOTALL
    )

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._rest = file, b""

    def read(self, size: int) -> bytes:
        while size:
            chunk = self._file.read(max(size, len(self._rest)))
            data = self._rest + chunk
            # No token but a string goes on past a colon or an opening bracket.
            end = max(data.rfind(b":"), data.rfind(b"[")) + 1 if chunk else len(data)
            self._rest = data[end:]
            text = self._TOKENS.sub(self._replacement, data[:end])
            if text or not chunk:
                return text.decode(errors="replace").encode()
        return b""

    def _replacement(self, token: re.Match[bytes]) -> bytes:
        string, unfinished_string, not_finite = token.groups()
        if unfinished_string:
            self._rest = unfinished_string + self._rest
        return string or (b"null" if not_finite else b"")


def _skip_byte_order_mark(file: IO[bytes]) -> int:
    has_mark = file.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8
    return file.seek(len(codecs.BOM_UTF8) if has_mark else 0)


def _properties(feature: dict[str, Any]) -> dict[str, Any]:
    properties = feature.get("properties")
    return properties if isinstance(properties, dict) else {}


def _is_blank(geometry: object) -> bool:
    """Whether it is one of the ways in which programs write that a feature has no position."""
    if not isinstance(geometry, dict):
        return geometry is None
    return not geometry or geometry.get("coordinates", "absent") in (None, [], [None, None])


def _is_well_formed(geometry: object) -> bool:
    if not isinstance(geometry, dict):
        return False
    kind = str(geometry.get("type")).lower()
    if kind == "geometrycollection":
        members = geometry.get("geometries")
        return isinstance(members, list) and all(_is_blank(one) or _is_well_formed(one) for one in members)
    if kind not in _LIST_DEPTHS:
        return False
    positions: list[Any] = [geometry.get("coordinates")]
    for _ in range(_LIST_DEPTHS[kind]):
        if not set(map(type, positions)) <= {list}:
            return False
        positions = list(chain.from_iterable(positions))
    return (
        set(map(type, positions)) <= {list}
        and min(map(len, positions), default=2) >= 2
        and set(map(type, chain.from_iterable(positions))) <= _NUMBERS
    )


def _column(values: Iterable[object]) -> pa.Array:
    """JSON values in one type that keeps them all: integers, doubles, booleans or else text."""
    values, kinds, chunks = iter(values), set(), []
    while some := list(islice(values, _FEATURES_AT_ONCE)):
        kinds |= set(map(type, some)) - {type(None)}
        chunks.append(
            pa.array([None if one is None else _plain_text(one) for one in some], pa.large_string())
        )
    text = pa.chunked_array(chunks, pa.large_string()).combine_chunks()
    try:
        if kinds == {bool}:
            return text.cast(pa.bool_())
        if kinds <= {int}:
            return text.cast(pa.int64())
        if kinds == {Decimal}:
            return text.cast(pa.float64())
    except pa.ArrowInvalid:
        # An integer has more than 64 bits.
        pass
    return text


def _plain_text(value: object) -> str:
    return str(value) if type(value) in (str, int, Decimal) else _as_text(value)


def _as_text(value: object) -> str:
    return json.dumps(value, default=float)
