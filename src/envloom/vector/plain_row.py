"""A row that steps through its pipeline in Python."""

import functools
from collections.abc import Callable
from time import perf_counter
from typing import TYPE_CHECKING, Any

from envloom.core.infos import copy_info
from envloom.core.score import OUTCOME_KEYS
from envloom.core.simulator import Layer, ResetOptions
from envloom.core.simulator_kinds import EnvSimulator
from envloom.core.spaces import is_array
from envloom.env.pipeline import Pipeline
from envloom.vector.fitting import MisfitError, alike, fitted, observation_writer, odd_reward
from envloom.vector.infos import FINAL_INFO, OUTCOME
from envloom.vector.row import Row

if TYPE_CHECKING:
    from envloom.vector.shard import Shard

Infos = dict[int, dict[str, Any]]


class PlainRow(Row):
    action: Any
    seed: int | None = None
    options: ResetOptions = None
    """The shard sets these three before a task."""

    def __init__(self, pipeline: Pipeline, at: int, shard: "Shard") -> None:
        self._buffers = shard.buffers
        self.pipeline, self.at = pipeline, at
        vars(self).update(shard.row_arrays)
        self._timings, self._infos = shard.timings, shard.infos
        self._declared = pipeline.top.observation_space
        self.show = self._observation_writer()

    rewards: Any
    raw_rewards: Any
    terminated: Any

    def advance(self) -> bool:
        pipeline, at = self.pipeline, self.at
        reward, terminated, truncated = pipeline.advance(self.action)
        self.show()
        has_ended = terminated or truncated
        info, raw_reward, outcome = pipeline.reported(has_ended)
        try:
            self.rewards[at], self.raw_rewards[at] = reward, raw_reward
        except TypeError:
            raise odd_reward(reward) from None
        if has_ended:
            self.terminated[at], self.truncated[at] = terminated, truncated
        if info or outcome:
            self._report(info, outcome)
        return has_ended

    def begin(self, is_seeded: bool) -> None:
        pipeline, started = self.pipeline, perf_counter()
        seed, options, self.seed, self.options = self.seed, self.options, None, None
        seconds = pipeline.scoring_board.simulator_seconds
        pipeline.begin(seed, None if options is None else dict(options))
        if pipeline.top.observation_space is not self._declared:
            self._follow_space()
        self.show()
        info, _, outcome = pipeline.reported(False)
        if info or outcome:
            self._report(info, outcome)
        pipeline.scoring_board.simulator_seconds = seconds  # it is counted whole, as a reset
        self._timings.resets += perf_counter() - started

    def keep_final(self) -> None:
        buffers, at = self._buffers, self.at
        for final, current in zip(buffers.final_observations, buffers.observations, strict=True):
            final[at] = current[at]
        if at in self._infos:
            self._infos[at] = {FINAL_INFO: self._infos[at]}

    def _report(self, info: Any, outcome: dict[str, Any] | None) -> None:
        """Write the usual values of an outcome to the buffers. A suite's own join the info."""
        info = copy_info(info) if info else {}
        if outcome:
            self._buffers.outcomes[self.at] = [outcome.pop(key) for key in OUTCOME_KEYS]
            if outcome:
                info[OUTCOME] = outcome
        if info:
            final = self._infos.get(self.at)
            self._infos[self.at] = info if final is None else final | info

    def _observation_writer(self) -> Callable[[], None]:
        pipeline, buffers = self.pipeline, self._buffers
        top, simulator = pipeline.top, pipeline.simulator
        observe, write = top.observe, observation_writer(buffers, self.at)
        # A stage that assembles its observation, as a stack does, can do so in place.
        into = getattr(top.observe_into, "__func__", None)
        in_place = pipeline.stages and into is not Layer.observe_into
        show: Callable[[], None] = lambda: write(observe())  # noqa: E731 (the fastest closure)
        if in_place and is_array(buffers.spec.observation_space):
            show = functools.partial(top.observe_into, buffers.observations[0][self.at, ...])
        if not pipeline.stages or not isinstance(simulator, EnvSimulator):
            return show

        def check_and_show() -> None:
            fitted(simulator.observation_space, simulator.observe())
            show()

        return check_and_show

    def _follow_space(self) -> None:
        space, laid_out = self.pipeline.top.observation_space, self._buffers.spec.observation_space
        if not alike(space, laid_out):
            raise MisfitError(
                f"replaced its observation_space, {laid_out}, with {space} at "
                "a reset. A vector's arrays are laid out once, so declare one space that holds "
                "every episode's observations, and pad them. envloom.make follows such a change."
            )
        self._declared = space
