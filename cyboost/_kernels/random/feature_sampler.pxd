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


cdef inline uint32_t xorshift(uint32_t state) noexcept nogil:
    """The next state of Marsaglia's xorshift32."""
    state ^= state << 13
    state ^= state >> 17
    return state ^ state << 5


cdef inline uint32_t next_random(FeatureSampler* draw) noexcept nogil:
    draw.state = xorshift(draw.state)
    return draw.state & LARGEST_DRAW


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


cdef inline void draw_while_varying(
    FeatureSampler* draw, const int32_t* varies, int32_t* drawn, int32_t* numbers
) noexcept nogil:
    """Begin the draw of a node, and stop before the first feature that is not known to vary.

    List those that do. Unless `numbers` is NULL, draw a random number after each.
    """
    cdef int32_t* features = draw.features
    cdef uint32_t state = draw.state, following, at, n_left = draw.n_features
    cdef Py_ssize_t n = 0, limit = min(draw.max_features, draw.n_features) * (draw.n_inherited == 0)
    cdef int32_t feature
    while n < limit:
        following = xorshift(state)
        at = (following & LARGEST_DRAW) % n_left
        feature = features[at]
        if not varies[feature]:
            break
        state = following
        n_left -= 1
        features[at] = features[n_left]
        features[n_left] = drawn[n] = feature
        if numbers != NULL:
            state = xorshift(state)
            numbers[n] = state & LARGEST_DRAW
        n += 1
    draw.state, draw.n_varying, draw.n_visited = state, n, n


cdef inline void draw_all_at_once(
    FeatureSampler* draw, const int32_t* varies, int32_t* drawn, int32_t* numbers
) noexcept nogil:
    """The same for the whole draw, if it is known of every feature whether it `varies`.

    That is hard to predict, so this does what `next_feature` and `record_feature` do, unbranched.
    """
    draw_while_varying(draw, varies, drawn, numbers)
    cdef int32_t* features = draw.features
    cdef uint32_t state = draw.state, n_choices = draw.n_features - draw.n_visited
    cdef uint32_t n_spare = max(draw.n_features - draw.max_features, 0)
    cdef Py_ssize_t front = draw.n_constant, back = draw.n_features - draw.n_varying
    cdef Py_ssize_t last = draw.n_features, at, home, is_new, goes_back
    cdef int32_t feature
    while front < back and (n_choices > n_spare or back == last):
        state = xorshift(state)
        # The choices are the features between front and back, and before them inherited constants.
        at = back - n_choices + (state & LARGEST_DRAW) % n_choices
        n_choices -= 1
        is_new = at >= front
        at = max(at, front)  # for such a constant, one feature is swapped with itself
        drawn[last - back] = feature = features[at]
        goes_back = (varies[feature] != 0) & is_new
        if numbers != NULL:
            numbers[last - back] = xorshift(state) & LARGEST_DRAW
            state ^= (state ^ xorshift(state)) & -goes_back
        back -= goes_back
        home = front + ((back - front) & -goes_back)
        features[at], features[home] = features[home], feature
        front += is_new - goes_back
    draw.state, draw.n_constant, draw.n_varying = state, front, last - back
    draw.n_visited = last - n_choices
    draw.n_inherited_drawn = draw.n_visited - draw.n_varying - (front - draw.n_inherited)


cdef inline void record_feature(FeatureSampler* draw, bint varies) noexcept nogil:
    """Move the feature just drawn to the back if it varies in the node, or else to the front."""
    cdef int32_t* features = draw.features
    cdef int32_t home = draw.n_features - 1 - draw.n_varying if varies else draw.n_constant
    features[draw.at], features[home] = features[home], features[draw.at]
    draw.n_varying += varies
    draw.n_constant += not varies
