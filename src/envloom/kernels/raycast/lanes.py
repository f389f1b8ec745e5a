"""Numba types that hold sixteen values, with operators that compile to vector instructions.

`Lanes` is sixteen floats, integers or truth values, and `Triple` is sixteen 3-vectors. A plain
number beside either stands for itself in every lane. Only operations that IEEE 754 defines exactly
are used, and the compiler may not reorder or fuse them, so every CPU gives the same bits.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    lower_builtin,
    make_attribute_wrapper,
    models,
    register_model,
    type_callable,
)

WIDTH = 16
Lanes: TypeAlias = Any
Triple: TypeAlias = Any
_F = TypeVar("_F", bound=Callable[..., Any])

# Reference counts would cost more than the work. Nothing here allocates, so they can be left out.
OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INNER: dict[str, Any] = {**OPTIONS, "no_cpython_wrapper": True}


def routine(function: _F) -> _F:
    """Compiles a function that only other compiled functions call."""
    return cast("_F", njit(**_INNER)(function))


def inlined(function: _F) -> _F:
    return cast("_F", njit(forceinline=True, **_INNER)(function))


def merged(function: _F) -> _F:
    """Numba compiles all that a function calls once more for it. This saves such a level."""
    return cast("_F", njit(inline="always", **_INNER)(function))


@inlined
def varying(constant: int) -> int:
    """Numba would compile a routine again for each constant that it is given."""
    return constant + 0


class _LanesType(types.Type):
    pass


class _TripleType(types.Type):
    pass


_FLOATS, _INTS, _MASK = _LanesType("floats"), _LanesType("ints"), _LanesType("mask")
_TRIPLE = _TripleType("triple")
_I32 = ir.IntType(32)
_VECTORS = {
    _FLOATS: ir.VectorType(ir.FloatType(), WIDTH),
    _INTS: ir.VectorType(_I32, WIDTH),
    _MASK: ir.VectorType(ir.IntType(1), WIDTH),
}
_SCALARS = {_FLOATS: types.float32, _INTS: types.int32, _MASK: types.boolean}

register_model(_LanesType)(lambda manager, t: models.PrimitiveModel(manager, t, _VECTORS[t]))
register_model(_TripleType)(
    lambda manager, t: models.StructModel(manager, t, [(axis, _FLOATS) for axis in "xyz"])
)
for _axis in "xyz":
    make_attribute_wrapper(_TripleType, _axis, _axis)


def _widest(*kinds: Any) -> Any:
    return next((kind for kind in (_TRIPLE, _FLOATS, _INTS, _MASK) if kind in kinds), None)


def _widen(context: Any, builder: Any, value: Any, kind: Any, to: Any) -> Any:
    if kind == to:
        return value
    if kind == _INTS:
        return builder.sitofp(value, _VECTORS[to])
    scalar = context.cast(builder, value, kind, _SCALARS[to])
    single = builder.insert_element(_VECTORS[to](ir.Undefined), scalar, _I32(0))
    return builder.shuffle_vector(single, single, _VECTORS[_INTS](None))


def _apply(emit: Any, context: Any, builder: Any, kinds: Any, values: Any, wide: Any) -> Any:
    """Emits one operation on operands widened to `wide`, once for each axis of a triple."""
    each = _FLOATS if wide == _TRIPLE else wide
    results = [
        emit(
            builder,
            *(
                builder.extract_value(value, axis)
                if kind == _TRIPLE
                else _widen(context, builder, value, kind, each)
                for value, kind in zip(values, kinds, strict=True)
            ),
        )
        for axis in range(3 if wide == _TRIPLE else 1)
    ]
    return cgutils.make_anonymous_struct(builder, results) if wide == _TRIPLE else results[0]


def _is_float(value: Any) -> bool:
    return bool(value.type == _VECTORS[_FLOATS])


def _binary(function: Any, emit: Any, result: Any = None) -> None:
    @type_callable(function)
    def typer(_: Any) -> Any:
        return lambda a, b: _widest(a, b) and (result or _widest(a, b))

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _apply(emit, context, builder, signature.args, values, _widest(*signature.args))

    for ours in (_LanesType, _TripleType):
        for other in (_LanesType, _TripleType):
            lower_builtin(function, ours, other)(lower)
        for plain in (types.Number, types.Boolean):
            lower_builtin(function, ours, plain)(lower)
            lower_builtin(function, plain, ours)(lower)


def _instruction(on_floats: str, on_ints: str, builder: Any, a: Any, b: Any) -> Any:
    return getattr(builder, on_floats if _is_float(a) else on_ints)(a, b)


def _compare(sign: str, builder: Any, a: Any, b: Any) -> Any:
    return (builder.fcmp_ordered if _is_float(a) else builder.icmp_signed)(sign, a, b)


def _pick(sign: str, builder: Any, a: Any, b: Any) -> Any:
    return builder.select(_compare(sign, builder, a, b), a, b)


for _name, _on_floats, _on_ints in (
    ("add", "fadd", "add"),
    ("sub", "fsub", "sub"),
    ("mul", "fmul", "mul"),
    ("truediv", "fdiv", ""),
    ("and", "", "and_"),
    ("or", "", "or_"),
    ("lshift", "", "shl"),
    ("rshift", "", "ashr"),
):
    for _form in (f"__{_name}__", f"__i{_name}__"):
        _binary(getattr(operator, _form), functools.partial(_instruction, _on_floats, _on_ints))
for _name, _sign in (("lt", "<"), ("le", "<="), ("gt", ">"), ("ge", ">="), ("eq", "==")):
    _binary(getattr(operator, _name), functools.partial(_compare, _sign), _MASK)


def _lanewise(emit: Any, result: Any = None) -> Any:
    """A function of one argument."""

    def typer(_: Any, a: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return _apply(emit, context, builder, signature.args, values, a)

        return (result or a)(a), lower

    return intrinsic(typer)


def _pairwise(emit: Any) -> Any:
    def typer(_: Any, a: Any, b: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return _apply(emit, context, builder, signature.args, values, signature.return_type)

        return _widest(a, b)(a, b), lower

    return intrinsic(typer)


def _call(name: str, builder: Any, *values: Any) -> Any:
    kind = ir.FunctionType(values[0].type, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32")
    return builder.call(function, values)


def _least(builder: Any, a: Any) -> Any:
    kind, name = ir.FunctionType(_I32, [a.type]), f"llvm.vector.reduce.smin.v{WIDTH}i32"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [a])


def _truncate(builder: Any, a: Any) -> Any:
    # LLVM leaves the result open for NaN and for large values, which a diverged simulation has.
    a = _pick(">", builder, a, a.type([-(2.0**30)] * WIDTH))
    return builder.fptosi(_pick("<", builder, a, a.type([2.0**30] * WIDTH)), _VECTORS[_INTS])


def _bits(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(WIDTH)), ir.IntType(64))


# Both give their second argument where the first is NaN.
minimum = _pairwise(functools.partial(_pick, "<"))
maximum = _pairwise(functools.partial(_pick, ">"))
sqrt = _lanewise(functools.partial(_call, "sqrt"))
floor = _lanewise(functools.partial(_call, "floor"))
nearest = _lanewise(functools.partial(_call, "rint"))
absolute = _lanewise(functools.partial(_call, "fabs"))
negate = _lanewise(lambda builder, mask: builder.not_(mask))
truncate = _lanewise(_truncate, _INTS)
float_bits = _lanewise(lambda builder, a: builder.bitcast(a, _VECTORS[_INTS]), _INTS)
from_bits = _lanewise(lambda builder, a: builder.bitcast(a, _VECTORS[_FLOATS]), _FLOATS)
# An integer with one bit for each true lane: nonzero if any is.
bits = _lanewise(_bits, types.int64)
least = _lanewise(_least, types.int32)


def _primitive(typer: Any) -> Any:
    return intrinsic(typer)


@_primitive
def floats(_: Any, a: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _widen(context, builder, values[0], signature.args[0], _FLOATS)

    return _FLOATS(a), lower


@_primitive
def fused(_: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, rounded once."""
    wide = _widest(a, b, c, _FLOATS)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        emit = functools.partial(_call, "fma")
        return _apply(emit, context, builder, signature.args, values, wide)

    return wide(a, b, c), lower


def _permute(features: str, indices: Any, builder: Any, source: Any) -> Any:
    """LLVM has no portable form of this, and rarely finds the instruction by itself."""

    def native(name: str, a: Any, at: Any) -> Any:
        kind = ir.FunctionType(a.type, [a.type, at.type])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [a, at])

    def part(a: Any, b: Any, lanes: range) -> Any:
        return builder.shuffle_vector(a, b, ir.VectorType(_I32, len(lanes))(list(lanes)))

    if "+avx512f" in features:
        return native("llvm.x86.avx512.permvar.sf.512", source, indices)
    if "+avx2" in features:
        halves, picked = (range(8), range(8, 16)), []
        for table in (part(source, source, half) for half in halves):
            picks = (part(indices, indices, half) for half in halves)
            low, high = (native("llvm.x86.avx2.permps", table, at) for at in picks)
            picked.append(part(low, high, range(WIDTH)))
        upper = builder.and_(indices, indices.type([8] * WIDTH))
        return builder.select(builder.icmp_signed("==", upper, upper.type(None)), *picked)
    result = source
    for index in map(_I32, range(WIDTH)):
        at = builder.and_(builder.extract_element(indices, index), _I32(WIDTH - 1))
        result = builder.insert_element(result, builder.extract_element(source, at), index)
    return result


@_primitive
def permute(_: Any, a: Any, indices: Any) -> Any:
    """For each lane, the float lane of `a` that its index names, modulo sixteen."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        emit = functools.partial(_permute, context.codegen().magic_tuple()[2], values[1])
        return _apply(emit, context, builder, [a], values[:1], a)

    return a(a, indices), lower


@_primitive
def lowest_bit(_: Any, a: Any) -> Any:
    """The place of a nonzero integer's lowest set bit."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.cttz(
        values[0], cgutils.true_bit
    )


@_primitive
def numbered(_: Any) -> Any:
    """Each lane's own number."""
    return _INTS(), lambda *_: _VECTORS[_INTS](list(range(WIDTH)))


@_primitive
def triple(_: Any, x: Any, y: Any, z: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        axes = [_widen(context, builder, value, kind, _FLOATS) for value, kind in pairs]
        return cgutils.make_anonymous_struct(builder, axes)

    return _TRIPLE(x, y, z), lower


@_primitive
def where(_: Any, mask: Any, a: Any, b: Any) -> Any:
    wide = _widest(a, b) or (_INTS if isinstance(a, types.Integer) else _FLOATS)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def emit(builder: Any, a: Any, b: Any) -> Any:
            return builder.select(values[0], a, b)

        return _apply(emit, context, builder, signature.args[1:], values[1:], wide)

    return wide(mask, a, b), lower


@_primitive
def lane(_: Any, a: Any, index: Any) -> Any:
    return _SCALARS[a](a, types.int32), lambda _, builder, __, values: builder.extract_element(
        *values
    )


def _kind_of(array: Any) -> Any:
    return {types.float32: _FLOATS, types.int32: _INTS}[array.dtype]


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), _VECTORS[_kind_of(kind)].as_pointer())


@_primitive
def load(_: Any, array: Any, start: Any) -> Any:
    """Sixteen neighbours, counted through a contiguous array of any shape."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=4)

    return _kind_of(array)(array, types.intp), lower


@_primitive
def store(_: Any, array: Any, start: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wide = _widen(context, builder, values[2], signature.args[2], _kind_of(array))
        builder.store(wide, _address(context, builder, array, *values[:2]), align=4)
        return context.get_dummy_value()

    return types.none(array, types.intp, value), lower


def _collect(context: Any, builder: Any, array: Any, values: Any, run: int) -> Any:
    """Reads `run` elements at each index, as one integer. An index outside reads the last ones."""
    source = context.make_array(array)(context, builder, values[0])
    size = builder.sub(source.nitems, source.nitems.type(run))
    last = _widen(context, builder, size, types.intp, _INTS)
    safe = builder.select(builder.icmp_unsigned("<", values[1], last), values[1], last)
    # Through memory, because a CPU reads an index faster than it takes one out of a register.
    indices = cgutils.alloca_once_value(builder, safe)
    indices = builder.bitcast(indices, _I32.as_pointer())
    word = ir.IntType(32 * run)
    result = ir.VectorType(word, WIDTH)(ir.Undefined)
    for index in map(_I32, range(WIDTH)):
        offset = builder.load_atomic(builder.gep(indices, [index]), "monotonic", 4)
        element = builder.gep(source.data, [builder.zext(offset, ir.IntType(64))])
        element = builder.load(builder.bitcast(element, word.as_pointer()), align=4)
        result = builder.insert_element(result, element, index)
    return result


@_primitive
def gather(_: Any, array: Any, indices: Any) -> Any:
    """`array[indices]`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = _collect(context, builder, array, values, 1)
        return builder.bitcast(words, _VECTORS[_kind_of(array)])

    return _kind_of(array)(array, indices), lower


@_primitive
def gather_pairs(_: Any, array: Any, indices: Any) -> Any:
    """`array[indices]` and `array[indices + 1]`, for the price of one."""
    pair = types.UniTuple(_kind_of(array), 2)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = _collect(context, builder, array, values, 2)
        words = builder.bitcast(words, ir.VectorType(_VECTORS[pair.dtype].element, 2 * WIDTH))
        picks = (_VECTORS[_INTS](list(range(first, 2 * WIDTH, 2))) for first in (0, 1))
        halves = [builder.shuffle_vector(words, words, pick) for pick in picks]
        return context.make_tuple(builder, pair, halves)

    return pair(array, indices), lower
