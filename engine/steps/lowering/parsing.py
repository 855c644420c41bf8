"""What `split` and `regex` have in common: text becomes typed columns, or a bad record."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import field

from engine.frozen import frozen
from engine.inputs.values import sql as text_to_value
from engine.ops import RECORD, Columns, Op, Screen, Select, passing
from engine.parse import Captures, Field, Fields, Match, Parse, is_scanned
from engine.sql.expressions import Expression
from engine.sql.text import literal, name
from engine.sql.types import a_type

#: The helper column that holds the text's pieces.
PIECES = "__pieces"


@frozen
class ParsedColumn:
    """A column that a parse gives."""

    label: str
    #: SQL for its text.
    text: str
    type: str
    #: SQL that reads the text, which is in `{}`, where the rules for a CSV field would not do.
    reading: str | None = None
    #: Its place among the fields, if the text is cut at a separator.
    number: int = 0


@frozen
class Parser:
    """All the SQL here is over `column` and PIECES, but `kept` and `unclaimed` see only `shape`."""

    share: str
    column: str
    pieces: Expression
    #: A small value that tells which kind of line this is.
    shape: str
    #: Merged jobs compute one shape for each name.
    shape_name: str
    #: Conditions, with the shape in `{0}`.
    kept: str
    #: It only gives a warning, and follows from the other jobs, so it is no part of a digest.
    unclaimed: str | None = field(compare=False)
    #: Conditions that make a kept line a bad record, each with SQL for the reason.
    faults: Sequence[tuple[str, str]]
    columns: Mapping[str, ParsedColumn]
    #: The rows can still be traced to their lines.
    traced: bool
    #: If the text is cut at a separator: that, and the number of fields that `kept` asks for.
    separator: str = ""
    count: int | None = None

    def pruned(self, needed: Columns) -> list[Op]:
        # Helper columns are named for what they compute, so merged jobs can pool them.
        shape = _helper(self.shape_name)
        kept = self.kept.format(shape)
        over = frozenset({self.column, PIECES})
        texts: dict[str, Expression] = {}
        values: dict[str, Expression] = {}
        results: dict[str, Expression] = {}
        fields: dict[str, Field] = {}
        scanned: dict[str, tuple[str, str]] = {}
        faults = [(t.format(shape), f"{reason.format(shape)}, false") for t, reason in self.faults]
        other_faults = list(faults)
        for column, piece in self.columns.items():
            if column not in needed:
                continue
            sql = f"CASE WHEN {kept} THEN {piece.text} END"
            value = text = _helper(sql)
            texts[text] = Expression(sql, over | {shape})
            fields[text] = Field(piece.number, self.count)
            if piece.type != "VARCHAR":
                sql, present = text_to_value.field(text, piece.type)
                sql = piece.reading.format(text) if piece.reading else sql
                value = _helper(sql)
                values[value] = Expression(sql, frozenset({text}))
                faults.append((f"{value} IS NULL AND {present}", _misfit(piece, text)))
                if is_scanned(piece.type) and not piece.reading:
                    scanned[value] = (text, piece.type)
                else:
                    other_faults.append(faults[-1])
            results[column] = Expression.column(value)

        fault_sql = self._fault(kept, faults)
        fault = _helper(fault_sql)
        traced = {RECORD} if self.traced else set()
        carried = needed - set(self.columns)
        helpers = {shape, *(c for result in results.values() for c in result.uses)}
        parsed = passing(carried | traced | helpers) | {
            fault: Expression(fault_sql, frozenset({self.column, shape, *texts, *values}))
        }
        layers = ({PIECES: self.pieces}, {shape: Expression(self.shape, over)}, texts, values)
        select = Select(parsed, helpers=layers, share=self.share)
        if len(self.separator.encode()) == 1:
            reads = parsed[fault].uses if other_faults else frozenset()
            simpler = {fault: Expression(self._fault(kept, other_faults), reads)}
            taken = frozenset({self.count})
            found = Fields(self.column, self.separator, shape, taken, fields, scanned)
            select = Parse(**vars(select), fields=found, without_values=simpler)
        elif isinstance(self.pieces, Captures):
            select = Match(**vars(select))
        good = Expression(f"{kept} AND {fault} IS NULL", frozenset({shape, fault}))
        return [
            select,
            Screen(
                bad=fault,
                dropped=f"({kept}) IS NOT TRUE",
                unclaimed=self.unclaimed and self.unclaimed.format(shape),
                record=RECORD if self.traced else "NULL",
                reads=frozenset({shape, fault, *traced}),
            ),
            Select(
                passing(carried) | results,
                good,
                share=f"{good.sql} {[(c, p.text, p.type) for c, p in self.columns.items()]}",
            ),
        ]

    def _fault(self, kept: str, faults: Sequence[tuple[str, str]]) -> str:
        line = name(self.column)
        cases = " ".join(
            f"WHEN {test} THEN CAST(json_array(coalesce({line}, ''), {reason}) AS VARCHAR)"
            for test, reason in faults
        )
        return f"CASE WHEN {kept} THEN CASE {cases} END END" if faults else "NULL::VARCHAR"


def blank(column: str) -> str:
    """SQL that tests for a line of nothing but spaces; the first test spares most lines a trim."""
    return f"CASE WHEN {name(column)} < '!' THEN trim({name(column)}, ' \t\r') = '' END"


def _helper(sql: str) -> str:
    return "__" + hashlib.blake2s(sql.encode(), digest_size=8).hexdigest()


def _misfit(piece: ParsedColumn, text: str) -> str:
    """SQL for a bad record's reason, that it is a misfit, and its remedy."""
    before, after = f'{piece.label} is "', f'", not {a_type(piece.type)}'
    # A number or a date is good data, which setting the line aside would lose.
    is_value = f"regexp_full_match({text}, '[^A-Za-z]*[0-9][^A-Za-z]*')"
    remedy = f"CASE WHEN {is_value} THEN 'Declare a type that holds it' END"
    return f"{literal(before)} || left({text}, 80) || {literal(after)}, true, {remedy}"
