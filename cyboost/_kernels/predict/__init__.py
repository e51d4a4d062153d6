"""Sending rows through fitted trees, and combining the leaves that they reach."""

from cyboost._kernels import simd_loader

__getattr__ = simd_loader(__name__)
