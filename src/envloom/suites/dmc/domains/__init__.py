"""Each domain's observations and rewards. They round as dm_control's do, so order matters."""

from envloom.suites.dmc.domains import balancing, dog, manipulation, quadruped, reaching, walking
from envloom.suites.dmc.dynamics import ControlDynamics

_DYNAMICS: dict[str, type[ControlDynamics]] = {
    "acrobot": balancing.Acrobot,
    "ball_in_cup": reaching.BallInCup,
    "cartpole": balancing.Cartpole,
    "cheetah": walking.Cheetah,
    "dog": dog.Dog,
    "dog-fetch": dog.FetchingDog,
    "finger": reaching.Finger,
    "fish": reaching.Fish,
    "hopper": walking.Hopper,
    "humanoid": walking.Humanoid,
    "humanoid_CMU": walking.Humanoid,
    "lqr": balancing.Lqr,
    "manipulator": manipulation.Manipulator,
    "pendulum": balancing.Pendulum,
    "point_mass": reaching.PointMass,
    "quadruped": quadruped.Quadruped,
    "quadruped-escape": quadruped.EscapingQuadruped,
    "quadruped-fetch": quadruped.FetchingQuadruped,
    "reacher": reaching.Reacher,
    "stacker": manipulation.Stacker,
    "swimmer": reaching.Swimmer,
    "walker": walking.Walker,
}


def dynamics_of(task: str) -> type[ControlDynamics]:
    return _DYNAMICS.get(task) or _DYNAMICS[task.partition("-")[0]]
