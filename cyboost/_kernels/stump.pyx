"""The weighted stump search, made to be run round after round on the same rows.

Columns are sorted and cut into buckets once (lineup.pxd). Each round brings their histograms up to
date (groups.pxd), puts a ceiling on every bucket (sweep.pxd), and walks the rows of the few buckets
that may hold the best cut (contest.pxd). The result is exact.
"""

from libc.math cimport INFINITY, floor, frexp, ldexp, nextafter, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from cyboost._kernels.arena cimport (
    address_of,
    allocate,
    new_doubles,
    new_floats,
    new_ints,
    new_longs,
)
from cyboost._kernels.column cimport find_column, midpoint
from cyboost._kernels.contest cimport (
    LOOK_AHEAD,
    Contest,
    ManyClasses,
    Pair,
    Round,
    Stump,
    TwoClasses,
    beats,
    best_pair,
    screen_bar,
    search_group,
    sum_weights,
)
from cyboost._kernels.crew cimport Crew, crew_in, share_out
from cyboost._kernels.criterion cimport GINI, class_impurity, side_proxy
from cyboost._kernels.draw cimport Draw, next_feature, settle, start_node, start_tree
from cyboost._kernels.groups cimport (
    AFRESH,
    BY_BITS,
    BY_BYTES,
    NONE,
    PATTERNS,
    Change,
    Group,
    Upkeep,
    add_lane,
    code_size,
    count_cells,
    count_updates,
    encode_lane,
    patterns_pay,
    sum_afresh,
    update_by_bits,
    update_by_bytes,
    upkeep_for,
)
from cyboost._kernels.lanes cimport (
    LANES,
    all_floats,
    all_ints,
    choose_floats,
    compress,
    count_bits,
    differing_bits,
    floats,
    greater,
    ints,
    lane_numbers,
    largest_of_floats,
    load_ints,
    store_ints,
)
from cyboost._kernels.lineup cimport (
    Bucket,
    Lineup,
    bucket_room,
    cut_buckets,
    fills_left,
    line_up,
    row_of,
    varies,
)
from cyboost._kernels.matrix cimport Matrix, cell, view_matrix
from cyboost._kernels.node cimport NO_CHILD, NO_FEATURE, Node
from cyboost._kernels.pulse cimport Pulse, beat, start_pulse
from cyboost._kernels.sweep cimport Rounding, Sweep, sweep_classes, sweep_errors

import numpy as np

cdef enum:
    CHUNK = 1024  # rows
    BANKS = 4  # copies of a class total, so that rows of one class do not wait for each other
    TOTAL_BITS = 59  # of the total weight in fixed point, give or take two
    DRIFT_BITS = 5  # by which it may move before every weight is converted again
    GROUPS_PER_WALKER = 8
    ROUGH_BITS = 29  # of the total weight in the sweeps


cdef struct Hand:  # one thread's scratch memory
    Contest contest
    int64_t* fresh_cells
    int64_t* patterns
    int32_t* rough_cells
    int32_t* lefts
    char apart[128]  # from the next hand's cache lines


cdef struct Search:
    Round round
    Rounding rounding
    int shift  # from the weights to the sweeps' units
    int32_t* rough_totals
    float* rough_shares
    float* emphases  # all 1
    Change* changes
    Py_ssize_t n_changes
    Group* groups
    Py_ssize_t n_groups
    Hand* hands
    float level  # buckets with a lower ceiling are passed over


cdef const int64_t* histogram_of(const Search* s, const Group* group, Hand* hand) noexcept nogil:
    cdef const Round* round = &s.round
    if group.upkeep != AFRESH:
        return group.cells
    sum_afresh(
        group, round.labels, round.weights, round.totals, round.classes.size, hand.fresh_cells
    )
    return hand.fresh_cells


cdef Py_ssize_t screen_group(void* search, Py_ssize_t item, Py_ssize_t number) noexcept nogil:
    """Bring a group's histogram up to date, and put a ceiling on each of its buckets."""
    cdef const Search* s = <Search*>search
    cdef Group* group = s.groups + item
    cdef Hand* hand = s.hands + number
    cdef Py_ssize_t i, n_classes = s.round.classes.size, size = count_cells(group, n_classes)
    cdef int32_t* rough = hand.rough_cells
    cdef int shift = s.shift
    if group.upkeep == BY_BYTES:
        update_by_bytes(group, s.changes, s.n_changes, n_classes)
    elif group.upkeep == BY_BITS:
        update_by_bits(group, s.changes, s.n_changes, n_classes, hand.patterns)
    cdef const int64_t* cells = histogram_of(s, group, hand)
    for i in range(size):
        rough[i] = <int32_t>(<uint64_t>cells[i] >> shift)
    bound_buckets(s, group, hand)
    return size + count_updates(group)


cdef void bound_buckets(const Search* s, Group* group, Hand* hand) noexcept nogil:
    cdef int32_t n_ends[LANES]
    cdef ints busy = greater(all_ints(group.n_lanes), lane_numbers())
    cdef floats none = all_floats(0)
    cdef Py_ssize_t lane
    cdef int way
    cdef Sweep sweep
    sweep.cells, sweep.n_buckets = hand.rough_cells, group.n_buckets
    sweep.n_channels, sweep.with_cuts = s.round.classes.size, group.with_cuts
    sweep.bounds, sweep.tops, sweep.hints = group.bounds, none, none
    for way in range(1 + group.any_missing):
        sweep.missing_left = way
        if s.round.gini:
            sweep_classes(&sweep, &s.rounding, s.rough_shares, s.emphases, hand.lefts)
        else:
            store_ints(n_ends, all_ints(0))
            for lane in range(group.n_lanes):
                n_ends[lane] = group.lineups[lane].n_buckets - fills_left(group.lineups[lane], way)
            sweep_errors(&sweep, &s.rounding, s.rough_totals, load_ints(n_ends), hand.lefts)
    group.top = largest_of_floats(choose_floats(busy, sweep.tops, none))
    group.hint = largest_of_floats(choose_floats(busy, sweep.hints, none))


cdef Py_ssize_t settle_group(void* search, Py_ssize_t item, Py_ssize_t number) noexcept nogil:
    cdef const Search* s = <Search*>search
    cdef const Group* group = s.groups + item
    cdef Hand* hand = s.hands + number
    if group.top < max(s.level, screen_bar(&hand.contest)):
        return 1
    cdef const int64_t* cells = histogram_of(s, group, hand)
    if s.round.classes.size == 2:
        return search_group(&hand.contest, group, cells, s.level, <TwoClasses*>NULL)
    return search_group(&hand.contest, group, cells, s.level, <ManyClasses*>NULL)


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
    """Call `line_up`, `group`, `encode` and `enlist` once, and then `find` each round.

    `line_up` and `encode` may run on several threads at once. Every weight must be positive, and
    their total far from overflow and underflow.
    """

    cdef list arena
    cdef object node_dtype, checkpoint
    cdef Matrix X
    cdef Search s
    cdef Draw draw
    cdef Crew* crew
    cdef Lineup* lineups
    cdef uint64_t* banked_totals  # each may drift and wrap round; their sum is right
    cdef double* seen_weights
    cdef Py_ssize_t n_classes, n_hands, most_buckets
    cdef double scale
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
        cdef Search* s = &self.s
        self.arena = [X, labels]
        self.X, self.node_dtype, self.checkpoint = view_matrix(X), node_dtype, checkpoint
        self.n_classes, s.round.gini, s.round.labels = n_classes, gini, &labels[0]
        s.round.classes.size, s.round.classes.n_outputs = n_channels, 1
        s.round.classes.ends = new_ints(self.arena, 1)
        s.round.classes.ends[0] = n_channels
        s.round.weights = new_longs(self.arena, self.X.n_rows)
        s.round.totals = new_longs(self.arena, n_channels)
        s.round.shares = new_doubles(self.arena, n_channels)
        s.rough_totals = new_ints(self.arena, n_channels)
        s.rough_shares = new_floats(self.arena, n_channels)
        s.emphases = new_floats(self.arena, n_channels)
        for k in range(n_channels):
            s.emphases[k] = 1
        s.changes = <Change*>allocate(self.arena, self.X.n_rows, sizeof(Change))
        self.seen_weights = new_doubles(self.arena, self.X.n_rows)
        self.banked_totals = <uint64_t*>new_longs(self.arena, BANKS * n_channels)
        self.allocate_lineups()

    cdef inline Py_ssize_t room_for(self, Py_ssize_t n_stored) noexcept nogil:
        return bucket_room(n_stored, self.X.n_features, self.s.round.classes.size)

    cdef void allocate_lineups(self) except *:
        cdef Py_ssize_t feature, size, n_entries = 0, n_buckets = 0, n = self.X.n_features
        cdef int32_t* entries
        cdef Bucket* buckets
        for feature in range(n):
            size = find_column(&self.X, feature).size
            n_entries += size + 1
            n_buckets += self.room_for(size) + 1
        entries = new_ints(self.arena, n_entries + LOOK_AHEAD)
        buckets = <Bucket*>allocate(self.arena, n_buckets, sizeof(Bucket))
        self.lineups = <Lineup*>allocate(self.arena, n, sizeof(Lineup))
        for feature in range(n):
            size = find_column(&self.X, feature).size
            self.lineups[feature].entries, self.lineups[feature].buckets = entries, buckets
            entries += size + 1
            buckets += self.room_for(size) + 1
        self.s.round.turns = new_ints(self.arena, n)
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
                cut_buckets(self.lineups + feature, self.room_for(size))
                beat(&pulse, 4 * size + 4)

    def group(self):
        """Put the columns that vary in groups of one upkeep. Return the number of groups."""
        cdef Search* s = &self.s
        cdef Py_ssize_t feature, n_features = self.X.n_features
        cdef bint patterns = patterns_pay(self.X.n_rows, s.round.classes.size)
        cdef Group* group
        cdef int upkeep
        s.groups = <Group*>allocate(self.arena, n_features // LANES + NONE, sizeof(Group))
        for upkeep in range(NONE):
            group = NULL
            for feature in range(n_features):
                s.round.turns[feature] = feature
                if upkeep_for(self.lineups + feature, patterns) != upkeep:
                    continue
                if group == NULL or group.n_lanes == LANES:
                    group = s.groups + s.n_groups
                    group.upkeep = <Upkeep>upkeep
                    s.n_groups += 1
                add_lane(group, self.lineups + feature, feature)
        self.allocate_groups()
        return s.n_groups

    cdef void allocate_groups(self) except *:
        cdef Py_ssize_t i, n_buckets = 0, n_codes = 0, n_cells = 0
        cdef Py_ssize_t n_classes = self.s.round.classes.size
        cdef Group* group
        for i in range(self.s.n_groups):
            group = self.s.groups + i
            n_buckets += group.n_buckets
            n_codes += code_size(group) * self.X.n_rows
            n_cells += count_cells(group, n_classes) * (group.upkeep != AFRESH)
            self.n_updates += count_updates(group)
            self.most_buckets = max(self.most_buckets, group.n_buckets + 1)
        cdef uint8_t* with_cuts = <uint8_t*>allocate(self.arena, n_buckets, 1)
        cdef float* bounds = new_floats(self.arena, n_buckets * LANES)
        cdef uint8_t* codes = <uint8_t*>allocate(self.arena, n_codes, 1)
        cdef int64_t* cells = new_longs(self.arena, n_cells)
        for i in range(self.s.n_groups):
            group = self.s.groups + i
            group.with_cuts, group.bounds = with_cuts, bounds
            group.codes, group.cells = codes, cells
            with_cuts += group.n_buckets
            bounds += group.n_buckets * LANES
            codes += code_size(group) * self.X.n_rows
            cells += count_cells(group, n_classes) * (group.upkeep != AFRESH)

    def encode(self, Py_ssize_t start, Py_ssize_t stop):
        cdef Pulse pulse = start_pulse(self.checkpoint)
        cdef Py_ssize_t i, lane
        with nogil:
            for i in range(start, stop):
                for lane in range(self.s.groups[i].n_lanes):
                    encode_lane(self.s.groups + i, lane)
                    beat(&pulse, self.s.groups[i].lineups[lane].n_present)

    def enlist(self, int64_t[::1] board not None):
        """Give each hand of this crew its scratch memory."""
        cdef Py_ssize_t i, n_classes = self.s.round.classes.size
        cdef Py_ssize_t n_cells = self.most_buckets * n_classes * LANES
        cdef bint patterns = patterns_pay(self.X.n_rows, n_classes)
        cdef Hand* hand
        self.arena.append(board)
        self.crew = crew_in(board)
        self.n_hands = 1 if self.crew == NULL else self.crew.n_hands
        self.s.hands = <Hand*>allocate(self.arena, self.n_hands, sizeof(Hand))
        for i in range(self.n_hands):
            hand = self.s.hands + i
            hand.fresh_cells = new_longs(self.arena, n_cells)
            hand.patterns = new_longs(self.arena, patterns * n_classes * PATTERNS)
            hand.rough_cells = new_ints(self.arena, n_cells)
            hand.lefts = new_ints(self.arena, n_classes * LANES)
            hand.contest.round = &self.s.round
            hand.contest.best_left = new_longs(self.arena, n_classes)
            hand.contest.left = new_longs(self.arena, n_classes)
            hand.contest.before = new_longs(self.arena, n_classes * LANES)
            hand.contest.left_sums = new_doubles(self.arena, n_classes)
            hand.contest.right_sums = new_doubles(self.arena, n_classes)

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
        cdef Pulse pulse = start_pulse(self.checkpoint)
        cdef Contest* winner
        with nogil:
            self.find_changes(&weights[0], total)
            self.describe_round()
            self.describe_rounding()
            if self.s.round.gini:
                self.draw_turns(seed)
            share_out(self.crew, screen_group, &self.s, self.s.n_groups, &pulse)
            winner = self.hold_contest(&pulse)
        return self.make_stump(winner, unit, one_hot)

    cdef void draw_turns(self, uint32_t seed) noexcept nogil:
        start_tree(&self.draw, seed)
        start_node(&self.draw, 0)
        cdef int32_t feature = next_feature(&self.draw)
        while feature >= 0:
            self.s.round.turns[feature] = self.draw.n_visited
            settle(&self.draw, varies(self.lineups + feature))
            feature = next_feature(&self.draw)

    cdef void find_changes(self, const double* weights, double total) noexcept nogil:
        cdef int32_t rows[CHUNK + LANES]
        cdef const int32_t* labels = self.s.round.labels
        cdef int64_t* units = self.s.round.weights
        cdef uint64_t* banks = self.banked_totals
        cdef double* seen = self.seen_weights
        cdef Change* change = self.s.changes
        cdef Py_ssize_t i, bank, n_rows, row, start = 0, n = self.X.n_rows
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
                change[i] = Change(row, labels[row], fixed - units[row])
                banks[labels[row] * BANKS + (i & (BANKS - 1))] += fixed - units[row]
                units[row], seen[row] = fixed, weights[row]
            change += n_rows
            start += CHUNK
        self.s.n_changes = change - self.s.changes
        for i in range(self.n_classes):
            of_class = 0
            for bank in range(BANKS):
                of_class += banks[i * BANKS + bank]
            self.s.round.totals[i] = of_class

    cdef void describe_round(self) noexcept nogil:
        cdef Round* round = &self.s.round
        cdef double* sums = self.s.hands.contest.left_sums
        cdef Py_ssize_t k
        round.total, round.purity = <double>sum_weights(round.totals, round.classes.size), 0
        for k in range(round.classes.size):
            sums[k], round.shares[k] = round.totals[k], round.totals[k] / round.total
            round.purity += round.shares[k] * round.shares[k]
        round.unsplit_proxy = side_proxy(GINI, &round.classes, sums, round.total)

    cdef void describe_rounding(self) noexcept nogil:
        """The sweeps see each cell rounded down to a unit, and work in float32."""
        cdef Search* s = &self.s
        cdef Py_ssize_t k, n_classes = s.round.classes.size
        cdef double rarest = 1, n_buckets = self.most_buckets
        frexp(s.round.total, &s.shift)
        s.shift -= ROUGH_BITS
        cdef double total = ldexp(s.round.total, -s.shift)
        for k in range(n_classes):
            s.rough_totals[k], s.rough_shares[k] = s.round.totals[k] >> s.shift, s.round.shares[k]
            rarest = min(s.round.shares[k], rarest)
        s.rounding.total, s.rounding.least = total, 0
        if s.round.gini:
            s.rounding.weight = <int32_t>max(total - n_buckets * n_classes - 1, 0)
            s.rounding.error = 512 * sqrt(n_classes) + n_buckets * (
                sqrt(n_classes) + n_classes * sqrt(s.round.purity)
            )
            s.rounding.flatness = 1 / sqrt(s.round.purity + 1 - 2 * rarest)
            s.round.bar_unit = 1 - 1e-4
        else:
            s.rounding.weight, s.rounding.error = <int32_t>total, 128 + n_buckets
            s.round.bar_unit = ldexp(1, -s.shift)

    cdef Contest* hold_contest(self, Pulse* pulse) except NULL nogil:
        """The best hint stands in for the bar. If no stump confirms it, look again without it."""
        cdef Search* s = &self.s
        cdef Contest* winner = &s.hands.contest
        cdef Contest* contest
        # The walks read weights from all over, which costs every later round if they are shared.
        cdef Crew* crew = self.crew if s.n_groups > GROUPS_PER_WALKER * self.n_hands else NULL
        cdef float hint = 0
        cdef Py_ssize_t i
        for i in range(s.n_groups):
            hint = max(s.groups[i].hint, hint)
        s.level = 0.99 * hint if s.round.gini else hint - 3 * s.rounding.error
        for i in range(self.n_hands):
            contest = &s.hands[i].contest
            contest.best.feature, contest.best.score, contest.bar = -1, -INFINITY, -INFINITY
        while True:
            share_out(crew, settle_group, s, s.n_groups, pulse)
            for i in range(self.n_hands):
                if beats(&s.hands[i].contest.best, &winner.best):
                    winner = &s.hands[i].contest
            if screen_bar(winner) >= s.level:
                return winner
            s.level = screen_bar(winner)

    cdef tuple make_stump(self, Contest* winner, double total, bint one_hot):
        cdef Py_ssize_t k, n_present = 0, n_classes = self.n_classes
        cdef Pair pair
        for k in range(n_classes):
            n_present += self.s.round.totals[k] > 0
            winner.left[k] = self.s.round.totals[k] - winner.best_left[k]
        cdef bint splits = n_present > 1 and winner.best.feature >= 0
        node_array = np.empty(3 if splits else 1, self.node_dtype)
        value_array = np.empty((3 if splits else 1, 1, n_classes))
        cdef Node* nodes = <Node*>address_of(node_array)
        cdef double* values = <double*>address_of(value_array)
        self.make_leaf(nodes, values, self.s.round.totals, total, -1, one_hot and not splits)
        nodes.n_samples = self.X.n_rows
        if splits:
            pair = best_pair(&self.s.round, winner.best_left)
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
        cdef double weight = <double>sum_weights(sums, self.s.round.classes.size)
        cdef double* shares = self.s.hands.contest.right_sums
        cdef Py_ssize_t k, heaviest = 0
        for k in range(self.s.round.classes.size):
            shares[k] = sums[k] / weight
            heaviest = k if sums[k] > sums[heaviest] else heaviest
        predicted = predicted if one_hot and predicted >= 0 else heaviest
        for k in range(self.n_classes):
            value[k] = (k == predicted) if one_hot else shares[k]
        node[0] = Node(NO_CHILD, NO_CHILD, NO_FEATURE, False, NO_FEATURE, 0, 0, 0)
        node.weight, node.impurity = weight / self.s.round.total * total, 1 - shares[predicted]
        if self.s.round.gini:
            node.impurity = max(class_impurity(GINI, &self.s.round.classes, shares, 1), 0)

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
        if not self.s.round.gini:  # the textbook's stump puts the midpoint on the upper side
            nodes.threshold = max(nextafter(nodes.threshold, -INFINITY), below)
