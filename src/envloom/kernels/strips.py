"""A Numba type of eight numbers side by side, and other steps of image kernels that take vectors.

The compiler may not reorder or fuse these operations, so every CPU gives the same bits.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from envloom.kernels.machine import INT, intrinsic

LANES = 8
SHUFFLED_BYTES = 16
_I8, _I32 = ir.IntType(8), ir.IntType(32)
_BYTES = ir.VectorType(_I8, 2 * SHUFFLED_BYTES)
_WHOLE = ir.VectorType(_I32, LANES)


class _Strip(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"strip_{dtype}")


@register_model(_Strip)
class _StripModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Strip) -> None:
        super().__init__(manager, kind, ir.VectorType(manager[kind.dtype].get_value_type(), LANES))  # type: ignore[no-untyped-call]


def _widened(context: Any, builder: Any, value: Any, given: Any, strip: _Strip) -> Any:
    if given == strip:
        return value
    scalar = context.cast(builder, value, given, strip.dtype)
    single = builder.insert_element(context.get_value_type(strip)(ir.Undefined), scalar, _I32(0))
    return builder.shuffle_vector(single, single, _WHOLE(None))


def _operator(function: Any, on_floats: str, on_integers: str) -> None:
    """A plain number on the right stands for itself in every lane."""
    type_callable(function)(lambda _: lambda a, b: a if isinstance(a, _Strip) else None)

    @lower_builtin(function, _Strip, types.Any)
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        strip, other = signature.args
        a, b = values[0], _widened(context, builder, values[1], other, strip)
        if function in (min, max):
            compare = (
                builder.fcmp_ordered if strip.dtype in types.real_domain else builder.icmp_signed
            )
            return builder.select(compare(on_floats, b, a), b, a)
        return getattr(builder, on_floats if strip.dtype in types.real_domain else on_integers)(
            a, b
        )


_operator(operator.add, "fadd", "add")
_operator(operator.sub, "fsub", "sub")
_operator(operator.mul, "fmul", "mul")
_operator(operator.rshift, "", "ashr")
_operator(min, "<", "<")
_operator(max, ">", ">")


@intrinsic
def multiply_add(context: Any, strip: Any, factors: Any, addends: Any) -> Any:
    """For float64, rounded once."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        kind = values[0].type
        function = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(kind, [kind] * 3), f"llvm.fma.v{LANES}f64"
        )
        widened = _widened(context, builder, values[1], factors, strip)
        return builder.call(function, [values[0], widened, values[2]])

    return strip(strip, factors, addends), emit


def _item(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [at])


def _vector(builder: Any, item: Any, lanes: int = LANES) -> Any:
    return builder.bitcast(item, ir.VectorType(item.type.pointee, lanes).as_pointer())


@intrinsic
def load_strip(context: Any, array: Any, at: Any) -> Any:
    """Eight items of a contiguous array, from the flat index `at` on."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_vector(builder, _item(context, builder, array, *values)), align=1)

    return _Strip(array.dtype)(array, types.int64), emit


@intrinsic
def store_strip(context: Any, array: Any, at: Any, strip: Any) -> Any:
    """Into an array of bytes, floats from 0 to 255 are rounded to the nearest even number."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        value = values[2]
        if array.dtype == types.uint8:
            if strip.dtype == types.float32:  # whose lowest bits are then the whole number
                large = _widened(context, builder, ir.FloatType()(2.0**23), strip.dtype, strip)
                value = builder.bitcast(builder.fadd(value, large), _WHOLE)
            value = builder.trunc(value, ir.VectorType(_I8, LANES))
        builder.store(value, _vector(builder, _item(context, builder, array, *values[:2])), align=1)
        return context.get_dummy_value()

    return types.none(array, types.int64, strip), emit


@intrinsic
def picked(
    context: Any, array: Any, low: Any, high: Any, offsets: Any, like: Any, near: Any
) -> Any:
    """The items at `low` + the first four offsets and `high` + the others, in the dtype of `like`.

    `near` promises that offsets are below SHUFFLED_BYTES, and that so many bytes may be read.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        halves = [_item(context, builder, array, values[0], at) for at in values[1:3]]
        result = context.get_value_type(signature.return_type)
        if array.dtype != types.uint8:
            return _gathered(builder, halves, values[3])
        slot = cgutils.alloca_once(builder, _WHOLE)
        has_shuffle = "+avx2" in context.codegen().magic_tuple()[2].split(",")
        with builder.if_else(values[5] if has_shuffle else cgutils.false_bit) as (shuffle, gather):
            with shuffle:
                if has_shuffle:
                    builder.store(_shuffled(builder, halves, values[3]), slot)
            with gather:
                builder.store(builder.zext(_gathered(builder, halves, values[3]), _WHOLE), slot)
        whole = builder.load(slot)
        return whole if result == _WHOLE else builder.sitofp(whole, result)

    word = types.int64
    return _Strip(like.dtype)(array, word, word, offsets, like, types.boolean), emit


def _gathered(builder: Any, halves: list[Any], offsets: Any) -> Any:
    strip = ir.VectorType(halves[0].type.pointee, LANES)(ir.Undefined)
    for lane in range(LANES):
        offset = builder.zext(builder.extract_element(offsets, _I32(lane)), INT)
        item = builder.load(builder.gep(halves[2 * lane // LANES], [offset]))
        strip = builder.insert_element(strip, item, _I32(lane))
    return strip


def _shuffled(builder: Any, halves: list[Any], offsets: Any) -> Any:
    low, high = (builder.load(_vector(builder, half, SHUFFLED_BYTES), align=1) for half in halves)
    both = builder.shuffle_vector(low, high, ir.VectorType(_I32, 32)(list(range(32))))
    zeroing = builder.or_(offsets, _WHOLE([-0x7F7F8000] * LANES))  # the upper three bytes
    declared = ir.FunctionType(_BYTES, [_BYTES] * 2)
    shuffle = cgutils.get_or_insert_function(builder.module, declared, "llvm.x86.avx2.pshuf.b")
    return builder.bitcast(builder.call(shuffle, [both, builder.bitcast(zeroing, _BYTES)]), _WHOLE)


@intrinsic
def _differing_four(context: Any, words: Any, others: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        items = (_item(context, builder, signature.args[i], values[i], values[2]) for i in (0, 1))
        differ = builder.icmp_signed(
            "!=", *(builder.load(_vector(builder, i, 4), align=1) for i in items)
        )
        return builder.zext(builder.bitcast(differ, ir.IntType(4)), INT)

    return types.int64(words, others, types.int64), emit


def differing_words(words: Any, others: Any) -> Any:
    """A bit for each place at which two arrays differ, whose length is a multiple of four."""
    bits = 0
    for at in range(0, len(words), 4):
        bits |= _differing_four(words, others, at) << at
    return bits


@intrinsic
def lowest_bit(context: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.true_bit)

    return types.int64(types.int64), emit
