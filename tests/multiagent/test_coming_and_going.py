"""Agents that leave inside a repeat or join later, masks in infos, and a state without a space."""

import numpy as np
import pytest

import envloom
from envloom.errors import RefusedOptionError

from support.relay import Relay

pytestmark = pytest.mark.quick


class Unmasked(Relay):
    """Any action is allowed, and each info holds the clock."""

    def __init__(self):
        super().__init__(masks_in="info")

    def step(self, actions):
        return super().step(dict.fromkeys(actions, (self.clock + 1) % 3 + 1))

    def shown(self, agents):
        return super().shown(agents)[0], {agent: {"clock": self.clock} for agent in agents}


def step(env):
    return env.step(dict.fromkeys(env.agents, 1))


def test_an_agent_that_leaves_inside_a_repeat_shows_its_last_observation_and_info():
    env = envloom.make(Unmasked, frame_skip=3)
    env.reset()
    observations, _, terminated, _, infos = step(env)
    assert terminated == {"steady": False, "early": True, "late": False}
    assert [observations[agent]["observation"][0] for agent in Relay.possible_agents] == [4, 3, 4]
    assert [infos[agent]["clock"] for agent in Relay.possible_agents] == [3, 2, 3]
    assert "early" not in step(env)[0]


@pytest.mark.parametrize(("padding", "first"), [("repeat", [3, 3, 3]), ("zero", [0, 0, 3])])
def test_the_stack_of_an_agent_that_joins_begins_there(padding, first):
    env = envloom.make(Unmasked, frame_stack=3, stack_padding=padding)
    for _ in range(2):
        env.reset()
        seen = [step(env)[0] for _ in range(3)]
        stacks = [each["late"]["observation"][:, 0].tolist() for each in seen[1:]]
        assert stacks == [first, [*first[1:], 4]]


def test_the_stack_of_an_agent_that_has_left_is_zeros():
    with envloom.make_vec(Unmasked, 1, workers=0, frame_stack=3) as envs:
        envs.reset()
        seen = [envs.step([[1, 1, 1]])[0]["observation"][0, 1, :, 0].tolist() for _ in range(3)]
    assert seen == [[1, 1, 2], [1, 2, 3], [0, 0, 0]]


@pytest.mark.parametrize("masks_in", ["observation", "info"])
@pytest.mark.parametrize("options", [{"frame_skip": 2}, {"sticky_actions": 0.5}])
def test_held_actions_are_refused_before_any_step_where_there_are_masks(masks_in, options):
    with pytest.raises(RefusedOptionError, match="action_mask may forbid"):
        envloom.make(lambda: Relay(masks_in=masks_in), **options).reset()


class Undeclared(Unmasked):
    """It has a state only once it is reset, and counts its resets."""

    state_space, resets = None, 0

    def reset(self, seed=None, options=None):
        self.resets += 1
        return super().reset()

    def state(self):
        return np.array([self.clock / 2 or 0, self.resets])


def test_a_state_without_a_state_space():
    with envloom.make_vec(Undeclared, 1, workers=0) as envs:
        assert envs.reset()[0]["state"].tolist() == [[0, 1]]
        assert envs.step([[1, 1, 1]])[0]["state"].tolist() == [[0.5, 1]]


def test_a_state_that_no_array_holds_is_read_by_a_call():
    class Told(Undeclared):
        def state(self):
            return "all is well"

    with envloom.make_vec(Told, 1, workers=0) as envs:
        assert "state" not in envs.reset()[0]
        assert envs.call("state") == ("all is well",)


def test_mamujocos_state_is_in_the_observations():
    from gymnasium_robotics import mamujoco_v1

    def factory():
        return mamujoco_v1.parallel_env("HalfCheetah", "2x3")

    bare, actions = factory(), np.full((2, 3), 0.5, np.float32)
    bare.reset(seed=0)
    bare.step(dict(zip(bare.agents, actions, strict=True)))
    with envloom.make_vec(factory, 1, workers=0, seed=0) as envs:
        envs.reset()
        assert np.array_equal(envs.step(actions[None])[0]["state"], [bare.state()])
