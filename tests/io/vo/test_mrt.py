"""Machine-readable tables."""

import gzip

import pytest

from skyjoin.errors import InputError
from skyjoin.io.vo import mrt
from tests.support.typed_files import read

TABLE = """Title: Stars
================================================================================
Byte-by-byte Description of file: table1.dat
--------------------------------------------------------------------------------
   Bytes Format Units   Label     Explanations
--------------------------------------------------------------------------------
   1-  1  A1    ---     n         Name
   3-  8  F6.2  mag     v         {marks} Magnitude
--------------------------------------------------------------------------------
a  12.50
b {null:>6}
"""


@pytest.mark.parametrize(
    ("marks", "null"),
    [
        ("?=99.99", "99.99"),
        ("?=99.99+", "99.99"),
        ("?=99.99-=", "99.99"),
        ("?=-9.9-", "-9.90"),
        ("?=99.+", "99.00"),
        ("*?=99.99", "99.99"),
        ("*[0/30]?=99.99+", "99.99"),
        ("[0, 30]+?=0", "0.00"),
        ("?=-", "---"),
    ],
)
def test_the_declared_null_is_missing_whatever_marks_surround_it(tmp_path, marks, null):
    (path := tmp_path / "table").write_text(TABLE.format(marks=marks, null=null))
    assert read(mrt, path)["v"].to_pylist() == [12.5, None]


def test_two_tables_in_one_file_are_refused(tmp_path):
    (path := tmp_path / "table").write_text(2 * TABLE.format(marks="", null="1.00"))
    with pytest.raises(InputError, match="2 tables"):
        read(mrt, path)


@pytest.mark.parametrize(("field", "options"), [("---", {}), ("-", {}), ("n/a", {"null": ("n/a",)})])
def test_dashes_and_the_users_nulls_are_missing_numbers(tmp_path, field, options):
    (path := tmp_path / "table").write_text(TABLE.format(marks="", null=field))
    assert read(mrt, path, **options)["v"].to_pylist() == [12.5, None]


RULE = "-" * 80
README = f"""J/X/1/2   Stars   (2020)
File Summary:
{RULE}
 FileName      Lrecl  Records   Explanations
{RULE}
ReadMe            80        .   This file
table1.dat        33        3   Stars
{RULE}

Byte-by-byte Description of file: refs.dat
{RULE}
   Bytes Format Units   Label     Explanations
{RULE}
   1- 33  A33   ---     Ref       Reference
{RULE}

Byte-by-byte Description of file: table[12].dat, other.dat
{RULE}
   Bytes Format Units   Label     Explanations
{RULE}
   1-  8  A8    ---     Name      Name, by M\xfcller
   9- 10  I2    h       RAh       Right ascension (J2000)
  11- 12  I2    min     RAm       Right ascension (J2000)
  13- 16  F4.1  s       RAs       Right ascension (J2000)
      17  A1    ---     DE-       Sign
  18- 19  I2    deg     DEd       Declination (J2000)
  20- 21  I2    arcmin  DEm       Declination (J2000)
  22- 23  I2    arcsec  DEs       Declination (J2000)
  25- 29  F5.2  mag     Vmag      ? Magnitude (1)
{RULE}
Note (1): From plates
{RULE}
"""
ROWS = "Ross 1 b100030.0-023000 12.50\n--------110000.0+000000   ---\nc       120000.0+000000\n"


@pytest.mark.parametrize("name", ["table1.dat", "table2.dat.gz"])
def test_a_data_file_is_read_by_the_readme_beside_it(cli, name):
    cli.file("cat/ReadMe", README.encode("latin-1"))
    table = cli.file(f"cat/{name}", gzip.compress(ROWS.encode()) if name.endswith("gz") else ROWS)
    done = cli("xmatch", table, cli.file("ref.csv", "id,ra,dec\nA,150.125,-2.5\n"), "--radius", "1arcsec")
    assert (done.column("Name_1"), done.column("Vmag_1")) == (["Ross 1 b"], ["12.5"])
    assert cli("select", table).column("Vmag") == ["12.5", "", ""]


def test_a_file_that_the_readme_does_not_describe_is_plain_text(cli):
    cli.file("ReadMe", README)
    assert cli("select", cli.file("mine.dat", "ra dec\n1 2\n")).rows == [{"ra": "1", "dec": "2"}]
    assert len(cli("select", cli.file("table1.dat", "1|2\n"), "--delimiter", "|").rows[0]) == 2


def test_the_readmes_count_shows_that_rows_are_missing(cli):
    cli.file("ReadMe", README)
    cli("select", cli.file("table1.dat", ROWS[:27])).fails(1, "table1.dat", "truncated")
    cli("select", cli.file("table1.dat", ROWS[:30])).fails(1, "has 1 row, and its ReadMe says 3", "write 1")
    cli.file("ReadMe", README.replace("33        3", "33        1"))
    assert cli("select", "table1.dat").column("Name") == ["Ross 1 b"]
