"""MPE's results, bit for bit, without the work that it repeats.

Its wrappers and its state compute each observation three times, and its physics call NumPy on
pairs of numbers. Observations, resets and most rewards stay each scenario's own.
"""

import functools
import inspect
import itertools
import math
import sys
from typing import Any

import numpy as np

from envloom.core.simulator import ResetOptions
from envloom.core.wrappers import layers
from envloom.suites._pettingzoo.simulator import ParallelSimulator, Report

_COMPARED_RELEASE = "1.2.0"
"""The release of mpe2 that the tests hold these to. Any other runs as it is."""
_STOCK_WRAPPERS = tuple(
    ["aec_to_parallel_wrapper", "OrderEnforcingWrapper", innermost]
    for innermost in ("AssertOutOfBoundsWrapper", "ClipOutOfBoundsWrapper")
)


def is_stock_mpe(env: Any) -> bool:
    """Whether it is what a module's `parallel_env` gives, with none of the user's code in it."""
    package = sys.modules.get("mpe2")
    *wrappers, game = layers(env)
    if (
        getattr(package, "__version__", None) != _COMPARED_RELEASE
        or not type(game).__module__.startswith("mpe2.")
        or [type(wrapper).__name__ for wrapper in wrappers] not in _STOCK_WRAPPERS
    ):
        return False
    parts = [*wrappers, game, game.scenario, game.world, *game.world.entities]
    return all(map(_is_stock, set(map(type, parts)))) and _is_unedited(game, wrappers)


def _is_stock(kind: type) -> bool:
    homes = tuple(sys.modules[name].__path__[0] for name in ("mpe2", "pettingzoo", "gymnasium"))
    methods = (one for _, one in inspect.getmembers(kind, inspect.isfunction))
    return all(method.__code__.co_filename.startswith(homes) for method in methods)


def _is_unedited(game: Any, wrappers: list[Any]) -> bool:
    world = game.world
    parts = (*wrappers, game, game.scenario, world, *world.agents)
    return (
        not any(callable(value) for part in parts for value in vars(part).values())
        and not any(agent.u_noise for agent in world.agents)
        and not any(landmark.movable for landmark in world.landmarks)
        and world.dim_p == 2
    )


class ShortcutSimulator(ParallelSimulator):
    _takes_shortcuts = False

    def _begin(self, seed: int | None, options: ResetOptions) -> Report:
        # Whoever holds the game may have edited it since the last one.
        *wrappers, game = layers(self.env)
        self._takes_shortcuts = _is_unedited(game, wrappers)
        return super()._begin(seed, options)

    def _move(self, actions: Any) -> Report:
        if not self._takes_shortcuts:
            return super()._move(actions)
        game = self.env.unwrapped
        world, scenario, agents = game.world, game.scenario, self.team.agents
        # Only for this step, so that a snapshot finds the game as the package made it.
        world.step, scenario.is_collision = functools.partial(_step_world, world), _touch
        if is_spread := type(scenario).__module__.endswith(".simple_spread"):
            scenario.global_reward = _spread_reward
        try:
            for at, agent in enumerate(agents):
                action = self._action_of(actions, at)
                if game.continuous_actions:
                    space = game.action_spaces[agent]
                    action = action.clip(space.low, space.high)
                game.step(action)
        finally:
            del world.step, scenario.is_collision
            if is_spread:
                del scenario.global_reward
        seen = {agent: game.observe(agent) for agent in agents}
        told = map(dict, (game.rewards, game.terminations, game.truncations, game.infos))
        rewards, terminations, truncations, infos = told
        if terminations[agents[0]] or truncations[agents[0]]:  # all end together
            for _ in agents:
                game.step(None)
        self.env.agents = game.agents
        state = np.concatenate(list(seen.values()))
        return Report(seen, rewards, terminations, truncations, infos, state)


def _distance(first: list[float], second: list[float]) -> float:
    """Not `math.dist`, which rounds better than NumPy's sum of squares."""
    x, y = first[0] - second[0], first[1] - second[1]
    return math.sqrt(x * x + y * y)


def _touch(first: Any, second: Any) -> bool:
    distance = _distance(first.state.p_pos.tolist(), second.state.p_pos.tolist())
    return bool(distance < first.size + second.size)


def _spread_reward(world: Any) -> float:
    places, reward = [agent.state.p_pos.tolist() for agent in world.agents], 0.0
    for landmark in world.landmarks:
        goal = landmark.state.p_pos.tolist()
        reward -= min([_distance(place, goal) for place in places])
    return reward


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
