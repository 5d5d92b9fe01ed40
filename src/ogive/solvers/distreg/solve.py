"""Maximum likelihood with a linear predictor for each parameter, by Newton's method on them all.

Each iteration is one pass, which gives the joint observed information too.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, eigh, solve_triangular

from ogive.data.blocks import Blocks
from ogive.data.columns import Floats
from ogive.errors import OgiveError
from ogive.numerics.basis import Basis
from ogive.numerics.cholesky import Whitener, whiten, whiten_if_definite
from ogive.numerics.compact import Compact, Square
from ogive.numerics.least_squares import Counts
from ogive.solvers.distreg.families import NEAR, NEARLY, Family
from ogive.solvers.distreg.problem import Flat, Parts, Point
from ogive.solvers.distreg.start import constant_fit, find_start

MOST_ITERATIONS = 200
# Twice the log-likelihood that is still to gain: the square of the distance in standard errors.
TOLERANCE = 1e-13
# No step moves a row's sigma or nu further on the scale of its link, for it could land where the
# likelihood is too flat to lead back.
MOST_REACH = 3.0
# Rows with a small sigma weigh more; past this loss of precision, mu gets better working columns.
MOST_GROWTH = 1e7
# A logarithm or logit whose standard error is larger than this could be anything.
MOST_ERROR = 20


class Maximum(NamedTuple):
    """The estimates, in terms of each parameter's working columns."""

    bases: tuple[Basis, ...]
    working: tuple[Floats, ...]
    covariance: Floats  # of all the working coefficients
    # For each model column: 0 if it has an estimate, else its limit: -inf, inf, or NaN for none.
    limits: tuple[Floats, ...]
    vague: tuple[str, ...]  # the parameters that could be anything in some rows
    log_lik: float
    counts: Counts
    cases: int  # the total of whole weights, which count cases, or else the number of rows
    iterations: int


def maximise(blocks: Blocks[Parts], family: Family) -> Maximum:
    """Fit a family to blocks that hold the rows of each of its parameters."""
    search = _Search(blocks, family)
    least_gain, best_log_lik, stalls = np.inf, -np.inf, 0
    for iteration in range(1, MOST_ITERATIONS + 1):
        step, concave = _ascent(search.information(), search.point.score, search.likelihood.spans)
        gain = float(search.point.score @ step) / search.mean_weight
        close = concave and gain < 1e-3 and search.point.reach < 0.05
        # When steps keep failing to help this near the top, what is left is rounding.
        helped = gain < least_gain or search.point.log_lik > best_log_lik
        stalls = stalls + 1 if close and not helped else 0
        if (concave and gain < TOLERANCE) or stalls == 3:
            return search.maximum(step, iteration)
        least_gain, best_log_lik = min(gain, least_gain), max(search.point.log_lik, best_log_lik)
        search.advance(step, trusted=close)
    raise search.failure(f"in {MOST_ITERATIONS} iterations")


def _ascent(information: Square, score: Floats, spans: list[slice]) -> tuple[Floats, bool]:
    """Newton's step, and whether the log-likelihood is concave here.

    Where it is not, the curvature in each direction is taken by its size (Greenstadt, 1967),
    measured against each parameter's own so that units do not matter.
    """
    if whitener := _if_definite(information):
        return whitener.solve(score), True
    if isinstance(information, Compact):
        return _ascent_by_levels(information, score, spans), False
    scaling = block_diag(*(_unit_curvature(information[span, span]) for span in spans))
    sizes, axes = eigh(scaling.T @ information @ scaling)
    axes = scaling @ axes
    slopes = axes.T @ score
    # A floor tames steps far from the top, and is lowered on gentle ridges, where it would crawl.
    floor = np.clip(np.linalg.norm(slopes) / 4, 1e-4, 0.1)
    return axes @ (slopes / np.maximum(np.abs(sizes), floor)), False


def _ascent_by_levels(information: Compact, score: Floats, spans: list[slice]) -> Floats:
    """The same, once the levels are taken out, each by the size of its own curvature."""
    others, sizes = np.flatnonzero(information.spine == 0), np.abs(information.spine)
    border, inverses = information[others], np.divide(1, sizes, 0 * sizes, where=sizes > 0)
    shares, step = border * inverses, np.zeros(len(score))
    left = border[:, others] - shares @ border.T
    inner = [slice(*others.searchsorted([span.start, span.stop])) for span in spans]
    step[others] = _ascent(left, score[others] - shares @ score, inner)[0]
    return step + inverses * score - step[others] @ shares


def _if_definite(square: Square) -> Whitener | None:
    """None unless it is positive definite. If only by rounding, `whiten` adds a ridge."""
    whitener = whiten_if_definite(square)
    return whiten(square) if whitener and whitener.growth.max(initial=1) > MOST_GROWTH else whitener


def _unit_curvature(block: Floats) -> Floats:
    """Directions in which a symmetric matrix is 1 or -1."""
    scale = 1 / np.sqrt(np.maximum(np.abs(block.diagonal()), 1e-200))
    sizes, axes = np.linalg.eigh(block * scale * scale[:, None])
    return scale[:, None] * axes / np.sqrt(np.maximum(np.abs(sizes), 1e-14))


class _Search:
    """The best point so far, and the moves from it."""

    def __init__(self, blocks: Blocks[Parts], family: Family) -> None:
        self.blocks, self.family, self.start = blocks, family, find_start(blocks, family)
        self.likelihood = self.start.likelihood
        self.mean_weight = self.start.total_weight / self.start.counts.rows
        self.flats: dict[int, Flat] = {}
        self.at_limit = 0
        self.point = self._feasible_start()

    def _evaluate(self, origin: Floats, step: Floats | None = None) -> Point:
        step = np.zeros_like(origin) if step is None else step
        return self.likelihood.evaluate(self.blocks, self.start.shapes, origin, step)

    def _feasible_start(self) -> Point:
        point = self._evaluate(self.start.coef)
        if np.isinf(point.log_lik):
            # Least squares has put a mu that must be positive below 0.
            level = constant_fit(self.blocks, 0, self.start.size).working
            point = self._evaluate(np.concatenate([level, self.start.coef[len(level) :]]))
        if np.isinf(point.log_lik):
            raise OgiveError(
                f"No coefficients were found under which the {self.family.name} family can give "
                "these data. Give each formula an intercept, and check any offsets."
            )
        return point

    def information(self) -> Square:
        """The information, with curvature added to hold flat directions where they are."""
        self._recondition()
        if self.point.at_limit != self.at_limit:
            self.at_limit = self.point.at_limit
            self._find_flats(NEAR)
        return self._pinned_information()

    def _find_flats(self, near: float) -> None:
        shapes, coef = self.start.shapes, self.point.coef
        self.flats = self.likelihood.flat_directions(self.blocks, shapes, coef, near)

    def _compacted(self, information: Floats) -> Square:
        """The same matrix, in a form that is quick to factorise if mu has a large factor."""
        shape = self.likelihood.bases[0].apply(self.start.shapes[0])
        if (which := shape.large_factor()) is None or len(information) > 1.5 * shape.width:
            return information
        others = np.delete(np.arange(len(information)), np.flatnonzero(shape.is_of_cells(which)))
        return Compact.bordered(information.diagonal(), others, information[others])

    def _pinned_information(self) -> Square:
        information = self.point.information.copy() if self.flats else self.point.information
        for j, flat in self.flats.items():
            span, pins = self.likelihood.spans[j], flat.gram @ flat.directions
            information[span, span] += pins @ pins.T
        return information if 0 in self.flats else self._compacted(information)

    def _recondition(self) -> None:
        span, (basis, *others) = self.likelihood.spans[0], self.likelihood.bases
        block = self.point.information[span, span]
        if self.family.discrete or not (whitener := _if_definite(self._compacted(block))):
            return
        places = np.flatnonzero(whitener.growth > MOST_GROWTH)
        if places.size:
            change, coef = np.eye(len(block)), self.point.coef.copy()
            whole = whiten(block).matrix  # triangular, as a compact one is not
            change[places] = whole[places] / whole[places, places][:, None]
            coef[span] = solve_triangular(change.T, coef[span])
            bases = (basis.replacing(places, change[places]), *others)
            self.likelihood = replace(self.likelihood, bases=bases)
            self.point = self._evaluate(coef)._replace(reach=self.point.reach)

    def advance(self, step: Floats, trusted: bool) -> None:
        """Move along `step`, as far as helps. A trusted step is too small to be judged."""
        least = self.point.log_lik - 1e-13 * abs(self.point.log_lik) - 1e-9 * self.mean_weight
        for _ in range(40):
            point = self._evaluate(self.point.coef, step)
            if point.reach > MOST_REACH:
                step = step * (0.8 * MOST_REACH / point.reach)
            elif point.log_lik >= least or (
                trusted and point.reach < 0.05 and point.log_lik > -np.inf
            ):
                self.point = point
                if point.least_sigma < self.start.least_sigma:
                    raise self.failure("")
                return
            else:
                step = step / 2
        raise self.failure("because no step raises the likelihood")

    def failure(self, how: str) -> OgiveError:
        """The error for a search that cannot finish."""
        collapsed = max(self.start.usual_sigma - 9, self.start.least_sigma)
        if self.point.least_sigma < collapsed and not self.family.discrete:
            return OgiveError(
                "The likelihood is unbounded: sigma shrinks to 0 on rows that mu fits exactly, "
                "such as a tiny group or one with equal responses. Merge or leave out such groups, "
                "or simplify the formula for sigma."
            )
        cause = "The data may not determine every parameter"
        if self.point.at_limit and self.family.limits is not None:
            cause = f"In some rows {self.family.limits.meaning[max(self.family.limits.meaning)]}"
        return OgiveError(
            f"The fit did not converge {how}. {cause}: "
            f"simplify the formulas for {' and '.join(self.family.parameters[1:])}, or try another "
            "family."
        )

    def maximum(self, step: Floats, iterations: int) -> Maximum:
        """The result, after one last step that is too small to need a pass."""
        start, bases = self.start, self.likelihood.bases
        if self.family.limits is not None:
            self._find_flats(NEARLY)
        covariance = np.asarray(whiten(self._pinned_information()).inverse())
        names = self.family.parameters
        vague = tuple(name for j, name in enumerate(names) if self._is_vague(j, covariance))
        if vague and self.family.limits is None:
            raise self.failure("because the likelihood has a ridge and no peak")
        working = tuple((self.point.coef + step)[span] for span in self.likelihood.spans)
        limits = tuple(map(self._limits, range(len(bases)), working, strict=True))
        cases = round(start.total_weight) if start.whole_weights else start.counts.rows
        log_lik = self.point.log_lik
        return Maximum(
            bases, working, covariance, limits, vague, log_lik, start.counts, cases, iterations
        )

    def _is_vague(self, j: int, covariance: Floats) -> bool:
        """Whether the likelihood is all but level in parameter `j`, other than at its limit."""
        # An identity link has units, and a continuous response always says where its mu is.
        if self.family.links[j] == "identity" or not (j or self.family.discrete):
            return False
        span, shape = self.likelihood.spans[j], self.start.shapes[j]
        block = covariance[span, span] * self.mean_weight
        # The variances of all rows together, which cost no pass, are usually small enough.
        if isinstance(inverse := self.start.whiteners[j].inverse(), np.ndarray):
            total = np.trace(np.linalg.solve(inverse, block))
            if total < MOST_ERROR**2 * self.mean_weight:
                return False
        return self.likelihood.largest_error(self.blocks, shape, j, block) > MOST_ERROR

    def _limits(self, j: int, working: Floats) -> Floats:
        """Where parameter `j`'s coefficients go as its flat directions are followed without end."""
        basis = self.likelihood.bases[j]
        limits = np.zeros(basis.width)
        if j not in self.flats:
            return limits
        directions, gram = self.flats[j]
        if directions.shape[1] == basis.rank and (side := self._common_limit(j)):
            # The intercept says where all rows are, and the rest could be anything.
            limits[basis.kept] = np.nan
            limits[0] = side * np.inf
            return limits
        share = (basis.coef(directions) ** 2).sum(axis=1) / basis.variances(whiten(gram).inverse())
        heading = basis.coef(directions @ (directions.T @ gram @ working))
        return np.where(share > 1e-9, np.copysign(np.inf, heading), 0)

    def _common_limit(self, j: int) -> int:
        """-1 or 1 if one infinite predictor in all rows fits as well as any; else 0."""
        if not self.start.shapes[j].intercept:
            return 0
        span, coef = self.likelihood.spans[j], self.point.coef.copy()
        for side in (-1, 1):
            coef[span] = 0
            coef[span.start] = 60 * side
            if self._evaluate(coef).log_lik > self.point.log_lik - NEARLY * self.start.total_weight:
                return side
        return 0
