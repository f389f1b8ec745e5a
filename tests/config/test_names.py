import gymnasium
import pytest

import envloom
from envloom import ConfigError

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("atari/pong", "atari/pong"),
        ("atari_pong", "atari/pong"),
        (" Atari/PONG\n", "atari/pong"),
        ("atari/MsPacman", "atari/ms_pacman"),
        ("atari_ms_pacman", "atari/ms_pacman"),
        ("atari/ms-pacman", "atari/ms_pacman"),
        ("atari/PongNoFrameskip-v4", "atari/pong"),
        ("PongNoFrameskip-v4", "gym/PongNoFrameskip-v4"),
        ("ALE/Pong-v5", "gym/ALE/Pong-v5"),
        ("gym/ALE/Pong-v5", "gym/ALE/Pong-v5"),
        ("CartPole-v1", "gym/CartPole-v1"),
        ("cartpole-v1", "gym/CartPole-v1"),
        ("gym_CartPole-v1", "gym/CartPole-v1"),
        ("ale_py:ALE/Pong-v5", "gym/ALE/Pong-v5"),
    ],
)
def test_spelling(spelling, name):
    assert envloom.describe(spelling).name == name


@pytest.mark.parametrize(
    "spelling", ["ALE/Pong-v5", "PongNoFrameskip-v4", "PongDeterministic-v4", "Pong-v0"]
)
def test_with_a_protocol_an_ale_id_only_names_the_game(spelling):
    by_name = envloom.describe("atari/pong", protocol="baselines")
    assert envloom.describe(spelling, protocol="Baselines") == by_name


@pytest.mark.parametrize(
    ("spelling", "message"),
    [
        ("atari/pongg", "Did you mean 'pong'"),
        ("atari/pon", "Did you mean 'pong'"),
        ("atary/pong", "Did you mean 'atari/pong'"),
        ("pong", "Unknown environment"),
        ("my_atari_pong", "Unknown environment"),
        ("CartPol-v1", "Did you mean 'CartPole-v1'"),
        ("CartPole-v7", "latest version is 'CartPole-v1'"),
        ("PongDeterministic-v4", "protocol='universe'"),
        ("", "Unknown environment"),
        ("no_such_module:Thing-v0", "Cannot import 'no_such_module'"),
        (5, "A config is a name"),
        ({"frame_stack": 2}, "needs a name"),
    ],
)
def test_unknown_name(spelling, message):
    with pytest.raises(ConfigError, match=message):
        envloom.describe(spelling)


def test_registered_id_wins_over_a_suite_prefix(monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("gym_maze/Maze-v0", "support.counter:Counter")
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    assert envloom.describe("gym_maze/Maze-v0", length=3).name == "gym/gym_maze/Maze-v0"
