"""`--in MAP --credible P` and `healpix()`, beside healpy and the definition of a credible level."""

import healpy
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.table import Table

import skyjoin
from skyjoin.bounds import sky_map

NSIDE = 16
RNG = np.random.default_rng(0)
RA, DEC = RNG.uniform(0, 360, 2000), np.degrees(np.arcsin(RNG.uniform(-1, 1, 2000)))
GALAXIES = pa.table({"n": np.arange(2000), "ra": RA, "dec": DEC})


def bump(lon, lat):
    """A density with ties, and with no probability at all on the far side of the sky."""
    return np.maximum(np.round(200 * healpy.ang2vec(lon, lat, lonlat=True) @ [0.6, 0, 0.8]), 0) ** 3


PROB = bump(*healpy.pix2ang(NSIDE, np.arange(12 * NSIDE**2), nest=True, lonlat=True))
PROB /= PROB.sum()


def levels_of(prob, lon=RA, lat=DEC):
    """By the definition, from a flat NESTED map."""
    own = prob[healpy.ang2pix(healpy.npix2nside(len(prob)), lon, lat, nest=True, lonlat=True)]
    return (prob >= own[:, None]) @ prob


def write_table(path, columns, units=None, **header):
    Table(columns, meta={"PIXTYPE": "HEALPIX", **header}, units=units).write(path, format="fits")
    return path


def write_flat(path, prob=PROB, **header):
    return write_table(path, {"PROB": prob}, **{"ORDERING": "NESTED", "NSIDE": NSIDE, **header})


def assert_levels(found, expected, credible, name="credible_level"):
    inside = np.flatnonzero(expected <= credible + 1e-12)
    assert 100 < len(inside) == len(found)
    assert found.column(0).to_pylist() == inside.tolist()
    assert found[name].to_numpy() == pytest.approx(expected[inside], abs=1e-6)


@pytest.mark.parametrize("credible", [0.9, 1])
@pytest.mark.parametrize("form", ["nested", "ring", "gzipped", "partial", "partial ring", "unseen"])
def test_a_flat_map_gives_its_credible_region(form, credible, tmp_path, monkeypatch):
    monkeypatch.setattr(sky_map, "_BLOCK_BYTES", 5000)
    path, is_ring = tmp_path / ("map.fits.gz" if form == "gzipped" else "map.fits"), "ring" in form
    prob = np.where(PROB > 0, PROB, healpy.UNSEEN) if form.startswith(("partial", "unseen")) else PROB
    prob = healpy.reorder(prob, n2r=True) if is_ring else prob
    healpy.write_map(path, prob, nest=not is_ring, partial="partial" in form, dtype=np.float32)
    assert_levels(skyjoin.select(GALAXIES, in_=path, credible=credible), levels_of(PROB), credible)


@pytest.mark.parametrize("unit", ["sr-1", "deg-2", None])
def test_a_multi_order_map_ranks_pixels_by_density(unit, tmp_path):
    # The first four base pixels have the order 4, and the others the order 2.
    orders = np.repeat([4, 2], [4 * 4**4, 8 * 4**2])
    pixels = np.r_[0 : 4 * 4**4, 4 * 4**2 : 12 * 4**2]
    density = bump(*healpy.pix2ang(2**orders, pixels, nest=True, lonlat=True))
    area_sr = healpy.nside2pixarea(2**orders)
    density /= density @ area_sr
    values = {"sr-1": density, "deg-2": density * np.radians(1) ** 2, None: density * area_sr}[unit]
    name, shuffled = "PROBDENSITY" if unit else "PROB", np.random.default_rng(1).permutation(len(pixels))
    columns = {"UNIQ": (4 * 4**orders + pixels)[shuffled], "DISTMU": values * 0, name: values[shuffled]}
    path = write_table(tmp_path / "map.fits", columns, {name: unit}, ORDERING="NUNIQ", COORDSYS="C")
    flat = np.repeat(density, 4 ** (4 - orders)) * healpy.nside2pixarea(NSIDE)
    assert_levels(skyjoin.select(GALAXIES, in_=path, credible=0.97), levels_of(flat), 0.97)


def test_a_galactic_map_also_of_a_stored_table(tmp_path):
    path, galactic = write_flat(tmp_path / "map.fits", COORDSYS="G"), SkyCoord(RA, DEC, unit="deg").galactic
    skyjoin.DB(tmp_path / "db").import_table("galaxies", GALAXIES, tile_rows=200)
    for table, options in ((GALAXIES, {}), ("db:galaxies", {"db": tmp_path / "db"})):
        found = skyjoin.select(table, in_=path, credible=0.7, **options)
        assert_levels(found, levels_of(PROB, galactic.l.deg, galactic.b.deg), 0.7)


@pytest.mark.parametrize(
    "options", [{}, {"tile_rows": 500}, pytest.param({"runner": "local"}, marks=pytest.mark.slow)]
)
def test_each_side_of_a_match_has_its_own_level(options, tmp_path):
    levels, text = levels_of(PROB), tmp_path / "galaxies.csv"
    pyarrow.csv.write_csv(GALAXIES, text)
    options = options | {"radius": 1, "in_": write_flat(tmp_path / "map.fits"), "how": "left"}
    options |= {"credible1": 0.9, "credible2": 0.5}
    pairs = skyjoin.xmatch(text, text, columns="n_1, credible_level_1, credible_level_2", **options)
    assert_levels(pairs, levels, 0.9, "credible_level_1")
    expected = np.where(levels <= 0.5, levels, np.nan)[levels <= 0.9]
    assert pairs["credible_level_2"].to_numpy() == pytest.approx(expected, nan_ok=True)
    groups = skyjoin.xmatch(
        GALAXIES,
        text,
        aggregate="min(credible_level_2) as least",
        columns="n_1, credible_level_1, least",
        **options,
    )
    assert groups.columns == pairs.columns


def test_group_and_associate_add_the_level_too(tmp_path):
    options = {"radius": 1, "in_": write_flat(tmp_path / "map.fits"), "credible": 0.9}
    assert_levels(skyjoin.group(GALAXIES, columns="n, credible_level", **options), levels_of(PROB), 0.9)
    found = skyjoin.associate(GALAXIES, GALAXIES, err="0.1arcsec", where="rank == 1", **options)
    assert_levels(found, levels_of(PROB), 0.9, "credible_level_2")


def test_the_level_is_printed_filtered_and_sorted_by(cli):
    prob = np.r_[0.1, 0.4, 0.5, np.zeros(9)]
    write_flat("map.fits", prob, NSIDE=1)
    rows = [("03:00:00", "+41:00:00"), ("09:00:00", "+41:00:00"), ("15:00:00", "+41:00:00"), ("", "")]
    command = "select", cli.table("a.tsv", "ra dec", rows), "--in", "map.fits", "--credible", 0.9
    done = cli(*command, "--order-by", "credible_level")
    assert (done.column("n"), done.column("credible_level")) == (["3", "2"], ["0.5", "0.9"])
    assert cli(*command, "--where", "credible_level > 0.6", "--columns", "n").column("n") == ["2"]
    cli.file("a.tsv", done.out)
    cli(*command).fails(2, "has a column 'credible_level'")


WRONG_MAPS = {
    "add up to 100,": lambda path: write_flat(path, PROB * 100),
    "add up to 0,": lambda path: write_flat(path, PROB * np.nan),
    "COORDSYS is 'E'": lambda path: write_flat(path, COORDSYS="E"),
    "negative values": lambda path: write_flat(path, PROB - 1e-9),
    "must give its ORDERING": lambda path: write_flat(path, ORDERING=""),
    "do not fit its NSIDE": lambda path: write_flat(path, NSIDE=32),
    "more pixels than its NSIDE": lambda path: write_flat(path, NSIDE=8),
    "power of 2": lambda path: write_flat(path, NSIDE=12),
    "overlap": lambda path: write_table(path, {"UNIQ": [4, 16], "PROB": [0.8, 0.2]}, ORDERING="NUNIQ"),
    "no HEALPix pixel": lambda path: write_table(path, {"UNIQ": [3], "PROB": [1.0]}, ORDERING="NUNIQ"),
}
WRONG_KINDS = {
    "a.fits": (lambda path: Table(GALAXIES.to_pydict()).write(path), "this FITS table is no MOC"),
    "image.fits": (lambda path: fits.writeto(path, np.zeros((2, 2))), "has no table"),
    "a.parquet": (lambda path: pyarrow.parquet.write_table(GALAXIES, path), "its format is parquet"),
    "a.csv": (lambda path: pyarrow.csv.write_csv(GALAXIES, path), "its format is csv"),
    "a.txt": (lambda path: pyarrow.csv.write_csv(GALAXIES, path), "has no DS9 shape"),
    "a.npy": (lambda path: np.save(path, PROB), "binary file"),
    "map.fits": (write_flat, "as in --credible 0.9"),
}


@pytest.mark.parametrize("message", WRONG_MAPS)
def test_a_map_with_no_one_reading_is_refused(message, tmp_path):
    with pytest.raises(skyjoin.InputError, match=message):
        skyjoin.select(GALAXIES, in_=WRONG_MAPS[message](tmp_path / "map.fits"), credible=0.9)


@pytest.mark.parametrize("name", WRONG_KINDS)
def test_a_file_of_the_wrong_kind_is_named_as_that(name, cli):
    write, message = WRONG_KINDS[name]
    write(name)
    cli("select", cli.table("rows.tsv", "ra dec", [(1, 2)]), "--in", name).fails(1, f"--in {name}", message)


def test_credible_needs_a_map_and_a_probability(cli):
    command = "select", cli.table("rows.tsv", "ra dec", [(1, 2)]), "--credible"
    cli(*command, 0.9).fails(2, "Name one with --in")
    cli(*command, 0.9, "--in", "cone(1, 2, 3)").fails(2, "--in is none")
    cli(*command, 90, "--in", write_flat("map.fits")).fails(2, "from 0 to 1")


@pytest.mark.parametrize("order", [0, 7, 29])
def test_healpix_gives_healpy_s_nested_pixel(order):
    ra, dec = np.r_[RA - 180, 0, 360, np.nan], np.r_[DEC, 90, -90, 0]
    found = skyjoin.select({"ra": ra, "dec": dec}, columns=f"healpix(ra, dec, {order}) as pixel")["pixel"]
    assert found.to_pylist() == [*healpy.ang2pix(2**order, ra[:-1], dec[:-1], nest=True, lonlat=True), None]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("healpix(ra, dec)", "takes RA and Dec in degrees, and an order"),
        ("healpix(ra, dec, 64)", "an order from 0 to 29"),
        ("healpix(dec, ra, 3)", "ra holds .* beyond ±90°"),
    ],
)
def test_healpix_names_a_mistake(call, message):
    with pytest.raises(skyjoin.UsageError, match=message):
        skyjoin.select(GALAXIES, group_by=f"{call} as pixel")
