"""`craftax/*`: Crafter and its larger successor, in JAX."""

import importlib
from collections.abc import Callable, Sequence
from typing import Any

from envloom.suites._sources.jax_suite import JaxSuite


class Craftax(JaxSuite):
    name = "craftax"
    packages = ("craftax", "jax")

    def tasks(self) -> Sequence[str]:
        games, views = ("Craftax", "Craftax-Classic"), ("Symbolic", "Pixels")
        return [f"{game}-{view}-v1" for game in games for view in views]

    def creator(self, task: str) -> Callable[..., Any]:
        make = importlib.import_module("craftax.craftax_env").make_craftax_env_from_name
        return type(make(task, auto_reset=False))


SUITE = Craftax()
