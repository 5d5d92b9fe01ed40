"""Descriptive statistics with R's definitions. All of them leave missing values out."""

from ogive.description.correlation import cor, cov
from ogive.description.densities import Density, density
from ogive.description.histograms import Histogram, histogram
from ogive.description.order import BoxplotStats, boxplot_stats, fivenum, quantile
from ogive.description.significance import cor_test
from ogive.description.spread import scale, sd, var
from ogive.description.summary import describe

__all__ = [
    "BoxplotStats",
    "Density",
    "Histogram",
    "boxplot_stats",
    "cor",
    "cor_test",
    "cov",
    "density",
    "describe",
    "fivenum",
    "histogram",
    "quantile",
    "scale",
    "sd",
    "var",
]
