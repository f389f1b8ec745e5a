import numpy as np
import pytest

import envloom
from envloom.errors import AuditError, ConfigError
from envloom.vector.compiled_infos import CompiledInfos

pytestmark = pytest.mark.quick

MODES = ("NextStep", "SameStep", "Disabled")


def play(envs, steps):
    envs.action_space.seed(0)
    for _ in range(steps):
        _, _, terminated, truncated, _ = envs.step(envs.action_space.sample())
        if envs.autoreset_mode.value == "Disabled" and (terminated | truncated).any():
            envs.reset(options={"reset_mask": terminated | truncated})


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("name", "options"),
    [("atari/breakout", {"protocol": "sb3", "max_frames": 200}), ("Hopper-v5", {"time_limit": 15})],
)
def test_a_sound_path_passes_through_resets_and_restores(name, options, mode):
    with envloom.make_vec(name, 2, workers=0, audit=True, autoreset_mode=mode, **options) as envs:
        envs.reset()
        play(envs, 20)
        snapshot = envs.snapshot()
        envs.reset(seed=4)
        play(envs, 45)
        envs.restore(snapshot)
        play(envs, 10)
        assert envs.batched


def test_one_wrong_pixel_is_caught(monkeypatch):
    def spoiled(self, rows, columns=CompiledInfos.columns):
        self._buffers.observations[0][0, 40, 40, 3] += 1
        return columns(self, rows)

    with envloom.make_vec("atari/pong", 2, audit=True) as envs:
        envs.reset(seed=0)
        play(envs, 3)
        monkeypatch.setattr(CompiledInfos, "columns", spoiled)
        with pytest.raises(AuditError, match="at a step after 4 steps: observations"):
            play(envs, 1)


def test_the_last_bit_of_an_info_is_caught_and_not_restarted(monkeypatch):
    def spoiled(self, rows, columns=CompiledInfos.columns):
        return [one._replace(values=np.nextafter(one.values, 9)) for one in columns(self, rows)]

    options = {"workers": 0, "audit": True, "on_failure": "restart"}
    with envloom.make_vec("FrozenLake-v1", 2, **options) as envs:
        envs.reset(seed=0)
        monkeypatch.setattr(CompiledInfos, "columns", spoiled)
        with pytest.raises(AuditError, match="prob"):
            play(envs, 1)


def test_it_is_refused_where_nothing_is_batched():
    with pytest.raises(ConfigError, match=r"audit=True .* tuned=False asks for it"):
        envloom.make_vec("atari/pong", 2, audit=True, tuned=False)
