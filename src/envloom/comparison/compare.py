"""From the runs of several methods to a `Comparison`."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from envloom.comparison.comparison import Comparison
from envloom.comparison.runs import ColumnNames, SeedsInTurn
from envloom.comparison.scales import Normalization
from envloom.comparison.study import Study
from envloom.errors import ConfigError, brief


def compare(
    methods: Any,
    *,
    tasks: Sequence[str] | str | None = None,
    metric: str = "score",
    normalize: Normalization = "auto",
    published: Sequence[str] | str = (),
    accept_differences: bool | Sequence[str] | str = False,
    columns: ColumnNames | None = None,
    agent: str | None = None,
    last_games: int | None = None,
    last_points: int | None = None,
    seeds_in_turn: SeedsInTurn | None = None,
) -> Comparison:
    """Compare methods over training runs and tasks, with stratified bootstrap intervals.

    Args:
        methods: Each name's runs: evaluations, run folders, files of scores, folders of those, a
            pattern such as "runs/{task}/seed{seed}", a DataFrame, or an array of runs by tasks.
            Or, without the mapping, any of these that name their methods.
        tasks: A list, or a set such as "atari100k". It also names an array's columns, and the
            task of a file that names none. By default all that any method ran.
        metric: "score", "success_rate", "win_rate", a suite's figure or a recorded metric.
        normalize: "human", a suite's ranges such as "procgen/easy", the (low, high) that become
            0 and 1, or those by task. None averages scores as they are. "auto" takes the
            reference scores that apply to every run, and averages only what shares a scale.
        published: Methods to add from `PUBLISHED_SCORES`.
        accept_differences: True, or the names of the differences between plans that you accept.
            Any other raises `NotComparableError`.
        columns: Your titles or tags for "method", "task", "seed", "step" and "score", or None
            where tables have no such column. Several make one name together; for the step and
            the score, each file gives the first that it has.
        agent: The one whose scores count. Otherwise opponents are shown one by one.
        last_games: How many of a run folder's last games make its score. By default a tenth,
            from 10 to 100.
        last_points: How many of the last points of any other curve do. By default one.
        seeds_in_turn: Whether seeds that were recorded into one folder, one after another and
            with no snapshot between them, are "runs" or "one run".

    Example:
        scores = {"ours": {"maze": [0.8, 0.9, 0.7]}, "dqn": {"maze": [0.5, 0.7, 0.4]}}
        comparison = envloom.compare(scores)
        print(comparison["ours"].iqm, comparison["ours"].interval("iqm"))
    """
    study = Study(
        tasks,
        metric=metric,
        agent=agent,
        columns=columns,
        last_games=last_games,
        last_points=last_points,
        seeds_in_turn=seeds_in_turn,
    )
    is_source = isinstance(methods, str | os.PathLike | Iterator) or hasattr(methods, "iloc")
    if isinstance(methods, Mapping) and methods:
        for name, runs in methods.items():
            study.add(str(name), runs)
    elif is_source or (isinstance(methods, list | tuple) and methods):
        study.add_all(methods)
    else:
        raise ConfigError(
            f"compare takes a mapping from each method's name to its runs, a table or a folder "
            f"of runs, not {brief(methods)}."
        )
    study.add_published(published)
    return study.comparison(normalize, accept_differences)
