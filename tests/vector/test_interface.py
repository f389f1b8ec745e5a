import functools
import os
import signal
import threading

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv
from gymnasium.wrappers import vector as wrappers

import envloom
from envloom import ConfigError, EnvloomError, stages
from envloom.errors import RefusedSnapshotError
from envloom.stages.encoding import decode_image

from support.counter import Counter
from support.engine_envs import Obedient, Wanderer, assert_same
from support.processes import python

pytestmark = pytest.mark.quick


@pytest.fixture(scope="module", params=[0, 2], ids=["inline", "workers"])
def envs(request):
    with envloom.make_vec(Obedient, 3, workers=request.param) as envs:
        yield envs


def test_attributes_are_set_read_and_called(envs):
    envs.reset(seed=4)
    envs.set_attr("pay", [1.0, 2.0, 3.0])
    assert envs.step([0, 0, 0])[1].tolist() == [1, 2, 3]
    envs.set_attr("pay", 9.0)
    assert envs.get_attr("pay") == (9.0, 9.0, 9.0)
    envs.set_attr("spare", lambda size, fill: (np.full(size, fill), size))
    assert_same(envs.call("spare", 2, fill=7), ((np.array([7, 7]), 2),) * 3)
    assert envs.np_random_seed == (4, 5, 6)


def test_a_wrong_call_disturbs_nothing(envs):
    envs.reset()
    with pytest.raises(AttributeError, match="absent"):
        envs.get_attr("absent")
    with pytest.raises(envloom.WorkerError, match=r"During call, env 0.*NeedsTwoError"):
        envs.call("obey", 1)
    with pytest.raises(ConfigError, match="2 values for 3"):
        envs.set_attr("pay", [1, 2])
    with pytest.raises(ConfigError, match="bypass"):
        envs.call("reset")
    with pytest.raises(ConfigError, match="3 booleans"):
        envs.reset(options={"reset_mask": [0, 1]})
    with pytest.raises(ConfigError, match="should be a dict"):
        envs.reset(options=[True])
    assert envs.step([0, 0, 0])[0].tolist() == [[1]] * 3


def test_calls_out_of_order_are_refused():
    envs = envloom.make_vec(lambda: Counter(1), 2, workers=0, autoreset_mode="Disabled")
    with pytest.raises(gymnasium.error.ResetNeeded, match=r"Call reset\(\)"):
        envs.step([0, 0])
    with pytest.raises(EnvloomError, match=r"Envs \[1\] have not begun"):
        envs.reset(options={"reset_mask": np.array([True, False])})
    envs.reset()
    envs.step([0, 0])
    with pytest.raises(EnvloomError, match="autoreset is disabled"):
        envs.step([0, 0])
    snapshot = envs.snapshot()
    envs.close()
    envs.close()
    uses = [envs.reset, envs.recv, envs.render, envs.snapshot, lambda: envs.restore(snapshot)]
    for use in [*uses, lambda: envs.step([0, 0]), lambda: envs.send([0, 0])]:
        with pytest.raises(EnvloomError, match="closed"):
            use()


@pytest.mark.parametrize(("copy", "expected"), [(True, 1), (False, 2)])
def test_observations_are_copies_unless_asked(copy, expected):
    with envloom.make_vec(Obedient, 1, workers=1, copy=copy) as envs:
        envs.reset()
        observation = envs.step([0])[0]
        envs.step([0])
    assert observation.item() == expected


def test_rendering_and_gymnasiums_wrappers_agree_with_its_own_vector():
    def play(envs):
        envs = statistics = wrappers.RecordEpisodeStatistics(envs)
        envs = wrappers.ClipAction(wrappers.RescaleAction(envs, -1, 1))
        envs = wrappers.NormalizeReward(wrappers.NormalizeObservation(envs))
        envs = wrappers.DictInfoToList(wrappers.ClipReward(envs, -1, 1))
        seen = [envs.reset(seed=0)[0]]
        for actions in np.random.default_rng(0).normal(size=(12, 2, 1)).astype(np.float32):
            seen.append(envs.step(actions)[:4])
        seen += [envs.render(), list(statistics.return_queue)]
        envs.close()
        return seen

    options = {"render_mode": "rgb_array", "max_episode_steps": 5}
    ours = envloom.make_vec("Pendulum-v1", 2, workers=1, **options)
    expected = play(SyncVectorEnv([lambda: gymnasium.make("Pendulum-v1", **options)] * 2))
    assert len(expected[-1]) == 4
    assert_same(play(ours), expected)
    assert ours.closed


def test_a_list_gives_each_environment_its_own_config():
    with envloom.make_vec([functools.partial(Counter, k) for k in (1, 2, 3)], workers=2) as envs:
        assert envs.get_attr("length") == (1, 2, 3)
        assert len(envs.plan) == envs.num_envs == 3


@pytest.mark.parametrize("workers", [0, 2])
def test_a_list_must_agree_in_its_spaces(workers):
    with pytest.raises(ConfigError, match="same spaces"):
        envloom.make_vec(["CartPole-v1", "Pendulum-v1"], workers=workers)


def test_dict_spaces_may_order_their_keys_differently():
    parts = [("a", spaces.Discrete(1, start=3)), ("b", spaces.Discrete(1, start=8))]
    factories = [functools.partial(Wanderer, spaces.Dict(p)) for p in (parts, parts[::-1])]
    with envloom.make_vec(factories, workers=2) as envs:
        assert_same(envs.reset()[0], {"a": np.array([3, 3]), "b": np.array([8, 8])})


def test_encoded_observations_travel_and_survive_a_restart():
    images = functools.partial(
        Wanderer, spaces.Box(0, 255, (8, 8, 3), np.uint8), spaces.Discrete(2)
    )
    options = {"autoreset_mode": "SameStep", "on_failure": "restart"}
    with (
        envloom.make_vec(images, 2, workers=0, **options) as plain,
        envloom.make_vec(
            lambda: envloom.wrap(images(), stages.Encode("png")), 2, workers=1, **options
        ) as encoded,
    ):
        assert_same(
            np.stack([*map(decode_image, encoded.reset(seed=0)[0])]), plain.reset(seed=0)[0]
        )
        finals = 0
        for _ in range(10):
            ours, theirs = encoded.step([0, 1]), plain.step([0, 1])
            assert_same(np.stack([*map(decode_image, ours[0])]), theirs[0])
            for row in np.flatnonzero(theirs[2] | theirs[3]):
                assert_same(decode_image(ours[4]["final_obs"][row]), theirs[4]["final_obs"][row])
                finals += 1
        assert finals
        os.kill(encoded.worker_pids[0], signal.SIGKILL)
        assert tuple(encoded.step([0, 1])[4]["final_obs"]) == ours[0]


def test_a_factory_that_cannot_travel_is_explained():
    lock = threading.Lock()
    with pytest.raises(ConfigError, match="workers=0"):
        envloom.make_vec(lambda: lock and Counter(1), 1, workers=1)


SCRIPT = """
import gymnasium, envloom

print("top")

class Own(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(9)
    def reset(self, seed=None, options=None):
        return 0, {}
    def step(self, action):
        return action, 0.0, False, False, {}

gymnasium.register("Own-v0", Own)
for config in (Own, "Own-v0"):
    envs = envloom.make_vec(config, 2, workers=1)
    envs.reset()
    print(envs.step([3, 4])[0])
"""


@pytest.mark.parametrize("from_file", [True, False])
def test_a_script_needs_no_main_guard_and_may_register_ids(from_file, tmp_path):
    script = tmp_path / "train.py"
    script.write_text(SCRIPT)
    assert (python(script) if from_file else python("-c", SCRIPT)) == "top\n[3 4]\n[3 4]\n"


def test_a_restore_that_cannot_be_undone_does_not_fall_back_on_an_earlier_one():
    refusals = []

    class Unsavable(stages.Stage):
        def save(self):
            if refusals:
                raise refusals.pop()
            return {}

    with envloom.make_vec(Obedient, 1, workers=0, stages=[Unsavable()]) as envs:
        envs.reset()
        snapshot, spoiled = envs.snapshot(), envs.snapshot()
        del spoiled.state["envs"][0]["env"]["score"]
        envs.restore(snapshot)
        envs.step([0])
        refusals.append(RefusedSnapshotError("not now"))
        with pytest.raises(envloom.SnapshotError):
            envs.restore(spoiled)
        with pytest.raises(envloom.WorkerError, match="halfway"):
            envs.step([0])
        assert envs.restore(snapshot).item() == 0
