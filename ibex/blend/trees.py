"""scikit-learn's boosted trees, kept as arrays. A leaf is a box in x times a box in t."""

from itertools import islice, pairwise
from operator import itemgetter
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingRegressor

from ibex.blend.parts import Arrays, Fold, Method, Path, most_relevant
from theorycheck.core.arrays import FloatArray, IntArray

_COLUMNS, _TREES, _EVERY = 60, 400, 10


def _fit(fold: Fold) -> Path:
    columns, rows = most_relevant(fold, _COLUMNS), len(fold.y)
    held = np.hstack([fold.held_x[:, columns], fold.held_t])
    model = HistGradientBoostingRegressor(
        learning_rate=0.1 if rows < 10_000 else 0.15,
        max_iter=_TREES,
        max_leaf_nodes=int(np.clip(rows**0.5 / 4, 6, 31)),
        min_samples_leaf=10,
        l2_regularization=3,
        max_features=0.7,
        early_stopping=True,
        n_iter_no_change=20,
        random_state=int(fold.rng.integers(2**31)),
    )
    training = np.hstack([fold.x[:, columns], fold.t])
    weights = None if np.ptp(fold.weights) == 0 else fold.weights
    model.fit(training, fold.y, weights, X_val=held, y_val=fold.held_y)
    stages = np.array(list(islice(model.staged_predict(held), _EVERY - 1, None, _EVERY)))
    return Path(stages, lambda place: as_arrays(model, (place + 1) * _EVERY, columns))


def as_arrays(model: Any, count: int, columns: IntArray) -> Arrays:
    """The first `count` trees of a model whose inputs were these columns of x, and then t.

    Splits on x make a tree of regions. Split i cuts the region `parent[i]` into the regions
    2i + 1 and 2i + 2, and region 0 is everything. Splits on t narrow a leaf's box.
    """
    whole = (-np.inf,) * (size := model.n_features_in_ - len(columns)) + (np.inf,) * size
    splits: list[tuple[int, int, int, float]] = []
    boxes = {whole: 0}
    leaves = [(0, 0, float(model._baseline_prediction.item()))]
    level = [(tree.nodes.tolist(), 0, 0, whole) for (tree,) in model._predictors[:count]]
    names = model._predictors[0][0].nodes.dtype.names
    wanted = ("is_leaf", "value", "feature_idx", "num_threshold", "left", "right")
    fields, depth = itemgetter(*map(names.index, wanted)), 0
    while level:
        below, depth = [], depth + 1
        for nodes, at, region, box in level:
            is_leaf, value, feature, cut, left, right = fields(nodes[at])
            if is_leaf:
                leaves.append((boxes.setdefault(box, len(boxes)), region, value))
            elif feature < len(columns):
                splits.append((depth, region, columns[feature], cut))
                below += [
                    (nodes, left, 2 * len(splits) - 1, box),
                    (nodes, right, 2 * len(splits), box),
                ]
            else:
                low, high = feature - len(columns), feature - len(columns) + size
                below += [
                    (nodes, left, region, (*box[:high], cut, *box[high + 1 :])),
                    (nodes, right, region, (*box[:low], cut, *box[low + 1 :])),
                ]
        level = below
    return {
        "splits": np.array([split[:3] for split in splits], np.int32).reshape(-1, 3),
        "cuts": np.array([split[3] for split in splits]),
        "leaves": np.array([leaf[:2] for leaf in leaves], np.int32),
        "values": np.array([leaf[2] for leaf in leaves]),
        "boxes": np.array(list(boxes)),
    }


def _factors(arrays: Arrays, x: FloatArray) -> FloatArray:
    """For each box in t, the sum of the leaves with that box whose region holds the row."""
    (depth, parent, column), cuts = arrays["splits"].T, arrays["cuts"]
    inside, by_column = (
        np.ones((2 * len(cuts) + 1, len(x)), dtype=bool),
        np.ascontiguousarray(x.T, float),
    )
    for start, end in pairwise([*np.unique(depth, return_index=True)[1], len(cuts)]):
        above, is_left = (
            inside[parent[start:end]],
            by_column[column[start:end]] <= cuts[start:end, None],
        )
        inside[2 * start + 1 : 2 * end + 1 : 2] = above & is_left
        inside[2 * start + 2 : 2 * end + 2 : 2] = above & ~is_left
    shape = len(arrays["boxes"]), len(inside)
    return (sparse.csr_array((arrays["values"], arrays["leaves"].T), shape) @ inside).T


def _basis(arrays: Arrays, t: FloatArray) -> FloatArray:
    low, high = np.split(arrays["boxes"], 2, axis=1)
    return ((low < t[:, None]) & (t[:, None] <= high)).all(axis=-1).astype(float)


TREES = Method("trees", "Boosted trees", _fit, _factors, _basis)
