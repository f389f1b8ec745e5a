"""Peers for `doom/*`."""

import contextlib
import functools
import importlib.util
import itertools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import vizdoom

from envloom.config.plan import Plan
from envloom.core.stage import Role
from envloom.core.suite import Recipe
from envloom.stages import ChannelsFirst, Gray, Repeat, Resize, Stack
from envloom.suites.doom.controls import Controls
from envloom.suites.doom.launch import launch
from envloom.suites.doom.scenario import configured_game
from envloom.suites.doom.simulator import strides
from envloom.tools.bench.bare import bare
from envloom.tools.bench.race import Contender, random_batches, repeating
from envloom.vector.machine import usable_cores

_LIKE_ENVPOOL = {Repeat, Gray, Resize, ChannelsFirst, Stack}
_IN_ENVPOOL = ("basic", "deadly_corridor", "defend_the_center", "health_gathering", "my_way_home")


def peers(plan: Plan, num_envs: int, closing: contextlib.ExitStack) -> dict[str, Contender]:
    """The bare engine, and EnvPool where it can run the same scenario and filters."""
    engines = bare(functools.partial(_engines, plan.recipe), num_envs)
    contenders = {"bare engine": closing.enter_context(engines)}
    is_plain = not plan.settings.chosen_values() and set(map(type, plan.stages)) <= _LIKE_ENVPOOL
    if is_plain and plan.task in _IN_ENVPOOL and importlib.util.find_spec("envpool"):
        contenders |= batched_peers(plan, num_envs, closing)
    return contenders


def _engines(recipe: Recipe, count: int) -> Callable[[], None]:
    """Only the tics, the screens that the stages read, and a reset when a game is over."""
    games = [configured_game(recipe.task, recipe.settings) for _ in range(count)]
    controls, *_ = [Controls(game, recipe.settings) for game in games]
    running = [(game, launch(game, recipe.task)) for game in games]
    presses = itertools.cycle(
        [controls.presses(action) for action in next(random_batches(controls.space, 101))]
    )
    runs = strides(recipe.stages)
    repeat: Any = next((stage for stage in recipe.stages if stage.role is Role.REPEAT), Repeat(1))
    runs *= repeat.frames // sum(runs)

    def step_each() -> None:
        for game, _ in running:
            if game.is_episode_finished():
                game.new_episode()
            pressed = next(presses)
            for tics in runs:
                game.make_action(pressed, tics)
                game.get_state()

    return step_each


def batched_peers(plan: Plan, num_envs: int, closing: contextlib.ExitStack) -> dict[str, Contender]:
    import envpool

    stages: dict[type, Any] = {type(stage): stage for stage in plan.stages}
    frames, resize = stages.get(Repeat, Repeat(1)).frames, stages.get(Resize, Resize(240, 320))
    game = configured_game(plan.task, plan.recipe.settings)
    folder = Path(closing.enter_context(tempfile.TemporaryDirectory()))
    cfg = Path(vizdoom.scenarios_path, f"{plan.task}.cfg").read_text()
    screen_format = "GRAY8" if Gray in stages else "CRCGCB"
    (folder / "peer.cfg").write_text(f"{cfg}\nscreen_format = {screen_format}\n")
    with contextlib.chdir(folder):  # its engines write where they start
        pools = [
            envpool.make_gymnasium(
                "VizdoomCustom-v1",
                num_envs=num_envs,
                num_threads=usable_cores(),
                cfg_path=str(folder / "peer.cfg"),
                wad_path=game.get_doom_scenario_path(),
                frame_skip=frames,
                stack_num=stages.get(Stack, Stack(1)).depth,
                img_height=resize.height,
                img_width=resize.width,
                max_episode_steps=game.get_episode_timeout() // frames,
            )
        ]
    closing.callback(pools.clear)  # its engines end only when the pool is freed
    pools[0].reset()
    buttons = game.get_available_buttons_size()
    one_or_none = np.eye(buttons + 1)[:, 1:]
    drawn = np.random.default_rng(0).integers(buttons + 1, size=(997, num_envs))
    actions = itertools.cycle(one_or_none[drawn])
    return {"EnvPool": repeating(lambda: pools[0].step(next(actions)), num_envs)}
