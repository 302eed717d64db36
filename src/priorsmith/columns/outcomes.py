"""Several outcomes from a table: their estimates, standard errors and noise correlations."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..distributions.multivariate import as_numbers
from ..errors import InputError
from ..io.reading import read_table
from ..io.table import Table
from ..likelihoods.vectors import MOST_OUTCOMES, Vectors
from ..numerics.arrays import BoolArray, FloatArray, IntArray
from .effects.values import Values
from .reading import Reading, remarks_on
from .roles import PAIRS, SIZES, Cells, OutcomeRoles, flag
from .structure.totals import RowSums, TotalLabels, row_sums


@dataclass(frozen=True, eq=False, kw_only=True)
class OutcomeReading(Reading):
    roles: OutcomeRoles
    cells: dict[str, Cells]  # by role

    @classmethod
    def of(cls, table: Table, roles: OutcomeRoles) -> "OutcomeReading":
        cells = _roles(table, {role: own for role, own in vars(roles).items() if own is not None})
        if roles.weights is not None:
            cells["weights"] = _cells(table, roles.weights, "weights", 1)
        return cls(
            roles=roles,
            header=table.columns,
            kind="outcomes",
            columns={name: name for own in cells.values() for name in own if isinstance(name, str)},
            remarks=remarks_on(table),
            sentences=_sentences(cells),
            cells=cells,
        )

    def _row_sums(self, values: Values, data: Any, labels: TotalLabels) -> RowSums:
        """Totals are found by the first outcome."""
        estimate, se = data.estimate[:, 0], data.se[:, 0]
        return row_sums(labels, [estimate], (estimate, se))

    def _likelihood(self, values: Values, shared: IntArray | None) -> Vectors:
        table = values.table
        cells = {role: own for role, own in self.cells.items() if role != "weights"}
        estimate, cov = _matrix(values.arrays, cells["estimate"]), _covariances(values, cells)
        _refuse(table, cells, "estimate", estimate, np.isinf(estimate), "must be finite")
        weights = None
        if given := self.cells.get("weights"):
            weights = np.broadcast_to(_matrix(values.arrays, given)[:, 0], len(table))
        noise = [cell for role in cells.keys() - {"estimate"} for cell in cells[role]]
        constant = not any(isinstance(cell, str) for cell in noise)
        try:
            data = Vectors(estimate, cov[0] if constant else cov, weights)
        except InputError as error:
            raise table.error(error.problem, error.row) from None
        known = len(estimate.T) == 1 or bool(cells.keys() & PAIRS)
        data = data.replace(names=tuple(cells["estimate"]), correlation_known=known, roles=cells)
        return data.with_contrast(self.roles.contrast)


def _roles(table: Table, keywords: Mapping[str, Any]) -> dict[str, Cells]:
    listed = keywords.get("estimate")
    if not isinstance(listed, list | tuple) or not 0 < len(listed) <= MOST_OUTCOMES:
        raise InputError(
            f"name a column of estimates for each outcome, up to {MOST_OUTCOMES}, as in "
            "--estimate a b --se se_a se_b"
        )
    names: Cells = [table.cells(str(name)).name for name in listed]
    if len(set(names)) < len(names):
        raise InputError(f"a column of estimates is named twice in {list(listed)}")
    size, roles = len(names), {"estimate": names}
    sizes, pairs = ([role for role in group if role in keywords] for group in (SIZES, PAIRS))
    for given in (sizes, pairs):
        if len(given) > 1:
            raise InputError(f"give {flag(given[0])} or {flag(given[1])}, not both")
    if not sizes and pairs != ["covariance"]:
        raise InputError("give each outcome's --se or --sampling-variance, or a whole --covariance")
    for role in sizes:
        roles[role] = _cells(table, keywords[role], role, size, repeat=True)
    for role in pairs:
        count = size * (size - 1) // 2 + (0 if sizes else size)
        given = _triangle(table, keywords[role], role, names, diagonal=not sizes)
        roles[role] = _cells(table, given, role, count, repeat=role == "correlation")
    return roles


def _cells(table: Table, given: Any, role: str, count: int, repeat: bool = False) -> Cells:
    """Columns' names and numbers. With `repeat`, a lone number serves every place."""
    cells: Cells = []
    listed: Any = [given] if np.isscalar(given) else given
    for cell in listed:
        try:
            cells.append(table.cells(cell).name if isinstance(cell, str) else float(cell))
        except InputError as error:
            try:
                cells.append(float(cell))
            except ValueError:
                raise error from None
        if cells[-1] != cells[-1]:
            raise InputError(f"{flag(role)} takes columns or numbers, got {cell!r}")
    if repeat and len(cells) == 1 and (role in PAIRS or isinstance(cells[0], float)):
        return cells * count
    if len(cells) != count:
        order = "; pairs run (1, 2), (1, 3), ..., (2, 3), ..." if role in PAIRS else ""
        if role == "covariance":
            order += ", with each variance before its own pairs if no --se is given"
        raise InputError(f"{flag(role)} needs {count} values here, got {len(cells)}{order}")
    return cells


def _triangle(table: Table, given: Any, role: str, names: Cells, diagonal: bool) -> Any:
    """A matrix, or a file that holds one, as its upper triangle; anything else as it is."""
    lone = given[0] if isinstance(given, list | tuple) and len(given) == 1 else given
    if isinstance(lone, str | os.PathLike) and not table.find(str(lone)) and os.path.isfile(lone):
        stored = read_table(lone)
        order = sorted(map(str, names), key=lambda n: stored.columns.index(stored.cells(n).name))
        if len(stored) != len(names):
            raise stored.error(f"a matrix needs {len(names)} rows, in the order of its columns")
        read = {str(name): stored.numbers(str(name)) for name in names}
        given = _matrix(read, names)[[order.index(str(name)) for name in names]]
    elif np.ndim(np.array(given, dtype=object)) < 2:
        return given
    matrix, size = as_numbers(given, role), len(names)
    if matrix.shape != (size, size) or not np.allclose(matrix, matrix.T, rtol=1e-6, atol=0):
        raise InputError(f"the {role} matrix must be symmetric, {size} by {size}, with no gaps")
    if role == "correlation" and not np.allclose(matrix.diagonal(), 1):
        raise InputError("a correlation matrix has 1 on its diagonal; is this a covariance?")
    if role == "covariance" and not diagonal:
        raise InputError(
            "a covariance matrix holds the variances, so leave out the errors' columns"
        )
    return matrix[np.triu_indices(size, not diagonal)]


def _matrix(columns: Mapping[str, FloatArray], cells: Cells) -> FloatArray:
    """(rows, cells), with one row if all are numbers."""
    each = (columns[cell] if isinstance(cell, str) else [cell] for cell in cells)
    return np.column_stack(np.broadcast_arrays(*each))


def _covariances(read: Values, roles: dict[str, Cells]) -> FloatArray:
    size, table = len(roles["estimate"]), read.table
    values = {
        r: _matrix(read.arrays, cells) for r, cells in roles.items() if r != "estimate" and cells
    }
    cov = np.zeros((max(map(len, values.values())), size, size))
    for role, own in values.items():
        if role in SIZES:
            _refuse(table, roles, role, own, own < 0, "cannot be negative")
            with np.errstate(over="ignore"):
                cov[:, range(size), range(size)] = own**2 if role == "se" else own
            continue
        first, second = np.triu_indices(size, own.shape[1] < size * (size + 1) // 2)
        if role == "correlation":
            _refuse(table, roles, role, own, np.abs(own) > 1, "must lie between -1 and 1")
            se = np.sqrt(np.einsum("nii->ni", cov))
            with np.errstate(invalid="ignore"):
                own = own * se[:, first] * se[:, second]
        cov[:, first, second] = cov[:, second, first] = own
    return cov


def _refuse(
    table: Table, roles: dict[str, Cells], role: str, values: FloatArray, bad: BoolArray, rule: str
) -> None:
    if bad.any():
        row, place = map(int, np.argwhere(bad)[0])
        cell, problem = roles[role][place], f"{flag(role)} {rule}, got {values[row, place]:g}"
        raise table.error(problem, row, cell) if isinstance(cell, str) else InputError(problem)


def _sentences(roles: dict[str, Cells]) -> list[str]:
    meanings = {
        "estimate": "The estimates are",
        "se": "Their standard errors are",
        "sampling_variance": "Their sampling variances are",
        "correlation": "The correlations of their errors are",
        "covariance": "The covariances of their errors are",
        "weights": "The numbers of units that the rows stand for are",
    }
    said = []
    for role, cells in roles.items():
        shown = [repr(cell) if isinstance(cell, str) else f"{cell:g}" for cell in cells]
        shown = [f"all {shown[0]}"] if len(set(shown)) == 1 < len(shown) else shown
        more = f" and {len(shown) - 10} more" * (len(shown) > 10)
        said.append(f"{meanings[role]} {', '.join(shown[:10])}{more}.")
    return said
