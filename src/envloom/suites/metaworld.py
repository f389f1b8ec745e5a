"""`metaworld/*`: the 50 manipulation tasks of Meta-World."""

import copy
import functools
import importlib.util
from collections.abc import Sequence
from importlib import metadata
from typing import Any, ClassVar, Literal

import numpy as np
from gymnasium import spaces

from envloom.core.benchmark import Benchmark
from envloom.core.plain_data import is_storable
from envloom.core.quantities import Quantity, is_model_field
from envloom.core.simulator import ResetOptions, Simulator, Transition
from envloom.core.suite import Recipe, Settings
from envloom.errors import ConfigError
from envloom.suites._metaworld_shortcuts import take_shortcuts
from envloom.suites._mujoco.observing import Cameras, Kinds, ObservingSuite, Picture, entries_of
from envloom.support.extras import install_command
from envloom.support.values import Count, Natural, Size, fold

_MT10 = """reach push pick-place door-open drawer-open drawer-close button-press-topdown
    peg-insert-side window-open window-close"""
_MT50 = """assembly basketball bin-picking box-close button-press-topdown button-press-topdown-wall
    button-press button-press-wall coffee-button coffee-pull coffee-push dial-turn disassemble
    door-close door-lock door-open door-unlock hand-insert drawer-close drawer-open faucet-open
    faucet-close hammer handle-press-side handle-press handle-pull-side handle-pull lever-pull
    pick-place-wall pick-out-of-hole pick-place plate-slide plate-slide-side plate-slide-back
    plate-slide-back-side peg-insert-side peg-unplug-side soccer stick-push stick-pull push
    push-wall push-back reach reach-wall shelf-place sweep-into sweep window-open window-close"""
MT10, MT50 = (tuple(f"{task}-v3" for task in tasks.split()) for tasks in (_MT10, _MT50))

_MUJOCO = "3.3.0"
_GOALS, _STATE_SIZE, _RENDER_SIZE = 50, 39, (480, 480)
_ENGINE_ARRAYS = ("xpos", "site_xpos", "geom_xpos", "qpos", "body_pos", "site_pos", "geom_pos")


class MetaWorldSettings(Settings):
    goals: Literal["fixed", "new"] = "fixed"
    """Each episode takes one of 50 goals, as in the benchmark, or draws a new one."""
    goal_seed: Natural | None = None
    """Fixes the goals, which otherwise follow the seed of the reset."""
    success: Literal["any", "last"] = "any"
    """The steps at which the goal counts as reached."""
    zero_action_start: bool = False
    """Play a zero action after each reset, and show the state from before it."""
    time_limit: Count = 500
    pixels: bool = False
    size: Size = (84, 84)
    camera: str = "corner2"
    renderer: Literal["gl", "raycast"] = "gl"
    observe: Kinds | None = None
    """Observe a dict of these."""
    cameras: Cameras | None = None
    """Observe a dict with each picture from each of these."""


class MetaWorldSimulator(Simulator):
    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 80}
    exposed: ClassVar[tuple[str, ...]] = ("game", "render_depth", "render_segmentation")

    def __init__(self, task: str, settings: MetaWorldSettings, render_mode: str | None) -> None:
        from envloom.suites._mujoco.cameras import control_view, open_renderer
        from envloom.suites._mujoco.fields import ModelFields
        from envloom.suites._mujoco.loading import import_gymnasium_mujoco
        from envloom.suites._mujoco.profiler import Unprofiled
        from envloom.suites._mujoco.saved import SavedPhysics

        import_gymnasium_mujoco()
        from metaworld import ALL_V3_ENVIRONMENTS

        self._settings, self.render_mode = settings, render_mode
        self.game = game = ALL_V3_ENVIRONMENTS[task]()
        game._set_task_called, game._partially_observable, game.seeded_rand_vec = True, False, True
        del game.sawyer_observation_space  # cached, and would clip the goal to zero
        game.max_path_length = settings.time_limit + settings.zero_action_start
        take_shortcuts(game)
        self.action_space = game.action_space
        # The bounds of the goal differ from task to task, and tasks are to share a batch.
        self.observation_space = spaces.Box(-np.inf, np.inf, (_STATE_SIZE,), np.float64)
        self._entries = entries_of(settings)
        if self._entries is not None:
            self.observation_space = self._entries.space(self.observation_space, settings.size)
        elif settings.pixels:
            self.observation_space = spaces.Box(0, 255, (*settings.size, 3), np.uint8)
        cameras = (settings.camera, *(settings.cameras or ()))
        self._views = {camera: control_view(game.model, camera) for camera in cameras}
        self._upside_down = {
            camera
            for camera, view in self._views.items()
            if _is_upside_down(game.data, view.camera)
        }
        self._renderer = None
        if settings.pixels or render_mode:
            size = settings.size if settings.pixels else _RENDER_SIZE
            self._renderer = open_renderer(settings.renderer, game.model, *size)
        self._unprofiled = Unprofiled()
        self._fields = ModelFields(lambda: game.model)
        self._physics = SavedPhysics(game.model, game.data)
        self.rng = np.random.default_rng()
        self._goals: list[np.ndarray] = []
        self._state: np.ndarray | None = None
        self._seen: Any = None  # empty until the step's pictures are drawn
        self._info: dict[str, Any] = {}
        self._unplayed = self._save_game()

    def reset(self, seed: int | None, options: ResetOptions) -> None:
        game = self.game
        with self._unprofiled:
            if seed is not None or self._seen is None:
                self._begin(int(self.rng.integers(2**32)) if seed is None else seed)
            if self._goals:
                game._last_rand_vec = self._goals[self.rng.choice(_GOALS)].copy()
            self._state, _ = game.reset()
        self._seen = self._observation()
        if self._settings.zero_action_start:
            game.step(np.zeros(4))
        self._info = {}

    def reseed(self, seed: int) -> None:
        self.rng, self.game._np_random = np.random.default_rng(seed), _goal_generator(seed)

    def step(self, action: Any) -> Transition:
        with self._unprofiled:
            self._state, reward, _, truncated, info = self.game.step(np.asarray(action))
        had_succeeded = self._settings.success == "any" and self._info.get("is_success", False)
        self._info = {key: float(value) for key, value in info.items()}
        self._info["is_success"] = had_succeeded or bool(info["success"])
        self._seen = () if self._settings.pixels else self._observation()
        return float(reward), False, truncated

    def observe(self) -> Any:
        if not len(self._seen):
            self._seen = self._observation()
        return self._seen

    def info(self) -> dict[str, Any]:
        return self._info

    def outcome(self) -> dict[str, Any]:
        return {"is_success": self._info["is_success"]}

    def quantity(self, path: str) -> Quantity:
        field = path.removeprefix("game.")
        return self._fields.quantity(field) if is_model_field(field) else super().quantity(path)

    def render(self) -> Any:
        return self._frame() if self.render_mode else None

    def render_depth(self) -> np.ndarray:
        return self._picture(Picture("depth", None))

    def render_segmentation(self) -> np.ndarray:
        return self._picture(Picture("segmentation", None))

    def save(self) -> Any:
        if self._entries is not None and self._seen is not None:
            self.observe()  # the state is kept only there
        own = copy.deepcopy([self.rng, self._goals, self._seen, self._info])
        return {**self._save_game(), "own": own}

    def load(self, state: Any) -> None:
        self._load_game(state)
        self.rng, self._goals, self._seen, self._info = copy.deepcopy(state["own"])

    def close(self) -> None:
        self._renderer = None
        self.game.close()

    def _begin(self, seed: int) -> None:
        """As a new environment, for some tasks carry edits of the model into the next episode."""
        game, goal_seed = self.game, self._settings.goal_seed
        goal_seed = seed if goal_seed is None else goal_seed
        self._unplay()
        self.rng, self._goals = np.random.default_rng(seed), []
        game._np_random, game._freeze_rand_vec = _goal_generator(goal_seed), False
        if self._settings.goals == "new":
            game.reset()  # as the package's constructor does
            game._np_random = _goal_generator(goal_seed)
            return
        # Settling the arm draws nothing, and takes nearly all of a reset's time.
        game._reset_hand = functools.partial(game._reset_hand, steps=1)
        try:
            for _ in range(_GOALS):
                game.reset()
                self._goals.append(game._last_rand_vec.copy())
        finally:
            del game._reset_hand
        self._unplay()

    def _unplay(self) -> None:
        with self._fields.keeping_edits():
            self._load_game(self._unplayed)

    def _save_game(self) -> dict[str, Any]:
        """Some of a task's positions are views of MuJoCo's arrays, and must stay so."""
        values = {name: value for name, value in vars(self.game).items() if is_storable(value)}
        arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
        views = {
            name: (source, (value.ctypes.data - whole.ctypes.data) // whole.itemsize, value.size)
            for source, whole in self._engine_arrays().items()
            for name, value in arrays.items()
            if np.may_share_memory(value, whole)
        }
        return {"physics": self._physics.save(), "task": copy.deepcopy(values), "views": views}

    def _load_game(self, state: dict[str, Any]) -> None:
        self._physics.load(state["physics"])
        attributes, arrays = vars(self.game), self._engine_arrays()
        for name in [name for name, value in attributes.items() if is_storable(value)]:
            del attributes[name]
        attributes.update(copy.deepcopy(state["task"]))
        for name, (source, start, size) in state["views"].items():
            attributes[name] = arrays[source][start : start + size].reshape(attributes[name].shape)

    def _engine_arrays(self) -> dict[str, np.ndarray]:
        data, model = self.game.data, self.game.model
        owners = {name: data if hasattr(data, name) else model for name in _ENGINE_ARRAYS}
        return {name: getattr(owner, name).reshape(-1) for name, owner in owners.items()}

    def _observation(self) -> Any:
        if self._entries is not None:
            return self._entries.joined(self._state, self._picture)
        return self._frame() if self._settings.pixels else self._state

    def _frame(self) -> np.ndarray:
        return self._picture(Picture("pixels", None))

    def _picture(self, picture: Picture) -> np.ndarray:
        from envloom.suites._mujoco.cameras import draw

        camera = self._settings.camera if picture.camera is None else picture.camera
        drawn = draw(self._renderer, picture.kind, self.game.data, self._views[camera])
        return drawn[::-1, ::-1].copy() if camera in self._upside_down else drawn


def _is_upside_down(data: Any, camera: Any) -> bool:
    if camera.fixedcamid < 0:
        return False
    placed = data.camera(camera.fixedcamid)
    return bool(placed.name.startswith("corner") and placed.xmat[7] < 0)  # its up's z


def _goal_generator(seed: int) -> np.random.RandomState:
    """Meta-World draws goals from NumPy's global generator, whose seeds have 32 bits."""
    return np.random.RandomState(seed if seed < 2**32 else np.random.MT19937(seed))


class MetaWorld(ObservingSuite):
    name = "metaworld"
    settings = MetaWorldSettings
    packages = ("metaworld", "mujoco")
    benchmark = Benchmark(task_sets={"MT10": MT10, "MT50": MT50})

    def tasks(self) -> Sequence[str]:
        return MT50

    def canonical_task(self, task: str) -> str:
        if fold(task) in map(fold, self.benchmark.task_sets):
            raise ConfigError(
                f"metaworld/{task} is a set of tasks, which evaluate takes. For a batch of them, "
                f"pass make_vec the list that envloom.task_set('metaworld/{task}') gives."
            )
        names = {fold(name.removesuffix("-v3")): name for name in MT50}
        return names.get(fold(task)) or super().canonical_task(task)

    def problem(self) -> str | None:
        mujoco = importlib.util.find_spec("mujoco") and metadata.version("mujoco")
        install = install_command("metaworld")
        if mujoco and mujoco != _MUJOCO:
            return (
                f"Meta-World pins MuJoCo {_MUJOCO}, and {mujoco} is installed; the mujoco, dmc and "
                "robotics extras need a newer one. Give Meta-World a virtual environment of its "
                f"own, and run there: {install}"
            )
        if not (mujoco and importlib.util.find_spec("metaworld")):
            return f"metaworld is not installed. Run: {install}"
        if (version := metadata.version("metaworld")).split(".")[:2] < ["3", "1"]:
            return f"metaworld {version} is too old. Run: {install}"
        return None

    def simulator(self, recipe: Recipe) -> Simulator:
        return MetaWorldSimulator(recipe.task, recipe.settings, recipe.render_mode)


SUITE = MetaWorld()
