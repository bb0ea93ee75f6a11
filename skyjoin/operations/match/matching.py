"""A match as a plan holds it: its mode, and every stage that it may run."""

from collections.abc import Mapping

from skyjoin.engine.plan import Stage
from skyjoin.io.typed_json import plan_value
from skyjoin.operations.match import dedup, join, one_to_one, tile, unmatched
from skyjoin.operations.match.mode import Mode
from skyjoin.operations.match.stored import stages as stored_stages


@plan_value
class Matching(Mode):
    @property
    def stages(self) -> Mapping[str, Stage]:
        return {
            "tile": Stage(tile.tile),
            "broadcast": Stage(tile.broadcast),
            "join": Stage(join.join),
            "dedup": Stage(dedup.dedup),
            "settle": Stage(one_to_one.settle, is_single=True),
            "attach": Stage(one_to_one.attach),
            "unmatched": Stage(unmatched.unmatched),
            "stored": Stage(stored_stages.stored),
            "meet": Stage(stored_stages.meet),
            "extents": Stage(stored_stages.extents),
        }
