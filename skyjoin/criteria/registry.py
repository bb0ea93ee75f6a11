"""The criteria, and which one the options ask for. A criterion's module is imported only when it is tried."""

import pkgutil

from skyjoin.criteria.contract import Criterion
from skyjoin.settings import Settings

# The first that is wanted is taken.
ON_SKY = [
    "skyjoin.criteria.sky.projected:WithinProjectedDistance",
    "skyjoin.criteria.sky.semiaxes:WithinSemiaxes",
    "skyjoin.criteria.sky.ellipses:WithinEllipses",
    "skyjoin.criteria.sky.errors:WithinErrors",
    "skyjoin.criteria.sky.shapes:NearShapes",
    "skyjoin.criteria.sky.radius:WithinRadius",
]
ON_PLANE = [
    "skyjoin.criteria.plane.volume:WithinDistanceInVolume",
    "skyjoin.criteria.plane.overlap:ByOverlap",
    "skyjoin.criteria.plane.predicate:ByPredicate",
    "skyjoin.criteria.plane.distance:WithinDistance",
]


def criterion_class(settings: Settings, on_sky: bool, has_shapes: bool) -> type[Criterion]:
    kinds: map[type[Criterion]] = map(pkgutil.resolve_name, ON_SKY if on_sky else ON_PLANE)
    found = next(kind for kind in kinds if kind.is_wanted(settings, has_shapes))
    found.check(settings)
    return found
