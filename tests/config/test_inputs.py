"""What a hash leaves out, and run folders and snapshots check all the same."""

import argparse
import collections
import dataclasses
import functools
import importlib.util
import types

import gymnasium
import numpy as np
import pytest
from omegaconf import OmegaConf

import envloom
from envloom import ConfigError, SnapshotError

pytestmark = pytest.mark.quick


def pendulum(g, **_):
    return gymnasium.make("Pendulum-v1", g=g)


def closure(g):
    return lambda: pendulum(g)


def default(g):
    def thunk(g=g):
        return pendulum(g)

    return thunk


def attribute(g):
    args = argparse.Namespace(g=g, started=object())
    return lambda: pendulum(args.g)


def entry(g):
    config = OmegaConf.create({"env": {"g": g}})
    return lambda: pendulum(**config.env)


def nested(g):
    inner = closure(g)
    return lambda: gymnasium.Wrapper(inner())


class Maker:
    def __init__(self, g):
        self.g = g

    def __call__(self):
        return pendulum(self.g)


def literal(g):
    return {10: lambda: pendulum(10), 1: lambda: pendulum(1)}[g]


FACTORIES = [closure, default, attribute, entry, nested, Maker, literal]
FACTORIES += [lambda g: Maker(g).__call__, lambda g: functools.partial(pendulum, g)]


@pytest.mark.parametrize("factory", FACTORIES)
def test_a_snapshot_tells_two_factories_apart(factory):
    strong, again, weak = (envloom.make(factory(g)) for g in (10, 10, 1))
    strong.reset(seed=0)
    again.restore(strong.snapshot())
    with pytest.raises(SnapshotError, match=r"the factory's .* was .*, and is now"):
        weak.restore(strong.snapshot())
    assert weak.unwrapped.g == 1
    assert strong.plan == again.plan != weak.plan


def test_closures_keep_their_hash_and_share_no_run_folder(tmp_path):
    assert envloom.describe(closure(10)).hash == envloom.describe(closure(1)).hash
    for _ in range(2):
        envloom.make(closure(10), record=tmp_path).close()
    with pytest.raises(ConfigError, match="the factory's g was 10, and is now 1"):
        envloom.make(closure(1), record=tmp_path)


def test_a_wrappers_closure_counts():
    def scaled(by):
        return lambda env: gymnasium.wrappers.TransformReward(env, lambda reward: by * reward)

    assert len({envloom.describe("CartPole-v1", wrappers=[scaled(by)]) for by in (1, 2, 2)}) == 2


def test_what_belongs_to_the_run_does_not_count():
    def make_env(args, idx, run_name, log):
        calls = 0

        def thunk():
            nonlocal calls
            calls += 1
            log.append((idx, run_name, args.seed))
            return gymnasium.make(args.env_id)

        return thunk

    first = make_env(argparse.Namespace(env_id="CartPole-v1", seed=1, resume=False), 0, "a", [])
    later = make_env(argparse.Namespace(env_id="CartPole-v1", seed=2, resume=True), 1, "b", [0])
    later()
    assert envloom.describe(first) == envloom.describe(later)


def test_captured_text_is_not_stored():
    token = "hunter2"
    plan = envloom.describe(lambda: pendulum(1, token=token))
    assert "the factory's token" in plan.inputs
    assert token not in plan.to_json() + str(plan) + repr(plan.identity())


@dataclasses.dataclass
class Settings:
    g: float


CONTAINERS = [
    Settings,
    lambda g: {g},
    lambda g: collections.deque([g]),
    lambda g: types.MappingProxyType({"g": g}),
    lambda g: types.SimpleNamespace(g=g),
    lambda g: OmegaConf.create({"g": [g]}),
    lambda g: OmegaConf.create([g]),
    range,
    bytes,
]


@pytest.mark.parametrize("container", [*CONTAINERS, lambda g: {(0, 1): g, "a": 0}])
def test_containers_are_hashed_by_content(container):
    plans = [envloom.describe(functools.partial(pendulum, container(g))) for g in (1, 1, 2)]
    assert plans[0].hash == plans[1].hash != plans[2].hash


def test_a_stored_plan_keeps_a_hash_that_knew_only_the_containers_type():
    factory = functools.partial(dict, levels={1})
    stored = envloom.describe(factory).to_dict()
    stored["about"]["hash"] = "f31f5378b9e6"
    assert envloom.describe(stored, name=factory).hash == "f31f5378b9e6"


@pytest.mark.parametrize(
    ("name", "option", "file"),
    [
        ("doom/custom", "wad", "a.wad"),
        ("doom/basic", "iwad", "a.wad"),
        ("n64/{}", None, "a.z64"),
        ("flash/{}", None, "a.swf"),
        ("Hopper-v5", "xml_file", "a.xml"),
    ],
)
def test_a_changed_file_is_noticed(tmp_path, name, option, file):
    path = tmp_path / file
    path.write_text("abc")
    config = {"name": name.format(path), **({option: str(path)} if option else {})}
    before = envloom.describe(config)
    assert before.to_dict()["files"][str(path)].startswith("ba7816bf8f01cfea")
    assert f"{file} has SHA-256 ba7816bf8f01" in before.methods
    path.write_text("abd")
    with pytest.raises(ConfigError, match=f"{file} has changed since"):
        envloom.describe(before.to_dict())
    after = envloom.describe(before.to_dict(), files=None)
    assert after.hash == before.hash
    assert before != after == envloom.describe(config)


def test_the_wad_that_a_cfg_names_is_recorded(tmp_path):
    (tmp_path / "a.cfg").write_text("doom_scenario_path = b.wad")
    (tmp_path / "b.wad").write_text("abc")
    plan = envloom.describe("doom/custom", cfg=tmp_path / "a.cfg")
    assert set(plan.files) == {str(tmp_path / "a.cfg"), str(tmp_path / "b.wad")}


def table_of(kind, last):
    numbers = np.array([[1.0, 2.0], [3.0, last]])
    makers = {
        "pandas": lambda pd: pd.DataFrame(numbers).assign(name=["a", "b"]),
        "pandas ": lambda pd: {"prices": pd.Series([1, 2], index=[0, last])},
        "torch": lambda torch: torch.tensor(numbers, requires_grad=True),
        "scipy.sparse": lambda sparse: sparse.csr_array(numbers),
        "PIL.Image": lambda image: image.fromarray(numbers.astype(np.uint8)),
        "networkx": lambda nx: nx.from_numpy_array(numbers),
        "numpy": lambda _: numbers.astype(object),
    }
    return makers[kind](importlib.import_module(kind.strip()))


@pytest.mark.parametrize(
    "kind", ["pandas", "pandas ", "torch", "scipy.sparse", "PIL.Image", "networkx", "numpy"]
)
def test_factories_over_different_data_are_told_apart(kind, tmp_path, missing):
    if not importlib.util.find_spec(package := kind.strip().partition(".")[0]):
        missing(f"pip install {package}")

    def factory(last):
        data = table_of(kind, last)
        return lambda: pendulum(10, data=data)

    with envloom.make(factory(4), record=tmp_path) as env:
        env.reset(seed=0)
        snapshot = env.snapshot()
    envloom.make(factory(4)).restore(snapshot)
    with pytest.raises(SnapshotError, match="the factory's data"):
        envloom.make(factory(5)).restore(snapshot)
    with pytest.raises(ConfigError, match="the factory's data"):
        envloom.make(factory(5), record=tmp_path)


def test_inputs_are_as_version_0_2_stored_them():
    stored = {
        0: {"the factory's g": "10", "the factory's code": "#4f53cda18c2b"},
        1: {"the factory's g": "10"},
        2: {"the factory's args.g": "10", "the factory's code": "#4f53cda18c2b"},
        3: {"the factory's config.env": "#cd6597ac7392", "the factory's code": "#4f53cda18c2b"},
        4: {
            "the factory's inner": "#36fb431ffbbe",
            "the factory's inner.g": "10",
            "the factory's inner.code": "#4f53cda18c2b",
            "the factory's code": "#4f53cda18c2b",
        },
        5: {"the factory's self.g": "10"},
        6: {"the factory's code": "#41164c427f4c"},
        7: {"the factory's self.g": "10"},
        8: {"the factory's argument 1": "10"},
    }
    for at, inputs in stored.items():
        assert envloom.describe(FACTORIES[at](10)).inputs == inputs
