"""Predictive distributions, and the families and links of generalised linear models."""
