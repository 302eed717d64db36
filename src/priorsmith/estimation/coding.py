"""Covariates and group labels as columns of numbers, in a fit and again for new rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..numerics.arrays import FloatArray

_MOST_LEVELS = 40


class Term(NamedTuple):
    """One column: a number, or the code of one of `levels`. NaN is a missing value."""

    name: str  # as the user gave it: a column, log(column), factor(column) or log_se
    levels: tuple[str, ...] | None = None
    within: bool = False  # whether its levels are groups that borrow from each other

    @property
    def pooled(self) -> bool:
        """Whether the default gives its levels group effects, and no slopes."""
        return self.within or len(self.levels or ()) > _MOST_LEVELS

    @property
    def columns(self) -> list[str]:
        """Its slopes' names. A categorical covariate has one for each level after its first."""
        if self.levels is None:
            return [f"slope_{self.name}"]
        return [] if self.within else [f"slope_{self.name}={level}" for level in self.levels[1:]]


LOG_SE = Term("log_se")


def slope_names(terms: Sequence[Term]) -> tuple[str, ...]:
    return tuple(name for term in terms for name in term.columns)


def log_se_line(slopes: Sequence[str], pivot: FloatArray) -> FloatArray:
    """Log se less each group's pivot, as an intercept and these slopes: (groups, 1 + slopes)."""
    on_log_se = [name in LOG_SE.columns for name in slopes]
    return np.column_stack([-pivot, np.tile(on_log_se, (len(pivot), 1))])


def linear_design(terms: Sequence[Term], columns: FloatArray) -> FloatArray:
    """What each slope multiplies, on the last axis."""
    if not any(term.levels for term in terms):
        return columns
    found = [columns[..., :0]]
    for i, term in enumerate(terms):
        own = columns[..., i, None]
        if term.levels is None:
            found.append(own)
        elif not term.within:
            found.append(np.where(np.isnan(own), np.nan, own == np.arange(1, len(term.levels))))
    return np.concatenate(found, axis=-1)
