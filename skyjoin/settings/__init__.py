"""Every option, declared once for the Python API, the command line and the mrjob jobs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple, Self

from joiner.indexes import INDEXES
from skyjoin.errors import UsageError, suggestion
from skyjoin.io.contract import ReadOptions
from skyjoin.io.registry import OUTPUT_FORMATS
from skyjoin.settings import lengths, values

XMATCH, JOIN, GROUP, DENSITY = ("xmatch",), ("join",), ("group",), ("density",)
ASSOCIATE, SELECT = ("associate",), ("select",)
_MATCHES = XMATCH + JOIN
_SKY = XMATCH + GROUP + ASSOCIATE
_PLANE = JOIN + GROUP + DENSITY
_TILED = _MATCHES + GROUP + ASSOCIATE
_TABLES = _TILED + SELECT
_ALL = _TABLES + DENSITY
IMPORT, LINK, OBJECTS, FOOTPRINT, QUERY = ("import",), ("link",), ("objects",), ("footprint",), ("query",)
_FILES = _ALL + IMPORT
_LOCATED = _SKY + SELECT + IMPORT
_RUNS = _FILES + LINK + OBJECTS + FOOTPRINT + QUERY
_CRITERIA = XMATCH + LINK
_MOVING = _CRITERIA + ASSOCIATE
DIGITS = "123456"
"""What the options of each input end in."""
_DIGITS_OF = dict.fromkeys(_MATCHES + LINK, DIGITS[:2]) | dict.fromkeys(ASSOCIATE, DIGITS)
ERRORS = ("err", "err_ellipse", "err_radec")


class Option(NamedTuple):
    commands: tuple[str, ...]
    metavar: str
    """Empty for a flag."""
    help: str
    convert: Callable[[Any], Any]
    """Checks a value from either Python or the command line, and raises ValueError with what it must be."""


def _option(
    commands: tuple[str, ...], metavar: str, help: str, convert: Any = values.text, default: Any = None
) -> Any:
    return field(default=default, metadata={"option": Option(commands, metavar, help, convert)})


def _choice(commands: tuple[str, ...], choices: Sequence[str], help: str, has_default: bool = True) -> Any:
    def convert(value: Any) -> str:
        if (choice := values.name(value)) not in choices:
            raise ValueError(f"one of {', '.join(choices)}")
        return choice

    help += f" Default: {choices[0]}." * has_default
    return _option(commands, "|".join(choices), help, convert, choices[0] if has_default else None)


@dataclass(frozen=True)
class InputSettings:
    """The options of one input. Each applies to all the inputs, unless the number of one is appended."""

    ra: str | None = _option(
        _LOCATED, "COLUMN", "Right ascension, by name or number from 1, or H,M,S as three."
    )
    dec: str | None = _option(_LOCATED, "COLUMN", "Declination, or [SIGN,]D,M,S as several columns.")
    lon: str | None = _option(_LOCATED, "COLUMN", "Longitude on the Earth, in place of --ra.")
    lat: str | None = _option(_LOCATED, "COLUMN", "Latitude on the Earth, in place of --dec.")
    position: str | None = _option(_LOCATED, "COLUMN", "RA and then Dec in one column.")
    geom: str | None = _option(_FILES, "COLUMN", "Shapes, as WKT, EWKT or WKB.")
    edges: str | None = _choice(
        _MATCHES + GROUP,
        ("planar", "spherical"),
        "Whether edges are straight in longitude and latitude, or great circles. Default: as the file says.",
        False,
    )
    x: str | None = _option(_PLANE + SELECT, "COLUMN", "The x of points given as two columns.")
    y: str | None = _option(_PLANE + SELECT, "COLUMN", "Their y.")
    crs: str | None = _option(
        _PLANE + SELECT, "SYSTEM", "The coordinate system, such as EPSG:4326.", values.system
    )
    in_: object = _option(
        _SKY + SELECT,
        "REGION",
        "Keep the rows in a MOC, in DS9 regions or in bounds such as 'cone(10, 41, 2)'.",
        values.region,
    )
    frame: str | None = _choice(
        _LOCATED, ("icrs", "galactic", "fk4", "fk5", "ecliptic"), "The frame of the positions.", False
    )
    ra_unit: str | None = _option(_LOCATED, "UNIT", "deg, hour or rad, where the file declares no unit.")
    err: str | None = _option(
        _CRITERIA + ASSOCIATE, "ERROR", "Position error: 0.1arcsec, COLUMN or COLUMN:UNIT."
    )
    err_ellipse: tuple[str, ...] | None = _option(
        _CRITERIA + ASSOCIATE, "A,B,PA", "An error ellipse's semi-axes and position angle.", values.some(3, 3)
    )
    err_radec: tuple[str, ...] | None = _option(
        _CRITERIA + ASSOCIATE,
        "RA,DEC[,CORR]",
        "The errors in RA times cos Dec and in Dec, and their correlation.",
        values.some(2, 3),
    )
    semiaxes: tuple[str, ...] | None = _option(
        _CRITERIA, "A[,B,PA]", "Match within one side's extended sources.", values.some(1, 3)
    )
    pmra: str | None = _option(
        _MOVING, "COLUMN[:UNIT]", "Proper motion in RA, times cos Dec. Default unit: mas/yr."
    )
    pmdec: str | None = _option(_MOVING, "COLUMN[:UNIT]", "Proper motion in Dec.")
    epoch: str | None = _option(_MOVING, "EPOCH", "A Julian year, an ISO date, or COLUMN[:mjd|:jd].")
    shift: str | None = _option(
        _CRITERIA, "ANGLE", "Move a side north, to count chance matches. With no number, the left."
    )
    area: float | None = _option(
        ASSOCIATE, "DEG2", "The area that a catalog covers. Default: local densities.", values.square_degrees
    )
    prior: tuple[str, ...] | None = _option(
        ASSOCIATE,
        "COLUMN[,COLUMN]",
        "Learn which values counterparts have, and weigh by that.",
        values.some(1, 8),
    )
    header: bool | None = _option(_FILES, "", "Whether text starts with column names.", values.flag)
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
        _FILES, "VALUE[,VALUE]", "What stands for a missing value, such as -999.", values.fills
    )

    def position_options(self) -> dict[str, str]:
        names = ("ra", "dec", "lon", "lat", "position", "geom", "frame", "ra_unit")
        return {name: value for name in names if (value := getattr(self, name))}

    def read_options(self) -> ReadOptions:
        named = tuple(
            filter(None, (self.ra, self.dec, self.lon, self.lat, self.position, self.geom, self.x, self.y))
        )
        shared = {option.name: getattr(self, option.name) for option in fields(ReadOptions) if option.compare}
        return ReadOptions(**shared, position_columns=named)


@dataclass(frozen=True)
class Settings:
    command: str
    inputs: tuple[InputSettings, ...] = (InputSettings(), InputSettings())

    radius: str | None = _option(
        _SKY + DENSITY + LINK + OBJECTS,
        "SIZE",
        "On the sky 1arcsec, 2arcmin, 0.5deg, 300mas or 500m. In density, a number or a length.",
    )
    sigma: float | None = _option(
        _CRITERIA, "N", "Match within N combined errors. Default: 3.", values.plain_size
    )
    no_motion: bool = _option(
        _MOVING, "", "Match the positions as they are, without their proper motions.", values.flag, False
    )
    predicate: str | None = _option(
        _MATCHES, "NAME", "How left shapes must relate to right. Default: intersects."
    )
    distance: str | None = _option(
        JOIN + GROUP,
        "D",
        "The greatest distance: 500m, 2km, or a plain number in the coordinates' own unit.",
        lengths.checked,
    )
    planar: bool = _option(
        _PLANE, "", "Take longitudes and latitudes as plain numbers, and not as places.", values.flag, False
    )
    make_valid: bool = _option(
        JOIN + GROUP, "", "Repair invalid shapes (the default), or take them as malformed.", values.flag, True
    )
    to_crs: str | None = _option(
        _PLANE, "SYSTEM", "Compare in this system. Default: the projected side's.", values.system
    )
    measures: tuple[str, ...] = _option(
        JOIN, "NAME[,NAME]", f"Add columns: {', '.join(values.MEASURES)}.", values.measures, ()
    )
    by: str | None = _choice(JOIN, values.MEASURES[:3], "Let --find rank by this, largest first.", False)
    find: str = _choice(_MATCHES, ("all", "nearest", "nearest-right", "one-to-one"), "Which pairs to keep.")
    neighbors: int | None = _option(
        _MATCHES + LINK, "K", "Keep up to K nearest, and add a rank column.", values.count
    )
    how: str = _choice(
        _MATCHES,
        ("inner", "left", "right", "outer", "left-only", "right-only"),
        "Which unmatched rows to keep.",
    )
    completeness: tuple[float, ...] = _option(
        ASSOCIATE,
        "C[,C...]",
        "The share of primary rows that each other catalog has. Default: 0.9.",
        values.shares,
        (0.9,),
    )
    min_probability: float = _option(
        ASSOCIATE, "P", "Keep the candidates whose p_i is at least P.", values.probability, 0.0
    )
    control: str | None = _option(
        ASSOCIATE, "ANGLE", "Also run the primary shifted north, and give the p_any cuts for false matches."
    )
    keep: str = _choice(GROUP, ("all", "first"), "Which rows of each group to write.")
    extent: tuple[float, ...] | None = _option(
        DENSITY, "X0,Y0,X1,Y1", "The outer edges of the map.", values.extent
    )
    size: tuple[int, ...] | None = _option(DENSITY, "NX,NY", "The map's size in pixels.", values.pixels)

    where1: str | None = _option(_MATCHES + ASSOCIATE, "CONDITION", "Filter the first input's rows.")
    where2: str | None = _option(_MATCHES + ASSOCIATE, "CONDITION", "Filter the second's.")
    where3: str | None = _option(ASSOCIATE, "CONDITION", "Filter the third's.")
    where4: str | None = _option(ASSOCIATE, "CONDITION", "Filter the fourth's.")
    where5: str | None = _option(ASSOCIATE, "CONDITION", "Filter the fifth's.")
    where6: str | None = _option(ASSOCIATE, "CONDITION", "Filter the sixth's.")
    where: str | None = _option(
        _ALL, "CONDITION", "Filter the result, by output names. In density, the points."
    )
    columns: tuple[str, ...] | None = _option(
        _TABLES, "A,B,...", "What to write: names, *, -NAME, or EXPRESSION as NAME.", values.pieces
    )
    aggregate: tuple[str, ...] | None = _option(
        _MATCHES + SELECT,
        "A,B,...",
        "Such as 'count() as n, mean(mag_2) as mag', for each left row or group.",
        values.pieces,
    )
    group_by: tuple[str, ...] | None = _option(
        _MATCHES + SELECT, "A,B,...", "The output columns whose values make a group.", values.pieces
    )
    suffixes: tuple[str, ...] = _option(
        _MATCHES, "A,B", "Added to each side's names. Default: _1,_2.", values.suffixes, ("_1", "_2")
    )
    ordered: bool = _option(_TABLES, "", "Write rows in left file order.", values.flag, False)
    order_by: tuple[str, ...] | None = _option(
        _TABLES, "A [desc],...", "Sort by these output columns or expressions.", values.pieces
    )
    limit: int | None = _option(_TABLES, "N", "Write at most N rows.", values.count_from_zero)
    output: str | None = _option(
        _ALL + FOOTPRINT + QUERY, "PATH", "Where to write, in the format of its extension."
    )
    format: str | None = _option(_TABLES + QUERY, "FORMAT", f"{', '.join(OUTPUT_FORMATS)}.")
    rejects: str | None = _option(_FILES, "FILE", "Write malformed rows there and go on.")
    plot: str | None = _option(_MATCHES, "FILE.png", "Draw separations, offsets and where rows matched.")

    db: str | None = _option(
        (*_RUNS, "tables", "drop"), "FOLDER", "The database. Default: SKYJOIN_DB, or LSD_DB."
    )
    append: bool = _option(IMPORT + QUERY, "", "Add to the table if it exists.", values.flag, False)
    replace: bool = _option(
        IMPORT + QUERY + OBJECTS, "", "Replace the table if it exists.", values.flag, False
    )
    time: str | None = _option(IMPORT, "COLUMN", "The time of each detection, such as its MJD.")
    margin: str | None = _option(IMPORT, "SIZE", "How far each cell's margin reaches. Default: 30arcsec.")
    no_position: bool = _option(
        IMPORT, "", "Store no positions, whatever the columns' names.", values.flag, False
    )
    on: str | None = _option(LINK, "KEY[=KEY]", "Link by this column, or by one of each table.")
    resolution: float | None = _option(
        FOOTPRINT, "ARCMIN", "The widest a pixel may be. Default: 10.", values.plain_size
    )

    runner: str = _option(
        _ALL + QUERY, "NAME", "What runs the stages. Default: embedded.", values.name, "embedded"
    )
    master: str | None = _option(
        _ALL + QUERY, "URL", "Spark's master, if no session is active. Default: local[*]."
    )
    workers: int | None = _option(_RUNS, "N", "How many processes. Default: one for each core.", values.count)
    memory: int | None = _option(
        _RUNS, "SIZE", "Bounds the whole run, or each cluster task. Default: 1GB.", values.size_bytes
    )
    work_dir: str | None = _option(_RUNS, "FOLDER", "Keep finished tasks there, so that the run can resume.")
    tile_rows: int | None = _option(
        _TILED + IMPORT + QUERY, "N", "The rows that a tile should hold. Forces tiling.", values.count
    )
    index: str = _choice(_TILED, tuple(INDEXES), "What proposes candidate pairs.")
    mrjob_args: tuple[str, ...] = ()
    with_index: bool = False
    """Python's `index=True`."""
    into: str | None = None
    numbered: tuple[str, ...] = field(default=(), compare=False)
    """The names of the options that were given for one input."""

    @classmethod
    def of(cls, command: str, options: Mapping[str, Any]) -> Self:
        """Check options by their Python names. None stands for the default."""
        given = {name + "_" * (name == "in"): value for name, value in options.items() if value is not None}
        mrjob_args = tuple(map(str, given.pop("mrjob_args", ())))
        known = dict(options_of(command))
        checked = {name: _converted(name, value, known, command) for name, value in given.items()}
        inputs = tuple(_of_input(checked, digit) for digit in _DIGITS_OF.get(command, DIGITS[:2]))
        own = {option.name: checked[option.name] for option in fields(cls) if option.name in checked}
        usual = {name: one.default for (owner, name), one in _INSTEAD.items() if owner == command}
        own = usual | own
        return cls(command, inputs, mrjob_args=mrjob_args, **own, numbered=_numbered(checked))


def _of_input(checked: Mapping[str, Any], digit: str) -> InputSettings:
    # A shift of both sides would change nothing, and a prior is about the primary's counterparts.
    unshared = ["prior" if digit == DIGITS[0] else "shift"]
    unshared += ERRORS if any(name + digit in checked for name in ERRORS) else ()
    names = [option.name for option in fields(InputSettings)]
    return InputSettings(
        **{
            name: checked.get(name.rstrip("_") + digit, None if name in unshared else checked.get(name))
            for name in names
        }
    )


def _numbered(checked: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(name for name in checked if name[-1] in DIGITS)


_INSTEAD = {
    ("associate", "find"): _choice(ASSOCIATE, ("all", "best"), "Which candidates to keep."),
    ("link", "find"): _choice(
        LINK,
        ("nearest", "all", "nearest-right", "one-to-one"),
        "Which pairs to keep. Default: nearest, or all with --on.",
        has_default=False,
    ),
    ("associate", "suffixes"): _option(
        ASSOCIATE, "A,B,...", "Added to each catalog's names. Default: _1,_2...", values.items, ()
    ),
    ("associate", "plot"): _option(ASSOCIATE, "FILE.png", "Draw p_any beside the control's, and the priors."),
}
"""Options that mean something else to one command."""


def flag_of(name: str) -> str:
    return "--" + name.rstrip("_").replace("_", "-")


def options_of(command: str) -> Iterator[tuple[str, Option]]:
    """A command's options by their Python names, those for one side included."""
    for owner, digits in ((Settings, [""]), (InputSettings, ["", *_DIGITS_OF.get(command, "")])):
        for declared in fields(owner):
            option = _INSTEAD.get((command, declared.name), declared).metadata.get("option")
            if option and command in option.commands:
                yield from ((declared.name.rstrip("_" * bool(digit)) + digit, option) for digit in digits)


def _converted(name: str, value: Any, known: Mapping[str, Option], command: str) -> Any:
    if name not in known:
        raise UsageError(f"{command} has no option {name!r}.{suggestion(name, known)}")
    try:
        return known[name].convert(value)
    except TypeError:
        raise UsageError(f"{flag_of(name)} takes {known[name].metavar}, and not {value!r:.80}.") from None
    except ValueError as error:
        raise UsageError(f"{flag_of(name)} {value!r} must be {error}.") from None
