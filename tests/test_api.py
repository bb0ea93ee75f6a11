import inspect
import re
import subprocess
import sys

import geopandas
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import shapely
from astropy import units
from astropy.io import fits
from astropy.table import QTable, Table

import skyjoin
from skyjoin.settings import options_of
from tests.support.real_data import REPOSITORY

STARS = {"name": ["c", "a", "b"], "ra": [30.0, 10.0, 20.0], "dec": [0.0, 0.0, 0.0]}
FOUND = {"id": [1, 2], "ra": [10.0001, 30.0], "dec": [0.0, 0.0]}
SAMPLES = [REPOSITORY / "sampledata" / name for name in ("optical.csv", "infrared.csv")]


@pytest.mark.parametrize("make", [pa.table, pd.DataFrame, pl.DataFrame, Table])
def test_tables_in_memory_give_rows_in_left_order_and_print_nothing(make, capfd):
    result = skyjoin.xmatch(make(STARS), make(FOUND), radius=0.01 * units.arcmin, how="left")
    assert (result["name_1"].to_pylist(), result["id_2"].to_pylist()) == (["c", "a", "b"], [2, 1, None])
    assert capfd.readouterr() == ("", "")


def test_progress_is_shown_when_asked_for(capfd):
    skyjoin.xmatch(*SAMPLES, radius=1, progress=True)
    assert "1,407 pairs" in capfd.readouterr().err


@pytest.mark.parametrize("suffix", ["parquet", "fits", "ecsv", "vot"])
@pytest.mark.parametrize("runner", ["embedded", "inline"])
@pytest.mark.many_cases
def test_units_arrays_and_nulls_survive(tmp_path, suffix, runner):
    left = QTable(
        {
            "ra": [1.0, 2.0] * units.rad,
            "dec": [0.0, 0.0] * units.deg,
            "flux": [[1.0, 2.0], [3.0, 4.0]] * units.mJy,
        }
    )
    left.write(tmp_path / f"in.{suffix}", **{"format": "votable"} if suffix == "vot" else {})
    right = pa.table({"id": [2**62 + 1], "ra": [np.degrees(2.0)], "dec": [0.0]})
    options = {"radius": 1, "how": "left", "ordered": True, "runner": runner}
    assert (
        skyjoin.xmatch(tmp_path / f"in.{suffix}", right, output=tmp_path / f"out.{suffix}", **options) is None
    )
    result = Table.read(tmp_path / f"out.{suffix}")
    assert [result[name].unit for name in ("ra_1", "flux_1", "sep_arcsec")] == [
        units.rad,
        units.mJy,
        units.arcsec,
    ]
    assert result["flux_1"].tolist() == [[1, 2], [3, 4]]
    again = skyjoin.group(tmp_path / f"out.{suffix}", radius=1, ra="ra_1", dec="dec_1")
    assert again["id_2"].to_pylist() == [None, 2**62 + 1]


def test_the_left_geometry_is_primary_and_keeps_its_system(tmp_path):
    shops = geopandas.GeoDataFrame({"shop": [1, 2]}, geometry=shapely.points([1, 9], [1, 9]), crs=3857)
    zones = geopandas.GeoDataFrame({"zone": ["A"]}, geometry=[shapely.box(0, 0, 4, 4)], crs=3857)
    zones.to_file(tmp_path / "zones.gpkg")
    skyjoin.join(shops, tmp_path / "zones.gpkg", output=tmp_path / "out.parquet")
    result = geopandas.read_parquet(tmp_path / "out.parquet")
    assert (result.geometry.name, result.crs.to_epsg(), result.geometry.tolist()) == (
        "geometry_1",
        3857,
        [shapely.Point(1, 1)],
    )
    assert geopandas.GeoDataFrame.from_arrow(skyjoin.join(shops, zones)).crs.to_epsg() == 3857
    assert skyjoin.join(shops, zones.to_crs(4326))["shop_1"].to_pylist() == [1]


def test_points_as_two_columns_join_shapes():
    points, zones = pa.table({"e": [1, 5], "n": [1, 1]}), pa.table({"wkt": [shapely.box(0, 0, 4, 4).wkt]})
    assert skyjoin.join(points, zones, x1="e", y1="n", predicate="within")["e_1"].to_pylist() == [1]


def test_filters_apply_in_the_stated_order():
    left = pa.table({"ra": [1.0], "dec": [0.0], "B-V": [0.5]})
    right = pa.table({"ra": [1.0, 1.0001], "dec": [0.0, 0.0], "mag": [22, 18]})

    def magnitudes(**options):
        return skyjoin.xmatch(left, right, radius=1, find="nearest", how="left", **options)[
            "mag_2"
        ].to_pylist()

    assert magnitudes(where2="mag < 20") == [18]
    assert magnitudes(where="mag_2 < 20") == []
    assert magnitudes(where2="mag < 10", where="isnull(mag_2) and 0 < `B-V_1` < 1") == [None]
    assert magnitudes(where1="`B-V` > 1") == []


def test_suffixes():
    stars, found = pa.table(STARS), pa.table(FOUND)
    names = skyjoin.xmatch(stars, found, radius=1, suffixes=("", "_ir")).schema.names
    assert names == ["name", "ra", "dec", "id_ir", "ra_ir", "dec_ir", "sep_arcsec"]
    with pytest.raises(skyjoin.UsageError, match="two columns named 'ra'"):
        skyjoin.xmatch(stars, found, radius=1, suffixes=",")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give radius="),
        ({"radius": 3 * units.kg}, "radius="),
        ({"radius": -1}, "radius="),
        ({"radius": 1, "neighbours": 2}, "Did you mean 'neighbors'"),
        ({"radius": 1, "neighbors": 2}, "needs find='nearest'"),
        ({"radius": 1, "how": "cross"}, "one of inner"),
        ({"radius": 1, "columns": "mag"}, "Did you mean 'mag_"),
        ({"radius": 1, "where": "id_1 > 3"}, "which is no number"),
        ({"err": "err"}, "has no unit"),
        ({"radius": 1, "epoch": 2000}, "need proper motions"),
        ({"radius": 1, "pmra1": "mag", "pmdec1": "mag"}, "need the epoch"),
        ({"radius": 1, "output": SAMPLES[0]}, "would be overwritten"),
        ({"radius": 1, "memory": "10MB"}, "at least"),
    ],
)
def test_mistakes_raise_usage_errors(options, message):
    with pytest.raises(skyjoin.UsageError, match=message):
        skyjoin.xmatch(*SAMPLES, **options)


def test_a_missing_file_is_an_input_error():
    with pytest.raises(skyjoin.InputError, match=r"Did you mean .*optical\.csv"):
        skyjoin.xmatch(SAMPLES[0].with_name("opticl.csv"), radius=1)


@pytest.mark.slow
def test_workers_start_from_a_script_with_no_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(
        "import numpy, pyarrow, skyjoin\nprint('once')\n"
        "table = pyarrow.table({'ra': numpy.arange(500_000) / 2000, 'dec': numpy.zeros(500_000)})\n"
        "print(len(skyjoin.xmatch(table, table.slice(0), radius=1, workers=2)))\n"
    )
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("once\n500000\n", "")


def test_a_density_map_gives_the_magnification_of_a_single_lens(tmp_path):
    step, radius = 0.004, 0.05
    axis = np.arange(-2.2, 2.2, step) + step / 2
    image = (axis + 1j * axis[:, None]).ravel()
    source = image - 1 / image.conj()
    rays = pa.table({"x": source.real, "y": source.imag})
    counts = skyjoin.density(
        rays, radius=radius, extent=(-1, -1, 1, 1), size=(20, 10), output=tmp_path / "map.fits"
    )
    u = np.hypot(np.linspace(-0.95, 0.95, 20), np.linspace(-0.9, 0.9, 10)[:, None])
    magnification = counts * step**2 / (np.pi * radius**2)
    assert magnification[u > 0.2] == pytest.approx(((u**2 + 2) / (u * np.sqrt(u**2 + 4)))[u > 0.2], rel=0.03)
    assert (fits.getdata(tmp_path / "map.fits") == counts).all()


@pytest.mark.parametrize(
    "function",
    [skyjoin.xmatch, skyjoin.join, skyjoin.group, skyjoin.select, skyjoin.density, skyjoin.associate],
)
def test_help_and_signatures_list_every_option(function):
    declared = {name for name, _ in options_of(function.__name__)} | {"mrjob_args", "progress"}
    declared |= set() if function is skyjoin.density else {"into", "index"}
    assert declared - {*re.findall(r"\w+", inspect.getdoc(function))} == set()
    parameters = inspect.signature(function).parameters
    assert declared - {*parameters} == set()
    assert (parameters["workers"].annotation, parameters["geom"].annotation) == ("int", "str | int")


def test_an_empty_error_is_not_taken_for_none():
    with pytest.raises(skyjoin.UsageError, match="err1="):
        skyjoin.xmatch(pa.table({"ra": [1.0], "dec": [1.0]}), radius=1, err="")
