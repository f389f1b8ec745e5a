"""Minari's `DataCollector` for any environment, whatever its spec and its infos hold."""

import copy
import dataclasses
import string
import warnings
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from minari import DataCollector, StepDataCallback

from envloom.adapters.minari_infos import episode_infos, flat_info
from envloom.core.infos import copy_info
from envloom.core.spaces import Space, is_text
from envloom.stages.history import LazyFrames
from envloom.vector.infos import batched, columns_of

_LONGEST_TEXT = 4096


class Collector(DataCollector):
    def __init__(self, env: gymnasium.Env[Any, Any], **options: Any) -> None:
        callback = options.pop("step_data_callback", StepDataCallback)()
        options = {"record_infos": True, "jpeg_encoding": False, **options}
        super().__init__(_ForMinari(env), step_data_callback=lambda: _Keeping(callback), **options)

    def _reset_storage(self) -> None:
        super()._reset_storage()
        store = self._storage.update_episodes
        self._storage.update_episodes = lambda episodes: store(map(_with_even_infos, episodes))


class _ForMinari(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        super().__init__(env)
        self.observation_space = storable_space(env.observation_space)
        self._storable_spec = storable_spec(env.spec)

    @property
    def spec(self) -> EnvSpec | None:  # type: ignore[override]
        return self._storable_spec

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        own = {key: value for key, value in (options or {}).items() if key != "minari_autoseed"}
        return self.env.reset(seed=seed, options=own or None)


def storable_space(space: Space) -> Space:
    """Minari knows text only as `Text`, and MiniGrid's missions have a space of their own."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, storable_space(part)) for key, part in space.items()])
    if isinstance(space, spaces.Text) or not is_text(space):
        return space
    return spaces.Text(_LONGEST_TEXT, min_length=0, charset=string.printable)


def storable_spec(spec: EnvSpec | None) -> EnvSpec | None:
    """Minari would fail on a spec that holds code, at times only once all is collected."""
    try:
        if spec is not None:
            spec.to_json()
    except (TypeError, ValueError):
        warnings.warn(
            "This environment is made by code, which a data set cannot hold. All steps are kept, "
            "but recover_environment() will not work.",
            stacklevel=2,
        )
        return None
    return spec


@dataclasses.dataclass
class _Whole:
    """Minari joins dicts key by key, which fails where keys differ. It only lists these."""

    info: dict[Any, Any]


@dataclasses.dataclass
class _Keeping:
    """Minari holds on to what it is given, which the environment or the policy may write to."""

    callback: StepDataCallback

    def __call__(self, **step: Any) -> dict[str, Any]:
        data = self.callback(**step)
        observation = data["observation"]
        is_lazy = isinstance(observation, LazyFrames)
        return {
            **data,
            "observation": np.asarray(observation) if is_lazy else copy.deepcopy(observation),
            "action": copy.deepcopy(data["action"]),
            "info": _Whole(copy_info(data["info"])),
        }


def _with_even_infos(episode: Any) -> Any:
    if not isinstance(episode.infos, list):
        return episode
    infos = [whole.info for whole in episode.infos]
    columns = flat_info(batched(columns_of(np.arange(len(infos)), infos), len(infos)))
    return dataclasses.replace(episode, infos=episode_infos(columns, len(infos)))
