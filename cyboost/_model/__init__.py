"""Fitted trees as arrays, and prediction from them. Knows nothing of training."""
