"""Least squares, moments and order statistics, as passes over blocks."""
