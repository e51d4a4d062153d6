"""Files that an earlier release wrote load, and predict the same, for ever."""

import json
from pathlib import Path

import numpy as np
import pytest
from model_zoo import NAMES, answers, digest
from numpy.testing import assert_allclose, assert_array_equal

import cyboost as cb

FOLDER = Path(__file__).parent / "format_1"


@pytest.mark.parametrize("name", NAMES)
def test_format_1(name):
    model = cb.load(FOLDER / f"{name}.cyboost")
    record = json.loads((FOLDER / f"{name}.json").read_text())
    assert type(model) is getattr(cb, name)
    assert digest(model) == record["nodes"]
    found = answers(model, record["rows"])
    for method, answer in record["answers"].items():
        got, wanted = np.hstack(found[method]), np.hstack(answer)
        if wanted.dtype.kind == "f":  # exp and log round differently from platform to platform
            assert_allclose(got, wanted, rtol=1e-12, err_msg=method)
        else:
            assert_array_equal(got, wanted, err_msg=method)
