"""`python -m cyboost script.py [args]`: run a program with scikit-learn patched."""

import argparse
import logging
import os
import runpy
import sys

from cyboost._patch import patch_sklearn


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m cyboost",
        description="Run a program with scikit-learn's trees, forests and boosting on cyboost.",
    )
    parser.add_argument("-v", "--verbose", action="store_true", help="say who fits what, and why")
    parser.add_argument("-m", dest="is_module", action="store_true", help="the program is a module")
    parser.add_argument("program", help="a script, or with -m a module")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="the program's own")
    # argparse would drop a `--` from the program's arguments.
    n_own = next((at for at, word in enumerate(sys.argv) if at and word[:1] != "-"), len(sys.argv))
    options = parser.parse_args(sys.argv[1 : n_own + 1])
    if not options.is_module and not os.path.exists(options.program):
        parser.error(f"there is no file {options.program!r}")
    if options.verbose:
        logger = logging.getLogger("cyboost.patch")
        logger.addHandler(logging.StreamHandler())
        logger.setLevel(logging.INFO)
    patch_sklearn()
    del sys.argv[:n_own]
    if options.is_module:
        runpy.run_module(options.program, run_name="__main__", alter_sys=True)
        return
    if not sys.flags.safe_path:  # as for any script, its folder in place of the working one
        sys.path[0] = os.path.dirname(os.path.realpath(options.program))
    runpy.run_path(os.path.abspath(options.program), run_name="__main__")


if __name__ == "__main__":
    main()
