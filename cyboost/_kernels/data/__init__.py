"""Preparing X: the cast to float32, and the ranks that trees are grown on."""

from cyboost._kernels import simd_loader

__getattr__ = simd_loader(__name__)
