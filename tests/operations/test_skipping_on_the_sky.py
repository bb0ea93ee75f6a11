"""Skipping leaves and row groups of catalogs never changes a row."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import skyjoin
from tests.support.skipping import (
    PLACES,
    SEEDS_AND_STEPS,
    assert_skipping_keeps_rows,
    scattered_around,
    share_read,
    stars,
    write_catalog,
)

GROUP_ROWS = 20
MOTIONS = ("--pmra{large}", "east", "--pmdec{large}", "north")
CRITERIA = [
    ("--radius", "10arcmin"),
    ("--radius", "2deg"),
    ("--radius", "40deg", "--where{small}", "id < 2"),
    ("--err{large}", "size:arcsec", "--err{small}", "60arcsec"),
    ("--err{small}", "size:arcsec", "--radius", "1deg"),
    ("--err-radec{large}", "size:arcsec,size:arcsec"),
    ("--semiaxes{large}", "size:arcsec"),
    ("--radius", "10arcmin", *MOTIONS, "--epoch{large}", "year", "--epoch{small}", "2100"),
    ("--radius", "10arcmin", *MOTIONS, "--epoch{large}", "1900", "--epoch{small}", "year"),
    ("--radius", "10arcmin", "--pmra", "east", "--pmdec", "north", "--epoch", "year"),
    ("--radius", "10arcmin", "--shift{large}", "1deg"),
    ("--radius", "200kpc", "--redshift{small}", "z"),
    ("--radius", "30arcmin", "--match-if", "id_1 % 2 == id_2 % 2"),
    ("--radius", "30arcmin", "--in{large}", "cone(0, 0, 1)"),
]
MODES = [
    (),
    ("--find", "nearest"),
    ("--find", "nearest-right", "--neighbors", 2),
    ("--find", "one-to-one"),
    ("--how", "left"),
    ("--how", "right"),
    ("--how", "outer"),
    ("--how", "left-only"),
    ("--how", "right-only"),
    ("--tile-rows", 200),
    ("--aggregate", "count(*)"),
]


def with_values(table, **columns):
    for name, values in columns.items():
        table = table.set_column(table.schema.get_field_index(name), name, pa.array(values))
    return table


def as_parquet(table, path, **options):
    pq.write_table(table, path, row_group_size=GROUP_ROWS, **options)
    return path


def with_turns_and_gaps(table, path):
    """RA from -360 to 720, and rows with no position."""
    random, count = np.random.default_rng(0), len(table)
    ra = table["ra"].to_numpy() + 360 * (np.arange(count) // (3 * GROUP_ROWS) % 3 - 1)
    dec = np.where(random.random(count) < 0.05, np.nan, table["dec"])
    dec[:GROUP_ROWS] = np.nan
    return as_parquet(with_values(table, ra=pa.array(ra, mask=random.random(count) < 0.05), dec=dec), path)


def in_files_of_which_some_lack_statistics(table, folder):
    folder.mkdir()
    for number, known in enumerate([True, False, ["dec"], ["ra"], ["_healpix_29"], True]):
        start, stop = (len(table) * edge // 6 for edge in (number, number + 1))
        as_parquet(table[start:stop], folder / f"{number}.parquet", write_statistics=known)
    return folder


@pytest.fixture(scope="module")
def catalog():
    return stars(np.random.default_rng(29), 60, 0.7)


@pytest.fixture(scope="module")
def layouts(catalog, tmp_path_factory):
    folder = tmp_path_factory.mktemp("layouts")
    singles = with_values(catalog, **{name: catalog[name].cast("float32", False) for name in ("ra", "dec")})
    return [
        as_parquet(catalog, folder / "plain.parquet"),
        write_catalog(catalog, folder / "hats", 1, row_group_size=GROUP_ROWS),
        with_turns_and_gaps(catalog, folder / "turns.parquet"),
        as_parquet(catalog, folder / "keys.parquet", write_statistics=["_healpix_29"]),
        write_catalog(singles, folder / "bare", 2, write_statistics=False),
        in_files_of_which_some_lack_statistics(catalog, folder / "parts"),
        as_parquet(singles.sort_by("dec").drop_columns("_healpix_29"), folder / "zones.parquet"),
    ]


def write_targets(random, places, path="targets.csv"):
    pyarrow.csv.write_csv(stars(random, 12, 0.7, places).drop_columns("_healpix_29"), path)
    return path


@pytest.mark.parametrize(("seed", "step"), SEEDS_AND_STEPS)
def test_skipping_changes_no_row_under_any_criterion_mode_or_layout(cli, layouts, seed, step):
    random, shares, row_count = np.random.default_rng(seed), [], 0
    for number, criterion in list(enumerate(CRITERIA))[::step]:
        places = [PLACES[(seed + number) % len(PLACES)], PLACES[0]][: 1 + ("--in{large}" in criterion)]
        inputs = [write_targets(random, places), layouts[(seed + number) % len(layouts)]]
        small, large = random.permutation([1, 2])
        options = [word.format(small=small, large=large) for word in criterion]
        mode = MODES[random.integers(len(MODES))]
        rows, share = assert_skipping_keeps_rows(cli, "xmatch", *inputs[:: large - small], *options, *mode)
        shares.append(share)
        row_count += len(rows)
    assert row_count > 20
    assert np.median(shares) < 0.7


@pytest.mark.slow
@pytest.mark.parametrize("frame", ["galactic", "fk4"])
def test_a_large_side_in_another_frame_is_skipped_by_where_it_is_in_icrs(cli, layouts, frame):
    from astropy.coordinates import SkyCoord

    for large, place in zip(layouts[:2], [(0, 90), (180, 0)], strict=True):
        centre = SkyCoord(*place, unit="deg", frame=frame).icrs
        targets = write_targets(np.random.default_rng(1), [(centre.ra.deg, centre.dec.deg)])
        position = "--ra2", "ra", "--dec2", "dec", "--frame2", frame
        rows, share = assert_skipping_keeps_rows(
            cli, "xmatch", targets, large, "--radius", "20arcmin", *position
        )
        assert len(rows) > 10
        assert share < 0.5


def test_keys_of_another_position_are_not_believed(cli, catalog):
    moved = with_values(catalog, ra=(catalog["ra"].to_numpy() + 25) % 360)
    targets = write_targets(np.random.default_rng(2), [(125, 20)])
    large = as_parquet(moved, "moved.parquet", write_statistics=["_healpix_29"])
    rows, share = assert_skipping_keeps_rows(cli, "xmatch", targets, large, "--radius", "20arcmin")
    assert len(rows) > 10
    assert share == 1


def test_a_row_that_has_moved_from_its_key_is_found(cli, catalog):
    ra, dec = catalog["ra"].to_numpy().copy(), catalog["dec"].to_numpy().copy()
    ra[100], dec[100] = 100, 20
    large = as_parquet(with_values(catalog, ra=ra, dec=dec), "one_moved.parquet")
    found = skyjoin.xmatch({"ra": [100], "dec": [20]}, large, radius="1arcsec")
    assert found["id_2"].to_pylist() == [100]


def test_a_catalog_matched_by_other_columns_than_its_leaves_go_by(cli, catalog, tmp_path):
    wider = catalog.append_column("other", pc.add(catalog["ra"], 25))
    large = write_catalog(wider, tmp_path / "hats", 3)
    targets = write_targets(np.random.default_rng(2), [(125, 20)])
    command = "xmatch", targets, large, "--radius", "20arcmin", "--ra2", "other", "--dec2", "dec"
    rows, share = assert_skipping_keeps_rows(cli, *command)
    assert len(rows) > 10
    assert share < 0.3


def test_angles_in_other_units(cli, catalog):
    large = as_parquet(with_values(catalog, ra=catalog["ra"].to_numpy() / 15), "hours.parquet")
    targets = write_targets(np.random.default_rng(2), [(270, -30)])
    command = "xmatch", targets, large, "--radius", "20arcmin", "--ra-unit2", "hour"
    rows, share = assert_skipping_keeps_rows(cli, *command)
    assert len(rows) > 10
    assert share < 0.3


@pytest.mark.parametrize(
    "options",
    [
        ("--radius", "1arcmin", "--how", "right"),
        ("--radius", "1arcmin", "--how", "outer"),
        ("--radius", "1arcmin", "--rejects", "rejects.csv"),
        ("--find", "nearest"),
    ],
)
def test_all_is_read_where_any_row_may_matter(cli, layouts, options):
    targets = write_targets(np.random.default_rng(3), [(100, 20)])
    assert share_read(cli("xmatch", targets, layouts[0], *options).err) == 1


def test_leaves_out_of_reach_are_never_opened(cli, catalog, tmp_path):
    large = write_catalog(catalog, tmp_path / "hats", 0)
    targets = write_targets(np.random.default_rng(3), [(270, -30)])
    command = "xmatch", targets, large, "--radius", "20arcmin", "--tile-rows", 50, "--ordered"
    expected = cli(*command).out
    leaves = list(large.rglob("Npix=*"))
    for leaf in leaves:
        if np.abs(pq.read_table(leaf)["ra"].to_numpy() - 270).min() > 10:
            leaf.write_bytes(b"no Parquet")
    done = cli(*command)
    assert done.out == expected
    assert len(expected.splitlines()) > 10
    assert f"of {len(leaves)} leaves read" in done.err
    assert f"of {len(leaves)} leaves read" in cli(*command, "--explain").out


def test_row_groups_out_of_reach_are_neither_sampled_nor_read(cli, catalog, tmp_path):
    large = as_parquet(catalog, tmp_path / "large.parquet", write_page_checksum=True)
    targets = write_targets(np.random.default_rng(3), [(270, -30)])
    command = "xmatch", targets, large, "--radius", "20arcmin", "--tile-rows", 50, "--ordered"
    expected, content, footer = cli(*command).out, bytearray(large.read_bytes()), pq.read_metadata(large)
    for group in map(footer.row_group, range(footer.num_row_groups)):
        dec = group.column(3)
        if dec.statistics.min > 0:
            content[dec.dictionary_page_offset : dec.data_page_offset + 20] = bytes(
                dec.data_page_offset + 20 - dec.dictionary_page_offset
            )
    large.write_bytes(content)
    assert cli(*command).out == expected
    assert cli(*command, "--how", "right").code != 0


def test_a_web_server_is_asked_only_for_the_leaves_in_reach(cli, catalog, tmp_path, web):
    large = write_catalog(catalog, tmp_path / "hats", 0)
    targets = write_targets(np.random.default_rng(3), [(270, -30)])
    expected = cli("xmatch", targets, large, "--radius", "20arcmin", "--ordered").rows
    url = web.put("skipping/hats", large)
    web.requests()
    assert cli("xmatch", targets, url, "--radius", "20arcmin", "--ordered").rows == expected != []
    leaves = {request.path.rpartition("=")[2] for request in web.requests() if "Npix" in request.path}
    assert leaves == {"7.parquet"}


def test_an_outdated_description_of_the_columns_is_not_believed(cli, catalog, tmp_path):
    large = write_catalog(catalog, tmp_path / "hats", 0)
    targets = write_targets(np.random.default_rng(3), [(270, -30)])
    command = "xmatch", targets, large, "--radius", "20arcmin", "--where2", "z > 0.01", "--ordered"
    expected = cli(*command).out
    for schema in (catalog.drop_columns("z").schema, catalog.schema.append(pa.field("Norder", "int8"))):
        pq.write_metadata(schema, large / "dataset/_common_metadata")
        done = cli(*command)
        assert done.out == expected
        assert share_read(done.err) < 1


def test_targets_that_reach_nothing_give_the_columns_and_no_rows(cli, layouts):
    targets = write_targets(np.random.default_rng(3), [(220, 45)])
    for large in layouts[:2]:
        for mode in ((), ("--how", "left", "--tile-rows", 5), ("--aggregate", "count(*)")):
            assert assert_skipping_keeps_rows(cli, "xmatch", targets, large, "--radius", 1, *mode)[1] == 0


def test_a_position_that_cannot_be_is_still_reported(cli, catalog):
    large = as_parquet(with_values(catalog, dec=catalog["dec"].to_numpy() * 4), "large.parquet")
    targets = write_targets(np.random.default_rng(3), [(220, 45)])
    assert "is beyond ±90°" in cli("xmatch", targets, large, "--radius", 1).err


def test_row_numbers_count_all_the_rows(catalog, layouts):
    ra, dec = scattered_around(np.random.default_rng(4), (270, -30), 20, 0.5)
    targets = pa.table({"ra": ra, "dec": dec}).to_pandas()
    for large in layouts[:2]:
        pairs = skyjoin.xmatch(targets, large, radius="20arcmin", index=True)
        assert len(pairs) > 10
        assert pairs["index_2"].to_pylist() == pairs["id_2"].to_pylist()


@pytest.mark.parametrize("region", ["cone(0, 90, 1)", "rectangle(359, -1, 1, 1)", "cone(0, 0, 95, 'gal')"])
def test_a_region_skips_row_groups(cli, layouts, region):
    rows, share = assert_skipping_keeps_rows(cli, "select", layouts[2], "--in", region)
    assert len(rows) > 10
    assert share < 1


def test_one_table_on_both_sides_keeps_what_either_wants(cli, layouts):
    filters = "--where1", "id < 30", "--where2", "20 <= id < 60"
    rows, share = assert_skipping_keeps_rows(
        cli, "xmatch", layouts[0], layouts[0], "--radius", "1deg", *filters
    )
    assert len(rows) > 10
    assert share == 60 / 540


@pytest.mark.slow
def test_a_catalog_that_lsdb_wrote(cli, catalog, tmp_path):
    lsdb = pytest.importorskip("lsdb")
    frame = catalog.drop_columns("_healpix_29").to_pandas()
    written = lsdb.from_dataframe(frame, ra_column="ra", dec_column="dec", partition_rows=60, highest_order=8)
    written.write_catalog(tmp_path / "lsdb")
    for place in PLACES[:6:2]:
        targets = write_targets(np.random.default_rng(5), [place])
        rows, share = assert_skipping_keeps_rows(
            cli, "xmatch", targets, tmp_path / "lsdb", "--radius", "20arcmin"
        )
        assert len(rows) > 10
        assert share < 0.3


@pytest.mark.slow
def test_another_runner_skips_the_same_row_groups(cli, layouts):
    targets = write_targets(np.random.default_rng(5), PLACES[:1])
    command = "xmatch", targets, layouts[1], "--radius", "20arcmin"
    rows, share = assert_skipping_keeps_rows(cli, *command)
    done = cli(*command, "-r", "inline")
    assert sorted(done.out.splitlines()[1:]) == sorted(rows)
    assert share_read(done.err) == share < 0.3
