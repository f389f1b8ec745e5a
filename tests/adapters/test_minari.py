import gymnasium
import numpy as np
import pytest

import envloom
from envloom.adapters import to_minari

pytestmark = pytest.mark.filterwarnings("ignore:.*is set to None")


@pytest.fixture(autouse=True)
def minari(library, monkeypatch, tmp_path):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    return library("minari")


def recorded(collector, name="played-v0"):
    collector.action_space.seed(0)
    for seed in range(2):
        collector.reset(seed=seed)
        while not any(collector.step(collector.action_space.sample())[2:4]):
            pass
    dataset = collector.create_dataset(name)
    collector.close()
    return dataset


def test_the_plain_collector_records_what_it_records_from_gymnasium(minari):
    ours = recorded(minari.DataCollector(envloom.make("CartPole-v1")))
    theirs = recorded(minari.DataCollector(gymnasium.make("CartPole-v1")), "theirs-v0")
    for got, expected in zip(ours, theirs, strict=True):
        np.testing.assert_equal(vars(got), vars(expected))
    assert ours.recover_environment().spec.id == "CartPole-v1"


@pytest.mark.parametrize(
    "config",
    [
        {"name": "CartPole-v1", "frame_stack": 2, "reward_scale": 0.5},
        {"name": "Hopper-v5", "reward_scale": 2.0},  # its steps have keys that its reset lacks
        {
            "name": "atari/breakout",
            "protocol": "sb3",
            "frame_stack": 1,
            "life_loss": False,
            "size": 48,
        },
    ],
    ids=lambda config: config["name"],
)
def test_a_data_set_has_the_infos_and_replays_in_its_recovered_environment(minari, config):
    recorded(to_minari(envloom.make(config)))
    dataset = minari.load_dataset("played-v0")
    assert len(dataset) == 2
    with dataset.recover_environment() as env:
        for seed, episode in enumerate(dataset):
            first, _ = env.reset(seed=seed)
            observations, rewards, _, _, infos = zip(*map(env.step, episode.actions), strict=True)
            np.testing.assert_array_equal(episode.observations, [first, *observations])
            np.testing.assert_array_equal(episode.rewards, rewards)
            for key in infos[0]:
                np.testing.assert_array_equal(episode.infos[key][1:], [info[key] for info in infos])
            outcome = episode.infos["outcome"]
            assert outcome["steps"].tolist() == [0] * len(episode) + [len(episode)]
            assert outcome["score"][-1] == infos[-1]["outcome"]["score"]
            assert episode.infos["raw_reward"][0] == 0


def test_a_reset_after_a_lost_life_can_stay_in_the_game():
    collector = to_minari(envloom.make("atari/breakout", protocol="sb3", size=16))
    collector.reset(seed=0)
    while not collector.step(1)[2]:
        pass
    assert collector.reset(options={"minari_autoseed": False})[1]["lives"] == 4
    collector.close()


class Chatty(gymnasium.Env):
    """Reuses its observation, and has every kind of info that Minari itself fails on."""

    observation_space = gymnasium.spaces.Box(0, 999, (1,), np.int64)

    def __init__(self, length=3):
        self.action_space = gymnasium.spaces.Discrete(2)
        self.length, self.count = length, np.zeros(1, np.int64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count[:] = 0
        return self.count, {"level": 7, "progress": 0, "nested": {"a": 1}}

    def step(self, action):
        self.count += 1
        at = int(self.count[0])
        info = {"progress": at / 2, "ragged": np.arange(min(at, 2)), "maybe": None, 5: [at, 0]}
        if at == self.length:
            info |= {"is_success": True, "nested": {"b": 2.5}, "why": "goal", "maybe": 4}
            info |= {"outcome": "won", "a/b": np.ones(2)}
        return self.count, 1.0, at == self.length, False, info


def assert_chatty(episode, length):
    def last(value, gap=0):
        return [gap] * length + [value]

    infos = episode.infos
    assert episode.observations[:, 0].tolist() == list(range(length + 1))
    assert infos["level"].tolist() == [7] + [0] * length
    assert infos["progress"].tolist() == [at / 2 for at in range(length + 1)]
    assert infos["ragged"][1:].tolist() == [b"[0]"] + [b"[0, 1]"] * (length - 1)
    assert infos["5"].tolist() == [[at, 0] for at in range(length + 1)]
    assert infos["is_success"].tolist() == last(True)
    assert infos["nested"]["b"].tolist() == last(2.5)
    assert infos["maybe"].tolist() == last(4)
    assert infos["why"].tolist() == last(b"goal", b"")
    assert infos["a"]["b"].tolist() == last([1, 1], [0, 0])
    assert infos["outcome"].tolist() == last(b"won", b"")
    assert infos["envloom_outcome"]["score"].tolist() == last(length)


@pytest.mark.parametrize(
    "make",
    [
        lambda: envloom.make(Chatty),
        lambda: envloom.make(lambda: Chatty(), wrappers=[gymnasium.Wrapper]),
    ],
)
def test_ones_own_environment_gives_a_data_set_whatever_its_infos(make):
    with pytest.warns(UserWarning, match="recover_environment"):
        collector = to_minari(make())
    dataset = recorded(collector)
    assert len(dataset) == 2
    for episode in dataset:
        assert_chatty(episode, 3)


@pytest.mark.filterwarnings("ignore:This environment is made by code")
@pytest.mark.parametrize(
    "make",
    [
        lambda: envloom.make("CartPole-v1", wrappers=[gymnasium.wrappers.TimeAwareObservation]),
        lambda: gymnasium.wrappers.TransformReward(envloom.make("CartPole-v1"), lambda r: r),
        lambda: envloom.make("CartPole-v1", frame_stack=2, lazy_frames=True),
    ],
)
def test_wrappers_and_lazy_frames_give_a_data_set(make):
    dataset = recorded(to_minari(make()))
    assert [e.infos["outcome"]["score"][-1] for e in dataset] == [len(e) for e in dataset]
    assert len(dataset) == 2


def played(envs, steps, seed=0):
    envs.action_space.seed(0)
    envs.reset(seed=seed)
    for _ in range(steps):
        _, _, terminated, truncated, _ = envs.step(envs.action_space.sample())
        is_manual = envs.unwrapped.autoreset_mode.value == "Disabled"
        if is_manual and (terminated | truncated).any():
            envs.reset(options={"reset_mask": terminated | truncated})


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
@pytest.mark.parametrize(
    ("config", "steps"),
    [
        ({"name": "CartPole-v1"}, 60),
        ({"name": "Pendulum-v1", "reward_scale": 0.5, "max_episode_steps": 128}, 300),
        ({"name": "atari/breakout", "protocol": "sb3", "size": 32}, 250),
        ({"name": "Blackjack-v1", "workers": 0}, 8),
    ],
    ids=lambda value: value["name"] if isinstance(value, dict) else "",
)
def test_a_vectors_data_set_is_what_minari_records_from_each_environment(config, steps, mode):
    options = {**config, "autoreset_mode": mode, "copy": False}
    with to_minari(envloom.make_vec(options.pop("name"), 2, **options)) as envs:
        played(envs, steps)
        dataset = envs.create_dataset("vector-v0")
    episodes, metadata = (
        list(dataset),
        list(dataset.storage.get_episode_metadata(range(len(dataset)))),
    )
    assert dataset.total_steps == sum(map(len, episodes)) > steps
    assert all(episode.terminations[-1] or episode.truncations[-1] for episode in episodes)
    assert mode == "NextStep" or dataset.total_steps == 2 * steps
    # Each environment goes on with the first episode that begins as its own does.
    collectors = [to_minari(dataset.recover_environment()) for _ in range(2)]
    firsts = [collector.reset(seed=seed)[0] for seed, collector in enumerate(collectors)]
    owned = [[], []]
    for episode, own in zip(episodes, metadata, strict=True):
        seen = episode.observations
        first = [part[0] for part in seen] if isinstance(seen, tuple) else seen[0]
        env = own.get("seed", next(e for e in (0, 1) if np.array_equal(firsts[e], first)))
        for action in episode.actions:
            collectors[env].step(action)
        firsts[env] = collectors[env].reset(options={"minari_autoseed": False})[0]
        owned[env].append((episode, own))
    for env, collector in enumerate(collectors):
        theirs = collector.create_dataset(f"single{env}-v0")
        their_metadata = theirs.storage.get_episode_metadata(range(len(theirs)))
        for (ours, own), expected, other in zip(owned[env], theirs, their_metadata, strict=True):
            for episode in (ours, expected):
                if "outcome" in episode.infos:
                    del episode.infos["outcome"]["seconds"]
            if config["name"] in ("CartPole-v1", "Blackjack-v1"):  # recovered without envloom
                assert ours.infos.pop("raw_reward")[1:].tolist() == ours.rewards.tolist()
                del ours.infos["outcome"], expected.infos["outcome"]
            np.testing.assert_equal({**vars(ours), "id": 0}, {**vars(expected), "id": 0})
            other.pop("options", None)
            assert {**own, "id": 0} == {**other, "id": 0}
        collector.close()


@pytest.mark.filterwarnings("ignore:This environment is made by code")
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_vector_records_infos_of_any_kind(mode):
    vector = envloom.make_vec(lambda: Chatty(130), 2, workers=0, autoreset_mode=mode)
    with to_minari(vector) as envs:
        played(envs, 260 + (mode == "NextStep"))
        dataset = envs.create_dataset("chatty-v0")
    assert len(dataset) == 4
    for episode in dataset:
        assert_chatty(episode, 130)


def test_a_name_that_is_taken_loses_nothing_and_a_data_set_can_grow(tmp_path):
    with to_minari(envloom.make_vec("CartPole-v1", 2, autoreset_mode="SameStep")) as envs:
        played(envs, 5)
        first = envs.create_dataset("first-v0")
        with pytest.raises(envloom.OrderError, match="reset"):
            envs.step([0, 0])
        played(envs, 4)
        with pytest.raises(ValueError, match="already exists"):
            envs.create_dataset("first-v0")
        played(envs, 3)
        envs.add_to_dataset(first)
        with pytest.raises(envloom.RefusedOptionError, match="jpeg_encoding"):
            to_minari(envs, jpeg_encoding=True)
    assert [len(episode) for episode in first] == [5, 5, 4, 4, 3, 3]
    assert [path.name for path in tmp_path.iterdir()] == ["first-v0"]


def test_minigrids_missions_are_kept_as_text():
    name = "minigrid:MiniGrid-Fetch-5x5-N2-v0"
    missions = [gymnasium.make(name).reset(seed=seed)[0]["mission"] for seed in range(2)]
    single = recorded(to_minari(envloom.make(name, max_episode_steps=1)))
    with to_minari(envloom.make_vec(name, 2, workers=0)) as envs:
        played(envs, 1)
        vector = envs.create_dataset("vector-v0")
    for dataset in (single, vector):
        assert [e.observations["mission"] for e in dataset] == [[one] * 2 for one in missions]


def test_a_vector_wrappers_info_is_kept_but_not_a_spec_that_lacks_the_wrapper():
    vector = envloom.make_vec("CartPole-v1", 1, max_episode_steps=3)
    with to_minari(gymnasium.wrappers.vector.RecordEpisodeStatistics(vector)) as envs:
        played(envs, 3)
        with pytest.warns(UserWarning, match="env_spec is None"):
            dataset = envs.create_dataset("wrapped-v0")
    assert dataset[0].infos["episode"]["r"].tolist() == [0, 0, 0, 3]
