"""Numbers, times and levels as they arrive in text, or in another type than in the fit."""

from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from reading import read

AMOUNTS = np.random.default_rng(0).uniform(100, 9000, 200).round(2)
DAYS = pd.Series(pd.Timestamp("2019-01-01") + pd.to_timedelta(AMOUNTS * 1e4 // 60, "min"))
CLEAN_AND_TEXT = {
    "decimals": (AMOUNTS, AMOUNTS.astype(str)),
    "padded": (AMOUNTS.astype(int), [f" {int(each):06} " for each in AMOUNTS]),
    "exponents": (AMOUNTS, [f"{each:+.5E}" for each in AMOUNTS]),
    "booleans": (AMOUNTS > 999, (AMOUNTS > 999).astype(str)),
    "dates": (DAYS.dt.normalize(), DAYS.dt.strftime("%Y-%m-%d")),
    "months": (DAYS.dt.to_period("M"), DAYS.dt.strftime("%Y-%m")),
    "times": (DAYS, DAYS.dt.strftime("%Y-%m-%d %H:%M")),
    "zones": (DAYS - pd.Timedelta("2h"), DAYS.dt.strftime("%Y-%m-%dT%H:%M:%S+02:00")),
    "UTC": (DAYS, DAYS.dt.strftime("%Y-%m-%d %H:%M:%S UTC")),
    "pandas' durations": (DAYS - DAYS[0], DAYS - DAYS[0]),
    "Python's durations": (DAYS - DAYS[0], [each.to_pytimedelta() for each in DAYS - DAYS[0]]),
    "times of day": (DAYS.dt.time, DAYS.dt.strftime("%H:%M")),
}
GAPS = ["", " ", "?", "NA", "N/A", "n/a", "null", "NULL", "-", "NaN", None]


@pytest.mark.parametrize("hold", [pd.DataFrame, pl.DataFrame, pa.table, lambda X: np.c_[X["a"]]])
@pytest.mark.parametrize("name", CLEAN_AND_TEXT)
def test_text_is_read_as_what_it_spells(name, hold):
    clean, text = CLEAN_AND_TEXT[name]
    clean = pd.DataFrame({"a": [None] * len(GAPS) + list(clean)})
    X, expected = hold({"a": GAPS + list(map(str, text))}), read(clean)
    data = read(X)
    assert data.schema.columns == expected.schema.columns
    assert_array_equal(data.X, expected.X)
    assert_array_equal(data.schema.encode(X[5:20], ""), expected.X[5:20])


def test_text_for_ids_that_float64_would_merge_stays_a_category():
    for ids in [str(10**18 + at) for at in range(200)], ["1E5", "7E999"]:
        assert len(np.unique(read(pd.DataFrame({"id": ids * 2})).X)) == len(ids)
    nanoseconds = DAYS.astype("M8[ns]").astype("int64").astype(str).to_frame("when")
    assert not read(nanoseconds).schema.columns


def test_a_dtype_or_a_list_keeps_digits_as_levels():
    X = pd.DataFrame({"zip": ["01", "7", "?"] * 5})
    for data in read(X.astype("category")), read(X, categorical=["zip"]):
        assert data.schema.columns[0].levels == ["01", "7", "?"]


@pytest.mark.parametrize(
    ("cells", "shown"),
    [
        ([f"{each:.2f}".replace(".", ",") for each in AMOUNTS], r"\d,\d\d"),
        ([f"{each:,.2f}" for each in AMOUNTS], r"\d,\d{3}"),
        ([f"${each:,.2f}" if each > 6000 else "$0" for each in AMOUNTS], r"\$"),
        ([f"{each:,.2f} €".replace(",", "\xa0") for each in AMOUNTS], "€"),
        ([f"({each})" if each < 2000 else str(each) for each in AMOUNTS], r"\(\d"),
        ([f"{each / 100:.2f}%" for each in AMOUNTS], "%"),
        ([f"{each} kg" for each in AMOUNTS], "kg"),
        (["unknown", *AMOUNTS[1:].astype(str)], "unknown"),
        (DAYS.dt.strftime("%d/%m/%Y"), r"\d/\d"),
        (DAYS.dt.strftime("%m/%d/%y %I:%M %p"), "M"),
        (DAYS.dt.strftime("%d.%m.%Y"), r"\d\.\d"),
        (DAYS.dt.strftime("%Y/%m/%d"), r"\d/\d"),
        (DAYS.dt.strftime("%d-%b-%y"), "-"),
        (DAYS.dt.strftime("%A, %B %d, %Y"), "day"),
        (["soon", *DAYS[1:].dt.strftime("%Y-%m-%d")], "soon"),
    ],
)
def test_other_spellings_are_refused_unless_they_can_serve_as_categories(cells, shown):
    X = pd.DataFrame({"paid": cells})
    with pytest.raises(ValueError, match=rf"'paid' of X .* '[^']*{shown}[^']*' .*category dtype"):
        read(X)
    for usable in X.astype("category"), pd.concat([X] * 5):
        assert read(usable).schema.columns[0].kind == "category"


@pytest.mark.parametrize(
    "pattern",
    ["k{0}", "{0}-VHVEG", "{0:03}-45-{0:04}", "10.0.{0}.1", "{0}_1", "{0} {1} Road", "{0:x}a{0}"],
)
def test_ids_and_addresses_are_categories(pattern):
    words = ["".join(chr(97 + at // 26**power % 26) for power in range(3)) for at in range(200)]
    X = pd.DataFrame({"id": [pattern.format(at, word) for at, word in enumerate(words)]})
    assert read(X).schema.columns[0].kind == "category"


BIG = [2**60 + 1, 2**60 + 2, 2**61]
ISO = ["2024-01-01", "2024-01-02", "2024-01-03"]
SPELLINGS = [
    [["7", "8", "9"], ["7.0", "8.0", "9e0"], [7, 8, 9], [7.0, 8.0, 9.0]],
    [
        [1.2, 1.4, 1.6],
        np.float32([1.2, 1.4, 1.6]),
        ["1.2", "1.40", "1.6"],
        list(map(Decimal, ["1.2", "1.4", "1.6"])),
    ],
    [
        ISO,
        pd.to_datetime(ISO),
        list(map(date.fromisoformat, ISO)),
        [f"{day}T00:00Z" for day in ISO],
    ],
    [["Oak", "Ash", "Elm"], [" Oak", "ASH", "elm\t"], [b"Oak", b"Ash", b"Elm"]],
    [
        BIG,
        pd.array(BIG, "Int64"),
        pd.Categorical(BIG),
        list(map(str, BIG)),
        [f"{n}.0" for n in BIG],
    ],
    [
        pd.cut([5, 25, 45], [0, 18, 35, 60]),
        pd.cut([5, 25, 45], [0.0, 18, 35, 60]),
        ["(0,18]", "(18,35]", "(35,60]"],
    ],
]


@pytest.mark.parametrize("repeats", [1, 20])
@pytest.mark.parametrize("spellings", SPELLINGS)
def test_a_level_is_found_in_any_spelling(spellings, repeats):
    for fitted in spellings:
        data = read(pd.DataFrame({"c": fitted}), categorical=["c"])
        for served in spellings:
            batch = pd.DataFrame({"c": served}).iloc[[0, 1, 2] * repeats]
            assert_array_equal(
                data.schema.encode(batch, "").ravel(), np.tile(data.X[:, 0], repeats)
            )


def test_a_spelling_that_fits_two_levels_or_a_neighbouring_integer_is_unknown():
    schema = read([["us"], ["US"], [BIG[0]]], categorical=[0]).schema
    found = schema.encode([["Us"], [BIG[1]], ["us"], ["US"]], "").ravel()
    assert_array_equal(np.isnan(found), [True, True, False, False])
    assert found[2] != found[3]


def test_a_float_is_a_large_integer_only_if_no_other_level_rounds_to_it():
    ids = [2**60, 2**60 + 1, 2**61 + 1]
    data = read([[each] for each in ids], categorical=[0])
    assert_array_equal(
        data.schema.encode(np.c_[ids].astype(float), "").ravel(), [np.nan, np.nan, 2]
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_rows", [25, 100])
def test_a_batch_with_no_known_level_is_pointed_out(n_rows):
    X = pd.DataFrame({"wood": ["oak", "ash"] * 50, "id": [f"k{at}" for at in range(100)]})
    schema, batch = read(X).schema, X[:n_rows]
    for codes in batch.assign(wood=3), batch.assign(wood=3).to_dict("records"):
        with pytest.warns(UserWarning, match="'wood' of X has none of the levels.* holds 3"):
            schema.encode(codes, "")
    for harmless in batch.assign(id="new"), batch.assign(wood=None), batch[:3].assign(wood=3):
        assert np.isnan(schema.encode(harmless, "")).any()
