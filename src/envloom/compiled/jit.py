"""Compiles plain functions and methods as they are, and keeps envloom's own for each machine."""

import contextlib
import functools
import hashlib
import inspect
import logging
import time
import types as python_types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock
from numba import types
from numba.core import compiler, compiler_machinery, ir, typed_passes
from numba.extending import overload_attribute, overload_method, register_model

from envloom.compiled import entries
from envloom.compiled.fingerprint import fingerprint, is_ours, shapes_in
from envloom.compiled.layout import Shape
from envloom.compiled.lowering import LinkType, ObjectType, handle_maker, of_words, type_of
from envloom.core.frames import NO_FRAME, copied
from envloom.errors import UnsupportedError
from envloom.kernels import machine
from envloom.kernels.memory import copy_into
from envloom.stages.rewards import mapped_reward

_INNER = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_LIBRARIES = ("numba", "numpy", "random")
"""Numba has its own versions of their functions."""
_entries: list[Any] = []
"""They are called by address, so nothing else keeps them alive."""


@numba.njit(inline="always")
def _copy_into(target: Any, source: Any) -> None:
    machine.copy_bytes(target.ctypes.data, source.ctypes.data, target.size * target.itemsize)


_STAND_INS = {
    id(copy_into): _copy_into,
    id(NO_FRAME): 0,
    id(time.perf_counter): machine.perf_counter,
    id(copied): numba.njit(inline="always")(lambda action: action),
    id(mapped_reward): numba.njit(inline="always")(lambda stage, reward: stage.apply(reward)),
}


@functools.cache
def entry(shape: Shape, body: str) -> int:
    """The address of one of `entries.BODIES` for this shape."""
    signature = (machine.TRANSITION if body.startswith("step") else types.int64)(
        *[types.int64] * entries.BODIES[body].__code__.co_argcount
    )
    dispatcher = _compiled(entries.BODIES[body], signature, shape, **_INNER)
    (result,) = dispatcher.overloads.values()
    _entries.append(dispatcher)
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))


@functools.cache
def callable_from_python(function: Callable[..., Any]) -> Any:
    """`function` of 64-bit integers, compiled. It runs without the GIL."""
    signature = (types.int64,) * function.__code__.co_argcount
    return _compiled(function, signature, None, nogil=True, no_cfunc_wrapper=True)


def _compiled(function: Any, signature: Any, shape: Shape | None, **options: Any) -> Any:
    copy = _with_stand_ins(function)
    if shape is not None:
        copy.__globals__["this"] = handle_maker(_object_type(shape))
        copy.__qualname__ = shape.owner.__name__ + function.__name__
    dispatcher = numba.njit(**options)(copy)
    lock: contextlib.AbstractContextManager[None] = contextlib.nullcontext()
    # A user's code may depend on anything, so it is compiled anew in each process.
    if shape is None or all(is_ours(one.owner.__module__) for one in shapes_in(shape)):
        copy.__qualname__ += f"_{fingerprint(function, shape)}"
        # Numba refuses where neither the install nor the home folder can be written.
        with contextlib.suppress(RuntimeError):
            dispatcher.enable_caching()
            lock = _unless_cached(Path(dispatcher.stats.cache_path), copy.__qualname__)
    try:
        with lock:
            dispatcher.compile(signature)
    except (numba.core.errors.NumbaError, numba.core.errors.UnsupportedBytecodeError) as error:
        name = function.__name__ if shape is None else shape.owner.__name__
        raise UnsupportedError(
            f"Numba cannot compile {name}. tuned=False runs it interpreted.\n{error}"
        ) from None
    dispatcher.disable_compile()
    return dispatcher


@contextlib.contextmanager
def _unless_cached(folder: Path, name: str) -> Iterator[None]:
    """Of workers that start at once, one compiles and the others wait for it."""
    with contextlib.ExitStack() as locked:
        if not any(folder.glob(f"*.{name}-*.nbc")):
            _announce()
            with contextlib.suppress(OSError, NotImplementedError):  # a file system without locks
                locked.enter_context(FileLock(folder / f"{name}.lock"))
        yield


@functools.cache
def _announce() -> None:
    logging.getLogger("envloom.hints").warning(
        "Compiling this pipeline's stages, which takes some seconds, once for each install."
    )


def _with_stand_ins(function: Any) -> Any:
    """A copy whose globals are compiled too."""
    names = {**function.__globals__}
    for name in _names(function.__code__) & names.keys():
        names[name] = _stand_in(names[name], function)
    cells = [
        python_types.CellType(_stand_in(cell.cell_contents, function))
        for cell in function.__closure__ or ()
    ]
    copy = python_types.FunctionType(
        function.__code__, names, function.__name__, function.__defaults__, tuple(cells)
    )
    copy.__qualname__ = function.__qualname__
    return copy


def _names(code: python_types.CodeType) -> set[str]:
    nested = (_names(constant) for constant in code.co_consts if inspect.iscode(constant))
    return set(code.co_names).union(*nested)


def _stand_in(value: Any, user: Any) -> Any:
    if id(value) in _STAND_INS:
        return _STAND_INS[id(value)]
    is_plain = inspect.isfunction(value) and value.__module__.partition(".")[0] not in _LIBRARIES
    return _routine(value) if is_plain and value is not user else value


@functools.cache
def _routine(function: Any) -> Any:
    inline = "always" if function.__module__ == entries.__name__ else "never"
    return numba.njit(inline=inline, **_options(function))(_with_stand_ins(function))  # type: ignore[call-overload]


def _options(function: Any) -> dict[str, Any]:
    """Users' code raises where Python would, and where a number would silently lose its part."""
    if is_ours(function.__module__):
        # Inlined, the suites' level generators would take much longer to compile.
        is_inlined = not function.__module__.startswith("envloom.suites")
        return {**_INNER, "error_model": "numpy", "forceinline": is_inlined}
    return {**_INNER, "boundscheck": True, "pipeline_class": _CheckingCompiler}


@functools.cache
def _object_type(shape: Shape) -> ObjectType:
    # Its name is part of the symbols of its methods, which code from the cache brings along.
    name = f"{shape.owner.__name__}_{hashlib.sha256(repr(shape).encode()).hexdigest()[:10]}"
    kind: Any = type(name, (ObjectType,), {})
    register_model(kind)(of_words(2))
    instance: ObjectType = kind(name if is_ours(shape.owner.__module__) else f"{name}_{id(kind)}")
    instance.shape, instance.fields = shape, {}
    methods = dict(inspect.getmembers_static(shape.owner, inspect.isfunction))
    for field, field_kind, slot in shape.slots():
        methods.pop(field, None)
        if field_kind.name == "constant":
            _add_constant(kind, field, field_kind.detail)
        elif field_kind.name == "callback":
            _add_method(kind, field, _calling_back(slot))
        else:
            is_object = field_kind.name == "object"
            field_type = _object_type(field_kind.detail) if is_object else type_of(field_kind)
            instance.fields[field] = field_kind, slot, field_type
    for method_name, method in methods.items():
        if not method_name.startswith("__"):
            _add_method(kind, method_name, method)
    return instance


def _add_constant(kind: type, name: str, value: Any) -> None:
    overload_attribute(kind, name, inline="always")(lambda self: lambda self: value)


def _calling_back(slot: int) -> Any:
    call_back = entries.call_back
    return lambda self: call_back(self, slot)


def _add_method(kind: type, name: str, method: Any, inline: str = "never") -> None:
    @functools.cache
    def body() -> Any:
        is_passed_over = getattr(method, "runs", None) == "beforehand"
        return _with_stand_ins((lambda self, seed, options: None) if is_passed_over else method)

    typer = functools.wraps(method)(lambda *arguments, **keywords: body())
    overload_method(kind, name, strict=False, inline=inline, jit_options=_options(method))(typer)  # type: ignore[call-arg, arg-type]


for _name, _method in inspect.getmembers_static(entries.Link, inspect.isfunction):
    _add_method(LinkType, _name, _method)


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=True)
class _KeepTypes(compiler_machinery.AnalysisPass):
    _name = "envloom_keep_types"

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for assignment in block.find_insts(ir.SetAttr):
                held = state.calltypes[assignment].args[1]
                given = types.unliteral(state.typemap[assignment.value.name])
                if _rank(given) > _rank(held):
                    raise numba.TypingError(
                        f"self.{assignment.attr} began as {held}, and is given {given}. "
                        "Begin it in the type that it is to hold, as 0.0 for a float.",
                        assignment.loc,
                    )
        return False


def _rank(kind: Any) -> int:
    return isinstance(kind, types.Integer) + 2 * isinstance(kind, types.Float)


class _CheckingCompiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_KeepTypes, typed_passes.NopythonTypeInference)
        passes.finalize()
        return [passes]
