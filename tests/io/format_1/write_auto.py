"""The script that wrote auto_*, in format 1. They must never be written again.

In that format, max_features="auto" meant every feature in a classifier too.
"""

import pickle
from pathlib import Path

import numpy as np

import cyboost

FOLDER = Path(__file__).parent
X = np.random.RandomState(0).randint(9, size=(60, 9))
y = X[:, 0] + X[:, 1] > 8
member = cyboost.DecisionTreeClassifier(max_depth=1, max_features="auto")
MODELS = {
    "forest": cyboost.RandomForestClassifier(3, max_features="auto", random_state=0),
    "boosting": cyboost.AdaBoostClassifier(member, n_estimators=3, random_state=0),
}

if __name__ == "__main__":
    for name, model in MODELS.items():
        with (FOLDER / f"auto_{name}.pickle").open("xb") as file:
            # Unfitted, because pickled arrays do not load in older releases of NumPy.
            pickle.dump(model, file, 2)
        cyboost.save(model.fit(X, y), FOLDER / f"auto_{name}.cyboost")
