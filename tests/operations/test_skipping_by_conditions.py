"""A condition on one input skips the row groups in which it cannot hold."""

import datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.skipping import assert_skipping_keeps_rows

COUNT = 100


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    numbers, first_day = np.arange(COUNT), datetime.date(2020, 1, 1)
    columns = {
        "ra": numbers * 1.0,
        "dec": numbers * 0.0,
        "n": numbers,
        "single": np.float32(numbers / 10),
        "gaps": pa.array(np.where(numbers % 3, numbers, np.nan), mask=numbers % 7 == 0),
        "long": numbers + 2**62,
        "unsigned": np.uint64(numbers) * np.uint64(2**57),
        "price": [Decimal(int(number)) / 100 for number in numbers],
        "name": [f"é{number // 10}" for number in numbers],
        "digits": [str(number) for number in numbers],
        "written": [f"2020-01-{1 + number // 10:02}T00:00" for number in numbers],
        "day": [first_day + datetime.timedelta(int(number)) for number in numbers],
        "time": pa.array(numbers * 86_400, pa.timestamp("s", "UTC")),
        "box": pa.StructArray.from_arrays([pa.array(-numbers)], ["low"]),
    }
    path = tmp_path_factory.mktemp("conditions") / "table.parquet"
    pq.write_table(pa.table(columns), path, row_group_size=10)
    return path


@pytest.mark.parametrize(
    ("condition", "groups"),
    [
        ("n < 10", 1),
        ("10 >= n", 2),
        ("19 < n <= 30.5 and n % 2 == 0", 2),
        ("n == 5 or n in (50, 99, -1)", 3),
        ("(n > 89) | (n % 50 == 0)", 10),
        ("not n < 90", 10),
        ("n != 5", 10),
        ("single <= 1.9", 2),
        ("single >= 8.9", 2),
        ("gaps > 90", 1),
        (f"long == {2**62 + 10}", 1),
        (f"unsigned > {2**63}", 4),
        ("price < 0.1", 1),
        ("name == 'é3'", 1),
        ("digits > '95'", 10),
        ("written == '2020-01-02'", 10),
        ("day >= '2020-04-01'", 1),
        ("time < '1970-01-11T00:00Z'", 1),
        ("box.low <= -90", 1),
    ],
)
def test_only_groups_in_which_the_condition_can_hold_are_read(cli, table, condition, groups):
    command = "select", table, "--columns", "n", "--where", condition
    rows, share = assert_skipping_keeps_rows(cli, *command)
    assert rows
    assert share == groups / 10


def test_a_side_that_an_outer_join_keeps_is_still_skipped_by_its_own_condition(cli, table):
    pq.write_table(pa.table({"ra": [3.0], "dec": [0.0]}), "one.parquet")
    options = "--radius", 1, "--how", "left", "--where1", "n < 20", "--columns", "n_1,ra_2"
    rows, share = assert_skipping_keeps_rows(cli, "xmatch", table, "one.parquet", *options)
    assert (len(rows), share) == (20, 0.2)


def test_files_are_skipped_by_the_names_of_their_folders(cli, tmp_path):
    rows = pa.table({"n": range(6), "year": [2020, 2021] * 3, "kind": list("aabbcc")})
    pq.write_to_dataset(rows, tmp_path / "parts", ["year", "kind"])
    done = cli("select", "parts", "--where", "year > 2020 and kind == 'b'", "--columns", "n")
    assert done.out.split() == ["n", "3"]
    assert "1 of 6 files read" in done.err
