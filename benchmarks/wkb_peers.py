"""Join two Parquet files of WKB, as each tool's best user would.

    python wkb_peers.py PEER LEFT RIGHT OUT

`sedonadb` writes the pairs as Parquet, and so does `pycanopy`, for points in polygons.
`sjoin` and `skyjoin_frames` join GeoDataFrames into a GeoDataFrame, and save only its number of rows.
Both times include importing GeoPandas and reading the frames.
"""

import sys


def sedonadb(left_path, right_path, out):
    import sedonadb

    db = sedonadb.connect()
    db.read_parquet(left_path).to_view("a")
    db.read_parquet(right_path).to_view("b")
    db.sql(
        "SELECT a.id AS id_1, a.score AS score_1, b.id AS id_2, b.score AS score_2 "
        "FROM a JOIN b ON ST_Intersects(a.geometry, b.geometry)"
    ).to_parquet(out)


def pycanopy(points_path, polygons_path, out):
    import polars as pl
    from pycanopy import SpatialFrame, wkb_points_to_xy

    points = pl.read_parquet(points_path)
    x, y = wkb_points_to_xy(points["geometry"])
    points = points.select(id_1="id", score_1="score", x=pl.Series(x), y=pl.Series(y))
    polygons = pl.read_parquet(polygons_path).rename({"id": "id_2", "score": "score_2"})
    pairs = SpatialFrame.from_wkb_polygons(polygons, "geometry").lazy().within_join(points, "x", "y")
    pairs.select("id_1", "score_1", "id_2", "score_2").sink_parquet(out)


def _join_frames(join, left_path, right_path, out):
    import geopandas
    import numpy as np

    np.save(out, len(join(geopandas.read_parquet(left_path), geopandas.read_parquet(right_path))))


def sjoin(*paths):
    _join_frames(lambda left, right: left.sjoin(right), *paths)


def skyjoin_frames(*paths):
    import skyjoin

    _join_frames(lambda left, right: skyjoin.join(left, right, into="geopandas"), *paths)


if __name__ == "__main__":
    by_name = {peer.__name__: peer for peer in (sedonadb, pycanopy, sjoin, skyjoin_frames)}
    if len(sys.argv) != 5 or sys.argv[1] not in by_name:
        sys.exit(__doc__)
    by_name[sys.argv[1]](*sys.argv[2:])
