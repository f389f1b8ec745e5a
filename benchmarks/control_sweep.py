"""Holds every MuJoCo task of the batched path against its upstream package.

The physics must agree bit for bit, and so must observations, rewards and episode ends.
Frames of `dmc` tasks must equal dm_control's own, which needs OpenGL.
"""

import argparse
import dataclasses

import gymnasium
import numpy as np

import envloom
from envloom.suites._mujoco import loading
from envloom.suites.dmc.tasks import TASKS, default_camera
from envloom.suites.gym.mujoco import MUJOCO_TASKS

NAMES = [*(f"gym/{task}" for task in MUJOCO_TASKS), *(f"dmc/{task}" for task in TASKS)]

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
        self.env._step_limit = limit or 1000  # lqr has none of its own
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


def compare(name, steps, limit=None, num_envs=2, physics_every=10):
    """Raises AssertionError at the first difference. `limit` replaces the task's own.

    A snapshot takes longer than a step, so the physics is read at resets and at intervals.
    """
    found, rng = Findings(), np.random.default_rng(0)
    options = {} if limit is None else {"time_limit": limit}
    theirs = [upstream(name, 11 + row, limit) for row in range(num_envs)]
    with envloom.make_vec(name, num_envs, workers=0, seed=11, **options) as envs:
        assert envs.batched, f"{name} takes the plain path"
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
            assert np.max(errors) == 0, f"observations and rewards of {place}: {errors}"
            assert np.array_equal(ours[2:4], (terminated, truncated)), f"episode ends of {place}"
            ended = terminated | truncated
    return found


def climb(theirs, rng, tries):
    """Stops in states whose next step earns more and more, and in some misses on the way."""
    physics, model, data = theirs.env.physics, theirs.model, theirs.data
    best, most, shown = np.hstack([model.qpos0, np.zeros(model.nv)]), 0, 0
    scales = np.repeat([1, 5], [model.nq, model.nv])

    def place(joints):
        mujoco.mj_resetData(model, data)
        data.qpos, data.qvel = np.split(joints, [model.nq])
        mujoco.mj_normalizeQuat(model, data.qpos)
        mujoco.mj_forward(model, data)

    for attempt in range(tries):
        is_moved = rng.random(len(best)) < rng.choice([2 / len(best), 0.5])
        tried = best + is_moved * scales * rng.normal(0, 10 ** rng.uniform(-2, 0.5), len(best))
        try:
            place(tried)
            mujoco.mj_step(model, data, theirs.env._n_sub_steps)
            mujoco.mj_step1(model, data)
        except mujoco.FatalError:
            continue  # more contacts than the model has memory for
        if data.warning.number.any():
            continue
        if (reward := theirs.env.task.get_reward(physics)) > most:
            best, most = tried, reward
        if most > shown + 0.02 or attempt % (tries // 25) == 0:
            shown = most
            place(tried)
            yield


def compare_rewards(name, tries=2000):
    """One step of a vector and of `make` from each state of a search. Gives the rewards."""
    rng, rewards, theirs = np.random.default_rng(0), [], upstream(name, seed=0)
    with envloom.make_vec(name, 1, workers=0) as envs, envloom.make(name, seed=0) as alone:
        theirs.reset()
        alone.reset()
        physics = alone.unwrapped.physics
        for _ in climb(theirs, rng, tries):
            mujoco.mj_copyData(physics.data.ptr, physics.model.ptr, theirs.data)
            envs.restore(alone.snapshot())
            action = rng.uniform(-1, 1, theirs.model.nu).astype(np.float32)
            try:
                observation, reward, *_ = theirs.step(action)
            except loading.import_control_suite().control.PhysicsError:
                continue  # too violent a state
            for ours in (alone.step(action), [part[0] for part in envs.step(action[None])[:2]]):
                assert np.array_equal(ours[0], observation), f"an observation of {name}"
                assert ours[1] == reward, f"a reward of {name}"
            rewards.append(reward)
        assert envs.batched
    return rewards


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
    resets = compare(name, 125, 40).resets + compare(name, steps).resets
    line = f"{name}: the same over {resets} resets"
    if name.startswith("dmc/"):
        rewards = compare_rewards(name)
        line += f", for rewards from {min(rewards):.2f} to {max(rewards):.2f}"
        if pixels:
            compare_pixels(name, 2)
            line += ", and in pixels"
    print(line, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES)
    parser.add_argument("--steps", type=int, default=1020)
    parser.add_argument("--pixels", action=argparse.BooleanOptionalAction, default=True)
    arguments = parser.parse_args()
    for name in arguments.names:
        sweep(name, arguments.steps, arguments.pixels)
