"""Builds the site, and runs the examples of its pages and docstrings."""

import html.parser
import importlib
import inspect
import json
import re
import subprocess
import sys
import textwrap
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

import envloom
from docs.tools import examples, site_pages
from envloom.tools.doctor import checkup

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
MODULES = ["envloom", *(f"envloom.{name}" for name in site_pages.MODULES)]
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in map(importlib.import_module, MODULES)
    for name in module.__all__
}
MAIN_FUNCTIONS = [*site_pages.FIRST, "Normalize", "Replay", "Diagnostics", "Preemption"]


def example_of(value):
    found = re.search(r"^Example:\n((?:(?:    .*)?(?:\n|\Z))+)", inspect.getdoc(value) or "", re.M)
    return textwrap.dedent(found[1]) if found else ""


def require_suites(code, missing):
    for finding in checkup():
        if finding["problem"] and re.search(f"""["']{finding["name"]}/""", code):
            missing(finding["problem"])


@pytest.mark.parametrize("page", [*filter(examples.program, PAGES)], ids=lambda page: page.name)
def test_a_pages_examples_run(page, tmp_path, missing):
    require_suites(examples.program(page), missing)
    done = examples.run(examples.program(page), tmp_path)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("of_adapters", [False, True], ids=["core", "adapters"])
def test_the_docstrings_examples_run(of_adapters, tmp_path, missing):
    sources = {
        name: code
        for name, value in PUBLIC.items()
        if (code := example_of(value)) and name.startswith("envloom.adapters.") == of_adapters
    }
    require_suites("".join(sources.values()), missing)
    program = f"""
import envloom, gymnasium, numpy
for name, code in {sources!r}.items():
    exec(compile(code, name, "exec"), dict(envloom=envloom, gymnasium=gymnasium, np=numpy))
"""
    done = examples.run(program, tmp_path)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", MAIN_FUNCTIONS)
def test_help_gives_each_argument_and_an_example(name):
    function = getattr(envloom, name)
    described = re.findall(r"^    \**(\w+):", inspect.getdoc(function), re.M)
    assert set(inspect.signature(function).parameters) - set(described) == set()
    assert f"envloom.{name}(" in example_of(function)


def test_the_page_of_commands_lists_them_all(cli):
    commands = re.findall(r"^  (\w+)  ", cli("--help").out.partition("Commands:")[2], re.M)
    listed = re.findall(r"^\| \[?`(\w+)`", (ROOT / "docs/commands.md").read_text(), re.M)
    assert "run" in commands
    assert set(commands) - set(listed) == set()


def test_links_lead_somewhere_in_the_repository_too():
    links = [
        page.parent / target
        for page in PAGES
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    ]
    assert links
    assert [link for link in links if not link.exists()] == []


class Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.anchors, self.links, self.loaded = set(), [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.anchors.add(attributes.get("id"))
        if address := attributes.get("href") or attributes.get("src"):
            (self.links if tag == "a" else self.loaded).append(urlsplit(address))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", folder]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture(scope="module")
def built(site):
    return {path: Page(path) for path in site.rglob("*.html") if path.name != "404.html"}


def test_the_site_has_no_broken_link(built):
    broken = []
    for path, page in built.items():
        for link in (link for link in page.links + page.loaded if not link.netloc):
            target = (path.parent / unquote(link.path)).resolve() if link.path else path
            if not target.exists() or (
                link.fragment and link.fragment not in built[target].anchors
            ):
                broken.append((path.name, link.geturl()))
    assert broken == []


def test_the_site_loads_nothing_from_the_network(built):
    loaded = [address for page in built.values() for address in page.loaded]
    assert loaded
    assert [address.geturl() for address in loaded if address.netloc] == []


def test_every_public_name_has_an_anchor(built):
    anchors = {anchor for page in built.values() for anchor in page.anchors}
    assert {*PUBLIC, "envloom.LoomParallelEnv"} - anchors == set()


def test_search_finds_pages_and_names(site):
    index = json.loads((site / "search/search_index.json").read_text())
    places = {entry["location"] for entry in index["docs"]}
    assert {"tutorial.html#resume", "api.html#envloom.make_vec"} <= places
