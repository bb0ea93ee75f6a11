"""A stored table has the `_metadata` and `point_map.fits` that other HATS programs need."""

import gc
import shutil
from pathlib import Path

import healpy
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.io import fits

from skyjoin.io.parquet import summary
from skyjoin.store.layout import point_map
from tests.support import brute_force
from tests.support.runs import OPTICAL


def assert_described(folder, ra, dec):
    """The summaries are those that Arrow and healpy make of the leaves and the positions."""
    for dataset in (folder / "catalog/dataset", folder / "margin/dataset"):
        metadata = pq.read_metadata(dataset / "_metadata")
        listed = [metadata.row_group(number).to_dict() for number in range(metadata.num_row_groups)]
        expected = []
        for leaf in dataset.rglob("*.parquet"):
            footer = pq.read_metadata(leaf)
            footer.set_file_path(str(leaf.relative_to(dataset)))
            expected += [footer.row_group(number).to_dict() for number in range(footer.num_row_groups)]
        assert sorted(map(str, listed)) == sorted(map(str, expected))
        assert metadata.num_rows == sum(group["num_rows"] for group in expected)
    ra, dec = np.array(ra, float), np.array(dec, float)
    is_placed = np.isfinite(ra + dec)
    counts, header = fits.getdata(folder / "catalog/point_map.fits", header=True)
    pixels = healpy.ang2pix(header["NSIDE"], ra[is_placed], dec[is_placed], nest=True, lonlat=True)
    assert counts.tolist() == np.transpose(np.unique(pixels, return_counts=True)).tolist()


def away_from_edges(seed, rows):
    rng = np.random.default_rng(seed)
    ra, dec = rng.uniform(0, 360, rows), rng.uniform(-80, 80, rows)
    ra[::7] = np.nan
    # Several leaves share one pixel of the map.
    ra[1::2], dec[1::2] = rng.normal([[200.3], [-17.1]], 0.02, (2, rows // 2))
    return pa.table({"ra": ra, "dec": dec, "name": np.arange(rows).astype(str), "flux": [[1.0, 2.0]] * rows})


def test_an_append_keeps_them_true_and_reads_only_the_leaves_that_it_changes(db, monkeypatch):
    first, more = away_from_edges(0, 200), away_from_edges(1, 4)
    db.add("t", first, "--tile-rows", 30, "--margin", 1)
    assert_described(db.root / "t", first["ra"], first["dec"])
    counted, read = point_map.counted, []
    monkeypatch.setattr(point_map, "counted", lambda leaves: read.extend(own := list(leaves)) or counted(own))
    db.add("t", more, "--append")
    both = pa.concat_tables([first, more])
    assert_described(db.root / "t", both["ra"], both["dec"])
    assert 0 < len(read) <= 2 * len(more) < len(list(db.root.glob("t/catalog/dataset/*/*/*")))


def test_a_table_of_an_earlier_release_gets_them_at_its_next_write(db):
    shutil.copytree(Path(__file__).parents[1] / "promises/database_8801b30", db.root, symlinks=True)
    row = db.query("* FROM ref").fetch(into="pandas")[:1]
    db.add("ref", row, "--append")
    rows = pq.read_table(list(db.root.glob("ref/catalog/dataset/*/*/*")), partitioning=None)
    assert_described(db.root / "ref", rows["_ra"], rows["_dec"])


def test_a_summary_that_no_reader_could_open_is_left_out(db, monkeypatch):
    table = away_from_edges(0, 60)
    db.add("t", table[:30], "--tile-rows", 10)
    assert (db.root / "t/catalog/dataset/_metadata").exists()
    monkeypatch.setattr(summary, "_ENOUGH_TO_ESTIMATE_BYTES", 0)
    monkeypatch.setattr(summary, "_MOST_FOOTER_BYTES", 100)
    db.add("t", table[30:], "--append")
    # That of the earlier state would list too few rows.
    assert not (db.root / "t/catalog/dataset/_metadata").exists()
    assert sorted(db.query("name FROM t").fetch()["name"]) == sorted(table["name"].to_pylist())


def test_files_that_spell_the_schema_differently_get_no_summary(tmp_path):
    table = pa.table({"flux": [[1.0, 2.0]]})
    empty, usual, older = (tmp_path / name for name in ("_common_metadata", "0.parquet", "1.parquet"))
    pq.write_table(table[:0], empty)
    pq.write_table(table, usual)
    pq.write_table(table, older, use_compliant_nested_type=False)
    summary.write(tmp_path / "_metadata", empty, [usual, older], 2)
    assert not (tmp_path / "_metadata").exists()
    summary.write(tmp_path / "_metadata", empty, [usual], 1)
    assert pq.read_metadata(tmp_path / "_metadata").num_rows == 1


@pytest.mark.slow
def test_lsdb_describes_samples_and_plots_a_table(db):
    import hats
    import lsdb
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    table = away_from_edges(2, 400).drop_columns("flux")
    db.add("t", table, "--tile-rows", 60)
    db.add("unplaced", {"ra": [np.nan], "dec": [np.nan]})
    placed = table.to_pandas().dropna()
    catalog = lsdb.open_catalog(db.root / "t")
    statistics = catalog.aggregate_column_statistics().loc["dec"]
    assert list(statistics[["min_value", "max_value", "row_count"]].astype(float)) == [
        *placed["dec"].agg(["min", "max", "size"])
    ]
    assert catalog.per_partition_statistics()["dec: row_count"].astype(int).sum() == len(placed)
    assert set(catalog.random_sample(20, seed=1)["name"]) < set(placed["name"])
    assert catalog.plot_coverage() and hats.inspection.plot_density(catalog.hc_structure)
    pyplot.close("all")
    assert hats.read_hats(db.root / "unplaced/catalog").moc.empty()


@pytest.mark.slow
def test_acid_matches_two_tables_with_its_default_settings(db):
    import acid
    from astropy import units

    left, right = (away_from_edges(seed, 300).drop_columns("flux") for seed in (3, 4))
    db.add("left", left, "--tile-rows", 60)
    db.add("right", right, "--tile-rows", 60)
    with acid.Connection(str(db.root), workers=1) as connection:
        sides = [connection.open(str(db.root / name)) for name in ("left", "right")]
        pairs = sides[0].crossmatch(sides[1], radius=10 * units.arcsec).execute()
    apart = brute_force.separations_arcsec(left, right)
    assert pairs.num_rows == (apart <= 10).any(axis=1).sum() > 10


def test_no_footer_waits_for_the_garbage_collector(cli):
    """Those of many wide files would outgrow the memory bound, since they count as a few small objects."""

    def footers_held():
        return sum(type(one) is pq.FileMetaData for one in gc.get_objects())

    assert cli("select", OPTICAL, "-o", "stars.parquet").code == 0
    gc.collect()
    gc.disable()
    try:
        before = footers_held()
        assert cli("import", "t", "stars.parquet", "--db", "db", "--tile-rows", 300).code == 0
        assert cli("select", "stars.parquet", "--in", "cone(150.1, 2.2, 0.1)").code == 0
        assert footers_held() <= before
    finally:
        gc.enable()
