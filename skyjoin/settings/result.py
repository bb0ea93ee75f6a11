"""The options that say what a result holds, and where it goes."""

from dataclasses import dataclass

from skyjoin.io.registry import OUTPUT_FORMATS
from skyjoin.settings import values
from skyjoin.settings.declaration import Section, flag, option
from skyjoin.settings.scopes import (
    ASSOCIATE,
    FOOTPRINT,
    GIVE_TABLES,
    IMPORT,
    JOIN,
    MATCHES,
    OBJECTS,
    OPERATIONS,
    QUERY,
    SELECT,
    XMATCH,
)

RESULT = Section.RESULT


@dataclass(frozen=True, kw_only=True)
class ResultOptions:
    output: str | None = option(
        RESULT,
        OPERATIONS + FOOTPRINT + QUERY,
        "PATH",
        "Where to write, in the format of its extension.",
        values.PATH,
        help_for={
            "density": "Where to write the map, in the format of its extension.",
            "footprint": "Where to write the map of the pixels, in the format of its extension.",
        },
    )
    format: str | None = option(
        RESULT, GIVE_TABLES + QUERY, "FORMAT", f"The format to write: {', '.join(OUTPUT_FORMATS)}."
    )
    columns: tuple[str, ...] | None = option(
        RESULT,
        GIVE_TABLES,
        "A,B,...",
        "The columns to write: names, * for all, or EXPRESSION as NAME. -NAME leaves that column out.",
        values.EXPRESSIONS,
    )
    suffixes: tuple[str, ...] = option(
        RESULT,
        JOIN,
        "A,B",
        "Added to each side's column names. Default: _1,_2.",
        values.SUFFIXES,
        ("_1", "_2"),
        also=[
            option(
                RESULT,
                XMATCH + ASSOCIATE,
                "A,B,...",
                "Added to each catalog's column names. Default: _1,_2...",
                values.NAMES,
                (),
            )
        ],
    )
    measures: tuple[str, ...] = option(
        RESULT, JOIN, "NAME[,NAME]", f"Add columns: {', '.join(values.MEASURES)}.", values.MEASURE_NAMES, ()
    )
    aggregate: tuple[str, ...] | None = option(
        RESULT,
        MATCHES + SELECT,
        "A,B,...",
        "Summarize the pairs of each left row or group, as in 'count() as n, mean(mag_2) as mag'.",
        values.EXPRESSIONS,
        help_for={"select": "Summarize all rows or each group, as in 'count() as n, mean(mag) as mag'."},
    )
    group_by: tuple[str, ...] | None = option(
        RESULT,
        MATCHES + SELECT,
        "A,B,...",
        "The output columns whose values make a group.",
        values.EXPRESSIONS,
    )
    ordered: bool = flag(
        RESULT,
        GIVE_TABLES,
        "Write rows in the order of the input.",
        help_for={
            **dict.fromkeys(MATCHES, "Write rows in the order of the left input."),
            "associate": "Write rows in the order of the primary catalog.",
        },
    )
    order_by: tuple[str, ...] | None = option(
        RESULT,
        GIVE_TABLES,
        "A [desc],...",
        "Sort by these output columns or expressions.",
        values.EXPRESSIONS,
    )
    limit: int | None = option(RESULT, GIVE_TABLES, "N", "Write at most N rows.", values.COUNT_FROM_ZERO)
    plot: str | None = option(
        RESULT,
        MATCHES + ASSOCIATE,
        "FILE.png",
        "Draw separations, offsets and where rows matched.",
        values.PATH,
        help_for={"associate": "Draw p_any beside the control's, and the priors."},
    )
    append: bool = flag(
        RESULT,
        IMPORT + QUERY,
        "Add to the table if it exists.",
        help_for={"query": "Add to the table that INTO names, if it exists."},
    )
    replace: bool = flag(
        RESULT,
        IMPORT + QUERY + OBJECTS,
        "Replace the table if it exists.",
        help_for={"query": "Replace the table that INTO names, if it exists."},
    )
