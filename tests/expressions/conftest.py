import pyarrow as pa
import pytest

from skyjoin.expressions.evaluation import Expression


@pytest.fixture
def values():
    """Works an expression out on whole columns, and holds that row by row gives the same values and type."""

    def worked_out(text, commas=(), **columns):
        table = pa.record_batch(columns)
        expression = Expression(text, "--columns", columns)
        blocks = [table, table[:0], *(table[row : row + 1] for row in range(len(table)))]
        whole, *parts = (expression.values(one.column, len(one), commas.__contains__) for one in blocks)
        assert {part.type for part in parts} == {whole.type}
        assert pa.concat_arrays(parts).to_pylist() == whole.to_pylist()
        return whole.to_pylist()

    return worked_out
