"""Whole tables in and out of the typed formats' modules."""

import pyarrow as pa

from skyjoin.io.contract import ReadOptions


def write(module, table, path, batch_rows=2):
    module.write(table.schema, iter(table.to_batches(batch_rows)), path, path.parent)
    return path


def read(module, path, block_bytes=1 << 20, **options):
    if not hasattr(module, "describe"):
        loaded = module.load(path, ReadOptions(**options))
        table = pa.Table.from_batches(loaded.batches, loaded.schema)
    else:
        found = module.describe(str(path), ReadOptions(**options))
        batches = module.read(str(path), found.table, range(found.rows), found.schema.names, block_bytes)
        table = pa.Table.from_batches(batches, found.schema)
    table.validate(full=True)
    return table


def with_tags(table, **tags_by_column):
    fields = [field.with_metadata(tags_by_column.get(field.name, {})) for field in table.schema]
    return pa.Table.from_arrays(table.columns, schema=pa.schema(fields))
