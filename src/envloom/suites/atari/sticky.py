"""ALE's sticky actions, draw for draw, kept where a snapshot can reach them.

ALE's own saved state omits the last applied action, so a restored sticky game can diverge. ALE
therefore runs without stickiness where it can, and this class repeats the draws that it would make.
"""

from typing import Any

import numpy as np

from envloom.kernels.atari.game import sticky_threshold
from envloom.suites.atari.mersenne import GENERATOR_WORDS, Generator, checked_generator


class StickyStream:
    def __init__(self, probability: float, seed: int) -> None:
        self._threshold = sticky_threshold(probability)
        self._random = np.random.RandomState(seed)
        self._refill()

    def accepts(self) -> bool:
        """Whether this frame takes the new action. The second player's draw is passed over."""
        if self._position == GENERATOR_WORDS:
            self._refill()
        self._position += 2
        return self._accepted[self._position - 2]

    def follow(self, generator: Generator) -> None:
        _set_state(self._random, generator)
        self._draw(generator)

    def save(self) -> dict[str, Any]:
        return saved_generator(self._start, self._position)

    def _refill(self) -> None:
        self._draw(_state_of(self._random))

    def _draw(self, start: Generator) -> None:
        draws = self._random.randint(2**32, size=GENERATOR_WORDS, dtype=np.uint32)
        self._accepted: list[bool] = (draws >= self._threshold).tolist()
        self._start, self._position = start, 0


def seeded_generator(seed: int) -> Generator:
    return _state_of(np.random.RandomState(seed))


def saved_generator(generator: Generator, later_draws: int = 0) -> dict[str, Any]:
    return {"key": generator.words, "turn": generator.used, "position": later_draws}


def loaded_generator(saved: dict[str, Any]) -> Generator:
    """Raises ValueError, TypeError, KeyError or OverflowError if `saved` is damaged."""
    generator = checked_generator(saved["key"], saved["turn"])
    later_draws = saved["position"]
    if later_draws not in range(GENERATOR_WORDS + 1):
        raise ValueError("the generator of sticky actions is past its end")
    return after_draws(generator, int(later_draws))


def after_draws(generator: Generator, count: int) -> Generator:
    if generator.used + count <= GENERATOR_WORDS:
        return Generator(generator.words, generator.used + count)
    random = np.random.RandomState(0)
    _set_state(random, generator)
    random.randint(2**32, size=count, dtype=np.uint32)
    return _state_of(random)


def _state_of(random: np.random.RandomState) -> Generator:
    state: Any = random.get_state()
    return Generator(*state[1:3])


def _set_state(random: np.random.RandomState, generator: Generator) -> None:
    # NumPy reads the key word by word, which from a list is several times faster.
    legacy: Any = ("MT19937", generator.words.tolist(), generator.used, 0, 0.0)
    random.set_state(legacy)
