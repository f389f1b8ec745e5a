"""Peers for `atari/*`."""

import contextlib
import functools
import importlib.util
from collections.abc import Callable
from typing import Any

import cv2
import gymnasium
import numpy as np
from ale_py import ALEInterface, AtariEnv, AtariVectorEnv, LoggerMode, roms
from gymnasium import wrappers

from envloom.config.plan import Plan
from envloom.core.stage import Role
from envloom.stages import Repeat
from envloom.tools.bench.bare import bare
from envloom.tools.bench.race import Contender, stepping
from envloom.vector.machine import usable_cores

_LIKE_THE_POOLS = ("gymnasium", "dopamine", "ale-vector", "envpool")


def peers(plan: Plan, num_envs: int, closing: contextlib.ExitStack) -> dict[str, Contender]:
    """The bare emulator, and the libraries that can run this pipeline or a near one."""
    game = plan.task
    repeat: Any = next((stage for stage in plan.stages if stage.role is Role.REPEAT), Repeat(1))
    frames = (repeat.frames + (getattr(repeat, "up_to", None) or repeat.frames)) // 2
    contenders = {"bare ALE": closing.enter_context(bare_emulator(game, frames, num_envs))}

    protocol = plan.protocol.name if plan.protocol and not plan.modified else None
    if protocol in _LIKE_THE_POOLS:
        contenders |= pools(game, num_envs, closing)
    if protocol in ("gymnasium", "baselines", "efficientzero"):
        factories = [functools.partial(wrapper_stack, game, protocol)] * num_envs
        envs = gymnasium.vector.AsyncVectorEnv(factories, context="forkserver")
        contenders["Gymnasium AsyncVectorEnv"] = _started(envs, num_envs, closing)
    return contenders


def batched_peers(plan: Plan, num_envs: int, closing: contextlib.ExitStack) -> dict[str, Contender]:
    return pools(plan.task, num_envs, closing)


def pools(game: str, num_envs: int, closing: contextlib.ExitStack) -> dict[str, Contender]:
    """The C++ vector environments, with their default preprocessing and a thread for each core."""
    cores = usable_cores()
    made: dict[str, Any] = {"ALE AtariVectorEnv": AtariVectorEnv(game, num_envs, num_threads=cores)}
    if importlib.util.find_spec("envpool"):
        import envpool

        name = f"{game.title().replace('_', '')}-v5"
        made["EnvPool"] = envpool.make_gymnasium(name, num_envs=num_envs, num_threads=cores)
    return {name: _started(envs, num_envs, closing) for name, envs in made.items()}


def _started(envs: Any, num_envs: int, closing: contextlib.ExitStack) -> Contender:
    closing.callback(envs.close)
    envs.reset()
    return stepping(envs, getattr(envs, "single_action_space", envs.action_space), num_envs)


def bare_emulator(
    game: str, frames: int, num_envs: int
) -> contextlib.AbstractContextManager[Contender]:
    """Only `act`, and a reset when a game is over: no screens, no-ops or waiting for each other."""
    return bare(functools.partial(_emulators, game, frames), num_envs)


def _emulators(game: str, frames: int, count: int) -> Callable[[], None]:
    ALEInterface.setLoggerMode(LoggerMode.Error)
    emulators: list[Any] = [ALEInterface() for _ in range(count)]
    for emulator in emulators:
        emulator.setFloat("repeat_action_probability", 0.0)
        emulator.loadROM(roms.get_rom_path(game))
    codes = [action.value for action in emulators[0].getMinimalActionSet()]
    rng = np.random.default_rng()

    def step_each() -> None:
        for emulator, index in zip(emulators, rng.integers(len(codes), size=count), strict=True):
            if emulator.game_over():
                emulator.reset_game()
            for _ in range(frames):
                emulator.act(codes[index])

    return step_each


def wrapper_stack(game: str, protocol: str) -> gymnasium.Env[Any, Any]:
    """The protocol as a user would assemble it from Gymnasium wrappers."""
    cv2.setNumThreads(1)
    ALEInterface.setLoggerMode(LoggerMode.Error)
    env: Any = AtariEnv(
        game, frameskip=1, repeat_action_probability=0.0, max_num_frames_per_episode=108_000
    )
    if protocol == "gymnasium":
        return wrappers.FrameStackObservation(wrappers.AtariPreprocessing(env), 4)
    env = _DeepMindStart(
        wrappers.MaxAndSkipObservation(_Noops(env), 4), fire=protocol == "baselines"
    )
    env = wrappers.TransformReward(env, lambda reward: np.sign(float(reward)))
    if protocol == "efficientzero":
        return wrappers.ResizeObservation(wrappers.TimeLimit(env, 3_000), (96, 96))
    gray = gymnasium.spaces.Box(0, 255, env.observation_space.shape[:2], np.uint8)
    env = wrappers.TransformObservation(
        env, lambda rgb: cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), gray
    )
    return wrappers.FrameStackObservation(wrappers.ResizeObservation(env, (84, 84)), 4)


class _Noops(gymnasium.Wrapper[Any, Any, Any, Any]):
    def reset(self, **keywords: Any) -> Any:
        observation, info = self.env.reset(**keywords)
        for _ in range(self.np_random.integers(1, 31)):
            observation, *_, info = self.env.step(0)
        return observation, info


class _DeepMindStart(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Life-loss endings and the fire steps, which Gymnasium has no wrapper for."""

    def __init__(self, env: Any, fire: bool) -> None:
        super().__init__(env)
        self._fire = fire and "FIRE" in env.unwrapped.get_action_meanings()
        self._lives, self._over = 0, True

    def reset(self, **keywords: Any) -> Any:
        observation, *_, info = self.env.reset(**keywords) if self._over else self.env.step(0)
        for action in (1, 2) if self._fire else ():
            observation, *_, info = self.env.step(action)
        self._lives = info["lives"]
        return observation, info

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._over = terminated or truncated
        before, self._lives = self._lives, info["lives"]
        return observation, reward, terminated or 0 < self._lives < before, truncated, info
