"""The rules, one function each."""

import copy
import dataclasses
import functools
import math
import random
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from gymnasium import spaces
from pydantic import Field

from envloom.config.plan import Plan
from envloom.config.resolve import describe
from envloom.core.infos import outcome_of, reported_key
from envloom.core.model import ModelEnv
from envloom.errors import (
    ActionError,
    ClosedError,
    EnvloomError,
    OrderError,
    UnsupportedError,
    brief,
)
from envloom.makers.env import make_pipeline
from envloom.makers.users_code import runs_users_code
from envloom.makers.vector import make_vec
from envloom.stages import Limit
from envloom.support.values import Count, Natural, checked
from envloom.testing.play import (
    BrokenRuleError,
    Record,
    available,
    equal,
    play,
    play_vector,
    random_actions,
    require,
    require_same,
    run,
    run_vector,
    start,
)

_SEED = 7
_LATER_EPISODES, _STEPS_OF_EACH = 3, 10
_OF_SEEDS = ("global randomness", "seeding", "generator", "model", "seeded reset")


class ConformanceError(EnvloomError, AssertionError):
    """An environment broke a rule. The message begins with the rule's name."""


@dataclasses.dataclass
class Trial:
    plan: Plan
    actions: list[Any]
    workers: tuple[int, ...]
    observation_space: spaces.Space[Any]
    is_model: bool

    @classmethod
    def of(cls, plan: Plan, steps: int, workers: tuple[int, ...]) -> "Trial":
        with make_pipeline(plan) as env:
            actions = random_actions(env.action_space, steps, _SEED)
            is_model = isinstance(env.unwrapped, ModelEnv)
        return cls(plan, actions, workers, env.observation_space, is_model)

    def rules(self) -> dict[str, Callable[["Trial"], None]]:
        """Those that apply. Gymnasium makes a factory's generator on demand."""
        unfit = set(_OF_SEEDS if self.plan.suite.real_time else ())
        unfit |= {"generator"} if self.plan.factory else set()
        unfit |= set() if self.is_model else {"model"}
        return {name: rule for name, rule in RULES.items() if name not in unfit}

    @functools.cached_property
    def expected(self) -> list[Record]:
        with make_pipeline(self.plan) as env:
            records = run(env, _SEED, self.actions)
        return records

    def require_same(self, expected: list[Record], found: list[Record], what: str) -> None:
        """In real time no two runs are alike, so only the form of what they show can be."""
        if self.plan.suite.real_time:
            expected, found = _forms(expected), _forms(found)
        require_same(expected, found, what)


def _forms(records: list[Record]) -> list[Record]:
    shown = (np.asarray(record["observation"]) for record in records)
    return [{"shape and dtype": (seen.shape, seen.dtype.name)} for seen in shown]


def check(config: Any, *, steps: int = 60, workers: Sequence[int] = (0, 2), **options: Any) -> None:
    """Raises `ConformanceError` at the first rule that a config or a `ModelEnv` breaks.

    Each rule plays about `steps` random actions. `workers` lists the counts to try `make_vec` at.
    Other keywords are options, as for `make`.

    Example:
        envloom.testing.check("CartPole-v1", steps=20, workers=[0], frame_stack=2)
    """
    steps = checked("steps", Annotated[Count, Field(ge=2)], steps)
    counts = checked("workers", tuple[Natural, ...], workers)
    if isinstance(config, ModelEnv):
        config = functools.partial(copy.deepcopy, config)
    plan = describe(config, **options)
    trial = Trial.of(plan, steps, counts)
    for name, rule in trial.rules().items():
        try:
            rule(trial)
        except BrokenRuleError as broken:
            raise ConformanceError(f"{name}: in {plan.name}, {broken}.") from None
        except Exception as error:
            raise ConformanceError(f"{name}: {plan.name} raised {error!r}.") from error


def _spaces(trial: Trial) -> None:
    space = trial.observation_space
    for record in trial.expected:
        seen, reward = record["observation"], record["reward"]
        if isinstance(space, spaces.Box):
            seen = np.asarray(seen)  # lazy frames
        if not space.contains(seen):  # printing an image is slow
            raise BrokenRuleError(f"the observation {brief(seen)} is not in {space}")
        require(np.isfinite(reward).all(), f"the reward is {reward}")


def _global_randomness(trial: Trial) -> None:
    readers: dict[str, Any] = {"random": random.getstate, "numpy.random": np.random.get_state}
    with make_pipeline(trial.plan) as env:
        before = {name: read() for name, read in readers.items()}
        run(env, _SEED, trial.actions)
    for name, read in readers.items():
        advice = f"playing changed the global state of {name}. Draw from self.np_random"
        require(equal(before[name], read()), advice)


def _seeding(trial: Trial) -> None:
    with make_pipeline(trial.plan) as env:
        again = run(env, _SEED, trial.actions)
    require_same(trial.expected, again, "a second environment with the same seed")


def _seeded_reset(trial: Trial) -> None:
    with make_pipeline(trial.plan) as env:
        run(env, _SEED + 1, trial.actions[::-1])
        require_same(trial.expected, run(env, _SEED, trial.actions), "a used environment")


def _generator(trial: Trial) -> None:
    with make_pipeline(trial.plan) as env:
        draws = []
        for _ in range(2):
            env.reset(seed=_SEED)
            generator = getattr(env.simulator, "rng", None)
            if not isinstance(generator, np.random.Generator):
                raise BrokenRuleError("the simulator's rng is not a numpy.random.Generator")
            draws.append(generator.random())
        require(draws[0] == draws[1], "a seeded reset does not seed the simulator's rng")


def _model(trial: Trial) -> None:
    with make_pipeline(trial.plan) as env, make_pipeline(trial.plan) as other:
        model: Any = env.unwrapped
        twin: Any = other.unwrapped
        model.reset(seed=_SEED)
        played, steps = [], 0
        for action in random_actions(model.action_space, len(trial.actions), _SEED):
            state, generator = copy.deepcopy((model.state, model.np_random))
            observation, reward, ended, _, info = model.step(action)
            require(equal(state, info["old_state"]), "a function wrote to the state it was given")
            steps += 1
            results = copy.deepcopy((model.state, observation, reward, ended))
            played.append((state, action, steps, generator, results))
            if ended:
                model.reset()
                steps = 0
        # Backwards and on another instance, whatever is kept outside the state is wrong.
        for state, action, steps, twin.np_random, results in reversed(played):
            after = twin.transition(state, action)
            again = {
                "transition": after,
                "obs_from_state": twin.obs_from_state(after),
                "reward": twin.reward(state, action, after),
                "terminal": twin.terminal(after, steps),
            }
            for (name, found), result in zip(again.items(), results, strict=True):
                require(equal(found, result), f"{name} depends on more than its arguments")


def _snapshots(trial: Trial) -> None:
    half = len(trial.actions) // 2
    rest, expected = trial.actions[half:], trial.expected[half + 1 :]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "half.snapshot")
        with make_pipeline(trial.plan) as env:
            last = run(env, _SEED, trial.actions[:half])[-1]
            try:
                snapshot = env.snapshot()
            except UnsupportedError:
                snapshot = None
            trial.require_same(expected, play(env, rest, last), "play after snapshot()")
            if snapshot is None:
                return
            for _ in range(2):
                shown = env.restore(snapshot)
                require(equal(shown, last["observation"]), "restore() shows another observation")
                require_same(expected, play(env, rest, last), "play after restore()")
            snapshot.save(path)
        with make_pipeline(trial.plan) as env:
            env.load(path)
            require_same(expected, play(env, rest, last), "play after load() in a new environment")
    if any(trial.workers) and (trial.plan.suite.name == "gym" or runs_users_code(trial.plan)):
        _snapshot_in_a_new_process(trial)


def _snapshot_in_a_new_process(trial: Trial) -> None:
    """A worker has none of this process's globals, caches or hashes of text."""

    def future(envs: Any, observations: Any) -> list[Record]:
        (records,) = play_vector(envs, [trial.actions], (observations, {}))
        for _ in range(_LATER_EPISODES):
            records += play_vector(envs, [trial.actions[:_STEPS_OF_EACH]], envs.reset())[0]
        return records

    with make_vec(trial.plan, 1, workers=0) as envs:
        run_vector(envs, _SEED, [trial.actions])
        snapshot = envs.snapshot()
        expected = future(envs, envs.restore(snapshot))
    with make_vec(trial.plan, 1, workers=1) as envs:
        found = future(envs, envs.restore(snapshot))
    require_same(expected, found, "play after restore() in a new process")


def _outcome(trial: Trial) -> None:
    # The limit makes sure that a game ends, however long this task's own are.
    with make_pipeline(trial.plan, extra_stages=[Limit(len(trial.actions) // 2)]) as env:
        seen, _ = env.reset(seed=_SEED)
        board = env.scoring_board
        score, steps = board.score, 0  # start sequences may have scored already
        for action in trial.actions:
            seen, _, terminated, truncated, info = env.step(available(env, action, seen))
            score, steps = score + info[reported_key(info, "raw_reward")], steps + 1
            ended = terminated or truncated
            outcome = outcome_of(info)
            if ended and not env.game_goes_on:
                if outcome is None:
                    raise BrokenRuleError("a game ended with no outcome")
                # Repeats add the same rewards in another order.
                agrees = math.isclose(outcome["score"], score, rel_tol=1e-9, abs_tol=1e-9)
                require(
                    agrees and outcome["steps"] == steps,
                    f"a game of {steps} steps that scored {score} has the outcome {outcome}",
                )
            else:
                require(outcome is None, "info has an outcome while the game goes on")
            if ended:
                seen, _ = env.reset()
                score, steps = board.score, board.steps


def _order(trial: Trial) -> None:
    with make_pipeline(trial.plan) as env:
        _require_error(OrderError, env.step, trial.actions[0], "a step before the first reset")
        trial.require_same(trial.expected[:1], [start(env, _SEED)], "the reset after an early step")
    env.close()
    _require_error(ClosedError, env.step, trial.actions[0], "a step after close()")


def _actions(trial: Trial) -> None:
    with make_pipeline(trial.plan) as env:
        first = start(env, _SEED)
        for action in _bad_actions(env.action_space):
            _require_error(ActionError, env.step, action, f"the action {brief(action)}")
        records = [first, *play(env, trial.actions, first)]
        trial.require_same(trial.expected, records, "play after refused actions")


def _vector(trial: Trial) -> None:
    if not trial.workers:
        return
    count = 1 if trial.plan.suite.claims(trial.plan.recipe) else max(2, *trial.workers)
    scripts = [trial.actions[row:] + trial.actions[:row] for row in range(count)]
    singles = []
    for row, script in enumerate(scripts):
        with make_pipeline(trial.plan) as env:
            singles.append(run(env, _SEED + row, script))
    for workers in trial.workers:
        with make_vec(trial.plan, count, workers=min(workers, count)) as envs:
            for row, records in enumerate(run_vector(envs, _SEED, scripts)):
                what = f"env {row} of make_vec(workers={workers})"
                trial.require_same(singles[row], records, what)


def _bad_actions(space: Any) -> list[Any]:
    if isinstance(space, spaces.Discrete):
        return [int(space.start) - 1, int(space.start + space.n), 0.5, math.nan, [0, 0], None]
    if space.shape is None:
        return [None]
    return [np.full(space.shape, math.nan), np.zeros((2, *space.shape)), None]


def _require_error(
    kind: type[Exception], call: Callable[[Any], Any], given: Any, what: str
) -> None:
    try:
        call(given)
    except kind:
        return
    raise BrokenRuleError(f"{what} was accepted")


RULES: dict[str, Callable[[Trial], None]] = {
    "spaces": _spaces,
    "outcome": _outcome,
    "global randomness": _global_randomness,
    "seeding": _seeding,
    "generator": _generator,
    "model": _model,
    "seeded reset": _seeded_reset,
    "order": _order,
    "actions": _actions,
    "vector": _vector,
    "snapshots": _snapshots,
}
