"""The generators that belong to the whole process, and a snapshot's loan of its own state."""

import contextlib
import ctypes
import random
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from envloom.errors import SnapshotError

_TWISTER_BYTES = 625 * 4


class _Generator(NamedTuple):
    get: Callable[[], Any]
    set: Callable[[Any], None]
    position: Callable[[], Any]
    """Changes with each draw. It is read around each step, where `get` would take too long."""
    memory: memoryview | None = None
    """All of its state, unless it `has_spare`, which is the second of two normal numbers."""
    has_spare: Callable[[Any], bool] = lambda state: False


def _memory_at(address: int) -> memoryview:
    return memoryview((ctypes.c_char * _TWISTER_BYTES).from_address(address)).cast("B")


def _numpy_state() -> Any:
    state: Any = np.random.get_state()  # noqa: NPY002
    return state[1].tobytes(), *state[2:]


def _torch_state() -> Any:
    return sys.modules["torch"].get_rng_state().numpy().tobytes()


def _set_numpy_state(state: Any) -> None:
    key, position, has_spare, spare = state
    if not 0 <= position <= len(key) // 4:
        raise ValueError("a generator's position lies outside its state")
    words = np.frombuffer(key, np.uint32).tolist()  # NumPy reads it a word at a time
    np.random.set_state(("MT19937", words, position, has_spare, spare))  # noqa: NPY002


def _set_torch_state(state: bytes) -> None:
    torch = sys.modules["torch"]
    torch.set_rng_state(torch.frombuffer(bytearray(state), dtype=torch.uint8))


_NUMPY_BITS = np.random.get_bit_generator()  # type: ignore[attr-defined]
_PYTHONS = random.random.__self__  # type: ignore[attr-defined]
_is_twister = isinstance(_NUMPY_BITS, np.random.MT19937)
_numpy_memory = _memory_at(_NUMPY_BITS.ctypes.state_address) if _is_twister else None
_python_memory = _memory_at(id(_PYTHONS) + object.__basicsize__)
# A Mersenne Twister's index and the word beside it: NumPy has them last, and Python first.
numpy_position: Callable[[], bytes] = (
    _numpy_memory[-8:].tobytes if _numpy_memory else lambda: repr(_NUMPY_BITS.state).encode()
)
python_position = _python_memory[:8].tobytes
GENERATORS = {
    "numpy.random": _Generator(
        _numpy_state, _set_numpy_state, numpy_position, _numpy_memory, lambda state: state[2]
    ),
    "random": _Generator(
        random.getstate,
        random.setstate,
        python_position,
        _python_memory,
        lambda s: s[2] is not None,
    ),
    "torch": _Generator(_torch_state, _set_torch_state, _torch_state),
}
_INSTANCES = {id(np.random.rand.__self__): "numpy.random", id(_PYTHONS): "random"}  # type: ignore[attr-defined]


class PendingState:
    """A snapshot's state of a generator, which takes effect only if an environment comes to draw.

    It is swapped in for each step, and out again if the step drew nothing.
    """

    def __init__(self, name: str, state: Any) -> None:
        self.state = state
        self._generator = generator = GENERATORS[name]
        with _kept(name) as callers:
            try:
                generator.set(state)
            except (RuntimeError, OverflowError, ValueError) as error:
                raise SnapshotError(f"Its state of {name} is malformed: {error}") from None
            has_spare = generator.has_spare(state) or generator.has_spare(callers)
            self._memory = None if has_spare else generator.memory
            self._bytes = bytes(self._memory or b"")
        self._left_at: Any = None
        self.is_in = False

    @property
    def has_lapsed(self) -> bool:
        """Once the caller has drawn between steps, the generator is its to restore."""
        return self._left_at not in (None, self._generator.position())

    def swap_in(self) -> None:
        generator, memory = self._generator, self._memory
        self._left_at, self.is_in = generator.position(), True
        if memory is None:
            self._callers = generator.get()
            generator.set(self.state)
        else:
            self._callers, memory[:] = memory.tobytes(), self._bytes

    def swap_out(self) -> bool:
        """For a generator whose position stands. False if its spare number has been drawn."""
        generator, self.is_in = self._generator, False
        if self._memory is not None:
            self._memory[:] = self._callers
        elif generator.has_spare(self.state) and not generator.has_spare(generator.get()):
            return False
        else:
            generator.set(self._callers)
        return True


def global_generator_of(value: Any, is_passed_on: bool = True) -> str | None:
    """The name of the generator that a module, a function or a generator draws from.

    A module that is only read from, as in `np.random.default_rng`, is not `is_passed_on`.
    """
    if isinstance(value, ModuleType):
        if value.__name__ == "scipy.stats":
            return "numpy.random"
        is_source = value.__name__ == "torch" or (is_passed_on and value.__name__ in GENERATORS)
        return value.__name__ if is_source else None
    if value is np.random.seed:
        return "numpy.random"
    is_method = type(value).__name__.endswith("method")
    return _INSTANCES.get(id(value.__self__ if is_method and hasattr(value, "__self__") else value))


@contextlib.contextmanager
def global_generators_kept() -> Iterator[None]:
    with contextlib.ExitStack() as keeping:
        for name in GENERATORS.keys() & sys.modules.keys():
            keeping.enter_context(_kept(name))
        yield


@contextlib.contextmanager
def _kept(name: str) -> Iterator[Any]:
    state = GENERATORS[name].get()
    try:
        yield state
    finally:
        GENERATORS[name].set(state)
