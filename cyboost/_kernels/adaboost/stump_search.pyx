"""The weighted stump search: the best single split, found again each round under new weights.

It returns what scoring every threshold of every feature would, but by branch and bound. Columns are
sorted and binned once (presorted_column.pxd, feature_groups.pxd). A round then has four stages,
each of which writes its own struct and reads those before it:

1. weight_deltas.pxd converts the weights to integers, and lists those that have changed.
2. histograms.pxd adds the changes to each bin's weight by class.
3. stump_bounds.pxd puts an upper bound on the gain in each bin, with many classes by sub_bins.pxd.
4. exact_scan.pxd scans the few bins that may hold the best split, and chooses it.

stump_objective.pxd defines score and gain. docs/algorithm.md has the proof, and stump_checks.pxd
tests it in a debug build.
"""

cimport cython
from libc.math cimport INFINITY, nextafter
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memset

from cyboost._kernels.adaboost.exact_scan cimport (
    ExactScan,
    Scanner,
    StumpSplit,
    find_best_split,
    init_exact_scan,
)
from cyboost._kernels.adaboost.feature_groups cimport (
    BIT_CODES,
    BYTE_CODES,
    SPARSE_ROWS,
    WORD_CODES,
    FeatureGroups,
    choose_max_bins,
    encode_lane,
    init_groups,
)
from cyboost._kernels.adaboost.histograms cimport (
    Histograms,
    count_additions,
    count_cells,
    init_histograms,
    update_histograms,
)
from cyboost._kernels.adaboost.stump_bounds cimport StumpBounds, init_bounds, update_bounds
from cyboost._kernels.adaboost.stump_checks cimport audit_round
from cyboost._kernels.adaboost.stump_objective cimport (
    ClassPair,
    StumpObjective,
    best_class_pair,
    init_objective,
    sum_classes,
    update_objective,
)
from cyboost._kernels.adaboost.sub_bins cimport SubBins, init_sub_bins, plan_round
from cyboost._kernels.adaboost.weight_deltas cimport IntegerWeights, init_weights, update_weights
from cyboost._kernels.common.arena cimport address_of, new_doubles, new_ints, new_longs
from cyboost._kernels.common.checks cimport DEBUG
from cyboost._kernels.common.interrupt cimport InterruptCheck, check_interrupt, new_interrupt_check
from cyboost._kernels.common.matrix cimport Matrix, cell, view_matrix
from cyboost._kernels.common.node cimport Node, new_leaf
from cyboost._kernels.common.spin_pool cimport SpinPool, as_pool
from cyboost._kernels.data.argsort_column cimport find_column, midpoint
from cyboost._kernels.data.presorted_column cimport (
    SortedColumn,
    allocate_bins,
    count_left_rows,
    divide_into_bins,
    is_splittable,
    new_sorted_columns,
    row_of,
    sort_entries,
)
from cyboost._kernels.gain.criterion cimport GINI, class_impurity
from cyboost._kernels.gain.split_rules cimport default_missing_left
from cyboost._kernels.random.feature_sampler cimport (
    FeatureSampler,
    next_feature,
    record_feature,
    reset_sampler,
    start_node_draw,
)

import numpy as np

cdef enum:
    HEAVIEST_CLASS = -1


@cython.final
cdef class StumpSearch:
    """Finds stumps of least Gini impurity, or of least error, on one set of rows.

    Call `sort_columns`, `reserve_bins`, `bin_columns`, `group_columns`, `encode_groups` and `start`
    in that order, and then `find` once a round. Those that take a range can be divided among
    threads. Between rounds all but the first may be called again, to change the bins.
    """

    cdef list arena
    cdef list bin_arena  # for all that depends on the bins
    cdef object node_dtype, checkpoint
    cdef Matrix X
    cdef const int32_t* labels
    cdef Py_ssize_t n_classes
    cdef Py_ssize_t n_summed_classes  # at least two, which the stages rely on
    cdef bint gini
    cdef SpinPool* pool

    cdef SortedColumn* columns
    cdef FeatureGroups groups
    cdef IntegerWeights weights
    cdef StumpObjective objective
    cdef Histograms histograms
    cdef SubBins sub_bins
    cdef StumpBounds bounds
    cdef ExactScan scan

    cdef FeatureSampler sampler
    cdef int32_t* feature_order
    cdef int64_t* right_weights  # by class
    cdef double* leaf_probabilities
    cdef int64_t weights_changed, bins_bounded, splits_evaluated, sub_bin_rounds
    cdef readonly int64_t rows_scanned

    # What a round costs, from which the caller decides how to use threads.
    cdef readonly Py_ssize_t n_additions  # to histograms, if every weight changes
    cdef readonly Py_ssize_t n_kept_cells  # which each shard of the rows has a copy of

    def __init__(
        self,
        X,
        const int32_t[::1] labels not None,
        Py_ssize_t n_classes,
        bint gini,
        node_dtype,
        checkpoint,
    ):
        cdef Py_ssize_t feature
        self.arena = [X, labels]
        self.X, self.labels, self.gini = view_matrix(X), &labels[0], gini
        self.n_classes, self.n_summed_classes = n_classes, max(n_classes, 2)
        self.node_dtype, self.checkpoint = node_dtype, checkpoint
        self.columns = new_sorted_columns(self.arena, &self.X)
        self.right_weights = new_longs(self.arena, self.n_summed_classes)
        self.leaf_probabilities = new_doubles(self.arena, self.n_summed_classes)
        self.sampler.features = new_ints(self.arena, self.X.n_features)
        self.sampler.n_features = self.sampler.max_features = self.X.n_features
        self.feature_order = new_ints(self.arena, self.X.n_features)
        for feature in range(self.X.n_features):
            self.feature_order[feature] = feature

    def sort_columns(self, Py_ssize_t start, Py_ssize_t stop):
        """Sort a range of the features."""
        cdef uint64_t[:, ::1] items = np.empty((2, self.X.n_rows), np.uint64)
        cdef InterruptCheck interrupt = new_interrupt_check(self.checkpoint)
        cdef Py_ssize_t feature
        with nogil:
            for feature in range(start, stop):
                sort_entries(self.columns + feature, &self.X, feature, &items[0, 0], &items[1, 0])
                check_interrupt(&interrupt, 4 * find_column(&self.X, feature).size + 4)

    def reserve_bins(self, bint is_fine):
        """Drop any earlier bins, and choose how many each column gets."""
        cdef Py_ssize_t feature, n_stored
        self.bin_arena, self.n_additions, self.n_kept_cells = [], 0, 0
        memset(&self.groups, 0, sizeof(FeatureGroups))
        memset(&self.weights, 0, sizeof(IntegerWeights))
        memset(&self.histograms, 0, sizeof(Histograms))
        for feature in range(self.X.n_features):
            n_stored = find_column(&self.X, feature).size
            self.columns[feature].max_bins = choose_max_bins(
                n_stored, self.X.n_features, self.n_summed_classes, is_fine
            )
        allocate_bins(self.bin_arena, self.columns, self.X.n_features)

    def bin_columns(self, Py_ssize_t start, Py_ssize_t stop):
        """Divide a range of the features into bins."""
        cdef InterruptCheck interrupt = new_interrupt_check(self.checkpoint)
        cdef Py_ssize_t feature
        with nogil:
            for feature in range(start, stop):
                divide_into_bins(self.columns + feature)
                check_interrupt(&interrupt, self.columns[feature].n_present + 4)

    def group_columns(self):
        """Put the columns that can be split in groups, and return the number of groups."""
        cdef Py_ssize_t i, n_classes = self.n_summed_classes
        init_groups(
            &self.groups, self.bin_arena, self.columns, self.X.n_features, self.X.n_rows, n_classes
        )
        for i in range(self.groups.size):
            self.n_additions += count_additions(self.groups.items + i)
        for i in range(self.groups.n_coded):
            self.n_kept_cells += count_cells(self.groups.items + i, n_classes)
        return self.groups.size

    def encode_groups(self, Py_ssize_t start, Py_ssize_t stop):
        """Note each row's bins in a range of the groups."""
        cdef InterruptCheck interrupt = new_interrupt_check(self.checkpoint)
        cdef Py_ssize_t i, lane
        with nogil:
            for i in range(start, stop):
                for lane in range(self.groups.items[i].n_lanes):
                    encode_lane(self.groups.items + i, lane)
                    check_interrupt(&interrupt, self.groups.items[i].columns[lane].n_present)

    def start(self, pool_state, bint shard_rows):
        """Allocate the stages for a pool, whose threads divide the rows or else the groups."""
        cdef list arena = self.bin_arena
        arena.append(pool_state)
        self.pool = as_pool(pool_state)
        cdef Py_ssize_t n_threads = 1 if self.pool == NULL else self.pool.n_threads
        cdef Py_ssize_t n_shards = n_threads if shard_rows else 1
        init_weights(
            &self.weights, arena, self.labels, self.X.n_rows, self.n_summed_classes, n_shards
        )
        init_objective(&self.objective, arena, &self.weights, self.gini)
        init_histograms(&self.histograms, arena, &self.groups, &self.weights, n_threads)
        init_sub_bins(
            &self.sub_bins, arena, &self.groups, &self.weights, &self.objective, n_threads
        )
        init_bounds(
            &self.bounds, arena, &self.histograms, &self.sub_bins, &self.objective, n_threads
        )
        init_exact_scan(&self.scan, arena, &self.bounds, self.feature_order, n_threads)

    def find(
        self,
        const double[::1] weights not None,
        double total,
        uint32_t seed,
        double root_weight,
        bint one_hot,
    ):
        """Return the nodes and values of the best stump, with weights scaled to `root_weight`.

        Every weight must be positive, and their `total` far from overflow and underflow. Ties in
        Gini impurity go to the feature that the seed draws first, and in error to the lowest. With
        `one_hot`, a leaf's value marks the class that it predicts instead of giving probabilities.
        """
        cdef InterruptCheck interrupt = new_interrupt_check(self.checkpoint)
        cdef const Scanner* winner
        cdef Py_ssize_t i
        with nogil:
            if self.gini:
                self.draw_feature_order(seed)
            self.weights_changed += update_weights(
                &self.weights, &weights[0], total, self.pool, &interrupt
            )
            update_histograms(&self.histograms, self.pool, &interrupt)
            update_objective(&self.objective)
            plan_round(&self.sub_bins)
            self.sub_bin_rounds += self.sub_bins.is_active
            self.bins_bounded += update_bounds(&self.bounds, self.pool, &interrupt)
            winner = find_best_split(&self.scan, self.pool, &interrupt)
        for i in range(self.scan.n_threads):
            self.rows_scanned += self.scan.scanners[i].rows_scanned
            self.splits_evaluated += self.scan.scanners[i].splits_evaluated
        if DEBUG:
            audit_round(&self.bounds, self.feature_order, &winner.best, &interrupt)
        return self.make_stump(&winner.best, winner.best_left, root_weight, one_hot)

    def work(self):
        """Return counts of the work of all rounds so far, and of the paths that it took.

        The bounds change no result, so only these counts can show that they still prune.
        """
        cdef Py_ssize_t i
        encodings = [self.groups.items[i].encoding for i in range(self.groups.size)]
        return {
            "weights_changed": self.weights_changed,
            "bins_bounded": self.bins_bounded,
            "rows_scanned": self.rows_scanned,
            "splits_evaluated": self.splits_evaluated,
            "passes": self.scan.n_passes,
            "sub_bin_rounds": self.sub_bin_rounds,
            "byte_groups": encodings.count(BYTE_CODES),
            "word_groups": encodings.count(WORD_CODES),
            "bit_groups": encodings.count(BIT_CODES),
            "sparse_groups": encodings.count(SPARSE_ROWS),
            "shards": self.weights.n_shards,
            "threads": self.scan.n_threads,
        }

    cdef void draw_feature_order(self, uint32_t seed) noexcept nogil:
        """Number the features in the order in which the root of scikit-learn's tree visits them."""
        reset_sampler(&self.sampler, seed)
        start_node_draw(&self.sampler, 0)
        cdef int32_t feature = next_feature(&self.sampler)
        while feature >= 0:
            self.feature_order[feature] = self.sampler.n_visited
            record_feature(&self.sampler, is_splittable(self.columns + feature))
            feature = next_feature(&self.sampler)

    cdef tuple make_stump(
        self, const StumpSplit* split, const int64_t* left, double root_weight, bint one_hot
    ):
        """Return nodes and values: a lone leaf if there is one class, or nothing to split."""
        cdef const int64_t* totals = self.weights.by_class
        cdef int64_t* right = self.right_weights
        cdef Py_ssize_t k, n_present = 0, n_classes = self.n_classes
        cdef ClassPair pair
        for k in range(n_classes):
            n_present += totals[k] > 0
            right[k] = totals[k] - left[k]
        cdef bint splits = n_present > 1 and split.feature >= 0
        node_array = np.empty(3 if splits else 1, self.node_dtype)
        value_array = np.empty((3 if splits else 1, 1, n_classes))
        cdef Node* nodes = <Node*>address_of(node_array)
        cdef double* values = <double*>address_of(value_array)
        self.make_leaf(nodes, values, totals, root_weight, HEAVIEST_CLASS, one_hot and not splits)
        nodes.n_samples = self.X.n_rows
        if splits:
            pair = best_class_pair(&self.objective, left)
            values += n_classes
            self.make_leaf(nodes + 1, values, left, root_weight, pair.left, one_hot)
            self.make_leaf(nodes + 2, values + n_classes, right, root_weight, pair.right, one_hot)
            self.make_split(nodes, split)
        return node_array, value_array

    cdef void make_leaf(
        self,
        Node* node,
        double* value,
        const int64_t* by_class,
        double root_weight,
        Py_ssize_t predicted,
        bint one_hot,
    ) noexcept:
        """Fill in a node, but for its rows. Unless `one_hot`, it predicts its heaviest class."""
        cdef double weight = <double>sum_classes(by_class, self.n_summed_classes)
        cdef double* probabilities = self.leaf_probabilities
        cdef Py_ssize_t k, heaviest = 0
        for k in range(self.n_summed_classes):
            probabilities[k] = by_class[k] / weight
            heaviest = k if by_class[k] > by_class[heaviest] else heaviest
        if predicted == HEAVIEST_CLASS or not one_hot:
            predicted = heaviest
        for k in range(self.n_classes):
            value[k] = (k == predicted) if one_hot else probabilities[k]
        node[0] = new_leaf(0)
        node.weight = weight / self.objective.total * root_weight
        if self.gini:
            node.impurity = max(class_impurity(GINI, &self.objective.classes, probabilities, 1), 0)
        else:
            node.impurity = 1 - probabilities[predicted]

    cdef void make_split(self, Node* nodes, const StumpSplit* split) noexcept:
        """Make the first of three leaves the parent of the others."""
        cdef const SortedColumn* column = self.columns + split.feature
        cdef int32_t end = split.order.position
        cdef Py_ssize_t n_left = count_left_rows(column, end, split.order.missing_left)
        nodes[1].n_samples, nodes[2].n_samples = n_left, self.X.n_rows - n_left
        nodes.left, nodes.right, nodes.feature = 1, 2, split.feature
        nodes.missing_left = (
            split.order.missing_left
            if column.n_missing
            else default_missing_left(n_left, self.X.n_rows)
        )
        if end == column.n_present:  # only the missing values go right
            nodes.threshold = INFINITY
            return
        cdef double below = cell(&self.X, row_of(column.entries[end - 1]), split.feature)
        cdef double above = cell(&self.X, row_of(column.entries[end]), split.feature)
        nodes.threshold = midpoint(below, above)
        if not self.gini:  # the textbook's stump puts the midpoint on the upper side
            nodes.threshold = max(nextafter(nodes.threshold, -INFINITY), below)
