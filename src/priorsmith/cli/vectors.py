"""The column options of `fit` and `apply`, which can name several outcomes."""

import os
from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Group, Parameter

from .columns import _GROUP, Columns
from .parsing import parse_number, split_commas

Each = Annotated[list[str] | None, Parameter(consume_multiple=True)]
_SEVERAL = Group("Several outcomes (--estimate a b --se se_a se_b)", sort_key=2)


@Parameter(name="*", group=_GROUP, negative=(), show_default=False)
@dataclass(frozen=True, kw_only=True)
class OutcomeColumns(Columns):
    estimate: Each = None  # type: ignore[assignment]
    """Estimates: effects, coefficients, log fold changes. Several columns are fitted jointly."""
    se: Each = None  # type: ignore[assignment]
    """Their standard errors (of the log, for a ratio), or one number for every row."""
    sampling_variance: Each = None  # type: ignore[assignment]
    """Their squared standard errors, such as metafor's vi."""
    correlation: Annotated[Each, Parameter(group=_SEVERAL)] = None
    """The correlation of the errors in a row: one number or column, one for each pair (ab, ac,
    bc), or a file that holds the matrix under the estimates' names."""
    covariance: Annotated[Each, Parameter(group=_SEVERAL)] = None
    """Or their covariances: one for each pair. Without --se, the variances too (aa, ab, bb)."""
    contrast: Annotated[Each, Parameter(group=_SEVERAL)] = None
    """Also report a weighted sum of the outcomes, such as 1 -1 for a difference."""

    def keywords(self) -> dict[str, Any]:
        given = super().keywords()
        for role in ("estimate", "se", "sampling_variance"):
            values = getattr(self, role)
            if values and len(values) == 1:
                given[role] = values[0]
        if self.contrast:
            given["contrast"] = [parse_number(v, "--contrast") for v in split_commas(self.contrast)]
        return given


def with_files_apart(arguments: list[str]) -> list[str]:
    """In `fit --se 1 data.csv`, keep an option that takes several columns from taking the file."""
    needed = {"fit": 1, "apply": 2}.get(arguments[0] if arguments else "", 0)
    if "--" in arguments or not any(word.startswith("--") for word in arguments[1 : 1 + needed]):
        return arguments
    kept, option = arguments[:1], ""
    files: list[str] = []
    for word in arguments[1:]:
        option = word if word.startswith("--") else option
        listing = option in ("--estimate", "--se", "--sampling-variance") and kept[-1] != option
        (files if listing and (word == "-" or os.path.exists(word)) else kept).append(word)
    return [*kept, "--", *files] if files else arguments
