"""The machine-readable tables of the AAS journals and of CDS, which describe their columns byte by byte."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from skyjoin import arrays
from skyjoin.errors import InputError
from skyjoin.io import faults
from skyjoin.io.columns import astropy_tables, celestial_frames, fill_values
from skyjoin.io.columns.tags import DESCRIPTION, FRAME, tag, tagged
from skyjoin.io.contract import Loaded, OutsideDescription, ReadOptions
from skyjoin.wording import count_of

_DESCRIPTION_HEADING = re.compile(r"(?im)(?:^ *Byte-by-byte Description of file.*\n)+")
# An explanation may start with marks: * for a note, limits in brackets, the order, and ?= for a null value.
_NULL_MARK = re.compile(r"(?:[*\s]|[\[\]][^\[\]]*[\[\]]|[-+]=?)*\?=(\S+)")
_NULL_BEFORE_MARKS = re.compile(r"(.*?[\w.])(?:[-+]=?|\*|\[.*)+")
_MOST_DASHES = 30


def load(path: Path, options: ReadOptions) -> Loaded:
    from astropy.io import ascii

    faults.choose_table([""], options.table)
    by_readme = "its ReadMe describes it (--input-format text ignores the ReadMe)"
    with faults.reading(by_readme if options.description else "a machine-readable table"):
        text = path.read_text(options.encoding or "utf-8-sig")
        if options.description:
            text = options.description.text + text
        # astropy would read the last table's rows by the first table's description.
        if (count := len(_DESCRIPTION_HEADING.findall(text))) > 1:
            raise InputError(f"it describes {count} tables. Keep one description and its rows in each file.")
        lines = text.rstrip("\n").split("\n")
        reader = ascii.get_reader(ascii.Mrt, fill_values=_blanks(lines, options.null or ()))
        if options.description:
            # astropy would drop all up to the last row that starts with dashes, as a rule does.
            first_row = options.description.text.count("\n")
            reader.data.process_lines = lambda all_lines: all_lines[first_row:]
        table = astropy_tables.to_arrow(reader.read(lines))
    for number, column in enumerate(reader.header.cols):
        # astropy compares `?=-99.9` as text, and so misses -99.90.
        if fill := _null_of(column):
            values = fill_values.as_nulls(arrays.whole(table[number]), [fill])
            table = table.set_column(number, table.field(number), values)
    if not len(table):
        raise InputError(
            "it describes columns and has no rows. If it is a ReadMe, name the data file beside it."
        )
    if not text.endswith("\n") and _ends_within_number(lines[-1], reader.header.cols):
        raise InputError("the file is truncated within a number. If it is whole, end its last line.")
    if options.description:
        _check_row_count(options.description, text)
    schema = table.schema
    # Only the explanation of a column tells its equinox, as in "Right ascension (B1950)".
    for number, field in enumerate(schema):
        explanation = tag(field, DESCRIPTION) or ""
        said = re.search(r"(?i)(?:ascension|\bRA\b).*?\b([BJ]?(?:18|19)\d\d)\b", explanation)
        if said and not re.search(r"(?i)2000|icrs", explanation):
            schema = schema.set(number, tagged(field, FRAME, celestial_frames.declared(None, said[1])))
    return astropy_tables.loaded(table.cast(schema))


def _blanks(lines: list[str], nulls: Sequence[str]) -> list[tuple[str, ...]]:
    """astropy's `fill_values`: an empty field, and in a column of numbers, dashes and those of `--null`."""
    from astropy.io import ascii

    header = ascii.get_reader(ascii.Mrt).header
    header.data.fill_values = []
    header.get_cols(lines)
    blanks: list[tuple[str, ...]] = [("", "0")]
    for column in header.cols:
        if not issubclass(column.type, ascii.StrType):
            dashes = ["-" * count for count in range(1, min(column.end - column.start, _MOST_DASHES) + 1)]
            blanks += [(blank, "0", column.name) for blank in (*dashes, *nulls)]
    return blanks


def _ends_within_number(line: str, columns: Sequence[Any]) -> bool:
    """Numbers stand at the right of their columns, so a line may stop short only between columns."""
    return any(column.start < len(line) < column.end and column.raw_type[0] != "A" for column in columns)


def _check_row_count(description: OutsideDescription, text: str) -> None:
    """`text` is the description and then the file. The ReadMe counts lines, also any blank ones."""
    lines = text.removeprefix(description.text)
    rows = lines.count("\n") if lines.endswith("\n") else lines.count("\n") + 1
    if description.rows is not None and rows < description.rows:
        raise InputError(
            f"the file is truncated: it has {count_of(rows, 'row')}, and its ReadMe says "
            f"{description.rows:,}. Fetch it again or, if it is an excerpt, write {rows} as its Records in "
            "the ReadMe."
        )


def _null_of(column: Any) -> str | None:
    """The value that stands for none. astropy misses it after some marks, and takes later ones for digits."""
    null: str | None = getattr(column, "null", None)
    if null is None and (marked := _NULL_MARK.match(column.description or "")):
        null = marked[1]
    unmarked = _NULL_BEFORE_MARKS.fullmatch(null or "")
    return unmarked[1] if unmarked else null
