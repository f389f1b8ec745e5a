"""What a function does with each value that it names. It is read, and never run.

Compiled code is read, since a script's functions reach a worker without their source.
"""

import dis
import functools
import itertools
import re
from collections.abc import Iterator
from types import CodeType
from typing import Literal, NamedTuple

Path = tuple[str, ...]
"""A scope (`global`, `free`, `local`, `import` or `unknown`), a name, then attributes or these:"""
ITEM, RESULT = "[]", "()"  # or, for a key that is written out, such as `['speed']`
SAME_ITEMS = "="  # a new container of them, such as `list(x)` or `x.values()`
DERIVED = "~"  # what is computed from it, such as `x - y`, which has its order if it is a set
Value = frozenset[Path]
"""All that one expression may be."""
How = Literal["read", "look", "set", "update", "call", "return"]
"""To `look` is to read in a way that cannot show a set's order. To `update` is `+=` or the like."""

_NOTHING: Value = frozenset()
_ORDERLESS = re.compile(r"len|bool|sorted|min|max|any|all|is\w+|\w*update")
_MAKES_A_SET = re.compile("(frozen)?set|copy|union|intersection|(symmetric_)?difference")
_LISTS = re.compile("list|tuple|sorted|reversed|enumerate|zip|values|items|copy")
_PLAIN_CALLS = {"abs", "int", "len", "min", "max", "tuple", "add", "discard"}
_EARLIER_NAMES = {"LOAD_SMALL_INT": "LOAD_CONST", "POP_ITER": "POP_TOP"}
_VARIABLE = re.compile("(LOAD|STORE|DELETE)_(FAST|DEREF|GLOBAL)")
_LOOKS = re.compile(r"(CONTAINS|COMPARE|IS)_OP|TO_BOOL|UNARY_NOT|BUILD\w+MAP")
_GIVES_NOTHING = re.compile(r"POP|JUMP|END|STORE|RETURN|R\w*ISE|\w+_(APPEND|EXTEND|ADD|UPD|MERGE)")


class Use(NamedTuple):
    how: How
    path: Path
    arguments: tuple[Value, ...] = ()
    keywords: tuple[str, ...] = ()
    """The names of the last arguments."""
    is_lazy: bool = False
    """Whether only some runs of the function make this call, to put its result in an attribute."""


def nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def _without_shortcuts(code: CodeType) -> Iterator[dis.Instruction]:
    """Python 3.14 puts a loop of its own before `any`, `all` or `tuple` of a generator."""
    steps, resume_at = list(dis.get_instructions(code)), 0
    for at, step in enumerate(steps):
        if [one.opname for one in steps[at : at + 3]] == ["COPY", "LOAD_COMMON_CONSTANT", "IS_OP"]:
            jump = next(one for one in steps[at:] if one.opcode in dis.hasjrel)
            resume_at = max(resume_at, jump.argval)
        if step.offset >= resume_at and step.opname != "NOT_TAKEN":
            yield step


def instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Under the same names in every Python, as far as they do the same."""
    for step in _without_shortcuts(code):
        name = (
            "BINARY_SUBSCR" if (step.opname, step.argrepr) == ("BINARY_OP", "[]") else step.opname
        )
        step = step._replace(opname=_EARLIER_NAMES.get(name, name.replace("_BORROW", "")))
        if len(pair := re.findall("[A-Z]+_FAST", step.opname)) == 2:  # from Python 3.13 on
            for name, variable in zip(pair, step.argval, strict=True):
                yield step._replace(opname=name, opcode=dis.opmap[name], argval=variable)
        elif step.opname != "EXTENDED_ARG" or step.is_jump_target:
            yield step


@functools.lru_cache(maxsize=20_000)
def uses_in(code: CodeType) -> tuple[Use, ...]:
    """Those of its inner functions too. A local variable stands for what it was assigned."""
    variables: dict[str, Value] = {name: frozenset({("local", name)}) for name in code.co_varnames}
    variables |= {name: frozenset({("free", name)}) for name in code.co_freevars}
    return tuple(dict.fromkeys(_Reader(code, variables, set(code.co_freevars)).read()))


def may_avoid(code: CodeType, names: set[str]) -> bool:
    """Whether the function can return without using one of these attributes. Loops run once."""
    steps = list(instructions(code))
    reached = {0}
    for step, after in zip(steps, [*steps[1:], steps[0]], strict=True):
        if step.offset not in reached or (step.opcode in dis.hasname and step.argval in names):
            continue
        if step.opname.startswith("RETURN_"):
            return True
        if not re.match(r"JUMP_(FOR|BACK)WARD|R\w*ISE", step.opname):
            reached.add(after.offset)
        if step.opcode in dis.hasjrel:
            skipped = [one for one in steps if step.offset < one.offset < step.argval]
            is_loop = any("BACK" in one.opname for one in skipped)
            if not (
                is_loop
                and any(one.opcode in dis.hasname and one.argval in names for one in skipped)
            ):
                reached.add(step.argval)
    return False


def _then(value: Value, step: str) -> Value:
    paths = value or {("unknown", "")}
    return frozenset(path if path[-1] == step == DERIVED else (*path, step)[:16] for path in paths)


def _computed(*values: Value) -> Value:
    """Into a tuple or a call, only a call's result is followed: it may be the time."""
    paths = (path for value in values for path in value)
    return _then(frozenset(p for p in paths if p[0] != "local" and RESULT in p), DERIVED)


class _Reader:
    """Goes through the instructions once, with paths on the stack in place of values."""

    def __init__(self, code: CodeType, variables: dict[str, Value], free: set[str]) -> None:
        self.code, self.variables, self.free = code, variables, free
        self.steps = [step for step in instructions(code) if step.opname != "PRECALL"]
        self.stack: list[Value] = []
        self.jumps: dict[int, list[Value]] = {}
        """The stack at each place ahead to which the code may skip."""
        self.inner: list[tuple[CodeType, Value]] = []
        """Each inner function, with what it loops over if it is a comprehension."""
        self.uses: list[Use] = []

    def read(self) -> list[Use]:
        for at, step in enumerate(self.steps):
            if (other := self.jumps.pop(step.offset, None)) is not None:
                joins = len(other) == len(self.stack)
                self.stack = list(map(frozenset.union, other, self.stack)) if joins else other
            if step.opcode in dis.hasjrel and step.argval > step.offset:
                depth = len(self.stack) + dis.stack_effect(step.opcode, step.arg, jump=True)
                self.jumps[step.argval] = [*self.stack, _NOTHING][: max(depth, 0)]
            if not re.match("EXTENDED_ARG|RESUME|NOP|KW_NAMES|MAKE_CELL|COPY_FREE", step.opname):
                self.stack += self._follow(step, at)
        for code, iterated in self.inner:
            seen = {name: self.variables.get(name, _NOTHING) for name in code.co_freevars}
            self.uses += _Reader(code, {**seen, ".0": iterated}, self.free & seen.keys()).read()
        return self.uses

    def _pop(self, count: int, how: How | None = None) -> list[Value]:
        values = [self.stack.pop() if self.stack else _NOTHING for _ in range(count)][::-1]
        self._note(how, *values)
        return values

    def _note(self, how: How | None, *values: Value) -> None:
        self.uses += [Use(how, path) for value in values for path in sorted(value)] if how else []

    def _follow(self, step: dis.Instruction, at: int) -> list[Value]:
        """Takes what the instruction takes from the stack, and gives what it puts there."""
        name, argument = step.opname, step.argval
        effect = dis.stack_effect(step.opcode, step.arg, jump=False)
        padding = [_NOTHING] * effect
        match name:
            case "LOAD_GLOBAL":
                return [*padding[1:], frozenset({("global", argument)})]
            case _ if _VARIABLE.match(name) and name.startswith("LOAD"):
                return [self.variables.get(argument, _NOTHING)]
            case _ if _VARIABLE.match(name):
                value = _NOTHING.union(*self._pop(-effect, "look"))
                if name.endswith("GLOBAL") or argument in self.free:
                    self.uses.append(Use("set", ("global" if "GL" in name else "free", argument)))
                    return []
                value |= self.variables.get(argument, _NOTHING) if self.jumps else _NOTHING
                self.variables[argument] = frozenset(sorted(sorted(value), key=len)[:32])
            case "LOAD_ATTR" | "LOAD_METHOD" | "IMPORT_FROM":
                (owner,) = self._pop(1)
                return [*[owner] * (name == "IMPORT_FROM"), _then(owner, argument), *padding][
                    : effect + 1
                ]
            case "IMPORT_NAME":
                self._pop(2)
                module = argument if self.steps[at - 1].argval else argument.partition(".")[0]
                return [frozenset({("import", module)})]
            case "STORE_ATTR" | "DELETE_ATTR" | "STORE_SUBSCR" | "DELETE_SUBSCR" | "STORE_SLICE":
                values = self._pop(-effect)
                owner = values.pop(name.startswith("STORE"))
                self._note("set", _then(owner, argument or ITEM))
                self._note("look", *values)
            case "BINARY_SUBSCR" | "BINARY_SLICE":
                self._pop(-effect, "look")
                return [_then(self._pop(1)[0], self._subscript(at))]
            case "BINARY_OP":
                is_in_place = step.argrepr.endswith("=")
                (right,) = self._pop(1, "look")
                (left,) = self._pop(1, "update" if is_in_place else "look")
                return [_computed(right) if is_in_place else _then(left | right, DERIVED)]
            case "GET_ITER" if self.inner and self.steps[at + 1].opname == "CALL":
                code = self.inner.pop()[0]
                (whole,) = self._pop(
                    1, "look" if code.co_name in ("<genexpr>", "<setcomp>") else "read"
                )
                self.inner.append((code, _then(whole, ITEM)))
                return [_then(whole, DERIVED)]
            case "GET_ITER":
                return [_then(self._pop(1, "look" if self._only_marks(at) else "read")[0], ITEM)]
            case "UNPACK_SEQUENCE":  # a pair from `zip` or `items` stands for its parts
                paths = self._pop(1, "read")[0]
                return [
                    frozenset(p if p[-2] == SAME_ITEMS else (*p, ITEM) for p in paths)
                ] * argument
            case "COPY" | "FOR_ITER" | "SWAP":
                first, *rest = self._pop(1 if name == "FOR_ITER" else argument)
                return [rest[-1], *rest[:-1], first] if name == "SWAP" else [first, *rest, first]
            case "CALL" if self.steps[at - 1].opname == "GET_ITER":  # of a comprehension
                return self._pop(2)[1:]
            case "CALL" | "CALL_KW":
                return [self._call(step, at)]
            case "LOAD_SPECIAL":  # `__enter__` or `__exit__`
                self._pop(1)
                return [_NOTHING] * 2
            case "RETURN_VALUE":  # whose effect Python 3.14 gives as 0
                self._pop(1, "return")
            case _ if _GIVES_NOTHING.match(name):
                self._pop(-effect, None if "TOP" in name else "look")
                return padding
            case _:
                self.inner += [(argument, _NOTHING)] if isinstance(argument, CodeType) else []
                taken = self._pop(1 - effect, "look" if _LOOKS.match(name) else "read")
                if name == "CALL_FUNCTION_EX":  # `f(*arguments)`
                    self.uses += (Use("call", p, (_NOTHING,)) for p in sorted(taken[0] | taken[1]))
                return [*padding[1:], _NOTHING if name.endswith("MAP") else _computed(*taken)]
        return []

    def _subscript(self, at: int) -> str:
        before = next(step for step in self.steps[at - 1 :: -1] if step.opname != "COPY")
        if "SLICE" in self.steps[at].opname + before.opname or isinstance(before.argval, slice):
            return SAME_ITEMS
        is_named = before.opname == "LOAD_CONST" and isinstance(before.argval, str)
        return f"[{before.argval!r}]" if is_named else ITEM

    def _call(self, step: dis.Instruction, at: int) -> Value:
        self._pop(step.opname == "CALL_KW")
        before, after = self.steps[at - 1], self.steps[at + 1 : at + 3]
        has_keywords = step.opname == "CALL_KW" or before.opname == "KW_NAMES"
        keywords = self.code.co_consts[before.arg or 0] if has_keywords else ()
        arguments, called = tuple(self._pop(step.argval)), _NOTHING.union(*self._pop(2))
        is_lazy = bool(self.jumps) and any(one.opname == "STORE_ATTR" for one in after)
        self.uses += (Use("call", path, arguments, keywords, is_lazy) for path in sorted(called))
        name, given = min(called, default=("",))[-1], _NOTHING.union(*arguments)
        owner = frozenset(path[:-1] for path in called if path[2:])
        if name == "type":
            return _then(given, "__class__")
        is_orderless = (
            _MAKES_A_SET.fullmatch(name)
            or _ORDERLESS.fullmatch(name)
            or (name == "sum" and self._counts())
        )
        self._note("look" if is_orderless and "key" not in keywords else "read", *arguments)
        result = _then(called, RESULT) | (_NOTHING if name == "dict" else _computed(given))
        result |= _then(owner or given, SAME_ITEMS) if _LISTS.fullmatch(name) else _NOTHING
        result |= _then(owner | given, DERIVED) if _MAKES_A_SET.fullmatch(name) else _NOTHING
        return result | _then(owner, ITEM) if name in ("get", "setdefault") else result

    def _counts(self) -> bool:
        """Whether the last generator gives ones or booleans. A sum of floats has an order."""
        steps = [step for code, _ in self.inner[-1:] for step in instructions(code)]
        given = [one for one, after in itertools.pairwise(steps) if after.opname == "YIELD_VALUE"]
        return any(
            _LOOKS.match(one.opname) or (one.opname, repr(one.argval)) == ("LOAD_CONST", "1")
            for one in given
        )

    def _only_marks(self, at: int) -> bool:
        """Whether a loop only marks cells or fills a set, so that its order cannot show."""
        loop = next((step for step in self.steps[at : at + 7] if step.opname == "FOR_ITER"), None)
        if loop is None:
            return False
        body = [step for step in self.steps if loop.offset < step.offset < loop.argval]
        for steps in (body, [step for step in self.steps if step.offset >= loop.argval]):
            first = {one.argval: one.opname for one in steps[::-1] if _VARIABLE.match(one.opname)}
            stored = (one.argval for one in body if one.opname.startswith("STORE"))
            if any(
                first.get(name) in ("LOAD_FAST", "LOAD_FAST_CHECK", "LOAD_DEREF") for name in stored
            ):
                return False  # a variable carries a value to the next turn, or out of the loop
        names = " ".join(step.opname for step in body).replace("CALL POP_TOP", "CALL")
        is_plain = names.count("CALL") <= sum(str(step.argval) in _PLAIN_CALLS for step in body)
        return is_plain and not re.search("RETURN|YIELD|APPEND|MAP_ADD|STORE_ATTR|POP_TOP", names)
