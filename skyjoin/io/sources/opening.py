"""From what a user names, or hands over in memory, to a source that tasks can read in splits."""

import os
import re
import sys
import threading
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa

from skyjoin.errors import InputError, UsageError, naming
from skyjoin.io import arrow, faults, registry, storage
from skyjoin.io.columns import time_zones
from skyjoin.io.contract import Format, ReadOptions
from skyjoin.io.registry import FORMATS
from skyjoin.io.sources import archives, partitions, plain_text, sidecars, spooling, table_choice
from skyjoin.io.sources.assembling import Opened, assembled
from skyjoin.io.sources.blocks import has_decimal_comma
from skyjoin.io.sources.first_look import first_look
from skyjoin.io.sources.listing import Listing, listing_of
from skyjoin.io.sources.overview import Overview
from skyjoin.io.sources.source import Part, Source
from skyjoin.io.sources.table_choice import Choice
from skyjoin.io.storage import Entry
from skyjoin.io.text import tables as text_tables
from skyjoin.io.workspace import Workspace

_TYPICAL_COMPRESSION = 4
_ONE_IN_MEMORY = threading.Lock()
"""Parts are opened together, but a format that cannot stream holds all of its file."""


class _File(NamedTuple):
    name: str
    uri: str
    format: Format
    version: str
    compression: str | None = None
    remote_bytes: int | None = None
    result: dict[str, object] | None = None


def open_source(
    given: object,
    options: ReadOptions,
    workspace: Workspace,
    on_cluster: bool = False,
    listing: Listing | None = None,
    overview: Overview | None = None,
) -> Source:
    """Open an input, or those of its files that are in `listing`.

    Compressed text is spooled, to be cut in splits. On a cluster a remote file stays where it is.
    With an `overview` to fill in, no more than the start of a file is spooled, where its format allows.
    """
    source = _opened(given, _Opener(options, workspace, on_cluster, overview), listing)
    if any(map(has_decimal_comma, source.schema)) and re.search(r"\d,\d", ",".join(options.null or ())):
        raise UsageError(
            f"{source.name} has decimal commas, but in --null a comma parts two values. Write a decimal "
            "point, or +9 for a second value."
        )
    parts = tuple(msgspec.structs.replace(part, fills=options.null or ()) for part in source.parts)
    return msgspec.structs.replace(source, parts=parts)


def listing_for(given: object) -> Listing | None:
    """An input's files. None for a pipe or a table in memory."""
    if not isinstance(given, str | os.PathLike):
        return None
    name = os.fspath(given)
    return None if name == "-" or _is_pipe(name) else listing_of(name)


def _opened(given: object, opener: "_Opener", listing: Listing | None) -> Source:
    workspace = opener.workspace
    if not isinstance(given, str | os.PathLike):
        from skyjoin.io.sources import frames

        name, loaded = f"the {type(given).__name__}", frames.load(given, opener.options.with_index)
        if frames.is_stream(given):
            path = workspace.spool(None, partial(arrow.save, loaded.schema, loaded.batches))
        else:
            path = workspace.path_of_table(loaded.schema, loaded.batches)
        spooled = opener.ranged(name, str(path), FORMATS["feather"], path.name)
        part = msgspec.structs.replace(spooled.part, area_deg2=frames.area_deg2(given))
        return assembled(name, [spooled._replace(part=part, keywords=loaded.keywords)], {})
    name = os.fspath(given)
    if name == "-" or _is_pipe(name):
        name = "standard input" if name == "-" else name
        pipe = sys.stdin.fileno() if given == "-" else name
        with naming(name), open(pipe, "rb", closefd=given != "-") as stream:
            path = workspace.spool(
                None, partial(spooling.copy_table, stream, name, opener.options.input_format)
            )
        source = assembled(name, opener.file(name, Entry(str(path), path.stat().st_size, 0), None), {})
        # The shell may have connected a file to standard input.
        is_redirected = given == "-" and os.path.isfile("/dev/stdin")
        return msgspec.structs.replace(source, other_files=("/dev/stdin",) if is_redirected else ())
    listing = listing or listing_of(name)
    workspace.listed.setdefault(name, []).extend(listing.entries)
    name = storage.printable(name)
    # Hadoop and Spark write an empty part for a task with no rows.
    entries = [entry for entry in listing.entries if entry.size_bytes] or listing.entries[
        : not listing.result
    ]
    if listing.result and not entries:
        schema = text_tables.of_result_folder(listing.result, FORMATS["tsv"]).schema
        return Source(name, schema.serialize().to_pybytes(), (), other_files=listing.other_files)
    opened = storage.each(
        lambda entry: opener.file(storage.printable(entry.uri), entry, listing), entries, name
    )
    source = assembled(name, [table for tables in opened for table in tables], listing.roles)
    source = msgspec.structs.replace(source, other_files=_other_files(listing, source))
    if listing.folder is None:
        return source
    return partitions.with_folder_columns(
        source, [part.name.removeprefix(listing.folder) for part in source.parts]
    )


def _other_files(listing: Listing, source: Source) -> tuple[str, ...]:
    part_names = {part.name for part in source.parts}
    listed = [storage.printable(entry.uri) for entry in listing.entries]
    beside = [sidecar.uri for uri in listed for sidecar in sidecars.of(storage.local_path(uri))]
    return (*(uri for uri in listed if uri not in part_names), *beside, *listing.other_files)


def _is_pipe(name: str) -> bool:
    return os.path.exists(name) and not os.path.isfile(name) and not os.path.isdir(name)


class _Opener(NamedTuple):
    options: ReadOptions
    workspace: Workspace
    on_cluster: bool
    overview: Overview | None

    def file(self, name: str, entry: Entry, listing: Listing | None) -> list[Opened]:
        """The tables of a file that are wanted."""
        with naming(name), first_look(entry, self.workspace) as look:
            uri, size_bytes, version, first_bytes, compression = look
            result = listing.result if listing else None
            given = str(result["format"]) if result else self.options.input_format
            format = registry.for_input(name, first_bytes, given)
            if registry.plain_suffix(name) == ".zip" and first_bytes.startswith(FORMATS["zip"].magic):
                # --input-format is then that of the files inside.
                format = FORMATS["zip"]
            format, options = plain_text.recognized(entry.uri, first_bytes, format, self.options)
            recoded = format.reading == "text" and not spooling.is_utf8(self.options.encoding)
            old_line_ends = format.reading == "text" and text_tables.has_only_carriage_returns(first_bytes)
            reads_in_place = self.overview or (self.on_cluster and storage.is_remote(uri))
            stays = reads_in_place and format.reading == "text"
            if compression and (recoded or old_line_ends or not stays):
                copy = partial(spooling.decompress, uri, compression, name, format.name)
                uri, compression = str(self.workspace.spool((uri, version), copy)), None
            if recoded or old_line_ends:
                encoding = self.options.encoding or "utf-8"
                recode = partial(spooling.recode, uri, encoding, None if old_line_ends else "")
                uri = str(self.workspace.spool((uri, version, encoding), recode))
            if format.reading != "archive":
                size = size_bytes if storage.is_remote(uri) else None
                file = _File(name, uri, format, version, compression, size, result)
                try:
                    tables = self._replace(options=options)._tables(file)
                except faults.EmptyTableError as error:
                    raise InputError(str(error)) from None
                if self.overview:
                    self.overview.add(format.name, tables[0].table_names)
                return tables
            inner = self._but(input_format=None if given == "zip" else given)
            unpack = partial(archives.unpack, self._local(uri, version), inner.options.input_format)
            folder = self.workspace.spool((uri, version, "unpacked"), unpack)
        return inner._members(name, folder)

    def _tables(self, file: _File) -> list[Opened]:
        """The tables that `--table` names, or else those that `table_choice` takes."""
        if self.options.table and self.options.table != faults.ALL_TABLES:
            return [self._but(table=one)._table(file) for one in table_choice.listed_in(self.options.table)]

        @cache
        def table_at(index: int) -> Opened:
            return self._but(table=str(index + 1))._table(file)

        def schema_at(index: int) -> pa.Schema:
            if index == 0 or file.format.reading != "whole":
                return table_at(index).schema
            # Its rows are not spooled, since they may not be wanted.
            path, options = self._local(file.uri, file.version), replace(self.options, table=str(index + 1))
            with _ONE_IN_MEMORY:
                return file.format.whole_reader().load(path, options).schema

        try:
            names = table_at(0).table_names
        except faults.EmptyTableError as error:
            names = error.table_names
        if len(names) <= 1:
            return [table_at(0)]
        choice = table_choice.choose(names, schema_at, self.options)
        return [table_at(index).with_notes_of(choice) for index in choice.indices]

    def _members(self, name: str, folder: Path) -> list[Opened]:
        """The tables of an unpacked zip file. Layers are to choose from, and other files are parts."""
        with naming(name):
            members = archives.members(folder)
        wanted, stems = self.options.table, [path.stem for path in members]
        names_members = bool(wanted) and wanted != faults.ALL_TABLES and len(members) > 1
        opener = self._but(table=None) if names_members else self

        @cache
        def tables_in(index: int) -> list[Opened]:
            entry = storage.files_under(str(members[index]))[0]
            return opener.file(f"{name}/{members[index].relative_to(folder)}", entry, None)

        choice = Choice(list(range(len(members))))
        with naming(name):
            if wanted and names_members:
                choice = Choice(
                    [faults.choose_table(stems, one)[0] for one in table_choice.listed_in(wanted)]
                )
            elif len(members) > 1 and archives.is_layer(members[0].name):
                choice = table_choice.choose(stems, lambda index: tables_in(index)[0].schema, self.options)
        return [table.with_notes_of(choice) for index in choice.indices for table in tables_in(index)]

    def _but(self, **changes: Any) -> "_Opener":
        return self._replace(options=replace(self.options, **changes))

    def _local(self, uri: str, version: str) -> Path:
        if storage.is_remote(uri):
            return self.workspace.spool((uri, version), partial(spooling.copy_from, uri))
        return Path(uri)

    def _table(self, file: _File) -> Opened:
        name, uri, format, version, compression, size, result = file
        if format.reading == "ranges":
            return self.ranged(name, uri, format, version)
        if format.reading == "whole":
            return self._loaded(name, uri, format, version)
        if format.reading == "converted":
            return self._converted(file)
        size = os.path.getsize(uri) if size is None else size
        if result:
            table = text_tables.of_result_folder(result, format)
        else:
            table = text_tables.describe(uri, compression, format, self.options)
        extent = table.stop or (sys.maxsize if compression else size)
        memory_bytes = size * _TYPICAL_COMPRESSION if compression else extent - table.layout.data_start
        splittable = not compression and storage.is_seekable(uri)
        part = Part(
            name, uri, format.name, extent, memory_bytes, version, 0, 0, table.layout, compression, splittable
        )
        return Opened(part, table.schema, table.notes, table.warnings, table.table_names)

    def _converted(self, file: _File) -> Opened:
        table_names: list[str] = []

        def convert(text: Path) -> None:
            table_names.extend(
                file.format.converter().convert(self._local(file.uri, file.version), self.options, text)
            )

        with _ONE_IN_MEMORY:
            text = self.workspace.spool(None, convert)
        opened = self._but(table=None, delimiter=",", comments=bool(self.options.comments))._table(
            _File(file.name, str(text), FORMATS["csv"], file.version)
        )
        return opened._replace(table_names=tuple(table_names))

    def ranged(self, name: str, uri: str, format: Format, version: str) -> Opened:
        found = format.range_reader().describe(uri, self.options)
        with faults.reading(format.name):
            time_zones.check(found.schema)
        if found.must_be_loaded:
            loaded = self._loaded(name, uri, format, version)
            return loaded._replace(part=msgspec.structs.replace(loaded.part, area_deg2=found.area_deg2))
        part = Part(
            name,
            uri,
            format.name,
            found.rows,
            found.memory_bytes,
            version,
            table=found.table,
            area_deg2=found.area_deg2,
            row_groups=found.row_groups,
        )
        return Opened(part, found.schema, (), found.warnings, found.table_names, found.keywords)

    def _loaded(self, name: str, uri: str, format: Format, version: str) -> Opened:
        path = self._local(uri, version)
        with _ONE_IN_MEMORY:
            loaded = format.whole_reader().load(path, self.options)
            batches = self.overview.first_of(loaded.batches) if self.overview else loaded.batches
            save = partial(arrow.save, loaded.schema, batches)
            # Which of a layer's rows are wanted depends on more than the file.
            reading = (self.options, self.options.position_columns)
            identity = None if loaded.indexed_rows else (uri, version, reading, sidecars.of(path))
            spooled = self.workspace.spool(identity, save)
        opened = self.ranged(name, str(spooled), FORMATS["feather"], version)
        return opened._replace(
            part=msgspec.structs.replace(opened.part, indexed_rows=loaded.indexed_rows),
            warnings=loaded.warnings,
            table_names=loaded.table_names,
            keywords=loaded.keywords,
        )
