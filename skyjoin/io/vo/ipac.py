"""IPAC tables, as IRSA exports them."""

import re
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from skyjoin import arrays
from skyjoin.errors import InputError
from skyjoin.io import faults, query_status
from skyjoin.io.columns import astropy_tables, celestial_frames
from skyjoin.io.columns.tags import FRAME, tagged
from skyjoin.io.contract import Loaded, ReadOptions


def load(path: Path, options: ReadOptions) -> Loaded:
    from astropy.io import ascii

    faults.choose_table([""], options.table)
    with faults.reading("an IPAC table"):
        text = path.read_bytes().decode(options.encoding or "utf-8").removeprefix("\ufeff")
        lines = re.split(r"\r?\n", text)
        _check_alignment(lines)
        read = ascii.get_reader(ascii.Ipac).read(lines)
        said = {key.upper(): one["value"] for key, one in read.meta.get("keywords", {}).items()}
        frame, table = (
            celestial_frames.declared(said.get("RADESYS"), said.get("EQUINOX")),
            astropy_tables.to_arrow(read),
        )
        loaded = astropy_tables.loaded(
            table.cast(pa.schema(tagged(field, FRAME, frame) for field in table.schema))
        )
        return loaded._replace(warnings=query_status.warnings_in_keywords(said))


def _check_alignment(lines: list[str]) -> None:
    """astropy drops whatever stands under a bar of the header, and takes a row that is cut short as it is."""
    header = next((line for line in lines if line.startswith("|")), "")
    bars = [found.start() for found in re.finditer(r"\|", header)]
    if not bars:
        raise InputError("it has no line of column names between bars, as an IPAC table does.")
    if lines[-1].strip() and len(lines[-1]) < bars[-1]:
        raise InputError(f"the file is truncated in line {len(lines)}.")
    text = pa.array(lines, pa.large_string())
    is_row = ~arrays.flags(pc.match_substring_regex(text, r"^[\\|]"))
    for bar in bars:
        under = pc.ascii_trim(pc.utf8_slice_codeunits(text, bar, bar + 1), " |")
        if (astray := is_row & arrays.flags(pc.not_equal(under, ""))).any():
            raise InputError(
                f"line {astray.argmax() + 1}: character {bar + 1} is under a bar of the header, in no column."
            )
