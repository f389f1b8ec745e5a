"""Takes actions in [-1, 1] to a task's bounds, with the rounding of each original."""

from typing import Any

import numpy as np
from gymnasium import spaces


class ActionScaler:
    """Scales one action or a batch. An actuator without bounds gets its action as it is."""

    def __init__(self, model: Any, like: str) -> None:
        self.space = spaces.Box(-1, 1, (model.nu,), np.float32)
        self._like = like
        self._bounded = model.actuator_ctrllimited.astype(bool)
        self._all_bounded = bool(self._bounded.all())
        precision = np.float64 if like in ("dm_control", "dreamerv3") else np.float32
        self._low, high = model.actuator_ctrlrange.T.astype(precision)
        self._half_span = (high - self._low) / 2  # halving is exact, so its place does not matter

    def __call__(self, action: np.ndarray) -> np.ndarray:
        unit = action
        if self._like == "dmc2gym":
            unit = np.minimum(np.maximum(action, -1.0, dtype=np.float64), 1.0)
        elif self._like == "dreamerv3":
            unit = action = np.clip(action, -1, 1).astype(np.float32)
        elif self._like == "dm_control":
            unit = action.astype(np.float64)
        scaled: np.ndarray = (unit + 1.0) * self._half_span + self._low
        if self._like in ("dmc2gym", "drqv2"):
            scaled = scaled.astype(np.float32, copy=False)
        return scaled if self._all_bounded else np.where(self._bounded, scaled, action)
