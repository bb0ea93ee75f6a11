"""The formats, and which one a file is in. A format's module is imported only when it is used."""

import re
from pathlib import PurePosixPath

from skyjoin.errors import InputError, UsageError, suggestion
from skyjoin.io.contract import Format


def _layer(name: str, suffixes: tuple[str, ...], magic: bytes) -> Format:
    return Format(name, suffixes, "whole", ".gis", f".gis.{name}", (magic,), needs_shapes=True)


_XML_PROLOG = rb"(?s)(?:\xef\xbb\xbf)?\s*(?:<\?.*?\?>\s*|<!--.*?-->\s*)*+"
_ALL = (
    Format("tsv", (".tsv", ".tab"), "text", delimiter="\t"),
    Format("csv", (".csv",), "text", delimiter=","),
    Format("text", (), "text"),
    Format("parquet", (".parquet", ".pq", ".parq"), "ranges", ".parquet", ".parquet", (b"PAR1",)),
    Format("geoparquet", (".geoparquet",), "ranges", ".parquet", ".parquet.geoparquet", needs_shapes=True),
    Format("fits", (".fits", ".fit", ".fts"), "ranges", ".fits", ".fits", (b"SIMPLE  =",)),
    Format("ecsv", (".ecsv",), "whole", ".vo.ecsv", ".vo.ecsv", (b"# %ECSV",), is_lines=True),
    Format(
        "votable",
        (".vot", ".votable", ".xml"),
        "whole",
        ".vo.votable",
        ".vo.votable",
        (b"<?xml", b"<VOTABLE"),
    ),
    Format("ipac", (".ipac",), "whole", ".vo.ipac", magic=(b"\\", b"|"), is_lines=True),
    _layer("geojson", (".geojson", ".json"), b"{"),
    _layer("geopackage", (".gpkg",), b"SQLite format 3"),
    _layer("flatgeobuf", (".fgb",), b"fgb\x03"),
    Format("shapefile", (".shp",), "whole", ".gis"),
    Format("kml", (".kml",), "whole", ".gis", pattern=_XML_PROLOG + rb"<(\w+:)?kml\b"),
    Format("gml", (".gml",), "whole", ".gis", pattern=_XML_PROLOG + rb"<(?!VOTABLE)[^>]*opengis\.net/gml"),
    Format("gdb", (".gdbtable",), "whole", ".gis"),
    Format(
        "mrt",
        (".mrt",),
        "whole",
        ".vo.mrt",
        pattern=rb"(?ms).*^ *Byte-by-byte Description of file",
        is_lines=True,
    ),
    Format("ds9", (".reg",), "whole", ".vo.ds9", magic=(b"# Region file format: DS9",), is_lines=True),
    Format(
        "spreadsheet",
        (".xlsx", ".xlsm", ".xls", ".ods"),
        "converted",
        ".text.spreadsheet",
        pattern=rb"(?s)PK\x03\x04.{26}(\[Content_Types\]|_rels/|docProps/|xl/|mimetype)",
    ),
    Format("fixed", (), "converted", ".text.fixed", is_lines=True),
    Format("starlist", (), "converted", ".text.star_list", is_lines=True),
    Format("zip", (".zip", ".kmz"), "archive", magic=(b"PK\x03\x04",)),
    Format("feather", (".arrow", ".feather"), "ranges", ".arrow", ".arrow", (b"ARROW1",)),
    Format(
        "arrow", (".arrows",), "whole", ".arrow_stream", ".arrow_stream", pattern=rb"\xff{4}", is_stream=True
    ),
)
FORMATS = {format.name: format for format in _ALL}
OUTPUT_FORMATS = tuple(format.name for format in _ALL if format.writer_module or format.delimiter)
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
COMPRESSION_MAGIC = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\x28\xb5\x2f\xfd": "zstd"}
_NOT_READ = {
    rb"(?s).{257}ustar": "a tar archive",
    rb"\xfd7zXZ\0": "compressed with xz",
    rb"\x04\x22\x4d\x18": "compressed with LZ4",
    rb"7z\xbc\xaf": "a 7z archive",
    rb"Rar!\x1a": "a RAR archive",
    rb"\x89HDF": "an HDF5 file",
    rb"CDF[\x01\x02\x05]": "a netCDF file",
    rb"\x93NUMPY": "a numpy array",
    rb"\x80[\x02-\x05][\x95c]": "a Python pickle",
    rb"ORC[\0-\x08\x11]": "an ORC file",
    rb"Obj\x01": "an Avro file",
    rb"%PDF-": "a PDF document",
    rb"\x89PNG|\xff\xd8\xff|II\*\0|MM\0\*": "a picture",
}
# Under an IPAC table's names stand types, not numbers, and its rows have no bars.
_BOXED_TEXT = re.compile(rb"\|.*\n\|.*(\d|---)")


def plain_suffix(name: str) -> str:
    """The extension, in lower case, under any that names a compression."""
    path = PurePosixPath(name.lower())
    return path.with_suffix("").suffix if path.suffix in COMPRESSIONS else path.suffix


def _by_suffix(name: str) -> Format | None:
    return next((format for format in FORMATS.values() if plain_suffix(name) in format.suffixes), None)


def _by_name(name: str, known: tuple[str, ...], option: str) -> Format:
    if name.lower() not in known:
        raise UsageError(f"{option} {name!r} is none of {', '.join(known)}.{suggestion(name, known)}")
    return FORMATS[name.lower()]


def for_input(name: str, first_bytes: bytes, given: str | None) -> Format:
    if given:
        return _by_name(given, tuple(FORMATS), "--input-format")
    for format in FORMATS.values():
        if format.pattern and re.match(format.pattern, first_bytes):
            return format
    by_content = (
        format for format in FORMATS.values() if format.magic and first_bytes.startswith(format.magic)
    )
    is_boxed = _BOXED_TEXT.match(first_bytes) and not re.search(rb"\n[^|\r\n]", first_bytes)
    found = _by_suffix(name) or (FORMATS["text"] if is_boxed else next(by_content, FORMATS["text"]))
    for signature, what in _NOT_READ.items() if found.reading == "text" else ():
        if re.match(signature, first_bytes):
            raise InputError(f"is {what}, which skyjoin does not read. Unpack it, or convert it to Parquet.")
    return found


def for_output(name: str | None, given: str | None) -> Format:
    if given:
        return _by_name(given, OUTPUT_FORMATS, "--format")
    if name is None or plain_suffix(name) in ("", ".txt", ".dat"):
        return FORMATS["tsv"]
    format = _by_suffix(name)
    if format is None or format.name not in OUTPUT_FORMATS:
        raise UsageError(
            f"Cannot write {plain_suffix(name)} files. Give --format: {', '.join(OUTPUT_FORMATS)}."
        )
    return format
