import pyarrow as pa
import pytest

from skyjoin.errors import UsageError
from skyjoin.expressions import tally, text_order
from skyjoin.expressions.evaluation import Expression

STRAY = ["9.5", "10.2", "<12"]


@pytest.mark.parametrize("text", ["v < '10'", "v < 10", "v > w", "minimum(v, w)", "maximum(v, 3)"])
@pytest.mark.parametrize("stray", ["<12", "faint"])
def test_a_stray_value_among_numbers_is_named(values, text, stray):
    with pytest.raises(UsageError, match=rf"v holds '{stray}'.*to_number\(v\)"):
        values(text, v=["9.5", "10.2", stray], w=["1", "2", "3"])


def test_numbers_and_words_keep_their_own_orders(values):
    assert values("v < '10'", v=["9.5", "10.2", "007", "--"]) == [True, False, True, None]
    assert values("v < 9007199254740993", v=["9007199254740992", "9007199254740993"]) == [True, False]
    assert values("v < 'M'", v=["Ceres", "Vesta", "1999", "NA"]) == [True, False, True, False]
    assert values("v < w", v=["Ceres", "NA"], w=["Vesta", "DE"]) == [True, False]
    assert values("as_text(v) < '10.3'", v=STRAY) == [False, True, False]


@pytest.mark.parametrize(
    "ascending",
    [
        ["-1e3", "-9.5", "0", "007", "9,5", "10.2", "1,250.5", "99999999999999999", "100000000000000000"],
        ["25/12/1969", "2019-06-01T12:00:00", "2019-06-01 20:00:00Z", "3 Aug 2019"],
        ["", "Ceres", "M 31", "NA", "Zürich"],
    ],
)
def test_keys_made_block_by_block_sort_as_the_values_should(ascending):
    blocks = [pa.array([value, None]) for value in reversed(ascending)]
    keys = pa.concat_arrays([text_order.sort_keys(block, "v") for block in blocks])
    assert text_order.texts_of(keys.sort()).to_pylist() == ascending + [None] * len(ascending)


@pytest.mark.parametrize(
    "column",
    [STRAY, ["9.5", "faint"], ["2019-06-01", "soon"], ["12/11/2020"], ["2019-06-01", "2019-06-01T01+02"]],
)
@pytest.mark.parametrize("block_rows", [1, 3])
def test_a_mixed_column_has_no_order_however_it_is_cut(column, block_rows):
    total = tally.Tally()
    with pytest.raises(UsageError) as raised:
        for start in range(0, len(column), block_rows):
            with tally.collecting() as found:
                text_order.sort_keys(pa.array(column[start : start + block_rows]), "v")
            total.add(found)
    assert str(raised.value).startswith("v holds") and repr(column[-1]) in str(raised.value)


def test_a_sum_names_a_stray_value():
    assert text_order.summands(pa.array(["9.5", "NA"]), "v").to_pylist() == [9.5, None]
    with pytest.raises(UsageError, match="v holds '<12'"):
        text_order.summands(pa.array(STRAY), "v")


def test_to_number_reads_what_can_mean_one_number(values):
    written = ["1,250.5", "1.250,5", "1 250,5", "1'250.5", "12,5", "0,250", "-1,250,000", "1,25,000", "1,2,3"]
    assert values("to_number(v)", v=written) == [*[1250.5] * 4, 12.5, 0.25, -1_250_000, 125_000, None]
    assert values("to_number(where(n > 1, v, '0'))", ["v"], v=["1,250"] * 2, n=[1, 2]) == [0, 1.25]
    assert values("to_number(v, '.')", v=["1,250", "1.250"]) == [1250, 1.25]
    assert values("to_number(v, ',')", v=["1,250", "1.250"]) == [1.25, 1250]
    for commas, value in (([], "1,250"), (["v"], "1.250")):
        with pytest.raises(UsageError, match="Name its decimal mark"):
            values("to_number(v)", commas, v=[value])


def test_long_integers_in_text_keep_their_digits(values):
    ids = [5841155522559999999, 2**63 - 1, -(2**63), -(2**53) - 1]
    assert values("to_integer(v)", v=[*map(str, ids), "x", "1.5", "3.0"]) == [*ids, None, None, 3]
    with pytest.raises(UsageError, match=r"to_integer\(v\)"):
        values("to_number(v)", v=[str(ids[0])])


def test_what_to_number_cannot_read_is_counted():
    column = pa.array([*STRAY, "faint", "NA", None])
    with tally.collecting() as found:
        Expression("to_number(v)", "--columns", ["v"]).values(lambda name: column, len(column))
    assert found.notes() == ["to_number(v) could not read 2 values, taken as missing"]
