"""Growing a forest's trees in the worker processes of the joblib backend that the user chose."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend

from cyboost._model.trees import TreeCollector, Trees
from cyboost._training.forest import ForestPlan, grow_trees


def count_processes(n_jobs: int | None) -> int:
    """How many tasks the chosen backend runs at once, or 1 if the work is for threads."""
    backend, _ = get_active_backend(prefer="threads")
    return 1 if getattr(backend, "uses_threads", False) else int(effective_n_jobs(n_jobs))


def grow_on_backend(
    plan: ForestPlan, seeds: Sequence[int], n_processes: int, report: Callable[[int], object]
) -> Trees:
    """`grow_trees` in one batch for each process, which so gets and sorts the data only once."""
    backend, _ = get_active_backend()
    n_batches = min(n_processes, len(seeds))
    bounds = pairwise(len(seeds) * i // n_batches for i in range(n_batches + 1))
    shared = _as_dask_task(plan, backend.client) if _is_dask(backend) else plan
    form = "generator" if backend.supports_return_generator else "list"
    run = Parallel(n_processes, batch_size=1, return_as=form)
    collector = TreeCollector(len(seeds))
    for batch in run(delayed(grow_trees)(shared, seeds[start:stop]) for start, stop in bounds):
        collector.extend(batch)
        report(len(batch))
    return collector.finish()


def _is_dask(backend: Any) -> bool:
    return type(backend).__name__ == "DaskDistributedBackend"  # to import it would import Dask


def _as_dask_task(plan: ForestPlan, client: Any) -> Any:
    """A future of the plan. What joblib scatters is lost with its worker, but a task is rerun."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(partial(_training_data, plan), pure=False)


def _training_data(plan: ForestPlan) -> ForestPlan:
    return plan
