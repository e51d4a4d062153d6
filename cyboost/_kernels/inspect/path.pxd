# The splits between a tree's root and the node that a depth-first walk has reached.
#
# Shapley values are of features, so all splits on one feature count as one condition. The
# features of a path are numbered from 0 in the order in which it meets them: those are their slots.

from libc.stdint cimport int32_t

from cyboost._kernels.common.arena cimport allocate, new_ints
from cyboost._kernels.common.node cimport NO_CHILD, Node

cdef enum:
    LEFT = 0
    RIGHT = 1


cdef struct PathStep:
    const Node* split
    int32_t side  # the child that the walk is in; -1 before the first
    int32_t earlier  # the depth of the last step above on the same feature, or 0
    int32_t slot
    int32_t n_slots  # up to here


cdef struct Path:
    const Node* root
    PathStep* steps  # from 1; the first stands for no split at all
    int32_t depth
    int32_t* last_step  # by feature


cdef inline Path new_path(list arena, Py_ssize_t max_depth, Py_ssize_t n_features) except *:
    cdef PathStep* steps = <PathStep*>allocate(arena, max_depth + 1, sizeof(PathStep))
    return Path(NULL, steps, 0, new_ints(arena, n_features))


cdef inline PathStep* push_step(Path* path, const Node* split) noexcept nogil:
    cdef int32_t earlier = path.last_step[split.feature], n_slots = path.steps[path.depth].n_slots
    cdef int32_t slot = path.steps[earlier].slot if earlier else n_slots
    path.depth += 1
    path.steps[path.depth] = PathStep(split, -1, earlier, slot, n_slots + (earlier == 0))
    path.last_step[split.feature] = path.depth
    return &path.steps[path.depth]


cdef inline void pop_step(Path* path) noexcept nogil:
    cdef const PathStep* step = &path.steps[path.depth]
    path.last_step[step.split.feature] = step.earlier
    path.depth -= 1


cdef inline const Node* child_on(const Path* path, const Node* split, int32_t side) noexcept nogil:
    return path.root + (split.left if side == LEFT else split.right)


cdef inline int32_t most_slots(Path* path, const Node* root) noexcept nogil:
    """The most slots of any path in a tree."""
    cdef int32_t most = 0
    cdef PathStep* step
    path.root = root
    if root.left != NO_CHILD:
        push_step(path, root)
    while path.depth:
        step = &path.steps[path.depth]
        most = max(most, step.n_slots)
        step.side += 1
        if step.side > RIGHT:
            pop_step(path)
        elif child_on(path, step.split, step.side).left != NO_CHILD:
            push_step(path, child_on(path, step.split, step.side))
    return most
