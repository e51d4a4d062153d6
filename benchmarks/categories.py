"""Raw frames against encoders: python benchmarks/categories.py FOLDER

FOLDER holds the parquet files, and the CSV files in raw/. It needs scikit-learn 1.10 and LightGBM.
"""

import sys
import warnings
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import sklearn.ensemble
from sklearn.model_selection import GroupKFold, KFold
from sklearn.preprocessing import OrdinalEncoder, TargetEncoder

import cyboost

# Name: whether the target is a class, and the column whose levels are all new in the test rows.
CASES = {
    "titanic": (True, None),
    "telco": (True, None),
    "houses": (False, None),
    "cars": (False, None),
    "melbourne": (False, None),
    "colleges": (False, None),
    "lectures": (False, None),
    "melbourne, new suburbs": (False, "Suburb"),
    "lectures, new lecturers": (False, "d"),
    "bike, new days": (False, "day"),
}
HEADINGS = ["cyboost", "Ordinal", "`TargetEncoder`", "scikit-learn 1.10", "LightGBM"]
MAX_SKLEARN_LEVELS = 255


def read(folder, name):
    if name == "bike":
        X = pd.read_parquet(folder / "bike.parquet")
        day = (X.hr.diff() < 0).cumsum()
        X["day"] = [f"k{code}" for code in np.random.default_rng(0).permutation(len(X))[day]]
    else:
        X = pd.read_csv(folder / "raw" / f"{name}.csv.gz")
    return X, X.pop("target").to_numpy()


def skill(model, X, y):
    """R², or for classes the same measure of the probabilities."""
    if not hasattr(model, "classes_"):
        return model.score(X, y)
    truth = y[:, None] == model.classes_
    return 1 - ((model.predict_proba(X) - truth) ** 2).sum() / (len(y) * truth.var(axis=0).sum())


def try_fold(X, y, train, test, classify):
    """The skill of each of the five models."""
    suffix = "Classifier" if classify else "Regressor"
    ours, theirs = (getattr(each, f"RandomForest{suffix}") for each in (cyboost, sklearn.ensemble))
    text = [name for name in X if not pd.api.types.is_numeric_dtype(X[name])]
    numbers, levels = X.drop(columns=text).to_numpy(float), X[text].astype(object).fillna("~")

    def encode(encoder):
        coded = encoder.fit_transform(levels.iloc[train], y[train])
        return np.c_[coded, numbers[train]], np.c_[
            encoder.transform(levels.iloc[test]), numbers[test]
        ]

    def run(model, rows, further, **options):
        model.fit(rows, y[train], **options)
        return skill(model, further, y[test])

    codes = encode(OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan))
    folds = KFold(5, shuffle=True, random_state=0)
    means = encode(TargetEncoder(target_type="auto" if classify else "continuous", cv=folds))
    few = [j for j, name in enumerate(text) if levels[name].nunique() <= MAX_SKLEARN_LEVELS]
    booster = getattr(lightgbm, f"LGBM{suffix}")(n_jobs=1, verbose=-1)
    return [
        run(ours(random_state=0), X.iloc[train], X.iloc[test]),
        run(ours(random_state=0), *codes),
        run(theirs(random_state=0), *means),
        run(theirs(random_state=0, categorical_features=few), *codes),
        run(booster, *codes, categorical_feature=list(range(len(text)))),
    ]


def main():
    warnings.simplefilter("ignore", UserWarning)
    print("| File |", *(f"{heading} |" for heading in HEADINGS))
    print("|---|" + "--:|" * len(HEADINGS))
    for name, (classify, group) in CASES.items():
        X, y = read(Path(sys.argv[1]), name.partition(",")[0])
        folds = GroupKFold(4) if group else KFold(4, shuffle=True, random_state=0)
        splits = folds.split(X, groups=X[group] if group else None)
        results = np.array([try_fold(X, y, *split, classify) for split in splits])
        skills = (f"{each:.3f} |" for each in results.mean(axis=0))
        print(f"| {name} |", *skills, flush=True)


if __name__ == "__main__":
    main()
