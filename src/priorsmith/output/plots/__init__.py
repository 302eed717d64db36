"""Plots of priors, results and bounds. Each returns its axes, and changes no global setting."""

from .bounds import plot_bounds
from .priors import plot_distribution
from .results import plot_result

__all__ = ["plot_bounds", "plot_distribution", "plot_result"]
