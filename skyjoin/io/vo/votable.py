"""VOTable: astropy reads it whole, and it is written as TABLEDATA a block at a time."""

import io
import json
import re
import shutil
import tempfile
import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.io import faults, query_status
from skyjoin.io.columns import annotations, astropy_tables, celestial_frames, keywords, plain_types
from skyjoin.io.columns.tags import DESCRIPTION, FRAME, UCD, tag, tagged
from skyjoin.io.contract import Loaded, ReadOptions
from skyjoin.io.vo import cells, outside_references, votable_fields
from skyjoin.io.vo.votable_fields import NOT_XML, empty_element

_DATATYPES = {"bool": "boolean", "uint8": "unsignedByte", "int16": "short", "int32": "int", "int64": "long"}
_DATATYPES |= {"float": "float", "double": "double", "large_string": "char"}
_WIDER = {pa.int8(): pa.int16(), pa.uint16(): pa.int32(), pa.uint32(): pa.int64(), pa.uint64(): pa.int64()}
_XML_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"}
_SHAPES_PARAM = "skyjoin_geometry"
"""Holds, as JSON by column name, the tags of the columns of shapes."""
_EXACT_PARAM = "skyjoin_exact"
"""Holds, in the same way, the names, units and UCDs that the standard does not allow."""
_LOSSES = ("W30", "W46", "W51", "E02")
"""astropy's warnings that a value was unreadable, cut short, out of range or of the wrong size."""
_OPENING = """<?xml version="1.0" encoding="utf-8"?>
<VOTABLE version="1.4" xmlns="http://www.ivoa.net/xml/VOTable/v1.3">
<RESOURCE type="results">
{about}<TABLE nrows="{rows}">
{fields}
<DATA><TABLEDATA>
"""
_CLOSING = "</TABLEDATA></DATA>\n</TABLE>\n</RESOURCE>\n</VOTABLE>\n"


def load(path: Path, options: ReadOptions) -> Loaded:
    from astropy.io import votable

    with faults.reading("VOTable"), _as_declared(path, options.encoding) as source:
        outside_references.refuse(source)
        for code in _LOSSES:
            warnings.simplefilter("error", getattr(votable.exceptions, code))
        # Given a table's number, astropy skips the rows of the others.
        table = options.table or "1"
        number = int(table) - 1 if table.isdecimal() else None
        document = votable.parse(source, verify="warn", filename="table", table_number=number)
        infos = ((info.name or "", info.value or "", info.content or "") for info in document.iter_info())
        status_warnings = query_status.warnings_from(infos)
        tables = list(document.iter_tables())
        frames = {
            one.ID: celestial_frames.declared(one.system, one.equinox) for one in document.iter_coosys()
        }
        index, names = faults.choose_table([one.name or one.ID or "" for one in tables], options.table)
        if number not in (None, index):
            # The digits were a table's name.
            return load(path, replace(options, table=str(index + 1)))
        loaded = astropy_tables.loaded(_to_arrow(tables[index], frames))
        return loaded._replace(table_names=names, warnings=status_warnings)


def write(schema: pa.Schema, batches: Iterable[pa.RecordBatch], path: Path, scratch: Path) -> None:
    record = keywords.record_in(schema)
    schema, batches = plain_types.simplified(schema, batches, "VOTable")
    columns, rows = [_Column(field) for field in schema], 0
    # The fields come first in the file, but depend on the values.
    with tempfile.TemporaryFile(dir=scratch) as body, path.open("wb") as file:
        for batch in batches:
            texts = [column.text(values) for column, values in zip(columns, batch.columns, strict=True)]
            row = cells.joined(*(text.fill_null(cells.constant("")) for text in texts), separator="</TD><TD>")
            cells.write_all(cells.joined("<TR><TD>", row, "</TD></TR>\n"), body)
            rows += len(batch)
        file.write(_opening(schema, columns, rows, record).encode())
        body.seek(0)
        shutil.copyfileobj(body, file)
        file.write(_CLOSING.encode())


def _opening(schema: pa.Schema, columns: list["_Column"], rows: int, record: dict[str, str]) -> str:
    """All that comes before the rows."""
    naming = votable_fields.naming_of(schema)
    fields = [column.element(own) for column, own in zip(columns, naming.attributes, strict=True)]
    shapes = {field.name: tags for field in schema if (tags := annotations.shape_tags(field))}
    for name, entries in ((_SHAPES_PARAM, shapes), (_EXACT_PARAM, naming.exact)):
        if entries:
            value = json.dumps(entries)
            fields.append(
                empty_element("PARAM", {"name": name, "datatype": "char", "arraysize": "*", "value": value})
            )
    about = [empty_element("INFO", {"name": name, "value": text}) for name, text in record.items()]
    about += naming.systems
    return _OPENING.format(about="".join(f"{one}\n" for one in about), rows=rows, fields="\n".join(fields))


def _as_declared(path: Path, encoding: str | None) -> io.BufferedIOBase:
    """The file, in the encoding that its XML declaration gives."""
    if encoding is None:
        return path.open("rb")
    text = re.sub(r"\A\ufeff?(<\?xml[^>]*>)?", "", path.read_bytes().decode(encoding))
    return io.BytesIO(f'<?xml version="1.0" encoding="utf-8"?>{text}'.encode())


def _to_arrow(table: Any, frames: dict[str, str | None]) -> pa.Table:
    shapes, exact = (_json_param(table, name) for name in (_SHAPES_PARAM, _EXACT_PARAM))
    fields, columns = [], []
    groups = (group for group in table.iter_groups() if group.ref in frames)
    references = {
        entry.ref: group.ref for group in groups for entry in group.entries if hasattr(entry, "get_ref")
    }
    references |= {one.ID: one.ref for one in table.fields if one.ref in frames}
    by_default = None if references else celestial_frames.of_table(frames.values())
    for declared, key in zip(table.fields, table.array.dtype.names or (), strict=True):
        entry = exact.get(declared.name, {})
        name = entry.get("name", declared.name or declared.ID)
        values = astropy_tables.to_array(name, table.array[key])
        if arrays.is_text(values.type):
            values = pc.if_else(pc.equal(values, ""), None, values)
        unit, ucd = entry.get("unit", declared.unit), entry.get("ucd", declared.ucd)
        # The UCD that the standard allows may say more, such as that this is the position.
        field = tagged(pa.field(name, values.type), UCD, ucd)
        field = annotations.annotated(field, unit, declared.description, declared.ucd, declared.xtype)
        field = tagged(field, FRAME, frames.get(references.get(declared.ID, ""), by_default))
        fields.append(annotations.with_shape_tags(field, shapes.get(name, {})))
        columns.append(values)
    return pa.Table.from_arrays(columns, schema=pa.schema(fields))


def _json_param(table: Any, name: str) -> dict[str, Any]:
    return next((json.loads(param.value) for param in table.params if param.name == name), {})


class _Column:
    """A column's cells, and the FIELD element that fits all that it has been given."""

    def __init__(self, field: pa.Field) -> None:
        self.field = field
        item, self.shape, self.is_variable = plain_types.layout_of(field.type)
        self.item = _WIDER.get(item, item)
        self.is_array = plain_types.is_list(field.type)
        if self.is_array and arrays.is_text(item):
            raise plain_types.refusal(field, "VOTable", "arrays of text")
        if re.search(NOT_XML, field.name):
            raise plain_types.refusal(field, "VOTable", "a control character in its name")
        # Inside an array, a missing integer has to be spelled as a number.
        self.null: int | None = None
        if self.is_array and pa.types.is_integer(item):
            self.null = 255 if item == pa.uint8() else int(np.iinfo(self.item.to_pandas_dtype()).min)
        self.is_ascii, self.uses_null, self.holds_null_value = True, False, False

    def text(self, column: pa.Array) -> pa.Array:
        text = self._item_texts(plain_types.items(column))
        if not self.is_array:
            return text
        text = text.fill_null(cells.constant("?" if self.item == pa.bool_() else str(self.null or "NaN")))
        if self.shape:
            size = int(np.prod(self.shape))
            text = cells.listed(text, plain_types.nested(text, len(text) // max(size, 1), (size,)), " ")
        return cells.listed(text, column, " ") if self.is_variable else text

    def element(self, naming: dict[str, str | None]) -> str:
        axes = list(map(str, reversed(self.shape)))
        if self.is_variable or arrays.is_text(self.item):
            axes.append("*")
        datatype = _DATATYPES[str(self.item)] if self.is_ascii else "unicodeChar"
        opening = votable_fields.spelled(naming | {"datatype": datatype, "arraysize": "x".join(axes)})
        description = tag(self.field, DESCRIPTION)
        inner = f"<DESCRIPTION>{escape(description)}</DESCRIPTION>" if description else ""
        inner += f'<VALUES null="{self.null}"/>' if self.uses_null else ""
        return re.sub(NOT_XML, " ", f"<FIELD {opening}>{inner}</FIELD>")

    def _item_texts(self, items: pa.Array) -> pa.Array:
        if arrays.is_text(self.item):
            if pc.any(pc.match_substring_regex(items, NOT_XML)).as_py():
                raise plain_types.refusal(self.field, "VOTable", "a control character in its text")
            self.is_ascii &= pc.all(pc.string_is_ascii(items), min_count=0).as_py()
            return cells.replaced(items, _XML_ESCAPES)
        if items.type == pa.uint64() and (pc.max(items).as_py() or 0) >= 1 << 63:
            raise plain_types.refusal(self.field, "VOTable", "integers of 2**63 or more")
        if self.null is not None:
            self.uses_null |= items.null_count > 0
            self.holds_null_value |= pc.any(pc.equal(items.cast(self.item), self.null), min_count=0).as_py()
            if self.uses_null and self.holds_null_value:
                raise plain_types.refusal(self.field, "VOTable", f"arrays with both nulls and {self.null}")
        text = items.cast(pa.large_string())
        if pa.types.is_floating(self.item):
            return cells.replaced(text, {"nan": "NaN", "-inf": "-Inf", "inf": "+Inf"})
        return cells.replaced(text, {"true": "T", "false": "F"}) if self.item == pa.bool_() else text
