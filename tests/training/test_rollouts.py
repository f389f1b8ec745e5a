import functools

import gymnasium
import numpy as np
import pytest

import envloom
from envloom.stages import EndOnLifeLoss
from envloom.training.rollouts import rollout

from support.counter import Counter
from support.reference_script import Scripted

pytestmark = pytest.mark.quick

MODES = ("NextStep", "SameStep", "Disabled")
FACTORIES = [functools.partial(Counter, 3), functools.partial(Counter, 2)]


def counters(mode="SameStep", **options):
    return envloom.make_vec(FACTORIES, workers=0, autoreset_mode=mode, copy=False, **options)


def gymnasiums(mode):
    return gymnasium.vector.SyncVectorEnv(FACTORIES, autoreset_mode=mode)


def parity(observations):
    return observations[:, 0] % 2


def counting(observations, state, starts):
    state[starts] = 0
    assert state.tolist() == observations[:, 0].tolist()
    state += 1
    return parity(observations), state


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("make", [counters, gymnasiums])
def test_usable_transitions_never_cross_an_ending(mode, make):
    batch = rollout(parity, make(mode), 7)
    following = np.concatenate([batch.observations[1:], batch.last_observations[None]])
    following[batch.terminated | batch.truncated] = batch.final_observations
    for env, length in enumerate((3, 2)):
        valid = batch.valid[:, env]
        assert valid.sum() == (7 - 7 // (length + 1) if mode == "NextStep" else 7)
        counts = [step % length for step in range(valid.sum())]
        assert batch.observations[valid, env, 0].tolist() == counts
        assert following[valid, env, 0].tolist() == [count + 1 for count in counts]
    np.testing.assert_equal(batch.rewards, batch.valid)
    np.testing.assert_equal(batch.actions, batch.observations[..., 0] % 2)
    np.testing.assert_equal(batch.starts, batch.observations[..., 0] == 0)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("make", [counters, gymnasiums])
def test_rollouts_of_one_step_join_up_with_their_state(mode, make):
    whole = rollout(counting, make(mode), 8, state=np.full(2, 9))
    envs = make(mode)
    parts = [rollout(counting, envs, 1, state=np.full(2, 9))]
    for _ in range(7):
        parts.append(rollout(counting, envs, 1, start=parts[-1]))
    for field in ("observations", "starts", "valid", "terminated", "final_observations"):
        joined = np.concatenate([getattr(part, field) for part in parts])
        np.testing.assert_equal(joined, getattr(whole, field))
    assert [part.first_state.tolist() for part in parts[:3]] == [[9, 9], [1, 1], [2, 2]]


@pytest.mark.parametrize(("mode", "valid"), [("NextStep", False), ("Disabled", True)])
def test_resumes_from_a_snapshot_taken_at_an_ending(mode, valid):
    with counters(mode) as envs, counters(mode) as fresh:
        envs.reset()
        for _ in range(2):
            envs.step([0, 0])
        start = fresh.restore(envs.snapshot())
        batch = rollout(counting, fresh, 3, start=start, state=np.full(2, 2))
    assert batch.valid[0].tolist() == [True, valid]


@pytest.mark.parametrize("mode", MODES)
def test_callbacks_come_in_order_and_can_stop(mode):
    events = []
    with counters(mode) as envs:
        batch = rollout(
            parity,
            envs,
            50,
            on_start=lambda observations: events.append(observations.tolist()),
            on_step=lambda step, result: events.append(step),
            on_episode=lambda game: events.append(f"env {game['env']}") or game["score"] < 3,
            on_end=lambda batch: events.append(batch.rewards.shape),
        )
        assert events == [[[0], [0]], 0, 1, "env 1", 2, "env 0", (3, 2)]
        assert batch.stopped
        assert [outcome["score"] for outcome in batch.outcomes] == [2, 3]
        for options, length, stopped in (
            ({"on_start": lambda _: False}, 0, True),
            ({"on_step": lambda _, result: ~result[2].any()}, 2, True),
            ({"on_end": lambda _: False}, 5, True),
            ({"on_step": lambda *_: 0}, 5, False),
        ):
            batch = rollout(parity, envs, 5, **options)
            assert (len(batch.observations), batch.stopped) == (length, stopped)


@pytest.mark.parametrize("mode", MODES)
def test_dict_and_text_observations(mode):
    def shown_as(space, show):
        return [lambda env: gymnasium.wrappers.TransformObservation(env, show, space)]

    nested = gymnasium.spaces.Dict(count=Counter.observation_space)
    with counters(mode, wrappers=shown_as(nested, lambda count: {"count": count})) as envs:
        batch = rollout(lambda _: [0, 0], envs, 3)
    assert batch.observations["count"][:, 0, 0].tolist() == [0, 1, 2]
    assert batch.final_observations["count"].tolist() == [[2], [3]]
    text = shown_as(gymnasium.spaces.Text(5), lambda count: str(count[0]))
    with counters(mode, wrappers=text) as envs:
        batch = rollout(lambda _: [0, 0], envs, 3)
    assert batch.observations[:, 0].tolist() == ["0", "1", "2"]
    assert batch.final_observations == ("2", "3")


@pytest.mark.parametrize("mode", MODES)
def test_a_game_that_ends_during_a_reset_is_reported_once(mode):
    game = functools.partial(Scripted, 6, rewards={5: 2, 6: 3}, lives={5: 2})
    stages = [EndOnLifeLoss("noop-or-new-game")]
    scores = []
    with envloom.make_vec(game, 1, workers=0, autoreset_mode=mode, extra_stages=stages) as envs:
        rollout(lambda _: [0], envs, 8, on_episode=lambda game: scores.append(game["score"]))
    assert scores == [5]


def test_float64_actions_are_kept_as_they_were_played():
    with envloom.make_vec("Pendulum-v1", 1, workers=0) as envs:
        assert rollout(lambda _: [[0.1]], envs, 2).actions.ravel().tolist() == [0.1, 0.1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"steps": 0}, "steps=0"),
        ({"steps": 10**15}, "memory"),
        ({"policy": None}, "policy=None"),
        ({"envs": Counter(2)}, "vector environment"),
        ({"on_step": 3}, "on_step=3"),
        ({"start": np.zeros((3, 1))}, "2 observations"),
        ({"start": (np.zeros((2, 1)), {})}, "2 observations"),
        ({"policy": lambda _: [0, 7]}, "env 1 is 7"),
        ({"policy": lambda _: ([0, 0], [0.5, 0.5], [1, 1])}, "use a dict"),
        ({"policy": lambda x: ([0, 0], {int(x[0, 0]): 1})}, "same keys"),
        ({"policy": lambda x: ([0, 0], {"v": np.ones(x[0, 0])})}, "changes its shape"),
    ],
)
def test_bad_input(arguments, message):
    with counters() as envs, pytest.raises(envloom.EnvloomError, match=message):
        rollout(**{"policy": parity, "envs": envs, "steps": 2, **arguments})


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("make", [counters, gymnasiums])
def test_observations_from_a_reset_are_starts(mode, make):
    envs = make(mode)
    batch = rollout(counting, envs, 2, start=envs.reset()[0], state=np.full(2, 9))
    assert batch.starts.tolist() == [[True, True], [False, False]]


def test_restored_observations_are_starts_only_where_an_episode_begins():
    with counters() as envs, counters() as fresh:
        rollout(parity, envs, 2)
        batch = rollout(
            counting, fresh, 1, start=fresh.restore(envs.snapshot()), state=np.full(2, 2)
        )
    assert batch.starts.tolist() == [[False, True]]


@pytest.mark.parametrize("state", [None, 0])
def test_extras_are_copied_and_stacked_by_step(state):
    values = np.zeros(2)

    def policy(observations, *rest):
        values[:] = observations[:, 0]
        return parity(observations), *rest[:1], {"value": values, "heads": {"a": -values}}

    with counters() as envs:
        batch = rollout(policy, envs, 4, state=state)
        assert rollout(parity, envs, 1).extras == {}
    np.testing.assert_equal(batch.extras["value"], batch.observations[..., 0])
    np.testing.assert_equal(batch.extras["heads"]["a"], -batch.observations[..., 0])


def test_actions_that_end_in_a_dict_are_not_taken_for_extras():
    spaces = gymnasium.spaces
    space = spaces.Tuple((spaces.Discrete(2), spaces.Dict(a=spaces.Discrete(2))))
    wrappers = [lambda env: gymnasium.wrappers.TransformAction(env, lambda x: x[0], space)]
    actions = ([0, 1], {"a": [1, 0]})
    with counters(wrappers=wrappers) as envs:
        assert rollout(lambda _: actions, envs, 1).extras == {}
        assert rollout(lambda _: (actions, {"a": 5}), envs, 1).extras["a"].tolist() == [5]
