"""What `randomize=` may say about one attribute."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from envloom.core.quantities import spelt_plainly
from envloom.errors import ConfigError, brief
from envloom.support.values import Real, checked, respell_keys, with_booleans

_LAWS = ("uniform", "log_uniform", "choice")
_CHANGES = ("scale", "add")


class Distribution(NamedTuple):
    law: str
    """One of `_LAWS`, or `range` for a bare pair."""
    values: list[Any]
    change: str | None = None
    each: bool = False
    """Whether each entry of an array has a draw of its own."""

    @property
    def is_numeric(self) -> bool:
        return all(type(value) is float for value in self.values)

    @property
    def is_whole(self) -> bool:
        """Whether it keeps a whole number whole."""
        may_be = self.law in ("range", "choice") and self.is_numeric
        return may_be and all(value.is_integer() for value in self.values)

    def as_data(self) -> Any:
        law: Any = self.values if self.law == "range" else {self.law: self.values}
        if self.change is not None:
            law = {self.change: law}
        if self.each:
            law = {**(law if isinstance(law, dict) else {"range": law}), "each": True}
        return law


def distributions_of(given: Any) -> dict[str, Distribution]:
    """By path, in an order that does not depend on how they were listed."""
    if not isinstance(given, Mapping):
        raise ConfigError(
            f"randomize={brief(given)} is not accepted: it should map attributes to ranges, as in "
            "{'gravity': [5, 15]}."
        )
    found = {
        spelt_plainly(path): _distribution(f"randomize[{path!r}]", law)
        for path, law in given.items()
    }
    if len(found) < len(given):
        raise ConfigError(f"randomize names an attribute twice, among {brief(list(given))}.")
    return dict(sorted(found.items()))


def _distribution(name: str, given: Any) -> Distribution:
    if isinstance(given, list | tuple | np.ndarray):
        given = {"range": given}
    accepted = ("range", *_LAWS, *_CHANGES)
    entries = respell_keys(given, (*accepted, "each")) if isinstance(given, Mapping) else {}
    each = checked(f"each of {name}", bool, entries.pop("each", False))
    if len(entries) != 1 or (law := next(iter(entries))) not in accepted:
        raise ConfigError(
            f"{name}={brief(given)} is not accepted: it should be [low, high], or have one of the "
            f"keys {', '.join(_LAWS + _CHANGES)}."
        )
    if law in _CHANGES:
        found = _distribution(name, entries[law])
        if found.change is not None or not found.is_numeric:
            raise ConfigError(f"{name}: {law} takes a range or a choice of numbers.")
        return found._replace(change=law, each=each or found.each)
    if law == "choice":
        found = Distribution(law, _choices(name, entries[law]), None, each)
        if each and not found.is_numeric:
            raise ConfigError(f"{name}: each needs a choice of numbers.")
        return found
    low, high = checked(name, tuple[Real, Real], entries[law])
    if low > high:
        raise ConfigError(f"{name} runs from {low:g} down to {high:g}. Give the lower bound first.")
    if law == "log_uniform" and low <= 0:
        raise ConfigError(f"{name}: log_uniform needs bounds above 0.")
    return Distribution(law, [low, high], None, each)


def _choices(name: str, given: Any) -> list[Any]:
    values = [_as_data(name, value) for value in checked(name, list[Any], with_booleans(given))]
    if not values:
        raise ConfigError(f"{name} has nothing to choose from.")
    if all(type(value) in (int, float) for value in values):
        return checked(name, list[Real], values)  # type: ignore[no-any-return]
    return values


def _as_data(name: str, value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_as_data(name, part) for part in value]
    if not isinstance(value, str | int | float | None):
        raise ConfigError(
            f"{name} may choose among numbers, text and lists of them, not {brief(value)}."
        )
    return value
