"""The kernel that ranks each row's pairs."""

import numpy as np

from libc.math cimport INFINITY, isnan
from libc.stdint cimport int64_t
from libcpp.algorithm cimport sort
from libcpp.pair cimport pair
from libcpp.vector cimport vector

ctypedef pair[double, pair[int64_t, int64_t]] Entry


def ranks(const int64_t[:] owners, const double[:] scores, const int64_t[:] partner_ids):
    cdef Py_ssize_t pairs = owners.shape[0], place, owner, start = 0
    cdef int64_t[::1] ends = np.bincount(owners)
    if not pairs == scores.shape[0] == partner_ids.shape[0]:
        raise ValueError("the columns differ in length")
    found = np.ones(pairs, np.int64)
    cdef int64_t[::1] rank = found, by_owner = np.empty(pairs, np.int64)
    cdef vector[Entry] entries
    cdef Entry entry
    with nogil:
        for owner in range(ends.shape[0]):
            ends[owner], start = start, start + ends[owner]
        for place in range(pairs):
            by_owner[ends[owners[place]]] = place
            ends[owners[place]] += 1
        start = 0
        for owner in range(ends.shape[0]):
            if ends[owner] - start > 1:
                entries.clear()
                for place in range(start, ends[owner]):
                    entry.first = INFINITY if isnan(scores[by_owner[place]]) else scores[by_owner[place]]
                    entry.second.first, entry.second.second = partner_ids[by_owner[place]], by_owner[place]
                    entries.push_back(entry)
                sort(entries.begin(), entries.end())
                for place in range(ends[owner] - start):
                    rank[entries[place].second.second] = place + 1
            start = ends[owner]
    return found
