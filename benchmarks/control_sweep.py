"""Holds every task of the batched path, and every other `dmc` task, against its upstream package.

The physics must agree bit for bit, observations and rewards to 1e-9, and the episode ends exactly.
Frames of `dmc` tasks must equal dm_control's own, which needs OpenGL.
"""

import argparse
import dataclasses

import gymnasium
import numpy as np
from envloom.suites.dmc.formulas import DMC_TASKS

import envloom
from envloom.suites._mujoco import loading
from envloom.suites.dmc.tasks import TASKS, default_camera
from envloom.suites.gym.mujoco import MUJOCO_TASKS

NAMES = [*(f"gym/{task}" for task in MUJOCO_TASKS), *(f"dmc/{task}" for task in DMC_TASKS)]
PLAIN = [f"dmc/{task}" for task in TASKS if task not in DMC_TASKS]
TOLERANCE = 1e-9

mujoco = loading.import_mujoco()
STATE = mujoco.mjtState.mjSTATE_INTEGRATION


class GymnasiumsOwn:
    def __init__(self, task, seed, limit):
        envloom.describe(task)  # registers Fetch, and mends its comparison of joints
        with loading.compiling():
            self.env = gymnasium.make(task, max_episode_steps=limit)
        self.model, self.data = self.env.unwrapped.model, self.env.unwrapped.data
        self.seeds = [seed]

    def reset(self):
        return joined(self.env.reset(seed=self.seeds.pop() if self.seeds else None)[0])

    def step(self, action):
        observation, *rest, _ = self.env.step(action)
        return joined(observation), *rest


def joined(seen):
    return np.hstack([seen[key] for key in sorted(seen)]) if isinstance(seen, dict) else seen


class DmControlsOwn:
    def __init__(self, task, seed, limit):
        suite = loading.import_control_suite()
        with loading.compiling():
            self.env = suite.load(*task.split("-"), task_kwargs={"random": seed})
        if limit is not None:
            self.env._step_limit = limit
        self.model, self.data = self.env.physics.model.ptr, self.env.physics.data.ptr
        spec = self.env.action_spec()
        self.low, self.high = spec.minimum.astype(np.float32), spec.maximum.astype(np.float32)

    def reset(self):
        return self.flat(self.env.reset())

    def step(self, action):
        scaled = (action.astype(np.float64) + 1) / 2 * (self.high - self.low) + self.low
        is_bounded = self.model.actuator_ctrllimited.all()
        step = self.env.step(scaled.astype(np.float32) if is_bounded else action)
        terminated = step.discount == 0
        return self.flat(step), step.reward, terminated, step.last() and not terminated

    def flat(self, step):
        return np.concatenate([np.ravel(part) for part in step.observation.values()])


def upstream(name, seed, limit=None):
    suite, task = name.split("/")
    return (GymnasiumsOwn if suite == "gym" else DmControlsOwn)(task, seed, limit)


def physics_of(env):
    state = np.empty(mujoco.mj_stateSize(env.model, STATE))
    mujoco.mj_getState(env.model, env.data, state, STATE)
    return state


def physics_in(snapshot):
    """Each row's `mjSTATE_INTEGRATION`."""
    saved = [row["env"]["simulator"] for row in snapshot.state["envs"]]
    innermost = [state["layers"][-1][1] if "layers" in state else state for state in saved]
    return [state["physics"]["state"] for state in innermost]


@dataclasses.dataclass
class Findings:
    resets: int = 0
    observation_error: float = 0.0
    reward_error: float = 0.0


def compare(name, steps, limit=None, num_envs=2, physics_every=10):
    """Raises AssertionError at the first difference. `limit` replaces the task's own.

    A snapshot takes longer than a step, so the physics is read at resets and at intervals.
    """
    found, rng = Findings(), np.random.default_rng(0)
    options = {} if limit is None else {"time_limit": limit}
    theirs = [upstream(name, 11 + row, limit) for row in range(num_envs)]
    with envloom.make_vec(name, num_envs, workers=0, seed=11, **options) as envs:
        assert envs.batched == (name in NAMES), f"{name} takes the other path"
        assert np.array_equal(joined(envs.reset()[0]), [env.reset() for env in theirs])
        ended, space = np.zeros(num_envs, bool), envs.action_space
        for step in range(1, steps + 1):
            actions = rng.uniform(space.low, space.high).astype(np.float32)
            ours = envs.step(actions)
            results = [
                (env.reset(), 0.0, False, False) if due else env.step(action)
                for env, action, due in zip(theirs, actions, ended, strict=True)
            ]
            observations, rewards, terminated, truncated = map(np.array, zip(*results, strict=True))
            found.resets += int(ended.sum())
            place = f"{name}, step {step}"
            if step % physics_every == 0 or ended.any():
                for row, env in zip(physics_in(envs.snapshot()), theirs, strict=True):
                    assert row.tobytes() == physics_of(env).tobytes(), f"physics of {place}"
            errors = np.abs(joined(ours[0]) - observations).max(), np.abs(ours[1] - rewards).max()
            assert np.max(errors) <= TOLERANCE, f"observations and rewards of {place}: {errors}"
            assert np.array_equal(ours[2:4], (terminated, truncated)), f"episode ends of {place}"
            found.observation_error = max(found.observation_error, errors[0])
            found.reward_error = max(found.reward_error, errors[1])
            ended = terminated | truncated
    return found


def compare_pixels(name, num_envs):
    """A start, a step and the next start, in the last row."""
    theirs, camera = upstream(name, 10 + num_envs), default_camera(name.removeprefix("dmc/"))
    options = {"pixels": True, "channel_order": "hwc", "size": (48, 64), "time_limit": 1}
    with envloom.make_vec(name, num_envs, workers=0, seed=11, **options) as envs:
        actions = np.full(envs.action_space.shape, 0.5, np.float32)
        ours = [envs.reset()[0][-1], envs.step(actions)[0][-1], envs.step(actions)[0][-1]]
    moves = (theirs.reset, lambda: theirs.step(actions[-1]), theirs.reset)
    for frame, move in zip(ours, moves, strict=True):
        move()
        assert np.array_equal(frame, theirs.env.physics.render(48, 64, camera)), f"pixels: {name}"
    theirs.env.physics.free()


def sweep(name, steps, pixels):
    num_envs = 2 if name in NAMES else 1
    runs = [compare(name, 125, 40, num_envs)]
    if name in NAMES:
        runs.append(compare(name, steps))
    has_pixels = pixels and name.startswith("dmc/")
    if has_pixels:
        compare_pixels(name, num_envs)
    print(
        f"{name}: same physics, episode ends{' and pixels' * has_pixels} over "
        f"{sum(run.resets for run in runs)} resets; observations within "
        f"{max(run.observation_error for run in runs):.0e}, rewards within "
        f"{max(run.reward_error for run in runs):.0e}",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*NAMES, *PLAIN])
    parser.add_argument("--steps", type=int, default=1020, help="for a task of the batched path")
    parser.add_argument("--pixels", action=argparse.BooleanOptionalAction, default=True)
    arguments = parser.parse_args()
    for name in arguments.names:
        sweep(name, arguments.steps, arguments.pixels)
