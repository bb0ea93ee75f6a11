"""The last step of a job that has no driver. Its one reducer does what the driver would do at the end."""

from typing import IO

from skyjoin.engine.job import Job
from skyjoin.engine.output import columns as output_columns
from skyjoin.engine.output.reports import Reports
from skyjoin.io.registry import FORMATS
from skyjoin.io.sinks import destination
from skyjoin.runners.mrjob.tasks import lines
from skyjoin.runners.mrjob.tasks.config import Orders


def close(job: Job, orders: Orders, mail: IO[bytes], summary: IO[bytes]) -> None:
    assert orders.parts_folder
    reports = Reports(job)
    for letter in lines.for_driver(mail, job.scratch / "mail"):
        reports.take(letter)
    if orders.rejects:
        reports.write_rejects(orders.rejects)
    schema = output_columns.schema_of(job.plan)
    destination.publish(orders.parts_folder, FORMATS[orders.parts_format], schema, job.scratch)
    summary.writelines(f"{name}\t{count}\n".encode() for name, count in sorted(reports.counts.items()))
