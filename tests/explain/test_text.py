"""The text of a tree is read back as rules, which must predict what the tree does."""

import re

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from numpy.testing import assert_allclose
from raw_frames import SIZES, raw_frame
from sklearn.exceptions import NotFittedError

import cyboost as cb

FRAME, TARGET = raw_frame()
READERS = {
    "area": float,
    "size": SIZES.index,
    "sold": lambda time: pd.to_datetime(time, utc=True),
    "wait": pd.Timedelta,
}


def holds(condition, row):
    if condition.startswith("no level of"):
        return False
    name, test, gaps = re.fullmatch(r"(\w+) (.*?)(?: \(or (.*)\))?", condition).groups("")
    if re.fullmatch("is (missing|new|missing or new)", test):
        test, gaps = "in {}", test
    if pd.isna(value := row[name]):
        return "missing" in gaps
    if value == "unheard of":
        return "new" in gaps
    word, operand = re.fullmatch(r"(<=|>|is not|is|not in|in) \{?(.*?)\}?", test).groups()
    if word in ("<=", ">"):
        return (READERS[name](value) <= READERS[name](operand)) == (word == "<=")
    return (value in operand.split(", ")) != ("not" in word)


def follow(text, row):
    depth = 0
    for line in text.splitlines():
        indent, rest = line.split("|--- ")
        condition, _, outcome = rest.partition(": ")
        if len(indent) == 4 * depth and holds(condition, row):
            if outcome:
                return float(outcome.split()[0])
            depth += 1
    raise AssertionError(f"No rule holds for {row}.")


@pytest.mark.parametrize(
    "model",
    [
        cb.RandomForestRegressor(1, max_depth=7, random_state=0),
        cb.ExtraTreesRegressor(1, max_depth=7, random_state=0),
        cb.AdaBoostRegressor(n_estimators=1, random_state=0),
    ],
)
def test_the_rules_predict_what_the_tree_does(model):
    tree = model.fit(FRAME, TARGET)[0]
    text = cb.export_text(tree, max_depth=None, max_levels=None, digits=9)
    rows = pd.concat([FRAME[:150], FRAME[:15].assign(town="unheard of", street="unheard of")])
    found = [follow(text, row) for row in rows.to_dict("records")]
    assert_allclose(found, tree.predict(rows), rtol=1e-8)


def test_hundreds_of_levels_are_counted():
    names = np.tile([f"shop {at}" for at in range(300)], 20)[:, None].astype(object)
    frame = pd.DataFrame(names, columns=["shop"])
    tree = cb.DecisionTreeRegressor(max_depth=1).fit(frame, np.arange(6000) % 3 == 0)
    lines = cb.export_text(tree, max_levels=2).splitlines()
    assert lines[0].startswith("|--- shop in {shop 1, shop 10 and 198 more}")
    assert lines[1].startswith("|--- shop in {shop 0, shop 102 and 98 more}")
    tree.fit(frame, frame.shop.isin(["shop 7", "shop 9"]))
    assert "shop not in {shop 7, shop 9} (or missing or new): 0" in cb.export_text(tree)


@pytest.mark.parametrize(
    ("values", "condition"),
    [
        (pd.to_datetime(["2021-03-03", "2021-03-05"]), "x <= 2021-03-04"),
        (pd.to_datetime(["2021-03-03", "2021-03-04"]), "x <= 2021-03-03 12:00 UTC"),
        (pd.to_timedelta([1, 2], "D"), "x <= 1 day, 12:00:00"),
        ([0.1, 0.2], "x <= 0.15"),
        ([1234567, 1234568], "x <= 1234567.5"),
        ([1e-30, 2e-30], "x <= 1.5e-30"),
        ([1.0, np.nan], "x is not missing"),
        (["missing", "other"], "x is 'missing'"),
        (["", "two\nlines"], "x is 'two\\nlines'"),
    ],
)
def test_spellings(values, condition):
    frame = pd.concat([pd.DataFrame({"x": values})] * 5)
    text = cb.export_text(cb.DecisionTreeRegressor().fit(frame, [0, 1] * 5))
    assert re.search(re.escape(condition) + r"(:| \()", text)


def test_thresholds_on_one_path_read_differently():
    X = np.c_[[100, 144.9631, 144.9632, 144.9633, 144.9634]]
    tree = cb.DecisionTreeRegressor().fit(X, [0, 1, 2, 3, 4])
    thresholds = np.sort(np.float64(re.findall(r"<= ([\d.]+)", cb.export_text(tree, digits=4))))
    assert (np.diff(thresholds) > 0).tolist() == [True] * 3
    assert "<= 145:" in cb.export_text(tree, digits=3, max_depth=1).replace(" (or missing)", "")


def test_residuals_that_cancel_read_as_zero():
    tree = cb.GradientBoostingRegressor(n_estimators=1).fit(FRAME, TARGET).estimators_[0, 0]
    assert cb.export_text(tree, max_depth=0).startswith("all rows: 0 (")


def test_classes_names_and_depth():
    X, labels = np.arange(12)[:, None], np.repeat(["a", "b", "c"], [6, 4, 2])
    forest = cb.RandomForestClassifier(1, bootstrap=False).fit(X, labels)
    assert cb.export_text(forest[0], max_depth=1, feature_names=["age"]).splitlines() == [
        "|--- age <= 5.5: 100% a (6 rows)",
        "|--- age > 5.5 (or missing): 66.7% b (6 rows in 2 leaves)",
    ]
    text = cb.export_text(forest[0], max_depth=0, class_names="ABC")
    assert text == "all rows: 50% A (12 rows in 3 leaves)"


def test_what_is_refused():
    forest = cb.RandomForestClassifier(1).fit(FRAME, TARGET > 8)
    with pytest.raises(TypeError, match="estimators_"):
        cb.export_text(forest)
    with pytest.raises(TypeError, match=r"estimators_\[0, 0\]"):
        cb.export_text(cb.GradientBoostingRegressor(n_estimators=1).fit(FRAME, TARGET)[0])
    with pytest.raises(TypeError, match="from_sklearn"):
        cb.export_text(sklearn.tree.DecisionTreeRegressor())
    with pytest.raises(NotFittedError):
        cb.export_text(cb.DecisionTreeRegressor())
    for name, value in [("max_depth", -1), ("class_names", "a"), ("feature_names", "a")]:
        with pytest.raises(ValueError, match=name):
            cb.export_text(forest[0], **{name: value})
