"""Explaining a fitted model: SHAP values and feature importances."""

from cyboost._kernels import simd_loader

__getattr__ = simd_loader(__name__)
