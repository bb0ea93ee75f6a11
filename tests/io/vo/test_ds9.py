"""No statement of a DS9 region file is misread, or skipped in silence."""

import pytest

STARS = "n,ra,dec\na,10,0\nb,20,0\nc,10,0.15\n"
A, B = 'circle(10,0,3")', 'circle(20,0,3")'


def selected(cli, text):
    return cli("select", cli.file("stars.csv", STARS), "--in", cli.file("a.reg", text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"#fk5;{B}\nfk5\n{A}", "a"),
        (f"fk5;{A}; # was;{B}", "a"),
        (f"fk5\n  # galactic; no longer\n{A}", "a"),
        (f"fk5;{A} # color=red tag={{x;y}};{B}", "ab"),
        (f"fk5\r{A}\r{B}\r", "ab"),
        ("FK5\nCIRCLE 00:40:00 +00:00:00 1e-3d", "a"),
        (f"fk5\ncircle(10,0,1)\n-{A}", "c"),
        (f"fk5\ncircle(10,0,1)\n{A} # include=0", "c"),
        (f"fk5\n{A} # text={{include=0}}", "a"),
        (f"fk5\n# composite(15,0,0) || composite=1\n{A} || # color=red\n{B}", "ab"),
        ("fk5\nellipse(10,0,0.1,0.2)", "ac"),
        ('fk5\nannulus(10,0,0",3")', "a"),
        ("fk5\nannulus(10,0,0.000,0.1,0.2)", "ac"),
        ("fk5\nannulus(10,0,0.1,0.2,n=2)", "c"),
        ("fk5\nannulus 10 0 0 0.1 n=4", "a"),
        ("fk5\nellipse(10,0,0,0,0.1,0.2,n=2,90)", "a"),
        ("fk5\nbox(10,0,0,0,0.1,0.1,0.2,0.4,0)", "ac"),
        (f"fk5\n# text(20,0) text={{B; maybe}}\n{A}\nimage;text(5,5,{{north}})", "a"),
        (f"fk5\n{A} # bright; see the notes; circle it", "a"),
        (f"fk5\n{A} # text={{caf\xe9}}".encode("latin-1"), "a"),
        ("# Region file format: CIAO version 1.0\ncircle(00:40:00.0,+00:00:00.0,0.05')", "a"),
        ("rotbox(10d,0d,30',6',90)\n-circle(10d,0d,3'')", "c"),
        ("pie(00:40:00,+00:00:00,6',12',0,360)", "c"),
        ("polygon(00:39:00,-00:05:00,00:41:00,-00:05:00,00:40:00,+00:05:00)", "a"),
    ],
)
def test_regions_select_their_rows(cli, text, expected):
    assert "".join(selected(cli, text).column("n")) == expected


@pytest.mark.parametrize(
    "line",
    [
        f"circle(10,0,1)&!{A}",
        f"circle(10,0,1) & !{A}",
        f"circle(10,0,1) -{A}",
        f"{A} {B}",
        f"{A} || {B}",
        f"!{A}",
        f"galactic {A}",
        "circle(10,0,3p)",
        "circle(10i,5i,3)",
        "circle(10,0,1,2)",
        "polygon(9,-1,11,-1,10,1,5)",
        "panda(10,0,0,360,4,0,1,1)",
        "icrs(1,2)",
    ],
)
def test_a_line_that_cannot_be_used_is_refused(cli, line):
    selected(cli, f"fk5\n{B}\n{line}\n").fails(1, "a.reg", "line 3")
    cli("select", "a.reg").fails(1, "a.reg", "line 3")


def test_as_a_table_each_shape_is_one_row(cli):
    lines = [
        "fk5",
        f"#{A};{B}",
        'annulus(1,2,1",2",3") # text={007}',
        "x point 3 4",
        '# text(5,6) text="a; b"',
    ]
    rows = cli("select", cli.file("a.reg", "\n".join(lines))).rows
    assert [(float(row["ra"]), row["text"]) for row in rows] == [(1, "007"), (3, ""), (5, "a; b")]


@pytest.mark.parametrize("shape", ["circle(10,0,3')", "circle(00:40:00,+00:00:00,20)", "point(10,0)"])
def test_ciaos_pixels_are_not_taken_for_degrees(cli, shape):
    selected(cli, f"# Region file format: CIAO version 1.0\n{shape}\n").fails(1, "a.reg", "line 2", "pixels")


@pytest.mark.parametrize(
    "text",
    [
        'fk5\ncircle(150.125,-2.5,3") # text={15}',
        'fk5\nannulus(150.125,-2.5,0",3",n=2) # text={15} ; a remark',
        "# Region file format: CIAO version 1.0\ncircle(10:00:30.000,-02:30:00.00,0.05') # text={15}",
    ],
)
def test_a_label_that_is_a_number_stays_text(cli, text):
    reference = cli.file("ref.csv", "id,ra,dec\nA,150.125,-2.5\n")
    done = cli("xmatch", cli.file("a.reg", text), reference, "--radius", "1arcsec")
    assert (done.column("text_1"), done.column("id_2")) == (["15"], ["A"])
