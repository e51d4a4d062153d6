"""Run rows. Each library has a process to itself, so one that crashes or hangs loses one cell."""

import faulthandler
import multiprocessing
import os
import warnings
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from functools import lru_cache

from benchmarks import actions
from benchmarks.data import Real


def _measure(action, trial, timeout):
    os.dup2(2, 1)  # what a library prints must not land in the tables
    warnings.simplefilter("ignore")
    faulthandler.dump_traceback_later(timeout, exit=True)
    try:
        return action(trial)
    except ModuleNotFoundError as error:
        return {"failure": "not installed", "detail": str(error)}
    except Exception as error:
        return {"failure": "failed", "detail": f"{type(error).__name__}: {error}"}
    finally:
        faulthandler.cancel_dump_traceback_later()


class Runner:
    def __init__(self, seed, scale, full, timeout):
        self.seed, self.full, self.timeout = seed, full, timeout
        self._make = lru_cache(1)(lambda recipe: recipe.make(seed, scale))
        self._processes, self._peer_cells = {}, {}

    def run(self, row):
        """Measure cyboost and then each peer, one at a time."""
        data = self._make(row.data)
        trial = actions.Trial("cyboost", row.model, data, row.n_threads, self.seed, self.full)
        if row.action is actions.working_memory:
            self.close()  # a used process would hide the peak in memory that it has freed
        cells = {"cyboost": self._run_apart(row.action, trial)}
        # If boosting stopped early, the peers do no more rounds either.
        n_trees = cells["cyboost"].get("n_trees", row.model.n_trees)
        model = replace(row.model, n_trees=n_trees, least_error=False)
        for peer in row.peers:
            key = peer, repr(model), row.data, row.action, row.n_threads
            if key not in self._peer_cells:  # both kinds of stump have the same peers
                theirs = replace(trial, library=peer, model=model)
                self._peer_cells[key] = self._run_apart(row.action, theirs)
            cells[peer] = self._peer_cells[key]
        return {
            "table": row.table,
            "name": row.name,
            "shape": list(data.X.shape),
            "real": isinstance(row.data, Real),
            "stopped_at": n_trees if n_trees < row.model.n_trees else None,
            "cells": cells,
        }

    def _run_apart(self, action, trial):
        key = trial.library, trial.n_threads
        os.environ["OMP_NUM_THREADS"] = str(trial.n_threads)  # read when a process starts
        if key not in self._processes:
            self._processes[key] = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        try:
            return self._processes[key].submit(_measure, action, trial, self.timeout).result()
        except BrokenProcessPool:
            self._processes.pop(key).shutdown()
            return {"failure": "no answer", "detail": f"crashed, or took over {self.timeout} s"}

    def close(self):
        while self._processes:
            self._processes.popitem()[1].shutdown()
