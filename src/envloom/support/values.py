"""Checks on the values that users give, forgiving of how people type them."""

import contextlib
import functools
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, get_args, get_origin

import numpy as np
from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from envloom.errors import ConfigError, brief, unknown
from envloom.support import limits

BOOLEAN_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class _BooleanWord(str):
    """An unquoted `no` or `on`: a boolean, except to something that asks for text."""

    __slots__ = ()


def unquoted(text: str) -> str:
    """Text that was typed without quotes, in YAML or on a command line."""
    return _BooleanWord(text) if text.lower() in BOOLEAN_WORDS else text


def with_booleans(value: Any) -> Any:
    """For a value whose type nothing declares, where the text "no" would count as true."""
    if type(value) is dict:
        return {
            str(key) if isinstance(key, _BooleanWord) else key: with_booleans(part)
            for key, part in value.items()
        }
    if type(value) is list:
        return [with_booleans(part) for part in value]
    return BOOLEAN_WORDS[value.lower()] if isinstance(value, _BooleanWord) else value


def _as_number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    if isinstance(value, str) and "e" in value.lower():
        # Pydantic takes 1e5 for a whole number, but not its text.
        with contextlib.suppress(ValueError):
            return float(value)
    return value


def _as_whole(value: Any) -> Any:
    return -1 if value == "-1" else value


def _as_pair(value: Any) -> Any:
    if isinstance(value, str):
        value = re.split(r"\s*[x×,]\s*", value.strip().lower())
        return value * 2 if len(value) == 1 else value
    return (value, value) if isinstance(value, int | float) else value


Whole = Annotated[int, BeforeValidator(_as_number)]
Natural = Annotated[Whole, Field(ge=0)]
Count = Annotated[Whole, Field(ge=1)]
EpisodeSteps = Count | Annotated[Literal[-1], BeforeValidator(_as_whole)]
Real = Annotated[float, BeforeValidator(_as_number), Field(allow_inf_nan=False)]
Positive = Annotated[Real, Field(gt=0)]
Probability = Annotated[Real, Field(ge=0, le=1)]
Side = Annotated[Count, Field(le=limits.IMAGE_SIDE)]
Size = Annotated[tuple[Side, Side], BeforeValidator(_as_pair)]
Depth = Annotated[Count, Field(le=limits.FRAME_STACK)]
Skip = Annotated[Count, Field(le=limits.FRAME_SKIP)]
Noops = Annotated[Natural, Field(le=limits.NOOPS)]


def fold(name: str) -> str:
    """A name without its letter case and separators, for comparing spellings."""
    return re.sub(r"[\s_-]", "", name).lower()


def choose(kind: str, given: object, accepted: Iterable[str], hint: str = "") -> str:
    """The one of `accepted` that `given` spells."""
    by_folded = {fold(name): name for name in accepted}
    if isinstance(given, str) and fold(given) in by_folded:
        return by_folded[fold(given)]
    raise unknown(kind, given, by_folded.values(), hint)


def respell_keys(given: Mapping[Any, Any], accepted: Iterable[str]) -> dict[str, Any]:
    """A copy of `given` whose known keys have their accepted spelling. Others stay as they are."""
    names = set(accepted)
    by_folded = {fold(name): name for name in sorted(names)}
    respelled: dict[str, Any] = {}
    for key, value in given.items():
        name = key if key in names else by_folded.get(fold(str(key)), str(key))
        if name in respelled:
            raise ConfigError(f"The key {name!r} is given twice, once as {key!r}. Keep one.")
        respelled[name] = value
    return respelled


def checked(name: str, annotation: Any, value: Any) -> Any:
    """`value` converted to `annotation`, or a ConfigError that names it."""
    if isinstance(value, np.generic | np.ndarray) and annotation not in (np.ndarray, Any):
        value = value.tolist()
    if annotation in (Any, dict[str, Any]):
        value = with_booleans(value)
    if get_origin(annotation) is Literal and _words(annotation) == list(get_args(annotation)):
        return choose(name, value, get_args(annotation))
    if isinstance(value, str) and annotation is not Any:
        value = value.strip()
        value = {fold(word): word for word in _words(annotation)}.get(fold(value), value)
    try:
        return _adapter(annotation).validate_python(value)
    except ValidationError as error:
        reasons = dict.fromkeys(
            "have more items"
            if item["type"] == "missing"
            else re.sub(r"^(Value error, )?(\w+ should )?", "", item["msg"])
            for item in error.errors()
        )
        raise ConfigError(
            f"{name}={brief(value)} is not accepted: it should {', or '.join(reasons)}."
        ) from None


def _words(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return [word for word in get_args(annotation) if isinstance(word, str)]
    return [word for part in get_args(annotation) for word in _words(part)]


@functools.cache
def _adapter(annotation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(annotation, config=ConfigDict(arbitrary_types_allowed=True))
