"""The seeds of the property tests. CYBOOST_TEST_ROUND=n swaps in the nth fresh set."""

import os


def seeds(count):
    first = count * int(os.environ.get("CYBOOST_TEST_ROUND", 0))
    return range(first, first + count)
