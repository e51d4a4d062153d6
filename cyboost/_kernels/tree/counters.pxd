# What the tree builder has done, in units that do not depend on the machine's speed.
#
# The upper bounds change no result, so only these counts can show that they still prune.

from libc.stdint cimport int64_t


cdef struct WorkCounters:
    int64_t nodes
    int64_t bins_bounded  # outside large nodes, each threshold is a bin of its own
    int64_t rows_binned  # added to kept histograms, or taken from them
    int64_t rows_refined  # read for a second level of bins
    int64_t rows_summed  # by the exact search, in vector passes over a node
    int64_t rows_scanned  # by the exact search, after sorting them
    int64_t splits_evaluated  # by the criterion's own formula
    int64_t bounds_verified  # in a debug build
    # How often each path ran.
    int64_t counted_nodes
    int64_t large_nodes
    int64_t huge_nodes  # large ones that were summed in 64 bits
    int64_t lasting_nodes  # which used lasting bins
    int64_t small_nodes
    int64_t subtree_nodes  # which inherited the table of a small node
    int64_t random_nodes  # whose random thresholds were bounded
    int64_t parallel_nodes
    int64_t unranked_nodes
    int64_t sparse_nodes
    int64_t draws_at_once  # of all a node's features, where one look told which vary
    int64_t groups_by_column
    int64_t groups_by_threshold
