"""Tests on a real Ray cluster. `test_cluster.py` runs them, inside a network namespace."""

import json
import os
import signal
import socket
import subprocess
import sys
import time

import gymnasium
import numpy as np
import psutil
import pytest
import ray
from ray.cluster_utils import Cluster

import envloom

from support.counter import Counter
from support.isolation import is_isolated
from support.replays import assert_same, play
from support.servers import run_example

if not is_isolated():
    raise RuntimeError("Ray must not reach the network. Run tests/cluster/test_cluster.py.")


@pytest.fixture(scope="module")
def cluster():
    cluster = Cluster(initialize_head=True, head_node_args={"include_dashboard": False})
    try:
        cluster.add_node(num_cpus=2)
        yield cluster
    finally:
        ray.shutdown()
        cluster.shutdown()


@pytest.fixture
def closed_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{bound.getsockname()[1]}"


def probe_factory():
    class Probe(Counter):
        """Defined here so that it travels by value."""

        broken = stuck = False

        def raylet(self):
            return next(p.pid for p in psutil.Process().parents() if p.name() == "raylet")

        def step(self, action):
            if self.stuck:
                time.sleep(600)
            if self.broken:
                raise RuntimeError("a loose wire")
            return super().step(action)

    return lambda: Probe(1_000)


def raylet_of(node):
    return node.all_processes["raylet"][0].process.pid


def wait_until_gone(pids):
    def is_running(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 60
    while any(map(is_running, pids)):
        assert time.monotonic() < deadline, f"some of {pids} live on"
        time.sleep(0.05)


def test_a_wrong_address_is_a_clear_error(closed_port, monkeypatch):
    with pytest.raises(envloom.UnsupportedError, match=f"No Ray cluster answers at {closed_port}"):
        envloom.make_vec("CartPole-v1", 2, address=closed_port)
    for malformed in ("", "127.0.0.1", "127.0.0.1:port"):
        with pytest.raises(envloom.ConfigError, match="HOST:PORT"):
            envloom.make_vec("CartPole-v1", 2, address=malformed)
    monkeypatch.setenv("RAY_ADDRESS", closed_port)
    with pytest.raises(envloom.UnsupportedError, match="No Ray cluster answers"):
        envloom.make_vec("CartPole-v1", 2, address="auto")
    assert not ray.is_initialized()


def test_its_own_session_lasts_until_the_last_environment_closes(cluster, closed_port):
    with envloom.make_vec("CartPole-v1", 1, address=cluster.address, workers=0) as first:
        with pytest.raises(envloom.ConfigError, match="one at a time"):
            envloom.make_vec("CartPole-v1", 1, address=closed_port)
        envloom.make_vec("CartPole-v1", 1, address="auto", workers=0).close()
        assert first.reset()[0].shape == (1, 4)
    assert not ray.is_initialized()


def test_the_command_line_runs_on_a_cluster(cluster, tmp_path):
    command = [sys.executable, "-m", "envloom", "run", "CartPole-v1", "--num-envs", "3"]
    command += ["--steps", "300", "--seed", "0", "--json"]
    remote, inline = (
        json.loads(subprocess.check_output([*command, *place], cwd=tmp_path, timeout=200))
        for place in (["--workers", "1", "--address", cluster.address], ["--workers", "0"])
    )
    assert remote["workers"] == 2
    assert remote["scores"] == inline["scores"] != []


class TestInTheCallersSession:
    @pytest.fixture(autouse=True)
    def session(self, cluster):
        if not ray.is_initialized():
            ray.init(address=cluster.address)

    @pytest.mark.parametrize("mode", ["NextStep", "Disabled"])  # Atari, below, has the third
    def test_each_autoreset_mode_equals_inline(self, mode):
        options = {"autoreset_mode": mode, "seed": 3, "workers": 0}
        configs = [{"name": "Pendulum-v1", "max_episode_steps": 4 + at} for at in range(5)]
        with (
            envloom.make_vec(configs, address="auto", **options) as remote,
            envloom.make_vec(configs, **options) as inline,
        ):
            assert_same(remote.reset(), inline.reset())
            assert_same(play(remote, 30), play(inline, 30))
            doubles = np.full((5, 1), 0.1)
            assert_same(remote.step(doubles), inline.step(doubles))
            assert remote.worker_pids == []
        assert ray.is_initialized()

    def test_the_pages_example(self, tmp_path):
        run_example("cluster.md", "run.snapshot", str(tmp_path / "run.snapshot"))
        with envloom.make_vec("atari/pong", 8, protocol="baselines") as envs:
            assert envs.load(tmp_path / "run.snapshot").shape == (8, 84, 84, 4)

    def test_atari_equals_inline_through_snapshots_and_groups(self, tmp_path):
        config = {"name": "atari/breakout", "protocol": "baselines", "sticky_actions": 0.25}
        options = {"autoreset_mode": "SameStep", "seed": 0}
        with (
            envloom.make_vec(config, 4, address="auto", workers=1, **options) as remote,
            envloom.make_vec(config, 4, workers=0, **options) as inline,
        ):
            assert_same(remote.reset(), inline.reset())
            expected = play(inline, 60)
            assert any("final_obs" in step[4] for step in expected)
            assert_same(play(remote, 60), expected)
            # Three environments' pictures travel as changes, and one's whole.
            assert [handle.transport._mirror.version for handle in remote._engine._handles] == [
                60,
                0,
            ]
            assert [(envs, t.steps) for envs, t in remote.timings()] == [(3, 180), (1, 60)]

            remote.save(tmp_path / "remote.snapshot")
            earlier = inline.snapshot()
            expected = play(inline, 30, seed=1)
            inline.load(tmp_path / "remote.snapshot")
            assert_same(play(inline, 30, seed=1), expected)
            play(remote, 7, seed=2)
            remote.restore(earlier)
            assert_same(play(remote, 30, seed=1), expected)

            for envs in (remote, inline):
                for group in envs.groups(2):
                    envs.send(np.ones(2, int), group)
            for turn in range(60):
                result = remote.recv()
                assert_same(result, inline.recv())
                for envs in (remote, inline):
                    envs.send(np.full(2, turn % 4), result[4]["env_id"])
            assert len(remote.recv(first_ready=True)[0]) == 2

    def test_the_batched_path_equals_the_plain_one_through_a_snapshot(self):
        options = {"autoreset_mode": "SameStep", "seed": 0, "workers": 0, "frame_stack": 2}
        with (
            envloom.make_vec("Hopper-v5", 4, address="auto", **options) as remote,
            envloom.make_vec("Hopper-v5", 4, **options) as inline,
            envloom.make_vec("Hopper-v5", 4, tuned=False, **options) as plain,
        ):
            assert remote.batched
            assert_same(remote.reset(), plain.reset())
            assert_same(play(remote, 15), play(plain, 15))
            snapshot = remote.snapshot()
            expected = play(plain, 200, seed=1)
            assert any("final_obs" in step[4] for step in expected)
            for envs in (inline, remote):
                envs.restore(snapshot)
                assert_same(play(envs, 200, seed=1), expected)

    def test_observations_of_no_fixed_size_equal_inline(self):
        def spelled():
            space = gymnasium.spaces.Text(9)
            return gymnasium.wrappers.TransformObservation(Counter(3), lambda o: "a" * o[0], space)

        options = {"autoreset_mode": "SameStep", "workers": 0}
        with (
            envloom.make_vec(spelled, 3, address="auto", **options) as remote,
            envloom.make_vec(spelled, 3, **options) as inline,
        ):
            assert_same(remote.reset(), inline.reset())
            assert_same(play(remote, 7), play(inline, 7))

    def test_faults_raise_and_a_reset_recovers(self):
        with envloom.make_vec(probe_factory(), 3, address="auto") as envs:
            envs.reset()
            pids = envs.worker_pids
            assert len(set(pids)) == 3
            with pytest.raises(AttributeError):
                envs.get_attr("absent")
            envs.set_attr("broken", [False, False, True])
            with pytest.raises(envloom.WorkerError, match="a loose wire") as caught:
                envs.step([0, 0, 0])
            assert (caught.value.env_index, caught.value.pid) == (2, pids[2])
            assert caught.value.__notes__ == ["On Ray node 127.0.0.1."]
            envs.set_attr("broken", False)
            envs.reset()

            psutil.Process(pids[2]).parent().kill()
            with pytest.raises(envloom.WorkerError, match="env 2 went down on Ray node"):
                envs.step([0, 0, 0])
            envs.reset()
            assert envs.step([0, 0, 0])[0].tolist() == [[1], [1], [1]]
            pids += envs.worker_pids
        wait_until_gone(pids)

    @pytest.mark.parametrize("workers", [0, 1])
    def test_a_stuck_step_meets_its_deadline(self, workers, monkeypatch):
        if workers == 0:  # only the caller can notice, after the time allowed for travel
            monkeypatch.setattr("envloom.vector.transports.ray.transport._TRAVEL_SECONDS", 0)
        options = {"address": "auto", "workers": workers, "timeout": 1}
        with envloom.make_vec(probe_factory(), 1, **options) as envs:
            envs.reset()
            envs.set_attr("stuck", True)
            with pytest.raises(envloom.WorkerError, match=r"env 0.* no answer within 1 s"):
                envs.step([0])

    def test_a_failing_constructor_shows_its_traceback(self):
        with pytest.raises(envloom.WorkerError, match="ZeroDivisionError") as caught:
            envloom.make_vec(lambda: 1 / 0, 1, address="auto", workers=0)
        assert caught.value.phase == "start-up"

    def test_ending_the_session_is_an_error_and_starts_no_new_one(self):
        with envloom.make_vec("CartPole-v1", 1, address="auto", workers=0) as envs:
            envs.reset()
            ray.shutdown()
            with pytest.raises(envloom.WorkerError, match="session was shut down"):
                envs.step([0])
        assert not ray.is_initialized()

    def test_restart_survives_a_lost_worker_and_a_lost_node(self, cluster):
        """Comes last, because it takes a node from the cluster."""
        (doomed,) = cluster.worker_nodes
        with envloom.make_vec(
            probe_factory(), 3, address="auto", workers=1, on_failure="restart"
        ) as envs:
            envs.reset(seed=0)
            head = raylet_of(cluster.head_node)
            assert envs.call("raylet") == (raylet_of(doomed), raylet_of(doomed), head)
            play(envs, 5)
            at_five = envs.snapshot()
            play(envs, 2)
            envs.restore(at_five)

            before = envs.worker_pids
            os.kill(before[1], signal.SIGKILL)
            observations, _, _, truncated, info = envs.step([0, 0, 0])
            assert observations.tolist() == [[6], [6], [5]]
            assert truncated.tolist() == info["restarted"].tolist() == [False, False, True]
            assert envs.worker_pids[0] == before[0]
            assert envs.worker_pids[1] != before[1]
            play(envs, 2)

            cluster.remove_node(doomed, allow_graceful=False)
            wait_until_gone(before)
            observations, _, _, truncated, info = envs.step([0, 0, 0])
            assert observations.tolist() == [[8], [8], [2]]
            assert truncated.tolist() == info["restarted"].tolist() == [True, True, False]
            assert "outcome" not in info
            assert play(envs, 3)[-1][0].tolist() == [[2], [2], [5]]
            assert envs.call("raylet") == (head, head, head)
