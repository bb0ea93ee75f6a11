"""What a table says of itself as a whole: FITS keywords, or the `meta` of ECSV and astropy.

A result has them, and the record of how it was made, in its schema's metadata.
"""

import json
import math
import re
from collections.abc import Iterable, Sequence

import pyarrow as pa

from skyjoin.io.columns import celestial_frames
from skyjoin.io.contract import Keywords as Keywords

Value = str | bool | int | float

CREATOR, COMMAND, KEYWORDS = "creator", "command", "keywords"
"""The keys of a result's metadata: skyjoin's version, the command, and the inputs' keywords as JSON."""
OF_FRAME = ("RADESYS", "RADECSYS", "EQUINOX", "EPOCH")
_OF_COVERAGE = ("SKYAREA", "AREA", "FSKY", "EXPOSURE", "ONTIME", "LIVETIME", "NOBJ", "NOBJECTS", "NSOURCES")
_OF_THE_FILE = re.compile(
    # A keyword that starts or ends with a number is about a column or an axis, which may have moved.
    r"\d.*|.*\d[A-Z]?"
    r"|SIMPLE|XTENSION|BITPIX|NAXIS|PCOUNT|GCOUNT|TFIELDS|THEAP|EXTEND|GROUPS|BLOCKED|INHERIT|END"
    r"|BSCALE|BZERO|BUNIT|BLANK|DATAMIN|DATAMAX|WCSAXES.?|CHECKSUM|DATASUM|NROWS|ROWS"
    r"|COMMENTS?|HISTORY|CONTINUE|LONGSTRN|DATE|CREATOR|COMMAND"
    # These rely on the order of the rows.
    r"|TSORTKEY|PIXTYPE|INDXSCHM|FIRSTPIX|LASTPIX"
)


def of_header(entries: Iterable[tuple[object, object]]) -> Keywords:
    """The entries that are about a table's content, and not about how its file is laid out.

    >>> of_header({"NAXIS2": 5, "TTYPE1": "ra", "SKYAREA": 2.5, "TELESCOP": "XMM"}.items())
    (('SKYAREA', 2.5), ('TELESCOP', 'XMM'))
    """
    found: dict[str, Value] = {}
    for name, value in entries:
        # A number of numpy's becomes Python's.
        plain = value.item() if getattr(value, "shape", None) == () and hasattr(value, "item") else value
        is_plain = isinstance(plain, str | int) or (isinstance(plain, float) and math.isfinite(plain))
        if isinstance(name, str) and name and is_plain and not _OF_THE_FILE.fullmatch(name.upper()):
            found.setdefault(name, plain)  # type: ignore[arg-type]
    system, equinox = found.get("RADESYS", found.get("RADECSYS")), found.get("EQUINOX")
    is_icrs = (system or equinox) and not celestial_frames.declared(system, equinox)
    # Any other frame is in the tags of the columns, which a writer declares anew.
    return tuple((name, value) for name, value in found.items() if is_icrs or name not in OF_FRAME)


def shared_by(tables: Sequence[Keywords]) -> Keywords:
    """The keywords that hold for any rows of these tables: those on which they agree, but for coverage."""
    agreed = set(tables[0]).intersection(*tables[1:]) if tables else set()
    return tuple(entry for entry in next(iter(tables), ()) if entry in agreed and not _is_coverage(entry[0]))


def of_coverage(table: Keywords) -> Keywords:
    """The keywords that hold only as long as the table has all its rows, such as `SKYAREA`."""
    return tuple(entry for entry in table if _is_coverage(entry[0]))


def _is_coverage(name: str) -> bool:
    return name.upper() in _OF_COVERAGE


def record_in(schema: pa.Schema) -> dict[str, str]:
    """The `CREATOR` and the `COMMAND` of a result."""
    metadata = schema.metadata or {}
    return {key: metadata[key.encode()].decode() for key in (CREATOR, COMMAND) if key.encode() in metadata}


def keywords_in(schema: pa.Schema) -> dict[str, Value]:
    """The keywords that a result has kept. Another program may use the same key for something else."""
    if not record_in(schema).get(CREATOR, "").startswith("skyjoin "):
        return {}
    return dict(json.loads(schema.metadata.get(KEYWORDS.encode(), "{}")))
