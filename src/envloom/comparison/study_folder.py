"""Tells from the paths in a folder of runs which method each run belongs to."""

import collections
import os
import re
from pathlib import Path

from envloom.comparison.sources import SourceReader
from envloom.evaluation.result import Evaluation
from envloom.evaluation.tasks import task_key
from envloom.support.values import fold

_SEED = re.compile(r"(?<![^\W_])(?:(?:seed|run)[-_= ]?|s)\d+(?![^\W_]|\.\d)", re.IGNORECASE)
_WORD = re.compile(r"[^\W_]+")


def group_by_method(
    given: list[Path], paths: list[Path], reader: SourceReader
) -> dict[str, list[Path]]:
    """A method is what remains of a path without its task and its seed.

    So `dqn/pong/seed0`, `pong/dqn/0` and `dqn-pong-s0` are all runs of dqn. A number elsewhere, as
    in `nstep-3`, stays in the name unless it is the run's recorded seed and all runs end so.
    """
    if not paths:
        return {}
    root = Path(os.path.commonpath([os.path.abspath(path) for path in given]))
    root = root.parent if root.is_file() else root
    names, seeds = {}, {}
    for path in paths:
        inside = Path(os.path.relpath(path, root))
        if not path.is_dir():
            plans, levels = Evaluation.load(path).plans, inside.with_suffix("").parts
            tasks, seeds[path] = [plan.name for plan in plans], plans[0].to_dict().get("seed")
        else:
            run, levels = reader.run(path), inside.parts
            tasks = [plan.name for plan in run.plans]
            seeds[path] = run.writers[0].header.get("seed") if run.writers else None
        if path.is_file() and path.parent in paths:
            levels = levels[:-1]  # an evaluation inside its run's folder
        kept = (_without_tasks(_SEED.sub("", level), tasks) for level in levels)
        names[path] = [level for level in map(_tidied, kept) if level]
    ends_in_seed = all(
        words and re.search(rf"(^|[-_ ]){seeds[path]}$", words[-1]) for path, words in names.items()
    )
    methods = collections.defaultdict(list)
    for path, words in names.items():
        if ends_in_seed or (words and words[-1].isdecimal() and len(words) > 1):
            words[-1] = _tidied(re.sub(r"\d+$", "", words[-1]))
        methods["/".join(filter(None, words)) or root.name].append(path)
    return dict(methods)


def _without_tasks(level: str, tasks: list[str]) -> str:
    keys = {task_key(task) for task in tasks}
    spellings = {fold(re.sub(r"\W", "", task)) for task in tasks}
    spellings |= {fold(re.sub(r"-v\d+$", "", task.rpartition("/")[2])) for task in tasks}
    words = list(_WORD.finditer(level))
    spans = [(a.start(), b.end()) for at, a in enumerate(words) for b in words[at:]]
    for start, end in sorted(spans, key=lambda span: span[0] - span[1]):
        if task_key(level[start:end]) in keys or fold(level[start:end]) in spellings:
            return level[:start] + level[end:]
    return level


def _tidied(level: str) -> str:
    return re.sub(r"([-_ ])[-_ ]+", r"\1", level).strip("-_ .")
