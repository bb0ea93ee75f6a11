"""The kernel that ranks each row's pairs."""

import numpy as np

from libc.math cimport INFINITY, isnan
from libc.stdint cimport int64_t
from libcpp.algorithm cimport sort
from libcpp.pair cimport pair
from libcpp.vector cimport vector

ctypedef pair[double, pair[int64_t, int64_t]] Entry

cdef enum:
    MOST_COUNTED = 12


cdef inline bint _rank_by_counting(const vector[Entry] &entries, int64_t *rank) noexcept nogil:
    """Rank a few pairs with no branch that is hard to foresee. False if they are too many, or if any tie."""
    cdef size_t place, other, count = entries.size(), better, total = 0
    if count > MOST_COUNTED:
        return False
    for place in range(count):
        better = 0
        for other in range(count):
            better += entries[other].first < entries[place].first
        rank[entries[place].second.second] = better + 1
        total += better
    return 2 * total == count * (count - 1)


def ranks(const int64_t[:] owners, const double[:] scores, const int64_t[:] partner_ids):
    cdef Py_ssize_t pairs = owners.shape[0], place, own, start, stop
    if not pairs == scores.shape[0] == partner_ids.shape[0]:
        raise ValueError("the columns differ in length")
    found = np.ones(pairs, np.int64)
    cdef int64_t[::1] rank = found, by_owner = _grouped(owners)
    cdef vector[Entry] entries
    with nogil:
        stop = 0
        while stop < pairs:
            start, stop = stop, stop + 1
            while stop < pairs and owners[by_owner[stop]] == owners[by_owner[start]]:
                stop += 1
            if stop - start == 1:
                continue
            entries.resize(stop - start)
            for place in range(stop - start):
                own = by_owner[start + place]
                entries[place].first = INFINITY if isnan(scores[own]) else scores[own]
                entries[place].second.first, entries[place].second.second = partner_ids[own], own
            if not _rank_by_counting(entries, &rank[0]):
                sort(entries.begin(), entries.end())
                for place in range(stop - start):
                    rank[entries[place].second.second] = place + 1
    return found


cdef int64_t[::1] _grouped(const int64_t[:] owners):
    """The places of each owner's pairs in turn. Owners keep their order, so that memory is read in order."""
    # An owner's count, until its first pair is met. Then its next place, negated and less one.
    cdef int64_t[::1] slots = np.bincount(owners)
    cdef int64_t[::1] places = np.empty(owners.shape[0], np.int64)
    cdef int64_t place, slot, free = 0
    with nogil:
        for place in range(owners.shape[0]):
            slot = slots[owners[place]]
            if slot > 0:
                slot, free = -free - 1, free + slot
            places[-slot - 1] = place
            slots[owners[place]] = slot - 1
    return places
