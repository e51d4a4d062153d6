"""A forest from Parquet files, sorted by class, that are larger than the whole cluster's memory.

    python benchmarks/cluster.py FOLDER [--workers 2] [--limit 500] [--times 3]

It writes the files under FOLDER and removes them afterwards. Then it prints the peak memory of
each process, the bytes that moved between workers, and the score beside that of a forest fitted
in memory. That last fit needs as much memory as the files take. Linux only.
"""

import argparse
import logging
import math
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster
from sklearn.base import clone

import cyboost

FEATURES = [f"x{i}" for i in range(50)]
N_CLASSES, CLUSTERS_PER_CLASS, N_INFORMATIVE = 4, 4, 10
ROWS_PER_FILE = 50_000
MB = 10**6


def make_rows(labels, seed):
    """Each class is a mixture of overlapping Gaussian clusters."""
    centres = np.random.default_rng(0).normal(size=(N_CLASSES, CLUSTERS_PER_CLASS, N_INFORMATIVE))
    rng = np.random.default_rng([1, seed])
    X = rng.standard_normal((len(labels), len(FEATURES)), np.float32)
    X[:, :N_INFORMATIVE] += centres[labels, rng.integers(CLUSTERS_PER_CLASS, size=len(labels))]
    return pd.DataFrame(X, columns=FEATURES)


def write_files(folder, n_bytes):
    n_files = N_CLASSES * math.ceil(n_bytes / (4 * len(FEATURES) * ROWS_PER_FILE * N_CLASSES))
    files = [Path(folder, f"{number:05}.parquet") for number in range(n_files)]
    for number, file in enumerate(files):
        labels = np.full(ROWS_PER_FILE, number * N_CLASSES // n_files)
        make_rows(labels, number + 1).assign(label=labels).to_parquet(file, use_dictionary=False)
    return files


def read_files(files):
    X = np.empty((len(files), ROWS_PER_FILE, len(FEATURES)), np.float32)
    y = np.empty(X.shape[:2], np.int64)
    for number, frame in enumerate(map(pd.read_parquet, files)):
        X[number], y[number] = frame[FEATURES], frame.label
    return X.reshape(-1, len(FEATURES)), y.ravel()


def peak_megabytes():
    lines = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return round(int(lines["VmHWM"].split()[0]) * 1024 / MB)


def fit_on_cluster(forest, folder, n_workers, limit):
    cluster = LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        memory_limit=limit,
        host="127.0.0.1",
        dashboard_address=None,
        silence_logs=logging.ERROR,
    )
    with cluster, Client(cluster) as client:
        frame = dd.read_parquet(folder)
        first_workers, before, start = set(client.nthreads()), peak_megabytes(), time.perf_counter()
        cyboost.dask.fit(forest, frame[FEATURES], frame.label)
        print(f"fit: {time.perf_counter() - start:.0f} s")
        peaks = client.run(peak_megabytes)
        sent = client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
        print(f"workers: peaks of {sorted(peaks.values())} MB, limit {limit // MB} MB each")
        print(f"workers that died: {len(first_workers - set(peaks))}")
        print(f"client and scheduler: peak of {peak_megabytes()} MB, {before} MB before the fit")
        print(f"moved between workers: {sum(sent.values()) / MB:.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--limit", type=int, default=500, help="MB for each worker")
    parser.add_argument("--times", type=float, default=3, help="the files over all the limits")
    parser.add_argument("--trees", type=int, default=50)
    parser.add_argument("--max-samples", type=int, default=10_000)
    options = parser.parse_args()

    forest = cyboost.RandomForestClassifier(
        options.trees, max_samples=options.max_samples, random_state=0
    )
    memory = options.workers * options.limit * MB
    with TemporaryDirectory(dir=options.folder) as folder:
        files = write_files(folder, options.times * memory)
        size = sum(file.stat().st_size for file in files)
        print(f"{len(files) * ROWS_PER_FILE:,} rows in {len(files)} files of {size / MB:.0f} MB")
        print(f"that is {size / memory:.2f} times the workers' memory")
        fit_on_cluster(forest, folder, options.workers, options.limit * MB)
        local = clone(forest).fit(*read_files(files))

    labels = np.arange(40_000) % N_CLASSES
    held_out = make_rows(labels, 0)
    ours, theirs = forest.predict_proba(held_out), local.predict_proba(held_out.to_numpy())
    scores = [(shares.argmax(axis=1) == labels).mean() for shares in (ours, theirs)]
    print("accuracy: {:.4f} on the cluster, {:.4f} in memory".format(*scores))
    print(f"the same probabilities: {np.array_equal(ours, theirs)}")


if __name__ == "__main__":
    main()
