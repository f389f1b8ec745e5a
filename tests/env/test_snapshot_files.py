import collections
import functools
import hashlib
import json
import os
import pickle
import signal
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from gymnasium.spaces import GraphInstance

import envloom
from envloom import Snapshot, SnapshotError

from support.counter import Counter
from support.replays import assert_same, play


@pytest.fixture(params=["single", "vector"])
def make(request):
    if request.param == "single":
        return envloom.make
    return lambda config, **options: envloom.make_vec(config, 2, workers=0, **options)


@pytest.fixture
def env(make):
    """Some steps into CartPole. Afterwards it must go on as though nothing had been tried."""
    with make("CartPole-v1", seed=0) as env, make("CartPole-v1", seed=0) as untouched:
        for one in (env, untouched):
            one.reset()
            play(one, 5)
        yield env
        assert_same(play(env, 40), play(untouched, 40))


@pytest.fixture
def path(make, tmp_path):
    """A good file, from another moment than `env`."""
    with make("CartPole-v1", seed=8) as env:
        env.reset()
        env.save(tmp_path / "saved")
    return tmp_path / "saved"


def documented_file(tree, blobs=(), version=1, zipped=None):
    """Written from the description in docs/snapshots.md."""
    text = json.dumps({"lengths": [len(blob) for blob in blobs], "tree": tree}).encode()
    body = b"envloom snapshot" + struct.pack("<IQ", version, len(text)) + text
    body += zlib.compress(b"".join(blobs)) if zipped is None else zipped
    return body + hashlib.sha256(body).digest()


def holding(node):
    return {"dict": [["identity", {"dict": []}], ["state", node]]}


def test_a_truncated_or_corrupt_file_changes_nothing(env, path):
    good = path.read_bytes()
    places = {*range(32), *range(0, len(good), 37), len(good) - 1}
    flipped = [good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :] for at in places]
    for bad in (*flipped, *(good[:at] for at in places), good + b"\n"):
        path.write_bytes(bad)
        with pytest.raises(SnapshotError, match=path.name):
            env.load(path)


def test_a_later_format_asks_for_an_upgrade(env, path):
    path.write_bytes(documented_file(holding(None), version=3))
    with pytest.raises(SnapshotError, match=r"format 3.*Upgrade"):
        env.load(path)


def test_what_is_no_snapshot_is_named(env, path):
    with pytest.raises(SnapshotError, match=r"use load\(\)"):
        env.restore(str(path))
    for unreadable in (path.parent, path.with_name("absent")):
        with pytest.raises(SnapshotError, match="Cannot read"):
            env.load(unreadable)
    path.write_bytes(pickle.dumps(env.snapshot()))
    with pytest.raises(SnapshotError, match="not an envloom snapshot"):
        env.load(path)


@pytest.mark.parametrize(
    ("other", "difference"),
    [
        (lambda make: make("CartPole-v1", frame_stack=2), "plan hash|shape"),
        (lambda make: make("Acrobot-v1"), r"Acrobot-v1|shape is \(6,\)"),
        (lambda make: make("CartPole-v1", reward_scale=2.0), "plan hash"),
        (lambda make: make("CartPole-v1", wrappers=[envloom.wrap]), "fit|restored|layers"),
        (lambda _: envloom.make_vec("CartPole-v1", 3), "kind|num_envs"),
        (lambda _: envloom.make_vec("CartPole-v1", 2, autoreset_mode="SameStep"), "kind|mode"),
    ],
)
def test_a_file_of_another_environment_changes_nothing(env, make, path, other, difference):
    with other(make) as theirs:
        theirs.reset()
        theirs.save(path)
    with pytest.raises(SnapshotError, match=difference):
        env.load(path)


def test_a_mismatch_in_the_last_worker_undoes_the_others():
    class Other(Counter):
        pass

    ours, other = functools.partial(Counter, 9), functools.partial(Other, 9)
    with (
        envloom.make_vec([ours, ours], workers=2) as envs,
        envloom.make_vec([ours, other], workers=0) as theirs,
    ):
        envs.reset()
        theirs.reset()
        play(envs, 3)
        with pytest.raises(SnapshotError, match="Other"):
            envs.restore(theirs.snapshot())
        assert envs.step([0, 0])[0].tolist() == [[4], [4]]


def test_a_state_that_lacks_a_part_changes_nothing(env, path):
    good = Snapshot.load(path)
    for lacking in good.state.keys() - {"format"}:  # which the first format lacks too
        state = {key: part for key, part in good.state.items() if key != lacking}
        with pytest.raises(SnapshotError):
            env.restore(Snapshot(good.identity, state))


def test_plain_data_comes_back_with_its_types(tmp_path):
    state = [
        [None, True, 2**100, -0.1, float("nan"), float("inf"), "é", b"\0", (1, [2]), {3}],
        {(1, 2): {"dict": 1}, 5: collections.OrderedDict(a=1)},
        [np.float32(0.1), np.bool_(True), np.str_(""), np.str_("a"), np.array(1), np.zeros((0, 2))],
        np.arange(6, dtype=">i2").reshape(2, 3).T,
        GraphInstance(np.ones(2), None, None),
        collections.deque([1, 2], maxlen=3),
    ]
    generators = [np.random.Generator(np.random.Philox(1)), np.random.RandomState(2)]
    Snapshot({}, [state, generators]).save(tmp_path / "saved")
    loaded, loaded_generators = Snapshot.load(tmp_path / "saved").state
    assert_same(loaded, state)
    assert loaded[3].flags.writeable
    assert loaded[5].maxlen == 3
    assert [one.random() for one in loaded_generators] == [one.random() for one in generators]


@pytest.mark.parametrize("value", [object(), np.array([None]), np.ma.masked_array([1]), len])
def test_what_would_need_a_pickle_is_refused(value, tmp_path):
    with pytest.raises(SnapshotError, match="cannot hold"):
        Snapshot({}, [value]).save(tmp_path / "saved")
    assert not list(tmp_path.iterdir())


def test_the_documented_layout_loads(tmp_path):
    array = {"array": [0, "<u2", [2]]}
    (tmp_path / "saved").write_bytes(documented_file(holding(array), [b"\1\0\2\0"]))
    assert Snapshot.load(tmp_path / "saved").state.tolist() == [1, 2]


@pytest.mark.parametrize(
    "tree",
    [
        holding({"array": [0, "|O", [1]]}),
        holding({"array": [0, "<f8", [10**12]]}),
        holding({"bytes": 1}),
        holding({"pickle": 0}),
        holding({"generator": {"dict": [["bit_generator", "Other"]]}}),
        holding({"deque": [[], 10**30]}),
        {"dict": [["identity", 1], ["state", 1]]},
        [],
    ],
)
def test_malformed_contents_under_a_good_checksum_are_refused(tree, tmp_path):
    (tmp_path / "saved").write_bytes(documented_file(tree, [bytes(8)]))
    with pytest.raises(SnapshotError):
        Snapshot.load(tmp_path / "saved")


@pytest.mark.parametrize("zipped", [b"not zlib", zlib.compress(bytes(7)), zlib.compress(bytes(9))])
def test_blobs_other_than_those_stated_are_refused(zipped, tmp_path):
    (tmp_path / "saved").write_bytes(documented_file(holding(None), [bytes(8)], zipped=zipped))
    with pytest.raises(SnapshotError, match="malformed"):
        Snapshot.load(tmp_path / "saved")


@pytest.mark.parametrize("is_killed", [False, True], ids=["error", "killed"])
def test_a_write_that_stops_halfway_leaves_the_old_file(is_killed, tmp_path):
    path = tmp_path / "saved"
    Snapshot({}, "old").save(path)
    script = f"""
import os, resource, signal, envloom
snapshot = envloom.Snapshot({{}}, os.urandom(100_000))
signal.signal(signal.SIGXFSZ, signal.{"SIG_DFL" if is_killed else "SIG_IGN"})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
snapshot.save({str(path)!r})
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert Snapshot.load(path).state == "old"
    if is_killed:
        assert run.returncode == -signal.SIGXFSZ
    else:
        assert "SnapshotError: Cannot write" in run.stderr
        assert list(tmp_path.iterdir()) == [path]


def test_saving_follows_a_link_and_keeps_the_mode(tmp_path):
    target, link = tmp_path / ("n" * 250), tmp_path / "latest"
    target.touch(0o600)
    link.symlink_to(target)
    Snapshot({}, "new").save(link)
    assert Snapshot.load(target).state == "new"
    assert target.stat().st_mode & 0o777 == 0o600


def test_saving_replaces_only_a_regular_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path in (tmp_path / "pipe", tmp_path, tmp_path / "absent" / "saved"):
        with pytest.raises(SnapshotError, match="Cannot write"):
            Snapshot({}, None).save(path)
    assert (tmp_path / "pipe").is_fifo()
