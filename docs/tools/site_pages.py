"""MkDocs hooks that add the pages whose source lies outside docs/, and the API reference.

Links are written for the repository, so that the pages read as plain Markdown. Here they are
pointed at the site's copies.
"""

import dataclasses
import importlib
import inspect
import re
from pathlib import Path

from mkdocs.structure.files import File, InclusionLevel

import envloom
from envloom.stages import Filter, Stage

ROOT = Path(__file__).parents[2]
ROOT_PAGES = {"README.md": "index.md", "CONTRIBUTING.md": "contributing.md"}
MODULES = ("stages", "adapters", "models", "suites", "testing")
FIRST = ("make", "make_vec", "describe", "evaluate", "compare", "rollout", "wrap", "register")
# Their other members serve envloom's own layers.
MEMBERS = {
    "Pipeline": "plan reset step render close snapshot restore save load set_wrapper_attr",
    "LoomVectorEnv": "plan plans batched needs_reset at_start worker_pids reset step send recv "
    "groups call get_attr set_attr render snapshot restore save load",
    "Plan": "name hash inputs changes modified methods path save to_dict",
}


def on_files(files, config):
    def add(name, text, inclusion=InclusionLevel.INCLUDED):
        files.append(File.generated(config, name, content=text, inclusion=inclusion))

    for source, name in ROOT_PAGES.items():
        add(name, (ROOT / source).read_text("utf-8"))
    for module in MODULES:
        add(f"api-{module}.md", f"# envloom.{module}\n\n{reference(f'envloom.{module}')}")
    add("licence.md", f"# Licence\n\n{(ROOT / 'LICENSE').read_text()}", InclusionLevel.NOT_IN_NAV)
    for script in (ROOT / "examples").glob("*.py"):
        page = f"# examples/{script.name}\n\n```python\n{script.read_text('utf-8')}```\n"
        add(f"examples/{script.stem}.md", page, InclusionLevel.NOT_IN_NAV)
    return files


def on_page_markdown(markdown, page, config, files):
    if page.file.src_uri == "api.md":
        markdown += "\n" + reference("envloom")
    return re.sub(r"(?<=\]\()[^)#]+", lambda link: site_path(link[0]), markdown)


def site_path(target):
    path = target.removeprefix("../").removeprefix("docs/")
    if path.startswith("examples/"):
        return path.removesuffix(".py") + ".md"
    return {**ROOT_PAGES, "LICENSE": "licence.md"}.get(path, path)


def reference(module_name):
    module = importlib.import_module(module_name)
    names = set(module.__all__) | (
        {"LoomAECEnv", "LoomParallelEnv"} if module is envloom else set()
    )

    def place(name):
        value = getattr(module, name)
        is_error = inspect.isclass(value) and issubclass(value, Exception)
        rank = FIRST.index(name) if name in FIRST else len(FIRST)
        return rank, inspect.ismodule(value), is_error, not inspect.isfunction(value), name

    return "\n".join(entry(module, name) for name in sorted(names, key=place))


def entry(module, name):
    path, value = f"{module.__name__}.{name}", getattr(module, name)
    if inspect.ismodule(value):
        return f"## {path} {{#{path}}}\n\nSee [its page](api-{name}.md).\n"
    if name in MEMBERS:
        members = MEMBERS[name].split()
    elif inspect.isclass(value) and issubclass(value, Stage) and value not in (Stage, Filter):
        members = [field.name for field in dataclasses.fields(value)]
    else:
        return f"::: {path}\n    options: {{inherited_members: {name in ('Simulator', 'Stage')}}}\n"
    return f"::: {path}\n    options: {{members: {members}, inherited_members: {members}}}\n"
