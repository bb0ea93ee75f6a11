"""The names and descriptions that make a table's folder a HATS collection."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from skyjoin.io.parquet import summary
from skyjoin.store.layout import point_map
from skyjoin.store.layout.manifest import Leaf, Table
from skyjoin.tables import leaves
from skyjoin.tables.tiled import KEY
from skyjoin.version import __version__
from tiler.healpix import FINEST_ORDER, PIXEL_COUNT

_CATALOG, _MARGIN = "catalog", "margin"


def leaf_path(keys: tuple[int, int], is_margin: bool) -> str:
    """
    >>> leaf_path((4**20 * 12345, 4**20 * 12346), False)
    'catalog/dataset/Norder=9/Dir=10000/Npix=12345.parquet'
    """
    if keys[0] >= PIXEL_COUNT:
        return f"unplaced/{keys[0] - PIXEL_COUNT}.parquet"
    order, pixel = _pixel_of(keys)
    catalog = _MARGIN if is_margin else _CATALOG
    return f"{catalog}/dataset/Norder={order}/Dir={pixel // 10000 * 10000}/Npix={pixel}.parquet"


def _pixel_of(keys: tuple[int, int]) -> tuple[int, int]:
    size = keys[1] - keys[0]
    return FINEST_ORDER - size.bit_length() // 2, keys[0] // size


def describe(table: Table, folder: Path, earlier: Table | None) -> None:
    """Describe the files in a table's folder. The folder of its `earlier` state is beside that one."""
    on_sky = _on_sky(table)
    kind = "source" if table.time else "object"
    _catalog(table, folder / _CATALOG, on_sky, obs_collection=table.name, dataproduct_type=kind)
    _catalog(
        table,
        folder / _MARGIN,
        table.margins,
        obs_collection=f"{table.name}_margin",
        dataproduct_type="margin",
        hats_primary_table_url=_CATALOG,
        hats_margin_threshold=round(table.margin_deg * 3600, 9),
    )
    _properties(
        folder / "collection.properties",
        obs_collection=table.name,
        hats_primary_table_url=_CATALOG,
        all_margins=_MARGIN,
        default_margin=_MARGIN,
    )
    point_map.write(_pixel_counts(table, folder, earlier), folder / _CATALOG / point_map.FILE_NAME)


def _on_sky(table: Table) -> list[Leaf]:
    return [leaf for leaf in table.leaves if leaf.keys[0] < PIXEL_COUNT]


def _pixel_counts(table: Table, folder: Path, earlier: Table | None) -> np.ndarray:
    """Where the earlier state has its counts, only the leaves that have changed are read."""
    now, before = set(_on_sky(table)), set(_on_sky(earlier) if earlier else ())
    if earlier and now & before:
        earlier_folder = folder.with_name(earlier.folder)
        rows_before = sum(leaf.rows for leaf in before)
        counts = point_map.read(earlier_folder / _CATALOG / point_map.FILE_NAME, rows_before)
        if counts is not None:
            counts -= point_map.counted(earlier_folder / leaf.path for leaf in before - now)
            counts += point_map.counted(folder / leaf.path for leaf in now - before)
            return counts
    return point_map.counted(folder / leaf.path for leaf in now)


def _catalog(table: Table, folder: Path, files: Sequence[Leaf], **properties: object) -> None:
    assert table.position
    (folder / "dataset").mkdir(parents=True, exist_ok=True)
    leaves.write(table.schema, [], empty := folder / "dataset" / "_common_metadata")
    rows = sum(leaf.rows for leaf in files)
    summary.write(empty.with_name("_metadata"), empty, [folder.parent / leaf.path for leaf in files], rows)
    pixels = [_pixel_of(leaf.keys) for leaf in files]
    lines = ["Norder,Npix", *(f"{order},{pixel}" for order, pixel in pixels)]
    (folder / "partition_info.csv").write_text("\n".join(lines) + "\n")
    _properties(
        folder / "hats.properties",
        **properties,
        hats_nrows=rows,
        hats_col_ra=table.position[0],
        hats_col_dec=table.position[1],
        hats_col_healpix=KEY,
        hats_col_healpix_order=FINEST_ORDER,
        hats_npix_suffix=".parquet",
        hats_order=max((order for order, _ in pixels), default=0),
        hats_builder=f"skyjoin v{__version__}",
    )


def _properties(path: Path, **values: object) -> None:
    path.write_text("".join(f"{key}={_escaped(str(value))}\n" for key, value in values.items()))


def _escaped(text: str) -> str:
    r"""As a Java properties file spells it.

    >>> print(_escaped("α J2000\n"))
    \u03b1 J2000\u000a
    """

    def units(found: re.Match[str]) -> str:
        return "\\u" + found[0].encode("utf-16-be").hex(" ", 2).replace(" ", "\\u")

    return re.sub(r"[^ -\[\]-~]|^ ", units, text)
