"""A pipeline that records whole games as video, one frame for each of the agent's steps."""

import contextlib
import dataclasses
import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from envloom.config.record import VideoConfig
from envloom.core.simulator import ResetOptions, Transition
from envloom.core.stage import Role, Stage
from envloom.env.pipeline import Pipeline
from envloom.errors import RefusedOptionError
from envloom.records.frames import Camera, has_one_channel, observation_camera, simulator_camera
from envloom.records.resumption import games_of_env
from envloom.records.video_names import VIDEOS, game_name
from envloom.records.video_writers import Mp4Writer, PngWriter, VideoWriter, require_encoder
from envloom.stages import MaxRepeat, RollingMaxRepeat

_log = logging.getLogger("envloom")
_USUAL_RATE = 30
_ALE_RATE = 60


class _Clock(NamedTuple):
    now: Callable[[], int]
    per_second: float


@dataclasses.dataclass(frozen=True)
class MonitorRows:
    """Where an environment's games are listed."""

    monitor: Path
    writer: int
    env: int

    def games_listed(self) -> int:
        """More than none where this environment replaces one whose worker died."""
        # A node of a cluster may not see the caller's files.
        with contextlib.suppress(OSError):
            return len(games_of_env(self.monitor, self.env))
        return 0


class VideoPipeline(Pipeline):
    """Only looks on, and keeps nothing in a snapshot. It records once it has a `monitor_rows`."""

    def __init__(self, *args: Any, video: VideoConfig, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if video.format != "png":
            require_encoder()
        self._video_config = video
        self._camera = self._agent_camera() if video.view == "agent" else self._own_camera()
        self._rows: MonitorRows | None = None
        self._listed = 0
        """Games with a row, by which videos are named."""
        self._played = 0
        """Those and abandoned ones, by which videos are scheduled."""
        self._in_game = self._has_moved = False
        self._opening: np.ndarray | None = None
        """Held back, so that a game that nobody plays leaves no file."""
        self._writers: list[VideoWriter] = []
        self._clock, self._first_tick = self._game_clock(), 0
        self._previous: np.ndarray | None = None
        self.scoring_board.on_frame = self._keep_previous_frame
        self._flickers = video.view == "simulator" and (
            self.unwrapped.metadata.get("flickers", False)
            or any(isinstance(stage, MaxRepeat | RollingMaxRepeat) for stage in self._all_stages())
        )

    @property
    def monitor_rows(self) -> MonitorRows | None:
        return self._rows

    @monitor_rows.setter
    def monitor_rows(self, rows: MonitorRows | None) -> None:
        self._rows = rows
        if rows is None:
            self._close_writers(finished=False)
        else:
            self._listed = self._played = rows.games_listed()

    def begin(self, seed: int | None, options: ResetOptions) -> None:
        if seed is not None or not self.game_goes_on:
            self._end_game(finished=False)
        super().begin(seed, options)

    def advance(self, action: Any) -> Transition:
        is_recording = bool(self._writers) or self._opening is not None
        self.scoring_board.is_filmed = is_recording and self._flickers
        transition = super().advance(action)
        self.scoring_board.is_filmed = False
        self._has_moved = self._in_game
        if self._writers or self._opening is not None:
            with self._sparing_the_run():
                self._record_step()
        return transition

    def reported(self, ended: bool) -> tuple[dict[str, Any], float, dict[str, Any] | None]:
        report = super().reported(ended)
        if report[2]:
            self._end_game(finished=True)
            self._listed += 1
        if not (self._in_game or self.scoring_board.finished):
            self._in_game = True
            if self._rows is not None and self._played % self._video_config.every == 0:
                with self._sparing_the_run():
                    self._opening, self._first_tick = self._camera(), self._clock.now()
        return report

    def load_state(self, *arguments: Any, **keywords: Any) -> None:
        super().load_state(*arguments, **keywords)
        self._end_game(finished=False)
        self._in_game = not self.scoring_board.finished  # too late to record it whole

    def close(self) -> None:
        self._end_game(finished=False)
        super().close()

    def _record_step(self) -> None:
        tick = self._clock.now() - self._first_tick
        if self._opening is not None and self._rows is not None:
            opening, self._opening = self._opening, None
            self._open_writers(self._rows, max(tick, 1))
            for writer in self._writers:
                writer.add(opening, 0)
        frame = self._camera()
        if self._previous is not None:
            frame = np.maximum(frame, self._previous)
        for writer in self._writers:
            writer.add(frame, tick)

    def _open_writers(self, rows: MonitorRows, step_ticks: int) -> None:
        folder = rows.monitor.parent / VIDEOS
        folder.mkdir(parents=True, exist_ok=True)
        name = game_name(rows.writer, rows.env, self._listed)
        if self._video_config.format != "png":
            self._writers.append(Mp4Writer(folder, name, self._clock.per_second, step_ticks))
        if self._video_config.format != "mp4":
            self._writers.append(PngWriter(folder, name))

    def _keep_previous_frame(self) -> None:
        """For games that draw objects on alternate frames, which one frame a step would miss."""
        with self._sparing_the_run():
            self._previous = self._camera()

    def _end_game(self, finished: bool) -> None:
        self._played += self._has_moved or finished
        self._in_game = self._has_moved = False
        self._close_writers(finished)

    def _close_writers(self, finished: bool) -> None:
        writers, self._writers, self._opening = self._writers, [], None
        for writer in writers:
            with self._sparing_the_run():
                writer.close(finished)

    @contextlib.contextmanager
    def _sparing_the_run(self) -> Iterator[None]:
        """A full disk or a failing renderer costs a video, not days of training."""
        try:
            yield
        except Exception as error:
            _log.warning("The video of a game was given up: %r", error)
            self._close_writers(finished=False)

    def _all_stages(self) -> list[Stage]:
        return [*self.stages, *(self.beneath.stages if self.beneath else ())]

    def _game_clock(self) -> _Clock:
        """The game's own time, so that a video plays at its speed under any repeat."""
        metadata, board = self.unwrapped.metadata, self.scoring_board
        ale = getattr(self.unwrapped, "ale", None)
        if ale is not None and "frames_per_second" not in metadata:
            # ALE's environment skips frames by itself, and its render_fps is not the console's.
            return _Clock(ale.getEpisodeFrameNumber, _ALE_RATE)
        rate = metadata.get("frames_per_second") or metadata.get("render_fps") or _USUAL_RATE
        return _Clock(lambda: board.frames, float(rate))

    def _own_camera(self) -> Camera:
        camera = simulator_camera(self.scoring_board.simulator)
        if camera is None:
            raise RefusedOptionError(
                "record_video needs images, and this simulator's observations are not images. "
                "Add render_mode='rgb_array'; a factory sets that itself."
            )
        return camera

    def _agent_camera(self) -> Camera:
        is_gray = has_one_channel(self.scoring_board.observation_space) or any(
            stage.role is Role.GRAY for stage in self._all_stages()
        )
        camera = observation_camera(self.observation_space, self.top.observe, is_gray)
        if camera is None:
            raise RefusedOptionError(
                f"video_view='agent' needs an image, and the agent sees {self.observation_space}. "
                "Use video_view='simulator'."
            )
        return camera
