"""Every option, on every kind of config, has an effect that shows in play or is refused."""

import functools
import types

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from pettingzoo import ParallelEnv

import envloom
from envloom.config.options import OPTIONS
from envloom.config.plan import FORMAT_KEY
from envloom.config.record import RECORD_KEYS
from envloom.config.sources import PLAN_KEYS
from envloom.makers.env import make_pipeline
from envloom.stages import Limit, Repeat, ScaleReward, SignReward
from envloom.suites import load_suite

IMAGE = spaces.Box(0, 255, (24, 24, 3), np.uint8)


class Lights(gymnasium.Env):
    """Shows noise that depends on the seed and on every action."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 30}  # noqa: RUF012
    observation_space = IMAGE

    def __init__(self, render_mode=None, reward=3.0):
        self.action_space = spaces.Discrete(4)
        self.render_mode, self.reward = render_mode, reward

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count, self.image = 0, self.np_random.integers(256, size=IMAGE.shape, dtype=np.uint8)
        return self.image, {}

    def step(self, action):
        self.count += 1
        self.image = self.image + np.uint8(1 + action)
        return self.image, self.reward, self.count == 40, False, {"count": self.count}

    def render(self):
        return self.image.repeat(2, 0)


class TwoLights(ParallelEnv):
    metadata = {**Lights.metadata, "name": "two_lights"}  # noqa: RUF012
    possible_agents = ("a", "b")
    render_mode = "rgb_array"

    def __init__(self):
        self.each = {"a": Lights(reward=3.0), "b": Lights(reward=5.0)}

    def observation_space(self, agent):
        return IMAGE

    def action_space(self, agent):
        return self.each[agent].action_space

    def reset(self, seed=None, options=None):
        self.agents = list(self.each)
        return self._by_agent({agent: env.reset(seed=seed) for agent, env in self.each.items()})

    def step(self, actions):
        step = self._by_agent({agent: env.step(actions[agent]) for agent, env in self.each.items()})
        self.agents = [agent for agent in self.agents if not step[2][agent]]
        return step

    def render(self):
        return self.each["a"].render()

    def _by_agent(self, results):
        return [
            dict(zip(results, part, strict=True)) for part in zip(*results.values(), strict=True)
        ]


gymnasium.register("Lights-v0", Lights)
SUITE, ID, ALE, FACTORY, TEAM, SAVED = KINDS = ("suite", "id", "ale", "factory", "team", "saved")
CONFIGS = {
    SUITE: {"name": "atari/space_invaders", "protocol": "raw"},
    ID: "Lights-v0",
    ALE: "SpaceInvadersNoFrameskip-v4",
    FACTORY: functools.partial(Lights, "rgb_array"),
    TEAM: TwoLights,
    SAVED: envloom.describe("atari/space_invaders", protocol="raw").to_dict(),
}
ATARI, GYM = {SUITE, SAVED}, {ID, ALE, FACTORY, TEAM}


def play(kind, steps, **options):
    with make_pipeline(CONFIGS[kind], **{"seed": 0, **options}) as env:
        env.action_space.seed(0)
        seen, rewards, ends, frames = [env.reset()[0]], [], [], None
        while len(rewards) < steps and not any(ends):
            observation, reward, *ends, info = env.step(env.action_space.sample())
            seen.append(observation)
            rewards.append(reward)
        if env.render_mode is not None:
            frames = env.render()
        return types.SimpleNamespace(
            seen=[one["observation"][0] if kind == TEAM else one for one in seen],
            rewards=np.array(rewards),
            terminated=ends[0],
            info=info,
            frames=frames,
            env=env,
        )


def differs(ours, plain):
    return not np.array_equal(ours.seen, plain.seen)


def shape(expected):
    return lambda ours, plain: ours.seen[0].shape == expected(*plain.seen[0].shape)


def rewards(expected):
    return lambda ours, plain: (
        plain.rewards.max() > 1 and np.array_equal(ours.rewards, expected(plain.rewards))
    )


def lasts(steps):
    return lambda ours, plain: len(ours.rewards) == steps < len(plain.rewards)


def wrote(pattern, text=""):
    def found(ours, plain):
        files = list(ours.folder.rglob(pattern))
        is_new = not any(text.encode() in file.read_bytes() for file in plain.folder.rglob(pattern))
        return is_new and any(text.encode() in file.read_bytes() for file in files)

    return found


def video_differs(ours, plain):
    first, second = (next(one.folder.rglob("*.png")).read_bytes() for one in (ours, plain))
    return first != second


def unclipped(ours, plain):
    return ours.rewards.max() > plain.rewards.max() == 1


def doubled(env):
    return gymnasium.wrappers.TransformReward(env, lambda reward: 2 * reward)


def case(value, effect, refused=(), steps=8, **beside):
    """`beside` are options that both plays get. `refused` are the kinds that cannot honour it."""
    return types.SimpleNamespace(
        value=value, effect=effect, refused=set(refused), steps=steps, beside=beside
    )


REWARDED = {"steps": 60, "frame_skip": 8}
SHORT = {"max_episode_steps": 3, "record": True}
VIDEO = {**SHORT, "record_video": 1, "video_format": "png"}
CASES = {
    "name": case("atari/pong", differs),
    "protocol": case("sb3", shape(lambda *_: (84, 84, 4)), refused={ID, FACTORY, TEAM, SAVED}),
    # Without a protocol there is nothing to drop. SPECIAL has the kinds that can have one.
    "mode": case("eval", lambda ours, plain: ours.env.plan.mode != plain.env.plan.mode),
    "seed": case(1, differs, steps=40, sticky_actions=0.5, frame_skip=8),
    "render_mode": case("rgb_array_list", lambda ours, _: len(ours.frames) == 9),
    # It must change no result, and shows in the path that a vector takes.
    "tuned": case(False, lambda ours, plain: ours.env.plan.path != plain.env.plan.path),
    "wrappers": case([doubled], rewards(lambda plain: 2 * plain), refused={TEAM}, **REWARDED),
    "stages": case([Repeat(2), Limit(3)], lasts(3)),
    "extra_stages": case([ScaleReward(2)], rewards(lambda plain: 2 * plain), **REWARDED),
    "simulator": case({"max_frames": 5}, lasts(5), refused=GYM),
    "pixels": case(False, shape(lambda *_: (128,))),
    "renderer": case("raycast", None, refused=KINDS),
    "randomize": case(
        {"reward": [6, 6]}, rewards(lambda plain: 2 * plain), set(KINDS) - {ID, FACTORY}
    ),
    "sticky_actions": case(1.0, differs, steps=40, frame_skip=8),
    "noop_max": case(30, differs, refused=GYM, steps=20, frame_skip=8),
    "frame_skip": case(3, lambda ours, plain: np.array_equal(ours.env.board.frames, 3 * 8)),
    "life_loss": case(
        True,
        lambda ours, plain: ours.terminated and len(ours.rewards) < len(plain.rewards),
        refused=GYM,
        steps=150,
        frame_skip=12,
    ),
    "max_episode_steps": case(5, lasts(5)),
    "team_reward": case(True, rewards(lambda plain: plain.sum(1)), refused=set(KINDS) - {TEAM}),
    "grayscale": case(True, shape(lambda height, width, _: (height, width, 1))),
    "size": case((10, 12), shape(lambda *_: (10, 12, 3))),
    "crop": case((2, 12, 3, 9), shape(lambda *_: (10, 6, 3))),
    "frame_diff": case(True, shape(lambda height, width, _: (height, width, 6))),
    "channel_order": case("chw", shape(lambda height, width, _: (3, height, width))),
    "reward_scale": case(0.5, rewards(lambda plain: plain / 2), **REWARDED),
    "reward_clip": case("sign", rewards(np.sign), **REWARDED),
    "frame_stack": case(2, shape(lambda height, width, _: (height, width, 6))),
    "stack_padding": case("zero", lambda ours, _: not ours.seen[0][..., :3].any(), frame_stack=2),
    "lazy_frames": case(
        True,
        lambda ours, _: ours.seen[1].frames[1] is ours.seen[2].frames[0],
        {TEAM},
        frame_stack=2,
    ),
    "record": case(True, wrote("*.monitor.csv", "w0-0"), max_episode_steps=3),
    "record_info": case("lives", wrote("*.monitor.csv", ",lives"), **SHORT),
    "method": case("ppo", wrote("run.json", "ppo"), **SHORT),
    "metrics": case({"count": "max"}, wrote("*.monitor.csv", ",count"), **SHORT),
    "record_video": case(1, wrote("*.mp4"), **SHORT),
    "video_format": case("png", wrote("*.png"), record_video=1, **SHORT),
    "video_view": case("agent", video_differs, refused={TEAM}, size=8, **VIDEO),
    "max_frames": case(5, lasts(5), refused=GYM),
    "full_action_space": case(
        True, lambda ours, _: ours.env.action_space.n == 18, refused=GYM - {ALE}
    ),
    "game_mode": case(3, differs, refused=GYM, steps=40, frame_skip=8),
    "difficulty": case(1, differs, refused=GYM - {ALE}, steps=40, frame_skip=8),
    "time_limit": case(5, lasts(5), refused=ATARI | {FACTORY, TEAM}),
    "keywords": case({"reward": 6.0}, rewards(lambda plain: 2 * plain), set(KINDS) - {ID, FACTORY}),
    "observation_keys": case("goal", None, refused=KINDS),
}
RENDERED = case(True, shape(lambda height, width, _: (2 * height, width, 3)), refused={TEAM})
SPECIAL = {
    **dict.fromkeys([("pixels", kind) for kind in (ID, FACTORY, TEAM)], RENDERED),
    ("name", TEAM): case(functools.partial(TwoLights), lambda a, b: a.env.plan != b.env.plan),
    ("mode", SUITE): case("eval", unclipped, steps=150, protocol="sb3"),
    ("mode", ALE): case("eval", unclipped, steps=150, protocol="sb3"),
    ("mode", SAVED): case("eval", unclipped, steps=60, stages=(Repeat(8), SignReward())),
}
ELSEWHERE = {
    "video_envs": "test_video_envs_chooses_the_rows",
    "files": "test_inputs.py",
    "observe": "suites/mujoco/test_observing.py",
    "cameras": "suites/mujoco/test_observing.py",
    "continuous": "suites/atari/test_make_on_core.py",
    "continuous_action_threshold": "suites/atari/test_make_on_core.py",
    "ram_in_info": "suites/atari/test_make_on_core.py",
    "about": "is for readers",
    FORMAT_KEY: "test_saved_plans.py",
}


def test_every_option_has_a_case():
    settings = [key for name in ("atari", "gym") for key in load_suite(name).settings.annotations()]
    assert {*PLAN_KEYS, *RECORD_KEYS, *OPTIONS, *settings} == {*CASES, *ELSEWHERE}


@functools.cache
def cached_play(kind, steps, options):
    return play(kind, steps, **dict(options))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("option", CASES)
def test_an_option_takes_effect_or_is_refused(option, kind, tmp_path):
    tried = SPECIAL.get((option, kind), CASES[option])

    def played(folder, options):
        if "record" in options:
            result = play(kind, tried.steps, **{**options, "record": tmp_path / folder})
        elif option in options:
            result = play(kind, tried.steps, **options)
        else:
            result = cached_play(kind, tried.steps, tuple(options.items()))
        result.folder = tmp_path / folder
        return result

    options = {**tried.beside, option: tried.value}
    if kind in tried.refused:
        with pytest.raises(
            envloom.ConfigError, match=f"(?i){option.split('_')[0]}|max_frames|'reward'"
        ):
            played("ours", options)
    else:
        assert tried.effect(played("ours", options), played("plain", tried.beside))


@pytest.mark.parametrize("kind", KINDS)
def test_a_vector_refuses_lazy_frames(kind):
    with pytest.raises(envloom.UnsupportedError, match="make_vec cannot honour lazy_frames"):
        envloom.make_vec(CONFIGS[kind], 2, frame_stack=2, lazy_frames=True)


def test_video_envs_chooses_the_rows(tmp_path):
    for rows in (1, 2):
        options = {**SHORT, "record": tmp_path / str(rows), "record_video": 1, "video_envs": rows}
        with envloom.make_vec("Lights-v0", 3, workers=0, **options) as envs:
            envs.reset(seed=0)
            for _ in range(3):
                envs.step([0, 0, 0])
        assert len(list(options["record"].rglob("*.mp4"))) == rows
