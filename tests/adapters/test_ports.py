"""Runs the guide's edits on small scripts that have the lines which the guide names.

These stand in for the projects' own scripts, which are not ours to keep.
"""

import collections
import sys
import types

import numpy as np
import pytest

import envloom

from support.guide import edits_under, ported

CLEANRL = """
envs = gym.vector.SyncVectorEnv([])
obs, _ = envs.reset(seed=args.seed)
for global_step in range(500):
    actions = [envs.single_action_space.sample() for _ in range(args.num_envs)]
    obs, _, _, truncations, infos = envs.step(actions)
    if "final_info" in infos:
        raise NotImplementedError
    for row in truncations.nonzero()[0]:
        finals.append(infos["final_observation"][row])
episodic_returns = evaluate()
"""

ENVPOOL = """
import envpool
import gym
envs = envpool.make()
envs.num_envs = None
envs.single_action_space = None
envs.single_observation_space = None
envs = RecordEpisodeStatistics(envs)
assert isinstance(envs.action_space, gym.spaces.Discrete)
first = envs.reset()
for global_step in range(500):
    action = torch.randint(4, (len(first),), generator=torch.Generator().manual_seed(global_step))
    next_obs, reward, next_done, info = None
    episodes += next_done.sum()
    for idx, d in enumerate(next_done):
        raise NotImplementedError
"""

SB3 = """
vec_env = make_atari_env()
vec_env = VecFrameStack(vec_env)
vec_env.reset()
infos = [info for _ in range(400) for info in vec_env.step(np.zeros(4, int))[3]]
vec_env.close()
"""

DREAMER = """
import gym
env = ctor(task, **kwargs)
self._done = False
image = env.reset()
while not self._done:
    image, _, self._done, self._info = env.step(np.array(1, np.int32))
is_terminal = self._info.get('is_terminal', self._done)
env.close()
"""


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Games are limited to `frames`, so that some are cut short and others end."""
    monkeypatch.chdir(tmp_path)

    def run_ported(script, headings, frames, **names):
        for name in ("make", "make_vec"):
            make = getattr(envloom, name)
            limited = lambda *given, make=make, **options: make(  # noqa: E731
                *given, max_frames=frames, **options
            )
            monkeypatch.setattr(envloom, name, limited)
        logged = collections.defaultdict(list)
        names["writer"] = types.SimpleNamespace(add_scalar=lambda k, v, _: logged[k].append(v))
        names |= {"np": np, "logged": logged, "run_name": "run", "device": "cpu"}
        exec(ported(script, edits_under(*headings)), names)
        return types.SimpleNamespace(**names)

    return run_ported


def arguments(env_id):
    return types.SimpleNamespace(env_id=env_id, num_envs=2, seed=1, capture_video=False, end_e=0.5)


def test_cleanrl_logs_whole_games_and_passes_a_truncation(run, library, tmp_path):
    torch = library("torch")
    script = run(
        CLEANRL,
        ["From CleanRL", "DQN also needs"],
        frames=700,
        args=arguments("BreakoutNoFrameskip-v4"),
        torch=torch,
        q_network=lambda obs: obs.mean((2, 3)),
        finals=[],
    )
    script.envs.close()
    games = library("stable_baselines3.common.monitor").load_results(tmp_path / "runs/run/games")
    assert sorted(script.logged["charts/episodic_return"]) == sorted(games.r)
    lengths = script.logged["charts/episodic_length"]
    assert min(lengths) < max(lengths) == 700
    assert {final.shape for final in script.finals} == {(4, 84, 84)}
    assert len(script.episodic_returns) == 10


def test_envpool_logs_games_and_not_lives(run, library):
    names = {"torch": library("torch"), "avg_returns": [], "episodes": 0}
    script = run(ENVPOOL, ["From EnvPool"], frames=700, args=arguments("Breakout-v5"), **names)
    script.envs.close()
    assert script.first.shape == (2, 4, 84, 84)
    assert 0 < 2 * len(script.logged["charts/episodic_return"]) < script.episodes


def test_sb3_sees_a_games_score_at_a_truncation(run, library):
    library("stable_baselines3")
    ended = [info for info in run(SB3, ["From Stable-Baselines3"], 800).infos if "episode" in info]
    assert ended
    for info in ended:
        assert info["TimeLimit.truncated"]
        assert info["terminal_observation"].shape == (84, 84, 4)
        assert info["episode"]["r"] < 0


@pytest.mark.parametrize(
    ("suite", "size", "gray", "actions", "frames", "is_terminal"),
    [("atari", 96, True, "all", 100, False), ("atari100k", 64, False, "needed", 9000, True)],
)
def test_dreamer_tells_a_truncation_from_a_games_end(
    run, monkeypatch, suite, size, gray, actions, frames, is_terminal
):
    from_gym = types.SimpleNamespace(FromGym=lambda env: env)
    monkeypatch.setitem(sys.modules, "embodied.envs.from_gym", from_gym)
    kwargs = {"size": (size, size), "gray": gray, "repeat": 4, "noops": 30, "actions": actions}
    names = {"suite": suite, "task": "breakout", "kwargs": kwargs, "self": types.SimpleNamespace()}
    script = run(DREAMER, ["From DreamerV3"], frames, **names)
    assert script.image.shape == (size, size, 1 if gray else 3)
    assert script.env.action_space.n == (18 if actions == "all" else 4)
    assert script.is_terminal == is_terminal
