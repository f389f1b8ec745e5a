"""What `evaluate` returns."""

import dataclasses
import functools
from typing import Any

import numpy as np

from envloom.config.differences import labels_of
from envloom.config.plan import Plan
from envloom.errors import UnsupportedError, brief
from envloom.evaluation import atari, result_file, statistics
from envloom.evaluation.atari_scores import REFERENCES
from envloom.evaluation.benchmarks import benchmark_of
from envloom.evaluation.statistics import Interval
from envloom.records.metrics import by_key
from envloom.support.files import FilePath
from envloom.support.values import choose


def _as_one_run(tables: np.ndarray) -> np.ndarray:
    """A run's score on each of several tasks is the mean of its games. One task's games stay."""
    return tables.swapaxes(-1, -2) if tables.shape[-2] == 1 else tables.mean(-1, keepdims=True)


_ESTIMATORS: dict[str, statistics.Estimator] = {
    "mean": statistics.mean,
    "median": lambda tables: statistics.median(_as_one_run(tables)),
    "iqm": lambda tables: statistics.iqm(_as_one_run(tables)),
}


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """One policy's games. Each task has a plan and the same number of games.

    Arrays have an entry for each game: task by task, then environment by environment.

    Example:
        result = envloom.evaluate("random", "CartPole-v1", seed=0)
        print(result.mean, result.interval())
        result.save("ppo-seed0.json")
    """

    plans: tuple[Plan, ...]
    scores: np.ndarray
    """Of whole games. Where agents may be opponents, a column for each."""
    outcomes: tuple[dict[str, Any], ...]
    """Each game's `outcome`, with its `task`, `env`, `truncated`, `succeeded` and `metrics`."""
    is_human_normalized: bool = False
    method: str | None = None
    """The name under which `compare` takes it."""
    attributes: tuple[dict[str, str], ...] = ()
    """For each plan of a live vector, what `set_attr` had changed, as numbers or digests."""

    @property
    def steps(self) -> np.ndarray:
        return np.array([outcome["steps"] for outcome in self.outcomes], np.int64)

    @property
    def mean(self) -> float:
        return float(statistics.mean(self._table))

    @property
    def median(self) -> float:
        """Of the games of one task, or of the mean scores of several tasks."""
        return float(_ESTIMATORS["median"](self._table))

    @property
    def iqm(self) -> float:
        """The mean of the middle half: of one task's games, or of several tasks' mean scores."""
        return float(_ESTIMATORS["iqm"](self._table))

    @functools.cached_property
    def metrics(self) -> dict[str, np.ndarray]:
        """What `metrics=` asked for. NaN stands for a game that never reported the key."""
        return self._columns("metrics")

    @property
    def successes(self) -> np.ndarray | None:
        """Whether each game succeeded, where every task reports `is_success` or `success`."""
        told = np.array([outcome.get("succeeded") for outcome in self.outcomes], np.float64)
        return None if np.isnan(self._by_task(told)).all(1).any() else np.asarray(told == 1)

    @property
    def success_rate(self) -> float | None:
        return None if (successes := self.successes) is None else float(successes.mean())

    @property
    def wins(self) -> np.ndarray | None:
        """Whether each game was won, where games have a winner."""
        won = [outcome.get("won") for outcome in self.outcomes]
        return None if None in won else np.array(won, bool)

    @property
    def win_rate(self) -> float | None:
        return None if (wins := self.wins) is None else float(wins.mean())

    @property
    def benchmark_scores(self) -> dict[str, float]:
        """The figures by which the tasks' suite is judged, where it defines any."""
        scores = benchmark_of(plan.name for plan in self.plans).scores
        return {name: float(score(self.metrics)) for name, score in scores.items()}

    @property
    def agents(self) -> dict[Any, "Evaluation"]:
        """With several agents, a result for each."""
        return self._views("by_agent")

    @property
    def policies(self) -> dict[Any, "Evaluation"]:
        """A result for each named policy. Its score in a game is the mean over its agents."""
        return self._views("by_policy")

    @property
    def tasks(self) -> tuple["Evaluation", ...]:
        """One result for each of `plans`."""
        size = len(self.outcomes) // len(self.plans)
        return tuple(
            dataclasses.replace(
                self,
                plans=(plan,),
                scores=self.scores[at * size : (at + 1) * size],
                outcomes=self.outcomes[at * size : (at + 1) * size],
                attributes=self.attributes[at : at + 1],
            )
            for at, plan in enumerate(self.plans)
        )

    @property
    def human_normalized(self) -> "Evaluation | None":
        """With 0 for random play and 1 for the human tester, or None with the reason below."""
        if self.is_human_normalized:
            return self
        if self.why_not_human_normalized is not None:
            return None
        references = [REFERENCES[str(atari.game_of(plan))] for plan in self.plans]
        random, human = np.array(references).T[..., None]
        scores = ((self._table - random) / (human - random)).ravel()
        return dataclasses.replace(self, scores=scores, is_human_normalized=True)

    @functools.cached_property
    def why_not_human_normalized(self) -> str | None:
        for task in self.tasks:
            plan = task.plans[0]
            if reason := atari.why_references_do_not_apply(plan):
                return reason
            # A wrapper's limit does not show in the plan. The margin is for start sequences.
            cuts = [game["frames"] for game in task.outcomes if game.get("truncated")]
            if cuts and min(cuts) < 0.99 * atari.SHORTEST_LIMIT:
                return f"{plan.name} was cut at {min(cuts):,.0f} frames, the references at 108,000"
        return None

    def interval(
        self, statistic: str = "mean", confidence: float = 0.95, seed: int = 0
    ) -> Interval:
        """For mean, median, iqm, success_rate, win_rate, a metric's mean or a benchmark score.

        A rate gets Wilson's binomial interval. The others get a percentile bootstrap, in which
        games are resampled within their task.
        """
        rates = {"success_rate": self.successes, "win_rate": self.wins}
        columns = {**self.metrics, **{k: v for k, v in rates.items() if v is not None}}
        scores = benchmark_of(plan.name for plan in self.plans).scores
        name = choose("statistic", statistic, [*columns, *scores, *_ESTIMATORS])
        estimator: statistics.Estimator
        if name in _ESTIMATORS:
            table, estimator = self._table, _ESTIMATORS[name]
        elif name in scores:
            table = self._by_task(np.arange(len(self.outcomes)))
            estimator = functools.partial(self._benchmark_score_of, scores[name])
        elif columns[name].ndim > 1:
            raise UnsupportedError(f"The metric {name!r} is an array, so it has no one interval.")
        elif np.isin(values := columns[name], (0, 1)).all():
            return statistics.binomial_interval(int(values.sum()), len(values), confidence)
        else:
            table, estimator = self._by_task(values), statistics.mean
        return statistics.bootstrap_interval(table, estimator, confidence, seed)

    def save(self, path: FilePath) -> None:
        """Write the games and their plans as JSON, which `load` and `compare` read."""
        fields = (getattr(self, name) for name in result_file.Contents._fields)
        result_file.write(path, result_file.Contents(*fields))

    @classmethod
    def load(cls, path: FilePath) -> "Evaluation":
        """What `save` wrote. It runs no code."""
        return cls(*result_file.read(path))

    def __repr__(self) -> str:
        subject = self.plans[0].name if len(self.plans) == 1 else f"{len(self.plans)} tasks"
        if self.scores.ndim > 1:
            sides = self.policies or self.agents
            figures = {f"mean of {name}": side.mean for name, side in sides.items()}
        elif len(self.plans) > 1 and not self.is_human_normalized:
            # The tasks' scales may differ too much to share a mean.
            named = zip(labels_of(self.plans), self.tasks[:3], strict=False)
            figures = {f"mean of {label}": task.mean for label, task in named}
        else:
            figures = {"mean": self.mean, "median": self.median, "IQM": self.iqm}
        rates = {"success rate": self.success_rate, "win rate": self.win_rate}
        told = (f"{name} {x:g}" for name, x in {**figures, **rates}.items() if x is not None)
        return f"<Evaluation of {subject}: games {len(self.outcomes)}, {', '.join(told)}>"

    @property
    def _table(self) -> np.ndarray:
        if self.scores.ndim > 1:
            raise UnsupportedError(
                f"The agents {brief(list(self.agents))} may be opponents, so they have no one "
                "score. Read result.agents[name] or result.policies[name]. For agents that "
                "cooperate, evaluate with team_reward=True."
            )
        return self._by_task(self.scores)

    def _by_task(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(len(self.plans), -1)

    def _columns(self, key: str) -> dict[Any, np.ndarray]:
        return by_key([outcome.get(key, {}) for outcome in self.outcomes])

    def _views(self, key: str) -> dict[Any, "Evaluation"]:
        columns = self._columns(key)

        def outcomes_of(name: Any) -> tuple[dict[str, Any], ...]:
            wins = (game.get(f"won_{key}", {}) for game in self.outcomes)
            pairs = zip(self.outcomes, wins, strict=True)
            return tuple({**game, "won": won[name]} if name in won else game for game, won in pairs)

        return {
            name: dataclasses.replace(self, scores=own, outcomes=outcomes_of(name))
            for name, own in columns.items()
        }

    def _benchmark_score_of(self, score: Any, games: np.ndarray) -> np.ndarray:
        picks = games.reshape(-1, len(self.outcomes))
        values = [score({key: v[pick] for key, v in self.metrics.items()}) for pick in picks]
        return np.reshape(values, games.shape[:-2])
