"""The `--on` and `--match-if` of a link, or of an object table."""

import shlex
from typing import Any

from skyjoin.criteria import registry
from skyjoin.criteria.conditions.criterion import WithConditions
from skyjoin.criteria.conditions.rules import Rules, key_pairs
from skyjoin.criteria.contract import Search
from skyjoin.geometry.no_position import NoColumns
from skyjoin.io.sources.source import Source
from skyjoin.settings import Settings
from skyjoin.store.layout.manifest import Link
from skyjoin.store.layout.snapshots import Snapshot


def options_of(link: Link) -> dict[str, Any]:
    """By their Python names. A link with no condition has none."""
    given = {"on": link.on, "match_if": link.match_if}
    return {name: value for name, value in given.items() if value}


def compared_sources(snapshot: Snapshot, link: Link) -> list[Source]:
    """The left and right side of the link's match. For objects, both are the detections."""
    if link.kind == "objects":
        return [snapshot.source(snapshot.table(link.tables[1]))] * 2
    return [snapshot.source(snapshot.table(name)) for name in link.tables]


def rules_of(snapshot: Snapshot, link: Link) -> Rules | None:
    """What the link's conditions ask of the tables as they are now. It refuses what they cannot give."""
    if not options_of(link):
        return None
    sources = compared_sources(snapshot, link)
    options = {"radius": f"{link.radius_deg!r}deg", **link.match_options(), **options_of(link)}
    settings = Settings.of("xmatch", options)
    kind = registry.criterion_class(settings, on_sky=True, has_shapes=False)
    criterion = WithConditions.around(kind, settings, sources, "12", Search(), [NoColumns()])
    return criterion.with_types(sources).rules


def with_conditions(snapshot: Snapshot, link: Link, settings: Settings) -> Link:
    """The link with the conditions of a command. Its keys are recorded by their columns' own names."""
    link = link.but(on=settings.on or (), match_if=settings.match_if)
    rules = rules_of(snapshot, link)
    return link.but(on=rules.spelled_keys()) if rules else link


def with_key_columns(snapshot: Snapshot, link: Link, settings: Settings) -> Link:
    """A link by key alone, with the columns that `--on` names."""
    names = [name for table in link.tables for name in snapshot.table(table).schema.names]
    first, *more = ((left.strip("`"), right.strip("`")) for left, right in key_pairs(settings.on, names))
    return link.but(key_columns=first, more_key_columns=tuple(more))


def in_words(link: Link) -> str:
    """What follows a link's radius in a listing."""
    words = f" --on {shlex.quote(','.join(link.on))}" if link.on else ""
    return f"{words} --match-if {shlex.quote(link.match_if)}" if link.match_if else words
