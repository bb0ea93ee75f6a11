"""Results as a layer that GDAL writes, block by block. What it has no exact type for becomes text."""

import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.errors import OutputError
from skyjoin.io import arrow
from skyjoin.io.columns import plain_types, wkt
from skyjoin.io.columns.tags import CRS, tag
from skyjoin.io.gis import gdal, layers
from skyjoin.io.text import writer as text_writer

_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def write_layer(
    schema: pa.Schema,
    batches: Iterable[pa.RecordBatch],
    path: Path,
    driver: str,
    name: str,
    options: dict[str, str],
) -> int:
    """Write a layer to a file in a scratch folder, and give the number of rows that GDAL was handed."""
    pyogrio, shapes = gdal.library(), layers.geometry_field(schema, driver)
    batches, fine_times = _with_fine_times(schema, batches, path.with_name("layer.arrow"))
    target = pa.schema(
        (field.name, pa.large_binary() if field.name == shapes.name else _layer_type(field, fine_times))
        for field in schema
    )
    rows = 0
    raised: list[BaseException] = []

    def converted() -> Iterator[pa.RecordBatch]:
        nonlocal rows
        try:
            for batch in batches:
                columns = zip(batch.columns, schema, target.types, strict=True)
                yield pa.record_batch([_converted(*column, driver) for column in columns], target)
                rows += len(batch)
        except GeneratorExit:
            raise
        except BaseException as error:
            # GDAL would keep only its text.
            raised.append(error)

    try:
        with warnings.catch_warnings(action="ignore"):
            pyogrio.write_arrow(
                pa.RecordBatchReader.from_batches(target, converted()),
                path,
                layer=name,
                driver=driver,
                crs=tag(shapes, CRS),
                geometry_name=shapes.name,
                geometry_type="Unknown",
                layer_options=options,
            )
    # GDAL's errors reach Python in several classes.
    except Exception as error:
        raised.append(OutputError(f"Cannot write {driver}: {error}"))
    if raised:
        raise raised[0]
    return rows


def incomplete(driver: str, path: Path) -> OutputError:
    return OutputError(
        f"Cannot write {driver}: the layer came out incomplete, as it does when a disk is full. "
        f"Make room in {path.parent.parent}, or name another folder with --work-dir."
    )


def _with_fine_times(
    schema: pa.Schema, batches: Iterable[pa.RecordBatch], spool: Path
) -> tuple[Iterable[pa.RecordBatch], set[str]]:
    """The batches again, and the columns of times that GDAL would round. Only all the rows can tell."""
    suspects = [
        field.name for field in schema if pa.types.is_timestamp(field.type) and field.type.unit != "s"
    ]
    fine_times: set[str] = set()
    if not suspects:
        return batches, fine_times

    def inspected() -> Iterator[pa.RecordBatch]:
        for batch in batches:
            fine_times.update(name for name in suspects if _would_be_rounded(batch[name]))
            yield batch

    def spooled() -> Iterator[pa.RecordBatch]:
        with pa.OSFile(str(spool)) as file:
            reader = pa.ipc.open_file(file)
            yield from map(reader.get_batch, range(reader.num_record_batches))
        spool.unlink()

    arrow.save(schema, inspected(), spool)
    return spooled(), fine_times


def _would_be_rounded(times: pa.Array) -> bool:
    """GDAL keeps milliseconds, and before 1970 only seconds."""
    ticks, per_second = arrays.numbers(times.drop_null().cast(pa.int64())), _TICKS_PER_SECOND[times.type.unit]
    return bool((ticks % (per_second // 1000)).any() or (ticks[ticks < 0] % per_second).any())


def _layer_type(field: pa.Field, fine_times: set[str]) -> pa.DataType:
    kind = field.type
    if pa.types.is_integer(kind):
        return pa.large_string() if kind == pa.uint64() else pa.int64()
    if pa.types.is_floating(kind) or pa.types.is_duration(kind):
        return pa.float64()
    if pa.types.is_timestamp(kind) and field.name not in fine_times:
        # Not every driver knows a zone by its name.
        return pa.timestamp("ms", kind.tz and "UTC")
    return kind if kind in (pa.bool_(), pa.date32()) else pa.large_string()


def _converted(column: pa.Array, field: pa.Field, kind: pa.DataType, driver: str) -> pa.Array:
    if kind == pa.large_binary():
        return wkt.as_wkb(column, field)
    if pa.types.is_nested(column.type):
        return text_writer.as_json(column)
    if pa.types.is_timestamp(kind):
        return column.cast(kind)
    if pa.types.is_timestamp(column.type) and column.type.tz:
        column = column.cast(pa.timestamp(column.type.unit, "UTC"))
    if arrays.is_text(column.type) and pc.any(pc.match_substring(column, "\0")).as_py():
        # GDAL would end the text there.
        raise plain_types.refusal(field, driver, "a NUL character")
    return column if column.type == kind else plain_types.as_type(column, field, kind)
