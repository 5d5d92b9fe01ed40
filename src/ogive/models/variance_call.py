"""How a variance model was asked for: the call of its mean, and its own options."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ogive.formula.parser import parse_formula
from ogive.models.call import Call

OWN_OPTIONS = ("method", "span", "degree", "family")
_INHERITED = ("weights", "subset", "cluster", "env")


@dataclass(frozen=True)
class VarianceCall(Call):
    """Its formula is the mean's. The option "variance" is its own, or None for the default."""

    mean: Call

    @staticmethod
    def of(mean: Call, formula: str | None, own: dict[str, Any]) -> VarianceCall:
        inherited = {name: mean.options[name] for name in _INHERITED if name in mean.options}
        options = {"variance": formula} | own | inherited
        return VarianceCall("variance_model", mean.formula, options, mean)

    @property
    def function(self) -> Callable[..., Any]:
        return lambda formula, data, **options: self.run(data, formula, **options)

    def settled(self) -> VarianceCall:
        return VarianceCall(self.model, self.formula, super().settled().options, self.mean)

    def run(self, data: Any, formula: str | None = None, **changes: Any) -> Any:
        """Fit both parts again. A two-sided formula and other options go to the mean."""
        if formula is not None and parse_formula(formula).response is None:
            changes["variance"], formula = formula, None
        own = self.take_own(changes)
        return super().function(self.mean.run(data, formula, **changes), **own)

    def take_own(self, changes: dict[str, Any]) -> dict[str, Any]:
        """The arguments of `variance_model`. Those among `changes` are taken out of them."""
        own = {name: changes.pop(name, self.options[name]) for name in OWN_OPTIONS}
        kept = None if own["method"] == "constant" else self.options["variance"]
        return {"formula": changes.pop("variance", kept)} | own

    def __str__(self) -> str:
        own = self.take_own({})
        formula = own.pop("formula")
        arguments = str(Call(self.model, formula or "~ 1", own)).partition("(")[2]
        rest = arguments.removeprefix("formula = ~ 1") if formula is None else f", {arguments}"
        return f"{self.model}({self.mean}{rest}"
