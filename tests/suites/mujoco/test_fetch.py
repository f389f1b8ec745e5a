"""Fetch where random play does not get: holding the block, and at the goal."""

import numpy as np
import pytest

import envloom

from support.replays import assert_same


def scripted(seen, step):
    """Hover above the block, come down, close the gripper, and carry it to the goal."""
    grip, block = seen["observation"][:, :3], seen["achieved_goal"]
    target = (
        block + [0, 0, 0.06 * (step < 10)] if step < 22 else seen["desired_goal"] + grip - block  # noqa: RUF005 (an array)
    )
    fingers = np.full((len(grip), 1), 1 if step < 18 else -1)
    return np.hstack([10 * (target - grip), fingers]).astype(np.float32)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_block_is_placed_as_in_gymnasium_robotics(mode):
    def results(tuned):
        options = {"workers": 0, "tuned": tuned, "autoreset_mode": mode}
        with envloom.make_vec("FetchPickAndPlace-v4", 2, **options) as envs:
            played = [envs.reset(seed=0)]
            for step in range(52):
                played.append(envs.step(scripted(played[-1][0], step)))
            seen = played[49][0]
            played.append(
                envs.call("compute_reward", seen["achieved_goal"], seen["desired_goal"], {})
            )
            assert envs.batched == tuned
            return played

    ours = results(True)
    assert_same(ours, results(False))
    assert ours[49][4]["is_success"].all()
