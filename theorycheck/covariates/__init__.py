"""A table of covariates, text and gaps included, as a standardised matrix."""

from theorycheck.covariates.coding import MAX_CATEGORIES, CovariateCoding, possible_codes
from theorycheck.covariates.columns import as_table
from theorycheck.covariates.labels import FEWEST_ROWS, as_labels, distinct_labels, level_codes
from theorycheck.covariates.screening import check_inputs
from theorycheck.tables.values import as_numbers

__all__ = [
    "FEWEST_ROWS",
    "MAX_CATEGORIES",
    "CovariateCoding",
    "as_labels",
    "as_numbers",
    "as_table",
    "check_inputs",
    "distinct_labels",
    "level_codes",
    "possible_codes",
]
