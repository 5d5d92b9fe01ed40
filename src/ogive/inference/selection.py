"""Choosing terms: `drop1` and `step`."""

import math
from collections.abc import Sequence
from typing import Any

from ogive.data.tables import Table, from_rows
from ogive.errors import OgiveError, check_choice, did_you_mean, gathered_warnings
from ogive.formula.terms import Term, Terms, expand, update_formula
from ogive.inference.protocols import Linear, has_theta, linear
from ogive.inference.term_tests import Change, Submodels, choose_test, deviance_test


def drop1(fit: Any, scope: Sequence[str] | None = None, *, test: str | None = None) -> Table:
    """Test each term by leaving it out, on the same rows.

    Args:
        fit: An lm or glm fit.
        scope: The terms to try; by default those that are in no interaction.
        test: "F", "LRT" or "Wald". The default is "F" where the dispersion is estimated.

    >>> import ogive as og
    >>> og.drop1(og.lm("mpg ~ wt + hp", og.datasets.load("mtcars")))["aic"].round(1).to_list()
    [63.8, 88.4, 73.2]
    """
    fit = linear(fit, "drop1")
    models, test = Submodels(fit), choose_test(fit, test)
    labels = [scope] if isinstance(scope, str) else scope
    if labels is None:
        labels = [label for label in models.columns if not models.containing(label)]
    for label in set(labels) - models.columns.keys():
        raise OgiveError(f"'{label}' is not a term. {did_you_mean(label, models.columns)}")

    def row(term: str, columns: frozenset[int]) -> dict[str, Any]:
        change = models.change(columns)
        deviance = fit.deviance + change.deviance
        aic = _criterion(fit, deviance, fit.rank - change.df, 2)
        sizes = {"sumsq": change.deviance, "rss": deviance}
        found = models.wald(columns) if test == "Wald" else _drop_test(fit, change, test)
        sizes = sizes if fit.call.model == "lm" else {"deviance": deviance}
        return {"term": term, "df": change.df, **sizes, "aic": aic, **found}

    whole = row("<none>", frozenset())
    whole |= dict.fromkeys(whole.keys() & {"df", "sumsq"}, math.nan)
    return from_rows([whole, *(row(k, models.columns[k]) for k in labels)], fit.library)


def _drop_test(fit: Linear, change: Change, test: str) -> dict[str, float]:
    if test == "F":  # as in R, against the mean deviance and not Pearson's dispersion
        mean_deviance = fit.deviance / (fit.df_residual or math.nan)
        return deviance_test(change, mean_deviance, fit.df_residual, test)
    gain = _misfit(fit, fit.deviance + change.deviance) - _misfit(fit, fit.deviance)
    return deviance_test(Change(change.df, gain), 1.0, math.inf, test)


def _misfit(fit: Any, deviance: float) -> float:
    """Minus twice the log-likelihood, up to a constant, of a model with this deviance."""
    if fit.call.model == "lm" or fit.family.name == "gaussian":
        return fit.nobs * math.log(deviance / fit.nobs) if deviance > 0 else -math.inf
    return deviance / fit.estimates.dispersion


def _criterion(fit: Linear, deviance: float, rank: int, penalty: float) -> float:
    """The AIC, on R's scale for stepping, of a model like `fit` with this deviance and rank."""
    if fit.call.model == "lm":
        return _misfit(fit, deviance) + penalty * rank
    change = _misfit(fit, deviance) - _misfit(fit, fit.deviance)
    counted = fit.rank + has_theta(fit)  # R leaves theta out here
    return fit._glance()["aic"] - 2 * counted + change + penalty * rank


def step(
    fit: Any,
    scope: str | None = None,
    *,
    lower: str | None = None,
    direction: str = "both",
    criterion: str = "aic",
    k: float | None = None,
    trace: bool = False,
) -> Any:
    """Drop and add terms one at a time while the AIC or BIC falls, and give the last fit.

    Every model is fitted to the same rows: those that are complete for all the terms in play.

    Args:
        fit: The lm or glm fit to start from.
        scope: The largest model, such as "~ .^2". Without it, terms are only dropped.
        lower: Terms that always stay, such as "~ treatment".
        direction: "both", "backward" or "forward".
        criterion: "aic" or "bic".
        k: The penalty for each coefficient, instead of that of `criterion`.
        trace: Whether to print each move.

    >>> import ogive as og
    >>> og.step(og.lm("mpg ~ .", og.datasets.load("mtcars"))).formula
    'mpg ~ wt + qsec + am'
    """
    fit = linear(fit, "step")
    check_choice("direction", direction, ("both", "backward", "forward"))
    check_choice("criterion", str(criterion).lower(), ("aic", "bic"))
    is_scale_lost = not fit.df_residual and math.isfinite(fit.estimates.model_df)
    if is_scale_lost or not math.isfinite(fit._glance()["aic"]):
        raise OgiveError(
            "This fit has no finite AIC (a quasi family, or a perfect fit). Use drop1()."
        )
    if direction == "forward" and scope is None:
        raise OgiveError("direction='forward' needs terms to add, such as scope='~ . + x + z'.")
    search = _Search(fit, scope, lower, direction)
    with gathered_warnings():
        current = search.refit(fit.design.terms.terms)
        penalty = (
            k if k is not None else 2 if criterion.lower() == "aic" else math.log(current.nobs)
        )
        while (move := search.improve(current, penalty)) is not None:
            current = move
            if trace:
                print(f"{_own_criterion(current, penalty):.2f}  {current.call.formula}")
    return search.finish(current)


def _own_criterion(fit: Linear, penalty: float) -> float:
    return _criterion(fit, fit.deviance, fit.rank, penalty)


class _Search:
    """The terms in play, and how to fit some of them to the fixed rows."""

    def __init__(self, fit: Linear, scope: str | None, lower: str | None, direction: str) -> None:
        self.fit, terms = fit, fit.design.terms
        self.addable = (
            () if scope is None or direction == "backward" else _terms(terms, scope).terms
        )
        self.fixed = set() if lower is None else set(map(frozenset, _terms(terms, lower).terms))
        self.may_drop = direction != "forward"
        extra = _terms(terms, scope).variables if scope is not None else {}
        self.writer = Terms(
            terms.response, (), {**terms.variables, **extra}, terms.offsets, terms.intercept, False
        )
        complete = [f"!is.na({label})" for label in self.writer.variables]
        given = fit.training.selection.subset
        self.subset = " & ".join([*([f"({given.text})"] if given else []), *complete]) or None
        if not fit.missing and not extra:
            self.subset = fit.call.options["subset"]

    def refit(self, terms: Sequence[Term], **changes: Any) -> Linear:
        formula = expand(self.writer.text(terms)).text()
        options = {"subset": self.subset, "vcov": "iid"} | changes
        return self.fit.call.run(self.fit.training.source, formula, **options)

    def improve(self, fit: Linear, penalty: float) -> Linear | None:
        """The best neighbour, if it is better."""
        terms, now = fit.design.terms.terms, _own_criterion(fit, penalty)
        moves: list[tuple[float, Sequence[Term]]] = [(now, terms)]
        models = Submodels(fit)
        for term, label in zip(terms, models.columns, strict=True):
            if self.may_drop and frozenset(term) not in self.fixed and not models.containing(label):
                deviance, rank = models.solve(models.all - models.columns[label])
                fewer = [other for other in terms if other != term]
                if rank == fit.rank:  # as in R, the last of the redundant terms goes first
                    moves.insert(0, (-math.inf, fewer))
                else:
                    moves.append((_criterion(fit, deviance, rank, penalty), fewer))
        for term in self._additions(terms):
            larger = self.refit([*terms, term])
            if larger.rank > fit.rank:
                # Deviances under different values of theta cannot be compared.
                like = larger if has_theta(fit) else fit
                value = _criterion(like, larger.deviance, larger.rank, penalty)
                moves.append((value, [*terms, term]))
        best = min(moves, key=lambda move: move[0])[1]
        if best is terms:
            return None
        moved = self.refit(best)
        is_tidier = moved.rank == fit.rank
        return moved if is_tidier or _own_criterion(moved, penalty) < now - 1e-7 else None

    def _additions(self, terms: Sequence[Term]) -> list[Term]:
        """The absent terms that have no absent margin."""
        present = set(map(frozenset, terms))
        absent = {frozenset(term): term for term in self.addable if frozenset(term) not in present}
        return [term for held, term in absent.items() if not any(o < held for o in absent)]

    def finish(self, last: Linear) -> Linear:
        """The chosen model with the caller's own options, and a subset only if that is needed."""
        terms, options = last.design.terms.terms, self.fit.call.options
        with gathered_warnings():
            is_same = self.refit(terms, subset=options["subset"]).nobs == last.nobs
        return self.refit(
            terms, subset=options["subset"] if is_same else self.subset, vcov=options["vcov"]
        )


def _terms(start: Terms, formula: str) -> Terms:
    return expand(update_formula(start, formula))
