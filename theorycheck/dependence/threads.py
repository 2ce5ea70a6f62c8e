"""Sharing independent pieces of a sum among cores, without changing its value."""

import functools
import operator
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import ThreadpoolController

from theorycheck.arrays import FloatArray

_PIECES_WORTH_THREADS = 5


def ordered_sum(piece: Callable[[slice], FloatArray], parts: Sequence[slice]) -> FloatArray:
    """Σ piece(part), on as many threads as BLAS may use, and always added in the same order."""
    if len(parts) < _PIECES_WORTH_THREADS:
        return functools.reduce(operator.iadd, map(piece, parts))
    blas = ThreadpoolController().select(user_api="blas")
    threads = min((library["num_threads"] for library in blas.info()), default=1)
    # Whole pieces go to the threads, because BLAS would leave the exponentials on one core.
    with blas.limit(limits=1), ThreadPoolExecutor(threads) as pool:
        return functools.reduce(operator.iadd, pool.map(piece, parts))
