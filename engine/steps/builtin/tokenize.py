from engine.sdk import Expression, Link, Scope, Step, at, literal, name, setting
from engine.steps.lowering.patterns import capturing, check_pattern
from engine.steps.lowering.unnest import Unnest, words


class Tokenize(Step):
    """Cuts text into words, and gives a row for each."""

    kind = "tokenize"
    example = {"column": "line"}

    column: str = setting("column", "The text to cut. The words replace it.", "line")
    into: str = setting("text", "The name of the column of words.", "word")
    pattern: str | None = setting(
        "text", "An RE2 pattern that matches a word; by default, letters and digits.", None
    )
    lowercase: bool = setting("boolean", "Put the words in lower case.", True)
    position: str | None = setting("text", "A column for each word's position, from 1.", None)

    def bind(self, scope: Scope) -> Link:
        column = scope.text_column(self.column)
        if self.pattern:
            with at("pattern"):
                check_pattern(self.pattern)
            found = f"regexp_extract_all({name(column)}, {literal(capturing(self.pattern, ()))})"
            sql = f"list_transform({found}, lambda w: lower(w))" if self.lowercase else found
            matches = Expression(sql, frozenset({column}))
            unnest = Unnest(matches, self.into, self.position, skips_empty=True)
        else:
            unnest = words(column, self.lowercase, self.into, self.position)
        with at("into"):
            columns = scope.replacing(column, {self.into: "VARCHAR"}, self.position)
        return Link(columns, [unnest])
