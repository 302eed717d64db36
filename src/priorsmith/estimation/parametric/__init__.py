"""Priors with a few hyperparameters, by moments, ML-II or a hierarchical fit."""
