from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict

from engine.sdk import (
    Expression,
    Invalid,
    Link,
    Number,
    RecordType,
    Scope,
    Step,
    at,
    literal,
    name,
    parse_type,
    setting,
)
from engine.steps.lowering.parsing import PIECES, ParsedColumn, Parser, blank


class TypedField(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    field: Number
    type: str = "varchar"


def _long_form(value: object) -> object:
    return value if isinstance(value, dict) else {"field": value}


class SplitStep(Step):
    """Cuts text at a separator, and makes columns of the fields that you pick."""

    kind = "split"
    example = {"columns": {"device": 1, "errors": {"field": 3, "type": "bigint"}}}

    column: str = setting("column", "The text to cut. The new columns replace it.", "line")
    separator: str = setting("text", "What stands between fields. Quotes mean nothing.", ",")
    fields: Number | None = setting(
        "number", "Take only lines with this many fields; others are dropped and counted.", None
    )
    columns: dict[str, Annotated[TypedField, BeforeValidator(_long_form)]] = setting(
        "fields", "Pick a field, counted from 1, for each new column.", min_length=1
    )

    def record_type(self) -> RecordType | None:
        if self.fields is None:
            return None
        return RecordType(self.column.lower(), self.separator, self.fields)

    def bind(self, scope: Scope) -> Link:
        column = scope.text_column(self.column)
        if not self.separator:
            raise Invalid("give the text that stands between fields.", "separator")
        count = None if self.fields is None else scope.number(self.fields, "fields")
        pieces, last = {}, 0
        for new, typed in self.columns.items():
            with at("columns", new):
                number = scope.number(typed.field)
                if count and number > count:
                    raise Invalid(f"a line of {count} fields has no field {number}.")
                type_ = parse_type(typed.type)
            pieces[new] = ParsedColumn(
                f"field {number}", f"{PIECES}[{number}]", type_, number=number
            )
            last = max(last, number)

        # As typed in a form, or in YAML without double quotes.
        separator = "\t" if self.separator == r"\t" else self.separator
        too_short = f"'the line has ' || {{0}} || ' of the {last} fields that the step needs'"
        taken = ", ".join(map(str, sorted(scope.field_counts or ())))
        parse = Parser(
            share=f"split {column!r} {separator!r}",
            column=column,
            pieces=Expression(
                f"string_split({name(column)}, {literal(separator)})", frozenset({column})
            ),
            shape=(
                f"CASE WHEN len({PIECES}) = 1 AND {blank(column)} THEN 0 "
                f"ELSE CAST(len({PIECES}) AS INTEGER) END"
            ),
            shape_name=f"{column!r} {separator!r}",
            kept=f"{{0}} = {count}" if count else "{0} IS DISTINCT FROM 0",
            unclaimed=f"CASE WHEN {{0}} NOT IN (0, {taken}) THEN {{0}} END" if taken else None,
            faults=[] if count else [(f"{{0}} < {last}", too_short)],
            columns=pieces,
            traced=scope.traced,
            separator=separator,
            count=count,
        )
        with at("columns"):
            columns = scope.replacing(column, {new: p.type for new, p in pieces.items()})
        return Link(columns, [parse])
