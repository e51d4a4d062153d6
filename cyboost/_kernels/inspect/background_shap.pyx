"""Exact interventional Shapley values, by the patterns of conditions that rows fail.

A leaf has one condition for each feature on its path. Say a row fails c of them and a background
row fails a. If both fail the same one, no mixture of the two reaches the leaf. Otherwise the leaf
adds its value times (a - 1)! c! / (a + c)! to each feature that the background row fails, and takes
its value times a! (c - 1)! / (a + c)! from each that the row fails.

So rows matter only through their patterns, which are bit masks. At each leaf the background is
counted by pattern, and each pattern of the rows is worked out once and then looked up. The cost is
that of the rows plus the background, plus the pairs of their patterns, of which a shallow leaf has
few. The idea is that of WOODELF (Nadel and Wettenstein), which fills tables of all patterns.
Where those would outnumber the rows, only the ones that occur are listed here, so a path may be of
any length.

That passes every row through every node. With few rows and a deep tree, pair_walk.pxd does less.
The two give the same bits, so a row's values do not depend on how many others come with it.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memset

from cyboost._kernels.common.arena cimport allocate, new_doubles, new_ints
from cyboost._kernels.common.interrupt cimport InterruptCheck, check_interrupt, new_interrupt_check
from cyboost._kernels.common.levels cimport LevelTables, view_level_tables
from cyboost._kernels.common.matrix cimport Matrix, dense_cell, stored, view_matrix
from cyboost._kernels.common.node cimport NO_CHILD, Node
from cyboost._kernels.inspect.pair_walk cimport WALK_ROWS, PairWalk, allocate_pair_walk, walk_pairs
from cyboost._kernels.inspect.path cimport (
    RIGHT,
    Path,
    PathStep,
    child_on,
    new_path,
    pop_step,
    push_step,
)
from cyboost._kernels.inspect.patterns cimport (
    ABOVE,
    Patterns,
    find_matches,
    list_patterns,
    move_to,
    new_patterns,
    note_split,
)
from cyboost._kernels.inspect.row_block cimport (
    RowBlock,
    cells_of,
    load_rows,
    new_row_block,
    route_cells,
    unload_sums,
)
from cyboost._kernels.inspect.slot_sums cimport (
    OCTET,
    LeafValues,
    SlotSums,
    Weights,
    add_scaled,
    add_to_expected,
    n_octets_for,
    new_leaf_values,
    new_slot_sums,
    pending_of,
    read_leaf,
    settle,
)

cdef enum:
    # A block has this many rows to share the work on patterns, or as many as the background has.
    MIN_BLOCK_ROWS = 4096
    MAX_BLOCK_NUMBERS = 1 << 23

cdef double[256][OCTET] BITS  # of each byte
for _byte in range(256):
    BITS[_byte] = [_byte >> _bit & 1 for _bit in range(OCTET)]


cdef inline const uint8_t* octets_of(const Patterns* rows, Py_ssize_t octet) noexcept nogil:
    """One byte of each distinct pattern. They are four bytes apart."""
    return <const uint8_t*>(rows.distinct + octet // 4 * rows.stride) + octet % 4


cdef inline void read_column(const Matrix* X, int32_t feature, double* cells) noexcept nogil:
    """X is dense or CSC."""
    cdef Matrix view = X[0]
    cdef Py_ssize_t at
    if view.starts == NULL:
        for at in range(view.n_rows):
            cells[at] = dense_cell(&view, at, feature)
    else:
        memset(cells, 0, view.n_rows * sizeof(double))
        for at in range(view.starts[feature], view.starts[feature + 1]):
            cells[view.indices[at]] = stored(&view, at)


@cython.final
cdef class BackgroundExplainer:
    """Explains a run of trees on one thread.

    `weights[:, a, c]` are the two fractions above: that which is added, and that which is taken.
    They may be in any unit. `by_pairs` marks the trees that pair_walk.pxd is to take.
    """

    cdef list arena
    cdef object inputs
    cdef const Node[::1] nodes
    cdef const int64_t[::1] offsets
    cdef const double[:, ::1] values
    cdef const uint8_t[::1] by_pairs
    cdef Weights weights
    cdef PairWalk pairs
    cdef SlotSums sums
    cdef LeafValues leaf
    cdef LevelTables tables
    cdef Matrix background
    cdef Py_ssize_t capacity, n_octets  # the most in a block, and on a path
    cdef RowBlock block
    cdef Path path
    cdef Patterns rows, others  # of the block, and of the background
    cdef uint8_t* is_hopeless  # by step: the children whose condition every row of both fails
    cdef double* cells  # a column of the background
    cdef int32_t* sides
    cdef int32_t* counts  # by pattern of the background
    cdef int32_t* matches  # the patterns of the rows that go with one of those, or with any
    cdef uint8_t* is_matched  # by pattern of the rows: whether it goes with any
    cdef int32_t* live_rows  # those with such a pattern
    cdef double* losses  # by pattern of the rows: what each slot that it fails gives up
    cdef double* shares  # of a leaf's value: by octet, pattern of the rows and slot; else zero
    cdef double* expected  # by output, or NULL once it has been added to

    def __init__(
        self, run, const double[:, :, ::1] weights not None, background, Py_ssize_t n_rows, by_pairs
    ):
        self.arena, self.inputs, self.by_pairs = [], (run, background, weights), by_pairs
        self.weights = Weights(
            &weights[0, 0, 0], &weights[1, 0, 0], weights.shape[2],
            weights[0, 1, 0] * background.shape[0], &BITS[0][0],
        )
        self.nodes, self.offsets, self.values = run.trees.nodes, run.trees.offsets, run.values
        self.tables, self.background = view_level_tables(run.trees.tables), view_matrix(background)
        cdef Py_ssize_t n_slots = run.n_slots.max(), n_columns = len(run.features)
        cdef Py_ssize_t width = self.values.shape[1], n_others = self.background.n_rows
        self.n_octets = n_octets_for(n_slots)
        cdef Py_ssize_t padded = self.n_octets * OCTET
        cdef Py_ssize_t affordable = MAX_BLOCK_NUMBERS // ((n_columns + padded) * (width + 1)) + 1
        self.capacity = min(max(n_others, <Py_ssize_t>MIN_BLOCK_ROWS), affordable, n_rows)
        self.block = new_row_block(self.arena, run.features, n_columns, width, self.capacity)
        self.path = new_path(self.arena, run.depth, run.features.max() + 1)
        self.rows = new_patterns(self.arena, self.capacity, run.depth, n_slots)
        self.others = new_patterns(self.arena, n_others, run.depth, n_slots)
        self.is_hopeless = <uint8_t*>allocate(self.arena, run.depth + 1, 1)
        self.cells = new_doubles(self.arena, n_others)
        self.sides = new_ints(self.arena, max(n_others, self.capacity))
        self.counts = new_ints(self.arena, n_others)
        self.matches = new_ints(self.arena, self.capacity)
        self.is_matched = <uint8_t*>allocate(self.arena, self.capacity, 1)
        self.live_rows = new_ints(self.arena, self.capacity)
        self.losses = new_doubles(self.arena, self.capacity)
        self.shares = new_doubles(self.arena, padded * self.capacity)
        self.sums = new_slot_sums(self.arena, self.capacity, self.n_octets, width)
        self.pairs.path, self.pairs.block, self.pairs.tables = &self.path, &self.block, &self.tables
        self.pairs.background, self.pairs.weights = &self.background, self.weights
        self.leaf = new_leaf_values(self.arena, width)
        self.pairs.leaf = &self.leaf
        if by_pairs.any():
            allocate_pair_walk(&self.pairs, self.arena, run.depth, n_slots)

    def add_to(
        self, double[:, :, :] out not None, X, Py_ssize_t start, Py_ssize_t stop,
        double[::1] expected not None, checkpoint,
    ):
        """Add the values of rows start to stop to out (rows, features, outputs).

        Add the trees' mean output on the background to `expected`.
        """
        cdef InterruptCheck interrupt = new_interrupt_check(checkpoint)
        cdef Matrix matrix = view_matrix(X)
        cdef Py_ssize_t tree
        self.expected = &expected[0]
        with nogil:
            while start < stop:
                self.rows.n_rows = min(self.capacity, stop - start)
                load_rows(&self.block, &matrix, start, self.rows.n_rows)
                for tree in range(self.offsets.shape[0] - 1):
                    if self.by_pairs[tree]:
                        self.walk_by_pairs(self.offsets[tree], &interrupt)
                    else:
                        self.traverse(&self.nodes[self.offsets[tree]], &interrupt)
                unload_sums(&self.block, out)
                start += self.rows.n_rows
                self.expected = NULL

    cdef int walk_by_pairs(self, Py_ssize_t root, InterruptCheck* interrupt) except -1 nogil:
        cdef PairWalk* walk = &self.pairs
        walk.values, walk.expected, walk.interrupt = &self.values[root, 0], self.expected, interrupt
        walk.first_row = 0
        while walk.first_row < self.block.n_rows:
            walk.n_rows = min(<Py_ssize_t>WALK_ROWS, self.block.n_rows - walk.first_row)
            walk_pairs(walk, &self.nodes[root])
            walk.first_row += walk.n_rows
            walk.expected = NULL
        return 0

    cdef int traverse(self, const Node* root, InterruptCheck* interrupt) except -1 nogil:
        """Visit one tree depth first, for the present block of rows."""
        cdef PathStep* step
        self.path.root = root
        self.visit(root, interrupt)
        while self.path.depth:
            step = &self.path.steps[self.path.depth]
            step.side += 1
            if step.side > RIGHT:
                self.move_both(step, ABOVE)
                if not step.earlier:
                    settle(&self.sums, step, &self.block, 0, self.rows.n_rows)
                pop_step(&self.path)
            elif not self.is_hopeless[self.path.depth] >> step.side & 1:
                self.move_both(step, step.side)
                self.visit(child_on(&self.path, step.split, step.side), interrupt)
        return 0

    cdef void move_both(self, const PathStep* step, int32_t place) noexcept nogil:
        move_to(&self.rows, self.path.depth, step.slot, place)
        move_to(&self.others, self.path.depth, step.slot, place)

    cdef int visit(self, const Node* node, InterruptCheck* interrupt) except -1 nogil:
        check_interrupt(interrupt, self.rows.n_rows + self.others.n_rows)
        if node.left == NO_CHILD:
            return self.add_leaf(&self.values[node - &self.nodes[0], 0], interrupt)
        cdef int32_t slot = push_step(&self.path, node).slot, depth = self.path.depth
        cdef const double* cells = cells_of(&self.block, node.feature)
        route_cells(node, &self.tables, cells, self.rows.n_rows, self.sides)
        self.is_hopeless[depth] = note_split(&self.rows, depth, slot, self.sides)
        read_column(&self.background, node.feature, self.cells)
        route_cells(node, &self.tables, self.cells, self.others.n_rows, self.sides)
        self.is_hopeless[depth] &= note_split(&self.others, depth, slot, self.sides)
        return 0

    cdef int add_leaf(self, const double* values, InterruptCheck* interrupt) except -1 nogil:
        cdef Py_ssize_t at, n_slots = self.path.steps[self.path.depth].n_slots
        if not read_leaf(&self.leaf, values, &self.weights, &self.sums, n_octets_for(n_slots)):
            return 0
        cdef double reach = self.count_background(n_slots) / <double>self.others.n_rows
        if self.expected != NULL:
            add_to_expected(&self.leaf, values, reach, self.expected)
        cdef const int32_t* pattern_of = list_patterns(&self.rows, n_slots)
        cdef Py_ssize_t n_matched = self.share_out(n_slots, interrupt), n_live = self.rows.n_rows
        if 3 * n_matched < 2 * self.rows.n_distinct:  # then it pays to skip the others
            n_live = self.list_live_rows(pattern_of)
        for at in range(self.leaf.size):
            self.add_shares(at, pattern_of, n_slots, n_live)
        self.clear_shares(n_slots, n_matched)
        return check_interrupt(interrupt, self.rows.n_rows * self.leaf.size * n_octets_for(n_slots))

    cdef Py_ssize_t count_background(self, Py_ssize_t n_slots) noexcept nogil:
        """Count its rows by pattern. Return how many fail nothing."""
        cdef const int32_t* pattern_of = list_patterns(&self.others, n_slots)
        cdef int32_t* counts = self.counts
        cdef Py_ssize_t row, pattern, n_inside = 0
        memset(counts, 0, self.others.n_distinct * sizeof(int32_t))
        for row in range(self.others.n_rows):
            counts[pattern_of[row]] += 1
        for pattern in range(self.others.n_distinct):
            n_inside += counts[pattern] * (self.others.n_failed[pattern] == 0)
        return n_inside

    cdef Py_ssize_t share_out(self, Py_ssize_t n_slots, InterruptCheck* interrupt) except -1 nogil:
        """For each pattern of the rows, sum what each slot gets of a leaf value of 1.

        Return how many patterns get anything, and leave those in `matches`.
        """
        cdef Py_ssize_t n_octets = n_octets_for(n_slots), n_distinct = self.rows.n_distinct
        cdef Py_ssize_t octet, other, pattern, n_matches
        cdef const uint8_t* own
        memset(self.is_matched, False, n_distinct)
        for other in range(self.others.n_distinct):
            if self.counts[other] == 0:
                continue
            n_matches = find_matches(&self.rows, &self.others, other, n_slots, self.matches)
            self.add_matches(other, n_matches, 0)
            for octet in range(1, n_octets):
                self.add_matches(other, n_matches, octet)
            check_interrupt(interrupt, n_distinct + n_matches * n_octets)
        cdef int32_t* matched = self.matches
        cdef const uint8_t* is_matched = self.is_matched
        cdef const double* losses = self.losses
        cdef double* shares
        cdef Py_ssize_t at, n_matched = 0
        for pattern in range(n_distinct):
            matched[n_matched] = pattern
            n_matched += is_matched[pattern]
        for octet in range(n_octets):
            own, shares = octets_of(&self.rows, octet), self.shares_of(octet)
            for at in range(n_matched):
                pattern = matched[at]
                add_scaled(shares + pattern * OCTET, -losses[pattern], BITS[own[4 * pattern]])
        return n_matched

    cdef void clear_shares(self, Py_ssize_t n_slots, Py_ssize_t n_matched) noexcept nogil:
        cdef const int32_t* matched = self.matches
        cdef double* shares
        cdef Py_ssize_t at, octet
        for at in range(n_matched):
            self.losses[matched[at]] = 0
        for octet in range(n_octets_for(n_slots)):
            shares = self.shares_of(octet)
            for at in range(n_matched):
                memset(shares + matched[at] * OCTET, 0, OCTET * sizeof(double))

    cdef Py_ssize_t list_live_rows(self, const int32_t* pattern_of) noexcept nogil:
        cdef int32_t* live = self.live_rows
        cdef const uint8_t* is_matched = self.is_matched
        cdef Py_ssize_t row, n_live = 0, n_rows = self.rows.n_rows
        for row in range(n_rows):
            live[n_live] = row
            n_live += is_matched[pattern_of[row]]
        return n_live

    cdef inline void add_matches(
        self, Py_ssize_t other, Py_ssize_t n_matches, Py_ssize_t octet
    ) noexcept nogil:
        """Add to the matches' shares of one octet, and with the first to their losses."""
        cdef Py_ssize_t line = self.others.n_failed[other] * self.weights.stride
        cdef const double* gains = self.weights.gains + line
        cdef const double* costs = self.weights.costs + line
        cdef const double* bits = BITS[octets_of(&self.others, octet)[4 * other]]
        cdef const int32_t* matches = self.matches
        cdef const int32_t* n_failed = self.rows.n_failed
        cdef double* shares = self.shares_of(octet)
        cdef double* losses = self.losses
        cdef uint8_t* is_matched = self.is_matched
        cdef double count = self.counts[other]
        cdef Py_ssize_t at, match, size
        for at in range(n_matches):
            match = matches[at]
            size = n_failed[match]
            add_scaled(shares + match * OCTET, count * gains[size], bits)
            if octet == 0:
                losses[match] += count * costs[size]
                is_matched[match] = True

    cdef void add_shares(
        self, Py_ssize_t nonzero, const int32_t* pattern_of, Py_ssize_t n_slots, Py_ssize_t n_live
    ) noexcept nogil:
        """Add one of the leaf's values to the live rows, which need no list if all are."""
        cdef Py_ssize_t output = self.leaf.outputs[nonzero]
        cdef double value = self.leaf.values[nonzero]
        cdef Py_ssize_t octet, at, row, n_rows = self.rows.n_rows
        cdef const int32_t* live = self.live_rows
        cdef const double* shares
        cdef double* pending
        for octet in range(n_octets_for(n_slots)):
            shares, pending = self.shares_of(octet), pending_of(&self.sums, output, octet)
            for at in range(n_live):
                row = at if n_live == n_rows else live[at]
                add_scaled(pending + row * OCTET, value, shares + OCTET * <size_t>pattern_of[row])

    cdef inline double* shares_of(self, Py_ssize_t octet) noexcept nogil:
        return self.shares + octet * self.capacity * OCTET
