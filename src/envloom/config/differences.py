"""What differs between pipelines, in words."""

import difflib
import json
import re
from collections.abc import Sequence

from envloom.config.plan import Plan
from envloom.core.stage import Stage
from envloom.support.limits import NO_LIMIT
from envloom.support.parameters import Parameters

_NOISE = re.compile(r" at 0x[0-9a-f]+|\n *(?= )")
"""An object's address, and an array's line breaks."""


def differences(
    settings: tuple[Parameters, Parameters], stages: tuple[Sequence[Stage], Sequence[Stage]]
) -> list[str]:
    """The changes that turn the first of each pair into the second."""
    changes = _changed_values("simulator", *settings)
    old, new = stages
    matcher = difflib.SequenceMatcher(None, list(map(type, old)), list(map(type, new)))
    removed: list[Stage] = []
    added: list[int] = []
    for tag, start, stop, new_start, new_stop in matcher.get_opcodes():
        if tag == "equal":
            for before, after in zip(old[start:stop], new[new_start:new_stop], strict=True):
                changes += _changed_values(type(before).__name__, before, after)
        else:
            removed += old[start:stop]
            added += range(new_start, new_stop)
    for position in added:
        stage = new[position]
        place = f"after {type(new[position - 1]).__name__}" if position else "first"
        moved = next((other for other in removed if type(other) is type(stage)), None)
        if moved is None:
            changes.append(f"added {stage!r} {place}")
        else:
            removed.remove(moved)
            changes.append(f"moved {type(stage).__name__} {place}")
            changes += _changed_values(type(stage).__name__, moved, stage)
    return changes + [f"removed {stage!r}" for stage in removed]


def differing_values(plans: Sequence[Plan]) -> dict[str, list[str]]:
    """Each value that shapes results and is not the same in all plans, with every plan's own."""
    tables = [plan.values_by_name() for plan in plans]
    has_one_hash = len({plan.hash for plan in plans}) == 1
    found = {}
    for name in dict.fromkeys(name for table in tables for name in table):
        # A plan from an earlier release lacks the inputs, and the settings added since.
        may_be_unknown = name.startswith(("simulator ", "input "))
        values = [table.get(name, "unknown" if may_be_unknown else "absent") for table in tables]
        if len(set(values) - {"unknown"}) > 1 and (name.startswith("input ") or not has_one_hash):
            found[name] = values
    if not found and not has_one_hash:
        orders = [
            ", ".join(str(stage.get("stage")) for stage in plan.stage_values) for plan in plans
        ]
        if len(set(orders)) > 1:
            return {"stage order": orders}
        if len({plan.name for plan in plans}) == 1:
            return {"hash": [plan.hash for plan in plans]}
    return found


def labels_of(plans: Sequence[Plan]) -> list[str]:
    """Each plan's name. Where several share one, as in a sweep, the values that differ follow."""
    labels = [plan.name for plan in plans]
    for name in dict.fromkeys(labels):
        places = [at for at, plan in enumerate(plans) if plan.name == name]
        differing = differing_values([plans[at] for at in places]) if len(places) > 1 else {}
        for number, at in enumerate(places if differing else ()):
            told = (_told(key, values, number) for key, values in differing.items())
            labels[at] += f" ({', '.join(told)})"
    return [
        f"{label} #{labels[: at + 1].count(label)}" if labels.count(label) > 1 else label
        for at, label in enumerate(labels)
    ]


def _told(key: str, values: list[str], at: int) -> str:
    """Of a stage, only the fields that differ."""
    kind, _, name = key.partition(" ")
    name = name if kind in ("simulator", "keyword", "stage") and name != "order" else key
    if values[at] == "absent":
        return f"no {name}" if kind in ("stage", "randomize") else f"default {name}"
    if kind != "stage" or key == "stage order":
        return f"{name}={values[at]}"
    stages = [json.loads(value) for value in values if value.startswith("{")]
    own = json.loads(values[at]) if values[at].startswith("{") else {}
    fields = [one for one in own if any(other.get(one) != own[one] for other in stages)]
    return " ".join([name, *(f"{one}={json.dumps(own[one])}" for one in fields or list(own)[:1])])


def _changed_values(owner: str, before: Parameters, after: Parameters) -> list[str]:
    old, new = _flat(before), _flat(after)
    return [
        f"{owner} {key} from {old[key]} to {new.get(key, 'its default')}"
        if key in old
        else f"{owner} {key}={new[key]}"
        for key in {**old, **new}
        if old.get(key) != new.get(key) and key not in after.incidental
    ]


def _flat(parameters: Parameters) -> dict[str, str]:
    """Each value as text. A constructor's keywords count one by one."""
    values = parameters.values()
    if isinstance(values.get("keywords"), dict):
        values |= {f"keyword {key}": value for key, value in values.pop("keywords").items()}
    texts = {key: _NOISE.sub("", repr(value)) for key, value in values.items()}
    return {key: "unlimited" if text == str(NO_LIMIT) else text for key, text in texts.items()}
