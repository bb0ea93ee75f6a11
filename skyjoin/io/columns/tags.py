"""The keys of a field's metadata, which all formats share."""

import pyarrow as pa

UNIT = b"unit"
"""As astropy prints it, such as `deg` or `mas / yr`."""
DESCRIPTION = b"description"
UCD = b"ucd"
"""The unified content descriptor, as the column's file has it."""
XTYPE = b"xtype"
"""A VOTable column's extended type, such as `timestamp`."""
CATEGORIES = b"categories"
"""Which of the caller's pandas categoricals a column's values come from."""
GEOMETRY = b"geometry"
"""`wkb` on a binary column of shapes; `text` on a column of WKT, EWKT or hex WKB."""
CRS = b"crs"
"""A geometry column's coordinate system, as PROJJSON or `AUTHORITY:CODE`. Absent if undeclared."""
EDGES = b"edges"
"""`spherical` or another kind of geodesic, on a column of shapes that declares curved edges."""
STRAIGHT = b"straight"
"""`edges`, on a column of shapes with no CRS, whose format still says that they are straight."""
ORIENTATION = b"orientation"
"""`counterclockwise`, on a column of shapes whose rings all have the area on their left."""
COORDINATE_EPOCH = b"coordinate_epoch"
"""The decimal year of a geometry column's coordinates, in a CRS that moves."""
BODY = b"body"
"""`sky`, `ground` or `unknown`, on the longitude or RA of a stored table. A `CRS` may go with it."""
FRAME = b"frame"
"""The frame that a column is in if it holds a position, unless that is ICRS or J2000."""
AXIS = b"axis"
"""What a column's UCD or FITS axis type says that it is, such as `galactic lon` or `ground lat`."""
DECIMAL = b"decimal"
"""`,` on a text column whose numbers have decimal commas."""
ROLE = b"role"
"""`ra`, `dec` or `geometry`, where the file itself says which column holds the position."""
MOTION = b"motion"
"""`pmra`, `pmdec`, `ref_epoch` or `epoch`, where the column's UCD says that it holds one of those."""
BROUGHT = b"brought"
"""`pmra`, `pmdec` or `epoch`, on a column that a `SkyCoord` brought. It is in no result."""
HELD = b"held"
"""Which of the caller's columns of shapes a result's column of row numbers stands for."""
NESTED = b"nested"
"""`nest`, on a list of structs that the aggregate of that name has made, or that nested-pandas held."""
EPOCH = b"epoch"
"""The Julian year, on such a column of epochs if all its rows have the same."""


def tag(field: pa.Field, key: bytes) -> str | None:
    value = (field.metadata or {}).get(key)
    return value.decode() if value else None


def tagged(field: pa.Field, key: bytes, value: str | None) -> pa.Field:
    """The field with one key of its metadata set or, for None, removed."""
    others = {name: text for name, text in (field.metadata or {}).items() if name != key}
    return field.with_metadata(others | ({key: value.encode()} if value else {}))
