"""Spark DataFrames as inputs and results. Their rows stay in the executors."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import accumulate, groupby, islice
from typing import Any

import msgspec
import pyarrow as pa

from skyjoin import arrays
from skyjoin.engine.job import Job
from skyjoin.engine.shuffle import coding
from skyjoin.engine.shuffle.messaging import RESULT
from skyjoin.errors import InputError, SkyjoinError, TaskError
from skyjoin.io.columns import uniform_types
from skyjoin.io.contract import ReadOptions
from skyjoin.io.sinks.contract import Sink
from skyjoin.io.sources import opening, reading
from skyjoin.io.sources.blocks import Block
from skyjoin.io.sources.source import Source, Split
from skyjoin.io.workspace import Workspace
from skyjoin.runners.spark import collecting, pieces, session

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
            # A sorted DataFrame is divided anew each time it is read, and an RDD is not.
            rows = marked.mapInArrow(_as_pieces, pieces.SCHEMA).rdd
            pinned = frame.sparkSession.createDataFrame(rows, pieces.SCHEMA, verifySchema=False)
            sizes = sorted(pinned.mapInArrow(_sizes, "partition int, rows long, size long").collect())
            heads = rows.mapPartitions(_head).take(1)
    except SkyjoinError:
        raise
    except Exception as error:
        raise TaskError(f"Spark cannot read {_NAME}: {session.cause_of(error)}") from error
    head = pa.Table.from_batches(heads) if heads else to_arrow_schema(plain.schema).empty_table()
    source = opening.open_source(head.rename_columns(frame.columns), options, workspace)
    [first], but = source.parts, msgspec.structs.replace
    # Two DataFrames may start alike.
    workspace.frames[key := f"frame-{len(workspace.frames)}"] = pinned
    first_ids = accumulate((row.rows for row in sizes), initial=0)
    parts = (
        but(
            first, name=f"{_NAME}'s partition {partition}", extent=rows, memory_bytes=size, first_id=first_id,
            splittable=False, frame=(key, partition),
        )
        for (partition, rows, size), first_id in zip(sizes, first_ids, strict=False)
    )  # fmt: skip
    return but(source, name=_NAME, parts=tuple(parts) or source.parts)


def _as_pieces(batches: Batches) -> Batches:
    return pieces.cut(
        (
            pieces.Header(0, batch["partition"][0].as_py(), 0, 0, 0, "", 0),
            b"".join(coding.encode(batch.drop_columns("partition"))),
        )
        for batch in filter(len, batches)
    )


def by_partition(batches: Batches) -> Iterator[tuple[int, Batches]]:
    for partition, own in groupby(pieces.joined(batches), lambda message: message[0].key):
        yield partition, (coding.decode(content) for _, content in own)


def _sizes(batches: Batches) -> Batches:
    for partition, own in by_partition(batches):
        rows, size = map(sum, zip(*((len(batch), batch.nbytes) for batch in own), strict=True))
        yield pa.record_batch(
            {"partition": pa.array([partition], pa.int32()), "rows": [rows], "size": [size]}
        )


def _head(rows: Iterable[Any]) -> Batches:
    """A copy, since a slice would be sent with all its batch."""
    for _, batch in islice(collecting.batches_of((row.kind, row.piece, row.block) for row in rows), 1):
        yield pa.concat_batches([batch[:_GLANCED_ROWS]])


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
    """The results as a DataFrame. The runner leaves their pieces in the files of Spark's last shuffle."""

    stays_in_runner = True

    def write(self, schema: pa.Schema, batches: Iterator[pa.RecordBatch], workspace: Workspace) -> Any:
        from pyspark.sql.pandas.types import from_arrow_schema

        spark = next(iter(workspace.frames.values())).sparkSession
        # A pass before the job has left its own, of which there are none.
        workspace.frames.pop(RESULT, None)
        for _ in batches:
            raise AssertionError("results do not come to the driver")
        plain = pa.schema((f"c{number}", _spark_type(kind)) for number, kind in enumerate(schema.types))
        found = spark.createDataFrame(workspace.frames.get(RESULT, []), pieces.SCHEMA, verifySchema=False)
        return found.mapInArrow(partial(_decoded, plain), from_arrow_schema(plain, True)).toDF(*schema.names)


def _decoded(schema: pa.Schema, batches: Batches) -> Batches:
    for _, content in pieces.joined(batches):
        columns = coding.decode(content)["row"].flatten()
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
