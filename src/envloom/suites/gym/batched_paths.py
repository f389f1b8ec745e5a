"""Which Gymnasium ids have a batched path. Asking loads no simulator."""

from collections.abc import Callable, Collection, Set

import gymnasium

from envloom.core.batched_path import BatchedPath
from envloom.core.dynamics import DynamicsSimulator
from envloom.core.quantities import is_model_field
from envloom.core.simulator import Simulator
from envloom.core.suite import Recipe
from envloom.suites.gym.classic_parameters import PARAMETERS
from envloom.suites.gym.mujoco import KEYWORDS, MUJOCO_TASKS, unfit_value
from envloom.support import system

_SETTINGS = {"keywords", "renderer", "time_limit"}
_ABOVE = {"cameras", "observation_keys", "observe", "pixels"}
"""The settings that wrappers above the environment serve."""
_Plain = Callable[[Recipe], Simulator]
_CART_POLE = "cartpole:CartPoleEnv", "CartPole", ("sutton_barto_reward",)
CLASSIC_TASKS = {
    "Acrobot-v1": ("acrobot:AcrobotEnv", "Acrobot", ()),
    "CartPole-v0": _CART_POLE,
    "CartPole-v1": _CART_POLE,
    "MountainCar-v0": ("mountain_car:MountainCarEnv", "MountainCar", ("goal_velocity",)),
    "MountainCarContinuous-v0": (
        "continuous_mountain_car:Continuous_MountainCarEnv",
        "ContinuousMountainCar",
        ("goal_velocity",),
    ),
    "Pendulum-v1": ("pendulum:PendulumEnv", "Pendulum", ("g",)),
}
"""The entry point of each, its class in `classic`, and the keywords that this honours."""
TOY_TEXT_TASKS = {
    "Blackjack-v1": ("blackjack:BlackjackEnv", "Blackjack"),
    "CliffWalking-v1": ("cliffwalking:CliffWalkingEnv", "Table"),
    "CliffWalkingSlippery-v1": ("cliffwalking:CliffWalkingEnv", "Table"),
    "FrozenLake-v1": ("frozen_lake:FrozenLakeEnv", "Table"),
    "FrozenLake8x8-v1": ("frozen_lake:FrozenLakeEnv", "Table"),
    "Taxi-v3": ("taxi:TaxiEnv", "MaskedTable"),
    "Taxi-v4": ("taxi:TaxiEnv", "MaskedTable"),
}
_TOY_TEXT_KEYWORDS = (
    *("desc", "map_name", "is_slippery", "success_rate", "reward_schedule"),
    *("is_rainy", "rainy_probability", "natural", "sab"),
)


def path_of(recipe: Recipe, plain: _Plain) -> BatchedPath | str | None:
    if recipe.task not in gymnasium.registry:
        return None
    if recipe.task in MUJOCO_TASKS:
        return _mujoco_path(recipe, plain)
    if recipe.task in TOY_TEXT_TASKS:
        return _toy_text_path(recipe, plain)
    return _classic_path(recipe, plain) if recipe.task in CLASSIC_TASKS else None


def has_compiled_step(recipe: Recipe) -> bool:
    """Whether a plain MuJoCo environment can take its steps in the batched path's code."""
    return recipe.task in MUJOCO_TASKS and not _mujoco_obstacle(recipe, _SETTINGS | _ABOVE)


def _mujoco_path(recipe: Recipe, plain: _Plain) -> BatchedPath | str:
    if reason := _mujoco_obstacle(recipe, _SETTINGS):
        return reason
    if recipe.render_mode and recipe.task.startswith("Fetch"):
        return "drawing a Fetch task changes its model"

    def open_rows(recipe: Recipe, rows: int, threads: int) -> DynamicsSimulator:
        simulator = plain(recipe)  # first, since it says what to install
        from envloom.suites.gym.mujoco.row import GymRow

        return GymRow(simulator, recipe.task, _limit(recipe))

    return BatchedPath("mujoco", open_rows, varies=is_model_field)


def _mujoco_obstacle(recipe: Recipe, settings: Set[str]) -> str | None:
    if not system.IS_POSIX:
        return "the batched one needs Linux or macOS"
    entry_point = MUJOCO_TASKS[recipe.task][0]
    return _obstacle(recipe, entry_point, KEYWORDS, settings) or unfit_value(_keywords(recipe))


def _classic_path(recipe: Recipe, plain: _Plain) -> BatchedPath | str:
    entry_point, task, keywords = CLASSIC_TASKS[recipe.task]
    if reason := _obstacle(recipe, f"gymnasium.envs.classic_control.{entry_point}", keywords):
        return reason
    for name, value in _keywords(recipe).items():
        if type(value) not in (bool, int, float):  # a NumPy scalar brings its own precision
            return f"the batched one takes {name} only as a Python number"

    def open_rows(recipe: Recipe, rows: int, threads: int) -> DynamicsSimulator:
        from envloom.suites.gym.classic_rows import ClassicRow  # loads Numba

        return ClassicRow(plain(recipe), task, _limit(recipe))

    return BatchedPath("numba", open_rows, varies=PARAMETERS[task].__contains__)


def _toy_text_path(recipe: Recipe, plain: _Plain) -> BatchedPath | str:
    entry_point, task = TOY_TEXT_TASKS[recipe.task]
    if reason := _obstacle(recipe, f"gymnasium.envs.toy_text.{entry_point}", _TOY_TEXT_KEYWORDS):
        return reason
    keywords = _keywords(recipe)
    if keywords.get("map_name", "") is None and keywords.get("desc") is None:
        return "each environment draws a map of its own"
    if recipe.render_mode is not None and task == "MaskedTable":
        return "a taxi's picture depends on the ones before"

    def open_rows(recipe: Recipe, rows: int, threads: int) -> DynamicsSimulator:
        from envloom.suites.gym import toy_text  # loads Numba

        return toy_text.ToyTextRow(plain(recipe), getattr(toy_text, task), _limit(recipe))

    return BatchedPath("numba", open_rows)


def _obstacle(
    recipe: Recipe, entry_point: str, keywords: Collection[str], settings: Set[str] = _SETTINGS
) -> str | None:
    spec = gymnasium.registry[recipe.task]
    if spec.entry_point != entry_point or spec.additional_wrappers:
        return "the id has been registered anew"
    unknown = (recipe.settings.chosen_values().keys() - settings) | (
        _keywords(recipe).keys() - keywords
    )
    return f"the batched one has no {', '.join(sorted(unknown))}" if unknown else None


def _keywords(recipe: Recipe) -> dict[str, object]:
    return {**gymnasium.registry[recipe.task].kwargs, **recipe.settings.keywords}


def _limit(recipe: Recipe) -> int | None:
    return recipe.settings.time_limit or gymnasium.registry[recipe.task].max_episode_steps
