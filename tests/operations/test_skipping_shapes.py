"""Skipping row groups and features of layers never changes a row."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

from skyjoin.io import gis
from skyjoin.io.parquet import statistics
from skyjoin.io.statistics import Statistics
from tests.support.skipping import SEEDS_AND_STEPS, assert_skipping_keeps_rows, scattered_around

geopandas = pytest.importorskip("geopandas")

GROUP_ROWS = 20
GREENWICH, FIJI, POLE = (0, 51), (180, -17), (0, 89)
PLACES = [GREENWICH, FIJI, POLE, (-100, 40), (120, -30), (20, 0)]
GEOMETRY, GEOGRAPHY = "ST_SetSRID(ST_GeomFromWKB(wkb), 4326)", "ST_GeogFromWKB(wkb)"
QUESTIONS = [
    ("join",),
    ("join", "--predicate", "touches", "--how", "left"),
    ("join", "--distance", "30km"),
    ("join", "--distance", "900km", "--find", "nearest"),
    ("join", "--distance", "30km", "--find", "nearest-right"),
    ("join", "--distance", "30km", "--find", "one-to-one"),
    ("join", "--distance", "0.4", "--planar"),
    ("join", "--find", "nearest", "--by", "overlap"),
    ("join", "--predicate", "disjoint", "--aggregate", "count(*)"),
    ("join", "--find", "nearest"),
    ("join", "--how", "right-only"),
    ("xmatch", "--radius", "30km"),
    ("xmatch", "--radius", "30km", "--edges", "spherical"),
]


def layer(random, places, rows_per_place, size_deg=0.15, in_first_turn=True):
    """Squares in longitude and latitude, from west to east in each place. A few have no shape."""
    shapes = []
    for place in places:
        lon, lat = scattered_around(random, place, rows_per_place, 0.4)
        lon = (lon + 180) % 360 - 180 if in_first_turn else lon
        lon, lat = np.sort(lon), lat.clip(max=90 - size_deg)
        shapes.extend(shapely.box(lon, lat, lon + size_deg, lat + size_deg))
    shapes[3], shapes[4] = None, shapely.Polygon()
    return geopandas.GeoDataFrame({"id": range(len(shapes))}, geometry=shapes, crs="OGC:CRS84")


def with_covering(frame, path, **options):
    frame.to_parquet(path, write_covering_bbox=True, row_group_size=GROUP_ROWS, **options)
    return path


def with_own_boxes(frame, path):
    """As a GEOMETRY column, and with no GeoParquet metadata."""
    geoarrow = pytest.importorskip("geoarrow.types")
    shapes = geoarrow.wkb(crs=frame.crs).to_pyarrow().wrap_array(pa.array(frame.geometry.to_wkb()))
    pq.write_table(pa.table({"id": frame["id"], "geometry": shapes}), path, GROUP_ROWS, store_schema=False)
    return path


def with_index(frame, path):
    frame[~(frame.geometry.isna() | frame.geometry.is_empty)].to_file(path)
    return path


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    """So that the first rows of a layer are not all of it."""
    monkeypatch.setattr(gis, "_BATCH_BYTES", 1000)
    monkeypatch.setattr(gis.gdal, "_MAX_BATCH_ROWS", 50)


@pytest.fixture(scope="module")
def layouts(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("layers"), np.random.default_rng(29)
    frame = layer(random, PLACES, 60)
    frame.to_parquet(folder / "native.parquet", geometry_encoding="geoarrow", row_group_size=GROUP_ROWS)
    return [
        with_covering(frame, folder / "covering.parquet"),
        with_index(frame, folder / "layer.gpkg"),
        with_covering(layer(random, PLACES, 60, in_first_turn=False), folder / "to_360.parquet"),
        with_own_boxes(frame, folder / "geometry.parquet"),
        with_index(frame, folder / "layer.fgb"),
        with_covering(frame, folder / "partial.parquet", write_statistics=["bbox.ymin", "bbox.ymax"]),
        folder / "native.parquet",
    ]


def ids_only(question):
    if "--aggregate" in question:
        return ()
    return "--columns", "id" if "right-only" in question else "id_1,id_2"


@pytest.mark.parametrize(("seed", "step"), SEEDS_AND_STEPS)
def test_skipping_changes_no_row_for_any_question_or_layout(cli, layouts, seed, step):
    random, shares, row_count = np.random.default_rng(seed), [], 0
    for number, (command, *question) in list(enumerate(QUESTIONS))[::step]:
        layer(random, [PLACES[(seed + number) % 3]], 8, 0.3).to_parquet("small.parquet")
        inputs = random.permutation(["small.parquet", layouts[(seed + number) % len(layouts)]])
        rows, share = assert_skipping_keeps_rows(cli, command, *inputs, *question, *ids_only(question))
        shares.append(share)
        row_count += len(rows)
    assert row_count > 20
    assert np.median(shares) < 0.5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("system", "place"),
    [("EPSG:27700", GREENWICH), ("EPSG:3460", FIJI), ("EPSG:3413", POLE)],
)
def test_a_small_side_in_another_system(cli, layouts, system, place):
    layer(np.random.default_rng(1), [place], 8, 0.3).to_crs(system).to_parquet("small.parquet")
    for large, question in zip(layouts[1:3], [(), ("--distance", "20km")], strict=True):
        command = "join", large, "small.parquet", *question, *ids_only(question)
        rows, share = assert_skipping_keeps_rows(cli, *command)
        assert rows
        assert share < 0.6


@pytest.mark.slow
@pytest.mark.parametrize(("system", "place"), [("EPSG:3413", POLE), ("EPSG:3857", GREENWICH)])
def test_a_large_side_on_a_map(cli, tmp_path, system, place):
    random = np.random.default_rng(2)
    frame = layer(random, [place, (place[0] + 3, place[1] - 9)], 100).to_crs(system)
    layer(random, [place], 8, 0.3).to_parquet("small.parquet")
    questions = [("join", "--to-crs", "EPSG:4326"), ("xmatch", "--radius", "20km"), ("join",)]
    for large in (with_covering(frame, tmp_path / "map.parquet"), with_index(frame, tmp_path / "map.gpkg")):
        for command, *question in questions:
            options = *question, *ids_only(question)
            rows, share = assert_skipping_keeps_rows(cli, command, "small.parquet", large, *options)
            assert rows
            assert share <= 0.6


def test_shapes_out_of_reach_are_not_read_for_their_size(cli, layouts, tmp_path):
    """Only the first row group is looked at, for what kind of positions the file has."""
    layer(np.random.default_rng(1), [GREENWICH], 8, 0.3).to_parquet("small.parquet")
    content, footer = bytearray(layouts[0].read_bytes()), pq.read_metadata(layouts[0])
    for number in range(footer.num_row_groups // 2, footer.num_row_groups):
        start = footer.row_group(number).column(1).dictionary_page_offset
        content[start : start + 20] = b"\xff" * 20
    (tmp_path / "spoilt.parquet").write_bytes(content)
    expected = cli("join", "small.parquet", layouts[0], "--ordered", "--tile-rows", 20).rows
    assert (
        cli("join", "small.parquet", "spoilt.parquet", "--ordered", "--tile-rows", 20).rows == expected != []
    )
    assert cli("join", "small.parquet", "spoilt.parquet", "--how", "right").code != 0


def test_points_beyond_the_rim_of_a_map_are_not_skipped(cli):
    lat = np.linspace(80, 89.9, 100)
    points = geopandas.GeoDataFrame({"id": range(100)}, geometry=shapely.points(lat * 0, lat), crs=4326)
    zone = geopandas.GeoDataFrame({"id": [0]}, geometry=[shapely.box(-1, 89.2, 1, 89.8)], crs=4326)
    zone.to_crs(3857).to_parquet("zone.parquet")
    command = "join", with_covering(points, "points.parquet"), "zone.parquet", "--columns", "id_1"
    assert len(assert_skipping_keeps_rows(cli, *command)[0]) >= 5


def test_a_great_circle_leaves_the_box_of_its_ends(cli):
    arcs = [shapely.LineString([(-40, lat), (40, lat)]) for lat in [-60] * GROUP_ROWS + [60] * GROUP_ROWS]
    large = with_covering(
        geopandas.GeoDataFrame({"id": range(2 * GROUP_ROWS)}, geometry=arcs, crs=4326), "arcs.parquet"
    )
    pq.write_table(pa.table({"lon": [0.0], "lat": [66.14]}), "top.parquet")
    command = "xmatch", "top.parquet", large, "--radius", "5km", "--edges2", "spherical", "--columns", "id_2"
    rows, share = assert_skipping_keeps_rows(cli, *command)
    assert (len(rows), share) == (GROUP_ROWS, 0.5)


def test_a_covering_whose_rows_cross_the_antimeridian(cli):
    halves = shapely.MultiPolygon([shapely.box(178, 0, 180, 1), shapely.box(-180, 0, -178, 1)])
    shapes = [shapely.box(-179, 0, -177, 1), halves, shapely.box(177, 0, 179, 1), shapely.box(0, 50, 1, 51)]
    boxes = [shape.bounds for shape in shapes]
    boxes[1] = 178, 0, -178, 1
    table = pq.read_table(with_covering(geopandas.GeoDataFrame(geometry=shapes, crs=4326), "seam.parquet"))
    table = table.set_column(
        table.schema.get_field_index("bbox"), "bbox", pa.array(boxes, table["bbox"].type)
    )
    pq.write_table(table, "seam.parquet", row_group_size=3)
    pq.write_table(pa.table({"lon": [179.5], "lat": [0.5]}), "point.parquet")
    rows, share = assert_skipping_keeps_rows(
        cli, "join", "point.parquet", "seam.parquet", "--columns", "lon_1"
    )
    assert (len(rows), share) == (1, 0.5)


def test_a_covering_of_single_precision_may_be_rounded_inwards(cli):
    x = 100 + 3e-6
    frame = geopandas.GeoDataFrame({"id": [0, 1]}, geometry=shapely.points([x, 0], 0), crs=4326)
    table = pq.read_table(with_covering(frame, "singles.parquet"))
    singles = table["bbox"].cast(pa.struct((field.name, pa.float32()) for field in table["bbox"].type))
    pq.write_table(table.set_column(2, "bbox", singles), "singles.parquet", row_group_size=1)
    pq.write_table(pa.table({"lon": [x], "lat": [0.0]}), "point.parquet")
    command = "join", "point.parquet", "singles.parquet", "--columns", "id_2"
    assert assert_skipping_keeps_rows(cli, *command) == (["0"], 0.5)


def test_a_covering_that_names_no_column_is_ignored(cli, layouts):
    table = pq.read_table(layouts[0])
    geo = json.loads(table.schema.metadata[b"geo"])
    geo["columns"]["geometry"]["covering"] = {"bbox": {"xmin": ["gone", "xmin"]}}
    pq.write_table(table.replace_schema_metadata({"geo": json.dumps(geo)}), "odd.parquet", GROUP_ROWS)
    layer(np.random.default_rng(1), [FIJI], 8, 0.3).to_parquet("small.parquet")
    assert assert_skipping_keeps_rows(cli, "join", "small.parquet", "odd.parquet", *ids_only(()))[1] == 1


def test_an_outdated_extent_of_a_geopackage_loses_no_feature(cli, tmp_path):
    large = with_index(layer(np.random.default_rng(3), PLACES, 60), tmp_path / "layer.gpkg")
    with closing(sqlite3.connect(large)) as database, database:
        database.execute("UPDATE gpkg_contents SET min_x = 0, min_y = 0, max_x = 1, max_y = 1")
    layer(np.random.default_rng(1), [GREENWICH], 8, 0.3).to_parquet("small.parquet")
    rows, share = assert_skipping_keeps_rows(cli, "join", "small.parquet", large, *ids_only(()))
    assert rows
    assert share < 0.2


@pytest.mark.parametrize("suffix", ["gpkg", "fgb"])
def test_features_keep_the_order_of_their_file(cli, tmp_path, suffix):
    """So the first of several that tie stays the first."""
    frame = layer(np.random.default_rng(3), PLACES, 60).sample(frac=1, random_state=0)
    large = with_index(frame, tmp_path / f"layer.{suffix}")
    layer(np.random.default_rng(1), [GREENWICH], 8, 1).to_parquet("small.parquet")
    options = "--predicate", "intersects", "--find", "nearest", *ids_only(())
    rows, share = assert_skipping_keeps_rows(cli, "join", "small.parquet", large, *options)
    assert rows
    assert share < 0.2


@pytest.mark.parametrize("suffix", ["gpkg", "fgb"])
def test_a_layer_that_is_out_of_reach_gives_no_feature(cli, layouts, suffix):
    layer(np.random.default_rng(1), [(-30, -60)], 8).to_parquet("small.parquet")
    large = layouts[0].with_name(f"layer.{suffix}")
    assert assert_skipping_keeps_rows(cli, "join", "small.parquet", large, *ids_only(())) == ([], 0)


def test_a_flatgeobuf_that_is_cut_short_is_refused(cli, layouts, tmp_path):
    (tmp_path / "short.fgb").write_bytes(layouts[4].read_bytes()[:-5000])
    for place in PLACES[:3]:
        layer(np.random.default_rng(1), [place], 8).to_parquet("small.parquet")
        assert cli("join", "small.parquet", "short.fgb").code != 0


@pytest.mark.slow
@pytest.mark.parametrize(("maker", "version"), [(GEOMETRY, "1.1"), (GEOMETRY, "2.0"), (GEOGRAPHY, "2.0")])
def test_files_that_sedonadb_wrote(cli, tmp_path, maker, version):
    db, random = pytest.importorskip("sedonadb").connect(), np.random.default_rng(4)
    points = np.concatenate([scattered_around(random, place, 60, 0.4) for place in PLACES], axis=1)
    wkb = shapely.to_wkb(shapely.points((points[0] + 180) % 360 - 180, points[1]))
    db.create_data_frame(pa.table({"id": range(len(wkb)), "wkb": pa.array(wkb)})).to_view("points")
    large = tmp_path / "sedona.parquet"
    db.sql(f"SELECT id, {maker} AS geometry FROM points").to_parquet(
        large, geoparquet_version=version, max_row_group_size=GROUP_ROWS
    )
    if maker == GEOGRAPHY:
        west, _, east, _ = Statistics(statistics.row_groups(str(large), 0, ["geometry"])).boxes("geometry")
        assert (west > east).any()
    for place in PLACES[:3]:
        layer(random, [place], 8, 0.3).to_parquet("small.parquet")
        command = "xmatch", "small.parquet", large, "--radius", "20km", *ids_only(())
        rows, share = assert_skipping_keeps_rows(cli, *command)
        assert rows
        assert share < 0.5
