"""A Minari data set from the steps of a vector environment."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import VectorEnv
from minari import DataCollector, MinariDataset

from envloom.adapters.episode_table import EpisodeTable
from envloom.adapters.minari import storable_space, storable_spec
from envloom.adapters.minari_file import EpisodeFile
from envloom.adapters.minari_infos import Path, episode_infos, flat_info
from envloom.core.infos import reported_key
from envloom.core.spaces import is_array, join, leaves
from envloom.errors import UnsupportedError
from envloom.makers.specs import spec_of
from envloom.support.values import checked
from envloom.training.transitions import Moves, TransitionWrapper
from envloom.vector.vector_env import LoomVectorEnv


class VectorCollector(TransitionWrapper):
    """Episodes go to a file as they end, and `create_dataset` names it."""

    def __init__(self, envs: VectorEnv[Any, Any, Any], record_infos: bool = True) -> None:
        super().__init__(envs)
        description = _Description(envs)
        for leaf in leaves(description.observation_space) + leaves(description.action_space):
            if not (is_array(leaf) or isinstance(leaf, spaces.Text)):
                raise UnsupportedError(f"Minari cannot store values of {leaf}.")
        self._record_infos = checked("record_infos", bool, record_infos)
        self._folder = _Folder(description, jpeg_encoding=False)
        self._file = EpisodeFile(self._folder.storage)
        self._observations = EpisodeTable[int](self.num_envs)
        self._steps = EpisodeTable[int](self.num_envs)
        self._infos = EpisodeTable[Path](self.num_envs)
        self._seeds: list[int | None] = [None] * self.num_envs

    def create_dataset(self, dataset_id: str, **metadata: Any) -> MinariDataset:
        """As `DataCollector.create_dataset`. Reset before collecting for another data set."""
        with self._finished():
            return self._folder.create_dataset(dataset_id, **metadata)

    def add_to_dataset(self, dataset: MinariDataset) -> None:
        """As `DataCollector.add_to_dataset`."""
        with self._finished():
            self._folder.add_to_dataset(dataset)

    def close(self, **arguments: Any) -> None:
        try:
            self.env.close(**arguments)
        finally:
            if self._folder.storage.data_path.exists():
                self._file.close()
                self._folder.close()

    @contextlib.contextmanager
    def _finished(self) -> Iterator[None]:
        """If Minari refuses, as it does a name that is taken, all episodes are still there."""
        self._has_begun = False
        for env in range(self.num_envs):
            self._write_episode(env)
        self._file.close()
        try:
            yield
        finally:
            self._file = EpisodeFile(self._folder.storage)

    def _begin(
        self,
        envs: np.ndarray,
        observations: list[np.ndarray],
        info: dict[str, Any],
        seeds: list[int | None] | None = None,
    ) -> None:
        for env in envs.tolist():
            self._write_episode(env)
            self._seeds[env] = None if seeds is None else seeds[env]
        self._observations.append(envs, dict(enumerate(observations)))
        # In same-step mode the info's reward is that of the episode before.
        self._note_info(envs, info, without=("raw_reward",))

    def _advance(self, moves: Moves) -> None:
        self._observations.append(moves.envs, dict(enumerate(moves.observations)))
        columns = [moves.rewards, moves.terminated, moves.truncated, *moves.actions]
        self._steps.append(moves.envs, dict(enumerate(columns)))
        for envs, info in moves.infos:
            self._note_info(envs, info)

    def _note_info(
        self, envs: np.ndarray, info: dict[str, Any], without: tuple[str, ...] = ()
    ) -> None:
        if self._record_infos:
            left_out = {reported_key(info, key) for key in ("final_obs", "final_info", *without)}
            left_out |= {f"_{key}" for key in left_out}
            kept = flat_info({key: info[key] for key in info if key not in left_out})
            self._infos.append(envs, {path: column[envs] for path, column in kept.items()})

    def _write_episode(self, env: int) -> None:
        observations, infos = self._observations.take(env), self._infos.take(env)
        if not (steps := self._steps.take(env)):
            return
        rewards, terminated, truncated, *actions = map(np.concatenate, steps.values())
        truncated[-1] |= not terminated[-1]  # one that was still under way
        episode = {
            "observations": join(self.single_observation_space, iter(observations.values())),
            "actions": join(self.single_action_space, iter(actions)),
            "rewards": rewards,
            "terminations": terminated,
            "truncations": truncated,
        }
        if self._record_infos:
            columns = {path: np.concatenate(parts) for path, parts in infos.items()}
            episode["infos"] = episode_infos(columns, len(rewards) + 1)
        self._file.add(episode, self._seeds[env])


class _Description(gymnasium.Env[Any, Any]):
    """All that Minari asks of an environment when it does not step it."""

    def __init__(self, envs: VectorEnv[Any, Any, Any]) -> None:
        self.observation_space = storable_space(envs.single_observation_space)
        self.action_space = envs.single_action_space
        self.spec = storable_spec(_spec_of(envs))


def _spec_of(envs: VectorEnv[Any, Any, Any]) -> EnvSpec | None:
    """None where one environment could not replay the episodes, as under a vector wrapper."""
    if not isinstance(envs, LoomVectorEnv) or envs.source is not envs or len(set(envs.plans)) > 1:
        return None
    plan = envs.plans[0]
    is_changed = plan.changes or plan.stages or plan.wrappers or plan.factory
    if plan.suite.name == "gym" and not is_changed:
        return gymnasium.spec(plan.task)
    return spec_of(plan, "envloom/" + re.sub(r"[^\w.-]", "_", plan.name), None)


class _Folder(DataCollector):
    """Minari's own temporary folder, and its way from there to a named data set."""

    @property
    def storage(self) -> Any:
        return self._storage

    def _reset_storage(self) -> None:
        super()._reset_storage()
        # The file has the statistics of each episode already.
        self._storage.update_episode_metadata = lambda metadata: None
