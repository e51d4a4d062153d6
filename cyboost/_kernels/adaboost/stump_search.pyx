"""The weighted stump search, made to be run round after round on the same rows.

Columns are sorted and cut into bins once (presorted_column.pxd). This module owns the memory and
builds the stump; search_round.pxd has the search, whose result is exact.
"""

from libc.math cimport INFINITY, nextafter
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from cyboost._kernels.adaboost.exact_scan cimport (
    LOOK_AHEAD,
    Contest,
    Pair,
    Stump,
    best_pair,
    sum_weights,
)
from cyboost._kernels.adaboost.histograms cimport (
    AFRESH,
    NONE,
    PATTERNS,
    Group,
    Upkeep,
    add_lane,
    code_size,
    count_cells,
    count_updates,
    encode_lane,
    patterns_pay,
    upkeep_for,
)
from cyboost._kernels.adaboost.presorted_column cimport (
    Bin,
    Lineup,
    bin_room,
    cut_bins,
    line_up,
    row_of,
    varies,
)
from cyboost._kernels.adaboost.search_round cimport Job, ThreadScratch, play_round
from cyboost._kernels.adaboost.weight_deltas cimport BANKS, Change, Ledger, Part, open_ledger
from cyboost._kernels.common.arena cimport (
    address_of,
    allocate,
    new_doubles,
    new_floats,
    new_ints,
    new_longs,
)
from cyboost._kernels.common.interrupt cimport InterruptCheck, check_interrupt, new_interrupt_check
from cyboost._kernels.common.matrix cimport Matrix, cell, view_matrix
from cyboost._kernels.common.node cimport NO_CHILD, NO_FEATURE, Node
from cyboost._kernels.common.simd cimport LANES
from cyboost._kernels.common.spin_pool cimport as_pool
from cyboost._kernels.data.argsort_column cimport find_column, midpoint
from cyboost._kernels.gain.criterion cimport GINI, class_impurity
from cyboost._kernels.random.feature_sampler cimport (
    FeatureSampler,
    next_feature,
    record_feature,
    reset_sampler,
    start_node_draw,
)

import numpy as np


cdef class StumpSearch:
    """Call `line_up`, `group`, `encode` and `enlist` once, and then `find` each round.

    `line_up` and `encode` may run on several threads at once. Every weight must be positive, and
    their total far from overflow and underflow.
    """

    cdef list arena
    cdef object node_dtype, checkpoint
    cdef Matrix X
    cdef Job job
    cdef FeatureSampler draw
    cdef Lineup* lineups
    cdef Py_ssize_t n_classes
    cdef readonly Py_ssize_t n_updates  # of cells in a round that changes every weight

    def __init__(
        self,
        X,
        const int32_t[::1] labels not None,
        Py_ssize_t n_classes,
        bint gini,
        node_dtype,
        checkpoint,
    ):
        cdef Py_ssize_t k, n_channels = max(n_classes, 2)
        cdef Job* job = &self.job
        self.arena = [X, labels]
        self.X, self.node_dtype, self.checkpoint = view_matrix(X), node_dtype, checkpoint
        self.n_classes, job.round.gini, job.round.labels = n_classes, gini, &labels[0]
        job.round.classes.size, job.round.classes.n_outputs = n_channels, 1
        job.round.classes.ends = new_ints(self.arena, 1)
        job.round.classes.ends[0] = n_channels
        job.round.weights = new_longs(self.arena, self.X.n_rows)
        job.round.totals = new_longs(self.arena, n_channels)
        job.round.shares = new_doubles(self.arena, n_channels)
        job.rough_totals = new_ints(self.arena, n_channels)
        job.rough_shares = new_floats(self.arena, n_channels)
        job.coefficients = new_floats(self.arena, n_channels)
        for k in range(n_channels):
            job.coefficients[k] = 1
        self.allocate_lineups()

    cdef inline Py_ssize_t room_for(self, Py_ssize_t n_stored) noexcept nogil:
        return bin_room(n_stored, self.X.n_features, self.job.round.classes.size)

    cdef void allocate_lineups(self) except *:
        cdef Py_ssize_t feature, size, n_entries = 0, n_bins = 0, n = self.X.n_features
        cdef int32_t* entries
        cdef Bin* bins
        for feature in range(n):
            size = find_column(&self.X, feature).size
            n_entries += size + 1
            n_bins += self.room_for(size) + 1
        entries = new_ints(self.arena, n_entries + LOOK_AHEAD)
        bins = <Bin*>allocate(self.arena, n_bins, sizeof(Bin))
        self.lineups = <Lineup*>allocate(self.arena, n, sizeof(Lineup))
        for feature in range(n):
            size = find_column(&self.X, feature).size
            self.lineups[feature].entries, self.lineups[feature].bins = entries, bins
            entries += size + 1
            bins += self.room_for(size) + 1
        self.job.round.turns = new_ints(self.arena, n)
        self.draw.features = new_ints(self.arena, n)
        self.draw.n_features = self.draw.max_features = n

    def line_up(self, Py_ssize_t start, Py_ssize_t stop):
        cdef uint64_t[:, ::1] items = np.empty((2, self.X.n_rows), np.uint64)
        cdef InterruptCheck interrupt = new_interrupt_check(self.checkpoint)
        cdef Py_ssize_t feature, size
        with nogil:
            for feature in range(start, stop):
                size = find_column(&self.X, feature).size
                line_up(self.lineups + feature, &self.X, feature, &items[0, 0], &items[1, 0])
                cut_bins(self.lineups + feature, self.room_for(size))
                check_interrupt(&interrupt, 4 * size + 4)

    def group(self):
        """Put the columns that vary in groups of one upkeep. Return the number of groups."""
        cdef Job* job = &self.job
        cdef Py_ssize_t feature, n_features = self.X.n_features
        cdef bint patterns = patterns_pay(self.X.n_rows, job.round.classes.size)
        cdef Group* group
        cdef int upkeep
        job.groups = <Group*>allocate(self.arena, n_features // LANES + NONE, sizeof(Group))
        for upkeep in range(NONE):
            group = NULL
            for feature in range(n_features):
                job.round.turns[feature] = feature
                if upkeep_for(self.lineups + feature, patterns) != upkeep:
                    continue
                if group == NULL or group.n_lanes == LANES:
                    group = job.groups + job.n_groups
                    group.upkeep = <Upkeep>upkeep
                    job.n_groups += 1
                add_lane(group, self.lineups + feature, feature)
        self.allocate_groups()
        return job.n_groups

    cdef void allocate_groups(self) except *:
        cdef Py_ssize_t i, n_bins = 0, n_codes = 0
        cdef Py_ssize_t n_classes = self.job.round.classes.size
        cdef Group* group
        for i in range(self.job.n_groups):
            group = self.job.groups + i
            n_bins += group.n_bins
            n_codes += code_size(group) * self.X.n_rows
            if group.upkeep != AFRESH:
                group.first_cell = self.job.part_size
                self.job.part_size += count_cells(group, n_classes)
                self.job.n_kept += 1
            self.n_updates += count_updates(group)
            self.job.most_bins = max(self.job.most_bins, group.n_bins + 1)
        cdef uint8_t* multi_valued = <uint8_t*>allocate(self.arena, n_bins, 1)
        cdef float* bounds = new_floats(self.arena, n_bins * LANES)
        cdef uint8_t* codes = <uint8_t*>allocate(self.arena, n_codes, 1)
        for i in range(self.job.n_groups):
            group = self.job.groups + i
            group.multi_valued, group.bounds, group.codes = multi_valued, bounds, codes
            multi_valued += group.n_bins
            bounds += group.n_bins * LANES
            codes += code_size(group) * self.X.n_rows

    @property
    def n_kept_cells(self):
        return self.job.part_size

    def encode(self, Py_ssize_t start, Py_ssize_t stop):
        cdef InterruptCheck interrupt = new_interrupt_check(self.checkpoint)
        cdef Py_ssize_t i, lane
        with nogil:
            for i in range(start, stop):
                for lane in range(self.job.groups[i].n_lanes):
                    encode_lane(self.job.groups + i, lane)
                    check_interrupt(&interrupt, self.job.groups[i].lineups[lane].n_present)

    def enlist(self, pool_state, bint by_rows):
        """Give each thread of the pool scratch memory and, if `by_rows`, a part of the rows."""
        cdef Py_ssize_t i, n_classes = self.job.round.classes.size
        cdef Py_ssize_t n_cells = self.job.most_bins * n_classes * LANES
        cdef bint patterns = patterns_pay(self.X.n_rows, n_classes)
        cdef ThreadScratch* thread
        self.arena.append(pool_state)
        self.job.pool = as_pool(pool_state)
        self.job.n_threads = 1 if self.job.pool == NULL else self.job.pool.n_threads
        self.job.threads = <ThreadScratch*>allocate(
            self.arena, self.job.n_threads, sizeof(ThreadScratch)
        )
        self.allocate_parts(self.job.n_threads if by_rows else 1)
        for i in range(self.job.n_threads):
            thread = self.job.threads + i
            thread.cells = new_longs(self.arena, n_cells)
            thread.patterns = new_longs(self.arena, patterns * n_classes * PATTERNS)
            thread.rough_cells = new_ints(self.arena, n_cells)
            thread.lefts = new_ints(self.arena, n_classes * LANES)
            thread.contest.round = &self.job.round
            thread.contest.best_left = new_longs(self.arena, n_classes)
            thread.contest.left = new_longs(self.arena, n_classes)
            thread.contest.before = new_longs(self.arena, n_classes * LANES)
            thread.contest.left_sums = new_doubles(self.arena, n_classes)
            thread.contest.right_sums = new_doubles(self.arena, n_classes)

    cdef void allocate_parts(self, Py_ssize_t n_parts) except *:
        cdef Ledger* ledger = &self.job.ledger
        cdef Py_ssize_t i, n = self.X.n_rows, n_banks = BANKS * self.job.round.classes.size
        cdef Change* changes = <Change*>allocate(self.arena, n, sizeof(Change))
        cdef Part* part
        self.job.cells = new_longs(self.arena, n_parts * self.job.part_size)
        ledger.labels, ledger.units = self.job.round.labels, self.job.round.weights
        ledger.seen, ledger.n_parts = new_doubles(self.arena, n), n_parts
        ledger.parts = <Part*>allocate(self.arena, n_parts, sizeof(Part))
        for i in range(n_parts):
            part = ledger.parts + i
            part.start, part.stop = n * i // n_parts, n * (i + 1) // n_parts
            part.changes = changes + part.start
            part.banked_totals = <uint64_t*>new_longs(self.arena, n_banks)

    def find(
        self,
        const double[::1] weights not None,
        double total,
        uint32_t seed,
        double unit,
        bint one_hot,
    ):
        """The best stump's nodes and values, with weights that sum to `unit`.

        Gini's ties are settled by the order that the seed draws. With `one_hot`, a leaf's value
        marks the class that it predicts instead of giving shares.
        """
        cdef InterruptCheck interrupt = new_interrupt_check(self.checkpoint)
        cdef Contest* winner
        with nogil:
            open_ledger(&self.job.ledger, &weights[0], total)
            if self.job.round.gini:
                self.draw_turns(seed)
            winner = play_round(&self.job, &interrupt)
        return self.make_stump(winner, unit, one_hot)

    cdef void draw_turns(self, uint32_t seed) noexcept nogil:
        reset_sampler(&self.draw, seed)
        start_node_draw(&self.draw, 0)
        cdef int32_t feature = next_feature(&self.draw)
        while feature >= 0:
            self.job.round.turns[feature] = self.draw.n_visited
            record_feature(&self.draw, varies(self.lineups + feature))
            feature = next_feature(&self.draw)

    cdef tuple make_stump(self, Contest* winner, double unit, bint one_hot):
        cdef Py_ssize_t k, n_present = 0, n_classes = self.n_classes
        cdef int64_t* right = winner.left  # which the contest no longer needs
        cdef Pair pair
        for k in range(n_classes):
            n_present += self.job.round.totals[k] > 0
            right[k] = self.job.round.totals[k] - winner.best_left[k]
        cdef bint splits = n_present > 1 and winner.best.feature >= 0
        node_array = np.empty(3 if splits else 1, self.node_dtype)
        value_array = np.empty((3 if splits else 1, 1, n_classes))
        cdef Node* nodes = <Node*>address_of(node_array)
        cdef double* values = <double*>address_of(value_array)
        self.make_leaf(nodes, values, self.job.round.totals, unit, -1, one_hot and not splits)
        nodes.n_samples = self.X.n_rows
        if splits:
            pair = best_pair(&self.job.round, winner.best_left)
            values += n_classes
            self.make_leaf(nodes + 1, values, winner.best_left, unit, pair.left, one_hot)
            self.make_leaf(nodes + 2, values + n_classes, right, unit, pair.right, one_hot)
            self.make_split(nodes, &winner.best)
        return node_array, value_array

    cdef void make_leaf(
        self,
        Node* node,
        double* value,
        const int64_t* sums,
        double unit,
        Py_ssize_t predicted,
        bint one_hot,
    ) noexcept:
        """A predicted class of -1 stands for the heaviest."""
        cdef double weight = <double>sum_weights(sums, self.job.round.classes.size)
        cdef double* shares = self.job.threads.contest.right_sums
        cdef Py_ssize_t k, heaviest = 0
        for k in range(self.job.round.classes.size):
            shares[k] = sums[k] / weight
            heaviest = k if sums[k] > sums[heaviest] else heaviest
        predicted = predicted if one_hot and predicted >= 0 else heaviest
        for k in range(self.n_classes):
            value[k] = (k == predicted) if one_hot else shares[k]
        node[0] = Node(NO_CHILD, NO_CHILD, NO_FEATURE, False, NO_FEATURE, 0, 0, 0)
        node.weight, node.impurity = weight / self.job.round.total * unit, 1 - shares[predicted]
        if self.job.round.gini:
            node.impurity = max(class_impurity(GINI, &self.job.round.classes, shares, 1), 0)

    cdef void make_split(self, Node* nodes, const Stump* stump) noexcept:
        cdef const Lineup* lineup = self.lineups + stump.feature
        cdef Py_ssize_t n_left = stump.end + stump.missing_left * lineup.n_missing
        cdef double below = cell(&self.X, row_of(lineup.entries[stump.end - 1]), stump.feature)
        if 0 <= lineup.bulk_entry < stump.end:
            n_left += lineup.bulk_size - 1
        nodes[1].n_samples, nodes[2].n_samples = n_left, self.X.n_rows - n_left
        nodes.left, nodes.right, nodes.feature, nodes.threshold = 1, 2, stump.feature, INFINITY
        nodes.missing_left = stump.missing_left if lineup.n_missing else 2 * n_left > self.X.n_rows
        if stump.end == lineup.n_present:
            return
        nodes.threshold = midpoint(
            below, cell(&self.X, row_of(lineup.entries[stump.end]), stump.feature)
        )
        if not self.job.round.gini:  # the textbook's stump puts the midpoint on the upper side
            nodes.threshold = max(nextafter(nodes.threshold, -INFINITY), below)
