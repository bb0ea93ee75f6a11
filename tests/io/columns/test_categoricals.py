"""The types of pandas that Arrow's kernels do not carry come back as they went in."""

import pandas as pd
import pytest

import skyjoin

OTHER = pd.DataFrame({"ra": [10.0, 20.0, 30.0, 40.0], "dec": 0.0})


@pytest.mark.parametrize(
    "values",
    [
        pd.Categorical(["low", None, "high"], ["low", "unused", "high"], ordered=True),
        pd.Categorical(["b", "a", "b"], ["b", "c", "a"]),
        pd.Categorical([2**62 + 1, None, 2**62], [2**62 + 1, 2**62], ordered=True),
        pd.cut([1.5, 9, 3], [0, 2, 4, 6]),
        pd.Categorical(pd.to_datetime(["2020-01-02", None, "2019-03-04"]), ordered=True),
    ],
)
def test_a_categorical_keeps_its_categories_and_their_order(values):
    frame = pd.DataFrame({"ra": [10.0, 20.0, 30.0], "dec": 0.0, "grade": values})
    found = skyjoin.xmatch(OTHER, frame, radius=1, how="left", into="pandas")["grade_2"]
    expected = frame["grade"].reindex(range(4))
    pd.testing.assert_series_equal(found, expected, check_names=False)


def test_a_group_s_key_is_a_categorical_and_what_is_computed_from_it_is_not():
    frame = pd.DataFrame({"size": pd.Categorical([5, 1, 5], [5, 1], ordered=True)})
    found = skyjoin.select(frame, group_by="size", aggregate="sum(size) as total", into="pandas")
    assert found["size"].dtype == frame["size"].dtype
    assert dict(found.to_numpy()) == {5: 10, 1: 1}


def test_a_nested_column_stays_nested():
    nested_pandas = pytest.importorskip("nested_pandas")
    points = pd.DataFrame({"mjd": [1.0, 2.0, 3.0], "band": ["g", "r", "g"]}, index=[0, 0, 2])
    frame = nested_pandas.NestedFrame(OTHER[:3]).join_nested(points, "curve")
    found = skyjoin.xmatch(OTHER, frame, radius=1, how="left", into="pandas")
    assert isinstance(found, nested_pandas.NestedFrame) and found["curve_2"].dtype == frame["curve"].dtype
    pd.testing.assert_frame_equal(found["curve_2"].nest.to_flat(), frame["curve"].nest.to_flat())
