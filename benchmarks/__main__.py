"""Time cyboost and its peers in one run, and print Markdown tables.

Real data sets are the Parquet files in $CYBOOST_DATA (default: ../shared/data, beside the
checkout) with 4,000 rows or more. The label is the column `target`: floats for regression, any
other type for classes. The peers are in the dependency group `bench`.
"""

import argparse
import importlib.metadata
import json
import os
import platform
import sys
from pathlib import Path
from time import perf_counter

from cpuinfo import get_cpu_info

from benchmarks import CHECKOUT, chart
from benchmarks.libraries import PACKAGES
from benchmarks.report import ratios, report, show_cell, title
from benchmarks.runner import Runner
from benchmarks.suites import SUITES


def parse_arguments():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} (default: all)")
    add("--only", default="", metavar="TEXT", help="the rows with TEXT in 'suite: table: name'")
    add("--seed", type=int, default=0, help="of the data and the models")
    add("--scale", type=float, default=1.0, help="multiply the numbers of rows, for a quick try")
    add("--full", action="store_true", help="fit slow peers whole, and score them")
    add("--timeout", type=float, help="seconds for a cell (default: 90, or 900 with --full)")
    add("--json", type=Path, metavar="PATH", help="merge into this file (default: in build/)")
    add("--report", action="store_true", help="print all rows in the JSON file")
    add("--chart", type=Path, metavar="PATH", help="draw the chart from the JSON file")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no suite is named {min(unknown)!r}; choose from {', '.join(SUITES)}")
    if not (arguments.suites or arguments.report or arguments.chart):
        arguments.suites = list(SUITES)
    # A quick try must not replace real figures.
    suffix = "" if arguments.scale == 1 else f"-scale-{arguments.scale:g}"
    arguments.json = arguments.json or CHECKOUT / "build" / f"benchmarks{suffix}.json"
    arguments.timeout = arguments.timeout or (900 if arguments.full else 90)
    return arguments


def describe_setup(arguments):
    from cyboost._kernels import SIMD

    installed = {
        d.name.lower().replace("_", "-"): d.version for d in importlib.metadata.distributions()
    }
    versions = ", ".join(f"{name} {installed[name]}" for name in PACKAGES if name in installed)
    return (
        f"{get_cpu_info().get('brand_raw', platform.machine())}, {os.cpu_count()} cores, "
        f"{SIMD} kernels, {platform.system()}, Python {platform.python_version()}; {versions}; "
        f"seed {arguments.seed}, scale {arguments.scale:g}."
    )


def run(arguments, rows, results):
    """Run the rows, and keep each in `results` and in the JSON file as soon as it is done."""
    setup, start = describe_setup(arguments), perf_counter()
    runner = Runner(arguments.seed, arguments.scale, arguments.full, arguments.timeout)
    arguments.json.parent.mkdir(parents=True, exist_ok=True)
    for name, (suite, row) in rows.items():
        result = results[name] = {"suite": suite, **runner.run(row), "setup": setup}
        arguments.json.write_text(json.dumps(list(results.values()), indent=1))
        leads = ratios(result)
        cells = (f"{k} {show_cell(cell, leads.get(k))}" for k, cell in result["cells"].items())
        print(f"[{perf_counter() - start:3.0f} s] {name}: {', '.join(cells)}", file=sys.stderr)
    runner.close()


def main():
    arguments = parse_arguments()
    rows = {
        title({"suite": suite, **vars(row)}): (suite, row)
        for suite, make_rows in SUITES.items()
        for row in make_rows()
    }
    chosen = {
        name: (suite, row)
        for name, (suite, row) in rows.items()
        if suite in arguments.suites and arguments.only.lower() in name.lower()
    }
    kept = json.loads(arguments.json.read_text()) if arguments.json.exists() else []
    results = {title(result): result for result in kept}
    if arguments.suites and not chosen:
        sys.exit(f"No row of {', '.join(arguments.suites)} has {arguments.only!r} in its name.")
    if not (chosen or results):
        sys.exit(f"{arguments.json} holds no results. Run a suite first.")
    if chosen:
        run(arguments, chosen, results)
    if chosen or arguments.report:
        shown = rows | results if arguments.report else chosen
        print(report([results[name] for name in shown if name in results]))
    if arguments.chart:
        chart.draw(list(results.values()), arguments.chart)


if __name__ == "__main__":
    main()
