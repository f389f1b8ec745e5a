"""The `evaluations.npz` of SB3's `EvalCallback`: one run's games at each checkpoint."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from envloom.comparison.runs import MOST_BYTES, Request, RunScore, too_large
from envloom.errors import ConfigError

_ARRAYS = {"score": "results", "success_rate": "successes"}


def read_npz(path: Path, request: Request) -> list[RunScore]:
    names = [*request.columns.get("score", ()), _ARRAYS.get(request.metric, request.metric)]
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                raise too_large(path)
        with np.load(path, allow_pickle=False) as arrays:
            name = next((name for name in names if name in arrays), names[-1])
            if name not in arrays or "timesteps" not in arrays:
                raise ConfigError(
                    f"{path} holds {', '.join(arrays) or 'nothing'}, not the timesteps and {name} "
                    "of SB3's evaluations.npz."
                )
            steps, games = (arrays[key].astype(np.float64) for key in ("timesteps", name))
    except ConfigError:
        raise
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ConfigError(f"Cannot read {path} as arrays of numbers: {error}") from None
    if steps.ndim != 1 or games.shape[:1] != steps.shape or not games.size:
        raise ConfigError(f"{path} has {name} of shape {games.shape} for {steps.size} timesteps.")
    if name != names[-1]:
        request.took("score")
    run = RunScore(None, None, "log", str(path), column=name)
    return [request.scored(run, steps, games.reshape(len(steps), -1).mean(1))]
