"""Results as Markdown. A result is a row's JSON: its names, its setup and a cell per library."""

from itertools import groupby
from statistics import geometric_mean

REAL = "real sets, geometric mean"
N_SMALLEST = 15
TIMES = "\N{MULTIPLICATION SIGN}"
LEGEND = f"""\
A cell holds the wall time, the test score in brackets (accuracy or R²) and, for a peer, how many
times as fast cyboost is. Unless a row says otherwise there is one thread, and 100 trees, 200 stumps
or 50 rounds of AdaBoost.R2. LightGBM grows as many trees, of the same depth. LightGBM, intelex and
aoclda bin the features. "Large" is 100,000 {TIMES} 50 for classes and 100,000 {TIMES} 20 for
regression. A batch is 10,000 rows, through models fitted on 10,000; scikit-learn, onnxruntime and
shap are given cyboost's trees. Against least-error stumps, the peers use their own kind of stump.

~ marks a peer's forest or stumps, timed at two smaller numbers of trees and extended along that
line, so that one-off costs count once. It has no score. `--full` runs these fits whole."""


def ratios(result):
    """How many times cyboost's value each peer's is, for the peers that have one."""
    values = {name: cell["value"] for name, cell in result["cells"].items() if "value" in cell}
    ours = values.pop("cyboost", None)
    return {name: value / ours for name, value in values.items()} if ours else {}


def mean_ratios(results):
    """Geometric means over the real sets, with the number of sets that each peer finished."""
    each = [ratios(result) for result in results if result["real"]]
    peers = dict.fromkeys(peer for found in each for peer in found)
    by_peer = {peer: [found[peer] for found in each if peer in found] for peer in peers}
    return {peer: (geometric_mean(found), len(found)) for peer, found in by_peer.items()}


def figure(number):
    return f"{number:,.0f}" if number >= 99.5 else f"{number:#.2g}".rstrip(".")


def show_ratio(ratio):
    return f"{figure(ratio)}{TIMES}"


def show_cell(cell, ratio=None):
    if "value" not in cell:
        return cell.get("failure", "")
    value, unit = cell["value"], cell.get("unit")
    if not unit:
        factor, unit = (1, "s") if value >= 1 else (1e3, "ms") if value >= 1e-3 else (1e6, "µs")
        value *= factor
    text = f"{'~' * ('scaled_from' in cell)}{figure(value)} {unit}"
    text += f" ({cell['score']:.3f})" if "score" in cell else ""
    return f"{text} **{show_ratio(ratio)}**" if ratio else text


def markdown(header, lines):
    lines = [header, ["---"] + ["---:"] * (len(header) - 1), *lines]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def table(results):
    libraries = list(dict.fromkeys(name for result in results for name in result["cells"]))
    one_thread = {r["name"]: r["cells"]["cyboost"].get("value") for r in results}
    lines = []
    for result in results:
        name, cells, leads = result["name"], result["cells"], ratios(result)
        shown = [show_cell(cells.get(library, {}), leads.get(library)) for library in libraries]
        alone = name.endswith("n_jobs=2") and one_thread.get(name.replace("=2", "=1"))
        if alone and "value" in cells["cyboost"]:
            shown[0] += f", {show_ratio(alone / cells['cyboost']['value'])} one thread"
        if result["stopped_at"]:
            name += f" (stops after {result['stopped_at']} rounds)"
        lines.append([name, *shown])
    if means := mean_ratios(results):
        shown = {peer: f"**{show_ratio(mean)}** ({n} sets)" for peer, (mean, n) in means.items()}
        lines.append([REAL, *(shown.get(library, "") for library in libraries)])
    return markdown(["", *libraries], lines)


def smallest_leads(results):
    timed = [r for r in results if ratios(r) and "unit" not in r["cells"]["cyboost"]]
    lines = []
    for result in sorted(timed, key=lambda r: min(ratios(r).values()))[:N_SMALLEST]:
        peer, lead = min(ratios(result).items(), key=lambda item: item[1])
        cells = result["cells"]
        lines.append(
            [title(result), show_cell(cells["cyboost"]), peer, show_cell(cells[peer], lead)]
        )
    return markdown(["", "cyboost", "fastest peer", "its time"], lines)


def title(result):
    return f"{result['suite']}: {result['table']}: {result['name']}"


def report(results):
    parts = [LEGEND]
    for (suite, name), group in groupby(results, key=lambda r: (r["suite"], r["table"])):
        parts += [f"### {suite}: {name}", table(list(group))]
    parts += ["### Smallest leads", smallest_leads(results)]
    failures = [
        f"- {title(result)}: {library}: {' '.join(cell['detail'].split())[:200]}"
        for result in results
        for library, cell in result["cells"].items()
        if cell.get("failure", "not installed") != "not installed"
    ]
    if failures:
        parts += ["### Failures", "\n".join(failures)]
    parts += ["### Hardware and versions", *dict.fromkeys(result["setup"] for result in results)]
    return "\n\n".join(parts)
