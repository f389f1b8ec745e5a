"""Puts a plan's stages on a simulator: compiled as far as they can be, and in Python above that."""

import itertools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from envloom import stages as known
from envloom.core.dynamics import DynamicsSimulator
from envloom.core.frames import Frame, copied
from envloom.core.simulator import Layer, ResetOptions, Simulator, Transition
from envloom.core.simulator_kinds import PaletteSimulator
from envloom.core.stage import Stage
from envloom.env.scoreboard import Scoreboard
from envloom.errors import UnsupportedError
from envloom.stages.compilable import FILTERS, is_compilable_action, leading_compilable
from envloom.support import system

if TYPE_CHECKING:
    from envloom.compiled.chain import Chain

_PIXELS_WORTH_LOADING_NUMBA = 128 * 128


def bind_stages(
    simulator: Simulator, stages: Sequence[Stage], tuned: bool
) -> tuple[Scoreboard, list[Stage], Layer]:
    """The scoreboard, the bound stages, and the outermost layer."""
    tuned = tuned and system.may_run_compiled_code()
    palette = _use_palette(simulator, tuned)
    top: Layer
    if isinstance(simulator, DynamicsSimulator) and simulator.compiled_layers is not None:
        board, bound, top = simulator.compiled_layers()
    else:
        top = board = Scoreboard(simulator)
        bound = []
    while len(bound) < len(stages) or top.indexed:
        rest = stages[len(bound) :]
        filters = list(itertools.takewhile(lambda stage: type(stage) in FILTERS, rest))
        is_read = not rest or rest[0].reads_observations
        if (top.indexed and is_read) or (tuned and _gain_from_kernels(filters, top)):
            from envloom.compiled.kernel_filters import KernelFilters  # loads Numba

            beneath = top
            for stage in filters:  # bound all the same, so that lookups and snapshots see the plan
                bound.append(top := stage.bind(top, board))
            top = KernelFilters(filters, palette if beneath.indexed else None).bind(beneath, board)
        else:
            bound.append(top := rest[0].bind(top, board))
    return board, bound, top


def compiled_chain(simulator: DynamicsSimulator, stages: Sequence[Stage]) -> "Chain":
    """The chain whose rows are copies of `simulator`."""
    from envloom.compiled.chain import Chain  # loads Numba

    if not is_compilable_action(simulator.action_space):
        raise UnsupportedError(
            "Compiled dynamics take a number or a vector as their action, not "
            f"{simulator.action_space}. tuned=False runs them interpreted."
        )
    palette = _use_palette(simulator, tuned=True)
    return Chain(Scoreboard(simulator), leading_compilable(stages), stages, palette)


def _use_palette(simulator: Simulator, tuned: bool) -> Any:
    palette = simulator.palette() if isinstance(simulator, PaletteSimulator) and tuned else None
    simulator.indexed = palette is not None
    return palette


def _gain_from_kernels(filters: Sequence[Stage], beneath: Layer) -> bool:
    """OpenCV's own gray and linear resize are as fast."""
    is_large = math.prod((beneath.observation_space.shape or ())[:2]) >= _PIXELS_WORTH_LOADING_NUMBA
    methods = {stage.method for stage in filters if isinstance(stage, known.Gray | known.Resize)}
    return is_large and bool(methods - {"opencv", "linear"})


def begin_without_playing(stages: Sequence[Stage]) -> None:
    """Clear bound stages as a seeded reset would, on the frame that the simulator shows now."""
    for stage in stages:
        inner, stage.inner = stage.inner, _Paused(stage.inner)
        try:
            type(stage).reset(stage, 0, None)
        finally:
            stage.inner = inner


class _Paused(Layer):
    def __init__(self, layer: Layer) -> None:
        self._layer = layer
        self.observation_space, self.action_space = layer.observation_space, layer.action_space
        self.indexed = layer.indexed

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        pass

    def step(self, action: Any) -> Transition:
        return 0.0, False, False

    def observe(self) -> Any:
        return self._layer.observe()

    def keep(self) -> Frame:
        return self._layer.keep()


class _RenderedFrames(Stage):
    """For a render mode that ends in `_list`: a frame for each step since the last call."""

    def setup(self) -> None:
        self._frames: list[Any] = []

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        self.inner.reset(seed, options)
        self._frames = [copied(self.simulator.render())]

    def step(self, action: Any) -> Transition:
        transition = self.inner.step(action)
        self._frames.append(copied(self.simulator.render()))
        return transition

    def take(self) -> list[Any]:
        frames, self._frames = self._frames, []
        return frames


def collecting_frames(top: Layer, board: Scoreboard) -> _RenderedFrames:
    return _RenderedFrames().bind(top, board)
