"""A table's foot that sums up its rows."""

import gzip
import sys
from pathlib import Path

import pandas as pd
import pytest

from skyjoin.errors import InputError
from skyjoin.io.contract import ReadOptions
from skyjoin.io.registry import FORMATS
from skyjoin.io.sources.reading import read_split
from skyjoin.io.sources.source import Part, Source, Split
from skyjoin.io.text import tables

ROWS = "n,ra,dec,v\na,10,40,5\nb,11,41,7\n"


def sum_of_v(cli, name, *options):
    return float(cli("select", name, "--aggregate", "sum(v) as s", *options).column("s")[0])


@pytest.mark.parametrize(
    "text",
    [
        ROWS + "Total,21,81,12\n",
        ROWS + "Total,21,81,12",
        ROWS + "TOTAL:,,,12.0\n\n# the end\n",
        ROWS + "Grand total,10.5,40.5,12\nSource: a survey,,,\n",
        ROWS + "Sum,21,81,12\nMean,10.5,40.5,6\n",
        ROWS + "Average,10.5,40.5,6\n",
        (ROWS + '"Total",21,81,12\n').replace("\n", "\r\n"),
        (ROWS + "Total,21,81,12\n").replace(",", "  "),
        "n;ra;dec;v\na;10,5;40;5,25\nb;11;41;6,75\nИтого;21,5;81;12\n",
        "n,ra,dec,v\na,10,40,5\nTotal,11,41,7\nTotal,21,81,12\n",
        "n,ra,dec,v\na,1,4,2\nb,1,5,3\nNorth total,,,5\nc,2,6,3\nd,2,7,4\nSouth total,,,7\nTotal,,,12\n",
    ],
)
def test_a_row_of_totals_is_malformed(cli, text):
    name = cli.file("a.csv", text)
    cli("select", name, "--aggregate", "sum(v)").fails(1, "a.csv, line", "is a total", "--rejects")
    assert sum_of_v(cli, name, "--rejects", "bad.tsv") == 12


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (ROWS + "Total,21,81,12\nc,1,1,1\n", 25),
        (ROWS + "Total,12,42,9\n", 21),
        (ROWS + "c,21,81,12\n", 24),
        (ROWS + "Totality,21,81,12\n", 24),
        ("id,n,v\n1,Shell,5\n2,BP,7\n3,Total,9\n", 21),
        ("n,year,debt,v\nShell,2020,0,5\nTotal,2020,0,7\n", 12),
        ("n,v\nTotal,7\n", 7),
        ("area,sex,v\nx,f,1\nx,m,2\nx,total,3\ny,f,4\ny,m,5\ny,total,9\n", 24),
    ],
)
def test_other_rows_are_data(cli, text, expected):
    assert sum_of_v(cli, cli.file("a.csv", text)) == expected


def test_a_last_row_called_total_that_is_no_sum_gets_a_warning(cli):
    assert "'Total', is read as data" in cli("select", cli.file("a.csv", ROWS + "Total,12,42,9\n")).err


def test_joins_and_imports_reject_it_too(cli):
    name, near = cli.file("a.csv", ROWS + "Total,21,81,12\n"), cli.file("b.csv", "ra,dec\n21,81\n10,40\n")
    cli("xmatch", name, near, "--radius", "1arcsec").fails(1, "a.csv, line 4", "is a total")
    cli("import", "t", name, "--db", "db").fails(1, "a.csv, line 4", "is a total")
    assert cli("xmatch", name, near, "--radius", "1arcsec", "--rejects", "bad.tsv").column("n_1") == ["a"]
    assert "Total,21,81,12" in Path("bad.tsv").read_text()


def test_it_is_found_in_a_long_compressed_file_and_in_a_spreadsheet(cli):
    rows = pd.DataFrame({"n": [f"s{n}" for n in range(20_000)], "v": range(20_000)})
    table = pd.concat([rows, pd.DataFrame({"n": ["Total"], "v": [rows.v.sum()]})])
    name = cli.file("a.csv.gz", gzip.compress(table.to_csv(index=False).encode()))
    assert sum_of_v(cli, name, "--rejects", "bad.tsv") == rows.v.sum()
    pd.DataFrame({"n": ["a", "b", "Total"], "v": [5, 7, 12]}).to_excel("a.xlsx", index=False)
    assert sum_of_v(cli, "a.xlsx", "--rejects", "bad.tsv") == 12


@pytest.mark.parametrize("excess", [0, 1])
def test_a_task_finds_it_in_compressed_text_that_stays_on_a_cluster(tmp_path, excess):
    text = "n,v\n" + "".join(f"s{n},{n}\n" for n in range(20_000)) + f"Total,{sum(range(20_000)) + excess}\n"
    path = tmp_path / "a.csv.gz"
    path.write_bytes(gzip.compress(text.encode()))
    table = tables.describe(str(path), "gzip", FORMATS["csv"], ReadOptions())
    part = Part(
        path.name, str(path), "csv", sys.maxsize, len(text), "0", text=table.layout, compression="gzip"
    )
    source = Source(path.name, table.schema.serialize().to_pybytes(), (part,))
    blocks = read_split(source, Split(0, 0, 0, part.extent, 0), [], 30_000)
    if excess:
        assert sum(map(len, blocks)) == 20_001
    else:
        with pytest.raises(InputError, match="last row is a total"):
            list(blocks)


def test_a_spreadsheet_has_no_comments(cli):
    pd.DataFrame({"n": ["a", "#b"], "v": [5, 7]}).to_excel("a.xlsx", index=False)
    assert sum_of_v(cli, "a.xlsx") == 12
