"""Any Gymnasium environment as a simulator."""

import copy
import functools
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np

from envloom.core.quantities import Quantity, is_model_field, quantity_in
from envloom.core.simulator import ResetOptions, Transition
from envloom.core.simulator_kinds import EnvSimulator, array_reward
from envloom.core.wrappers import layers
from envloom.env.pipeline import Pipeline
from envloom.errors import ConfigError, UnsupportedError, brief
from envloom.snapshots import EnvState
from envloom.suites.gym.ale_ids import MissedPoints
from envloom.suites.gym.classic_parameters import as_classic
from envloom.suites.gym.old_gym import as_gymnasium

if TYPE_CHECKING:
    from envloom.suites._mujoco.fields import ModelFields


class GymSimulator(EnvSimulator):
    def __init__(self, env: Any, given: Iterable[Any] = ()) -> None:
        """`given` are the factory, wrappers or keywords that made `env`."""
        env = as_gymnasium(env)
        if not isinstance(env, gymnasium.Env):
            raise ConfigError(f"Expected a gymnasium.Env, and got {brief(env)}.")
        self.env = env
        self.observation_space = env.observation_space
        self.action_space = env.action_space
        self.render_mode = env.render_mode
        self._state = EnvState(env, given)
        base: Any = env.unwrapped
        self._ale: Any = getattr(base, "ale", None)
        self._first_lives = 0
        self._missed = MissedPoints.of(base)
        self.fire_action = None
        meanings = base.get_action_meanings() if hasattr(base, "get_action_meanings") else []
        if meanings and env.action_space == base.action_space:
            self.noop_action = meanings.index("NOOP") if "NOOP" in meanings else None
            self.fire_action = meanings.index("FIRE") if "FIRE" in meanings else None

    @property
    def rng(self) -> np.random.Generator:  # type: ignore[override]
        # Around a RandomState, this draws from the same bits, which snapshots then hold.
        return np.random.default_rng(self.env.np_random)

    @property
    def hidden_score(self) -> float:  # type: ignore[override]
        """Given once, to the first scoreboard that counts a step. That one has the true score."""
        return 0.0 if self._missed is None else self._missed.take()

    def reseed(self, seed: int) -> None:
        for layer in layers(self.env):
            if isinstance(layer, Pipeline):
                return layer.reseed(seed)
        # In place, since the environment may have shared its generator.
        bits = self.rng.bit_generator
        bits.state = type(bits)(seed).state
        return None

    def quantity(self, path: str) -> Quantity:
        for layer in layers(self.env):
            if isinstance(layer, Pipeline):
                return layer.simulator.quantity(path)
        model = getattr(self.env.unwrapped, "model", None) if is_model_field(path) else None
        if type(model).__module__.startswith("mujoco."):
            return self._fields.quantity(path)
        return as_classic(quantity_in(self.env, path))

    def is_quantity(self, name: str) -> bool:
        inner = next((one for one in layers(self.env) if isinstance(one, Pipeline)), None)
        return inner.simulator.is_quantity(name) if inner else super().is_quantity(name)

    @functools.cached_property
    def _fields(self) -> "ModelFields":
        from envloom.suites._mujoco.fields import ModelFields  # loads MuJoCo

        base: Any = self.env.unwrapped
        return ModelFields(lambda: base.model)

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        env = self.env
        self.latest = env.reset(seed=seed, options=options)
        if hasattr(self._ale, "game_over"):
            self._first_lives = self.lives()
        if self._missed is not None:
            self._missed.take()  # no reward of a reset counts either
        if (space := env.observation_space) is not self.observation_space:
            self.observation_space = _current(self.observation_space, space)
        if (space := env.action_space) is not self.action_space:
            self.action_space = _current(self.action_space, space)

    def step(self, action: Any) -> Transition:
        _, reward, terminated, truncated, _ = self.latest = self.env.step(action)
        try:
            return float(reward), bool(terminated), bool(truncated)
        except TypeError:
            return array_reward(reward), bool(terminated), bool(truncated)

    def observe(self) -> Any:
        return self.latest[0]

    def info(self) -> dict[str, Any]:
        return self.latest[-1]  # type: ignore[no-any-return]

    def lives(self) -> int:
        if self._ale is None:
            raise UnsupportedError(f"{self.env.unwrapped} has no lives that envloom can read.")
        return int(self._ale.lives())

    def outcome(self) -> dict[str, Any]:
        if hasattr(self._ale, "getEpisodeFrameNumber"):
            # An ALE id skips frames by itself, so its steps are not frames.
            outcome = {"frames": self._ale.getEpisodeFrameNumber()}
            has_lost_a_life = 0 < self.lives() < self._first_lives and not self._ale.game_over()
            is_terminated = len(self.latest) > 2 and self.latest[2]  # by a wrapper, then
            return outcome | {"cut_short": True} if has_lost_a_life and is_terminated else outcome
        success = self.info().get("is_success")
        return {"is_success": bool(success)} if success is not None and np.isscalar(success) else {}

    def render(self) -> Any:
        return self.env.render()

    def save(self) -> Any:
        return {"layers": self._state.save(), "observation": copy.deepcopy(self.latest[0])}

    def load(self, saved: Any) -> None:
        self._state.load(saved["layers"])
        self.latest = copy.deepcopy(saved["observation"]), {}

    def close(self) -> None:
        self.env.close()


def _current(known: Any, declared: Any) -> Any:
    """An equal space is no change, which would set the stages up anew."""
    return known if declared == known else declared
