import numpy as np
from numpy.typing import NDArray

from cyboost._types import Floats, Indices, Nodes, TreeArrays

N_KINDS_OF_SLOT: int
SCORE_SLOT: np.dtype[np.void]
TABLE_SPLIT: np.dtype[np.void]

def mark_features(nodes: Nodes, used: NDArray[np.uint8]) -> int: ...
def mark_tests(tests: NDArray[np.int64], used: NDArray[np.uint8]) -> None: ...
def start_table(width: int) -> Floats: ...
def tabulate(nodes: Nodes, values: Floats, n_rows: int) -> tuple[NDArray[np.int64], Floats]: ...
def flatten_trees(
    trees: TreeArrays,
    codes: NDArray[np.int64],
    slots: Indices,
    slot_bits: int,
    score_slots: Indices,
    out: NDArray[np.int32] | NDArray[np.int64],
    n_samples: Indices,
    table_splits: NDArray[np.void],
    n_by_score: int,
    n_by_table: int,
) -> tuple[int, int, int]: ...
def merge_stumps(
    stumps: Nodes,
    lefts: Floats,
    rights: Floats,
    groups: NDArray[np.int64],
    nodes: Nodes,
    values: Floats,
) -> None: ...
