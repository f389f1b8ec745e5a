"""A PettingZoo environment whose agents take turns. A step is one move."""

from typing import Any

import numpy as np

from envloom.core.frames import copied
from envloom.core.infos import copy_info
from envloom.core.simulator import ResetOptions
from envloom.core.team import TURN
from envloom.errors import ConfigError
from envloom.suites._pettingzoo.simulator import ByAgent, PettingZooSimulator, Report

_CHESS = "pettingzoo.classic.chess"


class TurnSimulator(PettingZooSimulator):
    takes_turns = True

    def load(self, state: Any) -> None:
        super().load(state)
        game = self.env.unwrapped
        if self.playing and any(kind.__module__.startswith(_CHESS) for kind in type(game).__mro__):
            # It decodes only the actions that it has listed as legal in this process.
            game.observe(game.agent_selection)

    def _begin(self, seed: int | None, options: ResetOptions) -> Report:
        self.env.reset(seed=seed, options=options)
        return self._report({})

    def _move(self, actions: Any) -> Report:
        env = self.env
        env.step(self._action_of(actions, self.team.agents.index(env.agent_selection)))
        return self._report(dict(env.rewards))

    def _report(self, rewards: ByAgent) -> Report:
        """Also takes the empty steps in which PettingZoo tells an agent that it is out."""
        env = self.env
        report = Report({}, rewards, {}, {}, {}, self._state())

        def note(agent: Any) -> None:
            if (observation := env.observe(agent)) is not None:
                report.observations[agent] = copied(observation)  # all may share one buffer
            report.infos[agent] = copy_info(env.infos.get(agent) or {})
            report.terminations[agent] = env.terminations[agent]
            report.truncations[agent] = env.truncations[agent]

        self.retired = []
        while env.agents:
            agent = env.agent_selection
            if not (env.terminations[agent] or env.truncations[agent]):
                break
            if agent in self.retired:
                raise ConfigError(
                    f"{env} keeps giving the turn to {agent!r}, which is out of the game. Its "
                    "step() should begin by calling _was_dead_step() for such an agent."
                )
            note(agent)
            self.retired.append(agent)
            env.step(None)
        for agent in env.agents:
            if agent not in self.left:
                note(agent)
        return report

    def _show(self, report: Report, alive: list[Any]) -> None:
        super()._show(report, alive)
        mover = self.env.agent_selection if self.playing else None
        self.observation[TURN] = np.array([agent == mover for agent in self.team.agents], np.int8)
