"""The last step of a job that has no driver. Its one reducer does what the driver would do at the end."""

from typing import IO

from skyjoin.io.registry import FORMATS
from skyjoin.io.sinks import destination
from skyjoin.pipeline import output_columns
from skyjoin.pipeline.job import Job
from skyjoin.pipeline.reports import Reports
from skyjoin.pipeline.runners.streaming import lines
from skyjoin.pipeline.runners.streaming.orders import Orders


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
