"""Turn the columns that describe people into the predictors of a regression."""

from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from owencat.common.arrays import Floats
from owencat.common.errors import InputError
from owencat.io.headers import NO_VALUE
from owencat.io.tables import parse_numbers

MOST_CATEGORIES = 500
# Numbers with so few values may be codes. As categories they fit a straight line just as well.
MOST_CODES = 12


def without_blanks(column: pl.Series) -> pl.Series:
    """Text, with null where a cell says that it has no value."""
    return column.set(column.str.to_lowercase().is_in(list(NO_VALUE)).fill_null(False), None)


def predictors_of(column: pl.Series, is_factor: bool) -> Any:
    """A sparse matrix with a row for each person. Having no value is a category too."""
    column = without_blanks(column)
    if not column.count():
        raise InputError(f"covariates: nobody has a value in column {column.name}")
    numbers, is_text = parse_numbers(column)
    distinct = len(np.unique(numbers[~np.isnan(numbers)]))
    if not (is_factor or distinct <= MOST_CODES):
        if is_text.any():
            raise InputError(
                f"covariates: column {column.name} has numbers, and also "
                f"{column[int(is_text.argmax())]!r:.60}. Empty the cells that have no number or, "
                "if the numbers are only labels, name the column in factors"
            )
        return linear_predictors(numbers)
    labels = column.str.to_lowercase() if is_text.any() else pl.Series(numbers, nan_to_null=True)
    codes = labels.rank("dense").fill_null(0).to_numpy()
    present, codes = np.unique(codes, return_inverse=True)
    if len(present) > MOST_CATEGORIES:
        raise InputError(
            f"covariates: column {column.name} has {len(present):,} categories, and can have "
            f"{MOST_CATEGORIES}"
        )
    return sparse.eye_array(len(present), format="csr")[codes]


def linear_predictors(numbers: Floats) -> Any:
    """The numbers, standardized, and a mark for those who have none."""
    missing = np.isnan(numbers)
    given = numbers[~missing]
    columns = [missing] if missing.any() and len(given) else []
    if len(given) and np.ptp(given):
        columns.append(np.nan_to_num((numbers - given.mean()) / given.std()))
    return sparse.csr_array(np.array(columns, dtype=np.float64).reshape(-1, len(numbers)).T)
