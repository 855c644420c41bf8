"""Finds and changes things in a document's *text*, which has what the data lacks: comments, blank
lines, quotes and positions.

A patch replaces only the lines of what changed, so that an edit in the designer is a small diff in
git. An entry's comments are those above it and on its lines, and they move and go with it.
"""

import contextlib
import difflib
import json
import re
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, ScalarNode, SequenceNode

from engine.errors import DocumentPath, WorkflowError
from engine.workflow.text import dump, parse

_PLAIN = re.compile(r"[\w$(][\w$ .*+/()<>=%'-]*(?<! )")


def position(text: str, path: DocumentPath) -> tuple[int, int]:
    """The line and column, from 1, of as much of the path as the text has."""
    try:
        node = _composed(text)
    except YAMLError:
        return 1, 1
    mark = node.start_mark
    for key in path:
        if isinstance(node, SequenceNode) and isinstance(key, int) and key < len(node.value):
            node = node.value[key]
            mark = node.start_mark
        elif isinstance(node, MappingNode):
            pairs = node.value
            if len(pairs) == 1 and pairs[0][0].value != key:  # a path leaves out a step's kind
                mark, node = pairs[0][0].start_mark, pairs[0][1]
                if isinstance(node, ScalarNode):
                    mark = node.start_mark
                pairs = node.value if isinstance(node, MappingNode) else []
            if (pair := next((p for p in pairs if p[0].value == key), None)) is None:
                break
            mark, node = pair[0].start_mark, pair[1]
    return mark.line + 1, mark.column + 1


def patched(text: str, document: Mapping[str, Any], as_typed: bool = False) -> str:
    """A text for the document that keeps as much of `text` as it can."""
    if not text.strip():
        return dump(document)
    old = parse(text, as_typed)
    if _same(old, document):
        return text
    if text.lstrip().startswith("{") and "#" not in text:
        return json.dumps(document, indent=2, ensure_ascii=False) + "\n"
    unix = text.removeprefix("\ufeff").replace("\r\n", "\n").removesuffix("\n") + "\n"
    with contextlib.suppress(YAMLError, WorkflowError, LookupError):
        lines = [f"{line}\n" for line in unix.split("\n")[:-1]]
        root = _composed(unix)
        top = root.start_mark.line
        new = "".join(lines[:top] + _Patch(lines).block(root, old, document, top, len(lines)))
        if _same(parse(new, as_typed), document):
            return new.replace("\n", "\r\n") if "\r\n" in text else new
    # As when an anchor's value changes and its aliases don't. The comments lose their places.
    return "".join(f"{comment}\n" for comment in _comments(unix)) + dump(document)


def _composed(text: str) -> Any:
    return YAML(typ="safe", pure=True).compose(text.removeprefix("\ufeff"))


def _same(one: object, other: object) -> bool:
    """Unlike ==, it tells the order of keys, and 1 from true."""
    return json.dumps(one) == json.dumps(other)


def _comments(text: str) -> list[str]:
    """Whatever starts with # between the tokens."""
    gaps, end = [], 0
    with contextlib.suppress(YAMLError):
        for token in YAML(typ="safe", pure=True).scan(text):
            gaps.append(text[end : token.start_mark.index])
            end = max(end, token.end_mark.index)
    return re.findall("#.*", "\n".join(gaps))


def _is_block(node: Any, new: object) -> bool:
    kind = dict if isinstance(node, MappingNode) else list
    is_collection = not isinstance(node, ScalarNode) and not node.flow_style
    return is_collection and isinstance(new, kind) and bool(new)


def _end(node: Any) -> int:
    """The line after a node's last."""
    while not isinstance(node, ScalarNode) and not node.flow_style:
        last = node.value[-1]
        node = last if isinstance(node, SequenceNode) else last[last[1].value != ""]
    return int(node.end_mark.line + (node.end_mark.column > 0))


def _inline(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_inline(k)}: {_inline(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    if isinstance(value, str) and _PLAIN.fullmatch(value) and parse(f"a: {value}") == {"a": value}:
        return value
    return json.dumps(value, ensure_ascii=False)


def _has_rows(value: Any) -> bool:
    """Whether it holds a list of mappings, such as steps, which read best one on a line."""
    if isinstance(value, dict):
        return any(map(_has_rows, value.values()))
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)


def _fresh(key: str | int, value: object, column: int) -> list[str]:
    if isinstance(key, str) and value and isinstance(value, dict | list) and _has_rows(value):
        inner = value.items() if isinstance(value, dict) else enumerate(value)
        lines = (line for own, item in inner for line in _fresh(own, item, column + 2))
        return [f"{' ' * column}{_inline(key)}:\n", *lines]
    if isinstance(key, str):
        text = dump({key: value})
    elif isinstance(value, dict) and len(short := _inline(value)) < 120 and "\\n" not in short:
        text = f"- {short[1:-1] if len(value) == 1 else short}\n"
    else:
        text = textwrap.dedent(dump({"items": [value, {}]}).partition("\n")[2])
        text = text.removesuffix("- {}\n")
    return [f"{' ' * column}{line}".rstrip(" ") + "\n" for line in text.split("\n")[:-1]]


def _matched(old: Any, new: Any) -> Iterator[tuple[Any, Any]]:
    """Each key or index of `new`, with that of `old` which it comes from, or None."""
    olds, news = (list(each if isinstance(each, dict) else range(len(each))) for each in (old, new))
    before, after = (
        list(each) if isinstance(each, dict) else list(map(json.dumps, each)) for each in (old, new)
    )
    changes = difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    came = {j + n: i + n for op, i, end, j, _ in changes if op == "equal" for n in range(end - i)}
    free = [i for i in range(len(before)) if i not in came.values()]

    def take(j: int, candidates: list[int]) -> None:
        if j not in came and candidates:
            free.remove(came.setdefault(j, candidates[0]))

    def likeness(i: int, j: int) -> float:
        one, other = json.dumps(old[olds[i]]), json.dumps(new[news[j]])
        if isinstance(old, list) and one.partition(":")[0] == other.partition(":")[0]:
            return 1
        return difflib.SequenceMatcher(None, one[:2000], other[:2000]).ratio()

    for j in range(len(after)):  # moved
        take(j, [i for i in free if before[i] == after[j]])
    for _, first, end, start, stop in changes:  # renamed or edited
        for j in range(start, stop):
            take(
                j, [i for i in free if first <= i < end and j not in came and likeness(i, j) > 0.7]
            )
    return ((key, came.get(j)) for j, key in enumerate(news))


class _Patch:
    def __init__(self, lines: list[str]) -> None:
        self.lines = lines

    def block(self, node: Any, old: Any, new: Any, top: int, bottom: int) -> list[str]:
        """New lines for those from `top` to `bottom`, which hold a block mapping or list."""
        is_list, lines = isinstance(node, SequenceNode), self.lines
        column = node.start_mark.column if is_list else node.value[0][0].start_mark.column
        spans, end = [], top
        for entry in node.value:
            start = next(n for n in range(end, bottom) if lines[n].strip()[:1] not in ("", "#"))
            last = entry if is_list else entry[entry[1].value != ""]
            head, end = end, max(start + 1, _end(last))
            while not lines[end - 1].strip():
                end -= 1
            spans.append((head, start, end))
        result, values = [], old if is_list else list(old.values())
        for key, source in _matched(old, new):
            if source is None:
                result += _fresh(key, new[key], column)
                continue
            head, start, stop = spans[source]
            result += lines[head:start]
            name, value = (None, node.value[source]) if is_list else node.value[source]
            own = self.entry(value, values[source], key, new[key], start, stop, column)
            if name and name.value != key and own[0][column:].startswith(name.value):
                own[0] = own[0].replace(name.value, _inline(key), 1)
            result += own
        return result + lines[end:bottom]

    def entry(
        self, node: Any, old: Any, key: str | int, new: Any, start: int, stop: int, column: int
    ) -> list[str]:
        lines = self.lines
        if _same(old, new):
            return lines[start:stop]
        is_own = node.start_mark.line >= start  # an alias has its anchor's place
        if is_own and _is_block(node, new):
            if isinstance(key, str):
                return [lines[start], *self.block(node, old, new, start + 1, stop)]
            # Without its dash, an item is a block like any other.
            lines[start] = f"{lines[start][:column]} {lines[start][column + 1 :]}"
            own = self.block(node, old, new, start, stop)
            first = next(n for n, line in enumerate(own) if line.strip()[:1] not in ("", "#"))
            own[first] = f"{own[first][:column]}-{own[first][column + 1 :]}"
            return own
        first, last, short = node.start_mark, node.end_mark, _inline(new)
        if is_own and first.line == last.line == start and old is not None and "\\n" not in short:
            is_scalar = not isinstance(new, dict | list)
            if is_scalar or (old and len(short) < max(80, last.column)):
                short = _fresh("a", new, 0)[0][3:-1] if is_scalar else short
                return [lines[start][: first.column] + short + lines[start][last.column :]]
        comments = _comments(textwrap.dedent("".join(lines[start:stop])))
        return [f"{' ' * column}{comment}\n" for comment in comments] + _fresh(key, new, column)
