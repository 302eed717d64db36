"""The one protocol for built-in, nonparametric and users' families."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace

from ..errors import InputError
from ..estimation.learn import Plan
from ..estimation.request import Request


class Family(ABC):
    """A set of priors, and the ways to find the one behind some rows."""

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    def adaptive(self) -> bool:
        """Whether it learns the prior's form as well: its shape, and how it follows each column.

        Its nodes are then a few shapes that stand for all, and its nulls may be tiny effects.
        """
        return False

    @property
    def methods(self) -> tuple[str, ...]:
        """Those that can fit it, the usual one first."""
        return ("ml2",)

    @abstractmethod
    def plan(self, method: str, request: Request) -> Plan:
        """How to fit it by one of its `methods`. Options that it cannot honour are refused."""

    def corrects_selection(self, method: str) -> bool:
        """Whether this method can fit rows that were selected by their significance."""
        return method in ("hierarchical", "ml2")

    def against_symmetry(self, request: Request) -> str | None:
        """What keeps the prior from being held at 0 and symmetric, if anything does."""
        if request.frees("mean") or request.fixed.get("mean", 0):
            return "another mean"
        if request.points is not None:
            return "points"
        if any(term.within for term in request.terms):
            return "within"
        return "covariates that move it" if request.covariates else None

    def symmetric(self, request: Request) -> Request:
        """The request for its members that are symmetric about 0."""
        return replace(request, symmetric=True)

    def check(
        self,
        request: Request,
        hyperparameters: Sequence[str] = (),
        predictors: bool = False,
        points: bool = False,
    ) -> None:
        """Refuse any options but those that it takes."""
        if request.points is not None and not points:
            raise InputError("points are the support of the nonparametric family; name that family")
        request.allow(hyperparameters, self.name)
        if (request.terms or request.hyperprior) and not predictors:
            raise InputError(
                f"the {self.name} family takes no covariates, within or hyperprior; "
                "auto takes covariates and within"
            )
