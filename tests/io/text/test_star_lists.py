"""Telescopes' star lists, and other text with comments at the ends of its lines."""

import pytest

KECK = """# Night 1
HD 1 2          10 00 30.00 -02 30 00.0 2000.0 vmag=12.1 pmra=0.5 # bright, red; 5" away
ring neb        18 53 36.000 +33 02 00.00 2000

south           00 00 00.0  -00 30 00   2000.0 #faint
"""


@pytest.fixture
def match(cli):
    reference = cli.file("ref.csv", "id,ra,dec\nA,150.125,-2.5\nB,0,-0.5\n")

    def run(content, *options):
        return cli("xmatch", cli.file("list.txt", content), reference, "--radius", "1arcsec", *options)

    return run


@pytest.mark.parametrize("options", [(), ("--ra1", "2,3,4", "--dec1", "5,6,7")])
def test_a_keck_list_gives_names_positions_and_comments(match, options):
    rows = match(KECK, *options, "--ordered").rows
    assert [(row["name_1"], row["id_2"], row["keywords_1"], row["comment_1"]) for row in rows] == [
        ("HD 1 2", "A", "vmag=12.1 pmra=0.5", 'bright, red; 5" away'),
        ("south", "B", "", "faint"),
    ]


def test_a_star_of_another_equinox_or_with_no_position_is_named(match):
    match(KECK + "old             01 00 00.0 +01 00 00 1950.0\n").fails(1, "line 6", "1950")
    match(KECK + "odd             01 00\n").fails(1, "list.txt", "line 6")


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("n ra dec\na 150.125 -2.5 # bright, red\nb 1 1\n", ""),
        ("n ra dec # degrees\na 150.125 -2.5 # one, two\nb 1 1 #three, four\n", ""),
        ('n ra dec\nb 1 1 # "open\na 150.125 -2.5 # shut"\r\n', ""),
        ('n ra dec\n"b # c" 1 1\na 10:00:30 -02:30:00\t# x\n', ""),
        ("n ra dec\n" + "b 1 1\n" * 300 + "a 150.125 -2.5 # late\n", ""),
        ("a 10 00 30 -02 30 00 2000 # x y\nb 11 00 30 -02 30 00 2000\n", "--ra1 col2,col3,col4 --dec1 5,6,7"),
    ],
)
def test_a_comment_may_follow_a_row_that_spaces_delimit(match, content, options):
    [row] = match(content, *options.split()).rows
    assert (next(iter(row.values())), row["id_2"]) == ("a", "A")


def test_a_value_may_start_with_a_hash(match):
    assert match("n ra dec colour\na 150.125 -2.5 #f00\nb 1 1 #0f0\n").column("colour_1") == ["#f00"]


def test_a_table_whose_header_is_a_comment_keeps_its_names(match):
    table = "# star RAh RAm RAs DEd DEm DEs equinox vmag\na 10 00 30 -02 30 00 2000 12.5\n"
    assert match(table).column("vmag_1") == ["12.5"]
