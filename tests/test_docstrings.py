"""The docstrings of the public names are complete, and agree with the code and with each other."""

import ast
import inspect
import re
from functools import cache, cached_property

import numpy as np
import pandas as pd
import pytest
from numpydoc.docscrape import NumpyDocString
from numpydoc.validate import validate

import cyboost

EXPORTED = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (cyboost, cyboost.plot, cyboost.dask)
    for name in module.__all__
}
ESTIMATORS = {each.__name__: each for each in EXPORTED.values() if inspect.isclass(each)}
X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
Y = (X.a > X.b).astype(int)
# Users get these from a fitted model, and never call their constructors.
RESULTS = {
    "TreeView": lambda: fit("DecisionTreeRegressor").tree_,
    "ShapValues": lambda: cyboost.shap_values(fit("DecisionTreeRegressor"), X),
}
# Settings under which a fit has every attribute.
EVERYTHING_ON = {
    "n_estimators": 30,
    "bootstrap": True,
    "oob_score": True,
    "subsample": 0.5,
    "early_stopping": True,
    "n_iter_no_change": 5,
    "random_state": 0,
}
# numpydoc's checks of sections (GL), the summary (SS), parameters (PR) and results (RT, YD).
CHECKS = re.compile("GL0[35678]|SS0[1346]|PR0[1-579]|PR10|RT0[135]|YD01")
# What a classifier and its regressor may describe differently.
BY_TASK = {"criterion", "estimator", "init", "loss", "max_features", "monotonic_cst"}
BY_TASK |= {"oob_score", "scoring", "tol", "oob_score_", "estimators_", "n_trees_per_iteration_"}


@cache
def fit(name):
    model = ESTIMATORS[name]()
    settings = {key: value for key, value in EVERYTHING_ON.items() if key in model.get_params()}
    return model.set_params(**settings).fit(X, Y)


def entries(thing, section):
    return {each.name: each for each in NumpyDocString(inspect.getdoc(thing))[section]}


def own_members(kind):
    """By full name, the public methods and properties that do not come from scikit-learn."""
    return {
        f"{base.__module__}.{base.__name__}.{name}": member
        for base in kind.__mro__
        if base.__module__.startswith("cyboost.")
        for name, member in vars(base).items()
        if isinstance(member, property | cached_property) or inspect.isfunction(member)
        # Only skl2onnx calls those with its prefix.
        if not name.startswith(("_", "onnx_"))
    }


CLASSES = [*ESTIMATORS.values(), *(type(make()) for make in RESULTS.values())]
MEMBERS = {name: member for kind in CLASSES for name, member in own_members(kind).items()}
CALLABLES = EXPORTED | {name: each for name, each in MEMBERS.items() if inspect.isfunction(each)}


@pytest.mark.parametrize("name", CALLABLES)
def test_numpydoc_finds_nothing_missing(name):
    assert [error for error in validate(name)["errors"] if CHECKS.fullmatch(error[0])] == []
    assert name not in EXPORTED or ">>> " in CALLABLES[name].__doc__


@pytest.mark.parametrize("name", CALLABLES)
def test_the_documented_defaults_are_the_true_ones(name):
    signature = inspect.signature(CALLABLES[name]).parameters
    for names, entry in entries(CALLABLES[name], "Parameters").items():
        kinds, _, text = entry.type.partition(", default=")
        documented = ast.literal_eval(text) if text else inspect.Parameter.empty
        for parameter in names.split(", "):
            assert repr(documented) == repr(signature[parameter.lstrip("*")].default), parameter
        if kinds.startswith("{"):  # the rendered manual takes the first choice for the default
            assert ast.literal_eval(re.split("[,}]", kinds[1:])[0]) == documented, names


def test_properties_have_docstrings():
    assert [name for name, member in MEMBERS.items() if not member.__doc__] == []


def test_docstrings_are_markdown():
    texts = {name: each.__doc__ or "" for name, each in (EXPORTED | MEMBERS).items()}
    assert [name for name, text in texts.items() if re.search(r"``|:\w+:`|\.\. \w+::", text)] == []


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_documented_choices_are_the_accepted_ones(name):
    kind = ESTIMATORS[name]
    for parameter, entry in entries(kind, "Parameters").items():
        documented, accepted = entry.type.split(", default=")[0], kind._parameters[parameter]
        words = set(re.findall(r"'(\w+)'", accepted.describe()))
        assert set(re.findall(r"'(\w+)'", documented)) == set(filter(accepted.accepts, words))
        assert ("None" in documented) == accepted.accepts(None), parameter


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_documented_attributes_are_those_of_a_fit(name):
    model = fit(name)
    found = {each for each in dir(model) if re.fullmatch(r"[a-z]\w*_", each)}
    assert set(entries(type(model), "Attributes")) == {x for x in found if hasattr(model, x)}


@pytest.mark.parametrize("name", RESULTS)
def test_the_documented_attributes_are_those_of_a_result(name):
    result = RESULTS[name]()
    public = [each for each in dir(result) if not each.startswith("_")]
    found = {each for each in public if not callable(getattr(result, each))}
    assert set(entries(type(result), "Attributes")) == found


def twins():
    """Pairs of estimators, with the entries in which they may differ."""
    for name in ESTIMATORS:
        for old, new in ("RandomForest", "ExtraTrees"), ("DecisionTree", "ExtraTree"):
            if old in name:
                yield name, name.replace(old, new), set()
        if "Classifier" in name:
            yield name, name.replace("Classifier", "Regressor"), BY_TASK
        if "RandomForest" in name:
            tree = name.replace("RandomForest", "DecisionTree")
            yield name, tree, {"class_weight", "feature_importances_"}


@pytest.mark.parametrize(("first", "second", "may_differ"), list(twins()))
@pytest.mark.parametrize("section", ["Parameters", "Attributes"])
def test_twins_say_the_same(section, first, second, may_differ):
    one, other = (entries(ESTIMATORS[name], section) for name in (first, second))
    shared = (one.keys() & other.keys()) - may_differ
    assert shared
    for name in shared:
        assert " ".join(one[name].desc) == " ".join(other[name].desc), name
