"""What skyjoin writes passes the format's own checker, and still reads back as it was."""

import datetime
import io
import json
import shutil
import subprocess
import urllib.parse

import astropy.utils
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyproj
import pytest
import shapely
from astropy.io import votable
from astropy.table import Table

import skyjoin
from tests.support import awkward_tables
from tests.support.real_data import require
from tests.support.typed_files import with_tags

NAMES = ["B-V (mag)", "B-V_(mag)", "B-V__mag_", "two\nlines", " padded ", "padded", "", "α", "1", "x" * 99]
NAMES += ["it's", "command", "Padded", "fk4_B1950"]
TEXTS = ["plain", None, "Andrés 100%", "tab\tand\nline", "%41", "星" * 3000]
KINDS = ["Point", "LineString", "Polygon", "MultiPoint", "MultiLineString", "MultiPolygon"]
KINDS += ["GeometryCollection"]


def awkward_values():
    table = pa.table(
        {
            "text": TEXTS,
            "short": ["é", "%", None, "a", "b", "c"],
            "percent": ["1%", "%41", None, "a", "b", "c"],
            "id": [2**62 + 1, None, -(2**63), 0, 1, 2],
            "tiny": pa.array([-128, 127, None, 0, 1, 2], pa.int8()),
            "unsigned": pa.array([0, 2**32 - 1, 1, 2, 3, 4], pa.uint32()),
            "mag": pa.array([0.5, None, np.inf, -np.inf, 1, 2], pa.float32()),
            "flag": [True, None, False, True, True, False],
            "grid": pa.array([[[1, None], [3, 4]]] * 6, pa.list_(pa.list_(pa.int16(), 2), 2)),
            "curve": [[1.5], [2.5, 3.5], [1.0], [2.0], [3.0], [4.0]],
            "ra": np.arange(6.0),
            **{name: np.arange(6) + number for number, name in enumerate(NAMES)},
        }
    )
    return with_tags(
        table,
        mag={"unit": "mag(AB)", "ucd": "PHOT_JHN_V", "description": "5 µm, it's\n" * 20},
        id={"unit": '"h:m:s"', "ucd": "not a ucd é"},
        tiny={"unit": "furlongs / fortnight"},
        flag={"unit": "%", "ucd": "meta.code.qual"},
        ra={"unit": "deg", "frame": "fk4 B1950"},
    )


def with_awkward_keywords():
    meta = {"DATE-OBS": "yesterday", "DATE-END": "2020-01-02", "EXTNAME": 5, "OBJECT": "é", "MJD-OBS": "x"}
    meta |= {
        "a long name": 1.5,
        "AUTHOR": "O'Neil and " * 20,
        "BSCALE": 2,
        "TDISP9": "?",
        "w" * 90: 1,
        "=": 1,
    }
    return Table({"ra": [1.0], "dec": [2.0]}, meta=meta)


def write_results(folder, suffix):
    """Results of each kind, and their paths."""
    rng = np.random.default_rng(5)
    stars, shapes = awkward_tables.catalog(rng, 30, 1), awkward_tables.shapes(rng, 30)
    other_types = pa.table({"when": [datetime.datetime(2020, 1, 2)], "raw": [b"\0"], "nothing": [None]})
    paths = [folder / f"{number}.{suffix}" for number in range(7)]
    skyjoin.select(awkward_values(), output=paths[0], where="coalesce(short, 'é\n') != 'it' or ra > -1")
    skyjoin.select(awkward_values(), output=paths[1], limit=0)
    skyjoin.select(other_types, output=paths[2])
    skyjoin.select(with_awkward_keywords(), output=paths[3])
    skyjoin.xmatch(stars, stars[:9], radius=2, how="outer", frame1="fk4", output=paths[4])
    skyjoin.xmatch(stars, stars[:9], radius=2, how="left", aggregate="list(n_2) as all", output=paths[5])
    skyjoin.join(shapes, shapes[:9], how="left", measures="overlap,intersection", output=paths[6])
    return paths


def test_fitsverify_finds_no_error(tmp_path):
    require(shutil.which("fitsverify"), "needs fitsverify")
    paths = write_results(tmp_path, "fits")
    paths.append(tmp_path / "map.fits")
    skyjoin.density({"x": [0.5], "y": [0.5]}, radius=1, extent=(0, 0, 2, 2), size=(2, 2), output=paths[-1])
    report = subprocess.run(["fitsverify", "-e", *paths], capture_output=True, text=True, errors="replace")
    assert report.stdout.count(" and 0 error(s)") == len(paths), report.stdout + report.stderr


def test_astropy_finds_no_violation_in_a_votable(tmp_path):
    # An astropy that has no schema of VOTable 1.4 takes that of 1.1, which no newer file passes.
    checks_schema = bool(shutil.which("xmllint")) and astropy.utils.minversion("astropy", "8")
    for path in write_results(tmp_path, "vot"):
        report = io.StringIO()
        is_valid = votable.validate(str(path), report, xmllint=checks_schema)
        assert is_valid, report.getvalue()


@pytest.mark.parametrize("suffix", ["fits", "vot", "ecsv"])
def test_what_a_standard_does_not_allow_still_reads_back(tmp_path, suffix):
    table, path = awkward_values(), tmp_path / f"out.{suffix}"
    skyjoin.select(table, output=path)
    found = skyjoin.select(path)
    assert found.to_pydict() == table.to_pydict()
    assert found.field("id").metadata[b"unit"] == b'"h:m:s"'
    assert found.field("mag").metadata[b"ucd"] == b"PHOT_JHN_V"


def test_fits_text_is_percent_encoded_only_in_a_column_that_is_not_ascii(tmp_path):
    skyjoin.select(awkward_values(), columns="short,percent", output=tmp_path / "out.fits")
    found = Table.read(tmp_path / "out.fits")
    assert [urllib.parse.unquote(text) for text in found["short"][:2]] == ["é", "%"]
    assert list(found["percent"][:2]) == ["1%", "%41"]


def assert_is_geoparquet(path):
    """The rules of version 1.1 of the specification, for WKB."""
    table = pq.read_table(path)
    geo = json.loads(pq.read_metadata(path).metadata[b"geo"])
    assert geo["version"] == "1.1.0" and geo["primary_column"] in geo["columns"]
    for name, column in geo["columns"].items():
        assert name and column["encoding"] == "WKB"
        assert table.schema.field(name).type in (pa.binary(), pa.large_binary())
        listed = column["geometry_types"]
        assert len(set(listed)) == len(listed) and {kind.removesuffix(" Z") for kind in listed} <= set(KINDS)
        if column.get("crs") is not None:
            pyproj.CRS.from_json_dict(column["crs"])
        assert column.get("edges", "planar") in ("planar", "spherical")
        assert column.get("orientation", "counterclockwise") == "counterclockwise"
        assert isinstance(column.get("epoch", 0.0), float) and len(column.get("bbox", [0] * 4)) in (4, 6)
        for wkb in table[name].drop_null().to_pylist():
            code = int.from_bytes(wkb[1:5], "little" if wkb[0] else "big")
            assert code // 1000 <= 3 and 1 <= code % 1000 <= 7
            assert not listed or KINDS[code % 1000 - 1] + (" Z" if code // 1000 % 2 else "") in listed


def test_geoparquet_follows_its_specification(tmp_path):
    rng = np.random.default_rng(5)
    stars, shapes = awkward_tables.catalog(rng, 30, 1), awkward_tables.shapes(rng, 30)
    paths = [tmp_path / f"{number}.geoparquet" for number in range(4)]
    skyjoin.xmatch(stars, stars[:9], radius=2, how="outer", output=paths[0])
    skyjoin.join(shapes, shapes[:9], how="left", crs="EPSG:32633", measures="intersection", output=paths[1])
    skyjoin.select(shapes, limit=0, output=paths[2])
    skyjoin.xmatch(shapes, shapes[:9], predicate="intersects", edges="spherical", output=paths[3])
    for path in paths:
        assert_is_geoparquet(path)


@pytest.mark.parametrize("suffix", ["geoparquet", "parquet"])
def test_extended_wkb_is_written_as_iso_wkb_with_its_srid_as_the_crs(tmp_path, suffix):
    texts = ["POINT (1 2)", "POINT Z (1 2 3)", None, "MULTILINESTRING Z ((0 0 1, 1 1 2))", "POINT (3 4)"]
    shapes = shapely.set_srid(shapely.from_wkt(texts), 32633)
    extended = [shapely.to_wkb(one, include_srid=True, byte_order=n % 2) for n, one in enumerate(shapes)]
    path = tmp_path / f"out.{suffix}"
    skyjoin.select(pa.table({"geom": pa.array(extended, pa.binary())}), geom="geom", output=path)
    assert_is_geoparquet(path)
    assert pq.read_table(path)["geom"].to_pylist() == list(shapely.to_wkb(shapes, flavor="iso"))
    column = json.loads(pq.read_metadata(path).metadata[b"geo"])["columns"]["geom"]
    assert pyproj.CRS.from_json_dict(column["crs"]).to_epsg() == 32633
