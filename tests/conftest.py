import pytest
import sklearn
from packaging.version import Version


def pytest_runtest_setup(item):
    too_old = Version(sklearn.__version__) < Version("1.9")
    if too_old and item.get_closest_marker("needs_sklearn_1_9"):
        pytest.skip("the same seed gives the same model as scikit-learn 1.9, not earlier ones")
