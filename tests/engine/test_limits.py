"""Input past a stated limit is refused under a cap on memory, and real use is well inside it."""

import resource
import subprocess

import numpy as np
import pytest
import shapely


def capped(*args):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1_500_000_000, 1_500_000_000))

    return subprocess.run(["skyjoin", *args], capture_output=True, text=True, preexec_fn=cap)


@pytest.mark.parametrize("rows_before", [0, 30_000])
@pytest.mark.slow
def test_an_endless_line_is_refused(cli, rows_before):
    with open("long.csv", "wb") as file:
        file.write(b"ra,dec\n" + b"1,1\n" * rows_before + b"1" * 2000)
        file.truncate(5_000_000_000)
    done = capped("xmatch", "long.csv", cli.file("b.csv", "ra,dec\n5,5\n"), "--radius", "1")
    assert (
        done.returncode == 1 and f"line {rows_before + 2}" in done.stderr and "limit of 100 MB" in done.stderr
    )


@pytest.mark.slow
def test_a_coastline_of_50_megabytes_is_joined(cli):
    angle = np.linspace(0, 2 * np.pi, 1_350_000, endpoint=False)
    coast = shapely.Polygon(np.column_stack([np.cos(angle), np.sin(angle)])).wkt
    assert len(coast) > 50e6
    land = cli.file("land.tsv", f"name\twkt\nisland\t{coast}\n")
    done = capped(
        "join", cli.table("towns.tsv", "x y", [(0, 0.5), (0.9, 0.9)]), land, "--columns", "n_1,name_2"
    )
    assert done.stdout == "n_1\tname_2\n1\tisland\n", done.stderr
