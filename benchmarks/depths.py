"""Held-out scores of both boosters by depth, after 100 rounds: python -m benchmarks.depths"""

from benchmarks.data import real_sets
from benchmarks.libraries import Model, build_cyboost

FAMILIES, DEPTHS = ("GradientBoosting", "AdaBoost"), (3, 6, 12)


def score(model, data):
    return build_cyboost(model, data, seed=0).fit(data.X, data.y).score(data.X_test, data.y_test)


def main():
    print("| Data |", *(f"{family}, depth {depth} |" for family in FAMILIES for depth in DEPTHS))
    for kind in ("Regressor", "Classifier"):
        models = [Model(family + kind, 100, depth) for family in FAMILIES for depth in DEPTHS]
        for real in real_sets(classification=kind == "Classifier"):
            data = real.make(seed=0, scale=1)
            scores = (f"{score(model, data):.3f} |" for model in models)
            print(f"| {real.name} |", *scores, flush=True)


if __name__ == "__main__":
    main()
