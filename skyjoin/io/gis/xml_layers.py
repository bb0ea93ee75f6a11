"""KML and GML, made safe for GDAL to open.

GDAL picks a driver by a file's content, and some of its XML formats only point at other files or at servers.
Its GML driver trusts a stale `.gfs` file, and leaves a new one behind. `gdal.READING` stops its downloads.
"""

import mmap
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn
from xml.etree import ElementTree
from xml.parsers import expat

from skyjoin.errors import InputError
from skyjoin.io.gis import gdal

_HEAD_BYTES = 1 << 14
_XML_START = re.compile(rb"(\xef\xbb\xbf)?\s*<")
# The last is JSON, with a command that GDAL would run.
_POINTER = re.compile(
    rb'(?i)<(\w+:)?(OGRVRTDataSource|OGRWFSDataSource|WFS_Capabilities)|"gdal_streamed_alg"'
)
_LINKED_PART = re.compile(
    rb"<(?:\w+:)?((?:point|lineString|curve|polygon|surface|solid|geometry)Member|base(?:Curve|Surface))"
    rb"\s[^<>]*\bhref\s*="
)
_LINKED_FEATURE = re.compile(rb"<(?:\w+:)?(?:featureMember|member)\s[^<>]*\bhref\s*=\s*[\"'][^#]")
_NETWORK_LINK = re.compile(rb"<(?:\w+:)?NetworkLink[\s>]")
_REMOTE_ADDRESS = re.compile(rb"<(?:\w+:)?href>\s*(?:<!\[CDATA\[\s*)?\w+://")
_PLACEMARK = re.compile(rb"<(?:\w+:)?Placemark[\s>]")
_LONG_INTEGER = re.compile(rb"<([^\s<>/]++)[^<>]*+>\s*+([-+]?\d{19,}+)\s*+<")


def isolated(path: Path, scratch: Path) -> Path | None:
    """A link to a KML or GML file, in a folder that holds only its schema besides. None if it is no XML."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if _POINTER.search(head):
        raise InputError("it only points at data that is elsewhere. Name the file that holds the features.")
    if not _XML_START.match(head):
        return None
    root = _root_element(path).rpartition(":")[2]
    if root not in ("kml", "Document", "Folder", "Placemark") and b"opengis.net/gml" not in head:
        raise InputError(f"it is XML that starts with <{root}>, and neither KML nor GML.")
    is_kml = root == "kml" or b"opengis.net/gml" not in head
    link = scratch / f"{path.stem}.{'kml' if is_kml else 'gml'}"
    link.symlink_to(path.absolute())
    # The schema gives the columns their types. One that includes others would have GDAL fetch them.
    schema = path.with_suffix(".xsd")
    if schema.is_file() and not re.search(rb"(?i)<\s*([^\s<>]*:)?include|<!ENTITY", schema.read_bytes()):
        link.with_suffix(".xsd").symlink_to(schema.absolute())
    if not is_kml:
        _refuse_linked_parts(link)
        _keep_long_integers(link)
    return link


def link_warnings(path: Path) -> tuple[str, ...]:
    """That a file from `isolated` leaves some features to other files. If it leaves all, it is refused."""
    if path.suffix not in (".kml", ".gml"):
        return ()
    with _mapped(path) as content:
        if not (_NETWORK_LINK if path.suffix == ".kml" else _LINKED_FEATURE).search(content):
            return ()
        # The first file of a KMZ may hold only links to the others, which are read in their turn.
        if path.suffix == ".kml" and not _PLACEMARK.search(content) and _REMOTE_ADDRESS.search(content):
            raise InputError(
                "it only has a NetworkLink, which is not fetched. Name the file that it links to."
            )
    return ("links to features in other files, and the links are not followed",)


@contextmanager
def _mapped(path: Path) -> Iterator[mmap.mmap]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        yield content


def _refuse_linked_parts(path: Path) -> None:
    """GDAL would give the shape without that part."""
    with _mapped(path) as content:
        found = _LINKED_PART.search(content)
        element = found[1].decode() if found else None
    if element:
        raise InputError(
            f"a shape's <{element}> is an xlink, which is not followed. Convert the file first, with "
            "ogr2ogr --config GML_SKIP_RESOLVE_ELEMS NONE NEW.gpkg FILE."
        )


def _keep_long_integers(link: Path) -> None:
    """With no schema GDAL guesses the types, and notes them in a `.gfs` file. It would clip these values."""
    with _mapped(link) as content:
        elements = {
            found[1].decode(errors="replace").rpartition(":")[2]
            for found in _LONG_INTEGER.finditer(content)
            if abs(int(found[2][:100])) >= 1 << 63
        }
    if not elements:
        return
    gdal.library().list_layers(link)
    if (guesses := link.with_suffix(".gfs")).exists():
        tree = ElementTree.parse(guesses)
        for column in tree.iter("PropertyDefn"):
            if column.findtext("ElementPath", "").rpartition("|")[2] in elements:
                for kind in column.iter("Type"):
                    kind.text = "StringList" if str(kind.text).endswith("List") else "String"
        tree.write(guesses, encoding="utf-8")


def _root_element(path: Path) -> str:
    """The whole file is parsed, since GDAL gives the features before a cut or a flaw as if they were all."""
    parser, names = expat.ParserCreate(), []

    def note_root(name: str, attributes: object) -> None:
        names.append(name)
        parser.StartElementHandler = None

    def refuse_entity(name: str, *details: object) -> NoReturn:
        raise InputError(f"it declares the XML entity {name!r}, which is not expanded. Write out its text.")

    parser.StartElementHandler, parser.EntityDeclHandler = note_root, refuse_entity
    try:
        with path.open("rb") as file:
            parser.ParseFile(file)
    except expat.ExpatError as error:
        raise InputError(f"its XML is damaged or cut short: {error}.") from None
    return names[0]
