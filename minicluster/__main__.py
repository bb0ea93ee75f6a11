"""`make cluster`: run a cluster until Ctrl-C."""

import shlex
import signal
import sys
from pathlib import Path
from typing import NoReturn

from minicluster.cluster import Cluster, running
from minicluster.installing import ClusterError

_ENV_FILE = Path(".cluster/env")
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def _stop(number: int, frame: object) -> NoReturn:
    # A second signal must not cut the clearing up short.
    for other in _STOP_SIGNALS:
        signal.signal(other, signal.SIG_IGN)
    sys.exit(0)


def _serve(cluster: Cluster) -> None:
    exports = [f"export {name}={shlex.quote(value)}\n" for name, value in cluster.environment().items()]
    _ENV_FILE.parent.mkdir(exist_ok=True)
    # Whoever waits for the file finds it whole.
    (partial := _ENV_FILE.with_suffix(".partial")).write_text("".join(exports))
    partial.replace(_ENV_FILE)
    print(
        f"Ready. In another shell, run: . {_ENV_FILE}\n"
        f"  YARN  http://{cluster.address('yarn-web')}\n"
        f"  HDFS  hdfs://{cluster.address('namenode')}\n"
        f"  Spark {cluster.spark_url}\n"
        f"  S3    http://{cluster.address('s3')}\n"
        f"  Logs  {cluster.logs}\n"
        "Ctrl-C stops the cluster, and removes all that is stored in it.",
        flush=True,
    )
    while True:
        signal.pause()


def main() -> None:
    for number in _STOP_SIGNALS:
        signal.signal(number, _stop)
    _ENV_FILE.unlink(missing_ok=True)
    print("Installing and starting HDFS, YARN, Spark and S3. This takes a minute or two.", flush=True)
    try:
        with running() as cluster:
            _serve(cluster)
    except ClusterError as error:
        sys.exit(str(error))
    finally:
        _ENV_FILE.unlink(missing_ok=True)


main()
