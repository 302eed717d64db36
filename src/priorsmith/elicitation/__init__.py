"""Priors from knowledge: maximum entropy, stated quantiles and moments, and earlier results."""

from .approximation import approximate

__all__ = ["approximate"]
