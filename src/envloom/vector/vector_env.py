"""The engine as a Gymnasium vector environment."""

import functools
import logging
import weakref
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self, overload

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from numpy.typing import ArrayLike

from envloom.core.actions import ActionChecker
from envloom.core.seeding import seeds_per_env
from envloom.core.spaces import Space
from envloom.env.snapshot import Snapshot
from envloom.errors import (
    ActionError,
    ConfigError,
    EnvloomError,
    OrderError,
    RefusedOptionError,
    brief,
)
from envloom.support.files import FilePath
from envloom.support.read_only import read_only
from envloom.support.values import Count, checked
from envloom.vector.engine import Engine
from envloom.vector.fitting import ACTIONS, OBSERVATIONS, batched_space
from envloom.vector.interrupts import Exclusive, exclusive, held_signals
from envloom.vector.results import InfoListener, StepResult, add_to
from envloom.vector.saving import Saver
from envloom.vector.shard import Timings, bypass_error
from envloom.vector.stepping import Recorder, Stepper

if TYPE_CHECKING:
    from envloom.config.plan import Plan

EnvIds = Sequence[int] | np.ndarray
SeedArgument = int | Sequence[int | None] | np.ndarray | None


class LoomVectorEnv(VectorEnv[Any, Any, np.ndarray], Exclusive):
    """What `make_vec` returns: a `gymnasium.vector.VectorEnv` with a plan and snapshots.

    Wherever a method takes `env_ids`, it addresses only those environments, and its arguments and
    results have a row for each of them, in that order.
    """

    _stepper_class: ClassVar[type[Stepper]] = Stepper
    observation_mask: np.ndarray | None = None
    action_mask: np.ndarray | None = None
    """With `pad=True`, a row of booleans for each environment: which numbers are its own."""
    steps_together = False
    """Whether its engine cannot leave some environments at rest."""
    wrapped: VectorEnv[Any, Any, Any] | None = None
    """The vector that `wrap` was given, which closes with this one."""

    def __init__(
        self,
        engine: Engine,
        plans: "Sequence[Plan]",
        first_seeds: list[int | None],
        mode: AutoresetMode,
        copy: bool,
    ) -> None:
        self._engine = engine
        self._process = held_signals.process
        spec = engine.buffers.spec
        self.plans = tuple(plans)
        """The resolved plan of each environment."""
        is_one = all(plan is plans[0] for plan in plans)
        self.plan: Plan | tuple[Plan, ...] = plans[0] if is_one else self.plans
        """The resolved plan, or one for each environment where they were given as a list."""
        self.num_envs = len(plans)
        self.autoreset_mode = mode
        self.metadata = {**spec.metadata, "autoreset_mode": mode}
        self.render_mode = spec.render_mode
        self.single_observation_space = spec.observation_space
        self.single_action_space = spec.action_space
        self._spec = spec
        self.action_space = batched_space(spec, self.num_envs, ACTIONS)
        checker = ActionChecker(spec.action_space, self.action_space if spec.other_bounds else None)
        self._stepper = self._stepper_class(engine, checker, first_seeds, mode, copy)
        self._finalizer = weakref.finalize(self, _close_unasked, self._stepper, self._process)
        self._saver = Saver(self._stepper, plans)
        self._batched = all(engine.run("is_batched"))
        self._recorder: Recorder | None = None
        self.info_listeners: list[InfoListener] = self._stepper.results.listeners

    @functools.cached_property
    def observation_space(self) -> Space:  # type: ignore[override]
        """Made when first read, since its bounds take four times the memory of a batch."""
        return batched_space(self._spec, self.num_envs, OBSERVATIONS)

    @property
    def source(self) -> "LoomVectorEnv":
        """The vector that plays the games: this one, unless it only shows another's."""
        return self

    @property
    def worker_pids(self) -> list[int]:
        return self._engine.pids()

    @property
    def batched(self) -> bool:
        """Whether one call steps many of the environments, rather than a pipeline each."""
        if self._batched and not self.closed:
            self._batched = all(self._run("is_batched"))
        return self._batched

    @property
    @exclusive
    def needs_reset(self) -> np.ndarray:
        """For each environment, whether its episode has ended and the next has yet to begin."""
        self._stepper.settle()
        return self._stepper.ended()

    @property
    @exclusive
    def at_start(self) -> np.ndarray:
        """For each environment, whether its observation is the first of an episode."""
        self._stepper.settle()
        return self._stepper.buffers.starts.copy()

    @property
    def np_random_seed(self) -> Any:
        return self.get_attr("np_random_seed")

    @property  # type: ignore[misc]
    def np_random(self) -> Any:
        return self.get_attr("np_random")

    @property
    def recorder(self) -> Recorder | None:
        return self._recorder

    def record_with(self, recorder: Recorder, attributes: Mapping[str, list[Any]]) -> None:
        """`attributes` have values for the first few environments. No snapshot holds them."""
        self._recorder = self._stepper.recorder = recorder
        for name, values in attributes.items():
            self._run("set_attr", np.arange(len(values)), values, name, False)

    @exclusive
    def reset(
        self, *, seed: SeedArgument = None, options: dict[str, Any] | list[Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Environment i gets `seed + i`. `options={"reset_mask": mask}` resets only some.

        A list of options has a dict, or None, for each environment.
        """
        seeds = seeds_per_env(seed, self.num_envs)
        each = options if isinstance(options, list) and len(options) == self.num_envs else [options]
        if not all(isinstance(own, Mapping | None) for own in each):
            raise ConfigError(
                f"options={brief(options)} is not accepted: it should be a dict, or a list with "
                f"one for each of the {self.num_envs} environments."
            )
        mask = self._reset_mask(options.get("reset_mask") if isinstance(options, Mapping) else None)
        if isinstance(options, Mapping) and "reset_mask" in options:
            options = {key: value for key, value in options.items() if key != "reset_mask"} or None
        elif isinstance(options, Mapping):
            options = dict(options)
        for env in np.flatnonzero(mask).tolist() if options else ():
            if own := options[env] if isinstance(options, list) else options:
                self.plans[env].require_reset_options(own)
        info = self._stepper.reset(mask, seeds, options)
        return self._stepper.results.observations(None), info

    @exclusive
    def step(self, actions: Any, env_ids: EnvIds | None = None) -> StepResult:
        """Step all environments, or only `env_ids` while the others rest.

        observations, rewards, terminated, truncated, info = envs.step([1, 0], env_ids=[2, 5])
        """
        return self._stepper.step(actions, None if env_ids is None else self._moving_ids(env_ids))

    def groups(self, count: int) -> list[np.ndarray]:
        """Ids for `send`, in `count` groups that each spread over all workers."""
        count = checked("count", Count, count)
        if count > self.num_envs:
            raise ConfigError(f"{self.num_envs} environments do not make {count} groups.")
        return [np.arange(first, self.num_envs, count) for first in range(count)]

    @exclusive
    def send(self, actions: Any, env_ids: EnvIds | None = None) -> None:
        """Begin a step of `env_ids`, or of all, and return at once. They form one group."""
        if self._batched or self._engine.is_inline:  # whose rows are all done together
            self._stepper.answers_singly = False
        self._stepper.send(actions, None if env_ids is None else self._moving_ids(env_ids))

    @exclusive
    def recv(self, first_ready: bool = False, *, batch_size: int | None = None) -> StepResult:
        """The step of the group that was sent earliest. `info["env_id"]` says whose each row is.

        `first_ready` takes whichever group is done first. `batch_size` takes that many
        environments, of any groups, in the order in which they were done.

            envs.send(policy(observations))
            observations, rewards, terminated, truncated, info = envs.recv(batch_size=8)
            envs.send(policy(observations), info["env_id"])
        """
        stepper, order = self._stepper, self._stepper.order
        if batch_size is not None and (type(batch_size) is not int or batch_size < 1):
            batch_size = checked("batch_size", Count, batch_size)
        if not order.sent:
            if order.fault is not None:
                order.require_ready(stepper.all)
            raise OrderError("There is nothing to receive. Call send() first.")
        stepper.answers_singly = batch_size is not None
        if batch_size is not None:
            result, ids = stepper.collect_ready(batch_size)
        else:
            group = stepper.first_ready() if first_ready else order.sent[0]
            result = stepper.collect(group)
            ids = stepper.all.copy() if group.ids is None else group.ids
        add_to(result[4], "env_id", ids, np.ones(len(ids), bool))
        return result

    def call(
        self, name: str, /, *args: Any, env_ids: EnvIds | None = None, **kwargs: Any
    ) -> tuple[Any, ...]:
        """Each environment's attribute, or its result if it is a method.

        (frame,) = envs.call("render", env_ids=[0])
        """
        if name in ("reset", "step", "close"):
            raise bypass_error(name)
        ids = np.arange(self.num_envs) if env_ids is None else self._checked_ids(env_ids)
        results = self._run("call", np.sort(ids), name, args, kwargs)
        return tuple(results[at] for at in ids.argsort().argsort())

    def get_attr(self, name: str, env_ids: EnvIds | None = None) -> tuple[Any, ...]:
        """From a worker it is a copy, and an array or a MuJoCo object is then read-only."""
        found = self.call(name, env_ids=env_ids)
        return found if self.source._engine.is_inline else tuple(map(read_only, found))

    def set_attr(self, name: str, values: Any, env_ids: EnvIds | None = None) -> None:
        """Set one value, or a list or tuple with one for each. Restarts and snapshots keep them.

        envs.set_attr("gravity", [9.8, 1.6], env_ids=[0, 3])
        """
        if name in ("reset", "step"):
            raise ConfigError(f"set_attr cannot replace {name}. Do that in the factory.")
        ids = np.arange(self.num_envs) if env_ids is None else self._checked_ids(env_ids)
        if not isinstance(values, list | tuple):
            values = [values] * len(ids)
        if len(values) != len(ids):
            raise ConfigError(f"Got {len(values)} values for {len(ids)} environments.")
        self._run("set_attr", np.sort(ids), [values[at] for at in ids.argsort()], name, True)

    def assigned(self) -> list[dict[str, Any]]:
        """For each environment, what `set_attr` has given it, before a snapshot too."""
        return [
            {name: value for name, value in values.items() if name != "monitor_rows"}
            for values in self._engine.recovery.assigned()
        ]

    def render(self) -> tuple[Any, ...]:
        return self.call("render")

    @overload
    def snapshot(self, /, env_ids: int | None = None) -> Snapshot: ...

    @overload
    def snapshot(self, /, env_ids: EnvIds) -> list[Snapshot]: ...

    @exclusive
    def snapshot(self, /, env_ids: int | EnvIds | None = None) -> Snapshot | list[Snapshot]:
        """Everything that later steps depend on. It restores at any worker count.

        With `env_ids` it gives a snapshot for each, or just one for a single number. Those restore
        into any row, and into `make` of the same plan.
        """
        if env_ids is None:
            return self._saver.whole()
        if isinstance(env_ids, int | np.integer):
            return self._saver.single(self._checked_ids([env_ids]))[0]
        return self._saver.single(self._checked_ids(env_ids))

    @exclusive
    def restore(
        self,
        snapshot: Snapshot | Sequence[Snapshot],
        env_ids: int | EnvIds | None = None,
        *,
        seed: SeedArgument = None,
        simulator_only: bool = False,
    ) -> Any:
        """Return to a snapshot, and give the observations there. A failure changes nothing.

        It takes a vector's snapshot, one environment's for all of `env_ids`, or a list with one
        for each. With a `seed`, later steps draw other random numbers: the i-th environment's come
        from `seed + i`. With `simulator_only`, the snapshot may be of another plan of this game.

            observations = envs.restore(envs.snapshot(env_ids=0), env_ids=[1, 2, 3], seed=7)
        """
        listed = [env_ids] if isinstance(env_ids, int | np.integer) else env_ids
        ids = None if listed is None else self._checked_ids(listed)
        seeds = seeds_per_env(seed, self.num_envs if ids is None else len(ids))
        if type(simulator_only) is not bool:
            simulator_only = checked("simulator_only", bool, simulator_only)
        self._saver.restore(snapshot, ids, seeds, simulator_only)
        return self._stepper.results.observations(ids)

    def save(self, path: FilePath) -> None:
        self.snapshot().save(path)

    def load(self, path: FilePath) -> Any:
        return self.restore(Snapshot.load(path))

    def timings(self) -> list[tuple[int, Timings]]:
        """For each worker, how many environments it holds and its `Timings`."""
        return self._run("report")

    def close_extras(self, **kwargs: Any) -> None:
        if self._process == held_signals.process:  # a fork leaves its parent's workers alone
            try:
                self._close()
            finally:
                held_signals.uninstall()
                if self.wrapped is not None:
                    self.wrapped.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @exclusive
    def _close(self) -> None:
        self.closed = True
        self._finalizer.detach()
        del self._saver
        vars(self).pop("_stepper").close()  # lets go of the shared memory

    @exclusive
    def _run(self, command: str, rows: np.ndarray | None = None, *arguments: Any) -> list[Any]:
        self._stepper.settle()
        return self._engine.run(command, rows, *arguments)

    def _moving_ids(self, env_ids: ArrayLike) -> np.ndarray:
        ids = self._checked_ids(env_ids)
        if self.steps_together and len(ids) < self.num_envs:
            raise RefusedOptionError(
                f"{self.plans[0].name} steps all its environments at once, so it takes no env_ids."
            )
        return ids

    def _checked_ids(self, env_ids: ArrayLike) -> np.ndarray:
        ids = np.array(env_ids)
        listed = ids.tolist() if ids.ndim == 1 and ids.dtype.kind in "iu" else []
        if (
            not listed
            or len(set(listed)) < len(listed)
            or not 0 <= min(listed) <= max(listed) < self.num_envs
        ):
            raise ActionError(
                f"env_ids={brief(env_ids)} is not accepted: it should list different whole "
                f"numbers from 0 to {self.num_envs - 1}."
            )
        return ids.astype(np.int64, copy=False)

    def _reset_mask(self, given: Any) -> np.ndarray:
        mask = np.ones(self.num_envs, bool) if given is None else np.array(given)
        if mask.dtype != bool or mask.shape != (self.num_envs,):
            raise ConfigError(
                f"reset_mask={brief(given)} is not accepted: it should be {self.num_envs} booleans."
            )
        return mask


def _close_unasked(stepper: Stepper, process: int) -> None:
    """When the vector is dropped or the program ends, there is no caller to raise to."""
    if process == held_signals.process:
        held_signals.uninstall()
        try:
            stepper.close()
        except EnvloomError as error:
            logging.getLogger("envloom").error("%s", error)
