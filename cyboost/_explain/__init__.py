"""Explanations of fitted estimators."""
