"""What the parts of a report need to know of a fit, whichever kind it is."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import ogive as og
from ogive.data.sources import Source
from ogive.data.tables import table_columns
from ogive.errors import OgiveError

# Figures and checks hold several numbers a row, which a table larger than memory cannot afford.
MOST_STREAMED_ROWS = 2_000_000
_MOST_DESCRIBED = 200
_KINDS = {
    "lm": "Linear model",
    "glm": "Generalised linear model",
    "rq": "Quantile regression",
    "loess": "Local regression",
    "local_quantile": "Quantiles in a moving window",
    "variance_model": "Model of the mean and the variance",
    "distreg": "Distributional regression",
    "conformalize": "Conformal prediction",
}


@dataclass(frozen=True)
class Subject:
    """A single fit or fits by group, with or without training rows."""

    fit: Any

    @property
    def model(self) -> str:
        return self.fit.call.model

    @property
    def kind(self) -> str:
        options = self.fit.call.options
        if self.model == "glm":
            family = self.first.family
            return f"{_KINDS['glm']} ({family.name} family, {family.link.name} link)"
        family = f" ({options['family']} family)" if self.model == "distreg" else ""
        return _KINDS[self.model] + family

    @cached_property
    def inner(self) -> Subject:
        """The fit that a calibration or a variance model rests on; otherwise this one."""
        name = {"conformalize": "fit", "variance_model": "mean_fit"}.get(self.model)
        return self if name is None or self.by else Subject(getattr(self.fit, name)).inner

    @property
    def by(self) -> tuple[str, ...]:
        return getattr(self.fit, "by", ())

    @cached_property
    def members(self) -> list[Any]:
        """The fit itself, or the fit of each group."""
        return list(self.fit.values()) if self.by else [self.fit]

    @property
    def first(self) -> Any:
        return self.members[0]

    @cached_property
    def source(self) -> Source | None:
        """The data, unless the fit was saved and loaded."""
        rows = self.fit.grouping if self.by else self.fit.data
        return None if rows is None else rows.source

    @property
    def paths(self) -> tuple[Path, ...]:
        return () if self.source is None else self.source.paths

    @property
    def without_rows(self) -> str | None:
        """Why there are no figures and no checks of single rows, if that is so."""
        if self.source is None:
            return "This model was saved and loaded, so it holds no training rows."
        if not self.source.in_memory and self.fit.nobs > MOST_STREAMED_ROWS:
            return f"The data were streamed, and have over {MOST_STREAMED_ROWS:,} rows."
        return None

    @cached_property
    def described(self) -> dict[str, list[Any]]:
        """The summary of the columns that the model uses."""
        if self.source is None:
            return {}
        designs = self.first.designs
        names = [*designs[0].response_columns, *(n for it in designs for n in it.predictors)]
        options = [self.fit.call.options.get(name) for name in ("weights", "cluster")]
        names += [*self.by, *(it for it in options if isinstance(it, str))]
        names = [name for name in dict.fromkeys(names) if name in self.source.names]
        if not names:
            raise OgiveError("The model uses no column of the data, so there is nothing to report.")
        return table_columns(og.describe(self.source, columns=names[:_MOST_DESCRIBED]))
