"""Teaches Numba the objects of a `Layout`: each is the address of its table and that of a row."""

import operator
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.ctypes_utils import from_ctypes
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    lower_builtin,
    lower_cast,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
)

from envloom.compiled.layout import ARRAY_FORMS, NO_ACTION, NUMBER, WORD, Kind, Shape
from envloom.kernels.machine import INT, intrinsic, load, pointer, store

GENERATOR = types.NumPyRandomGeneratorType("NumPyRandomGeneratorType")
_BITS = types.NumPyRandomBitGeneratorType("NumPyRandomBitGeneratorType")
_BITGEN = ("state_address", "fnptr_next_uint64", "fnptr_next_uint32", "fnptr_next_double")
"""The first members of NumPy's `bitgen_t`."""
_ITEM_BYTES = 0b1100
_NOT_IN_PLACE = "Write into an array attribute, as in self.cells[:] = ..., and do not replace it."


class Handle(types.Type):
    """An object of a chain."""


class LinkType(Handle):
    """One whose class is not known, so that only its entries can be called."""


class ObjectType(Handle):
    shape: Shape
    fields: dict[str, tuple[Kind, int, Any]]
    """The kind, slot and type of each."""


class ActionType(types.Type):
    """Its form, a number or an array's length, and that array's address."""


LINK, ACTION = LinkType("link"), ActionType("action")


def of_words(count: int) -> Any:
    words = ir.LiteralStructType([INT] * count)
    return lambda manager, kind: models.PrimitiveModel(manager, kind, words)


register_model(LinkType)(of_words(2))
register_model(ActionType)(of_words(3))


def type_of(kind: Kind) -> Any:
    """For any kind but an object or a constant."""
    match kind.name:
        case "number":
            return numba.from_dtype(np.dtype(kind.detail))
        case "array":
            dtype, ndim, place = kind.detail
            return types.Array(numba.from_dtype(np.dtype(dtype)), ndim, "C", place == "shared")
        case "arrays":
            return types.Tuple([type_of(part) for part in kind.detail])
        case "frames":
            return types.int64[::1]
        case "function":
            result, *arguments = map(from_ctypes, kind.detail)
            return types.ExternalFunctionPointer(result(*arguments), get_pointer=id)
    return {"link": LINK, "action": ACTION, "generator": GENERATOR}.get(kind.name, types.int64)


@infer_getattr
class _Fields(AttributeTemplate):
    key = ObjectType

    def generic_resolve(self, owner: ObjectType, name: str) -> Any:  # type: ignore[override]
        return owner.fields[name][2] if name in owner.fields else None


class _Place:
    """Emits the reads of one object's table."""

    def __init__(self, context: Any, builder: Any, handle: Any) -> None:
        self.context, self.builder = context, builder
        self.table, self.row = cgutils.unpack_tuple(builder, handle, 2)

    def word(self, slot: int) -> Any:
        value = load(self.builder, self.builder.add(self.table, INT(WORD * slot)))
        value.set_metadata("invariant.load", self.builder.module.add_metadata([]))
        return value

    def cell(self, slot: int) -> Any:
        return self.builder.add(self.row, self.word(slot))

    def typed_cell(self, slot: int, kind: Any) -> Any:
        return pointer(self.builder, self.cell(slot), self.context.get_data_type(kind))

    def read(self, kind: Kind, slot: int, result: Any) -> Any:
        context, builder = self.context, self.builder
        match kind.name:
            case "number" | "frame":
                return context.unpack_value(builder, result, self.typed_cell(slot, result))
            case "link" | "object":
                return cgutils.make_anonymous_struct(builder, [self.word(slot), self.row])
            case "function":
                return builder.inttoptr(self.word(slot), context.get_value_type(result))
            case "frames":
                return array_at(context, builder, result, self.cell(slot), [INT(kind.detail)])
            case "array":
                shape = [self.word(slot + 2 + axis) for axis in range(result.ndim)]
                return array_at(context, builder, result, self.address(kind, slot), shape)
            case "arrays":
                parts = []
                for part, part_type in zip(kind.detail, result, strict=True):
                    parts.append(self.read(part, slot, part_type))
                    slot += part.words
                return context.make_tuple(builder, result, parts)
            case "action":
                form, number, items = self._words_from(self.cell(slot), 3)
                words = [load(builder, form), load(builder, number), items]
                return cgutils.make_anonymous_struct(builder, words)
        return self._generator(load(builder, self.cell(slot)))

    def write(self, kind: Kind, slot: int, given: Any, value: Any) -> None:
        context, builder = self.context, self.builder
        if kind.name in ("number", "frame"):
            context.pack_value(builder, given, value, self.typed_cell(slot, given))
        elif kind.name == "action":
            form, number, items = cgutils.unpack_tuple(builder, value, 3)
            cells = self._words_from(self.cell(slot), 3)
            store(builder, cells[0], form)
            store(builder, cells[1], number)
            size = builder.mul(number, builder.and_(form, INT(_ITEM_BYTES)))
            with builder.if_then(cgutils.is_not_null(builder, size)):
                target, source = (pointer(builder, at, ir.IntType(8)) for at in (cells[2], items))
                cgutils.raw_memmove(builder, target, source, size, 1)
        elif kind.name == "array":  # as `self.cells += 1` does
            data = builder.ptrtoint(context.make_array(given)(context, builder, value).data, INT)
            with cgutils.if_unlikely(
                builder, builder.icmp_signed("!=", data, self.address(kind, slot))
            ):
                context.call_conv.return_user_exc(builder, TypeError, (_NOT_IN_PLACE,))
        else:
            raise numba.TypingError(f"Compiled code cannot replace an attribute's {kind.name}.")

    def address(self, kind: Kind, slot: int) -> Any:
        place = kind.detail.place
        if place == "shared":
            return self.word(slot + 1)
        base = self.row if place == "row" else load(self.builder, self.cell(slot))
        return self.builder.add(base, self.word(slot + 1))

    def _words_from(self, address: Any, count: int) -> list[Any]:
        return [self.builder.add(address, INT(WORD * at)) for at in range(count)]

    def _generator(self, address: Any) -> Any:
        bits = cgutils.create_struct_proxy(_BITS)(self.context, self.builder)
        for name, word in zip(_BITGEN, self._words_from(address, len(_BITGEN)), strict=True):
            setattr(bits, name, load(self.builder, word))
        bits.state, bits.bit_generator = bits.state_address, address
        generator = cgutils.create_struct_proxy(GENERATOR)(self.context, self.builder)
        generator.bit_generator = bits._getvalue()
        return generator._getvalue()


def array_at(context: Any, builder: Any, kind: Any, address: Any, shape: list[Any]) -> Any:
    item = context.get_data_type(kind.dtype)
    size = stride = INT(context.get_abi_sizeof(item))
    strides: list[Any] = []
    for length in reversed(shape):
        strides.insert(0, stride)
        stride = builder.mul(stride, length)
    array = context.make_array(kind)(context, builder)
    data = pointer(builder, address, item)
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None
    )
    return array._getvalue()


@lower_getattr_generic(ObjectType)
def _get(context: Any, builder: Any, owner: ObjectType, handle: Any, name: str) -> Any:
    return _Place(context, builder, handle).read(*owner.fields[name])


@lower_setattr_generic(ObjectType)
def _set(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    _Place(context, builder, values[0]).write(*signature.args[0].fields[name], values[1])  # type: ignore[call-arg]


@lower_cast(types.Integer, ActionType)
def _from_number(context: Any, builder: Any, given: Any, _: Any, value: Any) -> Any:
    number = context.cast(builder, value, given, types.int64)
    return cgutils.make_anonymous_struct(builder, [INT(NUMBER), number, INT(0)])


@lower_cast(types.Array, ActionType)
def _from_array(context: Any, builder: Any, given: Any, _: Any, value: Any) -> Any:
    array = context.make_array(given)(context, builder, value)
    form = INT(ARRAY_FORMS[numba.np.numpy_support.as_dtype(given.dtype)])
    words = [form, array.nitems, builder.ptrtoint(array.data, INT)]
    return cgutils.make_anonymous_struct(builder, words)


@lower_builtin(operator.is_, ActionType, types.NoneType)
def _is_none(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.icmp_signed("==", builder.extract_value(values[0], 0), INT(NO_ACTION))


def _join(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return cgutils.make_anonymous_struct(builder, values)


def handle_maker(kind: Handle) -> Any:
    @intrinsic
    def handle(context: Any, table: Any, row: Any) -> Any:
        return kind(types.int64, types.int64), _join

    return handle


@intrinsic
def action_of(context: Any, form: Any, number: Any, items: Any) -> Any:
    return ACTION(types.int64, types.int64, types.int64), _join


@intrinsic
def words_of(context: Any, value: Any) -> Any:
    """Of a handle, its table and its row. Of a number or an array, those of that action."""
    count, kind = (2, value) if isinstance(value, Handle) else (3, ACTION)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = context.cast(builder, values[0], value, kind)
        return cgutils.pack_array(builder, cgutils.unpack_tuple(builder, words, count))

    return types.UniTuple(types.int64, count)(value), emit


def vector_maker(dtype: Any) -> Any:
    @intrinsic
    def vector(context: Any, address: Any, length: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return array_at(context, builder, dtype[::1], values[0], [values[1]])

        return dtype[::1](types.int64, types.int64), emit

    return vector


bytes_at, words_at = vector_maker(types.uint8), vector_maker(types.int64)
singles_at, doubles_at = vector_maker(types.float32), vector_maker(types.float64)
