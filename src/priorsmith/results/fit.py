"""A learnt prior together with the rows that it was learnt from."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .. import display
from ..bayes.describe import check_reporting
from ..distributions import Distribution
from ..distributions.lifts import lift, lift_moments
from ..errors import InputError
from ..estimation.dependence import Dependence
from ..estimation.fitted import ByGroup, FittedPrior
from ..estimation.request import Request
from ..execution.learning import learn_prior
from ..execution.row_source import RowSource
from ..findings.findings import Findings
from ..numerics.arrays import FloatArray
from ..numerics.caching import cached_property
from ..progress import working
from .frames import ByColumns, Overall, by_columns, group_frame, like_input, overall_frame
from .outcomes import scorer_for
from .result import Path, Result


class Fit(Result):
    """A learnt prior, and the `Result` of the rows that it was learnt from, as `fit` returns them.

    Attributes
    ----------
    family, method : str
        What was fitted, and how.

    Examples
    --------
    >>> fit = ps.fit("examples/eight_schools.csv", "normal", "reml")
    >>> print(f"{fit.hyperparameters['mean']:.1f}")
    7.7
    """

    def __init__(self, rows: RowSource, family: Any, method: str | None, request: Request) -> None:
        learnt = learn_prior(rows, family, method, request)
        prior, self.findings, failures, self.request, rows = learnt
        prior = replace(prior, effect_scale=rows.specimen.data.effect_scale)
        if rows.specimen.implied.by:
            prior = replace(prior, shares=rows.group_shares())
        self.fitted_prior, self.family, self.method = prior, prior.family, prior.method
        why = {group: f"its group could not be fitted: {own}" for group, own in failures.items()}
        super().__init__(
            rows,
            scorer_for(rows.specimen.data)(prior, True, why, complete=request.selection == "none"),
        )

    @property
    def prior(self) -> Distribution:
        """The prior for a new unit. The fitted rows' own posteriors are in `posterior`."""
        return self.fitted_prior.as_distribution()

    def as_distribution(self) -> Distribution:
        """`prior`, so that a fit serves wherever a prior does."""
        return self.prior

    def prior_for(self, group: Any = None, covariates: Any = None, **named: Any) -> Distribution:
        """The prior for a new unit in this group, with these covariates: in order, or by name."""
        return self.fitted_prior.prior_for(group, covariates, **named)

    @property
    def log_evidence(self) -> float | None:
        """log m(all rows), with the hyperparameters integrated out.

        None for a plug-in fit. Under `auto` it is approximate: the flexible candidate enters by
        its penalised log likelihood.
        """
        if self.findings[0].batch.solution.log_evidence is None:
            return None
        each = self._for_groups(lambda own: {"evidence": own.batch.solution.log_evidence})
        return float(sum(own["evidence"] for own in each.values())) + self.specimen.constant

    @cached_property
    def hyperparameters(self) -> dict:
        """By name, or with groups a dict for each. Integrated ones are posterior medians."""
        noise = {k: v for model in self.fitted_prior.noise for k, v in model.values().items()}

        def values(findings: Findings) -> dict[str, Any]:
            return {
                **findings.values,
                **{k: v[findings.batch.groups % len(v)] for k, v in noise.items()},
            }

        return self._by_label(self._for_groups(values))

    @cached_property
    def hyperposterior(self) -> dict | None:
        """A distribution for each hyperparameter of a parametric, hierarchical fit."""
        if not all(own.hyperposterior for own in self.findings):
            return None
        return self._by_label(self._for_groups(lambda own: own.hyperposterior))

    def overall(self, level: float = 0.95) -> Any:
        """What the rows say together, with intervals.

        Parameters
        ----------
        level
            The probability inside each interval.

        Returns
        -------
        DataFrame
            Any `by` columns, and then `term`, `estimate`, `lower` and `upper`, on the table's
            scale. Log ratios have `ratio`, `ratio_lower` and `ratio_upper` beside them. The terms
            are `average`; `sd`, the spread of the true values; `i_squared`, the share of the
            rows' scatter that is real; `new_unit`, whose interval is the prediction interval;
            `null_share`, if the family allows exact nulls; `slope_NAME` for each covariate; and
            `sd_GROUP` for each `within` column. With covariates the first four are at their mean.

        Examples
        --------
        >>> found = ps.fit("examples/bcg.csv", "normal", "reml").overall()
        >>> print(found.write_csv(float_precision=3), end="")
        term,estimate,lower,upper
        average,-0.715,-1.067,-0.362
        sd,0.560,0.346,1.054
        i_squared,0.922,0.819,0.977
        new_unit,-0.715,-1.867,0.438
        """
        return like_input(self._overall_frame(level), self.specimen)

    def _overall_frame(self, level: float) -> Any:
        scale = self.fitted_prior.effect_scale
        return overall_frame(self.overall_by_group(level), self._by_columns, scale)

    def groups(self, level: float = 0.95) -> Any:
        """The posterior of each group that `within` names.

        Parameters
        ----------
        level
            The probability inside each interval.

        Returns
        -------
        DataFrame
            Any `by` columns; a column of labels for each `within` factor, which is empty in the
            rows of the others; the number of `rows`; and `posterior_mean`, `posterior_sd`,
            `posterior_lower` and `posterior_upper`. They are of the true value that is typical
            of the group, at average covariates.

        Examples
        --------
        >>> data = ps.Estimates([1.1, 0.8, 1.3, -0.9, -1.2, -0.7, 0.1, 0.3, -0.2], se=0.2)
        >>> found = ps.fit(data, within=list("aaabbbccc")).groups()
        >>> found["group"].to_list(), found["posterior_mean"].round(1).to_list()
        (['a', 'b', 'c'], [1.0, -0.9, 0.1])
        """
        if not self.fitted_prior.within:
            raise InputError("this fit has no groups that borrow from each other: pass within")
        check_reporting(level, 0)
        frame = group_frame(self.findings, self.fitted_prior, self._by_columns, level)
        return like_input(frame, self.specimen)

    @property
    def dependences(self) -> dict[int, list[Dependence]]:
        """What the prior may follow, by the number of each group that was given predictors."""
        batches = (own.batch for own in self.findings)
        return {
            int(own.groups[0]): list(own.solution.follows) for own in batches if own.solution.terms
        }

    @working("Summarising")
    def overall_by_group(self, level: float, among: Collection[int] | None = None) -> Overall:
        """Each term's estimate and limits, by the number of its group: for all, or `among` some."""
        check_reporting(level, 0)
        found: Overall = {}
        for findings in self.findings:
            groups = findings.batch.groups.tolist()
            if among is None or any(group in among for group in groups):
                limits = {name: own(level) for name, own in findings.overall.items()}
                limits = _in_per_cent(limits) if self.fitted_prior.logged else limits
                terms = {name: own.T.tolist() for name, own in limits.items()}
                found |= {g: {k: own[i] for k, own in terms.items()} for i, g in enumerate(groups)}
        kept = (found.keys() if among is None else found.keys() & among) - set(self.scorer.failures)
        return {group: found[group] for group in sorted(kept)}

    def _for_groups(self, columns: Callable[[Findings], Mapping[str, Any]]) -> dict[int, dict]:
        """Each fitted group's entry of every column that its batch's findings give."""
        found = {}
        for findings in self.findings:
            own = {
                name: column if isinstance(column, Distribution) else np.asarray(column).tolist()
                for name, column in columns(findings).items()
            }
            for place, group in enumerate(findings.batch.groups.tolist()):
                if group not in self.scorer.failures:
                    found[group] = {name: column[place] for name, column in own.items()}
        return dict(sorted(found.items()))

    @cached_property
    def _by_columns(self) -> ByColumns:
        return by_columns(self.fitted_prior, self.specimen)

    def _by_label(self, each: dict[int, dict]) -> dict:
        labels = self.fitted_prior.labels
        if labels is None:
            return each[0]
        if len(self._by_columns) == 1:
            (labels,) = self._by_columns.values()
        return ByGroup({labels[group]: own for group, own in each.items()})

    def _notes(self) -> list[str]:
        labels, failures = self.fitted_prior.labels, self.scorer.failures
        groups: dict[str, list[int]] = defaultdict(list)
        for findings in self.findings:
            for mask, text in findings.notes:
                own = findings.batch.groups[mask].tolist()
                groups[text] += [group for group in own if group not in failures]
        notes = [
            text if labels is None else f"{_which(labels, sorted(own))}: {text}"
            for text, own in groups.items()
            if own
        ]
        return notes + super()._notes()

    @property
    def learnt(self) -> FittedPrior:
        """The fit without its rows, as it is saved."""
        return replace(self.fitted_prior, hyperparameters=self.hyperparameters)

    def save(self, path: Path) -> None:
        """Write the prior as JSON, for `load`."""
        self.protect(path)
        display.call("save", self, path)

    def to_dict(self, level: float = 0.95, threshold: float = 0) -> dict[str, Any]:
        """The findings, as the command line's --json prints them."""
        found = {"family": self.family, "method": self.method, **super().to_dict(level, threshold)}
        found["noise"] = self._by_label(self._for_groups(lambda own: own.noise))
        found["overall"] = self._overall_frame(level).to_dicts()
        return {**found, "hyperparameters": self.hyperparameters, "log_evidence": self.log_evidence}

    def __repr__(self) -> str:
        prior = repr(self.fitted_prior)[1:-1]
        return f"<Fit of {self.rows:,} rows: {prior}; print it for a summary>"


def _in_per_cent(limits: dict[str, FloatArray]) -> dict[str, FloatArray]:
    """Overall terms for lifts, from those in log points. Slopes stay as they are."""
    average, sd = limits["average"], limits["sd"]
    return limits | {
        "average": lift_moments(average, sd[:1] ** 2)[0],
        "sd": np.sqrt(lift_moments(average[:1], sd**2)[1]),
        "new_unit": lift(limits["new_unit"]),
    }


def _which(labels: Sequence[Any], groups: list[int]) -> str:
    names = ", ".join(repr(labels[group]) for group in groups[:3])
    more = f" and {len(groups) - 3:,} more" if len(groups) > 3 else ""
    return f"group{'s' * (len(groups) > 1)} {names}{more}"
