import gc
import weakref

import pyarrow as pa

from skyjoin.expressions.evaluation import Expression


def test_an_expression_lets_go_of_its_columns_without_a_garbage_collection():
    columns = {"x": pa.array([1.0, 2.0])}
    reference = weakref.ref(columns["x"])
    gc.disable()
    try:
        kept = Expression("x * 2 > 3", "--where", ["x"]).keeps(columns.pop, 2, lambda name: False)
        assert kept.tolist() == [False, True]
        assert reference() is None
    finally:
        gc.enable()
