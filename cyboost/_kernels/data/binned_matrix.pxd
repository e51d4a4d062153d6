# A dense X whose bins last for a whole fit, for trees that see the same rows round after round.
#
# bin_encode.pyx makes it, and nothing changes it afterwards. Its ranks have gaps, so that a value's
# bin is rank >> shift. They order the rows as any ranks do, and every search can use them.
#
# Each feature that can be split has a *slot*, and LANES slots make a *group*. One channel of a
# histogram is laid out [group][bin][lane], and a row's *codes* are the cells that it adds to.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t

from cyboost._kernels.common.simd cimport LANES
from cyboost._kernels.data.presorted_column cimport SortedColumn

cdef enum:
    NO_BIN = -1


cdef struct BinGroup:
    Py_ssize_t first_cell
    Py_ssize_t n_bins  # the most of any lane; the next bin has the missing values of all
    Py_ssize_t n_lanes
    bint any_missing
    uint8_t* multi_valued  # by bin, a bit for each lane
    bint any_unlisted
    int32_t unlisted[LANES]  # NO_BIN, or a bin of most rows, which gets what the others leave


cdef struct CodeBlock:  # consecutive groups, whose cells fit the cache and 16-bit codes
    Py_ssize_t first_slot
    Py_ssize_t width  # in slots
    Py_ssize_t first_cell  # from which the codes count
    uint16_t* codes  # row after row
    int64_t* starts  # of each row's codes, or NULL if it has one for every slot


cdef struct BinnedMatrix:
    const int32_t* ranks  # [feature][row]
    SortedColumn* columns  # by feature
    int32_t* shifts  # by feature
    int32_t* features  # by slot
    int32_t* slots  # by feature, if it can be split
    Py_ssize_t n_slots
    BinGroup* groups
    Py_ssize_t n_groups
    CodeBlock* blocks
    Py_ssize_t n_blocks
    Py_ssize_t n_cells  # in one channel
    Py_ssize_t max_bins  # of any group, with that of the missing values
    Py_ssize_t n_codes  # of all rows
    bint any_unlisted
    bint any_multi_valued
