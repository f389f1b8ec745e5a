"""What compiled code needs of the machine and Numba does not offer: raw calls, atomics, a clock."""

import platform
import sys
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import callconv, cgutils

INT = ir.IntType(64)
TRANSITION = types.Tuple([types.float64, types.boolean, types.boolean])
_BYTE, _C_INT = ir.IntType(8), ir.IntType(32)
_WORD = types.int64
# Its own annotations count the context among the arguments of a call.
intrinsic: Callable[[Any], Any] = extending.intrinsic


def pointer(builder: Any, address: Any, item: Any = INT) -> Any:
    return builder.inttoptr(address, item.as_pointer())


def load(builder: Any, address: Any) -> Any:
    return builder.load(pointer(builder, address))


def store(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, pointer(builder, address))


def _external(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    declared = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, declared, name), arguments)


def _emitted(signature: Any, emit: Callable[..., Any]) -> Any:
    return signature, lambda context, builder, _, values: emit(builder, *values)


def _call(context: Any, builder: Any, result: Any, function: Any, values: Any) -> Any:
    """In Numba's own convention, which carries exceptions."""
    kinds = [_WORD] * len(values)
    callee = pointer(builder, function, context.call_conv.get_function_type(result, kinds))
    return context.call_conv.call_function(builder, callee, result, kinds, values)


def _calling(result: Any, count: int) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        status, value = _call(context, builder, result, values[0], values[1:])
        with cgutils.if_unlikely(builder, status.is_error):
            context.call_conv.return_status_propagate(builder, status)
        return value

    return result(*[_WORD] * count), emit


@intrinsic
def call(context: Any, function: Any, table: Any, row: Any, argument: Any) -> Any:
    return _calling(_WORD, 4)


@intrinsic
def call_step(
    context: Any, function: Any, table: Any, row: Any, form: Any, number: Any, items: Any
) -> Any:
    return _calling(TRANSITION, 6)


@intrinsic
def attempt(context: Any, function: Any, table: Any, row: Any, argument: Any) -> Any:
    """Like `call`, but it gives 0, or an exception for `throw`."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        status, _ = _call(context, builder, _WORD, values[0], values[1:])
        return builder.select(status.is_error, builder.ptrtoint(status.excinfoptr, INT), INT(0))

    return _WORD(*[_WORD] * 4), emit


def _return_exception(context: Any, builder: Any, exception: Any) -> None:
    slot = context.call_conv._get_excinfo_argument(builder.function)
    builder.store(builder.inttoptr(exception, slot.type.pointee), slot)
    builder.ret(callconv.RETCODE_USEREXC)


@intrinsic
def abandon(context: Any) -> Any:
    """Leave every function up to `attempt`, which gives 0."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        with builder.if_then(cgutils.true_bit):
            _return_exception(context, builder, INT(0))
        return context.get_dummy_value()

    return types.none(), emit


@intrinsic
def throw(context: Any, exception: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        with builder.if_then(cgutils.true_bit):
            _return_exception(context, builder, values[0])
        return context.get_dummy_value()

    return types.none(_WORD), emit


@intrinsic
def call_c(context: Any, function: Any, argument: Any) -> Any:
    """A C function from one 64-bit integer to another."""

    def emit(builder: Any, function: Any, argument: Any) -> Any:
        return builder.call(pointer(builder, function, ir.FunctionType(INT, [INT])), [argument])

    return _emitted(_WORD(_WORD, _WORD), emit)


@intrinsic
def copy_bytes(context: Any, target: Any, source: Any, size: Any) -> Any:
    def emit(builder: Any, target: Any, source: Any, size: Any) -> Any:
        target, source = (pointer(builder, address, _BYTE) for address in (target, source))
        cgutils.raw_memcpy(builder, target, source, size, 1)
        return size

    return _emitted(_WORD(_WORD, _WORD, _WORD), emit)


@intrinsic
def peek(context: Any, address: Any) -> Any:
    return _emitted(_WORD(_WORD), load)


@intrinsic
def atomic_load(context: Any, address: Any) -> Any:
    return _emitted(_WORD(_WORD), lambda b, at: b.load_atomic(pointer(b, at), "seq_cst", 8))


def _atomic(operation: str) -> Any:
    def emit(builder: Any, address: Any, value: Any) -> Any:
        return builder.atomic_rmw(operation, pointer(builder, address), value, "seq_cst")

    return _emitted(_WORD(_WORD, _WORD), emit)


@intrinsic
def atomic_add(context: Any, address: Any, value: Any) -> Any:
    """Gives what was there before, as `atomic_swap` does."""
    return _atomic("add")


@intrinsic
def atomic_swap(context: Any, address: Any, value: Any) -> Any:
    return _atomic("xchg")


@intrinsic
def relax(context: Any) -> Any:
    """Some tens of nanoseconds in which the core's other thread has it to itself."""

    def emit(builder: Any) -> Any:
        if platform.machine().lower() in ("x86_64", "amd64"):
            _external(builder, "llvm.x86.sse2.pause", ir.VoidType())
        elif platform.machine().lower() in ("aarch64", "arm64"):
            _external(builder, "llvm.aarch64.isb", ir.VoidType(), _C_INT(15))
        return INT(0)

    return _emitted(_WORD(), emit)


@intrinsic
def acquire(context: Any, lock: Any, microseconds: Any) -> Any:
    """Python's own locks work on every system, and without the GIL. -1 waits for ever."""

    def emit(builder: Any, lock: Any, microseconds: Any) -> Any:
        _external(builder, "PyThread_acquire_lock_timed", _C_INT, lock, microseconds, _C_INT(0))
        return lock

    return _emitted(_WORD(_WORD, _WORD), emit)


@intrinsic
def release(context: Any, lock: Any) -> Any:
    def emit(builder: Any, lock: Any) -> Any:
        _external(builder, "PyThread_release_lock", ir.VoidType(), lock)
        return lock

    return _emitted(_WORD(_WORD), emit)


@intrinsic
def perf_counter(context: Any) -> Any:
    def emit(builder: Any) -> Any:
        if sys.version_info < (3, 13):
            ticks = _external(builder, "_PyTime_GetPerfCounter", INT)
        else:
            slot = cgutils.alloca_once(builder, INT)
            _external(builder, "PyTime_PerfCounterRaw", _C_INT, slot)
            ticks = builder.load(slot)
        return builder.fdiv(builder.sitofp(ticks, ir.DoubleType()), ir.DoubleType()(1e9))

    return _emitted(types.float64(), emit)
