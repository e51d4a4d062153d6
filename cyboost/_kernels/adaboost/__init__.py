"""A round of AdaBoost: the weighted stump search, and the update of the weights."""

from cyboost._kernels import simd_loader

__getattr__ = simd_loader(__name__)
