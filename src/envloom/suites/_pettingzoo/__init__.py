"""PettingZoo's environments as simulators, for factories and for the suites that name them."""

import sys
from collections.abc import Callable
from typing import Any

from envloom.suites._pettingzoo.mpe_shortcuts import ShortcutSimulator, is_stock_mpe
from envloom.suites._pettingzoo.simulator import ParallelSimulator, PettingZooSimulator
from envloom.suites._pettingzoo.state import state_space_of
from envloom.suites._pettingzoo.turns import TurnSimulator


def is_pettingzoo(env: object) -> bool:
    # Whoever built one has imported the library.
    library = sys.modules.get("pettingzoo")
    return library is not None and isinstance(env, library.ParallelEnv | library.AECEnv)


def simulator_of(env: Any, factory: Callable[[], Any], tuned: bool) -> PettingZooSimulator:
    """`factory` makes another like `env`."""
    state_space = state_space_of(env, factory)
    if isinstance(env, sys.modules["pettingzoo"].AECEnv):
        return TurnSimulator(env, state_space, factory)
    kind = ShortcutSimulator if tuned and is_stock_mpe(env) else ParallelSimulator
    return kind(env, state_space, factory)
