"""Plays a fixed number of whole games with a policy."""

import contextlib
import copy
import dataclasses
import functools
import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, Protocol, overload

import numpy as np
from gymnasium.vector import VectorEnv, VectorWrapper
from rich import progress as bars
from rich.console import Console

from envloom.config.inputs import as_number_or_digest
from envloom.config.plan import Plan
from envloom.config.record import checked_method, checked_metrics
from envloom.core.seeding import checked_seed, evaluation_seed
from envloom.core.team import team_of
from envloom.errors import ConfigError, OrderError, SnapshotError, brief
from envloom.evaluation import tasks as task_list
from envloom.evaluation.benchmarks import benchmark_of, find_task_set
from envloom.evaluation.play import Player, plans_of
from envloom.evaluation.result import Evaluation
from envloom.evaluation.tournament import Sides, Tournament, play_tournament
from envloom.makers.vector import make_vec
from envloom.makers.wrap import borrowing, is_foreign
from envloom.multiagent.agent_rows import AgentRows
from envloom.multiagent.policy import MultiAgentPolicy, by_agent_and_policy
from envloom.multiagent.view import GamesView
from envloom.records.metrics import by_key
from envloom.suites._sources.factories import is_batch_factory
from envloom.support.files import FilePath
from envloom.support.values import Count, checked
from envloom.training.normalize import Normalize, frozen_like
from envloom.training.policies import Actor, Policy, random_policy, require_policy
from envloom.vector.vector_env import LoomVectorEnv

_DEFAULT_NUM_ENVS = 8
_log = logging.getLogger("envloom")
_Policies = Policy | str | Mapping[Any, Policy | str]


class _VecNormalize(Protocol):
    """Stable-Baselines3's, which need not be installed."""

    observation_space: Any

    def normalize_obs(self, obs: Any) -> Any: ...


_Statistics = Normalize | _VecNormalize | FilePath


@overload
def evaluate(
    policy: Any, config: Any, *, tournament: Literal[False] = False, **options: Any
) -> Evaluation: ...
@overload
def evaluate(
    policy: Any, config: Any, *, tournament: Literal[True] | Sides, **options: Any
) -> Tournament: ...
def evaluate(
    policy: _Policies | Sequence[_Policies],
    config: Any,
    *,
    episodes: int = 30,
    num_envs: int | None = None,
    metrics: Mapping[str, str] | None = None,
    state: Any = None,
    agents: Mapping[Any, Any] | None = None,
    normalize: _Statistics | Sequence[_Statistics] | Mapping[str, _Statistics] | None = None,
    method: str | None = None,
    progress: bool = True,
    tournament: bool | Sides = False,
    **options: Any,
) -> Evaluation | Tournament:
    """The true scores of whole games, in eval mode unless `mode=` is given.

    Args:
        policy: From a batch of observations to a batch of actions, or "random". For several
            tasks it may be a list, or a mapping by task. With several agents it may map names
            to policies.
        config: A config, a list of them, a task set such as "atari100k", or a live vector.
        episodes: Whole games of each task.
        num_envs: The size of every batch that the policy gets. By default up to 8, or a list's
            length.
        metrics: Info keys, each with how to reduce it over a game: max, last, mean or sum.
        state: A recurrent policy's first state, which is copied. The policy is then called as
            `policy(observations, state, starts)`, and returns `(actions, state)`.
        normalize: A `Normalize`, its saved statistics or SB3's `VecNormalize`, used frozen.
        agents: For a named policy, the agents that it plays for. By default that of its name.
        method: The name under which `compare` takes the result, wherever it is saved.
        progress: Shows a bar on standard error, if that is a terminal.
        tournament: Gives a `Tournament`, in which each named policy plays `episodes` games on each
            side against each other. With more than two agents, it lists the two sides' agents.
        **options: Those of `make_vec`, except `autoreset_mode`. `seed` makes the result repeatable.

    Example:
        result = envloom.evaluate(lambda x: (x[:, 2] > 0).astype(int), "CartPole-v1", seed=0)
        print(result.mean, result.interval())
    """
    if "autoreset_mode" in options:
        raise ConfigError("evaluate chooses autoreset_mode itself. Leave it out.")
    if tournament is not False:
        if method is not None:
            raise ConfigError("A tournament's policies have their own names. Leave method= out.")
        shared = {"episodes": episodes, "metrics": metrics, "normalize": normalize}
        play = functools.partial(evaluate, **shared, progress=progress)
        count = _DEFAULT_NUM_ENVS if num_envs is None else num_envs
        return play_tournament(play, policy, config, tournament, state, agents, count, options)
    asked = checked_metrics({} if metrics is None else metrics)
    method = checked_method(method)
    if method is not None and options.get("record") is not None:
        options["method"] = method
    with _progress_bar(checked("progress", bool, progress)) as bar:
        evaluator = _Evaluator(checked("episodes", Count, episodes), asked, state, agents, bar)
        if is_foreign(config):
            with borrowing(config, mode="eval") as envs:
                evaluator.play_live(policy, envs, normalize, {"num_envs": num_envs, **options})
        elif isinstance(config, VectorEnv):
            evaluator.play_live(policy, config, normalize, {"num_envs": num_envs, **options})
        else:
            evaluator.play_configs(policy, config, normalize, num_envs, options)
    return evaluator.result(method)


@dataclasses.dataclass
class _Evaluator:
    episodes: int
    metrics: dict[str, str]
    state: Any
    agents: Any
    bar: bars.Progress
    plans: list[Plan] = dataclasses.field(default_factory=list)
    outcomes: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    attributes: list[dict[str, str]] = dataclasses.field(default_factory=list)
    has_one_side: bool = True

    def play_configs(
        self, policy: Any, config: Any, normalize: Any, num_envs: Any, options: dict[str, Any]
    ) -> None:
        plan_options, vector_options = task_list.split_options(options)
        plan_options["mode"] = plan_options.get("mode") or "eval"
        is_list = isinstance(config, list | tuple)
        configs = config if is_list else find_task_set(config) or [config]
        tasks = task_list.tasks_of(configs, plan_options)
        policies = task_list.for_each_task("policy", policy, tasks)
        normalizers = task_list.for_each_task("normalize", normalize, tasks)
        for one in policies or [policy]:
            self._require_policy(one)
        if vector_options.get("record") is not None and self.metrics:
            vector_options["metrics"] = self.metrics
        paths = [task.plan.batched_path for task in tasks]
        own_modes = [path.own_mode for path in paths if path and path.own_mode]
        vector_options["autoreset_mode"] = own_modes[0] if own_modes else "SameStep"
        if not (policies or normalizers):
            distinct = list({task.identity: task for task in tasks}.values())
            if is_list and num_envs in (None, len(tasks)):
                try:
                    envs = make_vec([task.plan for task in tasks], **vector_options)
                except ConfigError:
                    # Their spaces differ. Any other fault shows again when they take turns.
                    if len(distinct) == 1:
                        raise
                else:
                    return self._play_own(envs, policy, normalize)
            tasks = distinct
        count = min(self.episodes, _DEFAULT_NUM_ENVS) if num_envs is None else num_envs
        folders = task_list.folders_for(tasks, vector_options.pop("record", None))
        for at, task in enumerate(tasks):
            self._play_own(
                make_vec(task.plan, count, record=folders[at], **vector_options),
                policies[at] if policies else policy,
                normalizers[at] if normalizers else normalize,
            )

    def play_live(
        self, policy: Any, envs: VectorEnv[Any, Any, Any], normalize: Any, options: dict[str, Any]
    ) -> None:
        if isinstance(policy, str) and isinstance(envs.unwrapped, AgentRows):
            envs, normalize = envs.unwrapped.env, None  # where the random policy finds its masks
        core, seed = envs.unwrapped, checked_seed(options.pop("seed", None))
        if not isinstance(core, LoomVectorEnv):
            raise ConfigError(
                f"evaluate needs true scores, which {brief(envs)} does not report. "
                "Pass a vector from make_vec, or a function that makes one environment."
            )
        if given := [key for key, value in options.items() if value is not None]:
            raise ConfigError(f"A live vector is evaluated as it stands. Leave out {given[0]}=.")
        self._require_policy(policy)
        with contextlib.ExitStack() as undo:
            if normalize is envs:
                normalize = None
            if normalize is not None and any(_normalizers_of(envs)):
                raise ConfigError("This vector is normalised already. Leave normalize= out.")
            if plans_of(envs)[0].mode == "train":
                undo.enter_context(_training_put_aside(envs, core))
            for normalizer in _normalizers_of(envs):
                undo.callback(setattr, normalizer, "frozen", normalizer.frozen)
                normalizer.frozen = True
            seeds = [plan.seed if seed is None else seed for plan in plans_of(envs)]
            self._play(envs, policy, normalize, seeds)
            assigned = core.assigned()
            for rows in _rows_by_task(plans_of(envs)):
                self.attributes.append(_as_text([assigned[row] for row in rows]))

    def result(self, method: str | None) -> Evaluation:
        reported = {name for outcome in self.outcomes for name in outcome["metrics"]}
        for key in self.metrics:
            if not any(name == key or name.startswith(f"{key}.") for name in reported):
                raise ConfigError(f"metrics names {key!r}, which no step's info held.")
        if self.has_one_side:
            scores = np.array([outcome["score"] for outcome in self.outcomes], np.float64)
        else:
            by_agent = by_key([outcome.get("by_agent", {}) for outcome in self.outcomes])
            scores = np.stack(list(by_agent.values()), axis=1)
        plans, outcomes = tuple(self.plans), tuple(self.outcomes)
        return Evaluation(plans, scores, outcomes, False, method, tuple(self.attributes))

    def _play_own(self, envs: LoomVectorEnv, policy: Any, normalize: Any) -> None:
        with envs:
            plans = plans_of(envs)
            may_split = any(
                (plan.factory and not is_batch_factory(plan.factory)) or plan.wrappers
                for plan in plans
            )
            if plans[0].mode == "eval" and may_split:
                envs.call("play_whole_games")
            self._play(envs, policy, normalize, [plan.seed for plan in plans])

    def _play(
        self, envs: VectorEnv[Any, Any, Any], policy: Any, normalize: Any, seeds: list[int | None]
    ) -> None:
        plans, seed = plans_of(envs), evaluation_seed(seeds[0])
        groups = _rows_by_task(plans)
        named, state = None, copy.deepcopy(self.state)
        if isinstance(policy, Mapping):
            policy = named = MultiAgentPolicy(policy, self.agents, envs, seed)
            state = named.first_state(self.state)
        elif isinstance(policy, str):
            policy = random_policy(envs, seed)
        # SB3's wrappers pass on the attributes of a VecNormalize within them.
        if hasattr(normalize, "normalize_obs"):
            policy, normalize = _behind(normalize, policy, envs), None
        label = plans[0].name if len(groups) == 1 else f"{len(groups)} tasks"
        core = envs.unwrapped
        per_game = core.rows_per_game if isinstance(core, GamesView) else 1
        line = self.bar.add_task(label, total=self.episodes * len(groups) * per_game)
        games = Player(
            envs if normalize is None else frozen_like(envs, normalize),
            Actor(policy, state, envs),
            _quotas(groups, self.episodes, per_game),
            {**benchmark_of(plan.name for plan in plans).metrics, **self.metrics},
            lambda: self.bar.advance(line),
        ).play(seeds)
        self.bar.remove_task(line)
        outcomes = [game for rows in groups for row in rows[::per_game] for game in games[row]]
        if isinstance(core, AgentRows):
            outcomes = [core.whole_game(outcome) for outcome in outcomes]
        if (team := core.team if isinstance(core, AgentRows) else team_of(envs)) is not None:
            for outcome in outcomes:
                outcome |= by_agent_and_policy(outcome, team, named)
            win_together = all("won" in outcome for outcome in outcomes)
            self.has_one_side &= win_together or not team.reward_shape or len(team.agents) == 1
        self.plans += [plans[rows[0]] for rows in groups]
        self.outcomes += outcomes

    def _require_policy(self, policy: Any) -> None:
        is_named = isinstance(policy, Mapping)
        if self.agents is not None and not is_named:
            raise ConfigError(
                "agents= says whom named policies play for. Give policy as a mapping."
            )
        for one in policy.values() if is_named else [policy]:
            if not (isinstance(one, str) and one == "random"):
                require_policy(one)
            elif self.state is not None and not is_named:
                raise ConfigError("The random policy has no state. Leave state= out.")


@contextlib.contextmanager
def _training_put_aside(envs: VectorEnv[Any, Any, Any], core: LoomVectorEnv) -> Iterator[None]:
    """Training goes on afterwards where it was, and its run folder does not see these games."""
    owner = envs if isinstance(envs, Normalize) and envs.env is core else core
    recorder: Any = core.recorder
    snapshot = None
    try:
        try:
            snapshot = owner.snapshot()
        except OrderError:
            # It has not begun. Its config's seed must reach training, not be lost to this call.
            core.reset()
            snapshot = owner.snapshot()
    except SnapshotError as error:
        _log.warning(
            "evaluate ends the games under way, so reset this vector afterwards. %s", error
        )
    video_rows = recorder.video_rows() if recorder else []
    nobody: Any = None
    with contextlib.ExitStack() as undo:
        if recorder is not None:
            core.record_with(nobody, {"monitor_rows": [None] * len(video_rows)})
            undo.callback(core.record_with, recorder, {"monitor_rows": video_rows})
        if snapshot is not None:
            undo.callback(owner.restore, snapshot)
        yield


def _behind(normalizer: _VecNormalize, policy: Policy, envs: VectorEnv[Any, Any, Any]) -> Policy:
    ours, theirs = envs.single_observation_space, normalizer.observation_space
    if ours.shape != theirs.shape:
        raise ConfigError(
            f"The VecNormalize is for observations of shape {theirs.shape}, not {ours.shape}."
        )
    return lambda observations, *rest: policy(normalizer.normalize_obs(observations), *rest)


def _as_text(assigned: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    """Each attribute's values among some environments."""
    texts = {}
    for name in sorted({name for one in assigned for name in one}):
        values = {as_number_or_digest(one[name]) if name in one else "unset" for one in assigned}
        texts[name] = " or ".join(sorted(values))
    return texts


def _normalizers_of(envs: VectorEnv[Any, Any, Any]) -> Iterator[Normalize]:
    while isinstance(envs, VectorWrapper | GamesView):
        if isinstance(envs, Normalize):
            yield envs
        envs = envs.env


def _rows_by_task(plans: tuple[Plan, ...]) -> list[list[int]]:
    rows: dict[Any, list[int]] = {}
    for row, plan in enumerate(plans):
        rows.setdefault(task_list.identity_of(plan), []).append(row)
    return list(rows.values())


def _quotas(groups: list[list[int]], episodes: int, rows_per_game: int) -> np.ndarray:
    quotas = np.zeros(sum(map(len, groups)), np.int64)
    for rows in groups:
        share, remainder = divmod(episodes, len(rows) // rows_per_game)
        quotas[rows] = share + (np.arange(len(rows)) // rows_per_game < remainder)
    return quotas


def _progress_bar(wanted: bool) -> bars.Progress:
    console = Console(stderr=True)
    return bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
        console=console,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
        disable=not (wanted and console.is_terminal),
    )
