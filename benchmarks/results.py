"""The results file, and the arithmetic of its rows. Like the reports, it needs no other package.

A row has a `table`, a `group`, a `name`, its number of `trees` or rounds, its `setup`, the seconds
that it `took` to measure, and its `cells` by label, of which the first is compared with each of the
others. A cell has its `runs`, in seconds unless it has a `unit`, or else a `failure`.
"""

import json
from statistics import median

from benchmarks import CHECKOUT

PUBLISHED = CHECKOUT / "benchmarks" / "results.json"


def load(path):
    stored = json.loads(path.read_text("utf-8"))
    return [row | {"setup": stored["setups"][row["setup"]]} for row in stored["rows"]]


def save(rows, path):
    """One row a line, with each setup stored once."""
    setups = {json.dumps(row["setup"]): None for row in rows}
    lines = (json.dumps(row | {"setup": [*setups].index(json.dumps(row["setup"]))}) for row in rows)
    parts = (",\n".join(each) for each in (setups, lines))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text('{{"setups": [\n{}\n], "rows": [\n{}\n]}}\n'.format(*parts), "utf-8")


def title(row):
    return f"{row['table']}: {row['group']}: {row['name']}"


def matches(title, texts):
    return not texts or any(text.lower() in title.lower() for text in texts)


def first_cell(row):
    return next(iter(row["cells"].values()))


def leads(row):
    """For each other cell that was measured, its median over the first cell's."""
    ours, others = first_cell(row), list(row["cells"].items())[1:]
    return {
        label: median(cell["runs"]) / median(ours["runs"])
        for label, cell in others
        if "runs" in cell and "runs" in ours
    }


def fastest(row):
    """The label of the peer with the least time."""
    return min(leads(row), key=leads(row).get)


def spread(runs):
    """Half the range over the median, or None for a single run."""
    return (max(runs) - min(runs)) / 2 / median(runs) if len(runs) > 1 else None


def lead_spread(row, label):
    """The spread of a lead from turn to turn."""
    turns = zip(row["cells"][label]["runs"], first_cell(row)["runs"], strict=False)
    return spread([theirs / ours for theirs, ours in turns])
