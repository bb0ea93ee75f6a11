"""The cards of a result's header that are about the whole table: its frame, keywords and history."""

import datetime
import re
from collections.abc import Iterator, Mapping

import pyarrow as pa

from skyjoin.io.columns import celestial_frames, keywords
from skyjoin.io.columns.keywords import Value

Card = tuple[str, Value]

_SYSTEMS = {"fk4": "FK4", "fk4noeterms": "FK4-NO-E", "fk5": "FK5", celestial_frames.ECLIPTIC: "FK5"}
_CARD_CHARACTERS = 80
_HISTORY_LINE = re.compile(r".{0,71}[^ ]| {72}")
"""A card's spaces at the end are lost, so a line ends before them."""
_OF_TEXT = re.compile(r"EXTNAME|ORIGIN|AUTHOR|REFERENC|TELESCOP|INSTRUME|OBSERVER|OBJECT|TIMESYS|RADEC?SYS")
_OF_NUMBERS = re.compile(r"EQUINOX|EPOCH|MJD.*|RESTFRE?Q|RESTWAV|OBSGEO-[XYZ]|LONPOLE|LATPOLE")
_OF_INTEGERS = ("EXTVER", "EXTLEVEL")
_DATE = re.compile(r"\d{4}-\d\d-\d\d(T\d\d:\d\d:\d\d(\.\d+)?)?")


def of_table(schema: pa.Schema) -> list[Card]:
    of_frames = _frame_cards(schema)
    kept = {name.upper(): value for name, value in keywords.keywords_in(schema).items()}
    if of_frames:
        kept = {name: value for name, value in kept.items() if name not in keywords.OF_FRAME}
    return [*of_frames, *_keyword_cards(kept), *of_record(keywords.record_in(schema))]


def of_record(record: Mapping[str, str]) -> list[Card]:
    """The version, and the command as `HISTORY` lines that give it exactly when put end to end."""
    if not record:
        return []
    command = record[keywords.COMMAND].encode("ascii", "backslashreplace").decode()
    lines = _HISTORY_LINE.findall(command)
    return [("CREATOR", record[keywords.CREATOR]), *(("HISTORY", line) for line in lines)]


def _frame_cards(schema: pa.Schema) -> list[Card]:
    """The frame of the first position is the table's. Where they differ, each column also has its own."""
    frames = {
        name: frame
        for name, frame in celestial_frames.of_positions(schema).items()
        if frame is None or frame.split()[0] in _SYSTEMS
    }
    if not any(frames.values()):
        return []
    cards = list(_declaring(next(iter(frames.values())), "RADESYS", "EQUINOX"))
    if len(set(frames.values())) > 1:
        for name, frame in frames.items():
            number = schema.get_field_index(name) + 1
            cards += _declaring(frame, f"RADE{number}", f"EQUI{number}")
    return cards


def _declaring(frame: str | None, system_keyword: str, equinox_keyword: str) -> Iterator[Card]:
    if frame is None:
        yield system_keyword, "ICRS"
        return
    name, *times = frame.split()
    yield system_keyword, _SYSTEMS[name]
    if times:
        yield equinox_keyword, float(times[0].lstrip("BJ"))


def _keyword_cards(kept: Mapping[str, Value]) -> Iterator[Card]:
    """Those that the standard allows. A long name takes the `HIERARCH` convention, if it fits on one card."""
    for name, value in kept.items():
        if not _is_allowed(name, value):
            continue
        if re.fullmatch(r"[A-Z0-9_-]{1,8}", name):
            yield name, value
        elif re.fullmatch(r"[A-Z][A-Z0-9_ -]*[A-Z]", name):
            spelled = repr(value).replace("'", "''")
            if len(f"HIERARCH {name} = {spelled:8}") <= _CARD_CHARACTERS:
                yield f"HIERARCH {name}", value


def _is_allowed(name: str, value: Value) -> bool:
    """Whether the value has the type that the standard reserves the keyword for."""
    if name.startswith("DATE"):
        return isinstance(value, str) and _is_date(value)
    if name in _OF_INTEGERS:
        return type(value) is int
    if _OF_NUMBERS.fullmatch(name):
        return type(value) in (int, float)
    if isinstance(value, str):
        return value.isascii() and value.isprintable()
    return not _OF_TEXT.fullmatch(name)


def _is_date(text: str) -> bool:
    try:
        datetime.datetime.fromisoformat(text)
    except ValueError:
        return False
    return _DATE.fullmatch(text) is not None
