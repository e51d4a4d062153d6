"""The statistics of a node: its sums, value and impurity."""
