"""What the `vnc` and `flash` suites have in common."""

from collections.abc import Sequence
from typing import Any

from envloom.core.suite import Settings, Suite
from envloom.errors import ConfigError, UnsupportedError
from envloom.suites.vnc.library import library
from envloom.support import system


class ScreenSuite(Suite):
    has_noop = True
    own_worker = True
    real_time = True

    def tasks(self) -> Sequence[str]:
        return ()

    def problem(self) -> str | None:
        if lack := system.lack_of_linux():
            return lack
        try:
            library()
        except UnsupportedError as error:
            return str(error)
        return None

    def configure(self, task: str, settings: Any, options: dict[str, Any]) -> Settings:
        own = {key: options.pop(key) for key in settings.annotations() if key in options}
        settings = settings.replace(**own)
        if settings.quality is None and settings.subsampling != "none":
            if "subsampling" in own:
                raise ConfigError("subsampling applies to JPEG. Add a quality from 1 to 100.")
            settings = settings.replace(subsampling="none")
        return settings  # type: ignore[no-any-return]
