"""Every option, declared once for the Python API, the command line and the mrjob jobs."""

import math
import operator
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple, Self

from joiner.indexes import INDEXES
from skyjoin.errors import UsageError, suggestion
from skyjoin.io.contract import ReadOptions

XMATCH, JOIN, GROUP, DENSITY = ("xmatch",), ("join",), ("group",), ("density",)
_MATCHES = XMATCH + JOIN
_SKY = XMATCH + GROUP
_PLANE = JOIN + GROUP + DENSITY
_TABLES = _MATCHES + GROUP
_ALL = _TABLES + DENSITY
IMPORT, LINK, OBJECTS, FOOTPRINT, QUERY = ("import",), ("link",), ("objects",), ("footprint",), ("query",)
_FILES = _ALL + IMPORT
_RUNS = _FILES + LINK + OBJECTS + FOOTPRINT + QUERY


class Option(NamedTuple):
    commands: tuple[str, ...]
    metavar: str
    """Empty for a flag."""
    help: str
    convert: Callable[[Any], Any]
    """Checks a value from either Python or the command line, and raises ValueError with what it must be."""


def _text(value: Any) -> str:
    if hasattr(value, "unit") and hasattr(value, "value"):  # An astropy quantity.
        return f"{float(value.value)!r}{value.unit}"
    if hasattr(value, "jyear"):  # An astropy time.
        return repr(float(value.jyear))
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def _name(value: Any) -> str:
    return str(value).lower().replace("_", "-")


def _flag(value: Any) -> bool:
    if value not in (True, False):
        raise ValueError("True or False")
    return bool(value)


def _count(value: Any) -> int:
    if not re.fullmatch(r"0*[1-9][0-9]{0,14}", str(value).strip()):
        raise ValueError("a whole number from 1")
    return operator.index(int(value))


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return math.nan


def plain_size(value: Any) -> float:
    if not 0 <= _number(value) < math.inf:
        raise ValueError("a number from 0, with no unit")
    return float(value)


def _bytes(value: Any) -> int:
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) ?(?:([kmgt])(i?))?b?", str(value).strip().lower())
    if not match:
        raise ValueError("a size such as 800MB or 4GB")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " "))


def _items(value: Any) -> tuple[str, ...]:
    if isinstance(value, str):
        return tuple(item.strip().strip("`") for item in re.split(r",(?=[^`]*(?:`[^`]*`[^`]*)*$)", value))
    return tuple(map(str, value))


def _values(value: Any) -> tuple[str, ...]:
    return _items(str(value) if isinstance(value, int | float) else value)


def _suffixes(value: Any) -> tuple[str, ...]:
    if len(_items(value)) != 2:
        raise ValueError("two suffixes, such as _1,_2")
    return _items(value)


def _extent(value: Any) -> tuple[float, ...]:
    edges = tuple(map(_number, _items(value)))
    if len(edges) != 4 or not all(-math.inf < edges[n] < edges[n + 2] < math.inf for n in (0, 1)):
        raise ValueError("X0,Y0,X1,Y1 with X0 < X1 and Y0 < Y1")
    return edges


def _size(value: Any) -> tuple[int, ...]:
    if len(_items(value)) != 2:
        raise ValueError("two whole numbers, NX,NY")
    return tuple(map(_count, _items(value)))


def _option(
    commands: tuple[str, ...], metavar: str, help: str, convert: Any = _text, default: Any = None
) -> Any:
    return field(default=default, metadata={"option": Option(commands, metavar, help, convert)})


def _choice(commands: tuple[str, ...], choices: Sequence[str], help: str, has_default: bool = True) -> Any:
    def convert(value: Any) -> str:
        if (choice := _name(value)) not in choices:
            raise ValueError(f"one of {', '.join(choices)}")
        return choice

    help += f" Default: {choices[0]}." * has_default
    return _option(commands, "|".join(choices), help, convert, choices[0] if has_default else None)


@dataclass(frozen=True)
class InputSettings:
    """The options of one input. With two inputs, each applies to both unless 1 or 2 is appended."""

    ra: str | None = _option(
        _SKY + IMPORT, "COLUMN", "Right ascension or longitude, by name or number from 1, or H,M,S as three."
    )
    dec: str | None = _option(
        _SKY + IMPORT, "COLUMN", "Declination or latitude, or [SIGN,]D,M,S as several columns."
    )
    position: str | None = _option(_SKY + IMPORT, "COLUMN", "RA and then Dec in one column.")
    geom: str | None = _option(
        _FILES, "COLUMN", "Shapes, as WKT, EWKT or WKB. On the sky they must be points."
    )
    x: str | None = _option(_PLANE, "COLUMN", "The x of points given as two columns.")
    y: str | None = _option(_PLANE, "COLUMN", "Their y.")
    frame: str | None = _choice(
        _SKY + IMPORT, ("icrs", "galactic", "fk4", "fk5", "ecliptic"), "The frame of the positions.", False
    )
    ra_unit: str | None = _option(_SKY + IMPORT, "UNIT", "deg, hour or rad, where the file declares no unit.")
    err: str | None = _option(XMATCH, "ERROR", "Position error: 0.1arcsec, COLUMN or COLUMN:UNIT.")
    pmra: str | None = _option(
        XMATCH, "COLUMN[:UNIT]", "Proper motion in RA, times cos Dec. Default unit: mas/yr."
    )
    pmdec: str | None = _option(XMATCH, "COLUMN[:UNIT]", "Proper motion in Dec.")
    epoch: str | None = _option(
        XMATCH, "EPOCH", "A Julian year or ISO date. The moving side's may be a column."
    )
    header: bool | None = _option(_FILES, "", "Whether text starts with column names.", _flag)
    delimiter: str | None = _option(
        _FILES, "CHARACTER", "What parts the fields of text: a character, tab or space."
    )
    decimal: str | None = _choice(_FILES, (".", ","), "The decimal mark of text.", False)
    encoding: str | None = _option(_FILES, "NAME", "The encoding of text. Default: UTF-8.")
    input_format: str | None = _option(
        _FILES, "FORMAT", "The format, where the file's name does not tell it."
    )
    table: str | None = _option(
        _FILES, "NAME|NUMBER|all", "Which of a file's tables to read. Default: the first with a position."
    )
    null: tuple[str, ...] | None = _option(
        _FILES, "VALUE[,VALUE]", "What stands for a missing value, such as -999.", _values
    )

    def read_options(self) -> ReadOptions:
        named = tuple(filter(None, (self.ra, self.dec, self.position, self.geom, self.x, self.y)))
        shared = {option.name: getattr(self, option.name) for option in fields(ReadOptions) if option.compare}
        return ReadOptions(**shared, position_columns=named)


@dataclass(frozen=True)
class Settings:
    command: str
    inputs: tuple[InputSettings, InputSettings] = (InputSettings(), InputSettings())

    radius: str | None = _option(
        _SKY + DENSITY + LINK + OBJECTS,
        "SIZE",
        "On the sky 1arcsec, 2arcmin, 0.5deg, 300mas or 500m. In density, a plain number.",
    )
    sigma: float | None = _option(XMATCH, "N", "Match within N combined errors. Default: 3.", plain_size)
    predicate: str | None = _option(JOIN, "NAME", "How left must relate to right. Default: st_intersects.")
    distance: float | None = _option(
        JOIN + GROUP, "D", "The greatest distance, in coordinate units.", plain_size
    )
    make_valid: bool = _option(JOIN + GROUP, "", "Repair invalid shapes first.", _flag, False)
    find: str = _choice(
        _MATCHES + LINK, ("all", "nearest", "nearest-right", "one-to-one"), "Which pairs to keep."
    )
    neighbors: int | None = _option(
        _MATCHES + LINK, "K", "Keep up to K nearest, and add a rank column.", _count
    )
    how: str = _choice(
        _MATCHES,
        ("inner", "left", "right", "outer", "left-only", "right-only"),
        "Which unmatched rows to keep.",
    )
    keep: str = _choice(GROUP, ("all", "first"), "Which rows of each group to write.")
    extent: tuple[float, ...] | None = _option(DENSITY, "X0,Y0,X1,Y1", "The outer edges of the map.", _extent)
    size: tuple[int, ...] | None = _option(DENSITY, "NX,NY", "The map's size in pixels.", _size)

    where1: str | None = _option(_MATCHES, "CONDITION", "Filter the left rows before matching.")
    where2: str | None = _option(_MATCHES, "CONDITION", "Filter the right rows before matching.")
    where: str | None = _option(
        _ALL, "CONDITION", "Filter the result, by output names. In density, the points."
    )
    columns: tuple[str, ...] | None = _option(_TABLES, "A,B,...", "The output columns to write.", _items)
    suffixes: tuple[str, ...] = _option(
        _MATCHES, "A,B", "Added to each side's names. Default: _1,_2.", _suffixes, ("_1", "_2")
    )
    ordered: bool = _option(_TABLES, "", "Write rows in left file order.", _flag, False)
    output: str | None = _option(
        _ALL + FOOTPRINT + QUERY, "PATH", "Where to write, in the format of its extension."
    )
    format: str | None = _option(
        _TABLES + QUERY, "FORMAT", "tsv, csv, parquet, geoparquet, fits, ecsv or votable."
    )
    rejects: str | None = _option(_FILES, "FILE", "Write malformed rows there and go on.")
    plot: str | None = _option(_MATCHES, "FILE.png", "Draw separations, offsets and where rows matched.")

    db: str | None = _option(
        (*_RUNS, "tables", "drop"), "FOLDER", "The database. Default: SKYJOIN_DB, or LSD_DB."
    )
    append: bool = _option(IMPORT + QUERY, "", "Add to the table if it exists.", _flag, False)
    replace: bool = _option(IMPORT + QUERY + OBJECTS, "", "Replace the table if it exists.", _flag, False)
    time: str | None = _option(IMPORT, "COLUMN", "The time of each detection, such as its MJD.")
    margin: str | None = _option(IMPORT, "SIZE", "How far each cell's margin reaches. Default: 30arcsec.")
    no_position: bool = _option(IMPORT, "", "Store no positions, whatever the columns' names.", _flag, False)
    on: str | None = _option(LINK, "KEY[=KEY]", "Link by this column, or by one of each table.")
    resolution: float | None = _option(
        FOOTPRINT, "ARCMIN", "The widest a pixel may be. Default: 10.", plain_size
    )

    runner: str = _option(_ALL + QUERY, "NAME", "What runs the stages. Default: embedded.", _name, "embedded")
    workers: int | None = _option(_RUNS, "N", "How many processes. Default: one for each core.", _count)
    memory: int | None = _option(
        _RUNS, "SIZE", "Bounds the whole run, or each cluster task. Default: 1GB.", _bytes
    )
    work_dir: str | None = _option(_RUNS, "FOLDER", "Keep finished tasks there, so that the run can resume.")
    tile_rows: int | None = _option(
        _TABLES + IMPORT + QUERY, "N", "The rows that a tile should hold. Forces tiling.", _count
    )
    index: str = _choice(_TABLES, tuple(INDEXES), "What proposes candidate pairs.")
    mrjob_args: tuple[str, ...] = ()

    @classmethod
    def of(cls, command: str, options: Mapping[str, Any]) -> Self:
        """Check options by their Python names. None stands for the default."""
        given = {name: value for name, value in options.items() if value is not None}
        mrjob_args = tuple(map(str, given.pop("mrjob_args", ())))
        known = dict(options_of(command))
        values = {name: _converted(name, value, known, command) for name, value in given.items()}
        inputs = []
        for digit in "12":
            names = [option.name for option in fields(InputSettings)]
            inputs.append(
                InputSettings(**{name: values.get(name + digit, values.get(name)) for name in names})
            )
        own = {option.name: values[option.name] for option in fields(cls) if option.name in values}
        return replace(cls(command, (inputs[0], inputs[1]), mrjob_args=mrjob_args), **own)


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def options_of(command: str) -> Iterator[tuple[str, Option]]:
    """A command's options by their Python names, those for one side included."""
    for owner, digits in ((Settings, [""]), (InputSettings, ["", "1", "2"] if command in _MATCHES else [""])):
        for declared in fields(owner):
            option = declared.metadata.get("option")
            if option and command in option.commands:
                yield from ((declared.name + digit, option) for digit in digits)


def _converted(name: str, value: Any, known: Mapping[str, Option], command: str) -> Any:
    if name not in known:
        raise UsageError(f"{command} has no option {name!r}.{suggestion(name, known)}")
    try:
        return known[name].convert(value)
    except TypeError:
        raise UsageError(f"{flag_of(name)} takes {known[name].metavar}, and not {value!r:.80}.") from None
    except ValueError as error:
        raise UsageError(f"{flag_of(name)} {value!r} must be {error}.") from None
