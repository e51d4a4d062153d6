"""Native categories against one-hot and ordinal encoding: python benchmarks/categories.py [FOLDER]

The same forest is fitted behind each encoding. FOLDER holds adult.parquet and ames.parquet.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, cross_val_score

from cyboost import RandomForestClassifier, RandomForestRegressor

ENCODINGS = {
    "native": lambda X: X,
    "ordinal": lambda X: X.apply(
        lambda column: column.cat.codes if column.dtype == "category" else column
    ),
    "one-hot": pd.get_dummies,
}
# Name: levels, skew of their frequencies, spread of their effects, noise, classes.
CASES = {
    "100 unequal levels, noisy": (100, 1.2, 0.7, 2.2, 0),
    "100 unequal levels, weak effect": (100, 1.2, 0.25, 2.0, 0),
    "100 unequal levels, strong effect": (100, 1.2, 1.5, 0.7, 0),
    "1,000 levels, no effect": (1000, 0, 0, 1.0, 0),
    "1,000 levels, weak effect": (1000, 0, 0.5, 1.0, 0),
    "100 unequal levels, 5 classes": (100, 1.2, 1.0, 1.0, 5),
}
TRAINING_ROWS, SEEDS = 3000, 3


def simulate(seed, n_levels, skew, effect, noise, n_classes, n_rows=2 * TRAINING_ROWS):
    rng = np.random.default_rng(seed)
    shares = np.arange(1.0, n_levels + 1) ** -skew
    level = rng.choice(n_levels, n_rows, p=rng.permutation(shares) / shares.sum())
    X = pd.DataFrame(rng.normal(size=(n_rows, 5)), columns=list("abcde"))
    width = n_classes or 1
    y = X.to_numpy()[:, :width] + effect * rng.normal(size=(n_levels, width))[level]
    y += noise * rng.normal(size=y.shape)
    return X.assign(level=pd.Categorical(level)), y.argmax(axis=1) if n_classes else y[:, 0]


def forest(classification, **options):
    kind = RandomForestClassifier if classification else RandomForestRegressor
    return kind(150, random_state=0, **options)


def main():
    warnings.simplefilter("ignore", UserWarning)
    print("| data | native | its OOB score | ordinal | one-hot |\n|---|---|---|---|---|")
    train, test = slice(TRAINING_ROWS), slice(TRAINING_ROWS, None)
    for name, case in CASES.items():
        scores = []
        for seed in range(SEEDS):
            X, y = simulate(seed, *case)
            for encoding, encode in ENCODINGS.items():
                encoded, native = encode(X), encoding == "native"
                model = forest(case[-1], oob_score=native).fit(encoded[train], y[train])
                scores.append(model.score(encoded[test], y[test]))
                scores += [model.oob_score_] if native else []
        means = np.reshape(scores, (SEEDS, -1)).mean(axis=0)
        print(f"| {name} |", *(f"{score:.3f} |" for score in means), flush=True)
    for folder in sys.argv[1:]:
        for name, classification in ("adult", True), ("ames", False):
            X = pd.read_parquet(Path(folder) / f"{name}.parquet")
            y, folds = X.pop("target"), KFold(3, shuffle=True, random_state=0)
            X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
            native, *others = (
                f"{cross_val_score(forest(classification), encode(X), y, cv=folds).mean():.3f} |"
                for encode in ENCODINGS.values()
            )
            print(f"| {name} |", native, "|", *others, flush=True)


if __name__ == "__main__":
    main()
