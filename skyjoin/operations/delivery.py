"""The ways in which a run's results are handed over."""

import numpy as np
import pyarrow as pa

from skyjoin import arrays
from skyjoin.engine.output import columns as output_columns
from skyjoin.io import storage
from skyjoin.io.sinks import destination
from skyjoin.io.sinks.destination import Destination
from skyjoin.operations.driver import Run
from skyjoin.settings import Settings


def to_table(settings: Settings, run: Run) -> pa.Table:
    schema = output_columns.schema_of(run.job.plan)
    table = pa.Table.from_batches(list(destination.typed_batches(schema, run.results())), schema)
    _extras(settings, run)
    return table


def to_destination(settings: Settings, target: Destination, run: Run) -> None:
    schema, scratch = output_columns.schema_of(run.job.plan), run.job.scratch
    if not (target.uri and target.is_folder):
        with destination.plain_file(target, scratch) as path:
            results = run.results(path if target.format.delimiter else None)
            destination.write_part(target.format, schema, results, path, scratch, header=True)
        _extras(settings, run)
        return
    # On mrjob the tasks write the parts themselves, and no result comes here.
    results = run.results()
    if (first := next(results, None)) is not None:
        batches = (batch for some in ([first], results) for batch in some)
        destination.write_part(target.format, schema, batches, scratch / "part", scratch)
        storage.put(
            scratch / "part", storage.child(target.uri, destination.part_name(target.format, "00000"))
        )
    _extras(settings, run)
    destination.publish(target.uri, target.format, schema, scratch)


def to_map(settings: Settings, run: Run) -> np.ndarray:
    from skyjoin.io.sinks import maps

    grid = run.job.plan.grid
    assert grid
    counts = np.zeros(grid.size[::-1], np.int64)
    for batch in run.results():
        counts[arrays.numbers(batch["y"])] = arrays.numbers(batch["counts"].flatten()).reshape(len(batch), -1)
    if settings.output:
        with destination.whole_file(settings.output, run.job.scratch) as path:
            maps.writer_for(settings.output)(counts, grid.extent, path)
    _extras(settings, run)
    return counts


def _extras(settings: Settings, run: Run) -> None:
    if settings.rejects:
        run.reports.write_rejects(settings.rejects)
    if settings.plot:
        from skyjoin.operations.match import plot

        with destination.whole_file(settings.plot, run.job.scratch) as path:
            plot.draw(run.job.plan, run.reports, path, plot.format_of(settings.plot))
