"""The constants of classic control, under the names of Gymnasium's attributes."""

import functools
from typing import Any

from envloom.core.quantities import Quantity

_CAR = ("min_position", "max_position", "max_speed", "goal_position", "goal_velocity")
_OF_THE_POLE = ("masscart", "masspole", "length")
PARAMETERS = {
    "Acrobot": (
        *("dt", "MAX_VEL_1", "MAX_VEL_2", "LINK_MASS_1", "LINK_MASS_2", "LINK_LENGTH_1"),
        *("LINK_COM_POS_1", "LINK_COM_POS_2", "LINK_MOI"),
    ),
    "CartPole": (
        *(*_OF_THE_POLE, "total_mass", "polemass_length", "gravity", "force_mag", "tau"),
        *("x_threshold", "theta_threshold_radians", "_sutton_barto_reward"),
    ),
    "ContinuousMountainCar": (*_CAR, "power", "min_action", "max_action"),
    "MountainCar": (*_CAR, "force", "gravity"),
    "Pendulum": ("g", "l", "m", "dt", "max_torque", "max_speed"),
}
"""Of each class in `classic`."""
MEETING_FLOAT32 = {
    "ContinuousMountainCar": PARAMETERS["ContinuousMountainCar"],
    "Pendulum": ("l", "m", "max_torque"),
}
"""As NumPy's float64, these would round otherwise than as Python's float."""


def derive_masses(cart_pole: Any) -> None:
    cart_pole.total_mass = cart_pole.masspole + cart_pole.masscart
    cart_pole.polemass_length = cart_pole.masspole * cart_pole.length


def as_classic(quantity: Quantity) -> Quantity:
    """With what is known of it, if it belongs to one of these environments or to a subclass."""
    env, name = quantity.root, quantity.names[0]
    package = "gymnasium.envs.classic_control."
    modules = {kind.__module__.removeprefix(package) for kind in type(env).__mro__}
    quantity.is_real = "pendulum" in modules and name == "max_speed"
    if "cartpole" in modules and name in _OF_THE_POLE:
        quantity.derive = functools.partial(derive_masses, env)
    return quantity
