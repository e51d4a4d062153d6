# The best split of a nominal feature's levels into two sets, if it beats the best threshold.

from libc.stdint cimport int32_t

from cyboost._kernels.common.interrupt cimport check_interrupt
from cyboost._kernels.gain.criterion cimport ABSOLUTE_ERROR
from cyboost._kernels.tree.bounds.lasting_bins cimport sets_may_win
from cyboost._kernels.tree.nominal cimport has_sets
from cyboost._kernels.tree.rules cimport Rules
from cyboost._kernels.tree.search.absolute_error cimport search_medians
from cyboost._kernels.tree.search.best_split cimport BestSplit
from cyboost._kernels.tree.search.column cimport NOT_LOADED, finish_column
from cyboost._kernels.tree.search.exact cimport start_feature
from cyboost._kernels.tree.search.level_sets cimport (
    FIRST_SET_RANK,
    differ_across_groups,
    name_sets,
    rank_levels,
    search_cuts,
    sum_levels,
    write_ranks,
)
from cyboost._kernels.tree.split cimport Split
from cyboost._kernels.tree.splitter.stages cimport Splitter
from cyboost._kernels.tree.stats.classification cimport widen_counts


cdef inline int search_sets(Splitter* s) except -1 nogil:
    """Try sets of the drawn features' levels, whose codes have been searched as numbers."""
    cdef const Rules* rules = s.node.rules
    cdef Split* best = &s.exact.best.split
    cdef BestSplit before
    cdef int32_t order, feature
    for order in range(s.n_drawn):
        feature = s.drawn[order]
        if not has_sets(&s.nominal, feature) or (rules.monotonic and rules.monotonic[feature]):
            continue
        if s.node.is_counted:
            widen_counts(s.node)
        if s.lasting.histogram != NULL and not sets_may_win(&s.lasting, feature, &s.exact.best):
            continue
        s.work.rows_summed += s.node.size
        check_interrupt(s.interrupt, 2 * s.node.size)
        if not sum_levels(&s.sets, feature, s.nominal.n_levels[feature]):
            continue
        rank_levels(&s.sets, &s.sampler)
        start_feature(&s.exact, feature, order)
        before = s.exact.best
        if rules.criterion == ABSOLUTE_ERROR:
            write_ranks(&s.sets, feature, s.column.ranks)
            finish_column(&s.column, s.node.size, NOT_LOADED, False)
            search_medians(&s.medians, s.column.ranks, &s.exact.candidate, &s.exact.best)
        else:
            search_cuts(&s.sets, &s.exact)
        if best.feature == feature and best.rank >= FIRST_SET_RANK:
            name_sets(&s.sets, best)
            if not differ_across_groups(&s.sets, feature):  # which is too dear to ask of every set
                s.exact.best = before
    return 0
