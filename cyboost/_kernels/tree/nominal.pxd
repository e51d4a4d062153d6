# The columns of nominal features: a borrowed view of _training.nominal.NominalColumns.

from libc.stdint cimport int32_t

from cyboost._kernels.common.arena cimport address_of
from cyboost._kernels.common.levels cimport MAX_SET_LEVELS

cdef enum:
    NO_COLUMN = -1
    MIN_SET_LEVELS = 3  # two are told apart by a threshold


cdef struct NominalColumns:
    int32_t n_features
    const int32_t* n_levels  # NULL if no feature is nominal
    const int32_t* next_columns  # NULL if every feature is one column
    bint by_lot
    const int32_t* groups  # by row, or NULL
    Py_ssize_t n_groups
    Py_ssize_t largest_group  # in rows


cdef inline NominalColumns view_nominal_columns(object given, Py_ssize_t n_columns) except *:
    """`given` may be None. The view is valid for as long as the caller holds it."""
    cdef NominalColumns view = NominalColumns(n_columns, NULL, NULL, False, NULL, 0, 0)
    if given is not None:
        view.n_features, view.by_lot = given.n_features, given.by_lot
        view.n_levels = <int32_t*>address_of(given.n_levels)
        if given.groups is not None:
            view.groups = <int32_t*>address_of(given.groups)
            view.n_groups, view.largest_group = len(given.group_sizes), given.group_sizes.max()
    if n_columns > view.n_features:
        view.next_columns = <int32_t*>address_of(given.next_columns)
    return view


cdef inline int32_t next_column(const NominalColumns* nominal, int32_t column) noexcept nogil:
    return NO_COLUMN if nominal.next_columns == NULL else nominal.next_columns[column]


cdef inline bint is_nominal(const NominalColumns* nominal, int32_t column) noexcept nogil:
    return nominal.n_levels != NULL and nominal.n_levels[column]


cdef inline bint has_sets(const NominalColumns* nominal, int32_t column) noexcept nogil:
    return MIN_SET_LEVELS <= nominal.n_levels[column] <= MAX_SET_LEVELS
