"""Whether a plan runs code of the user's, which may hang, crash or reach into a simulator."""

from typing import Any

from envloom.config.plan import Plan


def runs_users_code(plan: Plan) -> bool:
    parts = [plan.suite, *plan.stages]
    if plan.factory or plan.wrappers or any(not _is_ours(type(part)) for part in parts):
        return True
    return any(_holds_code(part.values()) for part in (plan.settings, *plan.stages))


def _holds_code(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(_holds_code, value.values() if isinstance(value, dict) else value))
    return callable(value) and not _is_ours(value)


def _is_ours(code: Any) -> bool:
    return str(getattr(code, "__module__", "")).startswith("envloom.")
