"""The ECSV header of a file that is named, and streamed, as CSV. Gaia's bulk files are such."""

import re
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from skyjoin.io import faults
from skyjoin.io.columns import annotations, celestial_frames

_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?#\s*%ECSV.*\n((?:#.*\n)*)")


def annotated(head: bytes, fields: list[pa.Field]) -> list[pa.Field]:
    """The fields with the units, descriptions, UCDs and frame that an ECSV header in `head` gives them."""
    found = _HEADER.match(head)
    if found is None:
        return fields
    with faults.reading("ECSV"):
        lines = found[1].decode().splitlines()
        header = "\n".join(line[1:] for line in lines if not line.startswith(("##", "# ---")))
        entries = annotations.astropy_columns(header)
        fields = celestial_frames.with_saved_coordinates(fields, annotations.astropy_serialized(header))
        return [_annotated(field, entries.get(field.name, {})) for field in fields]


def _annotated(field: pa.Field, entry: Mapping[str, Any]) -> pa.Field:
    meta = entry.get("meta") or {}
    if isinstance(meta, list):
        # YAML's ordered mapping is a list of pairs.
        meta = {key: value for pair in meta for key, value in pair.items()}
    field = annotations.annotated(field, entry.get("unit"), entry.get("description"), meta.get("ucd"))
    return annotations.with_shape_tags(field, meta)
