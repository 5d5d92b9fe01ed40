"""Covariances, intervals, tests and influence."""
