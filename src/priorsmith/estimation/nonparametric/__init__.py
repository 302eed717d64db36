"""Priors that are mixtures over a fixed basis, of which only the weights are learnt."""
