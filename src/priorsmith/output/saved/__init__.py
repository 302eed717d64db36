"""Priors and fits as versioned JSON. Loading validates everything and runs no code."""
