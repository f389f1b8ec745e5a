"""Writes finished games in the format of Stable-Baselines3's `monitor.csv`."""

import contextlib
import csv
import dataclasses
import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from envloom.config.plan import Plan
from envloom.config.record import COLUMNS, Destination
from envloom.core.infos import SPARE_PREFIX, reported_key
from envloom.core.team import Team
from envloom.errors import ConfigError, EnvloomError
from envloom.records import resumption
from envloom.records.cells import as_csv, as_text, cell_of
from envloom.records.folder import (
    FORMAT_KEY,
    FORMAT_VERSION,
    claim_folder,
    correct_seed,
    monitor_path,
)
from envloom.records.metrics import FinishedGame, GameTracker
from envloom.records.monitor_file import MonitorFile
from envloom.records.progress import Progress, write_progress
from envloom.records.resumption import RESUMED_KEY, History, Spans
from envloom.records.video import MonitorRows
from envloom.stages.randomize import RANDOMIZED, Randomize
from envloom.support.files import cause_of

_log = logging.getLogger("envloom")
_PROGRESS_SECONDS = 10


class RecordError(EnvloomError, OSError):
    """A run folder cannot be written. The step has happened, and its rows wait in memory."""


class Monitor:
    """The writer of one file in a run folder.

    Make it once the environments exist, so that a plan that cannot run claims no folder.
    """

    def __init__(self, destination: Destination, plans: Sequence[Plan], team: Team | None) -> None:
        self._destination = destination
        self._plans = plans
        self._metrics = dict(destination.metrics)
        stages = (
            stage for plan in {id(plan): plan for plan in plans}.values() for stage in plan.stages
        )
        self._drawn = sorted(
            {path for s in stages if isinstance(s, Randomize) for path in s.ranges}
        )
        of_draws = (RANDOMIZED, SPARE_PREFIX + RANDOMIZED) if self._drawn else ()
        self._tracker = GameTracker(len(plans), self._metrics, (*destination.info_keys, *of_draws))
        self._seeds: list[int | None] = [None] * len(plans)
        self._training_step = 0
        self._began = time.monotonic()
        self._first_step_time: float | None = None
        self._last_step_time: float | None = None
        self._progress_due = 0.0
        self._reached: Progress | None = None
        """Where the run was when a snapshot was restored, until a step follows."""
        header = _header(plans, team)
        asked = [*destination.info_keys, *self._metrics]
        asked += [f"{RANDOMIZED}.{path}" for path in self._drawn]
        self._has_own_won = "won" not in asked
        self._has_agents = team is not None
        added = ["won"] * self._has_own_won
        agents = header.get("agents", ())
        added += [f"{column}.{agent}" for column in ("score", "won") for agent in agents]
        self._no_winner = [None] * len(agents)
        # `cut_short` stays last, so that a row that has it is known to be whole.
        titles = as_csv([[*COLUMNS[:-2], *added, *COLUMNS[-2:], *map(as_text, asked)]])
        try:
            header["method"] = claim_folder(destination.folder, plans, destination.method)
            self._file = MonitorFile(destination.folder, header, _encoded(titles))
        except OSError as error:
            raise ConfigError(f"Cannot record in {destination.folder}: {cause_of(error)}") from None
        self._history = History(self._file.number)
        self._rewind_from: int | None = None
        self._rewinds_others = False
        """What the files have yet to follow of the history, as after a full disk."""
        self._resumed: tuple[Spans, float] | None = None
        """A restored snapshot's games and its writer's start, until a step follows the restore."""

    def rows_of(self, env: int) -> MonitorRows:
        return MonitorRows(self._file.path, self._file.number, env)

    def video_rows(self) -> list[MonitorRows]:
        """For each of the environments that record video, which are the first."""
        video = self._destination.video
        return list(map(self.rows_of, range(min(video.envs if video else 0, len(self._plans)))))

    def note_reset(
        self, info: dict[str, Any], was_reset: np.ndarray, seeds: Sequence[int | None]
    ) -> None:
        if games := self._tracker.reset(info, was_reset, seeds):
            self._write(games)
        self._note_seeds(
            [seed if hit else None for seed, hit in zip(seeds, was_reset, strict=True)]
        )

    def note_step(self, info: dict[str, Any], envs: np.ndarray, ended: np.ndarray) -> None:
        self._training_step += len(envs)
        self._stepped(self._tracker.step(info, envs, ended))

    def note_env_reset(
        self, seed: int | None, info: Mapping[str, Any], outcome: dict[str, Any] | None
    ) -> None:
        if games := self._tracker.reset_one(seed, info, outcome):
            self._write(games)
        self._note_seeds([seed])

    def note_env_step(
        self, info: Mapping[str, Any], ended: bool, outcome: dict[str, Any] | None
    ) -> None:
        self._training_step += 1
        self._stepped(self._tracker.step_one(info, ended, outcome))

    def note_jump(self, envs: Sequence[int]) -> None:
        """These environments were put into games whose earlier steps are unknown."""
        self._tracker.join_late([int(env) for env in envs])

    def save(self) -> dict[str, Any]:
        history, started = self._resumed or (self._history.spans, self._file.header["t_start"])
        return {
            "history": history,
            "t_start": started,
            "training_step": self._training_step,
            "seeds": list(self._seeds),
            "tracker": self._tracker.save(),
        }

    def load(self, state: Mapping[str, Any] | None) -> None:
        """No file changes before the next step, so a snapshot can be looked at freely."""
        self._reached = self._reached or self._progress()
        self._resumed = None
        state = state or {}
        try:
            history = np.array(state["history"], np.int64).reshape(-1, 3)
            self._tracker.load(state["tracker"])
            self._training_step, self._seeds = int(state["training_step"]), list(state["seeds"])
            if self._is_of_this_folder(int(history[-1, 0]), state["t_start"]):
                self._resumed = history, state["t_start"]
        except (LookupError, TypeError, ValueError):  # taken without record=
            self.note_jump(range(len(self._plans)))

    def close(self) -> None:
        if self._file.closed:
            return
        try:
            with self._naming_the_cause():
                try:
                    self._rewind()
                finally:
                    self._file.flush()
                progress = self._reached or self._progress()
                write_progress(self._file.path, dataclasses.replace(progress, closed=True))
        finally:
            self._file.close()

    def _stepped(self, games: Sequence[FinishedGame]) -> None:
        self._reached, self._last_step_time = None, (now := time.time())
        self._first_step_time = self._first_step_time or now
        if games or self._resumed:
            self._write(games)
        if now >= self._progress_due:
            self._progress_due = now + _PROGRESS_SECONDS
            with contextlib.suppress(OSError):  # no game is lost, and the next try may succeed
                write_progress(self._file.path, self._progress())

    def _progress(self) -> Progress:
        times = self._first_step_time, self._last_step_time
        return Progress(self._training_step, *times, False, self._tracker.under_way.games())

    def _is_of_this_folder(self, writer: int, started: float) -> bool:
        path = monitor_path(self._destination.folder, writer)
        header = self._file.header if writer == self._file.number else resumption.header_of(path)
        return bool(header.get("t_start") == started)

    def _resume(self, spans: Spans) -> None:
        """Only in memory, so that it cannot fail halfway."""
        history, before, self._resumed = self._history, self._history.inherited, None
        if (first := history.go_to(spans)) is not None:
            earlier = self._rewind_from
            self._rewind_from = first if earlier is None else min(first, earlier)
        if not np.array_equal(before, inherited := history.inherited):
            self._rewinds_others = True
            self._file.header.pop(RESUMED_KEY, None)
            if len(inherited):
                self._file.header[RESUMED_KEY] = inherited[-1, ::2].tolist()

    def _rewind(self) -> None:
        folder, history = self._destination.folder, self._history
        if self._rewinds_others:
            if moved := resumption.rewind_others(folder, history.inherited, history.writer):
                _log.warning(
                    "%d games in %s came after this snapshot, and moved to *.superseded.csv.",
                    moved,
                    folder,
                )
            self._rewinds_others = False
        if (first := self._rewind_from) is not None:
            own = history.own
            self._file.rewind(first, own[own[:, 2] > first])
            self._rewind_from = None

    def _note_seeds(self, seeds: Sequence[int | None]) -> None:
        pairs = zip(self._seeds, seeds, strict=True)
        self._seeds = played = [old if new is None else int(new) for old, new in pairs]
        if self._history.games or all(seed is None for seed in seeds):
            return
        first = played[0]
        is_one_seed = first is not None and played == list(range(first, first + len(played)))
        entries = {"seed": first, "seeds": None if is_one_seed else played}
        if any(self._file.header.get(key) != value for key, value in entries.items()):
            self._file.header.update(entries)
            with self._naming_the_cause():
                self._file.flush()
                if self._file.number == 0:
                    correct_seed(
                        self._destination.folder, self._plans, first if is_one_seed else None
                    )

    def _row(self, game: FinishedGame) -> list[Any]:
        # The letter keeps a spreadsheet from reading the id as a date.
        episode_id = f"w{self._file.number}-{self._history.games}"
        outcome, drawn = game.outcome, game.info.get(reported_key(game.info, RANDOMIZED), {})
        return [
            round(float(outcome["score"]), 6),
            int(outcome["steps"]),
            round(time.monotonic() - self._began, 6),
            episode_id,
            game.env,
            int(outcome["frames"]),
            self._training_step,
            self._seeds[game.env],
            *([_flag(outcome.get("won"))] if self._has_own_won else []),
            *(
                round(float(score), 6)
                for score in outcome.get("agent_scores", ())
                if self._has_agents
            ),
            *map(_flag, outcome.get("agent_wins", self._no_winner) if self._has_agents else ()),
            _flag(game.succeeded),
            int(bool(outcome.get("cut_short"))),
            *(cell_of(outcome.get(key, game.info.get(key))) for key in self._destination.info_keys),
            *(cell_of(_metric(game.metrics, key)) for key in self._metrics),
            *(cell_of(drawn.get(path)) for path in self._drawn),
        ]

    def _write(self, games: Sequence[FinishedGame]) -> None:
        if self._resumed:
            self._resume(self._resumed[0])
        with self._naming_the_cause():
            try:
                self._rewind()
            finally:
                for game in games:
                    row = as_csv([self._row(game)], csv.QUOTE_NONNUMERIC)
                    self._file.add(self._history.games, _encoded(row))
                    self._history.games += 1
            self._file.flush()

    @contextlib.contextmanager
    def _naming_the_cause(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RecordError(
                f"Cannot record in {self._destination.folder}: {cause_of(error)} Games "
                "wait in memory, and are written with the next one or by close()."
            ) from error


def _header(plans: Sequence[Plan], team: Team | None) -> dict[str, Any]:
    distinct = {(plan.hash, plan.name): plan for plan in plans}.values()
    header = {
        "t_start": time.time(),
        "env_id": ", ".join(dict.fromkeys(plan.name for plan in distinct)),
        "num_envs": len(plans),
        # Ranks and resumed runs share a plan file, but may differ in these.
        "seed": plans[0].seed,
        "versions": {name: number for plan in distinct for name, number in plan.versions.items()},
    }
    if len(distinct) > 1:
        header["plans"] = [plan.hash for plan in plans]
        header["tasks"] = [plan.name for plan in plans]
    if team is not None:
        header["agents"] = [str(agent) for agent in team.agents]
        header["one_side"] = not team.reward_shape or len(team.agents) == 1
    return {**header, FORMAT_KEY: FORMAT_VERSION}


def _flag(value: Any) -> int | None:
    return None if value is None else int(bool(value))


def _metric(metrics: Mapping[str, Any], key: str) -> Any:
    prefix = f"{key}."
    nested = {
        name.removeprefix(prefix): v for name, v in metrics.items() if name.startswith(prefix)
    }
    return metrics.get(key, nested or None)


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
