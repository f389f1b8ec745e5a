import itertools

import gymnasium
import pytest

import envloom
from envloom.adapters import to_torchrl

from support.cartpoles import keyed_cartpole, short_cartpole


@pytest.fixture(autouse=True)
def torchrl(library):
    library("torchrl.collectors")
    return library("torchrl")


def adapted(config, **options):
    options = {"workers": 0, "autoreset_mode": "Disabled", **options}
    return to_torchrl(envloom.make_vec(config, 3, **options))


def short_pendulum():
    return gymnasium.make("Pendulum-v1", max_episode_steps=15)


def collected(torchrl, env):
    import torch

    env.set_seed(3)
    torch.manual_seed(0)
    collector = torchrl.collectors.Collector(env, frames_per_batch=60, total_frames=120)
    batches = torch.cat(list(collector), dim=1)
    collector.shutdown()
    return batches


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (short_cartpole, {"workers": 1, "copy": False}),
        (keyed_cartpole, {"copy": False}),
        (short_pendulum, {}),
    ],
)
def test_the_collector_gets_what_it_gets_from_gymnasiums_vector(torchrl, make, options):
    vector = gymnasium.vector.SyncVectorEnv([make] * 3, autoreset_mode="Disabled")
    theirs = collected(torchrl, torchrl.envs.GymWrapper(vector, categorical_action_encoding=True))
    ours = collected(torchrl, adapted(make, **options))
    assert (ours == theirs).all()
    assert ours["next", "truncated"].any()


def test_a_rollout_equals_that_of_torchrls_serial_env(torchrl):
    import torch

    def single():
        return torchrl.envs.GymWrapper(short_cartpole(), categorical_action_encoding=True)

    def rollout(env):
        actions = iter(torch.randint(2, (40, 3), generator=torch.Generator().manual_seed(0)))
        return env.rollout(
            40, lambda td: td.set("action", next(actions)), break_when_any_done=False
        )

    serial = torchrl.envs.SerialEnv(3, single)
    serial.reset()
    for seed, env in enumerate(serial._envs):  # its own set_seed derives other seeds
        env.set_seed(seed)
    with adapted("CartPole-v1", max_episode_steps=15, copy=False) as env:
        env.set_seed(0)
        ours = rollout(env)
    assert (ours == rollout(serial)).all()
    assert ours["next", "terminated"].any()


@pytest.mark.parametrize(
    "config", ["CartPole-v1", keyed_cartpole, {"name": "atari/pong", "protocol": "sb3"}]
)
def test_torchrls_checks_pass_with_a_transform_on_top(torchrl, config):
    with adapted(config) as env:
        torchrl.envs.check_env_specs(env)
        torchrl.envs.check_env_specs(env.append_transform(torchrl.envs.StepCounter(2)))
        assert env.reset(env.reset().empty()).batch_size == (3,)


@pytest.mark.parametrize("copy", [True, False])
def test_finished_rows_rest_until_all_are_done(torchrl, copy):
    import torch

    def rollout(env):
        actions = iter(torch.randint(2, (99, 3), generator=torch.Generator().manual_seed(0)))
        policy = lambda td: td.set("action", next(actions))  # noqa: E731
        return env.rollout(99, policy, break_when_any_done=False, break_when_all_done=True)

    serial = torchrl.envs.SerialEnv(
        3, lambda: torchrl.envs.GymWrapper(gymnasium.make("CartPole-v1"), True)
    )
    serial.reset()
    for seed, env in enumerate(serial._envs):
        env.set_seed(seed)
    with adapted("CartPole-v1", copy=copy) as env:
        env.set_seed(0)
        ours = rollout(env)
    assert (ours == rollout(serial)).all()
    assert len(set(ours["next", "done"].sum(1).flatten().tolist())) > 1


@pytest.mark.parametrize("until_all", [False, True])
def test_each_row_has_its_own_mission(torchrl, until_all):
    name = "minigrid:MiniGrid-Fetch-5x5-N2-v0"
    with adapted(name, seed=0, max_episode_steps=6) as env:
        steps = env.rollout(9, break_when_any_done=False, break_when_all_done=until_all)
        torchrl.envs.check_env_specs(env)
    missions = [gymnasium.make(name).reset(seed=seed)[0]["mission"] for seed in range(3)]
    assert len(set(missions)) > 1
    assert [steps[row, 0]["mission"] for row in range(3)] == missions
    assert [steps[row, 0]["next", "mission"] for row in range(3)] == missions
    for row in steps.unbind(0):
        for before, after in itertools.pairwise(row.unbind(0)):
            assert isinstance(after["mission"], str)
            assert before["next", "done"] or after["mission"] == before["mission"]


@pytest.mark.parametrize(
    "option", [{"from_pixels": True}, {"pixels_only": True}, {"frame_skip": 2}]
)
def test_options_for_one_environment_are_refused_by_name(option):
    envs = envloom.make_vec("CartPole-v1", 2, autoreset_mode="Disabled")
    with envs, pytest.raises(envloom.RefusedOptionError, match=f"{next(iter(option))}.*make_vec"):
        to_torchrl(envs, **option)
