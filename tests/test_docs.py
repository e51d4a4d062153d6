"""The manual is complete, and its code runs, as does that of the docstrings and of examples/."""

import doctest
import importlib
import pkgutil
import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal

import cyboost

CHECKOUT = Path(__file__).resolve().parents[1]
PAGES = sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/**/*.md")])
RELEASED_PAGES = sorted(CHECKOUT.glob("tests/manual_*/*.md"))
BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!\w+:)([^)#]+)[^)]*\)")
MODULES_WITH_EXAMPLES = [
    ".".join(path.relative_to(CHECKOUT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(CHECKOUT.glob("cyboost/**/*.py"))
    if ">>> " in path.read_text("utf-8")
]
# These are not built for every platform, or do not import beside every scikit-learn.
CAN_BE_ABSENT = {"onnxruntime", "quantile_forest", "shap", "skl2onnx", "treelite"}


@pytest.fixture(autouse=True)
def leave_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    pyplot.close("all")


def skip_unless_installed(code):
    imports = " ".join(re.findall(r"^(?:import|from) .*", code, re.MULTILINE))
    for module in CAN_BE_ABSENT.intersection(re.findall(r"\w+", imports)):
        pytest.importorskip(module, exc_type=ImportError)


def path_of(page):
    return page.relative_to(CHECKOUT).as_posix()


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES + RELEASED_PAGES if BLOCK.search(page.read_text("utf-8"))],
    ids=path_of,
)
def test_a_page_runs_from_top_to_bottom(page):
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        skip_unless_installed(block[1])
        lines_before = "\n" * text.count("\n", 0, block.start(1))  # for a true line in a traceback
        exec(compile(lines_before + block[1], page, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=path_of)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    assert [link for link in LINK.findall(prose) if not (page.parent / link).exists()] == []


def test_every_page_is_in_the_navigation():
    listed = re.findall(r"\S+\.md$", (CHECKOUT / "mkdocs.yml").read_text("utf-8"), re.MULTILINE)
    assert sorted(listed) == sorted(map(path_of, PAGES))


def test_the_reference_has_every_public_name_and_no_other():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    documented = set(map(pkgutil.resolve_name, re.findall(r"^::: (\S+)", text, re.MULTILINE)))
    modules = cyboost, cyboost.plot, cyboost.dask
    public = {getattr(module, name) for module in modules for name in module.__all__}
    tree = cyboost.DecisionTreeRegressor().fit([[0], [1]], [0, 1])
    results = {type(tree.tree_), type(cyboost.shap_values(tree, [[0]]))}
    assert documented == public | results


@pytest.mark.parametrize("name", MODULES_WITH_EXAMPLES)
def test_docstring_examples(name):
    module = importlib.import_module(name)
    tests = [test for test in doctest.DocTestFinder().find(module) if test.examples]
    assert tests
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    for test in tests:
        skip_unless_installed("".join(example.source for example in test.examples))
        assert runner.run(test).failed == 0, test.name


def test_the_example_goes_from_a_raw_frame_to_a_saved_model():
    run = SimpleNamespace(**runpy.run_path(str(CHECKOUT / "examples/rents.py")))
    assert run.forest.score(run.X_test, run.y_test) > 0.9
    assert 0.87 < run.y_test.between(run.lower, run.upper).mean() < 0.93
    assert_allclose(run.why.base_values + run.why.values.sum(1), run.forest.predict(run.flat))
    assert_array_equal(run.served.predict_interval(run.X_test).T, [run.lower, run.upper])
