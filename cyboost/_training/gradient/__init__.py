"""Gradient boosting: its losses and its rounds."""
