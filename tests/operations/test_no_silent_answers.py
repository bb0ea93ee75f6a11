"""Inputs and options that could be misread with no sign of it."""

import struct

import geopandas
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from astropy.io import fits
from astropy.table import MaskedColumn, Table

import skyjoin
from skyjoin.runners.embedded import tasks
from tests.support.runs import INFRARED, OPTICAL


@pytest.mark.parametrize(
    "table",
    ["n,ra,dec\nb,-999,-30\n", "n,ra,dec\na,1,1\nTotal,5853.5,85.2\n", "n,geometry\nb,POINT (801 -30)\n"],
)
def test_a_fill_value_or_a_sum_is_no_right_ascension(cli, table):
    near = cli.file("near.csv", "ra,dec\n81,-30\n-639,-30\n")
    cli("xmatch", cli.file("a.csv", table), near, "--radius", 1).fails(1, "a.csv, line", "±720°")
    assert len(cli("xmatch", near, "--radius", 1).rows) == 2


@pytest.mark.parametrize("value", ["n*2", "n+n", "-n-n", "n<<1", "square(n)", "power(n, 2)"])
def test_whole_numbers_do_not_wrap_round(cli, value):
    table = cli.file("a.csv", f"n,ra,dec\n{5 * 10**18},1,1\n1,1,1\n")
    cli("xmatch", table, "--radius", 1, "--where1", f"{value} < 0").fails(2, "too large for 64 bits")
    assert cli("xmatch", table, "--radius", 1, "--where1", "n*1.0*2 > 9e18 and n+1-1 == n").column("n_2") == [
        "1"
    ]


@pytest.mark.parametrize("value", ["n//0", "n%0", "n//(n-n)", "1//0+n"])
def test_a_whole_number_divided_by_zero_is_missing(cli, value):
    command = ("xmatch", cli.file("a.csv", "n,ra,dec\n5,1,1\n6,1,1\n"), "--radius", 1, "--where1")
    assert cli(*command, f"{value} == 0").rows == [] and len(cli(*command, f"isnull({value})").rows) == 2


def test_the_motions_of_the_side_that_stays_must_exist_too(cli):
    motions = ("--pmra1", "nosuch", "--pmra2", "mag", "--pmdec", "mag", "--epoch1", 2000, "--epoch2", 2010)
    cli("xmatch", OPTICAL, INFRARED, "--radius", 1, *motions).fails(2, "--pmra1", "nosuch")


def test_a_work_folder_sees_that_a_shapefile_s_columns_have_changed(cli, tmp_path):
    for name in ("old", "new"):
        geopandas.GeoDataFrame({"name": [name]}, geometry=[shapely.Point(1, 1)], crs=4326).to_file(
            f"{name}.shp"
        )
    command = ("group", "old.shp", "--distance", "1m", "--work-dir", "work")
    assert cli(*command).column("name") == ["old"]
    (tmp_path / "old.dbf").write_bytes((tmp_path / "new.dbf").read_bytes())
    assert cli(*command).column("name") == ["new"]


def test_import_says_that_it_read_one_table_of_several(cli):
    chips = [fits.BinTableHDU(Table({"ra": [1.0], "dec": [1.0], band: [9.0]})) for band in "gri"]
    fits.HDUList([fits.PrimaryHDU(), *chips]).writeto("mosaic.fits")
    assert "has 3 tables" in cli("import", "stars", "mosaic.fits", "--db", "db").err


def test_a_position_under_astropy_s_saved_mask_is_none(cli):
    ra = MaskedColumn([1.0, 1.0, 1.0], mask=[False, True, False])
    Table({"n": [0, 1, 2], "ra": ra, "dec": [1.0] * 3}).write("a.fits", serialize_method="data_mask")
    assert sorted(cli("xmatch", "a.fits", "--radius", 1).pairs("n")) == [("0", "2"), ("2", "0")]


@pytest.mark.slow
@pytest.mark.parametrize("form", [bytes, bytes.hex])
@pytest.mark.parametrize(("order", "mark"), [("<", 1), (">", 0)])
@pytest.mark.many_cases
def test_wkb_that_is_nested_too_deep_is_malformed(order, mark, form):
    def joined(shape):
        return skyjoin.join(pa.table({"geometry": [form(shape)]}), pa.table({"x": [1.0], "y": [1.0]}))

    point = struct.pack(f"{order}BIdd", mark, 1, 1, 1)
    one, many = (struct.pack(f"{order}BII", mark, 7, members) for members in (1, 500))
    assert len(joined(one * 100 + point)) == len(joined(many + (one + point) * 500)) == 1
    for shape in (one * 1000 + point, one * 200_000 + point, many + point * 499 + one * 200_000 + point):
        with pytest.raises(skyjoin.InputError, match="nested deeper"):
            joined(shape)


def test_the_nearest_in_a_crowd_that_differs_in_the_last_bit():
    left = pa.table({"ra": [120.00100100100101] * 10, "dec": [0.0] * 10})
    right = pa.table(
        {"id": range(40), "ra": [120.001001001001] * 39 + [120.00100100100101], "dec": [0.0] * 40}
    )
    assert skyjoin.xmatch(left, right, radius=1, find="nearest")["id_2"].to_pylist() == [39] * 10


def test_signed_and_unsigned_ids_keep_every_digit():
    ids = {
        "u": pa.array([2**62 + 3, 5], pa.uint64()),
        "s": [2**62 + 1, -1],
        "big": pa.array([2**63, 1], pa.uint64()),
    }
    items = "u - s as gap, maximum(u, s) as most, u & s as bits, big / s as share"
    assert skyjoin.select(pa.table(ids), columns=items).to_pydict() == {
        "gap": [2, 6], "most": [2**62 + 3, 5], "bits": [2**62 + 1, 5], "share": [2.0, -1.0],
    }  # fmt: skip
    remainders = skyjoin.select(pa.table(ids), columns="big % (abs(s) + 2) as rest")["rest"]
    assert remainders.to_pylist() == [2**63 % (2**62 + 3), 1]
    assert skyjoin.select(pa.table(ids), columns="big - s as gap")["gap"].to_pylist() == [2**62 - 1, 2]
    with pytest.raises(skyjoin.UsageError, match="too large for 64 bits"):
        skyjoin.select(pa.table(ids), columns="big + s as total")


@pytest.mark.parametrize(
    "command", ["select {0} -o {1}", "xmatch {0} --radius 1 -o {1}", "import t {0} --db {1}"]
)
@pytest.mark.parametrize("name", ["parts/a.csv", "parts", "parts/*.csv"])
def test_a_file_that_changes_under_a_run_is_refused(cli, tmp_path, monkeypatch, command, name):
    (tmp_path / "parts").mkdir()
    (path := tmp_path / "parts/a.csv").write_text("ra,dec\n1,1\n")
    run = tasks.run

    def run_then_change(*task):
        messages = run(*task)
        path.write_text("ra,dec\n2,2\n3,3\n")
        return messages

    monkeypatch.setattr(tasks, "run", run_then_change)
    cli(*command.format(tmp_path / name, tmp_path / "out.csv").split()).fails(1, "a.csv: the file changed")
    assert not (tmp_path / "out.csv").is_file()


@pytest.mark.parametrize("second_rows", [1, 0, 3], ids=["alike", "empty", "longer"])
@pytest.mark.parametrize("suffix", ["parquet", "arrow", "fits", "fgb"])
def test_files_that_cat_has_joined_are_refused(tmp_path, suffix, second_rows):
    paths = [tmp_path / f"{name}.{suffix}" for name in ("first", "second", "both")]
    for path, rows in zip(paths, (1, second_rows), strict=False):
        skyjoin.select({"ra": [1.5] * 3, "dec": [2.5] * 3}, limit=rows, output=path)
        assert len(skyjoin.select(path)) == rows
    paths[2].write_bytes(paths[0].read_bytes() + paths[1].read_bytes())
    with pytest.raises(skyjoin.InputError, match=rf"both.{suffix}: .*several \w+ files"):
        skyjoin.select(paths[2])


def test_parquet_s_page_indexes_hide_no_joined_file_and_pass_for_none(tmp_path):
    table = pa.table({"n": range(5000)})
    path, options = tmp_path / "a.parquet", {"write_page_index": True, "data_page_size": 100}
    pq.write_table(table, path, write_batch_size=10, **options)
    assert len(skyjoin.select(path)) == 5000
    path.write_bytes(2 * path.read_bytes())
    with pytest.raises(skyjoin.InputError, match="several Parquet files"):
        skyjoin.select(path)


def test_text_that_spells_the_seam_of_two_parquet_files_is_only_text(tmp_path):
    table = pa.table({"word": ["x", "y", "PAR1PAR1"]})
    pq.write_table(table, tmp_path / "a.parquet", compression="none", write_page_index=True)
    assert skyjoin.select(tmp_path / "a.parquet")["word"].to_pylist() == ["x", "y", "PAR1PAR1"]


@pytest.mark.parametrize(("count", "index"), [(1, "YES"), (16, "YES"), (17, "YES"), (300, "YES"), (5, "NO")])
def test_joined_flatgeobuf_files_are_refused_but_no_text_that_spells_their_seam(tmp_path, count, index):
    layer = geopandas.GeoDataFrame({"word": ["fgb\x03fgb"] * count}, geometry=shapely.points(range(count), 0))
    layer.set_crs(3857).to_file(path := tmp_path / "a.fgb", SPATIAL_INDEX=index)
    assert len(skyjoin.select(path)) == count
    path.write_bytes(2 * path.read_bytes())
    with pytest.raises(skyjoin.InputError, match="several FlatGeobuf files"):
        skyjoin.select(path)
