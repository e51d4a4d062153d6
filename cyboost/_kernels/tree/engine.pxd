# What travels between the stages of growing a tree. builder.pyx explains the whole.

from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t

from cyboost._kernels.common.interrupt cimport InterruptCheck
from cyboost._kernels.common.matrix cimport Matrix
from cyboost._kernels.common.spin_pool cimport SpinPool
from cyboost._kernels.data.packed_ranks cimport Keys
from cyboost._kernels.gain.bin_bounds cimport Quantization
from cyboost._kernels.gain.criterion cimport Channels, Criterion
from cyboost._kernels.random.feature_sampler cimport FeatureSampler
from cyboost._kernels.tree.counters cimport WorkCounters


cdef struct Data:  # fixed for a fit
    Matrix X
    Keys keys  # dense only, and only if ranking pays
    const int32_t* entry_keys  # sparse only: the rank of each stored entry in its column
    const int32_t* zero_keys  # sparse only: the rank of zero in each column
    const int32_t* incomplete  # dense, with random cuts: whether each column has missing values
    const double* y  # (rows, outputs); NULL for classes
    const int32_t* y_ranks  # (outputs, rows); absolute error only
    const int32_t* labels  # (rows, outputs); NULL for regression
    Py_ssize_t n_outputs
    Py_ssize_t n_classes  # the most of any output; 1 for regression


cdef struct Rules:
    Criterion criterion
    bint random_cuts
    bint screened  # false sorts and scans every feature
    bint exhaustive  # and evaluates every split
    int64_t max_depth
    int64_t max_leaf_nodes  # 0 grows depth first
    double min_samples_split
    double min_samples_leaf
    double min_weight_fraction_leaf
    double min_impurity_decrease
    const int8_t* monotonic  # NULL, or the sign with which value[0] must follow each feature


cdef struct Bag:  # the rows of one tree
    const double* weights  # by row
    int32_t* rows  # each node owns a slice, in ascending order
    int32_t* spare_rows
    uint32_t* places  # sparse only: first_place + where a row is in the node being searched
    uint32_t first_place
    uint32_t next_place
    double weight
    int32_t* tags  # by row, if the bag is counted: weight << class_bits | class
    int class_bits
    bint counted  # one output of classes, with small whole weights
    bint repeats  # a row of weight w counts as w samples
    bint whole_weights
    bint whole_sums  # every sum is an integer below 2**53, and so equals scikit-learn's


cdef struct Side:  # sums over some of a node's rows
    double count
    double weight
    double* sums


cdef struct Sample:  # the rows of one node, gathered and in the node's own units
    const int32_t* rows
    Py_ssize_t size
    Py_ssize_t stride  # from one output to the next in `amounts` and `classes`
    double* weights  # followed by zeros up to a whole number of LANES, as `amounts` are
    double* amounts  # weight * (y - centre) * y_scale; for two classes, the second's weight
    int32_t* classes  # channels; with more than two, `amounts` is spare room
    double* centres
    double y_scale
    double weight_scale
    double squares  # sum of weight * ((y - centre) * y_scale) ** 2
    double lowest  # of (y - centre) * y_scale
    double highest
    double* class_weights  # by output and class, present or not
    int32_t* class_channels
    int32_t* channel_classes
    Channels channels
    Side total
    double* means
    double* coefficients
    bint single  # one sum a side says it all: one regression output, or two classes
    double min_leaf_weight
    double lower  # monotonic bounds on the value
    double upper


cdef struct Cut:  # a random one
    int32_t number  # drawn; where in the feature's range the threshold lies
    bint has_missing
    bint missing_left
    double threshold


cdef struct Split:
    int32_t feature  # -1 if there is none
    int32_t visit  # the feature's place in the draw
    int32_t cut  # keys up to this one go left
    bint has_missing
    bint missing_left
    double threshold  # random cuts only
    int32_t below  # the others: the rows on either side of the cut; -1 if only missing values
    int32_t above
    double left_count
    double left_value  # monotonic constraints only
    double right_value


cdef struct Search:  # for the best split of one node
    Split best
    double best_proxy
    double* best_right  # its sums on the right
    double unsplit_proxy
    double noise  # in a proxy, from rounding
    double bar  # a split that gains less can neither check_interrupt nor tie with the best
    Split trial
    Side left
    Side missing
    Side zeros
    Side joined
    double* right_sums
    int32_t* column  # one feature's keys in the node
    int32_t column_feature
    bint column_has_missing
    double* values  # gathered from X, where there are no ranks
    Cut* cuts  # by visit
    uint64_t* items
    uint64_t* spare_items


cdef struct Bench:  # where one thread screens a group
    int32_t* tile  # the group's keys
    Py_ssize_t row_step  # in the tile: LANES, or 1 if each column has a Sample.stride to itself
    Py_ssize_t tiled_slot  # the first of that group
    int32_t* cells  # the histogram, all zero between uses
    int32_t* class_sums  # a vector a channel, all zero between uses
    uint8_t* multi_valued
    float* spare_bounds
    WorkCounters work


cdef struct Screen:  # rough sums in 32 bits, from which gains are bounded, LANES features at a time
    int32_t* drawn  # the features that vary, in order of visit
    int32_t* features  # by slot; a group is LANES slots
    int32_t* visits  # by slot; -1 for an idle one
    Py_ssize_t n_slots
    bint in_place  # slot f is feature f
    int32_t* weights  # by row, rounded down; they sum to just under WEIGHT_UNITS
    bint has_pulls  # in a regression, or with two classes; otherwise rows count by class
    int32_t* pulls  # by output and row: weight * (y - mean)
    Quantization rounding
    float* shares  # by channel: Sample's means and coefficients
    float* coefficients
    double gain_unit
    Bench bench
    float* bounds
    int32_t* members  # small nodes: the rows on the right of each candidate, as bits
    int32_t* turns
    int bin_bits  # large nodes
    float* hints  # by group
    int32_t* lowest  # by slot: how keys map to bins
    int32_t* highest
    int32_t* shifts
    float* tops


cdef struct Probe:  # finds the dense features that vary in a node, a vector of words at a time
    int64_t node  # counts the searches
    int64_t* nodes  # by vector: the search that it last served
    int32_t* n_rows  # by vector: how many rows have been compared with the first
    int32_t* differences  # by word
    int32_t* surely_varies  # by feature


cdef struct Medians:  # absolute error only
    int32_t* places  # by output and row: the row's place in the node's order of y
    double* ordered_y
    double* weights  # a pyramid of sums over places
    double* amounts
    double* losses  # for the rows before each position, then for the rows from it on
    double* values


cdef struct Engine:
    Data data
    Rules rules
    Bag bag
    FeatureSampler draw
    Sample sample
    Search search
    Probe probe
    Screen screen
    Medians medians
    InterruptCheck interrupt
    SpinPool* pool
    Engine* helpers  # copies for the pool's other threads, each with a bench of its own
