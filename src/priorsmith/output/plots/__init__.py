"""Plots of priors, results and bounds. Each returns its axes, and changes no global setting."""
