"""What tests and diagnostics need of a fit."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from ogive.data.columns import Integers
from ogive.data.tables import Library
from ogive.errors import OgiveError
from ogive.formula.design import Design
from ogive.formula.model_data import ModelData
from ogive.inference.estimates import Estimates, Local
from ogive.numerics.matrix import Rows


class Linear(Protocol):
    """An lm or glm fit."""

    @property
    def call(self) -> Any: ...
    @property
    def design(self) -> Design: ...
    @property
    def training(self) -> ModelData: ...
    @property
    def library(self) -> Library: ...
    @property
    def estimates(self) -> Estimates: ...
    @property
    def deviance(self) -> float: ...
    @property
    def nobs(self) -> int: ...
    @property
    def missing(self) -> int: ...
    @property
    def rank(self) -> int: ...
    @property
    def df_residual(self) -> int: ...

    def localiser(self) -> Callable[[Rows], Local]: ...

    def submodel(self, columns: Integers) -> tuple[float, int]:
        """The deviance and rank of the same model with only these columns."""

    def _glance(self) -> Mapping[str, Any]: ...


def model_name(fit: object, function: str) -> str:
    """The name of the function that made a fit, such as "lm"."""
    name = getattr(getattr(fit, "call", None), "model", None)
    if name is None or not hasattr(fit, "design"):
        raise OgiveError(
            f"{function}() takes a fit, such as og.lm() gives, not {type(fit).__name__}. "
            "From fits by group, choose one with [key]."
        )
    return name


def linear(fit: Any, function: str) -> Linear:
    """The fit, if it is an lm or a glm."""
    name = model_name(fit, function)
    if name not in ("lm", "glm"):
        raise OgiveError(
            f"{function}() of one fit is for lm and glm, not {name}. Compare fits with "
            "anova(smaller, larger) or cross_validate()."
        )
    return fit


def has_theta(fit: Any) -> bool:
    """Whether it is a negative binomial glm, whose theta is one more estimated parameter."""
    return getattr(fit, "theta", None) is not None
