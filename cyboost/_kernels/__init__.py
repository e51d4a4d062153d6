"""The compiled loops. Hot kernels are built once per instruction set and chosen here."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if find_spec(f"{__name__}.cpu") is None:
    raise ImportError(
        f"cyboost was imported from its source folder, {os.path.dirname(__path__[0])}, which "
        "holds no compiled kernels. If cyboost is installed, start Python in another folder or "
        "with `python -P`. If it is not, run `pip install .` in the checkout, or `make install` "
        "for a .venv that rebuilds as you edit."
    )

from cyboost._kernels.cpu import has_avx2

_usable = ["baseline", "avx2"] if has_avx2() else ["baseline"]
SIMD = os.environ.get("CYBOOST_SIMD") or _usable[-1]
if SIMD not in _usable:
    raise ImportError(f"CYBOOST_SIMD is {SIMD!r}, but this machine runs only {_usable}.")

if not TYPE_CHECKING:  # type checkers find each kernel's stub under its plain name

    def __getattr__(kernel):
        """Load a twice-built kernel on `from cyboost._kernels import kernel`."""
        module = f"{__name__}.{kernel}_{SIMD}"
        if find_spec(module) is None:
            raise AttributeError(f"module {__name__!r} has no attribute {kernel!r}")
        globals()[kernel] = import_module(module)
        return globals()[kernel]
