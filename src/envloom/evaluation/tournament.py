"""Each of several policies against each other, with seats exchanged."""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv

from envloom.core.seeding import checked_seed, evaluation_seed
from envloom.core.team import team_of
from envloom.errors import ConfigError, brief, unknown
from envloom.evaluation.play import plans_of
from envloom.evaluation.result import Evaluation
from envloom.makers.vector import make_vec
from envloom.multiagent.policy import checked_states
from envloom.support.values import checked

Sides = Sequence[Sequence[Any]]


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Tournament:
    """What `evaluate(..., tournament=True)` returns. Printing it gives the table.

    `table["a", "b"]` is an `Evaluation` of a's games against b: first those on the first side, and
    then as many on the second.
    """

    names: tuple[Any, ...]
    results: Mapping[tuple[Any, Any], Evaluation]

    def __getitem__(self, pair: tuple[Any, Any]) -> Evaluation:
        if pair not in self.results:
            raise unknown("pair of policies", pair, map(str, self.results))
        return self.results[pair]

    @property
    def means(self) -> np.ndarray:
        """The row's mean score against the column, in the order of `names`. NaN against itself."""
        return self._matrix(lambda result: result.mean)

    @property
    def win_rates(self) -> np.ndarray | None:
        """The same for wins, where games have a winner. A draw is a win for neither."""
        has_winners = all(result.wins is not None for result in self.results.values())
        return self._matrix(lambda result: result.win_rate) if has_winners else None

    def __repr__(self) -> str:
        tables = [self._table("Mean score", "mean")]
        if self.win_rates is not None:
            tables.append(self._table("Win rate", "win_rate"))
        games = len(next(iter(self.results.values())).outcomes)
        legend = f"The row against the column, over {games} games, with 95% intervals."
        return "\n\n".join([*tables, legend])

    def _matrix(self, figure: Callable[[Evaluation], Any]) -> np.ndarray:
        names = self.names
        return np.array([[np.nan if a == b else figure(self[a, b]) for b in names] for a in names])

    def _table(self, title: str, statistic: str) -> str:
        cells = {
            pair: f"{getattr(result, statistic):.3g} {result.interval(statistic):.3g}"
            for pair, result in self.results.items()
        }
        rows = [[title, *map(str, self.names)]]
        rows += [[str(a), *(cells.get((a, b), "") for b in self.names)] for a in self.names]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def play_tournament(
    evaluate: Callable[..., Any],
    policies: Any,
    config: Any,
    sides: bool | Sides,
    state: Any,
    agents: Any,
    num_envs: int,
    options: dict[str, Any],
) -> Tournament:
    """`evaluate` plays named policies on a live vector, and refuses the options that none takes."""
    if not isinstance(policies, Mapping) or len(policies) < 2:
        raise ConfigError("A tournament needs a mapping from two or more names to their policies.")
    if agents is not None:
        raise ConfigError("In a tournament each policy plays both sides. Leave agents= out.")
    if isinstance(config, list | tuple):
        raise ConfigError("A tournament is of one task. Hold one for each.")
    if options.get("record") is not None:
        raise ConfigError("A run folder would mix a tournament's pairs. Save each pair's result.")
    states = checked_states(state, policies)
    with contextlib.ExitStack() as closing:
        envs = config
        if not isinstance(config, VectorEnv):
            options = {**options, "mode": options.get("mode") or "eval"}
            envs = make_vec(config, num_envs, autoreset_mode="SameStep", **options)
            envs, options = closing.enter_context(envs), {}
        seats = _checked_sides(envs, sides)
        seed = checked_seed(options.pop("seed", None))
        seed = plans_of(envs)[0].seed if seed is None else seed

        def play(pair: tuple[Any, Any], seed: int | None) -> dict[Any, Evaluation]:
            result: Evaluation = evaluate(
                {name: policies[name] for name in pair},
                envs,
                agents=dict(zip(pair, seats, strict=True)),
                state={name: states[name] for name in pair if name in states},
                seed=seed,
                **options,
            )
            return result.policies

        results = {}
        for a, b in itertools.combinations(policies, 2):
            # Other games for the second half, since the intervals take all to be independent.
            there, back = play((a, b), seed), play((b, a), evaluation_seed(seed))
            results[a, b], results[b, a] = _joined(there[a], back[a]), _joined(back[b], there[b])
    return Tournament(tuple(policies), results)


def _checked_sides(envs: VectorEnv[Any, Any, Any], sides: bool | Sides) -> Sides:
    if (team := team_of(envs)) is None:
        raise ConfigError(
            "A tournament needs a task with several agents, and not per_agent's rows."
        )
    listed = [[agent] for agent in team.agents] if sides is True else sides
    pair: Sides = checked("tournament", list[Any], listed)
    if len(pair) != 2:
        raise ConfigError(
            f"A tournament has two sides. Give tournament= two lists, which share out the agents "
            f"{brief(list(team.agents))}."
        )
    return pair


def _joined(first: Evaluation, second: Evaluation) -> Evaluation:
    scores = np.concatenate([first.scores, second.scores])
    return dataclasses.replace(first, scores=scores, outcomes=first.outcomes + second.outcomes)
