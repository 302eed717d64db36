"""A prior that carries an account of where it came from, and is still its own kind."""

from functools import cache
from typing import Any, NamedTuple

from ..distributions import Distribution


class Explained:
    """Adds the fields of `account` to a distribution, and prints it. Derived values are plain."""

    account: Any
    plain: Distribution

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self.account, name):
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        return getattr(self.account, name)

    def __repr__(self) -> str:
        return f"{self.plain!r}\n{self.account}"

    def __reduce__(self) -> tuple[Any, ...]:
        return explained, (self.plain, self.account)


def explained(prior: Distribution, account: Any) -> Any:
    """A copy of the prior, and an instance of its class, that also shows the account."""
    prior = plain(prior)
    kind: Any = type(prior)
    copy: Any = object.__new__(_explained_kind(kind))
    copy.__dict__.update(prior.__dict__, plain=prior, account=account)
    return copy


def plain(prior: Distribution) -> Distribution:
    """The prior without its account."""
    return prior.plain if isinstance(prior, Explained) else prior


class Comparison(NamedTuple):
    """One statement, as it was asked and as the prior has it."""

    statement: str
    asked: float
    achieved: float

    def cells(self) -> list[str]:
        achieved = 0.0 if self.asked == 0 and abs(self.achieved) < 1e-12 else self.achieved
        return [self.statement, f"{self.asked:.6g}", f"{achieved:.6g}"]


def aligned(rows: list[list[str]]) -> list[str]:
    """The lines of a table: a column of labels, then columns set to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(["", label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
        for label, *cells in rows
    ]


@cache
def _explained_kind(kind: Any) -> type:
    return type(kind.__name__, (Explained, kind), {"of": kind.of, "__module__": kind.__module__})
