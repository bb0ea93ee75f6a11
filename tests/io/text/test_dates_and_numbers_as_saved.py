"""Dates and numbers as spreadsheets save them give the right result, or a message that names the value."""

import pytest

GERMAN = "n;mag;visits\n1;0,5;3\n2;20,25;12.000\n3;-3,125;1.500\n"


@pytest.mark.parametrize("delimiter", [";", "\t"])
@pytest.mark.parametrize("aggregate", ["sum(visits)", "max(visits)"])
def test_a_point_among_decimal_commas_is_not_taken_for_a_decimal_point(cli, delimiter, aggregate):
    cli.file("a.txt", GERMAN.replace(";", delimiter))
    cli("select", "a.txt", "--aggregate", aggregate).fails(
        2, "visits holds '12.000'", "to_number(visits, ',')"
    )
    done = cli("select", "a.txt", "--aggregate", "sum(to_number(visits, ',')) as v, sum(mag) as m")
    assert done.rows == [{"v": "13503", "m": "17.625"}]


def test_nor_is_one_far_down_a_column_of_fractions(cli):
    cli.file("a.txt", "n;mag\n" + "1;0,5\n" * 20_000 + "2;1.250\n")
    cli("select", "a.txt", "--aggregate", "sum(mag)").fails(2, "mag holds '1.250'")


def test_a_few_commas_leave_decimal_points_as_they_are(cli):
    cli.file("a.tsv", "refs\tmag\n1,2\t15.125\n3\t16.250\n")
    assert cli("select", "a.tsv", "--aggregate", "sum(mag) as m").column("m") == ["31.375"]


def test_a_serial_number_is_named_with_the_number_to_compare_it_with(cli):
    # These are 2019-12-31 and 2020-01-01.
    cli.file("a.csv", "n,seen\n1,43830\n2,43831\n")
    cli("select", "a.csv", "--where", "seen > '2019-12-31'").fails(
        2, "seen holds '43830'", "with 43830", "58848"
    )


@pytest.mark.parametrize("ending", ["", ".0"])
def test_a_date_of_eight_digits_is_compared_as_a_date(cli, ending):
    cli.file("a.csv", f"n,seen\n1,20191231{ending}\n2,20200101{ending}\n3,\n")
    assert cli("select", "a.csv", "--where", "seen > '2019-12-31'").column("n") == ["2"]
    assert cli("select", "a.csv", "--where", "'31 Dec 2019' == seen").column("n") == ["1"]
