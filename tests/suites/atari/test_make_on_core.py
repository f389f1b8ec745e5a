"""What an Atari environment offers beside its steps, on the core and on ALE."""

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import AtariPreprocessing

import envloom
from envloom.stages import Stage

PATHS = pytest.mark.parametrize("tuned", [True, False])


def random_actions(space, count):
    space.seed(0)
    return [space.sample() for _ in range(count)]


def played(env, actions):
    steps = []
    for action in actions:
        steps.append(env.step(action)[:4])
        if np.ndim(steps[-1][2]) == 0 and any(steps[-1][2:]):
            steps.append(env.reset()[0])
    return steps


@pytest.mark.parametrize("wrappers", [[], [gymnasium.Wrapper]])
def test_make_runs_on_the_core_and_its_ale_does_what_ales_does(wrappers):
    results = []
    for tuned in (True, False):
        env = envloom.make("atari/breakout", wrappers=wrappers, tuned=tuned, seed=1)
        env.reset()
        ale, actions = env.unwrapped.ale, random_actions(env.action_space, 40)
        assert hasattr(ale, "core") == tuned
        seen = played(env, actions)
        state = ale.cloneState()
        seen += [[ale.act(action) for action in (1, 3, 3, 4, 1)], ale.getScreenRGB()]
        ale.setRAM(57, 2)
        seen += [played(env, actions), ale.lives(), ale.getEpisodeFrameNumber()]
        ale.restoreState(state)
        results.append([*seen, ale.getRAM(), played(env, actions)])
    np.testing.assert_equal(*results)


class ShowRam(Stage):
    def setup(self):
        self.observation_space = gymnasium.spaces.Box(0, 255, (128,), np.uint8)
        self.read = self.simulator.ale.getRAM

    def observe(self):
        return self.read()


def test_a_stage_reads_the_ale_of_its_own_row():
    options = {"protocol": "raw", "workers": 0, "seed": 0}
    with (
        envloom.make_vec("atari/pong", 2, extra_stages=[ShowRam()], **options) as ours,
        envloom.make_vec("atari/pong", 2, pixels=False, **options) as theirs,
    ):
        np.testing.assert_equal(ours.reset()[0], theirs.reset()[0])
        actions = random_actions(ours.action_space, 30)
        np.testing.assert_equal(played(ours, actions), played(theirs, actions))


def test_get_attr_moves_no_vector_and_cuts_no_video(tmp_path):
    videos = []
    for folder in (tmp_path / "asked", tmp_path / "left alone"):
        options = {"record": folder, "record_video": True, "max_episode_steps": 12, "seed": 0}
        with envloom.make_vec("atari/breakout", 2, workers=0, **options) as envs:
            envs.reset()
            for step in range(13):
                envs.step(np.array([1, 1]))
                if step == 5 and folder.name == "asked":
                    assert [ale.lives() for ale in envs.get_attr("ale")] == [5, 5]
            assert envs.batched
        videos.append([path.read_bytes() for path in sorted(folder.rglob("*.mp4"))])
    assert videos[0]
    assert videos[0] == videos[1]


@pytest.mark.parametrize("path", [{}, {"tuned": False}, {"wrappers": [gymnasium.Wrapper]}])
def test_ram_in_info(path):
    options = {"protocol": "baselines", "ram_in_info": True, "max_episode_steps": 9, **path}
    env = envloom.make("atari/pong", **options)
    infos = [env.reset(seed=0)[1]]
    for _ in range(9):
        infos.append(env.step(2)[4])
        np.testing.assert_array_equal(infos[-1]["ram"], env.unwrapped.ale.getRAM(), strict=True)
    with envloom.make_vec("atari/pong", 2, workers=0, autoreset_mode="SameStep", **options) as envs:
        batches = [envs.reset(seed=0)[1], *(envs.step(np.array([2, 3]))[4] for _ in range(9))]
    np.testing.assert_array_equal(batches[-1]["ram"][0], env.reset()[1]["ram"])
    batches[-1] = batches[-1]["final_info"]
    np.testing.assert_array_equal([one["ram"][0] for one in batches], [one["ram"] for one in infos])


@PATHS
@pytest.mark.parametrize("game", ["breakout", "skiing", "seaquest"])
def test_continuous_actions_are_ale_pys(game, tuned):
    options = {"continuous": True, "continuous_action_threshold": 0.3}
    ours = envloom.make(
        f"atari/{game}", protocol="raw", pixels=False, sticky_actions=0.25, tuned=tuned, **options
    )
    theirs = gymnasium.make(f"ale_py:ALE/{game.title()}-v5", frameskip=1, obs_type="ram", **options)
    assert ours.action_space == theirs.action_space
    np.testing.assert_equal(ours.reset(seed=2)[0], theirs.reset(seed=2)[0])
    actions = random_actions(ours.action_space, 400)
    np.testing.assert_equal(played(ours, actions), played(theirs, actions))


def test_continuous_actions_under_a_protocol():
    options = {"protocol": "baselines", "continuous": True, "sticky_actions": 0.9, "seed": 0}
    discrete = envloom.make(
        "atari/breakout", **options | {"continuous": False}, full_action_space=True
    )
    with envloom.make_vec("atari/breakout", 2, audit=True, **options) as envs:
        np.testing.assert_array_equal(envs.reset()[0][0], discrete.reset()[0])
        played(envs, random_actions(envs.action_space, 100))
        assert envs.batched


@PATHS
def test_a_snapshot_holds_the_strength_that_would_stick(tuned):
    options = {"protocol": "raw", "continuous": True, "sticky_actions": 0.9, "tuned": tuned}
    env, other = (envloom.make("atari/pong", **options) for _ in "ab")
    env.reset(seed=0)
    played(env, [np.float32([0.6, side * np.pi, 0]) for side in [0, 1] * 40 + [0] * 5])
    other.restore(env.snapshot())
    actions = random_actions(env.action_space, 30)
    np.testing.assert_equal(played(other, actions), played(env, actions))
    assert other.unwrapped.ale.cloneState() == env.unwrapped.ale.cloneState()


def test_a_threshold_needs_continuous_actions():
    with pytest.raises(envloom.ConfigError, match="continuous=True"):
        envloom.make("atari/pong", continuous_action_threshold=0.1)


@PATHS
def test_gymnasiums_preprocessing_goes_on_raw_frames_only(tuned):
    ours = AtariPreprocessing(envloom.make("atari/breakout", protocol="raw", tuned=tuned))
    theirs = AtariPreprocessing(gymnasium.make("ale_py:BreakoutNoFrameskip-v4"))
    np.testing.assert_equal(ours.reset(seed=4)[0], theirs.reset(seed=4)[0])
    actions = random_actions(ours.action_space, 250)
    np.testing.assert_equal(played(ours, actions), played(theirs, actions))
    with pytest.raises(ValueError, match="frame-skipping"):
        AtariPreprocessing(envloom.make("atari/breakout", tuned=tuned))


def test_gymnasiums_play_takes_keys(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    import pygame
    from gymnasium.utils.play import play

    env = envloom.make("atari/seaquest", render_mode="rgb_array")
    theirs = gymnasium.make("ale_py:ALE/Seaquest-v5").unwrapped
    assert env.unwrapped.get_keys_to_action() == theirs.get_keys_to_action()
    events = [{"key": pygame.K_d}, {"key": pygame.K_SPACE}, {"key": pygame.K_ESCAPE}]
    actions = []

    def press(before, after, action, *rest):
        actions.append(env.unwrapped.get_action_meanings()[action])
        pygame.event.post(pygame.event.Event(pygame.KEYDOWN, events.pop(0)))

    play(env, callback=press, fps=1000)
    assert actions == ["NOOP", "RIGHT", "RIGHTFIRE"]
