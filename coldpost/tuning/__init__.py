"""Bayesian optimisation, and the comparison of methods."""
