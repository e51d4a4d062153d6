"""Minimal cost-complexity pruning (Breiman et al. 1984, chapter 3).

A branch's link strength is the impurity that it saves for each leaf that it adds. The weakest
link is cut, again and again. A cut changes only the strengths of its ancestors, so each node
keeps the weakest link in its own branch, and a cut costs one walk to the root in place of a search
of the whole tree. Sums are formed in scikit-learn's order, since rounding settles equal links.
"""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from cyboost._kernels.common.interrupt cimport InterruptCheck, check_interrupt, new_interrupt_check
from cyboost._kernels.common.node cimport BY_VALUE, NO_CHILD, NO_FEATURE, Node

cdef enum:
    NO_NODE = -1


cdef struct Branch:
    double own_cost  # the weighted impurity of the node, were it a leaf
    double cost  # the weighted impurity of the leaves under it
    double weakest_strength
    int32_t weakest  # NO_NODE in a leaf
    int32_t n_leaves
    int32_t parent


cdef inline void find_weakest(const Node* nodes, Branch* branches, int32_t node) noexcept nogil:
    """Of a split's own link and its children's weakest, the weakest; the lowest node if equal."""
    cdef Branch* branch = &branches[node]
    cdef Branch* child
    cdef int side
    branch.weakest = node
    branch.weakest_strength = (branch.own_cost - branch.cost) / (branch.n_leaves - 1)
    for side in range(2):
        child = &branches[nodes[node].right if side else nodes[node].left]
        if child.weakest != NO_NODE and (
            child.weakest_strength < branch.weakest_strength
            or (
                child.weakest_strength == branch.weakest_strength
                and child.weakest < branch.weakest
            )
        ):
            branch.weakest = child.weakest
            branch.weakest_strength = child.weakest_strength


cdef int measure_branches(
    const Node* nodes, Branch* branches, int32_t n_nodes, InterruptCheck* interrupt
) except -1 nogil:
    cdef int32_t node, above
    cdef double cost
    branches[0].parent = NO_NODE
    for node in range(n_nodes):
        cost = nodes[node].weight * nodes[node].impurity / nodes[0].weight
        branches[node] = Branch(cost, 0, INFINITY, NO_NODE, 0, branches[node].parent)
        if nodes[node].left != NO_CHILD:
            branches[nodes[node].left].parent = branches[nodes[node].right].parent = node
            continue
        above = node
        while above != NO_NODE:
            branches[above].cost += cost
            branches[above].n_leaves += 1
            above = branches[above].parent
            check_interrupt(interrupt, 1)
    for node in reversed(range(n_nodes)):
        if nodes[node].left != NO_CHILD:
            find_weakest(nodes, branches, node)
    return 0


def cut_weakest_links(const Node[::1] nodes not None, double max_strength, checkpoint):
    """Cut links until the weakest is stronger than `max_strength`.

    Returns the nodes cut, in order, their strengths, and the tree's cost before the first cut and
    after each.
    """
    cdef int32_t n_nodes = nodes.shape[0], node
    cdef unsigned char[::1] memory = np.empty(n_nodes * sizeof(Branch), np.uint8)
    cdef Branch* branches = <Branch*> &memory[0]
    cuts = np.empty(n_nodes // 2, np.int32)
    strengths = np.empty(n_nodes // 2)
    costs = np.empty(n_nodes // 2 + 1)
    cdef int32_t[::1] cut_at = cuts
    cdef double[::1] strength_at = strengths, cost_at = costs
    cdef Py_ssize_t n_cuts = 0
    cdef InterruptCheck interrupt = new_interrupt_check(checkpoint)
    cdef int32_t leaves_lost
    cdef double added_cost
    with nogil:
        measure_branches(&nodes[0], branches, n_nodes, &interrupt)
        cost_at[0] = branches[0].cost
        while branches[0].weakest != NO_NODE and branches[0].weakest_strength <= max_strength:
            node = cut_at[n_cuts] = branches[0].weakest
            strength_at[n_cuts] = branches[0].weakest_strength
            added_cost = branches[node].own_cost - branches[node].cost
            leaves_lost = branches[node].n_leaves - 1
            branches[node].cost = branches[node].own_cost
            branches[node].weakest = NO_NODE
            while node != 0:
                node = branches[node].parent
                branches[node].cost += added_cost
                branches[node].n_leaves -= leaves_lost
                find_weakest(&nodes[0], branches, node)
                check_interrupt(&interrupt, 8)
            n_cuts += 1
            cost_at[n_cuts] = branches[0].cost
    return cuts[:n_cuts], strengths[:n_cuts], costs[:n_cuts + 1]


def copy_uncut(
    const Node[::1] nodes not None,
    const unsigned char[::1] is_cut not None,
    Node[::1] kept not None,
    int32_t[::1] origins not None,
):
    """Copy the nodes that survive the cuts to `kept`, depth first, and return their number.

    `origins` receives the old number of each.
    """
    # Each entry is a copied split whose right child is still to come.
    cdef int32_t[::1] waiting = np.empty(nodes.shape[0], np.int32)
    cdef int32_t n_waiting = 0, n_kept = 0, node = 0
    cdef Node* copy
    with nogil:
        while True:
            copy = &kept[n_kept]
            copy[0] = nodes[node]
            origins[n_kept] = node
            n_kept += 1
            if copy.left != NO_CHILD and not is_cut[node]:
                waiting[n_waiting] = n_kept - 1
                n_waiting += 1
                node = copy.left
                copy.left = n_kept
                continue
            copy.left = copy.right = NO_CHILD
            copy.feature = NO_FEATURE
            copy.threshold = NO_FEATURE
            copy.missing_left, copy.table = False, BY_VALUE
            if n_waiting == 0:
                break
            n_waiting -= 1
            copy = &kept[waiting[n_waiting]]
            node = copy.right
            copy.right = n_kept
    return n_kept
