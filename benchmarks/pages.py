"""Write the published results into the README and the manual: python -m benchmarks.pages

In each page, the text between `<!-- generated: NAME -->` and `<!-- end -->` is replaced.
"""

import re
from collections import Counter
from functools import partial
from statistics import geometric_mean

from benchmarks import CHECKOUT, results
from benchmarks.report import TIMES, figure, grouped, markdown, show_lead, show_setup, show_value

PAGES = (CHECKOUT / "README.md", CHECKOUT / "docs" / "benchmarks.md")
BLOCK = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
REFERENCES = ("scikit-learn", "shap")  # the libraries whose results cyboost reproduces
WITHOUT_PEERS = ("growth", "threads", "memory", "patch")  # tables that compare cyboost with itself
N_SMALLEST = 7
HEADLINES = {
    ("fit", "gradient boosting, real sets"): "Fit gradient boosting",
    ("fit", "gradient boosting, 1,000,000 noisy rows"): "The same on 1,000,000 noisy rows",
    ("fit", "AdaBoost, 200 stumps, real sets"): "Fit AdaBoost, 200 stumps",
    ("fit", "regression forest, real sets"): "Fit a regression forest",
    ("fit", "classification forest, real sets"): "Fit a classification forest",
    ("predict", "batch, full depth"): "Predict 10,000 rows with a forest",
    ("predict", "one row, all depths"): "Predict one row with a forest",
    ("explain", "SHAP values, 1,000 rows"): "SHAP values of 1,000 synthetic rows",
}


def summarize(rows, choose):
    """The lead over the peer that `choose` names in each row, or its mean and range over rows."""
    chosen = [(row, label) for row in rows if (label := choose(row))]
    leads = [results.leads(row)[label] for row, label in chosen]
    if len(chosen) < 2:
        return "".join(show_lead(*each) for each in chosen)
    mark = "~" * any("extrapolated_from" in row["cells"][label] for row, label in chosen)
    extremes = f"{figure(min(leads))}\N{EN DASH}{figure(max(leads))}"
    return f"{mark}{figure(geometric_mean(leads))}{TIMES} ({extremes})"


def reference(row):
    return next((label for label in REFERENCES if label in results.leads(row)), None)


def compare(rows):
    """The cells of a line: the lead over the reference, that over the fastest peer, and who."""
    peers = [peer for peer, _ in Counter(map(results.fastest, rows)).most_common()]
    alone = all(set(results.leads(row)) <= set(REFERENCES) for row in rows)
    if alone:
        return [summarize(rows, reference), "", ""]
    return [summarize(rows, reference), summarize(rows, results.fastest), ", ".join(peers)]


def compared(rows):
    return [row for row in rows if results.leads(row) and "unit" not in results.first_cell(row)]


def comparison(heading, lines):
    header = ["", heading, "Fastest peer", "Which"]
    return markdown(header, lines, ["---", "--:", "--:", "---"])


def table(name, heading, rows):
    groups = grouped(row for row in compared(rows) if row["table"] == name)
    lines = [[group, *compare(each)] for (_, group), each in groups.items()]
    subjects = [line[0].partition(",")[0] for line in lines]  # a model's lines stand together
    lines.sort(key=lambda line: subjects.index(line[0].partition(",")[0]))
    return comparison(heading, lines)


def headlines(rows):
    groups = grouped(compared(rows))
    lines = [[text, *compare(groups[key])] for key, text in HEADLINES.items() if key in groups]
    trial = any(row["setup"]["scale"] != 1 for row in rows)
    note = "\n\n**These figures are from a trial on fewer rows.**" * trial
    return comparison("scikit-learn or shap", lines) + note


def smallest_leads(rows):
    """The worst row of each of the groups whose worst row is worst."""

    def lead(row):
        return min(results.leads(row).values())

    rows = [row for row in compared(rows) if row["table"] not in WITHOUT_PEERS]
    groups = sorted(grouped(rows).values(), key=lambda group: min(map(lead, group)))
    lines = []
    for group in groups[:N_SMALLEST]:
        row = min(group, key=lead)
        peer, slower = results.fastest(row), sum(lead(each) < 1 for each in group)
        ours = show_value(results.first_cell(row))
        lost = f"{slower} of {len(group)}"
        lines.append([results.title(row), ours, peer, show_lead(row, peer), lost])
    header = ["Row", "cyboost", "Fastest peer", "Lead", "Lost in its group"]
    return (
        f"A peer is faster in {sum(lead(row) < 1 for row in rows)} of the {len(rows)} rows that "
        f"have one. These are the worst rows of the {len(lines)} groups with the smallest leads."
        f"\n\n{markdown(header, lines, ['---', '--:', '---', '--:', '--:'])}"
    )


def resources(rows):
    def ratio(table, group):
        return summarize(groups[table, group], results.fastest)

    groups, lines = grouped(rows), []
    for table, text in {
        "growth": "Time for 1,000,000 rows over that for 100,000",
        "threads": "Speed on two threads over that on one",
    }.items():
        parts = [f"{group} {ratio(table, group)}" for each, group in groups if each == table]
        lines += [f"- {text}: {'; '.join(parts)}."] * bool(parts)
    parts = []
    for (table, group), members in groups.items():
        cells = [cell for cell in map(results.first_cell, members) if "runs" in cell]
        if table == "memory" and cells:
            most = show_value(max(cells, key=lambda cell: cell["runs"]))
            parts.append(f"{group} {'at most ' * (len(cells) > 1)}{most}")
    return "\n".join(lines + [f"- Memory: {'; '.join(parts)}."] * bool(parts))


def setups(rows):
    """The setup of most rows, and for any other its tables and what differs."""
    found = Counter(show_setup(row["setup"]) for row in rows)
    (main, _), *others = found.most_common()
    lines = [main]
    for other, _ in others:
        tables = dict.fromkeys(row["table"] for row in rows if show_setup(row["setup"]) == other)
        new = [part for part in re.split("[,;] ", other) if part not in re.split("[,;] ", main)]
        lines.append(f"Rows of {', '.join(tables)} ran with {', '.join(new).rstrip('.')}.")
    return " ".join(lines)


BLOCKS = {
    "headlines": headlines,
    "setup": setups,
    "fit": partial(table, "fit", "scikit-learn"),
    "predict": partial(table, "predict", "scikit-learn"),
    "explain": partial(table, "explain", "shap or scikit-learn"),
    "resources": resources,
    "smallest": smallest_leads,
}


def fill(text, rows):
    return BLOCK.sub(lambda found: f"{found[1]}{BLOCKS[found[2]](rows)}\n{found[3]}", text)


def write():
    rows = results.load(results.PUBLISHED)
    for page in PAGES:
        page.write_text(fill(page.read_text("utf-8"), rows), "utf-8")


if __name__ == "__main__":
    write()
