"""The options that say how an input is read, and which of its rows."""

from dataclasses import dataclass

from skyjoin.io.registry import FORMATS
from skyjoin.settings import values
from skyjoin.settings.declaration import Section, choice, flag, option
from skyjoin.settings.scopes import (
    ASSOCIATE,
    EVERY_COMMAND,
    FOOTPRINT,
    INFO,
    MATCHES,
    ON_SKY,
    OPEN_FILES,
    OPERATIONS,
    QUERY,
    READ_FILES,
    SELECT,
    XMATCH,
)

READING, FILTERS = Section.READING, Section.FILTERS
_DATABASE_COMMANDS = tuple(command for command in EVERY_COMMAND if command not in OPERATIONS + INFO)
_READ_S3 = (*OPEN_FILES, *QUERY, *FOOTPRINT, "tables")


@dataclass(frozen=True, kw_only=True)
class InputReadingOptions:
    in_: object = option(
        FILTERS,
        ON_SKY + SELECT,
        "REGION",
        "Keep the rows in a MOC, in DS9 regions, in a HEALPix probability map or in bounds such as "
        "'cone(10, 41, 2)'.",
        values.REGION,
    )
    credible: float | None = option(
        FILTERS,
        ON_SKY + SELECT,
        "P",
        "With a probability map for --in, keep its credible region, such as 0.9, and add credible_level.",
        values.PROBABILITY,
    )

    header: bool | None = flag(READING, OPEN_FILES, "Whether text starts with column names.", None)
    comments: bool | None = flag(
        READING,
        OPEN_FILES,
        "Whether a line of text that looks like a row but starts with # is a comment.",
        None,
    )
    delimiter: str | None = option(
        READING, OPEN_FILES, "CHARACTER", "The delimiter of text: a character, tab or space."
    )
    decimal: str | None = choice(READING, OPEN_FILES, (".", ","), "The decimal mark of text.")
    encoding: str | None = option(READING, OPEN_FILES, "NAME", "The encoding of text. Default: UTF-8.")
    input_format: str | None = option(
        READING,
        OPEN_FILES,
        "FORMAT",
        f"The format, where the file's name does not tell it: {', '.join(FORMATS)}.",
    )
    table: str | None = option(
        READING,
        OPEN_FILES,
        "NAME|NUMBER|all",
        "Which of a file's tables, sheets or layers to read. Numbers such as 1,3 read several as one. "
        "Default: the first with a position.",
        values.TABLES,
    )
    null: tuple[str, ...] | None = option(
        READING, OPEN_FILES, "VALUE[,VALUE]", "What stands for a missing value, such as -999.", values.FILLS
    )
    no_sign_request: bool | None = flag(
        READING, _READ_S3, "Read S3 anonymously, whatever credentials you have."
    )
    request_payer: bool | None = flag(
        READING, _READ_S3, "Accept the charges of a requester-pays bucket on S3."
    )


@dataclass(frozen=True, kw_only=True)
class ReadingOptions:
    where: str | None = option(
        FILTERS,
        OPERATIONS,
        "CONDITION",
        "Keep the rows of the result for which this holds, by their output names.",
        help_for={
            "select": "Keep the rows for which this holds, such as 'mag < 21'.",
            "density": "Count only the points for which this holds.",
        },
    )
    where1: str | None = option(
        FILTERS, MATCHES + ASSOCIATE, "CONDITION", "Filter the first input's rows, before matching."
    )
    where2: str | None = option(FILTERS, MATCHES + ASSOCIATE, "CONDITION", "Filter the second input's rows.")
    where3: str | None = option(
        FILTERS, XMATCH + ASSOCIATE, "CONDITION", "Filter the third input's rows, and so on."
    )
    where4: str | None = option(FILTERS, XMATCH + ASSOCIATE, "CONDITION", "Filter the fourth input's rows.")
    where5: str | None = option(FILTERS, XMATCH + ASSOCIATE, "CONDITION", "Filter the fifth input's rows.")
    where6: str | None = option(FILTERS, XMATCH + ASSOCIATE, "CONDITION", "Filter the sixth input's rows.")
    where7: str | None = option(FILTERS, XMATCH, "CONDITION", "Filter the seventh input's rows.")
    where8: str | None = option(FILTERS, XMATCH, "CONDITION", "Filter the eighth input's rows.")
    where9: str | None = option(FILTERS, XMATCH, "CONDITION", "Filter the ninth input's rows.")

    rejects: str | None = option(
        READING, READ_FILES, "FILE", "Write malformed rows there and go on.", values.PATH
    )
    db: str | None = option(
        READING,
        OPERATIONS + INFO,
        "FOLDER",
        "The database of db:NAME inputs. Default: SKYJOIN_DB, or LSD_DB.",
        values.PATH,
        also=[
            option(
                Section.MAIN,
                _DATABASE_COMMANDS,
                "FOLDER",
                "The database. Default: SKYJOIN_DB, or LSD_DB.",
                values.PATH,
            )
        ],
    )
