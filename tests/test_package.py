"""The package as it is installed and imported."""

import os
import shutil
import subprocess
import sys
import sysconfig
from importlib import metadata, resources
from pathlib import Path

import joblib
import pytest

import cyboost

CHECKOUT = Path(__file__).resolve().parents[1]


def python(code, *options, **settings):
    command = [sys.executable, *options, "-c", code]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **settings)


def test_the_unbuilt_source_folder_says_what_to_do(tmp_path):
    shutil.copytree(CHECKOUT / "cyboost", tmp_path / "cyboost")
    # Without `site`, an editable install does not get to take the import over.
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    last_line = python("import cyboost", "-S", env=environment).stderr.splitlines()[-1]
    assert last_line.startswith("ImportError: cyboost was imported from its source folder")
    assert str(tmp_path) in last_line
    assert "pip install ." in last_line


def test_import_loads_nothing_optional_beyond_what_scikit_learn_does():
    result = python(
        "import sys, sklearn.ensemble\n"
        "before = set(sys.modules)\n"
        "import cyboost\n"
        "print(*{name.partition('.')[0] for name in set(sys.modules) - before})\n"
        "assert 'cyboost.plot' not in sys.modules and cyboost.plot.error_curve\n",
        cwd=CHECKOUT,  # where the source folder could shadow the package
    )
    assert result.returncode == 0, result.stderr
    optional = {"dask", "distributed", "matplotlib", "onnx", "onnxruntime", "pandas", "polars"}
    optional |= {"pyarrow", "shap", "skl2onnx"}
    loaded = set(result.stdout.split())
    assert "cyboost" in loaded
    assert not loaded & optional


def test_plot_without_matplotlib_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "cyboost.plot", raising=False)
    monkeypatch.delitem(vars(cyboost), "plot", raising=False)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        cyboost.plot  # noqa: B018


def test_worker_processes_import_the_same_package():
    def where():
        import cyboost

        return cyboost.__file__

    assert joblib.Parallel(2)([joblib.delayed(where)()]) == [cyboost.__file__]


def test_public_names_exist_and_others_do_not():
    assert all(getattr(cyboost, name).__doc__ for name in cyboost.__all__)
    assert not hasattr(cyboost, "AdaBoost")


def test_the_version_is_that_of_the_build():
    assert f"version: '{cyboost.__version__}'" in (CHECKOUT / "meson.build").read_text("utf-8")


def test_a_build_that_fuses_is_refused():
    result = python(
        "import importlib, cyboost._kernels.common.cpu as cpu, cyboost._kernels as kernels\n"
        "from fractions import Fraction\n"
        "cpu.multiply_add = lambda a, b, c: float(Fraction(a) * Fraction(b) + c)\n"
        "importlib.reload(kernels)\n"
    )
    assert "ImportError: This build of cyboost fuses" in result.stderr


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="Python has the GIL")
def test_no_kernel_brings_back_the_gil():
    result = python(
        "import sys, cyboost\n"
        "cyboost.RandomForestRegressor().fit([[0], [1]], [0, 1]).predict([[0]])\n"
        "print(sys._is_gil_enabled())\n"
    )
    assert result.stdout == "False\n", result.stderr


def test_type_information_is_installed():
    assert resources.files("cyboost").joinpath("py.typed").is_file()
    kernels = list(CHECKOUT.glob("cyboost/_kernels/*/*.pyx"))
    assert kernels
    for kernel in kernels:
        folder = resources.files(f"cyboost._kernels.{kernel.parent.name}")
        assert f"{kernel.stem}.pyi" in {entry.name for entry in folder.iterdir()}


def test_nothing_but_the_package_is_installed():
    installed = metadata.distribution("cyboost")
    assert installed.metadata["License-Expression"] == "BSD-3-Clause"
    # pip compiles bytecode of its own, which has no hash in the record.
    shipped = [path for path in installed.files if path.parts[0] == "cyboost" and path.hash]
    assert {path.suffix for path in shipped} <= {".py", ".pyi", ".typed", ".so", ".pyd"}
