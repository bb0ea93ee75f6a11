"""Making one source of several opened tables, whose columns must agree."""

from typing import NamedTuple

import msgspec
import pyarrow as pa

from skyjoin.errors import InputError
from skyjoin.io.columns import crs, keywords
from skyjoin.io.columns import names as column_names
from skyjoin.io.columns.keywords import Keywords
from skyjoin.io.columns.tags import CRS, DECIMAL, EDGES, FRAME, ORIENTATION, ROLE, STRAIGHT, UNIT, tag, tagged
from skyjoin.io.sources.source import Part, Source
from skyjoin.io.sources.table_choice import Choice
from skyjoin.wording import count_of

_WARNINGS_SHOWN = 10


class Opened(NamedTuple):
    part: Part
    schema: pa.Schema
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    table_names: tuple[str, ...] = ()
    keywords: Keywords = ()

    def with_notes_of(self, choice: Choice) -> "Opened":
        return self._replace(notes=choice.notes + self.notes, warnings=choice.warnings + self.warnings)


def concatenated(sources: list[Source]) -> Source:
    """Several inputs as the parts of one."""
    opened = [
        Opened(part, source.schema, source.notes, source.warnings)
        for source in sources
        for part in source.parts
    ]
    whole = assembled(sources[0].name, opened, {}) if opened else sources[0]
    other_files = tuple(uri for source in sources for uri in source.other_files)
    return msgspec.structs.replace(whole, other_files=other_files)


def assembled(name: str, opened: list[Opened], roles: dict[str, str]) -> Source:
    schema, parts, first_id = opened[0].schema, [], 0
    if len(set(schema.names)) < len(schema):
        raise InputError(f"{name}: two columns have the same name. {column_names.listed(schema.names)}")
    for other in opened:
        schema = _unified(schema, opened[0].part, other)
        parts.append(msgspec.structs.replace(other.part, first_id=first_id))
        first_id += other.part.id_count
    role_of = {column: role for role, column in roles.items()}
    fields = [tagged(field, ROLE, role_of.get(field.name, tag(field, ROLE))) for field in schema]
    serialized = pa.schema(field.with_nullable(True) for field in fields).serialize().to_pybytes()
    of_all = keywords.shared_by([table.keywords for table in opened]) if opened[1:] else opened[0].keywords
    return Source(name, serialized, tuple(parts), opened[0].notes, _warnings_of(opened), keywords=of_all)


def _warnings_of(opened: list[Opened]) -> tuple[str, ...]:
    """Each warning once. One that holds for only some of the files says for which."""
    files_by_warning: dict[str, dict[str, None]] = {}
    for table in opened:
        for warning in table.warnings:
            files_by_warning.setdefault(warning, {})[table.part.name] = None
    file_count = len({table.part.name for table in opened})
    warnings = []
    for warning, (first_file, *others) in files_by_warning.items():
        if 1 + len(others) == file_count:
            warnings.append(warning)
        elif others:
            warnings.append(f"{first_file} and {count_of(len(others), 'other file')}: {warning}")
        else:
            warnings.append(f"{first_file}: {warning}")
    if len(warnings) > _WARNINGS_SHOWN:
        warnings[_WARNINGS_SHOWN:] = [f"and {count_of(len(warnings) - _WARNINGS_SHOWN, 'more warning')}"]
    return tuple(warnings)


def _unified(schema: pa.Schema, first: Part, other: Opened) -> pa.Schema:
    problem = f"{other.part.name}: its columns differ from those of {first.name}"
    if other.schema.names != schema.names:
        raise InputError(f"{problem}. {column_names.listed(other.schema.names)}")
    if (other.part.text is None) != (first.text is None):
        raise InputError(f"{problem}: one file is text and the other is not.")
    if other.schema.equals(schema, check_metadata=True):
        return schema
    for ours, theirs in zip(schema, other.schema, strict=True):
        if tag(ours, FRAME) != tag(theirs, FRAME):
            raise InputError(f"{problem}: {ours.name!r} is in another frame.")
        if any(tag(ours, key) != tag(theirs, key) for key in (EDGES, STRAIGHT, ORIENTATION)):
            raise InputError(f"{problem}: {ours.name!r} has another kind of edges or orientation of rings.")
        for key in (UNIT, CRS):
            mine, other_one = tag(ours, key), tag(theirs, key)
            if mine and other_one and not (mine == other_one or (key == CRS and crs.same(mine, other_one))):
                raise InputError(f"{problem}: {ours.name!r} has another {key.decode()}.")
    try:
        unified = pa.unify_schemas([schema, other.schema], promote_options="permissive")
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise InputError(f"{problem}: {error}") from None
    return pa.schema(map(_with_missing_tags, unified, other.schema))


def _with_missing_tags(ours: pa.Field, theirs: pa.Field) -> pa.Field:
    """What any one part declares holds for all, whichever of them comes first."""
    for key in (DECIMAL, UNIT, CRS):
        ours = tagged(ours, key, tag(ours, key) or tag(theirs, key))
    return ours
