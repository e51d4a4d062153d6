"""Grow one tree, with exact splits, for every criterion and kind of input.

A node goes through these stages, each in the .pxd file of that name:

    sample      describe it from its `classes` or `numbers`, and put those on an exact `grid`
    draw        pick its features, in scikit-learn's order; `probe` finds the constant ones
    split       choose a search, then part the rows
      bins   screen the candidates of a large node
      pairs     screen those of a small one
      sparse    find a sparse column's entries
      cuts      draw random thresholds, and screen them
      absolute  follow the medians, for absolute error
    exact       judge the candidates that are left

The screens share `screen`, which rounds the rows, and `sweep`, which has the ceilings.
They only save time: with or without them, the tree is the same to the bit.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY
from libc.stdint cimport INT32_MAX, int8_t, int32_t, uint32_t
from libc.string cimport memcpy, memset

from cyboost._kernels.common.arena cimport address_of, new_doubles
from cyboost._kernels.common.interrupt cimport check_interrupt, new_interrupt_check
from cyboost._kernels.common.matrix cimport Matrix, cell, view_matrix
from cyboost._kernels.common.node cimport NO_CHILD, NO_FEATURE, Node
from cyboost._kernels.common.simd cimport bit_length
from cyboost._kernels.common.spin_pool cimport as_pool
from cyboost._kernels.data.argsort_column cimport midpoint
from cyboost._kernels.data.packed_ranks cimport BIAS, BYTE, FIELD_ROWS, MASK, SHIFT, Keys
from cyboost._kernels.gain.criterion cimport ABSOLUTE_ERROR, ENTROPY, GINI, POISSON, SQUARED_ERROR
from cyboost._kernels.random.feature_sampler cimport reset_sampler, start_node_draw
from cyboost._kernels.tree.engine cimport Bag, Engine, Sample, Split
from cyboost._kernels.tree.frontier cimport OpenNode, pop_best, sift_up
from cyboost._kernels.tree.scratch cimport allocate_scratch
from cyboost._kernels.tree.search.absolute_error cimport describe_medians
from cyboost._kernels.tree.splitter cimport find_split, part_rows
from cyboost._kernels.tree.stats.node_samples cimport describe_sums

import numpy as np

CRITERIA = {
    "gini": GINI,
    "entropy": ENTROPY,
    "log_loss": ENTROPY,
    "squared_error": SQUARED_ERROR,
    "poisson": POISSON,
    "absolute_error": ABSOLUTE_ERROR,
}

cdef double WHOLE_LIMIT = 2.0**53
cdef enum:
    BATCH = 256
    MOST_COUNTED = 1 << 30
    MOST_SCREENED_FEATURES = 1 << 24  # a candidate's turn must fit 31 bits


cdef double whole_sum(const double* values, Py_ssize_t n) noexcept nogil:
    """The sum of values that are not negative, or infinity unless all are whole numbers."""
    cdef double parts[BATCH]
    cdef double total = 0, value, rounded
    cdef Py_ssize_t i, start = 0
    memset(parts, 0, sizeof(parts))
    while start < n:
        for i in range(min(n - start, <Py_ssize_t>BATCH)):
            value = values[start + i]
            rounded = (value + WHOLE_LIMIT / 2) - WHOLE_LIMIT / 2
            parts[i] += value if value == rounded else INFINITY
        start += BATCH
    for i in range(min(n, <Py_ssize_t>BATCH)):
        total += parts[i]
    return total


cdef class TreeGrower:
    """Scratch memory for growing trees one after another. One thread uses it at a time."""

    cdef Engine e
    cdef list arena
    cdef object node_dtype, node_array, value_array, task_array
    cdef Node* nodes
    cdef double* values
    cdef double* spare_value
    cdef double* class_weights  # of the left child of the weighed node
    cdef OpenNode* tasks
    cdef Py_ssize_t n_nodes, capacity, task_capacity, width, weighed_node
    cdef bint whole_y
    cdef double largest_squares  # no row's sum of y ** 2 exceeds it

    def __init__(
        self,
        X,
        keys,
        const int32_t[::1] columns not None,
        y,
        const int32_t[::1] y_ranks not None,
        Py_ssize_t n_classes,
        rules,
        const int8_t[::1] monotonic not None,
        node_dtype,
        checkpoint,
        bint screened,
        pool_state,
    ):
        # Arrays that the fit has no use for are empty. n_classes is 0 for a regression.
        cdef Engine* e = &self.e
        cdef const double[:, ::1] numbers
        cdef const int32_t[:, ::1] labels
        self.arena = [X, keys, columns, y, y_ranks, monotonic, checkpoint, pool_state]
        self.node_dtype = node_dtype
        self.task_array = np.empty(0, np.uint8)
        e.interrupt, e.pool = new_interrupt_check(checkpoint), as_pool(pool_state)
        e.data.X = view_matrix(X)
        e.data.y_ranks = &y_ranks[0] if y_ranks.shape[0] else NULL
        e.data.n_outputs, e.data.n_classes = y.shape[1], max(n_classes, 1)
        self.width = e.data.n_outputs * e.data.n_classes
        if n_classes:
            labels = y
            e.data.labels = &labels[0, 0]
        else:
            numbers = y
            e.data.y = &numbers[0, 0]
            self.whole_y = np.array_equal(y, np.rint(y))
            self.largest_squares = y.shape[1] * min(max(y.max(), -y.min()), WHOLE_LIMIT) ** 2
        self.read_rules(rules, screened)
        if columns.shape[0] and e.rules.random_cuts:
            e.data.incomplete = &columns[0]
        elif columns.shape[0]:
            self.read_keys(<const int32_t*>address_of(keys), columns)
        e.rules.monotonic = &monotonic[0] if monotonic.shape[0] else NULL
        self.reserve(min(2 * e.data.X.n_rows, <Py_ssize_t>BATCH))
        self.spare_value = new_doubles(self.arena, self.width)
        self.class_weights = new_doubles(self.arena, self.width)
        allocate_scratch(e, self.arena)

    cdef void read_keys(self, const int32_t* keys, const int32_t[::1] columns) noexcept:
        cdef Keys* dense = &self.e.data.keys
        cdef Py_ssize_t feature, step = columns.shape[0] // FIELD_ROWS
        if self.e.data.X.starts != NULL:
            self.e.data.entry_keys, self.e.data.zero_keys = keys, &columns[0]
            return
        dense.bytes, dense.shifts = &columns[BYTE * step], &columns[SHIFT * step]
        dense.masks, dense.biases = &columns[MASK * step], &columns[BIAS * step]
        dense.packed, dense.row_size = keys, dense.bytes[step - 1] // 4 + 1
        for feature in range(step):  # fields that all start at a word straddle none
            dense.tight |= dense.bytes[feature] % 4 != 0

    cdef void read_rules(self, rules, bint screened) except *:
        cdef Engine* e = &self.e
        e.rules.criterion = CRITERIA[rules.criterion]
        e.rules.random_cuts = rules.splitter == "random"
        e.rules.max_depth = min(rules.max_depth or INT32_MAX, INT32_MAX)
        e.rules.max_leaf_nodes = min(rules.max_leaf_nodes or 0, INT32_MAX)
        e.rules.min_samples_leaf = rules.min_samples_leaf
        e.rules.min_samples_split = max(rules.min_samples_split, 2 * rules.min_samples_leaf)
        e.rules.min_weight_fraction_leaf = rules.min_weight_fraction_leaf
        e.rules.min_impurity_decrease = rules.min_impurity_decrease
        e.draw.n_features = e.data.X.n_features
        e.draw.max_features = min(rules.max_features, e.data.X.n_features)
        e.rules.exhaustive = not screened
        e.rules.screened = (
            screened
            and e.data.X.starts == NULL
            and not (e.rules.random_cuts and e.data.X.is_double)
            and e.rules.criterion != ABSOLUTE_ERROR
            and e.draw.max_features < MOST_SCREENED_FEATURES
        )

    def grow(self, const double[::1] weights not None, uint32_t seed, bint repeats, bint keep):
        """Return the nodes and values of a tree on the rows of positive weight.

        Unless they are to `keep`, the next tree overwrites them.
        """
        cdef OpenNode root
        self.n_nodes = 0
        with nogil:
            memset(&root, 0, sizeof(OpenNode))
            root.stop = self.fill_bag(&weights[0], repeats)
            root.parent, root.lower, root.upper = NO_CHILD, -INFINITY, INFINITY
            reset_sampler(&self.e.draw, seed)
            if self.e.rules.max_leaf_nodes:
                self.grow_best_first(root)
            else:
                self.grow_depth_first(root)
            if not self.e.rules.random_cuts:
                self.place_thresholds()
        self.e.screen.bench.work.nodes += self.n_nodes
        if keep:
            return self.copy_nodes(self.n_nodes)
        return self.node_array[:self.n_nodes], self.value_array[:self.n_nodes]

    def work_done(self):
        """Return the WorkCounters, summed over all trees so far."""
        cdef dict total = self.e.screen.bench.work
        for i in range(0 if self.e.helpers == NULL else self.e.pool.n_threads - 1):
            for name, count in (<dict>self.e.helpers[i].screen.bench.work).items():
                total[name] += count
        return total

    cdef tuple copy_nodes(self, Py_ssize_t capacity):
        nodes = np.empty(capacity, self.node_dtype)
        values = np.empty((capacity, self.e.data.n_outputs, self.e.data.n_classes))
        if self.n_nodes:
            memcpy(address_of(nodes), self.nodes, self.n_nodes * sizeof(Node))
            memcpy(address_of(values), self.values, self.n_nodes * self.width * sizeof(double))
        return nodes, values

    cdef void reserve(self, Py_ssize_t capacity) except *:
        self.node_array, self.value_array = self.copy_nodes(capacity)
        self.nodes = <Node*>address_of(self.node_array)
        self.values, self.capacity = <double*>address_of(self.value_array), capacity

    cdef inline int reserve_tasks(self, Py_ssize_t n) except -1 nogil:
        if n > self.task_capacity:
            with gil:
                self.task_array = np.resize(self.task_array, 2 * n * sizeof(OpenNode))
                self.tasks, self.task_capacity = <OpenNode*>address_of(self.task_array), 2 * n
        return 0

    cdef Py_ssize_t fill_bag(self, const double* weights, bint repeats) noexcept nogil:
        cdef Bag* bag = &self.e.bag
        cdef const double* y = self.e.data.y
        cdef int32_t* rows = bag.rows
        cdef Py_ssize_t row, k, n = 0
        cdef Py_ssize_t n_rows = self.e.data.X.n_rows, n_outputs = self.e.data.n_outputs
        cdef double total, squares = 0
        for row in range(n_rows):
            rows[n] = row
            n += weights[row] > 0
        total = whole_sum(weights, n_rows)
        bag.weights, bag.repeats = weights, repeats
        bag.whole_weights = total < WHOLE_LIMIT
        bag.whole_sums = bag.whole_weights and (y == NULL or self.whole_y)
        if y != NULL and bag.whole_sums and total * self.largest_squares >= WHOLE_LIMIT:
            for row in range(n_rows):
                for k in range(row * n_outputs, (row + 1) * n_outputs):
                    squares += weights[row] * y[k] * y[k]
            bag.whole_sums = squares < WHOLE_LIMIT
        bag.counted = (
            y == NULL
            and n_outputs == 1
            and self.e.rules.monotonic == NULL  # which would clip the shares
            and total < MOST_COUNTED
            and self.tag_rows()
        )
        return n

    cdef bint tag_rows(self) noexcept nogil:
        """Say if every weight fits its tag."""
        cdef const double* weights = self.e.bag.weights
        cdef const int32_t* labels = self.e.data.labels
        cdef int32_t* tags = self.e.bag.tags
        cdef int bits = bit_length(self.e.data.n_classes - 1)
        cdef uint32_t count, any_count = 0
        cdef Py_ssize_t row
        for row in range(self.e.data.X.n_rows):
            count = <int32_t>weights[row]
            tags[row] = count << bits | labels[row]
            any_count |= count
        self.e.bag.class_bits = bits
        return bit_length(any_count) + bits < 32

    cdef int grow_depth_first(self, OpenNode task) except -1 nogil:
        cdef Py_ssize_t n_waiting = 0
        while True:
            self.visit(&task)
            if task.split.feature >= 0:
                self.commit(&task)
                self.reserve_tasks(n_waiting + 1)
                self.tasks[n_waiting] = self.child(&task, False)
                n_waiting += 1
                task = self.child(&task, True)
            elif n_waiting:
                n_waiting -= 1
                task = self.tasks[n_waiting]
            else:
                return 0

    cdef int grow_best_first(self, OpenNode task) except -1 nogil:
        cdef Py_ssize_t n_waiting = 1, n_leaves = 1, side
        cdef OpenNode child
        self.visit(&task)
        self.reserve_tasks(1)
        self.tasks[0] = task
        while n_waiting and n_leaves < self.e.rules.max_leaf_nodes:
            task = pop_best(self.tasks, n_waiting)
            n_waiting -= 1
            if task.split.feature < 0:
                continue
            self.commit(&task)
            self.reserve_tasks(n_waiting + 2)
            n_leaves += 1
            task.n_constant = 0  # the order of the features holds only along one path
            for side in range(2):
                child = self.child(&task, side == 0)
                self.visit(&child)
                sift_up(self.tasks, n_waiting, child)
                n_waiting += 1
        return 0

    cdef inline bint describe(
        self, Py_ssize_t start, Py_ssize_t stop, Node* node, double* value, const double* known
    ) noexcept nogil:
        """Fill in a node from its rows, and say if it is pure."""
        cdef Engine* e = &self.e
        e.sample.rows, e.sample.size = e.bag.rows + start, stop - start
        if describe_sums(e, node, value, known):
            return True
        if e.rules.criterion == ABSOLUTE_ERROR:
            describe_medians(e, node, value)
        return e.bag.whole_sums and node.impurity <= DBL_EPSILON

    cdef int visit(self, OpenNode* task) except -1 nogil:
        """Add the task's node as a leaf, and find the split, if any, that it could take."""
        cdef Engine* e = &self.e
        cdef Node* node = self.add_leaf(task)
        cdef double* value = self.values + task.node * self.width
        cdef const double* known = self.work_out_weights(task)
        cdef bint pure = self.describe(task.start, task.stop, node, value, known)
        check_interrupt(&e.interrupt, 4 * (task.stop - task.start) + self.width)
        if task.parent == NO_CHILD:
            e.bag.weight = node.weight
        if e.rules.monotonic != NULL:
            value[0] = min(max(value[0], task.lower), task.upper)
            if e.data.n_classes == 2:
                value[1] = 1 - value[0]
        task.split.feature, task.improvement = -1, 0
        if (
            pure
            or task.depth >= e.rules.max_depth
            or node.n_samples < e.rules.min_samples_split
            or node.weight < 2 * e.rules.min_weight_fraction_leaf * e.bag.weight
        ):
            return 0
        e.sample.lower, e.sample.upper = task.lower, task.upper
        start_node_draw(&e.draw, task.n_constant)
        find_split(e)
        task.n_constant = e.draw.n_constant
        if e.search.best.feature >= 0:
            task.split = e.search.best
            if e.bag.counted:
                self.note_left_weights(task.node)
            task.middle = task.start + part_rows(e, e.bag.rows + task.start, &task.split)
            if not self.improves_enough(task, node):
                task.split.feature, task.improvement = -1, 0
        return 0

    cdef inline void note_left_weights(self, Py_ssize_t node) noexcept nogil:
        cdef const Sample* s = &self.e.sample
        cdef Py_ssize_t k
        for k in range(self.width):
            self.class_weights[k] = 0
        for k in range(s.channels.size):
            self.class_weights[s.channel_classes[k]] = s.total.sums[k] - self.e.search.best_right[k]
        self.weighed_node = node

    cdef inline const double* work_out_weights(self, const OpenNode* task) noexcept nogil:
        """A node's class weights, from the split just found or from its sibling; or else NULL."""
        if not self.e.bag.counted or task.parent == NO_CHILD:
            return NULL
        if task.is_left:
            return self.class_weights if self.weighed_node == task.parent else NULL
        cdef Py_ssize_t k, left = self.nodes[task.parent].left
        cdef const double* all_shares = self.values + task.parent * self.width
        cdef const double* left_shares = self.values + left * self.width
        cdef double weight = self.nodes[task.parent].weight, left_weight = self.nodes[left].weight
        cdef double* weights = self.class_weights
        for k in range(self.width):
            weights[k] = <int32_t>(all_shares[k] * weight - left_shares[k] * left_weight + 0.5)
        self.weighed_node = NO_CHILD
        return weights

    cdef inline Node* add_leaf(self, OpenNode* task) except NULL nogil:
        cdef Node* node
        if self.n_nodes == self.capacity:
            with gil:
                self.reserve(min(8 * self.capacity, 2 * self.e.data.X.n_rows))
        task.node = self.n_nodes
        self.n_nodes += 1
        if task.parent != NO_CHILD and task.is_left:
            self.nodes[task.parent].left = task.node
        elif task.parent != NO_CHILD:
            self.nodes[task.parent].right = task.node
        node = self.nodes + task.node
        node.left = node.right = NO_CHILD
        node.feature, node.threshold, node.missing_left = NO_FEATURE, NO_FEATURE, False
        return node

    cdef inline bint improves_enough(self, OpenNode* task, const Node* node) noexcept nogil:
        """Apply min_impurity_decrease. At zero, rounding can still fail a split without gain."""
        cdef Engine* e = &self.e
        cdef double least = e.rules.min_impurity_decrease
        cdef Node left, right
        if least == 0 and not e.rules.max_leaf_nodes:
            if not e.bag.whole_sums or (
                e.rules.criterion != ABSOLUTE_ERROR and e.search.bar > 1e3 * e.search.noise
            ):
                return True
        self.describe(task.start, task.middle, &left, self.spare_value, NULL)
        self.describe(task.middle, task.stop, &right, self.spare_value, NULL)
        task.improvement = (node.weight / e.bag.weight) * (
            node.impurity
            - right.weight / node.weight * right.impurity
            - left.weight / node.weight * left.impurity
        )
        if e.bag.whole_sums:
            return not task.improvement + DBL_EPSILON < least
        return least == 0 or not task.improvement < least

    cdef inline void commit(self, const OpenNode* task) noexcept nogil:
        cdef Node* node = self.nodes + task.node
        node.feature, node.missing_left = task.split.feature, task.split.missing_left
        if self.e.rules.random_cuts:
            node.threshold = task.split.threshold
        else:  # the two rows, until `place_thresholds`
            memcpy(&node.threshold, &task.split.below, 2 * sizeof(int32_t))

    cdef void place_thresholds(self) noexcept nogil:
        """Done for the whole tree at once, so that the reads from all over X overlap."""
        cdef const Matrix* X = &self.e.data.X
        cdef int32_t splits[BATCH]
        cdef int32_t rows[2]
        cdef double below[BATCH]
        cdef double above[BATCH]
        cdef Py_ssize_t i, n, start = 0
        cdef Node* node
        while start < self.n_nodes:
            n = 0
            for i in range(start, min(start + BATCH, self.n_nodes)):
                splits[n] = i
                n += self.nodes[i].left != NO_CHILD
            for i in range(n):
                node = self.nodes + splits[i]
                memcpy(rows, &node.threshold, sizeof(rows))
                below[i] = cell(X, rows[0], node.feature)
                above[i] = cell(X, rows[1], node.feature) if rows[1] >= 0 else INFINITY
            for i in range(n):
                self.nodes[splits[i]].threshold = (
                    midpoint(below[i], above[i]) if above[i] < INFINITY else INFINITY
                )
            start += BATCH

    cdef inline OpenNode child(self, const OpenNode* parent, bint is_left) noexcept nogil:
        cdef const Split* split = &parent.split
        cdef const int8_t* monotonic = self.e.rules.monotonic
        cdef int sign = 0 if monotonic == NULL else monotonic[split.feature]
        cdef OpenNode task = parent[0]
        task.start = parent.start if is_left else parent.middle
        task.stop = parent.middle if is_left else parent.stop
        task.depth, task.parent, task.is_left = parent.depth + 1, parent.node, is_left
        if sign and (sign > 0) == is_left:
            task.upper = split.left_value / 2 + split.right_value / 2
        elif sign:
            task.lower = split.left_value / 2 + split.right_value / 2
        return task
