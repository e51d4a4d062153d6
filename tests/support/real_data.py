"""Real data sets, which are kept beside the checkout. Tests that need one skip without it."""

import os
from pathlib import Path

import pandas as pd
import pytest

FOLDER = Path(os.environ.get("CYBOOST_DATA", Path(__file__).parents[3] / "shared" / "data"))


def load(name):
    """The features as a data frame and the target as a series, shuffled."""
    path = FOLDER / f"{name}.parquet"
    if not path.exists():
        pytest.skip(f"{path} is absent")
    frame = pd.read_parquet(path).sample(frac=1, random_state=0, ignore_index=True)
    return frame, frame.pop("target")
