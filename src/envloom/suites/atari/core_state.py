"""Converts between the core's Game struct and ALE's state."""

import ctypes
from typing import Any

import numpy as np

from envloom.kernels.atari.game import Cartridge, GameHead, functions, layout
from envloom.suites.atari.ale_state import FALSE, TRUE, AleState
from envloom.suites.atari.mersenne import Generator


class StoredGame:
    """A Game in `memory`, running or not."""

    def __init__(self, memory: np.ndarray, cartridge: Cartridge) -> None:
        self.memory = memory
        self._cartridge = cartridge
        self._head: Any = GameHead.from_buffer(memory.data)
        self._console = ctypes.addressof(self._head) + layout().console
        names = cartridge.spec.saved_variables()
        self._saved = [(cartridge.slots[name.rstrip("?")], name.endswith("?")) for name in names]

    @property
    def is_mid_frame(self) -> bool:
        return bool(self.memory[layout().console + layout().mid_frame])

    def generator(self) -> Generator:
        return Generator(np.array(self._head.sticky.words, np.uint32), self._head.sticky.used)

    def set_generator(self, generator: Generator) -> None:
        np.frombuffer(self._head.sticky.words, np.uint32)[:] = generator.words
        self._head.sticky.used = generator.used

    def state(self, with_generator: bool) -> AleState:
        setup, progress = self._head.setup, self._head.progress
        system = ctypes.create_string_buffer(layout().state_size)
        length = functions().console_save(self._console, self._cartridge.address, system)
        values = [(progress.variables[slot], is_boolean) for slot, is_boolean in self._saved]
        return AleState(
            paddle=progress.paddle,
            frame=progress.frame,
            episode_frame=progress.episode_frame,
            mode=setup.mode,
            difficulty=setup.difficulty,
            system=system.raw[:length],
            variables=[(TRUE if n else FALSE) if is_boolean else n for n, is_boolean in values],
            generator=self.generator() if with_generator else None,
        )

    def extras(self) -> dict[str, Any]:
        """What ALE's state leaves out."""
        console = ctypes.create_string_buffer(layout().extras_size)
        functions().console_save_extras(self._console, console)
        values = self._head.progress.variables
        variables = {name: values[slot] for name, slot in self._cartridge.slots.items()}
        return {"console": console.raw, "variables": variables}

    def read(self, state: AleState, extras: dict[str, Any] | None) -> None:
        """Raises ValueError, TypeError, KeyError or AttributeError if either is damaged."""
        console = None if extras is None else bytes(memoryview(extras["console"]))
        if console is not None and len(console) != layout().extras_size:
            raise ValueError("the core's own part has the wrong length")
        size, cartridge = len(state.system), self._cartridge
        length = functions().console_load(
            self._console, cartridge.address, state.system, size, console
        )
        if not 0 < length == size:
            raise ValueError("no console could be in that state")

        setup, progress = self._head.setup, self._head.progress
        setup.mode, setup.difficulty = state.mode, state.difficulty
        progress.paddle = state.paddle
        progress.frame, progress.episode_frame = state.frame, state.episode_frame
        if state.generator:
            self.set_generator(state.generator)
        for (slot, is_boolean), value in zip(self._saved, state.variables, strict=True):
            if is_boolean and value not in (TRUE, FALSE):
                raise ValueError("a boolean is neither true nor false")
            progress.variables[slot] = value == TRUE if is_boolean else value
        functions().game_restored(ctypes.addressof(self._head), ctypes.byref(cartridge.rules))
        for name, value in ({} if extras is None else extras["variables"]).items():
            if name in cartridge.slots:
                progress.variables[cartridge.slots[name]] = value
