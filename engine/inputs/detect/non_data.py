"""Finds the rows of a table that are not data: totals, notes, units, the header again.

Searching all of a file is slow, so a large one is searched only if its first or last rows call
for it.
"""

import itertools
import re
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from engine.inputs import limits, streams
from engine.inputs.detect import totals
from engine.inputs.detect.rows import Rows
from engine.inputs.errors import Ambiguity, Choice, shown
from engine.inputs.formats.csv.records import Record
from engine.inputs.source import InputFile, Layout, LeftOut
from engine.inputs.values import spelling
from engine.storage.errors import Place
from engine.storage.files import Blocks

_GLANCE_BYTES = 2**12
_MOST_NOTES = 30
_LISTED_LINES = 20
_NOTE = re.compile(r"[*#©(]|[^:]{2,40}:(?: |$)")
_UNIT = re.compile(r"[(\[]?(?:1/)?(?:\D{1,12}(?:(?<=[ms^-])[123])?){1,3}")
_SURE_UNIT = re.compile(r"[(\[].*[)\]]|.*[°%/µ²³].*|[kcm]?[mgls]|k?Wh?|h?Pa|[$€£]|USD|EUR")


class _Row(NamedTuple):
    record: Record
    kind: str


@dataclass
class Findings:
    left_out: list[LeftOut] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    ambiguities: list[Ambiguity] = field(default_factory=list)
    #: False where a file's ends call for a search of the rest.
    is_all: bool = True


def look_at_ends(top: bytes, tail: bytes | None, file: InputFile) -> Findings:
    rows = _top_rows(top, file.layout)
    if (
        (rows.numbers and totals.find(rows, 0, len(rows)).certain)
        or _second_table(rows)
        or (len(rows) and totals.towers(rows, 0, range(1, 200)))
        or (tail is not None and end_calls_for_search(tail, file.layout))
    ):
        return Findings(is_all=False)
    return _findings(top, file, _near_the_header(rows), [])


def end_calls_for_search(text: bytes, layout: Layout) -> bool:
    """`text` is a file's end, from midway in a line."""
    rows = Rows(text, layout, streams.after_lines(text, 1))
    end = _notes_start(rows)
    return end < len(rows) or bool(_second_table(rows)) or totals.may_end_in_total(rows, end)


def looks_plain(top: bytes, tail: bytes | None, layout: Layout) -> bool:
    """Whether a file's first and last rows are like those beside them, with no blank row near."""
    ends = [top[layout.start :][:_GLANCE_BYTES].splitlines()[:-1][:9][::-1]]
    if tail is not None:
        ends.append(tail[-_GLANCE_BYTES:].splitlines()[1:])
    blanks = b' "' + layout.dialect.separator
    return all(
        all(map(bytes.strip, lines, itertools.repeat(blanks)))
        and totals.is_like_its_neighbours(lines, layout.dialect)
        for lines in ends
    )


def _top_rows(top: bytes, layout: Layout) -> Rows:
    return Rows(top[: max(top.rfind(b"\n"), top.rfind(b"\r")) + 1], layout, layout.start)


def search(blocks: Blocks, file: InputFile, drop: bool) -> Findings:
    """With `drop`, rows in doubt are left out too."""
    text, rest = bytearray(), None
    for block, _ in blocks:
        text += block
        if len(text) > limits.SEARCHED_BYTES:
            rest = blocks
            break
    if rest:
        return _search_ends(text, rest, file, drop)
    rows = Rows(bytes(text), file.layout, file.layout.start)
    del text
    if second := _second_table(rows):
        line = streams.count_lines(rows.text, 0, rows.starts[second])
        above = streams.count_lines(rows.text, 0, rows.record(second - 1).end)
        cut = LeftOut(rows.record(second - 1).end, 2**62, 0)
        return Findings([cut], [], [several_tables(file.name, above, line)])
    certain, end = _near_the_header(rows), _notes_start(rows)
    found = totals.find(rows, int(_has_units(rows)), end)
    if found.certain and found.certain[-1] < end - 1:
        end = _notes_start(rows, below=found.certain[-1] + 1)
    certain += [_Row(rows.record(n), "a total") for n in found.certain]
    certain += [_Row(rows.record(n), "a note") for n in range(end, len(rows))]
    doubtful = [_Row(rows.record(n), "a total") for n in found.doubtful if n < end]
    return _findings(rows.text, file, certain + doubtful * drop, [] if drop else doubtful)


def _search_ends(top: bytearray, rest: Blocks, file: InputFile, drop: bool) -> Findings:
    """For a file too large to add up."""
    rows = _top_rows(bytes(top[: limits.TAIL_BYTES]), file.layout)
    found = _findings(rows.text, file, _near_the_header(rows), [])
    size, lines, tail = len(top), streams.count_lines(top), bytes(top[-limits.TAIL_BYTES :])
    for block, _ in rest:
        size += len(block)
        lines += streams.count_lines(block) - (tail[-1:] + block[:1] == b"\r\n")
        tail = (tail + block)[-limits.TAIL_BYTES :]
    rows = Rows(tail, file.layout, streams.after_lines(tail, 1))
    end = _notes_start(rows)
    certain = [_Row(rows.record(n), "a note") for n in range(end, len(rows))]
    is_total = end > 0 and totals.towers(rows, end - 1, range(end - 1))
    doubtful = [_Row(rows.record(end - 1), "a total")] if is_total else []
    above = (size - len(tail), lines - streams.count_lines(tail))
    last = _findings(tail, file, certain + doubtful * drop, [] if drop else doubtful, above)
    return replace(last, left_out=found.left_out + last.left_out, notes=found.notes + last.notes)


def several_tables(file: str, last_line: int, skip: int) -> Ambiguity:
    choices = (
        Choice("read the table above it", "last_line", last_line),
        Choice("read the table that starts there", "skip", skip),
    )
    return Ambiguity(Place(file, skip + 1), "another table starts here.", choices)


def _findings(
    text: bytes,
    file: InputFile,
    certain: list[_Row],
    doubtful: list[_Row],
    above: tuple[int, int] = (0, 0),
) -> Findings:
    """`above` has the bytes and the lines that come before the text."""
    found = Findings()
    lines: dict[int, int] = {}
    position, line = 0, above[1] + 1
    for record, _ in sorted(certain + doubtful, key=lambda row: row.record.start):
        line += streams.count_lines(text, position, record.start)
        position, lines[record.start] = record.start, line
        found.left_out.append(LeftOut(above[0] + record.start, above[0] + record.end))

    def described(rows: list[_Row]) -> tuple[Place, str, str]:
        first = rows[0].record
        cells = text[first.start : first.end].decode(errors="replace").strip()
        more = [str(lines[row.record.start]) for row in rows[1 : _LISTED_LINES + 1]]
        listed = ", ".join(more) + (f", … ({len(rows):,} in all)" if rows[len(more) + 1 :] else "")
        others = listed and f" So {'are lines' if more[1:] else 'is line'} {listed}."
        return Place(file.name, lines[first.start]), shown(cells.replace("\t", " ")), others

    for kind in dict.fromkeys(row.kind for row in certain):
        place, cells, others = described([row for row in certain if row.kind == kind])
        found.notes.append(
            f"{place}: {cells} is {kind}, and is left out.{others} "
            "To read such rows as data, set extra_rows: keep."
        )
    if doubtful:
        place, cells, others = described(doubtful)
        finding = (
            f"{cells} may be a total or a row of data.{others.replace(' So ', ' So perhaps ')}"
        )
        choices = (
            Choice("leave it out", "extra_rows", "drop"),
            Choice("read every row as data", "extra_rows", "keep"),
        )
        found.ambiguities.append(Ambiguity(place, finding, choices))
    return found


def _near_the_header(rows: Rows) -> list[_Row]:
    units = [_Row(rows.record(0), "a row of units")] if _has_units(rows) else []
    return units + [_Row(record, "the header again") for record in rows.headers]


def _has_units(rows: Rows) -> bool:
    """Whether the first row has a short text above the values of each column that has values."""
    if len(rows) < 2 or not rows.layout.header or rows.width < 2:
        return False
    cells = rows.cells(0)
    units = [cells[n] for n in rows.typed if cells[n]]
    if not units or any(spelling.is_value(u) or not _UNIT.fullmatch(u) for u in units if u[:30]):
        return False
    below = (rows.columns[n][bool(cells[n]) :][:20] for n in rows.typed)
    if not all(spelling.is_value(cell) for column in below for cell in column[:3]):
        return False
    if any(cell for n, cell in enumerate(cells) if n not in rows.typed):
        return any(_SURE_UNIT.fullmatch(u) and (units[1:] or not u.isascii()) for u in units)
    return len(set(units)) > 1 or any(map(_SURE_UNIT.fullmatch, units))


def _notes_start(rows: Rows, below: int | None = None) -> int:
    """The first of the notes that end a table. They follow a blank row, or the row `below`."""
    start = len(rows)
    # Where every row follows a blank one, that sets nothing apart.
    apart = rows.after_blank if len(rows.after_blank) * 2 <= len(rows) + 3 else set()
    for n in range(len(rows) - 1, max(0, len(rows) - _MOST_NOTES), -1):
        record, cells = rows.record(n), rows.cells(n)
        filled = [cell for cell in cells if cell]
        if rows.width < 2 or not filled:
            break
        if spelling.is_value(filled[0]):
            if len(record.fields) > 1:
                break
            continue  # such as a date below a note
        labels = rows.columns[min(cells.index(filled[0]), rows.width - 1)]
        is_worded = bool(_NOTE.match(filled[0])) and not _NOTE.match(labels[0] if labels else "")
        is_short = len(record.fields) < rows.width
        has_values = any(
            spelling.is_value(cells[column])
            if column in rows.dated
            else spelling.is_number(cells[column])
            for column in rows.typed
        )
        is_prose = " " in filled[0] and (len(filled) == 1 or (bool(rows.typed) and not has_values))
        is_misplaced = len(filled) == 1 and cells.index(filled[0]) in rows.typed
        if not (is_worded or is_prose or (len(filled) == 1 and (is_short or is_misplaced))):
            break
        is_plain_note = len(filled) == 1 and (is_worded or (is_misplaced and is_prose))
        if n in apart or n == below or (is_plain_note and start == n + 1):
            start = n
    return start


def _second_table(rows: Rows) -> int:
    """The first row of a table that follows a blank row and has a header of its own, or 0."""
    if len(rows.after_blank) * 2 > len(rows) + 3:
        return 0
    end = _notes_start(rows)
    for first in sorted(rows.after_blank - {0}):
        # It may have a title.
        top = first + (first < end and sum(map(bool, rows.cells(first))) == 1)
        if top + 1 >= end:
            break
        names, below = rows.cells(top), rows.cells(top + 1)
        filled = [name for name in names if name]
        if len(filled) < 2 or any(map(spelling.is_value, filled)):
            continue
        is_typed = any(n and spelling.is_value(c) for n, c in zip(names, below, strict=False))
        width = len(rows.record(top).fields)
        if is_typed or (len(filled) == width == len(rows.record(top + 1).fields) != rows.width):
            return first
    return 0
