"""Judging fits by their predictions, and their uncertainty by resampling. Any model will do."""

from ogive.validation.bootstrap import bootstrap
from ogive.validation.conformal import conformalize
from ogive.validation.cross_validation import cross_validate
from ogive.validation.evaluation import evaluate

__all__ = ["bootstrap", "conformalize", "cross_validate", "evaluate"]
