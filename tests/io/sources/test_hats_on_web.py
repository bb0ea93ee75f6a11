"""HATS catalogs on a web server, in each layout that LSDB writes and that the `hats` library reads."""

import re
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import skyjoin
from skyjoin.io import storage
from skyjoin.io.sources.listing import listing_of

ROWS = 3000


def made(folder, suffix=".parquet"):
    """A catalog of twelve leaves, each with one row."""
    import healpy

    for pixel in range(12):
        ra, dec = healpy.pix2ang(1, pixel, nest=True, lonlat=True)
        leaf = folder / f"dataset/Norder=0/Dir=0/Npix={pixel}{suffix}"
        leaf.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table({"id": [pixel], "x": [ra], "y": [dec]}), leaf)
    (folder / "partition_info.csv").write_text("Norder,Npix\n" + "".join(f"0,{n}\n" for n in range(12)))
    (folder / "properties").write_text(f"hats_col_ra=x\nhats_col_dec=y\nhats_npix_suffix={suffix}\n")
    return folder


def ids_in(catalog, **options):
    return sorted(pa.table(skyjoin.select(catalog, columns="id", **options))["id"].to_pylist())


@pytest.mark.many_cases
@pytest.mark.parametrize("way", [None, "whole", "token", "password", "moved"])
def test_a_catalog_gives_all_its_rows(web, way):
    made(web.root / "stars", "_v2.pq")
    assert ids_in(web.url("stars", way)) == list(range(12))


def test_only_the_leaves_that_are_read_are_asked_for(web):
    made(web.root / "stars")
    assert ids_in(web.url("stars/"), in_="cone(90, 0, 1)") == [5]
    leaves = [re.search(r"Npix=(\d+)", request.path) for request in web.requests()]
    assert {leaf[1] for leaf in leaves if leaf} == {"5"} and len(leaves) <= 8


@pytest.mark.parametrize("content", [None, b"", b"<html>Not here</html>", b"PAR1 cut short"])
def test_a_leaf_that_is_missing_or_damaged_is_an_error(cli, web, content):
    leaf = made(web.root / "stars") / "dataset/Norder=0/Dir=0/Npix=7.parquet"
    leaf.unlink() if content is None else leaf.write_bytes(content)
    cli("select", web.url("stars")).fails(1, "Npix=7")
    cli("select", web.root / "stars").fails(1, "Npix=7")


def test_a_catalog_that_lists_no_leaves_is_an_error(cli, web):
    (made(web.root / "stars") / "partition_info.csv").unlink()
    cli("select", web.url("stars")).fails(1, "partition_info.csv")


def test_a_list_of_leaves_that_is_cut_short_is_an_error(cli, web):
    catalog = made(web.root / "stars")
    (catalog / "properties").write_text("hats_col_ra=x\nhats_col_dec=y\nhats_nrows=12\n")
    assert ids_in(web.url("stars"), in_="cone(90, 0, 1)") == [5]
    (catalog / "partition_info.csv").write_text("Norder,Npix\n0,0\n0,1\n")
    cli("select", web.url("stars")).fails(1, "12 rows", "partition_info.csv is cut short")


def test_a_copy_beside_a_leaf_is_not_read_too(tmp_path):
    leaf = made(tmp_path) / "dataset/Norder=0/Dir=0/Npix=7.parquet"
    shutil.copyfile(leaf, f"{leaf}.bak")
    assert ids_in(tmp_path) == list(range(12))


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".parquet", ".snappy.parquet", "/"])
def test_what_lsdb_writes_has_the_leaves_that_hats_finds(web, suffix):
    lsdb, hats = pytest.importorskip("lsdb"), pytest.importorskip("hats")
    random = np.random.default_rng(0)
    table = {"id": np.arange(ROWS), "ra": random.uniform(0, 60, ROWS), "dec": random.uniform(-9, 9, ROWS)}
    catalog = lsdb.from_dataframe(pa.table(table).to_pandas(), catalog_name="stars", partition_rows=700)
    catalog.write_catalog(web.root / "all", npix_suffix=suffix, progress_bar=False)
    primary = hats.read_hats(web.root / "all").main_catalog
    expected = {
        str(hats.io.pixel_catalog_file(primary.catalog_base_dir, pixel, npix_suffix=suffix))
        for pixel in primary.get_healpix_pixels()
    }

    def assert_all_is_read(name):
        entries = listing_of(str(name)).entries
        paths = (re.sub(r"^http://[^/]*(/indexed)?", str(web.root), entry.uri) for entry in entries)
        assert {re.sub(r"(Npix=\d+)/.*", r"\1", storage.printable(path)) for path in paths} == expected
        assert ids_in(name) == list(range(ROWS))

    for name in (web.root / "all", web.url("all"), web.url("all/stars/")):
        assert_all_is_read(name)
    # Without one of the two lists of leaves, the other serves, or else the server's own pages do.
    listed = web.root / "all/stars/partition_info.csv"
    listed.rename(aside := web.root / "aside")
    assert_all_is_read(web.url("all"))
    aside.rename(listed)
    (web.root / "all/stars/dataset/_metadata").unlink()
    assert_all_is_read(web.url("all", "indexed"))
