"""Saves and restores any environment by one rule, which docs/snapshots.md states.

`capture` writes its objects into a table, `review` refuses it if steps keep state elsewhere, and
`rebuild` makes the objects again.
"""

from envloom.snapshots.env_state import EnvState

__all__ = ["EnvState"]
