"""Bringing objects and links up to date with a table that has changed, in the same commit."""

from skyjoin.driver import Session
from skyjoin.errors import InputError, UsageError
from skyjoin.store.layout.commits import Commit
from skyjoin.store.layout.manifest import Link, Manifest
from skyjoin.store.linking import links, objects
from skyjoin.store.writes.writing import Cells


def detections_of(manifest: Manifest, name: str) -> str | None:
    """The table that this one is made from, if it holds objects."""
    made_by = (link for link in manifest.links if link.kind == "objects" and link.tables[0] == name)
    return next((link.tables[1] for link in made_by), None)


def follow(
    commit: Commit, session: Session, name: str, touched: Cells | None, made_by: Link | None = None
) -> None:
    """`touched` is None for a table that is new or replaced. Then it is `made_by` that link, or by none."""
    manifest, changed = commit.manifest, {name: touched}
    if touched is None:
        if (source := detections_of(manifest, name)) and not made_by:
            commit.notes.append(f"{name} no longer follows {source}.")
        manifest.links = [link for link in manifest.links if link.kind != "objects" or link.tables[0] != name]
        manifest.links = [link for link in manifest.links if name not in link.tables or _holds(commit, link)]
        manifest.links += [made_by] if made_by else []
    pending = [name]
    # Objects come first, so that every other link is made once, between tables that are final.
    while pending:
        detections = pending.pop()
        for number, link in enumerate(manifest.links):
            if link.kind == "objects" and link.tables[1] == detections:
                manifest.links[number], changed[link.tables[0]] = objects.update(
                    commit, session, link, changed[detections]
                )
                pending.append(link.tables[0])
    for number, link in enumerate(manifest.links):
        sides = [changed.get(table, []) for table in link.tables]
        if link.kind != "objects" and sides != [[], []]:
            try:
                manifest.links[number] = links.update(commit, session, link, sides)
            except InputError as error:
                tables = " ".join(link.tables)
                raise InputError(
                    f"The link between {' and '.join(link.tables)} cannot follow: {error} "
                    f"To change its options, run `skyjoin link {tables}` again."
                ) from None


def _holds(commit: Commit, link: Link) -> bool:
    try:
        links.check(commit, link)
    except UsageError as error:
        commit.notes.append(f"The link between {' and '.join(link.tables)} is dropped: {error}")
        return False
    return True
