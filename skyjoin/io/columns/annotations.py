"""Units, descriptions and UCDs, as astronomical formats spell them."""

import warnings
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import pyarrow as pa

from skyjoin.io.columns import celestial_frames
from skyjoin.io.columns.tags import (
    AXIS,
    CRS,
    DESCRIPTION,
    FRAME,
    GEOMETRY,
    MOTION,
    ROLE,
    UCD,
    UNIT,
    XTYPE,
    tag,
    tagged,
)

FRAME_KEY = "skyjoin_frame"
_UCDS = {"ra": "pos.eq.ra;meta.main", "dec": "pos.eq.dec;meta.main"}
_ROLES = {ucd: role for role, ucd in _UCDS.items()} | {"pos_eq_ra_main": "ra", "pos_eq_dec_main": "dec"}
_MOTION_UCDS = {
    "pmra": "pos.pm;pos.eq.ra",
    "pmdec": "pos.pm;pos.eq.dec",
    "ref_epoch": "meta.ref;time.epoch",
    "epoch": "time.epoch",
}
_MOTION_ROLES = {frozenset(ucd.split(";")): role for role, ucd in _MOTION_UCDS.items()} | {
    frozenset(["pos_eq_pmra"]): "pmra",
    frozenset(["pos_eq_pmdec"]): "pmdec",
    frozenset(["time_epoch"]): "epoch",
    frozenset(["time.epoch", "obs"]): "epoch",
    frozenset(["time.epoch", "stat.mean"]): "epoch",
}


def annotated(
    field: pa.Field, unit: object = None, description: object = None, ucd: object = None, xtype: object = None
) -> pa.Field:
    """The field with whichever of these are given and not yet tagged."""
    found = {
        UNIT: respelled(str(unit)) if unit is not None and not tag(field, UNIT) else None,
        DESCRIPTION: str(description or ""),
        UCD: str(ucd or "").strip(),
        XTYPE: str(xtype or ""),
        ROLE: _ROLES.get(str(ucd).lower().replace(" ", "")),
        AXIS: celestial_frames.axis_of_ucd(str(ucd), field.name),
        MOTION: _motion_role(str(ucd)),
    }
    for key, value in found.items():
        if value and not tag(field, key):
            field = tagged(field, key, value)
    return field


def _motion_role(ucd: str) -> str | None:
    """What a UCD says of proper motions and epochs. One with further words, such as an error's, says nothing.

    >>> [_motion_role(ucd) for ucd in ("pos.pm;pos.eq.ra", "stat.error;pos.pm;pos.eq.ra", "time.epoch")]
    ['pmra', None, 'epoch']
    """
    words = frozenset(ucd.lower().replace(" ", "").split(";"))
    role = _MOTION_ROLES.get(words - {"meta.main"})
    return "ref_epoch" if role == "epoch" and "meta.main" in words else role


def ucd_of(field: pa.Field) -> str | None:
    # A stored table gives the roles of RA and Dec to longitudes and latitudes too.
    is_equatorial = (tag(field, AXIS) or "equatorial").startswith("equatorial")
    of_position = _UCDS.get(tag(field, ROLE) or "") if is_equatorial else None
    implied = _MOTION_UCDS.get(tag(field, MOTION) or "") or celestial_frames.ucd_of_axis(field)
    return of_position or tag(field, UCD) or implied


def not_main(field: pa.Field) -> pa.Field:
    """The field, with a UCD that no longer says that it is its table's main position or identifier."""
    words = [word for word in (tag(field, UCD) or "").split(";") if word.strip().lower() != "meta.main"]
    return tagged(field, UCD, ";".join(words).removesuffix("_MAIN"))


def astropy_meta(field: pa.Field) -> dict[str, str]:
    """The UCD and the extended type, as astropy keeps them in a column's `meta`."""
    found = {"ucd": ucd_of(field), "xtype": tag(field, XTYPE)}
    return {key: value for key, value in found.items() if value}


def shape_tags(field: pa.Field) -> dict[str, str]:
    """The tags of a column's shapes and frame, for formats with no words of their own for them."""
    keys = (GEOMETRY, CRS, ROLE) if tag(field, GEOMETRY) else ()
    found = {key.decode(): tag(field, key) for key in keys} | {FRAME_KEY: tag(field, FRAME)}
    return {key: value for key, value in found.items() if value}


def with_shape_tags(field: pa.Field, tags: Mapping[str, Any]) -> pa.Field:
    """The converse of `shape_tags`."""
    for key in (GEOMETRY, CRS, ROLE) if tags.get("geometry") in ("text", "wkb") else ():
        field = tagged(field, key, str(tags.get(key.decode(), "")))
    return tagged(field, FRAME, str(tags[FRAME_KEY])) if FRAME_KEY in tags else field


def respelled(unit: str, dialect: str = "generic") -> str:
    """A unit in one of astropy's dialects, or unchanged if astropy cannot say it so.

    >>> respelled("mas yr-1"), respelled("mas / yr", "fits"), respelled("furlongs")
    ('mas / yr', 'mas yr-1', 'furlongs')
    """
    if not unit.strip():
        return ""
    # To CDS, brackets mean a logarithm, which nobody takes of an angle in degrees.
    if unit.strip(" []()").lower() in ("deg", "degree", "degrees", "rad", "h"):
        unit = unit.strip(" []()")
    from astropy import units

    with warnings.catch_warnings(action="ignore"):
        for source in ("generic", "cds"):
            try:
                return str(units.Unit(unit, format=source).to_string(dialect))
            except (ValueError, TypeError, units.UnitsError):
                continue
    return unit


def astropy_columns(header: str | bytes) -> dict[str, dict[str, Any]]:
    """By column name, the entries of the YAML header that astropy puts in ECSV, FITS and Parquet files."""
    import yaml

    try:
        return {column["name"]: column for column in _parsed(header)["datatype"]}
    except (yaml.YAMLError, KeyError, TypeError) as error:
        raise ValueError(f"its YAML header is damaged: {error}") from None


def meta_in(entry: Mapping[str, Any]) -> dict[str, Any]:
    """The `meta` of such an entry, which YAML has as a list if it is ordered."""
    meta = entry.get("meta") or {}
    return (
        {key: value for one in meta for key, value in one.items()} if isinstance(meta, list) else dict(meta)
    )


def astropy_serialized(header: str | bytes) -> dict[str, dict[str, Any]]:
    """From that header, by name, the columns that astropy took apart to save them."""
    return dict(meta_in(_parsed(header)).get("__serialized_columns__", {}))


@lru_cache(maxsize=2)
def _parsed(header: str | bytes) -> Any:
    """Kept, since each split of a FITS file asks again, and YAML is slow to parse."""
    import yaml

    # This loader builds only text, lists and mappings, whatever tags the header has.
    return yaml.load(header, yaml.BaseLoader)


def sky_area_deg2(keywords: Any) -> float | None:
    """The `SKYAREA` of a FITS header or of a table's `meta`, if that is an area."""
    area = keywords.get("SKYAREA")
    return float(area) if isinstance(area, int | float) and area > 0 else None
