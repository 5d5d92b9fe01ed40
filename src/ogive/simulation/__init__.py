"""Simulated data: R's random numbers, regression problems, and new responses from a fit."""

from ogive.simulation.problems import make_regression, simulate
from ogive.simulation.r_random import RRandom

__all__ = ["RRandom", "make_regression", "simulate"]
