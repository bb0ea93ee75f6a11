# The nearest points, by the search of nearest.h. Part of tree.pyx.

cdef extern from "joiner/kernels/nearest.h" nogil:
    cdef struct _Point "nearest::Point"

    cdef struct _Columns "nearest::Columns":
        const double *coordinates
        const int32_t *layers
        int32_t dimensions
        int32_t rows

    cdef cppclass _Tree "nearest::Tree":
        vector[_Point] points
        int dimensions
        _Tree(_Columns, int32_t) except +

    cdef cppclass _Search "nearest::Search":
        vector[int64_t] query_rows, point_rows
        _Search(const _Tree *, _Columns, size_t, double, double) except +
        void lower_to_last_distances(double *) except +
        bint list_pairs(size_t) except +


cdef _Columns _columns(const double[:, ::1] points, const int32_t[::1] layers) except *:
    cdef _Columns columns = _Columns(&points[0, 0], NULL, points.shape[0], points.shape[1])
    if points.shape[1] >= 1 << 30 or (layers is not None and layers.shape[0] != points.shape[1]):
        raise ValueError("a tree takes fewer than 2^30 points, and one layer for each")
    if layers is not None:
        columns.layers = &layers[0]
    return columns


@cython.final
cdef class PointTree:
    cdef _Tree *_tree

    def __cinit__(self, const double[:, ::1] points not None, const int32_t[::1] layers=None):
        if not (points.shape[1] and 2 <= points.shape[0] <= 3):
            raise ValueError("a tree takes at least one point, of two or three dimensions")
        cdef _Columns columns = _columns(points, layers)
        cdef int32_t layer_count = 1 if layers is None else np.max(layers, initial=0) + 1
        with nogil:
            self._tree = new _Tree(columns, layer_count)

    def __dealloc__(self):
        del self._tree

    cdef _Search *_search(
        self, const double[:, ::1] points, const int32_t[::1] layers, size_t k, double limit, double slack
    ) except NULL:
        if points.shape[0] != self._tree.dimensions or not k:
            raise ValueError("a search takes points with the tree's dimensions, and wants at least one")
        cdef _Columns columns = _columns(points, layers)
        with nogil:
            return new _Search(self._tree, columns, k, limit, slack)

    def kth_distances(
        self, const double[:, ::1] points not None, size_t k, double limit, const int32_t[::1] layers=None
    ):
        found = np.full(points.shape[1], limit)
        cdef double[::1] out = found
        if k > self._tree.points.size():
            return found
        cdef _Search *search = self._search(points, layers, k, limit, 0)
        try:
            with nogil:
                search.lower_to_last_distances(&out[0])
        finally:
            del search
        return found

    def nearest(
        self, const double[:, ::1] points not None, size_t k, double limit, double slack, size_t batch,
        const int32_t[::1] layers=None
    ):
        cdef _Search *search = self._search(points, layers, k, limit, slack)
        cdef bint has_pairs
        try:
            while True:
                with nogil:
                    has_pairs = search.list_pairs(batch)
                if not has_pairs:
                    return
                yield _as_array(search.query_rows), _as_array(search.point_rows)
        finally:
            del search
