"""What sets rows apart, their groups and covariates: as the user names it, and as arrays."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, RowNote
from ..estimation.coding import LOG_SE, Term, linear_design
from ..estimation.fitted import GROUP_JOINER, FittedPrior
from ..likelihoods import Likelihood
from ..numerics.arrays import BoolArray, FloatArray, IntArray
from .inputs import ArrayColumn, Column, Source

MOST_SLOPES = 200
_YES, _NO = ("1", "true", "t", "yes", "y", "x"), ("0", "false", "f", "no", "n")
_CONTROL = ("control", "null")


@dataclass(frozen=True)
class Structure:
    """The options that name columns. Each holds their names, or a value for each row."""

    by: Any = None
    covariates: Any = None
    within: Any = None
    controls: Any = None

    def __bool__(self) -> bool:
        return any(value is not None for value in vars(self).values())

    def named(self) -> "Structure | None":
        """With a list of names for each option that is given; None if any holds values."""
        lists = {
            option: [value] if isinstance(value, str) else value
            for option, value in vars(self).items()
            if value is not None
        }
        for names in lists.values():
            short = isinstance(names, list | tuple) and len(names) <= MOST_SLOPES
            if not (short and all(isinstance(name, str) for name in names)):
                return None
        return Structure(**{option: list(names) or None for option, names in lists.items()})

    def completed(self, known: "Design") -> "Structure":
        """What is not given is found by the names that an earlier design has for it."""
        terms = ([own.name for own in known.terms if own.within == kind] for kind in (False, True))
        names = Structure(*(own or None for own in (list(known.by), *terms)))
        return replace(names, **{k: v for k, v in vars(self).items() if v is not None})


@dataclass(frozen=True, eq=False)
class Design:
    """Each row's group, and a column for each term. A row with no group is in group -1.

    Every field that is an array has the rows on its first axis. The rest describe the table.
    """

    groups: IntArray | None = None
    labels: Sequence[Any] | None = None
    by: tuple[str, ...] = ()
    covariates: FloatArray | None = None
    terms: tuple[Term, ...] = ()
    notes: Sequence[RowNote] = ()
    extra: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # what was given as arrays
    controls: BoolArray | None = None  # the rows that are known to be null
    optional: bool = False  # whether new rows may do without their groups
    pools: bool = False  # whether a level that the terms lack is like a missing one

    @classmethod
    def of(cls, prior: FittedPrior) -> "Design":
        """The groups and terms that a prior knows, with no rows."""
        return cls(
            optional=prior.shares is not None and not prior.covariates,
            labels=prior.labels,
            by=prior.by,
            terms=prior.terms,
            pools=prior.adaptive,
        )

    @property
    def slopes(self) -> FloatArray | None:
        """The linear design of the covariates that are not pooled, which the noise may follow."""
        kept = [i for i, term in enumerate(self.terms) if not term.pooled]
        if self.covariates is None or not kept:
            return None
        return linear_design([self.terms[i] for i in kept], self.covariates[:, kept])

    @property
    def arrays(self) -> dict[str, Any]:
        return {name: own for name, own in vars(self).items() if isinstance(own, np.ndarray)}

    def __getitem__(self, rows: Any) -> "Design":
        arrays = {name: array[rows] for name, array in self.arrays.items()}
        return replace(self, notes=(), extra={}, **arrays)

    def with_log_se(self, data: Likelihood | None) -> "Design":
        """With the covariate log_se, if there is one, taken from these rows or else blank."""
        if self.covariates is None or LOG_SE not in self.terms:
            return self
        place = self.terms.index(LOG_SE)
        covariates = self.covariates.copy()
        covariates[:, place] = np.nan if data is None else _log_se(data)
        return replace(self, covariates=covariates)


def make_design(source: Source, structure: Structure, known: Design | None = None) -> Design:
    """Code groups and covariates: as `known` does, for new rows or a batch of a larger table."""
    if not structure:
        return Design()
    design = Design() if structure.by is None else _with_groups(source, structure, known)
    design = _with_terms(source, structure, known, design)
    design = replace(design, notes=[note for note in design.notes if note.rows.any()])
    if structure.controls is None:
        return design
    return replace(design, controls=marked_rows(source, structure.controls, "controls", _CONTROL))


def _with_groups(source: Source, structure: Structure, known: Design | None) -> Design:
    if named := _names(source, structure.by):
        columns = [source.column(name) for name in named]
    else:  # `within` has the better claim to the name "group"
        columns = [source.given(structure.by, "group" if structure.within is None else "by")]
    by, (groups, labels) = tuple(column.name for column in columns), group_codes(columns)
    if known is not None:
        numbers = {str(label): number for number, label in enumerate(known.labels or ())}
        hint = "; --flat applies its groups' average" * known.optional
        groups = _renumbered(source, groups, labels, numbers, by[0], "group", hint)
        labels = list(known.labels or ())
    extra = {own.name: own.values for own in columns if isinstance(own, ArrayColumn)}
    notes = [RowNote(groups < 0, "its group is missing")]
    return Design(groups, labels, by, notes=notes, extra=extra)


def _with_terms(
    source: Source, structure: Structure, known: Design | None, design: Design
) -> Design:
    covariates = _covariates(source, structure.covariates)
    needed = [term.name for term in known.terms if not term.within] if known else []
    if known and len(covariates) != len(needed):
        raise InputError(f"this prior needs the covariates {', '.join(needed)}")
    factors = [term.name for term in known.terms if term.within] if known else []
    within = [(own.name, own) for own in _within(source, structure.within, factors)]
    if known and len(within) != len(factors):
        needs = ", ".join(factors) or "none"
        raise InputError(f"within must have the factors of this prior: {needs}")
    given = [*covariates, *within]
    if not given:
        return design
    if known:
        pairs = zip(known.terms, given, strict=True)
        coded = [(term, _code(source, term, column, known.pools)) for term, (_, column) in pairs]
    else:
        coded = [_new_term(source, *own, i >= len(covariates)) for i, own in enumerate(given)]
    terms, columns = zip(*coded, strict=True)
    notes = list(design.notes)
    for term, values in coded:
        lacking = "is missing, or new to the prior" if known and term.levels else "is missing"
        notes.append(RowNote(np.isnan(values) & ~source.data.missing, f"{term.name} {lacking}"))
    extra = {**design.extra, **{k: v.values for k, v in given if isinstance(v, ArrayColumn)}}
    design = replace(design, covariates=np.column_stack(columns), terms=terms)
    if not known:
        check_terms(source, design, len(source.data))
    return replace(design, notes=notes, extra=extra)


def marked_rows(
    source: Source, given: Any, option: str, words: tuple[str, ...], gaps_are_no: bool = True
) -> BoolArray:
    """A mask from a yes-or-no column, or from such values. The option's `words` mean yes too."""
    named = _names(source, given)
    if named and len(named) > 1:
        raise InputError(f"{option} is one yes-or-no column, got {', '.join(named)}")
    column = source.column(named[0]) if named else source.given(given, option)
    codes, labels = column.labels()
    yes, no = (*_YES, *words), (*_NO, *(f"not {word}" for word in words))
    said = [str(label).lower().removesuffix(".0") for label in labels]
    for code, word in enumerate(said):
        if word not in yes + no:
            problem = f"{option} is yes or no, true or false, 1 or 0; got {labels[code]!r}"
            raise source.error(problem, int(np.argmax(codes == code)), column.name)
    # Where only the yeses are marked, a gap is a no. Beside written noes it is an unknown.
    unknown = (codes < 0) & ~source.data.missing
    if not gaps_are_no and unknown.any() and not set(said).isdisjoint(no):
        problem = f"it does not say whether this row was {option}; write yes or no"
        raise source.error(problem, int(unknown.argmax()), column.name)
    return np.array([word in yes for word in said] + [False])[codes]


def check_terms(source: Source, design: Design, rows: int) -> None:
    """Refuse a factor that cannot be used, by its name."""
    names = [*design.by, *(term.name for term in design.terms)]
    for term in design.terms:
        what = "a within factor" if term.within else "a categorical covariate"
        if names.count(term.name) > 1:
            problem = "a column can be only one of by, within and covariates, and only once"
        elif term.levels is not None and len(term.levels) < 2:
            problem = f"{what} needs 2 or more levels, and this has {len(term.levels)}"
        elif len(term.levels or ()) >= rows:
            problem = f"{what} needs levels that repeat, and this has one for every row"
        else:
            continue
        raise source.error(problem, None, term.name)


def _within(source: Source, given: Any, fitted: list[str]) -> list[Column]:
    """The columns of labels. New rows given as arrays may have none, and are then in new groups."""
    if (arrays := _by_name(given)) is not None:
        return [source.given(values, str(name)) for name, values in arrays.items()]
    if source.table is None and _is_text(given) and list(given) == fitted:
        return [source.given(np.full(len(source.data), np.nan), name) for name in fitted]
    if names := _names(source, given):
        return [source.column(name) for name in names]
    if isinstance(given, list | tuple) and len(given) and np.shape(given[0]) == (len(source.data),):
        several = list(given)
    else:
        several = list(np.asarray(given).T) if np.ndim(given) == 2 else [given]
    if len(several) == 1:
        return [source.given(several[0], getattr(given, "name", None) or "group")]
    return [source.given(values, f"group{i}") for i, values in enumerate(several, 1)]


def _by_name(given: Any) -> Mapping[Any, Any] | None:
    """The values of a data frame or a mapping, or of nothing; None for any other form."""
    if hasattr(given, "columns"):
        return {name: given[name].to_numpy() for name in given.columns}
    return {} if given is None else given if isinstance(given, Mapping) else None


def _is_text(given: Any) -> bool:
    return isinstance(given, list | tuple) and all(isinstance(v, str) for v in given)


def _names(source: Source, given: Any) -> list[str] | None:
    """Column names, or None if `given` is a value for each row."""
    if isinstance(given, str):
        return [given]
    if not (source.table and _is_text(given)):
        return None
    return list(given) if len(given) != len(source.data) or source.table.find(given[0]) else None


def group_codes(columns: list[Column]) -> tuple[IntArray, list]:
    if len(columns) == 1:
        return columns[0].labels()
    codes, names = zip(*(column.labels() for column in columns), strict=True)
    table = np.column_stack(codes)
    known = (table >= 0).all(axis=1)
    table, joint = table[known], np.zeros(known.sum(), np.intp)
    for own, levels in zip(table.T, names, strict=True):  # far quicker than sorting whole rows
        pairs = joint * len(levels) + own
        _, first, joint = np.unique(pairs, return_index=True, return_inverse=True)
    groups = np.full(len(codes[0]), -1)
    groups[known], distinct = joint, table[first]
    labels = [
        GROUP_JOINER.join(own[i] for own, i in zip(names, row, strict=True)) for row in distinct
    ]
    if len(set(labels)) < len(labels):
        raise InputError(f"group names that contain {GROUP_JOINER!r} make two groups look alike")
    return groups, labels


def _covariates(source: Source, given: Any) -> list[tuple[str, Column | None]]:
    """Each covariate's name and its column; log_se has none."""
    if (arrays := _by_name(given)) is not None:
        return [
            (str(name), None if name == "log_se" and v is None else source.given(v, str(name)))
            for name, v in arrays.items()
        ]
    given = [given] if isinstance(given, str) else given
    if _is_text(given) and (
        len(given) != len(source.data) or len(given) < 3 or _names(source, given)
    ):
        if len(set(given)) < len(given):
            raise InputError(f"a covariate is named twice in {list(given)}")
        return [(name, named_column(source, name)) for name in given]
    array = np.asarray(given)
    columns = array.T if array.ndim == 2 else [array]
    return [(f"x{i}", source.given(column, f"x{i}")) for i, column in enumerate(columns, 1)]


def named_column(source: Source, name: str) -> Column | None:
    if name == LOG_SE.name:
        return None
    call = re.fullmatch(r"(log|factor)\((.+)\)", name)
    return source.column(
        call[2] if call and not (source.table and source.table.find(name)) else name
    )


def function_of(name: str, column: Column | None) -> str:
    """What a covariate's name does to its column: "log", "factor" or nothing."""
    return name.partition("(")[0] if column is not None and name != column.name else ""


def _new_term(
    source: Source, name: str, column: Column | None, within: bool
) -> tuple[Term, FloatArray]:
    call = function_of(name, column)
    if column is not None and (within or call == "factor" or not (call or column.is_numeric())):
        codes, labels = column.labels()
        return Term(name, tuple(map(str, labels)), within), np.where(codes < 0, np.nan, codes)
    values = _code(source, Term(name), column, pools=False)
    known = values[~np.isnan(values)]
    if column is not None and not (len(known) and np.ptp(known)):
        problem = "is constant, so it says nothing" if len(known) else "has no numbers"
        raise source.error(f"this covariate {problem}", None, column.name)
    return Term(name), values


def _code(source: Source, term: Term, column: Column | None, pools: bool) -> FloatArray:
    if column is None:
        return _log_se(source.data)
    if term.levels is not None:
        known = {level: i for i, level in enumerate(term.levels)}
        what = None if pools or term.within else "level"
        codes = _renumbered(source, *column.labels(), known, column.name, what)
        return np.where(codes < 0, np.nan, codes)
    values, logged = column.numbers(), function_of(term.name, column) == "log"
    bad = np.isinf(values) | ((values <= 0) & logged)
    if bad.any():
        need = "positive, to take its log" if logged else "finite"
        problem = f"a covariate must be {need}, got {values[bad][0]:g}"
        raise source.error(problem, int(bad.argmax()), column.name)
    return np.log(values) if logged else values


def _renumbered(
    source: Source,
    codes: IntArray,
    labels: Sequence[Any],
    known: Mapping[str, int],
    column: str,
    what: str | None,
    hint: str = "",
) -> IntArray:
    """Codes into `labels` as codes of an earlier fit, which must have seen each `what`."""
    numbers = np.array([known.get(str(label), -2) for label in labels] + [-1])[codes]
    if what and (numbers == -2).any():
        row = int(np.argmax(numbers == -2))
        problem = f"the prior has not seen the {what} {labels[codes[row]]!r}{hint}"
        raise source.error(problem, row, column)
    return numbers


def _log_se(data: Likelihood) -> FloatArray:
    values = data.log_se
    if values is None:
        raise InputError(f"{type(data).__name__} data have no log_se")
    # Rows with no noise or no information take the prior of a typical row.
    finite = np.isfinite(values)
    return np.where(np.isinf(values), np.median(values[finite]) if finite.any() else 0, values)
