"""A table of covariates, text and gaps included, as a standardised matrix.

What is learnt from the training rows is plain JSON, so that a model can store it without pickle.
"""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from theorycheck.core.arrays import BoolArray, FloatArray, IntArray, as_floats
from theorycheck.tables.values import mostly, refuse

MAX_CATEGORIES = 500


def as_table(values: Any, name: str = "x") -> pd.DataFrame:
    """A DataFrame with distinct text names. An array's columns become x0, x1 and so on."""
    if isinstance(values, pd.Series):
        values = values.to_frame()
    if not isinstance(values, pd.DataFrame):
        array = as_floats(values, name) if hasattr(values, "detach") else np.asarray(values)
        if array.ndim not in (1, 2):
            raise ValueError(
                f"{name} must have shape (rows,) or (rows, columns), not {array.shape}"
            )
        values = pd.DataFrame(array, copy=False).add_prefix("x")
    table = values.set_axis([str(column) for column in values.columns], axis=1)
    if table.columns.has_duplicates:
        repeated = table.columns[table.columns.duplicated()][0]
        raise ValueError(f"{name} has more than one column named {repeated!r}")
    return table


def as_numbers(column: pd.Series) -> FloatArray:
    """A column's numbers, NaN where missing. Dates count days. A stray word is an error."""
    if column.dtype.kind == "M":
        column = column - pd.Timestamp(0, tz=column.dt.tz)
    if column.dtype.kind == "m":
        column = column / pd.Timedelta(days=1)
    if column.dtype.kind == "c":
        raise ValueError(f"column {column.name!r} holds complex numbers")
    parsed = column
    if column.dtype.kind not in "biuf":
        parsed = pd.to_numeric(column.astype(object), errors="coerce")
        refuse(column, parsed.isna() & (as_labels(column) != ""), "which is not a number")
    numbers = parsed.to_numpy(dtype=np.float64, na_value=np.nan)
    refuse(column, np.isinf(numbers), "which is not finite")
    return numbers


def as_labels(column: pd.Series) -> pd.Series:
    """Each value as trimmed text, with 1.0 spelt 1 and a missing value empty."""
    labels = column.astype(object).where(column.notna(), "").astype(str).str.strip()
    return labels.str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)


def level_codes(column: pd.Series, levels: list[str]) -> IntArray:
    """Each value's position in `levels`, or -1. Letter case counts only between two levels."""
    folded = Counter(level.casefold() for level in levels)
    exact = {level: code for code, level in enumerate(levels)}
    loose = {key.casefold(): code for key, code in exact.items() if folded[key.casefold()] == 1}
    codes = [exact.get(label, loose.get(label.casefold(), -1)) for label in as_labels(column)]
    return np.array(codes, dtype=np.intp)


def _is_text(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    if column.dtype.kind in "biufcmM":
        return False
    given = column[(as_labels(column) != "").to_numpy()]
    return not mostly(given, pd.to_numeric(given.astype(object), errors="coerce").notna())


@dataclass(frozen=True)
class _NumberColumn:
    """Standardised, with gaps at the mean and an indicator of them if training rows had any."""

    centre: float
    scale: float
    has_gaps: bool

    @classmethod
    def fit(cls, column: pd.Series) -> Self:
        numbers = as_numbers(column)
        seen = numbers[~np.isnan(numbers)]
        varies = seen.size > 0 and np.ptp(seen) > 0
        return cls(
            centre=float(seen.mean()) if seen.size else 0.0,
            scale=float(seen.std()) if varies else 0.0,
            has_gaps=0 < seen.size < numbers.size,
        )

    def suffixes(self) -> list[str]:
        return ["", " is missing"] if self.has_gaps else [""]

    def transform(self, column: pd.Series) -> FloatArray:
        numbers = as_numbers(column)
        missing = np.isnan(numbers)
        # A column that was constant in training taught a model nothing, so it stays at zero.
        scaled = np.where(missing, 0.0, (numbers - self.centre) / (self.scale or np.inf))
        return np.column_stack([scaled, missing]) if self.has_gaps else scaled[:, None]


@dataclass(frozen=True)
class _TextColumn:
    """One centred indicator per category. An unseen category counts as the average row."""

    levels: list[str]
    shares: list[float]

    @classmethod
    def fit(cls, column: pd.Series) -> Self:
        shares = as_labels(column).value_counts(normalize=True).sort_index()
        if len(shares) > MAX_CATEGORIES:
            raise ValueError(
                f"column {column.name!r} has {len(shares):,} categories, and the limit is "
                f"{MAX_CATEGORIES}. If it identifies rows, leave it out of the covariates."
            )
        return cls(shares.index.tolist(), shares.tolist())

    def suffixes(self) -> list[str]:
        return [f" = {level}" if level else " is missing" for level in self.levels]

    def transform(self, column: pd.Series) -> FloatArray:
        codes = level_codes(column, self.levels)[:, None]
        return ((codes == np.arange(len(self.levels))) - np.array(self.shares)) * (codes >= 0)


@dataclass(frozen=True)
class CovariateCoding:
    """How each column of a table becomes features, learnt from training rows alone.

    >>> table = pd.DataFrame({"age": [30, 50, None], "sex": ["f", "m", "f"]})
    >>> coding = CovariateCoding.fit(table)
    >>> coding.feature_names
    ['age', 'age is missing', 'sex = f', 'sex = m']
    >>> coding.transform(table)[:, 0].tolist()
    [-1.0, 1.0, 0.0]
    """

    columns: dict[str, _NumberColumn | _TextColumn]

    @classmethod
    def fit(cls, x: Any) -> Self:
        table = as_table(x)
        if table.empty:
            raise ValueError(f"x must have rows and columns of covariates, not {table.shape}")
        return cls(
            {
                name: (_TextColumn if _is_text(column) else _NumberColumn).fit(column)
                for name, column in table.items()
            }
        )

    @property
    def feature_names(self) -> list[str]:
        return [name + end for name, coded in self.columns.items() for end in coded.suffixes()]

    @property
    def text_columns(self) -> list[str]:
        return [name for name, coded in self.columns.items() if isinstance(coded, _TextColumn)]

    def transform(self, x: Any, dtype: DTypeLike = np.float64) -> FloatArray:
        """The features of these rows. Columns are found by name, and others are ignored."""
        table = as_table(x)
        absent = [name for name in self.columns if name not in table.columns]
        if absent:
            raise ValueError(f"x lacks the covariate column {absent[0]!r}")
        # Filled in place: stacking the blocks would hold a wide table twice.
        features, start = np.empty((len(table), len(self.feature_names)), dtype), 0
        for name, coded in self.columns.items():
            block = coded.transform(table[name])
            features[:, start : start + block.shape[1]] = block
            start += block.shape[1]
        return features

    def has_known_categories(self, table: pd.DataFrame) -> BoolArray:
        """For each row, whether training saw every one of its categories."""
        known = np.ones(len(table), dtype=bool)
        for name, coded in self.columns.items():
            if isinstance(coded, _TextColumn):
                known &= level_codes(table[name], coded.levels) >= 0
        return known

    def to_json(self) -> dict[str, Any]:
        return {name: asdict(coded) for name, coded in self.columns.items()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(
            {
                name: (_TextColumn if "levels" in fields else _NumberColumn)(**fields)
                for name, fields in stored.items()
            }
        )
