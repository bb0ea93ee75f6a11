"""A DS9 region file as a table of its regions' centres."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from skyjoin.errors import InputError, missing_extra
from skyjoin.io import faults
from skyjoin.io.columns import astropy_tables
from skyjoin.io.columns.tags import UNIT, tagged
from skyjoin.io.contract import Loaded, ReadOptions

_SCHEMA = pa.schema(
    [
        *(tagged(pa.field(name, pa.float64()), UNIT, "deg") for name in ("ra", "dec")),
        ("text", pa.large_string()),
    ]
)


def regions_in(text: str) -> list[Any]:
    try:
        from regions import Regions
    except ImportError:
        raise missing_extra("A DS9 region file", "regions") from None
    with faults.reading("DS9 regions"):
        # The library only warns of a region that it leaves out.
        warnings.filterwarnings("error", "(?is).*skipping")
        return list(Regions.parse(text, format="ds9"))


def angles_deg(coordinates: Any) -> tuple[np.ndarray, np.ndarray]:
    """J2000 is taken as ICRS, as in every other format."""
    found = coordinates if coordinates.frame.name == "fk5" else coordinates.icrs
    return np.asarray(found.ra.deg), np.asarray(found.dec.deg)


def load(path: Path, options: ReadOptions) -> Loaded:
    faults.choose_table([""], options.table)
    with faults.reading("DS9 regions"):
        regions = regions_in(path.read_text(options.encoding or "utf-8-sig"))
        rows = [_row(number, region) for number, region in enumerate(regions, 1)]
    return astropy_tables.loaded(pa.Table.from_pylist(rows, _SCHEMA))


def _row(number: int, region: Any) -> dict[str, object]:
    centre: Any = getattr(region, "center", None)
    if not hasattr(centre, "frame") or not region.meta.get("include", True):
        raise InputError(
            f"region {number} is no position on the sky: it is in pixels, excluded, or has no centre."
        )
    ra, dec = map(float, angles_deg(centre))
    return {"ra": ra, "dec": dec, "text": getattr(region, "text", region.meta.get("text"))}
