"""Which of a log's scalars is the score."""

import re
from collections.abc import Iterable

from envloom.comparison.runs import Request, listed
from envloom.errors import ConfigError
from envloom.support.values import fold

_SCORE = re.compile(r"(?<![a-z])(score|return|reward|rew)s?(?![a-z])", re.IGNORECASE)
_OF_SOMETHING_ELSE = re.compile(r"(?<![a-z])(loss|std|var|min|max|clipped)(?![a-z])", re.IGNORECASE)


def score_tag(source: str, tags: Iterable[str], request: Request) -> str:
    """The one that the caller names, or else the only one that is named as a score is."""
    tags = list(dict.fromkeys(tags))
    if named := request.columns.get("score"):
        request.took("score")
        found = [tag for name in named for tag in tags if fold(tag) == fold(name)][:1]
    elif request.metric == "score":
        found = [tag for tag in tags if _SCORE.search(tag) and not _OF_SOMETHING_ELSE.search(tag)]
    else:
        wanted = fold(request.metric)
        found = [tag for tag in tags if wanted in (fold(tag), fold(tag.rpartition("/")[2]))]
    if len(found) == 1:
        return found[0]
    problem = "several tags that may be the" if found else "no tag for the"
    example = (found or tags or ["eval/return"])[0]
    raise ConfigError(
        f"{source} has {problem} {' or '.join(named or [request.metric])}. It holds "
        f"{listed(found or tags, 30) or 'no scalar'}. Name one, as in "
        f"columns={{'score': {example!r}}} (on the command line, --column score=TAG)."
    )
