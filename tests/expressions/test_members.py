"""Members and elements to any depth, in structs, lists, maps and JSON."""

import json

import pyarrow as pa
import pytest

import skyjoin

PLACES = [
    {"sources": [{"dataset": "osm", "ids": [4, 5]}, {"dataset": "esri", "ids": []}], "grid": [[1, 2], [3]]},
    {"sources": [], "grid": [[6]]},
    None,
]


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("place.sources(1).dataset", ["esri", None, None]),
        ("place.sources(0).ids(1) * 1", [5, None, None]),
        ("place.grid(0)(0) * 1", [1, 6, None]),
        ("len(place.sources)", [2, 0, None]),
        ("len(place.sources(0).ids)", [2, None, None]),
    ],
)
def test_members_nest_to_any_depth(as_json, expression, expected):
    places = [place and json.dumps(place) for place in PLACES] if as_json else PLACES
    found = skyjoin.select(pa.table({"place": places}), columns=f"{expression} as value", ordered=True)
    assert found["value"].to_pylist() == expected


def test_a_map_has_members_and_a_length():
    names = pa.array([[("en", "Rome"), ("it", "Roma")], []], pa.map_(pa.string(), pa.string()))
    found = skyjoin.select(
        pa.table({"names": names}), columns="names.it as it, len(names) as n", ordered=True
    )
    assert found.to_pydict() == {"it": ["Roma", None], "n": [2, 0]}


@pytest.mark.parametrize("expression", ["len(n)", "len(word)", "abs(n).real", "abs(n).__class__(0)"])
def test_only_lists_and_objects_have_them(expression):
    with pytest.raises(skyjoin.UsageError):
        skyjoin.select(pa.table({"n": [1], "word": ["one"]}), columns=f"{expression} as value")
