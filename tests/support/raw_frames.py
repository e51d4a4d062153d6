"""A frame with every kind of column, each of which matters and has gaps."""

import numpy as np
import pandas as pd

SIZES = ["small", "medium", "large"]


def raw_frame(n_rows=600, n_streets=80):
    rng = np.random.default_rng(0)
    town, size, street, day = (rng.integers(n, size=n_rows) for n in (4, 3, n_streets, 900))
    area, wait = rng.normal(60, 20, n_rows), rng.integers(50, size=n_rows)
    frame = pd.DataFrame(
        {
            "area": area,
            "town": np.array(["Ayr", "Ely", "Rye", "Wem"], object)[town],
            "size": pd.Categorical.from_codes(size, SIZES, ordered=True),
            "street": [f"street {code}" for code in street],
            "sold": pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D"),
            "wait": pd.to_timedelta(wait, "h"),
        }
    )
    target = area / 20 + 2 * (town % 2) + size + 3 * (street % 2) + 2 * (day > 400) + wait / 20
    return frame.mask(rng.random(frame.shape) < 0.08), target
