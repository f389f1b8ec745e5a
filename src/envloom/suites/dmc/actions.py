"""Takes actions in [-1, 1] to a task's bounds, with the rounding of each original."""

from typing import Any

import numpy as np
from gymnasium import spaces

_CLIPS, _ROUNDS_ACTION, _ROUNDS_SHIFT, _ROUNDS_PRODUCT, _ROUNDS_RESULT = range(5)
_ROUNDING = {
    "dmc2gym": ((1, 0, 0, 0, 1), (1, 0, 0, 0, 1)),
    "drqv2": ((0, 0, 1, 1, 1), (0, 0, 0, 0, 1)),
    "dreamer": ((0, 0, 1, 1, 1), (0, 0, 0, 0, 0)),
    "dreamerv3": ((1, 1, 1, 0, 0), (1, 1, 1, 0, 0)),
    "dm_control": ((0, 0, 0, 0, 0), (0, 0, 0, 0, 0)),
}
"""Where each original falls to float32, for an action of float32 and for one of float64."""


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

    def tables(self) -> tuple[np.ndarray, np.ndarray]:
        """The `bounds` and the `rounding` with which `scale` does the same."""
        bounds = np.stack([self._bounded, self._low, self._half_span], 1, dtype=np.float64)
        return bounds, np.array(_ROUNDING[self._like], bool)


def scale(action: np.ndarray, bounds: np.ndarray, rounding: np.ndarray, out: np.ndarray) -> None:
    """For compiled code. A sum or product of singles is that of doubles, rounded."""
    does = rounding[action.itemsize // 8]
    for at in range(len(out)):
        unit = given = np.float64(action[at])
        if does[_CLIPS] and abs(unit) > 1:
            unit = np.sign(unit)
        unit = _rounded(unit, does[_ROUNDS_ACTION])
        if bounds[at, 0]:
            span = _rounded(unit + 1, does[_ROUNDS_SHIFT]) * bounds[at, 2]
            shifted = _rounded(span, does[_ROUNDS_PRODUCT]) + bounds[at, 1]
            out[at] = _rounded(shifted, does[_ROUNDS_RESULT])
        else:
            out[at] = unit if does[_ROUNDS_ACTION] else given


def _rounded(value: np.float64, to_single: bool) -> np.float64:
    return np.float64(np.float32(value)) if to_single else value
