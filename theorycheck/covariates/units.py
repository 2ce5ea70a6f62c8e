"""Which rows belong to one unit, such as the visits of a patient, so that they count as one."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from theorycheck.core.arrays import FloatArray, IntArray, common_rows, same_index
from theorycheck.core.scaling import normal_scores, standardised
from theorycheck.covariates.columns import as_table
from theorycheck.covariates.labels import FEWEST_ROWS, as_labels

FOLDS = 5
MIN_UNITS = 10
_LEAST_FOUND = 20
_COLUMNS_COMPARED = 64
_TIMES_CHANCE = 20

Splits = list[tuple[IntArray, IntArray]]


@dataclass(frozen=True, eq=False)
class Units:
    """Each row's unit, numbered from 0 in order of appearance, and how that is known.

    >>> x, t = np.random.default_rng(0).normal(size=(2, 40)).repeat(3, axis=1)
    >>> print(Units.find(x, t))
    The 120 rows are counted as 40 units, because consecutive rows repeat their dose.
    """

    labels: IntArray
    reason: str = ""

    @classmethod
    def separate(cls, rows: int) -> Self:
        return cls(np.arange(rows))

    @classmethod
    def find(cls, x: Any, t: Any, y: Any = None, groups: Any = None) -> Self:
        """The units that `groups` names, or else those that the rows plainly repeat.

        Rows plainly repeat a unit when they agree far more than chance allows: in every column,
        in every covariate, in some covariates and the dose, in a dose that runs on from row to row,
        or in a value that is no round number.
        """
        if isinstance(groups, cls):
            common_rows(0, x=x, groups=groups)
            return groups
        same_index(x=x, t=t, y=y, groups=groups)
        x, t = as_table(x), as_table(t, "t")
        if groups is not None:
            return cls._named(groups, x)
        rest = [t] if y is None else [t, as_table(y, "y")]
        rows = common_rows(0, **dict(zip("xty", [x, *rest], strict=False)))
        if rows <= _LEAST_FOUND or x.empty:
            return cls.separate(rows)
        some = x.iloc[:, :: -(-x.shape[1] // _COLUMNS_COMPARED)]
        columns, whole, dose = _codes(some), _row_codes(x), _row_codes(t)
        others = np.hstack([_codes(part) for part in rest])
        copies = _joint(np.column_stack([whole, others]))
        options = [
            cls(_with_own_dose(columns, dose), "rows repeat their covariates and dose"),
            cls(_in_runs(columns, _codes(t)[:, 0], dose), "consecutive rows repeat their dose"),
            cls(_with_odd_value(t.iloc[:, 0], dose, columns), "rows repeat their exact dose"),
            cls(_with_odd_value(x.iloc[:, 0], whole), "rows repeat their covariates"),
            cls(_beyond_chance(copies, np.hstack([columns, others])), "some rows are copies"),
            cls(_same_covariates(whole, columns), "rows repeat their covariates"),
        ]
        # A cell with a tenth of the rows is a point mass or a category.
        enough = [
            units
            for units in options
            if units.count >= _LEAST_FOUND and 10 * units.sizes.max() <= rows
        ]
        return min([cls.separate(rows), *enough], key=lambda units: units.count)

    @classmethod
    def _named(cls, groups: Any, x: pd.DataFrame) -> Self:
        table = as_table(groups, "groups")
        if table.shape[1] != 1:
            raise ValueError(f"groups must be one column of labels, not {table.shape[1]}")
        common_rows(0, x=x, groups=table)
        labels = as_labels(table.iloc[:, 0])
        # A row without a label is a unit of its own.
        named = np.where(labels == "", -1 - np.arange(len(labels)), pd.factorize(labels)[0])
        units = cls(pd.factorize(named)[0], "groups names them")
        if units.count < MIN_UNITS:
            raise ValueError(
                f"groups must name at least {MIN_UNITS} units, not {units.count}. To adjust for "
                "so few, make the column a covariate."
            )
        return units

    def __len__(self) -> int:
        return len(self.labels)

    def __str__(self) -> str:
        if not self.repeats:
            return "Each row is counted as a unit of its own."
        return f"The {len(self):,} rows are counted as {self.count:,} units, because {self.reason}."

    @cached_property
    def sizes(self) -> IntArray:
        return np.bincount(self.labels)

    @property
    def count(self) -> int:
        return len(self.sizes)

    @property
    def repeats(self) -> bool:
        return self.count < len(self)

    @property
    def first_rows(self) -> IntArray:
        """One row of each unit. These rows are independent."""
        return np.unique(self.labels, return_index=True)[1]

    def take(self, rows: Any) -> Self:
        return type(self)(pd.factorize(self.labels[rows])[0], self.reason)

    def sum(self, values: FloatArray) -> FloatArray:
        """The total of each unit's rows, for a vector or a matrix."""
        if not self.repeats:
            return values
        members = np.ones(len(self)), (self.labels, np.arange(len(self)))
        return sparse.csr_array(members) @ values

    def in_parts(self, rows: int) -> list[IntArray]:
        """All rows, in parts of whole units that have about this many rows."""
        order, ends = np.argsort(self.labels, kind="stable"), np.cumsum(self.sizes)
        cuts = np.unique(ends[ends.searchsorted(np.arange(rows, len(self), rows))])
        return np.split(order, cuts[cuts < len(self)])

    def without_echoes(self, values: np.ndarray) -> IntArray:
        """One row of each unit if these values belong to the unit, and otherwise every row."""
        first = self.first_rows
        return first if (values == values[first][self.labels]).all() else np.arange(len(self))

    def folds(self, rng: np.random.Generator, count: int = FOLDS) -> Splits:
        """Training and held-out rows for each fold. A unit's rows are held out together."""
        order = rng.permutation(self.count)
        place = np.argsort(order)[self.labels]
        rows, ends = np.argsort(place, kind="stable"), np.cumsum(self.sizes[order])
        cuts = [ends[part[-1]] for part in np.array_split(np.arange(self.count), count)[:-1]]
        return [(np.setdiff1d(rows, part), part) for part in np.split(rows, cuts)]


def inner_range(values: FloatArray) -> FloatArray:
    """The third lowest and third highest of each column, which give no outlying row away."""
    skipped = min(FEWEST_ROWS - 1, (len(values) - 1) // 4)
    return np.sort(values, axis=0)[[skipped, -1 - skipped]]


def _codes(table: pd.DataFrame) -> IntArray:
    """Each column as whole numbers, in the order of its values if it holds numbers."""
    return np.column_stack(
        [
            pd.factorize(column if column.dtype.kind != "O" else column.astype(str), True)[0] + 1
            for _, column in table.items()
        ]
    )


def _row_codes(table: pd.DataFrame) -> IntArray:
    text = {name: str for name, kind in table.dtypes.items() if kind.kind == "O"}
    hashes = pd.util.hash_pandas_object(table.astype(text) if text else table, index=False)
    return pd.factorize(hashes)[0]


def _joint(codes: IntArray) -> IntArray:
    joint = np.zeros(len(codes), np.intp)
    for column in codes.T:
        joint = pd.factorize(joint * (column.max() + 1) + column)[0]
    return joint


def _twins(codes: IntArray) -> IntArray:
    """How many other rows have each row's code."""
    return np.bincount(codes)[codes] - 1


def _steady(columns: IntArray, rows: IntArray, others: IntArray) -> IntArray:
    """The columns in which these pairs of rows agree far more often than any two rows do."""
    agreement = (columns[rows] == columns[others]).mean(axis=0)
    chance = np.array([_twins(column).mean() / len(column) for column in columns.T])
    return columns[:, agreement - chance > 0.4 * (1 - chance)]


def _steady_within(columns: IntArray, cells: IntArray) -> IntArray:
    order = np.argsort(cells, kind="stable")
    tied = np.diff(cells[order]) == 0
    return _steady(columns, order[1:][tied], order[:-1][tied])


def _chance_twins(columns: IntArray) -> FloatArray:
    """How many other rows would equal each row in all these columns, if rows were independent.

    A column that follows an earlier one smoothly, as a square does, is no further evidence.
    """
    rows, own = len(columns), np.ones(columns.shape[1], dtype=bool)
    scores = standardised(normal_scores(columns.astype(float)))
    own &= ~np.triu(np.abs(scores.T @ scores) > 0.9 * rows, 1).any(axis=0)
    for at, column in enumerate(columns.T):
        _, first, places = np.unique(column, return_index=True, return_inverse=True)
        if own[at] and len(first) >= MIN_UNITS:
            along = standardised(columns[first].astype(float))
            is_smooth = np.mean(np.diff(along, axis=0) ** 2, axis=0) < 0.5
            follows = is_smooth & (columns == columns[first][places]).all(axis=0)
            own &= ~follows | (np.arange(len(own)) == at)
    return rows * np.prod([_twins(column) / rows for column in columns.T[own]], axis=0)


def _in_runs(columns: IntArray, ranks: IntArray, dose: IntArray) -> IntArray:
    """Units whose rows follow each other with one dose, in a table that is not sorted by dose."""
    rows, steps = len(dose), np.diff(ranks)
    tied, chance = np.flatnonzero(np.diff(dose) == 0), _twins(dose).mean() / rows
    is_unsorted = min((steps > 0).sum(), (steps < 0).sum()) > 0.38 * np.count_nonzero(steps)
    needed = max(0.4 * (1 - chance), 4 * (chance * (1 - chance) / rows) ** 0.5)
    if dose.max() < 2 or not is_unsorted or len(tied) / rows - chance <= needed:
        return np.arange(rows)
    changes = (np.diff(dose) != 0) | (np.diff(_joint(_steady(columns, tied, tied + 1))) != 0)
    return np.append(0, np.cumsum(changes))


def _with_odd_value(values: pd.Series, cells: IntArray, others: IntArray | None = None) -> IntArray:
    """Cells as units, if nearly all of them recur, at gaps that rounding would not leave.

    A value that is computed from a rounded column among the `others` recurs too, but the more
    often the commoner that column's value is.
    """
    rows, twins = len(cells), _twins(cells)
    if values.dtype.kind != "f" or cells.max() ** 2 <= 4 * rows or (twins > 0).mean() <= 0.9:
        return np.arange(rows)
    gaps = np.log(np.diff(np.unique(values.dropna())))
    is_odd = len(gaps) > 1 and np.median(np.abs(np.diff(gaps))) > 0.75
    if is_odd and others is not None:
        alike = _twins(_joint(_steady_within(others, cells))) - twins
        sizes = standardised(np.column_stack([twins, alike]).astype(float))
        is_odd = alike.min() > rows / 2 or sizes.prod(axis=1).mean() < 0.3
    return cells if is_odd else np.arange(rows)


def _with_own_dose(columns: IntArray, dose: IntArray) -> IntArray:
    """Units that keep one dose and some covariates, while others may change from visit to visit.

    Those covariates must recur beyond chance, or the dose may just be computed from them.
    """
    rows = len(dose)
    if dose.max() > 0.9 * rows:
        return np.arange(rows)
    kept = _steady_within(columns, dose)
    steady = _joint(kept)
    both = _joint(np.column_stack([steady, dose]))
    of_steady, of_dose, of_both = (_twins(codes).sum() for codes in (steady, dose, both))
    expected = of_steady / rows * of_dose / (rows - 1)
    needed = max(0.9 * (min(of_steady, of_dose) - expected), 8 * expected**0.5, rows / 10)
    if of_both - expected <= needed or of_steady < 2 * _chance_twins(kept).sum():
        return np.arange(rows)
    return both


def _beyond_chance(cells: IntArray, columns: IntArray, alone: bool = True) -> IntArray:
    """Cells of equal rows that are too full for chance. `alone` lets a few of them count."""
    rows, twins = len(cells), _twins(cells)
    if not twins.any():
        return cells
    expected = _chance_twins(columns)
    is_unit = twins > _TIMES_CHANCE * expected
    if is_unit.mean() > 0.5:
        return cells
    if is_unit.mean() < 0.2:
        is_unit &= alone & (expected * rows < 1e-4)
    return pd.factorize(np.where(is_unit, cells, rows + np.arange(rows)))[0]


def _same_covariates(cells: IntArray, columns: IntArray) -> IntArray:
    """Units whose dose changes. A few large cells are kinds of row, and not units."""
    labels = _beyond_chance(cells, columns, alone=False)
    return labels if labels.max() ** 2 > 4 * len(labels) else np.arange(len(labels))
