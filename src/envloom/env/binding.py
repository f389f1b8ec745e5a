"""Puts a plan's stages on a simulator, with kernels in the place of filters where they serve."""

from collections.abc import Sequence
from typing import Any

from envloom.core.simulator import Layer, ResetOptions, Simulator, Transition
from envloom.core.simulator_kinds import PaletteSimulator
from envloom.core.stage import Stage, copied, is_indexed
from envloom.env.scoreboard import Scoreboard
from envloom.stages.kernel_filters import fastest


def bind_stages(
    simulator: Simulator, stages: Sequence[Stage], tuned: bool
) -> tuple[Scoreboard, list[Stage], Layer]:
    """The scoreboard, the bound stages, and the outermost layer."""
    palette = None
    if isinstance(simulator, PaletteSimulator):
        palette = simulator.palette() if tuned else None
        simulator.indexed = palette is not None
    board = Scoreboard(simulator)
    bound: list[Stage] = []

    def add(top: Layer, listed: Sequence[Stage], use_kernels: bool = False) -> Layer:
        for stage in listed:
            bound.append(stage.bind(top, board))
            top = fastest(bound[-1]) if use_kernels else bound[-1]
        return top

    unread = next((at for at, s in enumerate(stages) if s.reads_observations), len(stages))
    top, rest = add(board, stages[:unread]), stages[unread:]
    if palette is not None:
        from envloom.stages.fused import FusedFilters  # loads Numba

        fused = FusedFilters(top, palette, rest)
        add(top, fused.filters)  # bound all the same, so that lookups and snapshots see the plan
        top, rest = fused, rest[len(fused.filters) :]
    return board, bound, add(top, rest, tuned)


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
        self.indexed = is_indexed(layer)

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        pass

    def step(self, action: Any) -> Transition:
        return 0.0, False, False

    def observe(self) -> Any:
        return self._layer.observe()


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
