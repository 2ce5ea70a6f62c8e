"""Running cells on this machine or on a Dask cluster. Results come back as they finish."""

from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor

from joblib import Parallel, delayed, parallel_config

from theorycheck.core.signals import starting_workers
from theorycheck.sweep.cells import CellResult, Coordinates, Measurement

_CRASHED = "The worker process died, as it does when memory runs out."


def run_locally(
    measurement: Measurement, cells: Sequence[Coordinates], jobs: int
) -> Iterator[CellResult]:
    """Run cells in `jobs` processes. A cell that kills its process fails alone."""
    pending = {tuple(cell.values()): cell for cell in cells}
    while pending:
        try:
            for result in _in_parallel(measurement, list(pending.values()), jobs):
                del pending[tuple(result.coordinates.values())]
                yield result
        except BrokenExecutor:
            # The culprit is among the first unfinished cells, so run those one at a time.
            for key in list(pending)[:jobs]:
                cell = pending.pop(key)
                try:
                    yield from _in_parallel(measurement, [cell], jobs)
                except BrokenExecutor:
                    yield CellResult(cell, {}, _CRASHED)


def _in_parallel(
    measurement: Measurement, cells: Sequence[Coordinates], jobs: int
) -> Iterator[CellResult]:
    with parallel_config("loky", inner_max_num_threads=1):
        parallel = Parallel(jobs, return_as="generator_unordered", batch_size=1)
    if jobs > 1:
        # joblib cannot shut down a half-built pool, so stops wait while an empty task builds it.
        with starting_workers():
            list(parallel([delayed(int)()]))
    return parallel(delayed(measurement)(cell) for cell in cells)


def run_on_cluster(
    measurement: Measurement, cells: Sequence[Coordinates], scheduler: str
) -> Iterator[CellResult]:
    """Run cells on Dask's workers. Inputs are sent once, and only this process touches the disk."""
    try:
        from dask import delayed as in_graph
        from distributed import Client, KilledWorker, as_completed
    except ImportError:
        raise ValueError('--scheduler needs Dask: pip install ".[cluster]" in the clone') from None

    with Client(scheduler, set_as_default=False) as client:
        # Unlike scattered data, a node of the graph stays with the scheduler if workers are lost.
        shared = client.compute(in_graph(measurement, traverse=False))
        futures = {
            client.submit(Measurement.__call__, shared, cell, pure=False): cell for cell in cells
        }
        for future in as_completed(futures, loop=client.loop):
            try:
                yield future.result()
            except KilledWorker:
                yield CellResult(futures[future], {}, _CRASHED)
            future.release()
