"""The largest inputs that cyboost takes."""

MAX_ROWS = 2**30  # in a fit: a tree has up to twice as many nodes, numbered in 32 bits
MAX_FEATURES = 2**31 - 1
MAX_SPARSE_ROWS = 2**31 - 1  # in a prediction too: their indices are int32
MAX_CLASSES = 2**16  # of one output: every node holds a probability for each
MAX_LEVELS = 2**24  # of one column: their codes must be exact in float32


def check_limit(count: int, limit: int, holder: str, things: str) -> None:
    if count > limit:
        raise ValueError(f"{holder} has {count:,} {things}, but cyboost takes at most {limit:,}.")
