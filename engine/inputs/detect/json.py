"""Opening JSON: its keys, and their types, from the first records."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from engine.inputs import limits, streams
from engine.inputs.detect.inferred import Inferred
from engine.inputs.detect.types import Guesser, declared_types
from engine.inputs.formats.json import document, shapes
from engine.inputs.source import Column, InputFile, Layout, distinct_names
from engine.inputs.spec import InputSpec
from engine.inputs.values import spelling
from engine.storage.errors import InputError
from engine.storage.files import in_turn

_SAMPLE_BYTES = 2**18
_TOTAL_SAMPLE_BYTES = 2**20

#: A key's values, each with its file and line.
Values = list[tuple[Any, tuple[str, int]]]


def infer(files: Sequence[InputFile], spec: InputSpec) -> Inferred:
    found, keys, sampled = Inferred(), _Keys(), 0
    for file in in_turn(files):
        encoding = found.encoding(file, spec)
        size = _SAMPLE_BYTES if sampled < _TOTAL_SAMPLE_BYTES else 2**12
        text = streams.first_block(streams.text_blocks(file, encoding, size))
        start = streams.after_lines(text, 0)
        is_document = _is_document(text[start:])
        file = replace(
            file, layout=Layout(encoding, 0 if is_document else start, document=is_document)
        )
        found.files.append(file)
        found.options.append({"encoding": encoding})
        if sampled < _TOTAL_SAMPLE_BYTES:
            sampled += len(text) if text[start:].strip(b"[] \t\r\n") else 0
            for line, record in _first_records(file):
                keys.add(record, (file.name, line))
            limits.check_columns(len(keys.values), file.name)
    if sampled and not keys.values and not spec.columns and not isinstance(spec.types, dict):
        raise InputError(
            'it doesn\'t start with JSON objects such as {"a": 1}. Set format: lines to read it '
            "as text.",
            files[0].name,
            1,
        )
    _add_columns(found, keys, spec)
    return found


def _is_document(text: bytes) -> bool:
    lines = [line for line in text.splitlines()[:50] if line.strip()]
    if not lines or not lines[0].lstrip().startswith((b"[", b"{")):
        return False
    whole = [line.startswith(b"{") and line.rstrip().endswith(b"}") for line in lines]
    if _object(lines[0]) is not None:
        return False
    if _has_neighbour(lines[0]):
        return not any(_object(line) is not None for line in lines[1:])
    if lines[0].lstrip().startswith(b"["):
        # One bad first line doesn't make an array of JSON Lines.
        return not (lines[0].rstrip().endswith(b"]") and any(whole))
    # A first line that is long, or cut short, is still a line; an indented object's is short.
    return not any(whole) and any(line.startswith((b" ", b"\t", b"}", b'"')) for line in lines[1:])


def _has_neighbour(line: bytes) -> bool:
    """Whether a second object follows the first on its line."""
    text = line.decode(errors="replace").lstrip()
    try:
        end = json.JSONDecoder().raw_decode(text)[1]
    except (ValueError, RecursionError):
        return False
    return text[end:].lstrip().startswith("{")


def _first_records(file: InputFile) -> Iterator[tuple[int, dict[str, Any]]]:
    layout = file.layout
    if layout.document:
        text = streams.first_block(document.blocks(file, layout.encoding, _SAMPLE_BYTES))
        parts = (line.partition(b"\t") for line in text.splitlines())
        lines = [(int(number), line) for number, _, line in parts]
    else:
        text, _ = streams.head(
            streams.text_blocks(file, layout.encoding, _SAMPLE_BYTES), file, _SAMPLE_BYTES, 10
        )
        lines = list(enumerate(text[layout.start :].splitlines(), 1))
    looked_at = 0
    for number, line in lines:
        if looked_at > _TOTAL_SAMPLE_BYTES * 4:
            break
        looked_at += len(line)
        limits.check_containers(line.decode(errors="replace"), file.name, number)
        if (record := _object(line)) is not None:
            yield number, record


def _object(line: bytes) -> dict[str, Any] | None:
    try:
        text = line.decode()
        value = None if shapes.is_too_deep(text) else json.loads(text)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


class _Keys:
    """Keys that differ only in letter case are one, unless a record has them both."""

    def __init__(self) -> None:
        self.values: dict[str, Values] = defaultdict(list)
        self._spellings: dict[str, str] = {}

    def add(self, record: dict[str, Any], place: tuple[str, int]) -> None:
        for key, value in record.items():
            if key not in self.values:
                first = self._spellings.setdefault(key.lower(), key)
                key = key if first in record else first
            self.values[key].append((value, place))


def _add_columns(found: Inferred, keys: _Keys, spec: InputSpec) -> None:
    # A key that the first records lack can be declared.
    named = [*(spec.columns or ()), *(spec.types if isinstance(spec.types, dict) else ())]
    seen = {name.lower() for name in (*keys.values, *distinct_names(keys.values))}
    for key in named:
        if key.lower() not in seen:
            seen.add(key.lower())
            keys.values[key] = []
    names = dict(zip(keys.values, distinct_names(keys.values), strict=True))
    declared = declared_types(spec, names.values())
    guesser = Guesser(spec, lambda: streams.elsewhere(found.files), found)
    for key, name in names.items():
        found.columns.append(_column(name, keys.values[key], declared.get(name), guesser))
    found.renamed = {key: name for key, name in names.items() if key != name}


def _column(name: str, values: Values, declared: str | None, guesser: Guesser) -> Column:
    if any(isinstance(value, list | dict) for value, _ in values):
        shape = None
        for value, _ in values:
            shape = shapes.holding(shape, value, items=_SAMPLE_BYTES)
        if declared:
            return Column(name, declared, True)
        return Column(name, shapes.type_of(shape), open_shape=shapes.if_open(shape))
    texts = {str(v): place for v, place in reversed(values) if v is not None and v != ""}
    texts = dict(sorted(texts.items(), key=lambda item: item[1]))
    quoted = all(isinstance(value, str | None) for value, _ in values)
    if quoted and not declared and not guesser.spec.date_format:
        # JSON says what is a number, so a column of strings is never taken for one.
        kept = guesser.values(texts)
        if any(spelling.is_number(text) or spelling.fits(text, "BOOLEAN") for text in kept) or (
            not kept and any(value is not None for value, _ in values)
        ):
            amounts = {text: place for text, place in kept.items() if "." in text}
            if amounts and spelling.narrowest(kept) == "DOUBLE":
                guesser.note(
                    amounts,
                    f"is in quotes, so {name} is text. To get numbers, declare it in types.",
                )
            return Column(name, "VARCHAR")
    return guesser.column(name, [(texts, None)], declared)
