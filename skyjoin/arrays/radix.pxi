# A stable sort by several keys, from the highest bits in which they differ. Part of partition.pyx.

cdef extern from *:
    int __builtin_clzll(uint64_t number) noexcept nogil

cdef enum:
    MOST_INSERTED = 24
    MOST_BITS_AT_ONCE = 11

cdef struct Entry:
    # Of the key that is being sorted by
    int64_t value
    int64_t row

cdef struct Keys:
    const int64_t **columns
    size_t count


def stable_order(list keys):
    cdef const int64_t[::1] column = keys[0]
    cdef Py_ssize_t rows = column.shape[0], row
    cdef vector[const int64_t *] columns
    for column in keys:
        if column.shape[0] != rows:
            raise ValueError("the keys differ in length")
        columns.push_back(&column[0])
    order = np.empty(rows, np.int64)
    cdef int64_t[::1] out = order, room = np.empty(4 * rows, np.int64)
    cdef Entry *entries = <Entry *>&room[0]
    with nogil:
        for row in range(rows):
            entries[row] = Entry(columns[0][row], row)
        _sort(entries, entries + rows, rows, Keys(columns.data(), columns.size()))
        for row in range(rows):
            out[row] = entries[row].row
    return order


cdef int _sort(Entry *entries, Entry *spare, size_t count, Keys keys) except -1 nogil:
    cdef size_t place, bucket
    if count <= MOST_INSERTED:
        _insert_each(entries, count, keys)
        return 0
    cdef int64_t least = entries[0].value, greatest = least
    for place in range(count):
        least, greatest = min(least, entries[place].value), max(greatest, entries[place].value)
    if least == greatest:
        if keys.count == 1:
            return 0
        for place in range(count):
            entries[place].value = keys.columns[1][entries[place].row]
        return _sort(entries, spare, count, Keys(keys.columns + 1, keys.count - 1))

    cdef uint64_t span = <uint64_t>greatest - <uint64_t>least
    cdef int shift = max(_bit_length(span) - min(_bit_length(count) - 1, <int>MOST_BITS_AT_ONCE), 0)
    cdef vector[size_t] starts = vector[size_t]((span >> shift) + 3)
    for place in range(count):
        starts[((<uint64_t>entries[place].value - <uint64_t>least) >> shift) + 2] += 1
    for bucket in range(2, starts.size()):
        starts[bucket] += starts[bucket - 1]
    for place in range(count):
        bucket = (<uint64_t>entries[place].value - <uint64_t>least) >> shift
        spare[starts[bucket + 1]] = entries[place]
        starts[bucket + 1] += 1
    memcpy(entries, spare, count * sizeof(Entry))
    for bucket in range(starts.size() - 2):
        if starts[bucket + 1] - starts[bucket] > 1:
            _sort(entries + starts[bucket], spare, starts[bucket + 1] - starts[bucket], keys)
    return 0


cdef inline int _bit_length(uint64_t number) noexcept nogil:
    return 64 - __builtin_clzll(number)


cdef inline void _insert_each(Entry *entries, size_t count, Keys keys) noexcept nogil:
    cdef size_t place, hole
    cdef Entry entry
    for place in range(1, count):
        entry, hole = entries[place], place
        while hole and _is_before(entry, entries[hole - 1], keys):
            entries[hole] = entries[hole - 1]
            hole -= 1
        entries[hole] = entry


cdef inline bint _is_before(Entry a, Entry b, Keys keys) noexcept nogil:
    cdef size_t key
    if a.value != b.value:
        return a.value < b.value
    for key in range(1, keys.count):
        if keys.columns[key][a.row] != keys.columns[key][b.row]:
            return keys.columns[key][a.row] < keys.columns[key][b.row]
    return False
