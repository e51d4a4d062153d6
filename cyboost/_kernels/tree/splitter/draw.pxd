# Drawing a node's features. After each draw the sampler must be told whether that feature varies.
#
# Packed rows tell it for many features at once, so all are drawn before any is searched.

from libc.stdint cimport int32_t

from cyboost._kernels.common.interrupt cimport check_interrupt
from cyboost._kernels.random.feature_sampler cimport (
    FeatureSampler,
    draw_all_at_once,
    draw_while_varying,
    next_feature,
    record_feature,
    wants_more,
)
from cyboost._kernels.tree.constant_features cimport feature_varies, start_constant_test
from cyboost._kernels.tree.nominal cimport NO_COLUMN, next_column
from cyboost._kernels.tree.search.random_thresholds cimport (
    draw_threshold,
    ends_differ,
    load_values,
    values_vary,
)
from cyboost._kernels.tree.search.sparse cimport may_have_entries
from cyboost._kernels.tree.splitter.stages cimport Splitter


cdef inline bint draw_known_features(Splitter* s, int32_t* numbers) noexcept nogil:
    """Draw as far as a first look at the node's rows allows, and return if that is to the end."""
    cdef const int32_t* varies = s.constant_test.known_to_vary
    if start_constant_test(&s.constant_test, &s.sampler):
        draw_all_at_once(&s.sampler, varies, s.drawn, numbers)
        s.work.draws_at_once += 1
        return True
    if s.constant_test.has_looked:
        draw_while_varying(&s.sampler, varies, s.drawn, numbers)
    return not wants_more(&s.sampler)


cdef inline Py_ssize_t draw_ranked_features(Splitter* s) noexcept nogil:
    """Fill `drawn`, and return its size."""
    if draw_known_features(s, NULL):
        return s.sampler.n_varying
    cdef FeatureSampler sampler = s.sampler  # a copy stays in registers
    cdef int32_t* drawn = s.drawn
    cdef int32_t feature = next_feature(&sampler)
    while feature >= 0:
        drawn[sampler.n_varying] = feature
        record_feature(&sampler, feature_varies(&s.constant_test, feature))
        feature = next_feature(&sampler)
    s.sampler = sampler
    return sampler.n_varying


cdef inline Py_ssize_t draw_ranked_columns(Splitter* s) noexcept nogil:
    """The same where a feature may have several columns, and varies if one of them does."""
    cdef Py_ssize_t n_before, n_drawn = 0
    cdef int32_t column = next_feature(&s.sampler)
    start_constant_test(&s.constant_test, &s.sampler)
    while column >= 0:
        n_before = n_drawn
        while column != NO_COLUMN:
            s.drawn[n_drawn] = column
            n_drawn += feature_varies(&s.constant_test, column)
            column = next_column(&s.nominal, column)
        record_feature(&s.sampler, n_drawn > n_before)
        column = next_feature(&s.sampler)
    return n_drawn


cdef inline bint packed_values_vary(Splitter* s, int32_t feature) noexcept nogil:
    if not s.X.is_borrowed:
        return feature_varies(&s.constant_test, feature)
    load_values(&s.values, &s.sparse, feature)
    return values_vary(&s.values)


cdef inline Py_ssize_t draw_packed_thresholds(Splitter* s) except -1 nogil:
    """Fill `drawn` and `thresholds`, and return their size."""
    cdef bint has_missing
    if not (s.X.is_borrowed or s.X.any_missing or s.nominal.next_columns):
        if draw_known_features(s, s.thresholds.draws):
            return s.sampler.n_varying
    elif not s.X.is_borrowed:
        start_constant_test(&s.constant_test, &s.sampler)
    cdef FeatureSampler sampler = s.sampler  # a copy stays in registers
    cdef Py_ssize_t n_drawn = sampler.n_varying, n_before = n_drawn
    cdef int32_t column = next_feature(&sampler)
    while column >= 0:
        if ends_differ(&s.values, column) or packed_values_vary(s, column):
            has_missing = False
            if s.X.has_missing[column]:
                load_values(&s.values, &s.sparse, column)
                has_missing = s.values.has_missing
                check_interrupt(s.interrupt, s.node.size)
            s.drawn[n_drawn] = column
            draw_threshold(&s.thresholds, n_drawn, &sampler, has_missing)
            n_drawn += 1
        column = next_column(&s.nominal, column)
        if column == NO_COLUMN:
            record_feature(&sampler, n_drawn > n_before)
            column, n_before = next_feature(&sampler), n_drawn
    s.sampler = sampler
    return n_drawn


cdef inline int32_t next_present_feature(Splitter* s) noexcept nogil:
    """As `next_feature`, but pass over those that a sparse node is known to have no entry in."""
    cdef FeatureSampler sampler = s.sampler  # a copy stays in registers
    cdef int32_t feature = next_feature(&sampler)
    while feature >= 0 and not may_have_entries(&s.sparse, feature):
        record_feature(&sampler, False)
        feature = next_feature(&sampler)
    s.interrupt.work += sampler.n_visited - s.sampler.n_visited
    s.sampler = sampler
    return feature
