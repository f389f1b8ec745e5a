"""What the suite's settings and snapshots add to an environment that is already built."""

from typing import Any

import gymnasium
from gymnasium import spaces

from envloom.core.spaces import is_shareable
from envloom.errors import ConfigError, RefusedOptionError
from envloom.snapshots.stock import Keeper, chain, needs_keeper
from envloom.suites._mujoco.observing import Entries
from envloom.suites.gym.box2d import EpisodeLog, WorldLog
from envloom.support.values import choose

Env = gymnasium.Env[Any, Any]

_STOCK_MUJOCO = ("gymnasium.envs.mujoco.", "gymnasium_robotics.envs.fetch.")
"""Known to draw nothing of their own and to read no contacts of the step before."""
_ONE_WORLD = "gymnasium.envs.box2d.bipedal_walker"


def prepared(
    env: Env, renderer: str, pixels: bool, keys: tuple[str, ...] | None, entries: Entries | None
) -> Env:
    *wrappers, base = chain(env)
    module = type(base).__module__
    keeper: type[Keeper] = WorldLog if module == _ONE_WORLD else EpisodeLog
    has_cameras = getattr(base, "mujoco_renderer", None) is not None
    if module.startswith(_STOCK_MUJOCO) or renderer != "gl" or (entries and has_cameras):
        if not has_cameras:
            raise RefusedOptionError(f"{base} cannot honour renderer: it has no mujoco_renderer.")
        from envloom.suites.gym import physics  # loads MuJoCo

        physics.draw_by(base, renderer)
        keeper = physics.KeptPhysics if module.startswith(_STOCK_MUJOCO) else keeper
    # ALE's sticky actions draw from a generator that no reset or attribute reaches.
    if needs_keeper(base) and is_shareable(base.observation_space) and not hasattr(base, "ale"):
        if wrappers:
            wrappers[-1].env = keeper(base)
        else:
            env = keeper(base)
    if pixels and keys and not (entries and entries.has_state):
        raise ConfigError(
            "pixels=True and observation_keys exclude each other. Keep one, or set "
            "observe=['state', 'pixels']."
        )
    if pixels and env.render_mode != "rgb_array":
        raise RefusedOptionError(
            f"pixels=True needs render_mode='rgb_array', not {env.render_mode!r}."
        )
    env = _flattened(env, keys) if keys else env
    if entries is not None:
        return _observing(env, entries) if has_cameras else _beside_render(env, entries)
    return gymnasium.wrappers.AddRenderObservation(env) if pixels else env


def _observing(env: Env, entries: Entries) -> Env:
    from envloom.suites._mujoco.cameras import camera_number

    base: Any = env.unwrapped
    for picture in entries.pictures.values():
        if picture.camera is not None:
            camera_number(base.model, picture.camera)

    def observe(state: Any) -> dict[str, Any]:
        if entries.pictures and hasattr(base, "_render_callback"):
            base._render_callback()  # Gymnasium-Robotics shows the goal there
        return entries.joined(state, base.mujoco_renderer.picture)

    size = base.mujoco_renderer.height, base.mujoco_renderer.width
    space = entries.space(env.observation_space, size)
    return gymnasium.wrappers.TransformObservation(env, observe, space)


def _beside_render(env: Env, entries: Entries) -> Env:
    """For an environment with one view, and only its colours."""
    if others := entries.pictures.keys() - {"pixels"}:
        raise RefusedOptionError(
            f"{env.unwrapped} cannot show {', '.join(sorted(others))}: it has no mujoco_renderer."
        )
    size: Any = (0, 0)
    if entries.pictures:  # the wrapper knows how to find a frame's size
        size = gymnasium.wrappers.AddRenderObservation(env).observation_space.shape
    space = entries.space(env.observation_space, size[:2])
    return gymnasium.wrappers.TransformObservation(
        env, lambda state: entries.joined(state, lambda _: env.render()), space
    )


def _flattened(env: Env, keys: tuple[str, ...]) -> Env:
    whole = env.observation_space
    if not isinstance(whole, spaces.Dict):
        raise RefusedOptionError(f"observation_keys needs a Dict observation, not {whole}.")
    names = [key if key in whole.spaces else choose("observation key", key, whole) for key in keys]
    kept = spaces.Tuple([whole[name] for name in names])
    return gymnasium.wrappers.TransformObservation(
        env,
        lambda parts: spaces.flatten(kept, tuple(parts[name] for name in names)),
        spaces.flatten_space(kept),
    )
