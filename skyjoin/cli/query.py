"""The command that queries stored tables."""

from typing import Any

import click

from skyjoin.cli.joins import run_or_explain
from skyjoin.cli.options import PassingCommand, click_options, explain_option, quiet_option
from skyjoin.settings import Settings

_HELP = """Select rows from stored tables.

QUERY is [SELECT] COLUMNS FROM TABLES [WHERE CONDITION] [GROUP BY KEYS] [ORDER BY KEYS] [LIMIT N]
[INTO TABLE]."""
_BOUNDS_HELP = (
    "rectangle(LON0, LAT0, LON1, LAT1), cone(LON, LAT, RADIUS) or polygon([(LON, LAT), ...]) in degrees, "
    "intervalset((FIRST, LAST), ...), or a list of those or of (space, time) pairs."
)


def _run(query: str, bounds: tuple[str, ...], explain: bool, quiet: bool, **options: Any) -> None:
    # Imported here, so that the list of commands comes quickly.
    from skyjoin.query.planning import Request

    request = Request(query, bounds=", ".join(bounds) or None)
    run_or_explain(Settings.of("query", options), [request], explain, quiet)


def command(name: str) -> click.Command:
    bounds = click.Option(["--bounds"], metavar="BOUNDS", multiple=True, help=_BOUNDS_HELP)
    params = [click.Argument(["query"]), bounds, *click_options(name), explain_option(), quiet_option()]
    return PassingCommand(name, callback=_run, params=params, help=_HELP)
