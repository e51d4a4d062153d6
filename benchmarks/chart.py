"""The headline chart: how many times as fast as each peer cyboost fits and predicts."""

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from benchmarks.report import REAL, TIMES, mean_ratios, ratios, show_ratio
from benchmarks.suites import HEADLINE

COLOURS = {
    "scikit-learn": "#e69f00",
    "LightGBM": "#009e73",
    "intelex": "#0072b2",
    "YDF": "#cc79a7",
    "aoclda": "#555555",
    "onnxruntime": "#56b4e9",
}
PANELS = {
    "Fit 100,000 rows": ("fit", "large"),
    "Fit real sets (geometric mean)": ("fit", REAL),
    "Predict 10,000 rows": ("predict", "batch"),
}


def _leads(results, suite, model, name):
    rows = [result for result in results if (result["suite"], result["table"]) == (suite, model)]
    if name == REAL:
        return {peer: mean for peer, (mean, _) in mean_ratios(rows).items()}
    return next((ratios(row) for row in rows if row["name"] == name), {})


def draw(results, path):
    leads = {
        (title, model): _leads(results, suite, model, name)
        for title, (suite, name) in PANELS.items()
        for model in HEADLINE
    }
    values = [1, *(lead for found in leads.values() for lead in found.values())]
    figure = Figure(figsize=(11, 5.5), layout="constrained")
    figure.suptitle("How many times as fast cyboost is, on one thread", fontweight="bold")
    for axes, title in zip(figure.subplots(1, len(PANELS), sharey=True), PANELS, strict=True):
        for place, model in enumerate(HEADLINE):
            found = leads[title, model]
            for order, (peer, lead) in enumerate(found.items()):
                y = place + 0.21 * (order - (len(found) - 1) / 2)
                axes.barh(y, lead - 1, left=1, height=0.18, color=COLOURS[peer])
                axes.text(1.08 * max(lead, 1), y, show_ratio(lead), va="center", fontsize=9)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set(title=title, xscale="log", xlim=(0.8 * min(values), 3 * max(values)))
        axes.set_yticks(range(len(HEADLINE)), HEADLINE)
        axes.set_ylim(len(HEADLINE) - 0.45, -0.4)
        axes.xaxis.set_major_formatter(lambda value, _: f"{value:g}{TIMES}")
        axes.xaxis.set_minor_formatter("")
        axes.tick_params(left=False)
        axes.spines[["left", "top", "right"]].set_visible(False)
    peers = [peer for peer in COLOURS if any(peer in found for found in leads.values())]
    handles = [Patch(color=COLOURS[peer], label=f"vs {peer}") for peer in peers]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(COLOURS), frameon=False)
    figure.savefig(path, dpi=120)
