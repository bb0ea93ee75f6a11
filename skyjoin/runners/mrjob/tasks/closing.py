"""The last step of a job that has no driver. Its one reducer does what the driver would do at the end."""

from typing import IO

from skyjoin.engine.job import Job
from skyjoin.engine.reports import Reports
from skyjoin.runners.mrjob.tasks import lines
from skyjoin.runners.mrjob.tasks.config import JobConfig


def close(job: Job, config: JobConfig, stdin: IO[bytes], summary: IO[bytes]) -> None:
    assert config.sink
    reports = Reports(job)
    for message in lines.for_driver(stdin, job.scratch / "spill"):
        reports.take(message)
    if config.rejects:
        reports.write_rejects(config.rejects)
    schema = job.plan.output.schema(job.plan)
    config.sink.commit(schema, job.scratch)
    summary.writelines(f"{name}\t{count}\n".encode() for name, count in sorted(reports.counts.items()))
