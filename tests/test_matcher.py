"""A `Matcher` gives the rows of `xmatch` or `join`, for every kind of table, whatever it read before."""

import gc
import os
import shutil
import sys
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
import shapely

import skyjoin
from skyjoin import InputError, Matcher, SkyjoinWarning, UsageError
from skyjoin.engine.budget import Budget
from skyjoin.operations.match.batches import tiled
from skyjoin.tables import leaves
from tests.support import awkward_tables, brute_force
from tests.support.skipping import write_catalog
from tests.support.surveys import Database
from tiler import healpix

pytestmark = pytest.mark.filterwarnings("ignore::skyjoin.SkyjoinWarning")
KINDS = ("stored", "hats", "parquet", "csv", "arrow")


def stars(seed, rows):
    rng = np.random.default_rng(seed)
    columns = {
        "band": rng.integers(0, 3, rows),
        "mag": rng.uniform(15, 22, rows).round(2),
        "size": rng.exponential(4, rows) * rng.choice([1, 1, 1, 40], rows),
        "east": rng.normal(0, 300, rows) * rng.choice([0, 1, 20], rows),
        "north": rng.normal(0, 300, rows),
        "year": rng.uniform(2000, 2030, rows),
        "z": rng.uniform(0.01, 1, rows),
    }
    catalog = awkward_tables.catalog(rng, rows, 40)
    return pa.table({name: catalog[name] for name in catalog.schema.names} | columns)


RIGHT = stars(0, 600)
BATCHES = [stars(1, 60), stars(2, 1), RIGHT[:0], stars(3, 40)]


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    """The one table in every form, each with the keywords that open it."""
    db = Database(tmp_path_factory.mktemp("matcher"))
    db.add("stars", RIGHT, "--tile-rows", 60)
    pyarrow.csv.write_csv(RIGHT, db.folder / "stars.csv")
    return {
        "stored": ("db:stars", {"db": db.root}),
        "hats": (db.root / "stars", {}),
        "parquet": (db.file(RIGHT), {}),
        "csv": (db.folder / "stars.csv", {}),
        "arrow": (RIGHT, {}),
    }


@pytest.fixture
def little_memory(monkeypatch):
    """A cache of a few cells, and a budget by which the rows near a batch go through the disk."""
    monkeypatch.setattr(Budget, "beside_cache", lambda memory: (Budget(1, 12_000), 12_000))
    monkeypatch.setattr(tiled, "_SMALL_CELL_BYTES", 2000)
    monkeypatch.setattr(tiled, "_ROWS_AT_ONCE", 25)


def assert_same(found, expected):
    assert found.schema == expected.schema
    assert list(map(str, found.to_pylist())) == list(map(str, expected.to_pylist()))


@pytest.mark.many_cases
@pytest.mark.parametrize("kind", KINDS)
def test_each_batch_has_the_pairs_of_brute_force(tables, kind):
    table, opening = tables[kind]
    for radius_arcsec, mode in [
        (20, {}),
        (30, {"find": "nearest", "neighbors": 2, "how": "left"}),
        (None, {"find": "nearest"}),
        (5, {"how": "left-only"}),
    ]:
        if kind == "hats" and "find" in mode:
            # Its rows are in another order, which decides ties.
            continue
        with Matcher(table, radius=radius_arcsec, **mode, **opening) as matcher:
            for batch in BATCHES:
                apart = brute_force.separations_arcsec(batch, RIGHT)
                expected = brute_force.rows(apart <= (radius_arcsec or np.inf), apart.round(7), **mode)
                found = brute_force.rows_of(matcher.match(batch), mode.get("how"))
                assert (sorted(found) == sorted(expected)) if kind == "hats" else (found == expected)


MOVING = {"pmra2": "east", "pmdec2": "north", "epoch2": 2000}
SKY_OPTIONS = [
    {"radius": 10, **MOVING, "epoch1": "year", "find": "nearest", "how": "left"},
    {"radius": 30, "aggregate": "count() as pairs, max(mag_2) as faintest", "how": "left"},
    {"radius": 10, **MOVING, "epoch1": 2030},
    {"find": "nearest", **MOVING, "epoch1": "year", "neighbors": 3},
    {"radius": 10, "pmra1": "east", "pmdec1": "north", "epoch1": 2000, "epoch2": "year"},
    {"err1": "size:arcsec", "err2": "size:arcsec", "sigma": 1},
    {"semiaxes2": "size:arcsec", "find": "nearest"},
    {"radius": "50kpc", "redshift2": "z"},
    {"radius": 20, "shift2": "30arcsec"},
    {"radius": "100deg", "find": "nearest", "ties": "all", "index": True},
    {"find": "nearest", "on": "band"},
    {"radius": 60, "on": "band", "match_if": "abs(mag_1 - mag_2) < 1", "find": "nearest"},
    {"radius": 40, "where1": "mag < 20", "where2": "band != 1", "where": "sep_arcsec > 5", "how": "left"},
    {"radius": 40, "in2": "cone(0, 0, 60)", "columns": "n_1, n_2, mag_1 - mag_2 as colour"},
    {"radius": 30, "group_by": "band_2", "aggregate": "count() as pairs"},
    {"radius": 30, "aggregate": "count() as pairs", "order_by": "pairs desc"},
    {"radius": 30, "order_by": "mag_2 desc", "limit": 7},
    {"radius": "20deg", "ra2": "mag", "dec2": "band", "find": "nearest"},
]


@pytest.mark.many_cases
@pytest.mark.parametrize("options", SKY_OPTIONS, ids=lambda options: "-".join(options))
def test_keywords_mean_what_they_do_in_xmatch(tables, options):
    for kind in ("stored", ["csv", "hats"][SKY_OPTIONS.index(options) % 2]):
        table, opening = tables[kind]
        with Matcher(table, **options, **opening) as matcher:
            matcher.match(BATCHES[3])
            expected = skyjoin.xmatch(BATCHES[0], table, **options, **opening)
            assert_same(matcher.match(BATCHES[0]), expected)
            assert len(expected)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("stored", SKY_OPTIONS[1]),
        pytest.param("hats", {"radius": 20, "how": "left"}, marks=pytest.mark.slow),
        pytest.param("stored", {"find": "nearest"}, marks=pytest.mark.slow),
        pytest.param("hats", SKY_OPTIONS[0], marks=pytest.mark.slow),
    ],
)
def test_a_table_larger_than_memory_gives_the_same_rows(tables, little_memory, kind, options):
    table, opening = tables[kind]
    with Matcher(table, **options, **opening) as matcher:
        matcher.match(BATCHES[1])
        assert_same(matcher.match(BATCHES[3]), skyjoin.xmatch(BATCHES[3], table, **options, **opening))


@pytest.mark.many_cases
@pytest.mark.parametrize(
    "options",
    [
        {"predicate": "within", "how": "left"},
        {"find": "nearest", "neighbors": 2},
        {},
        {"predicate": "disjoint"},
        {"distance": 1.5},
        {"measures": "overlap", "aggregate": "sum(overlap) as covered"},
        {"distance": "200km", "crs": "EPSG:4326", "find": "nearest"},
        {"predicate": "intersects", "command": "xmatch"},
    ],
    ids=str,
)
def test_shapes_are_joined_as_by_join(options):
    rng = np.random.default_rng(4)
    zones, first, second = (awkward_tables.shapes(rng, rows) for rows in (300, 30, 50))
    keywords = dict(options)
    function = getattr(skyjoin, keywords.pop("command", "join"))
    with Matcher(zones, tile_rows=8, **options) as matcher:
        for batch in (first, second):
            assert_same(matcher.match(batch), function(batch, zones, **keywords))
        if options.get("predicate") == "within":
            holds = brute_force.holds("within", second, zones)
            assert brute_force.rows_of(matcher.match(second)) == brute_force.rows(
                holds, 0 * holds, how="left"
            )


def test_batches_may_differ_in_their_library_columns_and_crs(tmp_path):
    pq.write_table(BATCHES[0], path := tmp_path / "batch.parquet")
    pyarrow.csv.write_csv(BATCHES[0], text := tmp_path / "batch.csv")
    frame = BATCHES[3].to_pandas().set_index("mag")
    with Matcher(RIGHT, radius=20, index=True) as matcher:
        for batch in (frame, path, BATCHES[0].select(["dec", "ra"]), text, frame[:5]):
            assert_same(matcher.match(batch), skyjoin.xmatch(batch, RIGHT, radius=20, index=True))
        assert_same(matcher.match(BATCHES[0].to_reader(7)), matcher.match(BATCHES[0]))
    zones = {"zone": ["a"], "geometry": [f"SRID=4326;{shapely.box(0, 0, 2, 2)}"]}
    with Matcher(zones, predicate="within", columns="zone_2", into="pandas") as matcher:
        for point in ("SRID=4326;POINT (1 1)", "SRID=3857;POINT (111000 111000)"):
            assert matcher.match({"geometry": [point]})["zone_2"].tolist() == ["a"]


def test_a_cell_is_read_once_and_only_if_a_batch_reaches_it(tables, monkeypatch):
    read, uris = leaves.read, []
    monkeypatch.setattr(leaves, "read", lambda leaf, *rest: uris.append(leaf.uri) or read(leaf, *rest))
    table, opening = tables["stored"]
    with Matcher(table, radius=60, **opening) as matcher:
        for batch in ({"ra": [200.3], "dec": [-17.1]}, {"ra": [200.3], "dec": [-17.1], "other": [1]}) * 2:
            assert len(matcher.match(batch))
    assert 0 < len(uris) == len(set(uris)) < len(list(tables["hats"][0].glob("catalog/**/*.parquet"))) / 4


def test_a_hats_catalog_on_the_web_is_fetched_only_where_batches_reach(tables, web):
    spot = {"ra": [200.3], "dec": [-17.1]}
    with Matcher(web.put("stars", tables["hats"][0].resolve()), radius=60) as matcher:
        leaves_opened = {request.path for request in web.requests() if "Npix=" in request.path}
        assert len(matcher.match(spot)) == (brute_force.separations_arcsec(spot, RIGHT) <= 60).sum() > 0
        assert 0 < len({request.path for request in web.requests()}) < len(leaves_opened) / 4
        matcher.match(spot)
        assert not web.requests()


def test_later_writes_are_not_seen(tmp_path):
    db, here = Database(tmp_path), {"ra": [1.0], "dec": [1.0]}
    db.add("t", {"name": ["old"], **here})
    path = db.file({"name": ["old"], **here})
    shutil.copytree(db.root / "t", catalog := tmp_path / "hats")
    stored, of_file, of_hats = (
        Matcher("db:t", db=db.root, radius=1),
        *(Matcher(one, radius=1) for one in (path, catalog)),
    )
    db.add("t", {"name": ["new"], **here}, "--replace")
    path.unlink()
    shutil.copytree(db.root / "t", catalog, dirs_exist_ok=True)
    for matcher in (stored, of_file):
        assert matcher.match(here)["name_2"].to_pylist() == ["old"]
    with pytest.raises(InputError, match="changed since it was opened"):
        of_hats.match(here)
    stored.close()
    db.add("other", here)
    assert len(os.listdir(db.root / ".skyjoin/versions")) == 1
    with pytest.raises(UsageError, match="closed"):
        stored.match(here)


def test_threads_share_a_matcher(tables):
    table, opening = tables["stored"]
    batches = [stars(seed, 5) for seed in range(12)]
    with Matcher(table, radius=20, **opening) as matcher, ThreadPoolExecutor(4) as threads:
        for batch, pairs in zip(batches, threads.map(matcher.match, batches), strict=True):
            apart = brute_force.separations_arcsec(batch, RIGHT)
            assert brute_force.rows_of(pairs) == brute_force.rows(apart <= 20, apart.round(7))


@pytest.mark.slow
def test_batches_leave_nothing_behind(tables, tmp_path):
    table, opening = tables["stored"]

    def held_after(calls):
        for _ in range(calls):
            matcher.match(BATCHES[1])
        gc.collect()
        # Python keeps the names of the last few thousand attributes that were looked up.
        sys._clear_type_cache()
        return tracemalloc.get_traced_memory()[0] + pa.total_allocated_bytes(), len(list(tmp_path.rglob("*")))

    with Matcher(table, radius=1, work_dir=tmp_path, **opening) as matcher:
        tracemalloc.start()
        (bytes_before, files_before), (bytes_after, files_after) = held_after(10), held_after(100)
        tracemalloc.stop()
    assert bytes_after - bytes_before < 10_000 and files_after == files_before
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"how": how}, "unmatched rows") for how in ("right", "right-only", "outer")),
        *(({"find": find}, "chooses a partner") for find in ("nearest-right", "one-to-one")),
        ({"output": "pairs.csv"}, "takes no output="),
        ({"runner": "local"}, "caller's process"),
        ({"distance": 1}, "radius= is a keyword of xmatch, and distance= is one of join"),
        ({"neighbours": 1}, "neighbors"),
        ({"memory": "1MB"}, "at least"),
    ],
)
def test_what_no_batch_can_answer_is_refused_at_once(options, message):
    with pytest.raises(UsageError, match=message):
        Matcher(RIGHT, radius=1, **options)


def test_a_file_that_does_not_fit_is_refused(tables, little_memory):
    with pytest.raises(UsageError, match="does not fit in memory"):
        Matcher(tables["parquet"][0], radius=1).match(BATCHES[0])


def test_a_bad_batch_is_named_and_the_next_one_is_matched():
    with Matcher({"ra": [1.0], "dec": [1.0]}, radius=1) as matcher:
        with pytest.raises(InputError, match=r"the dict, row 2: .* Mend the row"):
            matcher.match({"ra": [1.0, 2.0], "dec": [1.0, 91.0]})
        with pytest.raises(UsageError, match="no batch"):
            matcher.match("db:stars")
        with pytest.warns(SkyjoinWarning, match="1 row without position"):
            assert len(matcher.match({"ra": [1.0, None], "dec": [1.0, None]})) == 1
        with warnings.catch_warnings(action="error"):
            assert not matcher.match({"ra": [2.0], "dec": [2.0]})


def test_each_batch_s_own_values_say_whether_it_has_epochs():
    star = {"ra": [10.0], "dec": [0.0], "pmra": [1000.0], "pmdec": [0.0], "ref_epoch": [2016.0]}
    with Matcher(star, radius="1arcsec") as matcher:
        for epoch, moved_arcsec in [(0.0, 0), (2026.0, 10), (1.0, 0)]:
            batch = {"ra": [10 + moved_arcsec / 3600], "dec": [0.0], "epoch": [epoch]}
            assert matcher.match(batch)["sep_arcsec"].to_pylist() == [pytest.approx(0, abs=1e-6)]


def test_two_angles_in_an_open_order_are_refused_in_a_later_batch_too():
    with Matcher({"ra": [10.0], "dec": [0.0]}, radius="1arcsec") as matcher:
        assert len(matcher.match({"coord": ["00:40:00 +00:00:00"]})) == 1
        with pytest.raises(UsageError, match="either angle first"):
            matcher.match({"coord": ["0.0 10.0"]})


def test_a_row_that_lies_a_rounding_outside_its_leaf_is_found(tmp_path):
    keys = healpix.finest_pixels(np.array([89.99999]), np.array([60.0]))
    star = {"ra": [90.00003], "dec": [60.0]}
    catalog = write_catalog(pa.table({"_healpix_29": keys, **star}), tmp_path / "hats", 1)
    with Matcher(catalog, radius="0.01arcsec") as matcher:
        assert len(matcher.match(star)) == 1
