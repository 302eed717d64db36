"""Data meet a prior, and give a marginal and a posterior."""

from .predictive import predictive
from .rule import log_marginal, posterior

__all__ = ["log_marginal", "posterior", "predictive"]
