"""ECSV: astropy reads it whole, and it is written a block at a time."""

import json
import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.errors import InputError
from skyjoin.io import faults, query_status
from skyjoin.io.columns import annotations, astropy_tables, keywords, plain_types
from skyjoin.io.columns.tags import DESCRIPTION, UNIT, tag
from skyjoin.io.contract import Loaded, ReadOptions
from skyjoin.io.vo import cells

_RECORD = re.compile(r'#[^\r\n]*|(?:[^"\r\n]++|"[^"]*+"|")+')
"""A comment or a row. A line break between quotes is part of a value."""
_COMMAS = re.compile(r"^ ?delimiter: *['\"]?,", re.MULTILINE)
_VARIABLE = re.compile(r"((?:u?int|float)\d+|bool)\[null\]")
_EXACT_NAME = "skyjoin_name"
"""In a column's `meta`, a name that the line of names cannot hold."""
_JSON_ESCAPES = {"\\": "\\\\", '"': '\\"'} | {chr(code): f"\\u{code:04x}" for code in range(32)}


def load(path: Path, options: ReadOptions) -> Loaded:
    from astropy.io import ascii

    faults.choose_table([""], options.table)
    with faults.reading("ECSV"):
        records = _RECORD.findall(
            path.read_bytes().decode(options.encoding or "utf-8").removeprefix("\ufeff")
        )
        if not records or not re.match(r"#\s*%ECSV", records[0]):
            raise InputError("it does not start with '# %ECSV', as an ECSV file does.")
        body = next((number for number, record in enumerate(records) if record[0] != "#"), len(records))
        header = "\n".join(record[1:] for record in records[1:body] if not record.startswith(("##", "# ---")))
        declared = annotations.astropy_columns(header)
        numbers = [name for name, entry in declared.items() if entry.get("datatype") != "string"]
        # The Gaia archive writes a missing number as "null".
        blanks = [("", "0"), *([("null", "0", *numbers)] if numbers else [])]
        reader = ascii.get_reader(ascii.Ecsv, fill_values=blanks)
        # Spaces between quotes are part of the value.
        reader.data.splitter.process_val = reader.header.splitter.process_val = None
        is_empty = sum(record[0] != "#" for record in records) == 1
        if is_empty:
            # astropy cannot shape a column of arrays that has no rows, so it gets one row of nulls.
            records.append(("," if _COMMAS.search(header) else " ").join(['""'] * len(declared)))
        read = reader.read(records)
        status_warnings = query_status.warnings_in_keywords(read.meta)
        table = astropy_tables.to_arrow(read)
        for number, field in enumerate(table.schema):
            if variable := _VARIABLE.fullmatch(declared.get(field.name, {}).get("subtype", "")):
                column = _as_declared(arrays.whole(table[number]), pa.from_numpy_dtype(variable[1]))
                table = table.set_column(number, field.with_type(column.type), column)
        table = pa.Table.from_arrays(table.columns, schema=_with_exact_names(table.schema, declared))
        loaded = astropy_tables.loaded(table.slice(0, 0) if is_empty else table)
        return loaded._replace(warnings=status_warnings, keywords=keywords.of_header(read.meta.items()))


def write(schema: pa.Schema, batches: Iterable[pa.RecordBatch], path: Path, scratch: Path) -> None:
    meta = keywords.keywords_in(schema) | keywords.record_in(schema)
    schema, batches = plain_types.simplified(schema, batches, "ECSV")
    stored_names = _one_line_names(schema.names)
    entries = {"delimiter": ",", "datatype": list(map(_entry, schema, stored_names))}
    header = _as_yaml(entries | ({"meta": meta} if meta else {}))
    names = ",".join(_quoted(pa.array(stored_names, pa.large_string())).to_pylist())
    comments = "".join(f"# {line}\n" for line in ["%ECSV 1.0", "---", *header.splitlines()])
    # A row of one empty field would be a blank line, which readers skip.
    blank = cells.constant('""' if len(schema) == 1 else "")
    with path.open("wb") as file:
        file.write(f"{comments}{names}\n".encode())
        for batch in batches:
            fields = [_text(column).fill_null(blank) for column in batch.columns]
            cells.write_all(cells.joined(cells.joined(*fields, separator=","), "\n"), file)


def _one_line_names(names: list[str]) -> list[str]:
    """A name with a line break gets a space for it, and an empty one is `column`. All stay unique."""
    taken, result = set(names), []
    for name in names:
        stored = " ".join(name.splitlines()) or "column"
        if stored != name:
            while stored in taken:
                stored += "_"
            taken.add(stored)
        result.append(stored)
    return result


def _with_exact_names(schema: pa.Schema, declared: dict[str, dict[str, Any]]) -> pa.Schema:
    metas = (annotations.meta_in(declared.get(name, {})) for name in schema.names)
    return pa.schema(
        field.with_name(meta.get(_EXACT_NAME, field.name)) for field, meta in zip(schema, metas, strict=True)
    )


def _as_yaml(entries: dict[str, Any]) -> str:
    """With each text on one line. YAML would write a line break as a blank line, which readers skip."""
    import yaml

    def represented(dumper: yaml.SafeDumper, text: str) -> yaml.Node:
        return dumper.represent_scalar("tag:yaml.org,2002:str", text, '"' if "\n" in text else None)

    one_line_dumper: Any = type("OneLineDumper", (yaml.SafeDumper,), {})
    one_line_dumper.add_representer(str, represented)
    return str(yaml.dump(entries, Dumper=one_line_dumper, sort_keys=False, width=math.inf))


def _as_declared(lists: pa.Array, item: pa.DataType) -> pa.Array:
    """Variable-length arrays, of which astropy drops the type if all are missing, and makes nulls NaN."""
    if lists.null_count == len(lists):
        return pa.nulls(len(lists), pa.large_list(item))
    values = pc.if_else(pc.is_null(lists.values, nan_is_null=True), None, lists.values)
    return pa.LargeListArray.from_arrays(lists.offsets, values, mask=lists.is_null())


def _entry(field: pa.Field, stored_name: str) -> dict[str, Any]:
    item, shape, is_variable = plain_types.layout_of(field.type)
    datatype = "string" if arrays.is_text(item) else item.to_pandas_dtype().__name__
    entry: dict[str, Any] = {"name": stored_name, "datatype": datatype}
    if shape or is_variable:
        # ECSV lets only the last axis vary, and astropy keeps nulls in such arrays only among numbers.
        is_json = is_variable and (shape or not (pa.types.is_integer(item) or pa.types.is_floating(item)))
        axes = json.dumps([None] if is_variable else shape, separators=(",", ":"))
        entry |= {"datatype": "string", "subtype": "json" if is_json else datatype + axes}
    meta = annotations.shape_tags(field) | annotations.astropy_meta(field)
    if stored_name != field.name:
        meta[_EXACT_NAME] = field.name
    notes = {"unit": tag(field, UNIT), "description": tag(field, DESCRIPTION), "meta": meta}
    return entry | {key: value for key, value in notes.items() if value}


def _text(column: pa.Array) -> pa.Array:
    if plain_types.is_list(column.type):
        _, shape, is_variable = plain_types.layout_of(column.type)
        if not is_variable:
            # Readers want every row of a fixed array to have its shape.
            column = plain_types.nested(plain_types.items(column), len(column), shape)
        return _quoted(_json(column))
    if arrays.is_text(column.type):
        return _quoted(column)
    if column.type == pa.bool_():
        return pc.if_else(column, cells.constant("True"), cells.constant("False"))
    return column.cast(pa.large_string())


def _quoted(text: pa.Array) -> pa.Array:
    return cells.joined('"', pc.replace_substring(text, '"', '""'), '"')


def _json(column: pa.Array) -> pa.Array:
    if plain_types.is_list(column.type):
        elements = _json(column.flatten()).fill_null(cells.constant("null"))
        return cells.joined("[", cells.listed(elements, column, ","), "]")
    if arrays.is_text(column.type):
        return cells.joined('"', cells.replaced(column, _JSON_ESCAPES), '"')
    return cells.replaced(column.cast(pa.large_string()), {"nan": "NaN", "inf": "Infinity"})
