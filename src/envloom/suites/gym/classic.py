"""The equations of classic control, under the names of Gymnasium's attributes.

Each rounds as Gymnasium's NumPy scalars do, so the order and precision of operations matter.
"""

import math
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from envloom.core.dynamics import Dynamics, in_python
from envloom.core.simulator import Transition
from envloom.kernels.libm import cos, power, sin
from envloom.suites.gym.classic_parameters import PARAMETERS, derive_masses

UNSET, RESET, STEPPED, STEPPED_SINGLE = range(4)
"""What came last. The fourth is for a pendulum whose action was float32."""

_TURN = 2 * math.pi
_QUARTER_TURN = math.pi / 2
_MOST_ANGLE = 1e9
_ACROBOT_GRAVITY = 9.8
_CONTINUOUS_GRAVITY = 0.0025


class Classic(Dynamics):
    starts: ClassVar[tuple[tuple[float, float], ...]]
    """The bounds from which a reset draws the state's first numbers."""

    def __init__(self, env: Any, time_limit: int | None) -> None:
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self.time_limit = time_limit
        self.parameters = PARAMETERS[type(self).__name__]
        self.derives = False
        """Whether a constant is randomised from which others follow."""
        for name in self.parameters:
            setattr(self, name, float(getattr(env, name)))
        self.state = np.zeros(max(len(self.starts), 2))
        self.seen = np.zeros(env.observation_space.shape, np.float32)
        self.last, self.other = UNSET, 0.0
        self.is_prepared = False
        """Whether Gymnasium has drawn the next start, as it does where a reset has options."""

    if TYPE_CHECKING:

        def __getattr__(self, parameter: str) -> float: ...

    def derive(self) -> None:
        pass

    def reset(self) -> None:
        if self.derives:
            self.derive()
        if self.is_prepared:
            self.is_prepared = False
            return
        self.state[1] = 0.0
        for at, (low, high) in enumerate(self.starts):
            self.state[at] = low + (high - low) * self.rng.random()
        self.last, self.other = RESET, 0.0
        self.see_start()

    def see_start(self) -> None:
        self.see()

    def see(self) -> None:
        for at in range(len(self.state)):
            self.seen[at] = self.state[at]

    def observe(self, out: Any) -> None:
        for at in range(len(out)):
            out[at] = self.seen[at]

    def stock_attributes(self) -> dict[str, Any]:
        """In the types that Gymnasium gives them. Its later steps depend on those."""
        return {"state": self.state.copy()}

    def other_of(self, env: Any) -> float:
        return 0.0


def _clipped(value: Any, low: Any, high: Any) -> Any:
    return low if value < low else high if value > high else value


class CartPole(Classic):
    """`other` counts the steps on which the pole was down."""

    starts = ((-0.05, 0.05),) * 4

    def derive(self) -> None:
        derive_masses(self)

    def step(self, action: Any) -> Transition:
        state, mass, moment, seconds = self.state, self.total_mass, self.polemass_length, self.tau
        place, speed, angle, spin = state[0], state[1], state[2], state[3]
        sine, cosine = sin(angle), cos(angle)
        push = self.force_mag if action == 1 else -self.force_mag
        drive = (push + moment * (spin * spin) * sine) / mass
        inertia = self.length * (4.0 / 3.0 - self.masspole * (cosine * cosine) / mass)
        turning = (self.gravity * sine - cosine * drive) / inertia
        gaining = drive - moment * turning * cosine / mass
        state[0], state[1] = place + seconds * speed, speed + seconds * gaining
        state[2], state[3] = angle + seconds * spin, spin + seconds * turning
        is_down = abs(state[0]) > self.x_threshold or abs(state[2]) > self.theta_threshold_radians
        if self._sutton_barto_reward:
            reward = -1.0 if is_down else 0.0
        else:
            reward = 0.0 if is_down and self.other else 1.0
        self.other += is_down
        self.last = STEPPED
        self.see()
        return reward, is_down, False

    def stock_attributes(self) -> dict[str, Any]:
        beyond = int(self.other) - 1 if self.other else None
        return {"state": self.state.copy(), "steps_beyond_terminated": beyond}

    def other_of(self, env: Any) -> float:
        return 0.0 if env.steps_beyond_terminated is None else env.steps_beyond_terminated + 1.0


class Pendulum(Classic):
    """`other` is the last torque, which a rendered frame shows."""

    starts = ((-math.pi, math.pi), (-1.0, 1.0))

    def step(self, action: Any) -> Transition:
        as_action, angle, spin = action.dtype.type, self.state[0], self.state[1]
        falling, driving = 3 * self.g / (2 * self.l), 3.0 / (self.m * power(self.l, 2))
        torque = _clipped(action[0], as_action(-self.max_torque), as_action(self.max_torque))
        from_upright = (angle + math.pi) % _TURN - math.pi
        effort = as_action(0.001) * power(torque, 2)
        reward = -(power(from_upright, 2) + 0.1 * power(spin, 2) + effort)
        spin += (falling * sin(angle) + as_action(driving) * torque) * self.dt
        spin = _clipped(spin, -self.max_speed, self.max_speed)
        self.state[0], self.state[1], self.other = angle + spin * self.dt, spin, torque
        self.last = STEPPED_SINGLE if action.itemsize == 4 else STEPPED
        self.see()
        return reward, False, False

    def see(self) -> None:
        angle, seen = self.state[0], self.seen
        seen[0], seen[1], seen[2] = cos(angle), sin(angle), self.state[1]

    def stock_attributes(self) -> dict[str, Any]:
        torque = (np.float32 if self.last == STEPPED_SINGLE else np.float64)(self.other)
        return {"state": self.state.copy(), "last_u": None if self.last == RESET else torque}

    def other_of(self, env: Any) -> float:
        return float(env.last_u or 0)


class MountainCar(Classic):
    starts = ((-0.6, -0.4),)

    def step(self, action: Any) -> Transition:
        place, speed = self.state[0], self.state[1]
        speed += (action - 1) * self.force + cos(3 * place) * -self.gravity
        speed = _clipped(speed, -self.max_speed, self.max_speed)
        place = _clipped(place + speed, self.min_position, self.max_position)
        if place == self.min_position and speed < 0:
            speed = 0.0
        self.state[0], self.state[1], self.last = place, speed, STEPPED
        self.see()
        return -1.0, place >= self.goal_position and speed >= self.goal_velocity, False

    def stock_attributes(self) -> dict[str, Any]:
        state = self.state.copy()
        return {"state": state if self.last == RESET else (state[0], state[1] or 0)}


def _rounded(value: Any, is_single: bool) -> Any:
    return np.float64(np.float32(value)) if is_single else np.float64(value)


class ContinuousMountainCar(Classic):
    """The state is float64 after a reset and float32 after a step.

    Gymnasium replaces a clipped value by a Python float, which takes on the precision of whatever
    it meets. Rounding a float64 sum or product of two float32 gives their float32 one.
    """

    starts = MountainCar.starts

    def step(self, action: Any) -> Transition:
        place, speed, given = self.state[0], self.state[1], np.float64(action[0])
        was_single = self.last == STEPPED
        slope = _CONTINUOUS_GRAVITY * cos(_rounded(3 * place, was_single))
        force = _clipped(given, self.min_action, self.max_action)
        force_is_single = force == given and action.itemsize == 4
        force_is_double = force == given and action.itemsize == 8
        thrust = _rounded(force * _rounded(self.power, force_is_single), force_is_single)
        gain = _rounded(thrust - _rounded(slope, force_is_single), force_is_single)

        speed_is_single = place_is_single = was_single and not force_is_double
        speed = _rounded(speed + _rounded(gain, speed_is_single), speed_is_single)
        if abs(speed) > _rounded(self.max_speed, speed_is_single):
            speed, speed_is_single = math.copysign(self.max_speed, speed), False
            place_is_single = was_single
        place = _rounded(place + _rounded(speed, place_is_single), place_is_single)
        wall = _rounded(self.min_position, place_is_single)
        place = _clipped(place, wall, _rounded(self.max_position, place_is_single))
        if place == wall and speed < 0:
            speed, speed_is_single = 0.0, False

        is_there = place >= _rounded(self.goal_position, place_is_single)
        has_ended = is_there and speed >= _rounded(self.goal_velocity, speed_is_single)
        self.state[0], self.state[1], self.last = np.float32(place), np.float32(speed), STEPPED
        self.see()
        return (100.0 if has_ended else 0.0) - power(given, 2) * 0.1, has_ended, False

    def stock_attributes(self) -> dict[str, Any]:
        return {"state": self.state.astype(np.float64 if self.last == RESET else np.float32)}


def _moved(state: Any, rates: Any, by: float) -> Any:
    return (
        state[0] + by * rates[0],
        state[1] + by * rates[1],
        state[2] + by * rates[2],
        state[3] + by * rates[3],
    )


def _within_a_turn(angle: float) -> float:
    if abs(angle) > _MOST_ANGLE:  # these loops, like Gymnasium's, would never end
        raise ValueError("Acrobot's state has diverged. Reset it with smaller bounds.")
    while angle > math.pi:
        angle -= _TURN
    while angle < -math.pi:
        angle += _TURN
    return angle


class Acrobot(Classic):
    starts = ((-0.1, 0.1),) * 4

    @in_python
    def see_start(self) -> None:
        """By NumPy's own sine, which for float32 is not the C library's."""
        self.state[:] = start = self.state.astype(np.float32)
        self.seen[0:4:2], self.seen[1:4:2] = np.cos(start[:2]), np.sin(start[:2])
        self.seen[4:] = start[2:]

    def step(self, action: Any) -> Transition:
        """One step of fourth-order Runge-Kutta."""
        state = self.state[0], self.state[1], self.state[2], self.state[3]
        torque, seconds = action - 1.0, self.dt
        first = self._rates(state, torque)
        second = self._rates(_moved(state, first, seconds / 2), torque)
        third = self._rates(_moved(state, second, seconds / 2), torque)
        fourth = self._rates(_moved(state, third, seconds), torque)
        rates = _moved(_moved(_moved(first, second, 2.0), third, 2.0), fourth, 1.0)
        shoulder, elbow, shoulder_spin, elbow_spin = _moved(state, rates, seconds / 6)
        shoulder, elbow = _within_a_turn(shoulder), _within_a_turn(elbow)
        shoulder_spin = _clipped(shoulder_spin, -self.MAX_VEL_1, self.MAX_VEL_1)
        elbow_spin = _clipped(elbow_spin, -self.MAX_VEL_2, self.MAX_VEL_2)
        for at, value in enumerate((shoulder, elbow, shoulder_spin, elbow_spin)):
            self.state[at] = value
        self.last, drop = STEPPED, cos(shoulder)
        shown = drop, sin(shoulder), cos(elbow), sin(elbow), shoulder_spin, elbow_spin
        for at, value in enumerate(shown):
            self.seen[at] = value
        has_ended = -drop - cos(elbow + shoulder) > 1.0
        return 0.0 if has_ended else -1.0, has_ended, False

    def _rates(self, state: Any, torque: float) -> Any:
        """How fast each number of the state changes. The upper link hangs from the shoulder."""
        upper_mass, lower_mass, length = self.LINK_MASS_1, self.LINK_MASS_2, self.LINK_LENGTH_1
        upper_centre, lower_centre, own = self.LINK_COM_POS_1, self.LINK_COM_POS_2, self.LINK_MOI
        shoulder, elbow, shoulder_spin, elbow_spin = state
        sine, cosine = sin(elbow), cos(elbow)
        lever, lower_square = lower_mass * length * lower_centre, power(lower_centre, 2)
        reach = power(length, 2) + lower_square + 2 * length * lower_centre * cosine
        inertia = upper_mass * power(upper_centre, 2) + lower_mass * reach + own + own
        coupling = lower_mass * (lower_square + length * lower_centre * cosine) + own
        lower_weight = lower_mass * lower_centre * _ACROBOT_GRAVITY
        upper_weight = (upper_mass * upper_centre + lower_mass * length) * _ACROBOT_GRAVITY
        on_elbow = lower_weight * cos(shoulder + elbow - _QUARTER_TURN)
        swing = -lever * power(elbow_spin, 2) * sine - 2 * lever * elbow_spin * shoulder_spin * sine
        on_shoulder = swing + upper_weight * cos(shoulder - _QUARTER_TURN) + on_elbow
        flung = lever * power(shoulder_spin, 2) * sine
        elbow_inertia = lower_mass * lower_square + own - power(coupling, 2) / inertia
        elbow_turning = (
            torque + coupling / inertia * on_shoulder - flung - on_elbow
        ) / elbow_inertia
        shoulder_turning = -(coupling * elbow_turning + on_shoulder) / inertia
        return shoulder_spin, elbow_spin, shoulder_turning, elbow_turning

    def stock_attributes(self) -> dict[str, Any]:
        return {"state": self.state.astype(np.float32 if self.last == RESET else np.float64)}
