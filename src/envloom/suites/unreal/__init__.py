"""`unreal/HOST:PORT`: a camera in a running Unreal scene that has the UnrealCV plug-in."""

from collections.abc import Sequence
from typing import Any

from envloom.core.simulator import Simulator
from envloom.core.suite import Recipe, Settings, Suite
from envloom.errors import RefusedOptionError
from envloom.suites._remote import canonical_address
from envloom.suites.unreal.settings import UnrealSettings
from envloom.support import system


class Unreal(Suite):
    name = "unreal"
    settings = UnrealSettings
    has_noop = True
    own_worker = True

    def tasks(self) -> Sequence[str]:
        return ()

    def problem(self) -> str | None:
        return system.lack_of_posix()

    def canonical_task(self, task: str) -> str:
        return canonical_address(task)

    def configure(self, task: str, settings: Any, options: dict[str, Any]) -> Settings:
        if options.get("crop"):
            raise RefusedOptionError(
                "The unreal suite cannot honour crop: its images are resized first. "
                "To crop the result, add a Crop as extra_stages."
            )
        return settings  # type: ignore[no-any-return]

    def claims(self, recipe: Recipe) -> Sequence[str]:
        return (recipe.task,)

    def simulator(self, recipe: Recipe) -> Simulator:
        from envloom.suites.unreal.simulator import UnrealSimulator

        return UnrealSimulator(recipe)


SUITE = Unreal()
