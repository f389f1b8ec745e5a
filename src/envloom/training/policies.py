"""How `evaluate` and `rollout` call a policy."""

import copy
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv

from envloom.core.actions import ActionChecker
from envloom.core.spaces import Space
from envloom.core.team import ACTION_MASK, team_of
from envloom.errors import ActionError, ConfigError, brief

Policy = Callable[..., Any]


def require_policy(policy: object) -> None:
    if not callable(policy):
        raise ConfigError(
            f"policy={brief(policy)} is not accepted: it should be a function from a batch of "
            "observations to a batch of actions."
        )


def random_policy(envs: VectorEnv[Any, Any, Any], seed: int | None) -> Policy:
    """Uniform among all actions, or among the available ones where there are masks."""
    # The seed itself would give the actions the same stream as the first environment.
    own_seed = int(np.random.SeedSequence(seed).spawn(1)[0].generate_state(1)[0])
    team = team_of(envs)
    if team is not None and team.has_masks:
        rng = np.random.default_rng(own_seed)
        return lambda observations: team.sample(observations[ACTION_MASK], rng)
    space = copy.deepcopy(envs.action_space)
    space.seed(own_seed)
    return lambda observations: space.sample()


class Answer(NamedTuple):
    actions: Any
    state: Any
    extras: Mapping[str, Any]


def call_policy(
    policy: Policy, space: Space, observations: Any, recurrence: tuple[Any, np.ndarray] | None
) -> Answer:
    """`recurrence` is the state and the starts, for a policy that has a state."""
    if recurrence is None:
        answer = policy(observations)
        if isinstance(answer, tuple) and len(answer) == 2 and answer[1] is None:
            answer = answer[0]  # SB3's predict, whose policy has no state
        if _has_extras(answer, space):
            return Answer(answer[0], None, answer[1])
        return Answer(answer, None, {})
    answer = policy(observations, recurrence[0], recurrence[1].copy())
    if isinstance(answer, tuple) and len(answer) == 2:
        return Answer(answer[0], answer[1], {})
    if isinstance(answer, tuple) and len(answer) == 3 and isinstance(answer[2], Mapping):
        return Answer(*answer)
    raise ConfigError(
        "With state=, the policy should return (actions, state) or (actions, state, extras), "
        f"where extras is a dict, not {brief(answer)}."
    )


def _has_extras(answer: Any, space: Space) -> bool:
    if not (isinstance(answer, tuple) and len(answer) == 2 and isinstance(answer[1], Mapping)):
        return False
    # The actions themselves may be a pair that ends in a dict.
    last = space[1] if isinstance(space, spaces.Tuple) and len(space) == 2 else None
    if not (isinstance(last, spaces.Dict) and set(last.keys()) == set(answer[1])):
        return True
    first = answer[0]
    return isinstance(first, tuple) and len(first) == 2 and isinstance(first[1], Mapping)


class Actor:
    """A policy with its state. It is recurrent if it was given a state to begin with."""

    def __init__(self, policy: Policy, state: Any, envs: VectorEnv[Any, Any, Any]) -> None:
        require_policy(policy)
        self.state = state
        self.extras: Mapping[str, Any] = {}
        """What the policy last returned beside its actions."""
        self._policy = policy
        self._is_recurrent = state is not None
        self._space = envs.single_action_space
        self._checker = ActionChecker(self._space)
        self._all = np.arange(envs.num_envs)

    def act(self, observations: Any, starts: np.ndarray) -> list[np.ndarray]:
        """The checked actions, as an array for each leaf of the action space."""
        recurrence = (self.state, starts) if self._is_recurrent else None
        actions, self.state, self.extras = call_policy(
            self._policy, self._space, observations, recurrence
        )
        try:
            return [np.array(part) for part in self._checker.batch(actions, self._all)]
        except ActionError as error:
            if isinstance(actions, tuple) and not isinstance(self._space, spaces.Tuple):
                raise ActionError(
                    f"{error} To return more than actions, use a dict: actions, {{'value': ...}}."
                ) from None
            raise
