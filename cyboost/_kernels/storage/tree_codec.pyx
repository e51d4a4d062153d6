"""Turns trees into the columns that are stored, and checks every index on the way back.

Most of a split follows from its children: its rows and weight are their sums, its value is their
mean, and its impurity is given by the law of total variance. Their places are nearly as easy to
guess. Each such number is stored as a correction to its guess, counted in representable floats,
so it comes back bit for bit whether the guess is exact, rounded or plain wrong.

The guesses are part of the file format: not one operation in them may change.
"""

import numpy as np

from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memset

from cyboost._kernels.common.node cimport BY_HASH, BY_VALUE, NO_CHILD, Node, new_leaf

cdef enum:
    # A threshold is cut after the bits that a float32 has. Of the 29 that follow, a midpoint of two
    # float32 seldom uses more than 8, so its tail is stored with those rotated to the low end.
    TAIL_BITS = 29
    TAIL_MASK = (1 << 29) - 1
    USUAL_TAIL_BITS = 8


cdef class Columns:
    """The stored columns of some whole trees, at full width. _model.packed_trees lists them."""

    cdef int64_t[::1] test, table, leaf_count, left, right, count, weight, impurity, value, tail
    cdef double[::1] leaf_weight, leaf_impurity, leaf_value, threshold

    def __init__(self, dict columns):
        self.test, self.table = columns["test"], columns["table"]
        self.threshold, self.tail = columns["threshold"], columns["threshold_tail"]
        self.leaf_count, self.count = columns["leaf_count"], columns["count"]
        self.leaf_weight, self.weight = columns["leaf_weight"], columns["weight"]
        self.leaf_impurity, self.impurity = columns["leaf_impurity"], columns["impurity"]
        self.leaf_value, self.value = columns["leaf_value"], columns["value"]
        self.left, self.right = columns["left"], columns["right"]


cdef struct Children:  # of a split, with their fractions of its weight
    const Node* left
    const Node* right
    const double* left_values
    const double* right_values
    double left_fraction
    double right_fraction


cdef inline Children children_of(
    const Node* tree, const double* values, Py_ssize_t width, const Node* split
) noexcept nogil:
    cdef const Node* left = tree + split.left
    cdef const Node* right = tree + split.right
    cdef double inverse = 1 / (left.weight + right.weight)
    return Children(
        left,
        right,
        values + split.left * width,
        values + split.right * width,
        left.weight * inverse,
        right.weight * inverse,
    )


cdef inline double guess_value(const Children* b, Py_ssize_t k) noexcept nogil:
    return b.left_fraction * b.left_values[k] + b.right_fraction * b.right_values[k]


cdef inline double guess_impurity(
    const Children* b, Py_ssize_t width, int n_outputs
) noexcept nogil:
    """The split's impurity by the law of total variance, which holds for squared error and Gini."""
    cdef double gap, spread = 0
    cdef Py_ssize_t k
    for k in range(width):
        gap = b.left_values[k] - b.right_values[k]
        spread += gap * gap
    return (
        b.left_fraction * b.left.impurity
        + b.right_fraction * b.right.impurity
        + b.left_fraction * b.right_fraction * spread / n_outputs
    )


cdef inline int64_t guess_right(int64_t parent, int64_t left, const int32_t* sizes) noexcept nogil:
    """The right child: after the left one's subtree if growth was depth first, else next to it."""
    return left + (sizes[left] if left == parent + 1 else 1)


cdef inline uint64_t to_bits(double value) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, &value, sizeof(bits))
    return bits


cdef inline double from_bits(uint64_t bits) noexcept nogil:
    cdef double value
    memcpy(&value, &bits, sizeof(bits))
    return value


cdef inline uint64_t guess_to_bits(double guess) noexcept nogil:
    """The bits of a guess, or 0 for NaN, whose bits differ between processors."""
    return to_bits(guess) if guess == guess else 0


cdef inline int64_t correction(double actual, double guess) noexcept nogil:
    """The number of representable floats from the guess to the actual value."""
    return <int64_t>(to_bits(actual) - guess_to_bits(guess))


cdef inline double corrected(double guess, int64_t steps) noexcept nogil:
    return from_bits(guess_to_bits(guess) + <uint64_t>steps)


cdef inline uint64_t rotate_tail(uint64_t bits, int places) noexcept nogil:
    bits &= TAIL_MASK
    return (bits << places | bits >> (TAIL_BITS - places)) & TAIL_MASK


cdef struct Tree:  # one among several, and where its entries start in each kind of column
    Node* nodes
    double* values
    Py_ssize_t size
    Py_ssize_t first_node
    Py_ssize_t first_leaf
    Py_ssize_t first_split
    # Scratch. Leaves and splits are listed apart, since their turns cannot be predicted.
    int32_t* leaves
    int32_t* splits
    int32_t* sizes  # by node, of its subtree


cdef inline Tree tree_at(
    Py_ssize_t index,
    const int64_t* offsets,
    const Node* nodes,
    const double* values,
    Py_ssize_t width,
    int32_t* scratch,
) noexcept nogil:
    """The scratch holds three numbers for each node."""
    cdef Py_ssize_t root = offsets[index], size = offsets[index + 1] - root
    return Tree(
        <Node*>nodes + root,
        <double*>values + root * width,
        size,
        root,
        (root + index) // 2,
        (root - index) // 2,
        scratch,
        scratch + size,
        scratch + 2 * size,
    )


def pack(
    const Node[::1] nodes not None,
    const double[:, :, ::1] values not None,
    const int64_t[::1] offsets not None,
    Columns out not None,
):
    """Fill the columns from the trees."""
    cdef Py_ssize_t width = values.shape[1] * values.shape[2], index
    cdef int32_t[::1] scratch = np.empty(3 * np.diff(offsets).max(), np.int32)
    cdef Tree tree
    with nogil:
        for index in range(offsets.shape[0] - 1):
            tree = tree_at(index, &offsets[0], &nodes[0], &values[0, 0, 0], width, &scratch[0])
            if width == 1:  # the compiler then drops the loops over values
                pack_tree(tree, 1, 1, out)
            else:
                pack_tree(tree, width, values.shape[1], out)


cdef inline int pack_tree(Tree tree, Py_ssize_t width, int n_outputs, Columns out) except -1 nogil:
    cdef Py_ssize_t i, at, k, leaf, split, n_splits = 0
    cdef const Node* node
    cdef bint is_split
    cdef Children b
    for at in range(tree.size):
        node = tree.nodes + at
        is_split = node.left != NO_CHILD
        out.test[tree.first_node + at] = is_split * (
            1 + 2 * <int64_t>node.feature + (node.missing_left != 0)
        )
        tree.splits[n_splits] = tree.leaves[at - n_splits] = at
        n_splits += is_split
    for i in range(tree.size - n_splits):
        at, leaf = tree.leaves[i], tree.first_leaf + i
        node, tree.sizes[at] = tree.nodes + at, 1
        out.leaf_count[leaf], out.leaf_weight[leaf] = node.n_samples, node.weight
        out.leaf_impurity[leaf] = node.impurity
        for k in range(width):
            out.leaf_value[leaf * width + k] = tree.values[at * width + k]
    for i in reversed(range(n_splits)):
        at, split = tree.splits[i], tree.first_split + i
        node = tree.nodes + at
        tree.sizes[at] = 1 + tree.sizes[node.left] + tree.sizes[node.right]
        out.table[split] = node.table
        out.threshold[split] = from_bits(to_bits(node.threshold) >> TAIL_BITS << TAIL_BITS)
        out.tail[split] = rotate_tail(to_bits(node.threshold), USUAL_TAIL_BITS)
        out.left[split] = node.left - (at + 1)
        out.right[split] = node.right - guess_right(at, node.left, tree.sizes)
        b = children_of(tree.nodes, tree.values, width, node)
        out.count[split] = node.n_samples - (<int64_t>b.left.n_samples + b.right.n_samples)
        out.weight[split] = correction(node.weight, b.left.weight + b.right.weight)
        out.impurity[split] = correction(node.impurity, guess_impurity(&b, width, n_outputs))
        for k in range(width):
            out.value[split * width + k] = correction(
                tree.values[at * width + k], guess_value(&b, k)
            )
    return 0


def unpack(
    Columns stored not None,
    const int64_t[::1] offsets not None,
    int64_t n_features,
    int32_t n_tables,
    bint statistics,
    Node[::1] nodes not None,
    double[:, :, ::1] values not None,
):
    """Fill nodes and values from columns of the right lengths, or raise ValueError.

    What comes out is a tree in which every node but the root has one parent, which precedes it.
    Without `statistics`, all weights and impurities and the splits' values are 0, and their
    columns are not read.
    """
    cdef Py_ssize_t width = values.shape[1] * values.shape[2], index
    cdef int32_t[::1] scratch = np.empty(3 * np.diff(offsets).max(), np.int32)
    cdef Tree tree
    with nogil:
        for index in range(offsets.shape[0] - 1):
            tree = tree_at(index, &offsets[0], &nodes[0], &values[0, 0, 0], width, &scratch[0])
            link_nodes(stored, n_features, n_tables, tree)
            if width == 1:
                fill_values(stored, 1, 1, statistics, tree)
            else:
                fill_values(stored, width, values.shape[1], statistics, tree)


cdef inline int link_nodes(
    Columns stored, int64_t n_features, int32_t n_tables, Tree tree
) except -1 nogil:
    """List the leaves and splits, and fill in all of them that is not a float statistic."""
    cdef Py_ssize_t i, at, split, n_splits = 0
    cdef Node* node
    for at in range(tree.size):
        tree.splits[n_splits] = tree.leaves[at - n_splits] = at
        n_splits += stored.test[tree.first_node + at] != 0
    require(n_splits >= tree.size // 2, "more leaves than its size allows")
    require(n_splits <= tree.size // 2, "more splits than its size allows")
    for i in range(n_splits + 1):
        at = tree.leaves[i]
        tree.nodes[at] = new_leaf(add_count(0, stored.leaf_count[tree.first_leaf + i]))
        tree.sizes[at] = 1
    for i in reversed(range(n_splits)):
        at, split = tree.splits[i], tree.first_split + i
        node = tree.nodes + at
        unpack_test(stored, tree.first_node + at, split, n_features, n_tables, node)
        node.left = find_child(at + 1, stored.left[split], at, tree.size)
        node.right = find_child(
            guess_right(at, node.left, tree.sizes), stored.right[split], at, tree.size
        )
        tree.sizes[at] = 1 + claim(tree.sizes + node.left)
        tree.sizes[at] += claim(tree.sizes + node.right)
        node.n_samples = add_count(
            <int64_t>tree.nodes[node.left].n_samples + tree.nodes[node.right].n_samples,
            stored.count[split],
        )
        node.weight = node.impurity = 0
    return require(tree.sizes[0] == tree.size, "a node without a parent")


cdef inline int fill_values(
    Columns stored, Py_ssize_t width, int n_outputs, bint statistics, Tree tree
) except -1 nogil:
    cdef Py_ssize_t i, at, k, leaf, split
    cdef Node* node
    cdef Children b
    if not statistics:
        memset(tree.values, 0, tree.size * width * sizeof(double))
    for i in range(tree.size // 2 + 1):
        at, leaf = tree.leaves[i], tree.first_leaf + i
        for k in range(width):
            tree.values[at * width + k] = stored.leaf_value[leaf * width + k]
        if statistics:
            tree.nodes[at].weight = stored.leaf_weight[leaf]
            tree.nodes[at].impurity = stored.leaf_impurity[leaf]
    for i in reversed(range(tree.size // 2 if statistics else 0)):
        at, split = tree.splits[i], tree.first_split + i
        node = tree.nodes + at
        b = children_of(tree.nodes, tree.values, width, node)
        node.weight = corrected(b.left.weight + b.right.weight, stored.weight[split])
        node.impurity = corrected(guess_impurity(&b, width, n_outputs), stored.impurity[split])
        for k in range(width):
            tree.values[at * width + k] = corrected(
                guess_value(&b, k), stored.value[split * width + k]
            )
    return 0


cdef inline int unpack_test(
    Columns stored,
    Py_ssize_t at,
    Py_ssize_t split,
    int64_t n_features,
    int32_t n_tables,
    Node* node,
) except -1 nogil:
    """Fill in what a split asks of a row."""
    cdef int64_t test = stored.test[at]
    require(0 < test <= 2 * n_features, "a split on a feature that does not exist")
    node.feature, node.missing_left = (test - 1) >> 1, (test - 1) & 1
    node.threshold = from_bits(
        to_bits(stored.threshold[split])
        | rotate_tail(stored.tail[split], TAIL_BITS - USUAL_TAIL_BITS)
    )
    require(node.threshold == node.threshold, "a threshold that is NaN")
    require(BY_HASH <= stored.table[split] <= n_tables, "a table that does not exist")
    node.table = stored.table[split]
    cdef double limit = 2.0**32 if node.table == BY_HASH else 2.0**53
    return require(node.table >= BY_VALUE or 0 <= node.threshold < limit, "an impossible set")


cdef inline int32_t find_child(
    int64_t guess, int64_t shift, int64_t parent, int64_t size
) except -1 nogil:
    require(parent - guess < shift < size - guess, "a child that is not among its later nodes")
    return guess + shift


cdef inline int32_t claim(int32_t* size) except -1 nogil:
    """The size of a child's subtree, which only one parent may take."""
    cdef int32_t taken = size[0]
    require(taken > 0, "a node with two parents")
    size[0] = 0
    return taken


cdef inline int32_t add_count(int64_t known, int64_t more) except -1 nogil:
    require(-known <= more <= INT32_MAX - known, "an impossible number of rows")
    return known + more


cdef inline int require(bint holds, const char* fault) except -1 nogil:
    if not holds:
        refuse(fault)
    return 0


cdef int refuse(const char* fault) except -1 with gil:
    raise ValueError(f"a tree has {fault.decode('ascii')}")
