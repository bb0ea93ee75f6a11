"""FITS binary and ASCII tables, read by ranges of rows. astropy parses only the headers."""

import codecs
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.errors import InputError
from skyjoin.io import faults, storage
from skyjoin.io.columns import keywords
from skyjoin.io.columns.annotations import sky_area_deg2
from skyjoin.io.contract import Loaded, ReadOptions, TableDescription
from skyjoin.io.fits import array_rows
from skyjoin.io.fits import columns as fits_columns
from skyjoin.io.fits import header as fits_header
from skyjoin.io.fits.columns import Column
from skyjoin.io.fits.header import Hdu
from skyjoin.io.fits.writer import write

__all__ = ["cuts", "describe", "load", "read", "write"]

_HEAP_WINDOW_BYTES = 4 << 20
_LOADED_BLOCK_BYTES = 1 << 20


def describe(uri: str, options: ReadOptions) -> TableDescription:
    with faults.reading("FITS"), storage.open_file(uri) as file:
        tables = list(fits_header.tables(file))
        names = [str(hdu.header.get("EXTNAME", "")) for hdu in tables]
        table, table_names = faults.choose_table(names, options.table)
        header = tables[table].header
        columns = fits_columns.columns_of(header)
        schema = pa.schema(fits_header.annotated(header, list(map(_field, columns))))
        is_recoded = codecs.lookup(options.encoding or "utf-8").name != "utf-8" and any(
            column.code == "A" for column in columns
        )
        return TableDescription(
            schema,
            header["NAXIS2"],
            _data_bytes(tables[table]),
            table,
            table_names,
            sky_area_deg2(header),
            keywords=keywords.of_header(fits_header.entries_of(header)),
            must_be_loaded=is_recoded or bool(_position_arrays(schema, header["NAXIS2"], options)),
        )


def load(path: Path, options: ReadOptions) -> Loaded:
    """Read what tasks cannot: a table whose text is in another encoding, or whose one row holds arrays."""
    found = describe(str(path), options)
    schema = found.schema
    stored = _read(
        str(path), found.table, range(found.rows), schema.names, _LOADED_BLOCK_BYTES, options.encoding
    )
    batches = faults.reading_each(
        "FITS", (pa.RecordBatch.from_arrays(batch.columns, schema=schema) for batch in stored)
    )
    if positions := _position_arrays(schema, found.rows, options):
        [row] = batches
        return Loaded(*array_rows.unnested(row, positions[0]), found.table_names, keywords=found.keywords)
    return Loaded(schema, batches, found.table_names, keywords=found.keywords)


def _position_arrays(schema: pa.Schema, row_count: int, options: ReadOptions) -> list[str]:
    return array_rows.position_arrays(schema, options.position_columns or ()) if row_count == 1 else []


def cuts(uri: str, table: int, split_bytes: int) -> list[int]:
    with faults.reading("FITS"), storage.open_file(uri) as file:
        hdu = _table(file, table)
    rows = hdu.header["NAXIS2"]
    return [*range(0, rows, max(rows * split_bytes // max(_data_bytes(hdu), 1), 1)), rows]


def read(
    uri: str, table: int, rows: range, columns: Sequence[str], block_bytes: int
) -> Iterator[pa.RecordBatch]:
    return faults.reading_each("FITS", _read(uri, table, rows, columns, block_bytes))


def _read(
    uri: str, table: int, rows: range, names: Sequence[str], block_bytes: int, encoding: str | None = None
) -> Iterator[pa.RecordBatch]:
    with storage.open_file(uri) as file:
        hdu = _table(file, table)
        by_name = {column.name: column for column in fits_columns.columns_of(hdu.header)}
        columns = [by_name[name]._replace(encoding=encoding) for name in names]
        schema = pa.schema(map(_field, columns))
        saved = {
            name: by_name[mask] for name, mask in fits_header.masks(hdu.header).items() if mask in by_name
        }
        masks = {
            n: saved[name]
            for n, name in enumerate(names)
            if name in saved and _field(saved[name]).type == pa.bool_()
        }
        row_bytes = hdu.header["NAXIS1"]
        step = max(block_bytes // max(row_bytes, 1), 1)
        for start in range(rows.start, rows.stop, step):
            count = min(step, rows.stop - start)
            block = _bytes_at(file, hdu.data_offset + start * row_bytes, count * row_bytes)
            for part in _split_by_heap(block.reshape(count, row_bytes), columns, block_bytes):
                values = [_values(file, hdu, column, part[:, column.span]) for column in columns]
                for place, flags in masks.items():
                    is_masked = _values(file, hdu, flags, part[:, flags.span])
                    values[place] = pc.if_else(is_masked, pa.scalar(None, values[place].type), values[place])
                if columns:
                    yield pa.RecordBatch.from_arrays(values, schema=schema)
                else:
                    yield pa.record_batch({"": pa.nulls(len(part))}).select([])


def _table(file: pa.NativeFile, table: int) -> Hdu:
    return next(itertools.islice(fits_header.tables(file), table, None))


def _field(column: Column) -> pa.Field:
    return pa.field(column.name, fits_columns.type_of(column))


def _data_bytes(hdu: Hdu) -> int:
    return int(hdu.header["NAXIS1"] * hdu.header["NAXIS2"] + hdu.header.get("PCOUNT", 0))


def _bytes_at(file: pa.NativeFile, offset: int, size_bytes: int) -> np.ndarray:
    data = file.read_at(size_bytes, offset)
    if len(data) < size_bytes:
        raise InputError("the file is truncated.")
    return np.frombuffer(data, np.uint8)


def _descriptors(column: Column, cells: np.ndarray) -> np.ndarray:
    """Each row's count of elements, and each row's offset in the heap."""
    return np.ascontiguousarray(cells).view(str(column.descriptor)).astype(np.int64).T


def _split_by_heap(block: np.ndarray, columns: list[Column], block_bytes: int) -> list[np.ndarray]:
    """The rows in parts whose variable-length arrays take about `block_bytes`."""
    sizes = [
        fits_columns.stored_bytes(column.code, _descriptors(column, block[:, column.span])[0])
        for column in columns
        if column.descriptor
    ]
    if not sizes:
        return [block]
    return np.split(block, np.flatnonzero(np.diff(np.cumsum(sum(sizes)) // block_bytes)) + 1)


def _values(file: pa.NativeFile, hdu: Hdu, column: Column, cells: np.ndarray) -> pa.Array:
    if not column.descriptor:
        return fits_columns.fixed_values(column, cells)
    counts, offsets = _descriptors(column, cells)
    sizes = fits_columns.stored_bytes(column.code, counts)
    starts = offsets + hdu.header.get("THEAP", hdu.header["NAXIS1"] * hdu.header["NAXIS2"])
    outside = (
        (counts < 0) | (counts > 8 * _data_bytes(hdu)) | (offsets < 0) | (sizes > _data_bytes(hdu) - starts)
    )
    if (outside & (counts != 0)).any():
        raise InputError(f"column {column.name!r} is damaged: an array lies outside the table's heap.")
    data = _gathered(file, hdu.data_offset + starts[sizes > 0], sizes[sizes > 0])
    return fits_columns.variable_values(column, data, counts)


def _gathered(file: pa.NativeFile, starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Ranges of the file, end to end. They may lie in any order, so near ones are read together."""
    if len(starts) == 0:
        return np.zeros(0, np.uint8)
    order = np.argsort(starts, kind="stable")
    runs = []
    for near in np.split(order, np.flatnonzero(np.diff(starts[order] // _HEAP_WINDOW_BYTES)) + 1):
        first = int(starts[near[0]])
        window = _bytes_at(file, first, int((starts[near] + sizes[near]).max()) - first)
        runs.append(pa.LargeListViewArray.from_arrays(starts[near] - first, sizes[near], window).flatten())
    data = arrays.numbers(pa.concat_arrays(runs))
    ranges = arrays.from_bytes(data, np.concatenate([[0], np.cumsum(sizes[order])]))
    return arrays.bytes_and_offsets(ranges.take(np.argsort(order)))[0]
