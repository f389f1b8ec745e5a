"""The shapes of dm_control's `tolerance`. Each takes a miss in margins, and is 1 at no miss."""

import numpy as np

from envloom.kernels.libm import power
from envloom.kernels.numpy_loops import exp
from envloom.kernels.sums import pairwise_sum

_TO_A_TENTH = np.sqrt(-2 * np.log(0.1))


def above(x: float, bound: float) -> float:
    return 0.0 if x <= bound else x - bound


def below(x: float, bound: float) -> float:
    return 0.0 if x >= bound else bound - x


def sparse(is_met: bool) -> float:
    return 1.0 if is_met else 0.0


def gaussian(miss: float) -> float:
    return float(exp(-0.5 * power(miss * _TO_A_TENTH, 2.0)))


def gaussian_of_item(miss: float) -> float:
    """NumPy squares an array by multiplying, and a single number with `pow`."""
    scaled = miss * _TO_A_TENTH
    return float(exp(-0.5 * (scaled * scaled)))


def linear(miss: float, at_margin: float) -> float:
    scaled = miss * (1 - at_margin)
    return 1 - scaled if scaled < 1 else 0.0


def long_tail(miss: float) -> float:
    return float(1 / (power(miss * 3, 2.0) + 1))


def reciprocal(miss: float) -> float:
    return 1 / (miss * 9 + 1)


def small_control(controls: np.ndarray, scratch: np.ndarray) -> float:
    """From 1 at rest to 0.8 at full power."""
    for at, control in enumerate(controls):
        scratch[at] = 1 - control * control if abs(control) < 1 else 0.0
    return float((4 + pairwise_sum(scratch) / len(scratch)) / 5)
