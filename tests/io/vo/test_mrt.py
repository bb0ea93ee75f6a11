"""Machine-readable tables."""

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
