"""What a family of environments tells envloom about itself."""

import abc
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from envloom.core.batched_path import BatchedPath
from envloom.core.benchmark import Benchmark
from envloom.core.simulator import Simulator
from envloom.core.stage import Stage
from envloom.support.parameters import Parameters
from envloom.support.values import choose


class Settings(Parameters):
    """How a suite's simulator is set up. Each field is also an option of that name."""


@dataclasses.dataclass(frozen=True)
class Recipe:
    """The part of a plan that a suite sees."""

    task: str
    settings: Any
    stages: tuple[Stage, ...]
    render_mode: str | None
    is_sealed: bool = False
    """Whether only envloom's code can reach the simulator, which may then set its engine freely."""
    may_compile: bool = False
    """Whether a plain simulator may take its steps in compiled code, with the same results."""


class Suite(abc.ABC):
    """Only `simulator` and a batched path's `open` may start an engine. They run in the worker."""

    name: ClassVar[str]
    settings: ClassVar[type[Settings]] = Settings
    default_protocol: ClassVar[str | None] = None
    packages: ClassVar[tuple[str, ...]] = ()
    """The distributions whose versions a plan reports."""
    plain_engine: ClassVar[str | None] = None
    """What runs on the plain path, where the batched one runs something else."""
    benchmark: ClassVar[Benchmark] = Benchmark()
    """Its task sets, and the metrics and scores by which it is judged."""
    has_noop: ClassVar[bool] = False
    has_lives: ClassVar[bool] = False
    images_without_pixels: ClassVar[bool] = False
    """Whether an observation may be an image even where the `pixels` setting is false."""
    screen_key: ClassVar[str | None] = None
    """Where the observation is a dict, the entry to which image options apply."""
    is_slow_to_list: ClassVar[bool] = False
    """Whether `tasks` loads a large package, so that a misspelt name is not looked for here."""
    own_worker: ClassVar[bool] = False
    """Whether a step mostly waits, so that by default each environment gets a worker."""
    real_time: ClassVar[bool] = False
    """Whether the game runs on its own clock, so that no two runs are alike."""

    @abc.abstractmethod
    def tasks(self) -> Sequence[str]: ...

    @abc.abstractmethod
    def simulator(self, recipe: Recipe) -> Simulator: ...

    def canonical_task(self, task: str) -> str:
        """The one spelling of `task` that plans use."""
        hint = f"`envloom list {self.name}` prints them all."
        return choose(f"{self.name} task", task, self.tasks(), hint)

    def problem(self) -> str | None:
        """Why this suite cannot run on this machine, with the command that fixes it."""
        return None

    def caveat(self) -> str | None:
        """What `envloom doctor` should add: a thing that is missing unless an option gives it."""
        return None

    def note(self, recipe: Recipe) -> str | None:
        """What `describe` and `bench` should add about a task."""
        return None

    def extra_options(self, task: str) -> Sequence[str]:
        """Options beyond the fields of the settings, which `configure` takes."""
        return ()

    def takes_any_option(self, task: str) -> bool:
        """Whether `configure` also takes options that `extra_options` cannot list."""
        return False

    def files(self, recipe: Recipe) -> Sequence[str]:
        """The paths of users' files whose contents shape results. A plan records their digests."""
        return ()

    def implied_options(self, task: str, given: Mapping[str, Any]) -> dict[str, Any]:
        """The options that follow from those given, and apply as if they had been given too."""
        return {}

    def screen_keys(self, recipe: Recipe) -> Sequence[str]:
        """Where the observation is a dict, the entries to which image options apply."""
        return () if self.screen_key is None else (self.screen_key,)

    def configure(self, task: str, settings: Any, options: dict[str, Any]) -> Settings:
        """Remove from `options` those that need this suite's own handling, and apply them.

        `options["extra"]` holds those that `extra_options` named.
        """
        return settings  # type: ignore[no-any-return]

    def time_limit(self, recipe: Recipe) -> int | None:
        """The most frames in an episode, where the simulator ends it by itself."""
        return None

    def reset_options(self, task: str) -> Sequence[str] | None:
        """The keys that `reset(options=)` may have. None leaves that to the simulator."""
        return () if type(self).__module__.startswith("envloom.") else None

    def claims(self, recipe: Recipe) -> Sequence[str]:
        """The addresses that this environment cannot share with another."""
        return ()

    def step_seconds(self, recipe: Recipe) -> float | None:
        """Roughly what a frame costs, where that is so little that workers may not pay."""
        return None

    def batched(self, recipe: Recipe) -> BatchedPath | str | None:
        """The batched path that gives this recipe's exact results, or else why there is none."""
        return None
