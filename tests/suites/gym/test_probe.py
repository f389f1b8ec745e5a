"""A batched path is taken only where it agrees with the installed package."""

import numpy as np
import pytest
from gymnasium.envs.classic_control import AcrobotEnv, CartPoleEnv, pendulum, utils

import envloom

from support.replays import assert_same


def assert_runs_plain(name, caplog, reason):
    results = []
    for tuned in (True, False):
        with envloom.make_vec(name, 2, workers=0, tuned=tuned) as envs:
            envs.action_space.seed(0)
            results.append([envs.reset(seed=1), envs.step(envs.action_space.sample())])
            assert not envs.batched
    assert_same(*results)
    assert caplog.text.count("does not agree with the installed package") == 1
    assert reason in caplog.text


@pytest.mark.parametrize(
    ("name", "patch", "reason"),
    [
        ("Pendulum-v1", (pendulum, "angle_normalize", lambda x: np.nextafter(x, 9)), "a reward"),
        ("Acrobot-v1", (AcrobotEnv, "book_or_nips", "nips"), "an observation"),
        ("Acrobot-v1", (AcrobotEnv, "_terminal", lambda env: True), "a reward"),
        ("CartPole-v1", (utils, "maybe_parse_reset_bounds", lambda *_: (0, 0.1)), "an observation"),
    ],
)
def test_a_patched_formula_of_classic_control(name, patch, reason, monkeypatch, caplog):
    with envloom.make_vec(name, 2) as envs:
        assert envs.batched
    monkeypatch.setattr(*patch)
    assert_runs_plain(name, caplog, reason)


def test_a_release_with_another_info(monkeypatch, caplog):
    step = CartPoleEnv.step
    monkeypatch.setattr(CartPoleEnv, "step", lambda *given: (*step(*given)[:4], {"new": 1}))
    assert_runs_plain("CartPole-v1", caplog, "info['new']")


def test_a_release_without_an_attribute(monkeypatch, caplog):
    monkeypatch.delattr(AcrobotEnv, "LINK_MOI")
    monkeypatch.setattr(AcrobotEnv, "_dsdt", lambda env, state: np.ones(5))
    assert_runs_plain("Acrobot-v1", caplog, "LINK_MOI")


def test_a_patched_formula_of_gymnasiums_mujoco(monkeypatch, caplog):
    target = "gymnasium.envs.mujoco.half_cheetah_v5.HalfCheetahEnv.control_cost"
    monkeypatch.setattr(target, lambda env, action: np.abs(action).sum())
    assert_runs_plain("HalfCheetah-v5", caplog, "a reward")


def test_a_patched_formula_of_dm_control(monkeypatch, caplog):
    envloom.make("dmc/cartpole-balance").close()  # chooses the OpenGL before dm_control loads
    monkeypatch.setattr("dm_control.suite.cartpole.Balance.get_reward", lambda *_: 0.5)
    assert_runs_plain("dmc/cartpole-balance", caplog, "a reward")
