"""Fit forests on data that no single machine can hold, and predict for it, with Dask."""

from cyboost.dask._fit import fit
from cyboost.dask._predict import predict, predict_proba

__all__ = ["fit", "predict", "predict_proba"]
