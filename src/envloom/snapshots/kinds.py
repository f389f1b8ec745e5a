"""How each kind of object in Python's own library is taken apart and made again."""

import array
import collections
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import io
import itertools
import logging
import operator
import pathlib
import random
import re
import threading
from collections.abc import Callable
from types import BuiltinMethodType, CellType, MethodType, SimpleNamespace
from typing import Any

import numpy as np

from envloom.snapshots import iterators

ABSENT: Any = object()
Parts = tuple[Any, list[Any]]
"""Plain data of the object's own, and the objects that it holds."""


@dataclasses.dataclass(frozen=True)
class Kind:
    """With `fill`, an object is made empty, so that it can hold itself."""

    name: str
    split: Callable[[Any], Parts]
    make: Callable[[Any, Any, list[Any]], Any]
    """From its class, its data and, without `fill`, the objects that it holds."""
    fill: Callable[[Any, Any, list[Any]], object] | None = None
    reads_items: bool = False
    """Whether the objects that it holds must be complete first, as for hashing."""


BY_NAME: dict[str, Kind] = {}
BY_TYPE: dict[type, Kind] = {}
WITH_ATTRIBUTES = {"SimpleNamespace", "_local"}
EXTENSIBLE = {"object", "list", "tuple", "set", "frozenset", "deque", "Random", *WITH_ATTRIBUTES}
EXTENSIBLE |= {"dict", "OrderedDict", "defaultdict", "int", "float", "str", "bytes"}
"""The kinds whose subclasses can be kept too."""


def define(name: str, types: tuple[type, ...], *functions: Any, **options: Any) -> Kind:
    kind = BY_NAME[name] = Kind(name, *functions, **options)
    BY_TYPE.update(dict.fromkeys(types, kind))
    return kind


def _container(base: Any, split: Callable[[Any], Parts], fill: Any, **options: Any) -> None:
    make = lambda cls, *_: base.__new__(cls or base)  # noqa: E731
    define(base.__name__, (base,), split, make, fill, **options)


def define_value(kind: type, describe: Callable[[Any], Any], make: Callable[[Any], Any]) -> None:
    define(kind.__name__, (kind,), lambda value: (describe(value), []), lambda _, d, __: make(d))


def _mapping(base: Any) -> None:
    def fill(mapping: Any, _: Any, items: list[Any]) -> None:
        base.clear(mapping)
        if base is collections.defaultdict:
            mapping.default_factory = items.pop()
        for key, value in zip(items[::2], items[1::2], strict=True):
            base.__setitem__(mapping, key, value)

    def split(mapping: Any) -> Parts:
        factory = [mapping.default_factory] if base is collections.defaultdict else []
        return None, [*itertools.chain.from_iterable(base.items(mapping)), *factory]

    _container(base, split, fill, reads_items=True)


def contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return ABSENT


def _fill_cell(cell: CellType, _: Any, items: list[Any]) -> None:
    if items:
        cell.cell_contents = items[0]


def _fill_stream(stream: Any, data: Any, _: Any) -> None:
    stream.seek(0)
    stream.truncate()
    stream.write(data[0])
    stream.seek(data[1])


for _base in (object, SimpleNamespace, threading.local):
    _container(_base, lambda _: (None, []), lambda *_: None)
for _base in (dict, collections.OrderedDict, collections.defaultdict):
    _mapping(_base)
_container(
    list,
    lambda items: (None, list.copy(items)),
    lambda target, _, items: list.__setitem__(target, slice(None), items),
)
_container(
    collections.deque,
    lambda items: (items.maxlen, list(collections.deque.__iter__(items))),
    lambda target, limit, items: collections.deque.__init__(target, items, limit),
)
_container(
    set,
    lambda members: (None, list(set.__iter__(members))),
    lambda target, _, members: set.__init__(target, members),
    reads_items=True,
)
_container(
    bytearray,
    lambda data: (bytes(data), []),
    lambda target, data, _: bytearray.__setitem__(target, slice(None), data),
)
_container(
    random.Random.__base__,
    lambda generator: (random.Random.__base__.getstate(generator), []),  # type: ignore[union-attr]
    lambda target, state, _: random.Random.__base__.setstate(target, state),  # type: ignore[union-attr]
)
define(
    "array.array",
    (array.array,),
    lambda numbers: ([numbers.typecode, numbers.tobytes()], []),
    lambda _, data, __: array.array(data[0]),
    lambda target, data, _: target.__setitem__(slice(None), array.array(*data)),
)
define(
    "cell",
    (CellType,),
    lambda cell: (None, [] if contents(cell) is ABSENT else [contents(cell)]),
    lambda *_: CellType(),
    _fill_cell,
)
for _stream in (io.StringIO, io.BytesIO):
    define(
        _stream.__name__,
        (_stream,),
        lambda stream: ([stream.getvalue(), stream.tell()], []),
        lambda *_, make=_stream: make(),
        _fill_stream,
    )

define(
    "tuple",
    (tuple,),
    lambda items: (None, list(tuple.__iter__(items))),
    lambda cls, _, items: tuple.__new__(cls or tuple, items),
)
define(
    "frozenset",
    (frozenset,),
    lambda members: (None, list(frozenset.__iter__(members))),
    lambda cls, _, members: frozenset.__new__(cls or frozenset, members),
    reads_items=True,
)
for _base in (int, float, str, bytes):  # their subclasses, that is
    define(
        _base.__name__,
        (_base,),
        lambda value, base=_base: (base.__getnewargs__(value)[0], []),
        lambda cls, data, _, base=_base: base.__new__(cls, data),
    )
define("slice", (slice,), lambda s: (None, [s.start, s.stop, s.step]), lambda _, __, a: slice(*a))
define(
    "method",
    (MethodType,),
    lambda method: (None, [method.__func__, method.__self__]),
    lambda _, __, items: MethodType(*items),
)
define(
    "partial",
    (functools.partial,),
    lambda call: (list(call.keywords), [call.func, call.args, *call.keywords.values()]),
    lambda _, keys, items: functools.partial(
        items[0], *items[1], **dict(zip(keys, items[2:], strict=True))
    ),
)


def _builtin_method(_: Any, name: str, items: list[Any]) -> Any:
    owners = (list, dict, set, collections.deque, random.Random, np.random.Generator)
    if name.startswith("_") or not isinstance(items[0], (*owners, np.random.RandomState)):
        raise ValueError(f"the method {name!r} of a {type(items[0]).__name__}")
    return getattr(items[0], name)


BUILTIN_METHOD = define(
    "builtin method", (), lambda method: (method.__name__, [method.__self__]), _builtin_method
)
ENUM = define("enum", (), lambda member: (None, [member.value]), lambda cls, _, v: enum_of(cls, *v))


def enum_of(cls: Any, value: Any) -> enum.Enum:
    if not isinstance(cls, enum.EnumType):
        raise TypeError(f"{cls} is no enum")
    return cls(value)


def is_builtin_method(value: Any) -> bool:
    """Cython's methods pass for ordinary ones."""
    if not isinstance(value, BuiltinMethodType | MethodType):
        return False
    try:
        return bool(_builtin_method(None, value.__name__, [value.__self__]) == value)
    except (ValueError, AttributeError):
        return False


def _iterator(example: Any, make: Any) -> None:
    def split(iterator: Any) -> Parts:
        return None, iterators.reduced(iterator)

    def resume(_: Any, __: Any, items: list[Any]) -> Any:
        iterator = make(*items[0])
        if items[1:] and items[1] is not None:
            return iterators.set_position(iterator, items[1])
        return iterator

    define(type(example).__name__, (type(example),), split, resume, reads_items=True)


define(
    "itemgetter",
    (operator.itemgetter,),
    lambda getter: (None, list(getter.__reduce__()[1])),
    lambda _, __, keys: operator.itemgetter(*keys),
)
_example: Any
for _example in ([], (), range(0), "a", np.zeros(1)):
    _iterator(iter(_example), iter)
_iterator(itertools.count(), itertools.count)
_iterator(itertools.cycle(()), itertools.cycle)
_iterator(itertools.repeat(0), itertools.repeat)

define_value(complex, lambda number: [number.real, number.imag], lambda parts: complex(*parts))
define_value(range, lambda span: [span.start, span.stop, span.step], lambda parts: range(*parts))
define_value(
    fractions.Fraction, lambda f: list(f.as_integer_ratio()), lambda p: fractions.Fraction(*p)
)
define_value(decimal.Decimal, str, decimal.Decimal)
define_value(type(pathlib.Path()), str, pathlib.Path)
define_value(pathlib.PurePosixPath, str, pathlib.PurePosixPath)
define_value(re.Pattern, lambda pattern: [pattern.pattern, pattern.flags], lambda p: re.compile(*p))
define_value(type(...), lambda _: None, lambda _: ...)
define_value(datetime.date, datetime.date.isoformat, datetime.date.fromisoformat)
define_value(datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat)
define_value(
    datetime.timedelta,
    lambda span: [span.days, span.seconds, span.microseconds],
    lambda parts: datetime.timedelta(*parts),
)
define_value(logging.Logger, lambda logger: logger.name, logging.getLogger)
for _lock in (threading.Lock, threading.RLock):
    define(
        type(_lock()).__name__,
        (type(_lock()),),
        lambda _: (None, []),
        lambda *_, make=_lock: make(),
        lambda *_: None,
    )
