"""`gymnax/*`: classic control, MinAtar, bsuite and more, in JAX."""

import importlib
from collections.abc import Callable, Sequence
from typing import Any

from envloom.errors import UnsupportedError
from envloom.suites._sources.jax_suite import JaxSuite


class Gymnax(JaxSuite):
    name = "gymnax"
    packages = ("gymnax", "jax")
    is_slow_to_list = True

    def tasks(self) -> Sequence[str]:
        return [] if self.problem() else importlib.import_module("gymnax").registered_envs

    def canonical_task(self, task: str) -> str:
        if problem := self.problem():
            raise UnsupportedError(f"gymnax/{task} cannot run here: {problem}")
        return super().canonical_task(task)

    def creator(self, task: str) -> Callable[..., Any]:
        return type(importlib.import_module("gymnax").make(task)[0])


SUITE = Gymnax()
