"""NumPy's own inner loops for compiled code, and so its last bit on every CPU.

NumPy has its own `exp` where there is AVX-512, and leaves products to its BLAS, which may fuse or
reorder them. Numba's versions do neither. A vector here is a tuple or a contiguous array of floats.
"""

import ctypes
import functools
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from envloom.kernels.machine import INT, intrinsic, pointer

_REAL, _SIZE = ir.DoubleType(), 8
_APART = 16
"""NumPy takes another loop where the output is within a register's width of the input."""


class _Ufunc(ctypes.Structure):
    """The start of `PyUFuncObject`, from NumPy's C interface."""

    _fields_ = (
        ("header", ctypes.c_byte * object.__basicsize__),
        ("counts", ctypes.c_int * 4),
        ("functions", ctypes.POINTER(ctypes.c_void_p)),
        ("data", ctypes.POINTER(ctypes.c_void_p)),
    )


@functools.cache
def _loop_of(ufunc: np.ufunc) -> Any:
    """Its function and datum for doubles. Code from the cache finds them by their symbol."""
    fields, at = _Ufunc.from_address(id(ufunc)), ufunc.types.index("d" * ufunc.nin + "->d")
    loop = (ctypes.c_void_p * 2)(fields.functions[at], fields.data[at])
    binding.add_symbol(f"envloom_numpy_{ufunc.__name__}", ctypes.addressof(loop))
    return loop


def _run(builder: Any, ufunc: np.ufunc, operands: Any, lengths: Any, strides: Any) -> None:
    name = f"envloom_numpy_{ufunc.__name__}"
    loop = builder.module.globals.get(name) or ir.GlobalVariable(
        builder.module, ir.ArrayType(INT, 2), name
    )
    function, datum = cgutils.unpack_tuple(builder, builder.load(loop), 2)
    addresses = [builder.ptrtoint(operand, INT) for operand in operands]
    lists = [
        cgutils.pack_array(builder, [INT(word) if type(word) is int else word for word in words])
        for words in (addresses, lengths, strides)
    ]
    arguments = [*(cgutils.alloca_once_value(builder, words) for words in lists), datum]
    declared = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    builder.call(pointer(builder, function, declared), arguments)


def _elementwise(ufunc: np.ufunc) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        given = cgutils.alloca_once(builder, _REAL, _APART + 1)
        result = builder.gep(given, [INT(_APART)])
        builder.store(values[0], given)
        _run(builder, ufunc, (given, result), (1,), (_SIZE, _SIZE))
        return builder.load(result)

    def of_number(context: Any, x: Any) -> Any:
        return types.float64(types.float64), emit

    _loop_of(ufunc)
    return intrinsic(of_number)


arcsinh, cos, exp, log1p, sin, tanh = map(
    _elementwise, (np.arcsinh, np.cos, np.exp, np.log1p, np.sin, np.tanh)
)
_loop_of(np.arctan2)
_loop_of(np.matmul)


@intrinsic
def arctan2(context: Any, y: Any, x: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        room = cgutils.alloca_once(builder, _REAL, 2 * _APART + 1)
        operands = [builder.gep(room, [INT(at * _APART)]) for at in range(3)]
        for value, operand in zip(values, operands, strict=False):
            builder.store(value, operand)
        _run(builder, np.arctan2, operands, (1,), (_SIZE,) * 3)
        return builder.load(operands[2])

    return types.float64(types.float64, types.float64), emit


def _is_vector(kind: Any) -> bool:
    is_flat = isinstance(kind, types.UniTuple) or (kind.ndim, kind.layout) == (1, "C")
    return is_flat and kind.dtype == types.float64


def _vectors(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """The address and the length of each."""
    for kind, value in zip(signature.args, values, strict=True):
        if isinstance(kind, types.UniTuple):
            yield cgutils.alloca_once_value(builder, value), len(kind)
        else:
            array = context.make_array(kind)(context, builder, value)
            yield array.data, array.nitems


@intrinsic
def dot(context: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (first, length), (second, _) = _vectors(context, builder, signature, values)
        result, strides = cgutils.alloca_once(builder, _REAL), (0, 0, 0, 0, _SIZE, _SIZE, 0, 0, 0)
        _run(builder, np.matmul, (first, second, result), (1, 1, length, 1), strides)
        return builder.load(result)

    return (types.float64(left, right), emit) if _is_vector(left) and _is_vector(right) else None


@intrinsic
def times_matrix(context: Any, rows: Any, matrix: Any) -> Any:
    """A tuple of one or more rows of three, times the nine entries of a matrix."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (first, length), (second, _) = _vectors(context, builder, signature, values)
        result = cgutils.alloca_once(builder, values[0].type)
        strides = (0, 0, 0, *(3 * _SIZE, _SIZE) * 3)
        _run(builder, np.matmul, (first, second, result), (1, length // 3, 3, 3), strides)
        return builder.load(result)

    fits = isinstance(rows, types.UniTuple) and _is_vector(rows) and _is_vector(matrix)
    return (rows(rows, matrix), emit) if fits else None


@intrinsic
def times_vector(context: Any, matrix: Any, vector: Any) -> Any:
    """The entries of a matrix of three rows, times a vector. Gives a tuple."""
    triple = types.UniTuple(types.float64, 3)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (first, _), (second, length) = _vectors(context, builder, signature, values)
        result = cgutils.alloca_once(builder, context.get_value_type(triple))
        strides = (0, 0, 0, builder.mul(length, INT(_SIZE)), _SIZE, _SIZE, 0, _SIZE, 0)
        _run(builder, np.matmul, (first, second, result), (1, 3, length, 1), strides)
        return builder.load(result)

    return (triple(matrix, vector), emit) if _is_vector(matrix) and _is_vector(vector) else None
