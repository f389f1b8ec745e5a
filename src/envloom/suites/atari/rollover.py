"""Finds the points that ALE's reward misses when a game's score counter rolls over."""

import functools
from collections.abc import Iterable
from typing import Any

from envloom.kernels.atari.catalogue import GameSpec


class RolloverWatch:
    """Gives what `hidden_score` is in the core's rules."""

    def __init__(self, spec: GameSpec, ale: Any) -> None:
        self._ale = ale
        self._rollover, self._lowest_gain = spec.rollover, spec.rollover_gain
        # Most rewards are the score's change. Where they are not, the score is read from RAM.
        self._rule = None if spec.reward == "gain" else compile(spec.score, spec.name, "eval")
        self._score = 0

    @property
    def reads_score(self) -> bool:
        """If not, `begin` does nothing."""
        return self._rule is not None

    def begin(self) -> None:
        """Call it after a reset or a restore."""
        if self._rule is not None:
            self._score = self._read_score(self._rule)

    def missed_by(self, reward: int) -> int:
        gain = reward
        if self._rule is not None:
            before, self._score = self._score, self._read_score(self._rule)
            gain = self._score - before
        return self._rollover + gain - reward if gain <= self._lowest_gain else 0

    def _read_score(self, rule: Any) -> int:
        ram = self._ale.getRAM().tobytes() * 2  # as on the bus, where it begins at 0x80

        def bcd(*addresses: int) -> int:
            return _digits(digit for address in addresses for digit in divmod(ram[address], 16))

        return eval(rule, {"ram": ram, "bcd": bcd, "digits": _digits})  # type: ignore[no-any-return]


def _digits(digits: Iterable[int]) -> int:
    return functools.reduce(lambda number, digit: 10 * number + digit, digits)
