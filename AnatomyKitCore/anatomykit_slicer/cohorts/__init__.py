"""Cohorts in Slicer: running a batch from the console, and reviewing its results."""
