"""Spark DataFrames as inputs and results. Their rows stay in the executors."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa

from skyjoin import arrays
from skyjoin.engine.job import Job
from skyjoin.engine.shuffle import spill
from skyjoin.errors import InputError, SkyjoinError, TaskError
from skyjoin.io.columns import uniform_types
from skyjoin.io.contract import ReadOptions
from skyjoin.io.sinks.contract import Results, Sink
from skyjoin.io.sources import opening, reading
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.source import Source, Split
from skyjoin.io.workspace import Workspace
from skyjoin.runners.spark import pieces, session

Batches = Iterator[pa.RecordBatch]
_NAME = "the DataFrame"
_GLANCED_ROWS = 20


def source_of(frame: Any, options: ReadOptions, workspace: Workspace) -> Source:
    """A part for each partition. Their one file holds the first few rows, for what a glance must tell."""
    from pyspark.sql import functions
    from pyspark.sql.pandas.types import to_arrow_schema

    # Spark would read a name with a dot as a path.
    plain = frame.toDF(*(f"c{number}" for number in range(len(frame.columns))))
    marked = plain.withColumn("partition", functions.spark_partition_id())
    try:
        with session.cancelling(session.checked(frame.sparkSession, None)):
            sizes = sorted(marked.mapInArrow(_sizes, "partition int, rows long, size long").collect())
            heads = plain.limit(_GLANCED_ROWS).mapInArrow(_encoded, "batch binary").collect()
    except SkyjoinError:
        raise
    except Exception as error:
        raise TaskError(f"Spark cannot read {_NAME}: {session.cause_of(error)}") from error
    batches = [spill.decode(bytes(row.batch)) for row in heads]
    head = pa.Table.from_batches(batches) if batches else to_arrow_schema(plain.schema).empty_table()
    source = opening.open_source(head.rename_columns(frame.columns), options, workspace)
    [first], but = source.parts, msgspec.structs.replace
    # Two DataFrames may start alike.
    workspace.frames[key := f"frame-{len(workspace.frames)}"] = marked
    first_ids = accumulate((row.rows for row in sizes), initial=0)
    parts = (
        but(
            first, name=f"{_NAME}'s partition {partition}", extent=rows, memory_bytes=size, first_id=first_id,
            splittable=False, frame=(key, partition),
        )
        for (partition, rows, size), first_id in zip(sizes, first_ids, strict=False)
    )  # fmt: skip
    return but(source, name=_NAME, parts=tuple(parts) or source.parts)


def _sizes(batches: Batches) -> Batches:
    for partition, own in groupby(filter(len, batches), partition_of):
        rows, size = map(sum, zip(*((len(batch), batch.nbytes) for batch in own), strict=True))
        yield pa.record_batch(
            {"partition": pa.array([partition], pa.int32()), "rows": [rows], "size": [size]}
        )


def _encoded(batches: Batches) -> Batches:
    return (pa.record_batch({"batch": [b"".join(spill.encode(batch))]}) for batch in batches)


def partition_of(batch: pa.RecordBatch) -> int:
    return int(batch["partition"][0].as_py())


def blocks_of(job: Job, split: Split, batches: Iterable[pa.RecordBatch]) -> Iterator[Block]:
    source, columns = job.plan.sources[split.source], job.columns_read(split.source)
    places = [source.schema.get_field_index(name) for name in columns]

    def larger() -> Batches:
        held, rows = [], 0
        for batch in batches:
            held.append(uniform_types.uniform_batch(batch.select(places).rename_columns(columns)))
            rows += len(batch)
            if sum(one.nbytes for one in held) > job.plan.budget.block_bytes:
                yield pa.concat_batches(held)
                held = []
        if rows != split.stop:
            raise InputError(f"{source.name} gave other rows when it was read again. Checkpoint it first.")
        yield from [pa.concat_batches(held)] if held else []

    return reading.typed_blocks(source, split, columns, larger())


class FrameSink(Sink):
    """The runner leaves it the pieces of the results, which lie in the files of Spark's last shuffle."""

    session: Any = None
    rows: Any = None

    def write(self, schema: pa.Schema, results: Results, scratch: Path) -> Any:
        from pyspark.sql.pandas.types import from_arrow_schema

        self.rows = None
        for _ in results(None):
            raise AssertionError("results do not come to the driver")
        plain = pa.schema((f"c{number}", _spark_type(kind)) for number, kind in enumerate(schema.types))
        found = self.session.createDataFrame(
            [] if self.rows is None else self.rows, pieces.SCHEMA, verifySchema=False
        )
        return found.mapInArrow(partial(_decoded, plain), from_arrow_schema(plain, True)).toDF(*schema.names)


def _decoded(schema: pa.Schema, batches: Batches) -> Batches:
    for _, content in pieces.joined(batches):
        columns = spill.decode(content)["row"].flatten()
        yield pa.record_batch(
            [column.cast(kind) for column, kind in zip(columns, schema.types, strict=True)], schema
        )


def _spark_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_unsigned_integer(kind):
        return pa.decimal128(20, 0) if kind == pa.uint64() else pa.int64()
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz and "UTC")
    if pa.types.is_struct(kind):
        return pa.struct((field.name, _spark_type(field.type)) for field in kind)
    if pa.types.is_nested(kind) and not pa.types.is_map(kind):
        return pa.list_(_spark_type(kind.value_type))
    if arrays.is_binary(kind) or pa.types.is_fixed_size_binary(kind):
        return pa.binary()
    if arrays.is_text(kind) or pa.types.is_time(kind):
        return pa.string()
    return pa.float32() if kind == pa.float16() else kind
