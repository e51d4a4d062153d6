"""Compact encodings of fitted trees."""

from cyboost._kernels import simd_loader

__getattr__ = simd_loader(__name__)
