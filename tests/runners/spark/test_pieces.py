import pyarrow as pa

from skyjoin.runners.spark import pieces


def test_messages_come_whole_from_pieces_however_those_are_batched():
    sizes = [1, 8192, 8193, 5_000_000, 3, 40_000]
    messages = [
        (pieces.Header(1, 2**62, 0, n, n, "left", 7), bytes([n]) * size) for n, size in enumerate(sizes)
    ]
    table = pa.Table.from_batches(pieces.cut(messages)).combine_chunks()
    assert max(map(len, table["block"].to_pylist())) == 8192
    for rows in (1, 3, 10_000):
        assert list(pieces.joined(table.to_batches(rows))) == messages
