"""Time cyboost and its peers in turns, and print Markdown tables.

Real data sets are the Parquet files in $CYBOOST_DATA (default: ../shared/data, beside the
checkout) with 4,000 rows or more. The label is the column `target`: floats for regression, any
other type for classes. The peers are in the dependency group `bench`.
"""

import argparse
import os
import platform
import sys
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from time import perf_counter

from cpuinfo import get_cpu_info

from benchmarks import CHECKOUT, pages, results
from benchmarks.libraries import PACKAGES
from benchmarks.report import report, show_cell
from benchmarks.runner import Runner
from benchmarks.suites import all_rows
from cyboost._kernels import SIMD


def parse_arguments():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("texts", nargs="*", metavar="TEXT", help="only rows with one of these in the title")
    add("--list", action="store_true", help="print the titles, and run nothing")
    add("--resume", action="store_true", help="skip the rows that the results file has")
    add("--seed", type=int, default=0, help="of the data and the models")
    add("--scale", type=float, default=1.0, help="multiply the numbers of rows, for a quick try")
    add("--full", action="store_true", help="run all peers, whole: it takes hours")
    add("--timeout", type=float, help="seconds for a run (default: 200, or 1200 with --full)")
    where = parser.add_mutually_exclusive_group().add_argument
    where("--file", type=Path, help="merge into this file (default: one in build/)")
    where("--publish", action="store_true", help="merge into benchmarks/results.json and the pages")
    arguments = parser.parse_args()
    unpublished = arguments.file or CHECKOUT / "build" / f"results-{arguments.scale:g}.json"
    arguments.file = results.PUBLISHED if arguments.publish else unpublished
    arguments.timeout = arguments.timeout or (1200 if arguments.full else 200)
    return arguments


def describe_setup(arguments):
    versions = {}
    for name in PACKAGES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    processor = get_cpu_info().get("brand_raw", platform.machine())
    return {
        "machine": f"{processor}, {os.cpu_count()} cores, {SIMD} kernels, "
        f"{platform.system()}, Python {platform.python_version()}",
        "versions": versions,
        "seed": arguments.seed,
        "scale": arguments.scale,
    }


def after_heat(row, kept):
    """The row without the peers that lost its heat, if that has been run."""
    if row.heat not in kept or not results.leads(kept[row.heat]):
        return row
    labels = "cyboost", results.fastest(kept[row.heat])
    return replace(row, entries={label: row.entries[label] for label in labels})


def run(arguments, chosen, titles, kept):
    """Run the chosen rows, and keep each in `kept` and in the file as soon as it is done."""
    setup, start = describe_setup(arguments), perf_counter()
    runner = Runner(arguments.seed, arguments.scale, arguments.full, arguments.timeout)
    try:
        for rows in filter(None, chosen):
            entered = rows if arguments.full else [after_heat(row, kept) for row in rows]
            for row in runner.run(entered):
                kept[results.title(row)] = row | {"setup": setup}
                cells = " | ".join(f"{label} {show_cell(row, label)}" for label in row["cells"])
                progress = f"[{perf_counter() - start:4.0f} s] {results.title(row)} | {cells}"
                print(progress, file=sys.stderr, flush=True)
            order = dict.fromkeys([*titles, *kept])
            results.save([kept[title] for title in order if title in kept], arguments.file)
            if arguments.publish:
                pages.write()
    finally:
        runner.close()


def main():
    arguments = parse_arguments()
    everything = list(all_rows(arguments.full))
    titles = [results.title(vars(row)) for rows in everything for row in rows]
    wanted = [title for title in titles if results.matches(title, arguments.texts)]
    if not wanted:
        sys.exit(f"No row has any of {arguments.texts} in its title. --list prints the titles.")
    if arguments.list:
        print("\n".join(wanted))
        return
    stored = results.load(arguments.file) if arguments.file.exists() else []
    # The rows of a trial make way for real ones, but real ones are never lost to a trial.
    if arguments.scale != 1 and any(row["setup"]["scale"] == 1 for row in stored):
        sys.exit(f"{arguments.file} holds rows at full scale. Give the trial another --file.")
    kept = {results.title(row): row for row in stored if row["setup"]["scale"] == arguments.scale}
    due = set(wanted) - set(kept if arguments.resume else ())
    chosen = [[row for row in rows if results.title(vars(row)) in due] for rows in everything]
    run(arguments, chosen, titles, kept)
    print(report([kept[title] for title in wanted]))


if __name__ == "__main__":
    main()
