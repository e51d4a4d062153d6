"""The pages show the committed benchmark results, and the arithmetic between them is right."""

import importlib
import re
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[1]


@pytest.fixture
def benchmarks(monkeypatch):
    monkeypatch.syspath_prepend(CHECKOUT)
    for name in ("pages", "timing"):
        importlib.import_module(f"benchmarks.{name}")
    return importlib.import_module("benchmarks")


def make_row(name, cells):
    cells = {label: {"runs": runs} for label, runs in cells.items()}
    return {"table": "fit", "group": "forest", "name": name, "cells": cells, "setup": {"a": name}}


ROWS = [
    make_row("a", {"cyboost": [1, 2, 9], "scikit-learn": [200, 200, 200], "fast": [9, 16, 16]}),
    make_row("b", {"cyboost": [2, 2, 2], "scikit-learn": [8, 8, 8], "fast": [0.8, 1, 1.2]}),
]


def plain(text):
    return text.replace("\N{MULTIPLICATION SIGN}", "x").replace("\N{EN DASH}", "-")


def test_the_pages_show_the_results_file(benchmarks):
    pages, rows = benchmarks.pages, benchmarks.results.load(benchmarks.results.PUBLISHED)
    texts = [page.read_text("utf-8") for page in pages.PAGES]
    assert sorted(re.findall(r"generated: (\w+)", "".join(texts))) == sorted(pages.BLOCKS)
    for text in texts:
        assert text == pages.fill(text, rows), "Run `python -m benchmarks.pages`."
    assert len(texts[-1].splitlines()) <= 120


def test_a_line_has_the_geometric_mean_and_range_of_the_ratios_of_medians(benchmarks):
    line = plain(benchmarks.pages.BLOCKS["fit"](ROWS)).splitlines()[-1]
    assert line == "| forest | 20x (4.0-100) | 2.0x (0.50-8.0) | fast |"


def test_the_worst_row_is_shown_with_its_spread(benchmarks):
    text = plain(benchmarks.pages.smallest_leads(ROWS))
    assert "faster in 1 of the 2 rows" in text
    assert text.endswith("| fit: forest: b | 2.0 s ±0% | fast | 0.50x ±20% | 1 of 2 |")


@pytest.mark.parametrize(
    ("seconds", "shown"), [(358, "360 s"), (0.9996, "1.0 s"), (0.00996, "10 ms"), (2e-7, "0.20 µs")]
)
def test_figures_have_two_digits(benchmarks, seconds, shown):
    assert benchmarks.report.show_seconds(seconds) == shown


def test_results_survive_their_file(benchmarks, tmp_path):
    benchmarks.results.save(ROWS, tmp_path / "results.json")
    assert benchmarks.results.load(tmp_path / "results.json") == ROWS


@pytest.mark.parametrize(("each", "extrapolated"), [(2, True), (0.05, True), (0.001, False)])
def test_extrapolation_counts_one_off_costs_once(benchmarks, monkeypatch, each, extrapolated):
    sizes = []
    monkeypatch.setattr(
        benchmarks.timing, "perf_counter", lambda: sum(0.5 + each * size for size in sizes)
    )
    task = benchmarks.timing.Extrapolated(sizes.append, 100, lambda result: {"score": 1})
    for _ in range(2):
        seconds, facts = task.run()
        assert seconds == pytest.approx(0.5 + each * 100)
        assert set(facts) == ({"extrapolated_from"} if extrapolated else {"score"})
    assert (max(sizes) < 50) == extrapolated
