"""How a VOTable names and describes a result's columns, within what its schema allows."""

import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple
from xml.sax.saxutils import quoteattr

import pyarrow as pa

from skyjoin.io.columns import annotations, celestial_frames
from skyjoin.io.columns.tags import UCD, UNIT, XTYPE, tag, tagged

NOT_XML = "[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
_SYSTEMS = {
    "icrs": "ICRS",
    "fk4": "eq_FK4",
    "fk4noeterms": "eq_FK4",
    "fk5": "eq_FK5",
    celestial_frames.ECLIPTIC: "ecl_FK5",
    "galactic": "galactic",
    "supergalactic": "supergalactic",
}


class Naming(NamedTuple):
    attributes: list[dict[str, str | None]]
    """Of each FIELD, but for those of its type."""
    exact: dict[str, dict[str, str]]
    """By FIELD's name, the name, unit or UCD that the standard does not allow."""
    systems: list[str]
    """The COOSYS elements."""


def naming_of(schema: pa.Schema) -> Naming:
    from astropy.utils.xml.check import check_id, fix_id

    names, ids = set(schema.names), {name for name in schema.names if check_id(name) and name.isprintable()}
    system_ids, systems = _systems(schema, ids)
    naming = Naming([], {}, systems)
    for field in schema:
        name = _token(field.name)
        if name != field.name or not name:
            name = _unique(name or "column", names)
        unit, ucd = tag(field, UNIT), annotations.ucd_of(field)
        attributes = {
            "name": name,
            # Readers take a name that can be an ID for one.
            "ID": None if name == field.name and check_id(name) else _unique(fix_id(name), ids),
            "unit": _allowed_unit(unit),
            "ucd": _allowed_ucd(ucd) or _allowed_ucd(annotations.ucd_of(tagged(field, UCD, None))),
            "xtype": _token(tag(field, XTYPE) or ""),
            "ref": system_ids.get(field.name),
        }
        exact = {"name": field.name} if name != field.name else {}
        if unit and not attributes["unit"]:
            exact["unit"] = unit
        if ucd and ucd != attributes["ucd"]:
            exact["ucd"] = ucd
        naming.attributes.append(attributes)
        if exact:
            naming.exact[name] = exact
    return naming


def empty_element(kind: str, attributes: dict[str, str | None]) -> str:
    return f"<{kind} {spelled(attributes)}/>"


def spelled(attributes: dict[str, str | None]) -> str:
    return " ".join(f"{key}={quoteattr(value)}" for key, value in attributes.items() if value)


def _token(text: str) -> str:
    """As XML has it: with single spaces between its words, and no other whitespace."""
    return re.sub(f"(?:{NOT_XML}|[ \t\r\n])+", " ", text).strip(" ")


def _unique(name: str, taken: set[str]) -> str:
    """The name, with a number if it is among the `taken`, which it then joins."""
    free, number = name, 1
    while free in taken:
        number += 1
        free = f"{name}_{number}"
    taken.add(free)
    return free


def _allowed_unit(unit: str | None) -> str | None:
    from astropy import units

    spelling = annotations.respelled(unit or "", "vounit")
    with warnings.catch_warnings(action="ignore"):
        parsed = units.Unit(spelling, format="vounit", parse_strict="silent")
    return None if isinstance(parsed, units.UnrecognizedUnit) else spelling


def _allowed_ucd(ucd: str | None) -> str | None:
    from astropy.io.votable.ucd import check_ucd

    return ucd if check_ucd(ucd, check_controlled_vocabulary=True, has_colon=True) else None


def _systems(schema: pa.Schema, ids: set[str]) -> tuple[dict[str, str], list[str]]:
    """By column, the ID of its COOSYS, and then those elements. A table that is all in ICRS needs none."""
    frames = {name: frame or "icrs" for name, frame in celestial_frames.of_positions(schema).items()}
    frames = {name: frame for name, frame in frames.items() if frame.split()[0] in _SYSTEMS}
    if set(frames.values()) <= {"icrs"}:
        return {}, []
    id_of = {frame: _unique(frame.replace(" ", "_"), ids) for frame in dict.fromkeys(frames.values())}
    return {name: id_of[frame] for name, frame in frames.items()}, list(_system_elements(id_of))


def _system_elements(id_of: dict[str, str]) -> Iterator[str]:
    for frame, system_id in id_of.items():
        name, *times = frame.split()
        attributes: dict[str, str | None] = {"ID": system_id, "system": _SYSTEMS[name]}
        attributes.update(zip(("equinox", "epoch"), times, strict=False))
        yield empty_element("COOSYS", attributes)
