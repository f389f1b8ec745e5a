"""Quicker forms of two methods of Meta-World's tasks, which take a third of a step."""

import functools
from importlib import metadata
from typing import Any

import numpy as np

_COMPARED_VERSIONS = ("3.1.2",)
"""Those in which all 50 tasks gave the same bits. Any other keeps its own methods."""


def take_shortcuts(game: Any) -> None:
    if metadata.version("metaworld") in _COMPARED_VERSIONS:
        data = game.data
        pads = [data.geom(f"{side}pad_geom").id for side in ("left", "right")]
        claws = [data.body(f"{side}claw").xpos for side in ("right", "left")]
        game.touching_object = functools.partial(_is_pressed, data, pads)
        game._get_curr_obs_combined_no_goal = functools.partial(_hand_and_objects, game, claws)


def _is_pressed(data: Any, pads: list[int], geom: int) -> bool:
    """Whether both pads push on `geom`."""
    forces = dict.fromkeys(pads, 0.0)
    for at, pair in enumerate(data.contact.geom.tolist()):
        for pad in forces.keys() & pair if geom in pair else ():
            forces[pad] += data.efc_force[data.contact.efc_address[at]]
    return all(force > 0 for force in forces.values())


def _hand_and_objects(game: Any, claws: list[np.ndarray]) -> np.ndarray:
    """The hand's place and opening, then each object's place and turn, padded with zeros."""
    state = np.zeros(4 + game._obs_obj_max_len)
    state[:3] = game.get_endeff_pos()
    state[3] = min(np.linalg.norm(claws[0] - claws[1]) / 0.1, 1.0)
    places, turns = game._get_pos_objects(), game._get_quat_objects()
    objects = state[4:].reshape(-1, 7)
    count = min(len(places) // 3, len(turns) // 4)
    objects[:count, :3] = np.reshape(places, (-1, 3))[:count]
    objects[:count, 3:] = np.reshape(turns, (-1, 4))[:count]
    return state
