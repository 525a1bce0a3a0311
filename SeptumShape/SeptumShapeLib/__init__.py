"""The logic and self-tests of SeptumShape."""
