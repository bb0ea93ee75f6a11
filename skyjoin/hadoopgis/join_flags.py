"""The flags that resque and skewresque share."""

import argparse
from typing import Any, NamedTuple

from joiner.plane import PREDICATE_NAMES, predicate_named
from skyjoin.angles import parse_placeless_angle
from skyjoin.errors import UsageError, excerpt, suggestion
from skyjoin.hadoopgis import command
from skyjoin.hadoopgis.matches import PlaneMatch, SkyMatch, TileMatch

_SKY_PREDICATE = "xmatch"


class SideFlags(NamedTuple):
    position_fields: list[int]
    printed_fields: list[int]
    """Empty for all of them."""


class Join(NamedTuple):
    match: TileMatch[Any]
    left: SideFlags
    right: SideFlags
    is_self_join: bool


def parser(name: str, description: str | None) -> argparse.ArgumentParser:
    flags = argparse.ArgumentParser(name, description=description)
    flags.add_argument("-p", "--predicate", required=True, help=", ".join([*PREDICATE_NAMES, _SKY_PREDICATE]))
    flags.add_argument(
        "-i", "--shpidx1", required=True, metavar="N", help="side 1's WKT field, from 1; for xmatch RA,DEC"
    )
    flags.add_argument("-j", "--shpidx2", metavar="N", help="the same for side 2; without it, a self-join")
    flags.add_argument(
        "-d", "--distance", help="for st_dwithin a number; for xmatch an angle such as 1arcsec"
    )
    flags.add_argument("-f", "--fields", default="", metavar="1,3:1,2", help="print only these fields")
    return flags


def join_of(options: argparse.Namespace) -> Join:
    match = _match(options.predicate, options.distance)
    left_printed, right_printed = _printed_fields(options.fields)
    left = SideFlags(_position_fields(options.shpidx1, "-i", match), left_printed)
    if options.shpidx2 is not None:
        return Join(
            match, left, SideFlags(_position_fields(options.shpidx2, "-j", match), right_printed), False
        )
    if right_printed and right_printed != left_printed:
        command.warn("in a self-join, the left list of -f serves both sides.")
    return Join(match, left, left, True)


def _match(text: str, distance: str | None) -> TileMatch[Any]:
    name = _SKY_PREDICATE if text.lower() == _SKY_PREDICATE else predicate_named(text)
    if name is None:
        known = [*PREDICATE_NAMES, _SKY_PREDICATE]
        raise UsageError(f"-p {excerpt(text)} is none of {', '.join(known)}.{suggestion(text, known)}")
    if name not in (_SKY_PREDICATE, "st_dwithin"):
        return PlaneMatch(name, 0.0)
    if distance is None:
        raise UsageError(f"-p {name} needs a distance: add -d.")
    if name == _SKY_PREDICATE:
        return SkyMatch(parse_placeless_angle(distance, "-d").degrees)
    return PlaneMatch(name, command.finite_number(distance, "-d", least=0))


def _position_fields(text: str, flag: str, match: TileMatch[Any]) -> list[int]:
    fields = _numbers(text, flag)
    count, wanted = (
        (2, "the fields of RA and Dec, such as 2,3") if isinstance(match, SkyMatch) else (1, "one field")
    )
    if len(fields) != count:
        raise UsageError(f"{flag} {excerpt(text)} must be {wanted}.")
    return fields


def _printed_fields(text: str) -> tuple[list[int], list[int]]:
    left, _, right = text.partition(":")
    return _numbers(left, "-f"), _numbers(right, "-f")


def _numbers(text: str, flag: str) -> list[int]:
    return [command.whole_number(part, flag) for part in text.split(",")] if text else []
