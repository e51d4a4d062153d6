"""Print every row of a results file as Markdown: python -m benchmarks.report [TEXT ...]"""

import argparse
from pathlib import Path
from statistics import median

from benchmarks import results

TIMES = "\N{MULTIPLICATION SIGN}"


def figure(number):
    """Two significant digits."""
    rounded = float(f"{number:.2g}")
    return f"{rounded:,.0f}" if rounded >= 10 else f"{rounded:#.2g}"


def show_seconds(seconds):
    seconds = float(f"{seconds:.2g}")
    factor, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{figure(seconds * factor)} {unit}"


def show_spread(spread):
    return ", one run" if spread is None else f" ±{spread:.0%}"


def show_lead(row, label):
    mark = "~" * ("extrapolated_from" in row["cells"][label])
    spread = show_spread(results.lead_spread(row, label))
    return f"{mark}{figure(results.leads(row)[label])}{TIMES}{spread}"


def show_value(cell):
    if "failure" in cell:
        return f"failed ({cell['failure']})"
    if "unit" in cell:
        return f"{figure(cell['runs'][0])} {cell['unit']}"
    mark = "~" * ("extrapolated_from" in cell)
    return mark + show_seconds(median(cell["runs"])) + show_spread(results.spread(cell["runs"]))


def show_cell(row, label):
    if label not in row["cells"]:
        return ""
    cell = row["cells"][label]
    text = show_value(cell)
    text += f" ({cell['score']:.3f})" if "score" in cell else ""
    text += f", {cell['stopped_at']} rounds" if "stopped_at" in cell else ""
    if lead := results.leads(row).get(label):
        text += f" **{figure(lead)}{TIMES}**"
    return text


def show_setup(setup):
    trial = f"**A trial on {100 * setup['scale']:g}% of the rows.** " if setup["scale"] != 1 else ""
    versions = ", ".join(f"{name} {version}" for name, version in setup["versions"].items())
    return f"{trial}{setup['machine']}; {versions}; seed {setup['seed']}."


def markdown(header, lines, align=None):
    lines = [header, align or ["---"] + ["--:"] * (len(header) - 1), *lines]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def grouped(rows):
    groups = {}
    for row in rows:
        groups.setdefault((row["table"], row["group"]), []).append(row)
    return groups


def report(rows):
    parts = [
        "A cell has the median time, its spread, the held-out accuracy or R² in brackets, and in "
        "bold its\nratio to the first cell. ~ marks an extrapolated time. docs/benchmarks.md has "
        "the method."
    ]
    for (table, group), members in grouped(rows).items():
        labels = list(dict.fromkeys(label for row in members for label in row["cells"]))
        lines = [[row["name"], *(show_cell(row, label) for label in labels)] for row in members]
        parts += [f"### {table}: {group}", markdown(["", *labels], lines)]
    return "\n\n".join([*parts, *dict.fromkeys(show_setup(row["setup"]) for row in rows)])


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.report", description=__doc__)
    parser.add_argument("texts", nargs="*", metavar="TEXT", help="only rows with one in the title")
    parser.add_argument("--file", type=Path, default=results.PUBLISHED)
    arguments = parser.parse_args()
    rows = results.load(arguments.file)
    rows = [row for row in rows if results.matches(results.title(row), arguments.texts)]
    if not rows:
        parser.error(f"no row has any of {arguments.texts} in its title")
    print(report(rows))


if __name__ == "__main__":
    main()
