"""Makes the edits of docs/migration.md to a script, as a reader would."""

import ast
import re
import textwrap
from pathlib import Path

GUIDE = Path(__file__).parents[2] / "docs" / "migration.md"


def edits_under(*headings):
    """For each edit, the lines that it takes out and the text that it puts in."""
    edits = []
    for heading in headings:
        block = re.search(f"# {heading}\n.*?```diff\n(.*?)\n```", GUIDE.read_text("utf-8"), re.S)
        for hunk in block[1].split("\n\n"):
            old, new = ([x[1:] for x in hunk.splitlines() if x[0] == sign] for sign in "-+")
            edits.append((old, "\n".join(new)))
    return edits


def ported(source, edits):
    for (first, *others), new in edits:
        source = _replaced(source, first, new)
        for old in others:
            source = _replaced(source, old, "")
    return "import envloom\n" + source


def _replaced(source, old, new):
    beginning, dots, _ = old.partition("...")
    lines = source.splitlines()
    statements = [
        node
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.stmt)
        and (line := lines[node.lineno - 1].strip()).startswith(beginning.rstrip())
        and (dots or line == old)
    ]
    if not statements:
        assert source.count(old) == 1, f"The script has {old!r} {source.count(old)} times."
        return source.replace(old, new)
    [node] = statements
    lines[node.lineno - 1 : node.end_lineno] = [textwrap.indent(new, " " * node.col_offset)]
    return "\n".join(lines)
