"""The map step of an import: each row gets its types, its identity and its key, and goes to its cell."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa

from skyjoin.engine import locating
from skyjoin.engine.job import Job
from skyjoin.engine.plan import Stage
from skyjoin.engine.shuffle import messaging
from skyjoin.engine.shuffle.messaging import Message
from skyjoin.errors import InputError
from skyjoin.geometry.rows import Rows
from skyjoin.geometry.sky import positions as sky_positions
from skyjoin.geometry.sky.columns import SkyColumns
from skyjoin.io.sources.blocks import Block, TextBlock, has_decimal_comma
from skyjoin.io.sources.source import Source, Split
from skyjoin.io.text import numbers as text_numbers
from skyjoin.io.typed_json import plan_value
from skyjoin.store.layout.manifest import ADDED_DEC, ADDED_RA
from skyjoin.store.writes import cells
from skyjoin.tables.tiled import ID, KEY
from tiler import healpix


@plan_value
class Import(cells.Write):
    first_id: int = 0

    @property
    def stages(self) -> Mapping[str, Stage]:
        return {"import": Stage(deal), "cells": Stage(cells.cells)}


def degrees_of(job: Job, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    position = job.plan.sides[0].position
    is_galactic = isinstance(position, SkyColumns) and position.galactic
    return sky_positions.from_galactic(rows["ra"], rows["dec"]) if is_galactic else (rows["ra"], rows["dec"])


def deal(job: Job, split: Split, blocks: Iterator[Block]) -> Iterator[Message]:
    """The map step. The second source is the table itself, where its rows must take wider types."""
    target = job.operation(Import).targets[0]
    source, schema = job.plan.sources[split.source], target.table.schema
    for block in blocks:
        if split.source > 0:
            values = {name: block.column(name) for name in schema.names}
        else:
            reading = locating.read(job, split.source, block)
            yield from locating.accounts(job, split, block, reading)
            if not reading.sides:
                yield messaging.count(
                    left_rows=len(block) + len(block.faults), left_rejected=len(block.faults)
                )
            values = _values(job, block, reading, schema)
        fitted = [_fitted(values[field.name], field, source) for field in schema]
        yield from target.deal(cells.ROWS, pa.RecordBatch.from_arrays(fitted, schema=schema))


def _values(job: Job, block: Block, reading: locating.Reading, schema: pa.Schema) -> dict[str, pa.Array]:
    kept = np.delete(np.arange(len(block)), list(reading.faults))
    ids = block.ids[kept] + job.operation(Import).first_id
    keys, degrees = healpix.PIXEL_COUNT + ids, np.full((2, len(ids)), np.nan)
    for _, placed, *_ in reading.sides:
        rows = np.searchsorted(block.ids[kept], placed.ids)
        ra, dec = degrees[:, rows] = degrees_of(job, placed)
        keys[rows] = healpix.finest_pixels(ra, dec)
    added = {KEY: keys, ID: ids, ADDED_RA: degrees[0], ADDED_DEC: degrees[1]}
    values = {name: pa.array(column) for name, column in added.items() if name in schema.names}
    for field in (field for field in block.schema if field.name not in values):
        if not reading.faults:
            values[field.name] = block.typed(field.name)
        elif isinstance(block, TextBlock):
            text = block.spans(field.name).take(kept)
            values[field.name] = text_numbers.typed(text, field.type, has_decimal_comma(field))
        else:
            values[field.name] = block.column(field.name).take(kept)
    return values


def _fitted(column: pa.Array, field: pa.Field, source: Source) -> pa.Array:
    try:
        return column.cast(field.type)
    except pa.ArrowInvalid as error:
        raise InputError(
            f"{source.name}: {field.name!r} would lose digits as {field.type}, the type that the table and "
            f"the new rows share ({error})."
        ) from None
