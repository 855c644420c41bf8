from dataclasses import replace
from typing import Literal

from engine.sdk import (
    Invalid,
    Link,
    Scope,
    Step,
    at,
    declared,
    find_column,
    literal,
    name,
    require_distinct,
    setting,
)
from engine.steps.lowering.captures import Matching, captures
from engine.steps.lowering.log_formats import PRESETS, Field, Format, syslog
from engine.steps.lowering.parsing import PIECES, ParsedColumn, Parser, blank
from engine.steps.lowering.patterns import capturing, check_pattern, group_names

#: Files this far apart, with a few weeks of lines each, still have each day once.
_DAYS_OF_ONE_YEAR = 330


def _group(of: Field) -> str:
    texts = [f"{PIECES}.{name(group)}" for group in of.groups]
    return f"({' || '.join(texts)})" if texts[1:] else texts[0]


class Regex(Step):
    """Makes a column of each named group in a pattern, or reads a well-known log format."""

    kind = "regex"
    shorthand = "pattern"
    example = {"preset": "apache_combined"}

    column: str = setting("column", "The text to match. The new columns replace it.", "line")
    pattern: str | None = setting(
        "text", r"An RE2 pattern with named groups, such as (?P<user>\w+).", None
    )
    preset: Literal["apache_common", "apache_combined", "nginx", "syslog"] | None = setting(
        "choice", "A log format, in place of a pattern.", None
    )
    types: dict[str, str] = setting("types", "Types for some of the new columns.", {})
    unmatched: Literal["reject", "drop"] = setting(
        "choice", "Whether a line that doesn't match is a bad record, or just dropped.", "reject"
    )

    def bind(self, scope: Scope) -> Link:
        column = scope.text_column(self.column)
        log = self._format(scope)
        fields = dict(log.columns)
        for wanted, type_ in declared(self.types, "types").items():
            with at("types", wanted):
                new = find_column(wanted, dict.fromkeys(fields, ""))
            if type_ != fields[new].type:
                fields[new] = replace(fields[new], type=type_, reading=None)
        pieces = {
            new: ParsedColumn(new, f.text.format(_group(f)), f.type, f.reading)
            for new, f in fields.items()
        }
        columns = scope.replacing(column, {new: piece.type for new, piece in pieces.items()})
        what = f"the {self.preset} format" if self.preset else "the pattern"
        rejecting = self.unmatched == "reject"
        # A miss captures nothing. So can a match, but rarely enough to be tested again.
        matched = (
            f"CASE WHEN struct_extract_at({PIECES}, 1) <> '' THEN true "
            f"ELSE regexp_matches({name(column)}, {literal(capturing(log.pattern, ()))}) END"
        )
        mismatch = ("NOT {0}", literal(f"the line doesn't match {what}"))
        parse = Parser(
            share=f"regex {column!r} {log.pattern!r}",
            column=column,
            pieces=captures(column, log, group_names(log.pattern)),
            # True for a match, false for a miss, and null for a blank line.
            shape=(
                f"CASE WHEN {name(column)} IS NULL THEN {rejecting} WHEN {matched} THEN true "
                f"WHEN {blank(column)} THEN NULL ELSE false END"
            ),
            shape_name=f"{column!r} {log.pattern!r} {rejecting}",
            kept="{0} IS NOT NULL" if rejecting else "{0}",
            unclaimed=None,
            faults=[mismatch] if rejecting else [],
            columns=pieces,
            traced=scope.traced,
        )
        return Link(columns, [Matching(parse, log)])

    def _format(self, scope: Scope) -> Format:
        if self.preset and self.pattern:
            raise Invalid("give a pattern or a preset, not both.", "pattern")
        if self.preset == "syslog":
            oldest, newest = scope.written or (scope.compiler.now.date(),) * 2
            is_text = any(
                c.lower() == "time" and t.lower() == "varchar" for c, t in self.types.items()
            )
            if (newest - oldest).days > _DAYS_OF_ONE_YEAR and not is_text:
                raise Invalid(
                    f"syslog's classic lines have no year, and these files are from {oldest} to "
                    f"{newest}. Read each year as an input of its own, or set types: "
                    "{time: varchar}.",
                    "preset",
                )
            return syslog(newest)
        if self.preset:
            return PRESETS[self.preset]
        if not self.pattern:
            raise Invalid("give a pattern or a preset.", "pattern")
        with at("pattern"):
            check_pattern(self.pattern)
            groups = group_names(self.pattern)
            if not groups:
                raise Invalid(r"the pattern has no named group. Write one as (?P<name>\w+).")
            require_distinct(groups)
        return Format(self.pattern, {group: Field((group,)) for group in groups})
