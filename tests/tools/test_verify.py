import collections
import json
import zlib
from pathlib import Path

import numpy as np
import pytest

import envloom
from envloom.support import system
from envloom.tools.verify import load_runs

TRACES = {path.stem: path for path in (Path(envloom.__file__).parent / "traces").glob("*.json")}
GROUPS = collections.defaultdict(list)
for _run in load_runs(["baselines", "gymnasium", "efficientzero"]):
    GROUPS[f"{_run.game}-{'x'.join(map(str, _run.shape))}"].append(_run)


def test_eleven_traces_are_shipped_and_loaded():
    assert len(TRACES) == 12
    assert {run.protocol for run in load_runs()} == set(TRACES)


@pytest.mark.parametrize("protocol", sorted(TRACES))
def test_every_event_matches_on_both_emulators(cli, protocol):
    recorded = json.loads(TRACES[protocol].read_text())["runs"]
    assert cli(f"verify {protocol} --json").data == {
        "ok": True,
        "runs": [
            {
                "protocol": protocol,
                "game": r["game"],
                "events": len(r["events"]),
                "emulators": ["ALE", "core"],
                "mismatch": None,
            }
            for r in recorded
        ],
    }


@pytest.mark.parametrize("group", sorted(GROUPS))
def test_every_event_matches_through_workers(group):
    runs = GROUPS[group]
    configs = [{**run.config, "seed": None} for run in runs]
    waiting = [collections.deque(enumerate(run.events)) for run in runs]

    def check(row, observation, reward, ended):
        at, event = waiting[row].popleft()
        found = (observation.shape, observation.dtype, zlib.crc32(observation.tobytes()))
        expected = (runs[row].shape, runs[row].dtype, event.crc, event.reward, event.ended)
        assert (*found, reward, ended) == expected, f"{runs[row].protocol}, event {at}"

    with envloom.make_vec(configs, workers=min(len(runs), 2), autoreset_mode="Disabled") as envs:
        assert envs.worker_pids
        seeds = [run.seed for run in runs]
        while any(waiting):
            mask = np.array([bool(left) and left[0][1].action is None for left in waiting])
            if mask.any():
                observations, _ = envs.reset(seed=seeds, options={"reset_mask": mask})
                seeds = None
                for row in np.flatnonzero(mask):
                    check(row, observations[row], 0, False)
                continue
            observations, rewards, terminated, truncated, _ = envs.step(
                np.array([left[0][1].action for left in waiting])
            )
            for row in range(len(runs)):
                check(row, observations[row], rewards[row], terminated[row] or truncated[row])


def tampered(protocol, field):
    trace = json.loads(TRACES[protocol].read_text())
    run = trace["runs"][0]
    trace["runs"], run["events"] = [run], run["events"][:10]
    run["events"][7][field] = int(not run["events"][7][field])
    Path("tampered.json").write_text(json.dumps(trace))
    return "tampered.json"


@pytest.mark.parametrize(
    ("field", "aspect"), [(1, "observation checksum"), (2, "reward"), (3, "ended")]
)
def test_a_tampered_trace_fails_by_name(cli, field, aspect):
    result = cli("verify", tampered("baselines", field), code=1)
    assert f"baselines on breakout, event 7: {aspect}" in result.err
    assert "BLAS" not in result.err
    assert "DIFFERS" in result.out


def test_platform_notes_go_with_checksums_only(cli, monkeypatch):
    monkeypatch.setattr(system, "IS_X86", False)
    blas, arm = cli("verify --json", tampered("chainerrl", 1), code=1).data["runs"][0]["mismatch"][
        "notes"
    ]
    assert "BLAS" in blas
    assert "Arm" in arm
    assert "Arm" not in cli("verify", tampered("chainerrl", 2), code=1).err


def test_a_trace_without_runs_does_not_pass(cli):
    Path("empty.json").write_text('{"protocol": "sb3", "runs": []}')
    assert "empty.json is not a trace" in cli("verify empty.json", code=2).err
