"""What `envloom check` finds: every rule of the kit, and then the speed.

This runs in a process of its own, which `examine.py` starts and watches.
"""

import copy
import faulthandler
import json
import re
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from envloom.config.plan import Plan
from envloom.config.resolve import describe
from envloom.core.simulator import SimulatorEnv
from envloom.errors import ConfigError, EnvloomError, UnsupportedError
from envloom.makers.env import make_pipeline, require_suite
from envloom.makers.vector import make_vec
from envloom.support.importing import load_factory
from envloom.testing import rules
from envloom.testing.play import BrokenRuleError, available, equal, play, random_actions, start
from envloom.vector.machine import usable_cores

_FACTORY = re.compile(r"([\w.]+|.+\.py):[^\W\d][\w.]*")
_TIMED_SECONDS = 0.3
_FEWEST_STEPS = 6
_WORKER_COUNTS = (0, 2)
_NEEDS_A_REPEATABLE_RUN = ("model", "seeded reset", "snapshots", "order", "actions", "vector")
_PASSED = {
    "spaces": "observations fit their space, and rewards are finite",
    "buffers": "no observation changes after it is returned",
    "outcome": "each game reports its score once",
    "global randomness": "random and numpy.random are left alone",
    "seeding": "one seed gives one trajectory",
    "generator": "a seed reaches the simulator's generator",
    "model": "its functions depend only on their arguments",
    "seeded reset": "a used environment equals a new one",
    "snapshots": "exact, in memory, from a file and in a new process",
    "order": "a step out of turn is refused",
    "actions": "bad actions are refused",
    "vector": "make_vec equals make",
}


def main() -> None:
    """Writes a line of JSON as each check begins and ends, so that a crash loses none."""
    job = json.load(sys.stdin)
    with Path(job["findings"]).open("w", buffering=1) as out, Path(job["stack"]).open("w") as stack:
        faulthandler.enable(stack)

        def begin(name: str) -> None:
            print(json.dumps({"begun": name}), file=out)
            # A native thread ends the process, so this works however the environment is stuck.
            faulthandler.dump_traceback_later(job["timeout"], exit=True, file=stack)

        try:
            for finding in _findings(job, begin):
                print(json.dumps(finding), file=out)
        except (ConfigError, UnsupportedError) as error:
            print(json.dumps({"error": str(error)}), file=out)
        print(json.dumps({"done": True}), file=out)
        faulthandler.dump_traceback_later(1, exit=True, file=stack)  # for threads that linger


def _findings(job: dict[str, Any], begin: Callable[[str], None]) -> Iterator[dict[str, Any]]:
    begin("build")
    plan = _plan(job["config"], job["options"])
    require_suite(plan)
    try:
        trial = rules.Trial.of(plan, job["steps"], _WORKER_COUNTS)
    except (Exception, SystemExit) as error:
        if isinstance(error, ConfigError) and not plan.factory:
            raise
        yield _finding("build", "failed", _described(error))
        return
    yield _finding("build", "ok", f"observes {trial.observation_space}")
    begin("play")
    try:
        rate = _steps_per_second(plan)
        # Each rule plays a few runs, which for a slow environment must be shorter.
        del trial.actions[max(_FEWEST_STEPS, round(rate * _TIMED_SECONDS)) :]
        trial.expected  # noqa: B018 (plays the run that the rules compare with)
    except (Exception, SystemExit) as error:
        is_misfit = isinstance(error, EnvloomError) and "observation" in str(error)
        yield _finding("spaces" if is_misfit else "play", "failed", _described(error))
        return
    repeats = True
    checks = {"spaces": rules.RULES["spaces"], "buffers": _buffers, **trial.rules()}
    for name, rule in checks.items():
        begin(name)
        finding = _checked(name, rule, trial, repeats)
        repeats &= name != "seeding" or finding["status"] == "ok"
        yield finding
    yield _finding("speed", "ok", f"{rate:,.0f} steps/s in one environment", steps_per_second=rate)
    yield _best_workers(plan, job["num_envs"], begin)


def _plan(config: str, options: dict[str, Any]) -> Plan:
    if not _FACTORY.fullmatch(config):
        return describe(config, **options)
    try:
        factory = load_factory(config)
    except ConfigError as error:
        try:
            return describe(config, **options)  # Gymnasium's `module:Id` looks the same
        except ConfigError:
            raise error from None
    return describe(factory, **options)


def _checked(name: str, rule: Any, trial: rules.Trial, repeats: bool) -> dict[str, Any]:
    try:
        if name == "snapshots" and (refusal := _refusal_of_snapshots(trial)):
            return _finding(name, "warning", f"refused. {refusal}")
        if name in _NEEDS_A_REPEATABLE_RUN and not repeats:
            return _finding(name, "skipped", "needs a seed that repeats")
        rule(trial)
    except BrokenRuleError as broken:
        return _finding(name, "failed", str(broken))
    except (Exception, SystemExit) as error:
        return _finding(name, "failed", _described(error))
    return _finding(name, "ok", _PASSED[name])


def _refusal_of_snapshots(trial: rules.Trial) -> str | None:
    with make_pipeline(trial.plan) as env:
        play(env, trial.actions, start(env, 0))
        try:
            env.snapshot()
        except UnsupportedError as refusal:
            return str(refusal)
    return None


def _buffers(trial: rules.Trial) -> None:
    with make_pipeline(trial.plan) as pipeline:
        env = pipeline.simulator.as_env()
        if isinstance(env, SimulatorEnv):
            return  # a suite may draw into one buffer, which the pipeline copies
        returned, ended = [], True
        for step, action in enumerate(random_actions(env.action_space, len(trial.actions), 0)):
            result = env.reset(seed=step) if ended else env.step(action)
            ended = any(result[2:4])
            returned.append((result[0], copy.deepcopy(result[0])))
            if not all(equal(*pair) for pair in returned[-3:] + returned[:1]):
                raise BrokenRuleError(
                    f"step {step} wrote into an observation that was returned earlier, which "
                    "changes it in a replay buffer too. Return a copy"
                )


def _steps_per_second(plan: Plan) -> float:
    with make_pipeline(plan) as env:
        actions = random_actions(env.action_space, 64, 0)
        seen = [env.reset(seed=0)[0]]

        def step(count: int) -> None:
            seen[0], _, *ended, _ = env.step(available(env, actions[count % 64], seen[0]))
            if any(ended):
                seen[0] = env.reset()[0]

        rate = _calls_per_second(step)
    return rate


def _best_workers(plan: Plan, num_envs: int, begin: Callable[[str], None]) -> dict[str, Any]:
    begin("workers")
    if plan.suite.real_time or plan.suite.claims(plan.recipe):
        return _finding("workers", "skipped", "the suite sets its own pace or address")
    most = min(usable_cores(), num_envs)
    rates: dict[int, float] = {}
    for workers in sorted({0, most, *(2**power for power in range(1, most.bit_length()))}):
        begin("workers")
        try:
            rates[workers] = num_envs * _vector_calls_per_second(plan, num_envs, workers)
        except Exception as error:
            return _finding("workers", "failed", f"with workers={workers}, {_described(error)}")
    best = max(rates, key=rates.__getitem__)
    tried = ", ".join(f"{rate:,.0f} at {workers}" for workers, rate in rates.items())
    detail = f"workers={best} is best for {num_envs} environments (steps/s: {tried})"
    return _finding("workers", "ok", detail, best_workers=best, steps_per_second=rates)


def _vector_calls_per_second(plan: Plan, num_envs: int, workers: int) -> float:
    with make_vec(plan, num_envs, workers=workers) as envs:
        actions = random_actions(envs.action_space, 16, 0)
        seen = [envs.reset(seed=0)[0]]

        def step(count: int) -> None:
            seen[0] = envs.step(available(envs, actions[count % 16], seen[0]))[0]

        return _calls_per_second(step)


def _calls_per_second(step: Callable[[int], None]) -> float:
    """The better of two spells, since the first may compile."""
    rates = []
    for _ in range(2):
        count, started = 0, time.perf_counter()
        while (seconds := time.perf_counter() - started) < _TIMED_SECONDS / 2 or not count:
            step(count)
            count += 1
        rates.append(count / seconds)
    return max(rates)


def _finding(name: str, status: str, detail: str, **figures: Any) -> dict[str, Any]:
    return {"check": name, "status": status, "detail": detail, **figures}


def _described(error: BaseException) -> str:
    message = str(error).partition("\nTraceback (most recent call last):")[0].strip()
    if isinstance(error, EnvloomError):
        return message
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {message} ({place.filename}, line {place.lineno})"
