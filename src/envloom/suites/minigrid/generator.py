"""The base of the generators of levels, each of which draws what one class of the package draws."""

from typing import TYPE_CHECKING, Any, ClassVar

from envloom.core.simulator import Layer, ResetOptions
from envloom.suites.minigrid.codes import ANY, COLOURS, KINDS, REACH

if TYPE_CHECKING:
    from envloom.suites.minigrid.world import World

OBSTACLE_TRIES = 100


class Generator(Layer):
    """A layer that only resets. A subclass has the name of the package's class."""

    step: Any = None
    observe: Any = None
    rule = REACH
    has_fixed_mission = True
    takes: ClassVar[dict[str, str]] = {}
    """For each of its numbers, the attribute of the package's environment that gives it."""

    def __init__(self, world: "World", game: Any) -> None:
        self.world = world
        vars(self).update({ours: _code(getattr(game, name)) for ours, name in self.takes.items()})
        self.read(game)

    def read(self, game: Any) -> None:
        """Set whatever else `build` needs."""

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        self.build(self.world)

    def build(self, world: "World") -> None:
        raise NotImplementedError

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> int: ...


def _code(value: Any) -> int:
    name = value.__name__.lower() if isinstance(value, type) else value
    if name in KINDS:
        return KINDS.index(name)
    return COLOURS.index(name) << 8 if name in COLOURS else ANY if name is None else int(name)
