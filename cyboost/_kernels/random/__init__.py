"""Random draws, in the streams of NumPy and scikit-learn."""

from cyboost._kernels import simd_loader

__getattr__ = simd_loader(__name__)
