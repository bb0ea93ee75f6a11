import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from dedup.groups import Forest


@pytest.mark.parametrize("links", [0, 100, 250, 600])
def test_each_root_is_the_lowest_row_of_scipy_s_component(links):
    a, b = np.random.default_rng(links).integers(0, 400, (2, links))
    forest = Forest(np.zeros(400, np.int64))
    for some in np.array_split(np.arange(links), 5):
        forest.link(a[some], b[some])
    labels = connected_components(coo_array((np.ones(links), (a, b)), (400, 400)), directed=False)[1].tolist()
    assert forest.roots(np.arange(400)).tolist() == [labels.index(label) for label in labels]
