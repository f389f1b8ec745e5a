"""One SMAX battle on the CPU."""

import functools
import io
import os
import sys
from typing import Any
from unittest import mock

import cv2
import numpy as np

from envloom.core.seeding import generator_from_state
from envloom.core.simulator import ResetOptions, Transition
from envloom.suites._starcraft.battle import Battle, require_known
from envloom.support.role import is_worker

if is_worker():
    os.environ["PJRT_NPROC"] = "1"  # XLA's idle threads spin, on the cores of the other workers

import jax as jax
import jax.numpy as jnp

# It prints as it loads, and replaces a notebook's streams with the interpreter's.
with mock.patch.multiple(sys, stdout=io.StringIO(), __stdout__=io.StringIO(), stderr=sys.stderr):
    from jaxmarl.environments import smax

_PIXELS_A_UNIT = 12
_ALLY, _ENEMY, _GROUND = (40, 90, 220), (220, 60, 40), 235


class CompiledMap:
    """A map's reset and step, each one call that gives all that a battle reads."""

    def __init__(self, task: str, keywords: dict[str, Any]) -> None:
        require_known(keywords, smax.SMAX, smax.HeuristicEnemySMAX)
        # JaxMARL's own results differ a little between devices, and one battle cannot fill a GPU.
        with jax.default_device(jax.devices("cpu")[0]):
            self.env = smax.HeuristicEnemySMAX(scenario=smax.map_name_to_scenario(task), **keywords)
            key = np.zeros(2, np.uint32)
            self.reset = jax.jit(self.traced_reset).lower(key).compile()
            world = self.reset(key)[0]
            self.layout = jax.tree.structure(world)
            actions = np.zeros(self.env.num_allies, np.int32)
            self.step = jax.jit(self.traced_step).lower(key, world, actions).compile()

    def traced_reset(self, key: Any) -> Any:
        seen, world = self.env.reset(jax.random.wrap_key_data(key, impl="threefry2x32"))
        return self._report(seen, world, 0.0, False)

    def traced_step(self, key: Any, world: Any, actions: Any) -> Any:
        env = self.env
        key = jax.random.wrap_key_data(key, impl="threefry2x32")
        # Not `step`, which hides the last observation behind a reset.
        seen, world, rewards, ended, _ = env.step_env(
            key, world, dict(zip(env.agents, actions, strict=True))
        )
        return self._report(seen, world, rewards[env.agents[0]], ended["__all__"])

    def _report(self, seen: Any, world: Any, reward: Any, has_ended: Any) -> Any:
        env = self.env
        masks = env.get_avail_actions(world)
        shown = (
            jnp.stack([seen[agent] for agent in env.agents]),
            jnp.stack([masks[agent] for agent in env.agents]),
            seen["world_state"],
            reward,
            has_ended,
        )
        # Dtypes that no longer depend on how a value came about, as a snapshot's do not.
        return jax.tree.map(lambda leaf: jnp.asarray(leaf).astype(leaf.dtype), world), shown


@functools.cache
def _compiled(task: str, keywords: tuple[tuple[str, Any], ...]) -> CompiledMap:
    return CompiledMap(task, dict(keywords))


class SmaxBattle(Battle):
    def __init__(self, task: str, keywords: dict[str, Any], render_mode: str | None) -> None:
        self.map = _compiled(task, tuple(sorted(keywords.items())))
        env = self.map.env
        super().__init__(env.num_allies, env.obs_size, env.num_ally_actions, env.state_size)
        self.render_mode = render_mode

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self.scores = np.zeros(len(self.team.agents))
        self._take(*self.map.reset(self._key()))

    def play(self, actions: Any) -> Transition:
        return self._take(*self.map.step(self._key(), self.world, np.asarray(actions, np.int32)))

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        env, units = self.map.env, jax.device_get(self.world.state)
        size = (int(env.map_height * _PIXELS_A_UNIT), int(env.map_width * _PIXELS_A_UNIT), 3)
        frame = np.full(size, _GROUND, np.uint8)
        radii = np.asarray(env.unit_type_radiuses)[units.unit_types] * _PIXELS_A_UNIT
        health = units.unit_health / np.asarray(env.unit_type_health)[units.unit_types]
        for at in np.flatnonzero(units.unit_alive):
            centre = (units.unit_positions[at] * _PIXELS_A_UNIT).round().astype(int).tolist()
            colour, radius = _ALLY if at < env.num_allies else _ENEMY, round(radii[at])
            cv2.circle(frame, centre, radius, colour)
            cv2.ellipse(frame, centre, (radius, radius), 0, 0, 360 * health[at], colour, -1)
        return frame[::-1].copy()  # north is up

    def reseed(self, seed: int) -> None:
        # In place, since the generator may be a batched row's.
        self.rng.bit_generator.state = np.random.default_rng(seed).bit_generator.state

    def save(self) -> Any:
        return {
            "world": [np.array(leaf) for leaf in jax.tree.leaves(self.world)],
            "observation": {key: part.copy() for key, part in self.observation.items()},
            "scores": self.scores.copy(),
            "rng": self.rng.bit_generator.state,
        }

    def load(self, state: Any) -> None:
        self.world = jax.tree.unflatten(self.map.layout, map(np.array, state["world"]))
        keys = self.team.observation_space.keys()
        self.observation = {key: np.array(state["observation"][key]) for key in keys}
        self.scores = np.array(state["scores"])
        self.rng = generator_from_state(state["rng"])

    def _key(self) -> np.ndarray:
        return self.rng.integers(2**32, size=2, dtype=np.uint32)

    def _take(self, world: Any, shown: Any) -> Transition:
        self.world = world
        observations, masks, state, reward, has_ended = map(np.asarray, shown)
        alive = np.asarray(world.state.unit_alive)
        allies, enemies = alive[: len(observations)], alive[len(observations) :]
        self.show(observations, masks, allies, state)
        self.won = bool(allies.any() and not enemies.any())
        self.dead_enemies = int(np.count_nonzero(~enemies))
        is_decided = not (allies.any() and enemies.any())
        return self.reward_team(reward), is_decided, bool(has_ended) and not is_decided
