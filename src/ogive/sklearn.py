"""Any Ogive model as a scikit-learn regressor."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np

import ogive as og
from ogive.data.columns import Floats
from ogive.data.sources import Source, as_source
from ogive.errors import OgiveError, check_choice, did_you_mean
from ogive.formula.parser import parse_formula
from ogive.inference.forecasts import distribution_of, point_of

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data
except ImportError:
    raise OgiveError(
        "og.sklearn needs scikit-learn. Install it with: pip install 'ogive[sklearn]'"
    ) from None

__all__ = ["FormulaRegressor"]

_MODELS = ("lm", "glm", "rq", "loess", "local_quantile", "variance_model", "distreg")
_RESPONSE = ".y"


class FormulaRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A model with a formula, for `Pipeline`, `cross_val_score` and `GridSearchCV`.

    Args:
        formula: Its left side names `y`, and may be left out. The columns of an array are
            `x0`, `x1` and so on.
        model: The name of a model, or any function `(formula, data, **options)` that gives a fit.
        options: Those of the model, such as `family` or `span`. They can be searched over.

    After `fit`, the Ogive fit is `fit_`.

    >>> import ogive as og
    >>> cars = og.datasets.load("cars")
    >>> model = FormulaRegressor("dist ~ speed", "rq", tau=[0.1, 0.5, 0.9])
    >>> model.fit(cars[["speed"]], cars["dist"]).predict({"speed": [21]}).round(1)
    array([59.8])
    """

    def __init__(
        self, formula: str = "~ .", model: str | Callable[..., Any] = "lm", **options: Any
    ) -> None:
        self.formula, self.model, self._options = formula, model, options

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The formula, the model and the options that were given."""
        return super().get_params(deep) | self._options

    def set_params(self, **params: Any) -> Self:
        """Change the formula, the model or any option. `fit` refuses an unknown option."""
        own = {name: params.pop(name) for name in ("formula", "model") if name in params}
        self._options = self._options | params
        return super().set_params(**own)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to the columns of `X`. Without `y`, the response is among them."""
        source = self._source(X, reset=True)
        response = parse_formula(self.formula).response
        names = [_RESPONSE] if response is None else response.names()
        absent = [name for name in names if name not in source]
        if y is None and absent:
            raise OgiveError("FormulaRegressor requires y to be passed, but the target y is None.")
        is_plain = response is None or response.kind == "name"
        if y is not None:
            y = column_or_1d(y, warn=True)
            for name in names if is_plain else absent[:1]:
                source = source.attach(name, y)
        weights = {} if sample_weight is None else {"weights": np.asarray(sample_weight)}
        formula = f"{_RESPONSE} {self.formula}" if response is None else self.formula
        fit = self._function(weights)(formula, source, **self._options | weights)
        if y is not None and not is_plain:
            _check_same_scale(fit, y)
        self.fit_ = fit
        return self

    def _function(self, weights: Mapping[str, Any]) -> Callable[..., Any]:
        if weights and not weights["weights"].any():
            raise OgiveError("sample_weight is zero in every row. Give some row a weight.")
        if weights and self._options.get("weights") is not None:
            raise OgiveError("Both weights= and sample_weight= are given. Keep one of them.")
        if callable(self.model):
            return self.model
        check_choice("model", self.model, _MODELS)
        function = _with_variance if self.model == "variance_model" else getattr(og, self.model)
        known = list(inspect.signature(function).parameters)[2:]
        for name in (self._options.keys() | weights.keys()) - set(known):
            raise OgiveError(f"{self.model}() has no option '{name}'. {did_you_mean(name, known)}")
        return function

    def _source(self, X: Any, reset: bool) -> Source:
        """Named columns go by their names, whatever their order. Others go by their places."""
        labels = X if isinstance(X, Mapping) else getattr(X, "columns", ())
        is_named = any(isinstance(label, str) for label in labels)
        if is_named and (reset or hasattr(self, "feature_names_in_")):
            source = as_source(X)
            if reset:
                self.feature_names_in_ = np.array(source.names, object)
                self.n_features_in_ = len(source.names)
            return source
        array = validate_data(self, X, reset=reset, ensure_all_finite="allow-nan")
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(array.shape[1])])
        return as_source(dict(zip(names, array.T, strict=True)))

    def predict(self, X: Any) -> Floats:
        """The model's prediction for each row; for several values of tau, the median."""
        check_is_fitted(self, "fit_")
        return point_of(self.fit_, self._source(X, reset=False))

    def predict_distribution(self, X: Any) -> Any:
        """The distribution of the response in each row."""
        check_is_fitted(self, "fit_")
        return distribution_of(self.fit_, self._source(X, reset=False))

    def predict_quantiles(
        self, X: Any, quantiles: float | Sequence[float] = (0.05, 0.5, 0.95)
    ) -> Floats:
        """Quantiles of the response: rows x quantiles for a list, and one a row for a number.

        >>> model = FormulaRegressor("dist ~ speed").fit(og.datasets.load("cars"))
        >>> model.predict_quantiles({"speed": [21]}, [0.025, 0.975]).round(1)
        array([[33.4, 96.6]])
        """
        return self.predict_distribution(X).quantile(quantiles)


def _with_variance(
    formula: str,
    data: Any,
    mean: str = "lm",
    variance: str | None = None,
    weights: Any = None,
    method: str = "local",
    span: float = 0.75,
    family: str = "normal",
) -> Any:
    """`variance_model` in the manner of the other models."""
    check_choice("mean", mean, ("lm", "loess"))
    fit = getattr(og, mean)(formula, data, weights=weights)
    return og.variance_model(fit, variance, method=method, span=span, family=family)


def _check_same_scale(fit: Any, y: Any) -> None:
    """Scores compare predictions with y, and would be wrong without a word."""
    observed = fit.observed()
    used = ~np.isnan(observed)
    if y.dtype.kind not in "biuf" or not np.allclose(observed[used], y[used], 1e-6, 0):
        raise OgiveError(
            f"The left side of '{fit.formula}' differs from y, so predictions would be scored on "
            "the wrong scale. Transform y yourself, or with TransformedTargetRegressor, and put "
            "a plain name on the left."
        )
