"""The seven queries of Apache Sedona's SpatialBench that need no zone table, for skyjoin and for SedonaDB.

    python spatialbench.py QUERY FOLDER OUT.parquet      runs one on SedonaDB

Columns have the names of the official answers. Q5 leaves out the customer's name, in both tools. The shapes
declare no CRS, so distances and areas are in plain degrees.
"""

import shlex
import subprocess
import sys
from pathlib import Path

CENTRE = "POINT (-111.7610 34.8697)"
BOX = "POLYGON ((-111.906 34.7347, -111.616 34.7347, -111.616 35.0047, -111.906 35.0047, -111.906 34.7347))"

# {data} is the folder. centre.tsv and box.tsv hold the two shapes above, under the header "geometry".
SKYJOIN = {
    "q1": """join {data}/trip.parquet {data}/centre.tsv --geom1 t_pickuploc --distance 0.45 --suffixes ,_2
        --columns 't_tripkey, st_x(t_pickuploc) as pickup_lon, st_y(t_pickuploc) as pickup_lat,
            t_pickuptime, distance as distance_to_center'
        --order-by 'distance_to_center, t_tripkey' --limit 100""",
    "q3": """join {data}/trip.parquet {data}/box.tsv --geom1 t_pickuploc --distance 0.045 --suffixes ,_2
        --group-by 'date_trunc("month", t_pickuptime) as pickup_month' --order-by pickup_month
        --aggregate 'count() as total_trips, mean(t_distance) as avg_distance,
            mean(seconds(t_dropofftime - t_pickuptime)) as avg_duration_seconds, mean(t_fare) as avg_fare'""",
    "q5": """select {data}/trip.parquet --group-by 't_custkey as c_custkey, date_trunc("month",
            t_pickuptime) as pickup_month'
        --aggregate 'st_area(st_convexhull(st_union(t_dropoffloc))) as monthly_travel_hull_area,
            count() as dropoff_count'
        --where 'dropoff_count > 5' --order-by 'monthly_travel_hull_area desc, c_custkey, pickup_month'
            --limit 100""",
    "q7": """select {data}/trip.parquet --columns 't_tripkey, t_distance as reported_distance_m,
            st_distance(t_pickuploc, t_dropoffloc) / 0.000009 as line_distance_m,
            reported_distance_m / line_distance_m as detour_ratio'
        --where 'line_distance_m > 0' --order-by 'detour_ratio desc, reported_distance_m desc,
            t_tripkey' --limit 100""",
    "q8": """join {data}/building.parquet {data}/trip.parquet --geom1 b_boundary --geom2 t_pickuploc
            --distance 0.0045 --suffixes ,_2
        --aggregate 'count() as nearby_pickup_count' --columns b_buildingkey,b_name,nearby_pickup_count
        --order-by 'nearby_pickup_count desc, b_buildingkey' --limit 100""",
    "q9": """join {data}/building.parquet --geom b_boundary --measures overlap,jaccard
            --where 'b_buildingkey_1 < b_buildingkey_2'
        --columns 'b_buildingkey_1 as building_1, b_buildingkey_2 as building_2,
            st_area(b_boundary_1) as area1,
            st_area(b_boundary_2) as area2, overlap as overlap_area, jaccard as iou'
        --order-by 'iou desc, building_1, building_2' --limit 100""",
    "q12": """join {data}/trip.parquet {data}/building.parquet --geom1 t_pickuploc --geom2 b_boundary
            --find nearest --neighbors 5 --suffixes ,_2
        --aggregate 'mean(distance) as avg_distance_to_5_nearest'
            --columns t_tripkey,avg_distance_to_5_nearest
        --order-by 'avg_distance_to_5_nearest desc, t_tripkey' --limit 100""",
}

VIEWS = {
    "trips": """SELECT *, ST_GeomFromWKB(t_pickuploc) AS pickup, ST_GeomFromWKB(t_dropoffloc) AS dropoff
        FROM trip""",
    "buildings": "SELECT b_buildingkey, b_name, ST_GeomFromWKB(b_boundary) AS outline FROM building",
}
SEDONADB = {
    "q1": f"""SELECT t_tripkey, ST_X(pickup) AS pickup_lon, ST_Y(pickup) AS pickup_lat, t_pickuptime,
        ST_Distance(pickup, ST_GeomFromText('{CENTRE}')) AS distance_to_center
        FROM trips WHERE ST_DWithin(pickup, ST_GeomFromText('{CENTRE}'), 0.45) ORDER BY 5, 1 LIMIT 100""",
    "q3": f"""SELECT date_trunc('month', t_pickuptime) AS pickup_month, count(*) AS total_trips,
            avg(t_distance::double) AS avg_distance,
        avg(to_unixtime(t_dropofftime) - to_unixtime(t_pickuptime)) AS avg_duration_seconds,
            avg(t_fare::double) AS avg_fare
        FROM trips WHERE ST_DWithin(pickup, ST_GeomFromText('{BOX}'), 0.045) GROUP BY 1 ORDER BY 1""",
    "q5": """SELECT t_custkey AS c_custkey, date_trunc('month', t_pickuptime) AS pickup_month,
        ST_Area(ST_ConvexHull(ST_Collect_Agg(dropoff))) AS monthly_travel_hull_area, count(*) AS dropoff_count
        FROM trips GROUP BY 1, 2 HAVING count(*) > 5 ORDER BY 3 DESC, 1, 2 LIMIT 100""",
    "q7": """SELECT *, reported_distance_m / line_distance_m AS detour_ratio FROM (
        SELECT t_tripkey, t_distance::double AS reported_distance_m, ST_Distance(pickup,
            dropoff) / 0.000009 AS line_distance_m FROM trips
        ) WHERE line_distance_m > 0 ORDER BY 4 DESC, 2 DESC, 1 LIMIT 100""",
    "q8": """SELECT b_buildingkey, b_name, count(*) AS nearby_pickup_count
        FROM trips JOIN buildings ON ST_DWithin(pickup, outline, 0.0045) GROUP BY 1, 2 ORDER BY 3 DESC,
            1 LIMIT 100""",
    "q9": """SELECT *, overlap_area / (area1 + area2 - overlap_area) AS iou FROM (
        SELECT a.b_buildingkey AS building_1, b.b_buildingkey AS building_2, ST_Area(a.outline) AS area1,
            ST_Area(b.outline) AS area2,
            ST_Area(ST_Intersection(a.outline, b.outline)) AS overlap_area
        FROM buildings a JOIN buildings b ON a.b_buildingkey < b.b_buildingkey
            AND ST_Intersects(a.outline, b.outline)
        ) ORDER BY 6 DESC, 1, 2 LIMIT 100""",
    "q12": """SELECT t_tripkey, avg(ST_Distance(pickup, outline)) AS avg_distance_to_5_nearest
        FROM trips JOIN buildings ON ST_KNN(pickup, outline, 5, false) GROUP BY 1 ORDER BY 2 DESC,
            1 LIMIT 100""",
}


def write_inputs(folder: Path, scale: float) -> None:
    """The official answers are for a scale of 1."""
    generator = Path(sys.executable).with_name("spatialbench-cli")
    tables = ["--format=parquet", "--tables", "trip,building"]
    subprocess.run([generator, "-s", str(scale), *tables, "--output-dir", folder], check=True)
    for name, shape in (("centre", CENTRE), ("box", BOX)):
        (folder / f"{name}.tsv").write_text(f"geometry\n{shape}\n")


def arguments(query: str, folder: Path) -> list[str | Path]:
    """What follows `skyjoin` on the command line."""
    words = shlex.split(SKYJOIN[query])
    return [folder / word.removeprefix("{data}/") if word.startswith("{data}/") else word for word in words]


def on_sedonadb(query: str, folder: str, out: str) -> None:
    import pyarrow.parquet
    import sedonadb

    db = sedonadb.connect()
    for table in ("trip", "building"):
        db.read_parquet(f"{folder}/{table}.parquet").to_view(table)
    for name, text in VIEWS.items():
        db.sql(text).to_view(name)
    pyarrow.parquet.write_table(db.sql(SEDONADB[query]).to_arrow_table(), out)


if __name__ == "__main__":
    on_sedonadb(*sys.argv[1:])
