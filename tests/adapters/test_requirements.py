import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import gymnasium
import pytest

import envloom
from envloom.adapters import to_dm_env, to_minari, to_old_gym, to_sb3, to_tianshou, to_torchrl


def same_step():
    return envloom.make_vec("CartPole-v1", 2, workers=0, autoreset_mode="SameStep")


def test_the_package_loads_no_library():
    script = (
        "import sys, envloom; from envloom.adapters import *;"
        "to_old_gym(envloom.make('CartPole-v1')).reset();"
        "print(sorted({'stable_baselines3', 'torch', 'dm_env', 'gym'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


@pytest.mark.parametrize(
    ("adapt", "make", "module", "distribution"),
    [
        (to_sb3, same_step, "stable_baselines3", "stable-baselines3"),
        (to_dm_env, lambda: envloom.make("CartPole-v1"), "dm_env", "dm-env"),
    ],
)
def test_a_missing_library_names_an_extra_of_this_checkout(
    monkeypatch, adapt, make, module, distribution
):
    monkeypatch.setitem(sys.modules, module, None)
    with make() as env, pytest.raises(envloom.UnsupportedError) as caught:
        adapt(env)
    target = shlex.split(str(caught.value).split("pip install ")[1])[-1]
    path, extra = re.fullmatch(r"(.+)\[(.+)\]", target).groups()
    project = tomllib.loads((Path(path) / "pyproject.toml").read_text())["project"]
    assert project["optional-dependencies"][extra][0].startswith(distribution)


@pytest.mark.parametrize(
    ("adapt", "needed"), [(to_sb3, "SameStep"), (to_tianshou, "Disabled"), (to_torchrl, "Disabled")]
)
def test_a_wrong_mode_is_refused_with_the_right_one(adapt, needed):
    for mode in {"NextStep", "SameStep", "Disabled"} - {needed}:
        with (
            envloom.make_vec("CartPole-v1", 2, workers=0, autoreset_mode=mode) as envs,
            pytest.raises(envloom.ConfigError, match=f'{mode}.*autoreset_mode="{needed}"'),
        ):
            adapt(envs)


def test_sb3_needs_an_envloom_vector():
    for given in ("CartPole-v1", envloom.make("CartPole-v1"), gymnasium.make_vec("CartPole-v1", 2)):
        with pytest.raises(envloom.ConfigError, match="make_vec"):
            to_sb3(given)


@pytest.mark.parametrize("adapt", [to_dm_env, to_minari, to_old_gym])
def test_the_others_need_one_environment(adapt):
    with same_step() as envs:
        for given in ("CartPole-v1", envs)[: 1 if adapt is to_minari else 2]:
            with pytest.raises(envloom.ConfigError, match="one Gymnasium environment"):
                adapt(given)
