"""A DS9 region file as a table of its regions' centres."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from skyjoin.errors import InputError, missing_extra, naming
from skyjoin.io import faults
from skyjoin.io.columns import astropy_tables
from skyjoin.io.columns.tags import UNIT, tagged
from skyjoin.io.contract import Loaded, ReadOptions
from skyjoin.io.vo import ds9_syntax
from skyjoin.io.vo.ds9_syntax import Ds9Shape

_SCHEMA = pa.schema(
    [
        *(tagged(pa.field(name, pa.float64()), UNIT, "deg") for name in ("ra", "dec")),
        ("text", pa.large_string()),
    ]
)


def regions_in(text: str) -> list[Any]:
    """The file's regions as the `regions` library has them, without the text that labels them.

    A shape with several rings gives several.
    """
    shapes = (shape for shape in ds9_syntax.shapes_in(text) if shape.kind != "text")
    return [region for shape in shapes for region in _regions_of(shape)]


def _regions_of(shape: Ds9Shape) -> list[Any]:
    try:
        from regions import Regions
    except ImportError:
        raise missing_extra("A DS9 region file", "regions") from None
    from astropy.utils.exceptions import AstropyUserWarning

    with naming(f"line {shape.line_number}"), faults.reading("a DS9 shape on the sky"):
        # The library only warns of a region that it leaves out.
        warnings.simplefilter("error", AstropyUserWarning)
        regions = list(Regions.parse(f"{shape.frame}\n{shape.kind}({','.join(shape.numbers)})", format="ds9"))
    if not regions:
        raise InputError(f"line {shape.line_number}: {shape.kind} is no DS9 shape.")
    for region in regions:
        region.meta["include"] = shape.is_included
    return regions


def angles_deg(coordinates: Any) -> tuple[np.ndarray, np.ndarray]:
    """J2000 is taken as ICRS, as in every other format."""
    found = coordinates if coordinates.frame.name == "fk5" else coordinates.icrs
    return np.asarray(found.ra.deg), np.asarray(found.dec.deg)


def load(path: Path, options: ReadOptions) -> Loaded:
    faults.choose_table([""], options.table)
    with faults.reading("DS9 regions"):
        shapes = ds9_syntax.shapes_in(path.read_text(options.encoding or "utf-8-sig"))
        rows = [_row(number, shape) for number, shape in enumerate(shapes, 1)]
    return astropy_tables.loaded(pa.Table.from_pylist(rows, _SCHEMA))


def _row(number: int, shape: Ds9Shape) -> dict[str, object]:
    centre: Any = getattr(_regions_of(shape)[0], "center", None)
    if not hasattr(centre, "frame") or not shape.is_included:
        raise InputError(
            f"region {number} is no position on the sky: it is in pixels, excluded, or has no centre."
        )
    ra, dec = map(float, angles_deg(centre))
    return {"ra": ra, "dec": dec, "text": shape.label}
