"""Python objects whose attributes are those of one row, so that a row has no second state."""

import copy
import ctypes
import inspect
from typing import TYPE_CHECKING, Any

import numpy as np

from envloom.compiled.layout import ARRAY_FORMS, NO_ACTION, NUMBER, WORD, Kind, Node

if TYPE_CHECKING:
    from envloom.compiled.rows import Rows

_DTYPES = {form: dtype for dtype, form in ARRAY_FORMS.items()}
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def view_class(node: Node) -> type:
    base: Any = type(node.template)
    kind: Any = type(base)(
        base.__name__, (base,), {"__module__": __name__, "__doc__": base.__doc__}
    )
    kind.take_template, kind.row_cells, kind.places_of = _take_template, _row_cells, _places_of
    for name, field, slot in node.shape.slots():
        if field.name in _FIELDS and not isinstance(getattr(base, name, None), property):
            setattr(kind, name, _FIELDS[field.name](name, field, node.table[slot:].tolist()))
    return kind  # type: ignore[no-any-return]


def new_view(kind: type, node: Node, rows: "Rows", row: int) -> Any:
    view: Any = object.__new__(kind)
    for name, value in vars(node.template).items():
        field = vars(kind).get(name)
        if (field is None or field.keeps_object) and not inspect.ismethod(value):
            vars(view)[name] = copy.copy(value) if type(value) in (list, dict) else value
    first = row * rows.stride
    vars(view).update(_view_node=node, _view_rows=rows, _view_row=row)
    vars(view).update(_view_start=first, _view_word=first // WORD)
    return view


def _take_template(view: Any) -> None:
    for name, field in vars(type(view)).items():
        if isinstance(field, _Field):
            field.begin(view, getattr(view._view_node.template, name))


def _row_cells(view: Any) -> np.ndarray:
    """The whole row, as float64."""
    return _array(view, 0, (view._view_rows.stride // WORD,), np.float64)


def _places_of(view: Any, name: str) -> np.ndarray | None:
    """Where among those cells a number is, or each entry of an array. None if it is elsewhere."""
    field = vars(type(view)).get(name)
    if isinstance(field, _Float):
        return np.array(field.word)
    if not isinstance(field, _Own) or field.kind.detail[::2] != ("float64", "row"):
        return None
    array: np.ndarray = getattr(view, name)
    return np.arange(array.size).reshape(array.shape) + field.words[1] // WORD


class _Field:
    keeps_object = False
    """Whether the view keeps one too: what the row points to, or a frame that shows its type."""

    def __init__(self, name: str, kind: Kind, words: list[int]) -> None:
        self.name, self.kind, self.words = name, kind, words
        self.offset, self.word = words[0], words[0] // WORD

    def __get__(self, view: Any, owner: Any = None) -> Any:
        return vars(view)[self.name]

    def __set__(self, view: Any, value: Any) -> None:
        raise NotImplementedError

    def begin(self, view: Any, value: Any) -> None:
        self.__set__(view, value)


class _Float(_Field):
    def __get__(self, view: Any, owner: Any = None) -> Any:
        return view._view_rows.floats[view._view_word + self.word]

    def __set__(self, view: Any, value: Any) -> None:
        view._view_rows.floats[view._view_word + self.word] = value


class _Integer(_Field):
    def __get__(self, view: Any, owner: Any = None) -> Any:
        return view._view_rows.integers[view._view_word + self.word]

    def __set__(self, view: Any, value: Any) -> None:
        view._view_rows.integers[view._view_word + self.word] = value


class _Boolean(_Field):
    def __get__(self, view: Any, owner: Any = None) -> Any:
        return view._view_rows.integers[view._view_word + self.word] != 0

    def __set__(self, view: Any, value: Any) -> None:
        view._view_rows.integers[view._view_word + self.word] = bool(value)


class _Scalar(_Field):
    def __get__(self, view: Any, owner: Any = None) -> Any:
        return _array(view, self.offset, (), self.kind.detail)[()]

    def __set__(self, view: Any, value: Any) -> None:
        _array(view, self.offset, (), self.kind.detail)[()] = value


def _number(name: str, kind: Kind, words: list[int]) -> _Field:
    usual = {"float64": _Float, "int64": _Integer, "bool": _Boolean}
    return usual.get(kind.detail, _Scalar)(name, kind, words)


class _Action(_Field):
    def __get__(self, view: Any, owner: Any = None) -> Any:
        form, number = _array(view, self.offset, (2,), np.int64).tolist()
        if form in _DTYPES:
            return _array(view, self.offset + 2 * WORD, (number,), _DTYPES[form]).copy()
        return None if form == NO_ACTION else number

    def __set__(self, view: Any, value: Any) -> None:
        head = _array(view, self.offset, (2,), np.int64)
        if value is None or not np.ndim(value):
            head[:] = (NO_ACTION, 0) if value is None else (NUMBER, value)
            return
        items = np.asarray(value)
        dtype = items.dtype if items.dtype in ARRAY_FORMS else np.dtype(np.int64)
        _array(view, self.offset + 2 * WORD, view.action_space.shape, dtype)[...] = items
        head[:] = ARRAY_FORMS[dtype], view.action_space.shape[0]


class _Frame(_Field):
    keeps_object = True

    def __get__(self, view: Any, owner: Any = None) -> Any:
        return _shelf(view).frame_of(view._view_rows.integers[view._view_word + self.word])

    def __set__(self, view: Any, value: Any) -> None:
        view._view_rows.integers[view._view_word + self.word] = (
            _shelf(view).number_of(value) if value else 0
        )


class _Frames(_Field):
    keeps_object = True

    def __get__(self, view: Any, owner: Any = None) -> Any:
        return _FrameList(view, [self._item(at) for at in range(self.kind.detail)])

    def __set__(self, view: Any, value: Any) -> None:
        for at, frame in enumerate(value):
            self._item(at).__set__(view, frame)

    def _item(self, at: int) -> _Frame:
        return _Frame(self.name, self.kind, [self.offset + WORD * at])


class _FrameList(list[Any]):
    """Writes through to the row."""

    def __init__(self, view: Any, fields: list[_Frame]) -> None:
        super().__init__(field.__get__(view) for field in fields)
        self._view, self._fields = view, fields

    def __setitem__(self, at: Any, frame: Any) -> None:
        super().__setitem__(at, frame)
        self._fields[at].__set__(self._view, frame)


class _Generator(_Field):
    keeps_object = True

    def __set__(self, view: Any, value: np.random.Generator) -> None:
        address = _capsule_pointer(value.bit_generator.capsule, b"BitGenerator")
        view._view_rows.integers[view._view_word + self.word] = address
        vars(view)[self.name] = value


class _Borrowed(_Field):
    keeps_object = True

    def __set__(self, view: Any, value: np.ndarray) -> None:
        view._view_rows.integers[view._view_word + self.word] = value.ctypes.data - self.words[1]
        vars(view)[self.name] = value


class _Own(_Field):
    """One array of the row's own, or a tuple of them."""

    def __get__(self, view: Any, owner: Any = None) -> Any:
        if self.name not in vars(view):
            vars(view)[self.name] = self._read(view, self.kind, self.words)
        return vars(view)[self.name]

    def __set__(self, view: Any, value: Any) -> None:
        if value is not self.__get__(view):
            raise TypeError(f"Write into the array {self.name}, and do not replace it.")

    def begin(self, view: Any, value: Any) -> None:
        ours = self.__get__(view)
        for target, source in (
            zip(ours, value, strict=True) if type(value) is tuple else [(ours, value)]
        ):
            if target.flags.writeable and source.reshape(-1).view(np.uint8).any():
                target[...] = source

    def _read(self, view: Any, kind: Kind, words: list[int], template: Any = None) -> Any:
        template = getattr(view._view_node.template, self.name) if template is None else template
        if kind.name == "array":
            is_own = kind.detail.place == "row"
            return _array(view, words[1], template.shape, template.dtype) if is_own else template
        parts = []
        for part, original in zip(kind.detail, template, strict=True):
            parts.append(self._read(view, part, words, original))
            words = words[part.words :]
        return tuple(parts)


def _array_field(name: str, kind: Kind, words: list[int]) -> _Field:
    return (_Borrowed if kind.detail.place == "borrowed" else _Own)(name, kind, words)


def _array(view: Any, offset: int, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    return np.ndarray(shape, dtype, view._view_rows.flat, view._view_start + offset)


def _shelf(view: Any) -> Any:
    return view._view_rows.view(view._view_rows.shelf, view._view_row)


_FIELDS: dict[str, Any] = {
    "number": _number,
    "action": _Action,
    "frame": _Frame,
    "frames": _Frames,
    "generator": _Generator,
    "array": _array_field,
    "arrays": _Own,
}
