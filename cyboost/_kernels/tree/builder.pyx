"""Grow trees with exact splits, depth first or best first.

The builder owns the stages, and takes each node through them:

    stats/describe   its weight, value and impurity, from its rows
    splitter/        its best split: features are drawn, bounded (bounds/) and searched (search/)
    partition        its rows, divided between its children
    thresholds       the value between those, a little later

Each stage has a struct that only it writes, and reads the others through const pointers.
docs/algorithm.md explains why the bounds cannot change a tree.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY
from libc.stdint cimport int8_t, int32_t, int64_t, uint32_t
from libc.string cimport memcpy, memset

from cyboost._kernels.common.arena cimport address_of, new_doubles
from cyboost._kernels.common.checks cimport DEBUG, static_assert
from cyboost._kernels.common.interrupt cimport InterruptCheck, check_interrupt, new_interrupt_check
from cyboost._kernels.common.node cimport BY_SET, NO_CHILD, Node, new_leaf
from cyboost._kernels.common.simd cimport LANES
from cyboost._kernels.common.spin_pool cimport SpinPool, as_pool
from cyboost._kernels.data.ranked_matrix cimport RankedMatrix, optional_ints, view_ranked_matrix
from cyboost._kernels.gain.criterion cimport ABSOLUTE_ERROR
from cyboost._kernels.gain.split_rules cimport default_missing_left
from cyboost._kernels.random.feature_sampler cimport LARGEST_DRAW, next_random
from cyboost._kernels.tree.bag cimport (
    Bag,
    Target,
    allocate_bag,
    are_integers,
    check_rows,
    fill_bag,
    integer_limit,
)
from cyboost._kernels.tree.bounds.kept_histograms cimport release_histogram
from cyboost._kernels.tree.bounds.lasting_bins cimport LastingBins, Siblings, divide_histogram
from cyboost._kernels.tree.bounds.subtree cimport Members
from cyboost._kernels.tree.counters cimport WorkCounters
from cyboost._kernels.tree.frontier cimport OpenNode, pop_best, sift_up, size_of
from cyboost._kernels.tree.nominal cimport is_nominal, view_nominal_columns
from cyboost._kernels.tree.partition cimport (
    LeafList,
    Partition,
    allocate_partition,
    partition_rows,
    select_rows,
    write_leaves,
)
from cyboost._kernels.tree.rules cimport Rules, read_rules
from cyboost._kernels.tree.search.best_split cimport BestSplit
from cyboost._kernels.tree.search.level_sets cimport set_threshold
from cyboost._kernels.tree.slices cimport for_slices
from cyboost._kernels.tree.split cimport NO_SPLIT, Split
from cyboost._kernels.tree.splitter.dispatch cimport (
    divide_members,
    find_split,
    ranks_for_split,
    start_splitting,
)
from cyboost._kernels.tree.splitter.stages cimport Splitter, allocate_splitter
from cyboost._kernels.tree.stats.describe cimport describe_node
from cyboost._kernels.tree.stats.node_samples cimport NodeSamples, allocate_node_samples
from cyboost._kernels.tree.stats.regression cimport describe_one_row
from cyboost._kernels.tree.thresholds cimport PendingThresholds, place_thresholds, queue_threshold

import cython
import numpy as np

IS_DEBUG_BUILD = DEBUG

cdef enum:
    FIRST_CAPACITY = 256  # nodes


cdef class TreeTarget:
    """What a tree is to predict. It never changes, so any number of builders may share it.

    `y` has the shape (rows, outputs). It holds int32 class codes, or doubles if n_classes is 0.
    Absolute error also needs the ranks of those, in the shape (outputs, rows). Without a `copy`,
    the caller must leave `y` as it is for as long as trees are grown on this target.
    """

    cdef Target view
    cdef tuple arrays

    def __init__(self, y, Py_ssize_t n_classes, y_ranks, bint copy=True):
        y = (np.array if copy else np.asarray)(y, np.int32 if n_classes else np.float64, order="C")
        self.arrays = y, y_ranks
        self.view.n_rows, self.view.n_outputs = y.shape
        self.view.n_classes, self.view.is_classification = max(n_classes, 1), n_classes > 0
        self.view.y_ranks = optional_ints(y_ranks)
        if n_classes:
            self.view.labels, self.view.is_integer = optional_ints(y), True
        else:
            self.view.y = <const double*>address_of(y)
            self.view.is_integer = are_integers(self.view.y, y.size)
        if self.view.is_integer and not n_classes:
            self.view.max_squares = y.shape[1] * min(max(y.max(), -y.min()), integer_limit()) ** 2


@cython.final
cdef class TreeBuilder:
    """The memory for growing trees on one X, one after another. One thread uses it at a time.

    Each tree has its own target, of the same shape as `like`.
    """

    cdef RankedMatrix X
    cdef Rules rules
    cdef Bag bag
    cdef Partition partition
    cdef NodeSamples node
    cdef NodeSamples child  # to look at a split's children while its node is still needed
    cdef Splitter splitter
    cdef PendingThresholds thresholds
    cdef InterruptCheck interrupt
    cdef WorkCounters work
    cdef list arena
    cdef const double[::1] ones  # the weights where none are given

    cdef object node_dtype, node_array, value_array, left_size_array, frontier_array
    cdef Node* nodes
    cdef double* values
    cdef int32_t* left_sizes  # in rows: by node, if it is a split
    cdef OpenNode* frontier
    cdef Py_ssize_t n_rows  # of the last tree, or 0 if it was not completed
    cdef Py_ssize_t n_nodes, capacity, frontier_capacity, width
    cdef double* child_value
    # In a tagged bag, a node's class weights follow from its parent's split, and no row is read.
    cdef double* class_weights
    cdef Py_ssize_t class_weights_parent  # whose left child they belong to, or NO_CHILD

    def __init__(
        self,
        X,
        TreeTarget like not None,
        rules,
        *,
        monotonic,
        nominal,
        node_dtype,
        checkpoint,
        pool_state,
        bint exhaustive,
    ):
        cdef list arena = [X, monotonic, nominal, checkpoint, pool_state]
        cdef SpinPool* pool = as_pool(pool_state)
        self.arena, self.node_dtype = arena, node_dtype
        self.interrupt = new_interrupt_check(checkpoint)
        self.rules = read_rules(rules, monotonic, exhaustive)
        view_ranked_matrix(&self.X, X)
        self.thresholds.X = &self.X.values
        allocate_bag(&self.bag, &like.view, arena)
        allocate_partition(&self.partition, self.X.values.n_rows, pool, arena)
        allocate_node_samples(&self.node, &self.bag, &self.rules, pool, arena)
        allocate_splitter(
            &self.splitter,
            &self.X,
            view_nominal_columns(nominal, self.X.values.n_features),
            &self.node,
            pool,
            &self.interrupt,
            &self.work,
            arena,
        )
        self.width, self.ones = self.node.max_channels, None
        self.child_value = new_doubles(arena, self.width)
        self.class_weights = new_doubles(arena, self.width)
        self.frontier_array = np.empty(0, np.uint8)
        self.reserve_nodes(min(2 * self.X.values.n_rows, <Py_ssize_t>FIRST_CAPACITY))

    def grow(
        self,
        TreeTarget target not None,
        const int32_t[::1] rows,
        const double[::1] weights,
        uint32_t seed,
        bint repeats,
        bint keep,
    ):
        """Return the nodes and values of a tree on those `rows` whose weight is positive.

        The rows ascend, and None means all. The target and the weights, which are 1 if None, are
        indexed by row of X. With `repeats`, a row of weight w counts as w samples. Unless the
        arrays are to `keep`, the next tree overwrites them.
        """
        cdef const int32_t* listed = NULL
        cdef Py_ssize_t n_listed = self.X.values.n_rows
        cdef OpenNode root
        cdef const double* given = &weights[0] if weights is not None else NULL
        self.check_shapes(&target.view, n_listed if weights is None else weights.shape[0])
        if weights is None and self.ones is None:
            self.ones = np.r_[np.ones(n_listed), np.zeros(2 * LANES)]
        self.bag.weights = &self.ones[0] if weights is None else given
        if rows is not None:
            listed, n_listed = &rows[0] if rows.shape[0] else NULL, rows.shape[0]
            check_rows(listed, n_listed, self.X.values.n_rows)
        self.n_nodes = self.n_rows = self.thresholds.size = 0
        with nogil:
            memset(&root, 0, sizeof(OpenNode))
            root.parent, root.min_value, root.max_value = NO_CHILD, -INFINITY, INFINITY
            root.stop = select_rows(&self.partition, given, listed, n_listed)
            if root.stop == 0:
                raise ValueError("A tree needs a row of positive weight.")
            self.bag.target, self.bag.repeats = target.view, repeats
            self.bag.unit_weights = given == NULL
            fill_bag(&self.bag, &self.rules, listed, n_listed)
            start_splitting(&self.splitter, self.partition.rows, root.stop, seed)
            if self.rules.max_leaf_nodes:
                self.grow_best_first(root)
            else:
                self.grow_depth_first(root)
            place_thresholds(&self.thresholds, self.nodes)
        self.n_rows = root.stop
        self.work.nodes += self.n_nodes
        if keep:
            return self.copy_nodes(self.n_nodes)
        return self.node_array[:self.n_nodes], self.value_array[:self.n_nodes]

    def last_leaves(self, int32_t[::1] leaves not None):
        """Write, by row of X, its leaf in the last tree, or -1 if that tree did not have it."""
        if self.n_rows == 0:
            raise ValueError("There are no leaves until a tree has been grown.")
        self.check_shapes(&self.bag.target, leaves.shape[0])
        cdef int32_t[:, ::1] spans = np.empty((self.n_nodes, 3), np.int32)
        # A leaf's rows ascend, unless they were divided for a split that was then not made.
        cdef bint ascend = 2 * self.partition.n_divided < self.n_nodes
        cdef SpinPool* pool = self.partition.pool if ascend else NULL
        cdef LeafList task
        task.rows, task.is_shared, task.leaves = self.partition.rows, pool != NULL, &leaves[0]
        task.spans, task.n_leaves = &spans[0, 0], 0
        cdef Py_ssize_t index, start, stop, left, right
        with nogil:
            if self.n_rows < leaves.shape[0]:
                leaves[:] = -1
            spans[0, 1], spans[0, 2] = 0, self.n_rows
            for index in range(self.n_nodes):  # children come after their parent
                left, right = self.nodes[index].left, self.nodes[index].right
                start, stop = spans[index, 1], spans[index, 2]
                if left == NO_CHILD:  # the leaves gather at the front, over nodes already passed
                    spans[task.n_leaves, 0] = index
                    spans[task.n_leaves, 1], spans[task.n_leaves, 2] = start, stop
                    task.n_leaves += 1
                else:
                    spans[left, 1], spans[right, 2] = start, stop
                    spans[left, 2] = spans[right, 1] = start + self.left_sizes[index]
            for_slices(pool, write_leaves, &task, leaves.shape[0])

    def work_done(self):
        """Return the WorkCounters, summed over all trees so far."""
        cdef dict total = self.work
        for thread in range(self.splitter.large.n_threads):
            for name, count in (<dict>self.splitter.large.scratch[thread].work).items():
                total[name] += count
        return total

    cdef void check_shapes(self, const Target* target, Py_ssize_t n_weights) except *:
        cdef const Target* like = &self.bag.target
        if not target.n_rows == n_weights == self.X.values.n_rows:
            raise ValueError(
                f"X has {self.X.values.n_rows} rows, but there are {target.n_rows} targets and "
                f"{n_weights} weights."
            )
        if (
            target.n_outputs != like.n_outputs
            or target.n_classes != like.n_classes
            or target.is_classification != like.is_classification
        ):
            raise ValueError("Every target of a builder must have the same outputs and classes.")

    cdef tuple copy_nodes(self, Py_ssize_t capacity):
        static_assert(sizeof(Node) == 48)  # as NumPy lays out its fields, with no padding
        nodes = np.empty(capacity, self.node_dtype)
        values = np.empty((capacity, self.bag.target.n_outputs, self.bag.target.n_classes))
        if self.n_nodes:
            memcpy(address_of(nodes), self.nodes, self.n_nodes * sizeof(Node))
            memcpy(address_of(values), self.values, self.n_nodes * self.width * sizeof(double))
        return nodes, values

    cdef void reserve_nodes(self, Py_ssize_t capacity) except *:
        left_sizes = np.empty(capacity, np.int32)
        if self.n_nodes:
            memcpy(address_of(left_sizes), self.left_sizes, self.n_nodes * sizeof(int32_t))
        self.node_array, self.value_array = self.copy_nodes(capacity)
        self.left_size_array, self.capacity = left_sizes, capacity
        self.nodes = <Node*>address_of(self.node_array)
        self.values = <double*>address_of(self.value_array)
        self.left_sizes = <int32_t*>address_of(left_sizes)

    cdef inline int reserve_frontier(self, Py_ssize_t n) except -1 nogil:
        if n > self.frontier_capacity:
            with gil:
                self.frontier_array = np.resize(self.frontier_array, 2 * n * sizeof(OpenNode))
                self.frontier = <OpenNode*>address_of(self.frontier_array)
                self.frontier_capacity = 2 * n
        return 0

    cdef int grow_depth_first(self, OpenNode current) except -1 nogil:
        cdef Py_ssize_t n_open = 0
        cdef bint plain_leaves = not (
            self.node.is_classification or self.rules.monotonic or self.splitter.lasting.X
        )
        while True:
            self.add_node(&current)
            if current.split.feature != NO_SPLIT:
                self.apply_split(&current)
                if not (plain_leaves and current.boundary.n_left == 1):
                    self.reserve_frontier(n_open + 1)
                    self.open_child(&current, False, self.frontier + n_open)
                    n_open += 1
                    self.open_child(&current, True, &current)
                    continue
                self.add_one_row(current.index, True, current.start)
                if size_of(&current) > 2:
                    self.open_child(&current, False, &current)
                    continue
                self.add_one_row(current.index, False, current.start + 1)
            while n_open and plain_leaves and size_of(self.frontier + n_open - 1) == 1:
                n_open -= 1
                self.add_one_row(self.frontier[n_open].parent, False, self.frontier[n_open].start)
            if n_open == 0:
                return 0
            n_open -= 1
            current = self.frontier[n_open]

    cdef inline int add_one_row(
        self, int32_t parent, bint is_left, Py_ssize_t position
    ) except -1 nogil:
        """Add a leaf of one row, as half of a regression's nodes are, without examining it."""
        cdef Py_ssize_t index = self.append_leaf(parent, is_left)
        describe_one_row(
            &self.bag,
            self.partition.rows[position],
            self.nodes + index,
            self.values + index * self.width,
        )
        return 0

    cdef int grow_best_first(self, OpenNode current) except -1 nogil:
        cdef Py_ssize_t n_open = 1, n_leaves = 1, side
        cdef OpenNode child
        self.add_node(&current)
        self.reserve_frontier(1)
        self.frontier[0] = current
        while n_open and n_leaves < self.rules.max_leaf_nodes:
            current = pop_best(self.frontier, n_open)
            n_open -= 1
            if current.split.feature == NO_SPLIT:
                continue
            self.apply_split(&current)
            self.reserve_frontier(n_open + 2)
            n_leaves += 1
            current.n_constant = 0  # the sampler's list of them holds only along one path
            for side in range(2):
                self.open_child(&current, side == 0, &child)
                self.add_node(&child)
                sift_up(self.frontier, n_open, child)
                n_open += 1
        return 0

    cdef inline int add_node(self, OpenNode* current) except -1 nogil:
        """Examine the node, and pass its kept histogram on to the children that can use it."""
        cdef LastingBins* lasting = &self.splitter.lasting
        lasting.histogram, current.children = current.histogram, Siblings(NULL, NULL)
        self.examine_node(current)
        if lasting.histogram == NULL:
            return 0
        if current.split.feature != NO_SPLIT and current.depth + 1 < self.rules.max_depth:
            divide_histogram(lasting, current.boundary.n_left, &current.children)
        release_histogram(&lasting.store, lasting.histogram)
        return 0

    cdef int examine_node(self, OpenNode* current) except -1 nogil:
        """Add the node as a leaf. If it could be split, find how, and partition its rows."""
        cdef const Rules* rules = &self.rules
        cdef Py_ssize_t size = size_of(current)
        current.index = self.append_leaf(current.parent, current.is_left)
        cdef Node* node = self.nodes + current.index
        cdef double* value = self.values + current.index * self.width
        cdef const int32_t* rows = self.partition.rows + current.start
        cdef bint is_pure = describe_node(
            &self.node, rows, size, self.derive_class_weights(current), node, value
        )
        check_interrupt(&self.interrupt, 4 * size + self.width)
        if current.parent == NO_CHILD:
            self.bag.total_weight = node.weight
        if rules.monotonic != NULL:
            value[0] = min(max(value[0], current.min_value), current.max_value)
            if self.bag.target.n_classes == 2:
                value[1] = 1 - value[0]
        current.split.feature, current.improvement = NO_SPLIT, 0
        if (
            is_pure
            or current.depth >= rules.max_depth
            or node.n_samples < rules.min_samples_split
            or node.weight < 2 * rules.min_weight_fraction_leaf * self.bag.total_weight
        ):
            return 0
        self.node.min_value, self.node.max_value = current.min_value, current.max_value
        find_split(&self.splitter, current)
        current.n_constant = self.splitter.sampler.n_constant
        if self.splitter.exact.best.split.feature != NO_SPLIT:
            self.adopt_best_split(current)
            if not self.improves_enough(current, node):
                current.split.feature, current.improvement = NO_SPLIT, 0
        return 0

    cdef inline Py_ssize_t append_leaf(self, int32_t parent, bint is_left) except -1 nogil:
        """Return its index."""
        cdef Py_ssize_t index = self.n_nodes
        if index == self.capacity:
            self.add_capacity()
        self.n_nodes = index + 1
        self.nodes[index] = new_leaf(0)
        if is_left:
            self.nodes[parent].left = index
        elif parent != NO_CHILD:
            self.nodes[parent].right = index
        return index

    cdef int add_capacity(self) except -1 with gil:
        self.reserve_nodes(min(8 * self.capacity, 2 * self.X.values.n_rows))
        return 0

    cdef inline void adopt_best_split(self, OpenNode* current) noexcept nogil:
        """Give the node just searched its best split, and partition its rows by that."""
        cdef Split* split = &current.split
        split[0] = self.splitter.exact.best.split
        current.boundary = partition_rows(
            &self.partition,
            current.start,
            self.node.size,
            ranks_for_split(&self.splitter, split),
            split,
        )
        cdef Py_ssize_t n_left = current.boundary.n_left
        current.left_members = divide_members(
            &self.splitter, self.partition.rows + current.start, n_left
        )
        if not self.bag.repeats:
            split.left_count = n_left
        if not split.has_missing:
            split.missing_left = self.unseen_go_left(split)
        if self.bag.is_tagged:
            self.save_left_class_weights(current.index)

    cdef inline bint unseen_go_left(self, const Split* split) noexcept nogil:
        """Choose the way of missing values, or levels, that the node just searched has none of."""
        cdef double count = self.node.total.count
        if self.splitter.nominal.by_lot and is_nominal(&self.splitter.nominal, split.feature):
            return next_random(&self.splitter.sampler) * count < LARGEST_DRAW * split.left_count
        return default_missing_left(<int64_t>split.left_count, <int64_t>count)

    cdef inline void save_left_class_weights(self, Py_ssize_t parent) noexcept nogil:
        cdef const NodeSamples* node = &self.node
        cdef const double* right_sums = self.splitter.exact.best_right_sums
        cdef Py_ssize_t k
        for k in range(self.width):
            self.class_weights[k] = 0
        for k in range(node.channels.size):
            self.class_weights[node.channel_classes[k]] = node.total.sums[k] - right_sums[k]
        self.class_weights_parent = parent

    cdef inline const double* derive_class_weights(self, const OpenNode* current) noexcept nogil:
        """Return a node's class weights, from the split just found or its sibling; or else NULL."""
        if not self.bag.is_tagged or current.parent == NO_CHILD:
            return NULL
        if current.is_left:
            return self.class_weights if self.class_weights_parent == current.parent else NULL
        cdef Py_ssize_t k, left = self.nodes[current.parent].left
        cdef const double* parent_value = self.values + current.parent * self.width
        cdef const double* left_value = self.values + left * self.width
        cdef double weight = self.nodes[current.parent].weight
        cdef double left_weight = self.nodes[left].weight
        cdef double* weights = self.class_weights
        for k in range(self.width):  # these are integers below 2 ** 30, so rounding restores them
            weights[k] = <int32_t>(parent_value[k] * weight - left_value[k] * left_weight + 0.5)
        self.class_weights_parent = NO_CHILD
        return weights

    cdef inline bint improves_enough(self, OpenNode* current, const Node* node) except -1 nogil:
        """Return whether a split meets min_impurity_decrease, and note its improvement if needed.

        On integer sums scikit-learn's rounding is followed, which even at a limit of zero rejects
        some splits without gain. A gain far above the rounding error is not among them.
        """
        cdef const BestSplit* best = &self.splitter.exact.best
        cdef double limit = self.rules.min_impurity_decrease
        cdef const int32_t* rows = self.partition.rows + current.start
        cdef Py_ssize_t n_left = current.boundary.n_left, n_right = self.node.size - n_left
        cdef Node left, right
        if limit == 0 and not self.rules.max_leaf_nodes:
            if not self.bag.integer_sums or (
                self.rules.criterion != ABSOLUTE_ERROR and best.min_gain > 1e3 * best.proxy_error
            ):
                return True
        if self.child.bag == NULL:  # most fits never need it
            with gil:
                allocate_node_samples(&self.child, &self.bag, &self.rules, NULL, self.arena)
        describe_node(&self.child, rows, n_left, NULL, &left, self.child_value)
        describe_node(&self.child, rows + n_left, n_right, NULL, &right, self.child_value)
        current.improvement = (node.weight / self.bag.total_weight) * (
            node.impurity
            - right.weight / node.weight * right.impurity
            - left.weight / node.weight * left.impurity
        )
        if self.bag.integer_sums:
            return not current.improvement + DBL_EPSILON < limit
        return limit == 0 or not current.improvement < limit

    cdef inline void apply_split(self, const OpenNode* current) noexcept nogil:
        """Turn a leaf into its split. Its children link themselves to it when they are added."""
        cdef Node* node = self.nodes + current.index
        cdef const Split* split = &current.split
        node.feature, node.missing_left = split.feature, split.missing_left
        self.left_sizes[current.index] = current.boundary.n_left
        if split.left_levels:
            node.table = BY_SET
            node.threshold = set_threshold(split)
        elif self.rules.random_thresholds:
            node.threshold = split.threshold
        else:
            queue_threshold(&self.thresholds, self.nodes, current.index, current.boundary)

    cdef inline void open_child(
        self, const OpenNode* parent, bint is_left, OpenNode* child
    ) noexcept nogil:
        """Fill in what is known of a child before it is added. It may overwrite its parent."""
        cdef const Split* split = &parent.split
        cdef const int8_t* monotonic = self.rules.monotonic
        cdef int sign = 0 if monotonic == NULL else monotonic[split.feature]
        cdef Members left = parent.left_members
        cdef int32_t middle = parent.start + parent.boundary.n_left
        child.start = parent.start if is_left else middle
        child.stop = middle if is_left else parent.stop
        child.depth, child.parent, child.is_left = parent.depth + 1, parent.index, is_left
        child.n_constant = parent.n_constant
        child.members = left if is_left else Members(left.sibling, left.own, left.subtree)
        child.histogram = parent.children.left if is_left else parent.children.right
        child.min_value, child.max_value = parent.min_value, parent.max_value
        if sign and (sign > 0) == is_left:
            child.max_value = split.left_value / 2 + split.right_value / 2
        elif sign:
            child.min_value = split.left_value / 2 + split.right_value / 2
