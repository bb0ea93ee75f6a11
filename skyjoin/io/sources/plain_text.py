"""Files that have no ending or signature of a format, and are yet more than delimited text."""

from dataclasses import replace

from skyjoin.io.contract import Format, ReadOptions
from skyjoin.io.registry import FORMATS
from skyjoin.io.text import star_list
from skyjoin.io.vo import cds_readme

_LINES_EXAMINED = 200


def recognized(
    uri: str, first_bytes: bytes, format: Format, options: ReadOptions
) -> tuple[Format, ReadOptions]:
    """The format and the options with which to read a file. Options that describe delimited text decide."""
    is_open = format.name == "text" and not (options.input_format or options.delimiter or options.header)
    wants_readme = (is_open and options.header is None) or format.name == "mrt"
    describes_itself = b"Byte-by-byte" in first_bytes
    description = cds_readme.description_of(uri) if wants_readme and not describes_itself else None
    if description:
        return FORMATS["mrt"], replace(options, description=description)
    if format.name == "starlist" or (is_open and _is_star_list(first_bytes, options)):
        return FORMATS["starlist"], replace(options, header=True)
    return format, options


def _is_star_list(first_bytes: bytes, options: ReadOptions) -> bool:
    whole_lines = first_bytes.rpartition(b"\n")[0] or first_bytes
    lines = whole_lines.decode("utf-8-sig", errors="replace").splitlines()[:_LINES_EXAMINED]
    if not star_list.is_star_list(lines):
        return False
    if star_list.is_ragged(lines):
        return True
    # It is also a plain table, which is what is meant if the user or a header names its columns.
    return not (options.position_columns or star_list.has_names_in_comment(lines))
