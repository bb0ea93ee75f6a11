"""Results on their way back to Python: `into`, `index=True`, and errors that name keywords."""

import json

import geopandas
import pandas as pd
import pyarrow as pa
import pytest
import shapely
from astropy import units
from astropy.coordinates import SkyCoord
from astropy.table import Table

import skyjoin
from tests.support.runs import INFRARED, OPTICAL

GAIA_ID = 4472832130942575872
TARGETS = pd.DataFrame({"ra": [1.0, 2.0], "dec": 0.0}, index=pd.Index(["a", "b"], name="name"))
GAIA = Table({"id": [GAIA_ID], "ra": [1.0], "dec": [0.0], "g": [9.5] * units.mag, "ok": [True], "s": ["x"]})


@pytest.mark.parametrize("into", ["pandas", "geopandas", "astropy", "polars"])
def test_long_identifiers_and_missing_values_survive_a_left_join(into, tmp_path):
    db = skyjoin.DB(tmp_path)
    pairs = skyjoin.xmatch(TARGETS, GAIA, radius=1, how="left")
    db.import_table("pairs", pairs, ra="ra_1", dec="dec_1")
    fetched = db.query("FROM pairs ORDER BY ra_1").fetch(into=into)
    for found in (skyjoin.xmatch(TARGETS, GAIA, radius=1, how="left", into=into), fetched):
        for name, value in {"id_2": GAIA_ID, "g_2": 9.5, "ok_2": True, "s_2": "x"}.items():
            first, second = found[name].to_list() if into == "polars" else found[name].tolist()
            assert first == value and pd.isna(second)
        if into == "astropy":
            assert (found["g_2"].unit, found["id_2"].dtype) == (units.mag, "int64")
        elif into != "polars":
            assert found.attrs["units"] == {"g_2": "mag", "sep_arcsec": "arcsec"}
        if into == "geopandas":
            assert found.geometry.x.tolist() == [1, 2]


@pytest.mark.parametrize("into", ["pandas", "geopandas", "astropy", "polars"])
def test_shapes_keep_their_system(into):
    zone = shapely.box(0, 0, 2, 2)
    text = pa.table({"wkt": ["SRID=32632;POINT (1 1)"]})
    found = skyjoin.join(geopandas.GeoSeries([zone], crs=32632), text, into=into)
    for name, shape in {"geometry_1": zone, "wkt_2": shapely.Point(1, 1)}.items():
        if into == "polars":
            assert shapely.from_wkb(found[name][0]) == shape
            assert json.loads(found[name].dtype.ext_metadata())["crs"]["id"]["code"] == 32632
        else:
            system = found[name].meta["crs"] if into == "astropy" else found[name].array.crs
            assert found[name][0] == shape and geopandas.GeoSeries(crs=system).crs == 32632


@pytest.mark.parametrize("options", [{}, {"tile_rows": 300, "runner": "inline"}])
def test_the_index_of_a_file_is_its_row_number(options):
    found = skyjoin.xmatch(OPTICAL, INFRARED, radius=1, how="outer", index=True, into="pandas", **options)
    for digit, path in (("1", OPTICAL), ("2", INFRARED)):
        own = found.dropna(subset=f"index_{digit}")
        assert pd.read_csv(path)["id"][own[f"index_{digit}"]].tolist() == own[f"id_{digit}"].tolist()
        assert found[f"index_{digit}"].isna().equals(found[f"id_{digit}"].isna())


def test_a_result_can_be_assigned_back():
    sky, frame = SkyCoord([9, 2], [0, 0], unit="deg"), TARGETS.rename_axis(None)
    found = skyjoin.xmatch(frame, sky, radius=1, index=True, aggregate="min(index_2) as row", into="pandas")
    assert frame.assign(row=found.set_index("index_1")["row"])["row"].fillna(-1).to_dict() == {
        "a": -1,
        "b": 1,
    }
    assert skyjoin.select(TARGETS.set_index("dec", append=True), index=True)["index"][1].as_py() == {
        "name": "b",
        "dec": 0,
    }
    with pytest.raises(skyjoin.UsageError, match="has a column 'index'"):
        skyjoin.select(TARGETS.assign(index=1), index=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give radius=, such as radius='1arcsec', or position errors with err=."),
        ({"radius": 1, "tile_rows": 0}, "tile_rows=0 must be"),
        ({"radius": 1, "ra2": "--dec"}, "ra2=: the Table has no column '--dec'"),
        ({"radius": 1, "into": "excel"}, "into='excel' must be one of"),
    ],
)
def test_errors_name_keywords(options, message):
    with pytest.raises(skyjoin.UsageError) as raised:
        skyjoin.xmatch(TARGETS, GAIA, **options)
    assert str(raised.value).startswith(message)


def test_temporary_files_go_where_the_large_survey_database_put_them(tmp_path, monkeypatch):
    db = skyjoin.DB(tmp_path / "db")
    db.import_table("targets", TARGETS)
    monkeypatch.setenv("LSD_TEMPDIR", str(folder := tmp_path / "temporary"))
    with pytest.raises(skyjoin.UsageError, match="LSD_TEMPDIR"):
        db.query("FROM targets").fetch()
    folder.mkdir()
    rows = db.query("FROM targets").iterate()
    assert len(list(folder.iterdir())) == 1 and len(list(rows)) == 2 and not list(folder.iterdir())


@pytest.mark.parametrize("into", ["pandas", "astropy"])
def test_a_shape_that_cannot_be_read_does_not_become_missing(into):
    field = pa.field("shape", pa.string(), metadata={"geometry": "text"})
    table = pa.table([["POINT (1 2)", "POINT (1 east)"]], pa.schema([field]))
    with pytest.raises(skyjoin.OutputError, match="east"):
        skyjoin.select(table, into=into)


def test_identifiers_in_a_list_stay_exact_beside_a_missing_one(tmp_path):
    table = pa.table({"g": [1, 1, 2], "id": [GAIA_ID + 1, None, 3]})
    db = skyjoin.DB(tmp_path / "db")
    db.import_table("t", table, no_position=True)
    fetched = db.query("list(id) AS ids FROM t GROUP BY g ORDER BY g").fetch()
    selected = skyjoin.select(table, group_by="g", aggregate="list(id) as ids", into="astropy")
    for rows in fetched, selected:
        assert [ids.tolist() for ids in rows["ids"]] == [[GAIA_ID + 1, None], [3]]


def test_identifiers_in_structs_stay_exact_beside_a_missing_one():
    visits = [[{"id": GAIA_ID + 1}, {"id": None}], None, []]
    found = skyjoin.select(pa.table({"visits": visits}), into="astropy")["visits"]
    assert [None if one is None else list(one) for one in found.tolist()] == visits


def test_the_advice_on_a_shape_that_cannot_be_written_sets_it_aside(cli):
    points = [{"type": "Point", "coordinates": [x, 1]} for x in ("1.5", 2)]
    features = [{"type": "Feature", "properties": {}, "geometry": point} for point in points]
    name = cli.file("a.geojson", json.dumps({"type": "FeatureCollection", "features": features}))
    cli("select", name).fails(1, "--geom", "--rejects")
    kept = cli("select", name, "--geom", "geometry", "--rejects", "bad.tsv")
    assert kept.column("geometry") == ["POINT (2 1)"]
