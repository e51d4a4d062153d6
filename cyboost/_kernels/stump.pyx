"""The weighted stump search, made to be run round after round on the same rows.

Columns are sorted and cut into buckets once (lineup.pxd). A round needs each bucket's weight by
class. Boosting changes only some rows' weights, so a dense column keeps its histogram and is sent
just the changes; a column that is nearly all one value is summed afresh from its other rows. The
histograms then decide the few buckets whose rows must be walked (contest.pxd). The result is exact.
"""

from libc.math cimport INFINITY, floor, frexp, ldexp, nextafter, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from cyboost._kernels.arena cimport address_of, allocate, new_doubles, new_ints, new_longs
from cyboost._kernels.column cimport find_column, midpoint
from cyboost._kernels.contest cimport (
    Contest,
    Histogram,
    ManyClasses,
    Pair,
    Round,
    Stump,
    TwoClasses,
    beats,
    best_pair,
    sum_weights,
    sweep,
)
from cyboost._kernels.criterion cimport GINI, class_impurity, side_proxy
from cyboost._kernels.draw cimport Draw, next_feature, settle, start_node, start_tree
from cyboost._kernels.lanes cimport (
    LANES,
    all_ints,
    compress,
    count_bits,
    differing_bits,
    lane_numbers,
    store_ints,
)
from cyboost._kernels.lineup cimport (
    NO_BULK,
    Bucket,
    Lineup,
    bucket_room,
    cut_buckets,
    line_up,
    row_of,
    start_of,
    varies,
)
from cyboost._kernels.matrix cimport Matrix, cell, view_matrix
from cyboost._kernels.node cimport NO_CHILD, NO_FEATURE, Node
from cyboost._kernels.pulse cimport Pulse, beat, start_pulse

import numpy as np

cdef enum:
    GROUP = 4  # columns whose histograms are updated together
    CHUNK = 1024  # rows
    BANKS = 4  # copies of a class total, so that rows of one class do not wait for each other
    TOTAL_BITS = 59  # of the total weight in fixed point, give or take two
    DRIFT_BITS = 5  # by which it may move before every weight is converted again


cdef struct Change:
    int32_t row
    int32_t offset  # of its class in a histogram
    int64_t weight


cdef inline Py_ssize_t list_differing(
    const double* a, const double* b, Py_ssize_t start, Py_ssize_t stop, int32_t* rows
) noexcept nogil:
    cdef Py_ssize_t row, n = 0
    cdef unsigned int bits
    while start + LANES <= stop:
        bits = differing_bits(a + start, b + start)
        store_ints(rows + n, compress(all_ints(start) + lane_numbers(), bits))
        n += count_bits(bits)
        start += LANES
    for row in range(start, stop):
        rows[n] = row
        n += a[row] != b[row]
    return n


cdef class StumpSearch:
    """Call `line_up`, `group` and `encode` once; then `start`, `search` and `finish` each round.

    `line_up`, `encode` and `search` may run on several threads at once. Every weight must be
    positive, and their total far from overflow and underflow.
    """

    cdef list arena
    cdef object node_dtype, checkpoint
    cdef Matrix X
    cdef Round round
    cdef Draw draw
    cdef Contest* contests
    cdef Lineup* lineups
    cdef int32_t* turns
    cdef double* caps
    cdef int32_t* tracked  # the features that keep a histogram, then those summed afresh
    cdef uint8_t* codes  # [group][row][column]
    cdef int64_t* cells  # [group][class][bucket][column]
    cdef int64_t* fresh_cells  # [part][bucket][class]
    cdef uint64_t* banked_totals  # each may drift and wrap round; their sum is right
    cdef double* seen_weights
    cdef Change* changes
    cdef Py_ssize_t n_classes, n_parts, n_tracked, n_varying, n_changes, room
    cdef double scale

    def __init__(
        self,
        X,
        const int32_t[::1] labels not None,
        Py_ssize_t n_classes,
        bint gini,
        Py_ssize_t n_parts,
        node_dtype,
        checkpoint,
    ):
        cdef Py_ssize_t part, n_channels = max(n_classes, 2)
        cdef Contest* contest
        self.arena = [X, labels]
        self.X, self.node_dtype, self.checkpoint = view_matrix(X), node_dtype, checkpoint
        self.n_classes, self.n_parts = n_classes, n_parts
        self.room = bucket_room(self.X.n_rows, n_channels)
        self.round.gini, self.round.labels = gini, &labels[0]
        self.round.classes.size, self.round.classes.n_outputs = n_channels, 1
        self.round.classes.ends = new_ints(self.arena, 1)
        self.round.classes.ends[0] = n_channels
        self.round.weights = new_longs(self.arena, self.X.n_rows)
        self.round.totals = new_longs(self.arena, n_channels)
        self.round.shares = new_doubles(self.arena, n_channels)
        self.seen_weights = new_doubles(self.arena, self.X.n_rows)
        self.banked_totals = <uint64_t*>new_longs(self.arena, BANKS * n_channels)
        self.changes = <Change*>allocate(self.arena, self.X.n_rows, sizeof(Change))
        self.fresh_cells = new_longs(self.arena, n_parts * self.room * n_channels)
        self.contests = <Contest*>allocate(self.arena, n_parts, sizeof(Contest))
        for part in range(n_parts):
            contest = self.contests + part
            contest.round = &self.round
            contest.best_left = new_longs(self.arena, n_channels)
            contest.left = new_longs(self.arena, n_channels)
            contest.before = new_longs(self.arena, n_channels)
            contest.left_sums = new_doubles(self.arena, n_channels)
            contest.right_sums = new_doubles(self.arena, n_channels)
        self.allocate_lineups()

    cdef void allocate_lineups(self) except *:
        cdef Py_ssize_t feature, size, n_entries = 0, n_buckets = 0, n = self.X.n_features
        cdef int32_t* entries
        cdef Bucket* buckets
        for feature in range(n):
            size = find_column(&self.X, feature).size
            n_entries += size + 1
            n_buckets += bucket_room(size, self.round.classes.size) + 1
        entries = new_ints(self.arena, n_entries)
        buckets = <Bucket*>allocate(self.arena, n_buckets, sizeof(Bucket))
        self.lineups = <Lineup*>allocate(self.arena, n, sizeof(Lineup))
        for feature in range(n):
            size = find_column(&self.X, feature).size
            self.lineups[feature].entries, self.lineups[feature].buckets = entries, buckets
            entries += size + 1
            buckets += bucket_room(size, self.round.classes.size) + 1
        self.caps = new_doubles(self.arena, n)
        self.turns = new_ints(self.arena, n)
        self.tracked = new_ints(self.arena, n)
        self.draw.features = new_ints(self.arena, n)
        self.draw.n_features = self.draw.max_features = n

    def line_up(self, Py_ssize_t start, Py_ssize_t stop):
        cdef uint64_t[:, ::1] items = np.empty((2, self.X.n_rows), np.uint64)
        cdef Pulse pulse = start_pulse(self.checkpoint)
        cdef Py_ssize_t feature, size
        with nogil:
            for feature in range(start, stop):
                size = find_column(&self.X, feature).size
                line_up(self.lineups + feature, &self.X, feature, &items[0, 0], &items[1, 0])
                cut_buckets(self.lineups + feature, bucket_room(size, self.round.classes.size))
                beat(&pulse, 4 * size + 4)

    def group(self):
        """Decide which columns keep a histogram. Return the number of groups that they make."""
        cdef Py_ssize_t feature, n_groups, n = self.X.n_rows
        cdef const Lineup* lineup
        cdef int with_bulk
        for with_bulk in range(2):
            self.n_tracked = self.n_varying
            for feature in range(self.X.n_features):
                lineup = self.lineups + feature
                self.turns[feature] = feature
                if varies(lineup) and (lineup.bulk_entry != NO_BULK) == with_bulk:
                    self.tracked[self.n_varying] = feature
                    self.n_varying += 1
        n_groups = (self.n_tracked + GROUP - 1) // GROUP
        self.codes = <uint8_t*>allocate(self.arena, n_groups * n * GROUP, 1)
        self.cells = new_longs(self.arena, n_groups * self.round.classes.size * self.room * GROUP)
        return n_groups

    def encode(self, Py_ssize_t start, Py_ssize_t stop):
        """Note each row's bucket in the columns of these groups."""
        cdef Py_ssize_t slot, bucket, i, n = self.X.n_rows
        cdef Pulse pulse = start_pulse(self.checkpoint)
        cdef const Lineup* lineup
        cdef uint8_t* codes
        with nogil:
            for slot in range(start * GROUP, min(stop * GROUP, self.n_tracked)):
                lineup = self.lineups + self.tracked[slot]
                codes = self.codes + (slot // GROUP) * n * GROUP + slot % GROUP
                for bucket in range(lineup.n_buckets + 1):
                    for i in range(start_of(lineup, bucket), lineup.buckets[bucket].end):
                        codes[<Py_ssize_t>row_of(lineup.entries[i]) * GROUP] = bucket
                beat(&pulse, n)

    def start(self, const double[::1] weights not None, double total, uint32_t seed):
        """Take in a round's weights. Gini's ties are settled by the order that the seed draws."""
        cdef int32_t feature
        with nogil:
            self.find_changes(&weights[0], total)
            self.describe_round()
            if self.round.gini:
                start_tree(&self.draw, seed)
                start_node(&self.draw, 0)
                feature = next_feature(&self.draw)
                while feature >= 0:
                    self.turns[feature] = self.draw.n_visited
                    settle(&self.draw, varies(self.lineups + feature))
                    feature = next_feature(&self.draw)

    cdef void find_changes(self, const double* weights, double total) noexcept nogil:
        cdef int32_t rows[CHUNK + LANES]
        cdef const int32_t* labels = self.round.labels
        cdef int64_t* units = self.round.weights
        cdef uint64_t* banks = self.banked_totals
        cdef double* seen = self.seen_weights
        cdef Change* change = self.changes
        cdef Py_ssize_t i, bank, n_rows, row, start = 0, n = self.X.n_rows, room = self.room
        cdef int64_t fixed
        cdef uint64_t of_class
        cdef int power
        frexp(total, &power)
        power = TOTAL_BITS - DRIFT_BITS * <int>floor((power + 2.0) / DRIFT_BITS)
        cdef double scale = ldexp(1, power)
        if scale != self.scale:
            memset(seen, 0, n * sizeof(double))
        self.scale = scale
        while start < n:
            n_rows = list_differing(weights, seen, start, min(start + CHUNK, n), rows)
            for i in range(n_rows):
                row = rows[i]
                fixed = max(<int64_t>(weights[row] * scale), 1)
                change[i] = Change(row, labels[row] * room, fixed - units[row])
                banks[labels[row] * BANKS + (i & (BANKS - 1))] += fixed - units[row]
                units[row], seen[row] = fixed, weights[row]
            change += n_rows
            start += CHUNK
        self.n_changes = change - self.changes
        for i in range(self.n_classes):
            of_class = 0
            for bank in range(BANKS):
                of_class += banks[i * BANKS + bank]
            self.round.totals[i] = of_class

    cdef void describe_round(self) noexcept nogil:
        cdef Round* round = &self.round
        cdef double* sums = self.contests[0].left_sums
        cdef double centre = 0, rarest = 1
        cdef Py_ssize_t k
        round.total = <double>sum_weights(round.totals, round.classes.size)
        for k in range(round.classes.size):
            sums[k], round.shares[k] = round.totals[k], round.totals[k] / round.total
            centre += round.shares[k] * round.shares[k]
            rarest = min(round.shares[k], rarest)
        round.purity, round.steepness = centre, sqrt(centre + 1 - 2 * rarest)
        round.unsplit_proxy = side_proxy(GINI, &round.classes, sums, round.total)

    def search(self, Py_ssize_t part):
        """Find the best stump in one of the n_parts shares of the features."""
        cdef Contest contest = self.contests[part]
        cdef Pulse pulse = start_pulse(self.checkpoint)
        cdef Py_ssize_t n_groups = (self.n_tracked + GROUP - 1) // GROUP, slot
        cdef Py_ssize_t first = n_groups * part // self.n_parts * GROUP
        cdef Py_ssize_t last = min(n_groups * (part + 1) // self.n_parts * GROUP, self.n_tracked)
        cdef int refine
        contest.best.feature, contest.best.score, contest.bar = -1, -INFINITY, -INFINITY
        with nogil:
            for refine in range(2):
                for slot in range(first, last):
                    if not refine and slot % GROUP == 0:
                        self.update_group(slot // GROUP)
                    self.enter(&contest, part, slot, refine, &pulse)
                slot = self.n_tracked + part
                while slot < self.n_varying:
                    self.enter(&contest, part, slot, refine, &pulse)
                    slot += self.n_parts
        self.contests[part] = contest

    cdef void update_group(self, Py_ssize_t group) noexcept nogil:
        cdef const uint8_t* codes = self.codes + group * self.X.n_rows * GROUP
        cdef int64_t* cells = self.cells + group * self.round.classes.size * self.room * GROUP
        cdef const Change* changes = self.changes
        cdef const uint8_t* buckets
        cdef int64_t* of_class
        cdef int64_t weight
        cdef Py_ssize_t i, column
        for i in range(self.n_changes):
            buckets, weight = codes + <Py_ssize_t>changes[i].row * GROUP, changes[i].weight
            of_class = cells + <Py_ssize_t>changes[i].offset * GROUP
            for column in range(GROUP):  # the last group's spare columns do no harm
                of_class[buckets[column] * GROUP + column] += weight

    cdef int enter(
        self, Contest* contest, Py_ssize_t part, Py_ssize_t slot, bint refine, Pulse* pulse
    ) except -1 nogil:
        cdef Py_ssize_t feature = self.tracked[slot], n_classes = self.round.classes.size
        cdef const Lineup* lineup = self.lineups + feature
        cdef Histogram histogram
        if refine and not self.caps[slot] >= max(contest.bar, 0):
            return 0
        if slot < self.n_tracked:
            histogram = Histogram(
                self.cells + (slot // GROUP) * n_classes * self.room * GROUP + slot % GROUP,
                GROUP,
                self.room * GROUP,
            )
        else:
            histogram = self.sum_afresh(lineup, self.fresh_cells + part * self.room * n_classes)
        contest.trial.feature, contest.trial.turn = feature, self.turns[feature]
        if n_classes == 2:
            self.caps[slot] = sweep(contest, lineup, histogram, refine, <TwoClasses*>NULL)
        else:
            self.caps[slot] = sweep(contest, lineup, histogram, refine, <ManyClasses*>NULL)
        return beat(pulse, lineup.n_present * (n_classes if refine else 1))

    cdef Histogram sum_afresh(self, const Lineup* lineup, int64_t* cells) noexcept nogil:
        """The bulk's sums are whatever the other buckets leave of the totals."""
        cdef Py_ssize_t bucket, i, k, row, n_classes = self.round.classes.size, bulk = 0
        cdef Py_ssize_t n_buckets = lineup.n_buckets + (lineup.n_missing > 0)
        cdef const int32_t* entries = lineup.entries
        cdef const int32_t* labels = self.round.labels
        cdef const int64_t* weights = self.round.weights
        cdef int64_t rest
        memset(cells, 0, n_buckets * n_classes * sizeof(int64_t))
        for bucket in range(n_buckets):
            if start_of(lineup, bucket) == lineup.bulk_entry:
                bulk = bucket
                continue
            for i in range(start_of(lineup, bucket), lineup.buckets[bucket].end):
                row = row_of(entries[i])
                cells[bucket * n_classes + labels[row]] += weights[row]
        for k in range(n_classes):
            rest = self.round.totals[k]
            for bucket in range(n_buckets):
                rest -= cells[bucket * n_classes + k]
            cells[bulk * n_classes + k] = rest
        return Histogram(cells, n_classes, 1)

    def finish(self, double total, bint one_hot):
        """The best stump's nodes and values, with weights that sum to `total`.

        With `one_hot`, a leaf's value marks the class that it predicts instead of giving shares.
        """
        cdef Contest* winner = self.contests
        cdef Py_ssize_t k, n_present = 0, n_classes = self.n_classes
        cdef Pair pair
        for k in range(1, self.n_parts):
            if beats(&self.contests[k].best, &winner.best):
                winner = self.contests + k
        for k in range(n_classes):
            n_present += self.round.totals[k] > 0
            winner.left[k] = self.round.totals[k] - winner.best_left[k]
        cdef bint splits = n_present > 1 and winner.best.feature >= 0
        node_array = np.empty(3 if splits else 1, self.node_dtype)
        value_array = np.empty((3 if splits else 1, 1, n_classes))
        cdef Node* nodes = <Node*>address_of(node_array)
        cdef double* values = <double*>address_of(value_array)
        self.make_leaf(nodes, values, self.round.totals, total, -1, one_hot and not splits)
        nodes.n_samples = self.X.n_rows
        if splits:
            pair = best_pair(&self.round, winner.best_left, winner.best_left)
            values += n_classes
            self.make_leaf(nodes + 1, values, winner.best_left, total, pair.left, one_hot)
            self.make_leaf(nodes + 2, values + n_classes, winner.left, total, pair.right, one_hot)
            self.make_split(nodes, &winner.best)
        return node_array, value_array

    cdef void make_leaf(
        self,
        Node* node,
        double* value,
        const int64_t* sums,
        double total,
        Py_ssize_t predicted,
        bint one_hot,
    ) noexcept:
        """A predicted class of -1 stands for the heaviest."""
        cdef double weight = <double>sum_weights(sums, self.round.classes.size)
        cdef double* shares = self.contests[0].right_sums
        cdef Py_ssize_t k, heaviest = 0
        for k in range(self.round.classes.size):
            shares[k] = sums[k] / weight
            heaviest = k if sums[k] > sums[heaviest] else heaviest
        predicted = predicted if one_hot and predicted >= 0 else heaviest
        for k in range(self.n_classes):
            value[k] = (k == predicted) if one_hot else shares[k]
        node[0] = Node(NO_CHILD, NO_CHILD, NO_FEATURE, False, NO_FEATURE, 0, 0, 0)
        node.weight, node.impurity = weight / self.round.total * total, 1 - shares[predicted]
        if self.round.gini:
            node.impurity = max(class_impurity(GINI, &self.round.classes, shares, 1), 0)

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
        if not self.round.gini:  # the textbook's stump puts the midpoint on the upper side
            nodes.threshold = max(nextafter(nodes.threshold, -INFINITY), below)
