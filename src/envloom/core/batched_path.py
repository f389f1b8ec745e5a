"""A suite's offer to run many environments as compiled rows."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

from gymnasium.vector import AutoresetMode

from envloom.core.dynamics import Dynamics, DynamicsSimulator, OwnSimulator


class NeedsPlainPathError(Exception):
    """The rows cannot hold this state or give this attribute. The message says what it is."""


@dataclasses.dataclass(frozen=True)
class BatchedPath:
    """Making it starts no engine."""

    name: str
    open: Callable[[Any, int, int], DynamicsSimulator]
    """Takes the `Recipe` and the numbers of rows and threads. Gives the rows' template."""
    is_whole: bool = False
    """Whether a row has all that the plain simulator has, so that `make` and wrappers use it."""
    needs_python: bool = False
    """Whether each row's step calls Python, so that workers serve it better than threads."""
    own_mode: AutoresetMode | None = None
    """Where the engine only steps all rows at once, how it autoresets them by itself."""
    varies: Callable[[str], bool] = lambda path: False
    """Whether each row can have its own value of an attribute, as `randomize` needs."""


def is_dynamics(factory: Any) -> bool:
    kind = factory.func if isinstance(factory, functools.partial) else factory
    return isinstance(kind, type) and issubclass(kind, Dynamics)


def path_of(factory: Any, settings: Any) -> BatchedPath | None:
    """The path of a user's class of dynamics."""
    has_own_options = settings.chosen_values().keys() <= {"keywords", "time_limit"}
    if not (is_dynamics(factory) and has_own_options):
        return None

    def open_rows(recipe: Any, rows: int, threads: int) -> DynamicsSimulator:
        return OwnSimulator(factory(**settings.keywords), recipe.render_mode)

    return BatchedPath("numba", open_rows, is_whole=True, varies=lambda path: True)
