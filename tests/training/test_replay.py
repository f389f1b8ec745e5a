import gymnasium
import numpy as np
import pytest

import envloom
from envloom.protocols.atari import PROTOCOLS
from envloom.stages import EndOnLifeLoss, Stack

from support.cartpoles import keyed_cartpole

pytestmark = pytest.mark.quick

MODES = ["NextStep", "SameStep", "Disabled"]


def rows(batch):
    if isinstance(batch, dict):
        return [
            dict(zip(batch, row, strict=True))
            for row in zip(*map(rows, batch.values()), strict=True)
        ]
    return list(np.array(batch))


def played(envs, steps, first=None):
    """Each transition with its environment and episode, as a learner would keep it whole."""
    mode = envs.metadata["autoreset_mode"].value
    envs.action_space.seed(0)
    seen = rows(envs.reset(seed=0)[0] if first is None else first)
    kept, episodes, resets = [], np.zeros(envs.num_envs, int), np.zeros(envs.num_envs, bool)
    for _ in range(steps):
        actions = envs.action_space.sample()
        observations, rewards, terminated, truncated, info = envs.step(actions)
        following, ended = rows(observations), terminated | truncated
        for env in np.flatnonzero(~resets):
            last = info["final_obs"][env] if mode == "SameStep" and ended[env] else following[env]
            step = (seen[env], actions[env], rewards[env], last, terminated[env], truncated[env])
            kept.append((step, (env, episodes[env])))
        episodes += ended
        seen = following
        if mode == "NextStep":
            resets = ended
        elif mode == "Disabled" and ended.any():
            seen = rows(envs.reset(options={"reset_mask": ended})[0])
    return kept


def assert_holds(envs, kept):
    assert (envs.total, envs.stored) == (len(kept), min(len(kept), envs.capacity))
    numbers = np.arange(envs.total - envs.stored, envs.total)
    *columns, following = envs.transitions(numbers % envs.capacity)
    for column, expected in zip(
        columns, zip(*(kept[n][0] for n in numbers), strict=True), strict=True
    ):
        if isinstance(column, dict):
            np.testing.assert_equal(rows(column), list(expected))
        else:
            assert column.dtype == np.array(expected).dtype
            assert np.array_equal(column, expected)
    later, expected = {}, []
    for number in numbers[::-1]:
        expected.append(later.get(kept[number][1], -1))
        later[kept[number][1]] = number % envs.capacity
    assert following.tolist() == expected[::-1]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("protocol", [protocol.name for protocol in PROTOCOLS])
def test_every_protocols_stacks_come_back_exactly_from_one_copy(protocol, mode):
    options = {"protocol": protocol, "autoreset_mode": mode, "workers": 0, "copy": False}
    # One game is cut short, and the other is played through its lives.
    configs = [{"name": "atari/breakout", "max_frames": n} for n in (90, 500)]
    if protocol == "raw":
        options["frame_stack"] = 2
    with envloom.Replay(envloom.make_vec(configs, **options), capacity=200) as envs:
        kept = played(envs, 130)
        assert_holds(envs, kept)
    stages = envs.unwrapped.plans[0].stages
    stacks = [stage for stage in stages if isinstance(stage, Stack)]
    assert any(step[5] for step, _ in kept[-200:])
    if any(isinstance(stage, EndOnLifeLoss) for stage in stages):
        assert any(step[4] for step, _ in kept[-200:])
    frame = kept[0][0][0].nbytes / (stacks[0].depth if stacks else 1)
    episodes = len({episode for _, episode in kept[-200:]})
    # Up to two frames begin an episode, and the blocks at both ends are partly unused.
    assert envs.nbytes <= (200 + 2 * episodes + 32 + 8) * frame + 200 * 64


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("config", "options"),
    [
        ("atari/breakout", {"protocol": "envpool", "life_loss": True}),
        ("atari/breakout", {"protocol": "dopamine", "life_loss": True}),
        ("atari/breakout", {"protocol": "efficientzero", "frame_stack": 4}),
        ("atari/breakout", {"protocol": "dreamerv3", "frame_stack": 3, "channel_order": "chw"}),
        ("atari/breakout", {"protocol": "sb3", "mode": "eval"}),
        ("Pendulum-v1", {"frame_stack": 4, "max_episode_steps": 2}),
        ("CartPole-v1", {}),
        (keyed_cartpole, {"frame_stack": 3}),
        ("minigrid:MiniGrid-Fetch-5x5-N2-v0", {"max_episode_steps": 9}),
    ],
)
def test_other_stacks_and_spaces(config, options, mode):
    vector = envloom.make_vec(config, 2, autoreset_mode=mode, workers=0, **options)
    with envloom.Replay(vector, capacity=101) as envs:
        kept = played(envs, 130)
    assert_holds(envs, kept)
    if isinstance(config, str) and config.startswith("atari"):
        assert envs.nbytes < 1.5 * 101 * kept[0][0][0].nbytes / options.get("frame_stack", 4)


def test_a_wrappers_stack_in_another_librarys_vector():
    def stacked():
        env = envloom.make("atari/pong", protocol="dreamerv3")
        return gymnasium.wrappers.FrameStackObservation(env, 4)

    vector = gymnasium.vector.SyncVectorEnv([stacked])
    with envloom.Replay(vector, 100, frame_stack=4) as envs:
        kept = played(envs, 120)
    assert_holds(envs, kept)
    assert envs.nbytes < 1.5 * 100 * 64 * 64 * 3


def test_stacks_that_share_nothing_still_come_back_exactly():
    vector = envloom.Normalize(envloom.make_vec("CartPole-v1", 3, frame_stack=4))
    with envloom.Replay(vector, 50) as envs:
        assert_holds(envs, played(envs, 100))


def test_no_transition_spans_a_restore(tmp_path):
    with envloom.Replay(envloom.make_vec("CartPole-v1", 2, frame_stack=4), 99) as envs:
        kept = played(envs, 2)
        envs.save(tmp_path / "early")
        kept += [(step, (*episode, "on")) for step, episode in played(envs, 3)]
        later = played(envs, 3, first=envs.load(tmp_path / "early"))
        assert_holds(envs, kept + [(step, (*episode, "restored")) for step, episode in later])


def test_bad_input():
    with envloom.make_vec("atari/pong", 2) as vector:
        for capacity, cause in [(1, "a step of 2"), (10**12, "GB"), (0.5, "capacity")]:
            with pytest.raises(envloom.ConfigError, match=cause):
                envloom.Replay(vector, capacity)
        with pytest.raises(envloom.ConfigError, match="no such stack"):
            envloom.Replay(vector, 10, frame_stack=5)
        envs = envloom.Replay(vector, 10)
        vector.reset()
        with pytest.raises(envloom.OrderError, match="its own reset"):
            envs.step([0, 0])
        envs.reset()
        with pytest.raises(envloom.ActionError):
            envs.step([0, 99])
        envs.step([0, 0])
        for indices in ([2], [-1], [0.5], 0):
            with pytest.raises(envloom.ConfigError, match="below 2"):
                envs.transitions(indices)
