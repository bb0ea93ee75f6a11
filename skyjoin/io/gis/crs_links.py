"""The `"crs": {"type": "link"}` of old GeoJSON and TopoJSON. GDAL would fetch it, and no setting stops it."""

import json
import mmap
import re
from pathlib import Path
from typing import Any

from skyjoin.errors import InputError

UNKNOWN = "Unfetched link"
"""The name of the CRS that GDAL reports in place of one whose address gives no EPSG code."""

_JSON_START = re.compile(rb"(\xef\xbb\xbf)?[\s\x1e]*(\w+\(\s*)?[{\[]")
# GDAL takes a member's name in any case, and forgives single quotes and comments. JSON may escape a letter.
_GAP = rb"(?:\s|/\*[^*]*+(?:\*(?!/)[^*]*+)*+\*/|//[^\n]*+)*+"
_COLON = _GAP + b":" + _GAP
_MEMBER = re.compile(rb"""(?i)["'](?:c|\\u00[46]3)(?:r|\\u00[57]2)(?:s|\\u00[57]3)["']%b(?=\{)""" % _COLON)
_TYPE_OF_LINK = re.compile(rb"""(?i)["']type["']%b["'](?:link|url)""" % _COLON)
_LINK_TYPES = ("link", "url")
_LONGEST_MEMBER_BYTES = 1 << 16
_EPSG_ADDRESS = re.compile(
    r"(?i)//(?:www\.)?(?:spatialreference\.org/ref/epsg|epsg\.io|opengis\.net/def/crs/EPSG/[\d.]+)/(\d+)\b"
)


def without_links(path: Path, scratch: Path) -> Path:
    """The file or, if it has links, a copy that has a CRS's name in place of each."""
    with path.open("rb") as file:
        if not _JSON_START.match(file.read(1 << 14)):
            return path
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            starts = [member.end() for member in _MEMBER.finditer(content)]
            links = [(start, link) for start in starts if (link := _link_at(content, start))]
            if not links:
                return path
            copy = scratch / "unlinked" / path.name
            copy.parent.mkdir()
            with copy.open("wb") as output, memoryview(content) as view:
                copied_to = 0
                for start, link in links:
                    output.write(view[copied_to:start])
                    output.write(_named(link))
                    copied_to = start + len(link)
                output.write(view[copied_to:])
    return copy


def _link_at(content: mmap.mmap, start: int) -> str | None:
    """The text of the object that starts there, if it is a link. Latin-1 gives a character for each byte."""
    text = content[start : start + _LONGEST_MEMBER_BYTES].decode("latin-1")
    try:
        members: list[tuple[str, Any]]
        members, length = json.JSONDecoder(object_pairs_hook=list, strict=False).raw_decode(text)
    except (ValueError, RecursionError):
        if _TYPE_OF_LINK.search(content, start, start + _LONGEST_MEMBER_BYTES):
            raise InputError('its "crs" member is a link, and is not valid JSON. Correct it.') from None
        return None
    kinds = [str(value).lower() for name, value in members if name.lower() == "type"]
    return text[:length] if any(kind.startswith(_LINK_TYPES) for kind in kinds) else None


def _named(link: str) -> bytes:
    code = _EPSG_ADDRESS.search(link.replace(r"\/", "/"))
    name = f"EPSG:{code[1]}" if code else f'LOCAL_CS["{UNKNOWN}"]'
    return json.dumps({"type": "name", "properties": {"name": name}}).encode()
