"""The compiled loops, in a folder for each stage. docs/architecture.md has the map.

The hot kernels are built once for each instruction set, and one of the builds is chosen here.
"""

import os
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

if find_spec(f"{__name__}.common.cpu") is None:
    raise ImportError(
        f"cyboost was imported from its source folder, {os.path.dirname(__path__[0])}, which "
        "holds no compiled kernels. If cyboost is installed, start Python in another folder or "
        "with `python -P`. If it is not, run `pip install .` in the checkout, or `make install` "
        "for a .venv that rebuilds as you edit."
    )

from cyboost._kernels.common.cpu import has_avx2, multiply_add

if multiply_add(1 + 2**-30, 1 - 2**-30, -1) != 0:  # the product is 1 only once it is rounded
    raise ImportError(
        "This build of cyboost fuses multiplications with additions, so it would grow other trees "
        "than other builds do, and misread their files. Build it again with -ffp-contract=off, "
        "and without -ffast-math."
    )

_usable = ["baseline", "avx2"] if has_avx2() else ["baseline"]
SIMD = os.environ.get("CYBOOST_SIMD") or _usable[-1]
if SIMD not in _usable:
    raise ImportError(f"CYBOOST_SIMD is {SIMD!r}, but this machine runs only {_usable}.")


def simd_loader(package: str) -> Callable[[str], ModuleType]:
    """Return a `__getattr__` by which `from package import kernel` gives the chosen build."""

    def load(kernel: str) -> ModuleType:
        build = f"{package}.{kernel}_{SIMD}"
        if find_spec(build) is None:
            raise AttributeError(f"module {package!r} has no attribute {kernel!r}")
        module = import_module(build)
        setattr(sys.modules[package], kernel, module)
        return module

    return load
