"""Parameters, docstrings and the scikit-learn protocol."""
