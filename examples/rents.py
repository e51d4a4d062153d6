"""From a raw data frame to a tuned model, intervals, an explanation and a saved file.

It needs pandas, and writes rents.cyboost to the current folder.
"""

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, train_test_split

import cyboost

# Made-up flats, as a database would give them: text, dates, flags and gaps.
rng, n = np.random.default_rng(0), 3000
price_per_m2 = {"Airport": 9, "Harbour": 16, "Old Town": 21, "Parkside": 13}
flats = pd.DataFrame(
    {
        "district": rng.choice(list(price_per_m2), n),
        "area": rng.uniform(25, 140, n).round(),
        "floor": rng.integers(0, 9, n),
        "balcony": rng.random(n) < 0.4,
        "listed": pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(0, 1095, n), "D"),
    }
)
rent = flats["area"] * flats["district"].map(price_per_m2) + 90 * flats["balcony"]
rent *= 1.06 ** (flats["listed"].dt.year - 2022) * rng.lognormal(0, 0.08, n)
flats["floor"] = flats["floor"].mask(rng.random(n) < 0.2)
X, X_test, y, y_test = train_test_split(flats, rent, random_state=0)

# No encoder or imputer is needed.
search = GridSearchCV(
    cyboost.RandomForestRegressor(quantiles=True, random_state=0),
    {"min_samples_leaf": [1, 5, 20], "max_features": [0.6, 1.0]},
    cv=3,
)
forest = search.fit(X, y).best_estimator_
print(f"Best: {search.best_params_}, with a test R2 of {forest.score(X_test, y_test):.3f}")

lower, upper = forest.predict_interval(X_test, coverage=0.9).T
print(f"The 90% intervals hold {y_test.between(lower, upper).mean():.1%} of the test rents")

flat = X_test[:1]
why = cyboost.shap_values(forest, flat)
print(f"\nOne flat: {forest.predict(flat)[0]:.0f}, likely from {lower[0]:.0f} to {upper[0]:.0f}")
print(f"{why.base_values[0]:6.0f}  the average flat")
for name, effect in zip(why.feature_names, why.values[0], strict=True):
    print(f"{effect:+6.0f}  {name} = {flat[name].item()}")

cyboost.save(forest, "rents.cyboost")
served = cyboost.load("rents.cyboost")
request = {
    "district": "Harbour",
    "area": 60,
    "floor": None,
    "balcony": True,
    "listed": "2024-06-01",
}
print(f"\nFrom the file, for a new flat: {served.predict(request)[0]:.0f}")
