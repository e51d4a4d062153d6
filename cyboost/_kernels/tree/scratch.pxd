# The grower's working memory. Pages that a fit never touches cost nothing.

from libc.stdint cimport uint8_t, uint32_t, uint64_t

from cyboost._kernels.common.arena cimport allocate, new_doubles, new_floats, new_ints, new_longs
from cyboost._kernels.common.simd cimport LANES
from cyboost._kernels.gain.criterion cimport ABSOLUTE_ERROR
from cyboost._kernels.tree.bounds.large_node cimport MOST_BINS, MOST_CLASSES
from cyboost._kernels.tree.bounds.small_node cimport MOST_PAIRED_ROWS
from cyboost._kernels.tree.engine cimport Bench, Cut, Engine, Sample, Screen, Search
from cyboost._kernels.tree.search.absolute_error cimport MOST_LEVELS
from cyboost._kernels.tree.stats.quantize cimport BANKS


cdef inline void allocate_scratch(Engine* e, list arena) except *:
    """The engine's data and rules must be set."""
    allocate_sample(e, arena)
    allocate_search(e, arena)
    allocate_screen(e, arena)
    if e.rules.criterion == ABSOLUTE_ERROR:
        allocate_medians(e, arena)


cdef inline void allocate_sample(Engine* e, list arena) except *:
    cdef Sample* s = &e.sample
    cdef Py_ssize_t n = e.data.X.n_rows, n_outputs = e.data.n_outputs
    cdef Py_ssize_t width = n_outputs * e.data.n_classes
    e.bag.rows = new_ints(arena, n)
    e.bag.spare_rows = new_ints(arena, n)
    e.bag.places = <uint32_t*>new_ints(arena, 0 if e.data.X.starts == NULL else n)
    e.bag.tags = new_ints(arena, n if e.data.y == NULL else 0)
    e.draw.features = new_ints(arena, e.draw.n_features)
    s.stride = n + LANES
    s.weights = new_doubles(arena, s.stride)
    s.amounts = new_doubles(arena, s.stride * (1 if e.data.y == NULL else n_outputs))
    s.classes = new_ints(arena, s.stride * n_outputs if e.data.y == NULL else 0)
    s.class_weights = new_doubles(arena, BANKS * width)
    s.class_channels = new_ints(arena, width)
    s.channel_classes = new_ints(arena, width)
    s.channels.ends = new_ints(arena, n_outputs)
    s.centres = new_doubles(arena, n_outputs)
    s.total.sums = new_doubles(arena, BANKS * width)
    s.means = new_doubles(arena, width)
    s.coefficients = new_doubles(arena, width)
    s.channels.size = s.channels.n_outputs = n_outputs
    s.single, s.y_scale = n_outputs == 1, 1


cdef inline void allocate_search(Engine* e, list arena) except *:
    cdef Search* search = &e.search
    cdef Py_ssize_t n = e.data.X.n_rows, width = e.data.n_outputs * e.data.n_classes
    search.left.sums = new_doubles(arena, BANKS * width)
    search.best_right = new_doubles(arena, width)
    search.zeros.sums = new_doubles(arena, width)
    search.joined.sums = new_doubles(arena, width)
    search.right_sums = new_doubles(arena, width)
    search.missing.sums = new_doubles(arena, width)
    search.column = new_ints(arena, n)
    search.values = new_doubles(arena, n if e.data.keys.packed == NULL else 0)
    search.cuts = <Cut*>allocate(arena, e.draw.max_features, sizeof(Cut))
    search.items = <uint64_t*>allocate(arena, n, sizeof(uint64_t))
    search.spare_items = <uint64_t*>allocate(arena, n, sizeof(uint64_t))


cdef inline void allocate_screen(Engine* e, list arena) except *:
    cdef Screen* screen = &e.screen
    cdef Py_ssize_t n = e.data.X.n_rows, n_features = e.draw.n_features
    cdef Py_ssize_t n_drawn = e.draw.max_features
    cdef Py_ssize_t n_slots = min(n_drawn + n_drawn // 7 + 1, n_features) + LANES
    cdef Py_ssize_t width = e.data.n_outputs * e.data.n_classes
    cdef Py_ssize_t n_candidates = 2 * min(n, <Py_ssize_t>MOST_PAIRED_ROWS)
    cdef Py_ssize_t i, n_words = e.data.keys.row_size
    screen.drawn = new_ints(arena, n_drawn)
    e.probe.surely_varies = new_ints(arena, n_features)
    e.probe.differences = new_ints(arena, n_words)
    e.probe.n_rows = new_ints(arena, n_words)
    e.probe.nodes = new_longs(arena, n_words)
    if not e.rules.screened:
        return
    screen.features = new_ints(arena, n_slots)
    screen.visits = new_ints(arena, n_slots)
    screen.lowest = new_ints(arena, n_slots)
    screen.highest = new_ints(arena, n_slots)
    screen.shifts = new_ints(arena, n_slots)
    screen.turns = new_ints(arena, 2 * n_slots)
    screen.weights = new_ints(arena, n)
    screen.pulls = new_ints(arena, e.sample.stride * e.data.n_outputs)
    screen.members = new_ints(arena, n_slots * n_candidates)
    screen.shares = new_floats(arena, width)
    screen.coefficients = new_floats(arena, width)
    screen.tops = new_floats(arena, n_slots)
    screen.hints = new_floats(arena, n_slots)
    screen.bounds = new_floats(arena, n_slots * most_bins(e))
    allocate_bench(e, &screen.bench, arena)
    if e.pool != NULL:
        e.helpers = <Engine*>allocate(arena, e.pool.n_threads - 1, sizeof(Engine))
        for i in range(e.pool.n_threads - 1):
            allocate_bench(e, &e.helpers[i].screen.bench, arena)


cdef inline Py_ssize_t most_bins(const Engine* e) noexcept:
    return min(2 * e.data.X.n_rows + 2 * MOST_PAIRED_ROWS + 2, <Py_ssize_t>MOST_BINS)


cdef inline void allocate_bench(const Engine* e, Bench* bench, list arena) except *:
    cdef Py_ssize_t width = e.data.n_outputs * e.data.n_classes
    cdef Py_ssize_t n_channels = min(max(width, 4), <Py_ssize_t>MOST_CLASSES)
    bench.tile = new_ints(arena, (e.data.X.n_rows + LANES) * LANES)
    bench.cells = new_ints(arena, most_bins(e) * n_channels * LANES + 4 * LANES)
    bench.class_sums = new_ints(arena, n_channels * LANES)
    bench.multi_valued = <uint8_t*>allocate(arena, most_bins(e), 1)
    bench.spare_bounds = new_floats(arena, LANES * most_bins(e))


cdef inline void allocate_medians(Engine* e, list arena) except *:
    cdef Py_ssize_t n = e.data.X.n_rows, pyramid = n + n // 7 + MOST_LEVELS
    e.medians.places = new_ints(arena, e.sample.stride * e.data.n_outputs)
    e.medians.ordered_y = new_doubles(arena, e.sample.stride * e.data.n_outputs)
    e.medians.weights = new_doubles(arena, pyramid)
    e.medians.amounts = new_doubles(arena, pyramid)
    e.medians.losses = new_doubles(arena, 2 * n)
    e.medians.values = new_doubles(arena, 0 if e.rules.monotonic == NULL else 2 * n)
