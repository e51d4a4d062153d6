"""Run rows. Each library has a process to itself, and only one of them works at a time."""

import faulthandler
import multiprocessing
import os
import warnings
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from functools import lru_cache
from time import perf_counter

import numpy as np

from benchmarks.actions import Trial

TURNS = 3
ONCE_SECONDS = 20  # a longer run is not repeated

_tasks = {}  # in a library's process, by entry


def _silence():
    warnings.simplefilter("ignore")
    os.environ["TQDM_DISABLE"] = "1"
    os.dup2(2, 1)  # what a library prints must not land in the tables


def _run(entry, trial, timeout):
    """One run in a library's process. The first one brings the trial, and sets the task up."""
    faulthandler.dump_traceback_later(timeout, exit=True)
    try:
        if trial:
            _tasks[entry] = entry.action(trial, *entry.arguments)
        return _tasks[entry].run()
    except Exception as error:
        return None, {"failure": f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"}
    finally:
        faulthandler.cancel_dump_traceback_later()


def _forget():
    _tasks.clear()


def agree(ours, theirs):
    """Roughly: oneDAL and YDF send a value that equals a threshold the other way."""
    ours = np.array(ours[: len(theirs)])
    return np.median(abs(ours - theirs)) <= 0.01 * abs(ours).max()


def wants_another_run(cell):
    if "failure" in cell or "unit" in cell:
        return False
    return "extrapolated_from" in cell or cell["runs"][0] <= ONCE_SECONDS


class Runner:
    def __init__(self, seed, scale, full, timeout):
        self.settings, self.timeout = (seed, scale, full), timeout
        self._make = lru_cache(2)(lambda recipe: recipe.make(seed, scale))
        self._processes = {}
        os.environ["OMP_NUM_THREADS"] = os.environ["NUMBA_NUM_THREADS"] = "1"  # for new processes

    def run(self, rows):
        """The results of rows that take turns together. An entry that they share is run once."""
        start, cells, entries = perf_counter(), {}, []
        for row in rows:
            ours = next(iter(row.entries.values()))
            self._start(ours, cells)
            # If AdaBoost stopped early, its peers do no more rounds either.
            rounds = cells[ours].get("stopped_at")
            entries.append(
                {
                    label: replace(entry, model=replace(entry.model, n_trees=rounds))
                    if rounds and entry.library != ours.library
                    else entry
                    for label, entry in row.entries.items()
                }
            )
            for entry in entries[-1].values():
                self._start(entry, cells)
                found = cells[entry].get("answer")
                if found and not agree(cells[ours].get("answer", found), found):
                    cells[entry] = {"failure": "its values are not cyboost's"}
        for _ in range(TURNS - 1):
            for entry, cell in cells.items():
                if wants_another_run(cell):
                    self._record(cell, entry)
        for library in {entry.library for entry in cells} & set(self._processes):
            self._processes[library].submit(_forget).result()
        for cell in cells.values():
            cell.pop("answer", None)
        return [
            {
                **{"table": row.table, "group": row.group, "name": row.name},
                "trees": next(iter(labelled.values())).model.n_trees,
                "cells": {label: cells[entry] for label, entry in labelled.items()},
                "took": round((perf_counter() - start) / len(rows), 1),
            }
            for row, labelled in zip(rows, entries, strict=True)
        ]

    def _start(self, entry, cells):
        if entry not in cells:
            trial = Trial(entry.library, entry.model, self._make(entry.data), *self.settings)
            self._record(cells.setdefault(entry, {}), entry, trial)

    def _record(self, cell, entry, trial=None):
        if entry.library not in self._processes:
            context = multiprocessing.get_context("spawn")
            self._processes[entry.library] = ProcessPoolExecutor(1, context, _silence)
        try:
            future = self._processes[entry.library].submit(_run, entry, trial, self.timeout)
            value, facts = future.result()
        except BrokenProcessPool:
            self._processes.pop(entry.library).shutdown()
            value, facts = None, {"failure": f"crashed, or took over {self.timeout:g} s"}
        if value is None:
            cell.clear()
        else:
            cell.setdefault("runs", []).append(float(f"{value:.4g}"))
        cell.update(facts)

    def close(self):
        while self._processes:
            self._processes.popitem()[1].shutdown()
