"""Which files an input's name stands for: a file, a folder of parts, a glob or a HATS catalog."""

import base64
import fnmatch
import json
import re
from pathlib import Path
from typing import NamedTuple

from skyjoin import arrays
from skyjoin.errors import InputError, naming, suggestion
from skyjoin.io import faults, registry, storage
from skyjoin.io.sources import hats, sidecars
from skyjoin.io.storage import Entry, addresses
from skyjoin.io.workspace import Workspace

SCHEMA_FILE, SUCCESS_FILE = "_schema.json", "_SUCCESS"
# As in Hadoop, but a folder such as `_night=1` is a partition.
_HIDDEN = re.compile(r"(^|/)(\.|_(?![^/]*=[^/]*/))")
# What other tools leave beside the parts of a table.
_COMPANION = re.compile(r"(?i)\.(md|crc|shx|dbf|prj|cpg|qix|sbn|sbx|shp\.xml)$|_\$folder\$$")
_ABOUT_THE_DATA = re.compile(r"(?i)(^|/)((readme|md5sum)[^/]*|licen[cs]es?([.-][^/]*)?)$")
_BEING_COPIED = "._COPYING_"
_DESCRIPTIONS = (SCHEMA_FILE, SUCCESS_FILE, hats.PARTITION_INFO, *hats.PROPERTIES)


class Listing(NamedTuple):
    entries: list[Entry]
    roles: dict[str, str] = {}  # noqa: RUF012
    """Column names by role, where the folder says which hold the position."""
    result: dict[str, object] | None = None
    """The `_schema.json` of a folder that skyjoin wrote."""
    folder: str | None = None
    """What each part's name starts with, for a plain folder of parts."""
    other_files: tuple[str, ...] = ()
    """Those that describe the folder."""
    cells: dict[str, tuple[int, int]] = {}  # noqa: RUF012
    """For a HATS catalog, as in `hats.Leaves`."""
    hats_properties: dict[str, str] = {}  # noqa: RUF012


def listing_of(name: str) -> Listing:
    """The entries have concealed addresses, as in `storage.addresses`."""
    name = addresses.concealed(name)
    if storage.is_web(name):
        return _on_web(name)
    if entries := storage.files_under(name):
        return _listing(name, entries)
    matches = storage.matches_of(name) if re.search(r"[*?\[]", name) else {}
    listings = (
        _listing(match, found)
        for match, found in matches.items()
        if found and not _is_hidden_from(name, match)
    )
    # `**` names a folder, and each file in it as well.
    if entries := list(dict.fromkeys(entry for listing in listings for entry in listing.entries)):
        return Listing(_whole(entries))
    problem = f"{addresses.printable_mistake(name)}: there is no such file."
    if storage.is_remote(name):
        raise InputError(problem)
    path = storage.local_path(name)
    if path.is_dir():
        raise InputError(f"{name}: the folder is empty.")
    beside = [str(other) for other in path.parent.iterdir()] if path.parent.is_dir() else []
    raise InputError(problem + suggestion(name, beside[:1000]))


def _on_web(uri: str) -> Listing:
    """A HATS catalog or one file. Of neither is any size asked for until it is opened."""
    from skyjoin.io.sources import hats_on_web

    name = storage.printable(uri)
    if "*" in name:
        raise InputError(f"{name}: a web server cannot be listed. Name one file, or a HATS catalog.")
    is_named_as_file = registry.plain_suffix(name) in table_suffixes() and not name.endswith("/")
    # A service takes its query from the URL, and might run it again for each file that a catalog would have.
    if is_named_as_file or (addresses.revealed(uri)[1].query and _is_file_on_web(uri)):
        return Listing([Entry(uri)])
    with naming(name):
        try:
            leaves = hats_on_web.leaves(uri.rstrip("/"))
        except OSError as error:
            raise InputError(f"{str(error).removeprefix(f'{name}: ')}.") from None
    return _of_catalog(leaves) if leaves else Listing([Entry(uri)])


def _is_file_on_web(uri: str) -> bool:
    try:
        return any(entry.size_bytes for entry in storage.files_under(uri))
    except OSError:
        return False


def _of_catalog(leaves: hats.Leaves) -> Listing:
    if empty := [storage.printable(entry.uri) for entry in leaves.entries if entry.size_bytes == 0]:
        raise InputError(f"{empty[0]}: this leaf is an empty file. Copy the catalog again.")
    roles = {"ra": leaves.ra_column, "dec": leaves.dec_column}
    declared = {role: column for role, column in roles.items() if column}
    return Listing(leaves.entries, declared, cells=leaves.cells, hats_properties=leaves.properties)


def _is_hidden_from(pattern: str, match: str) -> bool:
    """A hidden name is read only if the pattern spells out its first character."""
    spelt = [part for part in pattern.split("/") if part.startswith((".", "_"))]
    hidden = (part for part in match.split("/") if _HIDDEN.match(f"{part}/"))
    return any(not any(fnmatch.fnmatchcase(part, own) for own in spelt) for part in hidden)


def table_suffixes() -> set[str]:
    return {suffix for format in registry.FORMATS.values() for suffix in format.suffixes}


def is_part(inner_path: str) -> bool:
    is_text_about = (
        _ABOUT_THE_DATA.search(inner_path) and registry.plain_suffix(inner_path) not in table_suffixes()
    )
    return not (_HIDDEN.search(inner_path) or _COMPANION.search(inner_path) or is_text_about)


def _whole(entries: list[Entry]) -> list[Entry]:
    if copying := [storage.printable(entry.uri) for entry in entries if entry.uri.endswith(_BEING_COPIED)]:
        raise InputError(
            f"{copying[0]}: Hadoop is still copying this file. Wait, or remove it if the copy failed."
        )
    return entries


def _listing(name: str, entries: list[Entry]) -> Listing:
    is_folder = entries[0].uri != name if storage.is_remote(name) else storage.local_path(name).is_dir()
    if not is_folder:
        return Listing(entries)
    listing = _folder(name, entries)
    descriptions = (entry.uri for entry in entries if entry.uri.rpartition("/")[2] in _DESCRIPTIONS)
    return listing._replace(other_files=tuple(map(storage.printable, descriptions)))


def _folder(name: str, entries: list[Entry]) -> Listing:
    if hats.is_catalog(name, entries):
        with naming(storage.printable(name)):
            leaves = hats.leaves(name, entries)
        return _of_catalog(leaves)
    folder = name.rstrip("/") if storage.is_remote(name) else str(Path(storage.local_path(name)))
    by_name = {entry.uri.removeprefix(f"{folder}/"): entry for entry in entries}
    parts = _whole([entry for inner, entry in by_name.items() if is_part(inner)])
    name = storage.printable(name)
    if storage.is_remote(name) and sidecars.GEODATABASE_CATALOG in by_name:
        raise InputError(f"{name}: a remote .gdb folder cannot be read. Zip it, or copy it to a local disk.")
    parts = [entry for entry in parts if not sidecars.is_in_geodatabase(entry.uri)]
    if SCHEMA_FILE not in by_name:
        if not parts:
            raise InputError(f"{name}: the folder holds no table.")
        return Listing(parts, folder=storage.printable(folder))
    if SUCCESS_FILE not in by_name:
        raise InputError(
            f"{name}: there is no {SUCCESS_FILE}, so the run that wrote this folder did not finish."
        )
    with naming(f"{name}/{SCHEMA_FILE}"):
        return Listing(parts, result=_description_of_result(storage.read_bytes(by_name[SCHEMA_FILE].uri)))


def _description_of_result(content: bytes) -> dict[str, object]:
    with faults.reading("the description of a result"):
        described = dict(json.loads(content))
        schema = arrays.schema_from(base64.b64decode(described["arrow_schema"], validate=True))
        if described["format"] not in registry.FORMATS or schema.names != described["columns"]:
            raise InputError("the file is damaged.")
    return described


def refuse_changes(workspace: Workspace) -> None:
    """Once all is read. Each task opens its files anew, so tasks may have seen different versions of one."""
    for name, entries in workspace.listed.items():
        if storage.is_web(name):
            # Each answer has been checked against the version that was opened.
            continue
        now = set(listing_of(name).entries)
        if changed := [storage.printable(entry.uri) for entry in entries if entry not in now]:
            raise InputError(f"{changed[0]}: the file changed while it was read. Run the command again.")
