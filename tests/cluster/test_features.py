"""Conditions, aggregates, shape functions and the like, on YARN and on Spark. Each run holds several."""

import io
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
import shapely

import skyjoin
from skyjoin.tables import leaves
from tests.support import awkward_tables, brute_force
from tests.support.hadoop import parquet_of
from tests.support.runs import INFRARED, OPTICAL, SAMPLES, assert_same_rows
from tests.support.surveys import Database

XRAY = SAMPLES / "xray.csv"


@pytest.fixture(params=["hadoop", "spark"])
def runner(request):
    request.getfixturevalue({"hadoop": "small_jobs", "spark": "spark"}[request.param])
    return request.param


def sightings(rng, rows, dec_deg):
    ra, dec = rng.uniform(0, 0.05, (2, rows))
    columns = {
        "n": np.arange(rows),
        "ra": 10 + ra,
        "dec": dec_deg + dec,
        "band": rng.choice(["g", "r"], rows),
    }
    return pa.table(columns | {"mjd": rng.uniform(0, 10, rows), "mag": rng.uniform(15, 20, rows)})


def with_row_group_spoilt(parquet, number):
    group, content = pq.read_metadata(io.BytesIO(parquet)).row_group(number), bytearray(parquet)
    for chunk in map(group.column, range(group.num_columns)):
        start = chunk.dictionary_page_offset or chunk.data_page_offset
        content[start : start + chunk.total_compressed_size] = b"\xff" * chunk.total_compressed_size
    return bytes(content)


def test_light_curves_under_conditions_are_ordered_and_skip_what_is_out_of_reach(cli, hadoop, runner):
    rng = np.random.default_rng(0)
    stars, near = sightings(rng, 80, 0), sightings(rng, 3000, 0)
    detections = pa.concat_tables([near, sightings(rng, 3000, 40)])
    # No process can read the last row group, which is far from every star.
    spoilt = with_row_group_spoilt(parquet_of(detections, row_group_size=1000), 5)
    inputs = hadoop.write("stars.parquet", parquet_of(stars)), hadoop.write("detections.parquet", spoilt)
    pairing = ("--radius", 15, "--on", "band", "--match-if", "abs(mjd_1 - mjd_2) <= 3", "--how", "left")
    result = ("--aggregate", "nest(mjd_2, mag_2 order by mjd_2) as lc, count() as epochs")
    result += ("--columns", "n_1,epochs,lc", "--order-by", "epochs desc, n_1", "-o", "curves.parquet")
    done = cli("xmatch", *inputs, *pairing, *result, "-r", runner, "--workers", 1, "--tile-rows", 1000)
    assert done.code == 0 and "3 of 6 row groups" in done.err, done.err

    expected, seen = [], near.to_pylist()
    for star, apart in zip(stars.to_pylist(), brute_force.separations_arcsec(stars, near), strict=True):
        close = (seen[row] for row in np.flatnonzero(apart <= 15))
        own = [one for one in close if one["band"] == star["band"] and abs(one["mjd"] - star["mjd"]) <= 3]
        curve = [{"mjd": one["mjd"], "mag": one["mag"]} for one in sorted(own, key=lambda one: one["mjd"])]
        expected.append({"n_1": star["n"], "epochs": len(curve), "lc": curve})
    expected.sort(key=lambda row: -row["epochs"])
    assert pq.read_table("curves.parquet").to_pylist() == expected and expected[40]["epochs"] > 5


def test_aggregates_of_shape_functions_equal_shapely_and_pandas_on_the_pairs(runner):
    rng = np.random.default_rng(1)
    zones, plots = (shapely.buffer(shapely.points(rng.uniform(0, 900, (150, 2))), 40) for _ in range(2))
    kinds = rng.integers(0, 8, 150)
    left, right = (pa.table({"kind": kinds, "geometry": shapely.to_wkt(one, -1)}) for one in (zones, plots))
    shared = "st_area(st_intersection(geometry_1, geometry_2))"
    aggregate = f"count() as n, median({shared}) as middle, sum({shared} / st_area(geometry_2)) as plots"
    how = {"runner": runner, "workers": 1, "tile_rows": 100, "into": "pandas"}
    found = skyjoin.join(left, right, group_by="kind_1 // 2 as bin", aggregate=aggregate, **how)

    i, j = np.nonzero(shapely.intersects(zones[:, None], plots))
    areas = shapely.area(shapely.intersection(zones[i], plots[j]))
    pairs = pd.DataFrame({"area": areas, "share": areas / shapely.area(plots[j])}).groupby(kinds[i] // 2)
    expected = pairs.agg(n=("area", "size"), middle=("area", "median"), plots=("share", "sum"))
    found = found.set_index("bin").sort_index()
    assert len(expected) > 2 and list(found.index) == list(expected.index)
    np.testing.assert_allclose(found.to_numpy(float), expected.to_numpy(float))


def test_each_of_several_catalogs_gives_the_nearest_by_brute_force(cli, hadoop, runner):
    first, *others = tables = [pyarrow.csv.read_csv(path) for path in (XRAY, OPTICAL, INFRARED)]
    inputs = [hadoop.write(f"{number}.parquet", parquet_of(table)) for number, table in enumerate(tables)]
    options = ("--radius", 9, "--radius3", 15, "--find", "nearest", "--how", "left")
    how = ("-r", runner, "--workers", 1, "--columns", "id_1,id_2,id_3", "-o", hadoop.uri("rows"))
    done = cli("xmatch", *inputs, *options, *how)
    assert done.code == 0, done.err

    expected = [first["id"].to_pylist()]
    for other, radius_arcsec in zip(others, (9, 15), strict=True):
        apart = brute_force.separations_arcsec(first, other)
        nearest = brute_force.rows(apart <= radius_arcsec, apart, "nearest", how="left")
        expected.append(["" if j is None else str(other["id"][j]) for _, j, _ in nearest])
    assert sorted(hadoop.result_lines("rows")) == sorted(map("\t".join, zip(*expected, strict=True)))


def test_associate_gives_the_embedded_rows(cli, runner):
    command = ("associate", XRAY, OPTICAL, INFRARED, "--radius", 15, "--err", "err:arcsec")
    assert_same_rows(cli, command, "-r", runner, "--workers", 1)


def test_a_copied_database_is_read_where_it_lies(tmp_path, hadoop, bucket, runner, monkeypatch):
    left, right = (awkward_tables.catalog(np.random.default_rng(seed), 80, 20) for seed in (0, 1))
    apart = brute_force.separations_arcsec(left, right)
    pairs = brute_force.rows(apart <= 20, apart.round(7))
    local = Database(tmp_path)
    local.add("a", left)
    local.add("b", right)
    local.run("link", "a", "b", "--radius", 20, "--find", "all")

    own, on_hdfs, on_s3 = local.root / ".skyjoin", hadoop.uri("sky"), bucket.uri("sky")
    # The commands of the docs.
    hadoop.run("hadoop", "fs", "-mkdir", "-p", f"{on_hdfs}/.skyjoin/current")
    hadoop.run("hadoop", "fs", "-put", "-f", own / "data", f"{on_hdfs}/.skyjoin/")
    hadoop.run("hadoop", "fs", "-put", "-f", own / "current/database.json", f"{on_hdfs}/.skyjoin/current/")
    for path in [*(own / "data").rglob("*"), own / "current/database.json"]:
        if path.is_file():
            bucket.write(f"sky/{path.relative_to(local.root)}", path.read_bytes())
    shutil.rmtree(local.root)

    monkeypatch.setattr(leaves, "read", lambda *_: pytest.fail("the driver read a leaf"))
    for_match, for_query = (on_hdfs, on_s3) if runner == "hadoop" else (on_s3, on_hdfs)
    matched = skyjoin.xmatch("db:a", "db:b", radius=20, db=for_match, runner=runner, workers=1)
    assert brute_force.rows_of(matched) == pairs
    linked = skyjoin.DB(for_query).query("a.n, b.n FROM a, b").fetch(runner=runner, workers=1)
    assert sorted(linked.tolist()) == sorted(pair[:2] for pair in pairs)
    if runner == "spark":
        retiled = skyjoin.xmatch("db:a", "db:b", radius=20, db=on_s3, runner=runner, tile_rows=50)
        assert brute_force.rows_of(retiled) == pairs
