"""A Gymnasium `VectorEnv`, which steps all its environments at once and autoresets by itself.

Its own autoreset serves wherever it comes at the right moment. Any other reset of some rows needs
Gymnasium's `reset_mask` option, and a row that is about to get one steps along meanwhile.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper

from envloom.core.lockstep import Asked, Played, batched_items
from envloom.core.spaces import split
from envloom.core.suite import Recipe
from envloom.core.wrappers import layers
from envloom.env import wrapper_kinds as kinds
from envloom.errors import ConfigError, RefusedOptionError, UnsupportedError
from envloom.stages import Limit, Repeat
from envloom.suites._sources.source import Source

_FINALS = ("final_obs", "_final_obs", "final_info", "_final_info")
_ONE_EACH = "With tuned=False, make_vec builds a vector for each environment, which can."


def mode_of(envs: Any) -> AutoresetMode:
    """Of a vector or its class. Gymnasium's own share their metadata, so their attribute counts."""
    declared = getattr(envs, "metadata", {})
    declared = declared if isinstance(declared, dict) else {}
    own = getattr(envs.unwrapped, "autoreset_mode", None) if isinstance(envs, VectorEnv) else None
    return AutoresetMode(own or declared.get("autoreset_mode", AutoresetMode.NEXT_STEP))


class _WatchedOptions(dict[str, Any]):
    """A vector that does not know `reset_mask` ignores it, and resets all its environments."""

    was_read = False

    def __getitem__(self, key: str) -> Any:
        self.was_read |= key == "reset_mask"
        return super().__getitem__(key)

    def __iter__(self) -> Iterator[str]:  # so that a copy is made by reading
        return super().__iter__()

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def pop(self, key: str, *default: Any) -> Any:
        self.was_read |= key == "reset_mask"
        return super().pop(key, *default)


class GymVector(Source):
    has_threads = False

    def __init__(self, envs: Any, recipe: Recipe, size: int, closes: bool) -> None:
        self._envs, self._closes, self._all = envs, closes, np.arange(size)
        with contextlib.ExitStack() as on_error:
            on_error.callback(self.close)
            name = type(envs.unwrapped).__name__
            if envs.num_envs != size:
                raise ConfigError(f"{name} has {envs.num_envs} environments, not {size}.")
            _require_true_scores(envs)
            spaces = envs.single_observation_space, envs.single_action_space
            super().__init__(name, *spaces, recipe.render_mode)
            if recipe.render_mode not in (None, envs.render_mode):
                raise RefusedOptionError(f"Build {name} with render_mode={recipe.render_mode!r}.")
            self._mode = mode_of(envs)
            self._ended = np.zeros(size, bool)
            self._seen: Any = None
            self._infos: dict[str, Any] = {}
            """These two are what it last gave, even where that was a same-step reset's."""
            if size > 1 and any(isinstance(stage, Repeat) for stage in recipe.stages):
                raise self._refusal("repeat actions, for which an ended environment must wait")
            if any(isinstance(stage, Limit) for stage in recipe.stages):
                self._require_mask("end episodes at a limit of envloom's")
            on_error.pop_all()

    def require_mode(self, mode: AutoresetMode) -> None:
        if mode is not self._mode and (mode, self._mode.value) != (mode.DISABLED, "SameStep"):
            self._require_mask(f"give autoreset_mode={mode.value!r}, only {self._mode.value!r}")

    def answer(self, asked: Asked) -> list[Played]:
        rows, starts, ended = asked.rows, asked.starts, self._ended
        is_all, mode = len(rows) == len(ended), self._mode
        if 0 not in starts.tobytes():
            is_due = not (asked.seeds or asked.options) and ended[rows].all()
            if is_due and mode is AutoresetMode.SAME_STEP:
                ended[rows] = False
                return [self._part(rows)]
            if not (is_due and is_all and mode is AutoresetMode.NEXT_STEP):
                return [self._reset(rows, asked.seeds, asked.options)]
        if not is_all:
            raise self._refusal("step only some of its environments")
        if mode is AutoresetMode.DISABLED and ended.any():
            self._reset(ended.nonzero()[0])  # or it would refuse to step
        left = starts > ended if mode is AutoresetMode.NEXT_STEP else starts
        played = self._step(asked.actions)
        return [played, self._reset(left.nonzero()[0])] if 1 in left.tobytes() else [played]

    def render(self, row: int) -> Any:
        return self._envs.render()[row]

    def close(self) -> None:
        if self._closes:
            self._envs.close()

    def _step(self, actions: np.ndarray) -> Played:
        self._seen, rewards, terminated, truncated, infos = self._envs.step(actions)
        self._ended = np.logical_or(terminated, truncated)
        space = self.plain.observation_space
        parts = split(space, self._seen)
        if self._mode is AutoresetMode.SAME_STEP and self._ended.any():
            if "final_obs" not in infos:
                raise UnsupportedError(
                    f"{self.name} resets in the same step, so its info should have final_obs."
                )
            self._infos = {key: value for key, value in infos.items() if key not in _FINALS}
            parts = [np.array(part) for part in parts]
            for row in self._ended.nonzero()[0]:
                for part, final in zip(parts, split(space, infos["final_obs"][row]), strict=True):
                    part[row] = final
            final_infos = infos.get("final_info")
            own = _replaced(self._infos, final_infos or {}, self._ended)
            infos = own if isinstance(final_infos, dict) else self._infos
        elif "final_obs" in infos and self._mode is not AutoresetMode.SAME_STEP:
            raise UnsupportedError(
                f"{self.name} gives final_obs, so its metadata['autoreset_mode'] should be "
                "AutoresetMode.SAME_STEP."
            )
        infos = infos and _taken(infos, len(self._all), slice(None))
        return Played(self._all, parts, infos, rewards, terminated, truncated)

    def _reset(self, rows: np.ndarray, seeds: Any = None, options: Any = None) -> Played:
        """Where the seeds count up with the rows it gets one number, as every vector takes."""
        seed: Any = [seeds.get(row) for row in self._all.tolist()] if seeds else None
        firsts = {one - row for row, one in (seeds or {}).items()}
        if len(firsts) == 1 and len(seeds) == len(rows) and min(firsts) >= 0:
            (seed,) = firsts
        if len(rows) == len(self._all):
            self._seen, self._infos = self._envs.reset(seed=seed, options=options)
        elif self._seen is None or not self._reset_some(rows, seed, options):
            raise self._refusal("reset only some of its environments, since it ignores reset_mask")
        self._ended[rows] = False
        return self._part(rows)

    def _reset_some(self, rows: np.ndarray, seed: Any, options: Any) -> bool:
        mask, space = np.isin(self._all, rows), self.plain.observation_space
        before = [np.asarray(part)[~mask].tobytes() for part in split(space, self._seen)]
        watched = _WatchedOptions(options or {}, reset_mask=mask.copy())
        self._seen, self._infos = self._envs.reset(seed=seed, options=watched)
        after = [np.asarray(part)[~mask].tobytes() for part in split(space, self._seen)]
        return watched.was_read and before == after

    def _part(self, rows: np.ndarray) -> Played:
        parts = [np.asarray(part)[rows] for part in split(self.plain.observation_space, self._seen)]
        no = np.zeros(len(rows), bool)
        return Played(rows, parts, _taken(self._infos, len(self._all), rows), no * 0.0, no, no)

    def _require_mask(self, wanted: str) -> None:
        if len(self._all) > 1:
            self._reset(self._all)
            if not self._reset_some(self._all[:1], None, None):
                raise self._refusal(f"{wanted}, since it ignores the reset option reset_mask")

    def _refusal(self, wanted: str) -> RefusedOptionError:
        return RefusedOptionError(f"{self.name} cannot {wanted}. {_ONE_EACH}")


def _taken(infos: dict[str, Any], size: int, rows: Any) -> dict[str, Any]:
    """Those rows of a batched info. A value for the whole vector is given to each."""
    taken = {}
    for key, values in infos.items():
        if isinstance(values, dict):
            taken[key] = _taken(values, size, rows)
        elif np.shape(values)[:1] == (size,) if hasattr(values, "shape") else False:
            taken[key] = np.asarray(values)[rows]
        else:
            is_listed = isinstance(values, list | tuple) and len(values) == size
            each = values if is_listed else [values] * size
            is_number = all(isinstance(one, int | float | np.number | np.bool_) for one in each)
            taken[key] = (np.array(each) if is_number else np.fromiter(each, object, size))[rows]
    return taken


def _replaced(infos: dict[str, Any], finals: dict[str, Any], ended: np.ndarray) -> dict[str, Any]:
    """The info of a step before its resets."""
    size, joined = len(ended), {}
    ours, theirs = (
        {key: rest for key, *rest in batched_items(_taken(one, size, slice(None)))}
        for one in (infos, finals if isinstance(finals, dict) else {})
    )
    for key in ours | theirs:
        values, mask = ours.get(key, (None, False))
        last, last_mask = theirs.get(key, (None, False))
        held = np.where(ended, last_mask is None or last_mask, mask is None or mask)
        if isinstance(values, dict) or isinstance(last, dict):
            values = _replaced(values or {}, last or {}, ended)
        elif values is not None and last is not None:
            values = np.where(ended.reshape(-1, *[1] * (values.ndim - 1)), last, values)
        joined[key], joined[f"_{key}"] = last if values is None else values, held
    return joined


def _require_true_scores(envs: Any) -> None:
    found, core = [], envs.unwrapped
    while isinstance(envs, VectorWrapper):
        names = {kind.__name__ for kind in type(envs).__mro__}
        found += [type(envs).__name__] * bool(names & {"VectorRewardWrapper", "NormalizeReward"})
        envs = envs.env
    with contextlib.ExitStack() as closing:
        members = getattr(core, "envs", None)
        if members is None and hasattr(core, "env_fns"):  # its own are in other processes
            members = [closing.enter_context(core.env_fns[0]())]
        for env in members if isinstance(members, list) else ():
            wrappers = list(layers(env))[:-1]
            found += [
                type(layer).__name__
                for layer in wrappers
                if kinds.changes_rewards_for_training(layer) or kinds.splits_games(layer)
            ]
    config = getattr(core, "config", None) if type(core).__module__.startswith("envpool") else None
    found += [key for key in ("reward_clip", "episodic_life") if (config or {}).get(key)]
    if found:
        raise RefusedOptionError(
            f"{found[0]} in this vector hides the true scores. Apply it to the vector that envloom "
            "returns, or give make_vec a function that makes one environment."
        )
    if type(core).__module__.startswith("ale_py"):
        raise RefusedOptionError(
            "ALE's vector does not tell whether it clips rewards or ends episodes at a lost life, "
            "so its true scores are unknown. Use atari/GAME, with protocol='gymnasium'."
        )
