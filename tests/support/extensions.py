"""A criterion, an operation, a format and a runner that skyjoin does not have."""

from typing import ClassVar

import numpy as np
import pyarrow as pa

from skyjoin.criteria.contract import AddedColumn, Search
from skyjoin.criteria.sky.base import Separation, SkyCriterion
from skyjoin.engine.plan import Plan, Stage, Stages
from skyjoin.engine.shuffle import messaging
from skyjoin.io.contract import Loaded
from skyjoin.io.typed_json import plan_value
from skyjoin.operations.contract import Operation
from skyjoin.results.columns import OutputColumn
from skyjoin.results.output import Output
from skyjoin.runners.embedded.runner import EmbeddedRunner


@plan_value
class NearestInDec(SkyCriterion):
    """Within the radius, but ranked by another score than the separation, which is a column beside it."""

    search: Search
    separation: Separation
    motions: tuple[None, ...]

    @classmethod
    def is_wanted(cls, settings, has_shapes):
        return True

    def greatest_reach_deg(self, side):
        return self.separation.limit_deg * side

    def reach_deg(self, side, rows):
        return self.greatest_reach_deg(side)

    def pairs(self, left, right):
        limit_deg = self.separation.limit_deg
        for found in self.pairs_within((left, right), (0.0, limit_deg), lambda i, j: limit_deg):
            yield found._replace(score=np.abs(left["dec"][found.left] - right["dec"][found.right]))

    def added_columns(self):
        return [AddedColumn("off_dec"), AddedColumn("off_ra", "off_ra", "deg")]

    def measure(self, left, right, pairs):
        return {"off_ra": right["ra"][pairs.right] - left["ra"][pairs.left]}


@plan_value
class Counting(Stages):
    @property
    def stages(self):
        return {"each": Stage(each), "add_up_the_counts": Stage(add, is_single=True)}


def each(job, split, blocks):
    yield messaging.Message(
        "add_up_the_counts", 0, "counts", pa.record_batch({"rows": [sum(map(len, blocks))]})
    )


def add(job, key, inbox):
    yield messaging.report(messaging.RESULT, row=[{"rows": sum(inbox["counts"].whole()["rows"].to_pylist())}])


class Count(Operation):
    def plan(self, sources, budget):
        output = Output((OutputColumn("rows", "added", "rows", kind="integer"),))
        return Plan(Counting(), tuple(Counting().stages), tuple(sources), (), budget, output)

    def facts(self, plan, counts):
        return ["counted"]


def load(path, options):
    """A format: numpy's own, of two columns."""
    batch = pa.record_batch(list(np.load(path).T.copy()), ["ra", "dec"])
    return Loaded(batch.schema, [batch])


class Backwards(EmbeddedRunner):
    runs: ClassVar = []

    def run(self, job, splits):
        self.runs.append(job.plan.steps)
        return super().run(job, splits[::-1])
