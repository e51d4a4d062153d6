"""The code in the manual, in the docstrings and in examples/ runs."""

import doctest
import importlib
import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal

CHECKOUT = Path(__file__).resolve().parents[1]
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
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


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_a_page_runs_from_top_to_bottom(page):
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        skip_unless_installed(block[1])
        lines_before = "\n" * text.count("\n", 0, block.start(1))  # for a true line in a traceback
        exec(compile(lines_before + block[1], page, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    assert [link for link in LINK.findall(prose) if not (page.parent / link).exists()] == []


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
