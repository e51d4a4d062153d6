import importlib
import os
import re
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
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # onnxruntime's

# An editable install rebuilds on import. Do it once, before the workers would race to.
importlib.import_module("cyboost")

RELEASE = tuple(map(int, re.findall(r"\d+", sklearn.__version__)[:2]))


def pytest_configure():
    """CI names the release that it means to compare with, so that no comparison goes unrun."""
    wanted = os.environ.get("CYBOOST_TEST_SKLEARN")
    if wanted and wanted != "{}.{}".format(*RELEASE):
        raise pytest.UsageError(f"scikit-learn is {sklearn.__version__}, and not {wanted}.")


def pytest_runtest_setup(item):
    for minor in (9, 10):
        if (1, minor) > RELEASE and item.get_closest_marker(f"needs_sklearn_1_{minor}"):
            pytest.skip(f"needs scikit-learn 1.{minor} or later")
