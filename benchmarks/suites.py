"""The rows, most important first. Rows in one list take turns together, and may share entries."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from benchmarks import actions
from benchmarks.data import Noisy, Real, Synthetic, Text, real_sets
from benchmarks.libraries import Model


@dataclass(frozen=True)
class Entry:
    """What one cell measures: `action(trial, *arguments)`."""

    library: str
    model: Model
    data: Synthetic | Noisy | Text | Real
    action: Callable = actions.fit
    arguments: tuple = ()


@dataclass(frozen=True)
class Row:
    table: str
    group: str  # rows of one group are summed up in one line of the manual
    name: str
    entries: dict[str, Entry]  # by label; the first is compared with each of the others
    heat: str | None = None  # the title of a smaller row, whose fastest peer alone takes part


STUMPS = Model("AdaBoostClassifier", 200, depth=1)
R2 = Model("AdaBoostRegressor", 50, depth=3)
REGRESSION = Model("RandomForestRegressor", 100)
CLASSIFICATION = Model("RandomForestClassifier", 100)
EXTRA_REGRESSION = Model("ExtraTreesRegressor", 100)
EXTRA_CLASSIFICATION = Model("ExtraTreesClassifier", 100)
GRADIENT = Model("GradientBoostingClassifier", 100, depth=3)
GRADIENT_REGRESSION = Model("GradientBoostingRegressor", 100, depth=3)
BOOSTERS = {"gradient boosting": "GradientBoosting", "AdaBoost": "AdaBoost"}
DEPTHS = (3, 6)
MILLION = 1_000_000
SKLEARN = ("scikit-learn",)
BINNING = ("LightGBM", "XGBoost", "HistGradientBoosting")


def versus(peers, model, data, action=actions.fit, *arguments, ours="cyboost"):
    theirs = replace(model, least_error=False)
    entries = {ours: Entry(ours, model, data, action, arguments)}
    return entries | {peer: Entry(peer, theirs, data, action, arguments) for peer in peers}


def fit_row(table, group, name, model, data):
    if model.depth:
        peers = BINNING
    else:
        peers = ("intelex", "aoclda") if model.name == CLASSIFICATION.name else ("intelex",)
    return Row(table, group, name, versus((*SKLEARN, *peers), model, data))


def synthetic(model, n_rows, n_features=20, change=None):
    return Synthetic(n_rows, n_features, 2 if model.classification else 0, change)


def large(model):
    return synthetic(model, 100_000, 50 if model.classification else 20)


def having(model, n_trees=None, **options):
    return replace(model, n_trees=n_trees or model.n_trees, options=tuple(options.items()))


def spell_depth(depth):
    return f"depth {depth}" if depth else "full depth"


def large_and_real(title, model):
    yield fit_row("fit", f"{title}, large", model.kind.lower(), model, large(model))
    for real in real_sets(model.classification):
        yield fit_row("fit", f"{title}, real sets", real.name, model, real)


def forests():
    yield from large_and_real("regression forest", REGRESSION)
    yield from large_and_real("classification forest", CLASSIFICATION)


def boosting_on_real_sets(full):
    """Sets with millions of values meet only LightGBM, which is twice as fast there as the others.

    With many classes a round of gradient boosting grows many trees, so there are fewer rounds.
    """
    for title, family in BOOSTERS.items():
        for real in (*real_sets(False), *real_sets(True)):
            peers = BINNING if full or real.n_values < 2 * MILLION else ("LightGBM",)
            if full or family != "AdaBoost":
                peers = (*SKLEARN, *peers)
            rounds = 100 if full or family == "AdaBoost" or real.n_classes <= 2 else 50
            for depth in DEPTHS:
                kind = "Classifier" if real.classification else "Regressor"
                entries = versus(peers, Model(family + kind, rounds, depth), real)
                yield Row("fit", f"{title}, real sets", f"{real.name}, depth {depth}", entries)


def boosting_on_noisy_rows(n_rows, depth):
    """scikit-learn's exact boosters are left out: they would take from minutes to hours."""
    data, name, rows = Noisy(n_rows), f"depth {depth}", []
    peers = versus(BINNING, replace(GRADIENT, depth=depth), data)
    heat = f"fit: gradient boosting, {MILLION:,} noisy rows: {name}" if n_rows > MILLION else None
    for title, family in BOOSTERS.items():
        one = Entry("cyboost", Model(f"{family}Classifier", 100, depth), data)
        group = f"{title}, {n_rows:,} noisy rows"
        rows.append(Row("fit", group, name, peers | {"cyboost": one}, heat))
        if n_rows == MILLION:
            two = replace(one, model=replace(one.model, n_threads=2))
            entries = {"two threads": two, "one thread": one}
            rows.append(Row("threads", "boosting 1,000,000 rows", f"{title}, {name}", entries))
    return rows


def prediction():
    sets = list(real_sets(classification=False, min_rows=actions.SERVED_TRAINING_ROWS))
    # A batch goes through fewer of the deep trees, which YDF and oneDAL take long to read.
    for depth, n_trees in {3: 100, 6: 100, 8: 100, 10: 100, 14: 25, None: 25}.items():
        model, group = replace(REGRESSION, depth=depth), f"batch, {spell_depth(depth)}"
        for real in sets:
            peers = (*SKLEARN, "oneDAL", "YDF")
            entries = versus(peers, having(model, n_trees), real, actions.predict)
            yield Row("predict", group, real.name, entries)
            entries = versus((*SKLEARN, "lignum"), model, real, actions.predict_one_row)
            name = f"{real.name}, {spell_depth(depth)}"
            yield Row("predict", "one row, all depths", name, entries)
    entries = versus(SKLEARN, having(STUMPS, 50), Synthetic(10_000, 10, 2), actions.predict)
    yield Row("predict", "batch, 50 stumps", "10 features", entries)
    for model in (GRADIENT_REGRESSION, GRADIENT):
        entries = versus(SKLEARN, model, synthetic(model, 10_000), actions.predict)
        yield Row("predict", "batch, gradient boosting", model.kind.lower(), entries)


def explanations():
    data = Synthetic(110_000, 20, change="float32")
    cases = {
        **{f"SHAP values, {n:,} rows": (n, False, 0) for n in (20, 1000, 100_000)},
        "interaction values, 1,000 rows": (1000, True, 0),
        "background of 100, 1,000 rows": (1000, False, 100),
        "background of 1,000, 10,000 rows": (10_000, False, 1000),
    }
    for group, (n_rows, pairs, n_background) in cases.items():
        for depth, n_trees in {6: 8, 8: 4, None: 1}.items():
            peers = ["shap", "shapiq"] + ["XGBoost"] * (not n_background)
            # At full depth woodelf takes seconds for a tree before the first row, and then minutes.
            peers += ["woodelf"] * bool(depth or n_rows == 10_000)
            model = replace(REGRESSION, n_trees=n_trees, depth=depth)
            entries = versus(peers, model, data, actions.shap_values, n_rows, pairs, n_background)
            yield Row("explain", group, spell_depth(depth), entries)
    model = replace(REGRESSION, n_trees=50, depth=8)
    for kind in ("average", "both"):
        entries = versus(SKLEARN, model, data, actions.partial_dependence, kind)
        yield Row("explain", "partial dependence", f"kind={kind}", entries)


def extra_trees():
    for model in (EXTRA_REGRESSION, EXTRA_CLASSIFICATION):
        yield from large_and_real("extra trees", having(model, 30))
        data = synthetic(model, 5_000, change="discrete")
        yield fit_row("shapes", "extra trees, discrete columns", model.kind.lower(), model, data)


def default_adaboost():
    yield from large_and_real("AdaBoost, 200 stumps", STUMPS)
    yield from large_and_real("AdaBoost.R2, 50 rounds", R2)
    # Few of the regression sets are large, so the larger classification sets lend a column.
    group = "AdaBoost.R2, 50 rounds, real sets"
    for name, column in {"adult": "age", "covertype93k": "Elevation", "skin": "R"}.items():
        if (real := Real(name, False, column)).path.exists():
            yield fit_row("fit", group, f"{name}'s {column}", R2, real)
    yield fit_row("shapes", "stumps", "100 classes", STUMPS, Synthetic(5_000, 30, 100))


def slowest_options():
    for model in (having(REGRESSION, 20), CLASSIFICATION, STUMPS, R2):
        entries = versus(SKLEARN, model, synthetic(model, 10_000, change="CSR"))
        yield Row("fit", "sparse input", model.name, entries)
    model = having(REGRESSION, 10, criterion="absolute_error")
    entries = versus(SKLEARN, model, synthetic(model, 10_000))
    yield Row("fit", "absolute error", model.name, entries)


def growth():
    """Few rounds, since the cost of a round is what might grow faster than the rows."""
    models = {
        "stumps": having(STUMPS, 20),
        "AdaBoost, depth 6": replace(STUMPS, n_trees=20, depth=6),
        "gradient boosting, depth 6": replace(GRADIENT, n_trees=20, depth=6),
        "forest, depth 6": replace(CLASSIFICATION, n_trees=5, depth=6),
    }
    for group, wrong in {"a strong signal": 0, "no signal": 0.5}.items():
        for name, model in models.items():
            sizes = (MILLION // 10, MILLION)
            entries = {f"{n:,} rows": Entry("cyboost", model, Noisy(n, wrong)) for n in sizes}
            yield Row("growth", group, name, entries)


def memory():
    data = synthetic(REGRESSION, 10_000)
    for kind, action in ("fitted", actions.fitted_memory), ("loaded", actions.loaded_memory):
        entries = versus((), REGRESSION, data, action)
        yield Row("memory", f"a {kind} forest", "regression, after a prediction", entries)
    model, pixels = replace(REGRESSION, n_trees=10, depth=8), Synthetic(4 * MILLION, 5, 0, "uint16")
    entries = versus((), model, pixels, actions.batch_memory)
    yield Row("memory", "a batch", "4,000,000 rows of uint16", entries)
    forests = (having(model, 10) for model in (REGRESSION, CLASSIFICATION, EXTRA_REGRESSION))
    for model in (*forests, STUMPS, R2, GRADIENT):
        entries = versus((), model, large(model), actions.fit_memory)
        yield Row("memory", "a fit", model.name, entries)
    for model in (having(CLASSIFICATION, 2), having(GRADIENT, 10)):
        entries = versus((), model, Noisy(MILLION), actions.fit_memory)
        yield Row("memory", "a fit", f"{model.name}, 1,000,000 rows", entries)


def forests_on_a_million_rows():
    """Without scikit-learn, which takes seconds for each tree."""
    models = {having(REGRESSION, 4): ["intelex"], having(CLASSIFICATION, 4): ["intelex", "aoclda"]}
    for model, peers in models.items():
        entries = versus(peers, model, synthetic(model, MILLION, 5))
        yield Row("fit", "forests, 4 trees, 1,000,000 rows", model.kind.lower(), entries)


def threads():
    for model in (having(REGRESSION, 20), having(CLASSIFICATION, 50), STUMPS, R2):
        one = Entry("cyboost", model, large(model))
        two = replace(one, model=replace(model, n_threads=2))
        yield Row("threads", "the large sets", model.name, {"two threads": two, "one thread": one})


def options():
    regression, classification = having(REGRESSION, 10), having(CLASSIFICATION, 30)
    settings = [
        (classification, {"criterion": "entropy"}),
        (classification, {"class_weight": "balanced_subsample"}),
        (classification, {"oob_score": True}),
        (regression, {"criterion": "poisson"}),
        (regression, {"max_leaf_nodes": 256}),
        (regression, {"monotonic_cst": (0, 0, 0, 1, 1) + (0,) * 15}),
        (having(GRADIENT_REGRESSION, 30), {"loss": "huber"}),
        (having(GRADIENT_REGRESSION, 30), {"subsample": 0.5}),
    ]
    for model, given in settings:
        ((name, value),) = given.items()
        data = synthetic(model, 5_000, change="counts" if value == "poisson" else None)
        name += "" if isinstance(value, tuple) else f"={value}"
        yield Row("options", model.name, name, versus(SKLEARN, having(model, **given), data))
    for change in ("3 outputs", "10% missing", "category columns", "one-hot"):
        data = synthetic(classification, 5_000, change=change)
        yield Row("options", classification.name, change, versus(SKLEARN, classification, data))
    model = having(CLASSIFICATION, 2)
    entries = versus(SKLEARN, model, Text(10_000, 100_000))
    yield Row("options", model.name, "word counts, 100,000 columns", entries)


def shapes():
    stumps = replace(STUMPS, least_error=True)
    yield Row(
        "shapes", "stumps", "least error, large", versus(("LightGBM",), stumps, large(stumps))
    )
    for title, model in {"stumps": STUMPS, "classification forest": CLASSIFICATION}.items():
        yield fit_row("shapes", title, "500 rows", model, synthetic(model, 500, 50))
    sets = {"100 classes": Synthetic(5_000, 30, 100), "2,000 columns": Synthetic(500, 2_000, 2)}
    for name, data in sets.items():
        yield fit_row("shapes", "classification forest", name, having(CLASSIFICATION, 20), data)


def other_calls():
    classes, numbers = synthetic(CLASSIFICATION, 10_000), Synthetic(5_000, 10)
    for model, method in [
        *((CLASSIFICATION, method) for method in ("predict_proba", "apply", "decision_path")),
        (STUMPS, "staged_predict"),
    ]:
        entries = versus(SKLEARN, model, classes, actions.call_method, method)
        yield Row("calls", model.name, method, entries)
    for what in ("save", "load", "size"):
        entries = versus(SKLEARN, REGRESSION, numbers, actions.use_file, what)
        yield Row("calls", "model file", what, entries)
    model = having(REGRESSION, 50, quantiles=True)
    for name, action in {"fit": actions.fit, "predict 3": actions.predict_quantiles}.items():
        yield Row("calls", "quantiles", name, versus(("quantile-forest",), model, numbers, action))


def patching_and_onnx(full):
    for model in (having(STUMPS, 50), GRADIENT_REGRESSION, having(CLASSIFICATION, 20)):
        data = synthetic(model, 100_000)
        patched = Entry("patched scikit-learn", model, data)
        entries = {"cyboost": replace(patched, library="cyboost"), patched.library: patched}
        yield Row("patch", model.name, "fit", entries)
        for name, action in {"batch": actions.predict, "one row": actions.predict_one_row}.items():
            entries = versus(SKLEARN, model, data, action, ours=patched.library)
            yield Row("patch", model.name, name, entries)
    # skl2onnx 1.20 does not import beside scikit-learn 1.10.
    graphs = ("to_onnx", "skl2onnx") if full else ("to_onnx",)
    for model in (STUMPS, GRADIENT_REGRESSION, having(REGRESSION, 20)):
        for name, action in {"batch": actions.predict, "one row": actions.predict_one_row}.items():
            entries = versus(graphs, model, synthetic(model, 3_000), action)
            yield Row("onnx", model.name, name, entries)


def all_rows(full):
    """Lists of rows that take turns together."""
    for rows in (
        *forests(),
        *boosting_on_real_sets(full),
        *(boosting_on_noisy_rows(MILLION, depth) for depth in DEPTHS),
        *prediction(),
        *explanations(),
        *extra_trees(),
        *default_adaboost(),
        *slowest_options(),
        *growth(),
        *memory(),
        boosting_on_noisy_rows(4 * MILLION, 6),
        *forests_on_a_million_rows(),
        *threads(),
        *options(),
        *shapes(),
        *other_calls(),
        *patching_and_onnx(full),
        boosting_on_noisy_rows(4 * MILLION, 3),
    ):
        yield rows if isinstance(rows, list) else [rows]
