"""Estimates, errors, statistics, p-values and limits, checked against each other."""
