from engine.sdk import Link, Number, Scope, Select, Step, name, setting


class Mask(Step):
    """Hides all but the end of a text, such as a card's number."""

    kind = "mask"
    shorthand = "column"
    example = "card"

    column: str = setting("column", "The text to hide.")
    keep: Number = setting("number", "How many characters stay readable.", 4)

    def bind(self, scope: Scope) -> Link:
        column = scope.text_column(self.column)
        text, keep = name(column), scope.number(self.keep, "keep", least=0)
        masked = scope.scalar(f"lpad(right({text}, {keep}), length({text})::integer, '*')")
        return Link(scope.columns, [Select({column: masked})])
