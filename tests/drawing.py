"""Reading back what a figure shows."""

import io

import numpy as np
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.figure import Figure


def drawn(function, *arguments, **options):
    """The panels that a function of og.plot fills."""
    function(*arguments, **options, ax=(figure := Figure(figsize=(8, 6))))
    return figure.axes


def svg(ax):
    """The whole figure, rendered."""
    ax.figure.savefig(text := io.StringIO(), format="svg")
    return text.getvalue()


def points(ax, which=0):
    """The x and y of a scatter."""
    found = [each for each in ax.collections if isinstance(each, PathCollection)]
    return np.asarray(found[which].get_offsets()).T


def band(ax, x, which=0):
    """The lower and upper edge of a shaded band at some of its x."""
    found = [each for each in ax.collections if isinstance(each, PolyCollection)]
    across, up = found[which].get_paths()[0].vertices.T
    return np.array([[up[across == at].min(), up[across == at].max()] for at in x])


def texts(artists):
    return [artist.get_text() for artist in artists]


def legend(ax):
    return texts(ax.get_legend().get_texts())
