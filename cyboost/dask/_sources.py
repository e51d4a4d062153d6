"""Lazy partitions that are read by the very task that uses them, wherever that is possible.

Dask would often move a partition from the worker that read it to an idle one, and the partitions
can be many times the size of the samples that are wanted from them.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask
from dask.delayed import Delayed
from dask.task_spec import Alias, Task

MAX_TASKS = 100  # behind one partition. With more, it is hardly just read.


@dataclass(frozen=True)
class Source:
    partition: Delayed
    read: Callable[[], Any] | None  # if it needs nothing that another partition does

    def apply(self, function: Callable[..., Any], *arguments: Any) -> Delayed:
        """The lazy result of `function(partition, *arguments)`."""
        result: Delayed
        if self.read is None:
            result = dask.delayed(function)(self.partition, *arguments)
        else:
            result = dask.delayed(partial(_read_and_apply, self.read, function))(*arguments)
        return result


def as_sources(partitions: list[Delayed]) -> list[Source]:
    layered = dask.delayed(partitions).__dask_graph__()
    if any(layer.annotations for layer in layered.layers.values()):  # fusing would drop them
        return [Source(partition, None) for partition in partitions]
    graph = dict(layered)
    needs = [_tasks_behind(graph, partition.key) for partition in partitions]
    n_users = Counter(key for keys in needs for key in keys)
    return [
        Source(partition, Task.fuse(*map(graph.get, keys)))
        if keys and all(n_users[key] == 1 for key in keys)
        else Source(partition, None)
        for partition, keys in zip(partitions, needs, strict=True)
    ]


def _tasks_behind(graph: Mapping[Any, Any], last: Any) -> list[Any]:
    """Their keys; or none if they are too many, or rest on data that is in memory."""
    keys = [last]
    for key in keys:
        if type(graph.get(key)) not in (Task, Alias) or len(keys) > MAX_TASKS:
            return []
        keys += graph[key].dependencies.difference(keys)
    return keys


def _read_and_apply(read: Callable[[], Any], function: Callable[..., Any], *arguments: Any) -> Any:
    return function(read(), *arguments)
