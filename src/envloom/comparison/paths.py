"""What a path says of a run that recorded no method or task. Where it has two readings, nothing."""

import collections
import itertools
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import gymnasium

from envloom.comparison.runs import NotComparableError, RunScore, listed
from envloom.evaluation.task_names import suite_and_task, task_key
from envloom.support.values import fold

_TASK = "\0"
"""Stands in a path where its task was."""
_WORD = re.compile(r"[^\W_]+")
_NUMBER = re.compile(
    r"(?:(?<![^\W_])(?P<label>seed|run|s)[-_= ]?)?(?<![\d.])(?P<value>\d+)(?![^\W_]|\.\d)",
    re.IGNORECASE,
)
_SUFFIX = re.compile(r"\.(json|json\.gz|csv|tsv|txt|npz)$", re.IGNORECASE)


class _Place(NamedTuple):
    """The runs of one file or folder, with its path from the root and the numbers in that."""

    runs: list[RunScore]
    text: str
    numbers: list[re.Match[str]]


def root_of(paths: Iterable[Path]) -> Path:
    root = Path(os.path.commonpath([os.path.abspath(path) for path in paths]))
    return root.parent if root.is_file() else root


def tasks_in(paths: Sequence[Path], root: Path, wanted: Sequence[str]) -> dict[Path, str]:
    """For those that name one: as a whole level if any does, else as words that `wanted` lists."""
    spellings = {spelling: task for task in wanted for spelling in _spellings(task)}
    whole, within = {}, {}
    for path in paths:
        for level in _levels(path, root.parent):
            for part in (re.sub(r"_\d+$", "", part) for part in level.split("__")):
                if task_key(part) in spellings:
                    whole[path] = spellings[task_key(part)]
                elif part in gymnasium.registry or suite_and_task(part)[0]:
                    whole[path] = part
            if span := _span_of(level, spellings):
                within[path] = spellings[task_key(level[span])]
    return whole or within


def methods_of(runs: Sequence[RunScore], root: Path) -> dict[RunScore, str]:
    """A method is a run's path without its task and its seed.

    A number is the seed if it is written `seed3`, if the runs recorded it as theirs, or if it is
    the only one that varies and is written `s3`, `run3` or, counting from 1 as in SB3, `TASK_3`.
    """
    by_path = collections.defaultdict(list)
    for run in runs:
        by_path[run.path].append(run)
    alike = collections.defaultdict(list)
    for own in by_path.values():
        text = _text_of(own, root, runs)
        alike[_NUMBER.sub(r"\g<label>#", text)].append(_Place(own, text, [*_NUMBER.finditer(text)]))
    methods: dict[RunScore, str] = {}
    for places in alike.values():
        seeds = _seed_positions(places)
        names = [_name(place, seeds, root) for place in places]
        _require_one_reading(places, names, seeds, root)
        methods |= {run: name for at, name in enumerate(names) for run in places[at].runs}
    return methods


def require_separate_runs(method: str, runs: Sequence[RunScore]) -> None:
    """Refuses what look like checkpoints of one run, or the settings of a sweep, as more seeds."""
    by_task = collections.defaultdict(list)
    for run in runs:
        if run.path is not None:
            by_task[task_key(run.task or ""), run.agent].append(run)
    for own in by_task.values():
        if pair := _of_one_run(own):
            raise NotComparableError(
                f"{pair[0].origin} and {pair[1].origin} would be two runs of {method}, but their "
                "seeds or paths make them two results of one run, or runs of two methods. Choose "
                "files with a pattern, as in 'runs/*/final.json', or give each method its own. If "
                "they are two runs, mark with {seed} all that tells them apart in the path."
            )


def _of_one_run(runs: list[RunScore]) -> tuple[RunScore, RunScore] | None:
    paths = {run: Path(os.path.abspath(str(run.path))) for run in runs}
    root = root_of(paths.values()).parent
    levels = {run: _levels(path, root) for run, path in paths.items()}
    labels = {run: run.named_seed or _labelled_seeds("/".join(levels[run])) for run in runs}
    if len(set(labels.values())) == 1 and len({p.parent for p in paths.values()}) == len(runs):
        # The same in every run's folder, as in eval_seed0.json, it is no training run's.
        labels = {run: run.named_seed or "" for run in runs}
    seen: dict[object, RunScore] = {}
    for run in runs:
        stated = None if run.kind == "evaluation" else run.seed
        keys: list[object] = [(labels[run], stated)] * bool(labels[run] or (run.is_bare and stated))
        if run.kind == "evaluation" and run.folder is not None and not run.named_seed:
            keys.append(run.folder.folder)
        for key in keys:
            if seen.setdefault(key, run).path != run.path:
                return seen[key], run
    seeds = {run.seed for run in runs if run.kind != "evaluation"} - {None}
    if len(seeds) == len(runs) or all(run.named_seed for run in runs):
        return None
    return _two_things_vary({tuple(_WORD.findall("/".join(levels[run]))): run for run in runs})


def _two_things_vary(runs: Mapping[tuple[str, ...], RunScore]) -> tuple[RunScore, RunScore] | None:
    """As among a/best, a/final, b/best and b/final."""
    for at in reversed(range(max(map(len, runs)))):
        groups: dict[object, dict[tuple[str, ...], RunScore]] = collections.defaultdict(dict)
        for words, run in runs.items():
            groups[words[:at], words[at + 1 :]][words[at : at + 1]] = run
        for one, other in itertools.combinations((g for g in groups.values() if len(g) > 1), 2):
            if len(shared := [run for word, run in one.items() if word in other]) > 1:
                return shared[0], shared[1]
    return None


def _labelled_seeds(text: str) -> str:
    numbers = _NUMBER.finditer(text)
    return "/".join(number["value"] for number in numbers if _label(number) == "seed")


def _label(number: re.Match[str]) -> str:
    return (number["label"] or "").lower()


def _levels(path: Path, root: Path) -> list[str]:
    return [_SUFFIX.sub("", level) for level in Path(os.path.relpath(path, root)).parts]


def _spellings(task: str) -> set[str]:
    short = re.sub(r"-v\d+$", "", task.rpartition("/")[2])
    return {task_key(task), fold(task.replace("/", "")), fold(short)}


def _span_of(level: str, spellings: Iterable[str]) -> slice | None:
    """The longest stretch of whole words that spells a task."""
    words, known = list(_WORD.finditer(level)), set(spellings)
    spans = [slice(a.start(), b.end()) for at, a in enumerate(words) for b in words[at:]]
    spans.sort(key=lambda span: span.start - span.stop)
    return next((span for span in spans if task_key(level[span]) in known), None)


def _text_of(own: list[RunScore], root: Path, every: Sequence[RunScore]) -> str:
    first = own[0]
    assert first.path is not None
    levels = _levels(first.path, root)
    if first.kind == "log":
        # The name of a W&B export or of SB3's file says nothing of the method.
        in_export = first.path.parent.is_file()
        is_usual = first.path.name == "evaluations.npz" or "tfevents" in first.path.name
        levels = levels[:-2] + levels[-1:] if in_export else levels[: -1 if is_usual else None]
    elif first.kind == "evaluation" and first.folder is not None:
        beside = [run for run in every if run.folder is first.folder and run.task == first.task]
        if len({run.path for run in beside}) == 1:
            levels = _levels(first.folder.folder, root)
    spellings = {spelling for run in own if run.task for spelling in _spellings(run.task)}
    for at, level in enumerate(levels):
        if span := _span_of(level, spellings):
            levels[at] = level[: span.start] + _TASK + level[span.stop :]
    return "/".join(levels)


def _seed_positions(places: list[_Place]) -> list[int]:
    numbers = places[0].numbers
    if labelled := [at for at, number in enumerate(numbers) if _label(number) == "seed"]:
        return labelled
    values = [[int(place.numbers[at]["value"]) for place in places] for at in range(len(numbers))]
    varying = [at for at, own in enumerate(values) if len(set(own)) > 1]
    recorded = [_recorded_seed(place.runs[0]) for place in places]
    for at, number in reversed(list(enumerate(numbers))):
        stands_alone = _label(number) or _is_level(places[0].text, number)
        if list(map(str, values[at])) == recorded and (at in varying or stands_alone):
            return [at]
    trained = [place.runs[0].seed for place in places if place.runs[0].kind == "run folder"]
    if len(trained) > 1 and len(set(trained)) == 1 and trained[0] is not None:
        return []
    for at, number in reversed(list(enumerate(numbers))):
        follows_task = places[0].text[: number.start()].endswith(f"{_TASK}_")
        is_count = follows_task and min(values[at]) == 1 and max(values[at]) == len(set(values[at]))
        if (_label(number) or is_count) and varying in ([], [at]):
            return [at]
    return []


def _recorded_seed(run: RunScore) -> str | None:
    seed = run.seed if run.folder is None else run.folder.header.get("seed")
    return None if seed is None or run.is_bare else str(seed)


def _is_level(text: str, number: re.Match[str]) -> bool:
    before, after = text[: number.start()].rpartition("/")[2], text[number.end() :].split("/")[0]
    return not _WORD.search(before + after)


def _name(place: _Place, seeds: Sequence[int], root: Path) -> str:
    text = place.text
    for number in (place.numbers[at] for at in reversed(seeds)):
        text = text[: number.start()] + text[number.end() :]
    levels = (re.sub(r"([-_ ])[-_ ]+", r"\1", one) for one in text.replace(_TASK, "").split("/"))
    return "/".join(filter(None, (level.strip("-_ .") for level in levels))) or root.name


def _require_one_reading(
    places: list[_Place], names: list[str], seeds: list[int], root: Path
) -> None:
    """Names that differ only in numbers are methods if each has several runs or a shared seed."""
    runs: dict[tuple[str, str | None, str | None], list[str]] = collections.defaultdict(list)
    for name, place in zip(names, places, strict=True):
        seed = "/".join(place.numbers[at]["value"] for at in seeds)
        for run in place.runs:
            # The one seed of several evaluations may be that of their games alone.
            runs[name, run.task, run.agent].append(seed * (run.kind != "evaluation"))
    repeated = {name for (name, *_), own in runs.items() if len(own) > 1}
    single = {key: own[0] for key, own in runs.items() if key[0] not in repeated}
    shared = collections.Counter((task, agent, seed) for (_, task, agent), seed in single.items())
    if len(set(names)) == 1 or all(s and shared[*key[1:], s] > 1 for key, s in single.items()):
        return
    numbers = range(len(places[0].numbers))
    varying = [at for at in numbers if len({place.numbers[at]["value"] for place in places}) > 1]
    choices = [seeds, *(sorted({*seeds, at}) for at in varying), sorted({*seeds, *varying})]
    readings = dict.fromkeys(_reading(places, choice, root) for choice in choices)
    raise NotComparableError(
        f"The paths in {root} do not say which numbers are seeds. They read as: "
        f"{'; or '.join(readings)}. Pass that pattern in place of the folder, give each method "
        "its runs, or record them with method=."
    )


def _reading(places: list[_Place], seeds: list[int], root: Path) -> str:
    names = collections.Counter(_name(place, seeds, root) for place in places)
    text = places[0].text
    for number in (places[0].numbers[at] for at in reversed(seeds)):
        text = f"{text[: number.start()]}\1{text[number.end() :]}"
    text = re.sub(r"[^\W_](?:[^/\0\1]*[^\W_])?", "{method}", text).replace(_TASK, "*")
    for number in (places[0].numbers[at] for at in seeds):
        text = text.replace("\1", number[0].removesuffix(number["value"]) + "{seed}", 1)
    path = places[0].runs[0].path
    assert path is not None
    suffix = _SUFFIX.search(path.name)
    is_whole = len(_levels(path, root)) == text.count("/") + 1
    base = path.parent if path.parent.is_file() else root
    pattern = f"{os.path.relpath(base)}/{text}{suffix[0] if suffix and is_whole else ''}"
    methods = [f"{name} ({count})" for name, count in names.items()]
    return f"{listed(methods, 4)}, which is {pattern.removeprefix('./')!r}"
