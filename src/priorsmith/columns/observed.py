"""A table, or one batch of it, as data for a likelihood."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from ..errors import RowNote
from ..io.table import Table
from ..likelihoods import Likelihood
from ..numerics.arrays import FloatArray, IntArray
from .forms import Chosen
from .roles import Implied
from .structure.totals import RowSums


class Tally(NamedTuple):
    """A batch's small part in what only the whole table shows."""

    rows: int
    skipped: int  # empty rows
    empty_columns: set[str]
    percent: set[tuple[str, bool]]  # whether each column in use has % signs
    row_sums: RowSums | None  # of totals
    measures: Counter[tuple]  # rows, by their labels
    unlabelled: bool  # whether a row lacks its experiment


@dataclass(frozen=True, eq=False)
class Observed:
    """One row for each of the table's, NaN where it is missing or left out."""

    data: Likelihood
    arranged: Table  # the rows that get results
    table: Table  # the same with totals blank, for reading groups and covariates
    columns: Chosen  # the column or number in each role
    sentences: list[str]  # how the file and each column were read
    notes: list[RowNote]
    derived: dict[str, FloatArray]  # the estimate and se, where the table did not hold them
    shared_control: IntArray | None  # a label that rows with one control share, or -1
    implied: Implied
    tally: Tally | None
