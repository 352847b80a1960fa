"""Bayesian optimisation of a method's two hyperparameters."""
