"""The machine-readable tables of the AAS journals and of CDS, which describe their columns byte by byte."""

import re
from pathlib import Path
from typing import Any

from skyjoin import arrays
from skyjoin.errors import InputError
from skyjoin.io import faults
from skyjoin.io.columns import astropy_tables, celestial_frames, fill_values
from skyjoin.io.columns.tags import DESCRIPTION, FRAME, tag, tagged
from skyjoin.io.contract import Loaded, ReadOptions

_DESCRIPTION_HEADING = re.compile(r"(?im)(?:^ *Byte-by-byte Description of file.*\n)+")
# An explanation may start with marks: * for a note, limits in brackets, the order, and ?= for a null value.
_NULL_MARK = re.compile(r"(?:[*\s]|[\[\]][^\[\]]*[\[\]]|[-+]=?)*\?=(\S+)")
_NULL_BEFORE_MARKS = re.compile(r"(.*?[\w.])(?:[-+]=?|\*|\[.*)+")


def load(path: Path, options: ReadOptions) -> Loaded:
    from astropy.io import ascii

    faults.choose_table([""], options.table)
    with faults.reading("a machine-readable table"):
        text = path.read_text(options.encoding or "utf-8-sig")
        # astropy would read the last table's rows by the first table's description.
        if (count := len(_DESCRIPTION_HEADING.findall(text))) > 1:
            raise InputError(f"it describes {count} tables. Keep one description and its rows in each file.")
        lines = text.rstrip("\n").split("\n")
        reader = ascii.get_reader(ascii.Mrt, fill_values=[("", "0")])
        table = astropy_tables.to_arrow(reader.read(lines))
    for number, column in enumerate(reader.header.cols):
        # astropy compares `?=-99.9` as text, and so misses -99.90.
        if fill := _null_of(column):
            values = fill_values.as_nulls(arrays.whole(table[number]), [fill])
            table = table.set_column(number, table.field(number), values)
    if not len(table):
        raise InputError("it describes columns and has no rows. Join it and its data file into one file.")
    schema = table.schema
    # Only the explanation of a column tells its equinox, as in "Right ascension (B1950)".
    for number, field in enumerate(schema):
        explanation = tag(field, DESCRIPTION) or ""
        said = re.search(r"(?i)(?:ascension|\bRA\b).*?\b([BJ]?(?:18|19)\d\d)\b", explanation)
        if said and not re.search(r"(?i)2000|icrs", explanation):
            schema = schema.set(number, tagged(field, FRAME, celestial_frames.declared(None, said[1])))
    return astropy_tables.loaded(table.cast(schema))


def _null_of(column: Any) -> str | None:
    """The value that stands for none. astropy misses it after some marks, and takes later ones for digits."""
    null: str | None = getattr(column, "null", None)
    if null is None and (marked := _NULL_MARK.match(column.description or "")):
        null = marked[1]
    unmarked = _NULL_BEFORE_MARKS.fullmatch(null or "")
    return unmarked[1] if unmarked else null
