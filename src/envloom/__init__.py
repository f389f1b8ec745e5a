"""One make_env for every suite: a paper's exact pipeline by name, at the simulator's speed."""

import importlib
from typing import Any

import lazy_loader

importlib.import_module("envloom.errors")

# Loaded on first use, so that importing envloom costs little more than importing Gymnasium.
_load, _, _names = lazy_loader.attach_stub(__name__, __file__)
# These need PettingZoo, which `from envloom import *` must not.
__all__ = [name for name in _names if name not in ("LoomAECEnv", "LoomParallelEnv")]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version(__name__)
    globals()[name] = _load(name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
