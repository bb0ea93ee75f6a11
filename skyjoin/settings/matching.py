"""The options that say what a command looks for: what makes a pair, a group, a map or a stored table."""

from dataclasses import dataclass

from skyjoin.settings import lengths, values
from skyjoin.settings.declaration import Section, choice, flag, option
from skyjoin.settings.scopes import (
    ASSOCIATE,
    DENSITY,
    FOOTPRINT,
    GROUP,
    IMPORT,
    JOIN,
    LINK,
    MATCHES,
    OBJECTS,
    ON_SKY,
)

MAIN = Section.MAIN
_ANGLES = "1arcsec, 2arcmin, 0.5deg or 300mas. A plain number is arcseconds."
_ON_EARTH = "On the Earth, a length such as 500m."
_EITHER_ORDER = "of them in either order, as in 'abs(z_1 - z_2) < 0.01'."
_LENGTHS = "500m, 2km, or a plain number in the unit of projected coordinates."


@dataclass(frozen=True, kw_only=True)
class MatchingOptions:
    radius: str | None = option(
        MAIN,
        ON_SKY + DENSITY + LINK + OBJECTS,
        "SIZE",
        f"Pair rows within this of each other: {_ANGLES} {_ON_EARTH}",
        values.QUANTITY,
        help_for={
            "associate": f"How far apart the rows of a candidate may be: {_ANGLES}",
            "group": f"On the sky, rows within this of each other are friends: {_ANGLES} {_ON_EARTH}",
            "density": f"Count the points within this of each pixel's centre: {_LENGTHS}",
            "link": f"Link rows within this of each other: {_ANGLES} Default: 1arcsec.",
            "objects": f"Detections within this of each other are one object: {_ANGLES}",
        },
    )
    predicate: str | None = option(
        MAIN,
        MATCHES,
        "NAME",
        "How the left shape must relate to the right: intersects, contains, contains_properly, within, "
        "covers, covered_by, touches, crosses, overlaps, equals, disjoint or dwithin. Default: intersects.",
        help_for={
            "xmatch": "For shapes on the sphere, how the left must relate to the right: intersects, "
            "contains, within, covers or covered_by. Default, with no radius: intersects."
        },
    )
    distance: str | None = option(
        MAIN,
        JOIN + GROUP,
        "D",
        f"Pair shapes within this of each other: {_LENGTHS}",
        values.QUANTITY._replace(convert=lengths.checked),
        help_for={"group": f"On the plane, shapes within this of each other are friends: {_LENGTHS}"},
    )
    on: tuple[str, ...] | None = option(
        MAIN,
        MATCHES + GROUP + LINK + OBJECTS,
        "KEY[=KEY],...",
        "Pair only rows with equal keys: a column of both inputs, or LEFT=RIGHT.",
        values.EXPRESSIONS,
        help_for={
            "group": "Only rows with equal values in these columns are friends.",
            "link": "Link only rows with equal keys: a column of both tables, or LEFT=RIGHT. With no radius "
            "or errors, link by key alone.",
            "objects": "Only detections with equal values in these columns are one object.",
        },
    )
    match_if: str | None = option(
        MAIN,
        MATCHES + GROUP + LINK + OBJECTS,
        "CONDITION",
        "Pair only rows for which this is true, as in 'abs(z_1 - z_2) < 0.01'. Unlike --where, it applies "
        "before --find and --how.",
        help_for={
            "group": f"Rows are friends only if this is true {_EITHER_ORDER}",
            "link": "Link only rows for which this is true, as in 'abs(mag_1 - mag_2) < 1'.",
            "objects": f"Detections are one object only if this is true {_EITHER_ORDER}",
        },
    )
    find: str = choice(
        MAIN,
        MATCHES,
        ("all", "nearest", "nearest-right", "one-to-one"),
        "Which pairs to keep.",
        "all",
        also=[
            choice(MAIN, ASSOCIATE, ("all", "best"), "Which candidates to keep.", "all"),
            choice(
                MAIN,
                LINK,
                ("nearest", "all", "nearest-right", "one-to-one"),
                "Which pairs to keep. Default: nearest, or all for a link by key alone.",
            ),
        ],
    )
    how: str = choice(
        MAIN,
        MATCHES,
        ("inner", "left", "right", "outer", "left-only", "right-only"),
        "Which unmatched rows to keep.",
        "inner",
    )
    neighbors: int | None = option(
        MAIN, MATCHES + LINK, "K", "Keep up to K nearest, and add a rank column.", values.COUNT
    )
    ties: str = choice(
        MAIN,
        MATCHES + LINK,
        ("first", "all"),
        "Of partners that are as close as the last nearest one, which to keep.",
        "first",
    )
    by: str | None = choice(MAIN, JOIN, values.MEASURES[:3], "Let --find rank by this, largest first.")

    completeness: tuple[float, ...] = option(
        MAIN,
        ASSOCIATE,
        "C[,C...]",
        "The prior odds that a primary row's counterpart is in each other catalog. Default: 0.9.",
        values.SHARES,
        (0.9,),
    )
    min_probability: float = option(
        MAIN, ASSOCIATE, "P", "Keep the candidates whose p_i is at least P.", values.PROBABILITY, 0.0
    )
    control: str | None = option(
        MAIN,
        ASSOCIATE,
        "ANGLE",
        "Also run the primary shifted north, and give the p_any cuts for false matches.",
        values.QUANTITY,
    )

    keep: str = choice(MAIN, GROUP, ("all", "first"), "Which rows of each group to write.", "all")

    extent: tuple[float, ...] | None = option(
        MAIN, DENSITY, "X0,Y0,X1,Y1", "The outer edges of the map.", values.EXTENT
    )
    size: tuple[int, ...] | None = option(MAIN, DENSITY, "NX,NY", "The map's size in pixels.", values.PIXELS)

    time: str | None = option(
        MAIN, IMPORT, "COLUMN", "The time of each detection, such as its MJD.", values.COLUMN
    )
    margin: str | None = option(
        MAIN, IMPORT, "SIZE", "How far each cell's margin reaches. Default: 30arcsec.", values.QUANTITY
    )
    no_position: bool = flag(MAIN, IMPORT, "Store no positions, whatever the columns' names.")
    resolution: float | None = option(
        MAIN, FOOTPRINT, "ARCMIN", "The widest a pixel may be. Default: 10.", values.PLAIN_SIZE
    )


@dataclass(frozen=True, kw_only=True)
class InputMatchingOptions:
    area: float | None = option(
        MAIN,
        ASSOCIATE,
        "DEG2",
        "The area that a catalog covers. Default: local densities.",
        values.SQUARE_DEGREES,
    )
    prior: tuple[str, ...] | None = option(
        MAIN,
        ASSOCIATE,
        "COLUMN[,COLUMN]",
        "Learn which values counterparts have, and weigh by that.",
        values.some(1, 8),
    )
