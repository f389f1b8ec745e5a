"""The process around a vector: its streams, limits, threads, forks, children and managers."""

import mmap
import multiprocessing
import os
import subprocess
import sys
import threading
import time

import gymnasium
import pytest

import envloom
from envloom import ConfigError, EnvloomError, UnsupportedError, WorkerError, stages
from envloom.vector import machine
from envloom.vector.transports import transport

from support.engine_envs import Do, Obedient
from support.processes import is_running, python, wait_until


def test_closed_streams_do_not_lend_their_numbers_to_the_buffers(tmp_path):
    python(
        "-c",
        f"""
        import os, envloom
        from support.engine_envs import Obedient

        class Talker(Obedient):
            def step(self, action):
                for stream in (1, 2):
                    os.write(stream, b"x" * 4096)
                return super().step(action)

        for stream in (0, 1, 2):
            os.close(stream)
        own = [open({str(tmp_path / "own")!r}, "w") for _ in range(2)]
        own[0].close()
        with envloom.make_vec(Talker, 2, workers=1) as envs:
            envs.reset()
            observations, rewards, *_ = envs.step([0, 0])
        assert (observations.tolist(), rewards.tolist()) == ([[1], [1]], [1, 1])
        """,
    )
    assert (tmp_path / "own").read_text() == ""


def test_a_low_limit_on_open_files_is_named_and_leaks_nothing():
    printed = python(
        "-c",
        """
        import os, resource, envloom, psutil
        from support.engine_envs import Obedient

        envloom.make_vec(Obedient, 1, workers=0).close()
        before, most = psutil.Process().num_fds(), resource.getrlimit(resource.RLIMIT_NOFILE)
        for spare in range(2, 14):
            resource.setrlimit(resource.RLIMIT_NOFILE, (before + spare, most[1]))
            try:
                envloom.make_vec(Obedient, 16, workers=16)
            except envloom.UnsupportedError as error:
                resource.setrlimit(resource.RLIMIT_NOFILE, most)
                us = psutil.Process()
                print("ulimit -n" in str(error), us.num_fds() - before, us.children())
        """,
    )
    assert printed == "True 0 []\n" * 12


def test_slow_closes_all_finish_and_a_stuck_one_is_named(tmp_path, monkeypatch):
    class Writer(Obedient):
        def close(self):
            time.sleep(600 if self.pay == 2 else 0.5)
            (tmp_path / str(self.pay)).touch()

    monkeypatch.setattr(transport, "_CLOSE_SECONDS", 2.0)
    envs = envloom.make_vec(Writer, 8, workers=1)
    envs.set_attr("pay", list(range(8)))
    with pytest.raises(WorkerError, match=r"During close, env 2 .*killed after 2 s"):
        envs.close()
    assert sorted(path.name for path in tmp_path.iterdir()) == list("0134567")
    assert envs.closed


def test_an_error_in_close_reaches_the_caller():
    class Failing(Obedient):
        def close(self):
            self.obey(Do.RAISE if self.pay == 2 else None)

    envs = envloom.make_vec(Failing, 3, workers=1)
    envs.set_attr("pay", [1, 2, 3])
    with pytest.raises(WorkerError, match=r"During close, env 1 .*NeedsTwoError"):
        envs.close()


def test_a_child_in_its_own_session_ends_with_its_crashed_worker():
    with envloom.make_vec(Obedient, 1, workers=1) as envs:
        envs.reset()
        envs.set_attr(
            "spare", lambda: subprocess.Popen(["sleep", "60"], start_new_session=True).pid
        )
        (child,) = envs.call("spare")
        assert is_running(child)
        with pytest.raises(WorkerError):
            envs.step([Do.DIE])
    wait_until(lambda: not is_running(child), seconds=10)


def test_a_managers_queue_and_a_child_on_the_scripts_function_work(tmp_path):
    (tmp_path / "train.py").write_text(
        """
import multiprocessing, envloom
from support.engine_envs import Obedient

def report(queue):
    queue.put("from the child")

class Parent(Obedient):
    def __init__(self, queue):
        super().__init__()
        child = multiprocessing.get_context("spawn").Process(target=report, args=[queue])
        child.start()
        child.join()
        sleeper = multiprocessing.get_context("fork").Process(target=self.obey, args=[4])
        sleeper.start()
        while sleeper.exitcode is None:
            sleeper.terminate()
            sleeper.join(0.1)

with multiprocessing.Manager() as manager:
    queue = manager.Queue()
    envloom.make_vec(lambda: Parent(queue), 1, workers=1).close()
    print(queue.get_nowait())
"""
    )
    assert python(tmp_path / "train.py") == "from the child\n"


def test_a_plain_queue_is_explained():
    queue = multiprocessing.Queue()
    with pytest.raises(ConfigError, match=r"Manager\(\).Queue\(\)"):
        envloom.make_vec(lambda: queue and Obedient(), 1, workers=1)


def test_a_fork_is_refused_and_exits_beside_batched_and_pooled_environments():
    printed = python(
        "-c",
        """
        import os, sys, envloom
        from support.engine_envs import Obedient

        hoppers, pooled = envloom.make_vec("Hopper-v5", 4), envloom.make_vec(Obedient, 1, workers=1)
        for envs in (hoppers, pooled):
            envs.reset()
            envs.step(envs.action_space.sample() * 0)
        if os.fork() == 0:
            for envs in (hoppers, pooled):
                try:
                    envs.step(envs.action_space.sample() * 0)
                except envloom.EnvloomError as error:
                    print("this is a fork" in str(error))
            pooled.close()
            sys.exit()
        print(os.wait()[1], hoppers.batched, pooled.step([0])[0])
        """,
    )
    assert printed == "True\nTrue\n0 True [[2]]\n"


def test_a_second_thread_is_refused_and_disturbs_nothing(tmp_path):
    began, gate = threading.Event(), tmp_path / "gate"

    class Announcing(Obedient):
        def step(self, action):
            began.set()
            return super().step(action)

    with envloom.make_vec(lambda: Announcing(gate=gate), 1, workers=0) as envs:
        envs.reset()
        other = threading.Thread(target=envs.step, args=[[Do.WAIT]])
        other.start()
        began.wait()
        try:
            for use in (lambda: envs.step([0]), envs.reset, envs.snapshot, envs.close):
                with pytest.raises(EnvloomError, match="another thread"):
                    use()
        finally:
            gate.touch()
            other.join()
        assert envs.step([0])[0].item() == 2


@pytest.mark.parametrize(
    ("listing", "files", "cores", "memory"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "250000 100000"}, 3, None),
        ("0::/", {"cpu.max": "5000 100000", "memory.max": "1024"}, 1, 1024),
        ("0::/", {"cpu.max": "6400000 100000", "memory.max": "max"}, 8, None),
        (
            "3:cpu,cpuacct:/docker/x\n2:memory:/docker/x",
            {
                "cpu/cpu.cfs_quota_us": "200000",
                "cpu/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "4096",
            },
            2,
            4096,
        ),
        (
            "4:cpu,cpuacct:/docker/abc/job\n5:memory:/docker/abc/job",
            {
                "cpu,cpuacct/job/cpu.cfs_quota_us": "200000",
                "cpu,cpuacct/job/cpu.cfs_period_us": "100000",
                "memory/job/memory.limit_in_bytes": "4096",
            },
            2,
            4096,
        ),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8, None),
    ],
)
def test_a_containers_limits_count(listing, files, cores, memory, tmp_path, monkeypatch):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": listing, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(machine, "_ROOT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)))
    installed = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    assert (machine.usable_cores(), machine.usable_memory()) == (cores, memory or installed)


def test_memory_is_refused_before_the_environments_are_built(monkeypatch):
    monkeypatch.setattr(machine, "usable_memory", lambda: 16 * 2**30)
    with pytest.raises(UnsupportedError, match=r"4096 of these environments need .* GB"):
        envloom.make_vec("atari/pong", 4096, workers=0, protocol="baselines", size=4096)
    built = []

    def heavy():
        # Pages of its own, since the heap may have room that earlier tests left.
        built.append(mmap.mmap(-1, 2**21, mmap.MAP_PRIVATE))
        built[-1].write(b"x" * 2**21)
        return Obedient()

    with pytest.raises(UnsupportedError, match="65536 of these"):
        envloom.make_vec(heavy, 65536, workers=0)
    assert len(built) <= 128


def test_workers_are_left_out_only_where_no_code_of_the_users_runs():
    class Own(stages.Stage):
        pass

    with envloom.make_vec("CartPole-v1", 1, frame_stack=2) as envs:
        assert not envs.worker_pids
    with envloom.make_vec("CartPole-v1", 1, stages=[Own()]) as envs:
        assert envs.worker_pids


def test_configs_keep_their_own_seeds():
    for seeds, played in (([2, 1, 0], (2, 1, 0)), ([4, 4], (4, 5))):
        with envloom.make_vec([{"name": "CartPole-v1", "seed": seed} for seed in seeds]) as envs:
            envs.reset()
            assert envs.np_random_seed == played


@pytest.mark.parametrize("names", [["atari/pong"], ["atari/pong", "atari/qbert"]])
def test_a_batch_that_cannot_fit_is_refused_before_its_rows_are_made(names):
    code = f"""
import resource, envloom
from envloom.vector import machine
machine.usable_memory = lambda: 8 * 2**30
resource.setrlimit(resource.RLIMIT_AS, (8 * 2**30,) * 2)
envloom.make_vec({names} * (60_000 // {len(names)}), workers=0, size=8)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "UnsupportedError: 60000 of these environments need" in done.stderr


def test_stages_that_multiply_an_observation_are_refused_before_any_is_built():
    with pytest.raises(envloom.ConfigError, match="past the limit of 256 MB"):
        envloom.describe("atari/pong", size=1024, extra_stages=["FrameDiff"] * 14, frame_stack=1)


def test_threads_that_cannot_start_leave_their_rows_to_the_caller(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    played = []
    for _ in ("with threads", "without"):
        with envloom.make_vec("atari/pong", 4, protocol="baselines", workers=0, seed=0) as envs:
            envs.reset()
            played.append([envs.step([0, 1, 2, 3])[0].tobytes() for _ in range(20)])
        monkeypatch.setattr(threading.Thread, "start", refuse)
    assert played[0] == played[1]


def test_a_dead_worker_does_not_kill_a_caller_that_heeds_sigpipe():
    code = """
import os, signal, time, envloom
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
for call in (lambda envs: envs.step([0]), lambda envs: envs.set_attr("gravity", bytes(2**20))):
    with envloom.make_vec("CartPole-v1", 1, workers=1) as envs:
        envs.reset()
        os.kill(envs.worker_pids[0], signal.SIGKILL)
        os.waitid(os.P_PID, envs.worker_pids[0], os.WEXITED | os.WNOWAIT)
        try:
            call(envs)
        except envloom.WorkerError as error:
            print(error.signal)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()) == (0, ["SIGKILL"] * 2)


def test_jax_in_a_worker_keeps_off_the_learners_gpu(monkeypatch):
    def factory():
        import jax

        env = gymnasium.make("CartPole-v1")
        env.unwrapped.platforms = jax.config.jax_platforms
        return env

    monkeypatch.setenv("JAX_PLATFORMS", "cuda,cpu")
    with envloom.make_vec(factory, 1, workers=1) as envs:
        assert envs.get_attr("platforms") == ("cpu",)


def test_the_game_whose_full_action_space_differs_is_named():
    with pytest.raises(envloom.ConfigError, match="except Skiing"):
        envloom.make_vec(["atari/pong", "atari/skiing"], full_action_space=True)
