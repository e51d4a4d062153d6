"""Dense and sparse arrays, and the columns that float32 would flatten."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from reading import read

from cyboost._data.rows import take_rows
from cyboost._data.schema import Schema

WHOLE = np.random.default_rng(0).integers(0, 9, (40, 4)).astype(float)


def unaligned(X):
    moved = np.zeros(X.nbytes + 1, np.uint8)[1:].view(X.dtype).reshape(X.shape)
    moved[:] = X
    return moved


FORMS = [
    np.asfortranarray,
    unaligned,
    np.ma.array,
    np.ndarray.tolist,
    lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    lambda X: X[::-1].copy()[::-1],
    lambda X: X.astype(X.dtype.newbyteorder()),
    lambda X: np.broadcast_to(X, X.shape),
]


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "g", "u1", "i4", "i8", "u8", "O", "U4"])
def test_every_form_of_array_gives_the_same_matrix(dtype):
    for form in FORMS:
        if dtype == "O" and form is unaligned:
            continue
        X = form(WHOLE.astype(dtype))
        data = read(X)
        for matrix in data.X, data.schema.encode(X, ""), data.schema.encode_training(X, ""):
            assert matrix.dtype == np.float32
            assert matrix.flags.aligned
            assert_array_equal(matrix, WHOLE)


@pytest.mark.parametrize("shape", [(70_000, 2), (3, 70_000), (700, 1100)])
@pytest.mark.parametrize("order", "CF")
def test_blocks_cover_the_matrix_and_keep_its_layout(shape, order):
    X = np.asarray(np.random.default_rng(0).integers(0, 99, shape) / 4, order=order)
    data = read(X)
    assert data.X.flags.f_contiguous
    assert data.schema.encode(X, "").flags[order]
    assert_array_equal(data.X, X)
    assert_array_equal(data.schema.encode(X, ""), X)
    X[-1, -1] = -np.inf
    with pytest.raises(ValueError, match=f"{shape[1] - 1} of X .* infinity in row {shape[0] - 1}"):
        read(X)


def test_float32_is_not_copied_and_masked_entries_are_missing():
    X = WHOLE.astype(np.float32)
    assert read(X).X is X
    assert_array_equal(np.isnan(read(np.ma.masked_equal(X.astype(int), 3)).X), X == 3)


@pytest.mark.parametrize("form", [np.float32, np.float64, list, sp.csr_array, sp.csc_array])
@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([[0, 1], [2, np.inf]], "Column 1 of X contains infinity in row 1"),
        (np.ones((0, 2)), "0 sample|Expected 2D"),
        (np.ones((2, 0)), r"0 feature\(s\)"),
    ],
)
def test_bad_input_is_refused_in_fit_and_predict(form, X, message):
    X = form(np.array(X))
    with pytest.raises(ValueError, match=message):
        read(X, [0, 1])
    with pytest.raises(ValueError, match=message):
        Schema.plain(2).encode(X, "Model")


def test_wrong_shapes_and_kinds_are_named():
    for X, message in [
        (np.ones(2), "Reshape your data"),
        (np.ones((1, 3)), "X has 3 features, but Model is expecting 2"),
        (np.ones((1, 2), complex), "Complex data"),
        ([[1, 2], [3]], "same length"),
        ([[1, "two"]], "Column 1 of X holds 'two'"),
        (np.zeros((1, 2), "M8[ns]"), "not a number"),
    ]:
        with pytest.raises(ValueError, match=message):
            Schema.plain(2).encode(X, "Model")


def test_limits_are_refused_at_once():
    with pytest.raises(ValueError, match="rows, but cyboost takes at most"):
        read(np.broadcast_to(0.0, (2**30 + 1, 1)), [0])
    with pytest.raises(ValueError, match="features, but cyboost takes at most"):
        read(sp.csr_array((1, 2**31)))


def wide_by_definition(column):
    values = np.unique(column[~np.isnan(column)])
    with np.errstate(over="ignore"):
        rounded = values.astype(np.float32)
    if np.isinf(rounded).any():
        return True
    low, high, merged = values[:-1], values[1:], rounded[:-1] == rounded[1:]
    real = (high - low > 2.0**-40 * np.maximum(-low, high)) | ((low % 1 == 0) & (high % 1 == 0))
    lost = (high - low)[merged & real]
    return len(lost) > 0 and (len(lost) >= (~merged).sum() or lost.max() > np.ptp(values) / 2**16)


def test_short_decimals_are_not_wide_unless_a_late_value_makes_them_so():
    steps = np.arange(70_000) % 50
    columns = [(first + steps) / 10.0**k for first in (0, 7_999_900, 10**8) for k in (0, 2, 9, 25)]
    columns += [np.append(np.full(69_999, 0.1), last) for last in (np.float32(0.1), 0.1 + 1e-16)]
    wide = [wide_by_definition(column) for column in columns]
    assert wide[-2:] == [True, False]
    assert_array_equal(read(np.column_stack(columns)).schema.wide, wide)


@pytest.mark.parametrize("n_rows", [1, 2, 5, 60, 700, 5000])
def test_wide_columns_follow_the_definition(n_rows):
    rng, columns = np.random.default_rng(n_rows), []
    for _ in range(300):
        column = rng.normal(size=n_rows).round(rng.choice([0, 1, 3, 15]))
        column += rng.choice([0, 1e-15, 1e-10]) * (rng.random(n_rows) < rng.random())
        column += rng.choice([0, 0, 10 ** rng.uniform(0, 12)])
        column *= rng.choice([1, 1, 1, -1e6, 1e-42, 1e-60, 1e300 / 1e13])
        column[rng.random(n_rows) < rng.choice([0, 0.05, 0.7])] = rng.choice([np.nan, 0, -0.0])
        columns.append(column)
    X = np.column_stack(columns)
    wide = np.array([wide_by_definition(column) for column in columns])
    assert 0 < wide.sum() < len(wide)
    expected = np.where(wide, X, np.where(wide, 0, X).astype(np.float32))
    for form in np.asarray, sp.csr_array:
        data = read(form(X))
        assert_array_equal(data.schema.wide, wide)
        for matrix in data.X, data.schema.encode(form(X), ""):
            assert_array_equal(matrix.toarray() if sp.issparse(matrix) else matrix, expected)


def test_ids_are_wide_and_rounding_noise_is_not():
    assert read(10**15 + np.arange(50)[:, None]).schema.wide[0]
    assert not read([[0.1 + 0.2], [0.3]]).schema.wide[0]


def test_a_huge_value_at_prediction_stays_finite():
    largest = np.finfo(np.float32).max
    assert_array_equal(Schema.plain(2).encode(np.array([[1e99, -1e99]]), ""), [[largest, -largest]])


def assert_is_matrix(matrix, layout, expected):
    assert (matrix.format, matrix.indices.dtype, matrix.indptr.dtype) == (layout, "i4", "i8")
    assert all((np.diff(line) > 0).all() for line in np.split(matrix.indices, matrix.indptr))
    assert_array_equal(matrix.toarray(), expected)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
@pytest.mark.parametrize("dtype", ["f4", "f8", "i8", "?"])
def test_every_sparse_format(layout, dtype):
    dense, rows = WHOLE.astype(dtype), np.array([1, 5, 30])
    X = sp.coo_matrix(dense).asformat(layout)
    data = read(X)
    assert_is_matrix(data.X, "csc", dense)
    assert_is_matrix(data.schema.encode(X, ""), "csr", dense)
    assert_is_matrix(take_rows(data.X, rows), "csc", dense[rows])


@pytest.mark.parametrize("kind", [sp.csr_array, sp.csc_array])
@pytest.mark.parametrize("indices", [[1, 0, 1, 0], [0, 1, 2, 0]], ids=["unsorted", "sorted"])
def test_untidy_sparse_input_is_tidied_but_not_written_to(kind, indices):
    X = kind((np.float32([1, 2, 3, 0]), indices, [0, 3, 4, 4]), shape=(3, 3))
    for array in X.data, X.indices, X.indptr:
        array.flags.writeable = False
    data = read(X)
    assert_is_matrix(data.X, "csc", X.toarray())
    assert_is_matrix(data.schema.encode(X, ""), "csr", X.toarray())
    assert data.X.data.all()


@pytest.mark.parametrize("layout", ["csr", "csc", "bsr", "coo"])
@pytest.mark.parametrize("value", [-1, 9999])
def test_malformed_sparse_indices_are_refused(layout, value):
    for array in ("row", "col") if layout == "coo" else ("indices", "indptr"):
        X = sp.coo_array(WHOLE).asformat(layout)
        getattr(X, array)[1] = value
        with pytest.raises(ValueError, match="malformed sparse"):
            read(X)
