"""FITS headers: where a file's tables lie, and what their columns are."""

import json
import math
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import pyarrow as pa

from skyjoin.errors import InputError
from skyjoin.io import faults
from skyjoin.io.columns import annotations, celestial_frames
from skyjoin.io.columns.tags import AXIS, DESCRIPTION, FRAME, UNIT, XTYPE, tag, tagged

RECORD_BYTES = 2880
ITEM_TYPES = {"L": "u1", "X": "u1", "A": "u1", "B": "u1", "I": ">i2", "J": ">i4", "K": ">i8"}
ITEM_TYPES |= {"E": ">f4", "D": ">f8", "C": ">f4", "M": ">f8"}
"""By TFORM letter, the numpy type of what is stored. A complex number is two such items."""
_CARD_BYTES = 80
_MAX_NAME_LENGTH = 68
_INHERITED = ("RADESYS", "RADECSYS", "EQUINOX", "EPOCH")
_EXACT = "SKYJN"
"""Keyword for what the standard cards cannot say about a column, as percent-encoded JSON."""
_ASTROPY_YAML = ("--BEGIN-ASTROPY-SERIALIZED-COLUMNS--", "--END-ASTROPY-SERIALIZED-COLUMNS--")


class Hdu(NamedTuple):
    header: Any
    data_offset: int


def tables(file: pa.NativeFile) -> Iterator[Hdu]:
    """The file's tables in order. Only headers are read."""
    size_bytes, offset, primary = file.size(), 0, None
    if file.read_at(8, 0) != b"SIMPLE  ":
        raise InputError("it does not start as a FITS file does.")
    # The standard lets anything follow the last extension.
    while offset == 0 or (offset < size_bytes and b"XTENSION".startswith(file.read_at(8, offset))):
        header, offset = _header_at(file, offset)
        primary = header if primary is None else primary
        for key in _INHERITED if header.get("INHERIT") else ():
            if key in primary and key not in header:
                header[key] = primary[key]
        axes = [header[f"NAXIS{axis}"] for axis in range(1, header["NAXIS"] + 1)]
        count = math.prod(axes[1:] if header.get("GROUPS") else axes) if axes else 0
        data_bytes = abs(header["BITPIX"]) // 8 * header.get("GCOUNT", 1) * (header.get("PCOUNT", 0) + count)
        if data_bytes < 0 or min(axes, default=0) < 0:
            raise InputError("a FITS header gives a negative size.")
        if offset + data_bytes > size_bytes:
            raise InputError(
                f"the file is truncated: it has {size_bytes:,} of {offset + data_bytes:,} bytes."
            )
        # A compressed image is stored as a table.
        if header.get("XTENSION") in ("BINTABLE", "A3DTABLE", "TABLE") and not header.get("ZIMAGE"):
            yield Hdu(header, offset)
        offset += data_bytes + -data_bytes % RECORD_BYTES
    if offset < size_bytes and file.read_at(9, offset) == b"SIMPLE  =":
        raise faults.several_files("FITS")


def column_names(header: Any) -> list[str]:
    """Unique names. A column with no name, or an earlier one's, is told apart by its number."""
    exact = _exact_entries(header)
    names: dict[str, None] = {}
    for number in range(1, header["TFIELDS"] + 1):
        stored = str(header.get(f"TTYPE{number}") or f"col{number}")
        name = exact.get(stored, {}).get("name", stored)
        while name in names:
            name = f"{name}_{number}"
        names[name] = None
    return list(names)


def annotated(header: Any, fields: list[pa.Field]) -> list[pa.Field]:
    """All the table's fields, with their units, descriptions and roles."""
    exact, described, result = _exact_entries(header), _astropy_entries(header), []
    serialized = _astropy_serialized(header)
    framed = [tagged(field, FRAME, _frame(header, number)) for number, field in enumerate(fields, 1)]
    for number, field in enumerate(celestial_frames.with_saved_coordinates(framed, serialized), 1):
        entry = exact.get(header.get(f"TTYPE{number}"), {})
        field = tagged(field, AXIS, celestial_frames.axis_of_type(str(header.get(f"TCTYP{number}"))))
        field = tagged(tagged(field, UNIT, entry.get("unit")), DESCRIPTION, entry.get("description"))
        unit, description, ucd = (header.get(f"{key}{number}") for key in ("TUNIT", "TCOMM", "TUCD"))
        description = description or described.get(field.name, {}).get("description")
        meta = annotations.meta_in(described.get(field.name, {}))
        ucd, xtype = ucd or meta.get("ucd"), entry.get("xtype") or meta.get("xtype")
        field = annotations.with_shape_tags(field, entry)
        result.append(annotations.annotated(field, unit, description, ucd, xtype))
    return result


def escaped_columns(header: Any) -> set[int]:
    """The numbers of the columns whose text is percent-encoded."""
    exact = _exact_entries(header)
    numbers = range(1, header["TFIELDS"] + 1)
    return {number for number in numbers if "encoding" in exact.get(header.get(f"TTYPE{number}"), {})}


def naming_cards(schema: pa.Schema, escaped: Collection[str]) -> list[dict[str, str]]:
    """For each column, by keyword less its number, the cards that name and describe it.

    `escaped` names the columns whose text is percent-encoded.
    """
    taken, result = set(schema.names), []
    has_frames = any(tag(field, FRAME) for field in schema)
    for number, field in enumerate(schema, 1):
        name = _printable(field.name).strip()
        if name != field.name or not 0 < len(name.replace("'", "''")) <= _MAX_NAME_LENGTH:
            name = re.sub(r"\W", "_", name)[:48]
            while (name := f"{name}_{number}") in taken:
                pass
            taken.add(name)
        unit, description = tag(field, UNIT) or "", tag(field, DESCRIPTION) or ""
        spelled = annotations.respelled(unit, "fits")
        cards = {"TTYPE": name, "TUNIT": _printable(spelled), "TCOMM": _printable(description)}
        cards["TUCD"] = _printable(annotations.ucd_of(field) or "")
        exact = annotations.shape_tags(field) | ({"name": field.name} if name != field.name else {})
        if annotations.respelled(cards["TUNIT"]) != annotations.respelled(unit):
            exact["unit"] = unit
        exact |= {"description": description} if cards["TCOMM"] != description else {}
        if xtype := tag(field, XTYPE):
            exact["xtype"] = xtype
        if field.name in escaped:
            exact["encoding"] = "percent"
        if has_frames:
            # The frame that the header declares is not that of a column from another table.
            exact.setdefault(annotations.FRAME_KEY, "")
        if exact:
            cards[_EXACT] = quote(json.dumps({"TTYPE": name} | exact), safe='{}[]":,')
        result.append({key: text for key, text in cards.items() if text})
    return result


def header_bytes(cards: Iterable[tuple[str, Any]]) -> bytes:
    from astropy.io import fits

    made = [
        fits.Card(name, _printable(value) if _may_be_cut(name, value) else value) for name, value in cards
    ]
    if any(len(card.image) > _CARD_BYTES for card in made):
        made.append(fits.Card("LONGSTRN", "OGIP 1.0"))
    text = "".join(card.image for card in made) + "END".ljust(_CARD_BYTES)
    return text.ljust(len(text) + -len(text) % RECORD_BYTES).encode("ascii")


def _may_be_cut(name: str, value: Any) -> bool:
    return isinstance(value, str) and name != "HISTORY" and len(value.replace("'", "''")) > _MAX_NAME_LENGTH


def entries_of(header: Any) -> Iterator[tuple[str, Any]]:
    """Each keyword with its value, but for those whose cards cannot be parsed."""
    from astropy.io import fits

    for card in header.cards:
        with suppress(fits.VerifyError):
            yield card.keyword, card.value


def _printable(text: str) -> str:
    """As near to the text as a card can hold."""
    text = re.sub(r"[^ -~]", "?", text).rstrip(" &")
    # A doubled quote can be split between the cards of a long value, which readers then misparse.
    return text.replace("'", "`") if len(text.replace("'", "''")) > _MAX_NAME_LENGTH else text


def _header_at(file: pa.NativeFile, offset: int) -> tuple[Any, int]:
    """The header, and where it ends."""
    from astropy.io import fits

    text = bytearray()
    while chunk := file.read_at(min(16 * RECORD_BYTES, file.size() - offset - len(text)), offset + len(text)):
        starts = range(0, len(chunk), _CARD_BYTES)
        end = next((start for start in starts if chunk.startswith(b"END     ", start)), None)
        text += chunk[:end]
        if end is not None:
            records = len(text) // RECORD_BYTES + 1
            return fits.Header.fromstring(text.decode("latin-1")), offset + records * RECORD_BYTES
        if b"\0" * _CARD_BYTES in chunk or len(text) > 64 << 20:
            break
    raise InputError("the file is truncated or damaged: a FITS header has no END card.")


def _exact_entries(header: Any) -> dict[str, dict[str, str]]:
    """By TTYPE, not number: other programs reorder columns and keep the cards that they do not know."""
    entries = (json.loads(unquote(header[key])) for key in header if re.fullmatch(rf"{_EXACT}\d+", key))
    return {entry["TTYPE"]: entry for entry in entries}


def _frame(header: Any, number: int) -> str | None:
    system, equinox = header.get("RADESYS", header.get("RADECSYS")), header.get("EQUINOX")
    # EPOCH is the old name of EQUINOX, and in newer files it is when the sources were seen.
    epoch = header.get("EPOCH")
    equinox = epoch if equinox is None and isinstance(epoch, int | float) and epoch <= 1950 else equinox
    return celestial_frames.declared(
        header.get(f"RADE{number}", system), header.get(f"EQUI{number}", equinox)
    )


def masks(header: Any) -> dict[str, str]:
    """By column, the one of flags in which astropy saved its mask."""
    serialized = _astropy_serialized(header)
    pairs = ((one["data"], one["mask"]) for one in serialized.values() if {"data", "mask"} <= one.keys())
    return {data["name"]: mask["name"] for data, mask in pairs if "name" in data and "name" in mask}


def _astropy_serialized(header: Any) -> dict[str, dict[str, Any]]:
    return annotations.astropy_serialized(text) if (text := _astropy_header(header)) else {}


def _astropy_entries(header: Any) -> dict[str, dict[str, Any]]:
    return annotations.astropy_columns(text) if (text := _astropy_header(header)) else {}


def _astropy_header(header: Any) -> str:
    comments = list(header.get("COMMENT", ()))
    if not set(_ASTROPY_YAML) <= set(comments):
        return ""
    lines = comments[comments.index(_ASTROPY_YAML[0]) + 1 : comments.index(_ASTROPY_YAML[1])]
    # astropy cuts a long line after 70 characters, and marks the cut with a backslash.
    return "".join(line[:70] if line[70:] else f"{line}\n" for line in lines)
