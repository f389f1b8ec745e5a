import numpy as np
import pytest

import envloom
from envloom import ConfigError
from envloom.core.stage import Role
from envloom.protocols import protocols_of

PROTOCOLS = sorted(protocols_of("atari"))


def active(plan, role):
    return [stage for stage in plan.stages if stage.role is role]


def noops(plan):
    return [getattr(s, "high", getattr(s, "noop_max", None)) for s in active(plan, Role.NOOPS)]


def stickiness(plan):
    staged = [stage.probability for stage in active(plan, Role.STICKY)]
    return [chance for chance in (plan.settings.sticky_actions, *staged) if chance]


def grays(plan):
    return plan.settings.grayscale + len(active(plan, Role.GRAY))


def values(role, field):
    return lambda plan: [getattr(stage, field) for stage in active(plan, role)]


def count(role):
    return lambda plan: len(active(plan, role))


def episodes_end_with_a_life(plan):
    return bool(active(plan, Role.LIVES)) and not active(plan, Role.WHOLE_GAME)


EFFECTS = [
    ({"frame_skip": 5}, values(Role.REPEAT, "frames"), [5]),
    ({"frame_stack": 3}, values(Role.STACK, "depth"), [3]),
    ({"frame_stack": 1}, count(Role.STACK), 0),
    ({"frame_stack": 2, "stack_padding": "zero"}, values(Role.STACK, "padding"), ["zero"]),
    ({"frame_stack": 2, "lazy_frames": True}, values(Role.STACK, "lazy"), [True]),
    ({"frame_diff": 2}, values(Role.DIFFERENCE, "distance"), [2]),
    ({"frame_diff": True}, count(Role.STACK), 0),
    ({"noop_max": 7}, noops, [7]),
    ({"noop_max": 0}, lambda plan: sum(noops(plan)), 0),
    ({"sticky_actions": 0.1}, stickiness, [0.1]),
    ({"sticky_actions": 0}, stickiness, []),
    ({"life_loss": True}, count(Role.LIVES), 1),
    ({"life_loss": False}, count(Role.LIVES), 0),
    ({"reward_clip": False}, count(Role.REWARD_CLIP), 0),
    ({"reward_clip": True}, count(Role.REWARD_CLIP), 1),
    ({"reward_clip": 5}, values(Role.REWARD_CLIP, "bound"), [5.0]),
    ({"reward_scale": 0.5}, values(Role.REWARD_SCALE, "factor"), [0.5]),
    ({"max_episode_steps": 9}, values(Role.LIMIT, "steps"), [9]),
    ({"pixels": True, "grayscale": True}, grays, 1),
    ({"grayscale": False}, grays, 0),
    ({"pixels": True, "channel_order": "chw"}, count(Role.CHANNEL_ORDER), 1),
    ({"channel_order": "hwc"}, count(Role.CHANNEL_ORDER), 0),
    ({"pixels": True, "crop": (1, 99, 2, 98)}, values(Role.CROP, "right"), [98]),
    ({"crop": False}, count(Role.CROP), 0),
    ({"pixels": False}, count(Role.RESIZE), 0),
    ({"full_action_space": True}, lambda plan: plan.settings.full_action_space, True),
    ({"game_mode": 1}, lambda plan: plan.settings.game_mode, 1),
    ({"difficulty": 1}, lambda plan: plan.settings.difficulty, 1),
    ({"mode": "eval"}, count(Role.REWARD_CLIP), 0),
    ({"mode": "eval"}, episodes_end_with_a_life, False),
]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_every_option_shapes_the_plan_and_survives_saving(protocol):
    for options, read, expected in EFFECTS:
        plan = envloom.describe("atari/pong", protocol=protocol, **options)
        mode = options.get("mode", "train")
        published = envloom.describe("atari/pong", protocol=protocol, mode=mode)
        assert read(plan) == expected, options
        assert plan.modified == (plan != published), options
        again = envloom.describe(plan.to_dict())
        assert (again.hash, again.changes) == (plan.hash, plan.changes), options


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(
    ("options", "shape"),
    [
        ({"grayscale": True, "channel_order": "chw", "frame_stack": 3}, (3, 40, 48)),
        ({"grayscale": False, "channel_order": "hwc", "frame_stack": 2}, (40, 48, 6)),
    ],
)
def test_options_mean_the_same_under_every_protocol(protocol, options, shape):
    common = {"pixels": True, "size": (40, 48), "noop_max": 0, "max_episode_steps": 3}
    with envloom.make("atari/pong", protocol=protocol, frame_skip=2, **common, **options) as env:
        env.reset(seed=0)
        first = env.unwrapped.ale.getEpisodeFrameNumber()
        steps = [env.step(0) for _ in range(3)]
        assert env.unwrapped.ale.getEpisodeFrameNumber() - first == 6
    assert [step[3] for step in steps] == [False, False, True]
    if protocol == "spr":  # its stack keeps an axis of its own
        shape = {(3, 40, 48): (3, 1, 40, 48), (40, 48, 6): (2, 40, 48, 3)}.get(shape, shape)
    assert steps[-1][0].shape == shape
    assert steps[-1][0] in env.observation_space


@pytest.mark.parametrize(
    ("protocol", "options", "shape"),
    [
        ("baselines", {"pixels": False, "frame_stack": 1}, (128,)),
        ("cleanrl", {"pixels": False}, (4, 128)),
        ("baselines", {"frame_diff": True}, (84, 84, 2)),
        ("cleanrl", {"frame_diff": True}, (2, 84, 84)),
        ("baselines", {"crop": True, "size": 64}, (64, 64, 4)),
        ("dqn-2013", {"crop": False, "frame_skip": 1}, (84, 84, 4)),
        ("raw", {"crop": [10, 110, 20, 70]}, (100, 50, 3)),
        ("efficientzero", {"size": "32x48", "frame_stack": 2}, (32, 48, 6)),
    ],
)
def test_shape(protocol, options, shape):
    with envloom.make("atari/pong", protocol=protocol, **options) as env:
        env.reset(seed=0)
        assert env.step(0)[0].shape == env.observation_space.shape == shape


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frame_diff": True, "frame_stack": 2}, "exclude each other"),
        ({"frame_diff": True, "stack_padding": "zero"}, "needs a stack"),
        ({"pixels": False, "size": 64}, "needs an image"),
        ({"protocol": "ram-bits", "grayscale": True}, "needs an image"),
        ({"renderer": "fast"}, "cannot honour renderer"),
        ({"crop": (100, 50, 0, 160)}, "top, bottom, left, right"),
        ({"protocol": "raw", "crop": True}, "needs a resize"),
        ({"protocol": "baseline"}, "Did you mean 'baselines'"),
        ({"protocol": envloom.Protocol(name="p", suite="gym", stages=())}, "is for gym"),
    ],
)
def test_refusal(options, message):
    with pytest.raises(ConfigError, match=message):
        envloom.describe("atari/pong", **{"protocol": "baselines", **options})


def test_restating_a_protocols_values_is_no_modification():
    same = {"frame_skip": 4, "frame_stack": 4, "size": 84, "grayscale": True, "noop_max": 30}
    same |= {"life_loss": True, "reward_clip": "sign", "sticky_actions": 0, "seed": 1}
    assert not envloom.describe("atari/pong", protocol="baselines", **same).modified


def test_a_change_is_named():
    plan = envloom.describe("atari/pong", protocol="baselines", frame_stack=2)
    assert plan.changes == ("Stack depth from 4 to 2",)
    assert "baselines (modified)" in str(plan)
    assert "modified as follows: Stack depth from 4 to 2" in plan.methods


def test_ale_id_with_a_protocol_skips_four_frames_and_noop_max_zero_none():
    with envloom.make("ALE/Breakout-v5", protocol="gymnasium", noop_max=0) as env:
        env.reset(seed=0)
        assert env.unwrapped.ale.getEpisodeFrameNumber() == 0
        env.step(0)
        assert env.unwrapped.ale.getEpisodeFrameNumber() == 4


def test_ale_id_takes_its_own_frameskip_and_is_never_skipped_twice():
    for skip in (1, 4):
        with pytest.raises(ConfigError, match="skips frames by itself"):
            envloom.describe("ALE/Pong-v5", frame_skip=skip)
    with envloom.make("ALE/Pong-v5", frameskip=1, frame_skip=3) as env:
        env.reset(seed=0)
        assert env.step(np.int64(0))[4]["episode_frame_number"] == 3
