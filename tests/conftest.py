import importlib
import os
import sys
from pathlib import Path

import pytest
import sklearn

# The source folder has no kernels, and must not shadow the installed package. `python -m pytest`
# puts the checkout on the path, and so would each Python that a test starts there.
CHECKOUT = Path(__file__).resolve().parents[1]
sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != CHECKOUT]
os.environ["PYTHONSAFEPATH"] = "1"

os.environ["MPLBACKEND"] = "agg"

# An editable install rebuilds on import. Do it once, before the workers would race to.
importlib.import_module("cyboost")


def pytest_runtest_setup(item):
    is_reference = sklearn.__version__.startswith("1.9.")
    if not is_reference and item.get_closest_marker("needs_sklearn_1_9"):
        pytest.skip("the same seed gives the same model as scikit-learn 1.9, not other releases")
