"""Turns the commoner part of RE2's syntax into steps for `matcher.c`. RE2 has checked it before."""

import enum
import functools
import re
import string
from dataclasses import dataclass, field

Code = enum.IntEnum("Code", "BYTE ONE RUN EITHER JUMP SAVE START END MATCH", start=0)
Step = tuple[int, int, int]

_MOST_STEPS, _MOST_GROUPS = 1000, 128
_ALL = frozenset(range(256))
_CLASSES = {"d": string.digits, "s": "\t\n\f\r ", "w": f"{string.ascii_letters}{string.digits}_"}
_ESCAPES = {f"\\{letter}": frozenset(text.encode()) for letter, text in _CLASSES.items()}
_ESCAPES |= {escape.upper(): _ALL - members for escape, members in _ESCAPES.items()}
_ESCAPES |= {f"\\{c}": frozenset(c.encode()) for c in f"{string.punctuation} "}
_ESCAPES |= {"\\t": frozenset(b"\t"), "\\r": frozenset(b"\r"), "\\n": frozenset(b"\n")}
_ATOM = re.compile(
    r"(?P<opening>\((?:\?P?<(?P<name>\w+)>|\?:|(?!\?)))"
    r"|\[(?P<negated>\^?+)(?P<members>(?:\\.|[^\[\]\\])+)\]"
    r"|\\.|[^()\[{*+?|\\]"
)
#: Within brackets. Whatever might start a range of another kind is not taken.
_MEMBER = re.compile(
    r"([ -,.-\[^-~])-([ -,.-\[^-~])"  # a range of plain ASCII characters
    r"|\\.(?!-.)"  # an escape
    r"|^-|-$|[ -,.-~](?!-.)"  # one ASCII character
)
_REPEAT = re.compile(r"(?P<sign>[*+?]|\{(0|[1-9]\d*)(,([1-9]\d*)?)?\})(?P<lazy>\??)")
_BOUNDS = {"*": "0,", "+": "1,", "?": "0,1"}


class _Unknown(Exception):
    """The pattern has something that is left to RE2."""


@dataclass
class _Part:
    steps: list[Step]
    may_be_empty: bool
    #: Where it is a choice whose first option is one of a set: that, and the other options.
    options: tuple[Step, list[Step]] | None = None


@dataclass
class Program:
    steps: list[Step] = field(default_factory=list)
    #: A byte for each byte, which is 1 for a member.
    sets: list[bytes] = field(default_factory=list)


@functools.cache
def program_for(pattern: str, groups: tuple[str, ...]) -> Program | None:
    parser = _Parser(pattern, groups)
    try:
        steps = parser.choice().steps
    except (_Unknown, RecursionError):
        return None
    if parser.at < len(pattern) or len(groups) > _MOST_GROUPS:
        return None
    return Program([*steps, (Code.MATCH, 0, 0)], parser.sets)


class _Parser:
    def __init__(self, pattern: str, groups: tuple[str, ...]) -> None:
        self._pattern, self._groups = pattern, groups
        self.at = 0
        self.sets: list[bytes] = []

    def choice(self) -> _Part:
        first = self._sequence()
        if not self._skips("|"):
            return first
        rest = self.choice()
        options = (first.steps[0], rest.steps) if _is_one(first.steps) else None
        may_be_empty = first.may_be_empty or rest.may_be_empty
        return _Part(_either(first.steps, rest.steps), may_be_empty, options)

    def _sequence(self) -> _Part:
        whole = _Part([], True)
        while self._pattern[self.at : self.at + 1] not in ("", "|", ")"):
            part = self._repeated(self._atom())
            whole = _Part(whole.steps + part.steps, whole.may_be_empty and part.may_be_empty)
            if len(whole.steps) > _MOST_STEPS:
                raise _Unknown
        return whole

    def _atom(self) -> _Part:
        if not (atom := _ATOM.match(self._pattern, self.at)):
            raise _Unknown
        self.at, text = atom.end(), atom[0]
        if atom["opening"]:
            inner = self.choice()
            if not self._skips(")"):
                raise _Unknown
            if atom["name"] not in self._groups:
                return inner
            edge = 2 * self._groups.index(atom["name"])
            steps = [(Code.SAVE, edge, 0), *inner.steps, (Code.SAVE, edge + 1, 0)]
            return _Part(steps, inner.may_be_empty)
        if text in "^$":
            return _Part([(Code.START if text == "^" else Code.END, 0, 0)], True)
        if atom["members"]:
            members = _members(atom["members"])
            members = _ALL - members if atom["negated"] else members
        elif text == ".":
            members = _ALL - {ord("\n")}
        elif text.startswith("\\"):
            members = _members(text)
        else:
            return _Part([(Code.BYTE, byte, 0) for byte in text.encode()], False)
        if len(members) == 1:
            return _Part([(Code.BYTE, min(members), 0)], False)
        self.sets.append(bytes(byte in members for byte in range(256)))
        others = _ALL - members
        stops = min(others) | max(others) << 8 if 0 < len(others) <= 2 else -1
        return _Part([(Code.ONE, len(self.sets) - 1, stops)], False)

    def _repeated(self, part: _Part) -> _Part:
        if not (repeat := _REPEAT.match(self._pattern, self.at)):
            return part
        self.at, sign, lazy = repeat.end(), repeat["sign"], repeat["lazy"]
        least, comma, most = _BOUNDS.get(sign, sign.strip("{}")).partition(",")
        low, high = int(least), None if comma and not most else int(most or least)
        # Engines differ on repeating what is empty.
        if (part.may_be_empty and sign != "?") or (high or low) * len(part.steps) > _MOST_STEPS:
            raise _Unknown
        more: list[Step] = []
        if high is not None:
            for _ in range(high - low):
                more = _optional(part.steps + more, lazy)
        elif _is_one(part.steps) and not lazy:
            more = [_run_of(part.steps[0])]
        elif part.options and not lazy:  # (a|b)* tries what a*(ba*)* does, and in the same order
            run, others = _run_of(part.options[0]), part.options[1]
            more = [run, *_loop([*others, run], lazy)]
        else:
            more = _loop(part.steps, lazy)
        return _Part(part.steps * low + more, part.may_be_empty or not low)

    def _skips(self, text: str) -> bool:
        found = self._pattern.startswith(text, self.at)
        self.at += found
        return found


def _members(text: str) -> frozenset[int]:
    members: set[int] = set()
    found = list(_MEMBER.finditer(text))
    if "".join(member[0] for member in found) != text:
        raise _Unknown
    for member in found:
        if member[1]:
            members.update(range(ord(member[1]), ord(member[2]) + 1))
        elif not member[0].startswith("\\"):
            members.add(ord(member[0]))
        elif member[0] in _ESCAPES:
            members |= _ESCAPES[member[0]]
        else:
            raise _Unknown
    return frozenset(members)


def _is_one(steps: list[Step]) -> bool:
    return len(steps) == 1 and steps[0][0] == Code.ONE


def _run_of(one: Step) -> Step:
    return Code.RUN, one[1], one[2]


def _loop(steps: list[Step], lazy: str) -> list[Step]:
    return _optional([*steps, (Code.JUMP, -len(steps) - 1, 0)], lazy)


def _either(first: list[Step], second: list[Step]) -> list[Step]:
    return [(Code.EITHER, 1, len(first) + 2), *first, (Code.JUMP, len(second) + 1, 0), *second]


def _optional(steps: list[Step], lazy: str) -> list[Step]:
    past = len(steps) + 1
    return [(Code.EITHER, past, 1) if lazy else (Code.EITHER, 1, past), *steps]
