"""Loads, seeds and resets dm_control's own environments."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from envloom.suites._mujoco.loading import compiling, import_control_suite

_OF_AN_EPISODE = {"_random", "_timeout_progress", "_stand_height", "_body_weight"}
_OF_A_STEP = ("before_step", "after_step", "get_observation", "get_reward", "get_termination")


def load_task(task: str) -> Any:
    """The `control.Environment` of a name such as `walker-walk`."""
    suite = import_control_suite()
    with compiling():
        return suite.load(*task.split("-"))


def seed_task(env: Any, task: str, seed: int) -> None:
    """Makes `env` what `suite.load` gives with `random=seed`."""
    # A RandomState takes a larger seed only as a list of 32-bit words.
    words = [seed >> shift & 0xFFFFFFFF for shift in range(0, seed.bit_length(), 32)]
    env.task.random.seed(words if len(words) > 1 else seed)
    if task.startswith("lqr-"):  # its springs are drawn when it is loaded
        model, lqr = env.physics.model, import_control_suite().lqr
        xml, _ = lqr.get_model_and_assets(model.nq, model.nu, env.task.random)
        joints = ElementTree.fromstring(xml).iterfind("worldbody//joint")
        model.jnt_stiffness[:] = [float(joint.attrib["stiffness"]) for joint in joints]


def reset_task(env: Any) -> None:
    """dm_control's own reset, less the observation, which a frame leaves unread."""
    # quadruped-escape asks whether there is a GL context, and asking would make one.
    with replaced(env.physics, _make_rendering_contexts=lambda: None), env.physics.reset_context():
        env.task.initialize_episode(env.physics)


def settings_of(task: Any) -> dict[str, str]:
    """The attributes of a task that only a user would change."""
    return {name: repr(value) for name, value in vars(task).items() if name not in _OF_AN_EPISODE}


def has_own_methods(task: Any, physics: Any) -> bool:
    """Whether no other code has been put in the place of dm_control's."""
    package = str(Path(import_control_suite().__file__).parents[1])
    methods = [physics.step, physics.set_control, *(getattr(task, name) for name in _OF_A_STEP)]
    codes = [getattr(method, "__code__", None) for method in methods]
    is_patched = any(map(callable, vars(physics).values()))
    return not is_patched and all(code and code.co_filename.startswith(package) for code in codes)


def physics_error(warnings: list[str]) -> Exception:
    kind: type[Exception] = import_control_suite().control.PhysicsError
    return kind(f"The physics state is invalid: MuJoCo raised {', '.join(warnings)}")


@contextlib.contextmanager
def replaced(physics: Any, **methods: Callable[..., None]) -> Iterator[None]:
    """Gives one `Physics` other methods for a while."""
    vars(physics).update(methods)
    try:
        yield
    finally:
        for name in methods:
            delattr(physics, name)
