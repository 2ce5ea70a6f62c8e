"""News covariates from files: the authors' arrays, or UCI's bag of words through a topic model."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ibex.benchmarks.surfaces import Sine
from theorycheck.core.arrays import FloatArray, as_floats

DOCUMENTS, WORDS, TOPICS = 5000, 3477, 10
_LINES_AT_ONCE = 2_000_000


def read_arrays(folder: Path) -> tuple[FloatArray, FloatArray, Sine]:
    """The training rows and test rows, each as (x…, dose, y), and the true surface."""
    train, test, vectors = (
        _array(folder / f"{name}.npy") for name in ("train", "test", "v_vector")
    )
    features = train.shape[1] - 2
    if test.shape[1] != train.shape[1] or vectors.shape != (3, features):
        raise ValueError(
            f"{folder} must hold train.npy and test.npy with the same covariates, a dose and an "
            f"outcome, and v_vector.npy with 3 rows of weights for those covariates; their shapes "
            f"are {train.shape}, {test.shape} and {vectors.shape}"
        )
    if not ((train[:, -2] >= 0) & (train[:, -2] <= 1)).all():
        raise ValueError(
            f"the doses in {folder / 'train.npy'}, its last column but one, leave [0, 1]"
        )
    surface = Sine(vectors)
    residuals = train[:, -1] - surface.outcome(train[:, :-2], train[:, None, -2:-1])[:, 0]
    if not np.median(np.abs(residuals)) < 5 * surface.noise:
        raise ValueError(
            f"the outcomes in {folder / 'train.npy'} do not follow from v_vector.npy: "
            "the files must come from the same draw"
        )
    return train, test, surface


def _array(path: Path) -> FloatArray:
    if not path.is_file():
        raise ValueError(
            f"{path} is missing: the folder needs train.npy, test.npy and v_vector.npy"
        )
    try:
        array = as_floats(np.load(path), path.name)
    except (ValueError, EOFError) as error:
        raise ValueError(f"{path} is not an array of numbers: {error}") from None
    if array.ndim != 2:
        raise ValueError(f"{path} must have rows and columns, not the shape {array.shape}")
    return array


def topic_weights(path: Path) -> FloatArray:
    """The topics of the first documents in a UCI docword file, from its first words."""
    from sklearn.decomposition import LatentDirichletAllocation

    model = LatentDirichletAllocation(TOPICS, random_state=0)
    return model.fit_transform(word_counts(path)).round(12)


def word_counts(path: Path) -> Any:
    """Sparse counts of the first documents and words, as the authors keep. Read in parts."""
    from scipy.sparse import csr_array

    try:
        documents, words, entries = pd.read_csv(path, header=None, nrows=3, dtype=int).to_numpy()[
            :, 0
        ]
        kept, seen = [], 0
        layout = {"sep": r"\s+", "header": None, "skiprows": 3, "dtype": int}
        with pd.read_csv(path, chunksize=_LINES_AT_ONCE, **layout) as parts:
            for part in parts:
                kept.append(part[(part[0] <= DOCUMENTS) & (part[1] <= WORDS)].to_numpy())
                seen += len(part)
        if seen != entries:
            raise ValueError(f"it announces {entries:,} counts and holds {seen:,}")
        document, word, count = np.vstack(kept).T
        shape = min(documents, DOCUMENTS), min(words, WORDS)
        return csr_array((count, (document - 1, word - 1)), shape=shape)
    except (ValueError, EOFError) as error:
        raise ValueError(
            f"{path} is not a whole UCI docword file, with three lines of totals and then lines "
            f"of document, word and count: {error}"
        ) from None
