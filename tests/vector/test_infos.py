import numpy as np
import pytest

import envloom
from envloom.vector.infos import finished_games

from support.engine_envs import Obedient, assert_same

pytestmark = pytest.mark.quick


@pytest.fixture(scope="module", params=[0, 2], ids=["inline", "workers"])
def info_of(request):
    with envloom.make_vec(lambda: Obedient(2), 2, workers=request.param) as envs:

        def play(*reports, steps=1):
            envs.reset()
            envs.set_attr("report", reports)
            return [envs.step([0, 0]) for _ in range(steps)][-1][4]

        yield play


def objects(*values):
    return np.fromiter(values, object)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (0, 0.75, np.array([0.0, 0.75])),
        (True, False, np.array([True, False])),
        (1, None, objects(1, None)),
        ("a", "bc", objects("a", "bc")),
        (np.uint8([1, 2]), np.uint8([3, 4]), np.uint8([[1, 2], [3, 4]])),
        (np.ones(1), np.ones(2), objects(np.ones(1), np.ones(2))),
        ({"a": {"b": 1}, "c": 2}, None, objects({"a": {"b": 1}, "c": 2}, None)),
    ],
)
def test_no_value_is_bent_to_fit_another(info_of, first, second, expected):
    info = info_of({"x": first}, {"x": second})
    assert_same(info["x"], expected)
    assert info["_x"].tolist() == [True, True]


def test_masks_say_who_reported(info_of):
    info = info_of({}, {"deep": {"x": 2.5}})
    mask = np.array([False, True])
    assert_same(info["deep"], {"x": np.array([0, 2.5]), "_x": mask})
    assert_same(info["_deep"], mask)


def test_an_info_larger_than_a_pipe_arrives_whole(info_of):
    large = np.arange(300_000)
    assert_same(info_of({"x": large}, {"x": -large})["x"], np.stack([large, -large]))


def test_an_environments_own_outcome_key_is_not_taken_for_a_score(info_of):
    reports = [{"outcome": "undecided"}] * 2
    assert list(finished_games(info_of(*reports))) == []
    assert [game["score"] for _, game in finished_games(info_of(*reports, steps=2))] == [2, 2]


def test_a_steady_step_pickles_nothing_and_swaps_no_handler(monkeypatch):
    with envloom.make_vec(Obedient, 3, workers=1) as envs:
        envs.reset()
        envs.set_attr("report", [{"x": 1.5, "deep": {"y": np.uint8([1, 2])}}, {}, {"x": 2.5}])
        first = envs.step([0] * 3)[4]
        with monkeypatch.context() as patch:
            for name in ("pickle.loads", "cloudpickle.dumps", "signal.signal"):
                patch.setattr(name, None)
            second, some = envs.step([0] * 3)[4], envs.step([0, 0], env_ids=[2, 1])[4]
    assert_same(second, first)
    assert (some["x"].tolist(), some["_x"].tolist()) == ([2.5, 0], [True, False])
