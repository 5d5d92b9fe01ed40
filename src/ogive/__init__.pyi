"""The public names. `__init__.py` reads this file, and imports each on first use."""

from . import (
    datasets as datasets,
    dist as dist,
    explore as explore,
    plot as plot,
    sklearn as sklearn,
)
from .data.cpus import get_threads as get_threads, set_threads as set_threads
from .data.files import read as read, scan as scan
from .description import (
    boxplot_stats as boxplot_stats,
    cor as cor,
    cor_test as cor_test,
    cov as cov,
    density as density,
    describe as describe,
    fivenum as fivenum,
    histogram as histogram,
    quantile as quantile,
    scale as scale,
    sd as sd,
    var as var,
)
from .errors import OgiveError as OgiveError, OgiveWarning as OgiveWarning
from .inference.anova import anova as anova
from .inference.diagnostics import breusch_pagan as breusch_pagan, vif as vif
from .inference.hypothesis import hypothesis as hypothesis
from .inference.selection import drop1 as drop1, step as step
from .models.distreg import distreg as distreg
from .models.glm import glm as glm
from .models.lm import lm as lm
from .models.local_quantile import local_quantile as local_quantile
from .models.loess import loess as loess
from .models.rq import rq as rq
from .models.variance import variance_model as variance_model
from .report.table import table as table
from .simulation import RRandom as RRandom, make_regression as make_regression, simulate as simulate
from .storage import load as load
from .validation import (
    bootstrap as bootstrap,
    conformalize as conformalize,
    cross_validate as cross_validate,
    evaluate as evaluate,
)

__version__: str
