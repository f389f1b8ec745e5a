"""A Mersenne Twister's state, and the two ways in which C++ libraries write it.

GNU's writes a block of 624 words and how many of them are used. The others, libc++ among them,
write the 624 words that were used last, which is a block that is used up.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

GENERATOR_WORDS = 624
_MIDDLE, _TWIST, _TOP_BIT = 397, 0x9908B0DF, 1 << 31


class Generator(NamedTuple):
    words: np.ndarray
    used: int

    def text(self, as_gnu: bool) -> bytes:
        numbers = self.words.tolist()
        if as_gnu:
            numbers.append(self.used)
        else:
            for _ in range(GENERATOR_WORDS - self.used):
                numbers = [_word_before(numbers), *numbers[:-1]]
        return " ".join(map(str, numbers)).encode()


def is_gnu(text: bytes) -> bool:
    return text.count(b" ") == GENERATOR_WORDS


def parse_generator(text: bytes) -> Generator:
    numbers = list(map(int, text.split()))
    used = numbers.pop() if is_gnu(text) else GENERATOR_WORDS
    return checked_generator(numbers, used)


def checked_generator(words: Sequence[int] | np.ndarray, used: int) -> Generator:
    array = np.array(words, np.uint32)
    if array.shape != (GENERATOR_WORDS,) or used not in range(GENERATOR_WORDS + 1):
        raise ValueError("the generator of sticky actions is incomplete")
    return Generator(array, int(used))


def _word_before(words: list[int]) -> int:
    """Its top bit went into the last of these words, and its other bits into the one before."""
    top, rest = (_untwisted(words[-back] ^ words[_MIDDLE - back]) for back in (1, 2))
    return top & _TOP_BIT | rest & ~_TOP_BIT


def _untwisted(word: int) -> int:
    return (word ^ _TWIST) << 1 | 1 if word & _TOP_BIT else word << 1
