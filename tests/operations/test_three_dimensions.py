import shutil
import subprocess

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyproj
import pytest
from scipy.spatial.distance import cdist

import skyjoin
from skyjoin.criteria.plane.volume import WithinDistanceInVolume
from skyjoin.errors import UsageError
from tests.support import brute_force

pytestmark = pytest.mark.filterwarnings("ignore::skyjoin.SkyjoinWarning")


def cloud(rng, rows):
    """Points of a lattice, so that many repeat, tie or lie on the limit. A third are in one column."""
    x, y, z = rng.integers(0, 7, (3, rows)).astype(float)
    x[::3], y[::3], z[::3] = 2, 2, rng.integers(0, 40, len(z[::3]))
    z[5] = np.nan
    return pa.table({"n": np.arange(rows), "x": x, "y": y, "h": z})


def distances(left, right):
    return cdist(*(np.transpose([table[name] for name in "xyh"]) for table in (left, right)))


@pytest.mark.parametrize(
    ("find", "neighbors", "limit"),
    [
        ("all", None, 2),
        ("nearest", None, None),
        ("nearest", 3, 3),
        ("nearest-right", 2, None),
        ("one-to-one", None, 2),
    ],
)
def test_joins_equal_brute_force(rng, tuning, find, neighbors, limit):
    left, right = cloud(rng, 90), cloud(rng, 70) if rng.random() < 0.7 else None
    apart = distances(left, right or left)
    mode = {"find": find, "neighbors": neighbors, "how": "outer"}
    result = skyjoin.join(left, right, z="h", distance=limit, **mode, **tuning)
    expected = brute_force.rows(apart <= (limit or np.inf), apart, is_self=right is None, **mode)
    assert brute_force.rows_of(result) == expected
    paired = [apart[i, j] for i, j, _ in expected if None not in (i, j)]
    assert result["distance"].drop_null().to_pylist() == pytest.approx(paired)


@pytest.mark.parametrize("limit", [1, 4])
def test_groups_equal_brute_force(rng, tuning, limit):
    table = cloud(rng, 150)
    groups = skyjoin.group(table, z="h", distance=limit, **tuning).to_pylist()
    expected = brute_force.groups(distances(table, table) <= limit)
    assert [(row["group_id"], row["group_size"]) for row in groups] == expected


@pytest.mark.skipif(not shutil.which("stilts"), reason="needs STILTS")
@pytest.mark.slow
def test_pairs_are_those_of_stilts(rng, tmp_path):
    paths = [tmp_path / name for name in ("left.csv", "right.csv", "pairs.csv")]
    for path in paths[:2]:
        pyarrow.csv.write_csv(pa.table([np.arange(500), *rng.uniform(0, 10, (3, 500))], list("nxyz")), path)
    inputs = [word for n in (1, 2) for word in (f"in{n}={paths[n - 1]}", f"ifmt{n}=csv", f"values{n}=x y z")]
    options = ["matcher=3d", "params=0.8", "find=all", "progress=none", f"out={paths[2]}"]
    subprocess.run(["stilts", "tmatch2", *inputs, *options], check=True, capture_output=True)
    found = skyjoin.join(*paths[:2], z="z", distance=0.8, tile_rows=100)
    assert len(found) > 300
    assert sorted(brute_force.rows_of(found)) == sorted(brute_force.rows_of(pyarrow.csv.read_csv(paths[2])))


@pytest.mark.parametrize("options", [{"distance": 1.5}, {"find": "nearest"}])
def test_a_tall_column_is_cut_into_tiles_that_share_few_rows(monkeypatch, options):
    searched, pairs = [], WithinDistanceInVolume.pairs

    def counted(self, left, right):
        searched.append(len(left) + len(right))
        return pairs(self, left, right)

    monkeypatch.setattr(WithinDistanceInVolume, "pairs", counted)
    column = pa.table({"x": np.zeros(4000), "y": np.zeros(4000), "z": np.arange(4000.0)})
    result = skyjoin.join(column, z="z", tile_rows=400, workers=1, **options)
    assert len(result) == (2 * 3999 if "distance" in options else 4000)
    assert 8000 <= sum(searched) < 9000


def test_heights_are_brought_to_the_unit_of_the_projection():
    left, right = {"lon": [9.0], "lat": [48.0], "h": [30.48]}, {"lon": [9.001], "lat": [48.0], "h": [300.0]}
    x, y = pyproj.Transformer.from_crs(4326, 32632, always_xy=True).transform([9, 9.001], [48, 48])
    options = {"crs": "EPSG:4326", "to_crs": "EPSG:32632", "distance": "1km"}
    result = skyjoin.join(left, right, z1="h", z2="h:ft", **options)
    assert result["distance"].to_pylist() == pytest.approx(
        [np.linalg.norm([*np.diff(x), *np.diff(y), 60.96])]
    )


POINTS = {"x": [1.0], "y": [1.0], "h": [1.0]}


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ({"lon": [1.0], "lat": [1.0], "h": [1.0]}, {"z": "h", "distance": "5m"}, "straight axes"),
        ({"geometry": ["LINESTRING(0 0, 1 1)"], "h": [1.0]}, {"z": "h", "distance": 1}, "for points"),
        (POINTS, {"z1": "h", "distance": 1}, "both sides"),
        (POINTS, {"z": "h"}, "distances between points"),
        (POINTS, {"z": "h:ft", "distance": 1}, "cannot be converted"),
    ],
)
def test_what_has_no_one_meaning_is_refused(table, options, message):
    with pytest.raises(UsageError, match=message):
        skyjoin.join(table, table, **options)
