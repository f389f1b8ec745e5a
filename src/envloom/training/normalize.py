"""A running normaliser. It lives in the parent, so that the worker count cannot affect it."""

import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space

from envloom.core.infos import reported_key
from envloom.core.spaces import Space
from envloom.core.team import (
    ACTION_MASK,
    ALIVE,
    OBSERVATION,
    STATE,
    TURN,
    blank,
    reward_shape_of,
    team_of,
)
from envloom.env.snapshot import Snapshot, state_for
from envloom.errors import (
    ConfigError,
    EnvloomError,
    SnapshotError,
    UnsupportedError,
    brief,
    unknown,
)
from envloom.support.files import FilePath
from envloom.support.formats import require_version
from envloom.support.values import Positive, Probability, checked
from envloom.training.moments import Moments
from envloom.training.rows import autoreset_mode_of
from envloom.vector.interrupts import held_signals
from envloom.vector.results import StepResult

_FILE_KIND = "normaliser statistics"
_FILE_VERSION = 1
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError)
_Key = str | tuple[str, Any] | None
"""A key of a Dict observation, with an agent where theirs differ. None is a whole observation."""


class NonFiniteError(EnvloomError, ValueError):
    """`Normalize` was given a NaN or infinity. The step is left out of the statistics."""


class Normalize(VectorWrapper):
    """Standardises observations, and scales rewards by the deviation of discounted returns.

    Action masks, and agents that are not in the game, are left alone. `save_statistics` writes
    statistics and settings for any number of environments, versioned and without pickle. Snapshots
    also cover the environments, the returns under way and `frozen`, and restore into a `Normalize`
    with the same settings. Each group from `recv` updates the statistics.

    Args:
        envs: A vector environment that has not been reset yet.
        observations: False, or the keys of a Dict space to normalise. They must be Boxes, and
            become float32.
        rewards: Whether to scale rewards.
        gamma: The discount of the return.
        clip_observations: The bound on normalised observations.
        clip_rewards: The bound on scaled rewards.
        epsilon: Added to each variance.
        frozen: Statistics do not change. It is also an attribute that you can set.

    Example:
        with envloom.Normalize(envloom.make_vec("CartPole-v1", 8), gamma=0.99) as envs:
            observations, info = envs.reset(seed=0)
    """

    def __init__(
        self,
        envs: VectorEnv[Any, Any, Any],
        *,
        observations: bool | Sequence[str] = True,
        rewards: bool = True,
        gamma: float = 0.99,
        clip_observations: float = 10.0,
        clip_rewards: float = 10.0,
        epsilon: float = 1e-8,
        frozen: bool = False,
    ) -> None:
        self._mode = autoreset_mode_of(envs)
        super().__init__(envs)
        self._settings: dict[str, Any] = {
            "observations": checked("observations", bool | list[str], observations),
            "rewards": checked("rewards", bool, rewards),
            "gamma": checked("gamma", Probability, gamma),
            "clip_observations": checked("clip_observations", Positive, clip_observations),
            "clip_rewards": checked("clip_rewards", Positive, clip_rewards),
            "epsilon": checked("epsilon", Positive, epsilon),
        }
        self.frozen: bool = checked("frozen", bool, frozen)
        space = envs.single_observation_space
        team = team_of(envs)
        differing = team.agents if team and not team.observations.alike else ()
        shapes = _shapes(space, self._settings["observations"], differing)
        self._alive = None if team is None else np.ones((self.num_envs, len(team.agents)), bool)
        self._agents: dict[_Key, tuple[int | slice, Any]] = {}
        """For the keys that agents own: their places, and what stands for one that is absent."""
        if team is not None:
            absent = {OBSERVATION: blank(team.observations.space)}
            places: dict[Any, Any] = {
                (OBSERVATION, agent): at for at, agent in enumerate(differing)
            }
            owners = places or {OBSERVATION: slice(None)}
            self._agents = {k: (at, _part(absent, k)) for k, at in owners.items() if k in shapes}
        self.observation_statistics = {key: Moments.initial(shapes[key]) for key in shapes}
        self.return_statistics = Moments.initial(())
        self._returns = np.zeros((self.num_envs, *reward_shape_of(envs)))
        self._ended = np.zeros(self.num_envs, bool)
        """Environments whose last observation was final, and whose reset is still to come."""
        bound = self._settings["clip_observations"]
        boxes: dict[Any, Space] = {
            key: spaces.Box(-bound, bound, shape, np.float32) for key, shape in shapes.items()
        }
        if isinstance(space, spaces.Dict):
            if by_agent := _taken_by_agent(boxes):
                boxes[OBSERVATION] = spaces.Dict(list(by_agent.items()))
            space = spaces.Dict([(key, boxes.get(key, part)) for key, part in space.items()])
        self.single_observation_space = boxes.get(None, space)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        # Read first, because Gymnasium's own vector environments take the mask out.
        mask = options.get("reset_mask") if isinstance(options, dict) else None
        with held_signals:
            observations, info = self.env.reset(seed=seed, options=options)
            ids = np.arange(self.num_envs)
            rows = np.ones(self.num_envs, bool) if mask is None else np.asarray(mask)
            self._returns[rows] = 0.0
            self._ended[rows] = False
            self._note_alive(observations, ids)
            if not self.frozen:
                self.observation_statistics = self._learnt(observations, ids, rows)
            return self.normalize_observations(observations), info

    def step(self, actions: Any, env_ids: Any = None) -> StepResult:
        with held_signals:
            if env_ids is None:
                return self._normalized(self.env.step(actions), np.arange(self.num_envs))
            return self._normalized(self._inner("step")(actions, env_ids), np.array(env_ids))

    def groups(self, count: int) -> Any:
        return self._inner("groups")(count)

    def send(self, actions: Any, env_ids: Any = None) -> None:
        self._inner("send")(actions, env_ids)

    def recv(self, first_ready: bool = False, **options: Any) -> StepResult:
        with held_signals:
            result = self._inner("recv")(first_ready, **options)
            return self._normalized(result, result[4][reported_key(result[4], "env_id")])

    def normalize_observations(self, observations: Any) -> Any:
        """One raw observation or a batch, under the present statistics, which do not change."""
        bound, epsilon = self._settings["clip_observations"], self._settings["epsilon"]
        parts: dict[_Key, Any] = {}
        for key, moments in self.observation_statistics.items():
            scores = (_part(observations, key) - moments.mean) / np.sqrt(moments.variance + epsilon)
            if key in self._agents:
                at, filler = self._agents[key]
                raw, absent = _part(observations, key), _part(observations, ALIVE)[..., at] == 0
                absent = absent.reshape(absent.shape + (1,) * (raw.ndim - absent.ndim))
                scores = np.where(absent & (raw == filler), 0.0, scores)
            parts[key] = np.clip(scores, -bound, bound).astype(np.float32)
        if None in parts:
            return parts[None]
        if by_agent := _taken_by_agent(parts):
            parts[OBSERVATION] = by_agent
        return {**observations, **parts} if parts else observations

    def sync(self, source: "Normalize | FilePath") -> None:
        """Take the statistics of another normaliser, or of a file from `save_statistics`."""
        self._adopt(_statistics_of(source))

    def save_statistics(self, path: FilePath) -> None:
        Snapshot({"kind": _FILE_KIND, "version": _FILE_VERSION}, self._statistics()).save(path)

    def snapshot(self, env_ids: Any = None) -> Snapshot:
        """The environments, the statistics and the returns under way."""
        _require_whole(env_ids is None)
        inner = self._inner("snapshot")()
        own = {"returns": self._returns.copy(), "ended": self._ended.copy(), "frozen": self.frozen}
        envs = {"identity": inner.identity, "state": inner.state}
        return Snapshot(self._identity(), {**own, "statistics": self._statistics(), "envs": envs})

    def restore(self, snapshot: Snapshot, env_ids: Any = None, **options: Any) -> Any:
        """Return to a snapshot, and give the observations there. A failure changes nothing."""
        _require_whole(env_ids is None)
        state = state_for(self._identity(), snapshot)
        try:
            inner = Snapshot(dict(state["envs"]["identity"]), state["envs"]["state"])
            statistics, frozen = self._fitted(state["statistics"]), bool(state["frozen"])
            returns = np.array(state["returns"], np.float64).reshape(self._returns.shape)
            ended = np.array(state["ended"], bool).reshape(self.num_envs)
        except _MALFORMED as error:
            raise SnapshotError(f"The snapshot does not fit this normaliser: {error}") from None
        observations = self._inner("restore")(inner, **options)
        self.observation_statistics, self.return_statistics = statistics
        self._returns, self._ended, self.frozen = returns, ended, frozen
        self._note_alive(observations, np.arange(self.num_envs))
        return self.normalize_observations(observations)

    def save(self, path: FilePath) -> None:
        self.snapshot().save(path)

    def load(self, path: FilePath) -> Any:
        return self.restore(Snapshot.load(path))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _normalized(self, result: Any, ids: np.ndarray) -> StepResult:
        observations, rewards, terminated, truncated, info = result
        ended = np.logical_or(terminated, truncated)
        # Every mode learns from what same-step mode shows: no final observation, and no reward
        # of a step that only resets.
        moved = ~self._ended[ids]
        if self._mode is not AutoresetMode.SAME_STEP:
            self._ended[ids] = ended
        settings = self._settings
        acted = None if self._alive is None else self._alive[ids[moved]]
        self._note_alive(observations, ids)
        try:
            if not self.frozen:
                learnt = self._learnt(observations, ids, ~self._ended[ids])
                self._learn_returns(rewards[moved], ids[moved], acted)
                self.observation_statistics = learnt
        finally:
            self._returns[ids[ended]] = 0.0
        if settings["rewards"]:
            scaled = rewards / np.sqrt(self.return_statistics.variance + settings["epsilon"])
            rewards = np.clip(scaled, -settings["clip_rewards"], settings["clip_rewards"])
        key = reported_key(info, "final_obs")
        if self._mode is AutoresetMode.SAME_STEP and ended.any() and key in info:
            finals = info[key].copy()
            for row in np.flatnonzero(ended):
                finals[row] = self.normalize_observations(finals[row])
            info = {**info, key: finals}
        return self.normalize_observations(observations), rewards, terminated, truncated, info

    def _learnt(self, observations: Any, ids: np.ndarray, rows: np.ndarray) -> dict[_Key, Moments]:
        learnt: dict[_Key, Moments] = {}
        for key, moments in self.observation_statistics.items():
            samples = _part(observations, key)[rows]
            with np.errstate(invalid="ignore", over="ignore"):
                if key in self._agents and self._alive is not None:
                    present = self._alive[ids[rows], self._agents[key][0]]
                    learnt[key] = moments.including_agents(samples, present)
                else:
                    learnt[key] = moments.including(samples)
            if not learnt[key].is_finite:
                raise _non_finite("observation" + f"[{key!r}]" * bool(key), samples, ids[rows])
        return learnt

    def _learn_returns(self, rewards: np.ndarray, ids: np.ndarray, acted: Any) -> None:
        returns = self._returns[ids] * self._settings["gamma"] + rewards
        samples = returns[acted | (rewards != 0)] if returns.ndim > 1 else returns
        with np.errstate(invalid="ignore", over="ignore"):
            moments = self.return_statistics.including(samples)
        if not moments.is_finite:
            raise _non_finite("reward", rewards, ids)
        self._returns[ids], self.return_statistics = returns, moments

    def _note_alive(self, observations: Any, ids: np.ndarray) -> None:
        if self._alive is not None:
            self._alive[ids] = observations[ALIVE]

    def _statistics(self) -> dict[str, Any]:
        return {
            "settings": dict(self._settings),
            "observations": {key: one.state() for key, one in self.observation_statistics.items()},
            "returns": self.return_statistics.state(),
        }

    def _fitted(self, statistics: Any) -> tuple[dict[_Key, Moments], Moments]:
        ours, theirs = self.observation_statistics, statistics["observations"]
        if ours and theirs:
            if STATE in ours.keys() - theirs.keys() and OBSERVATION in theirs:
                # Saved when only a state with a declared space was observed.
                theirs = {**theirs, STATE: ours[STATE].state()}
            if ours.keys() - {ACTION_MASK} != theirs.keys() - {ACTION_MASK}:
                raise ValueError(f"they cover {_covered(theirs)}, not {_covered(ours)}")
            ours = {key: Moments.from_state(theirs[key], ours[key].mean.shape) for key in ours}
        return ours, Moments.from_state(statistics["returns"], ())

    def _adopt(self, statistics: Any) -> None:
        try:
            self.observation_statistics, self.return_statistics = self._fitted(statistics)
        except _MALFORMED as error:
            raise ConfigError(f"The statistics do not fit this environment: {error}.") from None

    def _identity(self) -> dict[str, Any]:
        settings = {f"normaliser's {key}": value for key, value in self._settings.items()}
        return {"kind": "a normalised vector environment", "num_envs": self.num_envs, **settings}

    def _inner(self, method: str) -> Any:
        if not hasattr(self.env, method):
            raise UnsupportedError(
                f"{type(self.env).__name__} has no {method}(). Put Normalize directly on the "
                "result of make_vec."
            )
        return getattr(self.env, method)


def frozen_like(envs: VectorEnv[Any, Any, Any], source: Normalize | FilePath) -> Normalize:
    """`envs` under the settings and statistics of `source`."""
    statistics = _statistics_of(source)
    try:
        frozen = Normalize(envs, **statistics["settings"], frozen=True)
    except (LookupError, TypeError) as error:
        raise SnapshotError(f"{source} is malformed: {error!r}") from None
    frozen._adopt(statistics)
    return frozen


def _statistics_of(source: object) -> Any:
    if isinstance(source, Normalize):
        return source._statistics()
    if not isinstance(source, str | os.PathLike):
        raise ConfigError(f"Expected a Normalize or its saved statistics, not {brief(source)}.")
    file = Snapshot.load(source)
    if file.identity.get("kind") != _FILE_KIND:
        raise SnapshotError(f"{source} is a snapshot, not a file from save_statistics().")
    require_version(
        source, "statistics", file.identity.get("version"), _FILE_VERSION, SnapshotError
    )
    return file.state


def _require_whole(is_whole: bool) -> None:
    if not is_whole:
        raise UnsupportedError(
            "Normalize's statistics belong to all its environments, so it takes no env_ids here. "
            "Search on envs.unwrapped, and pass its observations to normalize_observations()."
        )


def _non_finite(name: str, samples: np.ndarray, ids: np.ndarray) -> NonFiniteError:
    # A finite value is to blame where its square overflows.
    row, *place = np.unravel_index(np.abs(samples).argmax(), samples.shape)
    return NonFiniteError(
        f"Env {ids[row]} gave {name}{[int(at) for at in place] or ''} = {samples[row, *place]}, "
        "which would spoil Normalize's statistics. They are as they were before this step."
    )


def _shapes(
    space: Space, wanted: bool | list[str], agents: Sequence[Any]
) -> dict[_Key, tuple[int, ...]]:
    if not wanted:
        return {}
    parts: dict[Any, Space] = (
        dict(space.items()) if isinstance(space, spaces.Dict) else {None: space}
    )
    if wanted is not True and None in parts:
        raise ConfigError(f"observations={brief(wanted)} lists keys, but the space is {space}.")
    marks = [key for key in (ALIVE, TURN) if not isinstance(parts.get(key), spaces.Box)]
    keys: list[Any] = [key for key in parts if key not in (ACTION_MASK, *marks)]
    keys = keys if wanted is True else list(wanted)
    for key in keys:
        if key not in parts:
            raise unknown("observation key", key, parts)
    if agents and OBSERVATION in keys:  # whose spaces differ, so that each has its own
        by_agent: Any = parts[OBSERVATION]
        own = {(OBSERVATION, agent): by_agent[agent] for agent in agents}
        keys, parts = [*own, *(key for key in keys if key != OBSERVATION)], parts | own
    shapes = {}
    for key in keys:
        if not isinstance(part := parts[key], spaces.Box):
            raise ConfigError(
                f"Only Box observations can be normalised, not {part}. Pass observations=False, "
                "or for a Dict the keys to normalise."
            )
        shapes[key] = part.shape
    return shapes


def _part(observations: Any, key: _Key) -> np.ndarray:
    if isinstance(key, tuple):
        return np.asarray(observations[key[0]][key[1]])
    return np.asarray(observations if key is None else observations[key])


def _taken_by_agent(parts: dict[Any, Any]) -> dict[Any, Any]:
    return {key[1]: parts.pop(key) for key in list(parts) if isinstance(key, tuple)}


def _covered(statistics: dict[_Key, Any]) -> str:
    return "a whole observation" if None in statistics else f"the keys {list(statistics)}"
