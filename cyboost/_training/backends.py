"""Growing a forest's trees in the worker processes of the joblib backend that the user chose."""

import warnings
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend

from cyboost._model.packed_trees import AnyTrees
from cyboost._model.packing import collect_forest
from cyboost._training.forest import ForestPlan, grow_trees, reported


def count_processes(n_jobs: int | None) -> int:
    """How many tasks the chosen backend runs at once, or 1 if the work is for threads."""
    backend, _ = get_active_backend(prefer="threads")
    if getattr(backend, "uses_threads", False) or (_is_dask(backend) and _on_a_dask_worker()):
        return 1
    return int(effective_n_jobs(n_jobs))


def grow_on_backend(
    plan: ForestPlan, seeds: Sequence[int], n_processes: int, report: Callable[[int], object]
) -> AnyTrees:
    """`grow_trees` in one batch for each process, which so gets and sorts the data only once."""
    backend, _ = get_active_backend()
    n_batches = min(n_processes, len(seeds))
    bounds = pairwise(len(seeds) * i // n_batches for i in range(n_batches + 1))
    shared = _as_dask_task(plan, backend.client) if _is_dask(backend) else plan
    form = "generator" if backend.supports_return_generator else "list"
    run = Parallel(n_processes, batch_size=1, return_as=form)
    batches = run(delayed(_grow_batch)(shared, seeds[start:stop]) for start, stop in bounds)
    return collect_forest(reported(batches, report), len(seeds))


def _grow_batch(plan: ForestPlan, seeds: Sequence[int]) -> AnyTrees:
    """Arrays that arrive in a message may start at any byte, and kernels need them aligned."""
    X = plan.X
    arrays = [X] if isinstance(X, np.ndarray) else [X.data, X.indices, X.indptr]
    arrays += [plan.target.values, plan.bootstrap.weights, plan.bootstrap.groups]
    if not all(array is None or array.flags.aligned for array in arrays):
        parts = {name: deepcopy(getattr(plan, name)) for name in ("X", "target", "bootstrap")}
        plan = replace(plan, **parts)
    return grow_trees(plan, seeds)


def _on_a_dask_worker() -> bool:
    """As in cross-validation. The outer tasks fill the cluster, and must not wait for others."""
    from distributed import get_worker

    try:
        get_worker()
    except ValueError:
        return False
    return True


def _is_dask(backend: Any) -> bool:
    return type(backend).__name__ == "DaskDistributedBackend"  # to import it would import Dask


def _as_dask_task(plan: ForestPlan, client: Any) -> Any:
    """A future of the plan. What joblib scatters is lost with its worker, but a task is rerun."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(partial(_training_data, plan), pure=False)


def _training_data(plan: ForestPlan) -> ForestPlan:
    return plan
