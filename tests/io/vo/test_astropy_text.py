"""ECSV, VOTable and IPAC tables, as archives and astropy save them."""

import numpy as np
import pyarrow as pa
import pytest
from astropy.table import Table

from skyjoin.errors import InputError, OutputError
from skyjoin.io.columns.tags import DESCRIPTION, ROLE, UNIT, tag
from skyjoin.io.contract import ReadOptions
from skyjoin.io.vo import ecsv, ipac, votable
from tests.support.real_data import real
from tests.support.typed_files import read, write

ECSV = (
    "# %ECSV 1.0\n# ---\n# datatype:\n# - {name: a, datatype: string}\n# - {name: n, datatype: int64}\na n\n"
)


def document(*tables):
    return f'<?xml version="1.0"?><VOTABLE version="1.4"><RESOURCE>{"".join(tables)}</RESOURCE></VOTABLE>'


def one_cell(value, name="t", field='datatype="char" arraysize="*"'):
    data = f"<DATA><TABLEDATA><TR><TD>{value}</TD></TR></TABLEDATA></DATA>"
    return f'<TABLE name="{name}"><FIELD name="a" {field}/>{data}</TABLE>'


@pytest.mark.parametrize(
    ("module", "name", "astropy_options", "ra", "role"),
    [
        (ecsv, "formats/gaia_archive.ecsv", {}, "ra", "ra"),
        (ecsv, "ngc188/2MASS_results.ecsv", {}, "RAJ2000", "ra"),
        (votable, "formats/gaia_archive.vot", {"use_names_over_ids": True}, "ra", "ra"),
        (ipac, "hcg7/HCG7_2MASS.tbl", {"format": "ipac"}, "ra", None),
    ],
)
@pytest.mark.many_cases
def test_archive_files_read_as_in_astropy(module, name, astropy_options, ra, role, recwarn):
    found = read(module, real(f"sky/{name}"))
    assert not recwarn.list
    expected = Table.read(real(f"sky/{name}"), **astropy_options)
    columns = {name: [None if x == "" else x for x in expected[name].tolist()] for name in expected.colnames}
    np.testing.assert_equal(found.to_pydict(), columns)
    field = found.field(ra)
    assert (tag(field, UNIT), tag(field, ROLE), tag(field, DESCRIPTION)) == (
        "deg",
        role,
        expected[ra].description,
    )


@pytest.mark.parametrize(
    ("module", "text"),
    [(ecsv, ECSV + "é 1\n"), (votable, document(one_cell("é"))), (ipac, "|a   |\n|char|\n é    \n")],
)
def test_text_is_utf_8_unless_the_user_says_otherwise(module, text, tmp_path):
    (path := tmp_path / "table").write_text(text, "latin-1")
    assert read(module, path, encoding="latin-1")["a"].to_pylist() == ["é"]
    with pytest.raises(InputError):
        read(module, path)


def test_ecsv_takes_null_as_missing_only_among_numbers(tmp_path):
    (path := tmp_path / "table").write_text(ECSV + 'null null\r\n" padded " 2\r\n')
    assert read(ecsv, path).to_pydict() == {"a": ["null", " padded "], "n": [None, 2]}


def test_ecsv_holds_lists_of_text(tmp_path):
    table = pa.table({"tags": [['a"\\', "b\n"], ["c"], None]})
    assert read(ecsv, write(ecsv, table, tmp_path / "table")).to_pydict() == table.to_pydict()


def test_a_votables_first_table_is_used_unless_another_is_picked(tmp_path):
    (path := tmp_path / "table").write_text(document(one_cell("x", "II/246/out"), one_cell("y", "I/355")))
    assert votable.load(path, ReadOptions()).table_names == ("II/246/out", "I/355")
    assert [read(votable, path, table=table)["a"][0].as_py() for table in (None, "2", "I/355")] == [
        "x",
        "y",
        "y",
    ]


@pytest.mark.parametrize(
    ("value", "field"),
    [("abc", 'datatype="char" arraysize="2"'), ("1.2.3", 'datatype="double"'), ("70000", 'datatype="short"')],
)
def test_a_votable_cell_that_breaks_its_declaration_is_an_error(value, field, tmp_path):
    (path := tmp_path / "table").write_text(document(one_cell(value, field=field)))
    with pytest.raises(InputError):
        read(votable, path)


@pytest.mark.parametrize("column", [pa.array(["\x01"]), pa.array([2**63], pa.uint64()), pa.array([["a"]])])
def test_what_a_votable_cannot_hold_is_refused(column, tmp_path):
    with pytest.raises(OutputError, match="column 'a'"):
        write(votable, pa.table({"a": column}), tmp_path / "table")


@pytest.mark.parametrize(
    ("row", "message"), [("  1.25 -3.5 \n", None), ("  1.25-13.5 \n", "line 3"), ("  1.25 -3", "truncated")]
)
def test_an_ipac_value_is_never_read_in_part(row, message, tmp_path):
    (path := tmp_path / "table").write_text(f"|   ra| dec|\n| real|real|\n{row}")
    if message is None:
        assert read(ipac, path).to_pylist() == [{"ra": 1.25, "dec": -3.5}]
    else:
        with pytest.raises(InputError, match=message):
            read(ipac, path)
