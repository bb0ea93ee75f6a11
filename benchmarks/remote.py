"""What remote storage and YARN cost, on the servers of `make cluster`."""

import gzip
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path
from unittest import mock

import boto3
import click
import pyarrow.csv
import pyarrow.parquet

from benchmarks.inputs import SIDES, SKYJOIN, Inputs
from benchmarks.measuring import measure
from minicluster import settings
from minicluster.cluster import Cluster, running
from minicluster.relay import Relay, relaying

_DELAY_S = 0.02
_PART_ROWS = 2000
# The servers of a new cluster take several hundred requests to compile their Java code.
_HDFS_RUNS = 5
_ARROW_READS = (
    "import os, sys, pyarrow.csv as c, pyarrow.dataset as d, pyarrow.fs as f; path, kind = sys.argv[1:];"
    "system = f.S3FileSystem(endpoint_override=os.environ['AWS_ENDPOINT_URL']);"
    "kind = d.CsvFileFormat(c.ParseOptions(delimiter='\\t')) if kind == 'tsv' else kind;"
    "sum(map(len, d.dataset(path, format=kind, filesystem=system).to_batches()))"
)
_COUNTERS = ("Map output bytes", "CPU time spent (ms)", "FILE: Number of bytes written")


@contextmanager
def cluster_in_use() -> Iterator[Cluster]:
    root = os.environ.get("MINICLUSTER")
    with (
        nullcontext(Cluster(Path(root))) if root else running() as cluster,
        mock.patch.dict(os.environ, cluster.environment()),
    ):
        yield cluster


def _parts(inputs: Inputs, count: int) -> Path:
    def write(new: Path) -> None:
        with (inputs.standard("sky") / SIDES[0]).open("rb") as file:
            header = file.readline()
            for number in range(count):
                rows = b"".join(file.readline() for _ in range(_PART_ROWS))
                (new / f"{number:04}.tsv").write_bytes(header + rows)

    return inputs.made(f"sky-in-{count}-parts", write)


def _large(inputs: Inputs) -> Path:
    def write(new: Path) -> None:
        path = inputs.standard("sky") / SIDES[0]
        (new / "left.tsv.gz").write_bytes(gzip.compress(path.read_bytes(), 1))
        table = pyarrow.csv.read_csv(path, parse_options=pyarrow.csv.ParseOptions(delimiter="\t"))
        pyarrow.parquet.write_table(table, new / "left.parquet", row_group_size=100_000)

    return inputs.made("sky-for-s3", write)


def _row(name: str, relay: Relay, ours: list[object], peer: str, theirs: list[object], runs: int = 1) -> None:
    with tempfile.TemporaryDirectory() as logs, mock.patch.dict(os.environ):
        # Each JVM leaves a file.
        os.environ["JAVA_TOOL_OPTIONS"] = f"-Xlog:gc:file={logs}/%p"
        times_s = []
        for _ in range(runs):
            relay.seen.clear()
            times_s.append(measure(ours).seconds)
        seconds, jvms = statistics.median(times_s), len(os.listdir(logs))
    requests, fetched_mb = len(relay.seen), sum(exchange.answer_bytes for exchange in relay.seen) / 1e6
    theirs_s = measure(theirs).seconds
    click.echo(
        f"| {name} | {seconds:.1f} s | {requests:,} | {fetched_mb:,.0f} MB | {jvms} "
        f"| {peer}: {theirs_s:.1f} s | {seconds / theirs_s:.2f} |"
    )


def storage_costs(inputs: Inputs, cluster: Cluster) -> None:
    name, small = f"bench-{os.urandom(4).hex()}", inputs.standard("sky", 0.002) / SIDES[1]
    client = boto3.Session().client("s3")
    client.create_bucket(Bucket=name)
    files = {f"parts/{path.name}": path for path in _parts(inputs, 1100).iterdir()}
    files |= {path.name: path for path in _large(inputs).iterdir()}
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda key: client.upload_file(str(files[key]), name, key), files))
    subprocess.run(["hadoop", "fs", "-put", _parts(inputs, 100), f"/tmp/{name}"], check=True)

    def match(left: str, *options: object) -> list[object]:
        return [SKYJOIN, "xmatch", left, small, "--radius", 1, "-q", *options]

    click.echo(
        f"\n| With {_DELAY_S * 1000:.0f} ms a request | Time | Requests | Fetched | JVMs | Beside | Ratio |"
    )
    click.echo("|---|--:|--:|--:|--:|--:|--:|")
    with (
        relaying(cluster.ports["s3"], _DELAY_S) as relay,
        mock.patch.dict(os.environ, AWS_ENDPOINT_URL=relay.url),
    ):
        for label, key, kind, options in (
            ("Planning 1,100 S3 parts", "parts", "tsv", ("--tile-rows", 100_000, "--explain")),
            ("Matching a large gzip object", "left.tsv.gz", "tsv", ()),
            ("Matching a large Parquet object", "left.parquet", "parquet", ()),
        ):
            peer = [sys.executable, "-c", _ARROW_READS, f"{name}/{key}", kind]
            _row(label, relay, match(f"s3://{name}/{key}", *options), "pyarrow reads it", peer)
    with relaying(cluster.ports["namenode-web"], _DELAY_S) as relay, tempfile.TemporaryDirectory() as folder:
        conf = settings.through(cluster, relay.port, Path(folder, "conf"))
        with mock.patch.dict(os.environ, HADOOP_CONF_DIR=str(conf)):
            peer = ["hadoop", "fs", "-cat", f"/tmp/{name}/*"]
            _row(
                "Matching 100 HDFS parts",
                relay,
                match(f"hdfs:///tmp/{name}"),
                "`hadoop fs -cat`, undelayed",
                peer,
                runs=_HDFS_RUNS,
            )


def sky_on_yarn(inputs: Inputs) -> None:
    """Hadoop's counters for `sky`, HDFS to HDFS, in the planned tiles and in those of a far larger job."""
    local, folder = inputs.standard("sky"), f"hdfs:///tmp/bench-{os.urandom(4).hex()}"
    subprocess.run(["hadoop", "fs", "-put", local, folder], check=True)
    with tempfile.TemporaryDirectory(dir=inputs.folder) as scratch:
        output = Path(scratch, "out.tsv")
        command = [SKYJOIN, "xmatch", *(local / side for side in SIDES), "--radius", 1, "-q", "-o", output]
        embedded_s = measure(command).seconds
        expected = sorted(output.read_bytes().splitlines()[1:])
    click.echo(f"\n| `sky` on YARN | Time | Ratio | {' | '.join(_COUNTERS)} |\n|---|--:|--:|--:|--:|--:|")
    for number, options in enumerate([[], ["--tile-rows", "2000"]]):
        command = [SKYJOIN, "xmatch", *(f"{folder}/{side}" for side in SIDES), "--radius", "1", *options]
        command += ["-r", "hadoop", "-o", f"{folder}/{number}"]
        tiles = re.findall(r"tiles +([\d,]+) from", measure([*command, "--explain"]).printed)
        started = time.perf_counter()
        log = subprocess.run([*command, "-v"], check=True, stderr=subprocess.PIPE, text=True).stderr
        seconds = time.perf_counter() - started
        rows = subprocess.check_output(["hadoop", "fs", "-cat", f"{folder}/{number}/part-*"])
        if sorted(rows.splitlines()) != expected:
            raise click.ClickException("The rows on YARN differ from those of the embedded run.")
        counts = (sum(map(int, re.findall(rf"\t{re.escape(name)}=(\d+)", log))) for name in _COUNTERS)
        cells = " | ".join(f"{count:,}" for count in counts)
        click.echo(f"| {tiles[0]} tiles | {seconds:.0f} s | {seconds / embedded_s:.0f} | {cells} |")
    subprocess.run(["hadoop", "fs", "-rm", "-r", folder], check=True, capture_output=True)


def sky_on_spark(inputs: Inputs, cluster: Cluster) -> None:
    """From HDFS to HDFS at two sizes: the shuffle, from Spark's event log, and the driver with its JVM."""
    click.echo("\n| `sky` on Spark | Time | Shuffle bytes a row | Driver's peak |\n|---|--:|--:|--:|")
    for scale in (0.2, 1):
        rows, folder = int(10_000_000 * scale * inputs.scale), f"hdfs:///tmp/bench-{os.urandom(4).hex()}"
        subprocess.run(["hadoop", "fs", "-put", inputs.standard("sky", scale), folder], check=True)
        with tempfile.TemporaryDirectory() as logs:
            settings = {
                "enabled": "true",
                "dir": f"file://{logs}",
                "compress": "false",
                "rolling.enabled": "false",
            }
            options = " ".join(f"--conf spark.eventLog.{name}={value}" for name, value in settings.items())
            command = [
                SKYJOIN,
                "xmatch",
                *(f"{folder}/{side}" for side in SIDES),
                "--radius",
                1,
                "-q",
                "-r",
                "spark",
            ]
            with mock.patch.dict(os.environ, PYSPARK_SUBMIT_ARGS=f"{options} pyspark-shell"):
                seconds, peak_bytes, _ = measure(
                    [*command, "--master", cluster.spark_url, "-o", f"{folder}/out"]
                )
            events = "".join(path.read_text() for path in Path(logs).glob("app*"))
        shuffled = sum(map(int, re.findall(r'"Shuffle Bytes Written":(\d+)', events)))
        click.echo(
            f"| {rows:,} rows | {seconds:.0f} s | {shuffled / rows:.0f} | {peak_bytes / 1e6:,.0f} MB |"
        )
        subprocess.run(["hadoop", "fs", "-rm", "-r", folder], check=True, capture_output=True)
