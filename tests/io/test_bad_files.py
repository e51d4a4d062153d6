"""Whatever is in a file, it gives a model that works or a ValueError."""

import copy
import json
import pickle
import tracemalloc
import warnings
import zlib
from collections import Counter

import numpy as np
import pytest
import safetensors.numpy
from model_zoo import answers, fitted
from seeds import seeds

import cyboost as cb


def take_apart(model, path):
    cb.save(model, path)
    tensors = safetensors.numpy.load(path.read_bytes())
    return tensors.pop("document").tobytes(), dict(sorted(tensors.items()))


def put_together(text, tensors, path, version=2):
    """Write a file with a good checksum, following the manual and not the package."""
    tensors, crc = {**tensors, "document": np.frombuffer(text, np.uint8)}, 0
    for name, tensor in sorted(tensors.items()):
        heading = json.dumps([name, tensor.dtype.name, tensor.shape]).encode()
        crc = zlib.crc32(heading + tensor.astype(tensor.dtype.newbyteorder("<")).tobytes(), crc)
    stamp = json.dumps({"format": version, "crc32": crc})
    path.unlink()  # overwriting makes some file systems wait for the disk
    path.write_bytes(safetensors.numpy.save(tensors, {"cyboost": stamp}))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


def assert_refused(content, path, reason):
    path.unlink(missing_ok=True)
    path.write_bytes(content)
    with pytest.raises(ValueError, match=reason):
        cb.load(path)


def test_a_truncated_file_says_so(path):
    cb.save(fitted("real")[0], path)
    whole = path.read_bytes()
    for size in [*range(40), *range(40, len(whole), 37), len(whole) - 1]:
        assert_refused(whole[:size], path, "is truncated")


def test_a_changed_byte_is_noticed(path):
    cb.save(fitted("real")[0], path)
    whole = path.read_bytes()
    data_start = 8 + int.from_bytes(whole[:8], "little")
    for at in range(0, len(whole), 7):
        changed = whole[:at] + bytes([whole[at] ^ 0x10]) + whole[at + 1 :]
        reason = "is damaged" if at >= data_start else "is damaged|is truncated|not a cyboost model"
        assert_refused(changed, path, reason)
    assert_refused(whole + b"\0", path, "is damaged")


def test_a_newer_file_says_so(path):
    put_together(*take_apart(fitted("real")[0], path), path, version=3)
    with pytest.raises(ValueError, match="newer cyboost, in format 3"):
        cb.load(path)


def test_other_files_say_so(path):
    assert_refused(pickle.dumps(fitted("real")[0]), path, "not a cyboost model.*pickle")
    assert_refused(safetensors.numpy.save({"w": np.ones(3)}), path, "not a cyboost model")
    assert_refused(b"a,b\n1,2\n3,4\n", path, "not a cyboost model")


@pytest.mark.parametrize(
    ("column", "entries", "fault"),
    [
        ("test", [3, 0, 0], "feature that does not exist"),
        ("test", [-1, 0, 0], "feature that does not exist"),
        ("test", [0, 0, 0], "more leaves"),
        ("test", [0, 0, 1], "child that is not among"),
        ("left", [-1], "child that is not among"),
        ("right", [1], "child that is not among"),
        ("right", [2**63 - 1], "child that is not among"),
        ("right", [-1], "two parents"),
        ("count", [-3], "number of rows"),
        ("leaf_count", [2**63 - 1, 1], "number of rows"),
        ("threshold", [np.nan], "NaN"),
        ("threshold", [1.0, 2.0], "shape"),
    ],
)
def test_an_impossible_tree_is_refused(column, entries, fault, path):
    text, tensors = take_apart(cb.DecisionTreeRegressor().fit([[0], [1]], [0, 1]), path)
    document, name = json.loads(text), f"fitted.trees.{column}"
    document["fitted"]["trees"][column] = {"$": "tensor", "of": [name]}
    put_together(json.dumps(document).encode(), {**tensors, name: np.array(entries)}, path)
    with pytest.raises(ValueError, match=f"is damaged.*{fault}"):
        cb.load(path)


EXTREMES = [0, 1, -1, 2, 3, 127, 255, 2**16, 2**31 - 1, -(2**31), 2**40, 2**63 - 1, -(2**63)]
ODD_VALUES = [*EXTREMES, 10**30, 0.5, 1e308, None, True, "", "x", "<U999999999", "O", [], [[]], {}]


def mutate_tensor(tensors, rng):
    name = str(rng.choice(list(tensors)))
    tensor, how = tensors[name].copy(), rng.integers(8)
    flat = tensor.reshape(-1)
    if how == 0 or not flat.size:
        tensor = tensor.astype(rng.choice(list("?bhiqBHIQefd")))
    elif how == 1:
        tensor = np.resize(flat, rng.integers(2 * flat.size + 2))
    elif how == 2:
        tensor = flat.reshape([(1, -1), (-1, 1), (-1,)][rng.integers(3)])
    elif how == 3:
        rng.shuffle(flat[rng.integers(flat.size) :][:3])
    elif how == 4:
        flat.view(np.uint8)[rng.integers(flat.nbytes)] ^= 1 << int(rng.integers(8))
    else:
        odd = [np.nan, np.inf, -np.inf, -0.0, -1, 1e308] if flat.dtype.kind == "f" else EXTREMES
        where = slice(None) if how == 5 else rng.integers(flat.size)
        flat[where] = rng.choice(odd, 1).astype(flat.dtype)[0]
    return {**tensors, name: tensor}


def places_in(node):
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    return [place for key in keys for place in [(node, key), *places_in(node[key])]]


def mutate_document(text, rng):
    document = json.loads(text)
    places = places_in(document)
    (parent, key), (other, other_key) = (places[i] for i in rng.integers(len(places), size=2))
    how = rng.integers(6)
    if how == 0:
        del parent[key]
    elif how == 1:
        parent[key], other[other_key] = copy.deepcopy(other[other_key]), copy.deepcopy(parent[key])
    elif how == 2 and type(parent[key]) is int:
        parent[key] += int(rng.choice([-1, 1]))
    elif how == 3:
        at = rng.integers(len(text))
        return text[:at] + bytes([rng.integers(256)]) + text[at + 1 :]
    else:
        parent[key] = ODD_VALUES[rng.integers(len(ODD_VALUES))]
    return json.dumps(document).encode()


def load_and_predict(path, model, X):
    try:
        loaded = cb.load(path)
    except ValueError:
        return "refused"
    if not loaded.__sklearn_is_fitted__():
        return "unfitted"
    if repr(loaded._schema) != repr(model._schema):
        X = np.full((len(X), loaded.n_features_in_), np.nan)
    assert len(answers(loaded, X)["predict"]) == len(X)
    return "predicted"


FUZZED = [
    "quantiles",
    "best-first",
    "forest-weighted",
    "ExtraTreesClassifier-outputs",
    "DecisionTreeRegressor-wide",
    "DecisionStump-nan",
    "AdaBoostClassifier-frame",
    "real-binary",
    "deep",
    "stopped",
]


@pytest.mark.parametrize(
    ("case", "seed"),
    [
        *((case, seed) for case in FUZZED for seed in seeds(1)),
        # These put weight on a class that its output lacks.
        ("ExtraTreesClassifier-outputs", 9),
        ("ExtraTreesClassifier-outputs", 30),
    ],
)
def test_a_mutated_file_predicts_or_is_refused(case, seed, path):
    (model, X), rng = fitted(case), np.random.default_rng([seed, FUZZED.index(case)])
    text, tensors = take_apart(model, path)
    outcomes = Counter()
    with warnings.catch_warnings(action="ignore"):
        for _ in range(300):
            if rng.random() < 0.6:
                put_together(text, mutate_tensor(tensors, rng), path)
            else:
                put_together(mutate_document(text, rng), tensors, path)
            outcomes[load_and_predict(path, model, X)] += 1
    assert min(outcomes["refused"], outcomes["predicted"]) > 20


@pytest.mark.parametrize("huge", [2**24 + 1, 2**31 - 1])
def test_no_number_in_a_file_causes_a_large_allocation(huge, path):
    model, X = fitted("quantiles")
    text, tensors = take_apart(model, path)
    files = [
        (text, {**tensors, name: np.full(t.shape, huge, np.int32)}) for name, t in tensors.items()
    ]
    document = json.loads(text)
    for parent, key in places_in(document):
        if type(number := parent[key]) is int:
            parent[key] = huge
            files.append((json.dumps(document).encode(), tensors))
            parent[key] = number
    tracemalloc.start()
    try:
        for file in files:
            put_together(*file, path)
            with warnings.catch_warnings(action="ignore"):
                load_and_predict(path, model, X[:2])
        assert tracemalloc.get_traced_memory()[1] < 2**23
    finally:
        tracemalloc.stop()
