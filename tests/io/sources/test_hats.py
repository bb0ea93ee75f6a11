import pyarrow.parquet as pq
import pytest

from skyjoin.errors import InputError
from skyjoin.io import storage
from skyjoin.io.sources import hats
from tests.support.real_data import real

PROPERTIES = "#HATS catalog\nhats_col_ra = RA\\:2000\nhats_col_dec=DE\r\n"


def made(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return str(folder), storage.files_under(str(folder))


def test_properties_are_utf8(tmp_path):
    files = {"properties": "hats_col_ra=α\nhats_col_dec=\\u03b4\n", "Norder=0/Dir=0/Npix=1.parquet": ""}
    assert hats.leaves(*made(tmp_path, files))[1:3] == ("α", "δ")


def test_a_real_catalogs_leaves_hold_exactly_its_rows():
    uri = f"file://{real('sky/hats_delve')}/"
    entries, ra, dec, *_ = hats.leaves(uri, storage.files_under(uri))
    assert (sum(pq.read_metadata(entry.uri).num_rows for entry in entries), ra, dec) == (18423, "RA", "DEC")


def test_a_collection_gives_its_primary_leaves_in_healpix_order(tmp_path):
    leaves = [
        "main/dataset/Norder=2/Dir=0/Npix=9.parquet",
        "main/dataset/Norder=2/Dir=0/Npix=10/a.parquet",
        "main/dataset/Norder=2/Dir=0/Npix=10/b.parquet",
        "main/dataset/Norder=0/Dir=0/Npix=1.parquet",
    ]
    others = [
        "main_10arcs/dataset/Norder=0/Dir=0/Npix=1.parquet",
        "main/dataset/Norder=2/Dir=0/Npix=10/_SUCCESS",
        "main/dataset/data_thumbnail.parquet",
        "main/dataset/_metadata",
    ]
    settings = {"collection.properties": "hats_primary_table_url=main", "main/hats.properties": PROPERTIES}
    folder = made(tmp_path, dict.fromkeys(leaves + others, "") | settings)
    assert hats.is_catalog(*folder)
    entries, ra, dec, *_ = hats.leaves(*folder)
    assert ([entry.uri for entry in entries], ra, dec) == (
        [str(tmp_path / x) for x in leaves],
        "RA:2000",
        "DE",
    )


def test_a_listed_leaf_that_is_missing_is_an_error(tmp_path):
    files = {"properties": PROPERTIES, "partition_info.csv": "Norder,Npix\n0,1\n0,2\n"}
    with pytest.raises(InputError, match="Norder=0, Npix=2"):
        hats.leaves(*made(tmp_path, files | {"dataset/Norder=0/Dir=0/Npix=1.parquet": ""}))


def test_a_folder_of_parts_is_no_catalog(tmp_path):
    assert not hats.is_catalog(*made(tmp_path, {"part-0.parquet": "", "properties": "colour=red"}))


def test_a_leaf_that_is_not_listed_is_an_error_unless_listed_ones_took_its_place(tmp_path):
    files = {"properties": PROPERTIES, "partition_info.csv": "Norder,Npix\n1,4\n"}
    names = [
        f"dataset/Norder={order}/Dir=0/Npix={pixel}.parquet" for order, pixel in ((1, 4), (0, 1), (3, 79))
    ]
    entries, *_ = hats.leaves(*made(tmp_path, files | dict.fromkeys(names, "")))
    assert [entry.uri for entry in entries] == [str(tmp_path / names[0])]
    with pytest.raises(InputError, match=r"leaves out 1 .*Norder=3, Npix=80"):
        hats.leaves(*made(tmp_path, {"dataset/Norder=3/Dir=0/Npix=80.parquet": ""}))
