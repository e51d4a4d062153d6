"""Explaining a fitted model: SHAP values, partial dependence and feature importances."""

from cyboost._kernels import simd_loader

__getattr__ = simd_loader(__name__)
