"""What every predictive distribution offers. One object holds one distribution for each row."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy import special

from ogive.data.columns import Floats, Mask
from ogive.data.threads import parallel_map
from ogive.errors import OgiveError, check_level

Seed = int | Generator | None
Shape = tuple[int, int]
# Given as a number or a list; held as a read-only array with one value a row.
type Parameter = Any

# Values in one piece of work: enough to hide Python's overhead, few enough to stay in cache.
PIECE = 1 << 16


def _tanh_sinh_rule(step: float, reach: float) -> tuple[Floats, Floats]:
    t = np.arange(-reach, reach + step / 2, step)[:, None]
    nodes = special.expit(np.pi * np.sinh(t))
    return nodes, step * np.pi * np.cosh(t) * nodes * nodes[::-1]


# Integrates over (0, 1), also where the integrand is singular at an end (Takahasi and Mori, 1974).
NODES, WEIGHTS = _tanh_sinh_rule(step=1 / 8, reach=3.0)


class Distribution(ABC):
    """A vector of distributions, one for each row. Rows that were left out give NaN.

    >>> import ogive as og
    >>> heights = og.dist.Normal([160, 175], 7)
    >>> heights.quantile([0.25, 0.75]).round(1)
    array([[155.3, 164.7],
           [170.3, 179.7]])
    >>> heights[1].cdf(175)
    array([0.5])

    A subclass supplies `__len__`, `_take`, `mean`, `var`, `_quantile`, `_cdf` and `_logpdf`. The
    last three get a 2-D array whose last axis runs over the rows, or has length 1 when all rows
    share the values, so that it broadcasts against per-row parameters.
    """

    discrete: ClassVar[bool] = False
    # Functions that take many times the usual memory or time for a row get smaller pieces.
    _costs: ClassVar[dict[str, int]] = {}

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _take(self, rows: Any) -> Self:
        """The rows that a slice or an array of positions selects."""

    @abstractmethod
    def mean(self) -> Floats:
        """The mean of each row."""

    @abstractmethod
    def var(self) -> Floats:
        """The variance of each row."""

    @abstractmethod
    def _quantile(self, p: Floats) -> Floats: ...

    @abstractmethod
    def _cdf(self, y: Floats) -> Floats: ...

    @abstractmethod
    def _logpdf(self, y: Floats) -> Floats: ...

    def _crps(self, y: Floats) -> Floats:
        """Twice the pinball loss integrated over p, in two parts that meet at its kink."""
        scores = []
        for value, split in zip(y, self._cdf(y), strict=True):
            below = split * NODES
            above = np.minimum(split + (1 - split) * NODES, 1 - 2**-53)
            short = below * (value - self._quantile(np.maximum(below, 1e-300)))
            over = (1 - above) * (self._quantile(above) - value)
            scores.append(2 * (WEIGHTS * (split * short + (1 - split) * over)).sum(axis=0))
        return np.array(scores)

    def _survival(self, y: Floats) -> Floats:
        return 1 - self._cdf(y)

    def _z_score(self, y: Floats) -> Floats:
        below = self._cdf(y)
        return overwrite(
            special.ndtri(below), below > 0.9999, lambda: -special.ndtri(self._survival(y))
        )

    def _evaluate_piece(self, function: str, at: Floats) -> Floats:
        return getattr(self, f"_{function}")(at)

    def _evaluate(self, function: str, at: Floats) -> Floats:
        """Apply one of the private functions to pieces of the rows, on our threads."""
        result = np.empty((len(at), len(self)))
        step = max(1, PIECE // max(1, self._costs.get(function, 1) * len(at)))

        def fill(start: int) -> None:
            rows = slice(start, start + step)
            piece = self if step >= len(self) else self._take(rows)
            values = at if at.shape[1] == 1 else at[:, rows]
            with np.errstate(all="ignore"):
                answer = piece._evaluate_piece(function, values)
            result[:, rows] = overwrite(answer, np.isnan(values), lambda: np.nan)

        if result.size:
            list(parallel_map(fill, range(0, len(self), step)))
        return result

    def _evaluate_rows(self, function: str, values: Floats, name: str) -> Floats:
        if values.ndim > 1 or (values.size not in (1, len(self)) and len(self) != 1):
            raise OgiveError(
                f"{name} has shape {values.shape}, but there are {len(self):,} rows. "
                "Give one number, or one value for each row."
            )
        shape = (-1, 1) if len(self) == 1 else (1, -1)
        return self._evaluate(function, values.reshape(shape)).ravel()

    @property
    def description(self) -> str:
        """What kind of distribution this is, in words."""
        return type(self).__name__

    def __getitem__(self, rows: Any) -> Self:
        """The distributions of some rows: a position, a slice, positions or a mask."""
        if isinstance(rows, slice):
            return self._take(rows)
        if np.ndim(rows) > 1:
            raise OgiveError(f"The rows have shape {np.shape(rows)}. Give a flat list or a mask.")
        if np.size(rows) and np.asarray(rows).dtype.kind not in "iub":
            raise OgiveError("Choose rows by their positions, as whole numbers, or by a mask.")
        return self._take(np.atleast_1d(rows) if np.size(rows) else slice(0))

    def __repr__(self) -> str:
        return f"<{self.description}, {len(self):,} row{'' if len(self) == 1 else 's'}>"

    def sd(self) -> Floats:
        """The standard deviation of each row."""
        return np.sqrt(self.var())

    def quantile(self, p: ArrayLike) -> Floats:
        """Quantiles: one value a row for a number, rows x p for a list."""
        probabilities = _probabilities(p)
        if probabilities.ndim > 1:
            raise OgiveError(f"p has shape {probabilities.shape}. Give a number or a flat list.")
        result = self._evaluate("quantile", probabilities.reshape(-1, 1))
        return result.T if probabilities.ndim else result[0]

    def quantile_by_row(self, p: ArrayLike) -> Floats:
        """Each row's quantile at its own probability: the inverse of `cdf`."""
        return self._evaluate_rows("quantile", _probabilities(p), "p")

    def interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """The central interval of each row, as (lower, upper)."""
        check_level(level)
        lower, upper = self.quantile([(1 - level) / 2, (1 + level) / 2]).T
        return lower, upper

    def cdf(self, y: ArrayLike) -> Floats:
        """The probability of a value at or below `y`, a number or one value a row."""
        return self._evaluate_rows("cdf", as_floats(y, "y"), "y")

    def logpdf(self, y: ArrayLike) -> Floats:
        """The logarithm of `pdf`."""
        return self._evaluate_rows("logpdf", as_floats(y, "y"), "y")

    def pdf(self, y: ArrayLike) -> Floats:
        """The density at `y` or, for a discrete distribution, the probability of `y`."""
        return np.exp(self.logpdf(y))

    def crps(self, y: ArrayLike) -> Floats:
        """The continuous ranked probability score of `y`, in its units. Lower is better."""
        return self._evaluate_rows("crps", as_floats(y, "y"), "y")

    def sample(self, size: int = 1, seed: Seed = None) -> Floats:
        """Independent draws, as rows x size."""
        if not isinstance(size, Integral) or size < 0:
            raise OgiveError(f"size={size!r} must be a whole number: the draws for each row.")
        with np.errstate(all="ignore"):
            return self._sample(_generator(seed), (int(size), len(self))).T

    def _sample(self, rng: Generator, shape: Shape) -> Floats:
        return self._draw(rng, shape)

    def _draw(self, rng: Generator, shape: Shape) -> Floats:
        """Draws x rows, by inversion. Where quantiles are costly, a subclass draws directly."""
        return self._evaluate("quantile", rng.random(shape))

    def z_score(self, y: ArrayLike, seed: Seed = 0) -> Floats:
        """The standard normal value with the same cdf as `y`: its quantile residual.

        Where the cdf jumps at `y`, a point in the jump is drawn (Dunn and Smyth, 1996).
        """
        if not self.discrete:
            return self._evaluate_rows("z_score", as_floats(y, "y"), "y")
        top, jump = self.cdf(y), self.pdf(y)
        drop = jump * _generator(seed).random(jump.shape)
        below, above = np.maximum(top - drop, 0), 1 - top + drop
        return np.where(below < above, special.ndtri(below), -special.ndtri(above))


class Parametric(Distribution):
    """A frozen dataclass whose positional fields are parameters, each with one value a row.

    Missing rows and point masses are dealt with here, so the formulas of a subclass may give
    anything for them.
    """

    __match_args__: ClassVar[tuple[str, ...]]  # the positional fields, which `dataclass` lists

    def __post_init__(self) -> None:
        parameters = per_row(**self._parameters())
        for name, values in zip(self._parameters(), parameters, strict=True):
            object.__setattr__(self, name, values)
        self._check()

    @abstractmethod
    def _check(self) -> None:
        """Refuse impossible parameters."""

    @abstractmethod
    def _mean(self) -> Floats: ...

    @abstractmethod
    def _var(self) -> Floats: ...

    def _point_masses(self) -> tuple[Mask, Floats]:
        """Which rows have all their probability at one value, and that value."""
        mean = self._mean()
        return (self._var() == 0) | np.isinf(mean), mean

    def _parameters(self) -> dict[str, Floats]:
        return {name: getattr(self, name) for name in self.__match_args__}

    def _blank_missing(self, values: Floats) -> Floats:
        for parameter in self._parameters().values():
            values = overwrite(values, np.isnan(parameter), lambda: np.nan)
        return values

    def __len__(self) -> int:
        return len(getattr(self, self.__match_args__[0]))

    def _take(self, rows: Any) -> Self:
        part = copy.copy(self)  # the parameters need no second check
        for name, values in self._parameters().items():
            part.__dict__[name] = taken = values[rows]
            taken.flags.writeable = False
        return part

    def __repr__(self) -> str:
        shown = (f"{name}={_abridged(values)}" for name, values in self._parameters().items())
        return f"{super().__repr__()[:-1]}: {', '.join(shown)}>"

    def mean(self) -> Floats:
        with np.errstate(all="ignore"):
            return np.array(self._blank_missing(self._mean()))

    def var(self) -> Floats:
        with np.errstate(all="ignore"):
            return np.array(self._blank_missing(self._var()))

    def _sample(self, rng: Generator, shape: Shape) -> Floats:
        is_point, point = self._point_masses()
        fixed = self._blank_missing(np.where(is_point, point, 0.0))
        varies = ~(is_point | np.isnan(fixed))
        if varies.all():
            return self._draw(rng, shape)
        draws, rest = np.tile(fixed, (shape[0], 1)), self._take(varies)
        draws[:, varies] = rest._draw(rng, (shape[0], len(rest)))
        return draws

    def _evaluate_piece(self, function: str, at: Floats) -> Floats:
        is_point, point = self._point_masses()
        of_point_mass: dict[str, Callable[[], ArrayLike]] = {
            "quantile": lambda: point,
            "cdf": lambda: at >= point,
            "logpdf": lambda: np.where(at == point, 0 if self.discrete else np.inf, -np.inf),
            "crps": lambda: np.abs(at - point),
            "z_score": lambda: np.where(at == point, 0, (at - point) * np.inf),
        }
        result = super()._evaluate_piece(function, at)
        if function != "quantile":
            at_infinity = {"cdf": at > 0, "logpdf": -np.inf, "crps": np.inf, "z_score": at}
            result = overwrite(result, np.isinf(at), lambda: at_infinity[function])
        return self._blank_missing(overwrite(result, is_point, of_point_mass[function]))


def overwrite(values: Floats, where: Mask, replacement: Callable[[], Any]) -> Floats:
    """`np.where` for rare cases: the replacement is only worked out if some value needs it."""
    return np.where(where, replacement(), values) if where.any() else values


def shared(parameter: Floats) -> Floats:
    """A single value if all rows that have one agree, so that a costly function runs once."""
    if parameter.strides == (0,):
        return parameter[:1]
    least = np.fmin.reduce(parameter, initial=np.inf, keepdims=True)
    return least if least == np.fmax.reduce(parameter, initial=-np.inf) else parameter


def as_floats(values: ArrayLike, name: str) -> Floats:
    """A copy as floats, with NaN for None."""
    try:
        return np.array(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise OgiveError(f"{name} must be a number or a list of numbers: {error}.") from None


def per_row(**given: ArrayLike) -> list[Floats]:
    """Read-only copies of numbers and lists, stretched to their common length."""
    arrays = [np.atleast_1d(as_floats(values, name)) for name, values in given.items()]
    shapes = {array.shape for array in arrays} - {(1,)}
    if len(shapes) > 1 or any(array.ndim > 1 for array in arrays):
        found = ", ".join(f"{name} {a.shape}" for name, a in zip(given, arrays, strict=True))
        raise OgiveError(f"The shapes are {found}. Give each as a number or one value a row.")
    shape = shapes.pop() if shapes else (1,)
    for array in arrays:
        array.flags.writeable = False
    return [array if array.shape == shape else np.broadcast_to(array, shape) for array in arrays]


def refuse(wrong: Mask, rule: str, advice: str = "", **values: Floats) -> None:
    """Raise an error that states a rule and shows the first row that breaks it, if one does."""
    if wrong.any():
        row = int(wrong.argmax())
        found = " and ".join(f"{name} is {column[row]:.6g}" for name, column in values.items())
        place = f" at position {row} ({wrong.sum():,} of {len(wrong):,} rows)" * (len(wrong) > 1)
        raise OgiveError(f"{rule}, but {found}{place}. {advice}".rstrip())


def given_moments(mean: ArrayLike, var: ArrayLike) -> list[Floats]:
    """The arguments of a `from_moments`, with one value a row."""
    means, variances = per_row(mean=mean, var=var)
    refuse(variances < 0, "A variance cannot be negative", var=variances)
    return [means, variances]


def _generator(seed: Seed) -> Generator:
    try:
        return np.random.default_rng(seed)
    except TypeError, ValueError:
        raise OgiveError(f"seed={seed!r} must be a whole number from 0, or None.") from None


def _probabilities(p: ArrayLike) -> Floats:
    values = as_floats(p, "p")
    flat = values.ravel()
    advice = "Write 0.9 for 90%."
    refuse((flat < 0) | (flat > 1), "Probabilities lie between 0 and 1", advice, p=flat)
    return values


def _abridged(values: Floats) -> str:
    if len(values) and (values == values[0]).all():
        return f"{values[0]:.4g}"
    return f"[{', '.join(f'{value:.4g}' for value in values[:3])}{', ...' * (len(values) > 3)}]"
