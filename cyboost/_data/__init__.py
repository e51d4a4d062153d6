"""The one way in for X, y and weights."""
