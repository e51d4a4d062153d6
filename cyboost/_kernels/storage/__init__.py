"""Compact encodings of fitted trees."""
