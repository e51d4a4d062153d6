# The order in which a node visits features: scikit-learn's, draw for draw.
#
# It is a partial shuffle of `features`, which a tree never resets. The front of the array holds
# the features known to be constant in the node, the back those already found to vary. A draw
# that lands on a known constant counts as a visit.

from libc.stdint cimport int32_t, uint32_t

cdef enum:
    LARGEST_DRAW = 2147483647


cdef struct FeatureSampler:
    uint32_t state
    int32_t* features
    int32_t n_features
    int32_t max_features
    int32_t n_inherited  # constant in an ancestor
    int32_t n_constant  # those, and the ones found in this node
    int32_t n_inherited_drawn
    int32_t n_varying
    int32_t n_visited
    int32_t at  # where the feature just drawn lies


cdef inline uint32_t next_random(FeatureSampler* draw) noexcept nogil:
    """The next 31 bits of Marsaglia's xorshift32."""
    cdef uint32_t state = draw.state
    state ^= state << 13
    state ^= state >> 17
    state ^= state << 5
    draw.state = state
    return state & LARGEST_DRAW


cdef inline void reset_sampler(FeatureSampler* draw, uint32_t seed) noexcept nogil:
    cdef int32_t feature
    draw.state = seed if seed else 1
    for feature in range(draw.n_features):
        draw.features[feature] = feature


cdef inline void start_node_draw(FeatureSampler* draw, int32_t n_inherited) noexcept nogil:
    draw.n_inherited = draw.n_constant = n_inherited
    draw.n_inherited_drawn = draw.n_varying = draw.n_visited = 0


cdef inline bint wants_more(const FeatureSampler* draw) noexcept nogil:
    return draw.n_constant + draw.n_varying < draw.n_features and (
        draw.n_visited < draw.max_features or draw.n_varying == 0
    )


cdef inline bint draw_position(FeatureSampler* draw) noexcept nogil:
    """Make one draw, and say if it has found a feature that is not known to be constant."""
    cdef uint32_t n_choices = draw.n_features - draw.n_visited
    cdef int32_t at = draw.n_inherited_drawn + <int32_t>(next_random(draw) % n_choices)
    cdef bint is_new = at >= draw.n_inherited
    draw.at = at + draw.n_constant - draw.n_inherited
    draw.n_visited += 1
    draw.n_inherited_drawn += not is_new
    return is_new


cdef inline int32_t next_feature(FeatureSampler* draw) noexcept nogil:
    """Draw a feature for the caller to test and record. Return -1 once there are enough."""
    while wants_more(draw):
        if draw_position(draw):
            return draw.features[draw.at]
    return -1


cdef inline void draw_all_at_once(
    FeatureSampler* shared, const int32_t* varies, int32_t* drawn
) noexcept nogil:
    """Make a node's whole draw, given whether each feature `varies`. List those that do."""
    cdef FeatureSampler draw = shared[0]
    cdef int32_t feature
    while draw.n_constant == 0 and wants_more(&draw):  # where branches are easy to predict
        draw.n_inherited = draw.n_inherited_drawn = 0
        draw_position(&draw)
        drawn[draw.n_varying] = feature = draw.features[draw.at]
        if varies[feature]:
            record_feature(&draw, True)
        else:
            record_feature(&draw, False)
    while wants_more(&draw):
        draw_one_branchless(&draw, varies, drawn)
    shared[0] = draw


cdef inline void draw_one_branchless(
    FeatureSampler* draw, const int32_t* varies, int32_t* drawn
) noexcept nogil:
    cdef int32_t feature, is_new = draw_position(draw)
    # A known constant becomes a swap of one feature with itself, which is then not counted.
    draw.at = draw.n_constant + ((draw.at - draw.n_constant) & -is_new)
    drawn[draw.n_varying] = feature = draw.features[draw.at]
    record_feature(draw, (varies[feature] != 0) & is_new)
    draw.n_constant -= not is_new


cdef inline void record_feature(FeatureSampler* draw, bint varies) noexcept nogil:
    """Move the feature just drawn to the back if it varies in the node, or else to the front."""
    cdef int32_t* features = draw.features
    cdef int32_t home = draw.n_features - 1 - draw.n_varying if varies else draw.n_constant
    features[draw.at], features[home] = features[home], features[draw.at]
    draw.n_varying += varies
    draw.n_constant += not varies
