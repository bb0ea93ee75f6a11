"""A result is the next match's input with no option to say where it is."""

import shlex

import numpy as np
import pyarrow as pa
import pytest
from astropy.coordinates import SkyCoord

import skyjoin
from skyjoin.io.columns import match_results

# The partners are 10 arcseconds north of the targets, and each has a star of its own 1 arcsecond away.
TARGETS = {"name": ["a", "b"], "ra": [10.0, 20.0], "dec": [5.0, 5.0]}
PARTNERS = pa.table({"id": [1, 2], "ra": [10.0, 20.0], "dec": [5 + 10 / 3600] * 2})
STARS = pa.table(
    {
        "star": ["by a", "by b", "by 1", "by 2"],
        "ra": [10.0, 20.0] * 2,
        "dec": np.repeat([5 + 1 / 3600, 5 + 11 / 3600], 2),
    }
)


def stars_by(result, **options):
    return skyjoin.xmatch(result, STARS, radius=2, **options)["star_2"].to_pylist()


@pytest.mark.many_cases
@pytest.mark.parametrize("suffixes", ["_1,_2", ",_ir", "_opt,_ir", "_opt,", ",_2", "_x,_gaia_dr3"])
@pytest.mark.parametrize("form", ["csv", "pandas", "parquet", "fits", "astropy", "vot"])
def test_its_position_is_that_of_its_first_side(form, suffixes, tmp_path):
    path = tmp_path / f"first.{form}"
    where = {"into": form} if form in ("pandas", "astropy") else {"output": path}
    frame = skyjoin.xmatch(pa.table(TARGETS), PARTNERS, radius=20, suffixes=suffixes, ordered=True, **where)
    assert stars_by(path if frame is None else frame) == ["by a", "by b"]


@pytest.mark.parametrize(
    "position",
    [
        {"RAJ2000": [10.0, 20.0], "DEJ2000": [5.0, 5.0]},
        {"id": [1, 2], "ra_gaia": [10.0, 20.0], "dec_gaia": [5.0, 5.0]},
        {"ra_hours": [10 / 15, 20 / 15], "dec": [5.0, 5.0]},
        {"RA (rad)": np.radians([10, 20]), "Dec (rad)": np.radians([5, 5])},
        {"RAh": [0, 1], "RAm": [40, 20], "RAs": [0, 0], "DEd": [5, 5], "DEm": [0, 0], "DEs": [0, 0]},
        {"coords": ["00:40:00 +05:00:00", "01:20:00 +05:00:00"]},
        {"outline": ["POINT (10 5)", "POINT (20 5)"]},
    ],
    ids=lambda position: next(iter(position)),
)
def test_the_first_side_comes_first_however_its_position_is_written(position, tmp_path):
    skyjoin.xmatch(pa.table(position), PARTNERS, radius=20, ordered=True, output=tmp_path / "first.csv")
    assert stars_by(tmp_path / "first.csv") == ["by a", "by b"]


@pytest.mark.parametrize(("unit", "ra"), [(None, [10.0, 20.0]), ("hour", [10 / 15, 20 / 15])])
def test_a_typed_result_keeps_a_position_that_options_described(unit, ra, tmp_path):
    targets = pa.table({"X_WORLD": ra, "Y_WORLD": [5.0, 5.0]})
    described = {"ra1": "X_WORLD", "dec1": "Y_WORLD", "ra_unit1": unit}
    for path in (tmp_path / "first.parquet", tmp_path / "first.fits", tmp_path / "first.vot"):
        skyjoin.xmatch(targets, PARTNERS, radius=20, ordered=True, output=path, **described)
        assert stars_by(path) == ["by a", "by b"]


@pytest.mark.many_cases
@pytest.mark.parametrize("suffixes", ["_1,_2", ",_ir", "_opt,_ir", "_opt,"])
@pytest.mark.parametrize(
    ("position", "options"),
    [
        ({"X_WORLD": [10.0, 20.0], "Y_WORLD": [5.0, 5.0]}, {"ra1": "X_WORLD", "dec1": "Y_WORLD"}),
        ({"place": ["00:40:00 +05:00:00", "01:20:00 +05:00:00"]}, {"position1": "place"}),
    ],
)
def test_a_later_side_does_not_stand_in_for_a_position_under_unusual_names(position, options, suffixes, cli):
    targets = pa.table({"name": ["a", "b"]} | position)
    skyjoin.xmatch(targets, PARTNERS, radius=20, suffixes=suffixes, output="first.csv", **options)
    with pytest.raises(skyjoin.UsageError, match=r"ra1= and dec1=.*first side's"):
        stars_by("first.csv")
    suffix = suffixes.split(",")[0]
    assert stars_by("first.csv", **{key: name + suffix for key, name in options.items()}) == ["by a", "by b"]


def test_zones_do_not_stand_in_for_points_under_unusual_names(cli):
    shops = cli.table("shops.tsv", "shop E N", [("a", 1, 1), ("b", 3, 3)])
    zones = cli.table("zones.tsv", "zone geometry", [("A", "POLYGON ((0 0, 4 0, 4 4, 0 4, 0 0))")])
    assert cli("join", shops, zones, "--x1", "E", "--y1", "N", "-o", "first.tsv").code == 0
    cli("join", "first.tsv", zones).fails(2, "--x1 and --y1", "first side's")


@pytest.mark.many_cases
@pytest.mark.parametrize("columns", ["*", "-sep_arcsec"])
@pytest.mark.parametrize(
    ("option", "value"), [("ra-unit", "hour"), ("ra-unit", "rad"), ("frame", "galactic"), ("frame", "fk4")]
)
def test_a_text_result_whose_pairs_show_another_unit_or_frame_is_refused(option, value, columns, cli):
    place = SkyCoord(TARGETS["ra"], TARGETS["dec"], unit="deg")
    ra, dec = {
        "hour": (place.ra.hour, place.dec.deg),
        "rad": (place.ra.rad, place.dec.rad),
        "galactic": (place.galactic.l.deg, place.galactic.b.deg),
        "fk4": (place.fk4.ra.deg, place.fk4.dec.deg),
    }[value]
    described = {"ra1": "ra", "dec1": "dec", f"{option.replace('-', '_')}1": value}
    targets = pa.table({"ra": ra, "dec": dec})
    skyjoin.xmatch(targets, PARTNERS, radius=20, columns=columns, output="first.csv", **described)
    skyjoin.select(STARS, output="stars.csv")
    command = ("xmatch", "first.csv", "stars.csv", "--radius", 2, "--ordered")
    advice = f"--ra1 'ra_1' --dec1 'dec_1' --{option}1 '{value}'"
    cli(*command).fails(2, advice)
    assert cli(*command, *shlex.split(advice)).column("star_2") == ["by a", "by b"]


def test_a_text_result_with_both_sides_in_hours_is_refused_by_every_command(cli):
    first, second = (cli.table(f"{ra}.tsv", "ra dec", [(ra, 5)]) for ra in (1.0, 1.0001))
    assert cli("xmatch", first, second, "--radius", 9, "--ra-unit", "hour", "-o", "pairs.csv").code == 0
    cli("select", "pairs.csv", "--in", "cone(15, 5, 1)").fails(2, "--ra-unit 'hour'")
    cli("import", "pairs", "pairs.csv", "--db", "sky").fails(2, "--ra-unit 'hour'")
    assert len(cli("select", "pairs.csv", "--in", "cone(1, 5, 1)", "--ra-unit", "deg").rows) == 1


def test_a_result_is_stored_at_its_first_side(tmp_path):
    skyjoin.DB(tmp_path).import_table(
        "pairs", skyjoin.xmatch(pa.table(TARGETS), PARTNERS, radius=20, into="pandas")
    )
    assert sorted(stars_by("db:pairs", db=tmp_path)) == ["by a", "by b"]


@pytest.mark.many_cases
@pytest.mark.parametrize("suffixes", ["_1,_2", "_opt,_ir"])
@pytest.mark.parametrize("sign", ["DE-", "DE_"])
def test_an_angle_in_parts_keeps_its_sign_and_its_tenths_under_a_suffix(sign, suffixes, cli):
    parts = cli.table("parts.tsv", f"RAh RAm RAds {sign} DEd DEm", [(0, 40, 120, "-", 5, 30)])
    star = cli.table("star.tsv", "ra dec", [(10.05, -5.5)])
    assert cli("xmatch", parts, star, "--radius", 1, "--suffixes", suffixes, "-o", "first.csv").code == 0
    assert len(cli("xmatch", "first.csv", star, "--radius", 1).rows) == 1


def test_the_second_side_s_position_serves_if_it_is_named_or_the_only_one():
    first = skyjoin.xmatch(pa.table(TARGETS), PARTNERS, radius=20)
    assert stars_by(first, ra1="ra_2", dec1="dec_2") == ["by 1", "by 2"]
    assert stars_by(first.select(["name_1", "ra_2", "dec_2"])) == ["by 1", "by 2"]


@pytest.mark.parametrize("suffixes", [None, ",_{}"])
def test_a_chain_of_matches_stays_at_its_first_input(suffixes, cli):
    skyjoin.select(pa.table(TARGETS), output="0.csv")
    for step in (1, 2, 3):
        options = {"suffixes": suffixes and suffixes.format("abc"[step - 1]), "ordered": True}
        skyjoin.xmatch(f"{step - 1}.csv", PARTNERS, radius=20, output=f"{step}.csv", **options)
    assert stars_by("3.csv") == ["by a", "by b"]


def test_an_added_column_whose_name_is_taken_gets_the_right_suffix():
    options = {"find": "nearest", "neighbors": 1}
    first = skyjoin.xmatch(pa.table(TARGETS), PARTNERS, radius=20, suffixes=",_ir", **options)
    both = "sep_arcsec > 9 and sep_arcsec_star < 2"
    second = skyjoin.xmatch(first, STARS, radius=20, suffixes=",_star", match_if=both, **options)
    assert second.schema.names[-2:] == ["sep_arcsec_star", "rank_star"]
    assert second["sep_arcsec"].to_pylist() == pytest.approx([10, 10])
    assert second["sep_arcsec_star"].to_pylist() == pytest.approx([1, 1])


def test_the_second_side_s_motions_do_not_move_the_first():
    movers = PARTNERS.append_column("pmra", [[9e3] * 2]).append_column("pmdec", [[9e3] * 2])
    marked = pa.schema(field.with_metadata({"motion": field.name}) for field in movers.schema)
    first = skyjoin.xmatch(
        pa.table(TARGETS), movers.cast(marked), radius=20, suffixes=",_gaia", no_motion=True
    )
    dated = first.add_column(0, "epoch", [[2000.0] * 2])
    found = skyjoin.xmatch(dated, STARS.append_column("epoch", [[2020.0] * 4]), radius=2)
    assert found["star_2"].to_pylist() == ["by a", "by b"]


@pytest.mark.parametrize("name", ["first.tsv", "first.parquet"])
@pytest.mark.parametrize("suffixes", ["_1,_2", "_shop,_zone"])
def test_a_join_s_result_is_at_its_points_and_not_at_their_zones(name, suffixes, tmp_path):
    shops = pa.table({"shop": [1, 2], "x": [1.0, 3.0], "y": [1.0, 3.0]})
    zones = pa.table({"zone": ["A"], "geometry": ["POLYGON ((0 0, 4 0, 4 4, 0 4, 0 0))"]})
    park = pa.table({"geometry": ["POLYGON ((0 0, 2 0, 2 2, 0 2, 0 0))"]})
    skyjoin.join(shops, zones, suffixes=suffixes, output=tmp_path / name)
    assert skyjoin.join(tmp_path / name, park).column(0).to_pylist() == [1]


@pytest.mark.parametrize(
    "names",
    [
        "ra_start dec_start ra_end dec_end",
        "name ra_b1950 dec_b1950 ra_j2000 dec_j2000 sep_arcsec",
        "ra dec ra_3 dec_4",
        "id pickup_lon pickup_lat dropoff_lon dropoff_lat distance",
    ],
)
def test_other_tables_with_two_positions_are_not_taken_for_results(names):
    assert list(match_results.first_side(tuple(names.split()))) == names.split()
