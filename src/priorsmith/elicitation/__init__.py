"""Priors from knowledge: maximum entropy, stated quantiles and moments, and earlier results."""

from .approximation import approximate
from .beliefs import elicit, pool
from .maximum_entropy import maxent

__all__ = ["approximate", "elicit", "maxent", "pool"]
