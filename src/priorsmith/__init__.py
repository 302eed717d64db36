"""Build Bayesian priors from data or knowledge, use them, and check how much they mattered."""
