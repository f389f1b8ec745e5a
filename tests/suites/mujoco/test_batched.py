"""The batched path against the plain one: every number, flag and info the same."""

import csv

import gymnasium
import numpy as np
import pytest

import envloom
from envloom import stages
from envloom.errors import SnapshotError
from envloom.suites.gym.mujoco import MUJOCO_TASKS
from envloom.testing import check

from support.replays import assert_same

pytestmark = pytest.mark.filterwarnings("ignore:.*is out of date")
MODES = ("NextStep", "SameStep", "Disabled")
SIZE = 3


def play(envs, steps, dtype=np.float32, seed=5):
    """Everything that `envs` returns, for actions that go somewhat past their bounds."""
    rng, results = np.random.default_rng(1), []
    if seed is not None:
        results.append(envs.reset(seed=seed))
    for _ in range(steps):
        results.append(envs.step(rng.uniform(-1.1, 1.1, envs.action_space.shape).astype(dtype)))
        ended = results[-1][2] | results[-1][3]
        if envs.autoreset_mode.value == "Disabled" and ended.any():
            results.append(envs.reset(options={"reset_mask": ended}))
    return results


def assert_like_plain(name, steps=45, dtype=np.float32, size=SIZE, **options):
    with (
        envloom.make_vec(name, size, workers=0, **options) as tuned,
        envloom.make_vec(name, size, workers=0, tuned=False, **options) as plain,
    ):
        assert (tuned.batched, plain.batched) == (True, False)
        assert tuned.observation_space == plain.observation_space
        assert tuned.action_space == plain.action_space
        assert tuned.metadata == plain.metadata
        expected = play(plain, steps, dtype)
        assert_same(play(tuned, steps, dtype), expected)
    assert any((result[2] | result[3]).any() for result in expected if len(result) == 5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("task", [task for task in MUJOCO_TASKS if "Dense" not in task])
def test_gymnasium_infos_and_outcomes(task, dtype):
    assert_like_plain(task, steps=28, dtype=dtype, size=2, time_limit=22)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("Hopper-v5", {"frame_skip": 3, "time_limit": 20}),
        ("Humanoid-v5", {"frame_skip": 4}),
        ("FetchReach-v4", {"frame_skip": 2, "time_limit": 9}),
    ],
)
def test_autoreset_modes_with_episode_ends_inside_a_repeat(name, options, mode):
    assert_like_plain(name, steps=25, autoreset_mode=mode, **options)


@pytest.mark.parametrize(
    ("task", "keywords"),
    [
        ("HalfCheetah-v5", {"forward_reward_weight": 2, "ctrl_cost_weight": 0.3}),
        ("Swimmer-v5", {"exclude_current_positions_from_observation": False}),
        ("Hopper-v5", {"terminate_when_unhealthy": False, "healthy_state_range": (-2, 2)}),
        ("Walker2d-v5", {"healthy_reward": 3, "healthy_angle_range": (-0.1, 0.3)}),
        ("Ant-v5", {"main_body": "aux_1", "contact_force_range": (-9, 4), "reset_noise_scale": 0}),
        ("Ant-v5", {"include_cfrc_ext_in_observation": False, "healthy_z_range": (0.5, 0.8)}),
        ("Humanoid-v5", {"contact_cost_weight": 1e-3, "contact_cost_range": (0.1, 2)}),
        ("Humanoid-v5", {f"include_{p}_in_observation": False for p in ("cinert", "cfrc_ext")}),
        ("Humanoid-v5", {f"include_{p}_in_observation": False for p in ("cvel", "qfrc_actuator")}),
        ("Ant-v4", {"use_contact_forces": True, "terminate_when_unhealthy": False}),
        ("Hopper-v4", {"healthy_reward": 2, "terminate_when_unhealthy": False}),
        ("HumanoidStandup-v5", {"impact_cost_range": (0.5, 1), "ctrl_cost_weight": 1}),
        ("InvertedDoublePendulum-v5", {"healthy_reward": 4, "keywords": {"frame_skip": 2}}),
        ("Pusher-v5", {"reward_near_weight": 2, "reward_control_weight": 0.7}),
        ("Reacher-v5", {"reward_dist_weight": 0.3, "reward_control_weight": 0.1}),
        ("FetchSlideDense-v4", {}),
    ],
)
def test_gymnasium_keywords(task, keywords):
    assert_like_plain(task, steps=32, time_limit=30, **keywords)


@pytest.mark.parametrize(
    "listed",
    [
        [stages.RescaleActions(clip=True), stages.Repeat(2), stages.Limit(7)],
        [stages.Repeat(2), stages.RescaleActions(), stages.Limit(12), stages.Limit(9)],
        [stages.ScaleReward(0.3), stages.ClampReward(0.2), stages.Stack(3, padding="zero")],
        [stages.SignReward(), stages.RunningNormalize(), stages.Stack(2, skip_ending=True)],
        [stages.NoNegativeReward(), stages.Stack(2, lazy=True, across_lives=True)],
    ],
    ids=str,
)
def test_stages(listed):
    assert_like_plain("Walker2d-v5", extra_stages=listed, autoreset_mode="SameStep")


@pytest.mark.parametrize("name", ["Hopper-v5", "Pusher-v5"])
def test_render_shows_each_row_and_moves_nothing(name):
    def frames(tuned):
        options = {"tuned": tuned, "render_mode": "rgb_array", "renderer": "raycast"}
        with envloom.make_vec(name, 2, workers=0, **options) as envs:
            assert envs.batched == tuned
            envs.reset(seed=0)
            return [
                envs.render(),
                play(envs, 3, seed=None),
                envs.render(),
                play(envs, 3, seed=None),
            ]

    ours = frames(True)
    assert_same(ours, frames(False))
    assert not np.array_equal(*ours[2])


def test_groups_and_masked_resets():
    def results(tuned):
        rng, seen = np.random.default_rng(0), []
        with envloom.make_vec("Hopper-v5", 5, workers=0, tuned=tuned, seed=0) as envs:
            envs.reset()
            for step in range(60):
                ids = rng.permutation(5)[: rng.integers(1, 6)]
                envs.send(rng.uniform(-1, 1, (len(ids), 3)), ids)
                seen.append(envs.recv())
                if step % 25 == 24:
                    mask = np.array([True, False, False, True, False])
                    seen.append(envs.reset(seed=step, options={"reset_mask": mask}))
        return seen

    assert_same(results(True), results(False))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("Ant-v5", {}),
        ("Humanoid-v5", {"frame_stack": 2}),
        ("Pusher-v5", {}),
        ("Reacher-v4", {}),
        ("FetchPickAndPlace-v4", {}),
    ],
)
@pytest.mark.parametrize("steps", [0, 9])
def test_a_saved_snapshot_goes_on_the_same_on_either_path(name, options, steps, tmp_path):
    def make(tuned):
        return envloom.make_vec(name, SIZE, workers=0, time_limit=14, tuned=tuned, **options)

    with make(True) as batched, make(False) as plain:
        for tuned, envs in ((True, batched), (False, plain)):
            observations = play(envs, steps)[-1][0]
            envs.save(tmp_path / f"{tuned}.snapshot")
        expected = play(plain, 16, seed=None)
        for saved, envs in ((True, plain), (False, batched), (True, batched)):
            assert_same(envs.load(tmp_path / f"{saved}.snapshot"), observations)
            envs.restore(envs.snapshot())
            assert_same(play(envs, 16, seed=None), expected)
        assert batched.batched


@pytest.mark.parametrize("name", ["Hopper-v5"])
def test_one_state_in_many_rows_with_new_seeds(name):
    def results(tuned):
        with envloom.make_vec(name, SIZE, workers=0, time_limit=4, tuned=tuned) as envs:
            play(envs, 2)
            envs.restore(envs.snapshot(env_ids=1), seed=9)
            assert envs.batched == tuned
            return play(envs, 5, seed=None), [generator.random() for generator in envs.np_random]

    assert_same(results(True), results(False))


def test_a_snapshot_that_does_not_fit_changes_nothing():
    with envloom.make_vec("Hopper-v5", 2, workers=0) as envs:
        play(envs, 3)
        good, bad = envs.snapshot(), envs.snapshot()
        expected = play(envs, 5, seed=None)
        envs.restore(good)
        bad.state["envs"][0] = bad.state["envs"][1]
        bad.state["envs"][1] = {**bad.state["envs"][1], "env": {"simulator": {}}}
        with pytest.raises(SnapshotError, match="do not fit"):
            envs.restore(bad)
        assert_same(play(envs, 5, seed=None), expected)


def about_to_blow_up(name, attribute):
    """A snapshot in which the second environment moves absurdly fast."""
    with envloom.make_vec(name, SIZE, workers=0, tuned=False) as envs:
        envs.reset(seed=0)
        envs.get_attr(attribute)[1].data.qvel[0] = 1e30
        return envs.snapshot()


def test_attributes_are_read_for_each_row_without_leaving_the_path():
    with (
        envloom.make_vec("Hopper-v5", SIZE, workers=0, healthy_z_range=(1.25, 2)) as tuned,
        envloom.make_vec(tuned.plan, SIZE, workers=0, tuned=False) as plain,
    ):
        assert_same(play(tuned, 0), play(plain, 0))
        for name in ("dt", "is_healthy", "np_random_seed", "action_space", "spec", "__str__"):
            assert tuned.get_attr(name) == plain.get_attr(name)
        assert len(set(tuned.get_attr("is_healthy"))) == 2
        assert [g.random() for g in tuned.np_random] == [g.random() for g in plain.np_random]
        with pytest.raises(AttributeError):
            tuned.get_attr("gravity")
        assert_same(play(tuned, 3, seed=None), play(plain, 3, seed=None))
        assert tuned.batched


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("HalfCheetah-v5", lambda envs: envs.set_attr("_forward_reward_weight", [0.0, 1.0, 2.0])),
        ("Ant-v5", lambda envs: envs.call("set_state", np.ones(15), np.zeros(14))),
        ("Humanoid-v5", lambda envs: envs.get_attr("model")[1].opt.gravity.fill(-1)),
    ],
)
def test_what_the_rows_cannot_give_moves_them_to_the_plain_path(name, change, caplog):
    def results(tuned):
        with envloom.make_vec(name, SIZE, workers=0, tuned=tuned, time_limit=12) as envs:
            play(envs, 5)
            assert envs.batched == tuned
            change(envs)
            assert not envs.batched
            return play(envs, 20, seed=None)

    assert_same(results(True), results(False))
    assert caplog.text.count("along the plain path") == 1


def test_a_snapshot_of_edited_environments_keeps_the_edits():
    with envloom.make_vec("Hopper-v5", 2, workers=0) as envs:
        play(envs, 3)
        envs.set_attr("_healthy_reward", [5.0, 7.0])
        snapshot, expected = envs.snapshot(), play(envs, 5, seed=None)
    with envloom.make_vec("Hopper-v5", 2, workers=0) as envs:
        envs.restore(snapshot)
        assert_same(play(envs, 5, seed=None), expected)


def test_the_cost_of_control_after_the_physics_blows_up(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo logs its warning to a file

    snapshot = about_to_blow_up("Humanoid-v5", "unwrapped")

    def results(tuned):
        with envloom.make_vec("Humanoid-v5", SIZE, workers=0, tuned=tuned) as envs:
            envs.restore(snapshot)
            assert envs.batched == tuned
            return play(envs, 2, seed=None)

    expected = results(False)
    assert expected[0][4]["reward_ctrl"][1] == 0
    assert_same(results(True), expected)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("Hopper-v5", {"tuned": False}),
        ("Hopper-v5", {"xml_file": "walker2d.xml"}),
        ("Hopper-v5", {"ctrl_cost_weight": np.float64(0.1)}),
        ("Hopper-v5", {"pixels": True}),
        ("Hopper-v5", {"render_mode": "rgb_array_list"}),
        ("Hopper-v5", {"wrappers": [gymnasium.wrappers.ClipAction]}),
        ("FetchReach-v4", {"render_mode": "rgb_array"}),
    ],
)
def test_what_it_cannot_do_exactly_takes_the_plain_path(name, options):
    assert envloom.describe(name, **options).path.startswith("plain")


def test_an_id_registered_anew_takes_the_plain_path(monkeypatch):
    assert "batched, on mujoco" in str(envloom.describe("Hopper-v5"))
    spec = gymnasium.spec("Hopper-v5")
    monkeypatch.setattr(spec, "entry_point", gymnasium.spec("Walker2d-v5").entry_point)
    assert envloom.describe("Hopper-v5").path.startswith("plain")


def test_threads_need_no_workers_unless_isolation_is_asked_for():
    with envloom.make_vec("dmc/cartpole-balance", 64) as envs:
        assert envs.worker_pids == []
    with envloom.make_vec("Hopper-v5", 1, timeout=30) as envs:
        assert len(envs.worker_pids) == 1


@pytest.mark.parametrize("limit", [{"time_limit": 1}, {"extra_stages": [stages.Limit(1)]}], ids=str)
def test_a_fall_on_the_last_step(limit):
    assert_like_plain("Hopper-v5", steps=2, healthy_z_range=(5, 6), **limit)


def test_the_monitor_records_true_scores(tmp_path):
    def rows(tuned):
        folder = tmp_path / str(tuned)
        options = {"tuned": tuned, "record": folder, "reward_scale": 0.1, "frame_skip": 2}
        with envloom.make_vec("Hopper-v5", SIZE, workers=0, **options) as envs:
            play(envs, 40)
        files = sorted(folder.glob("*.monitor.csv"))
        lines = [csv.DictReader(file.read_text().splitlines()[1:]) for file in files]
        return [(row["r"], row["l"]) for reader in lines for row in reader]

    ours = rows(True)
    assert len(ours) > 3
    assert ours == rows(False)


@pytest.mark.parametrize("name", ["Hopper-v5"])
def test_conformance(name):
    check(name, steps=30, workers=(0,))


@pytest.mark.parametrize("tuned", [True, False])
@pytest.mark.parametrize("name", ["Hopper-v5", "dmc/cartpole-swingup"])
def test_the_callers_own_mujoco_keeps_its_profiler(name, tuned):
    import mujoco

    with envloom.make_vec(name, 2, workers=0, tuned=tuned) as envs:
        envs.reset(seed=0)
        envs.step(envs.action_space.sample())
        model = mujoco.MjModel.from_xml_string("<mujoco/>")
        mujoco.mj_step(model, data := mujoco.MjData(model))
        assert data.timer[mujoco.mjtTimer.mjTIMER_STEP].duration > 0


def test_a_reset_clears_the_forces_that_a_snapshot_applies():
    with envloom.make_vec("Hopper-v5", 2, workers=0, tuned=False, time_limit=4) as plain:
        plain.reset(seed=0)
        plain.get_attr("data")[1].xfrc_applied[1] = 50
        snapshot, expected = plain.snapshot(), play(plain, 12, seed=None)
    with envloom.make_vec("Hopper-v5", 2, workers=0, time_limit=4) as envs:
        play(envs, 1)
        envs.restore(snapshot)
        assert_same(play(envs, 12, seed=None), expected)
        assert envs.batched
