"""What particular ids need before they can be found, loaded or refused."""

import contextlib
import functools
import importlib
import importlib.util
import io
import types
from collections.abc import Iterator

from gymnasium.envs.registration import EnvSpec
from gymnasium.error import DependencyNotInstalled

from envloom.errors import UnsupportedError
from envloom.suites._mujoco.loading import compiling, import_gymnasium_mujoco, import_mujoco
from envloom.support.extras import install_command

FETCH_IDS = tuple(
    f"Fetch{task}{reward}-v4"
    for task in ("Reach", "Push", "Slide", "PickAndPlace")
    for reward in ("", "Dense")
)
ROBOTICS_STEMS = (
    *("fetch", "pointmaze", "antmaze", "adroithand", "frankakitchen"),
    *("handreach", "handmanipulate"),
)
"""How Gymnasium-Robotics' ids begin, without case and separators."""
_RESET_OPTIONS = {
    "gymnasium.envs.classic_control.pendulum": ("x_init", "y_init"),
    "gymnasium.envs.classic_control.": ("low", "high"),
    "gymnasium.envs.box2d.car_racing": ("randomize",),
    **{f"gymnasium.envs.{family}.": () for family in ("box2d", "toy_text", "mujoco")},
    "ale_py.": (),
}
_EXTRAS = {
    "gymnasium.envs.mujoco.": "mujoco",
    "gymnasium.envs.box2d.": "box2d",
    "gymnasium_robotics.": "robotics",
}
_WITHOUT_MUJOCO = (
    "gymnasium.envs.classic_control.",
    "gymnasium.envs.toy_text.",
    "gymnasium.envs.box2d.",
    "ale_py.",
)


def may_use_mujoco(spec: EnvSpec) -> bool:
    return not str(spec.entry_point).startswith(_WITHOUT_MUJOCO)


def draws_any_size(spec: EnvSpec | None) -> bool:
    entry = str(spec and spec.entry_point)
    return entry.startswith(("gymnasium.envs.mujoco.", "gymnasium_robotics."))


def reset_options(spec: EnvSpec) -> tuple[str, ...] | None:
    """Those that Gymnasium's and ALE's own environments read. They ignore any other."""
    entry = str(spec.entry_point)
    return next((keys for start, keys in _RESET_OPTIONS.items() if entry.startswith(start)), None)


def is_retired(spec: EnvSpec) -> bool:
    """Whether an id is still registered, though it needs a MuJoCo of years ago."""
    entry = str(spec.entry_point)
    if entry.startswith("gymnasium_robotics.envs.mujoco.") or ":MujocoPy" in entry:
        return importlib.util.find_spec("mujoco_py") is None
    return "_raise_mujoco_py_error" in entry or entry.startswith("gymnasium.envs.mujoco.pusher_v4")


def register_robotics(task: str) -> None:
    with _naming_extra(task, "robotics"):
        _import_robotics()


@contextlib.contextmanager
def loading(spec: EnvSpec) -> Iterator[None]:
    """Goes around the import or the construction of an id's environment."""
    entry = str(spec.entry_point)
    extra = next((extra for prefix, extra in _EXTRAS.items() if entry.startswith(prefix)), None)
    with _naming_extra(spec.id, extra), contextlib.ExitStack() as stack:
        if extra == "robotics":
            _import_robotics()
        if extra in ("mujoco", "robotics"):
            import_gymnasium_mujoco()
            stack.enter_context(compiling())
        yield


@contextlib.contextmanager
def _naming_extra(task: str, extra: str | None) -> Iterator[None]:
    try:
        yield
    except (DependencyNotInstalled, ImportError) as error:
        # Gymnasium's own advice names other packages than the ones that are tested.
        cause = f"{error.__cause__ or error}. Run: {install_command(extra)}" if extra else error
        raise UnsupportedError(f"{task} cannot run here: {cause}") from error


@functools.cache
def _import_robotics() -> None:
    import_gymnasium_mujoco()
    # It prints a notice about its Adroit tasks, which would come once for each worker.
    with contextlib.redirect_stderr(io.StringIO()):
        utilities = importlib.import_module("gymnasium_robotics.utils.mujoco_utils")
    # It compares joint types with NumPy integers, which MuJoCo 4.2's enums no longer equal.
    mujoco = import_mujoco()
    kinds = {name: int(kind) for name, kind in mujoco.mjtJoint.__members__.items()}
    patched = {**vars(mujoco), "mjtJoint": types.SimpleNamespace(**kinds)}
    vars(utilities)["mujoco"] = types.SimpleNamespace(**patched)
