"""MPE's results, bit for bit, without the work that it repeats.

Its wrappers and its state compute each observation three times, and its physics call NumPy on
pairs of numbers. Rewards, observations and resets stay each scenario's own.
"""

import functools
import itertools
import math
from typing import Any

import numpy as np

from envloom.suites._pettingzoo.simulator import ParallelSimulator, Report

COMPARED_RELEASE = "1.2.0"
"""The release of mpe2 that the tests hold these to. Any other runs as it is."""


class ShortcutSimulator(ParallelSimulator):
    def _move(self, actions: Any) -> Report:
        game = self.env.unwrapped
        world, scenario, agents = game.world, game.scenario, self.team.agents
        # Only for this step, so that a snapshot finds the game as the package made it.
        world.step, scenario.is_collision = functools.partial(_step_world, world), _touch
        try:
            for at, agent in enumerate(agents):
                action = self._action_of(actions, at)
                if game.continuous_actions:
                    space = game.action_spaces[agent]
                    action = action.clip(space.low, space.high)
                game.step(action)
        finally:
            del world.step, scenario.is_collision
        seen = {agent: game.observe(agent) for agent in agents}
        told = map(dict, (game.rewards, game.terminations, game.truncations, game.infos))
        rewards, terminations, truncations, infos = told
        if terminations[agents[0]] or truncations[agents[0]]:  # all end together
            for _ in agents:
                game.step(None)
        self.env.agents = game.agents
        state = np.concatenate(list(seen.values()))
        return Report(seen, rewards, terminations, truncations, infos, state)


def _touch(first: Any, second: Any) -> bool:
    x, y = (first.state.p_pos - second.state.p_pos).tolist()
    return bool(math.sqrt(x * x + y * y) < first.size + second.size)


def _step_world(world: Any) -> None:
    """Each sum and product is taken in mpe2's order, since another would round differently."""
    bodies = world.entities
    places = [body.state.p_pos.tolist() for body in bodies]
    forces = [[u + 0.0 for u in agent.action.u.tolist()] for agent in world.agents]
    forces += [[0.0, 0.0] for _ in world.landmarks]
    margin, stiffness = world.contact_margin, world.contact_force
    for a, b in itertools.combinations([at for at, body in enumerate(bodies) if body.collide], 2):
        x, y = places[a][0] - places[b][0], places[a][1] - places[b][1]
        if not (distance := math.sqrt(x * x + y * y)):  # NumPy divides by zero, and Python does not
            return type(world).step(world)  # type: ignore[no-any-return]
        gap = distance - (bodies[a].size + bodies[b].size)
        depth = float(np.logaddexp(0.0, -gap / margin)) * margin
        x, y = stiffness * x / distance * depth, stiffness * y / distance * depth
        forces[a] = [forces[a][0] + x, forces[a][1] + y]
        forces[b] = [forces[b][0] - x, forces[b][1] - y]
    seconds, kept = world.dt, 1 - world.damping
    for body, place, force in zip(bodies, places, forces, strict=True):
        if not body.movable:
            continue
        x, y = body.state.p_vel.tolist()
        body.state.p_pos[:] = place[0] + x * seconds, place[1] + y * seconds
        x = x * kept + force[0] / body.mass * seconds
        y = y * kept + force[1] / body.mass * seconds
        if body.max_speed is not None and (speed := math.sqrt(x * x + y * y)) > body.max_speed:
            x, y = x / speed * body.max_speed, y / speed * body.max_speed
        body.state.p_vel = np.array([x, y])
    for agent in world.agents:
        world.update_agent_state(agent)
    return None
