"""LSDB nests the stored table `detections` in `objects`, in order of time.

    python light_curves_lsdb.py DB OUT.parquet

The same job is

    skyjoin xmatch db:objects db:detections --db DB --radius 1arcsec -o OUT.parquet \
        --aggregate 'nest(mjd_2, mag_2, band_2 order by mjd_2) as lc'
"""

import sys

import lsdb

# LSDB needs a limit on the neighbours. No object has more detections, and a higher limit is slower.
_MOST_DETECTIONS = 100


def in_order(partition):
    kept = partition.drop(columns=["lc.ra", "lc.dec", "lc._dist_arcsec"])
    return kept.sort_values("lc.mjd") if len(kept) else kept


def light_curves(db):
    objects = lsdb.open_catalog(f"{db}/objects", columns=["id", "ra", "dec"])
    detections = lsdb.open_catalog(f"{db}/detections", columns=["ra", "dec", "mjd", "mag", "band"])
    nested = objects.crossmatch_nested(
        detections, radius_arcsec=1.0, n_neighbors=_MOST_DETECTIONS, nested_column_name="lc"
    )
    return nested.map_partitions(in_order).compute(progress_bar=False)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    light_curves(sys.argv[1]).to_parquet(sys.argv[2])
