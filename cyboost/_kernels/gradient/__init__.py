"""A round of gradient boosting, apart from its trees: residuals, leaf values and the subsample."""

from cyboost._kernels import simd_loader

__getattr__ = simd_loader(__name__)
