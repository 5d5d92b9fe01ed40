"""What lm and glm share: one linear predictor, its covariance, and the influence of each row."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ogive.data.columns import Floats
from ogive.data.tables import Table
from ogive.formula.model_data import ModelData
from ogive.inference import influence, wald
from ogive.inference.aliasing import aliases, check_estimable
from ogive.inference.estimates import Estimates, Local
from ogive.inference.influence import Influence
from ogive.inference.sandwich import robust_covariance
from ogive.models.base import Fit, remembered
from ogive.models.coefficients import Coefficients
from ogive.numerics.matrix import Matrix, Rows
from ogive.numerics.order import quantiles
from ogive.report.numbers import format_numbers
from ogive.report.summary import QUARTILES, named_values


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LinearFit(Fit):
    """A fit whose mean depends on the rows through X @ coef plus an offset."""

    estimates: Estimates
    deviance: float

    @abstractmethod
    def localiser(self) -> Callable[[Rows], Local]:
        """The function that puts a block of training rows at the solution.

        Like every step, it must not refer to `self`, which would drag the data to a cluster.
        """

    @cached_property
    def coef(self) -> Coefficients:
        """The coefficients by name; NaN for one that is aliased."""
        return Coefficients(self.design.names, self.estimates.coef)

    @property
    def rank(self) -> int:
        """The number of coefficients that are not aliased."""
        return self.estimates.basis.rank

    @property
    def df_residual(self) -> int:
        return self.nobs - self.rank

    def vcov(self) -> Floats:
        """The covariance of the coefficients, of the kind chosen in the fit."""
        return self.estimates.vcov()

    def _tests(self) -> dict[str, Floats]:
        return wald.tests(self.estimates.coef, self.estimates.std_errors, self.estimates.df)

    def with_covariance(self, vcov: str, clustered_default: str) -> Self:
        """This fit with the robust covariance that its call asks for, if any."""
        if vcov == "iid" and not self.training.selection.clusters:
            return self
        kind = clustered_default if vcov == "iid" else vcov
        robust = robust_covariance(self.training, self.localiser(), self.estimates, kind, self.nobs)
        return replace(self, estimates=replace(self.estimates, robust=robust))

    def linear_predictor(self, data: ModelData, std_errors: bool = False) -> Floats:
        """X @ coef plus the offset for each row or, with `std_errors`, rows x 2."""
        basis, working = self.estimates.basis, self.estimates.working
        form = self._shape(data).quadratic_form(self.estimates.covariance) if std_errors else None

        def step(rows: Rows) -> Floats:
            z = basis.apply(rows.x)
            eta = z.times(working) if rows.offset is None else z.times(working) + rows.offset
            if form is None:
                return eta
            with np.errstate(invalid="ignore"):
                return np.column_stack([eta, np.sqrt(form(z))])

        if data is not self.data and self.rank < basis.width:
            check_estimable(data.rows, basis, self._aliases)
        return data.per_row(step)

    def _shape(self, data: ModelData) -> Matrix:
        """The working columns of no rows."""
        basis = self.estimates.basis
        return data.rows.first(lambda rows: basis.apply(rows.x.without_rows()))

    @remembered
    def _aliases(self) -> Floats:
        """Each aliased column as a combination of the working columns."""
        basis = self.estimates.basis
        is_whole = basis.rank == basis.width
        return np.empty((basis.rank, 0)) if is_whole else aliases(self.training.rows, basis)

    @remembered
    def residual_quartiles(self) -> Floats:
        """The five-number summary of the deviance residuals."""
        local = self.localiser()

        def step(rows: Rows) -> Floats:
            residuals = local(rows).deviance_residuals()
            return residuals if rows.w is None else residuals[rows.w > 0]

        return quantiles(self.training.rows.map(step), QUARTILES)

    def measurer(self) -> Callable[[Rows], tuple[Local, Influence]]:
        """Like `localiser`, with the influence of each row as well."""
        local, estimates = self.localiser(), self.estimates
        deviance, df_residual = self.deviance, self.df_residual
        hat = influence.leverage(self._shape(self.training), estimates.bread)

        def measure(rows: Rows) -> tuple[Local, Influence]:
            here = local(rows)
            return here, influence.influence(here, hat(here), estimates, deviance, df_residual)

        return measure

    def _influence_columns(self) -> dict[str, Floats]:
        measure = self.measurer()
        values = self.training.per_row(lambda rows: np.array(measure(rows)[1]).T)
        return dict(zip(Influence._fields, values.T, strict=True))

    def influence(self) -> Table:
        """For each row: hat, sigma (without the row), cooksd, std_resid and student_resid.

        >>> import ogive as og
        >>> og.lm("dist ~ speed", og.datasets.load("cars")).influence()["cooksd"].arg_max()
        48
        """
        return self.training.source.table(self._influence_columns())

    def dfbetas(self) -> Table:
        """For each row and coefficient: the change if the row is left out, in standard errors.

        >>> import ogive as og
        >>> round(og.lm("dist ~ speed", og.datasets.load("cars")).dfbetas()["speed"][48], 3)
        0.769
        """
        measure, estimates = self.measurer(), self.estimates
        values = self.training.per_row(lambda rows: influence.dfbetas(*measure(rows), estimates))
        return self.training.source.table(dict(zip(self.design.names, values.T, strict=True)))

    def _influence_residuals(self, type: str) -> Floats:
        """The residuals of type "standardized" or "studentized"."""
        measure, name = self.measurer(), "std_resid" if type == "standardized" else "student_resid"
        return self.training.per_row(lambda rows: getattr(measure(rows)[1], name))

    @abstractmethod
    def residuals(self) -> Floats:
        """The model's default residuals, which `augment` calls `.resid`."""

    def _training_columns(self) -> dict[str, Floats]:
        measures = list(self._influence_columns().items())[:4]
        first = {".fitted": self.fitted, ".resid": self.residuals()}
        return first | {f".{name}": values for name, values in measures}

    def __repr__(self) -> str:
        names, texts = self.design.names, format_numbers(self.estimates.coef, nan="NA")
        each = max(80 // (max(map(len, [*names, *texts]), default=0) + 1), 1)
        starts = range(0, len(names), each)
        rows = [named_values(names[i : i + each], texts[i : i + each]).text() for i in starts]
        return "\n".join([*self.heading(), "Coefficients:", *rows])
