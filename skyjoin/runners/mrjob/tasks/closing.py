"""The last step of a job that has no driver. Its one reducer does what the driver would do at the end."""

from typing import IO

from skyjoin.engine.job import Job
from skyjoin.engine.output import columns as output_columns
from skyjoin.engine.output.reports import Reports
from skyjoin.io.registry import FORMATS
from skyjoin.io.sinks import destination
from skyjoin.runners.mrjob.tasks import lines
from skyjoin.runners.mrjob.tasks.config import JobConfig


def close(job: Job, config: JobConfig, stdin: IO[bytes], summary: IO[bytes]) -> None:
    assert config.parts_folder
    reports = Reports(job)
    for message in lines.for_driver(stdin, job.scratch / "spill"):
        reports.take(message)
    if config.rejects:
        reports.write_rejects(config.rejects)
    schema = output_columns.schema_of(job.plan)
    destination.publish(config.parts_folder, FORMATS[config.parts_format], schema, job.scratch)
    summary.writelines(f"{name}\t{count}\n".encode() for name, count in sorted(reports.counts.items()))
