"""Optimisation on graphs."""
