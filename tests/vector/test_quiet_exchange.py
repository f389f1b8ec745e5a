"""A step that the compiled exchange leaves halfway is finished as any other."""

import contextlib
import signal
import time

import gymnasium
import numpy as np
import pytest

import envloom
from envloom.kernels import quiet

QUIET, TALKS, DAWDLES, TALKS_AT_LENGTH = range(4)


def counting(size):
    class Counts(gymnasium.Env):
        observation_space = gymnasium.spaces.Box(0, np.inf, (1,))
        action_space = gymnasium.spaces.Discrete(4)

        def reset(self, *, seed=None, options=None):
            self.steps = 0
            return np.zeros(1, np.float32), {}

        def step(self, action):
            self.steps += 1
            time.sleep(0.12 * (action == DAWDLES))
            infos = {TALKS: {"said": self.steps}, TALKS_AT_LENGTH: {"text": "a" * 200_000}}
            return np.float32([self.steps]), 1.0, False, False, infos.get(action, {})

    envs = envloom.make_vec(Counts, size, workers=size)
    envs.reset()
    return envs


@pytest.mark.parametrize("is_compiled", [True, False])
def test_any_mix_of_answers(is_compiled, monkeypatch):
    assert quiet.exchange
    if not is_compiled:
        monkeypatch.setattr(quiet, "exchange", None)
    mixes = np.random.default_rng(0).choice(4, (40, 3), p=[0.6, 0.25, 0.05, 0.1])
    with counting(3) as envs:
        for steps, actions in enumerate(mixes, 1):
            observations, *_, info = envs.step(actions)
            assert observations.ravel().tolist() == [steps] * 3
            assert (info.get("_said", False) == (actions == TALKS)).all()
            assert (info.get("_text", False) == (actions == TALKS_AT_LENGTH)).all()


class AlarmError(Exception):
    pass


@contextlib.contextmanager
def alarm_after(seconds):
    def ring(*_):
        raise AlarmError

    before = signal.signal(signal.SIGALRM, ring)
    timer = signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.signal(signal.SIGALRM, before)
        signal.setitimer(signal.ITIMER_REAL, *timer)


@pytest.mark.parametrize("slow", range(3))
def test_a_handler_that_raises_in_the_wait_loses_no_step(slow):
    with counting(3) as envs:
        with pytest.raises(AlarmError), alarm_after(0.03):
            envs.step(np.eye(3, dtype=int)[slow] * DAWDLES)
        assert envs.step([TALKS] * 3)[4]["said"].tolist() == [2] * 3
