"""Match a small table with a large one where it lies, as each tool's best user would.

    python in_place_peers.py lsdb TARGETS CATALOG COLUMNS OUT
    python in_place_peers.py sedonadb BUILDINGS DISTRICT OUT

COLUMNS are the catalog's, with commas between them, or `all`. DISTRICT is a file of WKT.
"""

import re
import sys
from pathlib import Path

# Reading is mostly waiting, so more threads than cores pay.
_DASK_THREADS = 16


def lsdb(targets_path, catalog_url, columns, out):
    import dask
    import lsdb
    import pandas

    catalog = lsdb.open_catalog(catalog_url, columns="all" if columns == "all" else columns.split(","))
    targets = lsdb.from_dataframe(pandas.read_parquet(targets_path), margin_threshold=None)
    pairs = targets.crossmatch(catalog, radius_arcsec=1.0, suffixes=("_1", "_2"), suffix_method="all_columns")
    with dask.config.set(scheduler="threads", num_workers=_DASK_THREADS):
        pairs.compute(progress_bar=False).to_parquet(out)


def sedonadb(buildings_path, district_path, out):
    """A join would read every row group. Only a constant shape lets SedonaDB skip by the covering."""
    import sedonadb

    wkt = Path(district_path).read_text()
    if not re.fullmatch(r"[\w\s.,()+-]+", wkt):
        sys.exit(f"{district_path} is not WKT.")
    db = sedonadb.connect()
    db.read_parquet(buildings_path).to_view("buildings")
    # A parameter would load pyarrow and pandas, which takes longer than the query.
    db.sql(
        "SELECT id AS id_1, height AS height_1, geometry AS geometry_1 FROM buildings "
        f"WHERE ST_Intersects(geometry, ST_SetSRID(ST_GeomFromText('{wkt}'), 4326))"
    ).to_parquet(out)


if __name__ == "__main__":
    by_name = {peer.__name__: peer for peer in (lsdb, sedonadb)}
    if len(sys.argv) < 5 or sys.argv[1] not in by_name:
        sys.exit(__doc__)
    by_name[sys.argv[1]](*sys.argv[2:])
