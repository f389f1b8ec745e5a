"""What a suite is written with, and the suites themselves, loaded on first use.

A built-in suite is a module here that defines `SUITE`. Others plug in through the entry-point
group `envloom.suites`, naming a `Suite` instance.
"""

import functools
import importlib
import pkgutil
import re
from importlib import metadata

from envloom.core.benchmark import Benchmark
from envloom.core.dynamics import Dynamics, DynamicsSimulator
from envloom.core.simulator import Simulator
from envloom.core.suite import Recipe, Settings, Suite
from envloom.errors import UnsupportedError, brief
from envloom.support.values import choose

__all__ = ["Benchmark", "Dynamics", "DynamicsSimulator", "Recipe", "Settings", "Simulator", "Suite"]


@functools.cache
def _built_in() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__) if module.name[0] != "_"]


@functools.cache
def _plugged_in() -> set[str]:
    return metadata.entry_points(group="envloom.suites").names


def suite_names() -> list[str]:
    return sorted({*_built_in(), *_plugged_in()})


@functools.cache
def load_suite(name: str) -> Suite:
    if name not in _built_in():
        name = choose("suite", name, suite_names())
    if name not in _built_in():
        return _load_plug_in(metadata.entry_points(group="envloom.suites")[name])
    suite: Suite = importlib.import_module(f"{__name__}.{name}").SUITE
    return suite


def suite_problem(name: str) -> str | None:
    """Why a suite cannot run here. One broken plug-in must not hide the state of the others."""
    try:
        return load_suite(name).problem()
    except UnsupportedError as error:
        return str(error)
    except Exception as error:
        return f"It fails to load ({type(error).__name__}: {error}). Reinstall its package."


def _load_plug_in(point: metadata.EntryPoint) -> Suite:
    plug_in = f"The plug-in {point.name} = {point.value}"
    try:
        suite = point.load()
    except Exception as error:
        raise UnsupportedError(
            f"{plug_in} fails to load ({type(error).__name__}: {error}). Reinstall its package."
        ) from error
    if not isinstance(suite, Suite):
        raise UnsupportedError(
            f"{plug_in} gives {brief(suite)}, not an instance of envloom.suites.Suite."
        )
    # A saved plan finds its suite again by this name.
    own_name = getattr(suite, "name", None)
    if own_name != point.name or not re.fullmatch("[a-z0-9]+", point.name):
        raise UnsupportedError(
            f"{plug_in} gives a suite named {own_name!r}. Give the entry point and the suite "
            "the same name, of lower-case letters and digits."
        )
    return suite
