"""Priors for several outcomes at once: learning them, and reading their columns."""
