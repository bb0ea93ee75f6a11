"""Results in which an archive says that its query failed or was cut short."""

import pytest

from skyjoin.io import workspace
from skyjoin.io.contract import ReadOptions
from skyjoin.io.sources.opening import open_source

TABLE = (
    '<TABLE><FIELD name="v" datatype="int"/><DATA><TABLEDATA><TR><TD>7</TD></TR></TABLEDATA></DATA></TABLE>'
)
INFO = '<INFO name="QUERY_STATUS" value="{0}">Out of time</INFO>'
OK = INFO.format("OK")


def votable(content):
    return f'<?xml version="1.0"?><VOTABLE version="1.4"><RESOURCE>{content}</RESOURCE></VOTABLE>'


RESULTS = [
    ("a.vot", votable(INFO + TABLE)),
    ("a.vot", votable(OK + TABLE + INFO)),
    ("a.vot", votable(TABLE.replace("</TABLE>", f"{INFO}</TABLE>"))),
    ("a.vot", votable(TABLE).replace("</VOTABLE>", f"{INFO}</VOTABLE>")),
    ("a.ipac", "\\QUERY_STATUS = '{0}'\n|  v|\n|int|\n   7 \n"),
    (
        "a.ecsv",
        "# %ECSV 1.0\n# ---\n# datatype:\n# - name: v\n#   datatype: int64\n"
        "# meta:\n#   QUERY_STATUS: {0}\nv\n7\n",
    ),
    ("a.tsv", "n\tv\na\t7\n\n#INFO\tQUERY_STATUS={0}\ttruncated result\n"),
]


def warnings_of(name):
    with workspace.opened(None) as space:
        return open_source(name, ReadOptions(), space).warnings


@pytest.mark.parametrize(("name", "content"), RESULTS)
def test_an_error_is_refused_and_an_overflow_is_a_warning(cli, name, content):
    cli("select", cli.file(name, content.format("ERROR"))).fails(1, name, "QUERY_STATUS is ERROR")
    done = cli("select", cli.file(name, content.format("OVERFLOW")))
    [warning] = warnings_of(name)
    assert done.column("v") == ["7"] and "OVERFLOW" in warning and warning in done.err
    assert warnings_of(cli.file(name, content.format("OK"))) == ()


def test_an_error_with_no_table_gives_the_archives_reason(cli):
    cli("select", cli.file("a.vot", votable(INFO.format("ERROR")))).fails(1, "Out of time")
