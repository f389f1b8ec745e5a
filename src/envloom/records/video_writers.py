"""Streams one game's frames to disk. A video is named unfinished until its game ends."""

import abc
import contextlib
import importlib.util
import weakref
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from envloom.errors import UnsupportedError
from envloom.records.video_names import claim_name
from envloom.support.extras import install_command

_UNFINISHED = "-unfinished"
# Fragments leave no index to grow in memory, and a killed run's file plays up to the last one.
_MP4_OPTIONS = {"movflags": "frag_keyframe+empty_moov+default_base_moof", "flush_packets": "1"}
_H264_OPTIONS = {"preset": "veryfast", "tune": "zerolatency", "crf": "18", "g": "120"}


def require_encoder() -> None:
    if importlib.util.find_spec("av") is None:
        raise UnsupportedError(
            f"MP4 video needs PyAV. Pass video_format='png', or run: {install_command('video')}"
        )


class VideoWriter(abc.ABC):
    @abc.abstractmethod
    def add(self, image: np.ndarray, tick: int) -> None:
        """`tick` is the simulator's frame at which the image was taken, from the video's start."""

    @abc.abstractmethod
    def close(self, finished: bool) -> None: ...


class _CheckedFile:
    """FFmpeg drops some write errors, such as those of the last fragment. This keeps them."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("wb", buffering=0)
        self.close = self._file.close
        self.error: OSError | None = None

    def write(self, data: bytes) -> int:
        left = memoryview(data)
        try:
            while left and self.error is None:
                left = left[self._file.write(left) :]
        except OSError as error:
            self.error = error
        return len(data)

    def require_whole(self) -> None:
        if self.error is not None:
            raise self.error


class Mp4Writer(VideoWriter):
    def __init__(self, folder: Path, name: str, ticks_per_second: float, step_ticks: int) -> None:
        import av

        self._name = name
        self._path = claim_name(folder, name + _UNFINISHED, ".mp4", _touch_new)
        self._sink = _CheckedFile(self._path)
        self._file: Any = av.open(self._sink, "w", "mp4", container_options=_MP4_OPTIONS)
        self._tick = 1 / Fraction(ticks_per_second).limit_denominator(1001)
        rate = 1 / (self._tick * step_ticks)
        self._stream: Any = self._file.add_stream("h264", rate, dict(_H264_OPTIONS))
        self._stream.codec_context.time_base = self._tick  # steps may differ in length
        self._stream.pix_fmt = "yuv420p"  # the one that every browser plays
        self._stream.codec_context.thread_count = 1  # the other cores belong to other workers
        self._last_tick = -1
        # Also runs at exit, for a script that never closes its environment.
        self._flush = weakref.finalize(self, _flush, self._file, self._stream, self._sink)

    def add(self, image: np.ndarray, tick: int) -> None:
        import av

        height, width, _ = image.shape
        if height % 2 or width % 2:  # that format shares colours among squares of four pixels
            image = np.pad(image, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
        if self._last_tick < 0:
            self._stream.height, self._stream.width, _ = image.shape
        frame = av.VideoFrame.from_ndarray(image, "rgb24")
        frame.pts = self._last_tick = max(tick, self._last_tick + 1)
        frame.time_base = self._tick
        self._file.mux(self._stream.encode(frame))
        self._sink.require_whole()

    def close(self, finished: bool) -> None:
        self._flush()
        if finished:
            self._sink.require_whole()
            self._path.replace(claim_name(self._path.parent, self._name, ".mp4", _touch_new))


def _touch_new(path: Path) -> None:
    path.touch(exist_ok=False)


def _flush(file: Any, stream: Any, sink: _CheckedFile) -> None:
    with contextlib.closing(sink), file:
        file.mux(stream.encode(None))


class PngWriter(VideoWriter):
    def __init__(self, folder: Path, name: str) -> None:
        self._name = name
        self._path = claim_name(folder, name + _UNFINISHED, "", Path.mkdir)
        self._frames = 0

    def add(self, image: np.ndarray, tick: int) -> None:
        from PIL import Image

        Image.fromarray(image).save(self._path / f"{self._frames:06}.png", compress_level=1)
        self._frames += 1

    def close(self, finished: bool) -> None:
        if finished:
            self._path.replace(claim_name(self._path.parent, self._name, "", Path.mkdir))
