"""The commands that change or list a database. Each gives a few lines that say what it did."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager

from skyjoin import angles
from skyjoin.driver import Session
from skyjoin.errors import UsageError
from skyjoin.geometry.sky import bodies
from skyjoin.io.columns.tags import UNIT, tag
from skyjoin.settings import Settings, flag_of
from skyjoin.store import columns, importing
from skyjoin.store.layout import commits, snapshots
from skyjoin.store.layout.commits import Commit
from skyjoin.store.layout.manifest import Link, Table
from skyjoin.store.layout.snapshots import Snapshot
from skyjoin.store.linking import conditions, links, objects, updates
from skyjoin.wording import count_of
from tiler.healpix import PIXEL_COUNT

_USUAL_RADIUS_DEG = 1 / 3600


def _writing(session: Session) -> AbstractContextManager[Commit]:
    return commits.begun(snapshots.root_of(session.settings.db), session.settings.command == "import")


def import_table(session: Session, table: str, files: Sequence[object]) -> list[str]:
    with _writing(session) as commit:
        imported, counts = importing.import_into(commit, session, table, files)
    asides = {"left_unplaced": "without position", "left_rejected": "rejected"}
    found = [f"{counts[name]:,} {phrase}" for name, phrase in asides.items() if counts.get(name)]
    if unplaced := counts.get("left_unplaced"):
        session.warnings.append(f"{table}: {count_of(unplaced, 'row')} without position")
    return [
        ", ".join([f"{count_of(counts.get('left_rows', 0), 'row')} read", *found]),
        heading(imported),
        *commit.notes,
    ]


def link(session: Session, left: str, right: str) -> list[str]:
    """A link takes the place of any that the two tables had."""
    settings = session.settings
    criterion = links.criterion_options(settings)
    is_by_position = settings.radius is not None or links.needs_no_radius(settings)
    is_by_key = bool(settings.on) and not is_by_position
    if settings.match_if is not None and not is_by_position:
        raise UsageError("--match-if needs --radius, to bound the pairs that it is tried on.")
    if is_by_key:
        _refuse_options_of_positions(settings, list(criterion))
    find = settings.find or ("all" if is_by_key else "nearest")
    if left == right:
        raise UsageError(
            f"A link joins two tables. In a query, write {left}, {left}(matchedto={left}) AS other."
        )
    if settings.neighbors and not find.startswith("nearest"):
        raise UsageError("--neighbors needs --radius, with --find nearest or nearest-right.")
    if settings.ties == "all" and not find.startswith("nearest"):
        raise UsageError("--ties all needs --radius, with --find nearest or nearest-right.")
    new = Link("key", (left, right))
    if not is_by_key:
        usual_deg = 180.0 if links.needs_no_radius(settings) else _USUAL_RADIUS_DEG
        radius_deg = _radius_deg(settings) if settings.radius and "radius" not in criterion else usual_deg
        new = Link("position", (left, right), radius_deg, find, settings.neighbors, ties=settings.ties)
        new = new.but(finds_motions=not settings.no_motion)
        new = new.but(kind="criterion", criterion=criterion) if criterion else new
    with _writing(session) as commit:
        if is_by_key:
            new = conditions.with_key_columns(commit, new, settings)
        else:
            new = _with_checked_sizes(commit, new, settings)
            new = conditions.with_conditions(commit, new, settings)
        links.check(commit, new)
        old = commit.manifest.link_between(left, right)
        if old and old.kind == "objects":
            raise UsageError(
                f"{old.tables[0]} holds the objects of {old.tables[1]}, and is linked to it already."
            )
        replaced = [f"It replaces {_link_line(commit, old)}"] if old else []
        new = links.update(commit, session, new, [None, None])
        commit.manifest.links = [*(kept for kept in commit.manifest.links if kept is not old), new]
        session.warnings.extend(links.unused_motions(commit, new))
        return [_link_line(commit, new), *_motion_lines(commit, new), *replaced]


def _refuse_options_of_positions(settings: Settings, criterion: Sequence[str]) -> None:
    """`criterion` names the options that say how positions are compared."""
    if settings.no_motion or criterion:
        option = "--no-motion" if settings.no_motion else flag_of(criterion[0])
        raise UsageError(
            f"{option} is for a link by position, and --on with no radius links by key. "
            "Leave it out, or give --radius."
        )
    if settings.find not in (None, "all"):
        raise UsageError(
            f"--find {settings.find} ranks by separation, and --on with no radius links all the rows with "
            "equal keys. Leave out --find, or give --radius: 180deg reaches everywhere."
        )


def make_objects(session: Session, name: str, detections: str) -> list[str]:
    settings = session.settings
    at_redshifts = objects.redshift_options(settings)
    radius_deg = 180.0 if at_redshifts else _radius_deg(settings)
    new = Link("objects", (name, detections), radius_deg, criterion=at_redshifts)
    with _writing(session) as commit:
        if name in commit.manifest.tables and not settings.replace:
            raise UsageError(f"The table {name} exists. Give --replace.")
        commit.check_target(name, False, True)
        source: str | None = detections
        while source:
            if source == name:
                raise UsageError(f"{name} cannot be replaced by objects that are made from it.")
            source = updates.detections_of(commit.manifest, source)
        if not commit.table(detections).position:
            raise UsageError(f"{detections} has no positions to group by.")
        new = conditions.with_conditions(commit, _with_checked_sizes(commit, new, settings), settings)
        old = commit.manifest.link_between(name, detections)
        commit.manifest.links = [kept for kept in commit.manifest.links if kept is not old]
        new, _ = objects.update(commit, session, new, None)
        updates.follow(commit, session, name, None, made_by=new)
        return [heading(commit.table(name)), _link_line(commit, new), *commit.notes]


def drop(session: Session, name: str) -> list[str]:
    """Objects that were made from the table stay, as a table of their own."""
    with _writing(session) as commit:
        lost = [link for link in commit.manifest.links if name in link.tables]
        lines = [heading(commit.table(name)), *(_link_line(commit, link) for link in lost)]
        commit.manifest.links = [link for link in commit.manifest.links if link not in lost]
        del commit.manifest.tables[name]
    return [f"dropped {line}" for line in lines]


def _radius_deg(settings: Settings) -> float:
    if settings.radius is None:
        raise UsageError("Give --radius, such as --radius 1arcsec.")
    return angles.parse_angle(settings.radius, "--radius").degrees


def _with_checked_sizes(commit: Commit, link: Link, settings: Settings) -> Link:
    """Only the tables can tell whether a size may be a length, and how many degrees that is."""
    names = link.tables[1:] if link.kind == "objects" else link.tables
    sources = [commit.source(commit.table(name)) for name in names]
    sites = [site for source in sources for site in columns.sites_of(source)]
    bodies.check_sizes(settings, sites, [source.schema.names for source in sources], "12")
    if settings.radius is None or "radius" in link.criterion:
        return link
    return link.but(radius_deg=bodies.size_deg(settings.radius, "--radius", sites))


def listing(settings: Settings, names: Sequence[str]) -> Iterator[str]:
    with snapshots.opened(snapshots.root_of(settings.db)) as snapshot:
        for table in [snapshot.table(name) for name in names or sorted(snapshot.manifest.tables)]:
            yield heading(table)
            width = max((len(field.name) for field in table.columns), default=0)
            for field in table.columns:
                kind = str(field.type).replace("large_", "")
                yield f"  {field.name:{width}}  {kind}  {tag(field, UNIT) or ''}".rstrip()
        for one in snapshot.manifest.links:
            if not names or {*names} & {*one.tables}:
                yield _link_line(snapshot, one)
                yield from _motion_lines(snapshot, one)


def heading(table: Table) -> str:
    facts = [count_of(table.rows, "row"), "no positions"]
    if table.position:
        unplaced = [leaf.rows for leaf in table.leaves if leaf.keys[0] >= PIXEL_COUNT]
        cells = len(table.leaves) - len(unplaced)
        facts[0] += f" in {count_of(cells, 'cell')}"
        if unplaced:
            facts[0] += f", {sum(unplaced):,} without position"
        facts[1:] = [f"position {', '.join(table.position)}", f"margin {table.margin_deg * 3600:g} arcsec"]
    if table.time:
        facts.append(f"time {table.time}")
    return f"{table.name}: {'; '.join(facts)}"


def _motion_lines(snapshot: Snapshot, link: Link) -> list[str]:
    applied = [f"{name}{motion}" for name, motion in links.motions_of(snapshot, link)]
    return [f"  {line}" for line in (*applied, *links.unused_motions(snapshot, link))]


def _link_line(snapshot: Snapshot, link: Link) -> str:
    within = f"within {link.radius_deg * 3600:g} arcsec"
    options = "".join(
        f" {flag_of(name)} {','.join(value) if isinstance(value, tuple) else value}"
        for name, value in link.criterion.items()
    )
    chosen = f"{link.neighbors} {link.find}" if link.neighbors else link.find
    how = {
        "key": f"on {', '.join(' = '.join(key) for key in link.all_key_columns)}",
        "objects": "objects and their detections" + (options or f" {within}"),
        "position": f"{chosen} {within}",
        "criterion": f"{chosen}{options}" if link.radius_deg == 180 else f"{chosen} {within}{options}",
    }
    pairs = count_of(snapshot.pairs(link, 0).rows, "pair")
    ties = " --ties all" if link.ties == "all" else ""
    return f"link {' - '.join(link.tables)}: {how[link.kind]}{ties}{conditions.in_words(link)}; {pairs}"


BY_NAME: dict[str, Callable[..., list[str]]] = {
    "import": import_table,
    "link": link,
    "objects": make_objects,
    "drop": drop,
}
"""Each takes a session and its command's arguments."""
