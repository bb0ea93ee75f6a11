"""Time warm batches of 100 positions against a stored table, and watch the memory over many of them."""

import json
import statistics
import sys
import time
from pathlib import Path

import click
import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

import skyjoin
from benchmarks.inputs import Inputs
from benchmarks.measuring import measure

_BATCH_ROWS, _POOL_ROWS_PER_LEAF = 100, 2000
_WARMING_BATCHES, _TIMED_BATCHES, _TIMED_CALLS = 20, 300, 3
_MANY_BATCHES = 100_000
_MEMORY_MB, _LITTLE_MEMORY_MB = 1000, 400
_OPTIONS = {"radius": "1arcsec", "find": "nearest", "how": "left"}


def _batches(db: Path):
    """Endless batches of positions near the table's rows, from all over its sky."""
    rng = np.random.default_rng(0)
    pool = []
    for leaf in sorted(db.glob("right/catalog/dataset/*/*/*.parquet")):
        rows = pq.ParquetFile(leaf).read(["ra", "dec"], use_threads=False)
        pool.append(rows.take(rng.integers(len(rows), size=_POOL_ROWS_PER_LEAF)))
    ra, dec = (column.to_numpy() for column in pa.concat_tables(pool).columns)
    while True:
        chosen = rng.integers(len(ra), size=_BATCH_ROWS)
        near_dec = np.clip(dec[chosen] + rng.normal(0, 0.3 / 3600, _BATCH_ROWS), -90, 90)
        yield pa.table({"alert": chosen, "ra": ra[chosen], "dec": near_dec})


def _timed(match, batch) -> tuple[float, float]:
    """Seconds on the clock, and of the processor."""
    started = time.perf_counter(), time.process_time()
    assert len(match(batch)) == _BATCH_ROWS
    return time.perf_counter() - started[0], time.process_time() - started[1]


def _by_matcher(db: Path, count: int, memory_mb: int) -> dict[str, float]:
    batches, process = _batches(db), psutil.Process()
    times, resident_bytes = np.ones((count, 2)), []
    with skyjoin.Matcher("db:right", db=db, memory=f"{memory_mb}MB", **_OPTIONS) as matcher:
        for _ in range(min(_WARMING_BATCHES, count)):
            matcher.match(next(batches))
        for number in range(count):
            times[number] = _timed(matcher.match, next(batches))
            if number in (count // 10, count - 1):
                resident_bytes.append(process.memory_info().rss)
    wall_s, processor_s = np.median(times, axis=0)
    return {
        "wall_s": wall_s,
        "processor_s": processor_s,
        "growth_bytes": resident_bytes[-1] - resident_bytes[0],
    }


def _by_xmatch(db: Path) -> dict[str, float]:
    batches = _batches(db)
    with skyjoin.Matcher("db:right", db=db, **_OPTIONS) as matcher:
        batch = next(batches)
        assert matcher.match(batch).equals(skyjoin.xmatch(batch, "db:right", db=db, **_OPTIONS))

    def match(batch: pa.Table) -> pa.Table:
        return skyjoin.xmatch(batch, "db:right", db=db, **_OPTIONS)

    return {"wall_s": statistics.median(_timed(match, next(batches))[0] for _ in range(_TIMED_CALLS))}


def _measured(*arguments: object) -> tuple[dict[str, float], float]:
    """What a new process reports, and its peak memory in MB."""
    run = measure([sys.executable, "-m", __name__, *arguments])
    return json.loads(run.printed), run.peak_bytes / 1e6


def report_speed(inputs: Inputs) -> None:
    db = inputs.stored()
    (warm, peak_mb), (call, _) = _measured(db, _TIMED_BATCHES, _MEMORY_MB), _measured(db)
    click.echo(
        f"\nA warm batch of {_BATCH_ROWS} takes {warm['wall_s'] * 1000:.1f} ms "
        f"({warm['processor_s'] * 1000:.1f} ms of the processor) and {peak_mb:,.0f} MB. A call of xmatch "
        f"takes {call['wall_s'] / warm['wall_s']:.0f} times as long. Goal: under 10 ms and {_MEMORY_MB:,} MB."
    )
    cramped, peak_mb = _measured(db, _TIMED_BATCHES // 10, _LITTLE_MEMORY_MB)
    click.echo(
        f"With memory={_LITTLE_MEMORY_MB}MB it takes {cramped['wall_s'] * 1000:.1f} ms and {peak_mb:,.0f} MB."
    )


def report_growth(inputs: Inputs) -> None:
    count = max(int(_MANY_BATCHES * inputs.scale), 10)
    found, peak_mb = _measured(inputs.stored(), count, _MEMORY_MB)
    click.echo(
        f"\nOver {count:,} batches the peak is {peak_mb:,.0f} MB, and after the first tenth the memory "
        f"grows by {found['growth_bytes'] / 1e6:.1f} MB. Goal: no growth."
    )


if __name__ == "__main__":
    folder, *numbers = sys.argv[1:]
    print(json.dumps(_by_matcher(Path(folder), *map(int, numbers)) if numbers else _by_xmatch(Path(folder))))
