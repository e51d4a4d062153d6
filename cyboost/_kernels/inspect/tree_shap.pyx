"""Exact path-dependent TreeSHAP and its interaction values, by Gauss-Legendre quadrature.

On the path to a leaf, let the cover z be the fraction of the training weight that passes all splits
on one feature, and let s be 1 if the row passes them too, else 0. Give the feature the factor
f(t) = z (1 - t) + s t and the credit c(t) = (s - z) / f(t). The leaf then adds to that feature's
Shapley value

    the integral over 0 < t < 1 of  value * (product of all factors) * c(t),

and to the interaction of two features the same with both their credits. That is a polynomial of
lower degree than the path has features, so half as many points integrate it exactly. Products are
carried down the tree and their sums, times the leaf values, back up. Each edge counts the change
that it makes to its feature's credit, which along a path adds up to the last one. That is linear in
the nodes, and no step divides by anything smaller than t.

At a split, a row goes left, goes right, or is out: it failed an earlier split on that feature.
So whatever an edge does at one point is a table of three numbers, in which a vector of rows looks
up with one shuffle. Outputs that are zero throughout a subtree, as most classes are, cost nothing.
"""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memset

from cyboost._kernels.common.arena cimport allocate, new_doubles, new_ints
from cyboost._kernels.common.interrupt cimport InterruptCheck, check_interrupt, new_interrupt_check
from cyboost._kernels.common.levels cimport LevelTables, view_level_tables
from cyboost._kernels.common.matrix cimport Matrix, view_matrix
from cyboost._kernels.common.node cimport NO_CHILD, Node
from cyboost._kernels.common.simd cimport (
    DOUBLE_LANES,
    doubles,
    gather_doubles,
    ints,
    lane_numbers,
    load_doubles,
    load_ints,
    permute,
    shift_right,
    splat_ints,
    store_doubles,
    store_ints,
)
from cyboost._kernels.inspect.path cimport (
    LEFT,
    RIGHT,
    Path,
    PathStep,
    child_on,
    most_slots,
    new_path,
    pop_step,
    push_step,
)
from cyboost._kernels.inspect.row_block cimport (
    RowBlock,
    cells_of,
    load_rows,
    new_row_block,
    route_cells,
    sums_of,
    unload_sums,
)

cdef enum:
    OUT = 2  # beside LEFT and RIGHT
    TABLE = 4  # doubles in a table: one for each of those three, and padding
    VECTORS = 4  # in a strip, which is the rows that the loops keep in registers
    MAX_BLOCK_ROWS = 256
    MAX_BLOCK_CELLS = 1 << 21  # fewer rows share a block if it would hold more numbers


cdef struct Strips:  # the shape of a quantity with a number for each row and point
    Py_ssize_t n_rows  # whole strips, each of which lies point after point
    Py_ssize_t n_points


cdef inline Py_ssize_t strip_rows() noexcept nogil:
    return VECTORS * DOUBLE_LANES


cdef inline ints load_sides(const int32_t* sides) noexcept nogil:
    """A vector of rows' places in a table, as `pick_by_side` takes them."""
    cdef ints lanes = lane_numbers(), one = splat_ints(1), twice
    if DOUBLE_LANES < TABLE:
        return load_ints(sides)
    twice = permute(load_ints(sides), shift_right(lanes, one))
    return twice + twice + (lanes & one)


cdef inline doubles pick_by_side(const double* table, ints sides) noexcept nogil:
    cdef int32_t[2 * TABLE] places
    if DOUBLE_LANES == TABLE:
        return <doubles>permute(<ints>load_doubles(table), sides)
    store_ints(places, sides)
    return gather_doubles(table, places, 1)


cdef inline void multiply_strips(
    Strips shape, const double* source, const double* tables, const int32_t* sides, double* target
) noexcept nogil:
    """target = source * tables[point][side]."""
    cdef ints[VECTORS] places
    cdef doubles[VECTORS] product
    cdef Py_ssize_t row = 0, point, i
    while row < shape.n_rows:
        for i in range(VECTORS):
            places[i] = load_sides(sides + row + i * DOUBLE_LANES)
        for point in range(shape.n_points):
            for i in range(VECTORS):
                product[i] = load_doubles(source + i * DOUBLE_LANES) * pick_by_side(
                    tables + point * TABLE, places[i]
                )
            for i in range(VECTORS):
                store_doubles(target + i * DOUBLE_LANES, product[i])
            source += strip_rows()
            target += strip_rows()
        row += strip_rows()


cdef inline void integrate_strips(
    Strips shape, const double* source, const double* changes, const int32_t* sides, double* out,
    const double* ratios, double* total, bint is_first,
) noexcept nogil:
    """Add to `out` the sum over the points of source * changes[point][side].

    Unless `total` is NULL, add to it the source, times `ratios` if there are any. The first to
    come overwrites it.
    """
    cdef ints[VECTORS] places
    cdef doubles[VECTORS] integral, term
    cdef Py_ssize_t row = 0, at = 0, point, i
    while row < shape.n_rows:
        for i in range(VECTORS):
            places[i] = load_sides(sides + row + i * DOUBLE_LANES)
            integral[i] = load_doubles(out + row + i * DOUBLE_LANES)
        for point in range(shape.n_points):
            for i in range(VECTORS):
                term[i] = load_doubles(source + at + i * DOUBLE_LANES)
                integral[i] += term[i] * pick_by_side(changes + point * TABLE, places[i])
            if ratios != NULL:
                for i in range(VECTORS):
                    term[i] *= pick_by_side(ratios + point * TABLE, places[i])
            if total != NULL:
                if not is_first:
                    for i in range(VECTORS):
                        term[i] += load_doubles(total + at + i * DOUBLE_LANES)
                for i in range(VECTORS):
                    store_doubles(total + at + i * DOUBLE_LANES, term[i])
            at += strip_rows()
        for i in range(VECTORS):
            store_doubles(out + row + i * DOUBLE_LANES, integral[i])
        row += strip_rows()


cdef inline double cover_fraction(const Node* child, const Node* parent) noexcept nogil:
    return child.weight / parent.weight if parent.weight > 0 else 0.5


cdef inline Py_ssize_t pair_term(
    const RowBlock* block, Py_ssize_t one, Py_ssize_t other
) noexcept nogil:
    """Pairs of columns come after the columns themselves."""
    cdef Py_ssize_t later = max(one, other)
    return block.n_columns + later * (later - 1) // 2 + min(one, other)


def count_path_features(trees, Py_ssize_t n_features):
    """Return for each tree the most features on any of its paths."""
    cdef const Node[::1] nodes = trees.nodes
    cdef const int64_t[::1] offsets = trees.offsets
    cdef list arena = []
    cdef Path path = new_path(arena, np.diff(trees.offsets).max() // 2, n_features)
    cdef int32_t[::1] counts = np.empty(len(trees), np.int32)
    cdef Py_ssize_t tree
    with nogil:
        for tree in range(counts.shape[0]):
            counts[tree] = most_slots(&path, &nodes[offsets[tree]])
    return counts.base


def survey_trees(trees, Py_ssize_t n_features):
    """Return each tree's depth, and the features that any of them splits on."""
    cdef const Node[::1] nodes = trees.nodes
    cdef const int64_t[::1] offsets = trees.offsets
    cdef list arena = []
    # A leaf writes to place -1 of both, so that there is no branch.
    cdef int32_t* depth_of = new_ints(arena, 1 + nodes.shape[0]) + 1
    cdef uint8_t[::1] is_used = np.zeros(1 + n_features, np.uint8)
    cdef int32_t[::1] depths = np.empty(len(trees), np.int32)
    cdef Py_ssize_t tree, at
    cdef const Node* root
    cdef int32_t most, if_leaf
    with nogil:
        for tree in range(depths.shape[0]):
            root, most = &nodes[offsets[tree]], 0
            for at in range(offsets[tree + 1] - offsets[tree]):
                most = max(most, depth_of[at])
                if_leaf = -(root[at].left == NO_CHILD)
                depth_of[root[at].left] = depth_of[root[at].right | if_leaf] = depth_of[at] + 1
                is_used[1 + (root[at].feature | if_leaf)] = True
            depths[tree] = most
    return depths.base, is_used.base[1:].nonzero()[0].astype(np.int32)


def add_expectation(trees, const double[:, ::1] values not None, double[::1] out not None):
    """Add the mean of each tree's leaf values, by training weight, to out."""
    cdef const Node[::1] nodes = trees.nodes
    cdef const int64_t[::1] offsets = trees.offsets
    cdef double[::1] reach = np.ones(nodes.shape[0])
    cdef Py_ssize_t tree, at, left, right, output
    for tree in range(offsets.shape[0] - 1):
        for at in range(offsets[tree], offsets[tree + 1]):
            if nodes[at].left == NO_CHILD:
                for output in range(out.shape[0]):
                    out[output] += reach[at] * values[at, output]
            else:
                left, right = offsets[tree] + nodes[at].left, offsets[tree] + nodes[at].right
                reach[left] = reach[at] * cover_fraction(&nodes[left], &nodes[at])
                reach[right] = reach[at] * cover_fraction(&nodes[right], &nodes[at])


cdef struct Edge:  # from a split to one child; each of its quantities is a table for each point
    double cover  # z
    double* ratios  # of the feature's factor after the edge to that before it
    double* changes  # in its credit, times the point's weight
    double* credits


cdef struct StepState:  # what is known at one step of the path
    Edge[2] edges
    int32_t* sides  # by row
    double* products  # of the factors above the split
    double* sums  # by output: products times values, over the leaves below that are done
    uint8_t* has_sum  # by output


@cython.final
cdef class Explainer:
    """Explains a run of trees on one thread.

    `rules[n]` is a quadrature rule on (0, 1): n points t, their weights, and the credit at each of
    a feature whose condition a row fails, which is -1 / (1 - t).
    """

    cdef list arena
    cdef object run
    cdef const Node[::1] nodes
    cdef const int64_t[::1] offsets
    cdef const int32_t[::1] n_slots  # by tree
    cdef const double[:, ::1] values
    cdef const double[:, :, ::1] rules
    cdef LevelTables tables
    cdef bint with_pairs
    cdef Py_ssize_t capacity  # of a block
    cdef Py_ssize_t sums_size  # of one output
    cdef RowBlock block
    cdef Strips shape
    cdef Path path
    cdef StepState* levels
    cdef Edge leaves  # to a split's leaves, times their values and added up
    cdef double* shares  # an edge's part of its feature's value, at each point

    def __init__(self, run, rules, Py_ssize_t n_rows, bint with_pairs):
        self.arena, self.run, self.rules, self.with_pairs = [], run, rules, with_pairs
        self.nodes, self.offsets = run.trees.nodes, run.trees.offsets
        self.values, self.n_slots = run.values, run.n_slots
        self.tables = view_level_tables(run.trees.tables)
        cdef Py_ssize_t n_levels = run.depth + 1, n_points = (run.n_slots.max() + 1) // 2
        cdef Py_ssize_t width = self.values.shape[1], n_columns = len(run.features), depth
        cdef Py_ssize_t n_terms = n_columns * (n_columns + 1) // 2 if with_pairs else n_columns
        cdef Py_ssize_t row_cells = (n_levels * n_points + n_terms) * (width + 1)
        cdef Py_ssize_t wanted = min(MAX_BLOCK_CELLS // row_cells + 1, n_rows, MAX_BLOCK_ROWS)
        self.capacity = wanted + -<size_t>wanted % strip_rows()
        self.sums_size = n_points * self.capacity
        self.block = new_row_block(self.arena, run.features, n_terms, width, self.capacity)
        self.path = new_path(self.arena, run.depth, run.features.max() + 1)
        self.leaves = self.new_edge(n_points)
        self.shares = new_doubles(self.arena, self.sums_size)
        self.levels = <StepState*>allocate(self.arena, n_levels, sizeof(StepState))
        cdef StepState* level
        for depth in range(n_levels):
            level = &self.levels[depth]
            level.edges[LEFT], level.edges[RIGHT] = self.new_edge(n_points), self.new_edge(n_points)
            level.sides = new_ints(self.arena, self.capacity)
            level.products = new_doubles(self.arena, (1 + width) * self.sums_size)
            level.sums = level.products + self.sums_size
            level.has_sum = <uint8_t*>allocate(self.arena, width, 1)
        cdef Py_ssize_t at
        for at in range(self.sums_size):
            self.levels[1].products[at] = 1

    cdef Edge new_edge(self, Py_ssize_t n_points) except *:
        cdef Py_ssize_t size = n_points * TABLE
        cdef double* tables = new_doubles(self.arena, 3 * size)
        return Edge(1, tables, tables + size, tables + 2 * size)

    def add_to(self, out, X, Py_ssize_t start, Py_ssize_t stop, checkpoint):
        """Add the values of rows start to stop to out (rows, features[, features], outputs)."""
        cdef InterruptCheck interrupt = new_interrupt_check(checkpoint)
        cdef Matrix matrix = view_matrix(X)
        cdef double[:, :, :] singles = np.einsum("rffo->rfo", out) if self.with_pairs else out
        cdef double[:, :, :, :] pairs = out if self.with_pairs else None
        cdef Py_ssize_t tree, n_rows
        with nogil:
            while start < stop:
                n_rows = min(self.capacity, stop - start)
                load_rows(&self.block, &matrix, start, n_rows)
                self.shape.n_rows = n_rows + -<size_t>n_rows % strip_rows()
                for tree in range(self.n_slots.shape[0]):
                    if self.n_slots[tree]:
                        self.shape.n_points = (self.n_slots[tree] + 1) // 2
                        self.traverse(&self.nodes[self.offsets[tree]], &interrupt)
                unload_sums(&self.block, singles)
                if self.with_pairs:
                    self.unload_pairs(pairs)
                start += n_rows

    cdef int traverse(self, const Node* root, InterruptCheck* interrupt) except -1 nogil:
        """Visit one tree's splits depth first, for the present block of rows."""
        cdef PathStep* step
        cdef const Node* child
        cdef StepState* level
        self.path.root = root
        self.enter(root)
        while self.path.depth:
            step, level = &self.path.steps[self.path.depth], &self.levels[self.path.depth]
            step.side += 1
            if step.side > RIGHT:
                check_interrupt(interrupt, self.work_at_step() + 64)
                pop_step(&self.path)
                if self.path.depth:
                    self.add_subtree(level)
                continue
            child = child_on(&self.path, step.split, step.side)
            if child.left != NO_CHILD:
                multiply_strips(
                    self.shape, level.products, level.edges[step.side].ratios, level.sides,
                    level[1].products,
                )
                self.enter(child)
        return 0

    cdef inline Py_ssize_t work_at_step(self) noexcept nogil:
        cdef Py_ssize_t n_terms = self.path.steps[self.path.depth].n_slots if self.with_pairs else 1
        return self.shape.n_rows * self.shape.n_points * self.block.width * n_terms

    cdef void enter(self, const Node* split) noexcept nogil:
        """Extend the path by a split, route the rows, and be done with any leaves of it."""
        cdef const PathStep* step = push_step(&self.path, split)
        cdef StepState* level = &self.levels[self.path.depth]
        cdef int32_t* sides = level.sides
        cdef const int32_t* earlier_sides = self.levels[step.earlier].sides
        cdef int32_t earlier_side = self.path.steps[step.earlier].side
        cdef Py_ssize_t row, n_rows = self.shape.n_rows
        route_cells(split, &self.tables, cells_of(&self.block, split.feature), n_rows, sides)
        if step.earlier:
            for row in range(n_rows):
                sides[row] = sides[row] if earlier_sides[row] == earlier_side else OUT
        self.tabulate(split, self.levels[step.earlier].edges[earlier_side].cover, level.edges)
        memset(level.has_sum, 0, self.block.width)
        self.add_leaves(split, level)

    cdef void tabulate(self, const Node* split, double old_cover, Edge* edges) noexcept nogil:
        cdef const double* points = &self.rules[self.shape.n_points, 0, 0]
        cdef const double* weights = &self.rules[self.shape.n_points, 1, 0]
        cdef const double* out_credits = &self.rules[self.shape.n_points, 2, 0]
        cdef double t, old_inverse, old_credit, factor, credit
        cdef double[2] fractions
        cdef Py_ssize_t side, point, passes, fails
        cdef Edge[2] both
        for side in range(2):
            fractions[side] = cover_fraction(child_on(&self.path, split, side), split)
            edges[side].cover = old_cover * fractions[side]
            both[side] = edges[side]
        for point in range(self.shape.n_points):
            t = points[point]
            old_inverse = 1 / (old_cover * (1 - t) + t)
            old_credit = (1 - old_cover) * old_inverse
            for side in range(2):
                passes, fails = point * TABLE + side, point * TABLE + 1 - side
                factor = both[side].cover * (1 - t) + t
                credit = (1 - both[side].cover) / factor
                both[side].ratios[passes] = factor * old_inverse
                both[side].ratios[fails] = both[side].cover * (1 - t) * old_inverse
                both[side].ratios[point * TABLE + OUT] = fractions[side]
                both[side].changes[passes] = weights[point] * (credit - old_credit)
                both[side].changes[fails] = weights[point] * (out_credits[point] - old_credit)
                if self.with_pairs:
                    both[side].credits[passes] = credit
                    both[side].credits[fails] = out_credits[point]
                    both[side].credits[point * TABLE + OUT] = out_credits[point]

    cdef void add_leaves(self, const Node* split, StepState* level) noexcept nogil:
        """Count those children of the last split that are leaves, both in one pass."""
        cdef Py_ssize_t root = self.path.root - &self.nodes[0], output, at
        cdef bint has_left = self.path.root[split.left].left == NO_CHILD
        cdef bint has_right = self.path.root[split.right].left == NO_CHILD
        cdef Edge left = level.edges[LEFT], right = level.edges[RIGHT], both = self.leaves
        cdef double left_value, right_value, from_left, from_right
        if not (has_left or has_right):
            return
        for output in range(self.block.width):
            left_value = self.values[root + split.left, output] if has_left else 0
            right_value = self.values[root + split.right, output] if has_right else 0
            if left_value == 0 and right_value == 0:
                continue
            for at in range(self.shape.n_points * TABLE):
                from_left, from_right = left_value * left.ratios[at], right_value * right.ratios[at]
                both.ratios[at] = from_left + from_right
                both.changes[at] = from_left * left.changes[at] + from_right * right.changes[at]
            self.add_edge(output, level.products, both.changes, both.ratios)

    cdef void add_subtree(self, const StepState* below) noexcept nogil:
        """Count the child of the last split that the walk has just left."""
        cdef Py_ssize_t output, side = self.path.steps[self.path.depth].side
        cdef const double* changes = self.levels[self.path.depth].edges[side].changes
        for output in range(self.block.width):
            if below.has_sum[output]:
                self.add_edge(output, below.sums + output * self.sums_size, changes, NULL)

    cdef inline void add_edge(
        self, Py_ssize_t output, const double* source, const double* changes, const double* ratios
    ) noexcept nogil:
        """Credit the last split's feature for one output, and add to the split's sums."""
        cdef StepState* level = &self.levels[self.path.depth]
        cdef int32_t column = self.block.column_of[self.path.steps[self.path.depth].split.feature]
        integrate_strips(
            self.shape, source, changes, level.sides, sums_of(&self.block, column, output), ratios,
            level.sums + output * self.sums_size, not level.has_sum[output],
        )
        level.has_sum[output] = True
        if self.with_pairs:
            multiply_strips(self.shape, source, changes, level.sides, self.shares)
            self.add_pairs(column, output)

    cdef void add_pairs(self, int32_t column, Py_ssize_t output) noexcept nogil:
        """Integrate the shares, times the credit of each other feature on the path so far."""
        cdef const PathStep* step
        cdef const StepState* level
        cdef Py_ssize_t depth, term
        for depth in range(1, self.path.depth):
            step, level = &self.path.steps[depth], &self.levels[depth]
            if self.path.last_step[step.split.feature] == depth:
                term = pair_term(&self.block, column, self.block.column_of[step.split.feature])
                integrate_strips(
                    self.shape, self.shares, level.edges[step.side].credits, level.sides,
                    sums_of(&self.block, term, output), NULL, NULL, False,
                )

    cdef void unload_pairs(self, double[:, :, :, :] out) noexcept nogil:
        """Move half of each interaction out of either feature's own value."""
        cdef const RowBlock* block = &self.block
        cdef Py_ssize_t row, later, earlier, output, at, i, j
        cdef double* total
        cdef double half
        for row in range(block.n_rows):
            at = block.first_row + row
            for later in range(block.n_columns):
                for earlier in range(later):
                    i, j = block.features[later], block.features[earlier]
                    for output in range(block.width):
                        total = sums_of(block, pair_term(block, later, earlier), output) + row
                        half = total[0] / 2
                        if half != 0:
                            total[0] = 0
                            out[at, i, j, output] += half
                            out[at, j, i, output] += half
                            out[at, i, i, output] -= half
                            out[at, j, j, output] -= half
