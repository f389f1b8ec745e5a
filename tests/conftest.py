import dataclasses
import json
import os
import sys

import pytest
from hypothesis import HealthCheck, settings

from envloom.cli import main

from support.lacks import lack_behind

SKIPPED = "envloom/skipped"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--last-skipped", action="store_true", help="run what the last run skipped")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--last-skipped"):
        skipped = set(config.cache.get(SKIPPED, []))
        # A module that skips itself is listed by its path.
        items[:] = [item for item in items if {item.nodeid, item.location[0]} & skipped]


def pytest_terminal_summary(terminalreporter, config):
    if hasattr(config, "cache") and not hasattr(config, "workerinput"):
        config.cache.set(SKIPPED, [one.nodeid for one in terminalreporter.stats.get("skipped", [])])


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """As `missing`, for a test that learns what it lacks from an error, as the docs' do."""
    try:
        return (yield)
    except Exception as error:
        if not os.environ.get("CI") and (lack := lack_behind(str(error))):
            pytest.skip(lack)
        raise


@pytest.fixture(scope="session")
def missing():
    """Call this with how to get what a test lacks: it skips, or fails in CI."""

    def give_up(reason):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)

    return give_up


@dataclasses.dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def data(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs a command line in an empty folder. An exception that escapes it fails the test."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(line, *more, code=0):
        with pytest.raises(SystemExit) as exit_:
            main([*line.split(), *map(str, more)])
        result = Result(exit_.value.code, *capsys.readouterr())
        assert result.code == code, result.err
        return result

    return run
